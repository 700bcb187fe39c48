"""The types that readers take and return, and their shared helpers for lines and fields."""

from __future__ import annotations

import os
import re
import shlex
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import accumulate, chain, islice
from typing import Any, NamedTuple

import numpy as np

from plsa_cli.corpus.batch import Job
from plsa_cli.corpus.invalid import ErrorPolicy
from plsa_cli.corpus.reading import FoundLayout, Reading
from plsa_cli.corpus.values import WEIGHTS, Weights
from plsa_cli.corpus.vocabulary import Vocabulary
from plsa_cli.errors import PlsaError
from plsa_cli.io.names import simplified
from plsa_cli.options.declaration import flag
from plsa_cli.options.reading import LOG_COLUMNS, TEXT_COLUMNS, Files, LogOptions, ReadOptions
from plsa_cli.runtime.arrays import Array
from plsa_cli.runtime.libraries import pl
from plsa_cli.runtime.reading import Chunk, Stream, decoded_chunks

COMPRESSION_SUFFIXES = (".gz", ".bz2", ".xz")
SAMPLE_LINES = 1000
_SAMPLE_WIDTH = 2000
NUMBER = r"[-+]?(?:[0-9]++\.?[0-9]*+|\.[0-9]++)(?:[eE][-+]?[0-9]++)?"


# How databases, R and pandas write a missing value.
MISSING = "", "\\N", "NULL", "NA", "NaN", "N/A", "#N/A", "<NA>"
# An item may well be called NA, which is a country's code.
MISSING_ITEM = MISSING[:3]
# One way to read a file, in words, and the options that choose it.
WayToRead = tuple[str, Mapping[str, Any]]


class UnclearError(PlsaError):
    """A file can be read in several ways. The message gives the options for each, ready to paste."""

    def __init__(self, path: str, cause: str, readings: Sequence[WayToRead]) -> None:
        advice = (f"for {what}, pass `{_spelled(options)}`" for what, options in readings)
        super().__init__("; ".join([f"{path}: {cause}", *advice]))


class Places:
    """Says in which file, and where in it, a line is. Line numbers run on through files that are joined."""

    def __init__(self, path: str) -> None:
        # For each file: its path, its first line as numbered here, and as numbered in the file.
        self._paths, self._firsts, self._own_firsts = [path], [1], [1]
        self._later: Callable[[], None] | None = None
        self._completing = threading.Lock()

    def __call__(self, line: int) -> str:
        owner = int(self.owners(np.array([line]))[0])
        return f"{self._paths[owner]}:{line - self._firsts[owner] + self._own_firsts[owner]}"

    def add(self, path: str, first: int, own_first: int = 1) -> None:
        self._paths.append(path)
        self._own_firsts.append(own_first)
        self._firsts.append(first)

    def add_later(self, paths: list[str], lengths: Callable[[], list[int]]) -> None:
        """Add all but the first of `paths`, whose `lengths` are worked out only if they are needed."""

        def add_all() -> None:
            for path, before in zip(paths[1:], accumulate(lengths()), strict=False):
                self.add(path, before + 1)

        self._later = add_all if paths[1:] else None

    def owners(self, lines: Array) -> Array:
        """The number of each line's file, from 0."""
        with self._completing:
            if self._later:
                self._later()
                self._later = None
        return np.maximum(np.searchsorted(self._firsts[:], lines, "right") - 1, 0)


class ReadContext(NamedTuple):
    # The file or folder or, for an object in memory, what messages call it.
    path: str
    place: Places
    options: ReadOptions
    errors: ErrorPolicy
    values: Weights = WEIGHTS
    # The kind of corpus that the caller expects, which decides between text and a log where both fit.
    kind: str | None = None
    # How a model's corpus was read, if this is new input for it. That holds where it fits the input.
    trained: Reading = Reading()
    # For a warm start: the header that the columns of `options` were named in. It is empty if there was none.
    inherited_header: list[str] | None = None
    # The header of the corpus's first table, if this file follows one.
    header: list[str] | None = None
    # Whether a blank line of text is a document, so that results stay in line with the file.
    keeps_blank_lines: bool = False
    # The threads that may unpack the next files.
    n_threads: int = 1

    @property
    def defaults(self) -> ReadOptions:
        """The options to fall back on."""
        return self.trained.options

    def at(self, path: str) -> ReadContext:
        return ReadContext(path, Places(path), *self[2:])

    def asks_for_log(self) -> bool:
        has_log_format = self.options.format in ("log", "baskets", "user-baskets")
        is_asked = has_log_format or self.options.any_of(LogOptions.fields)
        return is_asked or self.values.are_explicit

    def column_names(self) -> set[str]:
        """The names by which a header is known, beyond the usual ones, each `simplified`."""
        given = (
            getattr(self.options, role) or getattr(self.defaults, role)
            for role in (*TEXT_COLUMNS, *LOG_COLUMNS)
        )
        names = [name for value in given if value for name in ([value] if isinstance(value, str) else value)]
        return {
            simplified(n)
            for n in names + (self.header or [])
            if n and not n.isdigit() and n.lower() != "none"
        }

    def reject(self, line: int, cause: str, count: int = 1, kind: str = "line") -> None:
        self.errors.reject(self.place(line), cause, count, kind=kind)


class Document(NamedTuple):
    """A file of a folder, or a message."""

    name: str
    path: str
    text: str
    title: str = ""


class TextBatch(NamedTuple):
    """Some documents, not yet tokenized. A null name stands for the document's position."""

    names: pl.Series
    titles: pl.Series | None
    bodies: pl.Series


