"""Rows and columns, whichever format holds them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import polars as pl

# For each role, such as "user" or "text", the column that plays it, from 0.
Roles = dict[str, int]
# Parses some rows, on any thread: a column for each role, and "line". Cells are strings that are never
# null, except that a log's may be numbers, which stand for their plain spelling.
FrameJob = Callable[[], pl.DataFrame]


@dataclass(frozen=True)
class Sheet:
    format: str
    header: list[str] | None
    width: int
    # The first rows, each with `width` cells.
    sample: list[list[str]]
    # May be called once.
    frames: Callable[[Roles], Iterator[FrameJob]]
    separator: str | None = None

    def cells(self, column: int) -> list[str]:
        """The column's first cells that are not empty."""
        return [row[column] for row in self.sample if row[column]]


def filled(cells: pl.Series) -> pl.Series:
    return cells.fill_null("") if cells.has_nulls() else cells
