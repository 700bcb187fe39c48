"""Typed columns: Parquet files, or a pandas or polars frame. A line number is a row number."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from functools import partial
from typing import IO, Any

import numpy as np

from plsa_cli.errors import PlsaError
from plsa_cli.io.source import ReadContext
from plsa_cli.io.table import KEPT, LIST_SEPARATOR, VERBATIM, FrameJob, Roles, Row, Table
from plsa_cli.runtime.libraries import pl, require_polars
from plsa_cli.runtime.process_state import SharedSetting, variables_restored
from plsa_cli.runtime.reading import CHUNK_CHARACTERS

# Unless this is set, polars panics at a time zone such as +05:30, which pandas writes.
ANY_TIME_ZONE = "POLARS_IGNORE_TIMEZONE_PARSE_ERROR"
_SAMPLE_ROWS = 1000
# The years 1 and 9999, in days from 1970. Polars panics when it spells a time far beyond them.
_DAYS = -719_162, 2_932_897
_TICKS_A_DAY = {"ms": 86_400_000, "us": 86_400_000_000, "ns": 86_400_000_000_000}


def is_parquet(head: bytes) -> bool:
    # Text may begin with the same four letters, and then goes on with another.
    return head.startswith(b"PAR1") and head[4:5] < b" " and head[4:5] not in b"\t\r\n"


@contextmanager
def _ignoring_time_zones() -> Iterator[None]:
    with variables_restored(ANY_TIME_ZONE):
        os.environ.setdefault(ANY_TIME_ZONE, "1")
        yield


any_time_zone = SharedSetting(_ignoring_time_zones)


def parquet_schema(data: bytes, path: str) -> Any:
    with _naming_errors(path):
        return list(pl.read_parquet_schema(data).items())


def parquet_lengths(parts: list[bytes], path: str) -> list[int]:
    with _naming_errors(path):
        return [
            counted.item() for counted in pl.collect_all(pl.scan_parquet(p).select(pl.len()) for p in parts)
        ]


def parquet_table(data: IO[bytes] | list[bytes], context: ReadContext) -> Table:
    """One file, or several small ones with the same schema. Read it within `any_time_zone`."""
    with _naming_errors(context.path):
        return _table(pl.scan_parquet(data), "Parquet", context, partial(_naming_errors, context.path))


def frame_table(frame: Any, context: ReadContext) -> Table:
    """A frame whose columns are numbered, not named, has no header."""
    require_polars()
    if not hasattr(frame, "iloc"):
        return _table(frame.lazy(), "a frame", context)
    if any(name not in (None, *frame.columns) for name in frame.index.names):
        frame = frame.reset_index()
    columns = [_from_pandas(frame.iloc[:, i]).alias(str(i)) for i in range(frame.shape[1])]
    header = None if all(isinstance(name, int) for name in frame.columns) else list(map(str, frame.columns))
    return _table(pl.LazyFrame(columns), "a frame", context)._replace(header=header)


def _from_pandas(column: Any) -> pl.Series:
    """Convert a pandas column without pyarrow, which `pl.from_pandas` would need for text."""
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "iubf":
        values = column.to_numpy()
        # One missing id makes pandas read the others as 17850.0.
        is_whole = column.dtype.kind == "f" and not ((values % 1 > 0) | (np.abs(values) > 2**53)).any()
        return pl.Series(values, nan_to_null=True).cast(pl.Int64) if is_whole else pl.Series(values)
    if column.dtype.kind == "M":
        return pl.Series(column.to_numpy("datetime64[us]"))
    cells = column.astype(object).where(column.notna(), None).tolist()
    return pl.Series([v if v is None or type(v) is str else _spelled(v) for v in cells], dtype=pl.String)


def _spelled(cell: Any) -> str:
    return LIST_SEPARATOR.join(map(str, cell)) if isinstance(cell, list | tuple | np.ndarray) else str(cell)


def _table(
    scan: pl.LazyFrame, name: str, context: ReadContext, guarded: Callable[[], Any] = nullcontext
) -> Table:
    columns = [
        leaf for i, field in enumerate(scan.collect_schema().items()) for leaf in _leaves(pl.nth(i), *field)
    ]
    header, leaves = [name for name, _ in columns], [leaf for _, leaf in columns]
    first = scan.head(_SAMPLE_ROWS).select(leaf.alias(str(i)) for i, leaf in enumerate(leaves)).collect()
    sample = [list(row) for row in pl.DataFrame([as_text(column) for column in first]).rows()]

    def frames(roles: Roles) -> Iterator[FrameJob]:
        sampled = sum(len(row[column]) for row in sample for column in roles.values())
        n_rows = max(1, CHUNK_CHARACTERS // (8 + sampled // max(1, len(sample))))
        wanted, done = scan.select(leaves[column].alias(role) for role, column in roles.items()), 0
        with guarded():
            for rows in wanted.collect_batches(chunk_size=n_rows):
                yield partial(_frame, rows, done + 1, context)
                done += len(rows)

    def rows() -> Iterator[Row]:
        jobs = frames({str(column): column for column in range(len(header))})
        return ((number, cells) for job in jobs for *cells, number in job().iter_rows())

    return Table(name, header, len(header), sample, frames, rows)


def _leaves(column: pl.Expr, name: str, dtype: Any) -> Iterator[tuple[str, pl.Expr]]:
    """A struct gives a column for each field, named as `user.id` is. A time loses its zone, and is in UTC."""
    if isinstance(dtype, pl.Struct):
        for i, field in enumerate(dtype.fields):
            yield from _leaves(column.struct[i], f"{name}.{field.name}", field.dtype)
    elif isinstance(dtype, pl.Datetime) or dtype == pl.Date:
        ticks, unit = column.to_physical(), getattr(dtype, "time_unit", None)
        known = pl.when((ticks // _TICKS_A_DAY.get(unit or "", 1)).is_between(*_DAYS)).then(ticks)
        yield name, known.cast(pl.Datetime(unit) if unit else pl.Date)
    else:
        yield name, column


def _frame(rows: pl.DataFrame, first_row: int, context: ReadContext) -> pl.DataFrame:
    def keeps_type(column: pl.Series) -> bool:
        in_log = "user" in rows and not column.name.startswith(("label", KEPT))
        is_integer = column.dtype in (pl.Int32, pl.Int64, pl.UInt32) and not column.has_nulls()
        return (in_log and is_integer) or (column.name.startswith(VERBATIM) and column.dtype != pl.Object)

    columns = [column if keeps_type(column) else as_text(column) for column in rows]
    frame = pl.DataFrame([*columns, pl.Series("line", np.arange(len(rows)) + first_row)])
    for texts in rows:
        if texts.dtype == pl.Binary and texts.name.startswith(("text", "title")):
            is_bad = pl.Series([_decoded(cell) is None for cell in texts], dtype=pl.Boolean)
            if is_bad.any():
                context.reject(first_row + is_bad.arg_true()[0], "the text is not UTF-8", int(is_bad.sum()))
                frame = frame.filter(~(pl.col("line") - first_row).is_in(is_bad.arg_true().to_list()))
    return frame


def as_text(column: pl.Series) -> pl.Series:
    """A column as text: empty where a value is missing, or is not text, a number, a time or a flat list."""
    if column.dtype.is_float():
        column = column.fill_nan(None)
    if isinstance(column.dtype, pl.Array):
        column = column.arr.to_list()
    try:
        if (
            isinstance(column.dtype, pl.List)
            and not column.dtype.inner.is_nested()
            and not column.dtype.inner.is_temporal()
        ):
            return column.cast(pl.List(pl.String)).list.join(LIST_SEPARATOR).fill_null("")
        if not column.dtype.is_nested():
            return column.cast(pl.String).fill_null("")
    except pl.exceptions.PolarsError:
        if column.dtype == pl.Binary:
            # Bytes that are not text are an id, such as a UUID.
            return pl.Series(
                column.name, [_decoded(cell) or (cell or b"").hex() for cell in column], pl.String
            )
    return pl.Series(column.name, [""] * len(column), pl.String)


def _decoded(cell: bytes | None) -> str | None:
    try:
        return (cell or b"").decode()
    except UnicodeError:
        return None


@contextmanager
def _naming_errors(path: str) -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        cause = str(error).partition("\n")[0][:200]
        remedy = "fetch or write it again, or choose another --format"
        raise PlsaError(f"{path}: not a whole Parquet file ({cause}); {remedy}") from error
