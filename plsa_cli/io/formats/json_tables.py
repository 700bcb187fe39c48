"""JSON as a table: JSON Lines, which stream, or an array or another layout, which is parsed whole."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain, islice
from typing import Any

import numpy as np

from plsa_cli.errors import PlsaError
from plsa_cli.io.formats.json_layouts import Record, as_text, flattened, is_page, records_of
from plsa_cli.io.source import SAMPLE_LINES, ReadContext, Source, suffix_of
from plsa_cli.io.table import KEPT, FrameJob, Roles, Row, Table, filled, has_role, table_of_rows
from plsa_cli.runtime.libraries import pl
from plsa_cli.runtime.reading import MAX_LINE_CHARACTERS, Chunk

# Numbers stay as they are written, since they may be ids.
_DECODER = json.JSONDecoder(parse_float=str, parse_int=str, parse_constant=lambda _: None, strict=False)
JSON_SUFFIXES = ".jsonl", ".ndjson", ".json"
_START = re.compile(r'(\[\s*)?\{\s*"[^"]*"\s*:|\[\s*(\[\s*)?"[^"]*"\s*,')
_SPACE = re.compile(r"\s*")
# A number that polars would spell in its own way.
_RESPELLED = r"-?[0-9]+[.eE][-+.0-9eE]+"


def is_json(source: Source, context: ReadContext) -> bool:
    if suffix_of(context.path) in JSON_SUFFIXES and any(line[0] in "{[" for line in source.sample):
        return True
    objects = sum(bool(re.match(r'\{\s*"', line)) for line in source.sample)
    return 2 * objects >= len(source.sample) or bool(_START.match("".join(source.sample[:3])))


def json_table(source: Source, context: ReadContext) -> Table:
    lines = list(islice((line for _, line in source.head.lines() if line.strip()), SAMPLE_LINES))
    # In an indented file, no line that starts in the first column is a whole value.
    has_rest = len(lines) > 1 or not source.is_whole()
    if not has_rest or (
        _value(lines[0]) is None and (lines[0].lstrip()[0] == "[" or not any(map(_is_object, lines)))
    ):
        return _whole_table(source, context)
    values = [value for value in map(_value, lines) if value is not None]
    if isinstance(values[0], dict) and not is_page(values[0]):
        return _lines_table(source, [value for value in values if isinstance(value, dict)], context)
    numbered = (pair for chunk in source.chunks() for pair in _values(chunk, context, list))
    return _table(
        "JSON Lines", ((n, r) for n, value in numbered for r in records_of(value, is_alone=False)), context
    )


def _whole_table(source: Source, context: ReadContext) -> Table:
    """One value, or several in a row. A record's line number is its position, from 1."""
    parts, size = [], 0
    for chunk in source.chunks():
        parts.append(chunk.text)
        if (size := size + len(chunk.text)) > MAX_LINE_CHARACTERS:
            cause = f"JSON is read whole, and this is longer than {MAX_LINE_CHARACTERS:,} characters"
            raise PlsaError(f"{context.path}: {cause}; rewrite it as JSON Lines, as `jq -c '.[]'` does")
    text, values, end = "".join(parts), [], 0
    parts.clear()
    try:
        while (end := _SPACE.match(text, end).end()) < len(text):  # type: ignore[union-attr]
            value, end = _DECODER.raw_decode(text, end)
            values.append(value)
    except (ValueError, RecursionError) as error:
        line, cause = getattr(error, "lineno", 1), getattr(error, "msg", "it is nested too deeply")
        place = context.place(source.head.first_line + line - 1)
        raise PlsaError(
            f"{place}: this is not valid JSON ({cause}); fix it, or choose another --format"
        ) from error
    records = [record for value in values for record in records_of(value, is_alone=len(values) == 1)]
    return _table("JSON", enumerate(records, 1), context, n_sampled=len(records))


def _table(
    name: str, records: Iterator[tuple[int, Record]], context: ReadContext, n_sampled: int = SAMPLE_LINES
) -> Table:
    """Records that are lists have no header, and those that are objects have their keys."""
    head = list(islice(records, n_sampled))
    if not any(isinstance(record, dict) for _, record in head):
        width = max((len(record) for _, record in head), default=1)
        return table_of_rows(name, None, width, ((n, list(map(as_text, r))) for n, r in chain(head, records)))
    wanted = context.column_names()
    keys = list({key: None for _, r in head if isinstance(r, dict) for key in flattened(r, wanted)})

    def rows() -> Iterator[Row]:
        for number, record in chain(head, records):
            if isinstance(record, dict):
                yield number, _cells(record, keys, wanted)
            else:
                context.reject(number, "the record is not a JSON object")

    return table_of_rows(name, keys, len(keys), rows())


