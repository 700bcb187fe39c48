"""Converting between polars series and `Strings`, which are UTF-8 bytes with a line feed after each string.

What is built within the workspace's memory budget goes to a scratch file if it would not fit.
"""

from __future__ import annotations

import numpy as np

from plsa_cli.corpus.strings import Strings
from plsa_cli.errors import CONTROL
from plsa_cli.runtime.arrays import Array, blocks
from plsa_cli.runtime.libraries import pl
from plsa_cli.runtime.workspace import ArrayBuilder, Workspace

# The strings that are converted at a time, to keep the copies that Python makes small.
_CONVERTED_STRINGS = 1 << 16
# Fewer are reordered at a time, since that makes an index of eight bytes for each of their bytes.
_REORDERED_STRINGS = 1 << 12


def without_controls(strings: pl.Series) -> pl.Series:
    """`strings` as text, with nulls empty and a space for each control character."""
    strings = strings.cast(pl.String).fill_null("")
    if strings.str.contains(CONTROL).any():
        return strings.str.replace_all(CONTROL, " ")
    return strings


class StringsBuilder:
    """Builds `Strings` from polars series that have no line feeds, within the memory budget."""

    def __init__(self, workspace: Workspace) -> None:
        self._utf8 = ArrayBuilder(workspace, np.uint8)
        self._length = 0

    def __len__(self) -> int:
        return self._length

    def append(self, strings: pl.Series) -> None:
        self._length += len(strings)
        for block in blocks(len(strings), size=_CONVERTED_STRINGS):
            lines = strings[block].str.join("\n").item() + "\n"
            self._utf8.append(np.frombuffer(lines.encode(), np.uint8))

    def finish(self) -> Strings:
        return Strings.from_lines(self._utf8.finish())


def to_strings(strings: pl.Series, workspace: Workspace) -> Strings:
    """A polars series as `Strings`, within the memory budget."""
    builder = StringsBuilder(workspace)
    builder.append(strings)
    return builder.finish()


def as_series(strings: Strings) -> pl.Series:
    """`Strings` as a polars series."""
    if not len(strings):
        return pl.Series([], dtype=pl.String)
    parts = [
        pl.Series(strings.tolist(block.start, block.stop), dtype=pl.String)
        for block in blocks(len(strings), size=_CONVERTED_STRINGS)
    ]
    return pl.concat(parts)


def reordered(strings: Strings, ids: Array, workspace: Workspace) -> Strings:
    """The strings at the positions `ids`, in that order, within the memory budget."""
    if np.array_equal(ids, np.arange(len(strings))):
        return strings
    utf8 = ArrayBuilder(workspace, np.uint8)
    for block in blocks(len(ids), size=_REORDERED_STRINGS):
        utf8.append(strings.bytes_of(ids[block]))
    return Strings.from_lines(utf8.finish())
