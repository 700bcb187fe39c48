"""Array types, splitting arrays into blocks, and top-k selection."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple, Protocol

import numpy as np

Array = np.ndarray[Any, np.dtype[Any]]
NO_KEY, _LOW_BITS = -(1 << 63), (1 << 31) - 1


class LazyArray(Protocol):
    """A numpy array, or one in the store. Indexing gives numpy data, and `array[:]` gives all of it.

    A stored array verifies the checksums of only the part that is indexed, so take no more than you need.
    """

    @property
    def shape(self) -> tuple[int, ...]: ...
    @property
    def dtype(self) -> np.dtype[Any]: ...
    def __len__(self) -> int: ...
    def __getitem__(self, key: Any, /) -> Any: ...


def blocks(n_rows: int, row_size: int = 1, size: int = 1 << 20) -> Iterator[slice]:
    """Consecutive slices of `n_rows` rows, each of about `size` elements."""
    step = max(1, size // max(1, row_size))
    return (slice(first, min(first + step, n_rows)) for first in range(0, n_rows, step))


def are_below(ids: Array, n: int) -> bool:
    """Whether all the integers `ids` are from 0 to n - 1. Read as unsigned, a negative one is huge."""
    return not len(ids) or int(ids.view(f"u{ids.itemsize}").max()) < n


def offsets_of(lengths: Array) -> Array:
    """The running total of `lengths`, from 0: where each run starts, and where the last one ends."""
    offsets = np.zeros(len(lengths) + 1, np.int64)
    lengths.cumsum(out=offsets[1:])
    return offsets


def even_bounds(offsets: Array, size: float) -> Array:
    """Group the runs that `offsets` delimits, so that the groups' total lengths are even and about `size`.

    Group g is runs bounds[g] to bounds[g + 1].
    """
    if (n_groups := math.ceil((offsets[-1] - offsets[0]) / size)) <= 1:
        return np.array([0, len(offsets) - 1][: len(offsets)])
    inner = np.searchsorted(offsets, np.linspace(offsets[0], offsets[-1], n_groups + 1)[1:-1])
    bounds = np.concatenate([[0], inner, [len(offsets) - 1]])
    return bounds[np.diff(bounds, prepend=-1) > 0]


def spans(firsts: Array, lengths: Array) -> Array:
    """Concatenate `range(first, first + length)` for each pair."""
    offsets = offsets_of(lengths)
    return np.arange(offsets[-1]) + (firsts - offsets[:-1]).repeat(lengths)


class Ranking(NamedTuple):
    """The best ids of several rows, as parallel arrays in order of row and then of falling score."""

    rows: Array
    ids: Array
    scores: Array


def top_k(scores: Array, k: int) -> Ranking:
    """The `k` best columns of each row of `scores`, with ties in order of column. -inf is never ranked.

    The columns are dealt into groups. The k-th largest of the groups' maxima is a threshold that the k best
    all reach, so one vectorised pass leaves little more than k scores to sort.
    """
    n_rows, n = scores.shape
    depth = int(np.sqrt(n / k))
    if depth < 2 or scores.size < 1 << 13:
        rows, ids = np.nonzero(scores >= _thresholds(scores, k))
    else:
        n_groups = n // depth
        maxima = scores[:, : depth * n_groups].reshape(n_rows, depth, n_groups).max(axis=1)
        tail = scores[:, depth * n_groups :]
        for first in range(0, tail.shape[1], n_groups):
            more = tail[:, first : first + n_groups]
            np.maximum(maxima[:, : more.shape[1]], more, out=maxima[:, : more.shape[1]])
        thresholds = _thresholds(maxima, k)
        rows, groups = np.divmod(np.flatnonzero(maxima >= thresholds), n_groups)
        ids = groups[:, None] + np.arange(0, n, n_groups)
        reached = (scores[rows[:, None], np.minimum(ids, n - 1)] >= thresholds[rows]) & (ids < n)
        rows, ids = np.repeat(rows, reached.sum(axis=1)), ids[reached]
    return best_of(Ranking(rows, ids, scores[rows, ids]), k)


def best_of(candidates: Ranking, k: int) -> Ranking:
    """The `k` best of each row, from candidates in any order."""
    rows, ids, scores = candidates
    id_bits = int(ids.max(initial=0)).bit_length()
    if len(rows) > 1000 and scores.dtype == np.float32 and int(rows.max()).bit_length() + id_bits < 32:
        # One key sorts several times faster than three.
        falling = _LOW_BITS - _ordered((scores + np.float32(0)).view(np.int32)).astype(np.int64)
        order = np.argsort((rows.astype(np.int64) << 32 | falling) << id_bits | ids)
    else:
        order = np.lexsort((ids, -scores, rows))
    order = order[ranks(candidates.rows[order]) < k]
    return Ranking(candidates.rows[order], candidates.ids[order], candidates.scores[order])


def empty_keys(n_rows: int, k: int) -> tuple[Array, Array]:
    """Room for the `k` best of each row, and the pool in which `native.kernels.ranking` gathers them."""
    return np.full((n_rows, k), NO_KEY), np.full(2 * k + 1, NO_KEY)


def ranking_of(keys: Array) -> Ranking:
    """What a kernel has left in `empty_keys`."""
    keys = np.sort(keys, axis=1)[:, ::-1]
    rows = np.repeat(np.arange(len(keys)), np.count_nonzero(is_filled := keys != NO_KEY, axis=1))
    bits = ((keys := keys[is_filled]) >> 32).astype(np.int32)
    return Ranking(rows, ~keys & _LOW_BITS, _ordered(bits).view(np.float32))


def top_of(scores: Array, k: int) -> Array:
    """The positions of the `k` largest of a vector, largest first."""
    return top_k(scores[None, :], k).ids


def top_rows(matrix: LazyArray, n: int, factors: Array | None = None) -> Array:
    """Columns x `n`: the numbers of each column's largest rows. Row i counts `factors[i]` times its value."""
    n_rows, n_columns = matrix.shape
    best, thresholds = [], None
    for rows in blocks(n_rows, size=max(n, 2048)):
        scores = matrix[rows] if factors is None else matrix[rows] * factors[rows, None]
        if thresholds is None:
            best.append(top_k(np.ascontiguousarray(scores.T), n))
            thresholds = best[0].scores.reshape(n_columns, -1)[:, -1]
        else:
            # Frequent words come first, so few of the later ones pass the first block's thresholds.
            ids, columns = np.divmod(np.flatnonzero(scores > thresholds), n_columns)
            best.append(Ranking(columns, ids + rows.start, scores[ids, columns]))
    return best_of(concatenated(best), n).ids.reshape(n_columns, -1)


def ranks(rows: Array) -> Array:
    """Each entry's rank within its row, from 0, given the sorted `rows` of a Ranking."""
    return np.arange(len(rows)) - offsets_of(np.bincount(rows))[rows]


def concatenated(rankings: list[Ranking]) -> Ranking:
    return Ranking(*map(np.concatenate, zip(*rankings, strict=True)))


def _ordered(bits: Array) -> Array:
    """Makes the bits of float32 values order as the values do. It is its own inverse."""
    return bits ^ (bits >> 31) & _LOW_BITS


def _thresholds(scores: Array, k: int) -> Array:
    lowest = np.finfo(scores.dtype).min
    if k >= scores.shape[1]:
        return np.full((len(scores), 1), lowest)
    return np.maximum(np.partition(scores, -k, axis=1)[:, -k, None], lowest)
