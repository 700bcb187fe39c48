"""A sparse matrix of weights, by rows."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from plsa_cli.arrays import Array, Rows, cut_evenly, spans, starts_of


@dataclass(frozen=True)
class Sparse:
    """Row i has the cells starts[i] to starts[i + 1], each an int32 column and a float32 weight.

    starts[0] need not be 0, so that a range of rows is a view.
    """

    starts: Rows
    columns: Rows
    weights: Rows
    n_columns: int

    @classmethod
    def of_cells(cls, rows: Array, columns: Array, weights: Array, shape: tuple[int, int]) -> "Sparse":
        """From cells that are already in order of row."""
        starts = starts_of(np.bincount(rows, minlength=shape[0]))
        return cls(starts, columns.astype(np.int32), weights.astype(np.float32), shape[1])

    def __len__(self) -> int:
        return len(self.starts) - 1

    @property
    def n_cells(self) -> int:
        return int(self.starts[len(self)] - self.starts[0])

    def lengths(self) -> Array:
        return np.diff(self.starts[:])

    def row(self, i: int) -> tuple[Array, Array]:
        cells = slice(self.starts[i], self.starts[i + 1])
        return self.columns[cells], self.weights[cells]

    def part(self, first: int, end: int) -> "Sparse":
        """Rows `first` to `end`, as plain arrays that hold nothing else and start at 0."""
        starts = self.starts[first : end + 1]
        cells = slice(starts[0], starts[-1])
        return Sparse(starts - starts[0], self.columns[cells], self.weights[cells], self.n_columns)

    def view(self, first: int, end: int) -> "Sparse":
        """Rows `first` to `end`, with no copy of anything."""
        return Sparse(self.starts[first : end + 1], self.columns, self.weights, self.n_columns)

    def parts(self, n_cells: int = 1 << 20) -> Iterator[tuple[slice, "Sparse"]]:
        """Consecutive ranges of rows, each of about `n_cells`, with their `part`."""
        for first, end in pairwise(cut_evenly(self.starts[:], n_cells).tolist()):
            yield slice(first, end), self.part(first, end)

    def take(self, rows: Array) -> "Sparse":
        firsts = self.starts[rows]
        lengths = self.starts[rows + 1] - firsts
        cells = spans(firsts, lengths)
        return Sparse(starts_of(lengths), self.columns[cells], self.weights[cells], self.n_columns)

    def cells(self) -> tuple[Array, Array, Array]:
        """The row, column and weight of every cell."""
        cells = slice(self.starts[0], self.starts[len(self)])
        rows = np.repeat(np.arange(len(self), dtype=np.int32), self.lengths())
        return rows, self.columns[cells], self.weights[cells]

    def where(self, kept: Array) -> "Sparse":
        """The same rows with only the cells `kept`."""
        _, columns, weights = self.cells()
        return Sparse(
            starts_of(kept)[self.starts[:] - self.starts[0]], columns[kept], weights[kept], self.n_columns
        )

    def narrowed(self) -> tuple[Array, "Sparse"]:
        """The columns that are used, and the same rows over only those."""
        _, columns, weights = self.cells()
        used, places = np.unique(columns, return_inverse=True)
        return used, Sparse(self.starts[:] - self.starts[0], places.astype(np.int32), weights, len(used))

    def dense(self) -> Array:
        rows, columns, weights = self.cells()
        matrix = np.zeros((len(self), self.n_columns), np.float32)
        np.add.at(matrix, (rows, columns), weights)
        return matrix

    def row_totals(self) -> Array:
        totals = np.zeros(len(self))
        for where, part in self.parts():
            filled = np.flatnonzero(part.lengths())
            totals[filled + where.start] = np.add.reduceat(part.weights[:], part.starts[filled], dtype=float)
        return totals

    def column_totals(self) -> Array:
        totals = np.zeros(self.n_columns)
        for _, part in self.parts(max(1 << 20, self.n_columns)):
            totals += np.bincount(part.columns[:], part.weights[:], self.n_columns)
        return totals
