"""Predicted ratings, and what sets the topics of a model of ratings apart."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from plsa_cli.corpus.csr import CSR
from plsa_cli.em.scales import gaussians_of
from plsa_cli.model import Member, Model, RatingScales, Scoring
from plsa_cli.query.products import dense_product, dots_at
from plsa_cli.query.topics import count_affinities
from plsa_cli.recommend.scorers import ItemScorer, Scorer, TopicScorer
from plsa_cli.recommend.users import UserBatch
from plsa_cli.runtime.arrays import Array, LazyArray, blocks, top_rows
from plsa_cli.runtime.machine import Threads

# For each table of related items, the weight that a mean over them is shrunk by.
_PRIORS = {"corated": 0.2, "agreeing": 0.5}
# An item with this many ratings keeps half of its distance from the user's mean, when items are ranked.
TRUST = 10
_ITEMS, _LEAST_DIFFERENCE = 6, 0.005
# The number of ratings at which an item's difference is trusted by half.
_HALF_TRUST = 30
# A difference between mean ratings, in deviations, beyond which two topics are no longer duplicates.
_DISTINCT = 0.1


class RatingPredictor:
    """A rating is the user's mean plus the item's offset plus the weighted `terms`. It is also a Scorer."""

    can_be_sparse = False

    def __init__(self, frequencies: LazyArray, scoring: Scoring) -> None:
        self._frequencies, self._weights = frequencies, scoring.rating_terms or {"topics": 1.0}
        tables = {"corated": scoring.corated, "agreeing": scoring.agreeing}
        # Items x all members' topics, once all items have been scored.
        self._means: Array | None = None
        self._tables = {name: table for name, table in tables.items() if table is not None}

    def predict(self, batch: UserBatch, users: Array, items: Array | None = None) -> Array:
        """A rating for each pair of a user and an item or, without `items`, users x all items."""
        scales, weights = _scales_of(batch), self._weights
        terms = self._item_terms(batch, items)
        correction = sum(weights.get(name, 0) * term for name, term in terms.items())
        ratings = self._topic_term(batch, users, items, weights.get("topics", 0))
        # The term of the topics is less the item's offset, and the baseline has it.
        ratings += (correction + (1 - weights.get("topics", 0)) * terms["item_offset"]).astype(np.float32)
        ratings += _by_user(scales.user_means[users].astype(np.float32), items)
        for name in self._tables:
            ratings += self._related(batch, users, items, name, weights.get(name, 0))
        return np.clip(ratings, *scales.overall[2:].astype(np.float32), out=ratings)

    def terms(self, batch: UserBatch, users: Array, items: Array) -> dict[str, Array]:
        """What the pairs' predictions are made of, by the names under which a model stores the weights."""
        own = self._item_terms(batch, items)
        terms = {"topics": self._topic_term(batch, users, items, 1) - own["item_offset"]}
        return terms | {name: self._related(batch, users, items, name, 1) for name in self._tables} | own

    def _related(
        self, batch: UserBatch, users: Array, items: Array | None, name: str, weight: float
    ) -> Array:
        """`weight` times the mean of the user's residuals, each by its item's relation to the target."""
        scales = _scales_of(batch)
        some, owners = (users, users) if items is None else np.unique(users, return_inverse=True)
        rows = batch.seen(some)
        both = rows.with_data(residuals(rows, scales, some) * weight * scales.overall[1]), rows.binary()
        if items is None:
            total, relations = (dense_product(own, self._tables[name], batch.is_bulk) for own in both)
        else:
            total, relations, order = (
                *np.zeros((2, len(users)), np.float32),
                np.argsort(owners, kind="stable"),
            )
            places = owners[order], items[order]
            total[order], relations[order] = (dots_at(own, self._informers[name], places) for own in both)
        relations += np.float32(_PRIORS[name])
        return np.divide(total, relations, out=total)

    @cached_property
    def _informers(self) -> dict[str, CSR]:
        """The tables with a row for each item that is predicted. Those rows are all short."""
        from plsa_cli.corpus.inverted import transposed

        return {name: transposed(table) for name, table in self._tables.items()}

    def _item_terms(self, batch: UserBatch, items: Array | None) -> dict[str, Array]:
        columns = slice(0, batch.n_items) if items is None else items
        offsets, counts = _scales_of(batch).item_offsets[columns], self._frequencies[columns]
        rest = {"rarity": 1 / (1 + counts), "popularity": np.log1p(counts), "constant": np.ones(len(counts))}
        return {"item_offset": offsets, **rest}

    def _topic_term(self, batch: UserBatch, users: Array, items: Array | None, weight: float) -> Array:
        """`weight` times the ensemble's mean prediction, less the user's mean."""
        factors = _scales_of(batch).user_deviations[users][:, None] * weight / len(batch.members)
        mixes = np.hstack([member.p_z_given_d[users] for member in batch.members]) * factors.astype(
            np.float32
        )
        if items is not None:
            return np.einsum(
                "ij,ij->i", mixes, np.hstack([gaussians_of(m).means[items] for m in batch.members])
            )
        if self._means is None:
            self._means = np.hstack([gaussians_of(member).means[:] for member in batch.members])
        return mixes @ self._means.T

    def scores(self, batch: UserBatch, users: Array) -> Array:
        """The predictions, shrunk toward the user's mean for items that few have rated."""
        means, counts = (
            _scales_of(batch).user_means[users][:, None].astype(np.float32),
            self._frequencies[: batch.n_items],
        )
        scores = self.predict(batch, users)
        scores -= means
        scores *= (counts / (counts + TRUST)).astype(np.float32)
        scores += means
        return scores

    def contributions(self, batch: UserBatch, user: Array, items: Array) -> Array:
        scorers: list[Scorer] = [*map(ItemScorer, self._tables.values())]
        scorers = scorers or [TopicScorer([1] * len(batch.members))]
        return np.sum([scorer.contributions(batch, user, items) for scorer in scorers], axis=0)


