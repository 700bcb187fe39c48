"""Lists from Python: whether one holds texts or events, and events as a table. Nothing here needs polars."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import date
from typing import Any

from plsa_cli.corpus.corpus import Corpus, Log, Texts
from plsa_cli.errors import UsageError
from plsa_cli.io.rows import Columns
from plsa_cli.io.source import is_frame, paths_of
from plsa_cli.io.table import Table, table_of_rows
from plsa_cli.runtime.libraries import polars_can_run

# From this many characters on, polars and the kernels cut a list of texts sooner than plain Python does.
_MANY_CHARACTERS = 20_000


def as_list(data: Any) -> Any:
    """A list of the values of `data` if it is a plain iterable, such as a generator, and otherwise `data`."""
    is_other_input = paths_of(data) or is_frame(data) or getattr(data, "ndim", 1) != 1
    if is_other_input or isinstance(data, Mapping) or not isinstance(data, Iterable):
        return data
    return list(data)


def are_events(data: Any, trained: Corpus) -> bool:
    """Whether `data` is a list of events for the `trained` corpus.

    Inner lists are events only for a log. For any other model they might be meant as tokens, or as a matrix.
    """
    if isinstance(trained, Texts) or not isinstance(data, list) or not data:
        return False
    event_types = (tuple, Mapping, list) if isinstance(trained, Log) else (tuple, Mapping)
    return all(isinstance(value, event_types) for value in data)


def are_few_texts(data: Any) -> bool:
    """Whether `data` is a list of texts that is best cut without polars, or can only be."""
    if not isinstance(data, list) or paths_of(data) or not all(isinstance(text, str) for text in data):
        return False
    return sum(map(len, data)) < _MANY_CHARACTERS or not polars_can_run()


def record_table(records: Sequence[Any]) -> Table:
    """Dicts and named tuples name their columns. Plain tuples are the rows of a table with no header."""
    header, rows = _header_and_rows(records)
    numbered_cells = ((number, list(map(_spelled, row))) for number, row in enumerate(rows, 1))
    return table_of_rows("a list", header, len(rows[0]), numbered_cells)


def columns_of_records(records: Sequence[Any]) -> Columns:
    """The values of `records` as they came, by column."""
    header, rows = _header_and_rows(records)
    names = header or [f"column_{number}" for number in range(1, len(rows[0]) + 1)]
    return {name: [row[i] for row in rows] for i, name in enumerate(names)}


def _header_and_rows(records: Sequence[Any]) -> tuple[list[str] | None, list[list[Any]]]:
    """The rows are equally long, with None for a value that a record lacks."""
    records = [record._asdict() if hasattr(record, "_asdict") else record for record in records]
    if all(isinstance(record, Mapping) for record in records):
        keys = list({key: None for record in records for key in record})
        return list(map(str, keys)), [[record.get(key) for key in keys] for record in records]
    if not all(isinstance(record, tuple | list) for record in records):
        raise UsageError(
            "the list's rows are not all tuples, such as (user, item), or all dicts; make them so"
        )
    width = max(map(len, records))
    return None, [[*record, *[None] * (width - len(record))] for record in records]


def _spelled(value: Any) -> str:
    """As a file would have it. A missing value is None or, from pandas, one that differs from itself."""
    if value is None or (isinstance(value, float | date) and value != value):
        return ""
    if isinstance(value, date):
        return value.isoformat()
    return str(value).encode(errors="replace").decode()
