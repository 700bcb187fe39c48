"""Measures of the topics' top words: whether those of a topic occur together, and whether topics differ."""

import math

import numpy as np

from plsa_cli.corpus.counts import Counts
from plsa_cli.runtime.arrays import Array

_BITS_PER_INTEGER = 64


def npmi(counts: Counts, n_documents: int, top_words: Array) -> Array:
    """Each topic's normalised pointwise mutual information, from -1 to 1. `top_words` is topics x word ids.

    It is the mean, over the pairs of a topic's words, of log(p(a,b) / p(a)p(b)) / -log p(a,b), where the
    probabilities are shares of the `n_documents`. A pair that never meets scores -1, and one that is in
    every document 1. A topic of one word scores 0.
    """
    n_topics, n_top = top_words.shape
    if n_top < 2:
        return np.zeros(n_topics)
    distinct_words, places = np.unique(top_words, return_inverse=True)
    bitsets = np.array([_documents_with(counts, word) for word in distinct_words])
    a, b = np.triu_indices(n_top, 1)
    scores = np.empty(n_topics)
    for topic, places_of_topic in enumerate(places.reshape(n_topics, n_top)):
        documents = bitsets[places_of_topic]
        p_word = np.bitwise_count(documents).sum(axis=1) / n_documents
        p_pair = np.bitwise_count(documents[a] & documents[b]).sum(axis=1) / n_documents
        with np.errstate(divide="ignore", invalid="ignore"):
            by_pair = np.log(p_pair / (p_word[a] * p_word[b])) / -np.log(p_pair)
        by_pair[p_pair == 0] = -1
        by_pair[p_pair >= 1] = 1
        scores[topic] = by_pair.mean()
    return scores


def diversity(top_words: Array) -> float:
    """The share of the topics' top words that are distinct."""
    return len(np.unique(top_words)) / top_words.size


def _documents_with(counts: Counts, word: int) -> Array:
    """A bit for each document, set where it has `word`, packed into 64-bit integers."""
    n_integers = math.ceil(counts.n_documents / _BITS_PER_INTEGER)
    has_word = np.zeros(n_integers * _BITS_PER_INTEGER, bool)
    has_word[counts.postings(np.array([word])).indices[:]] = True
    return np.packbits(has_word).view(np.uint64)
