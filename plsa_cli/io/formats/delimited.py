"""Rows split by commas, tabs and the like. Polars parses a regular chunk, and `csv` any other."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from functools import partial

import numpy as np

from plsa_cli.errors import PlsaError, counted
from plsa_cli.io.dialect import SEPARATORS, Dialect, records
from plsa_cli.io.formulas import has_guards, unguarded
from plsa_cli.io.source import ReadContext, Source
from plsa_cli.io.table import KEPT, VERBATIM, FrameJob, Roles, Row, Table, filled, has_role
from plsa_cli.native.calls.parsing import take_numbers
from plsa_cli.runtime.libraries import pl
from plsa_cli.runtime.reading import MAX_LINE_CHARACTERS, Chunk


def delimited_table(source: Source, dialect: Dialect, context: ReadContext) -> Table:
    def chunks() -> Iterator[Chunk]:
        body = source.chunks(dialect.first_line)
        return _whole_records(body, dialect.separator, context) if dialect.quoting else body

    def frame(chunk: Chunk, roles: Roles) -> pl.DataFrame:
        parsed = _parsed_in_bulk(chunk, dialect, roles)
        parsed = _parsed_by_row(chunk, dialect, roles, context) if parsed is None else parsed
        parsed = _without_headers(parsed, dialect.header, roles) if dialect.header else parsed
        if dialect.separator in ",;" and has_guards(chunk.text):
            return parsed.with_columns(unguarded(column) for column in parsed if column.dtype == pl.String)
        return parsed

    def frames(roles: Roles) -> Iterator[FrameJob]:
        return (partial(frame, chunk, roles) for chunk in chunks())

    def rows() -> Iterator[Row]:
        for chunk in chunks():
            is_guarded = dialect.separator in ",;" and has_guards(chunk.text)
            for number, row in records(chunk, dialect.separator, dialect.quoting):
                if row != dialect.header:
                    yield number, unguarded(pl.Series(row)).to_list() if is_guarded else row

    width = dialect.width
    # A separator that ends every row makes no column.
    while dialect.header is None and width > 1 and not any(any(row[width - 1 :]) for row in dialect.rows):
        width -= 1
    sample = [(row + [""] * width)[:width] for row in dialect.rows]
    name = SEPARATORS[dialect.separator] if width > 1 else "one column"
    return Table(name, dialect.header, width, sample, frames, rows, dialect.separator)


def tabbed_mallet(source: Source) -> Source:
    """MALLET's lines with a tab after the name and after the label, which any white space may end."""
    if 2 * sum(line.count("\t") >= 2 for line in source.sample) > len(source.sample):
        return source
    fields = r"(?m)^[ \t]*(\S+)[ \t]+(\S+)[ \t]*"
    return Source(
        Chunk(pl.Series([c.text]).str.replace_all(fields, "$1\t$2\t").item(), c.first_line)
        for c in source.chunks()
    )


def _without_headers(frame: pl.DataFrame, header: list[str], roles: Roles) -> pl.DataFrame:
    """Files that were joined with `cat` repeat their header, perhaps after a byte-order mark."""
    role = max(roles, key=roles.__getitem__)
    if frame[role].dtype != pl.String or not (frame[role] == header[roles[role]]).any():
        return frame
    return frame.filter(
        ~pl.all_horizontal(pl.col(r).str.strip_chars('\ufeff"') == header[i] for r, i in roles.items())
    )


def _whole_records(chunks: Iterable[Chunk], separator: str, context: ReadContext) -> Iterator[Chunk]:
    """The same text in chunks that end only at line breaks that are outside quotes."""
    plain = rf"[^{separator}\n]*+"
    field = rf' *+(?:"(?:[^"]++|"")*+"|(?!")){plain}'
    whole = re.compile(rf"(?:{field}(?:[{separator}]{field})*+\n)*+")
    rest = Chunk("", 0)
    for chunk in chunks:
        has_quotes = '"' in chunk.text
        # Polars checks a long chunk faster than `re` does, but is not worth importing for a short file.
        is_long = len(chunk.text) > 1 << 16
        if not rest.text and (not has_quotes or (is_long and _is_regular(chunk.text, separator))):
            yield chunk
            continue
        rest = Chunk(rest.text + chunk.text, rest.first_line) if rest.text else chunk
        if has_quotes and (found := whole.match(rest.text)) and found.end():
            done = Chunk(found[0], rest.first_line)
            rest = Chunk(rest.text[found.end() :], done.first_line + done.n_lines)
            yield done
        if len(rest.text) > MAX_LINE_CHARACTERS:
            break
    if rest.text:
        cause = "a quotation mark opens a field that never closes; close it, or check that the file is whole"
        raise PlsaError(f"{context.place(rest.first_line)}: {cause}")


