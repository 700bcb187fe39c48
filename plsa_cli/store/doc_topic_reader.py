"""Reading a `doc_topic.N` file: text with a line for each document, its name and its p(z|d) at iteration N.

plsa writes such files, and so does the Java program that it replaces.
"""

from __future__ import annotations

import re
from itertools import compress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from plsa_cli.corpus.strings import Strings
from plsa_cli.errors import PlsaError, counted, listed, logger, plain, quoted
from plsa_cli.runtime.arrays import Array
from plsa_cli.runtime.libraries import pl
from plsa_cli.runtime.reading import Chunk, read_chunks

# numpy parses short numbers quickly. Java writes 17 digits, for which polars is quicker. So polars gets the
# numbers that take over this many characters each.
_LONG_NUMBER = 16
# But it gets them only in a chunk of over this many characters, which repays the time to import it.
_LONG_CHUNK = 1 << 20
# NaN, or a number that is not negative and is far from overflowing float32.
_PROBABILITY = re.compile(r" *(nan|\+?(\d{1,9}\.?\d*|\.\d+)(e(-\d+|\+?0*\d))?) *", re.IGNORECASE)


class _Rows(NamedTuple):
    """Lines of a `doc_topic` file: each one's name, and its numbers as a row of a matrix."""

    names: list[str]
    p_z_given_d: Array


def latest_doc_topic(folder: Path) -> Path | None:
    """The folder's `doc_topic.N` that was modified last or, of several such, the highest-numbered."""

    def recency(path: Path) -> tuple[int, int]:
        return path.stat().st_mtime_ns, int(path.suffix.removeprefix("."))

    paths = [path for path in folder.glob("doc_topic.*") if re.fullmatch(r"\.[0-9]+", path.suffix)]
    return max(paths, key=recency, default=None)


def read_doc_topic(path: Path, encoding: str | None = None) -> tuple[Strings, Array]:
    """The names, and p(z|d) as documents x topics.

    Rows with NaN, which the Java program may write, are left out. Control characters in names become spaces.
    """
    names: list[str] = []
    matrices: list[Array] = []
    n_topics = None
    for chunk in read_chunks(path, encoding):
        first_line = re.search(r"\S.*", chunk.text)
        if first_line is None:
            continue
        _, first_numbers = _name_and_numbers(first_line[0])
        if n_topics is None:
            n_topics = first_numbers.count("\t") + 1
        has_long_numbers = len(first_numbers) > _LONG_NUMBER * n_topics
        rows = _parse_chunk(chunk, n_topics, has_long_numbers)
        if rows is None:
            raise _first_error(path, chunk, n_topics)
        names += rows.names
        matrices.append(rows.p_z_given_d)
    if not names:
        raise PlsaError(f"{path}: the file is empty; name a doc_topic file")
    rows = _without_nan_rows(_Rows(names, np.concatenate(matrices)), path)
    return Strings.of(rows.names), rows.p_z_given_d


def _without_nan_rows(rows: _Rows, path: Path) -> _Rows:
    has_nan = np.asarray(np.isnan(rows.p_z_given_d).any(axis=1))
    if not has_nan.any():
        return rows
    if has_nan.all():
        raise PlsaError(f"{path}: every row is NaN; train again with `plsa train`")
    skipped = list(compress(rows.names, has_nan))
    logger.warning(f"{path}: skipped {counted(len(skipped), 'row')} of NaN: {listed(skipped)}")
    return _Rows(list(compress(rows.names, ~has_nan)), rows.p_z_given_d[~has_nan])


def _name_and_numbers(line: str) -> tuple[str, str]:
    """A line's name, and its numbers with tabs between them. A line that has no tab is split at spaces."""
    name, tab, numbers = line.rstrip().partition("\t")
    if tab:
        return name, numbers
    name, *fields = line.split()
    return name, "\t".join(fields)


def _parse_chunk(chunk: Chunk, n_topics: int, has_long_numbers: bool) -> _Rows | None:
    """None unless each line that is not blank has a name and `n_topics` probabilities."""
    rows = None
    if has_long_numbers and len(chunk.text) > _LONG_CHUNK:
        rows = _parse_with_polars(chunk, n_topics)
    if rows is None:
        rows = _parse_with_numpy(chunk)
    if rows is None:
        return None
    matrix = rows.p_z_given_d
    if matrix.shape[1] != n_topics or np.isinf(matrix).any() or (matrix < 0).any():
        return None
    return rows


def _parse_with_numpy(chunk: Chunk) -> _Rows | None:
    """None unless each line that is not blank has a name and as many numbers as the others."""
    lines = (line for line in chunk.text.split("\n") if line and not line.isspace())
    names, numbers = zip(*map(_name_and_numbers, lines), strict=True)
    if not all(numbers):
        return None
    try:
        matrix = np.loadtxt(numbers, np.float32, delimiter="\t", comments=None, ndmin=2)
    except ValueError:
        return None
    return _Rows(list(map(plain, names)), matrix)


def _parse_with_polars(chunk: Chunk, n_topics: int) -> _Rows | None:
    """None unless every line is exactly as the Java program writes it."""
    schema = {"name": pl.String} | {str(topic): pl.Float32 for topic in range(n_topics)}
    try:
        frame = pl.read_csv(
            chunk.text.encode(), has_header=False, separator="\t", quote_char=None, schema=schema
        )
    except pl.exceptions.PolarsError:
        return None
    if any(column.has_nulls() for column in frame.get_columns()):
        return None
    names, *topics = frame.get_columns()
    matrix = np.column_stack([topic.to_numpy() for topic in topics])
    return _Rows(list(map(plain, names.to_list())), matrix)


def _first_error(path: Path, chunk: Chunk, n_topics: int) -> PlsaError:
    """The error that names the first faulty line of a chunk which could not be parsed."""
    remedy = "name a doc_topic file, whose lines are a name and its probabilities, separated by tabs"
    for line_number, line in chunk.lines():
        if not line.strip():
            continue
        place = f"{path}:{line_number}"
        _, numbers = _name_and_numbers(line)
        if not numbers:
            return PlsaError(f"{place}: the line has no tab and numbers; {remedy}")
        fields = numbers.split("\t")
        for field in fields:
            if not _PROBABILITY.fullmatch(field):
                return PlsaError(f"{place}: {quoted(field)} is not a probability; {remedy}")
        if len(fields) != n_topics:
            widths = f"{counted(len(fields), 'number')}, and the first has {n_topics}"
            return PlsaError(f"{place}: the line has {widths}; the file may be truncated, so write it again")
    return PlsaError(f"{path}:{chunk.first_line}: the lines from here on cannot be read; {remedy}")
