"""Predicted ratings, and what sets the topics of a model of ratings apart."""

from functools import reduce
from operator import iadd
from typing import NamedTuple

import numpy as np

from plsa_cli.corpus.csr import CSR
from plsa_cli.em.scales import gaussians_of
from plsa_cli.model import Member, Model, RatingScales, Scoring
from plsa_cli.query.products import dense_product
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
        self._tables = {name: table for name, table in tables.items() if table is not None}

    def predict(self, batch: UserBatch, users: Array, items: Array | None = None) -> Array:
        """A rating for each pair of a user and an item or, without `items`, users x all items."""
        scales, terms = _scales_of(batch), self.terms(batch, users, items)
        correction = sum(self._weights.get(name, 0) * term for name, term in terms.items())
        return np.clip(baseline(scales, users, items) + correction, *scales.overall[2:])

    def terms(self, batch: UserBatch, users: Array, items: Array | None) -> dict[str, Array]:
        """What a prediction is made of, by the names under which a model stores the weights."""
        scales, columns = _scales_of(batch), slice(0, batch.n_items) if items is None else items
        offsets, counts = scales.item_offsets[columns], self._frequencies[columns]
        deviations = _by_user(scales.user_deviations[users], items)
        terms = {"topics": deviations * _standard_means(batch, users, items) - offsets}
        for name, table in self._tables.items():
            terms[name] = scales.overall[1] * _related(batch, users, items, table, _PRIORS[name])
        rest = {"item_offset": offsets, "rarity": 1 / (1 + counts), "popularity": np.log1p(counts)}
        return terms | rest | {"constant": np.ones(len(counts))}

    def scores(self, batch: UserBatch, users: Array) -> Array:
        """The predictions, shrunk toward the user's mean for items that few have rated."""
        means, counts = _scales_of(batch).user_means[users][:, None], self._frequencies[: batch.n_items]
        return (means + (self.predict(batch, users) - means) * (counts / (counts + TRUST))).astype(np.float32)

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


def baseline(scales: RatingScales, users: Array, items: Array | None) -> Array:
    """The user's mean plus the item's offset, for each pair or, without `items`, as users x all items."""
    offsets = scales.item_offsets[slice(None) if items is None else items]
    return _by_user(scales.user_means[users], items) + offsets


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


def _standard_means(batch: UserBatch, users: Array, items: Array | None) -> Array:
    """The ensemble's mean prediction, on the users' standardised scale."""
    pairs = [(member.p_z_given_d[users], gaussians_of(member).means) for member in batch.members]
    if items is None:
        return reduce(iadd, (mixes @ means[:].T for mixes, means in pairs)) / len(pairs)
    return np.mean([np.einsum("ij,ij->i", mixes, means[items]) for mixes, means in pairs], axis=0)


def _related(batch: UserBatch, users: Array, items: Array | None, table: CSR, prior: float) -> Array:
    """The mean of the user's residuals, each weighted by its item's relation to the one predicted."""
    scales = _scales_of(batch)

    def of_users(some: Array) -> Array:
        rows = batch.seen(some)
        links = rows.with_data(residuals(rows, scales, some))
        total, weight = (dense_product(by, table, batch.is_bulk) for by in (links, rows.binary()))
        return total / (weight + np.float32(prior))

    if items is None:
        return of_users(users)
    distinct, owners = np.unique(users, return_inverse=True)
    order = np.argsort(owners)
    means = np.empty(len(users), np.float32)
    for some in blocks(len(distinct), batch.n_items):
        pairs = order[slice(*np.searchsorted(owners, [some.start, some.stop], sorter=order))]
        means[pairs] = of_users(distinct[some])[owners[pairs] - some.start, items[pairs]]
    return means
