"""Tell delimited rows from lines of prose, which also hold commas and spaces."""

import re

from plsa_cli.errors import PlsaError
from plsa_cli.readers.column_names import likeliest
from plsa_cli.readers.dialect import SEPARATORS, Dialect, dialects
from plsa_cli.readers.options import LOG_COLUMNS, TEXT_COLUMNS
from plsa_cli.readers.request import Request, suffix_of
from plsa_cli.readers.source import Source, is_number
from plsa_cli.readers.times import look_like_times
from plsa_cli.text.chinese import has_han

TABLE_SUFFIXES = (".csv", ".tsv")
_HUGE_LINE = 1 << 20
_BY_FORMAT = {"csv": [",", ";", "\t", "|"], "tsv": ["\t"], "mallet": ["\t"]}


def dialect_of(source: Source, request: Request) -> Dialect | None:
    """None for one document a line."""
    options, roles = request.options, (*TEXT_COLUMNS, *LOG_COLUMNS)
    names = {name for role in roles if (name := getattr(options, role) or request.earlier.get(role))}
    wanted = {name for name in names if not name.isdigit() and name.lower() != "none"}
    is_log = (
        options.format == "log" or request.ratings or request.kind == "log" or options.any_of(LOG_COLUMNS)
    )
    is_table = options.format or options.any_of(TEXT_COLUMNS) or suffix_of(request.path) in TABLE_SUFFIXES
    if not (is_log or is_table) and source.head.text.find("\n") > _HUGE_LINE and "\t" not in source.sample[0]:
        return None
    found = dialects(source.head, _BY_FORMAT.get(options.format or "", list(SEPARATORS)), wanted)
    if shown := [dialect for dialect in found if _is_plain(dialect, source.sample[:200], request)]:
        return shown[0]
    if is_log:
        return found[0]
    if is_table:
        return next(dialect for dialect in found if dialect.separator != " ")
    if request.kind is None and not options.tokenized and any(map(_could_be_pairs, found)):
        raise PlsaError(
            f"{request.path}: each line could be a user and an item, or a document of two words; "
            "choose with --format log or --format text"
        )
    return None


def _is_plain(dialect: Dialect, lines: list[str], request: Request) -> bool:
    """Whether the rows can hardly be anything but a table."""
    rows = [row for row in dialect.rows[:200] if len(row) == dialect.width]
    if dialect.width < 2 or dialect.regularity < 0.5:
        return dialect.named and dialect.width > 1 and dialect.separator != " " and len(dialect.rows) < 5
    if dialect.separator == " ":
        if request.kind == "text" or request.options.tokenized or request.options.any_of(TEXT_COLUMNS):
            return False
        has_user = likeliest("user", dialect.header or [], set())[1] or request.options.any_of(LOG_COLUMNS)
        if has_user and dialect.named and dialect.regularity > 0.9 and dialect.width <= 8:
            return True
        return dialect.width <= 4 and _most([_is_log_row(row) for row in rows], 0.5)
    if dialect.named and all(len(name.split()) <= 4 for name in dialect.header or []):
        return dialect.separator == "\t" or dialect.regularity > 0.8 or len(dialect.rows) < 20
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


def _could_be_pairs(dialect: Dialect) -> bool:
    firsts = [row[0] for row in dialect.rows]
    is_pairs = dialect.separator == " " and dialect.width == 2 and dialect.regularity > 0.9
    return (
        is_pairs
        and len(set(firsts)) < len(firsts)
        and all(_is_id(cell) for row in dialect.rows for cell in row)
    )


def _is_id(cell: str) -> bool:
    return len(cell) <= (4 if has_han(cell) else 200) and " " not in cell


def _has_digit(cell: str) -> bool:
    return re.search("[0-9]", cell) is not None and not has_han(cell)


def _most(truths: list[bool], share: float) -> bool:
    return sum(truths) > share * len(truths)
