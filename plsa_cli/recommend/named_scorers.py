"""A model's scorers, by the names that `--by` takes.

The scorer "blend" combines several of the others. "covisitation", "together" and "items" look up a user's
items in an item-to-item table, which for "items" is that of the regression EASE. In "overlap", "minhash" and
"neighbours", similar users vote. "overlap" is only a part of the blend, and `--by` does not take it.

A model's `scoring` has what `auto` stored for them. Its `interest` holds the time decay and each item's
recent popularity, and is None unless the log has times or given weights. Its `topic_items` has each topic's
likeliest items, from which the blend takes candidates in a large catalogue.

The modules that compute item tables are slow to import, so each is imported only if the model lacks a table.
"""

from dataclasses import replace
from functools import cache, cached_property
from typing import TYPE_CHECKING

from plsa_cli.corpus.corpus import Ratings
from plsa_cli.corpus.csr import CSR
from plsa_cli.model.scoring import CovisitationParams, EaseParams, RerankerParams, Scoring, TimeDecay
from plsa_cli.model.trained import Model
from plsa_cli.recommend.batch import UserBatch
from plsa_cli.recommend.candidates import INPUTS, BlendInputs, ItemPopularity
from plsa_cli.recommend.interest import interest_of, recent_buyers
from plsa_cli.recommend.neighbours import (
    Neighbours,
    NeighbourScorer,
    cluster_mates,
    nearest_users,
    overlapping_users,
)
from plsa_cli.recommend.popularity_decay import popular_half_life
from plsa_cli.recommend.reranker import Reranker
from plsa_cli.recommend.scorers import ItemScorer, PopularityScorer, Scorer, TopicScorer
from plsa_cli.recommend.weighted_events import WeightedEvents
from plsa_cli.runtime.arrays import Array, LazyArray
from plsa_cli.runtime.workspace import Workspace

if TYPE_CHECKING:
    from plsa_cli.recommend.interactions import Interactions


