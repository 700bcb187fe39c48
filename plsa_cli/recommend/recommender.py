"""From a scorer's name to each user's ranking, a block of users at a time."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache, cached_property
from typing import Any, NamedTuple

import numpy as np

from plsa_cli.corpus.corpus import Corpus
from plsa_cli.corpus.csr import CSR
from plsa_cli.model import CovisitationParams, EaseParams, Fading, Model, RerankerParams, Scoring
from plsa_cli.query.products import as_dense, best_in
from plsa_cli.query.similarity import block_rows
from plsa_cli.recommend.interest import Log, interest_of, popular_half_life, recent_buyers
from plsa_cli.recommend.neighbours import NeighbourScorer, cluster_mates, nearest_users, overlapping_users
from plsa_cli.recommend.reranker import INPUTS, Demand, Reranker, Sources
from plsa_cli.recommend.scorers import ItemScorer, Popularity, Scorer, TopicScorer, leading_items
from plsa_cli.recommend.users import SPARSE_USERS, UserBatch
from plsa_cli.runtime.arrays import Array, LazyArray, Ranking, best_of, blocks, concatenated, top_of
from plsa_cli.runtime.workspace import Workspace

# The memory for each user and item: with one score, and with the several of a blend or a predicted rating.
_SIMPLE_BYTES, _BLEND_BYTES = 12, 48
_REASONS = 3
# An item is not named as a reason if it does less than this share of what the strongest does.
_WEAK = 0.2


class Scorers:
    """A model's scorers by name, each made on first use. Tables that the model lacks are computed then."""

    def __init__(self, model: Model, workspace: Workspace) -> None:
        self._model, self._workspace = model, workspace
        self.default = "blend" if model.scoring.reranker or model.scoring.rating_terms else "topics"
        self._named = cache(self._make)

    def named(self, name: str, repeats: bool = False, also: Array | None = None) -> Scorer:
        """With `repeats`, seen items will be ranked too. `also` has items whose scores will be read."""
        return (
            self._blend(repeats, also)
            if name == "blend" and (repeats or also is not None)
            else self._named(name)
        )

    @cached_property
    def recent_buyers(self) -> Array:
        """For each item, the users who have lately taken it or, in a log with no times, ever."""
        corpus = self._model.corpus
        if corpus.times is None or corpus.values.are_explicit:
            return corpus.frequencies[: corpus.n_words]
        return recent_buyers(Log.of(corpus, self.now))

    @cached_property
    def now(self) -> float:
        """The log's last moment, or NaN."""
        interest = self._model.scoring.interest
        return interest.now if interest and interest.now is not None else self._model.corpus.period().end

    def _make(self, name: str) -> Scorer:
        model, scoring, corpus = self._model, self._model.scoring, self._model.corpus
        match name:
            case "topics":
                return TopicScorer(scoring.member_weights or [1] * len(model.members))
            case "blend":
                return self._blend()
            case "covisitation":
                return ItemScorer(self._covisitation)
            case "together":
                return ItemScorer(self._together())
            case "items":
                return ItemScorer(scoring.ease or self._usual_ease())
            case "popularity":
                return Popularity(self._popularity)
            case "overlap":
                neighbours = overlapping_users(corpus.counts, corpus.frequencies, self._workspace)
            case _:
                neighbours = (cluster_mates if name == "minhash" else nearest_users)(model, self._workspace)
        return NeighbourScorer(UserBatch.of(model), neighbours, self._workspace)

    def _blend(self, repeats: bool = False, also: Array | None = None) -> Scorer:
        scoring = self._model.scoring
        params = scoring.reranker or RerankerParams(list(INPUTS))
        sources = Sources.of(params.scorers, self.named, lambda: self._covisitation, scoring.topic_items)
        return Reranker(
            sources, Demand.of(scoring.interest, self._model.corpus.frequencies), params, repeats, also
        )

    def _popularity(self) -> LazyArray:
        """The share of the users that each item has, or has lately had."""
        corpus, interest = self._model.corpus, self._model.scoring.interest
        if (
            interest is None
            and not corpus.values.are_explicit
            and (corpus.times is not None or corpus.given_unit())
        ):
            log = Log.of(corpus)
            interest = interest_of(log, Fading(popular_half_life=popular_half_life(log)), self._workspace)
        return interest.popularity if interest else corpus.frequencies[:] / len(corpus.documents)

    @cached_property
    def _covisitation(self) -> CSR:
        if self._model.scoring.covisitation is not None:
            return self._model.scoring.covisitation
        from plsa_cli.recommend.item_tables import covisitation_table

        return covisitation_table(self._log, CovisitationParams(), self._workspace)

    def _together(self) -> CSR:
        """In a log that has no baskets, what goes together is what one user takes."""
        if (table := self._model.scoring.together) is None and self._model.corpus.times is not None:
            from plsa_cli.recommend.item_tables import together_table

            table = together_table(self._log, 0, self._workspace)
        if table is None:
            return self._covisitation
        # Release 2.0.0 stored an empty row and column for each item that has no topics.
        n_items = self._model.corpus.n_words
        return replace(table.view(0, n_items), n_columns=n_items)

    def _usual_ease(self) -> CSR:
        from plsa_cli.recommend.ease import ease_table

        return ease_table(
            self._log, EaseParams(), self._model.main, lambda: self._covisitation, self._workspace
        )

    @cached_property
    def _log(self) -> Any:
        from plsa_cli.recommend.item_tables import positive_interactions

        log = positive_interactions(self._model.corpus, self._workspace)
        self._workspace.warn_of_shortfalls()
        return log


