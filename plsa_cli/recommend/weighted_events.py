"""A log's events, and how much each pair of a user and an item counts once its weights have decayed."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from plsa_cli.corpus.corpus import Corpus
from plsa_cli.corpus.events import Events
from plsa_cli.corpus.timeline import Timeline
from plsa_cli.runtime.arrays import Array
from plsa_cli.runtime.workspace import ArrayBuilder, Workspace

# In a decay factor, this share of a pair's weight decays as 1 / (1 + half-lives) and not exponentially, so
# that a user who has been away still has a taste.
SLOW_DECAY_SHARE = 0.05


class WeightedEvents(NamedTuple):
    """Who took which item and when, with the rules by which those events count.

    The methods work on a `Timeline`, which groups some users' events by pair of a user and an item, and then
    by visit: a run of the pair's events that lie close together in time. Times and half-lives are in seconds,
    and a half-life of 0 means no decay.
    """

    events: Events
    # Only the items that are numbered below this can be recommended.
    n_items: int
    # The moment from which ages are measured: the log's last, or NaN if it has no times.
    now: float
    # The transform of the weights, such as "log", that has yet to be applied to the events.
    pending_weighting: str = "raw"
    # The mean weight of a pair. None if no option said what weights are worth, and all pairs count alike.
    mean_weight: float | None = None

    @classmethod
    def of(cls, corpus: Corpus, now: float | None = None) -> "WeightedEvents":
        """The log of `corpus`. Passing its last moment as `now` saves a pass over its times."""
        return cls(
            events=corpus.all_events(),
            n_items=corpus.n_words,
            now=corpus.period().end if now is None else now,
            pending_weighting=corpus.pending_weighting,
            mean_weight=corpus.given_mean_weight(),
        )

    def timeline(self, users: Array) -> Timeline:
        """The timeline of `users`, with only the items that can be recommended."""
        events = self.events.take(users)
        events = events.where(events.rows.indices[:] < self.n_items)
        rows = replace(events.rows, n_columns=self.n_items)
        return Timeline.of(Events(rows, events.times), self.now)

    def timelines(self) -> Iterator[Timeline]:
        """The timelines of all users, a block of users at a time, with all items."""
        return (Timeline.of(part, self.now) for part in self.events.parts())

    def strengths(self, timeline: Timeline, half_life: float = 0) -> Array:
        """How much each pair counts after time decay. One of the mean weight, taken just now, counts 1."""
        return timeline.decayed_weights(self._weighting, half_life) / (self.mean_weight or 1)

    def amounts(self, timeline: Timeline, half_life: float) -> Array:
        """How much of its item each pair's user took, after time decay. Without weights, a visit counts 1."""
        if self.mean_weight:
            return self.strengths(timeline, half_life)
        return timeline.decayed_weights("visits", half_life)

    def decay_factors(self, timeline: Timeline, half_life: float) -> Array:
        """Each pair's decay factor: the share of its weight that is left now. It is 1 for a weight of 0."""
        whole = timeline.decayed_weights(self._weighting, 0)
        left = timeline.decayed_weights(self._weighting, half_life, SLOW_DECAY_SHARE)
        return np.divide(left, whole, out=np.ones(len(whole)), where=whole > 0).astype(np.float32)

    def all_decay_factors(self, half_life: float, workspace: Workspace) -> Array | None:
        """The decay factor of every pair of the log, in order of user. None if nothing decays."""
        if not half_life:
            return None
        factors = ArrayBuilder(workspace, np.float32)
        for timeline in self.timelines():
            factors.append(self.decay_factors(timeline, half_life))
        return factors.finish()

    def sum_by_item(self, timeline: Timeline, values: Array) -> Array:
        """Add up `values`, one for each pair of `timeline`, for each item that can be recommended."""
        return np.bincount(timeline.pairs.indices[:], values, self.n_items)[: self.n_items]

    @property
    def _weighting(self) -> str:
        """The transform that turns a pair's events into its weight."""
        return self.pending_weighting if self.mean_weight else "binary"
