"""Carry documents and words from one corpus to another by name."""

import numpy as np
import polars as pl

from plsa_cli.arrays import Array, blocks
from plsa_cli.corpus.corpus import Corpus
from plsa_cli.corpus.inverted import inverted, joined
from plsa_cli.corpus.sparse import Sparse
from plsa_cli.corpus.strings import Strings
from plsa_cli.workspace import Workspace


def matched(names: Strings, known: Strings) -> Array:
    """The id in `known` of each of `names`, or -1. The second of a repeated name meets the second."""
    new, old = (as_series(strings).to_frame("name").with_row_index() for strings in (names, known))
    keys = ["name"]
    if old["name"].is_duplicated().any():
        turn = pl.int_range(pl.len()).over("name").alias("turn")
        new, old, keys = new.with_columns(turn), old.with_columns(turn), ["name", "turn"]
    met = new.join(old, on=keys, how="left", maintain_order="left")
    return met["index_right"].cast(pl.Int64).fill_null(-1).to_numpy()


def matched_words(corpus: Corpus, known: Corpus) -> Array:
    """The id in `known` of each word of `corpus`, or -1: by stem where both have stems."""
    if corpus.stems is not None and known.stems is not None:
        return matched(corpus.stems, known.stems)
    return matched(corpus.words, known.words)


def in_words_of(corpus: Corpus, known: Corpus, n_words: int, workspace: Workspace) -> Sparse:
    """The rows of `corpus` over the first `n_words` words of `known`. Other words are left out.

    Cells are put in order of their new id, so that a row does not depend on the rows beside it.
    """
    ids = matched_words(corpus, known)

    def moved(part: Sparse) -> Sparse:
        rows, words, weights = part.cells()
        words = ids[words]
        kept = (words >= 0) & (words < n_words)
        return inverted(
            inverted(Sparse.of_cells(rows[kept], words[kept], weights[kept], (len(part), n_words)))
        )

    return joined((moved(part) for _, part in corpus.counts.rows.parts()), n_words, workspace)


def as_series(strings: Strings) -> pl.Series:
    parts = blocks(len(strings), size=1 << 16)
    pieces = [pl.Series(strings.tolist(part.start, part.stop), dtype=pl.String) for part in parts]
    return pl.concat(pieces or [pl.Series(np.empty(0, str))])
