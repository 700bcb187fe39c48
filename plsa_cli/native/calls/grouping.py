"""Counting, sorting and numbering small integers, in one pass each and with the GIL free."""

from typing import NamedTuple

import numpy as np

from plsa_cli.native.calls.arguments import require
from plsa_cli.native.loader import kernel
from plsa_cli.runtime.arrays import Array, are_below

# The kernel that sorts moves each value as one or two int32, whatever its dtype.
_INT32_BYTES = 4


class DistinctPairs(NamedTuple):
    """The distinct (row, column) pairs of a sparse matrix, numbered from 0 in order of first appearance."""

    # For each entry of the matrix, the int32 number of its pair.
    numbers: Array
    # Row i has the pairs indptr[i] to indptr[i + 1].
    indptr: Array


class Renumbering(NamedTuple):
    """What `renumber_by_first_appearance` did to an array."""

    # For each old number, its new one, or -1 if it did not appear.
    new_numbers: Array
    n_distinct: int


def count_keys(*, keys: Array, n_keys: int) -> Array:
    """`np.bincount` of the int32 `keys`, without its copy. A key of `n_keys` or more is an IndexError."""
    if not are_below(keys, n_keys):
        raise IndexError(f"a key is not from 0 to {n_keys - 1}")
    counts = np.zeros(n_keys, np.int64)
    kernel("count_keys")(keys=keys, n=len(keys), counts=counts)
    return counts


def place_by_key(*, keys: Array, indptr: Array, values: Array, out: Array | None = None) -> Array:
    """A stable counting sort of `values`, of 4 or 8 bytes each, by their int32 `keys`.

    Those with key k go to out[indptr[k] : indptr[k + 1]]. So `indptr` must be a running total of
    `count_keys`, which has also checked the keys. It need not start at 0. Returns `out`, or a new array.
    """
    if out is None:
        out = np.empty_like(values)
    require(len(keys) == len(values) == indptr[-1] - indptr[0], "one key and one place for each value")
    require(indptr[0] >= 0 and indptr[-1] <= len(out), "places that lie within the output")
    require(values.itemsize in (_INT32_BYTES, 2 * _INT32_BYTES), "values of 4 or 8 bytes each")
    require(out.itemsize == values.itemsize, "an output with the size of the values")
    kernel("place_by_key")(
        keys=keys,
        n=len(keys),
        next_places=indptr.copy(),
        values=values.view(np.int32),
        ints_per_value=values.itemsize // _INT32_BYTES,
        out=out.view(np.int32),
    )
    return out


def number_distinct(*, indptr: Array, columns: Array, n_columns: int) -> DistinctPairs:
    """Number the distinct pairs of a CSR in which a row may have a column more than once.

    The int32 `columns` must be below `n_columns`. That is not checked, since it would take another pass.
    """
    require(indptr[0] >= 0 and indptr[-1] <= len(columns), "rows that lie within their array of columns")
    pairs = DistinctPairs(numbers=np.empty(len(columns), np.int32), indptr=np.zeros_like(indptr))
    kernel("number_distinct")(
        indptr=indptr,
        n_rows=len(indptr) - 1,
        columns=columns,
        # Scratch: the number that each column was last given.
        latest_numbers=np.full(n_columns, -1, np.int32),
        numbers=pairs.numbers,
        row_ends=pairs.indptr[1:],
    )
    return pairs


def renumber_by_first_appearance(*, numbers: Array, n_numbers: int) -> Renumbering:
    """Overwrite the int32 `numbers`, so that the first to appear becomes 0, the next new one 1, and so on.

    They must be below `n_numbers`. That is not checked, since it would take another pass.
    """
    new_numbers = np.full(n_numbers, -1, np.int32)
    n_distinct = np.zeros(1, np.int64)
    # The distinct pairs of a matrix with a single row are its distinct columns. The kernel leaves each
    # column's number in `latest_numbers`, and the count of pairs up to the row's end in `row_ends`.
    kernel("number_distinct")(
        indptr=np.array([0, len(numbers)]),
        n_rows=1,
        columns=numbers,
        latest_numbers=new_numbers,
        numbers=numbers,
        row_ends=n_distinct,
    )
    return Renumbering(new_numbers=new_numbers, n_distinct=int(n_distinct[0]))