def predicted(model: Model, users: Array, items: Array, threads: Threads) -> tuple[Array, Array]:
    """A rating for each pair of ids, and 2 x pairs: whether the user, and whether the item, is unknown.

    An id of -1 is unknown. Such a pair gets the mean of the known one of the two, or of all ratings.
    """
    batch, predictor = UserBatch.of(model), RatingPredictor(model.corpus.frequencies, model.scoring)
    scales = _scales_of(batch)
    users = np.where(users < model.corpus.n_documents, users, -1)
    items = np.where(items < model.corpus.n_words, items, -1)
    means = np.where(users >= 0, scales.user_means[np.maximum(users, 0)], scales.overall[0])
    offsets = np.where(items >= 0, scales.item_offsets[np.maximum(items, 0)], 0)
    ratings = np.clip(means + offsets, *scales.overall[2:])
    known = np.flatnonzero((users >= 0) & (items >= 0))
    known = known[np.argsort(users[known], kind="stable")]

    def fill(block: slice) -> None:
        pairs = known[block]
        ratings[pairs] = predictor.predict(batch, users[pairs], items[pairs])

    list(threads.map(fill, blocks(len(known), size=1 << 13)))
    return ratings, np.array([users < 0, items < 0])


def baseline(scales: RatingScales, users: Array, items: Array) -> Array:
    """For each pair, the user's mean plus the item's offset."""
    return scales.user_means[users] + scales.item_offsets[items]


def residuals(ratings: CSR, scales: RatingScales, users: Array) -> Array:
    """How far each of `ratings`, whose rows are `users`, is from the baseline, in overall deviations."""
    owners, items, values = ratings.coo()
    return ((values - baseline(scales, users[owners], items)) / scales.overall[1]).astype(np.float32)


def rating_affinities(member: Member) -> tuple[Array, Array]:
    """As `count_affinities`, but two topics are alike only if they also give the same mean ratings."""
    (between, to_corpus), p_z, means = count_affinities(member), member.p_z[:], gaussians_of(member).means[:]
    offsets = (means - (means @ p_z)[:, None]) * np.sqrt(member.p_w_given_z[:] @ p_z)[:, None] / _DISTINCT
    products = offsets.T @ offsets
    squares = np.diag(products)
    return between * np.exp(2 * products - squares - squares[:, None]), to_corpus * np.exp(-squares)


class RatingProfiles(NamedTuple):
    """How each topic rates the items. That sets topics of ratings apart more than which items they rate."""

    # For each topic, the items that it rates furthest above, and below, the mean over the topics.
    above: list[Array]
    below: list[Array]
    # Items x topics, in the points that the ratings were given in.
    differences: Array
    # Topics x topics: 1 where two differ from the mean in the same way, and 0 where in opposite ways.
    agreements: Array

    @classmethod
    def of(cls, model: Model) -> "RatingProfiles":
        main, corpus = model.main, model.corpus
        means, deviation = gaussians_of(main).means[:], gaussians_of(main).scales.overall[1]
        differences = (means - (means @ main.p_z[:])[:, None]) * deviation
        raters = corpus.frequencies[: corpus.n_words]
        trust = raters / (raters + _HALF_TRUST)
        trusted = differences * trust[:, None]
        directions = trusted / np.maximum(np.linalg.norm(trusted, axis=0), _LEAST_DIFFERENCE)
        above, below = _furthest(differences, trust), _furthest(-differences, trust)
        return cls(above, below, differences, (1 + directions.T @ directions) / 2)


def _furthest(differences: Array, trust: Array) -> list[Array]:
    found = []
    for ids, column in zip(top_rows(differences, _ITEMS, trust), differences.T, strict=True):
        ids = ids[column[ids] >= _LEAST_DIFFERENCE]
        found.append(ids[np.argsort(-column[ids], kind="stable")])
    return found


def _scales_of(batch: UserBatch) -> RatingScales:
    return gaussians_of(batch.members[0]).scales


def _by_user(values: Array, items: Array | None) -> Array:
    return values[:, None] if items is None else values
