"""The two ways to see a document as a vector: over the ensemble's topics, and over the words.

A model is an ensemble of one or more fits, its members. Only the corpus's first `n_documents` documents and
`n_words` words have topics, but the vectors over words cover them all. A word's postings are the documents
that have it, with its value in each.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise

import numpy as np

from plsa_cli import TYPE_CHECKING
from plsa_cli.corpus.corpus import Corpus
from plsa_cli.corpus.csr import CSR
from plsa_cli.model.trained import Model
from plsa_cli.query.products import dense_product
from plsa_cli.query.topics import senses
from plsa_cli.runtime.arrays import Array, LazyArray, blocks, even_bounds, offsets_of

if TYPE_CHECKING:
    from plsa_cli.runtime.workspace import Workspace

# BM25's customary values: how soon the repeats of a word stop counting, and how much length is corrected for.
BM25_K1 = 1.2
BM25_B = 0.75
# Added to both counts of documents in the idf, so that it is finite for any word.
_IDF_PRIOR = 0.5
# Vectors are computed in blocks, so that the temporary arrays stay small. These are the blocks' sizes.
_FLOATS_PER_STORED_BLOCK = 1 << 17
_FLOATS_PER_MULTIPLIED_BLOCK = 1 << 16
_NON_ZEROS_PER_NORM_BLOCK = 1 << 17
_NON_ZEROS_PER_POSTINGS_BLOCK = 1 << 18

# From some rows to their distributions over one member's topics, as rows x topics: p(z|d) or p(z|w).
Distributions = Callable[[Array | slice], Array]
# From the documents, words and weights of some non-zeros to their values in a vector.
Weigher = Callable[[Array, Array, Array], Array]


class TopicVectors:
    """Documents or words, here called rows, as unit vectors over the topics of all an ensemble's members.

    A vector joins the row's distribution under each member, each scaled to the same length. So the dot
    product of two vectors is the mean over the members of the two distributions' cosine. If `rooted`, the
    square roots of the distributions are used, which lets the weaker topics count.

    The vectors are computed whenever they are needed, until `keep` stores them.
    """

    def __init__(self, n_rows: int, members: Sequence[Distributions], rooted: bool) -> None:
        self.n_rows = n_rows
        self._members = members
        self._rooted = rooted
        self._member_widths = [distributions_of(slice(0, 1)).shape[1] for distributions_of in members]
        self.width = sum(self._member_widths)
        self._kept: Array | None = None

    @classmethod
    def of_matrix(cls, p_z_given_d: LazyArray) -> TopicVectors:
        """The rows of one matrix, each scaled to a length of 1."""
        return cls(len(p_z_given_d), [p_z_given_d.__getitem__], rooted=False)

    @classmethod
    def of_documents(cls, model: Model, rooted: bool = False) -> TopicVectors:
        """The documents' vectors. They are rooted if that is asked for, or the model was trained with --auto.

        Otherwise a dot product is the plain cosine of p(z|d), as in the Java program that plsa replaces.
        """
        members = [member.p_z_given_d.__getitem__ for member in model.members]
        return cls(model.corpus.n_documents, members, rooted=rooted or model.settings.auto)

    @classmethod
    def of_words(cls, model: Model) -> TopicVectors:
        """The words' vectors, from their `senses`, which are p(z|w)."""
        members = [partial(senses, member) for member in model.members]
        return cls(model.corpus.n_words, members, rooted=True)

    def keep(self, workspace: Workspace) -> Array:
        """Compute all the vectors once, for many queries, and return them as rows x `width`."""
        if self._kept is None:
            self._kept = self.of_rows(np.arange(self.n_rows), workspace)
        return self._kept

    def of_rows(self, rows: Array, workspace: Workspace) -> Array:
        """The vectors of the sorted `rows`, in an array that counts against the memory budget."""
        # A hot array is one that is read at random, and so is among the last to be moved to disk.
        vectors = workspace.zeros((len(rows), self.width), np.float32, hot=True)
        wants_all_rows = len(rows) == self.n_rows
        for block in blocks(len(rows), self.width, _FLOATS_PER_STORED_BLOCK):
            vectors[block] = self.take(block if wants_all_rows else rows[block])
        return vectors

    def take(self, rows: Array | slice) -> Array:
        """The vectors of `rows`, as a new float32 array of rows x `width`."""
        if self._kept is not None:
            return np.array(self._kept[rows])
        return np.hstack([self._scaled(distributions_of(rows)) for distributions_of in self._members])

    def dots(self, vectors: Array) -> Array:
        """The dot product of each of `vectors` with each row's vector, as `vectors` x rows in float32.

        A single vector avoids float32 BLAS, whose rounding depends on a row's place. Equal rows then tie.
        """
        is_single = len(vectors) == 1
        if self._kept is None:
            return self._dots_by_block(vectors.astype(np.float64) if is_single else vectors)
        if is_single:
            return np.einsum("j,ij->i", vectors[0], self._kept)[None]
        return vectors @ self._kept.T

    def _dots_by_block(self, vectors: Array) -> Array:
        """As `dots`, while holding only one member's part of a block of the rows' vectors."""
        dots = np.zeros((len(vectors), self.n_rows), vectors.dtype)
        first_column = 0
        for distributions_of, width in zip(self._members, self._member_widths, strict=True):
            member_part = vectors[:, first_column : first_column + width]
            for rows in blocks(self.n_rows, width, _FLOATS_PER_MULTIPLIED_BLOCK):
                dots[:, rows] += member_part @ self._scaled(distributions_of(rows)).T
            first_column += width
        return dots.astype(np.float32, copy=False)

    def _scaled(self, distributions: Array) -> Array:
        """One member's part of some vectors: its `distributions`, with a squared length of 1 / members."""
        n_members = len(self._members)
        if self._rooted:
            # The roots of a distribution already have a length of 1.
            return np.sqrt(distributions * np.float32(1 / n_members), dtype=np.float32)
        squared_lengths = np.einsum("ij,ij->i", distributions, distributions, dtype=np.float64)
        divisors = np.sqrt(squared_lengths * n_members)
        return (distributions / np.where(divisors > 0, divisors, 1)[:, None]).astype(np.float32)


