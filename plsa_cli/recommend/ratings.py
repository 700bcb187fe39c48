"""Predicted ratings: a baseline, plus what the topics say, plus corrections from related items.

The baseline is the user's mean plus the item's offset, which is how far above their means its users rate it.
A residual is a rating less its baseline. The topics are those of an ensemble of Gaussian PLSA models, its
members. Two items are related if the same users rate them ("corated"), or rate them alike ("agreeing").
"""

from functools import cached_property

import numpy as np

from plsa_cli.corpus.csr import CSR
from plsa_cli.em.scales import gaussians_of
from plsa_cli.model.fit import RatingScales
from plsa_cli.model.scoring import Scoring
from plsa_cli.model.trained import Model
from plsa_cli.query.products import dense_product, dots_at
from plsa_cli.recommend.batch import UserBatch
from plsa_cli.recommend.rating_baseline import Overall, residuals
from plsa_cli.recommend.scorers import ItemScorer, Scorer, TopicScorer
from plsa_cli.runtime.arrays import Array, LazyArray, blocks
from plsa_cli.runtime.threads import Threads

# For each table of related items, what is added to the divisor of a weighted mean over them. It shrinks a
# mean with little behind it toward 0. The values are heuristic, and stored weights depend on them.
_SHRINKAGE = {"corated": 0.2, "agreeing": 0.5}
# In a ranking, an item with this many ratings keeps half of its prediction's distance from the user's mean.
# So one perfect rating does not put an item first.
_HALF_TRUST_RATINGS = 10
# So many pairs are predicted by one thread at a time.
_BLOCK_PAIRS = 1 << 13


class RatingPredictor:
    """Predicts a rating as the user's mean, plus the item's offset, plus a weighted sum of `terms`.

    A model that learned no weights uses the term of the topics alone. This is also a `Scorer`.
    """

    can_be_sparse = False

    def __init__(self, frequencies: LazyArray, scoring: Scoring) -> None:
        """`frequencies` has each item's number of ratings, and `scoring` any learned weights and tables."""
        self._frequencies = frequencies
        self._weights = scoring.rating_terms or {"topics": 1.0}
        # Items x items. Row j has how strongly a rating of item j bears on each other item.
        tables = {"corated": scoring.corated, "agreeing": scoring.agreeing}
        self._tables = {name: table for name, table in tables.items() if table is not None}
        # Items x all members' topics, which is kept once all items have been scored.
        self._all_topic_means: Array | None = None

    def terms(self, batch: UserBatch, users: Array, items: Array) -> dict[str, Array]:
        """The terms for each pair of users[i] and items[i], by the names of their weights in a model."""
        item_terms = self._item_terms(batch, items)
        # The topics' prediction includes the item's offset, which the baseline already has.
        topics = self._topic_term(batch, users, items, weight=1) - item_terms["item_offset"]
        related = {name: self._related_term(batch, users, items, name, weight=1) for name in self._tables}
        return {"topics": topics, **related, **item_terms}

    def predict(self, batch: UserBatch, users: Array, items: Array | None = None) -> Array:
        """A rating for each pair of users[i] and items[i] or, without `items`, `users` x all items.

        Each weight is applied before its term grows to users x items, and the terms are added in place.
        """
        scales = _scales_of(batch)
        topic_weight = self._weights.get("topics", 0)
        ratings = self._topic_term(batch, users, items, topic_weight)

        item_terms = self._item_terms(batch, items)
        item_correction = sum(self._weights.get(name, 0) * term for name, term in item_terms.items())
        # The topics have brought in their weight's share of the item's offset.
        rest_of_offset = (1 - topic_weight) * item_terms["item_offset"]
        ratings += (item_correction + rest_of_offset).astype(np.float32)

        user_means = scales.user_means[users].astype(np.float32)
        ratings += user_means[:, None] if items is None else user_means
        for name in self._tables:
            ratings += self._related_term(batch, users, items, name, self._weights.get(name, 0))
        overall = Overall.of(scales)
        return np.clip(ratings, np.float32(overall.lowest), np.float32(overall.highest), out=ratings)

    def scores(self, batch: UserBatch, users: Array) -> Array:
        """The predictions for all items, shrunk toward the user's mean for items that few have rated."""
        user_means = _scales_of(batch).user_means[users][:, None].astype(np.float32)
        n_ratings = self._frequencies[: batch.n_items]
        trust = (n_ratings / (n_ratings + _HALF_TRUST_RATINGS)).astype(np.float32)
        scores = self.predict(batch, users)
        scores -= user_means
        scores *= trust
        scores += user_means
        return scores

    def contributions(self, batch: UserBatch, user: Array, items: Array) -> Array:
        """The items that the user likes x `items`: how much each of the first speaks for each of the second.

        `user` is an array of one user, who likes what they rated at or above their mean. The values come
        from the tables or, if there are none, from the topics.
        """
        scorers: list[Scorer] = [ItemScorer(table) for table in self._tables.values()]
        if not scorers:
            scorers = [TopicScorer([1] * len(batch.members))]
        return np.sum([scorer.contributions(batch, user, items) for scorer in scorers], axis=0)

    def _item_terms(self, batch: UserBatch, items: Array | None) -> dict[str, Array]:
        """The terms that depend on the item alone, for `items` or else for all."""
        wanted = slice(0, batch.n_items) if items is None else items
        n_ratings = self._frequencies[wanted]
        return {
            "item_offset": _scales_of(batch).item_offsets[wanted],
            "rarity": 1 / (1 + n_ratings),
            "popularity": np.log1p(n_ratings),
            "constant": np.ones(len(n_ratings)),
        }

    def _topic_term(self, batch: UserBatch, users: Array, items: Array | None, weight: float) -> Array:
        """`weight` times the members' mean prediction of how far the rating is above the user's mean.

        A member predicts the user's standard deviation times the sum over z of p(z|user) mean[item, z].
        """
        members = batch.members
        factors = _scales_of(batch).user_deviations[users][:, None] * weight / len(members)
        user_topics = np.hstack([member.p_z_given_d[users] for member in members])
        user_topics = user_topics * factors.astype(np.float32)
        if items is not None:
            topic_means = np.hstack([gaussians_of(member).means[items] for member in members])
            return np.einsum("ij,ij->i", user_topics, topic_means)
        if self._all_topic_means is None:
            self._all_topic_means = np.hstack([gaussians_of(member).means[:] for member in members])
        return user_topics @ self._all_topic_means.T

    def _related_term(
        self, batch: UserBatch, users: Array, items: Array | None, name: str, weight: float
    ) -> Array:
        """`weight` times a mean of the user's residuals, weighted by their items' bearing on the target.

        By the table `name`, it is sum(residual[j] table[j, target]) / (sum(table[j, target]) + shrinkage),
        over the items j that the user has rated.
        """
        if items is None:
            weighted = _weighted_residuals(batch, users, weight)
            sums = dense_product(weighted, self._tables[name], batch.is_bulk)
            divisors = dense_product(weighted.binary(), self._tables[name], batch.is_bulk)
        else:
            distinct_users, rows = np.unique(users, return_inverse=True)
            weighted = _weighted_residuals(batch, distinct_users, weight)
            # `dots_at` takes its pairs in order of row.
            order = np.argsort(rows, kind="stable")
            pairs = (rows[order], items[order])
            sums = np.zeros(len(users), np.float32)
            divisors = np.zeros(len(users), np.float32)
            sums[order] = dots_at(weighted, self._tables_by_target[name], pairs)
            divisors[order] = dots_at(weighted.binary(), self._tables_by_target[name], pairs)
        divisors += np.float32(_SHRINKAGE[name])
        return np.divide(sums, divisors, out=sums)

    @cached_property
    def _tables_by_target(self) -> dict[str, CSR]:
        """The tables transposed, with a row for each item that is predicted. Those rows are all short."""
        from plsa_cli.corpus.inverted import transposed

        return {name: transposed(table) for name, table in self._tables.items()}


