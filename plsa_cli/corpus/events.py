"""A log's events before repeats are added up, and the timeline of those that no return has cancelled."""

from collections.abc import Iterable
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from plsa_cli.corpus.csr import CSR
from plsa_cli.corpus.dating import HOUR
from plsa_cli.corpus.values import CANCELLED, WEIGHTINGS
from plsa_cli.runtime.arrays import Array, LazyArray, even_bounds, offsets_of, spans

# Events with less than this many seconds between them belong to one visit.
VISIT = HOUR
# An event with no time counts as this many half-lives old.
_UNKNOWN_AGE = 10


class Events(NamedTuple):
    """`rows` is users x items with an entry for each event, in order of item and then of time.

    The weights are as they were written, so a return is negative. `times` has each entry's, or NaN.
    """

    rows: CSR
    times: LazyArray

    @classmethod
    def from_coo(cls, fields: Iterable[Array], shape: tuple[int, int]) -> "Events":
        """From the users, items, weights and times of events in any order. A purchase leads its return."""
        users, items, weights, times = fields
        order = np.lexsort((-weights, np.nan_to_num(times, nan=-np.inf), items, users))
        return cls(CSR.from_coo(users[order], items[order], weights[order], shape), times[order])

    def coo(self) -> tuple[Array, Array, Array, Array]:
        return *self.rows.coo(), self.own_times()

    def own_times(self) -> Array:
        """The times of these events alone. A range of users shares `times` with the whole log."""
        indptr = self.rows.indptr
        return self.times[indptr[0] : indptr[len(self.rows)]]

    def take(self, users: Array) -> "Events":
        firsts = self.rows.indptr[users]
        return Events(self.rows.take(users), self.times[spans(firsts, self.rows.indptr[users + 1] - firsts)])

    def where(self, kept: Array) -> "Events":
        return Events(self.rows.where(kept), self.times[kept])

    def pair_numbers(self) -> Array:
        """For each event, its user's and item's place among the distinct pairs."""
        return np.cumsum(first_of_pair(*self.rows.coo()[:2])) - 1

    def parts(self) -> list["Events"]:
        """Consecutive ranges of users, each small enough to work on in memory."""
        bounds = even_bounds(self.rows.indptr[:], 1 << 18).tolist()
        return [Events(self.rows.view(first, end), self.times) for first, end in pairwise(bounds)]


class Timeline(NamedTuple):
    """When each user took each item. Pair p of `pairs` has visits offsets[p] to offsets[p + 1], oldest first.

    `pairs` holds the net weights. One that was all returned has a weight of 0, and no visit.
    """

    pairs: CSR
    offsets: Array
    # For each visit: the seconds from it until now, or NaN, and the weight that is left of it.
    ages: Array
    weights: Array

    @classmethod
    def of(cls, events: Events, now: float) -> "Timeline":
        users, items, weights, times = events.coo()
        is_first = first_of_pair(users, items)
        numbers, n_pairs = np.cumsum(is_first) - 1, int(is_first.sum())
        weights = _after_returns(weights.astype(float), numbers)
        numbers, times, weights = numbers[stands := weights > 0], times[stands], weights[stands]
        totals = np.bincount(numbers, weights, n_pairs)
        pairs = CSR.from_coo(
            users[is_first], items[is_first], totals, (len(events.rows), events.rows.n_columns)
        )
        starts_visit = (np.diff(numbers, prepend=-1) > 0) | ~(np.diff(times, prepend=np.nan) < VISIT)
        firsts = np.flatnonzero(starts_visit)
        ages = np.maximum(now - times[firsts], 0).astype(np.float32)
        weights = np.bincount(np.cumsum(starts_visit) - 1, weights).astype(np.float32)
        return cls(pairs, offsets_of(np.bincount(numbers[firsts], minlength=n_pairs)), ages, weights)

    def where(self, kept: Array) -> "Timeline":
        """With only the pairs of the mask `kept`."""
        visits = np.repeat(kept, n_visits := self.n_visits())
        return Timeline(
            self.pairs.where(kept), offsets_of(n_visits[kept]), self.ages[visits], self.weights[visits]
        )

    def n_visits(self) -> Array:
        return np.diff(self.offsets)

    def age_of_first(self) -> Array:
        """For each pair, or NaN."""
        return np.where(self.n_visits() > 0, np.append(self.ages, np.nan)[self.offsets[:-1]], np.nan)

    def age_of_last(self) -> Array:
        return np.where(self.n_visits() > 0, np.append(self.ages, np.nan)[self.offsets[1:] - 1], np.nan)

    def faded(self, weighting: str, half_life: float, tail: float = 0.0) -> Array:
        """Each pair's weight by one of WEIGHTINGS, or its "visits", where what a visit added has decayed.

        The latest visit counts first. So a binary weight decays with that alone, and a raw one with each.
        """
        numbers = np.repeat(np.arange(len(n_visits := self.n_visits())), n_visits)
        added = np.ones(len(numbers))
        if weighting != "visits":
            totals = np.cumsum(self.weights, dtype=float)
            later = totals[self.offsets[numbers + 1] - 1] - totals
            added = WEIGHTINGS[weighting](later + self.weights) - WEIGHTINGS[weighting](later)
        return np.bincount(numbers, added * decay(self.ages, half_life, tail), len(n_visits))


def decay(ages: Array, half_life: float, tail: float = 0.0) -> Array:
    """What is left of 1 at each age. The share `tail` of it fades slowly. A `half_life` of 0 is endless."""
    if not half_life:
        return np.ones(len(ages), np.float32)
    halvings = np.nan_to_num(ages / np.float32(half_life), nan=_UNKNOWN_AGE)
    return (1 - tail) * np.exp2(-np.minimum(halvings, 60)) + tail / (1 + halvings)


def first_of_pair(users: Array, items: Array) -> Array:
    """A mask of the entries, which are sorted, that do not repeat the one before."""
    return (np.diff(users, prepend=-1) != 0) | (np.diff(items, prepend=-1) != 0)


def _after_returns(weights: Array, pairs: Array) -> Array:
    """What is left of each event's weight, when a return cancels the latest purchases before it.

    That is the growth of the least that the pair's running total will ever be again.
    """
    if not (is_return := weights < 0).any():
        return weights
    affected = np.flatnonzero(np.bincount(pairs, is_return)[pairs] > 0)
    is_first = np.diff(pairs[affected], prepend=-1) > 0
    numbers, own = np.cumsum(is_first) - 1, weights[affected]
    sizes = np.bincount(numbers, np.abs(own))[numbers]
    totals = np.cumsum(shares := own / sizes)
    totals -= (totals - shares)[is_first][numbers]
    # Totals lie between -1 and 1, so a step of 3 keeps each pair from the minimum of those before it.
    least = np.maximum(np.minimum.accumulate((totals + 3 * numbers)[::-1])[::-1] - 3 * numbers, 0)
    left = np.where(is_first, least, np.diff(least, prepend=0))
    weights[affected] = np.where(left > CANCELLED, left * sizes, 0)
    return weights
