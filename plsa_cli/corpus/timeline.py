"""When users took items, after returns have cancelled purchases, and the decay of those events with age.

A pair is a user and an item. A return is an event with a negative weight. A visit is a run of one pair's
events that lie close together in time, and counts as one occasion.
"""

from typing import NamedTuple

import numpy as np

from plsa_cli.corpus.csr import CSR
from plsa_cli.corpus.dating import HOUR
from plsa_cli.corpus.events import Events, first_of_pair
from plsa_cli.corpus.values import CANCELLED, WEIGHTINGS
from plsa_cli.runtime.arrays import Array, offsets_of

# Events with less than this many seconds between them belong to one visit.
VISIT = HOUR
# An event with no time counts as this many half-lives old, so that it keeps about a thousandth of its weight.
_HALF_LIVES_IF_UNDATED = 10
# Decay stops after this many half-lives, so that a float32 weight never underflows to zero.
_MOST_HALF_LIVES = 60
# In `_after_returns`: totals from -1 to 1 cannot overlap the next pair's once those are raised by this much.
_PAIR_SEPARATION = 3


class Timeline(NamedTuple):
    """The visits of each pair."""

    # Users x items, with each pair's weight after returns. One that was all returned has 0, and no visit.
    pairs: CSR
    # The p-th non-zero of `pairs` has the visits offsets[p] to offsets[p + 1], oldest first.
    offsets: Array
    # For each visit: the seconds from its start until now, or NaN, and the weight that returns left of it.
    ages: Array
    weights: Array

    @classmethod
    def of(cls, events: Events, now: float) -> "Timeline":
        """The timeline of `events`, as it is seen at the moment `now`."""
        # These are in order of user, item and time.
        users, items, weights, times = events.coo()
        starts_pair = first_of_pair(users, items)
        n_pairs = int(starts_pair.sum())
        pair_of_event = np.cumsum(starts_pair) - 1
        weights = _after_returns(weights.astype(float), pair_of_event)

        is_left = weights > 0
        pair_of_event = pair_of_event[is_left]
        times = times[is_left]
        weights = weights[is_left]
        pair_weights = np.bincount(pair_of_event, weights, n_pairs)
        shape = (len(events.rows), events.rows.n_columns)
        pairs = CSR.from_coo(users[starts_pair], items[starts_pair], pair_weights, shape)

        # A comparison with NaN is false, so each undated event is a visit of its own.
        follows_closely = np.diff(times, prepend=np.nan) < VISIT
        starts_visit = (np.diff(pair_of_event, prepend=-1) > 0) | ~follows_closely
        first_events = np.flatnonzero(starts_visit)
        return cls(
            pairs=pairs,
            offsets=offsets_of(np.bincount(pair_of_event[first_events], minlength=n_pairs)),
            ages=np.maximum(now - times[first_events], 0).astype(np.float32),
            weights=np.bincount(np.cumsum(starts_visit) - 1, weights).astype(np.float32),
        )

    def where(self, kept: Array) -> "Timeline":
        """The same users with only the pairs for which the mask `kept` is true."""
        n_visits = self.n_visits()
        is_kept_visit = np.repeat(kept, n_visits)
        return Timeline(
            pairs=self.pairs.where(kept),
            offsets=offsets_of(n_visits[kept]),
            ages=self.ages[is_kept_visit],
            weights=self.weights[is_kept_visit],
        )

    def n_visits(self) -> Array:
        """The number of visits of each pair."""
        return np.diff(self.offsets)

    def age_of_first(self) -> Array:
        """The age of each pair's first visit, or NaN if it has none."""
        return self._age_by_pair(self.offsets[:-1])

    def age_of_last(self) -> Array:
        """The age of each pair's latest visit, or NaN if it has none."""
        return self._age_by_pair(self.offsets[1:] - 1)

    def _age_by_pair(self, visits: Array) -> Array:
        # A pair with no visit may point just outside `ages`, so that gets one more value.
        padded_ages = np.append(self.ages, np.nan)
        return np.where(self.n_visits() > 0, padded_ages[visits], np.nan)

    def decayed_weights(self, weighting: str, half_life: float, tail: float = 0.0) -> Array:
        """Each pair's weight under time decay: the sum over its visits of gain * decay(age, half_life, tail).

        With the `weighting` "visits", every gain is 1. Otherwise it names a function f, such as the identity
        ("raw") or the sign ("binary"), and a visit's gain is f(later + weight) - f(later), where `later` is
        the weight of the pair's later visits. The gains add up to f of the pair's weight. So a binary weight
        decays with the latest visit alone, and a raw one with each visit.
        """
        n_visits = self.n_visits()
        pair_of_visit = np.repeat(np.arange(len(n_visits)), n_visits)
        if weighting == "visits":
            gains = np.ones(len(pair_of_visit))
        else:
            running_weights = np.cumsum(self.weights, dtype=float)
            later = running_weights[self.offsets[pair_of_visit + 1] - 1] - running_weights
            weighted = WEIGHTINGS[weighting]
            gains = weighted(later + self.weights) - weighted(later)
        return np.bincount(pair_of_visit, gains * decay(self.ages, half_life, tail), len(n_visits))


def decay(ages: Array, half_life: float, tail: float = 0.0) -> Array:
    """The time decay of each age: (1 - tail) * 2**-h + tail / (1 + h), where h is age / half_life.

    So the share `tail` of a weight decays slowly. A `half_life` of 0 stands for no decay at all.
    """
    if not half_life:
        return np.ones(len(ages), np.float32)
    half_lives = np.nan_to_num(ages / np.float32(half_life), nan=_HALF_LIVES_IF_UNDATED)
    return (1 - tail) * np.exp2(-np.minimum(half_lives, _MOST_HALF_LIVES)) + tail / (1 + half_lives)


def _after_returns(weights: Array, pair_of_event: Array) -> Array:
    """Overwrite `weights` with what is left of each when a return cancels the latest purchases before it.

    The events are in order of pair and then of time. Take a pair's running total, and the lowest that it is
    at an event or at any later one. That much is never returned, so its growth is what is left of the event.
    The weights 2, 3, -4 have the totals 2, 5, 1 and the lowest totals 1, 1, 1, and so become 1, 0, 0.
    """
    is_return = weights < 0
    if not is_return.any():
        return weights
    # Only the pairs that have a return are worked on, and they are numbered anew.
    affected = np.flatnonzero(np.bincount(pair_of_event, is_return)[pair_of_event] > 0)
    starts_pair = np.diff(pair_of_event[affected], prepend=-1) > 0
    pairs = np.cumsum(starts_pair) - 1
    affected_weights = weights[affected]

    # As shares of all that its pair bought and returned, each running total lies from -1 to 1.
    turnovers = np.bincount(pairs, np.abs(affected_weights))[pairs]
    shares = affected_weights / turnovers
    totals = np.cumsum(shares)
    totals_before_pair = (totals - shares)[starts_pair]
    totals -= totals_before_pair[pairs]

    # One backward pass serves all the pairs, if each is raised above those before it.
    raises = _PAIR_SEPARATION * pairs
    lowest_totals = np.minimum.accumulate((totals + raises)[::-1])[::-1] - raises
    lowest_totals = np.maximum(lowest_totals, 0)
    shares_left = np.where(starts_pair, lowest_totals, np.diff(lowest_totals, prepend=0))
    # A share of up to CANCELLED is only an error of rounding.
    weights[affected] = np.where(shares_left > CANCELLED, shares_left * turnovers, 0)
    return weights
