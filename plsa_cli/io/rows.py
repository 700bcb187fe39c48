"""The one writer of results: tab-separated rows, JSON Lines, a TREC run, or a table with a header."""

import json
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import repeat
from pathlib import Path
from typing import Any

from plsa_cli.runtime.writing import open_output

# Some rows of a result, as a list of values for each column, by its name.
Columns = dict[str, Sequence[Any]]


TABLES = ".csv", ".xlsx", ".parquet"


def form_of(output: Path | None, as_json: bool) -> str:
    """The suffix of the format that is asked for, or "rows" for tab-separated ones."""
    suffix = ".jsonl" if as_json else output.suffix.lower() if output else ""
    return suffix if suffix in (".jsonl", *TABLES) else "rows"


def write_rows(
    blocks: Iterable[Columns], output: Path | None, form: str, separators: Mapping[str, str] = {}
) -> None:
    """Write to `output`, whole or not at all, or to stdout. It is opened before the first block is asked for.

    In a tab-separated row a list becomes several fields, unless `separators` has one for its column.
    """
    with open_output(output) as file:
        if form in TABLES:
            from plsa_cli.io.table_writer import Frames, write_table

            write_table(file, Frames(_frames(blocks, form)), output, form)
            return
        for columns in blocks:
            lines: Iterable[str]
            if form == ".jsonl":
                rows = zip(*map(_for_json, columns.values()), strict=True)
                lines = (json.dumps(dict(zip(columns, row, strict=True)), ensure_ascii=False) for row in rows)
            else:
                texts = (_as_text(column, separators.get(name, "\t")) for name, column in columns.items())
                lines = map("\t".join, zip(*texts, strict=True))
            file.write("\n".join([*lines, ""]).encode(errors="replace"))


def _frames(blocks: Iterable[Columns], form: str) -> Iterator[Any]:
    """Keys and values come a row at a time, and Parquet needs one type for all the values."""
    from plsa_cli.runtime.libraries import pl

    empty: Columns = {}
    is_empty = True
    for columns in blocks:
        if not len(next(iter(columns.values()))):
            empty = columns
            continue
        if form == ".csv":
            columns = {name: _for_json(column) for name, column in columns.items()}
        elif form == ".parquet" and [*columns][1:] == ["value"]:
            columns = columns | {"value": list(map(str, columns["value"]))}
        yield pl.DataFrame(columns)
        is_empty = False
    if is_empty:
        yield pl.DataFrame(schema=dict.fromkeys(empty, pl.String))


def as_trec(columns: Columns) -> Columns:
    """Search results as the lines of a TREC run. Spaces separate its fields, so one in a name becomes `_`."""
    ranks: dict[str, int] = {}
    queries, lines = columns.get("id") or repeat("1"), []
    for query, name, score in zip(queries, columns["name"], columns["score"], strict=False):
        ranks[query] = ranks.get(query, 0) + 1
        lines.append(f"{'_'.join(query.split())} Q0 {'_'.join(name.split())} {ranks[query]} {score:.8g} plsa")
    return {"line": lines}


def key_value_rows(key: str, pairs: Iterable[tuple[str, Any]]) -> Iterator[Columns]:
    """A block for each pair, since the values are of different types."""
    return ({key: [name], "value": [value]} for name, value in pairs)


def _as_text(column: Sequence[Any], separator: str = "\t") -> Iterable[str]:
    match column[0] if len(column) else "":
        case str():
            return column
        case float():
            return map("{:.8g}".format, column)
        case list():
            return (separator.join(_as_text(cell)) for cell in column)
    return map(str, column)


def _for_json(column: Sequence[Any]) -> Sequence[Any]:
    match column[0] if len(column) else "":
        case float():
            return [float(f"{value:.8g}") if math.isfinite(value) else None for value in column]
        case list():
            return [_for_json(cell) for cell in column]
    return column
