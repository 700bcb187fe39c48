"""A batch of users, with all that a scorer needs to know of them."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from plsa_cli.corpus.csr import CSR
from plsa_cli.corpus.values import WEIGHTS, Weights
from plsa_cli.model.fit import Member
from plsa_cli.model.trained import Model
from plsa_cli.query.products import Places
from plsa_cli.recommend.weighted_events import WeightedEvents
from plsa_cli.runtime.arrays import Array, LazyArray

# So many users are worked on at a time, which bounds the memory of their rows and results.
BLOCK_USERS = 1 << 12
# So many users are scored by one thread at a time if their scores are sparse.
SPARSE_USERS = 128
# From this many items, most get no score from an item-to-item table, and sparse scores are the quicker.
LARGE_CATALOGUE = 10_000

# Loading the compiled kernels takes a while, so they are used only beyond so many users and so many scores.
_FEW_USERS = 8
_FEW_SCORES = 1 << 20
# However small the catalogue, a user is taken to cost as much as this many scores.
_LEAST_SCORES_PER_USER = 2000


class UserBatch(NamedTuple):
    """Users, what they have seen, and their topics. A method's `users` are row numbers of `rows`.

    A user's positives are the items that they have seen and like: those that they have not wholly sent back
    (a negative weight is a return), or those that they rated at or above their mean.
    """

    # Users x items, with the weights or the ratings.
    rows: CSR
    # Only the items that are numbered below this can be recommended. Later columns of `rows` are items that
    # got no topics, such as those that were pruned.
    n_items: int
    # The ensemble of topic models. Each one's p(z|d) has a row for each of these users.
    members: list[Member]
    # Says which entries of `rows` are positives.
    values: Weights = WEIGHTS
    # Each user's row in the model, or -1 for a new user. None if these are the model's users, in its order.
    trained_ids: Array | None = None
    # The mean weight of a pair. None if all pairs count alike.
    mean_weight: float | None = None
    # For each non-zero of `rows`, the share of its weight that time decay has left. None if nothing decays.
    decay_factors: LazyArray | None = None
    # Returns these users' events. Few scorers need them, so they are read only then.
    log: Callable[[], WeightedEvents] | None = None
    # Matrices of users x items, whose non-zeros are the pairs that must not be recommended.
    barred: Sequence[CSR] = ()
    # Whether so many users are being scored that the compiled kernels pay.
    is_bulk: bool = False
    # Whether scorers return a CSR instead of a dense array.
    is_sparse: bool = False

    @classmethod
    def of(cls, model: Model) -> "UserBatch":
        """All the users that `model` was trained on."""
        corpus = model.corpus
        # What training made of the log's times and weights: its last moment and the decay factors, if any.
        interest = model.scoring.interest
        now = None if interest is None else interest.now
        return cls(
            rows=corpus.counts.rows,
            n_items=corpus.n_words,
            members=model.members,
            values=corpus.values,
            mean_weight=corpus.given_mean_weight(),
            decay_factors=None if interest is None else interest.decay_factors,
            log=cache(partial(WeightedEvents.of, corpus, now)),
        )

    def for_scoring(self, n_users: int, can_be_sparse: bool) -> "UserBatch":
        """This batch with `is_bulk` and `is_sparse` set for scoring `n_users` of its users.

        `can_be_sparse` says whether the scorer is able to return a CSR.
        """
        n_scores = n_users * max(self.n_items, _LEAST_SCORES_PER_USER)
        is_bulk = n_users > _FEW_USERS and n_scores > _FEW_SCORES
        is_sparse = is_bulk and can_be_sparse and self.n_items >= LARGE_CATALOGUE
        return self._replace(is_bulk=is_bulk, is_sparse=is_sparse)

    def seen(self, users: Array) -> CSR:
        """`users` x the items that can be recommended, with the weights or the ratings."""
        return self.rows.take(users).first_columns(self.n_items)

    def seen_pairs(self, users: Array) -> Places:
        """The non-zeros of `seen`: for each, a position in `users` and an item."""
        rows, items, _ = self.seen(users).coo()
        return rows, items

    def positives(self, users: Array) -> CSR:
        """`users` x items, with how much each positive counts: 1, unless weights or time decay are used."""
        seen = self.seen(users)
        strengths = (
            seen.data[:] / np.float32(self.mean_weight) if self.mean_weight else np.ones(seen.nnz, np.float32)
        )
        if self.decay_factors is not None:
            decay_factors = replace(self.rows, data=self.decay_factors)
            strengths *= decay_factors.take(users).first_columns(self.n_items).data[:]
        return seen.with_data(strengths).where(self.values.is_positive(seen))

    def left_out(self, users: Array, include_seen: bool) -> Places:
        """The pairs that must not be ranked: for each, a position in `users` and an item."""
        no_users = users[:0]
        matrices = [self.seen(no_users if include_seen else users)]
        matrices += [barred.take(users) for barred in self.barred]
        rows, items, _ = zip(*(matrix.coo() for matrix in matrices), strict=True)
        return np.concatenate(rows), np.concatenate(items)

    def is_cold(self, users: Array) -> Array:
        """A mask of the `users` who have no positive to go by."""
        return self.positives(users).lengths() == 0

    def trained_ids_of(self, users: Array) -> Array:
        """The row that each of `users` has in the model, or -1 for a new user."""
        return users if self.trained_ids is None else self.trained_ids[users]
