"""Products of sparse matrices, and reading the best or the wanted values from a sparse matrix of scores.

Each matrix is a CSR, passed as its `indptr`, `indices` and `data`.

A ranked result is a key: a score and a column in one int64, from `key_of`. Of two keys the better is the
larger. `offer` gathers a row's candidates in the scratch `pool`, and takes only those above the pool's
threshold, a key that rises as it fills. `finish` writes the best k, in no order, and empties the pool.
"""

import numpy as np

from plsa_cli.native.jit import F32, I32, I64, U8, Single, inline, kernel
from plsa_cli.native.kernels.ranking import finish, key_of, offer, score_of, threshold_of
from plsa_cli.native.layouts import KEEP_LARGEST_TERM, SUM_TERMS
from plsa_cli.native.simd import FLOATS_PER_CACHE_LINE, at, prefetch

ZERO = np.float32(0)
# A sparse product prefetches the first four cache lines of the next row that it will need.
PREFETCHED_ENTRIES = 4 * FLOATS_PER_CACHE_LINE

# The bits of a column's mark in `best_in_rows`. A column with either is not ranked.
BARRED_FOR_ALL_ROWS = 1
SKIPPED_IN_THIS_ROW = 2


@inline
def _combined(so_far: Single, term: Single, combine: int) -> Single:
    """A product's value with one more term. `combine` is SUM_TERMS, KEEP_LARGEST_TERM or KEEP_LAST_TERM."""
    if combine == SUM_TERMS:
        return so_far + term
    if combine == KEEP_LARGEST_TERM:
        return max(so_far, term)
    return term


@kernel
def dense_product(
    n_rows: int,
    left_indptr: I64,
    left_indices: I32,
    left_data: F32,
    right_indptr: I64,
    right_indices: I32,
    right_data: F32,
    combine: int,
    n_columns: int,
    out: F32,
) -> None:
    """out = left @ right, with each place's terms combined by `_combined`.

    `out` is n_rows x n_columns, and starts as zeros.
    """
    for i in range(n_rows):
        row = at(out, i * n_columns)
        for p in range(left_indptr[i], left_indptr[i + 1]):
            right_row = left_indices[p]
            factor = left_data[p]
            for q in range(right_indptr[right_row], right_indptr[right_row + 1]):
                j = right_indices[q]
                row[j] = _combined(row[j], factor * right_data[q], combine)


@kernel
def sparse_product(
    n_rows: int,
    left_indptr: I64,
    left_indices: I32,
    left_data: F32,
    right_indptr: I64,
    right_indices: I32,
    right_data: F32,
    combine: int,
    out_indptr: I64,
    out_indices: I32,
    out_data: F32,
    dense_row: F32,
    is_in_row: U8,
) -> None:
    """out = left @ right as a CSR, with each place's terms combined by `_combined`.

    out_indptr[0] is 0, and `out_indices` has one place to spare. `dense_row` and `is_in_row` are scratch with
    a zero for each column, and are left so.
    """
    nnz = 0
    for i in range(n_rows):
        for p in range(left_indptr[i], left_indptr[i + 1]):
            right_row = left_indices[p]
            factor = left_data[p]
            next_right_row = left_indices[min(p + 1, left_indptr[n_rows] - 1)]
            next_start = right_indptr[next_right_row]
            for offset in range(0, PREFETCHED_ENTRIES, FLOATS_PER_CACHE_LINE):
                prefetch((right_indices, right_data), next_start + offset)
            for q in range(right_indptr[right_row], right_indptr[right_row + 1]):
                j = right_indices[q]
                dense_row[j] = _combined(dense_row[j], factor * right_data[q], combine)
                # To spare a branch, the column is always written, and is kept only if it is new.
                out_indices[nnz] = j
                nnz += 1 - is_in_row[j]
                is_in_row[j] = 1
        for p in range(out_indptr[i], nnz):
            j = out_indices[p]
            out_data[p] = dense_row[j]
            dense_row[j] = ZERO
            is_in_row[j] = 0
        out_indptr[i + 1] = nnz


