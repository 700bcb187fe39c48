"""What every reader is given, and what it gives back."""

import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from plsa_cli.arrays import Array
from plsa_cli.corpus.batch import Job
from plsa_cli.corpus.faults import Faults
from plsa_cli.corpus.numbering import Vocabulary
from plsa_cli.readers.options import ReadOptions

COMPRESSION_SUFFIXES = (".gz", ".bz2", ".xz")


@dataclass(frozen=True)
class Request:
    path: str
    options: ReadOptions
    faults: Faults
    ratings: bool = False
    # The kind of corpus that the caller expects, which settles a reading that could be either.
    kind: str | None = None
    # Options to fall back on where they fit the file: those that a model's corpus was read with.
    earlier: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Texts:
    """Some documents, not yet cut. A null name stands for the document's position."""

    names: pl.Series
    titles: pl.Series | None
    bodies: pl.Series
    files: str | list[str]
    lines: Array


@dataclass(frozen=True)
class Cells:
    """An input that holds words and weights. `how` completes "read FILE"."""

    how: str
    jobs: Iterable[Job]
    kind: str = "counts"
    # What the reader worked out, for later input that is too short to show it.
    found: dict[str, Any] = field(default_factory=dict)
    # The reader's own, if it numbers some words itself.
    vocabulary: Vocabulary = field(default_factory=Vocabulary)


@dataclass(frozen=True)
class Prose:
    """An input that holds text."""

    how: str
    jobs: Iterable[Callable[[], Texts]]
    kind: str = "text"


def unpacked(path: str) -> str:
    """A file's name without its compression suffix."""
    stem, suffix = os.path.splitext(path)
    return stem if suffix.lower() in COMPRESSION_SUFFIXES else path


def suffix_of(path: str) -> str:
    return os.path.splitext(unpacked(path))[1].lower()
