"""Products of sparse matrices, and what a ranking needs of their scores.

Scores are rows x columns, such as users x items. A few rows are a dense array, which needs only numpy. Many
rows of a wide matrix are a CSR from the compiled kernels, so that their cost does not grow with the columns.
A missing entry scores 0, and the results are the same. The kernels are imported only where they are called,
since a single answer seldom needs them.
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from plsa_cli.corpus.csr import CSR
from plsa_cli.runtime.arrays import Array, even_bounds, offsets_of, spans
from plsa_cli.runtime.ranking import Ranking, top_k

Scores = Array | CSR
# Some places in a matrix: the row of each, and the column of each.
Places = tuple[Array, Array]

# A term is one left[i, m] * right[m, j]. Beyond this many, loading the kernels costs less than using numpy.
_KERNEL_TERMS = 5_000_000
# The same, for a product that shares the cost of loading them with many others.
_KERNEL_TERMS_AMONG_MANY = 50_000
# numpy computes about so many terms at a time.
_TERMS_PER_BLOCK = 1 << 18


def dense_product(
    left: CSR, right: CSR, is_one_of_many: bool = False, combine: np.ufunc = np.add, out: Array | None = None
) -> Array:
    """left @ right as a float32 array. If `out` is passed, it must be zeros, and is filled and returned.

    With `np.maximum` for `combine`, an entry is the largest of its terms, or 0, and not their sum.
    `is_one_of_many` says that many such products will follow, so that the kernels are worth loading.
    """
    if out is None:
        out = np.zeros((len(left), right.n_columns), np.float32)
    # Each non-zero left[i, m] makes a term with each non-zero of row m of `right`.
    left_rows, right_rows, left_values = left.coo()
    right_starts = right.indptr[right_rows]
    n_terms = right.indptr[right_rows + 1] - right_starts
    most_terms = _KERNEL_TERMS_AMONG_MANY if is_one_of_many else _KERNEL_TERMS
    if n_terms.sum() > most_terms:
        from plsa_cli.native.calls import products as compiled

        return compiled.dense_product(left=left, right=right, combine=combine, out=out)

    row_starts = left_rows.astype(np.int64) * right.n_columns
    # A block is a run of the non-zeros of `left`. `right_entries` has the other factor's place for each term.
    for first, end in pairwise(even_bounds(offsets_of(n_terms), _TERMS_PER_BLOCK)):
        block = slice(first, end)
        right_entries = spans(right_starts[block], n_terms[block])
        terms = np.repeat(left_values[block], n_terms[block]) * right.data[right_entries]
        flat_places = np.repeat(row_starts[block], n_terms[block]) + right.indices[right_entries]
        combine.at(out.reshape(-1), flat_places, terms)
    return out


def sparse_product(left: CSR, right: CSR, combine: np.ufunc | None = np.add) -> CSR:
    """left @ right as a CSR, in which a row's columns are in no order.

    `combine` makes an entry from its terms: `np.add` sums them, `np.maximum` keeps the largest or 0, and
    None keeps the last.
    """
    from plsa_cli.native.calls import products as compiled

    # `left` may be a view of a larger matrix. Trimmed, its arrays hold only its own rows.
    product = compiled.sparse_product(left=left.trimmed(), right=right, combine=combine)
    return CSR(product.indptr, product.indices, product.data, right.n_columns)


def as_dense(scores: Scores) -> Array:
    return scores.toarray() if isinstance(scores, CSR) else scores


def best_in(scores: Scores, k: int, left_out: Places, is_barred: Array | None = None) -> Ranking:
    """The `k` best columns of each row, without the places `left_out` or the columns of the mask `is_barred`.

    Dense `scores` are changed during the call, and restored before it returns.
    """
    if isinstance(scores, CSR):
        from plsa_cli.native.calls import products as compiled

        left_out_matrix = _marks_at(left_out, shaped_like=scores)
        return compiled.best_in_rows(scores=scores, k=k, left_out=left_out_matrix, is_barred=is_barred)
    saved_scores = scores[left_out]
    scores[left_out] = -np.inf
    best = top_k(scores if is_barred is None else np.where(is_barred, -np.inf, scores), k)
    scores[left_out] = saved_scores
    return best


def values_at(scores: Scores, places: Places) -> Array:
    """The scores in `places`, whose rows must be in order."""
    return dots_at(scores, None, places) if isinstance(scores, CSR) else scores[places]


def dots_at(left: CSR, right: CSR | None, places: Places) -> Array:
    """The values of left @ right.T in `places`, whose rows must be in order. None stands for the identity."""
    from plsa_cli.native.calls import products as compiled

    rows, columns = places
    n_columns = left.n_columns if right is None else len(right)
    wanted = CSR.from_coo(rows, columns, np.zeros(len(rows), np.float32), (len(left), n_columns))
    return compiled.dots_at(left=left, right=right, places=wanted)


def weighted_sum(matrices: Sequence[Scores], factors: Sequence[Array]) -> Scores:
    """The sum of `matrices`, all dense or all sparse. Row i of matrices[t] counts factors[t][i] times."""
    sparse_matrices = [scores for scores in matrices if isinstance(scores, CSR)]
    if sparse_matrices:
        return _combined_rows(sparse_matrices, factors, np.add)
    total = as_dense(matrices[0]) * factors[0][:, None]
    for scores, row_factors in zip(matrices[1:], factors[1:], strict=True):
        total += as_dense(scores) * row_factors[:, None]
    return total


def overlaid(scores: Scores, factors: Array, places: Places, values: Array) -> Scores:
    """New scores: row i of `scores` times factors[i], and then `values` put in `places`.

    If a place is listed twice, its last value stands.
    """
    if isinstance(scores, CSR):
        overlay = _matrix_at(places, values, shaped_like=scores)
        return _combined_rows([scores, overlay], [factors, np.ones_like(factors)], combine=None)
    scores = scores * factors[:, None]
    scores[places] = values
    return scores


def scaled_columns(scores: Scores, factors: Array) -> Scores:
    """New scores: column j of `scores` times factors[j]."""
    if isinstance(scores, CSR):
        return scores.with_data(scores.data[:] * factors[scores.indices[:]])
    return scores * factors


def _combined_rows(matrices: Sequence[CSR], factors: Sequence[Array], combine: np.ufunc | None) -> CSR:
    """Row i of the result combines factors[t][i] * matrices[t][i] over t, as `sparse_product` would.

    It is one such product: the matrices are stacked, and a selector picks row i of each with its factor.
    """
    n_matrices = len(matrices)
    n_rows = len(matrices[0])
    stacked = CSR(
        indptr=offsets_of(np.concatenate([matrix.lengths() for matrix in matrices])),
        indices=np.concatenate([matrix.indices[:] for matrix in matrices]),
        data=np.concatenate([matrix.data[:] for matrix in matrices]),
        n_columns=matrices[0].n_columns,
    )
    stacked_rows = np.arange(len(stacked), dtype=np.int32).reshape(n_matrices, n_rows)
    selector = CSR(
        indptr=np.arange(0, len(stacked) + 1, n_matrices),
        indices=stacked_rows.T.ravel(),
        data=np.column_stack(factors).ravel(),
        n_columns=len(stacked),
    )
    return sparse_product(selector, stacked, combine)


def _marks_at(places: Places, shaped_like: CSR) -> CSR:
    """A matrix that has an entry, of no particular value, in each of `places`."""
    rows, _ = places
    return _matrix_at(places, np.zeros(len(rows), np.float32), shaped_like)


def _matrix_at(places: Places, values: Array, shaped_like: CSR) -> CSR:
    """A matrix with `values` in `places`, which may be in any order. Those of one row keep their order."""
    rows, columns = places
    order = np.argsort(rows, kind="stable")
    shape = (len(shaped_like), shaped_like.n_columns)
    return CSR.from_coo(rows[order], columns[order], values[order], shape)
