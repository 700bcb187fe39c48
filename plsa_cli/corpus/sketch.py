"""Recognising a corpus when it comes again with some changes, even if its documents have other names."""

from typing import NamedTuple

import numpy as np

from plsa_cli.corpus.corpus import Corpus
from plsa_cli.corpus.strings import Strings

_DOCUMENTS = 32
# A later version is within this factor of the size, and has half of the documents with half of their words.
_MOST_GROWTH, _LEAST_JACCARD = 2, 0.5


class Sketch(NamedTuple):
    """A corpus's size, and the words (or stems) of a few of its documents, joined by tabs."""

    nnz: int
    documents: Strings


def sketch_of(corpus: Corpus) -> Sketch:
    rows, words = corpus.counts.rows, corpus.stems or corpus.words
    chosen = np.random.default_rng(0).choice(len(rows), min(_DOCUMENTS, len(rows)), replace=False)
    return Sketch(rows.nnz, Strings.of("\t".join(words.take(rows.row(d)[0])) for d in chosen))


def is_later_version(corpus: Corpus, sketch: Sketch) -> bool:
    if not 1 / _MOST_GROWTH <= corpus.counts.rows.nnz / sketch.nnz <= _MOST_GROWTH:
        return False
    documents = [line.split("\t") for line in sketch.documents.tolist()]
    ids = (corpus.stems or corpus.words).find([word for words in documents for word in words])
    lengths, n_found = corpus.counts.rows.lengths(), 0
    for own in np.split(ids, np.cumsum(list(map(len, documents)))[:-1]):
        shared = np.zeros(len(lengths), np.int64)
        for some in np.array_split(own[own >= 0], 16):
            shared += np.bincount(corpus.counts.postings(some).indices[:], minlength=len(lengths))
        n_found += (shared / (len(own) + lengths - shared)).max() >= _LEAST_JACCARD
    return 2 * n_found >= len(documents)
