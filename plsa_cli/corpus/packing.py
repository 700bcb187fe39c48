"""From polars strings to `Strings`, within the workspace's memory."""

import numpy as np
import polars as pl

from plsa_cli.arrays import Array, blocks
from plsa_cli.corpus.strings import CONTROL, Strings
from plsa_cli.workspace import Spool, Workspace

_BLOCK = 1 << 16


def as_plain(strings: pl.Series) -> pl.Series:
    strings = strings.cast(pl.String).fill_null("")
    return strings.str.replace_all(CONTROL, " ") if strings.str.contains(CONTROL).any() else strings


class StringSpool:
    """Plain strings, written piece by piece."""

    def __init__(self, workspace: Workspace) -> None:
        self._utf8 = Spool(workspace, np.uint8)
        self._length = 0

    def __len__(self) -> int:
        return self._length

    def append(self, strings: pl.Series) -> None:
        self._length += len(strings)
        for part in blocks(len(strings), size=_BLOCK):
            lines = strings[part].str.join("\n").item() + "\n"
            self._utf8.append(np.frombuffer(lines.encode(), np.uint8))

    def finish(self) -> Strings:
        return Strings.from_lines(self._utf8.finish())


def packed(strings: pl.Series, workspace: Workspace) -> Strings:
    spool = StringSpool(workspace)
    spool.append(strings)
    return spool.finish()


def reordered(strings: Strings, ids: Array, workspace: Workspace) -> Strings:
    if np.array_equal(ids, np.arange(len(strings))):
        return strings
    utf8 = Spool(workspace, np.uint8)
    for part in blocks(len(ids), size=1 << 12):
        utf8.append(strings.bytes_of(ids[part]))
    return Strings.from_lines(utf8.finish())