class RatingScorers(Scorers):
    """For ratings, `topics` is the ensemble's prediction and `blend` is that with its corrections."""

    def named(self, name: str, repeats: bool = False, also: Array | None = None) -> Scorer:
        return self._named(name)

    def _make(self, name: str) -> Scorer:
        if name not in ("topics", "blend"):
            return super()._make(name)
        from plsa_cli.recommend.ratings import RatingPredictor

        scoring = self._model.scoring if name == "blend" else Scoring()
        return RatingPredictor(self._model.corpus.frequencies, scoring)


class Recommender(NamedTuple):
    """Ranks items by `scorer`, leaving out those that a user has seen and those that are barred."""

    scorer: Scorer
    # For a user with no item to go by.
    fallback: Scorer
    include_seen: bool = False
    # For each item, whether it must not be ranked.
    is_barred: Array | None = None
    # New items, which are numbered after the log's own, x the items that each is like.
    likenesses: CSR | None = None

    def rank(self, batch: UserBatch, users: Array, top: int, workspace: Workspace) -> Iterator[Ranking]:
        """The `top` items of each of `users`, by blocks. A ranking's rows are positions in `users`."""
        scorer, threads = self.scorer, workspace.threads
        batch = batch.for_scoring(len(users), scorer.can_be_sparse and not self.likenesses)
        score_bytes = _SIMPLE_BYTES if isinstance(scorer, TopicScorer | ItemScorer) else _BLEND_BYTES
        n_items = batch.n_items + len(self.likenesses or ())
        n_rows = block_rows(n_items, score_bytes=score_bytes, memory=workspace.memory)
        leaders = (
            leading_items(batch, len(users), top)
            if isinstance(scorer, TopicScorer) and not self.likenesses
            else None
        )

        def best_by(scorer: Scorer, some: Array) -> Ranking:
            left_out = batch.left_out(some, self.include_seen)
            if isinstance(scorer, TopicScorer) and leaders is not None:
                return scorer.shortlisted(batch, some, leaders, top, left_out, self.is_barred)
            if isinstance(scorer, Popularity) and not self.likenesses:
                return scorer.best(batch, some, top, left_out, self.is_barred)
            scores = scorer.scores(batch, some)
            if self.likenesses:
                scores = np.hstack([known := as_dense(scores), _weighted_means(known, self.likenesses)])
            return best_in(scores, top, left_out, self.is_barred)

        def rank_block(block: slice) -> Ranking:
            is_cold, found = batch.is_cold(users[block]), []
            for own, places in (scorer, np.flatnonzero(~is_cold)), (self.fallback, np.flatnonzero(is_cold)):
                if len(places):
                    best = best_by(own, users[block][places])
                    found.append(best._replace(rows=places[best.rows] + block.start))
            return found[0] if len(found) == 1 else best_of(concatenated(found), top)

        if batch.is_sparse or leaders is not None:
            return threads.map(rank_block, blocks(len(users), size=SPARSE_USERS))
        return threads.map(rank_block, blocks(len(users), size=n_rows), n_rows * n_items * score_bytes)

    def reasons(self, corpus: Corpus, batch: UserBatch, users: Array, ranking: Ranking) -> list[str]:
        """For each entry of `ranking`, the user's positives that added most to its score, in words."""
        reasons = []
        rows, starts = np.unique(ranking.rows, return_index=True)
        for place, items in zip(rows, np.split(ranking.ids, starts[1:]), strict=False):
            user = users[place : place + 1]
            positives = batch.positives(user).indices[:]
            scorer = self.scorer if len(positives) else self.fallback
            if self.likenesses:
                # A new item has the reasons of the one that it is most like.
                firsts = np.append(self.likenesses.indices[:], 0)[self.likenesses.indptr[:-1]]
                stand_ins, places = np.unique(
                    np.append(np.arange(batch.n_items), firsts)[items], return_inverse=True
                )
                contributions = scorer.contributions(batch, user, stand_ins)[:, places]
            else:
                contributions = scorer.contributions(batch, user, items)
            contributions[positives[:, None] == items] = 0
            reasons += [_reason(corpus, positives, column) for column in contributions.T]
        return reasons


def _weighted_means(scores: Array, links: CSR) -> Array:
    """`scores` @ `links`.T, with -inf for a row of `links` that is empty."""
    means = np.full((len(scores), len(links)), -np.inf, np.float32)
    if len(filled := np.flatnonzero(links.lengths())):
        terms = scores[:, links.indices[:]] * links.data[:]
        means[:, filled] = np.add.reduceat(terms, links.indptr[filled], axis=1)
    return means


def _reason(corpus: Corpus, positives: Array, contributions: Array) -> str:
    if contributions.max(initial=0) <= 0:
        return "popular"
    is_strong = contributions >= _WEAK * contributions.max()
    strongest = top_of(np.where(is_strong, contributions, -np.inf), _REASONS)
    return "because of " + "; ".join(corpus.shown_words(positives[strongest]))
