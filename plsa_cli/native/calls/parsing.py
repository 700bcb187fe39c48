"""Fast parsers for text that holds only plain numbers. Any other text is left to a slower parser."""

import numpy as np

from plsa_cli.native.calls.arguments import require
from plsa_cli.native.loader import kernel
from plsa_cli.runtime.arrays import Array

_SHORTEST_FIELD = len("w:1 ")


def take_weights(*, text: bytearray, max_word_bytes: int) -> Array | None:
    """The float64 weights of the `word:weight` fields of `text`, which must end in a line feed.

    Each weight and its colon are overwritten with spaces, which leaves the words. Returns None if a field is
    anything but a word, one colon and a plain decimal such as 2.5, and `text` is then partly overwritten.
    """
    require(text.endswith(b"\n"), "a text that ends in a line feed")
    weights = np.empty(len(text) // _SHORTEST_FIELD)
    n_weights = kernel("take_weights")(
        text=np.frombuffer(text, np.uint8), n_bytes=len(text), max_word_bytes=max_word_bytes, weights=weights
    )
    return None if n_weights < 0 else weights[:n_weights]


def take_numbers(*, text: bytes, n_rows: int, separator: str, is_id: Array) -> list[Array] | None:
    """The columns of `n_rows` lines of plain numbers: int64 where the mask `is_id` is true, or else float64.

    Returns None if a field is anything else, or is an id whose text could not be had back from its number,
    such as 007 or 1.0.
    """
    n_columns = len(is_id)
    ids = np.empty((n_columns, n_rows), np.int64)
    values = np.empty((n_columns, n_rows), np.float64)
    # Python keeps a NUL after the end of every `bytes`, which stops the kernel if the lines run out.
    is_parsed = kernel("take_numbers")(
        text=np.frombuffer(text, np.uint8),
        n_rows=n_rows,
        separator=ord(separator),
        n_columns=n_columns,
        is_id=is_id.view(np.uint8),
        ids=ids,
        values=values,
    )
    if not is_parsed:
        return None
    return [ids[column] if is_id[column] else values[column] for column in range(n_columns)]
