"""How well each topic's top words go together, and how much the topics differ."""

import numpy as np

from plsa_cli.arrays import Array
from plsa_cli.corpus.corpus import Counts

TOP_WORDS, DIVERSITY_WORDS = 10, 25


def npmi(counts: Counts, n_documents: int, top_words: Array) -> Array:
    """For each row of `top_words`, the mean over its pairs of log(p(a,b) / p(a)p(b)) / -log p(a,b).

    The probabilities are shares of documents. A pair that never meets scores -1, and one that is in
    every document 1. A topic of one word scores 0.
    """
    n_topics, n = top_words.shape
    if n < 2:
        return np.zeros(n_topics)
    words, places = np.unique(top_words, return_inverse=True)
    sets = np.array([_document_bits(counts, word) for word in words])
    a, b = np.triu_indices(n, 1)
    scores = np.empty(n_topics)
    for z, bits in enumerate(sets[topic] for topic in places.reshape(n_topics, n)):
        alone = np.bitwise_count(bits).sum(axis=1) / n_documents
        both = np.bitwise_count(bits[a] & bits[b]).sum(axis=1) / n_documents
        with np.errstate(divide="ignore", invalid="ignore"):
            pairs = np.log(both / (alone[a] * alone[b])) / -np.log(both)
        scores[z] = np.select([both == 0, both >= 1], [-1, 1], pairs).mean()
    return scores


def diversity(top_words: Array) -> float:
    """The share of the topics' top words that are distinct."""
    return len(np.unique(top_words)) / top_words.size


def _document_bits(counts: Counts, word: int) -> Array:
    holds = np.zeros(-(-counts.n_documents // 64) * 64, bool)
    holds[counts.postings(np.array([word])).columns[:]] = True
    return np.packbits(holds).view(np.uint64)
