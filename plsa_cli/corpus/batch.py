"""What a reader hands to the builder, and how the builder is to treat it."""

from __future__ import annotations

import threading
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from plsa_cli.corpus.redating import Redate
from plsa_cli.corpus.values import WEIGHTS, Weights
from plsa_cli.errors import PlsaError
from plsa_cli.runtime.arrays import Array
from plsa_cli.runtime.libraries import pl

MAX_WORD_BYTES = 1 << 16
_MAX_WORDS = 200_000
_FEW_DOCUMENTS, _MANY_DOCUMENTS, _MANY_NNZ = 100, 500, 1_000_000


@dataclass(frozen=True)
class Batch:
    """Some entries of a corpus, each a word and its weight, as they are written in the file.

    With `lengths`, document i is the next lengths[i] entries, and `names` and `lines` have a value
    for each document; a null name stands for the document's position. Without, as in a log, they have one for
    each entry, and entries with the same name belong to one document wherever they stand.
    """

    names: pl.Series
    words: pl.Series
    # Text or numbers, null where an entry has none. None gives every entry a weight of 1.
    weights: pl.Series | None
    # For messages. `place` gives a line's file and number. A document's entries are on its line, unless
    # `entry_lines` says otherwise.
    place: Callable[[int], str]
    lines: Array
    lengths: Array | None = None
    entry_lines: Array | None = None
    # For each entry: its time in seconds, and its word's title.
    times: Array | None = None
    labels: pl.Series | None = None
    # Where events have types: each entry's, and any weight that it had before that of its type.
    typed: pl.DataFrame | None = None
    # For each document.
    titles: pl.Series | None = None
    excerpts: pl.Series | None = None


# Parses one chunk of the input, on any thread.
Job = Callable[[], Batch]


class ErrorPolicy:
    """Raises an error for invalid input or, with `skip_invalid`, counts it. Any thread may use it."""

    def __init__(self, skip_invalid: bool = False, *, can_skip: bool = True) -> None:
        self.skip_invalid = skip_invalid
        self._remedy = "fix the line or pass --skip-invalid" if can_skip else "fix the line"
        self.counts: Counter[str] = Counter()
        # The names of PDFs that have no text.
        self.scans: list[str] = []
        self._lock = threading.Lock()

    def reject(self, place: str, cause: str, count: int = 1, *, kind: str = "line") -> None:
        """Report that `count` lines or entries are invalid, the first of them at `place`."""
        if not self.skip_invalid:
            raise PlsaError(f"{place}: {cause}; {self._remedy}")
        self.count(kind, count)

    def count(self, kind: str, count: int) -> None:
        with self._lock:
            self.counts[kind] += count


class BuildOptions(NamedTuple):
    kind: str = "counts"
    values: Weights = WEIGHTS
    weighting: str = "raw"
    # Keep every document in its place, even one with no words, and prune nothing, as folding in needs.
    keep_empty: bool = False
    # Limits on the documents that use a word, each a share or a count. None is the default.
    min_df: float | None = None
    max_df: float | None = None
    max_words: int | None = None
    # For a matrix: its rows are named by their numbers, from 1 to this.
    n_rows: int | None = None
    # Leave out of the topics the words that only outsized documents have, such as a bot's items.
    distrusts_outsized: bool = False
    # For a log with times: mends those of misdated rows, as `redate_log` does.
    redate: Redate | None = None

    def kept_words(self, frequencies: Array, n_documents: int, topical: Array | None) -> Array:
        """A mask of the words that the topics use, given document frequencies in falling order.

        Only text, which has the mask `topical`, is pruned by default.
        """
        kept = frequencies > 0
        least, most, max_words = 1.0, float(n_documents), len(kept)
        if topical is not None:
            kept &= topical
            least, most = _default_limits(frequencies[kept], n_documents)
            max_words = _MAX_WORDS
        # Rounded, since 0.07 x 100 is a little over 7.
        if self.min_df is not None:
            least = round(self.min_df * n_documents, 6) if self.min_df < 1 else self.min_df
            most = most if least <= most else n_documents
        if self.max_df is not None:
            most = round(self.max_df * n_documents, 6) if self.max_df <= 1 else self.max_df
        kept &= (frequencies >= least) & (frequencies <= most)
        return kept & (np.cumsum(kept) <= (self.max_words or max_words))


def _default_limits(frequencies: Array, n_documents: int) -> tuple[float, float]:
    """The default `min_df` and `max_df` for text. One that would remove much of the corpus is not applied."""
    nnz = frequencies.sum()
    floors = [] if n_documents < _FEW_DOCUMENTS else [2] if nnz < _MANY_NNZ else [5, 2]
    least = next((floor for floor in floors if frequencies[frequencies < floor].sum() <= nnz / 4), 1)
    half = n_documents / 2
    trims_common = n_documents >= _MANY_DOCUMENTS and frequencies[frequencies > half].sum() <= nnz / 5
    return least, half if trims_common else n_documents