@inline
def _set_row_marks(marks: U8, indptr: I64, indices: I32, i: int, mark: int) -> None:
    """Give the columns in row `i` of a CSR the `mark` SKIPPED_IN_THIS_ROW or 0. Barred ones stay barred."""
    for p in range(indptr[i], indptr[i + 1]):
        marks[indices[p]] = (marks[indices[p]] & BARRED_FOR_ALL_ROWS) | mark


@inline
def _offer_zeros(pool: I64, n_candidates: int, k: int, marks: U8, n_columns: int) -> int:
    """Offer the unmarked columns with a score of 0, and return the new number of candidates in `pool`."""
    j = 0
    # Ties go to the earlier column, so once one cannot enter the pool, no later one can.
    while j < n_columns and key_of(ZERO, j) > threshold_of(pool, k):
        if not marks[j]:
            n_candidates = offer(pool, n_candidates, k, key_of(ZERO, j))
        j += 1
    return n_candidates


@kernel
def best_in_rows(
    n_rows: int,
    indptr: I64,
    indices: I32,
    scores: F32,
    left_out_indptr: I64,
    left_out_indices: I32,
    n_columns: int,
    marks: U8,
    k: int,
    keys: I64,
    pool: I64,
) -> None:
    """Fill row i of `keys`, n_rows x k, with the best of row i of a CSR, in which a missing entry scores 0.

    The places of the CSR `left_out` are not ranked, nor are the columns whose `marks` start as 1, not 0.
    """
    for i in range(n_rows):
        n_candidates = 0
        least_score = np.float32(-np.inf)
        _set_row_marks(marks, left_out_indptr, left_out_indices, i, SKIPPED_IN_THIS_ROW)
        for p in range(indptr[i], indptr[i + 1]):
            # Until the pool has a threshold, `least_score` may be NaN. Written with `not`, that passes all.
            if not scores[p] < least_score and not marks[indices[p]]:
                n_candidates = offer(pool, n_candidates, k, key_of(scores[p], indices[p]))
                least_score = score_of(threshold_of(pool, k))
        if not least_score > 0:
            # A missing entry could be among the best. With the stored ones marked, only those are offered.
            _set_row_marks(marks, indptr, indices, i, SKIPPED_IN_THIS_ROW)
            n_candidates = _offer_zeros(pool, n_candidates, k, marks, n_columns)
            _set_row_marks(marks, indptr, indices, i, 0)
        _set_row_marks(marks, left_out_indptr, left_out_indices, i, 0)
        finish(pool, n_candidates, k, at(keys, i * k))


@kernel
def dots_at(
    n_rows: int,
    left_indptr: I64,
    left_indices: I32,
    left_data: F32,
    wanted_indptr: I64,
    wanted_indices: I32,
    out: F32,
    dense_row: F32,
    has_right: int,
    right_indptr: I64,
    right_indices: I32,
    right_data: F32,
) -> None:
    """Set out[p] to the value of left @ right.T in the place of entry p of the CSR `wanted`.

    Without `has_right`, it is the value of `left` itself. `dense_row` is scratch with a zero for each column,
    and is left so.
    """
    for i in range(n_rows):
        for p in range(left_indptr[i], left_indptr[i + 1]):
            dense_row[left_indices[p]] = left_data[p]
        for p in range(wanted_indptr[i], wanted_indptr[i + 1]):
            j = wanted_indices[p]
            if has_right:
                dot = ZERO
                for q in range(right_indptr[j], right_indptr[j + 1]):
                    dot += right_data[q] * dense_row[right_indices[q]]
                out[p] = dot
            else:
                out[p] = dense_row[j]
        for p in range(left_indptr[i], left_indptr[i + 1]):
            dense_row[left_indices[p]] = 0