class TextInput(NamedTuple):
    """An input that holds text. `how` completes the message "read FILE ..."."""

    how: str
    jobs: Iterable[Callable[[], TextBatch]]
    kind: str = "text"


class CountInput(NamedTuple):
    """An input that holds words and their weights. `how` completes the message "read FILE ..."."""

    how: str
    jobs: Iterable[Job]
    kind: str = "counts"
    layout: FoundLayout = FoundLayout()
    # The reader's own vocabulary, if it numbers some words itself.
    vocabulary: Vocabulary | None = None
    # For a matrix, whose documents are named by their numbers from 1: how many it declares.
    n_rows: int | None = None
    # Called once all the jobs have run. It may raise.
    finish: Callable[[], None] = lambda: None
    # Whether a row is one word of a document, as in a log, and not the whole document.
    has_row_per_word: bool = False


class Source:
    """A text file, even a pipe, whose start can be looked at before all of it is read.

    `head` is the first chunk that is not blank, and `sample` has the start of each of its first lines.
    """

    def __init__(self, chunks: Iterable[Chunk]) -> None:
        self._rest = (Chunk(c.text.replace("\0", " "), c.first_line) if "\0" in c.text else c for c in chunks)
        self._is_whole = False
        self.head = next((chunk for chunk in self._rest if not chunk.text.isspace()), Chunk("", 1))

    @classmethod
    def of(cls, stream: Stream, encoding: str | None) -> Source:
        source = cls(decoded_chunks(stream, encoding))
        source._is_whole = stream.is_whole
        return source

    @cached_property
    def sample(self) -> list[str]:
        lines = (line for found in re.finditer(".+", self.head.text) if (line := found[0].lstrip()))
        return [_shortened(line) for line in islice(lines, SAMPLE_LINES)]

    def is_whole(self) -> bool:
        """Whether `head` is known to be all of it."""
        return self._is_whole

    def chunks(self, first_line: int = 1) -> Iterator[Chunk]:
        """The file from `first_line` on, which must be in the head or just after it. Call this once."""
        head = self.head
        if first_line > head.first_line:
            head = Chunk(head.text.split("\n", first_line - head.first_line)[-1], first_line)
        return chain([head] if head.text else [], self._rest)


def paths_of(data: Any) -> list[str]:
    """The paths that `data` is, if any: one, or a list of `Path`s. A string in a plain list is text."""
    if isinstance(data, str | os.PathLike):
        return [os.fspath(data)]
    if not isinstance(data, list | tuple) or not data:
        return []
    are_paths = isinstance(data, Files) or all(isinstance(value, os.PathLike) for value in data)
    return list(map(os.fspath, data)) if are_paths else []


def is_frame(data: Any) -> bool:
    return type(data).__name__ == "LazyFrame" or hasattr(data, "columns")


def name_of(data: Any) -> str:
    """What messages call an input."""
    first, *more = paths_of(data) or ["<data>"]
    return f"{first} and {len(more):,} more" if more else first


def basket_readings(rows: list[list[str]]) -> list[WayToRead]:
    """The ways to read rows of many items, the likelier first. Users would not come again, least as items."""
    firsts, items = [row[0] for row in rows], {cell for row in rows for cell in row[1:]}
    plain: WayToRead = "a basket of items on each line", {"format": "baskets"}
    with_users: WayToRead = "a user and then that user's items", {"format": "user-baskets"}
    are_items = not items.isdisjoint(firsts) and not all(map(str.isdigit, firsts))
    return [plain] if are_items else [with_users, plain]


def filled_lines(chunk: Chunk) -> tuple[pl.Series, Array]:
    """The lines that are not blank, and their numbers."""
    lines = pl.Series([chunk.text]).str.split("\n").explode()
    places = np.flatnonzero(lines.str.contains(r"\S").to_numpy())
    return lines.gather(places), places + chunk.first_line


def fields_of(lines: pl.Series) -> tuple[pl.Series, Array]:
    """The fields of all `lines`, split on any tabs or spaces, and how many each line has."""
    split = lines.str.replace_all("\t", " ", literal=True).str.split(" ")
    fields, lengths = split.explode(), split.list.len().to_numpy().astype(np.int64)
    blank = (fields == "").to_numpy()
    if not blank.any():
        return fields, lengths
    return fields.filter(~blank), lengths - np.add.reduceat(blank, np.cumsum(lengths) - lengths, dtype=int)


def is_number(text: str) -> bool:
    return re.fullmatch(NUMBER, text.replace(",", ".")) is not None


def _spelled(options: Mapping[str, Any]) -> str:
    pairs = (
        (name, one)
        for name, value in options.items()
        for one in ([value] if isinstance(value, str) else value)
    )
    return " ".join(f"{flag(name)} {shlex.quote(value)}" for name, value in pairs)


def _shortened(line: str) -> str:
    return line.rstrip(" ") if len(line) <= _SAMPLE_WIDTH else line[:_SAMPLE_WIDTH].rsplit(None, 1)[0]


def unpacked(path: str) -> str:
    """A file's name without its compression suffix."""
    stem, suffix = os.path.splitext(path)
    return stem if suffix.lower() in COMPRESSION_SUFFIXES else path


def suffix_of(path: str) -> str:
    return os.path.splitext(unpacked(path))[1].lower()


def unnamed(count: int) -> pl.Series:
    return pl.Series(dtype=pl.String).extend_constant(None, count)
