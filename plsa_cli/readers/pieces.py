"""Split text at spaces and number the pieces, without making a string of most of them."""

import threading

import numpy as np
import polars as pl

from plsa_cli.arrays import Array, spans
from plsa_cli.corpus.numbering import Vocabulary
from plsa_cli.native.loader import kernels

_SLOT_BITS, _WINDOW = 17, 1 << 19


class Pieces(Vocabulary):
    """Each thread remembers the numbers of the pieces that it met last, and makes strings of the rest."""

    def __init__(self, translation: bytes) -> None:
        super().__init__()
        self._translation = np.frombuffer(translation, np.uint8)
        self._recent = threading.local()
        # With one writer at a time, every number below one that was given out can be looked up.
        self._writing = threading.Lock()

    def split(self, text: bytes | bytearray) -> tuple[Array, Array]:
        """Where each piece of the translated `text` starts, and its number."""
        firsts, numbers, start = [np.zeros(0, np.intp)], [np.zeros(0, np.intp)], 0
        while start < len(text):
            end = text.find(b" ", start + _WINDOW) + 1 or len(text)
            window_firsts, window_numbers = self._split_window(text[start:end])
            firsts.append(window_firsts + start)
            numbers.append(window_numbers)
            start = end
        return np.concatenate(firsts), np.concatenate(numbers)

    def _split_window(self, text: bytes | bytearray) -> tuple[Array, Array]:
        if not hasattr(self._recent, "table"):
            self._recent.table = np.zeros(3 << _SLOT_BITS, np.int64)
        utf8, table = np.frombuffer(bytearray(text) + b" ", np.uint8), (self._recent.table, _SLOT_BITS)
        found = np.empty((3, len(utf8) // 2), np.int32)
        firsts, ends, numbers = found[
            :, : kernels().find_pieces(utf8, len(utf8), self._translation, *table, *found)
        ]
        if len(missed := np.flatnonzero(numbers < 0)):
            spaced = utf8.take(spans(firsts[missed], ends[missed] - firsts[missed] + 1))
            strings = pl.Series([spaced[:-1].tobytes().decode()]).str.split(" ").explode()
            with self._writing:
                numbers[missed] = self.number(strings)
            kernels().remember_pieces(utf8, len(missed), *table, firsts[missed], numbers[missed])
        return firsts.astype(np.intp), numbers
