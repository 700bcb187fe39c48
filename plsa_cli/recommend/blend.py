"""Several signals as one: a softmax regression over each user's best candidates."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from operator import iadd

import numpy as np

from plsa_cli.arrays import Array, Rows
from plsa_cli.corpus.sparse import Sparse
from plsa_cli.ranking import Ranking, places, top_k
from plsa_cli.recommend.audience import Audience, Signal
from plsa_cli.recommend.tables import Table, spread

# The signals that may be blended, and how many ingredients each gives. Co-visitation gives the sum over the
# user's items, the largest term of it, and the second step.
BLENDED = {"topics": 1, "overlap": 1, "items": 1, "covisitation": 3}
CANDIDATES, _STEPPED = 200, 30
# A signal is measured in units of its mean over this many of the user's best items.
_YARDSTICK = 20
_STRENGTHS = -2, 6


@dataclass(frozen=True)
class Evidence:
    """What the regression knows of some pairs of a user and an item."""

    # Pairs x ingredients.
    strengths: Array
    # The log of the item's degree.
    popularity: Array
    # Pairs x 2: the log of the user's degree, and the mean popularity of the user's items.
    habits: Array

    def take(self, pairs: Array | slice) -> "Evidence":
        return Evidence(self.strengths[pairs], self.popularity[pairs], self.habits[pairs])

    def features(self, usual_habits: Array) -> Array:
        """Pairs x features. The first are the ingredients themselves."""
        basics = np.column_stack([np.arcsinh(2 * self.strengths), self.popularity])
        curved = np.column_stack([basics, np.log(np.maximum(self.strengths, 0) + 0.03), self.popularity**2])
        by_habit = [curved * habit[:, None] for habit in (self.habits - usual_habits).T]
        first, second = np.triu_indices(basics.shape[1])
        products = basics[:, first[:-1]] * basics[:, second[:-1]]
        rarity = 1 / (1 + np.exp(self.popularity[:, None]))
        return np.hstack([curved, *by_habit, products, rarity, rarity * basics], dtype=np.float32)


@dataclass(frozen=True)
class Ingredients:
    """The signals that put candidates forward, and perhaps a table for a second step from the best."""

    signals: list[Signal]
    onward: Sparse | None = None

    @classmethod
    def of(
        cls, names: Sequence[str], signal: Callable[[str], Signal], table: Callable[[str], Sparse]
    ) -> "Ingredients":
        """For `names` among BLENDED, in its order."""
        signals, onward = [signal(name) for name in ("topics", "overlap") if name in names], None
        if "items" in names:
            signals.append(Table(table("items")))
        if "covisitation" in names:
            onward = table("covisitation")
            signals += [Table(onward), Table(onward, np.maximum)]
        return cls(signals, onward)

    def __len__(self) -> int:
        return len(self.signals) + (self.onward is not None)


class Survey:
    """Every ingredient's scores for some users, on one scale, and the candidates."""

    def __init__(self, ingredients: Ingredients, frequencies: Rows, audience: Audience, users: Array) -> None:
        self.seen = audience.modelled(users).cells()[:2]
        self._scores = [self._scaled(signal.scores(audience, users)) for signal in ingredients.signals]
        self.rough = reduce(iadd, self._scores[1:], self._scores[0].copy())
        self.rough[self.seen] = -np.inf
        self.candidates: Ranking = top_k(self.rough, CANDIDATES)
        if ingredients.onward is not None:
            best, shape = self.candidates, self.rough.shape
            links = Sparse.of_cells(best.rows, best.ids, best.scores, shape).where(
                places(best.rows) < _STEPPED
            )
            self._scores.append(self._scaled(spread(links, ingredients.onward.take, audience.n_items)))

        self._frequencies = frequencies
        owners, items, _ = audience.taken(users).cells()
        degrees = np.maximum(np.bincount(owners, minlength=len(users)), 1)
        tastes = np.bincount(owners, self._popularity(items), len(users)) / degrees
        self._habits = np.column_stack([np.log(degrees), tastes]).astype(np.float32)

    def evidence(self, rows: Array, items: Array) -> Evidence:
        strengths = np.column_stack([scores[rows, items] for scores in self._scores])
        return Evidence(np.clip(strengths, *_STRENGTHS), self._popularity(items), self._habits[rows])

    def _scaled(self, scores: Array) -> Array:
        own, scores[self.seen] = scores[self.seen], -np.inf
        best = top_k(scores, _YARDSTICK)
        scores[self.seen] = own
        units = np.bincount(best.rows, best.scores, len(scores)) / min(_YARDSTICK, scores.shape[1])
        scores *= (1 / np.where(units > 1e-20, units, 1)).astype(np.float32)[:, None]
        return scores

    def _popularity(self, items: Array) -> Array:
        return np.log(np.maximum(self._frequencies[items], 1), dtype=np.float32)


class Blend:
    """A candidate's score is its probability among the candidates. The rest follow, by the signals' sum."""

    def __init__(self, ingredients: Ingredients, frequencies: Rows, learned: dict | None = None) -> None:
        self._ingredients, self._frequencies = ingredients, frequencies
        self._weights = np.array(
            learned["weights"] if learned else even_weights(len(ingredients)), np.float32
        )
        self._habits = np.array(learned["habits"] if learned else [0, 0], np.float32)

    def scores(self, audience: Audience, users: Array) -> Array:
        survey = Survey(self._ingredients, self._frequencies, audience, users)
        best, n = survey.candidates, len(users)
        logits = self._logits(survey, best.rows, best.ids)
        totals = log_sum_exp(logits, best.rows, n)
        chances = np.exp(np.maximum(logits - totals[best.rows], -40))
        least_chance, least_sum = np.ones(n), np.full(n, np.inf, np.float32)
        np.minimum.at(least_chance, best.rows, chances)
        np.minimum.at(least_sum, best.rows, best.scores)
        scores = survey.rough
        scores[survey.seen] = 0
        scores *= (least_chance / 2 / np.maximum(least_sum, 1e-3)).astype(np.float32)[:, None]
        scores[best.rows, best.ids] = chances
        scores[survey.seen] = np.exp(
            np.minimum(self._logits(survey, *survey.seen) - totals[survey.seen[0]], 40)
        )
        return scores

    def shares(self, audience: Audience, user: Array, items: Array) -> Array:
        parts = [np.maximum(signal.shares(audience, user, items), 0) for signal in self._ingredients.signals]
        return np.sum([part / np.maximum(part.sum(axis=0), 1e-30) for part in parts], axis=0)

    def _logits(self, survey: Survey, rows: Array, items: Array) -> Array:
        return np.einsum(
            "ij,j->i", survey.evidence(rows, items).features(self._habits), self._weights
        ).astype(float)


def even_weights(n_ingredients: int) -> Array:
    """Where nothing was learned, each ingredient counts the same."""
    nothing = Evidence(np.zeros((0, n_ingredients)), np.zeros(0), np.zeros((0, 2)))
    weights = np.zeros(nothing.features(np.zeros(2)).shape[1])
    weights[:n_ingredients] = 3 / n_ingredients
    return weights


def log_sum_exp(values: Array, rows: Array, n_rows: int) -> Array:
    """For each row, of its values; 0 if it has none."""
    peaks = np.zeros(n_rows)
    peaks[rows] = values
    np.maximum.at(peaks, rows, values)
    return peaks + np.log(np.maximum(np.bincount(rows, np.exp(values - peaks[rows]), n_rows), 1))
