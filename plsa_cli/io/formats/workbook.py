"""Excel and OpenDocument workbooks, read by calamine. A line number is a row number."""

from __future__ import annotations

import datetime
from collections.abc import Iterator
from functools import partial
from itertools import chain, islice
from typing import IO, Any

from plsa_cli.errors import PlsaError, listed, quoted
from plsa_cli.io.dialect import header_of
from plsa_cli.io.formats.office import unreadable
from plsa_cli.io.names import simplified
from plsa_cli.io.source import SAMPLE_LINES, ReadContext, UnclearError
from plsa_cli.io.table import Row, Table, table_of_rows
from plsa_cli.runtime.libraries import pl
from plsa_cli.runtime.machine import size_text
from plsa_cli.runtime.reading import naming_damage

# A sheet is in memory, as a full rectangle of cells. A million rows of twenty columns take half of each.
MOST_BYTES, MOST_CELLS = 2 << 30, 50_000_000
# The column and the row of a cell that is not empty.
_CELL = r"""<(?:\w+:)?c [^>]*?\br=["']([A-Z]+)([0-9]+)["'](?:[^>]*[^/>])?>"""
_FAR_CELL = r"""r=["'](?:[A-Z]{2,3}[0-9]{4}|[A-Z]+[0-9]{8})|r=["'][A-Z]{3}"""


def check_extent(archive: Any, path: str) -> None:
    """Refuse a zipped workbook that would not fit in memory. One stray cell can make a small one so."""
    if sum(entry.file_size for entry in archive.infolist()) > MOST_BYTES:
        raise PlsaError(f"{path}: the workbook unpacks to over {size_text(MOST_BYTES)}; export it as CSV")
    for name in archive.namelist():
        if name.startswith("xl/") and name.endswith(".xml") and "sheet" in name.lower():
            with naming_damage(path), archive.open(name) as sheet:
                n_columns, n_rows = _extent(sheet)
            if n_columns * n_rows > MOST_CELLS:
                cause = f"a sheet spans {n_rows:,} rows and {n_columns:,} columns, over {MOST_CELLS:,} cells"
                raise PlsaError(
                    f"{path}: {cause}; delete any stray cells far from the table, or export it as CSV"
                )


def sheets_of(file: IO[bytes], context: ReadContext) -> Iterator[tuple[ReadContext, Table]]:
    """The sheet that was asked for or else, if they all have the same columns, each visible one in turn."""
    from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    file.seek(0)
    with unreadable(context.path, "workbook"):
        book = CalamineWorkbook.from_filelike(file)
    sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    names = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
    asked = context.options.sheet
    if found := [
        s.name for s in sheets if s.name.casefold() == (asked or context.defaults.sheet or "").casefold()
    ]:
        names = found
    elif asked:
        raise PlsaError(f"{context.path}: no sheet is called {quoted(asked)}; choose among {listed(names)}")
    tables, first = {}, None
    for name in names:
        with unreadable(context.path, "workbook"):
            sheet = book.get_sheet_by_name(name, load_merged_cells=False)
        if sheet.height and (table := _table(sheet, context)).sample:
            tables[name], first = table, first or table
    if (
        first
        and len({frozenset(map(simplified, table.header or [name])) for name, table in tables.items()}) > 1
    ):
        readings = [(f"the sheet {quoted(name)}", {"sheet": name}) for name in tables]
        raise UnclearError(context.path, "its sheets have different columns", readings)
    for name, table in tables.items():
        yield context.at(f"{context.path}[{name}]"), table


def _extent(sheet: IO[bytes]) -> tuple[int, int]:
    n_columns = n_rows = 0
    rest = ""
    for data in iter(partial(sheet.read, 1 << 22), b""):
        text = pl.Series([rest + data.decode(errors="replace")])
        # Cells come row by row. Short of the far ones, only the last can add much to the rectangle.
        text = text if text.str.contains(_FAR_CELL).item() else text.str.tail(1 << 16)
        columns, rows = (
            text.str.extract_all(_CELL).explode().drop_nulls().str.extract_groups(_CELL).struct.unnest()
        )
        for letters in columns.unique():
            n_columns = max(
                n_columns, sum((ord(c) - 64) * 26**i for i, c in enumerate(reversed(letters[:5])))
            )
        n_rows = max(n_rows, *map(int, rows.str.head(12).unique()), 0)
        rest = data[-200:].decode(errors="replace")
    return n_columns, n_rows


def _table(sheet: Any, context: ReadContext) -> Table:
    # Empty rows above the table are given, and empty columns to its left are not.
    spelled = (
        (number, [c.strip(" ") if type(c) is str else _spelled(c) for c in row])
        for number, row in enumerate(sheet.iter_rows(), 1)
    )
    rows: Iterator[Row] = (row for row in spelled if any(row[1]))
    head = list(islice(rows, SAMPLE_LINES))
    header, _, first = header_of(
        [cells for _, cells in head], "\t", context.column_names(), context.options.format
    )
    return table_of_rows("a workbook", header, sheet.width, chain(head[first:], rows))


def _spelled(cell: Any) -> str:
    """A workbook holds every number as a float, so a whole one gets its plain spelling."""
    if type(cell) is float:
        return str(int(cell)) if cell.is_integer() and abs(cell) < 1e18 else repr(cell)
    if isinstance(cell, datetime.datetime):
        return cell.isoformat(" ")
    return str(cell).lower() if type(cell) is bool else str(cell)
