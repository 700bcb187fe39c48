"""Seed words: a few words for each of the first topics, which say what theme that topic is to have.

This is a heuristic, and a seeded fit maximises no stated objective. The seeds' prior resembles a Dirichlet
prior, but its size is set again at each step, and the weights on the topics come from no likelihood at all.
The aim is twofold. If the corpus has the theme, the seeded topic should find it, at its true size. If not,
the topic should stay small, and not fill up with another theme. Three methods serve that:

- `assign` starts the documents that have the seeds in their topics.
- `claiming_order` reorders fitted topics, so that each seeded one is the best match for its seeds.
- `guide` adds a prior after each EM step, which draws each seed to its topic. It also weights down a topic in
  which the seeds are too rare, until it has shrunk to their documents.

A topic's total, or size, is the sum of its words' expected counts. A token is one occurrence of a word.

The constants were chosen by trial, and none is derived.
"""

from typing import NamedTuple

import numpy as np

from plsa_cli.corpus.corpus import Corpus
from plsa_cli.corpus.csr import CSR
from plsa_cli.corpus.values import token_size
from plsa_cli.runtime.arrays import Array

# The prior gives a seed's topic this share of the seed's whole count, beside what it earns in the E-step.
_PRIOR_SHARE = 0.5
# That adds at most this share to the topic, which would otherwise be made of its seeds and explain no more.
_MOST_PRIOR_IN_TOPIC = 0.05
# A topic is never weighted further down than this, so that it can recover.
_LEAST_WEIGHT = 1e-3

# A seeded topic may always be this many times as large as its seeds' own count.
_GRANTED_MULTIPLE = 10
# That grant is at most this share of the corpus.
_MOST_GRANTED_SHARE = 0.02

# Seeds count as meeting in documents if they do so this many standard deviations more often than by chance.
_MEETING_DEVIATIONS = 3
# Seeds that do not meet must each be as common in their topic as the word of this rank is in the corpus.
_NOTABLE_RANK = 20
# That word's share is kept within these bounds, since it varies with the size of the vocabulary.
_LEAST_NOTABLE_SHARE = 0.002
_MOST_NOTABLE_SHARE = 0.015
# Only this many seeds are held to it, since a long list has rare words in it too.
_MOST_NOTABLE_SEEDS = 4

# At the start, a document's evidence for a topic is its surplus of seeds over chance, in standard deviations.
# The variance is as if this many more tokens were expected, so that one rare seed is no certainty.
_VARIANCE_PRIOR_TOKENS = 0.1
# Evidence counts beyond this, or beyond half of the best document's if that is less.
_EVIDENCE_THRESHOLD = 1.5
_MOST_EVIDENCE = 10
# The topic's p(z|d) gains this times the square of the evidence, before the row is normalised again.
_EVIDENCE_WEIGHT = 2
# A seeded topic keeps only this share of its earlier p(z|d), and a little more, since EM never leaves 0.
_KEPT_START_SHARE = 0.01
_LEAST_START = 1e-9
# Documents are assigned in parts of this many non-zeros, and the best document is the best of its part.
_ASSIGNED_NNZ = 1 << 16

# These keep a count of 0 from being a divisor.
_TINY_TOTAL = 1e-37
_TINY_EXPECTED = 1e-30


