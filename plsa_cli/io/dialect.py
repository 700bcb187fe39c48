"""Find a delimited file's separator, quoting and header, and tell such a file from lines of prose."""

import io
import re
import statistics
from collections import Counter
from itertools import islice
from typing import NamedTuple

from plsa_cli.io import long_csv
from plsa_cli.io.names import is_known, likeliest, simplified
from plsa_cli.io.source import (
    SAMPLE_LINES,
    ReadContext,
    Source,
    UnclearError,
    basket_readings,
    is_number,
    suffix_of,
)
from plsa_cli.io.table import Row
from plsa_cli.io.times import look_like_times
from plsa_cli.options.reading import LOG_COLUMNS, TEXT_COLUMNS
from plsa_cli.runtime.reading import Chunk
from plsa_cli.text.folding import has_han

SEPARATORS = {"\t": "TSV", ",": "CSV", ";": "CSV with semicolons", "::": "rows split by ::"}
SEPARATORS |= {"|": "rows split by |", "\x01": "Hive's text", " ": "rows split by spaces"}
# How far down a header may be: one with a usual name, and one with a name that an option gave.
_TITLE_ROWS, _MOST_TITLE_ROWS = 10, 200
_LONGEST_NAME = 100
_SPREADSHEET_HINT = re.compile(r'"?sep=.*')
TABLE_SUFFIXES = (".csv", ".tsv")
_HUGE_LINE = 1 << 20
_BY_FORMAT = {"csv": [",", ";", "\t", "|"], "tsv": ["\t"], "mallet": ["\t"]}


class Dialect(NamedTuple):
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


def dialect_of(source: Source, context: ReadContext) -> Dialect | None:
    """The dialect of a corpus file, or None if it has one document a line."""
    options, head = context.options, source.head
    is_log = context.asks_for_log() or context.kind == "log"
    is_table = (
        options.format
        or options.any_of(TEXT_COLUMNS)
        or context.header
        or suffix_of(context.path) in TABLE_SUFFIXES
    )
    if not (is_log or is_table) and head.text.find("\n") > _HUGE_LINE and "\t" not in source.sample[0]:
        return None
    found = dialects(
        head, _BY_FORMAT.get(options.format or "", list(SEPARATORS)), context.column_names(), options.format
    )
    # In baskets, a space splits the items only if nothing else does.
    ragged = max(
        found,
        key=lambda d: (
            d.separator != " " and 5 * sum(len(row) > 1 for row in d.rows) > len(d.rows),
            d.separator == " ",
            sum(map(len, d.rows)),
        ),
    )
    if options.format in ("baskets", "user-baskets"):
        return ragged
    is_open = (
        not options.any_of(("format", "tokenized", *TEXT_COLUMNS, *LOG_COLUMNS)) and context.kind != "text"
    )
    if is_open and not found[0].named and _could_be_baskets(ragged):
        readings = basket_readings(ragged.rows)
        if ragged.separator != " ":
            readings.append(("text, with a document on each line", {"format": "text"}))
        raise UnclearError(
            context.path,
            "its lines list different numbers of items",
            readings,
        )
    if clear := [dialect for dialect in found if _is_clearly_table(dialect, source.sample[:200], context)]:
        return clear[0]
    if is_log:
        return found[0]
    if is_table:
        return next(dialect for dialect in found if dialect.separator != " ")
    if context.kind is None and not options.tokenized and any(map(_could_be_pairs, found)):
        readings = [
            ("a user and an item", {"format": "log"}),
            ("a document of two words", {"format": "text"}),
        ]
        raise UnclearError(context.path, "each line has two fields", readings)
    return None


def clear_dialect(source: Source, context: ReadContext) -> Dialect | None:
    """The dialect of a file that is a table by its content alone."""
    found = dialects(source.head, list(SEPARATORS), context.column_names())
    return next(
        (dialect for dialect in found if _is_clearly_table(dialect, source.sample[:200], context)), None
    )


