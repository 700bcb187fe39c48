"""The blend: several scorers put candidates forward, and a softmax regression on their scores ranks them."""

from collections.abc import Callable, Sequence
from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np

from plsa_cli.corpus.csr import CSR
from plsa_cli.model import Interest, RerankerParams
from plsa_cli.query.products import Scores, best_in, overlaid, scaled_columns, values_at, weighted_sum
from plsa_cli.recommend.interest import HABITS, TRENDS, habits
from plsa_cli.recommend.scorers import ItemScorer, LeadingTopicScorer, Scorer, TopicScorer, product
from plsa_cli.recommend.users import UserBatch
from plsa_cli.runtime.arrays import Array, LazyArray, ranks

# The scorers that may be blended, and the inputs that each gives the regression. Co-visitation gives the sum
# over the user's positives, the largest term of that sum, and a second step from the best candidates.
_COVISITATION = ["covisitation", "covisitation_max", "covisitation_onward"]
INPUTS = {"topics": ["topics"], "overlap": ["overlap"], "items": ["items"], "covisitation": _COVISITATION}
CANDIDATES, _ONWARD_FROM = 200, 30
# An input is measured in units of its mean over this many of the user's best items, and clipped to a range.
_UNIT_ITEMS, _RANGE = 20, (-2, 6)
_USUAL_WEIGHTS = {"rise": 1.0, "own seasons": 1.0, "constant": -4.0}


class Pairs(NamedTuple):
    """What the regression knows of some pairs of a user and an item."""

    # Pairs x inputs.
    inputs: Array
    # The log of the item's degree.
    popularity: Array
    # Pairs x 2. Activity is the log of the user's degree, and mainstream the mean popularity of their items.
    users: Array
    # Pairs x TRENDS, where the log's times are used. With them, pairs x HABITS for items that the user has.
    trends: Array | None = None
    habits: Array | None = None

    def take(self, pairs: Array | slice) -> "Pairs":
        return Pairs(*(None if field is None else field[pairs] for field in self))  # type: ignore[arg-type]

    def features(self, user_means: Array) -> Array:
        """Pairs x features, in the order of `feature_names`. `user_means` centres activity and mainstream."""
        # A feature is a row here, since numpy is quick along long rows.
        inputs, popularity, users = self.inputs.T, self.popularity, (self.users - user_means).T
        # This is asinh, which numpy does not vectorise.
        softened = np.log(2 * inputs + np.sqrt(4 * inputs**2 + 1))
        basics = [*softened, popularity]
        found = curved = [*basics, *np.log(np.maximum(inputs, 0) + 0.03), popularity**2]
        if self.trends is not None:
            # A few weeks cannot teach the products below: on later days they did worse than none.
            found += [*self.trends.T, self.trends[:, 0] * users[0], self.trends[:, 0] * softened.mean(axis=0)]
            found += [] if self.habits is None else [*self.habits.T, *users, np.ones_like(popularity)]
        else:
            rarity = 1 / (1 + np.exp(popularity))
            factors = [(own, trait) for trait in np.ascontiguousarray(users) for own in curved]
            factors += [*combinations_with_replacement(basics, 2)][:-1]
            found += [*(a * b for a, b in factors), rarity, *(rarity * own for own in basics)]
        return np.array(found, np.float32).T


def feature_names(inputs: Sequence[str], trends: bool = False, habits: bool = False) -> list[str]:
    """The names under which a model stores its weights. A feature's name must never get another meaning."""
    basics = [*inputs, "popularity"]
    curved = [*basics, *(f"log {name}" for name in inputs), "popularity^2"]
    if trends:
        own = [*HABITS, "activity", "mainstream", "constant"] if habits else []
        return [*curved, *TRENDS, "rise * activity", "rise * inputs", *own]
    by_user = [f"{name} * {trait}" for trait in ("activity", "mainstream") for name in curved]
    products = [f"{first} * {second}" for first, second in combinations_with_replacement(basics, 2)]
    return [*curved, *by_user, *products[:-1], "rarity", *(f"rarity * {name}" for name in basics)]


