"""Rows and columns, whichever format holds them."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain, islice
from typing import NamedTuple

from plsa_cli.io.source import SAMPLE_LINES
from plsa_cli.runtime.libraries import pl
from plsa_cli.runtime.reading import CHUNK_CHARACTERS

# A cell that holds a list has this between its values: ASCII's unit separator, which in text is a space.
LIST_SEPARATOR = "\x1f"
# A role that starts so only carries its column along. The second trims no cell, and leaves out no row.
KEPT, VERBATIM = "column ", "column as written "
# For each role, such as "user" or "text", the column that plays it, from 0.
Roles = dict[str, int]
# Parses some rows, on any thread, into a column for each role and one called "line". Values are strings that
# are never null, except that a log's may be numbers, which stand for their plain spelling.
FrameJob = Callable[[], "pl.DataFrame"]
# A row's line number and its fields.
Row = tuple[int, list[str]]


class Table(NamedTuple):
    """An open table. Read it once, through either `frames` or `rows`."""

    format: str
    header: list[str] | None
    width: int
    # The first rows, each with `width` cells.
    sample: list[list[str]]
    # The chosen columns, a chunk of rows at a time.
    frames: Callable[[Roles], Iterator[FrameJob]]
    # Every row with all its fields, however many. For a short text file, this avoids importing polars.
    rows: Callable[[], Iterator[Row]]
    separator: str | None = None
    # The names of the last columns, if they come from the folders around a file and not from the file.
    partitions: tuple[str, ...] = ()

    @property
    def names(self) -> list[str]:
        """Each column's name, which is empty where there is no header."""
        return [*(self.header or [""] * (self.width - len(self.partitions))), *self.partitions]

    def cells(self, column: int) -> list[str]:
        """The column's cells in the sample that are not empty."""
        return [row[column] for row in self.sample if row[column]]


def table_of_rows(name: str, header: list[str] | None, width: int, rows: Iterator[Row]) -> Table:
    """A table whose rows come from Python, already split into cells."""
    head = list(islice(rows, SAMPLE_LINES))
    sample = [(cells + [""] * width)[:width] for _, cells in head]

    def frame(some: list[Row], roles: Roles) -> pl.DataFrame:
        columns = {role: [c[i] if i < len(c) else "" for _, c in some] for role, i in roles.items()}
        schema = {**dict.fromkeys(roles, pl.String), "line": pl.Int64}
        return pl.DataFrame(columns | {"line": [number for number, _ in some]}, schema)

    def frames(roles: Roles) -> Iterator[FrameJob]:
        sampled = sum(len(row[column]) for row in sample for column in roles.values())
        n_rows, rest = 1 + CHUNK_CHARACTERS // (8 * width + sampled // max(1, len(sample))), chain(head, rows)
        while some := list(islice(rest, n_rows)):
            yield partial(frame, some, roles)

    return Table(name, header, width, sample, frames, partial(chain, head, rows))


def filled(cells: pl.Series) -> pl.Series:
    return cells.fill_null("") if cells.has_nulls() else cells


def has_role(roles: Roles, prefix: str) -> bool:
    return any(role.startswith(prefix) for role in roles)
