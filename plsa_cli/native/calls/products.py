"""Products of sparse matrices, and reading the best or the wanted values from a sparse matrix of scores.

A product's `combine` says what becomes of the terms left[i, m] * right[m, j] that fall in place (i, j):
`np.add` sums them, `np.maximum` keeps the largest or 0, and None keeps the last.
"""

import numpy as np

from plsa_cli.native.calls.arguments import CsrArrays, SparseRows, require, require_row_for_each_column
from plsa_cli.native.calls.ranking import empty_keys, empty_pool, ranking_of
from plsa_cli.native.layouts import KEEP_LARGEST_TERM, KEEP_LAST_TERM, SUM_TERMS
from plsa_cli.native.loader import Kernel, kernel
from plsa_cli.runtime.arrays import Array, offsets_of
from plsa_cli.runtime.ranking import Ranking

_COMBINE_CODES: dict[np.ufunc | None, int] = {
    np.add: SUM_TERMS,
    np.maximum: KEEP_LARGEST_TERM,
    None: KEEP_LAST_TERM,
}


def dense_product(
    *, left: SparseRows, right: SparseRows, combine: np.ufunc | None = np.add, out: Array | None = None
) -> Array:
    """left @ right as a float32 array. If `out` is passed, it must be zeros, and is filled and returned."""
    require_row_for_each_column(left, right)
    shape = (len(left), right.n_columns)
    if out is None:
        out = np.zeros(shape, np.float32)
    require(out.shape == shape, "an output with the shape of the product")
    multiply = _with_factors("dense_product", CsrArrays.of(left), CsrArrays.of(right))
    multiply(combine=_COMBINE_CODES[combine], n_columns=right.n_columns, out=out)
    return out


def sparse_product(*, left: SparseRows, right: SparseRows, combine: np.ufunc | None = np.add) -> CsrArrays:
    """left @ right as the arrays of a CSR, in which a row's columns are in no order."""
    require_row_for_each_column(left, right)
    left_arrays = CsrArrays.of(left)
    right_arrays = CsrArrays.of(right)
    # The kernel writes each term's column before it knows whether that is new, so it needs a place to spare.
    capacity = _most_non_zeros(left_arrays, right_arrays, right.n_columns) + 1
    indptr = np.zeros(len(left) + 1, np.int64)
    indices = np.empty(capacity, np.int32)
    data = np.empty(capacity, np.float32)
    _with_factors("sparse_product", left_arrays, right_arrays)(
        combine=_COMBINE_CODES[combine],
        out_indptr=indptr,
        out_indices=indices,
        out_data=data,
        dense_row=np.zeros(right.n_columns, np.float32),
        is_in_row=np.zeros(right.n_columns, np.uint8),
    )
    nnz = indptr[-1]
    return CsrArrays(indptr=indptr, indices=indices[:nnz], data=data[:nnz])


def best_in_rows(
    *, scores: SparseRows, k: int, left_out: SparseRows, is_barred: Array | None = None
) -> Ranking:
    """The `k` best columns of each row of `scores`, with ties in order of column. A missing entry scores 0.

    The places where `left_out` has an entry are never ranked, nor are the columns of the mask `is_barred`.
    """
    n_rows = len(scores)
    n_columns = scores.n_columns
    k = min(k, n_columns)
    # 1 for a barred column. The kernel also marks a row's left-out columns here, so this is always a copy.
    marks = np.zeros(n_columns, np.uint8) if is_barred is None else is_barred.astype(np.uint8)
    require(len(marks) >= n_columns, "a mask with an entry for each column")
    require(len(left_out) == n_rows and left_out.n_columns <= n_columns, "places that lie within the scores")
    score_arrays = CsrArrays.of(scores)
    left_out_arrays = CsrArrays.of(left_out)
    # The kernel fills these with each row's best, a score and a column to each int64. `pool` is its scratch.
    keys = empty_keys(n_rows, k)
    kernel("best_in_rows")(
        n_rows=n_rows,
        indptr=score_arrays.indptr,
        indices=score_arrays.indices,
        scores=score_arrays.data,
        left_out_indptr=left_out_arrays.indptr,
        left_out_indices=left_out_arrays.indices,
        n_columns=n_columns,
        marks=marks,
        k=k,
        keys=keys,
        pool=empty_pool(k),
    )
    return ranking_of(keys)


def dots_at(*, left: SparseRows, right: SparseRows | None, places: SparseRows) -> Array:
    """The float32 values of left @ right.T where `places` has an entry, in the order of those entries.

    None for `right` stands for the identity, which gives the values of `left` itself.
    """
    require(len(places) == len(left), "a row of places for each row of the product")
    left_arrays = CsrArrays.of(left)
    if right is None:
        # The kernel must have arrays to point to, but does not read these.
        right_arrays = left_arrays
        row_length = max(left.n_columns, places.n_columns)
    else:
        require_row_for_each_column(places, right)
        right_arrays = CsrArrays.of(right)
        row_length = max(left.n_columns, right.n_columns)
    wanted = CsrArrays.of(places)
    values = np.empty(wanted.indptr[-1], np.float32)
    _with_factors("dots_at", left_arrays, right_arrays)(
        wanted_indptr=wanted.indptr,
        wanted_indices=wanted.indices,
        out=values,
        dense_row=np.zeros(row_length, np.float32),
        has_right=right is not None,
    )
    # If `places` is a view of a larger matrix, its entries do not start at 0.
    return values[wanted.indptr[0] :]


def _with_factors(name: str, left: CsrArrays, right: CsrArrays) -> Kernel:
    """The kernel `name`, with the two factors of its product bound."""
    return kernel(name).bind(
        n_rows=len(left.indptr) - 1,
        left_indptr=left.indptr,
        left_indices=left.indices,
        left_data=left.data,
        right_indptr=right.indptr,
        right_indices=right.indices,
        right_data=right.data,
    )


def _most_non_zeros(left: CsrArrays, right: CsrArrays, n_columns: int) -> int:
    """A bound on the non-zeros of left @ right: a row has no more than it has terms, or than `n_columns`."""
    right_rows = left.used_indices()
    terms_per_entry = right.indptr[right_rows + 1] - right.indptr[right_rows]
    # `offsets_of` is a running total that starts with 0.
    terms_before_row = offsets_of(terms_per_entry)[left.indptr - left.indptr[0]]
    return int(np.minimum(np.diff(terms_before_row), n_columns).sum())
