"""The blend: a softmax regression that ranks the candidates which several scorers have put forward.

Each of those scorers gives an input: its scores, on a common scale. A user's candidates are the unseen items
with the largest sums of inputs. A repeat is an item that the user has seen, and may take again.
"""

from collections.abc import Sequence

import numpy as np

from plsa_cli.model.scoring import RerankerParams
from plsa_cli.query.products import Scores, overlaid
from plsa_cli.recommend.batch import UserBatch
from plsa_cli.recommend.candidates import BlendInputs, Candidates, ItemPopularity
from plsa_cli.recommend.features import PairFacts, even_weights, feature_names
from plsa_cli.recommend.scorers import TINY
from plsa_cli.runtime.arrays import Array
from plsa_cli.runtime.ranking import Ranking, concatenated

# Logits are kept within this of 0 where they could leave it, so that their exponentials suit float32.
_LARGEST_LOGIT = 40
# An item that is not a candidate scores at most this share of what the user's least likely candidate does.
_SHARE_OF_LEAST_CANDIDATE = 1 / 2
# The scale of those items divides by a sum of inputs, which can be 0 or negative. It counts as at least this.
_LEAST_SUM = 1e-3


class Reranker:
    """A scorer by which a candidate's score is its probability among the user's candidates.

    The other items follow the candidates, in order of the sum of their inputs. There are two exceptions,
    which score their odds against all the candidates together: the `extra_items`, and with `include_seen`
    those that the user has seen. Where the log's times are used, the seen items have a regression of their
    own.
    """

    def __init__(
        self,
        sources: BlendInputs,
        item_popularity: ItemPopularity,
        params: RerankerParams,
        include_seen: bool = False,
        extra_items: Array | None = None,
    ) -> None:
        self.can_be_sparse = sources.can_be_sparse
        self._sources = sources
        self._popularity = item_popularity
        self._ranks_seen = include_seen
        self._extra_items = np.zeros(0, int) if extra_items is None else extra_items
        self._is_timed = item_popularity.trends is not None
        self._user_means = np.array([params.mean_activity, params.mean_mainstream], np.float32)
        inputs = sources.inputs()
        self._weights = _weight_vector(params.weights, inputs, self._is_timed, for_repeats=False)
        self._repeat_weights = _weight_vector(params.repeat_weights, inputs, self._is_timed, for_repeats=True)

    def scores(self, batch: UserBatch, users: Array) -> Scores:
        n_users = len(users)
        candidates = Candidates(self._sources, self._popularity, batch, users)
        best = candidates.best
        logits = self._logits(candidates.pairs(best.rows, best.ids), self._weights)
        log_totals = log_sum_exp(logits, best.rows, n_users)
        probabilities = np.exp(np.maximum(logits - log_totals[best.rows], -_LARGEST_LOGIT))

        scored = [Ranking(rows=best.rows, ids=best.ids, scores=probabilities)]
        for item in self._extra_items:
            scored.append(self._odds(candidates, np.arange(n_users), np.full(n_users, item), log_totals))
        if self._ranks_seen:
            scored.append(self._odds_of_seen(candidates, log_totals))
        rows, items, values = concatenated(scored)
        scales = _scales_below_candidates(best, probabilities, n_users)
        # Every item gets its scaled sum of inputs, and then the pairs that were scored get their values.
        return overlaid(candidates.sums, scales, (rows, items), values)

    def contributions(self, batch: UserBatch, user: Array, items: Array) -> Array:
        """The items that the one user in `user` likes x `items`: how much each is the reason for each.

        For each of `items`, each scorer divides one vote among the liked items, and the votes add up.
        """
        votes = []
        for scorer in self._sources.scorers.values():
            contributions = np.maximum(scorer.contributions(batch, user, items), 0)
            votes.append(contributions / np.maximum(contributions.sum(axis=0), TINY))
        return np.sum(votes, axis=0)

    def _odds(self, candidates: Candidates, rows: Array, items: Array, log_totals: Array) -> Ranking:
        """Score some pairs by their odds. `log_totals` has the log-sum-exp of each user's candidates."""
        logits = self._logits(candidates.pairs(rows, items), self._weights)
        return Ranking(rows=rows, ids=items, scores=_capped_exp(logits - log_totals[rows]))

    def _odds_of_seen(self, candidates: Candidates, log_totals: Array) -> Ranking:
        rows, items = candidates.seen
        if not self._is_timed:
            return self._odds(candidates, rows, items, log_totals)
        # The regression for repeats was fitted against all candidates together, so it gives log odds itself.
        log_odds = self._logits(candidates.repeats(), self._repeat_weights)
        return Ranking(rows=rows, ids=items, scores=_capped_exp(log_odds))

    def _logits(self, pairs: PairFacts, weights: Array) -> Array:
        return np.einsum("ij,j->i", pairs.features(self._user_means), weights).astype(float)


def log_sum_exp(values: Array, rows: Array, n_rows: int) -> Array:
    """log(sum(exp(values))) over the values of each row, given each value's row. An empty row gets 0."""
    peaks = np.zeros(n_rows)
    # Start from any one of a row's values, since all of them may be below 0.
    peaks[rows] = values
    np.maximum.at(peaks, rows, values)
    sums = np.bincount(rows, np.exp(values - peaks[rows]), n_rows)
    return peaks + np.log(np.maximum(sums, 1))


def _weight_vector(
    learned: dict[str, float] | None, inputs: Sequence[str], is_timed: bool, for_repeats: bool
) -> Array:
    """The `learned` weights in the order of the features, or even weights if none were learned."""
    if not learned:
        return even_weights(inputs, is_timed, for_repeats).astype(np.float32)
    names = feature_names(inputs, is_timed, for_repeats)
    return np.array([learned.get(name, 0) for name in names], np.float32)


def _scales_below_candidates(best: Ranking, probabilities: Array, n_users: int) -> Array:
    """For each user, a factor that puts every other item's sum of inputs below the candidates' probabilities.

    `best` has the candidates with their sums. No other unseen item has a larger sum than the least of those.
    """
    least_probability = np.ones(n_users)
    np.minimum.at(least_probability, best.rows, probabilities)
    least_sum = np.full(n_users, np.inf, np.float32)
    np.minimum.at(least_sum, best.rows, best.scores)
    ceiling = least_probability * _SHARE_OF_LEAST_CANDIDATE
    return (ceiling / np.maximum(least_sum, _LEAST_SUM)).astype(np.float32)


def _capped_exp(logits: Array) -> Array:
    return np.exp(np.minimum(logits, _LARGEST_LOGIT))
