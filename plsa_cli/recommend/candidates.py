"""The blend's first stage: several scorers put candidates forward, and their scores become its inputs.

The blend is the scorer that combines the others: a regression, in `reranker`, ranks each user's candidates.
An input is one scorer's scores, on a scale that is common to all. Co-visitation is an item-to-item table of
how often the same users take two items. An item's degree is its weighted number of users.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from plsa_cli.corpus.csr import CSR
from plsa_cli.model.scoring import Interest
from plsa_cli.query.products import Scores, best_in, scaled_columns, values_at, weighted_sum
from plsa_cli.recommend.batch import UserBatch
from plsa_cli.recommend.features import PairFacts
from plsa_cli.recommend.interest import RISE
from plsa_cli.recommend.repeats import repeat_features
from plsa_cli.recommend.scorers import ItemScorer, PrunedTopicScorer, Scorer, TopicScorer, product
from plsa_cli.runtime.arrays import Array, LazyArray
from plsa_cli.runtime.ranking import ranks

# The scorers that may be blended, and the inputs that each gives the regression. Co-visitation gives the sum
# over the user's items, the largest term of that sum, and a second step onward from the best candidates.
INPUTS = {
    "topics": ["topics"],
    "overlap": ["overlap"],
    "items": ["items"],
    "covisitation": ["covisitation", "covisitation_max", "covisitation_onward"],
}

# These values are heuristic. Stored weights were learned with them, so they must stay.
# The number of a user's items that the regression ranks.
CANDIDATES = 200
# The step onward starts from so many of the best candidates.
_ONWARD_FROM = 30
# An input is measured in units of its mean over so many of the user's best unseen items.
_UNIT_ITEMS = 20
# It is then clipped to this range, so that no outlier decides a ranking.
_LOWEST_INPUT = -2
_HIGHEST_INPUT = 6

# A scorer whose unit is no larger than this knows nothing of the user, and its scores are not scaled.
_LEAST_UNIT = 1e-20


class BlendInputs(NamedTuple):
    """Where the blend's inputs come from."""

    # The scorers that put candidates forward, by the names of their inputs.
    scorers: dict[str, Scorer]
    # The co-visitation table for the step onward from the best candidates, if that is an input.
    onward: CSR | None = None

    @classmethod
    def of(
        cls,
        names: Sequence[str],
        scorer: Callable[[str], Scorer],
        table: Callable[[], CSR],
        topic_items: CSR | None,
    ) -> "BlendInputs":
        """The sources for the scorers `names`, which are put in the order of INPUTS.

        `scorer` returns a scorer by its name, and `table` the co-visitation table. A large catalogue has
        `topic_items`, each topic's likeliest items, and its topics score only those.
        """
        scorers = {name: scorer(name) for name in INPUTS if name in names}
        topics = scorers.get("topics")
        if topic_items and isinstance(topics, TopicScorer):
            scorers["topics"] = PrunedTopicScorer(topics, topic_items)
        if "covisitation" not in names:
            return cls(scorers)
        covisitation = table()
        scorers["covisitation_max"] = ItemScorer(covisitation, combine=np.maximum)
        return cls(scorers, onward=covisitation)

    @property
    def can_be_sparse(self) -> bool:
        return all(scorer.can_be_sparse for scorer in self.scorers.values())

    def inputs(self) -> list[str]:
        """The names of the inputs, in the order of their columns."""
        names = list(self.scorers)
        if self.onward is not None:
            names.append("covisitation_onward")
        return names


class ItemPopularity(NamedTuple):
    """How popular each item is and, if the log's times are used, how that is changing."""

    # Each item's weighted number of users.
    degrees: LazyArray
    # Items x features of how that is changing. Column RISE is the logarithm of the factor by which the item
    # is rising: above 0 if more of its users are recent than is usual.
    trends: LazyArray | None = None
    # The length in seconds of the period that the blend predicts, by which its features measure time.
    horizon: float = 0.0

    @classmethod
    def of(cls, interest: Interest | None, frequencies: LazyArray) -> "ItemPopularity":
        """From what a model made of its log's times and weights, or else from each item's number of users."""
        if interest is None:
            return cls(degrees=frequencies)
        return cls(degrees=interest.degrees, trends=interest.trends, horizon=interest.time_decay.horizon)

    def scaled_by_rise(self, scores: Scores) -> Scores:
        """`scores`, users x items, with each item's multiplied by the factor by which it is rising."""
        if self.trends is None:
            return scores
        return scaled_columns(scores, np.exp(self.trends[:, RISE]))


