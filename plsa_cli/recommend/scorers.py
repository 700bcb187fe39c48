"""The `Scorer` interface, and the simplest scorers: by topics, by an item table, and by popularity.

A user's positives are the items that they have seen and like. A member is one topic model of the ensemble.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import Protocol

import numpy as np

from plsa_cli.corpus.corpus import Corpus
from plsa_cli.corpus.csr import CSR
from plsa_cli.model.fit import Member
from plsa_cli.query.products import Scores, dense_product, sparse_product
from plsa_cli.recommend.batch import LARGE_CATALOGUE, UserBatch
from plsa_cli.runtime.arrays import Array, LazyArray
from plsa_cli.runtime.ranking import top_k, top_rows

# Divisors are kept at least this far from 0. float32 can hold both it and its inverse.
TINY = 1e-30

_ALL_ITEMS = slice(None)
# `PrunedTopicScorer` keeps so many topics of a user for each member, and so many items of a topic. In a large
# catalogue, a blend of scorers learns as much from those as from the exact scores.
_LEADING_TOPICS = 8
_LEADING_ITEMS = 600
# Fewer users x items than this are all scored by topics in a second or two, so nothing is pruned.
_MANY_SCORES = 200_000_000


class Scorer(Protocol):
    """Scores items for users, who are rows of a batch. Its methods may run on any thread."""

    @property
    def can_be_sparse(self) -> bool:
        """Whether `scores` returns a CSR if `batch.is_sparse`. Otherwise it always returns a dense array."""

    def scores(self, batch: UserBatch, users: Array) -> Scores:
        """Float32 scores, `users` x all items, which the caller may overwrite. Higher is better."""

    def contributions(self, batch: UserBatch, user: Array, items: Array) -> Array:
        """Positives x `items`: how much each positive of the one user in `user` adds to each item's score."""


class TopicScorer:
    """p(item|user): the sum over z of p(item|z) p(z|user), averaged over the ensemble."""

    can_be_sparse = False

    def __init__(self, weights: Sequence[float]) -> None:
        """The members count in proportion to `weights`."""
        self._weights = [weight / sum(weights) for weight in weights]

    def scores(self, batch: UserBatch, users: Array, items: Array | slice = _ALL_ITEMS) -> Array:
        factors = self.factors(batch, users)
        return sum_in_place(p_z_given_d @ p_w_given_z[items].T for p_z_given_d, p_w_given_z in factors)

    def contributions(self, batch: UserBatch, user: Array, items: Array) -> Array:
        """A positive contributes the sum over z of p(z|user, positive) p(item|z).

        p(z|user) is the mean of those posteriors, so each positive accounts for its part of the score.
        """
        positives = batch.positives(user).indices
        contributions = np.zeros((len(positives), len(items)))
        for weight, member in zip(self._weights, batch.members, strict=True):
            joint = member.p_w_given_z[positives] * member.p_z_given_d[user].astype(float)
            posteriors = joint / joint.sum(axis=1, keepdims=True)
            contributions += weight * posteriors @ member.p_w_given_z[items].T
        return contributions

    def factors(self, batch: UserBatch, users: Array) -> Iterator[tuple[Array, LazyArray]]:
        """For each member: p(z|user) times the member's weight, `users` x topics, and its items x topics."""
        for weight, member in zip(self._weights, batch.members, strict=True):
            yield weight * member.p_z_given_d[users], member.p_w_given_z


class PrunedTopicScorer:
    """Approximates a `TopicScorer` by only each user's strongest topics and each topic's likeliest items.

    Its time for a user does not grow with the catalogue. `topic_items` comes from `leading_items_by_topic`.
    """

    can_be_sparse = True

    def __init__(self, exact: TopicScorer, topic_items: CSR) -> None:
        self._exact = exact
        self._topic_items = topic_items

    def scores(self, batch: UserBatch, users: Array) -> Scores:
        all_topics = np.hstack([p_z_given_d for p_z_given_d, _ in self._exact.factors(batch, users)])
        strongest = top_k(all_topics, _LEADING_TOPICS * len(batch.members))
        user_topics = CSR.from_coo(strongest.rows, strongest.ids, strongest.scores, all_topics.shape)
        return product(batch, user_topics, self._topic_items)

    def contributions(self, batch: UserBatch, user: Array, items: Array) -> Array:
        return self._exact.contributions(batch, user, items)


