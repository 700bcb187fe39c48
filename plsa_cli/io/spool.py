"""Frames that are put aside while a corpus is read, in memory or in a scratch file."""

from __future__ import annotations

import threading
from functools import cached_property

import numpy as np

from plsa_cli.runtime.arrays import Array
from plsa_cli.runtime.libraries import pl
from plsa_cli.runtime.workspace import ArrayBuilder, Workspace


class Spool:
    """Any thread may put a frame, in any order. Once one has been taken, no more may be put."""

    def __init__(self, workspace: Workspace) -> None:
        self._bytes, self._lock = ArrayBuilder(workspace, np.uint8), threading.Lock()
        self._spans: dict[int, slice] = {}

    def __len__(self) -> int:
        return len(self._spans)

    def put(self, place: int, frame: pl.DataFrame) -> None:
        data = np.frombuffer(frame.write_ipc_stream(None, compression="lz4").getvalue(), np.uint8)
        with self._lock:
            self._spans[place] = slice(len(self._bytes), len(self._bytes) + len(data))
            self._bytes.append(data)

    def take(self, place: int) -> pl.DataFrame:
        with self._lock:
            data = self._finished[self._spans[place]]
        return pl.read_ipc_stream(data.tobytes())

    @cached_property
    def _finished(self) -> Array:
        return self._bytes.finish()
