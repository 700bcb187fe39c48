"""Find a delimited file's separator, quoting and header from its first rows."""

import csv
import io
import re
import statistics
from collections import Counter
from dataclasses import dataclass
from itertools import islice

from plsa_cli.files import MAX_LINE_CHARACTERS, Chunk
from plsa_cli.readers.column_names import is_known, simplified
from plsa_cli.readers.source import SAMPLE_LINES, is_number

SEPARATORS = {"\t": "TSV", ",": "CSV", ";": "CSV with semicolons", "::": "rows split by ::"}
SEPARATORS |= {"|": "rows split by |", " ": "rows split by spaces"}
_TITLE_ROWS = 10
_LONGEST_NAME = 100
_SPREADSHEET_HINT = re.compile(r'"?sep=.*')

csv.field_size_limit(MAX_LINE_CHARACTERS)


@dataclass(frozen=True)
class Dialect:
    separator: str
    # Whether a quoted field may hold the separator or a line break.
    quoting: bool
    header: list[str] | None
    # Whether the header holds a name that we know or were given.
    named: bool
    first_line: int
    width: int
    # The share of rows that are `width` wide, and the first rows as they are.
    regularity: float
    rows: list[list[str]]


def dialects(head: Chunk, separators: list[str], wanted: set[str]) -> list[Dialect]:
    """A reading for each separator, likeliest first. `wanted` has the column names that the user gave."""
    found = [_dialect(head, separator, {simplified(name) for name in wanted}) for separator in separators]
    return sorted(
        found, key=lambda d: (d.width < 2, not d.named, d.separator == " ", -round(d.regularity, 1))
    )


def records(
    chunk: Chunk, separator: str, quoting: bool, limit: int | None = None
) -> list[tuple[int, list[str]]]:
    """The rows that are not empty, each with the number of its first line."""
    if not quoting:
        lines = chunk.text.split("\n", -1 if limit is None else limit)[:-1]
        split = (_split(line, separator) for line in lines)
        rows = [(n, [_unquoted(cell) for cell in row]) for n, row in enumerate(split, chunk.first_line)]
    else:
        reader = csv.reader(io.StringIO(chunk.text), delimiter=separator, skipinitialspace=True)
        rows, n_read = [], 0
        for row in islice(reader, limit):
            rows.append((chunk.first_line + n_read, [cell.strip(" ") for cell in row]))
            n_read = reader.line_num
    return [(number, row) for number, row in rows if any(map(str.strip, row))]


def _split(line: str, separator: str) -> list[str]:
    return re.findall("[^ \t]+", line) if separator == " " else line.split(separator)


def _unquoted(cell: str) -> str:
    cell = cell.strip(" ")
    if len(cell) > 1 and cell[0] == cell[-1] == '"' and '"' not in cell[1:-1].replace('""', ""):
        return cell[1:-1].replace('""', '"')
    return cell


def _dialect(head: Chunk, separator: str, wanted: set[str]) -> Dialect:
    quoting = _has_quoting(head, separator)
    limit = SAMPLE_LINES if separator != " " and separator in head.text else 50
    start = len(head.text) - len(head.text.lstrip("\n"))
    numbered = records(Chunk(head.text[start:], head.first_line + start), separator, quoting, limit)
    if numbered and _SPREADSHEET_HINT.fullmatch(numbered[0][1][0]):
        numbered = numbered[1:]
    rows = [row for _, row in numbered]
    widths = Counter(map(len, rows))
    width = max(widths, key=lambda w: (widths[w], w), default=0)
    at = _named_header(rows, separator, wanted)
    named = at is not None
    if at is None:
        at = _unnamed_header(rows, width)
    first = 0 if at is None else at + 1
    header = None if at is None else rows[at]
    width, body = width if header is None else len(header), rows[first:]
    regularity = sum(len(row) == width for row in body) / len(body) if body else 1
    first_line = numbered[first][0] if body else head.first_line + head.n_lines
    return Dialect(separator, quoting, header, named, first_line, width, regularity, body)


def _has_quoting(head: Chunk, separator: str) -> bool:
    """Most tab-separated files do not quote, and in them a text may begin with a stray quotation mark."""
    if separator != "\t":
        return separator in ",;|"
    if '"' not in head.text:
        return False
    tabs = [line.count("\t") for line in head.text.split("\n") if line]
    are_rows = min(tabs) == statistics.mode(tabs) > 0
    try:
        n_rows = sum(map(bool, csv.reader(io.StringIO(head.text), delimiter="\t", strict=True)))
    except csv.Error as error:
        # A long file's first chunk may end inside a quoted field.
        return not are_rows and "end of data" in str(error) and len(head.text) > 1 << 17
    return not are_rows or (n_rows == len(tabs) and max(tabs) > min(tabs))


def _named_header(rows: list[list[str]], separator: str, wanted: set[str]) -> int | None:
    """The first row with a known column name, if only a title stands above it."""
    scores = []
    for at, row in enumerate(rows[:_TITLE_ROWS]):
        below = rows[at + 1 : at + 50]
        widest_above = max((_n_filled(above) for above in rows[:at]), default=0)
        if not all(len(cell) <= _LONGEST_NAME for cell in row) or (at and len(row) == 1):
            continue
        if separator != " " and widest_above > _n_filled(row):
            break
        # A label such as "review" is no column name if it comes again.
        names = [
            name for i, name in enumerate(row) if sum(r[i : i + 1] == [name] for r in below) * 4 <= len(below)
        ]
        known = sum(simplified(name) in wanted or is_known(name) for name in names)
        alone = at == 0 and separator != " " and not any(map(is_number, row))
        fits = 2 * sum(len(other) == len(row) for other in below) >= len(below)
        is_data = any(
            _like_below(cell, [r[i] for r in below if len(r) > i]) for i, cell in enumerate(row) if cell
        )
        if known >= 2 or (known and not is_data and (alone or (fits and widest_above == 1))):
            scores.append((fits, known, -at))
    return -max(scores)[2] if scores else None


def _unnamed_header(rows: list[list[str]], width: int) -> int | None:
    """A first full row of words, above a column of numbers."""
    at = next((at for at, row in enumerate(rows[:_TITLE_ROWS]) if _n_filled(row) > 1), None)
    if at is None or len(rows[at]) != width or any(is_number(cell[:50]) for cell in rows[at]):
        return None
    below = [row for row in rows[at + 1 : at + 50] if len(row) == width]
    for column, name in enumerate(rows[at]):
        cells = [row[column] for row in below]
        numeric = cells and all(is_number(cell[:50]) for cell in cells)
        # A row whose first cell comes again, or is shaped like those below, is data with a bad number.
        if (
            numeric
            and not re.search("[0-9]", name)
            and not _like_below(rows[at][0], [row[0] for row in below])
        ):
            return at
    return None


def _like_below(cell: str, below: list[str]) -> bool:
    return re.sub("[0-9]+", "0", cell) in {re.sub("[0-9]+", "0", other[:_LONGEST_NAME]) for other in below}


def _n_filled(row: list[str]) -> int:
    return sum(map(bool, row))