def leading_items_by_topic(members: Sequence[Member], corpus: Corpus) -> CSR | None:
    """All members' topics x items, with each topic's largest p(item|z). None if `corpus` needs no pruning."""
    if corpus.n_words < LARGE_CATALOGUE or corpus.n_documents * corpus.n_words < _MANY_SCORES:
        return None
    # Both lists have an array of topics x leading items for each member.
    items = []
    probabilities = []
    for member in members:
        leading_items = np.sort(top_rows(member.p_w_given_z, _LEADING_ITEMS))
        topics = np.arange(member.n_topics)[:, None]
        items.append(leading_items)
        probabilities.append(member.p_w_given_z[:][leading_items, topics])
    indices = np.concatenate(items, dtype=np.int32)
    row_length = indices.shape[1]
    return CSR(
        indptr=np.arange(0, indices.size + 1, row_length),
        indices=indices.ravel(),
        data=np.concatenate(probabilities).ravel(),
        n_columns=len(members[0].p_w_given_z),
    )


class ItemScorer:
    """Combines the rows of an items x items table for the user's positives: their sum, or their maximum.

    Each row is first multiplied by its positive's strength: 1, unless weights or time decay are used.
    """

    can_be_sparse = True

    def __init__(self, table: CSR, combine: np.ufunc = np.add) -> None:
        self._table = table
        self._combine = combine

    def scores(self, batch: UserBatch, users: Array) -> Scores:
        return product(batch, batch.positives(users), self._table, self._combine)

    def contributions(self, batch: UserBatch, user: Array, items: Array) -> Array:
        _, positives, strengths = batch.positives(user).coo()
        return dense_columns(self._table.take(positives), items) * strengths[:, None]


class PopularityScorer:
    """The same scores for every user. `shares` returns them, and is called when they are first needed."""

    can_be_sparse = False

    def __init__(self, shares: Callable[[], LazyArray]) -> None:
        self._shares = cache(shares)

    def item_scores(self, batch: UserBatch) -> Array:
        """The score of each item that can be recommended."""
        return self._shares()[: batch.n_items].astype(np.float32)

    def scores(self, batch: UserBatch, users: Array) -> Array:
        return np.tile(self.item_scores(batch), (len(users), 1))

    def contributions(self, batch: UserBatch, user: Array, items: Array) -> Array:
        return np.zeros((batch.positives(user).nnz, len(items)))


def product(batch: UserBatch, left: CSR, right: CSR, combine: np.ufunc = np.add) -> Scores:
    """`left` @ `right`, sparse or dense as `batch` asks. With `np.maximum`, each sum's largest term."""
    if batch.is_sparse:
        return sparse_product(left, right, combine)
    return dense_product(left, right, batch.is_bulk, combine)


def dense_columns(matrix: CSR, wanted: Array) -> Array:
    """matrix[:, wanted] as a dense array. No column may be wanted twice."""
    rows, columns, values = matrix.coo()
    # The entries that are not wanted all go to a spare last column, which is then dropped.
    new_column_of = np.full(matrix.n_columns, -1)
    new_column_of[wanted] = np.arange(len(wanted))
    dense = np.zeros((len(matrix), len(wanted) + 1))
    dense[rows, new_column_of[columns]] = values
    return dense[:, :-1]


def sum_in_place(terms: Iterator[Array]) -> Array:
    """The sum of one or more arrays, which is accumulated in the first."""
    total = next(terms)
    for term in terms:
        total += term
        # Free it before the next is computed.
        del term
    return total
