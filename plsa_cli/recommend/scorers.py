"""What a way of scoring items offers, and the simplest ones: by topics, by an item table, and by popularity."""

from collections.abc import Callable, Iterator, Sequence
from functools import reduce
from operator import iadd
from typing import Protocol

import numpy as np

from plsa_cli.corpus.csr import CSR
from plsa_cli.model import Member, Model
from plsa_cli.recommend.users import UserBatch
from plsa_cli.runtime.arrays import Array

_ALL = slice(None)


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
        return reduce(
            iadd, (mixes @ member.p_w_given_z[items].T for mixes, member in self._mixes(batch, users))
        )

    def upper_bounds(self, batch: UserBatch, users: Array, factors: Array) -> Array:
        """For each item, a number that its score times the user's entry in `factors` passes for none of
        `users`.
        """
        pairs = self._mixes(batch, users)
        return reduce(
            iadd, (member.p_w_given_z[:] @ (mixes * factors[:, None]).max(axis=0) for mixes, member in pairs)
        )

    def contributions(self, batch: UserBatch, user: Array, items: Array) -> Array:
        """p(z|user) is the mean of the posteriors of the user's items, so each item owns a part of the sum."""
        positives = batch.positives(user).indices
        contributions = np.zeros((len(positives), len(items)))
        for weight, member in zip(self._weights, batch.members, strict=True):
            joint = member.p_w_given_z[positives] * member.p_z_given_d[user].astype(float)
            contributions += weight * (joint / joint.sum(axis=1, keepdims=True)) @ member.p_w_given_z[items].T
        return contributions

    def _mixes(self, batch: UserBatch, users: Array) -> Iterator[tuple[Array, Member]]:
        for weight, member in zip(self._weights, batch.members, strict=True):
            yield weight * member.p_z_given_d[users], member


class ItemScorer:
    """Adds up the rows of an items x items table for the user's positives, or with np.maximum takes the
    largest.
    """

    def __init__(self, table: CSR, combine: np.ufunc = np.add) -> None:
        self._table, self._combine = table, combine

    def scores(self, batch: UserBatch, users: Array) -> Array:
        return spread(batch.positives(users), self._table.take, batch.n_items, self._combine)

    def contributions(self, batch: UserBatch, user: Array, items: Array) -> Array:
        return dense_columns(self._table.take(batch.positives(user).indices[:]), items)


class Popularity:
    """The share of all users who have the item."""

    def __init__(self, model: Model) -> None:
        self._corpus = model.corpus

    def scores(self, batch: UserBatch, users: Array) -> Array:
        shares = self._corpus.frequencies[: batch.n_items] / len(self._corpus.documents)
        return np.tile(shares.astype(np.float32), (len(users), 1))

    def contributions(self, batch: UserBatch, user: Array, items: Array) -> Array:
        return np.zeros((batch.positives(user).nnz, len(items)))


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
    toarray = np.zeros((len(matrix), len(wanted) + 1))
    toarray[rows, places[columns]] = weights
    return toarray[:, :-1]
