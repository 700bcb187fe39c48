"""A text file that can be looked at and then read, even when it is a pipe."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice

import numpy as np
import polars as pl

from plsa_cli.arrays import Array
from plsa_cli.files import Chunk

SAMPLE_LINES = 1000
_SAMPLE_WIDTH = 2000
NUMBER = r"[-+]?(?:[0-9]++\.?[0-9]*+|\.[0-9]++)(?:[eE][-+]?[0-9]++)?"


class Source:
    """`head` is the first chunk that is not blank, and `sample` the start of its first lines."""

    def __init__(self, chunks: Iterable[Chunk]) -> None:
        cleaned = (Chunk(c.text.replace("\0", " "), c.first_line) if "\0" in c.text else c for c in chunks)
        self._rest = cleaned
        self.head = next((chunk for chunk in cleaned if not chunk.text.isspace()), Chunk("", 1))
        lines = (line for found in re.finditer(".+", self.head.text) if (line := found[0].lstrip()))
        self.sample = [_shortened(line) for line in islice(lines, SAMPLE_LINES)]

    def chunks(self, first_line: int = 1) -> Iterator[Chunk]:
        """All the chunks, once, from `first_line`, which is in the head or just after it."""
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
