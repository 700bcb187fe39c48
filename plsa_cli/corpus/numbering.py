"""Numbers for strings, given out while the input is still being read."""

import threading
from dataclasses import dataclass

import numpy as np
import polars as pl

from plsa_cli.arrays import Array

_TABLE_LIMIT = 1 << 23


class Numbering:
    """Gives each distinct string a number. The numbers depend on thread timing, so never show them."""

    def __init__(self) -> None:
        # Polars forgets the numbers once no series uses them.
        self._empty = pl.Series([], dtype=pl.Categorical(pl.Categories.random()))
        self._count = 0
        self._lock = threading.Lock()
        # The number of each small integer, plus one: a table is ten times quicker than hashing.
        self._of_integer = np.zeros(0, np.int32)

    def __len__(self) -> int:
        return self._count

    def number(self, strings: pl.Series) -> Array:
        """An integer stands for its plain spelling."""
        if strings.dtype.is_integer():
            return self._number_integers(strings.to_numpy())
        numbers = strings.cast(self._empty.dtype).to_physical().to_numpy().view(np.int32)
        count = int(numbers.max(initial=-1)) + 1
        with self._lock:
            self._count = max(self._count, count)
        return numbers

    def coded(self, numbers: Array) -> pl.Series:
        """The strings with these numbers, in a form that `number` need not look up."""
        return pl.Series(numbers.astype(np.uint32)).cat.to(self._empty.dtype)

    def strings(self) -> pl.Series:
        return self.coded(np.arange(len(self))).cast(pl.String)

    def _number_integers(self, values: Array) -> Array:
        largest = int(values.max(initial=0))
        if values.min(initial=0) < 0 or largest >= _TABLE_LIMIT:
            return self.number(pl.Series(values).cast(pl.String))
        with self._lock:
            if largest >= len(self._of_integer):
                grown = np.zeros(min(2 * largest + 1, _TABLE_LIMIT), np.int32)
                grown[: len(self._of_integer)] = self._of_integer
                self._of_integer = grown
            table = self._of_integer
        numbers = table.take(values)
        if len(places := np.flatnonzero(numbers == 0)):
            unmet = np.sort(values[places])
            new = unmet[np.append(True, unmet[1:] != unmet[:-1])]
            table[new] = self.number(pl.Series(new).cast(pl.String)) + 1
            numbers[places] = table.take(values[places])
        return numbers - 1


@dataclass(frozen=True)
class Spellings:
    """For each stem's number: how it is shown, and whether the topics may use it."""

    words: pl.Series
    topical: Array


class Vocabulary(Numbering):
    """The words of a corpus. Text has a vocabulary of stems, which knows their spellings too."""

    def spellings(self) -> Spellings | None:
        return None
