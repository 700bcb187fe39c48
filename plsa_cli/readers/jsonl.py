"""JSON Lines: an object a line."""

import json
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import Any

import numpy as np
import polars as pl

from plsa_cli.errors import PlsaError
from plsa_cli.files import Chunk
from plsa_cli.readers.request import Request
from plsa_cli.readers.sheet import FrameJob, Roles, Sheet, filled
from plsa_cli.readers.source import SAMPLE_LINES, Source

_DECODER = json.JSONDecoder(parse_float=str, parse_int=str, parse_constant=lambda _: None, strict=False)


def open_sheet(source: Source, request: Request) -> Sheet:
    lines = (line for _, line in source.head.lines() if line.strip())
    records = [record for record in map(_record, islice(lines, SAMPLE_LINES)) if record is not None]
    if not records:
        raise PlsaError(
            f"{request.path}:{source.head.first_line}: expected one JSON object a line; "
            "rewrite the file as JSON Lines (`jq -c '.[]'` does so for an array), or choose another --format"
        )
    keys = list(dict.fromkeys(key for record in records for key in record))
    nested = {key for record in records for key, value in record.items() if isinstance(value, list | dict)}

    def frames(roles: Roles) -> Iterator[FrameJob]:
        chosen = {role: keys[column] for role, column in roles.items()}
        if "text" in roles:
            # Optional keys may first appear after the sample.
            chosen = {key: key for key in ("id", "title") if key not in keys} | chosen
        in_bulk = nested.isdisjoint(chosen.values())
        return (partial(_frame, chunk, chosen, in_bulk, request) for chunk in source.chunks())

    sample = [[_as_text(record.get(key)) for key in keys] for record in records]
    return Sheet("JSON Lines", keys, len(keys), sample, frames)


def _frame(chunk: Chunk, keys: dict[str, str], in_bulk: bool, request: Request) -> pl.DataFrame:
    frame = _parsed_in_bulk(chunk, keys) if in_bulk and chunk.text.startswith("{") else None
    return _parsed_by_line(chunk, keys, request) if frame is None else frame


def _parsed_in_bulk(chunk: Chunk, keys: dict[str, str]) -> pl.DataFrame | None:
    with suppress(pl.exceptions.PolarsError, UnicodeError):
        rows = pl.read_ndjson(chunk.text.encode(), schema=dict.fromkeys(keys.values(), pl.String))
        columns = {role: filled(rows[key]) for role, key in keys.items()}
        if len(rows) == chunk.n_lines and not any(map(_may_be_respelled, columns.items())):
            return pl.DataFrame(columns | {"line": np.arange(len(rows)) + chunk.first_line})
    return None


def _may_be_respelled(column: tuple[str, pl.Series]) -> bool:
    """Polars spells a list in its own way."""
    role, cells = column
    return bool(cells.str.contains(r'^\[".*"\]$' if role in ("text", "title") else r"^[\[{]").any())


def _parsed_by_line(chunk: Chunk, keys: dict[str, str], request: Request) -> pl.DataFrame:
    kept = []
    for number, line in chunk.lines():
        if (record := _record(line)) is not None:
            kept.append((*(_as_text(record.get(key)) for key in keys.values()), number))
        elif line.strip():
            request.faults.reject(f"{request.path}:{number}", "the line is not a JSON object")
    return pl.DataFrame(kept, schema={**dict.fromkeys(keys, pl.String), "line": pl.Int64}, orient="row")


def _record(line: str) -> dict[str, Any] | None:
    with suppress(ValueError, RecursionError):
        if isinstance(record := _DECODER.decode(line), dict):
            return record
    return None


def _as_text(value: Any) -> str:
    """A list or an object is its strings, in order."""
    parts, pending = [], [value]
    while pending:
        match pending.pop():
            case str(text):
                parts.append(text)
            case bool(truth):
                parts.append(str(truth).lower())
            case list(values):
                pending += values[::-1]
            case dict(members):
                pending += list(members.values())[::-1]
    return " ".join(parts).encode(errors="replace").decode()
