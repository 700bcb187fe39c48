"""The items on offer: their titles, and the files that say which may be recommended."""

import csv
from pathlib import Path

import numpy as np

from plsa_cli.arrays import Array
from plsa_cli.corpus.corpus import Corpus
from plsa_cli.errors import PlsaError, counted, listed, notes
from plsa_cli.files import read_lines
from plsa_cli.readers.column_names import likeliest

_SEPARATORS = "\t,;"
# The later ranks of names for an item column are such as "title", which stand beside a column of ids.
_ID_RANKS = 4


def item_titles(corpus: Corpus, ids: Array) -> list[str]:
    """Empty for an item that has none, or is unknown (-1)."""
    if corpus.labels is None:
        return [""] * len(ids)
    return [
        title if i >= 0 else "" for i, title in zip(ids, corpus.labels.take(np.maximum(ids, 0)), strict=True)
    ]


def barred_items(
    corpus: Corpus, exclude: Path | None, only: Path | None, encoding: str | None
) -> Array | None:
    """For each modelled item, whether it is in `exclude` or is not in `only`."""
    if exclude is None and only is None:
        return None
    is_barred = np.full(len(corpus.words), only is not None)
    if only is not None:
        is_barred[_listed_items(corpus, only, encoding)] = False
        if is_barred[: corpus.n_words].all():
            raise PlsaError(
                f"{only}: it names no {corpus.word_noun} that the model can recommend; "
                "write one id a line, spelled as in the training data"
            )
    if exclude is not None:
        is_barred[_listed_items(corpus, exclude, encoding)] = True
    return is_barred[: corpus.n_words]


def _listed_items(corpus: Corpus, path: Path, encoding: str | None) -> Array:
    """A line is an id, or a row of a table: its id is under a header such as item_id, or else first."""
    lines = _item_column(corpus, [line for _, line in read_lines(path, encoding)])
    ids = corpus.words.find(lines)
    for separator in _SEPARATORS:
        if len(missing := np.flatnonzero(ids < 0)):
            ids[missing] = corpus.words.find([_fields(lines[i].strip(), separator)[0] for i in missing])
    if unknown := [lines[i] for i in np.flatnonzero(ids < 0)]:
        n_lines = counted(len(unknown), "line")
        notes.warning(f"{path}: ignored {n_lines} with no known {corpus.word_noun}: {listed(unknown)}")
    return ids[ids >= 0]


def _item_column(corpus: Corpus, lines: list[str]) -> list[str]:
    """The values under a header that names the items, or the lines as they are if there is none."""
    for separator in _SEPARATORS if lines else "":
        header = _fields(lines[0], separator)
        rank, columns = likeliest("item", header, set())
        if rank < _ID_RANKS and corpus.words.find(header[:1])[0] < 0:
            rows = (_fields(line, separator) for line in lines[1:])
            return [row[columns[0]] for row in rows if len(row) > columns[0] and row[columns[0]]]
    return lines


def _fields(line: str, separator: str) -> list[str]:
    try:
        return [field.strip() for field in next(csv.reader([line], delimiter=separator))] or [line]
    except csv.Error:
        return [line]
