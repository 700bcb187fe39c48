"""Numbering strings while the input is still being read."""

from __future__ import annotations

import threading

import numpy as np

from plsa_cli.native.calls.tokens import TokenTable
from plsa_cli.runtime.arrays import Array, spans
from plsa_cli.runtime.libraries import pl

# Integers below this are numbered through a table, which then takes 32 MB at most.
_INTEGER_TABLE_LIMIT = 1 << 23
# Text is split a window of about this many bytes at a time. New tokens are cached only after each window, so
# the smaller it is, the sooner they are found in the cache.
_WINDOW_BYTES = 1 << 19


class Vocabulary:
    """Gives each distinct string a number from 0, on any thread.

    Which string gets which number depends on the threads' timing, so a number must never reach a result.
    """

    def __init__(self) -> None:
        # A string's number is its code in a polars category. Polars forgets those once no series uses them.
        self._keeps_codes_alive = pl.Series([], dtype=pl.Categorical(pl.Categories.random()))
        self._dtype = self._keeps_codes_alive.dtype
        self._count = 0
        self._lock = threading.Lock()
        # For each small integer: its number plus one, or 0 until it is met. Hashing is ten times slower.
        self._integer_table = np.zeros(0, np.int32)

    def __len__(self) -> int:
        return self._count

    def number(self, strings: pl.Series) -> Array:
        """The int32 number of each string. An integer gets the number of its decimal spelling."""
        if strings.dtype.is_integer():
            return self._number_integers(strings.to_numpy())
        numbers = strings.cast(self._dtype).to_physical().to_numpy().view(np.int32)
        count = int(numbers.max(initial=-1)) + 1
        with self._lock:
            self._count = max(self._count, count)
        return numbers

    def categorical(self, numbers: Array) -> pl.Series:
        """The strings with these numbers, as a series that `number` need not look up again."""
        return pl.Series(numbers.astype(np.uint32)).cat.to(self._dtype)

    def strings(self, first: int = 0, end: int | None = None) -> pl.Series:
        """The strings that have the numbers from `first` to `end`."""
        if end is None:
            end = len(self)
        return self.categorical(np.arange(first, end)).cast(pl.String)

    def spellings(self) -> tuple[pl.Series, Array] | None:
        """None here. A subclass whose strings are the stems of a text's words overrides this.

        It returns the spelling to show for each stem, and a mask of the stems that topics may use.
        """
        return None

    def _number_integers(self, integers: Array) -> Array:
        largest = int(integers.max(initial=0))
        if integers.min(initial=0) < 0 or largest >= _INTEGER_TABLE_LIMIT:
            return self._number_by_spelling(integers)
        table = self._integer_table_up_to(largest)
        numbers_plus_one = table.take(integers)
        missed = np.flatnonzero(numbers_plus_one == 0)
        if len(missed):
            in_order = np.sort(integers[missed])
            distinct = in_order[np.append(True, in_order[1:] != in_order[:-1])]
            table[distinct] = self._number_by_spelling(distinct) + 1
            numbers_plus_one[missed] = table.take(integers[missed])
        return numbers_plus_one - 1

    def _number_by_spelling(self, integers: Array) -> Array:
        return self.number(pl.Series(integers).cast(pl.String))

    def _integer_table_up_to(self, largest: int) -> Array:
        """The table, grown if need be to hold `largest`.

        Another thread may still write to the old table. That is harmless: the integer is looked up again.
        """
        with self._lock:
            if largest >= len(self._integer_table):
                size = min(2 * largest + 1, _INTEGER_TABLE_LIMIT)
                self._integer_table = np.pad(self._integer_table, (0, size - len(self._integer_table)))
            return self._integer_table


class TokenVocabulary(Vocabulary):
    """Splits text at spaces and numbers the tokens, without making a string of most of them.

    A token is a run of bytes between spaces, once `translation` has mapped each byte as in `bytes.translate`.
    Each thread keeps a `TokenTable`, which caches the numbers of the tokens that it met lately.
    """

    def __init__(self, translation: bytes) -> None:
        super().__init__()
        self._translation = np.frombuffer(translation, np.uint8)
        self._per_thread = threading.local()
        # Threads number new tokens one at a time, so that `strings` can look up every number below `len`.
        self._writing = threading.Lock()

    def split(self, text: bytes | bytearray) -> tuple[Array, Array, Array]:
        """For each token of `text`: the byte at which it starts, the byte after its end, and its number."""
        edges_by_window = [np.zeros((0, 2), np.int32)]
        numbers_by_window = [np.zeros(0, np.int32)]
        start = 0
        while start < len(text):
            space = text.find(b" ", start + _WINDOW_BYTES)
            end = len(text) if space < 0 else space + 1
            edges, numbers = self._split_window(memoryview(text)[start:end])
            edges_by_window.append(edges + start)
            numbers_by_window.append(numbers)
            start = end
        starts, ends = np.concatenate(edges_by_window).T
        return starts, ends, np.concatenate(numbers_by_window)

    def _split_window(self, text: memoryview) -> tuple[Array, Array]:
        """The tokens' starts and ends, as tokens x 2, and their numbers."""
        if not hasattr(self._per_thread, "table"):
            self._per_thread.table = TokenTable()
        table: TokenTable = self._per_thread.table
        tokens = table.find_tokens(text=text, translation=self._translation)
        # A token that is not in the cache has the number -1. `tokens.utf8` is the translated text.
        missed = np.flatnonzero(tokens.numbers < 0)
        if len(missed):
            starts = tokens.edges[missed, 0]
            lengths = tokens.edges[missed, 1] - starts
            strings = _tokens_as_series(tokens.utf8, starts, lengths)
            with self._writing:
                numbers = self.number(strings)
            tokens.numbers[missed] = numbers
            table.remember_tokens(utf8=tokens.utf8, starts=starts, lengths=lengths, numbers=numbers)
        return tokens.edges, tokens.numbers


def _tokens_as_series(utf8: Array, starts: Array, lengths: Array) -> pl.Series:
    """Each token is copied with the space after it, so that polars can split one string into all of them."""
    spaced = utf8.take(spans(starts, lengths + 1))
    return pl.Series([spaced[:-1].tobytes().decode()]).str.split(" ").explode()
