"""From a scorer's name to each user's ranking, a block of users at a time."""

from collections.abc import Callable, Iterator
from functools import cache, cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from plsa_cli.corpus.corpus import Corpus
from plsa_cli.corpus.csr import CSR
from plsa_cli.model import CovisitationParams, EaseParams, Fading, Model, RerankerParams, Scoring
from plsa_cli.query.similarity import block_rows, ranked
from plsa_cli.recommend.interest import Log, interest_of, popular_half_life
from plsa_cli.recommend.neighbours import NeighbourScorer, cluster_mates, nearest_users, overlapping_users
from plsa_cli.recommend.reranker import INPUTS, Demand, Reranker, Sources
from plsa_cli.recommend.scorers import ItemScorer, Mask, Popularity, Scorer, TopicScorer, leading_items
from plsa_cli.recommend.users import UserBatch
from plsa_cli.runtime.arrays import Array, LazyArray, Ranking, blocks, concatenated, top_of
from plsa_cli.runtime.workspace import Workspace

_SHORTLISTED_USERS = 256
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
                neighbours = overlapping_users(corpus.counts, corpus.frequencies)
            case _:
                neighbours = (cluster_mates if name == "minhash" else nearest_users)(model, self._workspace)
        return NeighbourScorer(UserBatch.of(model), neighbours)

    def _blend(self, repeats: bool = False, also: Array | None = None) -> Scorer:
        scoring = self._model.scoring
        params = scoring.reranker or RerankerParams(list(INPUTS))
        sources = Sources.of(params.scorers, self.named, lambda: self._covisitation)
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
        return table or self._covisitation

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
        topics, threads = self.scorer, workspace.threads
        score_bytes = _SIMPLE_BYTES if isinstance(topics, TopicScorer | ItemScorer) else _BLEND_BYTES
        n_items = batch.n_items + len(self.likenesses or ())
        n_rows = block_rows(n_items, score_bytes=score_bytes, memory=workspace.memory)

        def rank_all_items(some: Array, each: Callable[..., Any]) -> Iterator[Ranking]:
            return ranked(some, n_rows, partial(self._scores, batch), top, each)

        if (
            self.likenesses
            or not isinstance(topics, TopicScorer)
            or (leaders := leading_items(batch, len(users), top)) is None
        ):
            return rank_all_items(users, partial(threads.map, task_bytes=n_rows * n_items * score_bytes))

        def rank_block(block: slice) -> Ranking:
            some = users[block]
            if batch.is_cold(some).any():
                best = concatenated(list(rank_all_items(some, map)))
            else:
                best = topics.shortlisted(batch, some, leaders, top, self._mask(batch, some))
            return Ranking(best.rows + block.start, best.ids, best.scores)

        return threads.map(rank_block, blocks(len(users), size=_SHORTLISTED_USERS))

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

    def _scores(self, batch: UserBatch, users: Array) -> Array:
        is_cold = batch.is_cold(users)
        if not is_cold.any():
            scores = self.scorer.scores(batch, users)
        else:
            scores = self.fallback.scores(batch, users)
            if not is_cold.all():
                scores[~is_cold] = self.scorer.scores(batch, users[~is_cold])
        if self.likenesses:
            scores = np.hstack([scores, _weighted_means(scores, self.likenesses)])
        self._mask(batch, users)(scores, np.arange(scores.shape[1]))
        return scores

    def _mask(self, batch: UserBatch, users: Array) -> Mask:
        rows, seen = batch.left_out(users, self.include_seen)

        def mask(scores: Array, items: Array) -> None:
            columns = np.minimum(np.searchsorted(items, seen), len(items) - 1)
            is_there = items[columns] == seen
            scores[rows[is_there], columns[is_there]] = -np.inf
            if self.is_barred is not None:
                np.copyto(scores, -np.inf, where=self.is_barred[items])

        return mask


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
