"""A sparse matrix in compressed sparse rows, whose arrays may be mapped from the store."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from plsa_cli.errors import PlsaError
from plsa_cli.runtime.arrays import Array, LazyArray, are_below, even_bounds, offsets_of, spans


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
        indptr = offsets_of(np.bincount(rows, minlength=shape[0]))
        return cls(indptr, columns.astype(np.int32), data.astype(np.float32), shape[1])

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
        """`indptr`, `indices` and `data`, validated. A kernel checks no bounds, so it gets them only here."""
        self.validate()
        return self.indptr[:], self.indices[:], self.data[:]

    @cached_property
    def _fault(self) -> str | None:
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

    def parts(self, nnz: int = 1 << 20) -> Iterator[tuple[slice, "CSR"]]:
        """Consecutive ranges of rows with about `nnz` non-zeros each, and the `part` for each range."""
        for first, end in pairwise(even_bounds(self.indptr[:], nnz).tolist()):
            yield slice(first, end), self.part(first, end)

    def take(self, rows: Array) -> "CSR":
        """A copy of `rows`, in that order."""
        firsts = self.indptr[rows]
        lengths = self.indptr[rows + 1] - firsts
        positions = spans(firsts, lengths)
        return CSR(offsets_of(lengths), self.indices[positions], self.data[positions], self.n_columns)

    def coo(self) -> tuple[Array, Array, Array]:
        """The row, column and value of every non-zero."""
        part = self.part(0, len(self))
        return np.repeat(np.arange(len(self), dtype=np.int32), self.lengths()), part.indices[:], part.data[:]

    def where(self, kept: Array) -> "CSR":
        """The same rows with only the non-zeros for which the mask `kept` is true."""
        part = self.part(0, len(self))
        return CSR(offsets_of(kept)[part.indptr[:]], part.indices[kept], part.data[kept], self.n_columns)

    def first_columns(self, n: int) -> "CSR":
        is_kept = (part := self.part(0, len(self))).indices[:] < n
        part = part if is_kept.all() else part.where(is_kept)
        return CSR(part.indptr, part.indices, part.data, n)

    def with_data(self, data: Array) -> "CSR":
        return CSR(self.indptr, self.indices, data.astype(np.float32, copy=False), self.n_columns)

    def binary(self) -> "CSR":
        return self.with_data(np.ones(len(self.data), np.float32))

    def compacted(self) -> tuple[Array, "CSR"]:
        """The columns that have a non-zero, in order, and the same rows over only those columns."""
        part = self.part(0, len(self))
        used, indices = np.unique(part.indices[:], return_inverse=True)
        return used, CSR(part.indptr, indices.astype(np.int32), part.data, len(used))

    def toarray(self) -> Array:
        rows, columns, data = self.coo()
        matrix = np.zeros((len(self), self.n_columns), np.float32)
        np.add.at(matrix, (rows, columns), data)
        return matrix

    def row_sums(self) -> Array:
        sums = np.zeros(len(self))
        for rows, part in self.parts():
            filled = np.flatnonzero(part.lengths())
            sums[filled + rows.start] = np.add.reduceat(part.data[:], part.indptr[filled], dtype=float)
        return sums

    def column_sums(self) -> Array:
        sums = np.zeros(self.n_columns)
        for _, part in self.parts(max(1 << 20, self.n_columns)):
            sums += np.bincount(part.indices[:], part.data[:], self.n_columns)
        return sums