def even_weights(inputs: Sequence[str], trends: bool = False, habits: bool = False) -> Array:
    """A weight for each feature where nothing was learned: each input counts the same, and little else."""
    usual = dict.fromkeys(inputs, (1 if habits else 3) / len(inputs)) | _USUAL_WEIGHTS
    return np.array([usual.get(name, 0.0) for name in feature_names(inputs, trends, habits)])


class Sources(NamedTuple):
    """The scorers that give candidates, by the name of their input, and a table for the second step."""

    scorers: dict[str, Scorer]
    onward: CSR | None = None

    @classmethod
    def of(
        cls,
        names: Sequence[str],
        scorer: Callable[[str], Scorer],
        table: Callable[[], CSR],
        topic_items: CSR | None,
    ) -> "Sources":
        """For `names` among INPUTS, in its order. `table` gives the co-visitations."""
        scorers = {name: scorer(name) for name in INPUTS if name in names}
        if topic_items and isinstance(topics := scorers.get("topics"), TopicScorer):
            scorers["topics"] = LeadingTopicScorer(topics, topic_items)
        if "covisitation" not in names:
            return cls(scorers)
        return cls(scorers | {"covisitation_max": ItemScorer(table(), np.maximum)}, table())

    @property
    def can_be_sparse(self) -> bool:
        return all(scorer.can_be_sparse for scorer in self.scorers.values())

    def inputs(self) -> list[str]:
        return [*self.scorers, *(["covisitation_onward"] if self.onward is not None else [])]


class Demand(NamedTuple):
    """Each item's degree and, if times are used, its TRENDS and the horizon that they are measured by."""

    degrees: LazyArray
    trends: LazyArray | None = None
    horizon: float = 0.0

    @classmethod
    def of(cls, interest: Interest | None, frequencies: LazyArray) -> "Demand":
        return (
            cls(interest.degrees, interest.trends, interest.fading.horizon) if interest else cls(frequencies)
        )

    def raised(self, scores: Scores) -> Scores:
        """`scores`, users x items, with each item's multiplied by how much it is rising."""
        return scores if self.trends is None else scaled_columns(scores, np.exp(self.trends[:, 0]))


class Candidates:
    """Each input's scores for some users, on one scale. `best` has the unseen items of the largest sum."""

    def __init__(self, sources: Sources, demand: Demand, batch: UserBatch, users: Array) -> None:
        self._demand, self._batch, self._ids, self.seen = demand, batch, users, batch.seen(users).coo()[:2]
        self._scores = [scorer.scores(batch, users) for scorer in sources.scorers.values()]
        self._scales = list(map(self._scale, self._scores))
        self.sums = demand.raised(weighted_sum(self._scores, self._scales))
        self.best = best = best_in(self.sums, CANDIDATES, self.seen)
        if sources.onward is not None:
            links = CSR.from_coo(*best, (len(users), batch.n_items)).where(ranks(best.rows) < _ONWARD_FROM)
            self._scores.append(product(batch, links, sources.onward))
            self._scales.append(self._scale(self._scores[-1]))
        owners, items, _ = batch.positives(users).coo()
        degrees = np.maximum(np.bincount(owners, minlength=len(users)), 1)
        mainstream = np.bincount(owners, self._popularity(items), len(users)) / degrees
        self._users = np.column_stack([np.log(degrees), mainstream]).astype(np.float32)

    def pairs(self, rows: Array, items: Array) -> Pairs:
        """For each of `rows`, which are sorted positions among the users, and the item beside it."""
        scaled = zip(self._scores, self._scales, strict=True)
        inputs = np.array([values_at(scores, (rows, items)) * scales[rows] for scores, scales in scaled]).T
        trends = None if self._demand.trends is None else self._demand.trends[items]
        return Pairs(np.clip(inputs, *_RANGE), self._popularity(items), self._users[rows], trends)

    def repeats(self) -> Pairs:
        """The pairs of `seen`, with their habits."""
        assert self._batch.log is not None
        own = habits(self._batch.log(), self._ids, self._demand.horizon)
        return self.pairs(*self.seen)._replace(habits=own)

    def _scale(self, scores: Scores) -> Array:
        best = best_in(scores, _UNIT_ITEMS, self.seen)
        units = np.bincount(best.rows, best.scores, len(scores)) / min(_UNIT_ITEMS, self._batch.n_items)
        return (1 / np.where(units > 1e-20, units, 1)).astype(np.float32)

    def _popularity(self, items: Array) -> Array:
        return np.log(np.maximum(self._demand.degrees[items], 1), dtype=np.float32)


