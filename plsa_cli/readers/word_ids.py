"""The vocabulary file of a corpus that numbers its words."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import polars as pl

from plsa_cli.arrays import Array
from plsa_cli.corpus.batch import Job
from plsa_cli.errors import PlsaError, notes
from plsa_cli.readers.request import COMPRESSION_SUFFIXES, Cells, Request, unpacked
from plsa_cli.readers.side_files import side_lines


class WordIds:
    """Line i of the vocabulary is word number i, counted from `base`. Without one, a word is its number."""

    def __init__(self, request: Request) -> None:
        self.path = request.options.vocab or _beside(request.path)
        if self.path is None and os.path.isfile(earlier := request.earlier.get("found_vocab", "")):
            self.path = earlier
        self.words = None if self.path is None else _read(self.path, request.options.encoding)
        if self.path is None:
            notes.warning(
                f"{request.path}: no vocabulary was found, so words are numbers; name one with --vocab"
            )

    def cells(self, how: str, jobs: Iterable[Job], **found: int) -> Cells:
        if self.path is None:
            return Cells(how, jobs, found=found)
        place = {"found_vocab": os.path.abspath(self.path)}
        return Cells(f"{how} with the vocabulary {self.path}", jobs, found=found | place)

    def within(self, ids: Array, base: int) -> Array:
        return (ids >= base) & (self.words is None or ids - base < len(self.words))

    def range_text(self, base: int) -> str:
        if self.words is None:
            return f"a whole number from {base}"
        return f"one from {base} to {len(self.words) - 1 + base}, the words of {self.path}"

    def of(self, ids: Array, base: int) -> pl.Series:
        return pl.Series(ids).cast(pl.String) if self.words is None else self.words.gather(ids - base)


def whole_numbers(cells: pl.Series) -> Array:
    """-1 for what is not one."""
    return cells.cast(pl.Int64, strict=False).fill_null(-1).to_numpy()


def _beside(path: str) -> str | None:
    """`kos.mm.vocab` or `kos.vocab` for `kos.mm`, and `vocab.kos.txt` for that and for `docword.kos.txt`."""
    if not Path(path).is_file():
        return None
    file = Path(unpacked(path))
    stem = file.stem.removeprefix("docword.")
    names = [f"{Path(path).name}.vocab", f"{file.name}.vocab", f"{stem}.vocab", f"vocab.{stem}.txt"]
    names += [re.sub("^docword", "vocab", file.name), "vocab.txt"]
    found = (file.with_name(name + packing) for name in names for packing in ("", *COMPRESSION_SUFFIXES))
    return next((str(f) for f in found if Path(unpacked(str(f))) != file and f.is_file()), None)


def _read(path: str, encoding: str | None) -> pl.Series:
    """A blank line keeps its number, and is an error only if the corpus uses it."""
    lines = side_lines(path, encoding)
    if not lines:
        raise PlsaError(f"{path}: the vocabulary is empty; name another with --vocab")
    words = pl.Series([line for _, line in lines]).str.strip_chars()
    # BigARTM writes a word's modality after it.
    words = words.str.replace(r"[ \t]+@default_class$", "")
    places = np.array([number - 1 for number, _ in lines])
    return pl.Series([""] * lines[-1][0]).scatter(places, words)
