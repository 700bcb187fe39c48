"""Recognising a corpus when it comes again with some changes, even if its documents have other names.

A checkpoint keeps a sketch of its corpus, so that a run is not resumed on an unrelated one.
"""

from typing import NamedTuple

import numpy as np

from plsa_cli.corpus.corpus import Corpus
from plsa_cli.corpus.counts import Counts
from plsa_cli.corpus.strings import Strings
from plsa_cli.runtime.arrays import Array

# A sketch holds this many documents, drawn at random. Each costs one search of the later corpus.
_SKETCHED_DOCUMENTS = 32
# The next three are rules of thumb. A later version has grown or shrunk by this factor at most.
_MOST_GROWTH = 2
# It still has this share of the sketched documents.
_LEAST_SHARE_KEPT = 0.5
# It counts as having one if any of its documents has this Jaccard similarity with it, as sets of words.
_LEAST_JACCARD = 0.5
# A document's words are looked up in this many pieces, since all their postings may be most of the corpus.
_LOOKUP_PIECES = 16


class Sketch(NamedTuple):
    """A corpus's size, and a few of its documents, each as its words (or stems) joined by tabs."""

    nnz: int
    documents: Strings


def sketch_of(corpus: Corpus) -> Sketch:
    rows = corpus.counts.rows
    vocabulary = corpus.word_keys
    n_drawn = min(_SKETCHED_DOCUMENTS, len(rows))
    lines = []
    for document in np.random.default_rng(0).choice(len(rows), n_drawn, replace=False):
        word_ids, _ = rows.row(document)
        lines.append("\t".join(vocabulary.take(word_ids)))
    return Sketch(nnz=rows.nnz, documents=Strings.of(lines))


def is_later_version(corpus: Corpus, sketch: Sketch) -> bool:
    """Whether `corpus` has about the size of the sketched one, and near-copies of enough of its documents."""
    growth = corpus.counts.rows.nnz / sketch.nnz
    if not 1 / _MOST_GROWTH <= growth <= _MOST_GROWTH:
        return False
    documents = [line.split("\t") for line in sketch.documents.tolist()]
    # A lookup passes over the whole vocabulary, so one serves all the documents.
    vocabulary = corpus.word_keys
    all_word_ids = vocabulary.find([word for words in documents for word in words])
    document_ends = np.cumsum([len(words) for words in documents])
    lengths = corpus.counts.rows.lengths()
    n_kept = 0
    for word_ids in np.split(all_word_ids, document_ends[:-1]):
        if _best_jaccard(word_ids, corpus.counts, lengths) >= _LEAST_JACCARD:
            n_kept += 1
    return n_kept >= _LEAST_SHARE_KEPT * len(documents)


def _best_jaccard(word_ids: Array, counts: Counts, lengths: Array) -> float:
    """The largest Jaccard similarity of a set of words with any document. A word that `counts` lacks is -1.

    `lengths` has the number of words in each document.
    """
    n_shared = np.zeros(len(lengths), np.int64)
    for piece in np.array_split(word_ids[word_ids >= 0], _LOOKUP_PIECES):
        # A word's postings are the documents that have it.
        n_shared += np.bincount(counts.postings(piece).indices[:], minlength=len(lengths))
    n_in_either = len(word_ids) + lengths - n_shared
    return (n_shared / n_in_either).max()
