"""Products of sparse matrices, and what a ranking needs of their scores.

Scores are rows x columns. A few rows are a dense array, which needs only numpy. Many rows of a wide matrix
are a CSR from the kernels, so that their cost does not grow with the columns. The results are the same.
"""

from collections.abc import Sequence
from functools import reduce
from itertools import pairwise, starmap
from operator import iadd
from typing import Any

import numpy as np

from plsa_cli.corpus.csr import CSR
from plsa_cli.runtime.arrays import (
    Array,
    Ranking,
    empty_keys,
    even_bounds,
    offsets_of,
    ranking_of,
    spans,
    top_k,
)

Scores = Array | CSR
# Some rows, and a column for each.
Places = tuple[Array, Array]
# Beyond this many terms, loading the kernels costs less than numpy: for one product, and for one of many.
_KERNEL_TERMS, _FEW_TERMS = 5_000_000, 50_000
_BLOCK_TERMS = 1 << 18
# As the kernels number them. None keeps the last term.
_COMBINE = np.add, np.maximum, None


def dense_product(
    left: CSR, right: CSR, is_one_of_many: bool = False, combine: np.ufunc = np.add, out: Array | None = None
) -> Array:
    """left @ right. With `np.maximum`, the largest term of each sum, or 0. `out` must be zeros."""
    rows, picks, factors = left.coo()
    out = np.zeros((len(left), right.n_columns), np.float32) if out is None else out
    targets, firsts = rows.astype(np.int64) * right.n_columns, right.indptr[picks]
    lengths = right.indptr[picks + 1] - firsts
    if lengths.sum() > (_FEW_TERMS if is_one_of_many else _KERNEL_TERMS):
        _kernels().dense_product(
            len(left),
            *left.kernel_arrays(),
            *right.kernel_arrays(),
            _COMBINE.index(combine),
            right.n_columns,
            out,
        )
        return out
    for part in starmap(slice, pairwise(even_bounds(offsets_of(lengths), _BLOCK_TERMS))):
        entries, own = spans(firsts[part], lengths[part]), lengths[part]
        terms = np.repeat(factors[part], own) * right.data[entries]
        combine.at(out.reshape(-1), np.repeat(targets[part], own) + right.indices[entries], terms)
    return out


def sparse_product(left: CSR, right: CSR, combine: np.ufunc | None = np.add) -> CSR:
    """As `dense_product`. A row's columns are in no order."""
    left, n = left.part(0, len(left)), right.n_columns
    terms = offsets_of(right.indptr[left.indices[:] + 1] - right.indptr[left.indices[:]])[left.indptr[:]]
    most = int(np.minimum(np.diff(terms), n).sum()) + 1
    out = np.zeros(len(left) + 1, np.int64), np.empty(most, np.int32), np.empty(most, np.float32)
    scratch = np.zeros(n, np.float32), np.zeros(n, np.uint8)
    _kernels().sparse_product(
        len(left), *left.kernel_arrays(), *right.kernel_arrays(), _COMBINE.index(combine), *out, *scratch
    )
    return CSR(out[0], out[1][: out[0][-1]], out[2][: out[0][-1]], n)


def as_dense(scores: Scores) -> Array:
    return scores.toarray() if isinstance(scores, CSR) else scores


def best_in(scores: Scores, k: int, left_out: Places, is_barred: Array | None = None) -> Ranking:
    """As `top_k`, without the places `left_out`, or the columns of the mask `is_barred`."""
    if isinstance(scores, CSR):
        (keys, pool), n = empty_keys(len(scores), k := min(k, scores.n_columns)), scores.n_columns
        marks = np.zeros(n, np.uint8) if is_barred is None else is_barred.astype(np.uint8)
        gaps = _as_rows(left_out, left_out[0], scores)
        _kernels().best_in_rows(
            len(scores), *scores.kernel_arrays(), *gaps.kernel_arrays()[:2], n, marks, k, keys, pool
        )
        return ranking_of(keys)
    own, scores[left_out] = scores[left_out], -np.inf
    best = top_k(scores if is_barred is None else np.where(is_barred, -np.inf, scores), k)
    scores[left_out] = own
    return best


def values_at(scores: Scores, places: Places) -> Array:
    """The rows of `places` must be in order."""
    return dots_at(scores, None, places) if isinstance(scores, CSR) else scores[places]


def dots_at(left: CSR, right: CSR | None, places: Places) -> Array:
    """left @ right.T in `places`, whose rows must be in order. None stands for the identity."""
    wanted, scratch = _as_rows(places, places[0], left), np.zeros(left.n_columns, np.float32)
    _kernels().dots_at(
        len(left),
        *left.kernel_arrays(),
        *wanted.kernel_arrays(),
        scratch,
        right is not None,
        *(right or left).kernel_arrays(),
    )
    return wanted.data[:]


def weighted_sum(terms: Sequence[Any], factors: Sequence[Array], combine: np.ufunc | None = np.add) -> Scores:
    """The sum of `terms`, which are Scores of one kind, each with its `factors` for the rows."""
    if not isinstance(terms[0], CSR):
        return reduce(iadd, (scores * own[:, None] for scores, own in zip(terms, factors, strict=True)))
    n_rows, n_all = len(terms[0]), len(terms[0]) * len(terms)
    indptr = offsets_of(np.concatenate([scores.lengths() for scores in terms]))
    indices, data = (
        np.concatenate(own) for own in zip(*(scores.kernel_arrays()[1:] for scores in terms), strict=True)
    )
    picks = np.arange(n_all, dtype=np.int32).reshape(len(terms), n_rows).T.ravel()
    links = CSR(np.arange(0, n_all + 1, len(terms)), picks, np.column_stack(factors).ravel(), n_all)
    return sparse_product(links, CSR(indptr, indices, data, terms[0].n_columns), combine)


def overlaid(scores: Scores, factors: Array, places: Places, values: Array) -> Scores:
    """`scores` times the rows' `factors`, with `values` in `places`. Of two in a place, the last stands."""
    if isinstance(scores, CSR):
        return weighted_sum(
            [scores, _as_rows(places, values, scores)], [factors, np.ones_like(factors)], None
        )
    scores = scores * factors[:, None]
    scores[places] = values
    return scores


def scaled_columns(scores: Scores, factors: Array) -> Scores:
    if isinstance(scores, CSR):
        return scores.with_data(scores.data[:] * factors[scores.indices[:]])
    return scores * factors


def _as_rows(places: Places, values: Array, like: CSR) -> CSR:
    order = np.argsort(places[0], kind="stable")
    return CSR.from_coo(places[0], places[1][order], values[order], (len(like), like.n_columns))


def _kernels() -> Any:
    from plsa_cli.native.loader import kernels

    return kernels()