def dialects(head: Chunk, separators: list[str], wanted: set[str], asked: str | None = None) -> list[Dialect]:
    """How the file would be read with each of `separators`, the likeliest first. See `header_of`."""
    found = [_dialect(head, separator, wanted, asked) for separator in separators]
    found.sort(key=lambda d: (d.width < 2, not d.named, d.separator == " ", -round(d.regularity, 1)))
    return found


def header_of(
    rows: list[list[str]], separator: str, wanted: set[str], asked: str | None
) -> tuple[list[str] | None, bool, int]:
    """The header among a table's first rows, whether a name in it is known, and where the data starts.

    `wanted` has simplified names by which a header is known, beyond the usual ones. `asked` is the --format.
    """
    at = _named_header(rows, separator, wanted) if asked != "dtm" else None
    is_named = at is not None
    if asked == "dtm":
        at = next((i for i, row in enumerate(rows) if _n_filled(row) > 1), None)
    elif at is None and asked not in ("baskets", "user-baskets"):
        at = _unnamed_header(rows, _usual_width(rows))
    if at is None:
        return None, False, 0
    # Qualtrics writes each question, and then its id in JSON, below the header.
    ends = (i for i in range(at + 1, min(at + 3, len(rows))) if rows[i][0].startswith('{"ImportId"'))
    return rows[at], is_named, next(ends, at) + 1


def records(
    chunk: Chunk, separator: str, quoting: bool, limit: int | None = None, verbatim: bool = False
) -> list[Row]:
    """The rows, each with the number of its first line. Unless `verbatim`, trimmed and without empty ones."""
    if not quoting:
        lines = chunk.text.split("\n", -1 if limit is None else limit)[:-1]
        split = (re.findall("[^ \t]+", line) if separator == " " else line.split(separator) for line in lines)
        rows = [(n, [_unquoted(cell) for cell in row]) for n, row in enumerate(split, chunk.first_line)]
    else:
        trims = not verbatim or _has_space_before_quote(chunk.text, separator)
        reader = long_csv.reader(io.StringIO(chunk.text), delimiter=separator, skipinitialspace=trims)
        rows, n_read = [], 0
        for row in islice(reader, limit):
            rows.append((chunk.first_line + n_read, row if verbatim else [cell.strip(" ") for cell in row]))
            n_read = reader.line_num
    return rows if verbatim else [(number, row) for number, row in rows if any(map(str.strip, row))]


def _has_space_before_quote(text: str, separator: str) -> bool:
    """Whether some quoted cell follows a space. Inside a quoted cell, quotes come in pairs."""
    return re.search(f'{re.escape(separator)} +"(?!")', text) is not None


def _unquoted(cell: str) -> str:
    cell = cell.strip(" ")
    if len(cell) > 1 and cell[0] == cell[-1] == '"' and '"' not in cell[1:-1].replace('""', ""):
        return cell[1:-1].replace('""', '"')
    return cell


def _dialect(head: Chunk, separator: str, wanted: set[str], asked: str | None) -> Dialect:
    quoting = _has_quoting(head, separator)
    limit = SAMPLE_LINES if separator != " " and separator in head.text else 50
    start = len(head.text) - len(head.text.lstrip("\n"))
    numbered = records(Chunk(head.text[start:], head.first_line + start), separator, quoting, limit)
    if numbered and _SPREADSHEET_HINT.fullmatch(numbered[0][1][0]):
        numbered = numbered[1:]
    rows = [row for _, row in numbered]
    header, named, first = header_of(rows, separator, wanted, asked)
    width, body = _usual_width(rows) if header is None else len(header), rows[first:]
    # Some programs end every row with a separator, but not the header.
    body = [row[:width] if len(row) == width + 1 and header and not row[-1] else row for row in body]
    regularity = sum(len(row) == width for row in body) / len(body) if body else 1
    first_line = numbered[first][0] if body else head.first_line + head.n_lines
    return Dialect(separator, quoting, header, named, first_line, width, regularity, body)


def _usual_width(rows: list[list[str]]) -> int:
    widths = Counter(map(len, rows))
    return max(widths, key=lambda width: (widths[width], width), default=0)


