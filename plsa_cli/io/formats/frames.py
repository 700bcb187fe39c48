"""Typed columns: a Parquet file, or a pandas or polars frame. A line number is a row number."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from functools import partial
from typing import IO, Any

import numpy as np

from plsa_cli.errors import PlsaError
from plsa_cli.io.table import FrameJob, Roles, Row, Table
from plsa_cli.runtime.libraries import pl
from plsa_cli.runtime.reading import CHUNK_CHARACTERS

_SAMPLE_ROWS = 200


def parquet_table(file: IO[bytes], path: str) -> Table:
    with _naming_errors(path):
        return _table(pl.scan_parquet(file), "Parquet", partial(_naming_errors, path))


def frame_table(frame: Any) -> Table:
    """A frame whose columns are numbered, not named, has no header."""
    if not hasattr(frame, "iloc"):
        return _table(frame.lazy(), "a frame", nullcontext)
    if any(name not in (None, *frame.columns) for name in frame.index.names):
        frame = frame.reset_index()
    columns = [_from_pandas(frame.iloc[:, i]).alias(str(i)) for i in range(frame.shape[1])]
    header = None if all(isinstance(name, int) for name in frame.columns) else list(map(str, frame.columns))
    return _table(pl.LazyFrame(columns), "a frame", nullcontext)._replace(header=header)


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
    return " ".join(map(str, cell)) if isinstance(cell, list | tuple | np.ndarray) else str(cell)


def _table(scan: pl.LazyFrame, name: str, guarded: Callable[[], Any]) -> Table:
    first = scan.head(_SAMPLE_ROWS).collect()
    sample = [list(row) for row in pl.DataFrame([_as_text(column) for column in first]).rows()]

    def frames(roles: Roles) -> Iterator[FrameJob]:
        sampled = sum(len(row[column]) for row in sample for column in roles.values())
        n_rows = max(1, CHUNK_CHARACTERS // (8 + sampled // max(1, len(sample))))
        wanted, done = scan.select(pl.nth(column).alias(role) for role, column in roles.items()), 0
        with guarded():
            for rows in wanted.collect_batches(chunk_size=n_rows):
                yield partial(_frame, rows, done + 1)
                done += len(rows)

    def rows() -> Iterator[Row]:
        jobs = frames({str(column): column for column in range(first.width)})
        return ((number, cells) for job in jobs for *cells, number in job().iter_rows())

    return Table(name, first.columns, first.width, sample, frames, rows)


def _frame(rows: pl.DataFrame, first_row: int) -> pl.DataFrame:
    def stays_integer(column: pl.Series) -> bool:
        in_log = "user" in rows and column.name != "label"
        return in_log and column.dtype in (pl.Int32, pl.Int64, pl.UInt32) and not column.has_nulls()

    columns = [column if stays_integer(column) else _as_text(column) for column in rows]
    return pl.DataFrame([*columns, pl.Series("line", np.arange(len(rows)) + first_row)])


def _as_text(column: pl.Series) -> pl.Series:
    """A column as text: empty where a value is missing, or is not text, a number or a time."""
    if column.dtype.is_float():
        column = column.fill_nan(None)
    with_text = column.dtype in (pl.List(pl.String), pl.List(pl.Categorical))
    try:
        text = column.cast(pl.List(pl.String)).list.join(" ") if with_text else column.cast(pl.String)
    except pl.exceptions.PolarsError:
        texts = [(v or b"").hex() for v in column] if column.dtype == pl.Binary else [""] * len(column)
        return pl.Series(column.name, texts, pl.String)
    return text.fill_null("")


@contextmanager
def _naming_errors(path: str) -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        cause = str(error).partition("\n")[0][:200]
        remedy = "fetch or write it again, or choose another --format"
        raise PlsaError(f"{path}: not a whole Parquet file ({cause}); {remedy}") from error