class Seeds(NamedTuple):
    """Word words[i] is a seed of topic topics[i]. The seeded topics are the first."""

    words: Array
    topics: Array
    # For each seeded topic, its seeds' share of the corpus.
    corpus_shares: Array
    # For each seeded topic, the share of it that its seeds must have.
    least_shares: Array

    @classmethod
    def of(cls, words: Array, topics: Array, n_given: Array, corpus: Corpus) -> "Seeds":
        """Work out the shares. The user gave n_given[z] seeds for topic z, and `words` has those in `corpus`.

        Seeds that meet, or occur in the same documents, show what share they have of their theme. Their least
        share is half way between that and their share of the corpus. Seeds that do not meet must instead
        each be notable: as common in their topic as one of the commonest words is in the corpus.
        """
        n_topics = len(n_given)
        word_shares = corpus.counts.rows.column_sums() / corpus.lengths[:].sum()
        # The words after these are kept only for search, and are in no topic.
        fitted_shares = word_shares[: corpus.n_words]
        corpus_shares = np.bincount(topics, word_shares[words], n_topics) / fitted_shares.sum()
        theme_shares = np.array(
            [_share_within_theme(corpus, words[topics == topic], word_shares) for topic in range(n_topics)]
        )
        notable_shares = _notable_share(fitted_shares) * np.minimum(n_given, _MOST_NOTABLE_SEEDS)
        least_shares = np.where(theme_shares > 0, (theme_shares + corpus_shares) / 2, notable_shares)
        return cls(words=words, topics=topics, corpus_shares=corpus_shares, least_shares=least_shares)

    @property
    def n_topics(self) -> int:
        """The number of seeded topics."""
        return len(self.corpus_shares)

    def granted_sizes(self, totals: Array) -> Array:
        """The size that each seeded topic may always have, given the `totals` of all the topics.

        It keeps a small topic from being starved.
        """
        return np.minimum(_GRANTED_MULTIPLE * self.corpus_shares, _MOST_GRANTED_SHARE) * totals.sum()

    def guide(self, sums: Array, totals: Array, *, seed_rows: Array) -> Array:
        """Add the prior to a step's `sums` and the topics' `totals`, in place. Returns each topic's weight.

        `sums` has expected counts, with a column for each topic and with seed i in row seed_rows[i].
        A topic is allowed the size at which its seeds would have just their least share of it, or its granted
        size if that is more. The next E-step multiplies it by its weight: allowed / actual size, up to 1.
        """
        seeded = slice(self.n_topics)
        sizes = np.maximum(totals[seeded], _TINY_TOTAL)
        granted_sizes = self.granted_sizes(totals)

        seed_counts = self._sum_by_topic(sums[seed_rows, self.topics])
        allowed_sizes = np.maximum(seed_counts / self.least_shares, granted_sizes)
        weights = np.ones(len(totals))
        weights[seeded] = np.clip(allowed_sizes / sizes, _LEAST_WEIGHT, 1)

        priors = _PRIOR_SHARE * sums[seed_rows].sum(axis=1)
        wanted = np.maximum(self._sum_by_topic(priors), _TINY_TOTAL)
        allowed = _MOST_PRIOR_IN_TOPIC * np.maximum(sizes, granted_sizes)
        priors *= np.minimum(allowed / wanted, 1)[self.topics]
        sums[seed_rows, self.topics] += priors
        totals[seeded] += self._sum_by_topic(priors)
        return weights

    def claiming_order(self, sums: Array) -> Array:
        """An order of the columns of `sums`, words x topics, that gives each seeded topic its seeds' theme.

        Each seeded topic in turn keeps its column, or swaps it for the unseeded one in which its seeds are
        the most surprisingly common. A column counts only if they have their least share of it.
        """
        order = np.arange(sums.shape[1])
        totals = sums.sum(axis=0, dtype=float)
        for topic in range(self.n_topics):
            seed_counts = sums[self.words[self.topics == topic]].sum(axis=0)[order]
            sizes = totals[order]
            surprise = _poisson_surprise(
                seed_counts, expected=self.corpus_shares[topic] * sizes + _TINY_EXPECTED
            )
            surprise = np.where(seed_counts >= self.least_shares[topic] * sizes, surprise, 0)
            candidates = np.append(topic, np.arange(self.n_topics, len(order)))
            best = candidates[surprise[candidates].argmax()]
            order[[topic, best]] = order[[best, topic]]
        return order

    def assign(self, rows: CSR, p_z_given_d: Array) -> None:
        """Change a starting `p_z_given_d` so that the seeded topics hold the documents that have their seeds.

        The other documents of `rows`, which is documents x words, keep almost nothing of those topics.
        """
        seeded = slice(self.n_topics)
        # The count that stands for one occurrence.
        token = token_size(rows)
        is_seed = np.zeros(rows.n_columns, bool)
        is_seed[self.words] = True
        for span, part in rows.parts(_ASSIGNED_NNZ):
            seed_counts = self._counts_by_document(part.where(is_seed[part.indices[:]]))
            expected = part.row_sums()[:, None] * self.corpus_shares
            evidence = _starting_evidence(seed_counts, expected, token)
            start = p_z_given_d[span]
            start[:, seeded] = (
                _KEPT_START_SHARE * start[:, seeded] + _EVIDENCE_WEIGHT * evidence**2 + _LEAST_START
            )
            start /= start.sum(axis=1, keepdims=True)

    def _sum_by_topic(self, values: Array) -> Array:
        """For each seeded topic, the sum of its seeds' `values`."""
        return np.bincount(self.topics, values, self.n_topics)

    def _counts_by_document(self, seed_entries: CSR) -> Array:
        """Documents x seeded topics: the weight of each topic's seeds, from a matrix that has only seeds."""
        distinct_words, seed_rows = np.unique(self.words, return_inverse=True)
        is_seed_of = np.zeros((len(distinct_words), self.n_topics), np.float32)
        is_seed_of[seed_rows, self.topics] = 1
        documents, words, weights = seed_entries.coo()
        counts = np.zeros((len(seed_entries), self.n_topics), np.float32)
        np.add.at(counts, documents, is_seed_of[distinct_words.searchsorted(words)] * weights[:, None])
        return counts


