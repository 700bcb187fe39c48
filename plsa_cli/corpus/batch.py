"""What a reader hands to the builder."""

from collections.abc import Callable
from dataclasses import dataclass

import polars as pl

from plsa_cli.arrays import Array


@dataclass(frozen=True)
class Batch:
    """Some cells of a corpus, as written in the file.

    With `lengths`, document i is the next lengths[i] cells, and `names`, `lines` and `files` have an
    entry for each document; a null name stands for the document's position. Without, as in a log, they
    have one for each cell, and cells with the same name belong to one document wherever they stand.
    """

    names: pl.Series
    words: pl.Series
    # Text or numbers, null where an entry has none. None gives every cell a weight of 1.
    weights: pl.Series | None
    # For messages. A document's cells are on its line, unless `cell_lines` says otherwise.
    files: str | list[str]
    lines: Array
    lengths: Array | None = None
    cell_lines: Array | None = None
    # For each cell: seconds, and its word's title.
    times: Array | None = None
    labels: pl.Series | None = None
    # For each document.
    titles: pl.Series | None = None
    excerpts: pl.Series | None = None


# Parses one piece of the input, on any thread.
Job = Callable[[], Batch]
