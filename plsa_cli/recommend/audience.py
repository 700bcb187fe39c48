"""The users that items are ranked for, and what every way of scoring items offers."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from plsa_cli.arrays import Array, Rows
from plsa_cli.corpus.sparse import Sparse
from plsa_cli.model import Member, Model


@dataclass(frozen=True)
class Audience:
    """The trained users, or others who were folded in: then `members` are the model's with their rows.

    `rows` has all that each user has seen. Only the first `n_items` items can be recommended.
    """

    rows: Sparse
    n_items: int
    members: list[Member]
    has_ratings: bool = False
    # Each user's id in the model, or -1. None if these are the model's own users.
    trained_ids: Rows | None = None

    @classmethod
    def of(cls, model: Model) -> "Audience":
        return cls(model.corpus.counts.rows, model.corpus.n_words, model.members, model.settings.ratings)

    def modelled(self, users: Array) -> Sparse:
        return first_columns(self.rows.take(users), self.n_items)

    def taken(self, users: Array) -> Sparse:
        """A 1 for each item that speaks for the user's taste."""
        rows = self.modelled(users)
        return ones(rows.where(is_taken(rows, self.has_ratings)))

    def is_cold(self, users: Array) -> Array:
        return self.taken(users).lengths() == 0


class Signal(Protocol):
    """A way of scoring items. Its methods may run on any thread."""

    def scores(self, audience: Audience, users: Array) -> Array:
        """A new float32 array, users x items."""

    def shares(self, audience: Audience, user: Array, items: Array) -> Array:
        """For one user, `taken` items x `items`: how much the first does for the second."""


def is_taken(rows: Sparse, has_ratings: bool) -> Array:
    """Which cells have weight or, among ratings, are no lower than their user's mean."""
    owners, _, weights = rows.cells()
    if not has_ratings:
        return weights > 0
    return weights >= (rows.row_totals() / np.maximum(rows.lengths(), 1)).astype(np.float32)[owners]


def first_columns(rows: Sparse, n_columns: int) -> Sparse:
    kept = rows.where(rows.cells()[1] < n_columns)
    return Sparse(kept.starts, kept.columns, kept.weights, n_columns)


def ones(rows: Sparse) -> Sparse:
    return Sparse(rows.starts, rows.columns, np.ones(len(rows.columns), np.float32), rows.n_columns)
