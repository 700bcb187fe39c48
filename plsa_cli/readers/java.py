"""The Java program's two corpus forms: a file of `name word:weight ...`, or a folder of `word weight`."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import polars as pl

from plsa_cli.corpus.batch import Batch
from plsa_cli.files import Chunk, read_lines

_NUMBER_CHARACTERS = "0123456789.eE+-"
_ENTRY = r"[^ \t]:[-+]?\.?[0-9][0-9.eE+-]*( |$)"
_FOLDER_BATCH_LINES = 1 << 17


def read_file(chunks: Iterable[Chunk], file: str) -> Iterator[Batch]:
    for chunk in chunks:
        lines = pl.Series([chunk.text.replace("\0", " ")]).str.split("\n").explode().str.strip_chars(" \t")
        numbers = np.flatnonzero((lines != "").to_numpy())
        if len(numbers):
            names, rests = _names_and_rests(lines.gather(numbers))
            entries, lengths = fields_of(rests)
            words, weights = split_entries(entries)
            yield Batch(names, words, weights, file, numbers + chunk.first_line, lengths)


def read_folder(files: Iterable[Path], encoding: str | None) -> Iterator[Batch]:
    group: list[tuple[Path, list[tuple[int, str]]]] = []
    size = 0
    for file in files:
        group.append((file, list(read_lines(file, encoding))))
        size += len(group[-1][1]) + 1
        if size >= _FOLDER_BATCH_LINES:
            yield _folder_batch(group)
            group, size = [], 0
    if group:
        yield _folder_batch(group)


def fields_of(lines: pl.Series) -> tuple[pl.Series, np.ndarray]:
    """The fields of all `lines`, split on any tabs or spaces, and how many each line has."""
    split = lines.str.replace_all("\t", " ", literal=True).str.split(" ")
    fields, lengths = split.explode(), split.list.len().to_numpy().astype(np.int64)
    blank = (fields == "").to_numpy()
    if not blank.any():
        return fields, lengths
    return fields.filter(~blank), lengths - np.add.reduceat(blank, np.cumsum(lengths) - lengths, dtype=int)


def split_entries(entries: pl.Series) -> tuple[pl.Series, pl.Series]:
    """`word:weight` at the last colon. The weight is null where there is no colon."""
    heads = entries.str.strip_chars_end(_NUMBER_CHARACTERS)
    if heads.str.ends_with(":").all():
        return heads.str.strip_suffix(":"), entries.str.strip_prefix(heads)
    parts = entries.str.extract_groups("(?s)^(.*):([^:]*)$").struct.unnest()
    return parts["1"].fill_null(entries), parts["2"]


def _names_and_rests(lines: pl.Series) -> tuple[pl.Series, pl.Series]:
    """A name ends at the first tab, or at the first space if no tab follows or an entry comes first."""
    at_tab = lines.str.splitn("\t", 2).struct.unnest()
    heads, tails = at_tab.to_series(0), at_tab.to_series(1)
    after_space = heads.str.splitn(" ", 2).struct.unnest().to_series(1)
    by_space = (after_space.is_not_null() & (tails.is_null() | after_space.str.contains(_ENTRY))).fill_null(
        False
    )
    if not by_space.any():
        return heads.str.strip_chars_end(" "), tails.fill_null("")
    at_space = lines.str.splitn(" ", 2).struct.unnest()
    names = at_space.to_series(0).zip_with(by_space, heads.str.strip_chars_end(" "))
    return names, at_space.to_series(1).zip_with(by_space, tails).fill_null("")


def _folder_batch(group: list[tuple[Path, list[tuple[int, str]]]]) -> Batch:
    lines = pl.Series([line for _, numbered in group for _, line in numbered], dtype=pl.String)
    parts = lines.str.replace_all("[\t\0]", " ").str.strip_chars(" ").str.splitn(" ", 2).struct.unnest()
    return Batch(
        names=pl.Series([file.name for file, _ in group]),
        words=parts.to_series(0),
        weights=parts.to_series(1).str.strip_chars_start(" "),
        files=[str(file) for file, _ in group],
        lines=np.ones(len(group), np.int64),
        lengths=np.array([len(numbered) for _, numbered in group]),
        cell_lines=np.array([number for _, numbered in group for number, _ in numbered]),
    )
