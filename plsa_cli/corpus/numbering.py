"""Numbers for strings, given out while the input is still being read."""

import threading
from dataclasses import dataclass

import numpy as np
import polars as pl

from plsa_cli.arrays import Array


class Numbering:
    """Gives each distinct string a number. The numbers depend on thread timing, so never show them."""

    def __init__(self) -> None:
        # Polars forgets the numbers once no series uses them.
        self._empty = pl.Series([], dtype=pl.Categorical(pl.Categories.random()))
        self._count = 0
        self._lock = threading.Lock()

    def __len__(self) -> int:
        return self._count

    def number(self, strings: pl.Series) -> Array:
        if strings.dtype.is_integer():
            strings = strings.cast(pl.String)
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


@dataclass(frozen=True)
class Spellings:
    """For each stem's number: how it is shown, and whether the topics may use it."""

    words: pl.Series
    topical: Array


class Vocabulary(Numbering):
    """The words of a corpus. Text has a vocabulary of stems, which knows their spellings too."""

    def spellings(self) -> Spellings | None:
        return None