class Reranker:
    """A candidate's score is its probability among the candidates. Other items follow, by the inputs' sum.

    The items `also` are scored as candidates are. With `repeats`, so are those that the user has, or as
    repeats where the log's times are used.
    """

    def __init__(
        self,
        sources: Sources,
        demand: Demand,
        params: RerankerParams,
        repeats: bool = False,
        also: Array | None = None,
    ) -> None:
        inputs, is_timed = sources.inputs(), demand.trends is not None
        self._sources, self._demand, self._also = sources, demand, also
        self._ranks_seen = repeats
        self._repeats, self.can_be_sparse = repeats and is_timed, sources.can_be_sparse

        def weights(learned: dict[str, float] | None, habits: bool) -> Array:
            named = learned and [learned.get(name, 0) for name in feature_names(inputs, is_timed, habits)]
            return np.array(named or even_weights(inputs, is_timed, habits), np.float32)

        self._weights = weights(params.weights, False), weights(params.repeat_weights, True)
        self._user_means = np.array([params.mean_activity, params.mean_mainstream], np.float32)

    def scores(self, batch: UserBatch, users: Array) -> Scores:
        candidates = Candidates(self._sources, self._demand, batch, users)
        best, seen, n = candidates.best, candidates.seen, len(users)
        logits = self._logits(candidates.pairs(best.rows, best.ids))
        totals = log_sum_exp(logits, best.rows, n)
        chances = np.exp(np.maximum(logits - totals[best.rows], -40))
        least_chance, least_sum = np.ones(n), np.full(n, np.inf, np.float32)
        np.minimum.at(least_chance, best.rows, chances)
        np.minimum.at(least_sum, best.rows, best.scores)
        found = [(best.rows, best.ids, chances)]
        for item in () if self._also is None else self._also:
            pairs = np.arange(n), np.full(n, item)
            found.append((*pairs, _odds(self._logits(candidates.pairs(*pairs)) - totals)))
        if self._repeats:
            found.append((*seen, _odds(self._logits(candidates.repeats()))))
        elif self._ranks_seen:
            found.append((*seen, _odds(self._logits(candidates.pairs(*seen)) - totals[seen[0]])))
        rows, items, values = map(np.concatenate, zip(*found, strict=True))
        factors = (least_chance / 2 / np.maximum(least_sum, 1e-3)).astype(np.float32)
        return overlaid(candidates.sums, factors, (rows, items), values)

    def contributions(self, batch: UserBatch, user: Array, items: Array) -> Array:
        scorers = self._sources.scorers.values()
        parts = [np.maximum(scorer.contributions(batch, user, items), 0) for scorer in scorers]
        return np.sum([part / np.maximum(part.sum(axis=0), 1e-30) for part in parts], axis=0)

    def _logits(self, pairs: Pairs) -> Array:
        weights = self._weights[pairs.habits is not None]
        return np.einsum("ij,j->i", pairs.features(self._user_means), weights).astype(float)


def _odds(logits: Array) -> Array:
    return np.exp(np.minimum(logits, 40))


def log_sum_exp(values: Array, rows: Array, n_rows: int) -> Array:
    """log(sum(exp(values))) over the values of each row, given each value's row. An empty row gets 0."""
    peaks = np.zeros(n_rows)
    peaks[rows] = values
    np.maximum.at(peaks, rows, values)
    return peaks + np.log(np.maximum(np.bincount(rows, np.exp(values - peaks[rows]), n_rows), 1))
