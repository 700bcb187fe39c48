"""Scores from the words themselves: BM25 and cosines, through the inverted index."""

from collections.abc import Callable
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np

from plsa_cli.arrays import Array, cut_evenly, spans, starts_of
from plsa_cli.corpus.corpus import Corpus
from plsa_cli.corpus.sparse import Sparse

if TYPE_CHECKING:
    from plsa_cli.workspace import Workspace

BM25_K1, BM25_B = 1.2, 0.75
# Beyond this many terms, loading the kernels costs less than adding them up in numpy.
_KERNEL_TERMS = 5_000_000

# From the documents, words and weights of some cells to their values.
Weigher = Callable[[Array, Array, Array], Array]


def idf(corpus: Corpus, words: Array | slice) -> Array:
    """BM25's inverse document frequency, in the form that is never negative."""
    frequencies = corpus.frequencies[words]
    return np.log1p((len(corpus.documents) - frequencies + 0.5) / (frequencies + 0.5))


def product(left: Sparse, right: Sparse) -> Array:
    """left @ right, dense."""
    rows, picks, factors = left.cells()
    out = np.zeros((len(left), right.n_columns), np.float32)
    targets, firsts = rows.astype(np.int64) * right.n_columns, right.starts[picks]
    lengths = right.starts[picks + 1] - firsts
    if lengths.sum() > _KERNEL_TERMS:
        from plsa_cli.native.loader import kernels

        arrays = right.starts[:], right.columns[:], right.weights[:]
        kernels().add_weighted_rows(len(picks), targets, picks, factors, *arrays, out)
    else:
        cells = spans(firsts, lengths)
        terms = np.repeat(factors, lengths) * right.weights[cells]
        np.add.at(out.reshape(-1), np.repeat(targets, lengths) + right.columns[cells], terms)
    return out


class WordSpace:
    """Documents as vectors over all the indexed words, each cell valued by `weigh`."""

    def __init__(self, corpus: Corpus, weigh: Weigher) -> None:
        self._corpus, self._weigh = corpus, weigh
        self._all_postings: Sparse | None = None

    @classmethod
    def bm25(cls, corpus: Corpus) -> "WordSpace":
        lengths = corpus.lengths[:]
        damping = BM25_K1 * (1 - BM25_B + BM25_B * lengths / lengths.mean())

        def weigh(documents: Array, words: Array, n: Array) -> Array:
            return idf(corpus, words) * n * (BM25_K1 + 1) / (n + damping[documents])

        return cls(corpus, weigh)

    @classmethod
    def tf_idf(cls, corpus: Corpus) -> "WordSpace":
        """log(1 + weight) x idf. A negative rating keeps its sign."""
        rarity = idf(corpus, slice(None))
        return cls(
            corpus, lambda _, words, n: np.copysign(np.log1p(np.abs(n)), n) * rarity[words]
        ).at_unit_length()

    @classmethod
    def term_counts(cls, corpus: Corpus) -> "WordSpace":
        return cls(corpus, lambda _documents, _words, n: n.astype(np.float64)).at_unit_length()

    def at_unit_length(self) -> "WordSpace":
        norms = np.zeros(len(self._corpus.documents))
        for where, part in self._corpus.counts.rows.parts(1 << 17):
            rows, words, weights = part.cells()
            norms[where] = np.bincount(rows, self._weigh(rows + where.start, words, weights) ** 2, len(part))
        norms = np.sqrt(np.where(norms > 0, norms, 1))
        return WordSpace(
            self._corpus, lambda documents, *cells: self._weigh(documents, *cells) / norms[documents]
        )

    def vectors(self, documents: Array) -> Sparse:
        found = self._corpus.counts.rows.take(documents)
        rows, words, weights = found.cells()
        values = self._weigh(documents[rows], words, weights)
        return Sparse(found.starts, words, values.astype(np.float32), found.n_columns)

    def prepare_for_many(self, workspace: "Workspace") -> None:
        """Weigh every posting once, instead of those of each block of queries."""
        from plsa_cli.corpus.inverted import joined

        bounds = cut_evenly(starts_of(self._corpus.frequencies[:] + 1), 1 << 18)
        parts = (self._postings(np.arange(first, end)) for first, end in pairwise(bounds))
        self._all_postings = joined(parts, len(self._corpus.documents), workspace)

    def scores(self, queries: Sparse) -> Array:
        """Queries x all documents: the dot product of each pair."""
        if self._all_postings is not None:
            return product(queries, self._all_postings)
        used, narrowed = queries.narrowed()
        return product(narrowed, self._postings(used))

    def _postings(self, words: Array) -> Sparse:
        found = self._corpus.counts.postings(words)
        rows, documents, weights = found.cells()
        values = self._weigh(documents, words[rows], weights)
        return Sparse(found.starts, documents, values.astype(np.float32), found.n_columns)
