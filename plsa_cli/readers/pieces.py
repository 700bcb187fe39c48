"""Split text at spaces and number the pieces, without making a string of most of them."""

import threading

import numpy as np
import polars as pl

from plsa_cli.arrays import Array, spans
from plsa_cli.corpus.numbering import Numbering

_SPACE, _KEY_BYTES, _SLOT_BITS = 32, 8, 17
_WINDOW = 1 << 19
_MASKS = np.array([(1 << 8 * length) - 1 for length in range(_KEY_BYTES + 1)] + [0], np.uint64)
_SCATTER = np.uint64(0x9E3779B97F4A7C15)


class Pieces(Numbering):
    """Nine words in ten fit in 64 bits, and each thread remembers the numbers of those it met last."""

    def __init__(self) -> None:
        super().__init__()
        self._recent = threading.local()
        # With one writer at a time, every number below one that was given out can be looked up.
        self._writing = threading.Lock()

    def split(self, text: bytes) -> tuple[Array, Array]:
        """Where each piece of `text`, which holds no NUL, starts, and its number."""
        firsts, numbers, start = [np.zeros(0, np.intp)], [np.zeros(0, np.intp)], 0
        while start < len(text):
            end = text.find(b" ", start + _WINDOW) + 1 or len(text)
            window_firsts, window_numbers = self._split_window(text[start:end])
            firsts.append(window_firsts + start)
            numbers.append(window_numbers)
            start = end
        return np.concatenate(firsts), np.concatenate(numbers)

    def _split_window(self, text: bytes) -> tuple[Array, Array]:
        padded = np.frombuffer(b"".join([b" ", text, b" " * _KEY_BYTES]), np.uint8)
        utf8, is_space = padded[1:], padded == _SPACE
        edges = np.flatnonzero(is_space[1:] != is_space[:-1])
        firsts, lengths = edges[::2].copy(), edges[1::2] - edges[::2]
        # A longer piece has the key 0, which is never found.
        keys = np.ndarray(len(text), "<u8", utf8, strides=(1,))[firsts] & _MASKS.take(lengths, mode="clip")
        slots = (keys * _SCATTER >> np.uint64(64 - _SLOT_BITS)).view(np.int64)
        known_keys, known_numbers = self._tables()
        numbers = known_numbers.take(slots)
        if len(missed := np.flatnonzero(known_keys.take(slots) != keys)):
            spaced = utf8.take(spans(firsts[missed], lengths[missed] + 1))[:-1].tobytes().decode()
            strings = pl.Series([spaced]).str.split(" ").explode()
            with self._writing:
                numbers[missed] = self.number(strings)
            short = missed[keys[missed] > 0]
            known_keys[slots[short]] = keys[short]
            winners = short[known_keys[slots[short]] == keys[short]]
            known_numbers[slots[winners]] = numbers[winners]
        return firsts, numbers

    def _tables(self) -> tuple[Array, Array]:
        if not hasattr(self._recent, "tables"):
            self._recent.tables = (
                np.full(1 << _SLOT_BITS, _SPACE, np.uint64),
                np.zeros(1 << _SLOT_BITS, np.intp),
            )
        return self._recent.tables
