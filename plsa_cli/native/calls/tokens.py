"""Splitting text at spaces, and looking the tokens up in a hash table of those that were met lately.

A token is a stretch of text between spaces, and its number is whatever the caller gave `remember_tokens`. Its
key in the table is its own bytes, of which the kernels always read TOKEN_KEY_BYTES.
"""

from typing import NamedTuple

import numpy as np

from plsa_cli.native.calls.arguments import require
from plsa_cli.native.layouts import TOKEN_KEY_BYTES, TOKEN_SLOT_SIZE
from plsa_cli.native.loader import kernel
from plsa_cli.runtime.arrays import Array

# A table has 2**17 slots, which take 3 MB.
_SLOT_BITS = 17
# One space ends the last token, and the others let the kernel read a whole key there.
_PADDING = np.full(1 + TOKEN_KEY_BYTES, ord(" "), np.uint8)
_BYTE_VALUES = 256


class Tokens(NamedTuple):
    """The tokens of a text, in order."""

    # The text's bytes after translation, with spaces after them.
    utf8: Array
    # Tokens x 2, as int32: where in `utf8` each starts and where it ends.
    edges: Array
    # Each token's int32 number, or -1 if the table does not have it.
    numbers: Array


class TokenTable:
    """A cache from tokens to their numbers, for one thread.

    A token replaces whichever had its slot, and one of more than TOKEN_KEY_BYTES is never kept.
    """

    def __init__(self) -> None:
        self._slots = np.zeros((1 << _SLOT_BITS, TOKEN_SLOT_SIZE), np.int64)

    def find_tokens(self, *, text: bytes | memoryview, translation: Array) -> Tokens:
        """Map each byte b of `text` to translation[b], split the result at spaces, and look the tokens up.

        The translation must leave a space as it is, and no NUL in the text.
        """
        require(len(translation) == _BYTE_VALUES, "a translation of every byte")
        utf8 = np.concatenate([np.frombuffer(text, np.uint8), _PADDING])
        # A token and the space after it take two bytes at least.
        most_tokens = len(utf8) // 2
        edges = np.empty((most_tokens, 2), np.int32)
        numbers = np.empty(most_tokens, np.int32)
        n_tokens = kernel("find_tokens")(
            text=utf8,
            n_bytes=len(utf8) - TOKEN_KEY_BYTES,
            translation=translation,
            table=self._slots,
            slot_bits=_SLOT_BITS,
            edges=edges,
            numbers=numbers,
        )
        return Tokens(utf8=utf8, edges=edges[:n_tokens], numbers=numbers[:n_tokens])

    def remember_tokens(self, *, utf8: Array, starts: Array, lengths: Array, numbers: Array) -> None:
        """Keep the `numbers` of tokens that `find_tokens` found in `utf8`. All but `utf8` are int32."""
        require(len(starts) == len(lengths) == len(numbers), "a start, a length and a number for each token")
        require(starts.max(initial=0) + TOKEN_KEY_BYTES <= len(utf8), "the padded text of `find_tokens`")
        kernel("remember_tokens")(
            text=utf8,
            n_tokens=len(starts),
            table=self._slots,
            slot_bits=_SLOT_BITS,
            starts=starts,
            lengths=lengths,
            numbers=numbers,
        )
