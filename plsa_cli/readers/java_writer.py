"""Write counts in the Java format, so that reading them gives the same counts."""

import bz2
import gzip
import lzma
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import IO, Any

import numpy as np
import polars as pl

from plsa_cli.corpus.matching import as_series
from plsa_cli.corpus.sparse import Sparse
from plsa_cli.corpus.strings import Strings
from plsa_cli.files import naming_write_errors, write_atomically
from plsa_cli.readers.java import ENTRY_IN_NAME

_PART_CELLS = 1 << 18
# With no name or time in a gzip header, the same counts give the same bytes.
_COMPRESSORS: dict[str, Callable[[IO[bytes]], Any]] = {
    ".gz": lambda file: gzip.GzipFile("", "wb", 4, file, mtime=0),
    ".bz2": lambda file: bz2.BZ2File(file, "wb"),
    ".xz": lambda file: lzma.LZMAFile(file, "wb", preset=2),  # noqa: SIM115
}


@contextmanager
def open_output(path: Path) -> Iterator[IO[bytes]]:
    """A file that appears whole or not at all, compressed as its suffix says; `-` is standard output."""
    if str(path) == "-":
        with naming_write_errors(Path("standard output")):
            yield sys.stdout.buffer
            sys.stdout.buffer.flush()
        return
    with write_atomically(path) as file, _COMPRESSORS.get(path.suffix.lower(), nullcontext)(file) as packed:
        yield packed


def write_java(file: IO[bytes], names: Strings, words: Strings, rows: Sparse) -> None:
    """A line for each of `rows`. Cells of no weight are left out, and a space in a word becomes `_`."""
    heads = "\t" + _without_spaces(as_series(words)) + ":"
    for where, part in rows.parts(_PART_CELLS):
        owners, columns, weights = part.cells()
        live = weights != 0
        owners, columns, weights = owners[live], columns[live], weights[live]
        entries = heads.gather(columns) + _spelled(weights)
        lines = "\n" + _readable(as_series(names.part(where.start, where.stop)))
        # A name's place is before its entries, and after those of the rows above.
        order = np.argsort(np.concatenate([np.arange(len(part)), owners]), kind="stable")
        empty = np.bincount(owners, minlength=len(part)) == 0
        pieces = pl.concat([(lines + "\t").zip_with(pl.Series(empty), lines), entries]).gather(order)
        if len(pieces):
            file.write((pieces.str.join("").item()[1:] + "\n").encode())


def _spelled(weights: np.ndarray) -> pl.Series:
    """The fewest digits that read back as the same float32."""
    distinct, places = np.unique(weights, return_inverse=True)
    return pl.Series(distinct).cast(pl.String).str.strip_suffix(".0").gather(places)


def _without_spaces(words: pl.Series) -> pl.Series:
    """Where `a b` would become the word `a_b`, it gets a further `_` at its end."""
    spaced = words.str.contains(" ", literal=True)
    if not spaced.any():
        return words
    taken, changed = set(words.filter(~spaced)), []
    for word in words.filter(spaced):
        word = word.replace(" ", "_")
        while word in taken:
            word += "_"
        taken.add(word)
        changed.append(word)
    return words.clone().scatter(spaced.arg_true(), changed)


def _readable(names: pl.Series) -> pl.Series:
    """A name keeps its spaces, unless a reader would take part of it for an entry or find nothing."""
    unreadable = names.str.contains(ENTRY_IN_NAME) | names.str.contains(r"^\s|\s$")
    return names.str.replace_all(r"\s", "_").zip_with(unreadable, names).replace("", "_")
