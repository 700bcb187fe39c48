"""Measures of rankings against judgments of relevance.

A row is a query or a user, and an id a document or an item. `judged` is rows x ids, with the grade of each
relevant id, including those that could never be ranked. A measure has a value for each row. A hit is a ranked
id that is relevant.
"""

from typing import NamedTuple

import numpy as np

from plsa_cli.corpus.csr import CSR
from plsa_cli.runtime.arrays import Array
from plsa_cli.runtime.ranking import Ranking, ranks

# The levels of recall, in tenths, that nine-point precision is averaged over.
_RECALL_TENTHS = range(1, 10)


class _Hits(NamedTuple):
    """The relevant entries of a ranking, in its order."""

    rows: Array
    # The hits of the row up to and including this one, and their share of the places so far.
    n_found: Array
    precisions: Array


def grades_of(rows: Array, ids: Array, judged: CSR) -> Array:
    """judged[rows[i], ids[i]] for each i, or 0 where it has no such entry."""
    judged_rows, judged_ids, grades = judged.coo()
    if not len(grades):
        return np.zeros(len(ids))
    # Each pair of a row and an id becomes one integer, so that a binary search can find it.
    width = max(judged.n_columns, int(ids.max(initial=0)) + 1)
    judged_keys = judged_rows.astype(np.int64) * width + judged_ids
    wanted_keys = rows.astype(np.int64) * width + ids
    order = np.argsort(judged_keys)
    nearest = order[np.minimum(np.searchsorted(judged_keys, wanted_keys, sorter=order), len(order) - 1)]
    return np.where(judged_keys[nearest] == wanted_keys, grades[nearest], 0.0)


def ndcg(ranking: Ranking, judged: CSR, k: int) -> Array:
    """The sum of grade / log2(rank + 1) over ranks 1 to `k`, as a share of the most that it could be."""
    rows, _, grades = judged.coo()
    best_first = np.lexsort((-grades, rows))
    ideal = _dcg(rows, grades[best_first], len(judged), k)
    reached = _dcg(ranking.rows, grades_of(ranking.rows, ranking.ids, judged), len(judged), k)
    return reached / np.where(ideal > 0, ideal, 1)


def precision(ranking: Ranking, judged: CSR, k: int) -> Array:
    """The share of the top `k` places that hold a relevant entry."""
    return _n_hits(ranking, judged, k) / k


def recall(ranking: Ranking, judged: CSR, k: int) -> Array:
    """The share of the relevant entries that are in the top `k`."""
    rows, _, grades = judged.coo()
    n_relevant = np.bincount(rows, grades > 0, len(judged))
    return _n_hits(ranking, judged, k) / np.maximum(n_relevant, 1)


def average_precision(ranking: Ranking, judged: CSR) -> Array:
    """The mean, over a row's relevant entries, of the precision where each is ranked, or 0 if it is not.

    Every row of `judged` must have an entry, and all its grades must be positive.
    """
    hits = _hits(ranking, judged)
    return np.bincount(hits.rows, hits.precisions, len(judged)) / judged.lengths()


def nine_point_precision(ranking: Ranking, judged: CSR) -> Array:
    """The best precision at a recall of 10% or more, 20% or more, and so on to 90%, averaged.

    All the grades in `judged` must be positive, since each of its entries counts as relevant.
    """
    hits = _hits(ranking, judged)
    n_relevant = judged.lengths()[hits.rows]
    best_precisions = np.zeros((len(_RECALL_TENTHS), len(judged)))
    for level, tenths in enumerate(_RECALL_TENTHS):
        has_recall = 10 * hits.n_found >= tenths * n_relevant
        np.maximum.at(best_precisions[level], hits.rows[has_recall], hits.precisions[has_recall])
    return best_precisions.mean(axis=0)


def _dcg(rows: Array, grades: Array, n_rows: int, k: int) -> Array:
    """Each row's discounted cumulative gain at `k`, given the sorted `rows` and their grades as ranked."""
    # These count from 0 within each row.
    places = ranks(rows)
    return np.bincount(rows, np.where(places < k, grades / np.log2(places + 2), 0), n_rows)


def _is_relevant(ranking: Ranking, judged: CSR) -> Array:
    return grades_of(ranking.rows, ranking.ids, judged) > 0


def _n_hits(ranking: Ranking, judged: CSR, k: int) -> Array:
    """How many relevant entries each row has in its top `k`."""
    is_hit = _is_relevant(ranking, judged) & (ranks(ranking.rows) < k)
    return np.bincount(ranking.rows, is_hit, len(judged))


def _hits(ranking: Ranking, judged: CSR) -> _Hits:
    is_hit = _is_relevant(ranking, judged)
    rows = ranking.rows[is_hit]
    n_found = ranks(rows) + 1
    n_places = ranks(ranking.rows)[is_hit] + 1
    return _Hits(rows=rows, n_found=n_found, precisions=n_found / n_places)
