"""What the topics are made of, and how alike they are."""

import numpy as np

from plsa_cli.model import Member, Model
from plsa_cli.runtime.arrays import Array, LazyArray, blocks, top_k, top_rows

# Sievert and Shirley's relevance is w log p(w|z) + (1 - w) log(p(w|z) / p(w)); they found 0.6 to read best.
DISTINCTIVE = 0.6
# Above this affinity, two topics are one for any reader.
DUPLICATE = 0.97


def top_words(member: Member, n: int, relevance: float = 1.0) -> Array:
    """Topics x `n`: the ids of each topic's best words. At a `relevance` of 1 they are ranked by p(w|z)."""
    if relevance == 1:
        return top_rows(member.p_w_given_z, n)
    p_w = member.p_w_given_z[:] @ member.p_z[:].astype(np.float32)
    return top_rows(member.p_w_given_z, n, p_w ** np.float32(relevance - 1))


def strongest_documents(model: Model, n: int) -> Array:
    """Topics x `n`: the ids of each topic's strongest documents. A very short one counts a little less."""
    sizes = model.corpus.counts.rows.view(0, model.corpus.n_documents).lengths()
    return top_rows(model.main.p_z_given_d, n, (sizes / (sizes + np.median(sizes) / 4)).astype(np.float32))


def senses(member: Member, words: Array | slice) -> Array:
    """p(z|w) for `words`, as words x topics."""
    joint = member.p_w_given_z[words] * member.p_z[:]
    return joint / joint.sum(axis=1, keepdims=True)


def affinities(p_w_given_z: LazyArray) -> Array:
    """Topics x topics: the sum over words of sqrt(p(w|a) p(w|b)), 1 for equal topics and 0 for disjoint."""
    n_topics = p_w_given_z.shape[1]
    total = np.zeros((n_topics, n_topics))
    for rows in blocks(len(p_w_given_z), size=4096):
        roots = np.sqrt(p_w_given_z[rows])
        total += roots.T @ roots
    return np.minimum(total, 1)


def originals(affinity: Array) -> Array:
    """For each topic, the first topic that it duplicates, which is itself if there is no earlier one."""
    return (affinity > DUPLICATE).argmax(axis=1)


def duplicate_share(p_w_given_z: LazyArray) -> float:
    """The share of the topics that repeat an earlier one."""
    first = originals(affinities(p_w_given_z))
    return float(np.mean(first != np.arange(len(first))))


def strongest_only(p_z_given_d: Array, n: int) -> Array:
    """`p_z_given_d` with all but each document's `n` strongest topics set to 0, and normalised again."""
    best, kept = top_k(p_z_given_d, n), np.zeros(p_z_given_d.shape, np.float32)
    kept[best.rows, best.ids] = best.scores
    return kept / kept.sum(axis=1, keepdims=True)


def count_affinities(member: Member) -> tuple[Array, Array]:
    """How alike the topics are: to each other, topics x topics, and each to the corpus's word frequencies."""
    to_corpus = np.zeros(member.n_topics)
    for rows in blocks(*member.p_w_given_z.shape):
        part = member.p_w_given_z[rows]
        to_corpus += np.sqrt(part @ member.p_z[:].astype(np.float32)) @ np.sqrt(part)
    return affinities(member.p_w_given_z), to_corpus
