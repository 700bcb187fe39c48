"""The two ways to see a document as a vector: over the ensemble's topics, and over the words."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise

import numpy as np

from plsa_cli import TYPE_CHECKING
from plsa_cli.corpus.corpus import Corpus
from plsa_cli.corpus.csr import CSR
from plsa_cli.model import Model
from plsa_cli.query.products import dense_product
from plsa_cli.query.topics import senses
from plsa_cli.runtime.arrays import Array, LazyArray, blocks, even_bounds, offsets_of

if TYPE_CHECKING:
    from plsa_cli.runtime.workspace import Workspace

BM25_K1, BM25_B = 1.2, 0.75
# From the documents, words and weights of some non-zeros to their values in a vector.
Weigher = Callable[[Array, Array, Array], Array]


class TopicVectors:
    """Unit vectors over the topics of all members. A dot product is the members' mean cosine of two mixes.

    Each of `mixes` gives some rows' mixes under one member, rows x topics. With `rooted` their square roots
    are taken, which lets the weaker topics count. The vectors are computed when needed, until `keep`.
    """

    def __init__(self, n_rows: int, mixes: Sequence[Callable[[Array | slice], Array]], rooted: bool) -> None:
        self.n_rows, self._mixes, self._rooted = n_rows, mixes, rooted
        self.width = sum(mix(slice(0, 1)).shape[1] for mix in mixes)
        self._kept: Array | None = None

    @classmethod
    def of_matrix(cls, p_z_given_d: LazyArray) -> TopicVectors:
        return cls(len(p_z_given_d), [p_z_given_d.__getitem__], rooted=False)

    @classmethod
    def of_documents(cls, model: Model, rooted: bool = False) -> TopicVectors:
        """An `auto` model's are always rooted. Otherwise the dot product is the Java program's cosine."""
        mixes = [member.p_z_given_d.__getitem__ for member in model.members]
        return cls(model.corpus.n_documents, mixes, rooted or model.settings.auto)

    @classmethod
    def of_words(cls, model: Model) -> TopicVectors:
        return cls(model.corpus.n_words, [partial(senses, member) for member in model.members], rooted=True)

    def keep(self, workspace: Workspace) -> Array:
        """Compute all the vectors once, for many queries, and return them: rows x `width`."""
        if self._kept is None:
            self._kept = self.of_rows(np.arange(self.n_rows), workspace)
        return self._kept

    def of_rows(self, rows: Array, workspace: Workspace) -> Array:
        """As `take` for sorted `rows`, within the memory budget."""
        vectors = workspace.zeros((len(rows), self.width), np.float32, hot=True)
        for part in blocks(len(rows), self.width, 1 << 17):
            vectors[part] = self.take(part if len(rows) == self.n_rows else rows[part])
        return vectors

    def take(self, rows: Array | slice) -> Array:
        """The vectors of `rows`, as a new array."""
        if self._kept is not None:
            return np.array(self._kept[rows])
        return np.hstack([self._unit(mix(rows)) for mix in self._mixes])

    def dots(self, vectors: Array) -> Array:
        """Dot products, `vectors` x all rows. One vector avoids float32 BLAS, so that equal rows tie."""
        if (kept := self._kept) is not None:
            return np.einsum("j,ij->i", vectors[0], kept)[None] if len(vectors) == 1 else vectors @ kept.T
        vectors = vectors.astype(np.float64) if len(vectors) == 1 else vectors
        dots, first = np.zeros((len(vectors), self.n_rows), vectors.dtype), 0
        for mix in self._mixes:
            width = mix(slice(0, 1)).shape[1]
            for rows in blocks(self.n_rows, width, 1 << 16):
                dots[:, rows] += vectors[:, first : first + width] @ self._unit(mix(rows)).T
            first += width
        return dots.astype(np.float32, copy=False)

    def _unit(self, mixes: Array) -> Array:
        """One member's part of the vectors. The roots of a distribution already have length 1."""
        if self._rooted:
            return np.sqrt(mixes * np.float32(1 / len(self._mixes)), dtype=np.float32)
        norms = np.sqrt(np.einsum("ij,ij->i", mixes, mixes, dtype=np.float64) * len(self._mixes))
        return (mixes / np.where(norms > 0, norms, 1)[:, None]).astype(np.float32)


class TermVectors:
    """Documents as sparse vectors over all the indexed words. `weigh` gives each non-zero its value."""

    def __init__(self, corpus: Corpus, weigh: Weigher) -> None:
        self.corpus, self._weigh = corpus, weigh
        self._all_postings: CSR | None = None

    @classmethod
    def bm25(cls, corpus: Corpus) -> TermVectors:
        lengths = corpus.lengths[:]
        damping = BM25_K1 * (1 - BM25_B + BM25_B * lengths / lengths.mean())

        def weigh(documents: Array, words: Array, n: Array) -> Array:
            return idf(corpus, words) * n * (BM25_K1 + 1) / (n + damping[documents])

        return cls(corpus, weigh)

    @classmethod
    def tf_idf(cls, corpus: Corpus) -> TermVectors:
        """log(1 + weight) x idf. A negative rating keeps its sign."""
        rarity = idf(corpus, slice(None))
        return cls._normalised(corpus, lambda _, words, n: np.copysign(np.log1p(abs(n)), n) * rarity[words])

    @classmethod
    def term_counts(cls, corpus: Corpus) -> TermVectors:
        return cls._normalised(corpus, lambda _documents, _words, n: n.astype(np.float64))

    @classmethod
    def _normalised(cls, corpus: Corpus, weigh: Weigher) -> TermVectors:
        norms = np.zeros(len(corpus.documents))
        for where, part in corpus.counts.rows.parts(1 << 17):
            rows, words, weights = part.coo()
            norms[where] = np.bincount(rows, weigh(rows + where.start, words, weights) ** 2, len(part))
        norms = np.sqrt(np.where(norms > 0, norms, 1))
        return cls(corpus, lambda documents, *entries: weigh(documents, *entries) / norms[documents])

    def vectors(self, documents: Array) -> CSR:
        """The vectors of `documents`, as documents x words."""
        found = self.corpus.counts.rows.take(documents)
        rows, words, weights = found.coo()
        return found.with_data(self._weigh(documents[rows], words, weights))

    def keep(self, workspace: Workspace) -> None:
        """Weigh all the postings once, for many queries, instead of those of each query when it comes."""
        from plsa_cli.corpus.inverted import stacked

        if self._all_postings is not None:
            return
        bounds = even_bounds(offsets_of(self.corpus.frequencies[:] + 1), 1 << 18)
        parts = (self._postings(np.arange(first, end)) for first, end in pairwise(bounds))
        self._all_postings = stacked(parts, len(self.corpus.documents), workspace)

    def scores(self, queries: CSR) -> Array:
        """Queries x all documents: the dot product of each pair."""
        if self._all_postings is not None:
            return dense_product(queries, self._all_postings, is_one_of_many=len(queries) > 1)
        used, compacted = queries.compacted()
        return dense_product(compacted, self._postings(used))

    def _postings(self, words: Array) -> CSR:
        found = self.corpus.counts.postings(words)
        rows, documents, weights = found.coo()
        return found.with_data(self._weigh(documents, words[rows], weights))


def idf(corpus: Corpus, words: Array | slice) -> Array:
    """BM25's inverse document frequency, in the form that is never negative."""
    frequencies = corpus.frequencies[words]
    return np.log1p((len(corpus.documents) - frequencies + 0.5) / (frequencies + 0.5))