class TermVectors:
    """Documents as sparse vectors over all the words. `weigh` gives each non-zero its value."""

    def __init__(self, corpus: Corpus, weigh: Weigher) -> None:
        self.corpus = corpus
        self._weigh = weigh
        self._all_postings: CSR | None = None

    @classmethod
    def bm25(cls, corpus: Corpus) -> TermVectors:
        """A word of weight n has the value idf * n * (k1 + 1) / (n + k1 * (1 - b + b * relative length))."""
        lengths = corpus.lengths[:]
        saturation = BM25_K1 * (1 - BM25_B + BM25_B * lengths / lengths.mean())

        def weigh(documents: Array, words: Array, weights: Array) -> Array:
            return idf(corpus, words) * weights * (BM25_K1 + 1) / (weights + saturation[documents])

        return cls(corpus, weigh)

    @classmethod
    def tf_idf(cls, corpus: Corpus) -> TermVectors:
        """Unit vectors of log(1 + weight) * idf. A negative rating keeps its sign."""
        idf_of_word = idf(corpus, slice(None))

        def weigh(_documents: Array, words: Array, weights: Array) -> Array:
            return np.copysign(np.log1p(abs(weights)), weights) * idf_of_word[words]

        return cls._normalised(corpus, weigh)

    @classmethod
    def term_counts(cls, corpus: Corpus) -> TermVectors:
        """Unit vectors of the weights as they are."""

        def weigh(_documents: Array, _words: Array, weights: Array) -> Array:
            return weights.astype(np.float64)

        return cls._normalised(corpus, weigh)

    @classmethod
    def _normalised(cls, corpus: Corpus, weigh: Weigher) -> TermVectors:
        norms = _document_norms(corpus, weigh)

        def weigh_and_normalise(documents: Array, words: Array, weights: Array) -> Array:
            return weigh(documents, words, weights) / norms[documents]

        return cls(corpus, weigh_and_normalise)

    def vectors(self, documents: Array) -> CSR:
        """The vectors of `documents`, as documents x words."""
        counts = self.corpus.counts.rows.take(documents)
        rows, words, weights = counts.coo()
        return counts.with_data(self._weigh(documents[rows], words, weights))

    def keep(self, workspace: Workspace) -> None:
        """Weigh all the postings once, for many queries, instead of those of each query when it comes."""
        from plsa_cli.corpus.derived import stacked

        if self._all_postings is not None:
            return
        # Cut the words into blocks of about equal work: a word's postings, and one more for the word itself.
        word_offsets = offsets_of(self.corpus.frequencies[:] + 1)
        bounds = even_bounds(word_offsets, _NON_ZEROS_PER_POSTINGS_BLOCK)
        parts = (self._postings(np.arange(first, end)) for first, end in pairwise(bounds))
        self._all_postings = stacked(parts, len(self.corpus.documents), workspace)

    def scores(self, queries: CSR) -> Array:
        """The dot products of `queries` x words with every document's vector, as queries x documents."""
        if self._all_postings is not None:
            # A batch of queries is taken to be one of many, for which compiled kernels are worth loading.
            return dense_product(queries, self._all_postings, is_one_of_many=len(queries) > 1)
        # The words that any query has, and the queries over only those.
        used_words, compact_queries = queries.compacted()
        return dense_product(compact_queries, self._postings(used_words))

    def _postings(self, words: Array) -> CSR:
        """The values that `words` have in the documents' vectors, as words x documents."""
        counts = self.corpus.counts.postings(words)
        rows, documents, weights = counts.coo()
        return counts.with_data(self._weigh(documents, words[rows], weights))


def _document_norms(corpus: Corpus, weigh: Weigher) -> Array:
    """The length of each document's vector under `weigh`, or 1 for a vector of zeros."""
    squares = np.zeros(len(corpus.documents))
    for documents, part in corpus.counts.rows.parts(_NON_ZEROS_PER_NORM_BLOCK):
        rows, words, weights = part.coo()
        values = weigh(rows + documents.start, words, weights)
        squares[documents] = np.bincount(rows, values**2, len(part))
    return np.sqrt(np.where(squares > 0, squares, 1))


def idf(corpus: Corpus, words: Array | slice) -> Array:
    """BM25's inverse document frequency of `words`, in the form that is never negative."""
    n_with_word = corpus.frequencies[words]
    return np.log1p((len(corpus.documents) - n_with_word + _IDF_PRIOR) / (n_with_word + _IDF_PRIOR))
