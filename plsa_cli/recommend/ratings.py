"""Predicted ratings: the ensemble's mean and, after `--auto`, what the user made of related items."""

from functools import reduce
from operator import iadd
from typing import Any

import numpy as np

from plsa_cli.arrays import Array, Rows, blocks
from plsa_cli.corpus.sparse import Sparse
from plsa_cli.em.standardise import Scales
from plsa_cli.recommend.audience import Audience, ones
from plsa_cli.recommend.tables import Table, spread
from plsa_cli.recommend.topics import Topics

# For each table of related items, the weight that a mean over them is shrunk by.
RELATIONS = {"corated": 0.2, "agreeing": 0.5}
# An item with this many ratings keeps half of its distance from the user's mean, when items are ranked.
TRUST = 10


class Predictor:
    """The user's mean, plus the item's offset, plus the weighted `terms`."""

    def __init__(self, frequencies: Rows, scoring: dict[str, Any]) -> None:
        self._frequencies = frequencies
        self._weights: dict[str, float] = scoring.get("terms", {"topics": 1.0})
        self._tables: dict[str, Sparse] = {name: scoring[name] for name in RELATIONS if name in scoring}

    def predict(self, audience: Audience, users: Array, items: Array | None = None) -> Array:
        """For each pair of a user and an item or, without `items`, users x all items."""
        scales = Scales.among(audience.members[0].extras)
        terms = self.terms(audience, users, items)
        correction = sum(self._weights.get(name, 0) * term for name, term in terms.items())
        return scales.clipped(baseline(scales, users, items) + correction)

    def terms(self, audience: Audience, users: Array, items: Array | None) -> dict[str, Array]:
        scales = Scales.among(audience.members[0].extras)
        columns = slice(0, audience.n_items) if items is None else items
        offsets, counts = scales.item_offsets[columns], self._frequencies[columns]
        deviations = _by_user(scales.user_deviations[users], items)
        terms = {"topics": deviations * _standard_means(audience, users, items) - offsets}
        for name, table in self._tables.items():
            terms[name] = scales.overall[1] * _related(audience, users, items, table, RELATIONS[name])
        return terms | {
            "item_offset": offsets,
            "rarity": 1 / (1 + counts),
            "popularity": np.log1p(counts),
            "constant": np.ones(len(counts)),
        }

    def scores(self, audience: Audience, users: Array) -> Array:
        means = audience.members[0].extras["user_means"][users][:, None]
        counts = self._frequencies[: audience.n_items]
        return (means + (self.predict(audience, users) - means) * (counts / (counts + TRUST))).astype(
            np.float32
        )

    def shares(self, audience: Audience, user: Array, items: Array) -> Array:
        if not self._tables:
            return Topics([1] * len(audience.members)).shares(audience, user, items)
        return np.sum([Table(table).shares(audience, user, items) for table in self._tables.values()], axis=0)


def baseline(scales: Scales, users: Array, items: Array | None) -> Array:
    return (
        _by_user(scales.user_means[users], items)
        + scales.item_offsets[slice(None) if items is None else items]
    )


def surprises(ratings: Sparse, scales: Scales, users: Array) -> Array:
    """How far each rating of `users` is from the baseline, in overall deviations."""
    owners, items, values = ratings.cells()
    return ((values - baseline(scales, users[owners], items)) / scales.overall[1]).astype(np.float32)


def _by_user(values: Array, items: Array | None) -> Array:
    return values[:, None] if items is None else values


def _standard_means(audience: Audience, users: Array, items: Array | None) -> Array:
    pairs = [(member.p_z_given_d[users], member.extras["means"]) for member in audience.members]
    if items is None:
        return reduce(iadd, (mixes @ means[:].T for mixes, means in pairs)) / len(pairs)
    return np.mean([np.einsum("ij,ij->i", mixes, means[items]) for mixes, means in pairs], axis=0)


def _related(audience: Audience, users: Array, items: Array | None, table: Sparse, prior: float) -> Array:
    """The mean of the user's surprises, each weighted by its item's relation to the one predicted."""
    scales = Scales.among(audience.members[0].extras)

    def of_users(some: Array) -> Array:
        rows = audience.modelled(some)
        links = Sparse(rows.starts, rows.columns, surprises(rows, scales, some), rows.n_columns)
        total, weight = (spread(by, table.take, audience.n_items) for by in (links, ones(rows)))
        return total / (weight + np.float32(prior))

    if items is None:
        return of_users(users)
    distinct, owners = np.unique(users, return_inverse=True)
    order = np.argsort(owners)
    means = np.empty(len(users), np.float32)
    for some in blocks(len(distinct), audience.n_items):
        pairs = order[slice(*np.searchsorted(owners, [some.start, some.stop], sorter=order))]
        means[pairs] = of_users(distinct[some])[owners[pairs] - some.start, items[pairs]]
    return means
