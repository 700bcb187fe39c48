"""Writing a table with a header, a frame at a time: as CSV, TSV, JSON Lines, Parquet or a workbook."""

from __future__ import annotations

import io
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, Any, NamedTuple

from plsa_cli.corpus.series import without_controls
from plsa_cli.errors import PlsaError, quoted
from plsa_cli.io.formats.frames import as_text
from plsa_cli.io.formulas import guarded
from plsa_cli.io.table import LIST_SEPARATOR
from plsa_cli.runtime.libraries import imported, pl

SHEET_ROWS, SHEET_COLUMNS, CELL_CHARACTERS = 1_048_576, 16_384, 32_767
# A number that a spreadsheet shows just as it is written.
_NUMERAL = r"^(?:0|-?[1-9][0-9]{0,10}|-?(?:0|[1-9][0-9]{0,5})\.[0-9]{0,3}[1-9])?$"


class Frames(NamedTuple):
    """The parts of a table, of which there must be one."""

    frames: Iterable[pl.DataFrame]
    # In a workbook, text that is all plain numerals becomes numbers, except in these columns. None is all.
    text_columns: Collection[str] | None = None


def write_table(file: IO[bytes], table: Frames, path: Path | None, form: str) -> None:
    """`form` is a suffix, or "rows" for tab-separated rows with no quotes and no line breaks in a cell."""
    if form == ".parquet":
        _write_parquet(file, iter(table.frames))
        return
    if form == ".xlsx":
        _write_workbook(file, table, path)
        return
    for i, frame in enumerate(table.frames):
        if form == ".jsonl":
            file.write(frame.write_ndjson().encode())
            continue
        columns = list(map(_spelled, frame))
        if form != ".tsv":
            safe = without_controls if form == "rows" else guarded
            names = safe(pl.Series(frame.columns)).to_list()
            columns = [
                (safe(c) if c.dtype == pl.String else c).alias(n) for c, n in zip(columns, names, strict=True)
            ]
        options: Any = {
            "separator": "," if form == ".csv" else "\t",
            "quote_style": "never" if form == "rows" else None,
        }
        columns = [c.replace("", None) if c.dtype == pl.String and len(columns) > 1 else c for c in columns]
        pl.DataFrame(columns).write_csv(text := io.BytesIO(), include_header=not i, **options)
        file.write(text.getbuffer())


def _spelled(column: pl.Series, keeps_numbers: bool = False) -> pl.Series:
    """A column for a format that has no lists or dates."""
    if column.dtype.is_integer() or (keeps_numbers and column.dtype.is_float()):
        return column
    if column.dtype.is_float():
        return column.cast(pl.String).str.strip_suffix(".0")
    return as_text(column).str.replace_all(LIST_SEPARATOR, ", ", literal=True)


class _Relay(io.RawIOBase):
    """Stands between polars and our code, and keeps our errors, which polars would turn into its own."""

    def __init__(self, file: IO[bytes], frames: Iterable[pl.DataFrame]) -> None:
        self._file = file
        self._frames = frames
        self.failure: BaseException | None = None

    def frames(self, *_query: Any) -> Iterator[pl.DataFrame]:
        with self._keeping_failure():
            yield from self._frames

    def write(self, data: Any) -> int:
        with self._keeping_failure():
            self._file.write(data)
        return len(data)

    @contextmanager
    def _keeping_failure(self) -> Iterator[None]:
        try:
            yield
        except BaseException as error:
            self.failure = self.failure or error


def _write_parquet(file: IO[bytes], frames: Iterator[pl.DataFrame]) -> None:
    first = next(frames)
    relay = _Relay(file, (frame.cast(first.schema) for frame in chain([first], frames)))
    imported("polars.io.plugins").register_io_source(relay.frames, schema=first.schema).sink_parquet(relay)
    if relay.failure:
        raise relay.failure


def _write_workbook(file: IO[bytes], table: Frames, path: Path | None) -> None:
    """Every string is written as one, so none becomes a formula, a link or a number unasked."""
    import xlsxwriter

    def refuse(cause: str) -> PlsaError:
        return PlsaError(f"{path}: {cause}; write CSV or Parquet instead, by naming a .csv or .parquet file")

    def write_text(row: int, column: int, text: str, style: Any = None) -> None:
        if (
            len(text) > CELL_CHARACTERS // 2
            and len(text.encode("utf-16-le", "replace")) > 2 * CELL_CHARACTERS
        ):
            cause = f"row {row + 1} has {len(text):,} characters in {quoted(frame.columns[column])}"
            raise refuse(f"{cause}, and a cell holds {CELL_CHARACTERS:,}")
        if text.startswith("<r>") and text.endswith("</r>"):
            # XlsxWriter would take this for its own markup.
            sheet.write_rich_string(row, column, text[:1], plain, text[1:])
        else:
            sheet.write_string(row, column, text, style)

    with TemporaryDirectory() as scratch:
        options = {"constant_memory": True, "tmpdir": scratch, "use_zip64": True, "nan_inf_to_errors": True}
        book = xlsxwriter.Workbook(packed := io.BytesIO(), options)
        sheet, plain, bold, n_rows = (
            book.add_worksheet(),
            book.add_format(),
            book.add_format({"bold": True}),
            0,
        )
        for frame in table.frames:
            if n_rows + len(frame) >= SHEET_ROWS or frame.width > SHEET_COLUMNS:
                raise refuse(
                    f"a sheet holds {SHEET_ROWS - 1:,} rows of {SHEET_COLUMNS:,} columns, and there are more"
                )
            columns = [_spelled(column, keeps_numbers=True) for column in frame]
            if not n_rows:
                numerals = [_has_numerals(column, table.text_columns) for column in columns]
                for i, column in enumerate(columns):
                    write_text(0, i, column.name, bold)
                    usual: Any = column.cast(pl.String).str.len_chars().quantile(0.9)
                    sheet.set_column(i, i, min(max(usual or 0, len(column.name) + 2) + 2, 60))
            are_numbers = [
                c.str.contains(_NUMERAL).to_list() if n else None
                for c, n in zip(columns, numerals, strict=True)
            ]
            for place, cells in enumerate(zip(*(column.to_list() for column in columns), strict=True)):
                for i, (cell, is_number) in enumerate(zip(cells, are_numbers, strict=True)):
                    if cell is None or cell == "":
                        continue
                    if is_number[place] if is_number else not isinstance(cell, str) and abs(cell) < 1e15:
                        sheet.write_number(n_rows + place + 1, i, float(cell))
                    else:
                        write_text(n_rows + place + 1, i, str(cell))
            n_rows += len(frame)
        sheet.freeze_panes(1, 0)
        sheet.autofilter(0, 0, n_rows, max(frame.width - 1, 0))
        try:
            book.close()
        except xlsxwriter.exceptions.FileCreateError as error:
            # It holds the OSError of a scratch file that could not be written.
            raise error.args[0] from None
    file.write(packed.getbuffer())


def _has_numerals(column: pl.Series, text_columns: Collection[str] | None) -> bool:
    is_free = text_columns is not None and column.name not in text_columns and column.dtype == pl.String
    return is_free and bool(column.str.contains(_NUMERAL).all())
