"""Finding the names and words of one corpus in another."""

from __future__ import annotations

import numpy as np

from plsa_cli.corpus.corpus import Corpus, comparable_words
from plsa_cli.corpus.csr import CSR
from plsa_cli.corpus.derived import stacked
from plsa_cli.corpus.inverted import transposed
from plsa_cli.corpus.series import as_series
from plsa_cli.corpus.strings import Strings
from plsa_cli.runtime.arrays import Array
from plsa_cli.runtime.libraries import pl
from plsa_cli.runtime.workspace import Workspace


def match_names(names: Strings, known: Strings, last_again: bool = False) -> Array:
    """The id, or position, in `known` of each of `names`, or -1.

    If `known` repeats any name, the n-th occurrence of a name is matched with its n-th there. One that has no
    n-th gets -1 or, with `last_again`, the id of the name's last occurrence.
    """
    wanted = as_series(names).to_frame("name")
    available = as_series(known).to_frame("name").with_row_index("id")
    keys = ["name"]
    ids = pl.col("id")
    if available["name"].is_duplicated().any():
        occurrence = pl.int_range(pl.len()).over("name")
        wanted = wanted.with_columns(occurrence=occurrence)
        available = available.with_columns(occurrence=occurrence)
        keys.append("occurrence")
        if last_again:
            ids = ids.forward_fill().over("name")
    matched = wanted.join(available, on=keys, how="left", maintain_order="left")
    return matched.select(ids.cast(pl.Int64).fill_null(-1)).to_series().to_numpy()


def in_vocabulary_of(corpus: Corpus, known: Corpus, n_words: int, workspace: Workspace) -> CSR:
    """The rows of `corpus`, over the first `n_words` words of `known`. Other words are left out.

    Words match by stem if both corpora have stems. Each row is sorted by its new ids. Its old order depended
    on the frequencies of words in the other rows, which must not affect what is computed from it.
    """
    keys, known_keys = comparable_words(corpus, known)
    known_ids = known_keys.find(keys.tolist())

    def with_known_ids(part: CSR) -> CSR:
        words = known_ids[part.indices[:]].astype(np.int32)
        is_known = (words >= 0) & (words < n_words)
        unsorted = CSR(part.indptr, words, part.data, n_words).where(is_known)
        # Transposing twice sorts each row.
        return transposed(transposed(unsorted))

    return stacked((with_known_ids(part) for _, part in corpus.counts.rows.parts()), n_words, workspace)
