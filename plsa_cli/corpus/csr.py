"""A sparse matrix in compressed sparse rows, whose arrays may be mapped from a stored model.

Such a `LazyArray` verifies the checksums of the part that is indexed, and `array[:]` gives all of it as numpy
data. A range of rows from `first` to `end` excludes `end`.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from plsa_cli.errors import PlsaError
from plsa_cli.runtime.arrays import Array, LazyArray, are_below, even_bounds, offsets_of, spans

# The usual number of non-zeros in a part of a large matrix. Arrays of that length take a few megabytes.
_PART_NNZ = 1 << 20


class NonZeros(NamedTuple):
    """Parallel arrays: the row, the column and the value of each non-zero of a matrix."""

    rows: Array
    columns: Array
    data: Array


@dataclass(frozen=True)
class CSR:
    """Row i has the int32 columns indices[indptr[i] : indptr[i + 1]], and their float32 values in `data`.

    The layout is that of scipy's `csr_array`, which takes too long to import for a single query. But
    indptr[0] need not be 0 here, so that a range of rows is a view.
    """

    indptr: LazyArray
    indices: LazyArray
    data: LazyArray
    n_columns: int

    @classmethod
    def from_coo(cls, rows: Array, columns: Array, data: Array, shape: tuple[int, int]) -> "CSR":
        """From the row, column and value of each non-zero, which must be in order of row."""
        n_rows, n_columns = shape
        indptr = offsets_of(np.bincount(rows, minlength=n_rows))
        return cls(indptr, columns.astype(np.int32), data.astype(np.float32), n_columns)

    def __len__(self) -> int:
        return len(self.indptr) - 1

    @property
    def nnz(self) -> int:
        return int(self.indptr[len(self)] - self.indptr[0])

    def validate(self) -> None:
        """Raise an error unless every row lies within the arrays, and every column within the matrix."""
        if self._fault:
            raise PlsaError(f"a sparse matrix is malformed: {self._fault}; build it again from its entries")

    def kernel_arrays(self) -> tuple[Array, Array, Array]:
        """`indptr`, `indices` and `data`, validated for native code, which checks no bounds itself."""
        self.validate()
        return self.indptr[:], self.indices[:], self.data[:]

    @cached_property
    def _fault(self) -> str | None:
        """What is wrong with the matrix, or None. It takes a pass over the non-zeros, so it is cached."""
        indptr = self.indptr[:]
        if not len(indptr) or indptr[0] < 0 or (indptr[1:] < indptr[:-1]).any():
            return "its rows do not start in order"
        n_stored = min(len(self.indices), len(self.data))
        if indptr[-1] > n_stored:
            return f"its rows have {indptr[-1]:,} entries, and {n_stored:,} are stored"
        if not are_below(self.indices[indptr[0] : indptr[-1]], self.n_columns):
            return f"an entry is outside its {self.n_columns:,} columns"
        return None

    def lengths(self) -> Array:
        """The number of non-zeros in each row."""
        return self.indptr[1:] - self.indptr[:-1]

    def row(self, i: int) -> tuple[Array, Array]:
        """The columns and the values of one row."""
        span = slice(self.indptr[i], self.indptr[i + 1])
        return self.indices[span], self.data[span]

    def view(self, first: int, end: int) -> "CSR":
        """Rows `first` to `end`, sharing the whole of `indices` and `data`."""
        return CSR(self.indptr[first : end + 1], self.indices, self.data, self.n_columns)

    def part(self, first: int, end: int) -> "CSR":
        """Rows `first` to `end`, as numpy arrays that hold nothing else, with `indptr` from 0."""
        indptr = self.indptr[first : end + 1]
        span = slice(indptr[0], indptr[-1])
        return CSR(indptr - indptr[0], self.indices[span], self.data[span], self.n_columns)

    def trimmed(self) -> "CSR":
        """The same rows as a `part`: with numpy arrays that hold nothing else, and `indptr` from 0."""
        return self.part(0, len(self))

    def parts(self, nnz: int = _PART_NNZ) -> Iterator[tuple[slice, "CSR"]]:
        """Consecutive ranges of rows with about `nnz` non-zeros each, and the `part` for each range."""
        for first, end in pairwise(even_bounds(self.indptr[:], nnz).tolist()):
            yield slice(first, end), self.part(first, end)

    def take(self, rows: Array) -> "CSR":
        """A copy of `rows`, in that order."""
        firsts = self.indptr[rows]
        lengths = self.indptr[rows + 1] - firsts
        positions = spans(firsts, lengths)
        return CSR(offsets_of(lengths), self.indices[positions], self.data[positions], self.n_columns)

    def coo(self) -> NonZeros:
        """The row, column and value of every non-zero. The columns and the values are views."""
        part = self.trimmed()
        rows = np.repeat(np.arange(len(self), dtype=np.int32), self.lengths())
        return NonZeros(rows, part.indices[:], part.data[:])

    def where(self, kept: Array) -> "CSR":
        """The same rows with only the non-zeros that are `kept`, a mask with a value for each of `nnz`."""
        part = self.trimmed()
        # A row now starts at the number of kept non-zeros that lie before its old start.
        indptr = offsets_of(kept)[part.indptr[:]]
        return CSR(indptr, part.indices[kept], part.data[kept], self.n_columns)

    def first_columns(self, n: int) -> "CSR":
        """The same rows over only the first `n` columns."""
        part = self.trimmed()
        is_kept = part.indices[:] < n
        if not is_kept.all():
            part = part.where(is_kept)
        return CSR(part.indptr, part.indices, part.data, n)

    def with_data(self, data: Array) -> "CSR":
        """The same non-zeros with other values. `data` replaces the whole array, even for a `view`."""
        return CSR(self.indptr, self.indices, data.astype(np.float32, copy=False), self.n_columns)

    def binary(self) -> "CSR":
        """The same non-zeros, each with the value 1."""
        return self.with_data(np.ones(len(self.data), np.float32))

    def compacted(self) -> tuple[Array, "CSR"]:
        """The columns that have a non-zero, in order, and the same rows over only those columns."""
        part = self.trimmed()
        used_columns, indices = np.unique(part.indices[:], return_inverse=True)
        return used_columns, CSR(part.indptr, indices.astype(np.int32), part.data, len(used_columns))

    def toarray(self) -> Array:
        """The matrix as dense float32. Where a row has a column more than once, the values add up."""
        rows, columns, data = self.coo()
        matrix = np.zeros((len(self), self.n_columns), np.float32)
        np.add.at(matrix, (rows, columns), data)
        return matrix

    def row_sums(self) -> Array:
        """The sum of each row, in float64."""
        sums = np.zeros(len(self))
        for rows, part in self.parts():
            # `reduceat` would give an empty row the first value of the next.
            filled = np.flatnonzero(part.lengths())
            sums[filled + rows.start] = np.add.reduceat(part.data[:], part.indptr[filled], dtype=float)
        return sums

    def column_sums(self) -> Array:
        """The sum of each column, in float64."""
        sums = np.zeros(self.n_columns)
        # Each part costs a pass over the sums, so it should have at least as many non-zeros.
        for _, part in self.parts(max(_PART_NNZ, self.n_columns)):
            sums += np.bincount(part.indices[:], part.data[:], self.n_columns)
        return sums