def predict_pairs(model: Model, users: Array, items: Array, threads: Threads) -> tuple[Array, Array]:
    """A rating for each pair of users[i] and items[i], and a mask of what is unknown.

    The mask is 2 x pairs: its first row marks unknown users, and its second unknown items. An id is unknown
    if it is -1 or has no topics. Such a pair gets as much of the baseline as is known.
    """
    batch = UserBatch.of(model)
    predictor = RatingPredictor(model.corpus.frequencies, model.scoring)
    users = np.where(users < model.corpus.n_documents, users, -1)
    items = np.where(items < model.corpus.n_words, items, -1)
    ratings = _known_baseline(_scales_of(batch), users, items)

    known_pairs = np.flatnonzero((users >= 0) & (items >= 0))
    # With a user's pairs in one block, that user's residuals are computed once.
    known_pairs = known_pairs[np.argsort(users[known_pairs], kind="stable")]

    def predict_block(block: slice) -> None:
        pairs = known_pairs[block]
        ratings[pairs] = predictor.predict(batch, users[pairs], items[pairs])

    list(threads.map(predict_block, blocks(len(known_pairs), size=_BLOCK_PAIRS)))
    return ratings, np.array([users < 0, items < 0])


def _known_baseline(scales: RatingScales, users: Array, items: Array) -> Array:
    """The baseline of each pair, where a user of -1 has the overall mean and an item of -1 has no offset."""
    overall = Overall.of(scales)
    means = np.where(users >= 0, scales.user_means[np.maximum(users, 0)], overall.mean)
    offsets = np.where(items >= 0, scales.item_offsets[np.maximum(items, 0)], 0)
    return np.clip(means + offsets, overall.lowest, overall.highest)


def _weighted_residuals(batch: UserBatch, users: Array, weight: float) -> CSR:
    """`users` x the items that they rated: `weight` times the residual, in rating points."""
    scales = _scales_of(batch)
    ratings = batch.seen(users)
    # `residuals` divides by the overall deviation, which is undone here.
    return ratings.with_data(residuals(ratings, scales, users) * weight * Overall.of(scales).deviation)


def _scales_of(batch: UserBatch) -> RatingScales:
    """The means and deviations of the batch's users, and the items' offsets. All members share them."""
    return gaussians_of(batch.members[0]).scales
