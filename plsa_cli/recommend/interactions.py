"""The part of an event log that item-to-item tables are computed from: what users like, held in memory.

A user likes an item that they took and did not wholly return, or that they rated at or above their mean.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from plsa_cli.corpus.corpus import Corpus, Ratings
from plsa_cli.corpus.csr import CSR
from plsa_cli.corpus.events import Events
from plsa_cli.corpus.timeline import Timeline
from plsa_cli.recommend.weighted_events import WeightedEvents
from plsa_cli.runtime.arrays import Array
from plsa_cli.runtime.machine import OVERHEAD
from plsa_cli.runtime.workspace import Workspace, budget_for

# A user's pairs of items grow as the square, so of a longer row about this many items are used.
LONGEST_ROW = 2000

# What building a table holds at its peak for each event, in a log without times and in one with them.
_BYTES_PER_EVENT = 80
_BYTES_PER_TIMED_EVENT = 160
# So many events are taken to fit in any memory.
_FEW_EVENTS = 1 << 18

# Arbitrary seeds, which keep the draws that thin a row, and those that sample the users, apart from all
# others.
_THINNING_STREAM = 6
_SAMPLING_SEED = 7


@dataclass(frozen=True)
class Interactions:
    """Pairs of a user and an item that the user likes."""

    # Users x items.
    rows: CSR
    # When each of the same pairs was taken, if the log has times.
    timeline: Timeline | None = None
    # The mean weight of a pair. If it is None, the weights in `rows` are ignored and all pairs count alike.
    mean_weight: float | None = None
    # Each pair's decay factor: the share of its weight that is left now.
    decay_factors: Array | None = None

    @cached_property
    def strengths(self) -> Array:
        """Each pair's strength: how much it counts, by its weight and its time decay. The mean is 1."""
        if self.mean_weight:
            weights = self.rows.data[:] / np.float32(self.mean_weight)
        else:
            weights = np.ones(self.rows.nnz, np.float32)
        if self.decay_factors is not None:
            weights = weights * self.decay_factors
        mean = weights.mean(dtype=float) if len(weights) else 1
        return weights / np.float32(mean)

    @cached_property
    def user_degrees(self) -> Array:
        """Each user's number of items, and at least 1."""
        return np.maximum(self.rows.lengths(), 1).astype(np.float32)

    @cached_property
    def item_degrees(self) -> Array:
        """The sum of the strengths of each item's pairs, and at least 1."""
        degrees = np.bincount(self.rows.indices[:], self.strengths, self.rows.n_columns)
        return np.maximum(degrees, 1).astype(np.float32)

    def where(self, kept: Array) -> "Interactions":
        """Only the pairs of the mask `kept`."""
        return Interactions(
            rows=self.rows.where(kept),
            timeline=None if self.timeline is None else self.timeline.where(kept),
            mean_weight=self.mean_weight,
            decay_factors=None if self.decay_factors is None else self.decay_factors[kept],
        )

    def by_user_degree(self, power: float, strength_power: float = 1) -> CSR:
        """Users x items, with strength^`strength_power` / (the user's degree)^(`power` / 2).

        In the product of two of its columns, a user then counts degree^-power.
        """
        factors = np.repeat(self.user_degrees ** (-power / 2), self.rows.lengths())
        return self.rows.with_data(factors * self.strengths**strength_power)

    def with_long_rows_thinned(self, seed: int = 0) -> "Interactions":
        """The same log, with each row that is longer than LONGEST_ROW thinned at random to about that."""
        lengths = self.rows.lengths()
        if lengths.max(initial=0) <= LONGEST_ROW:
            return self
        draws = np.random.default_rng([seed, _THINNING_STREAM]).random(self.rows.nnz, np.float32)
        return self.where(draws * np.repeat(lengths, lengths) < LONGEST_ROW)


def positive_interactions(
    corpus: Corpus, workspace: Workspace, most_nnz: int | None = None, half_life: float = 0
) -> Interactions:
    """The items that the `sampled_users` like, with their weights, and their time decay by `half_life`."""
    users = sampled_users(corpus, workspace, most_nnz)
    rows = corpus.counts.rows.take(users)
    can_be_recommended = rows.indices[:] < corpus.n_words
    is_liked = corpus.values.is_positive(rows)[can_be_recommended]
    seen = Interactions(rows.first_columns(corpus.n_words), mean_weight=corpus.given_mean_weight())
    if corpus.times is not None:
        log = WeightedEvents.of(corpus)
        if isinstance(corpus, Ratings):
            # A timeline would take a negative rating for a return, and one of 0 for no event.
            log = log._replace(events=Events(log.events.rows.binary(), log.events.times))
        timeline = log.timeline(users)
        decay_factors = log.decay_factors(timeline, half_life) if half_life else None
        seen = replace(seen, timeline=timeline, decay_factors=decay_factors)
    return seen if is_liked.all() else seen.where(is_liked)


def sampled_users(corpus: Corpus, workspace: Workspace, most_nnz: int | None = None) -> Array:
    """The users who have topics, or a random share if their events exceed `most_nnz` or the memory."""
    events = corpus.all_events().rows
    n_events = events.view(0, corpus.n_documents).nnz
    n_wanted = min(most_nnz or n_events, n_events)
    n_bytes = n_wanted * (_BYTES_PER_EVENT if corpus.times is None else _BYTES_PER_TIMED_EVENT)
    if n_wanted > _FEW_EVENTS and not workspace.allows(n_bytes, "it learns from a sample of the users"):
        # Both are budgets for --memory, less the fixed part that the program itself takes.
        available = workspace.memory - OVERHEAD
        needed = budget_for(n_bytes) - OVERHEAD
        n_wanted = max(n_wanted * available // needed, _FEW_EVENTS)
    draws = np.random.default_rng(_SAMPLING_SEED).random(corpus.n_documents)
    return np.flatnonzero(draws < n_wanted / n_events)
