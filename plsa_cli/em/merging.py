"""Merging many topics into fewer groups, the cheapest pair at a time, under either of two costs."""

from collections.abc import Callable
from typing import Protocol

import numpy as np

from plsa_cli.native.calls.mixture import log_gamma_of_sums
from plsa_cli.runtime.arrays import Array

# It keeps the mass of an empty topic from being a divisor, and its square is still a normal float32.
_TINY_MASS = np.float32(1e-18)
# The cost of a forbidden merge, which is made only when no other is left.
_LAST_RESORT = 1e30
# Its own cost is added at this scale, so that float64 still tells the cheapest forbidden merge.
_LAST_RESORT_SCALE = 1e18

# Given a topic and an array of others, it gives a mask of those that the topic may be merged with.
MayJoin = Callable[[int, Array], Array]


def by_overlap(p_z_given_d: Array, n_groups: int) -> Array:
    """The group of each topic, when those that hold the same documents are merged.

    It is Ward's method, under the Hellinger distance between the columns of `p_z_given_d`.
    """
    return _agglomerate(_OverlapCosts(p_z_given_d), n_groups)


def by_evidence(counts: Array, sizes: Array, priors: Array, n_groups: int, may_join: MayJoin) -> Array:
    """The group of each topic, when the pair whose words are likeliest to come from one topic goes first.

    Unlike a distance, that joins the halves of a large topic before it merges a small, distinct one away.
    `counts` is topics x words, `sizes` has each topic's number of documents, and `priors` each word's
    Dirichlet prior. The first two are overwritten as groups form: the row of a group's first topic holds the
    group's sum. A pair that `may_join` forbids is merged only if no other is left.
    """
    return _agglomerate(_EvidenceCosts(counts, sizes, priors, may_join), n_groups)


class _Costs(Protocol):
    """What it costs to merge two groups of topics. A group goes by the number of its first topic."""

    def table(self) -> Array:
        """Topics x topics: the cost of each pair, before any merge."""

    def costs(self, group: int, others: Array) -> Array:
        """The cost of merging `group` with each of `others`."""

    def merge(self, kept: int, absorbed: int) -> None:
        """Add the group `absorbed` to the group `kept`."""


def _agglomerate(merging: _Costs, n_groups: int) -> Array:
    """Merge the cheapest pair until `n_groups` are left. Returns each topic's group, numbered from 0."""
    costs = merging.table()
    n_topics = len(costs)
    np.fill_diagonal(costs, np.inf)
    groups = np.arange(n_topics)
    for _ in range(n_topics - n_groups):
        cheapest_pair = divmod(int(costs.argmin()), n_topics)
        kept, absorbed = sorted(cheapest_pair)
        merging.merge(kept, absorbed)
        groups[groups == absorbed] = kept
        costs[absorbed] = costs[:, absorbed] = np.inf
        others = np.setdiff1d(groups, kept)
        costs[kept, others] = costs[others, kept] = merging.costs(kept, others)
    _, numbered_groups = np.unique(groups, return_inverse=True)
    return numbered_groups


class _OverlapCosts:
    """A pair costs m1 m2 / (m1 + m2) * (1 - cosine).

    A group's mass m is the sum of its p(z|d), and the cosine is between the square roots of the two columns.
    """

    def __init__(self, p_z_given_d: Array) -> None:
        # Topics x documents.
        self._roots = np.sqrt(p_z_given_d.T, order="C")
        self._masses = np.einsum("zd,zd->z", self._roots, self._roots) + _TINY_MASS

    def table(self) -> Array:
        return self._costs_between(slice(None), slice(None))

    def costs(self, group: int, others: Array) -> Array:
        return self._costs_between(slice(group, group + 1), others)[0]

    def merge(self, kept: int, absorbed: int) -> None:
        self._roots[kept] = np.hypot(self._roots[kept], self._roots[absorbed])
        self._masses[kept] += self._masses[absorbed]

    def _costs_between(self, groups: slice, others: Array | slice) -> Array:
        masses = self._masses[groups, None]
        other_masses = self._masses[others]
        # Picking `others` out of the product saves a copy of their rows.
        products = (self._roots[groups] @ self._roots.T)[:, others]
        cosines = products / np.sqrt(masses * other_masses)
        return masses * other_masses / (masses + other_masses) * (1 - cosines)


class _EvidenceCosts:
    """A pair costs the log evidence that is lost when one Dirichlet-multinomial must explain both.

    Up to a constant, a group with the word counts c and n documents has the log evidence

        sum(log Γ(c + priors)) + log Γ(n + 1) - log Γ(sum(c) + sum(priors))

    The middle term is what a uniform Dirichlet prior on p(z) gives for n documents that choose one group.
    The other two are the Dirichlet-multinomial of its words.
    """

    def __init__(self, counts: Array, sizes: Array, priors: Array, may_join: MayJoin) -> None:
        self._counts = counts
        self._sizes = sizes
        self._priors = priors
        self._prior_total = priors.sum()
        self._may_join = may_join
        self._evidence = self._evidence_alone(np.arange(len(counts)))
        # A merge leaves one group empty, which has this evidence.
        # log_gamma_of_sums(x, addends=a) is log Γ(x + a) in float32, and may overwrite x.
        word_terms = log_gamma_of_sums(np.zeros((1, len(priors))), addends=priors).sum(dtype=float)
        self._empty_evidence = word_terms - _log_gamma(np.zeros(1), plus=self._prior_total)[0]

    def table(self) -> Array:
        n_topics = len(self._counts)
        table = np.zeros((n_topics, n_topics))
        for topic in range(n_topics - 1):
            later = np.arange(topic + 1, n_topics)
            table[topic, later] = table[later, topic] = self.costs(topic, later)
        return table

    def costs(self, group: int, others: Array) -> Array:
        apart = self._evidence[group] + self._evidence[others] - self._empty_evidence
        together = self._evidence_with(others, self._counts[group], self._sizes[group])
        lost = apart - together
        return np.where(self._may_join(group, others), lost, _LAST_RESORT + lost * _LAST_RESORT_SCALE)

    def merge(self, kept: int, absorbed: int) -> None:
        self._counts[kept] += self._counts[absorbed]
        self._sizes[kept] += self._sizes[absorbed]
        self._evidence[kept] = self._evidence_alone(np.array([kept]))[0]

    def _evidence_alone(self, groups: Array) -> Array:
        return self._evidence_with(groups, np.zeros_like(self._priors), 0)

    def _evidence_with(self, groups: Array, added_counts: Array, added_size: float) -> Array:
        """The log evidence of each of `groups`, if it had these counts and documents too."""
        # A copy, since it is overwritten below.
        counts = self._counts[groups]
        totals = counts.sum(axis=1) + added_counts.sum()
        word_terms = log_gamma_of_sums(counts, addends=added_counts + self._priors).sum(axis=1, dtype=float)
        size_terms = _log_gamma(self._sizes[groups], plus=added_size + 1)
        return word_terms + size_terms - _log_gamma(totals, plus=self._prior_total)


def _log_gamma(values: Array, *, plus: float) -> Array:
    """log Γ(values + plus) for a vector, which may be overwritten."""
    return log_gamma_of_sums(values[:, None], addends=plus)[:, 0]