def _is_regular(text: str, separator: str) -> bool:
    """Whether quotes stand only around whole fields, with no line break between them."""
    field = rf'(?:"(?:[^"\n]|"")*"|[^"{separator}\n]*)'
    return bool(pl.Series([text]).str.contains(rf"\A(?:{field}[{separator}\n])*\z").item())


def _parsed_in_bulk(chunk: Chunk, dialect: Dialect, roles: Roles) -> pl.DataFrame | None:
    """Parse a chunk with polars. Returns None unless every line is one row with all the wanted columns."""
    text, separator = chunk.text, dialect.separator
    if separator == "::":
        text, separator = text.replace("\t", " ").replace("::", "\t"), "\t"
    elif separator == " " and ("\t" in text or "  " in text or " \n" in text or "\n " in "\n" + text):
        spaced = pl.Series([text]).str.replace_all(r"[ \t]+", " ")
        text = spaced.str.replace_all(r"(?m)^ | $", "").item()
    if '"' in text and not _is_regular(text, separator):
        return None
    if (frame := _numbers(text, chunk.n_lines, separator, dialect.width, roles)) is None:
        # Polars takes a start such as "x^" for compressed data, so a header goes first.
        data = (separator.join(map(str, range(dialect.width))) + "\n" + text).encode()
        frame = _strings(data, separator, dialect, roles)
    if frame is None or len(frame) != chunk.n_lines:
        return None
    frame = frame.hstack([pl.Series("line", np.arange(chunk.first_line, chunk.first_line + len(frame)))])
    return frame.filter("filled").drop("filled") if "filled" in frame else frame


def _numbers(text: str, n_rows: int, separator: str, width: int, roles: Roles) -> pl.DataFrame | None:
    """Parse a log's chunk with a kernel. Returns None unless it has only numbers, and no id such as 007."""
    if (
        not roles.keys() >= {"user", "item"}
        or "label" in roles
        or has_role(roles, KEPT)
        or not text[:1].isdigit()
    ):
        return None
    is_id = np.isin(np.arange(width), [roles[role] for role in ("user", "item", "event") if role in roles])
    columns = take_numbers(text=text.encode(), n_rows=n_rows, separator=separator, is_id=is_id)
    if columns is None:
        return None
    return pl.DataFrame({role: columns[column] for role, column in roles.items()})


def _strings(data: bytes, separator: str, dialect: Dialect, roles: Roles) -> pl.DataFrame | None:
    try:
        rows = pl.read_csv(
            data, separator=separator, schema={str(i): pl.String for i in range(dialect.width)}
        )
    except pl.exceptions.PolarsError:
        return None
    if rows[:, max(roles.values())].has_nulls() and not _all_full(data, separator, rows):
        return None
    columns = {role: filled(rows.to_series(column)) for role, column in roles.items()}
    if separator != " " and b" " in data:
        columns |= {
            role: cells.str.strip_chars(" ")
            for role, cells in columns.items()
            if not role.startswith(VERBATIM)
        }
    if not has_role(roles, VERBATIM) and not next(iter(columns.values())).str.len_bytes().min():
        columns["filled"] = rows.select(pl.any_horizontal(pl.all().str.contains(r"\S"))).to_series()
    return pl.DataFrame(columns)


def _all_full(data: bytes, separator: str, rows: pl.DataFrame) -> bool:
    """Whether every row has all its fields. Polars gives null alike for an empty field and a missing one."""
    quoted = sum(cells.str.count_matches(separator, literal=True).sum() for cells in rows if b'"' in data)
    return data.count(separator.encode()) - quoted == (len(rows) + 1) * (rows.width - 1)


def _parsed_by_row(chunk: Chunk, dialect: Dialect, roles: Roles, context: ReadContext) -> pl.DataFrame:
    width, kept = dialect.width, []
    verbatim = has_role(roles, VERBATIM)
    needed = 1 + max(
        (i for role, i in roles.items() if not role.startswith(("time", "label", KEPT))), default=0
    )
    ends_in_text = dialect.separator == "\t" and roles.get("text") == width - 1
    for number, row in records(chunk, dialect.separator, dialect.quoting, verbatim=verbatim):
        if verbatim and not any(map(str.strip, row)):
            # A blank line is a row only where there is one column.
            kept += [(number, (row + [""] * width)[:width])] * (len(row) > 1 or width == 1)
            continue
        if ends_in_text and len(row) > width:
            row[width - 1 :] = [" ".join(row[width - 1 :])]
        if len(row) < needed or any(row[width:]):
            context.reject(number, f"the row has {counted(len(row), 'field')}, expected {width}")
        else:
            kept.append((number, row + [""] * (width - len(row))))
    columns = {role: pl.Series([row[i] for _, row in kept], dtype=pl.String) for role, i in roles.items()}
    if verbatim:
        columns |= {role: c.str.strip_chars(" ") for role, c in columns.items() if not role.startswith(KEPT)}
    return pl.DataFrame(columns | {"line": pl.Series([number for number, _ in kept], dtype=pl.Int64)})
