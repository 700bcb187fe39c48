"""Files with a word on each line: stop words, a user's dictionary, and a numbered corpus's vocabulary."""

from __future__ import annotations

import os
import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

import numpy as np

from plsa_cli.errors import PlsaError
from plsa_cli.io.source import COMPRESSION_SUFFIXES, unpacked
from plsa_cli.runtime.decoding import UndecodableError
from plsa_cli.runtime.libraries import pl
from plsa_cli.runtime.reading import read_lines

T = TypeVar("T")


def read_side_file(read: Callable[[str | None], T], path: str, encoding: str | None) -> T:
    """Read a word list or a catalogue, which often has another encoding than its corpus.

    `read` is tried with UTF-8 and then with the corpus's `encoding`. A pipe allows only the second try.
    """
    if encoding is not None and os.path.isfile(path):
        with suppress(UndecodableError):
            return read(None)
    return read(encoding)


def side_lines(source: str | list[str], encoding: str | None) -> list[tuple[int, str]]:
    """The numbered lines of a word list, which is a file or is in memory already."""
    if not isinstance(source, str):
        return list(enumerate(source, 1))
    return read_side_file(lambda tried: list(read_lines(source, tried)), source, encoding)


def vocabulary_beside(path: str) -> str | None:
    """Find a vocabulary beside the corpus: `kos.mm.vocab`, `kos.vocab`, `vocab.kos.txt` or `vocab.txt`."""
    if not Path(path).is_file():
        return None
    file = Path(unpacked(path))
    stem = file.stem.removeprefix("docword.")
    names = [f"{Path(path).name}.vocab", f"{file.name}.vocab", f"{stem}.vocab", f"vocab.{stem}.txt"]
    names += [re.sub("^docword", "vocab", file.name), "vocab.txt"]
    found = (file.with_name(name + packing) for name in names for packing in ("", *COMPRESSION_SUFFIXES))
    return next((str(f) for f in found if Path(unpacked(str(f))) != file and f.is_file()), None)


def read_vocabulary(path: str | list[str], encoding: str | None) -> pl.Series:
    """A word for each line. A blank line keeps its number, and is an error only if the corpus uses it."""
    lines = side_lines(path, encoding)
    if not lines:
        raise PlsaError(f"{path}: the vocabulary is empty; name another with --vocab")
    words = pl.Series([line for _, line in lines]).str.strip_chars()
    # BigARTM writes a word's modality after it.
    words = words.str.replace(r"[ \t]+@default_class$", "")
    places = np.array([number - 1 for number, _ in lines])
    return pl.Series([""] * lines[-1][0]).scatter(places, words)
