"""The types that readers take and return, and their shared helpers for lines and fields."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from typing import NamedTuple

import numpy as np

from plsa_cli.corpus.batch import ErrorPolicy, Job
from plsa_cli.corpus.values import WEIGHTS, Weights
from plsa_cli.corpus.vocabulary import Vocabulary
from plsa_cli.options import LOG_COLUMNS, ReadOptions
from plsa_cli.runtime.arrays import Array
from plsa_cli.runtime.libraries import pl
from plsa_cli.runtime.reading import Chunk

COMPRESSION_SUFFIXES = (".gz", ".bz2", ".xz")
SAMPLE_LINES = 1000
_SAMPLE_WIDTH = 2000
NUMBER = r"[-+]?(?:[0-9]++\.?[0-9]*+|\.[0-9]++)(?:[eE][-+]?[0-9]++)?"


class ReadContext(NamedTuple):
    # The file or folder or, for an object in memory, what messages call it.
    path: str
    options: ReadOptions
    errors: ErrorPolicy
    values: Weights = WEIGHTS
    # The kind of corpus that the caller expects, which decides between text and a log where both fit.
    kind: str | None = None
    # The options that a model's corpus was read with, to fall back on where they fit the input.
    defaults: ReadOptions = ReadOptions()

    def asks_for_log(self) -> bool:
        return self.values.are_explicit or self.options.format == "log" or self.options.any_of(LOG_COLUMNS)

    def reject(self, line: int, cause: str, count: int = 1, kind: str = "line") -> None:
        self.errors.reject(f"{self.path}:{line}", cause, count, kind=kind)


class TextBatch(NamedTuple):
    """Some documents, not yet tokenized. A null name stands for the document's position."""

    names: pl.Series
    titles: pl.Series | None
    bodies: pl.Series
    files: str | list[str]
    lines: Array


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
    # The `found_` options, which the reader worked out.
    found: ReadOptions = ReadOptions()
    # The reader's own vocabulary, if it numbers some words itself.
    vocabulary: Vocabulary | None = None


class Source:
    """A text file, even a pipe, whose start can be looked at before all of it is read.

    `head` is the first chunk that is not blank, and `sample` has the start of each of its first lines.
    """

    def __init__(self, chunks: Iterable[Chunk]) -> None:
        self._rest = (Chunk(c.text.replace("\0", " "), c.first_line) if "\0" in c.text else c for c in chunks)
        self.head = next((chunk for chunk in self._rest if not chunk.text.isspace()), Chunk("", 1))
        lines = (line for found in re.finditer(".+", self.head.text) if (line := found[0].lstrip()))
        self.sample = [_shortened(line) for line in islice(lines, SAMPLE_LINES)]

    def chunks(self, first_line: int = 1) -> Iterator[Chunk]:
        """The file from `first_line` on, which must be in the head or just after it. Call this once."""
        head = self.head
        if first_line > head.first_line:
            head = Chunk(head.text.split("\n", first_line - head.first_line)[-1], first_line)
        return chain([head] if head.text else [], self._rest)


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
