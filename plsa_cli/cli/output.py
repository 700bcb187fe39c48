"""Results as tab-separated rows or JSON Lines, on stdout or in a file that appears whole."""

import json
import math
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from plsa_cli.files import naming_write_errors, write_atomically

Columns = dict[str, Sequence[Any]]


class RowWriter:
    """Takes rows a block at a time, as named columns. A list in a cell becomes several fields."""

    def __init__(self, file: IO[bytes], as_json: bool) -> None:
        self._file = file
        self.as_json = as_json

    def write(self, columns: Columns) -> None:
        if self.as_json:
            rows = zip(*map(_for_json, columns.values()), strict=True)
            lines = (json.dumps(dict(zip(columns, row, strict=True)), ensure_ascii=False) for row in rows)
            self.write_lines(lines)
        else:
            self.write_lines(map("\t".join, zip(*map(_as_text, columns.values()), strict=True)))

    def write_pairs(self, key: str, pairs: Iterable[tuple[str, Any]]) -> None:
        """`key value` rows, as `info` and `evaluate` print."""
        for name, value in pairs:
            self.write({key: [name], "value": [value]})

    def write_lines(self, lines: Iterable[str]) -> None:
        self.write_bytes("\n".join([*lines, ""]).encode(errors="replace"))

    def write_bytes(self, data: bytes | memoryview) -> None:
        self._file.write(data)


@contextmanager
def open_rows(output: Path | None, as_json: bool) -> Iterator[RowWriter]:
    """Open before long work, so that a path that cannot be written is found first."""
    if output is None or str(output) == "-":
        with naming_write_errors(Path("standard output")):
            yield RowWriter(sys.stdout.buffer, as_json)
            sys.stdout.buffer.flush()
    else:
        with write_atomically(output) as file:
            yield RowWriter(file, as_json)


def _as_text(column: Sequence[Any]) -> Iterable[str]:
    match column[0] if len(column) else "":
        case str():
            return column
        case float():
            return map("{:.8g}".format, column)
        case list():
            return ("\t".join(_as_text(cell)) for cell in column)
    return map(str, column)


def _for_json(column: Sequence[Any]) -> Sequence[Any]:
    match column[0] if len(column) else "":
        case float():
            return [float(f"{value:.8g}") if math.isfinite(value) else None for value in column]
        case list():
            return [_for_json(cell) for cell in column]
    return column