def _has_quoting(head: Chunk, separator: str) -> bool:
    """Whether quotes protect fields. In most TSV they do not, and a text may begin with a stray one."""
    if separator != "\t":
        return separator in ",;|"
    if '"' not in head.text:
        return False
    tabs = [line.count("\t") for line in head.text.split("\n") if line]
    are_rows = min(tabs) == statistics.mode(tabs) > 0
    try:
        n_rows = sum(map(bool, long_csv.reader(io.StringIO(head.text), delimiter="\t", strict=True)))
    except long_csv.Error as error:
        # A long file's first chunk may end inside a quoted field.
        return not are_rows and "end of data" in str(error) and len(head.text) > 1 << 17
    return not are_rows or (n_rows == len(tabs) and max(tabs) > min(tabs))


def _named_header(rows: list[list[str]], separator: str, wanted: set[str]) -> int | None:
    """The position of the first row with a known column name, if only a title stands above it."""
    for at, row in enumerate(rows[: _MOST_TITLE_ROWS if wanted and separator != " " else 0]):
        has_all = wanted <= {simplified(cell[:_LONGEST_NAME]) for cell in row}
        if has_all and (len(row) > 1 or not at) and len(row) + 1 >= _usual_width(rows[at:]):
            return at
    scores = [(True, 1, -at) for at in [_qualtrics_header(rows)] if at is not None]
    for at, row in enumerate(rows[:_TITLE_ROWS]):
        below = rows[at + 1 : at + 50]
        widest_above = max((_n_filled(above) for above in rows[:at]), default=0)
        if not all(len(cell) <= _LONGEST_NAME for cell in row) or (at and len(row) == 1):
            continue
        if separator != " " and widest_above > _n_filled(row):
            continue
        columns = [(name, [other[i] for other in below if len(other) > i]) for i, name in enumerate(row)]
        # A label such as "review" is no column name if it comes again.
        names = [name for name, column in columns if 4 * column.count(name) <= len(below)]
        known = sum(simplified(name) in wanted or is_known(name) for name in names)
        alone = at == 0 and separator != " " and not any(map(is_number, row))
        fits = 2 * sum(len(other) == len(row) for other in below) >= len(below)
        is_data = any(_like_below(name, column) for name, column in columns if name)
        if known >= 2 or (
            known
            and not is_data
            and (alone or (fits and 2 * widest_above <= max(_n_filled(row), 2) and at > 0))
        ):
            scores.append((fits, known, -at))
    return -max(scores)[2] if scores else None


def _qualtrics_header(rows: list[list[str]]) -> int | None:
    return 0 if any(row[0].startswith('{"ImportId"') for row in rows[1:3]) else None


def _unnamed_header(rows: list[list[str]], width: int) -> int | None:
    """The position of a header with no known name: a full row of words, above a column of numbers."""
    at = next((at for at, row in enumerate(rows[:_TITLE_ROWS]) if _n_filled(row) > 1), None)
    # Pandas writes an empty name above its index, and numbers above columns that have no names.
    if rows and not rows[0][0] and len(rows) > 1 and rows[1][0] == "0" and len(rows[0]) == width:
        return 0
    if at is None or len(rows[at]) != width or any(is_number(cell[:50]) for cell in rows[at]):
        return None
    below = [row for row in rows[at + 1 : at + 50] if len(row) == width]
    # A row whose first field comes again, or is shaped like those below, is data with a bad number.
    if not below or _like_below(rows[at][0], [row[0] for row in below]):
        return None
    # A survey's header has its questions.
    if any(
        name.endswith("?") and not any(row[i].endswith("?") for row in below[:10])
        for i, name in enumerate(rows[at])
    ):
        return at
    numeric = (name for i, name in enumerate(rows[at]) if all(is_number(row[i][:50]) for row in below))
    return at if any(not re.search("[0-9]", name) for name in numeric) else None


def _like_below(cell: str, below: list[str]) -> bool:
    """Whether `cell` is one of `below`, but for its digits."""
    return re.sub("[0-9]+", "0", cell) in {re.sub("[0-9]+", "0", other[:_LONGEST_NAME]) for other in below}


