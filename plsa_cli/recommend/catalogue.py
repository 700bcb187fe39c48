"""The items on offer: their titles, and the files that say which may be recommended."""

import csv
from pathlib import Path

import numpy as np

from plsa_cli.arrays import Array
from plsa_cli.corpus.corpus import Corpus
from plsa_cli.errors import PlsaError, counted, listed, notes
from plsa_cli.files import read_lines

_SEPARATORS = "\t,;"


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
    """The modelled items that are in `exclude`, or are not in `only`."""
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
    return np.flatnonzero(is_barred[: corpus.n_words])


def _listed_items(corpus: Corpus, path: Path, encoding: str | None) -> Array:
    """A line is an id, or a row of a table whose first column is one."""
    lines = [line for _, line in read_lines(path, encoding)]
    ids = corpus.words.find(lines)
    for separator in _SEPARATORS:
        if len(missing := np.flatnonzero(ids < 0)):
            ids[missing] = corpus.words.find([_first_field(lines[i], separator) for i in missing])
    if unknown := [lines[i] for i in np.flatnonzero(ids < 0)]:
        n_lines = counted(len(unknown), "line")
        notes.warning(f"{path}: ignored {n_lines} with no known {corpus.word_noun}: {listed(unknown)}")
    return ids[ids >= 0]


def _first_field(line: str, separator: str) -> str:
    try:
        return next(csv.reader([line.strip()], delimiter=separator))[0].strip()
    except csv.Error:
        return line