def _lines_table(source: Source, records: list[dict[str, Any]], context: ReadContext) -> Table:
    wanted = context.column_names()
    keys = list({key: None for record in records for key in flattened(record, wanted)})
    simple = {key for record in records for key in record}
    simple -= {key for record in records for key, value in record.items() if isinstance(value, list | dict)}

    def rows_of(chunk: Chunk, chosen: Sequence[str]) -> Iterator[Row]:
        return ((number, _cells(record, chosen, wanted)) for number, record in _values(chunk, context))

    def frame(chunk: Chunk, chosen: dict[str, str], in_bulk: bool) -> pl.DataFrame:
        if in_bulk and chunk.text.startswith("{") and (parsed := _parsed_in_bulk(chunk, chosen)) is not None:
            return parsed
        rows = [(*cells, number) for number, cells in rows_of(chunk, list(chosen.values()))]
        return pl.DataFrame(rows, schema={**dict.fromkeys(chosen, pl.String), "line": pl.Int64}, orient="row")

    def frames(roles: Roles) -> Iterator[FrameJob]:
        chosen = {role: keys[column] for role, column in roles.items()}
        in_bulk = simple.issuperset(chosen.values()) and not has_role(roles, KEPT)
        if "text" in roles:
            # Optional keys may first appear after the sample.
            chosen = {key: key for key in ("id", "title") if key not in keys} | chosen
        return (partial(frame, chunk, chosen, in_bulk) for chunk in source.chunks())

    def rows() -> Iterator[Row]:
        return (row for chunk in source.chunks() for row in rows_of(chunk, keys))

    return Table(
        "JSON Lines", keys, len(keys), [_cells(record, keys, wanted) for record in records], frames, rows
    )


def _parsed_in_bulk(chunk: Chunk, keys: dict[str, str]) -> pl.DataFrame | None:
    ids = {keys[role]: json.dumps(keys[role]) for role in ("id", "user", "item") if role in keys}
    text, first = chunk.text, chunk.text[: chunk.text.find("\n")]
    # Polars reads a column as integers only if all are written so. Read as text, 1.10 would become 1.1.
    integers = {
        key for key, name in ids.items() if re.search(re.escape(name) + r"\s*:\s*[0-9]+\s*[,}]", first)
    }
    if (rows := _read(text, keys, integers)) is None and integers:
        rows, integers = _read(text, keys, set()), set()
    if rows is not None and (
        names := [ids[k] for k in ids.keys() - integers if _may_have_numbers(rows[k], ids[k], text)]
    ):
        number = rf"((?:{'|'.join(map(pl.escape_regex, names))})\s*:\s*)({_RESPELLED})\b"
        rows = _read(pl.Series([text]).str.replace_all(number, '${1}"${2}"').item(), keys, integers)
    if rows is None or len(rows) != chunk.n_lines:
        return None
    columns = {role: rows[key] for role, key in keys.items()}
    texts = {
        role: filled(c.cast(pl.String))
        for role, c in columns.items()
        if role == "id" or c.has_nulls() or c.dtype == pl.String
    }
    if any(map(_may_be_respelled, texts, texts.values())):
        return None
    return pl.DataFrame(columns | texts | {"line": np.arange(len(rows)) + chunk.first_line})


def _read(text: str, keys: dict[str, str], integers: set[str]) -> pl.DataFrame | None:
    with suppress(pl.exceptions.PolarsError, UnicodeError):
        return pl.read_ndjson(
            text.encode(), schema={k: pl.Int64 if k in integers else pl.String for k in keys.values()}
        )
    return None


def _may_have_numbers(cells: pl.Series, name: str, text: str) -> bool:
    if not cells.str.contains("^-?[0-9]").any():
        return False
    return len(cells) not in (
        text.count(f'{name}:{gap}"') for gap in ([" ", ""] if f"{name}: " in text[:2000] else [""])
    )


def _may_be_respelled(role: str, cells: pl.Series) -> bool:
    """Whether polars may have turned a list or an object into text, which it spells in its own way."""
    return bool(cells.str.contains(r'^\[".*"\]$' if role.startswith(("text", "title")) else r"^[\[{]").any())


def _values(chunk: Chunk, context: ReadContext, *also: type) -> Iterator[tuple[int, Any]]:
    for number, line in chunk.lines():
        if isinstance(value := _value(line), (dict, *also)):
            yield number, value
        elif line.strip():
            context.reject(number, "the line is not a JSON object")


def _cells(record: dict[str, Any], keys: Sequence[str], wanted: set[str]) -> list[str]:
    flat = flattened(record, wanted)
    return [as_text(flat.get(key)) for key in keys]


def _is_object(line: str) -> bool:
    return line.startswith("{") and isinstance(_value(line), dict)


def _value(line: str) -> Any:
    with suppress(ValueError, RecursionError):
        if isinstance(value := _DECODER.decode(line), dict | list):
            return value
    return None
