"""A corpus as plain data: what was counted, and what everything is called."""

from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import numpy as np

from plsa_cli.arrays import Array, Rows
from plsa_cli.corpus.sparse import Sparse
from plsa_cli.corpus.strings import Strings


@dataclass(frozen=True)
class Shard:
    """Consecutive documents, by document and by word. `index` numbers them from the shard's first."""

    documents: slice
    rows: Sparse
    index: Sparse


@dataclass(frozen=True)
class Counts:
    """Documents x words, cut into shards that each have an inverted index.

    Shard s holds documents bounds[s] to bounds[s + 1], and row s * n_words + w of `index` holds the
    postings of word w in it. The cells of every row are in order of column.
    """

    rows: Sparse
    bounds: Rows
    index: Sparse

    @property
    def n_documents(self) -> int:
        return len(self.rows)

    @property
    def n_words(self) -> int:
        return self.rows.n_columns

    def shards(self) -> list[Shard]:
        bounds, n = self.bounds[:].tolist(), self.n_words
        return [
            Shard(slice(first, end), self.rows.view(first, end), self.index.view(s * n, (s + 1) * n))
            for s, (first, end) in enumerate(pairwise(bounds))
        ]

    def postings(self, words: Array) -> Sparse:
        """A row for each of `words`: the documents that hold it, and its weight in each."""
        firsts = self.bounds[:-1]
        found = self.index.take((words[:, None] + np.arange(len(firsts)) * self.n_words).ravel())
        documents = found.columns[:] + np.repeat(np.tile(firsts, len(words)), found.lengths())
        starts = np.ascontiguousarray(found.starts[:: len(firsts)])
        return Sparse(starts, documents.astype(np.int32), found.weights, self.n_documents)


@dataclass(frozen=True)
class Corpus:
    """Everything that was read.

    The topics cover the first `n_documents` documents, which are in the order read, and the first
    `n_words` words, which are in order of falling frequency. The rest are kept for search and as seen
    items: pruned words, items that were all returned, and documents that hold only those.
    """

    counts: Counts
    documents: Strings
    words: Strings
    n_documents: int
    n_words: int
    # How many documents give each word some weight, and each document's whole weight.
    frequencies: Rows
    lengths: Rows
    # "text", "log" or "counts".
    kind: str = "counts"
    # The options that it was read with, so that later input is read the same way.
    reading: dict[str, Any] = field(default_factory=dict)
    titles: Strings | None = None
    excerpts: Strings | None = None
    # What a word of text is looked up by, where `words` has its commonest spelling.
    stems: Strings | None = None
    # An item's title, empty where it has none.
    labels: Strings | None = None
    # In a log with times: the latest for each cell of `counts.rows`, in seconds, NaN if unknown.
    times: Rows | None = None

    @property
    def document_noun(self) -> str:
        return "user" if self.kind == "log" else "document"

    @property
    def word_noun(self) -> str:
        return "item" if self.kind == "log" else "word"

    def shown_words(self, ids: Array) -> list[str]:
        """Words as a reader wants to see them: an item by its title where it has one."""
        words = self.words.take(ids)
        if self.labels is None:
            return words
        return [label or word for label, word in zip(self.labels.take(ids), words, strict=True)]
