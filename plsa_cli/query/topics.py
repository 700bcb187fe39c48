"""What the topics are made of, and how alike they are.

A member is one fit of a model's ensemble, and `model.main` is the one that is shown. Its `p_w_given_z` is
words x topics, and its `p_z_given_d` documents x topics.
"""

import numpy as np

from plsa_cli.model.fit import Member
from plsa_cli.model.trained import Model
from plsa_cli.runtime.arrays import Array, LazyArray, blocks
from plsa_cli.runtime.ranking import top_k, top_rows

# The relevance at which words are distinctive of a topic. Sievert and Shirley found 0.6 to read best.
DISTINCTIVE = 0.6
# Two topics whose affinity is above this count as the same topic. It is heuristic, as is the next.
DUPLICATE = 0.97
# A document that has this share of the median number of words counts half, as an example of a topic.
_SHORT_DOCUMENT = 1 / 4
# Affinities are summed over so many words at a time in float32, and then added up in float64.
_WORDS_PER_BLOCK = 4096


def top_words(member: Member, n: int, relevance: float = 1.0) -> Array:
    """The ids of each topic's `n` best words, as topics x `n`.

    Words are ranked by Sievert and Shirley's measure, which at a `relevance` of 1 is the order of p(w|z):

        relevance * log p(w|z) + (1 - relevance) * log(p(w|z) / p(w))
    """
    if relevance == 1:
        return top_rows(member.p_w_given_z, n)
    p_w = member.p_w_given_z[:] @ member.p_z[:].astype(np.float32)
    rarity = p_w ** np.float32(relevance - 1)
    # The measure is the logarithm of p(w|z) * rarity, which therefore has the same order.
    return top_rows(member.p_w_given_z, n, factors=rarity)


def strongest_documents(model: Model, n: int) -> Array:
    """The ids of each topic's `n` documents of highest p(z|d), as topics x `n`.

    Very short documents are discounted, since a word or two easily fall in a single topic.
    """
    corpus = model.corpus
    # The number of distinct words in each document that has topics.
    n_words = corpus.counts.rows.view(0, corpus.n_documents).lengths()
    discounts = n_words / (n_words + np.median(n_words) * _SHORT_DOCUMENT)
    return top_rows(model.main.p_z_given_d, n, factors=discounts.astype(np.float32))


def strongest_only(p_z_given_d: Array, n: int) -> Array:
    """A copy of `p_z_given_d` that keeps only each document's `n` strongest topics, normalised again."""
    strongest = top_k(p_z_given_d, n)
    kept = np.zeros(p_z_given_d.shape, np.float32)
    kept[strongest.rows, strongest.ids] = strongest.scores
    return kept / kept.sum(axis=1, keepdims=True)


def senses(member: Member, words: Array | slice) -> Array:
    """p(z|w) for `words`, as words x topics: p(w|z) p(z), normalised over the topics."""
    joint = member.p_w_given_z[words] * member.p_z[:]
    return joint / joint.sum(axis=1, keepdims=True)


def affinities(p_w_given_z: LazyArray) -> Array:
    """How alike each two topics are, as topics x topics: 1 if they are equal, and 0 if they share no word.

    The affinity of a and b is their Bhattacharyya coefficient, the sum over words of sqrt(p(w|a) p(w|b)).
    """
    n_words, n_topics = p_w_given_z.shape
    total = np.zeros((n_topics, n_topics))
    for words in blocks(n_words, size=_WORDS_PER_BLOCK):
        roots = np.sqrt(p_w_given_z[words])
        total += roots.T @ roots
    return np.minimum(total, 1)


def count_affinities(member: Member) -> tuple[Array, Array]:
    """The topics' `affinities` to each other, and each topic's affinity to p(w), which is the whole corpus.

    They compare only p(w|z), which is all that a model of counts has. One of ratings has mean ratings too.
    """
    to_corpus = np.zeros(member.n_topics)
    for words in blocks(len(member.p_w_given_z), member.n_topics):
        p_w_given_z = member.p_w_given_z[words]
        p_w = p_w_given_z @ member.p_z[:].astype(np.float32)
        to_corpus += np.sqrt(p_w) @ np.sqrt(p_w_given_z)
    return affinities(member.p_w_given_z), to_corpus


def originals(affinity: Array) -> Array:
    """For each topic, the first topic that it duplicates, or itself. `affinity` is topics x topics."""
    return (affinity > DUPLICATE).argmax(axis=1)


def duplicate_share(p_w_given_z: LazyArray) -> float:
    """The share of the topics that repeat an earlier one."""
    original_of_topic = originals(affinities(p_w_given_z))
    is_duplicate = original_of_topic != np.arange(len(original_of_topic))
    return float(np.mean(is_duplicate))
