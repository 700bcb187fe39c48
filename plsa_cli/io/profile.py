"""What the first rows of a column show about it."""

import re
import statistics
from functools import cached_property

from plsa_cli.io.source import MISSING, is_number
from plsa_cli.io.table import Table
from plsa_cli.io.times import look_like_times
from plsa_cli.text.folding import has_han

# Words in a cell, on average: for a column that could be text, and for one that surely is not a name.
PROSE, SENTENCES = 2.5, 6


class Column:
    def __init__(self, table: Table, index: int, name: str) -> None:
        self._table, self.index, self.name = table, index, name

    @property
    def option_value(self) -> str:
        """What an option calls it."""
        return self.name if self.name and self._table.names.count(self.name) == 1 else str(self.index + 1)

    @cached_property
    def cells(self) -> list[str]:
        """Those that are not empty or missing."""
        return [cell for cell in self._table.cells(self.index) if cell not in MISSING]

    @property
    def fill(self) -> float:
        return len(self.cells) / max(len(self._table.sample), 1)

    @cached_property
    def n_distinct(self) -> int:
        return len(set(self.cells))

    @property
    def is_unique(self) -> bool:
        return self.n_distinct >= 0.9 * len(self.cells)

    @property
    def repeats(self) -> bool:
        """Whether most values come again, as those of a category do."""
        return 2 * self.n_distinct <= len(self.cells)

    @cached_property
    def is_numeric(self) -> bool:
        return 2 * sum(map(is_number, self.cells[:100])) > len(self.cells[:100])

    @cached_property
    def is_time(self) -> bool:
        return look_like_times(self.cells[:100])

    @property
    def is_date(self) -> bool:
        """Whether it holds times that cannot be mistaken for ids."""
        return self.is_time and not self.is_numeric and all(len(cell) <= 40 for cell in self.cells[:100])

    @property
    def is_row_number(self) -> bool:
        cells = self.cells[:100]
        return len(cells) > 2 and cells in ([str(first + i) for i in range(len(cells))] for first in (0, 1))

    @cached_property
    def n_words(self) -> float:
        """In the mean cell. Two Han characters count as a word."""
        starts = [cell[:2000] for cell in self.cells[:100]]
        words = [len(cell) / 2 if has_han(cell) else len(cell.split()) for cell in starts]
        return statistics.mean(words) if words and not self.is_date else 0

    @property
    def is_prose(self) -> bool:
        return self.n_words >= PROSE

    @property
    def amount(self) -> float:
        """How much text it adds to a row, in words. A value that repeats counts once."""
        return self.n_words * self.n_distinct / max(len(self._table.sample), 1)

    def matches(self, pattern: str) -> bool:
        """Whether most cells have `pattern`."""
        return 2 * sum(bool(re.search(pattern, cell[:2000])) for cell in self.cells[:100]) > len(
            self.cells[:100]
        )

    def varies_within(self, other: "Column") -> bool:
        """Whether rows that agree in `other` mostly differ here, so that this does not describe that."""
        rows = [row for row in self._table.sample if row[self.index] and row[other.index]]
        n_values = len({row[other.index] for row in rows})
        n_conflicts = len({(row[other.index], row[self.index]) for row in rows}) - n_values
        return n_conflicts >= 2 and 2 * n_conflicts > len(rows) - n_values