class Scorers:
    """The scorers of a model of counts, each made on first use.

    A table that the model lacks is computed then. `default` names the scorer to use if none is asked for.
    """

    def __init__(self, model: Model, workspace: Workspace) -> None:
        self._model = model
        self._workspace = workspace
        self._cached = cache(self._make)
        has_learned_blend = model.scoring.reranker or model.scoring.rating_terms
        self.default = "blend" if has_learned_blend else "topics"

    def named(self, name: str, include_seen: bool = False, extra_items: Array | None = None) -> Scorer:
        """The scorer `name`. The other arguments matter to the blend, which scores only some items in full.

        Pass `include_seen` if the items that a user has seen will be ranked too. `extra_items` has any
        items whose scores will be read for every user.
        """
        if name == "blend" and (include_seen or extra_items is not None):
            return self._blend(include_seen, extra_items)
        return self._cached(name)

    @cached_property
    def recent_buyers(self) -> Array:
        """For each item, the number of users who took it lately or, where times are not used, ever."""
        corpus = self._model.corpus
        if corpus.times is None or isinstance(corpus, Ratings):
            return corpus.frequencies[: corpus.n_words]
        return recent_buyers(WeightedEvents.of(corpus, self.now))

    @cached_property
    def now(self) -> float:
        """The log's last moment, or NaN if it has no times."""
        interest = self._model.scoring.interest
        if interest is not None and interest.now is not None:
            return interest.now
        return self._model.corpus.period().end

    def _make(self, name: str) -> Scorer:
        model = self._model
        match name:
            case "topics":
                return TopicScorer(model.scoring.member_weights or [1] * len(model.members))
            case "blend":
                return self._blend()
            case "covisitation":
                return ItemScorer(self._covisitation_table)
            case "together":
                return ItemScorer(self._together_table())
            case "items":
                return ItemScorer(self._ease_table())
            case "popularity":
                return PopularityScorer(self._popularity)
            case "overlap":
                corpus = model.corpus
                return self._votes_of(overlapping_users(corpus.counts, corpus.frequencies, self._workspace))
            case "minhash":
                return self._votes_of(cluster_mates(model, self._workspace))
            case _:  # "neighbours"
                return self._votes_of(nearest_users(model, self._workspace))

    def _votes_of(self, neighbours: Neighbours) -> Scorer:
        return NeighbourScorer(UserBatch.of(self._model), neighbours, self._workspace)

    def _blend(self, include_seen: bool = False, extra_items: Array | None = None) -> Scorer:
        """The blend that the model learned or, if it learned none, an even one of all the scorers."""
        scoring = self._model.scoring
        params = scoring.reranker or RerankerParams(scorers=list(INPUTS))
        # The blend also takes a second step through the co-visitation table, from its best candidates.
        sources = BlendInputs.of(
            params.scorers, self.named, lambda: self._covisitation_table, scoring.topic_items
        )
        popularity = ItemPopularity.of(scoring.interest, self._model.corpus.frequencies)
        return Reranker(sources, popularity, params, include_seen=include_seen, extra_items=extra_items)

    def _popularity(self) -> LazyArray:
        """The share of the users who took each item, allowing for the log's times and weights."""
        if interest := self._model.scoring.interest:
            return interest.popularity
        corpus = self._model.corpus
        if not isinstance(corpus, Ratings) and (corpus.times is not None or corpus.given_mean_weight()):
            log = WeightedEvents.of(corpus)
            time_decay = TimeDecay(popular_half_life=popular_half_life(log))
            return interest_of(log, time_decay, self._workspace).popularity
        return corpus.frequencies[:] / len(corpus.documents)

    @cached_property
    def _covisitation_table(self) -> CSR:
        if self._model.scoring.covisitation is not None:
            return self._model.scoring.covisitation
        from plsa_cli.recommend.item_tables import covisitation_table

        return covisitation_table(self._interactions, CovisitationParams(), self._workspace)

    def _together_table(self) -> CSR:
        """How often two items are taken in one basket. In a log that has none, co-visitation stands in."""
        table = self._model.scoring.together
        if table is None and self._model.corpus.times is not None:
            from plsa_cli.recommend.item_tables import together_table

            table = together_table(self._interactions, half_life=0, workspace=self._workspace)
        if table is None:
            return self._covisitation_table
        # A model of release 2.0.0 has an empty row and column for each item that has no topics.
        n_items = self._model.corpus.n_words
        return replace(table.view(0, n_items), n_columns=n_items)

    def _ease_table(self) -> CSR:
        if self._model.scoring.ease:
            return self._model.scoring.ease
        from plsa_cli.recommend.ease import ease_table

        return ease_table(
            self._interactions,
            EaseParams(),
            member=self._model.main,
            covisitation=lambda: self._covisitation_table,
            workspace=self._workspace,
        )

    @cached_property
    def _interactions(self) -> "Interactions":
        """The part of the log that tables are computed from. A warning says if the memory cut it short."""
        from plsa_cli.recommend.interactions import positive_interactions

        interactions = positive_interactions(self._model.corpus, self._workspace)
        self._workspace.warn_of_shortfalls()
        return interactions


class RatingScorers(Scorers):
    """For ratings, "topics" is the topic models' prediction, and "blend" corrects it by related items."""

    def named(self, name: str, include_seen: bool = False, extra_items: Array | None = None) -> Scorer:
        """The scorer `name`. Every rating is predicted in full, so the other arguments do not matter."""
        return self._cached(name)

    def _make(self, name: str) -> Scorer:
        if name not in ("topics", "blend"):
            return super()._make(name)
        from plsa_cli.recommend.ratings import RatingPredictor

        corrections = self._model.scoring if name == "blend" else Scoring()
        return RatingPredictor(self._model.corpus.frequencies, corrections)
