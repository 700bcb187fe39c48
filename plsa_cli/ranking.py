"""The one top-k: the best of each row of scores, with ties in order of id."""

from dataclasses import dataclass

import numpy as np

from plsa_cli.arrays import Array


@dataclass(frozen=True)
class Ranking:
    """Parallel arrays, in order of row and then of falling score."""

    rows: Array
    ids: Array
    scores: Array


def top_k(scores: Array, k: int) -> Ranking:
    """The `k` best columns of each row of `scores`. A score of -inf is never ranked.

    Each of a row's strided groups of columns has a maximum, and the k-th largest of those is a bar that
    the k best all reach. That takes one vectorised pass, and leaves little more than k scores to sort.
    """
    n_rows, n = scores.shape
    depth = int(np.sqrt(n / k))
    if depth < 2:
        rows, ids = np.nonzero(scores >= _bars(scores, k))
    else:
        n_groups = n // depth
        maxima = scores[:, : depth * n_groups].reshape(n_rows, depth, n_groups).max(axis=1)
        tail = scores[:, depth * n_groups :]
        for first in range(0, tail.shape[1], n_groups):
            more = tail[:, first : first + n_groups]
            np.maximum(maxima[:, : more.shape[1]], more, out=maxima[:, : more.shape[1]])
        bars = _bars(maxima, k)
        rows, groups = np.divmod(np.flatnonzero(maxima >= bars), n_groups)
        ids = groups[:, None] + np.arange(0, n, n_groups)
        reached = (scores[rows[:, None], np.minimum(ids, n - 1)] >= bars[rows]) & (ids < n)
        rows, ids = np.repeat(rows, reached.sum(axis=1)), ids[reached]
    return best_of(Ranking(rows, ids, scores[rows, ids]), k)


def best_of(candidates: Ranking, k: int) -> Ranking:
    """The `k` best of each row, from candidates in any order."""
    order = np.lexsort((candidates.ids, -candidates.scores, candidates.rows))
    order = order[places(candidates.rows[order]) < k]
    return Ranking(candidates.rows[order], candidates.ids[order], candidates.scores[order])


def top_of(scores: Array, k: int) -> Array:
    """The ids of the `k` best of one row."""
    return top_k(scores[None, :], k).ids


def places(rows: Array) -> Array:
    """Each entry's place in its row, from 0."""
    return np.arange(len(rows)) - np.searchsorted(rows, rows)


def joined_rankings(rankings: list[Ranking]) -> Ranking:
    return Ranking(
        *(np.concatenate([getattr(r, name) for r in rankings]) for name in ("rows", "ids", "scores"))
    )


def _bars(scores: Array, k: int) -> Array:
    lowest = np.finfo(scores.dtype).min
    if k >= scores.shape[1]:
        return np.full((len(scores), 1), lowest)
    return np.maximum(np.partition(scores, -k, axis=1)[:, -k, None], lowest)
