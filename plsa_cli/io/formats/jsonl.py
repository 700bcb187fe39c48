"""JSON Lines: an object a line."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import Any

import numpy as np

from plsa_cli.errors import PlsaError
from plsa_cli.io.source import SAMPLE_LINES, ReadContext, Source, suffix_of
from plsa_cli.io.table import FrameJob, Roles, Row, Table, filled
from plsa_cli.runtime.libraries import pl
from plsa_cli.runtime.reading import Chunk

_DECODER = json.JSONDecoder(parse_float=str, parse_int=str, parse_constant=lambda _: None, strict=False)
JSON_SUFFIXES = ".jsonl", ".ndjson", ".json"


def is_json(source: Source, context: ReadContext) -> bool:
    """Whether a file starts as JSON. An array or an indented object counts, and is refused with advice."""
    start = "".join(source.sample[:3])
    if suffix_of(context.path) in JSON_SUFFIXES and any(line[0] in "{[" for line in source.sample):
        return True
    objects = sum(bool(re.match(r'\{\s*"', line)) for line in source.sample)
    return 2 * objects >= len(source.sample) or bool(re.match(r'(\[\s*)?\{\s*"[^"]*"\s*:', start))


def json_table(source: Source, context: ReadContext) -> Table:
    lines = (line for _, line in source.head.lines() if line.strip())
    records = [record for record in map(_record, islice(lines, SAMPLE_LINES)) if record is not None]
    if not records:
        cause = f"{context.path}:{source.head.first_line}: expected one JSON object a line"
        remedy = (
            "rewrite the file as JSON Lines (`jq -c '.[]'` does so for an array), or choose another --format"
        )
        raise PlsaError(f"{cause}; {remedy}")
    keys = list(dict.fromkeys(key for record in records for key in record))
    nested = {key for record in records for key, value in record.items() if isinstance(value, list | dict)}

    def frames(roles: Roles) -> Iterator[FrameJob]:
        chosen = {role: keys[column] for role, column in roles.items()}
        if "text" in roles:
            # Optional keys may first appear after the sample.
            chosen = {key: key for key in ("id", "title") if key not in keys} | chosen
        in_bulk = nested.isdisjoint(chosen.values())
        return (partial(_frame, chunk, chosen, in_bulk, context) for chunk in source.chunks())

    def rows() -> Iterator[Row]:
        return (row for chunk in source.chunks() for row in _rows(chunk, keys, context))

    sample = [[_as_text(record.get(key)) for key in keys] for record in records]
    return Table("JSON Lines", keys, len(keys), sample, frames, rows)


def _frame(chunk: Chunk, keys: dict[str, str], in_bulk: bool, context: ReadContext) -> pl.DataFrame:
    if in_bulk and chunk.text.startswith("{") and (frame := _parsed_in_bulk(chunk, keys)) is not None:
        return frame
    rows = [(*cells, number) for number, cells in _rows(chunk, list(keys.values()), context)]
    return pl.DataFrame(rows, schema={**dict.fromkeys(keys, pl.String), "line": pl.Int64}, orient="row")


def _parsed_in_bulk(chunk: Chunk, keys: dict[str, str]) -> pl.DataFrame | None:
    with suppress(pl.exceptions.PolarsError, UnicodeError):
        rows = pl.read_ndjson(chunk.text.encode(), schema=dict.fromkeys(keys.values(), pl.String))
        columns = {role: filled(rows[key]) for role, key in keys.items()}
        if len(rows) == chunk.n_lines and not any(map(_may_be_respelled, columns, columns.values())):
            return pl.DataFrame(columns | {"line": np.arange(len(rows)) + chunk.first_line})
    return None


def _may_be_respelled(role: str, cells: pl.Series) -> bool:
    """Whether polars may have turned a list or an object into text, which it spells in its own way."""
    return bool(cells.str.contains(r'^\[".*"\]$' if role in ("text", "title") else r"^[\[{]").any())


def _rows(chunk: Chunk, keys: Sequence[str], context: ReadContext) -> Iterator[Row]:
    for number, line in chunk.lines():
        if (record := _record(line)) is not None:
            yield number, [_as_text(record.get(key)) for key in keys]
        elif line.strip():
            context.reject(number, "the line is not a JSON object")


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
