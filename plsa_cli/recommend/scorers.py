"""The `Scorer` interface, and the simplest scorers: by topics, by an item table, and by popularity."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache, reduce
from operator import iadd
from typing import Protocol

import numpy as np

from plsa_cli.corpus.csr import CSR
from plsa_cli.recommend.users import UserBatch
from plsa_cli.runtime import arrays
from plsa_cli.runtime.arrays import Array, LazyArray, Ranking, best_of, blocks, concatenated, ranks

_ALL = slice(None)
# A shortlist pays from this many users. It keeps spare items for those that a user has seen.
_FEWEST_USERS, _SPARE = 500, 25
_ROUNDING = 1e-4
# Takes scores, users x items, and those items' sorted ids, and puts -inf where an item is left out.
Mask = Callable[[Array, Array], None]


class Scorer(Protocol):
    """Its methods may run on any thread."""

    def scores(self, batch: UserBatch, users: Array) -> Array:
        """A new float32 array, `users` x all items. Higher is better."""

    def contributions(self, batch: UserBatch, user: Array, items: Array) -> Array:
        """For one user, their positives x `items`: how much each positive adds to each item's score."""


class TopicScorer:
    """p(item|user): the sum over z of p(item|z) p(z|user), averaged over the ensemble."""

    def __init__(self, weights: Sequence[float]) -> None:
        """The members count in proportion to `weights`."""
        self._weights = [weight / sum(weights) for weight in weights]

    def scores(self, batch: UserBatch, users: Array, items: Array | slice = _ALL) -> Array:
        return reduce(iadd, (p_z @ p_w[items].T for p_z, p_w in self._matrices(batch, users)))

    def shortlisted(self, batch: UserBatch, users: Array, leaders: Array, top: int, mask: Mask) -> Ranking:
        """The exact `top` items of `users` by topics, without scoring most of a large catalogue.

        The `leaders` give each user a threshold that their best items all reach. Divide each user's p(z|d)
        by that, and take each topic's largest value among the users: an item that scores under 1 by this
        mix is among nobody's best. Only the other items are scored.
        """

        def best_among(items: Array) -> Ranking:
            rankings = [Ranking(items[:0], items[:0], np.zeros(0, np.float32))]
            for part in blocks(len(items), len(users), 1 << 21):
                scores = self.scores(batch, users, items[part])
                mask(scores, items[part])
                best = arrays.top_k(scores, top)
                rankings.append(Ranking(best.rows, items[part][best.ids], best.scores))
            return rankings[-1] if len(rankings) <= 2 else best_of(concatenated(rankings), top)

        first = best_among(leaders)
        thresholds, is_last = np.full(len(users), 1e-30, np.float32), ranks(first.rows) == top - 1
        thresholds[first.rows[is_last]] = np.maximum(first.scores[is_last], 1e-30)
        pairs = self._matrices(batch, users)
        bounds = reduce(iadd, (p_w[:] @ (p_z * (1 / thresholds)[:, None]).max(axis=0) for p_z, p_w in pairs))
        could_enter = bounds >= 1 - _ROUNDING
        could_enter[leaders] = False
        second = best_among(np.flatnonzero(could_enter))
        entered = second.scores >= thresholds[second.rows]
        second = Ranking(second.rows[entered], second.ids[entered], second.scores[entered])
        return best_of(concatenated([first, second]), top)

    def contributions(self, batch: UserBatch, user: Array, items: Array) -> Array:
        """p(z|user) is the mean posterior of the user's items, so each item owns a part of the sum."""
        positives = batch.positives(user).indices
        contributions = np.zeros((len(positives), len(items)))
        for weight, member in zip(self._weights, batch.members, strict=True):
            joint = member.p_w_given_z[positives] * member.p_z_given_d[user].astype(float)
            contributions += weight * (joint / joint.sum(axis=1, keepdims=True)) @ member.p_w_given_z[items].T
        return contributions

    def _matrices(self, batch: UserBatch, users: Array) -> Iterator[tuple[Array, LazyArray]]:
        """Each member's weighted p(z|user), `users` x topics, and its p(item|z), items x topics."""
        for weight, member in zip(self._weights, batch.members, strict=True):
            yield weight * member.p_z_given_d[users], member.p_w_given_z


class ItemScorer:
    """Combines the rows of an items x items table for the user's positives: their sum, or their maximum."""

    def __init__(self, table: CSR, combine: np.ufunc = np.add) -> None:
        self._table, self._combine = table, combine

    def scores(self, batch: UserBatch, users: Array) -> Array:
        return spread(batch.positives(users), self._table.take, batch.n_items, self._combine)

    def contributions(self, batch: UserBatch, user: Array, items: Array) -> Array:
        _, positives, strengths = batch.positives(user).coo()
        return dense_columns(self._table.take(positives), items) * strengths[:, None]


class Popularity:
    """The same scores for every user. `shares` gives them when they are first needed."""

    def __init__(self, shares: Callable[[], LazyArray]) -> None:
        self._shares = cache(shares)

    def scores(self, batch: UserBatch, users: Array) -> Array:
        return np.tile(self._shares()[: batch.n_items].astype(np.float32), (len(users), 1))

    def contributions(self, batch: UserBatch, user: Array, items: Array) -> Array:
        return np.zeros((batch.positives(user).nnz, len(items)))


def leading_items(batch: UserBatch, n_users: int, top: int) -> Array | None:
    """The sorted ids of the items that lead some topic, or None where a shortlist would save no time."""
    if n_users < _FEWEST_USERS or batch.n_items < 8 * (top + _SPARE):
        return None
    found = [arrays.top_rows(member.p_w_given_z, top + _SPARE).ravel() for member in batch.members]
    leaders = np.unique(np.concatenate(found))
    return leaders if len(leaders) < 0.6 * batch.n_items else None


def spread(links: CSR, take: Callable[[Array], CSR], n_columns: int, combine: np.ufunc = np.add) -> Array:
    """`links` @ B as a dense array, where `take(ids)` gives those rows of the sparse B."""
    product = np.zeros((len(links), n_columns), np.float32)
    for i, row in enumerate(product):
        sources, weights = links.row(i)
        reached = take(sources)
        combine.at(row, reached.indices[:], reached.data[:] * np.repeat(weights, reached.lengths()))
    return product


def dense_columns(matrix: CSR, wanted: Array) -> Array:
    """matrix[:, wanted] as a dense array. No column may be wanted twice."""
    rows, columns, weights = matrix.coo()
    places = np.full(matrix.n_columns, -1)
    places[wanted] = np.arange(len(wanted))
    dense = np.zeros((len(matrix), len(wanted) + 1))
    dense[rows, places[columns]] = weights
    return dense[:, :-1]
