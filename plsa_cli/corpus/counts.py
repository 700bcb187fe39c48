"""The matrix of counts that topics are fitted to, by its rows and by its columns."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from plsa_cli.corpus.csr import CSR
from plsa_cli.runtime.arrays import Array, LazyArray


class Shard(NamedTuple):
    """A range of documents, as documents x words and as words x documents. Both number them from 0."""

    documents: slice
    rows: CSR
    inverted: CSR


class Counts(NamedTuple):
    """The documents x words matrix, split into shards that each have an inverted index.

    Shard s holds documents bounds[s] to bounds[s + 1]. Row s * n_words + w of `inverted` holds those of them
    that have word w, numbered from 0 within the shard. The non-zeros of every row are in order of column.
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
        shards = []
        for s, (first, end) in enumerate(pairwise(self.bounds[:].tolist())):
            inverted = self.inverted.view(s * self.n_words, (s + 1) * self.n_words)
            shards.append(
                Shard(documents=slice(first, end), rows=self.rows.view(first, end), inverted=inverted)
            )
        return shards

    def postings(self, words: Array) -> CSR:
        """`words` x all documents: the weight of each of those words in each document."""
        first_documents = self.bounds[:-1]
        n_shards = len(first_documents)
        # For each word in turn, its row in each shard.
        by_shard = self.inverted.take((words[:, None] + np.arange(n_shards) * self.n_words).ravel())
        shard_starts = np.repeat(np.tile(first_documents, len(words)), by_shard.lengths())
        documents = (by_shard.indices[:] + shard_starts).astype(np.int32)
        # Keeping every n-th offset joins a word's rows into one.
        indptr = np.ascontiguousarray(by_shard.indptr[::n_shards])
        return CSR(indptr, documents, by_shard.data, self.n_documents)