class _Input(NamedTuple):
    """One input's scores, users x items, and for each user the factor that puts them on the common scale."""

    scores: Scores
    scales: Array

    def at(self, rows: Array, items: Array) -> Array:
        return values_at(self.scores, (rows, items)) * self.scales[rows]


class Candidates:
    """Every input's scores for some users. Here a row is a position among those users.

    `seen` has the rows and the items of the pairs that the users already have. `sums`, users x items, is the
    sum of the scorers' scaled scores, times each item's rise. `best` ranks each user's CANDIDATES unseen
    items by that.
    """

    def __init__(
        self, sources: BlendInputs, item_popularity: ItemPopularity, batch: UserBatch, users: Array
    ) -> None:
        self._popularity = item_popularity
        self._batch = batch
        self._users = users
        self.seen = batch.seen_pairs(users)

        self._inputs = [self._as_input(scorer.scores(batch, users)) for scorer in sources.scorers.values()]
        all_scores, all_scales = zip(*self._inputs, strict=True)
        self.sums = item_popularity.scaled_by_rise(weighted_sum(all_scores, all_scales))
        self.best = best_in(self.sums, CANDIDATES, left_out=self.seen)
        if sources.onward is not None:
            self._inputs.append(self._as_input(self._onward_scores(sources.onward)))
        self._user_traits = self._activity_and_mainstream()

    def pairs(self, rows: Array, items: Array) -> PairFacts:
        """What the regression needs to know of each pair of rows[i] and items[i]. `rows` must be sorted."""
        inputs = np.array([scaled.at(rows, items) for scaled in self._inputs]).T
        trends = self._popularity.trends
        return PairFacts(
            inputs=np.clip(inputs, _LOWEST_INPUT, _HIGHEST_INPUT),
            popularity=self._log_degrees(items),
            traits=self._user_traits[rows],
            trends=None if trends is None else trends[items],
        )

    def repeats(self) -> PairFacts:
        """The pairs of `seen`, with the features that tell whether the user will take the item again."""
        assert self._batch.log is not None
        repeats = repeat_features(self._batch.log(), self._users, self._popularity.horizon)
        return self.pairs(*self.seen)._replace(repeats=repeats)

    def _as_input(self, scores: Scores) -> _Input:
        """`scores` with the scales at which each user's best unseen items have a mean of 1."""
        best = best_in(scores, _UNIT_ITEMS, left_out=self.seen)
        units = np.bincount(best.rows, best.scores, len(scores)) / min(_UNIT_ITEMS, self._batch.n_items)
        scales = 1 / np.where(units > _LEAST_UNIT, units, 1)
        return _Input(scores=scores, scales=scales.astype(np.float32))

    def _onward_scores(self, covisitation: CSR) -> Scores:
        """Score items by co-visitation as if each user had taken their best candidates."""
        best = self.best
        candidates = CSR.from_coo(best.rows, best.ids, best.scores, (len(self._users), self._batch.n_items))
        return product(self._batch, candidates.where(ranks(best.rows) < _ONWARD_FROM), covisitation)

    def _activity_and_mainstream(self) -> Array:
        """Users x 2: the logarithm of the number of items that each likes, and their mean log degree."""
        n_users = len(self._users)
        rows, items, _ = self._batch.positives(self._users).coo()
        n_positives = np.maximum(np.bincount(rows, minlength=n_users), 1)
        mainstream = np.bincount(rows, self._log_degrees(items), n_users) / n_positives
        return np.column_stack([np.log(n_positives), mainstream]).astype(np.float32)

    def _log_degrees(self, items: Array) -> Array:
        return np.log(np.maximum(self._popularity.degrees[items], 1), dtype=np.float32)
