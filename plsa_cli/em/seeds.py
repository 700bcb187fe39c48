"""Seed words: a prior that draws them to their topics, and a limit on a topic that has too few of them."""

from typing import NamedTuple

import numpy as np

from plsa_cli.corpus.corpus import Corpus
from plsa_cli.corpus.csr import CSR
from plsa_cli.corpus.values import token_size
from plsa_cli.runtime.arrays import Array

# A seed's topic gets this share of the seed's whole count, beside what it earns. That adds at most
# this share to the topic, which would otherwise be made of its seeds and explain nothing else.
_PRIOR, _MOST_PRIOR = 0.5, 0.05
# Seeds that are found together must be about half as common in their topic as in their documents.
# Others, up to this many, must each be as common in their topic as this rank of word is in the corpus.
_MOST_COUNTED, _RANK, _LEAST_SHARE, _MOST_SHARE = 4, 20, 0.002, 0.015
# As a multiple of the seeds' own count, and as a share of the corpus.
_ROOM, _MOST_ROOM = 10, 0.02
_LEAST_WEIGHT = 1e-3


class Seeds(NamedTuple):
    """Word words[i] is a seed of topic topics[i]. The seeded topics are the first."""

    words: Array
    topics: Array
    # For each seeded topic, its seeds' share of the corpus, and the share of the topic that they must have.
    rates: Array
    least_shares: Array

    @classmethod
    def of(cls, words: Array, topics: Array, n_given: Array, corpus: Corpus) -> "Seeds":
        """Topic z was given n_given[z] seeds, known or not."""
        shares = corpus.counts.rows.column_sums() / corpus.lengths[:].sum()
        each = np.clip(
            np.sort(shares[: corpus.n_words])[-min(_RANK, corpus.n_words)], _LEAST_SHARE, _MOST_SHARE
        )
        found = np.array([_share_together(corpus, words[topics == z], shares) for z in range(len(n_given))])
        rates = np.bincount(topics, shares[words], len(n_given)) / shares[: corpus.n_words].sum()
        least = np.where(found, (found + rates) / 2, each * np.minimum(n_given, _MOST_COUNTED))
        return cls(words, topics, rates, least)

    def room(self, totals: Array) -> Array:
        """The size that each seeded topic may always have, so that a small one is not starved."""
        return np.minimum(_ROOM * self.rates, _MOST_ROOM) * totals.sum()

    def guide(self, sums: Array, totals: Array) -> Array:
        """Add the prior to a step's word `sums` and their `totals`, and return a weight for each topic.

        A topic whose seeds have too small a share of it is weighted down in the next E-step, until it has
        shrunk to the documents that they are in. Otherwise the topic of a theme that the corpus lacks
        would fill up with another theme.
        """
        n_seeded, weights = len(self.rates), np.ones(len(totals))
        earned = np.bincount(self.topics, sums[self.words, self.topics], n_seeded)
        sizes, room = np.maximum(totals[:n_seeded], 1e-37), self.room(totals)
        weights[:n_seeded] = np.clip(np.maximum(earned / self.least_shares, room) / sizes, _LEAST_WEIGHT, 1)
        prior = _PRIOR * sums[self.words].sum(axis=1)
        wanted = np.maximum(np.bincount(self.topics, prior, n_seeded), 1e-37)
        prior *= np.minimum(_MOST_PRIOR * np.maximum(sizes, room) / wanted, 1)[self.topics]
        sums[self.words, self.topics] += prior
        totals[:n_seeded] += np.bincount(self.topics, prior, n_seeded)
        return weights

    def claimed(self, sums: Array) -> Array:
        """An order of the topics of the word `sums` in which each seeded one is that which has its seeds."""
        order, totals = np.arange(sums.shape[1]), sums.sum(axis=0, dtype=float)
        for topic, (rate, least) in enumerate(zip(self.rates, self.least_shares, strict=True)):
            found, sizes = sums[self.words[self.topics == topic]].sum(axis=0)[order], totals[order]
            # The log-likelihood ratio of a Poisson count against chance.
            by_chance = rate * sizes + 1e-30
            excess = found * np.log(np.maximum(found / by_chance, 1)) - np.maximum(found - by_chance, 0)
            excess *= found >= least * sizes
            rivals = np.append(topic, np.arange(len(self.rates), len(order)))
            best = rivals[excess[rivals].argmax()]
            order[[topic, best]] = order[[best, topic]]
        return order

    def assign(self, rows: CSR, mixes: Array) -> None:
        """For a start: give the documents that have seeds to their topics, and take those from the others."""
        n_seeded, is_seed = len(self.rates), np.zeros(rows.n_columns, bool)
        is_seed[self.words] = True
        token = token_size(rows)
        used, places = np.unique(self.words, return_inverse=True)
        topics_of = np.zeros((len(used), n_seeded), np.float32)
        topics_of[places, self.topics] = 1
        for where, part in rows.parts(1 << 16):
            documents, words, weights = part.where(is_seed[part.indices[:]]).coo()
            hits, own, lengths = np.zeros((len(part), n_seeded), np.float32), mixes[where], part.row_sums()
            np.add.at(hits, documents, topics_of[used.searchsorted(words)] * weights[:, None])
            # Only more seeds than chance would give count, in standard deviations of a Poisson count.
            by_chance = lengths[:, None] * self.rates
            excess = (hits - by_chance) / np.sqrt(token * (by_chance + 0.1 * token))
            excess -= np.clip(excess.max(axis=0) / 2, 0, 1.5)
            own[:, :n_seeded] = 0.01 * own[:, :n_seeded] + 2 * np.clip(excess, 0, 10) ** 2 + 1e-9
            own /= own.sum(axis=1, keepdims=True)


def _share_together(corpus: Corpus, words: Array, shares: Array) -> float:
    """The seeds' share of the documents that have another of them, or 0 if they meet only by chance."""
    if len(words) < 2:
        return 0
    seeds, documents, weights = corpus.counts.postings(words).coo()
    others = np.bincount(documents, weights)[documents] - weights
    rest, other_shares = corpus.lengths[documents] - weights, shares[words].sum() - shares[words][seeds]
    token = token_size(corpus.counts.rows)
    by_chance = -np.expm1(-rest * other_shares / token).sum() / 2
    if np.count_nonzero(others > 0) / 2 < by_chance + 3 * np.sqrt(by_chance + 1):
        return 0
    return float(others.sum() / (rest @ other_shares) * shares[words].sum())
