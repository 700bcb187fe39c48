"""Several signals as one: a softmax regression over each user's best candidates."""

from dataclasses import dataclass

import numpy as np

from plsa_cli.arrays import Array, Rows
from plsa_cli.ranking import Ranking, top_k
from plsa_cli.recommend.audience import Audience, Signal

CANDIDATES = 200
# A signal is measured in units of its mean over this many of the user's best items.
_YARDSTICK = 20
_STRENGTHS = -2, 6


@dataclass(frozen=True)
class Evidence:
    """What the regression knows of some pairs of a user and an item."""

    # Pairs x signals.
    strengths: Array
    # The log of the item's degree.
    popularity: Array
    # Pairs x 2: the log of the user's degree, and the mean popularity of the user's items.
    habits: Array

    def features(self, usual_habits: Array) -> Array:
        """Pairs x features. The first are the signals themselves."""
        basics = np.column_stack([np.arcsinh(2 * self.strengths), self.popularity])
        curved = np.column_stack([basics, np.log(np.maximum(self.strengths, 0) + 0.03), self.popularity**2])
        by_habit = [curved * habit[:, None] for habit in (self.habits - usual_habits).T]
        first, second = np.triu_indices(basics.shape[1])
        return np.hstack(
            [curved, *by_habit, basics[:, first[:-1]] * basics[:, second[:-1]]], dtype=np.float32
        )


class Survey:
    """Every signal's scores for some users, on one scale, and the candidates that they put forward."""

    def __init__(self, signals: list[Signal], frequencies: Rows, audience: Audience, users: Array) -> None:
        self.seen = audience.modelled(users).cells()[:2]
        self._scores = [signal.scores(audience, users) for signal in signals]
        for scores in self._scores:
            own, scores[self.seen] = scores[self.seen], -np.inf
            best = top_k(scores, _YARDSTICK)
            scores[self.seen] = own
            units = np.bincount(best.rows, best.scores, len(users)) / min(_YARDSTICK, audience.n_items)
            scores *= (1 / np.where(units > 1e-20, units, 1)).astype(np.float32)[:, None]
        self.rough = self._scores[0].copy()
        for scores in self._scores[1:]:
            self.rough += scores
        self.rough[self.seen] = -np.inf
        self.candidates: Ranking = top_k(self.rough, CANDIDATES)

        self._frequencies = frequencies
        owners, items, _ = audience.taken(users).cells()
        degrees = np.maximum(np.bincount(owners, minlength=len(users)), 1)
        tastes = np.bincount(owners, self._popularity(items), len(users)) / degrees
        self._habits = np.column_stack([np.log(degrees), tastes]).astype(np.float32)

    def evidence(self, rows: Array, items: Array) -> Evidence:
        strengths = np.column_stack([scores[rows, items] for scores in self._scores])
        return Evidence(np.clip(strengths, *_STRENGTHS), self._popularity(items), self._habits[rows])

    def _popularity(self, items: Array) -> Array:
        return np.log(np.maximum(self._frequencies[items], 1), dtype=np.float32)


class Blend:
    """A candidate's score is its probability among the candidates. The rest follow, by the signals' sum."""

    def __init__(self, signals: list[Signal], frequencies: Rows, learned: dict | None = None) -> None:
        self._signals, self._frequencies = signals, frequencies
        self._weights = np.array(learned["weights"] if learned else even_weights(len(signals)), np.float32)
        self._habits = np.array(learned["habits"] if learned else [0, 0], np.float32)

    def scores(self, audience: Audience, users: Array) -> Array:
        survey = Survey(self._signals, self._frequencies, audience, users)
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
        parts = [np.maximum(signal.shares(audience, user, items), 0) for signal in self._signals]
        return np.sum([part / np.maximum(part.sum(axis=0), 1e-30) for part in parts], axis=0)

    def _logits(self, survey: Survey, rows: Array, items: Array) -> Array:
        return np.einsum(
            "ij,j->i", survey.evidence(rows, items).features(self._habits), self._weights
        ).astype(float)


def even_weights(n_signals: int) -> Array:
    """Where nothing was learned, each signal counts the same."""
    nothing = Evidence(np.zeros((0, n_signals)), np.zeros(0), np.zeros((0, 2)))
    weights = np.zeros(nothing.features(np.zeros(2)).shape[1])
    weights[:n_signals] = 3 / n_signals
    return weights


def log_sum_exp(values: Array, rows: Array, n_rows: int) -> Array:
    """For each row, of its values; 0 if it has none."""
    peaks = np.zeros(n_rows)
    peaks[rows] = values
    np.maximum.at(peaks, rows, values)
    return peaks + np.log(np.maximum(np.bincount(rows, np.exp(values - peaks[rows]), n_rows), 1))