def _starting_evidence(seed_counts: Array, expected: Array, token: float) -> Array:
    """By how many standard deviations of a Poisson count `seed_counts` exceed `expected` and a threshold.

    All are documents x seeded topics. `token` is the weight of one occurrence.
    """
    deviations = np.sqrt(token * (expected + _VARIANCE_PRIOR_TOKENS * token))
    surplus = (seed_counts - expected) / deviations
    thresholds = np.clip(surplus.max(axis=0) / 2, 0, _EVIDENCE_THRESHOLD)
    return np.clip(surplus - thresholds, 0, _MOST_EVIDENCE)


def _poisson_surprise(counts: Array, *, expected: Array) -> Array:
    """The log-likelihood ratio of Poisson `counts` against `expected` ones, or 0 where they are fewer."""
    return counts * np.log(np.maximum(counts / expected, 1)) - np.maximum(counts - expected, 0)


def _notable_share(word_shares: Array) -> float:
    """The share of a text that a word has if it is among that text's most common."""
    rank = min(_NOTABLE_RANK, len(word_shares))
    return np.clip(np.sort(word_shares)[-rank], _LEAST_NOTABLE_SHARE, _MOST_NOTABLE_SHARE)


def _share_within_theme(corpus: Corpus, seed_words: Array, word_shares: Array) -> float:
    """Estimate the share that one topic's seeds have of their theme, or give 0 if they meet only by chance.

    The documents that have one seed stand for the theme. The lift is how many times more common the other
    seeds are there than in the corpus, and the estimate is the lift times the seeds' share of the corpus.
    """
    if len(seed_words) < 2:
        return 0
    seed_shares = word_shares[seed_words]
    # Each of the arrays below has an entry for each pair of a seed and a document that has it.
    seeds, documents, weights = corpus.counts.postings(seed_words).coo()
    other_seeds_weights = np.bincount(documents, weights)[documents] - weights
    other_seeds_shares = seed_shares.sum() - seed_shares[seeds]
    remaining_lengths = corpus.lengths[documents] - weights

    # Two seeds in one document make two such pairs, and one meeting.
    token = token_size(corpus.counts.rows)
    n_meetings = np.count_nonzero(other_seeds_weights > 0) / 2
    # A Poisson count with the mean m is above 0 with the chance 1 - exp(-m).
    n_by_chance = -np.expm1(-remaining_lengths * other_seeds_shares / token).sum() / 2
    if n_meetings < n_by_chance + _MEETING_DEVIATIONS * np.sqrt(n_by_chance + 1):
        return 0
    lift = other_seeds_weights.sum() / (remaining_lengths @ other_seeds_shares)
    return float(lift * seed_shares.sum())
