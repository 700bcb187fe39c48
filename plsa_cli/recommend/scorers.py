"""The `Scorer` interface, and the simplest scorers: by topics, by an item table, and by popularity."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache, reduce
from operator import iadd
from typing import Protocol

import numpy as np

from plsa_cli.corpus.corpus import Corpus
from plsa_cli.corpus.csr import CSR
from plsa_cli.model import Member
from plsa_cli.query.products import Places, Scores, best_in, dense_product, sparse_product
from plsa_cli.recommend.users import LARGE_CATALOGUE, UserBatch
from plsa_cli.runtime import arrays
from plsa_cli.runtime.arrays import Array, LazyArray, Ranking, best_of, blocks, concatenated, ranks

_ALL = slice(None)
# A shortlist pays from this many users. It keeps spare items for those that a user has seen.
_FEWEST_USERS, _SPARE = 500, 25
_ROUNDING = 1e-4
_LEADING_TOPICS, _LEADING_ITEMS = 8, 600
# Fewer users x items than this are all scored by topics in a second or two.
_MANY_SCORES = 200_000_000


class Scorer(Protocol):
    """Its methods may run on any thread."""

    @property
    def can_be_sparse(self) -> bool:
        """Whether it follows `batch.is_sparse`."""

    def scores(self, batch: UserBatch, users: Array) -> Scores:
        """New float32 scores, `users` x all items. Higher is better."""

    def contributions(self, batch: UserBatch, user: Array, items: Array) -> Array:
        """For one user, their positives x `items`: how much each positive adds to each item's score."""


class TopicScorer:
    """p(item|user): the sum over z of p(item|z) p(z|user), averaged over the ensemble."""

    can_be_sparse = False

    def __init__(self, weights: Sequence[float]) -> None:
        """The members count in proportion to `weights`."""
        self._weights = [weight / sum(weights) for weight in weights]

    def scores(self, batch: UserBatch, users: Array, items: Array | slice = _ALL) -> Array:
        return reduce(iadd, (p_z @ p_w[items].T for p_z, p_w in self.matrices(batch, users)))

    def shortlisted(
        self,
        batch: UserBatch,
        users: Array,
        leaders: Array,
        top: int,
        left_out: Places,
        is_barred: Array | None,
    ) -> Ranking:
        """The exact `top` items of `users` by topics, without scoring most of a large catalogue.

        The `leaders` give each user a threshold that their best items all reach. Divide each user's p(z|d)
        by that, and take each topic's largest value among the users: an item that scores under 1 by this
        mix is among nobody's best. Only the other items are scored.
        """

        def best_among(items: Array) -> Ranking:
            rankings = [Ranking(items[:0], items[:0], np.zeros(0, np.float32))]
            for part in blocks(len(items), len(users), 1 << 21):
                scores = self.scores(batch, users, items[part])
                rankings.append(_best_among(items[part], scores, top, left_out, is_barred))
            return rankings[-1] if len(rankings) <= 2 else best_of(concatenated(rankings), top)

        first = best_among(leaders)
        thresholds, is_last = np.full(len(users), 1e-30, np.float32), ranks(first.rows) == top - 1
        thresholds[first.rows[is_last]] = np.maximum(first.scores[is_last], 1e-30)
        pairs = self.matrices(batch, users)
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

    def matrices(self, batch: UserBatch, users: Array) -> Iterator[tuple[Array, LazyArray]]:
        """Each member's weighted p(z|user), `users` x topics, and its p(item|z), items x topics."""
        for weight, member in zip(self._weights, batch.members, strict=True):
            yield weight * member.p_z_given_d[users], member.p_w_given_z


class LeadingTopicScorer:
    """A `TopicScorer` with only each user's strongest topics, and each topic's likeliest items.

    `table` is from `topic_table`. In a large catalogue they tell the blend as much as all the terms do.
    """

    can_be_sparse = True

    def __init__(self, whole: TopicScorer, table: CSR) -> None:
        self._whole, self._table, self.contributions = whole, table, whole.contributions

    def scores(self, batch: UserBatch, users: Array) -> Scores:
        mixes = np.hstack([p_z for p_z, _ in self._whole.matrices(batch, users)])
        links = CSR.from_coo(*arrays.top_k(mixes, _LEADING_TOPICS * len(batch.members)), mixes.shape)
        return product(batch, links, self._table)


