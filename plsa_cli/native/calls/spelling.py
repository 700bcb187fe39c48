"""Writing probabilities as text."""

import numpy as np

from plsa_cli.native.calls.arguments import require
from plsa_cli.native.layouts import BYTES_PER_NUMBER
from plsa_cli.native.loader import kernel
from plsa_cli.runtime.arrays import Array


def format_rows(*, names_utf8: Array, name_offsets: Array, values: Array) -> Array:
    """A line such as `name<TAB>1.2345678E-03<TAB>...` for each row of `values`, as an array of bytes.

    The values are from 0 to 1. Row i's name is names_utf8[name_offsets[i] : name_offsets[i + 1]] without its
    last byte, which is a separator.
    """
    values = np.ascontiguousarray(values, np.float32)
    n_rows, n_columns = values.shape
    require(len(name_offsets) > n_rows and name_offsets[n_rows] <= len(names_utf8), "a name for each row")
    # The text of each value in three parts of four characters, such as "1234", "5678" and "E-03".
    heads, tails, exponents = np.empty((3, values.size), np.int32)
    kernel("spell_numbers")(values=values, n=values.size, heads=heads, tails=tails, exponents=exponents)
    # Each line feed takes the room of its name's separator.
    text = np.empty(len(names_utf8) + values.size * BYTES_PER_NUMBER, np.uint8)
    n_bytes = kernel("format_rows")(
        names=names_utf8,
        name_offsets=name_offsets,
        heads=heads,
        tails=tails,
        exponents=exponents,
        n_rows=n_rows,
        n_columns=n_columns,
        text=text,
    )
    return text[:n_bytes]
