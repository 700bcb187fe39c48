"""The single events of a log, such as purchases, before those of the same user and item are added up.

A pair is a user and an item. A return is an event with a negative weight, which undoes a purchase.
"""

from collections.abc import Iterable
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from plsa_cli.corpus.csr import CSR
from plsa_cli.runtime.arrays import Array, LazyArray, even_bounds, spans

# The events in a part of a log. Work on a part makes several arrays of this length.
_PART_EVENTS = 1 << 18


class EventColumns(NamedTuple):
    """Parallel arrays with a value for each event."""

    users: Array
    items: Array
    weights: Array
    times: Array


class Events(NamedTuple):
    """A log as a users x items matrix that has an entry for each event, in order of item and then of time.

    The weights are as they were written, so that of a return is negative. `times` is parallel to `rows.data`,
    and holds seconds since 1970, or NaN.
    """

    rows: CSR
    times: LazyArray

    @classmethod
    def from_coo(cls, fields: Iterable[Array], shape: tuple[int, int]) -> "Events":
        """From four arrays: the users, items, weights and times of events in any order.

        Within a pair, undated events come first, and a purchase comes before a return of the same moment.
        """
        users, items, weights, times = fields
        order = np.lexsort((-weights, np.nan_to_num(times, nan=-np.inf), items, users))
        return cls(CSR.from_coo(users[order], items[order], weights[order], shape), times[order])

    def coo(self) -> EventColumns:
        """The events as parallel arrays. All but the users are views."""
        users, items, weights = self.rows.coo()
        return EventColumns(users=users, items=items, weights=weights, times=self.event_times())

    def event_times(self) -> Array:
        """The times of these events alone. In a view that `parts` made, `times` is still the whole log's."""
        indptr = self.rows.indptr
        return self.times[indptr[0] : indptr[len(self.rows)]]

    def take(self, users: Array) -> "Events":
        """A copy of the events of `users`, who get rows in that order."""
        firsts = self.rows.indptr[users]
        lengths = self.rows.indptr[users + 1] - firsts
        return Events(self.rows.take(users), self.times[spans(firsts, lengths)])

    def where(self, kept: Array) -> "Events":
        """The same users with only the events for which the mask `kept` is true. Not for one of `parts`."""
        return Events(self.rows.where(kept), self.times[kept])

    def pair_numbers(self) -> Array:
        """For each event, the place of its pair among the distinct pairs."""
        users, items, _ = self.rows.coo()
        return np.cumsum(first_of_pair(users, items)) - 1

    def parts(self) -> list["Events"]:
        """Views of consecutive ranges of users, each small enough to work on in memory."""
        bounds = even_bounds(self.rows.indptr[:], _PART_EVENTS).tolist()
        return [Events(self.rows.view(first, end), self.times) for first, end in pairwise(bounds)]


def first_of_pair(users: Array, items: Array) -> Array:
    """A mask of the events that are the first of their pair. They must be sorted by user and item."""
    return (np.diff(users, prepend=-1) != 0) | (np.diff(items, prepend=-1) != 0)
