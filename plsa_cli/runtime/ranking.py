"""Selecting the best scores of each row, in numpy."""

from typing import NamedTuple

import numpy as np

from plsa_cli.runtime.arrays import Array, LazyArray, blocks, offsets_of

# All the bits of a 32-bit number but its sign.
_LOW_BITS = (1 << 31) - 1
# Smaller inputs go to `np.partition` and to `np.lexsort`. The ways that are quicker for large ones have a
# higher fixed cost, and give the same results.
_FEWEST_SCORES_TO_GROUP = 1 << 13
_MOST_CANDIDATES_TO_LEXSORT = 1000
# `top_rows` reads this many rows at a time.
_TOP_ROWS_BLOCK = 2048


class Ranking(NamedTuple):
    """The best ids of several rows, as parallel arrays in order of row and then of falling score."""

    rows: Array
    ids: Array
    scores: Array

    def where(self, is_kept: Array) -> "Ranking":
        """The entries that the mask `is_kept` marks."""
        return Ranking(rows=self.rows[is_kept], ids=self.ids[is_kept], scores=self.scores[is_kept])


def top_k(scores: Array, k: int) -> Ranking:
    """The `k` best columns of each row of `scores`, with ties in order of column. -inf is never ranked."""
    n_columns = scores.shape[1]
    # This size makes the number of groups about equal to the number of scores in k of them.
    group_size = int(np.sqrt(n_columns / k))
    if group_size < 2 or scores.size < _FEWEST_SCORES_TO_GROUP:
        rows, columns = np.nonzero(scores >= _kth_largest(scores, k))
    else:
        rows, columns = _candidates_by_groups(scores, k, group_size)
    return best_of(Ranking(rows=rows, ids=columns, scores=scores[rows, columns]), k)


def best_of(candidates: Ranking, k: int) -> Ranking:
    """The `k` best of each row, with ties in order of id. The `candidates` may be in any order."""
    order = _ranking_order(candidates)
    order = order[ranks(candidates.rows[order]) < k]
    return Ranking(rows=candidates.rows[order], ids=candidates.ids[order], scores=candidates.scores[order])


def top_of(scores: Array, k: int) -> Array:
    """The positions of the `k` largest values of a vector, largest first."""
    return top_k(scores[None, :], k).ids


def top_rows(matrix: LazyArray, n: int, factors: Array | None = None) -> Array:
    """For each column of `matrix`, the numbers of the `n` rows with its largest values: columns x n.

    With `factors`, row i is first multiplied by factors[i]. For p(w|z) this gives each topic's top words.
    """
    n_rows, n_columns = matrix.shape
    candidates = []
    thresholds = None
    for block in blocks(n_rows, size=max(n, _TOP_ROWS_BLOCK)):
        scores = matrix[block] if factors is None else matrix[block] * factors[block, None]
        if thresholds is None:
            first_best = top_k(np.ascontiguousarray(scores.T), n)
            candidates.append(first_best)
            # A later row must beat the first block's n-th best. In p(w|z) few do: frequent words come first.
            thresholds = first_best.scores.reshape(n_columns, -1)[:, -1]
        else:
            rows, columns = np.divmod(np.flatnonzero(scores > thresholds), n_columns)
            # Each column of the matrix is a row of the ranking.
            candidates.append(Ranking(rows=columns, ids=rows + block.start, scores=scores[rows, columns]))
    return best_of(concatenated(candidates), n).ids.reshape(n_columns, -1)


def ranks(rows: Array) -> Array:
    """Each entry's rank within its row, from 0, given the sorted `rows` of a Ranking."""
    row_starts = offsets_of(np.bincount(rows))
    return np.arange(len(rows)) - row_starts[rows]


def concatenated(rankings: list[Ranking]) -> Ranking:
    """The entries of all the `rankings`, one after another. They are not sorted again."""
    return Ranking(
        rows=np.concatenate([ranking.rows for ranking in rankings]),
        ids=np.concatenate([ranking.ids for ranking in rankings]),
        scores=np.concatenate([ranking.scores for ranking in rankings]),
    )


def _kth_largest(scores: Array, k: int) -> Array:
    """Each row's k-th largest score, as rows x 1. It is kept finite, so that a score of -inf is below it."""
    lowest_finite = np.finfo(scores.dtype).min
    if k >= scores.shape[1]:
        return np.full((len(scores), 1), lowest_finite)
    return np.maximum(np.partition(scores, -k, axis=1)[:, -k, None], lowest_finite)


def _candidates_by_groups(scores: Array, k: int, group_size: int) -> tuple[Array, Array]:
    """The rows and columns of each row's `k` best scores, and of a few others.

    The columns are dealt into groups, like cards. The k-th largest of the groups' maxima is a threshold that
    the k best scores all reach. Only the groups whose maximum reaches it need a second look.
    """
    n_columns = scores.shape[1]
    n_groups = n_columns // group_size
    maxima = _group_maxima(scores, n_groups, group_size)
    thresholds = _kth_largest(maxima, k)
    rows, groups = np.divmod(np.flatnonzero(maxima >= thresholds), n_groups)

    # Chosen groups x their columns. A group's last column may lie beyond the end of the matrix.
    columns = groups[:, None] + np.arange(0, n_columns, n_groups)
    is_candidate = scores[rows[:, None], np.minimum(columns, n_columns - 1)] >= thresholds[rows]
    is_candidate &= columns < n_columns
    return np.repeat(rows, is_candidate.sum(axis=1)), columns[is_candidate]


def _group_maxima(scores: Array, n_groups: int, group_size: int) -> Array:
    """Rows x groups: the largest score in each group. Column c belongs to group c % n_groups."""
    n_dealt = group_size * n_groups
    maxima = scores[:, :n_dealt].reshape(len(scores), group_size, n_groups).max(axis=1)
    for first in range(n_dealt, scores.shape[1], n_groups):
        left_over = scores[:, first : first + n_groups]
        their_maxima = maxima[:, : left_over.shape[1]]
        np.maximum(their_maxima, left_over, out=their_maxima)
    return maxima


def _ranking_order(candidates: Ranking) -> Array:
    """The order that sorts `candidates` by row, then by falling score, and then by id."""
    rows, ids, scores = candidates
    if len(rows) > _MOST_CANDIDATES_TO_LEXSORT and scores.dtype == np.float32:
        row_bits = int(rows.max()).bit_length()
        id_bits = int(ids.max()).bit_length()
        if row_bits + 32 + id_bits < 64:
            # The row, the score's 32 bits and the id fit one int64. One key sorts several times faster.
            return np.argsort((rows.astype(np.int64) << 32 | _falling_keys(scores)) << id_bits | ids)
    return np.lexsort((ids, -scores, rows))


def _falling_keys(scores: Array) -> Array:
    """Integers from 0 to 2**32 - 1 that fall as the float32 `scores` rise."""
    # Adding zero turns -0.0 into 0.0, so that the two tie.
    bits = (scores + np.float32(0)).view(np.int32)
    # With the low bits of the negative ones flipped, the bits sort as the floats do.
    bits ^= (bits >> 31) & _LOW_BITS
    return _LOW_BITS - bits.astype(np.int64)
