"""Scores from the words themselves: BM25 and cosines, through the inverted index."""

import numpy as np

from plsa_cli.arrays import Array
from plsa_cli.corpus.corpus import Corpus

BM25_K1, BM25_B = 1.2, 0.75


def idf(corpus: Corpus, words: Array | slice) -> Array:
    """BM25's inverse document frequency, in the form that is never negative."""
    frequencies = corpus.frequencies[words]
    return np.log1p((len(corpus.documents) - frequencies + 0.5) / (frequencies + 0.5))
