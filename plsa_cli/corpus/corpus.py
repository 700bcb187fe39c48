"""A corpus as plain data: the counts, and what their rows and columns are called."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from plsa_cli.corpus.csr import CSR
from plsa_cli.corpus.dating import Period, true_period, written_period
from plsa_cli.corpus.events import Events
from plsa_cli.corpus.metadata import Column
from plsa_cli.corpus.strings import Strings
from plsa_cli.corpus.values import WEIGHTS, Weights
from plsa_cli.options import ReadOptions
from plsa_cli.runtime.arrays import Array, LazyArray, even_bounds


class Shard(NamedTuple):
    """A range of documents, as documents x words and as words x documents. Both number them from 0."""

    documents: slice
    rows: CSR
    inverted: CSR


class Counts(NamedTuple):
    """The documents x words matrix, split into shards that each have an inverted index.

    Shard s holds documents bounds[s] to bounds[s + 1], and row s * n_words + w of `inverted` holds the
    postings of word w in it. The non-zeros of every row are in order of column.
    """

    rows: CSR
    bounds: LazyArray
    inverted: CSR

    @property
    def n_documents(self) -> int:
        return len(self.rows)

    @property
    def n_words(self) -> int:
        return self.rows.n_columns

    def shards(self) -> list[Shard]:
        bounds, n = self.bounds[:].tolist(), self.n_words
        indexes = (self.inverted.view(s * n, (s + 1) * n) for s in range(len(bounds) - 1))
        return [Shard(slice(*span), self.rows.view(*span), next(indexes)) for span in pairwise(bounds)]

    def postings(self, words: Array) -> CSR:
        """`words` x all documents: the weight of each of those words in each document."""
        firsts = self.bounds[:-1]
        found = self.inverted.take((words[:, None] + np.arange(len(firsts)) * self.n_words).ravel())
        documents = found.indices[:] + np.repeat(np.tile(firsts, len(words)), found.lengths())
        indptr = np.ascontiguousarray(found.indptr[:: len(firsts)])
        return CSR(indptr, documents.astype(np.int32), found.data, self.n_documents)


class Passages(NamedTuple):
    """The parts of long documents, which the topics are fitted to in their place. They are not stored.

    `rows` is passages x the words of the topics. Document d has passages offsets[d] to offsets[d + 1].
    """

    rows: CSR
    offsets: Array
    weights: Array

    def pooled(self, p_z_given_p: LazyArray) -> Array:
        """p(z|d): the mean of each document's passages, by their weights."""
        p_z_given_d = np.empty((len(self.offsets) - 1, p_z_given_p.shape[1]), np.float32)
        for first, end in pairwise(even_bounds(self.offsets, 1 << 14)):
            offsets = self.offsets[first : end + 1]
            span = slice(offsets[0], offsets[-1])
            sums = np.add.reduceat(p_z_given_p[span] * self.weights[span, None], offsets[:-1] - offsets[0])
            p_z_given_d[first:end] = sums / sums.sum(axis=1, keepdims=True)
        return p_z_given_d


class Corpus(NamedTuple):
    """Everything that was read. In a log, a user is a document and an item is a word.

    The topics cover the first `n_documents` documents, which are in the order read, and the first
    `n_words` words, which are in order of falling frequency. The rest are kept for search and as seen
    items: pruned words, items that were all returned, and documents that hold only those.
    """

    counts: Counts
    documents: Strings
    words: Strings
    n_documents: int
    n_words: int
    # Each word's document frequency, and each document's total weight.
    frequencies: LazyArray
    lengths: LazyArray
    # "text", "log" or "counts".
    kind: str = "counts"
    values: Weights = WEIGHTS
    # The options that it was read with, so that later input is read the same way.
    reading: ReadOptions = ReadOptions()
    titles: Strings | None = None
    excerpts: Strings | None = None
    # What a word of text is looked up by, where `words` has its commonest spelling.
    stems: Strings | None = None
    # Each item's title, empty where it has none.
    labels: Strings | None = None
    # In a log with times: the latest for each non-zero of `counts.rows`, in seconds, NaN if unknown.
    times: LazyArray | None = None
    # The names of the documents that had no words at all, and so have no row.
    skipped: Strings | None = None
    # The spellings in the text that `words` lacks, and the stem of each, for when the stemmer has changed.
    spellings: Strings | None = None
    spelling_stems: Strings | None = None
    passages: Passages | None = None
    # The columns of `--metadata`, each with a value for every one of `documents`.
    metadata: dict[str, Column] | None = None
    # A log's rows, where `counts` and `times` do not show them all: it has times, and repeats or returns.
    events: Events | None = None

    def all_events(self) -> Events:
        """`events`, or else one for each non-zero, to which --weights has then been applied."""
        rows = self.counts.rows
        return self.events or Events(
            rows, np.broadcast_to(np.nan, rows.nnz) if self.times is None else self.times
        )

    def period(self) -> Period:
        """From a log's first row to its last. Earlier releases stored misdated rows, which do not count."""
        parts = [] if self.times is None else self.all_events().parts()
        times = (part.own_times() for part in parts)
        return written_period(times) if self.reading.trust_dates else true_period(times)

    def events_of(self, users: Array) -> list[Array]:
        """For each event of `users`: the user's place there, the item, the written weight and the time."""
        places, items, weights, times = self.all_events().take(users).coo()
        is_logarithm = self.events is None and self.reading.weights == "log"
        return [places, items, np.expm1(weights) if is_logarithm else weights, times]

    def given_unit(self) -> float | None:
        """The mean weight of a pair, if the user said what weights are worth, and not that all are alike."""
        if self.reading.weights == "binary" or not self.reading.any_of(("weights", "event_weights")):
            return None
        return None if self.values.are_explicit else float(self.lengths[:].sum() / self.frequencies[:].sum())

    def by_document(self, mixes: LazyArray) -> LazyArray:
        """p(z|d) for the documents, from that of the rows that were fitted."""
        return mixes if self.passages is None else self.passages.pooled(mixes)

    @property
    def document_noun(self) -> str:
        return "user" if self.kind == "log" else "document"

    @property
    def word_noun(self) -> str:
        return "item" if self.kind == "log" else "word"

    def shown_words(self, ids: Array) -> list[str]:
        """The words `ids` for display: an item is shown by its title where it has one."""
        pairs = zip(self.item_titles(ids), self.words.take(ids), strict=True)
        return [title or word for title, word in pairs]

    def item_titles(self, ids: Array) -> list[str]:
        """The title of each item. It is empty for one that has none, and for the id -1."""
        titles = [""] * len(ids) if self.labels is None else self.labels.take(np.maximum(ids, 0))
        return [title if i >= 0 else "" for i, title in zip(ids.tolist(), titles, strict=True)]

    def document_titles(self, ids: Array) -> list[str]:
        """The title of each document, or else its excerpt."""
        shown = [""] * len(ids)
        for strings in (self.titles, self.excerpts):
            if strings is not None:
                shown = [known or other for known, other in zip(shown, strings.take(ids), strict=True)]
        return shown