def topic_table(members: Sequence[Member], corpus: Corpus) -> CSR | None:
    """All members' topics x the items, with each topic's largest p(item|z), or None for a small `corpus`."""
    n_items = len(members[0].p_w_given_z)
    if corpus.n_words < LARGE_CATALOGUE or corpus.n_documents * corpus.n_words < _MANY_SCORES:
        return None
    items = [np.sort(arrays.top_rows(member.p_w_given_z, _LEADING_ITEMS)) for member in members]
    values = [
        m.p_w_given_z[:][own, np.arange(m.n_topics)[:, None]] for m, own in zip(members, items, strict=True)
    ]
    indices = np.concatenate(items, dtype=np.int32).ravel()
    return CSR(
        np.arange(0, len(indices) + 1, items[0].shape[1]), indices, np.concatenate(values).ravel(), n_items
    )


class ItemScorer:
    """Combines the rows of an items x items table for the user's positives: their sum, or their maximum."""

    can_be_sparse = True

    def __init__(self, table: CSR, combine: np.ufunc = np.add) -> None:
        self._table, self._combine = table, combine

    def scores(self, batch: UserBatch, users: Array) -> Scores:
        return product(batch, batch.positives(users), self._table, self._combine)

    def contributions(self, batch: UserBatch, user: Array, items: Array) -> Array:
        _, positives, strengths = batch.positives(user).coo()
        return dense_columns(self._table.take(positives), items) * strengths[:, None]


class Popularity:
    """The same scores for every user. `shares` gives them when they are first needed."""

    can_be_sparse = False

    def __init__(self, shares: Callable[[], LazyArray]) -> None:
        self._shares = cache(shares)

    def scores(self, batch: UserBatch, users: Array) -> Array:
        return np.tile(self._shares()[: batch.n_items].astype(np.float32), (len(users), 1))

    def best(
        self, batch: UserBatch, users: Array, top: int, left_out: Places, is_barred: Array | None
    ) -> Ranking:
        """The `top` items of `users`, which are among as many more as any of them leaves out."""
        shares = self._shares()[: batch.n_items].astype(np.float32)
        allowed = shares if is_barred is None else np.where(is_barred, -np.inf, shares)
        items = np.sort(arrays.top_of(allowed, top + np.bincount(left_out[0], minlength=1).max()))
        return _best_among(items, np.tile(shares[items], (len(users), 1)), top, left_out, None)

    def contributions(self, batch: UserBatch, user: Array, items: Array) -> Array:
        return np.zeros((batch.positives(user).nnz, len(items)))


def _best_among(items: Array, scores: Array, top: int, left_out: Places, is_barred: Array | None) -> Ranking:
    """`best_in`, where the columns of `scores` are only the sorted `items`."""
    is_there = np.append(items, -1)[columns := np.searchsorted(items, left_out[1])] == left_out[1]
    best = best_in(
        scores,
        top,
        (left_out[0][is_there], columns[is_there]),
        None if is_barred is None else is_barred[items],
    )
    return best._replace(ids=items[best.ids])


def leading_items(batch: UserBatch, n_users: int, top: int) -> Array | None:
    """The sorted ids of the items that lead some topic, or None where a shortlist would save no time."""
    if n_users < _FEWEST_USERS or batch.n_items < 8 * (top + _SPARE):
        return None
    found = [arrays.top_rows(member.p_w_given_z, top + _SPARE).ravel() for member in batch.members]
    leaders = np.unique(np.concatenate(found))
    return leaders if len(leaders) < 0.6 * batch.n_items else None


def product(batch: UserBatch, links: CSR, table: CSR, combine: np.ufunc = np.add) -> Scores:
    """`links` @ `table`, in the way that suits `batch`."""
    if batch.is_sparse:
        return sparse_product(links, table, combine)
    return dense_product(links, table, batch.is_bulk, combine)


def dense_columns(matrix: CSR, wanted: Array) -> Array:
    """matrix[:, wanted] as a dense array. No column may be wanted twice."""
    rows, columns, weights = matrix.coo()
    places = np.full(matrix.n_columns, -1)
    places[wanted] = np.arange(len(wanted))
    dense = np.zeros((len(matrix), len(wanted) + 1))
    dense[rows, places[columns]] = weights
    return dense[:, :-1]
