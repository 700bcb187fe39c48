"""Parquet, in which a line number is a row number."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import IO

import numpy as np
import polars as pl

from plsa_cli.errors import PlsaError
from plsa_cli.files import CHUNK_CHARACTERS
from plsa_cli.readers.sheet import FrameJob, Roles, Sheet

MAGIC = b"PAR1"
_SAMPLE_ROWS = 200


def open_sheet(file: IO[bytes], path: str) -> Sheet:
    with _naming_errors(path):
        scan = pl.scan_parquet(file)
        first = scan.head(_SAMPLE_ROWS).collect()
        sample = [list(row) for row in pl.DataFrame([_as_text(column) for column in first]).rows()]

    def frames(roles: Roles) -> Iterator[FrameJob]:
        row_size = 8 + sum(len(row[column]) for row in sample for column in roles.values()) // max(
            1, len(sample)
        )
        wanted = scan.select(pl.nth(column).alias(role) for role, column in roles.items())
        done = 0
        with _naming_errors(path):
            for rows in wanted.collect_batches(chunk_size=max(1, CHUNK_CHARACTERS // row_size)):
                yield partial(_frame, rows, done + 1)
                done += len(rows)

    return Sheet("Parquet", first.columns, first.width, sample, frames)


def _frame(rows: pl.DataFrame, first_row: int) -> pl.DataFrame:
    def stays(column: pl.Series) -> bool:
        in_log = "user" in rows and column.name != "label"
        return in_log and column.dtype in (pl.Int32, pl.Int64, pl.UInt32) and not column.has_nulls()

    columns = [column if stays(column) else _as_text(column) for column in rows]
    return pl.DataFrame([*columns, pl.Series("line", np.arange(len(rows)) + first_row)])


def _as_text(column: pl.Series) -> pl.Series:
    """Empty where a value is missing, or of a type that is neither text, a number nor a time."""
    if column.dtype.is_float():
        column = column.fill_nan(None)
    with_text = column.dtype in (pl.List(pl.String), pl.List(pl.Categorical))
    try:
        text = column.cast(pl.List(pl.String)).list.join(" ") if with_text else column.cast(pl.String)
    except pl.exceptions.PolarsError:
        if column.dtype == pl.Binary:
            return pl.Series(column.name, [(value or b"").hex() for value in column], pl.String)
        return pl.Series(column.name, [""] * len(column), pl.String)
    return text.fill_null("")


@contextmanager
def _naming_errors(path: str) -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        cause = str(error).partition("\n")[0][:200]
        raise PlsaError(
            f"{path}: not a whole Parquet file ({cause}); fetch or write it again, or choose another --format"
        ) from error