def _n_filled(row: list[str]) -> int:
    return sum(map(bool, row))


def _is_clearly_table(dialect: Dialect, lines: list[str], context: ReadContext) -> bool:
    """Whether the rows are a table by their content alone, and not prose that happens to split evenly."""
    rows = [row for row in dialect.rows[:200] if len(row) == dialect.width]
    if dialect.width < 2 or dialect.regularity < 0.5:
        return dialect.named and dialect.width > 1 and dialect.separator != " " and len(dialect.rows) < 5
    if dialect.separator == " ":
        if context.kind == "text" or context.options.tokenized or context.options.any_of(TEXT_COLUMNS):
            return False
        has_user = likeliest("user", dialect.header or [], set())[1] or context.options.any_of(LOG_COLUMNS)
        if has_user and dialect.named and dialect.regularity > 0.9 and dialect.width <= 8:
            return True
        return dialect.width <= 4 and _most([_is_log_row(row) for row in rows], 0.5)
    if dialect.named and all(len(name.split()) <= 4 for name in dialect.header or []):
        return dialect.separator == "\t" or dialect.regularity > 0.8 or len(dialect.rows) < 20
    if dialect.separator == "\x01":
        return True
    if dialect.separator in ("\t", "::"):
        return _most([0 < len(row[0]) <= 200 and len(row[0].split()) <= 6 for row in rows], 0.5)
    if dialect.regularity <= 0.8 and len(dialect.rows) >= 10:
        return False
    # In prose a space follows a comma, except in Chinese.
    rests = [line.partition(dialect.separator)[2] for line in lines]
    tight = _most([not rest.startswith(" ") and not has_han(rest[:1]) for rest in rests], 0.9)
    if tight and dialect.regularity > 0.9 and _most([len(row[0].split()) <= 3 for row in rows], 0.9):
        return True
    return _most([_is_id(row[0]) and (_is_id(row[1]) or _has_digit(row[0])) for row in rows], 0.8)


def _is_log_row(row: list[str]) -> bool:
    if re.search('[,;|"]', row[0] + row[1]):
        return False
    if len(row) == 2:
        return all(map(_has_digit, row))
    return all(is_number(cell) or look_like_times([cell]) for cell in row[2:])


def _could_be_baskets(dialect: Dialect) -> bool:
    """Whether rows have a varying number of short fields that come again, unlike a table's and prose's."""
    rows = [[cell for cell in row if cell] for row in dialect.rows[:200]]
    cells, lengths = [cell for row in rows for cell in row], Counter(map(len, rows))
    if len(lengths) < 3 or max(lengths.values()) > 0.8 * len(rows) or dialect.header:
        return False
    if dialect.separator == " ":
        return all(_has_digit(cell) and ":" not in cell for cell in cells)
    # In a table with empty cells, a value keeps to its column.
    columns = [{row[i] for row in dialect.rows[:200] if len(row) > i and row[i]} for i in (1, 2)]
    are_short = _most([len(cell) <= (8 if has_han(cell) else 50) for cell in cells], 0.95)
    return (
        are_short
        and len(set(cells)) < 0.8 * len(cells)
        and not all(map(is_number, columns[1]))
        and (bool(columns[0] & columns[1]) or dialect.regularity < 0.8)
    )


def _could_be_pairs(dialect: Dialect) -> bool:
    is_pairs = dialect.separator == " " and dialect.width == 2 and dialect.regularity > 0.9
    users_repeat = len({row[0] for row in dialect.rows}) < len(dialect.rows)
    return is_pairs and users_repeat and all(_is_id(cell) for row in dialect.rows for cell in row)


def _is_id(cell: str) -> bool:
    return len(cell) <= (4 if has_han(cell) else 200) and " " not in cell


def _has_digit(cell: str) -> bool:
    return re.search("[0-9]", cell) is not None and not has_han(cell)


def _most(truths: list[bool], share: float) -> bool:
    return sum(truths) > share * len(truths)
