"""The one writer of results: tab-separated rows, JSON Lines or a TREC run."""

import json
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import repeat
from pathlib import Path
from typing import Any

from plsa_cli.runtime.writing import open_output

# Some rows of a result, as a list of values for each column, by its name.
Columns = dict[str, Sequence[Any]]


def write_rows(
    blocks: Iterable[Columns], output: Path | None, as_json: bool, separators: Mapping[str, str] = {}
) -> None:
    """Write to `output`, whole or not at all, or to stdout. It is opened before the first block is asked for.

    In a tab-separated row a list becomes several fields, unless `separators` has one for its column.
    """
    with open_output(output) as file:
        for columns in blocks:
            lines: Iterable[str]
            if as_json:
                rows = zip(*map(_for_json, columns.values()), strict=True)
                lines = (json.dumps(dict(zip(columns, row, strict=True)), ensure_ascii=False) for row in rows)
            else:
                texts = (_as_text(column, separators.get(name, "\t")) for name, column in columns.items())
                lines = map("\t".join, zip(*texts, strict=True))
            file.write("\n".join([*lines, ""]).encode(errors="replace"))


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
