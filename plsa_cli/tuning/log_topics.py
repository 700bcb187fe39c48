"""Choosing the members of an event log's ensemble by held-out NDCG. A member is one topic model.

The main member has the number of topics that the user asked for, and is the one that people read. The search
also finds the *usual* parameters, which recommend best at any size. The other members vary around those. A
member's size is its number of topics.

A trial fits one set of parameters, from a few seeds, to each fold: a split into training and held-out pairs.
"""

from itertools import cycle, islice
from statistics import fmean
from typing import NamedTuple

import numpy as np

from plsa_cli.corpus.balance import balanced
from plsa_cli.corpus.corpus import Corpus
from plsa_cli.corpus.counts import Counts
from plsa_cli.corpus.inverted import with_index
from plsa_cli.corpus.values import WEIGHTINGS
from plsa_cli.em.multinomial import MultinomialEngine
from plsa_cli.model.choices import TopicParams, TrialResult
from plsa_cli.model.fit import Member
from plsa_cli.query.topics import duplicate_share
from plsa_cli.recommend.scorers import TopicScorer
from plsa_cli.runtime.workspace import budget_for
from plsa_cli.tuning.ensemble import config_of, fits_in_memory, member_bytes, topics_supported_by
from plsa_cli.tuning.folds import HELD_OUT_SHARE, Fold
from plsa_cli.tuning.log_trials import BestTrial, LogTrials
from plsa_cli.tuning.search import BETA_STEP, BETAS, Search

_TRIAL_ITERATIONS = 30
# Where the search starts. A log that is too small to search keeps these values.
_STARTING_BETA = 0.8
_STARTING_DOCUMENT_SMOOTHING = 0.004
_STARTING_WORD_SMOOTHING = 0.006

# The grids of the search. A weighting is applied to each pair's weight: its sign, log(1 + x), or nothing.
_WEIGHTINGS_TRIED = ("binary", "log", "raw")
_WORD_SMOOTHINGS = (0.0015, 0.006, 0.025)
_SIZES = (4, 8, 16, 32, 128, 256, 512)
# A size between these multiples of the main member's is too like that one to be worth a trial.
_NEAR_BELOW = 0.7
_NEAR_ABOVE = 1.4

# Caps on the ensemble's cost. The first is on items x all its topics, which a query reads. The second is on
# non-zeros x all its topics, which an iteration of training works through.
_QUERY_FLOATS = 32_000_000
_TRAINING_FLOATS = 2_000_000_000
# The other members may always have this many topics in all, whatever that costs.
_LEAST_TOPIC_BUDGET = 128
# Beyond this many topics in all, the blend gained nothing on one shop's log, and a query took twice as long.
_MOST_TOPIC_BUDGET = 3600
_MOST_OTHER_MEMBERS = 16


class _Variation(NamedTuple):
    """How a member differs from the usual parameters: a step for beta, and factors for the rest."""

    size_factor: float = 1
    beta_step: float = 0
    document_smoothing: float = 1
    word_smoothing: float = 1

    def applied_to(self, usual: TopicParams) -> TopicParams:
        return TopicParams(
            topics=max(round(usual.topics * self.size_factor), 1),
            weights=usual.weights,
            beta=min(usual.beta + self.beta_step, 1),
            document_smoothing=usual.document_smoothing * self.document_smoothing,
            word_smoothing=usual.word_smoothing * self.word_smoothing,
        )


# Members that differ in more than their seeds make different errors, which then cancel in their mean.
_VARIATIONS = (
    _Variation(),
    _Variation(beta_step=-0.025, document_smoothing=0.3, word_smoothing=0.5),
    _Variation(beta_step=0.05, word_smoothing=2),
    _Variation(size_factor=2, beta_step=0.025, document_smoothing=0.3),
    _Variation(size_factor=0.5, beta_step=0.025, document_smoothing=5, word_smoothing=0.5),
    _Variation(size_factor=1.5, document_smoothing=0.3),
    _Variation(beta_step=0.1, word_smoothing=4),
    _Variation(size_factor=2.5, beta_step=0.05, word_smoothing=2),
)


class TopicChooser:
    """Holds the parameters `main` and `usual`. Both have their starting values until `search` is called."""

    def __init__(self, trials: LogTrials, counts: Counts) -> None:
        self._trials = trials
        self._corpus = trials.corpus
        self._session = trials.session
        self._workspace = trials.session.workspace
        self._fixed_by_user = trials.session.settings.given_rule()
        self._topic_budget = _topic_budget(trials.corpus)
        self._best_trial = BestTrial[TopicParams, list[Member]]()
        self._usual_members: dict[int, list[Member]] = {}
        start = TopicParams(
            topics=trials.session.settings.n_topics(topics_supported_by(counts)),
            weights=_starting_weighting(trials.corpus),
            beta=_STARTING_BETA,
            document_smoothing=_STARTING_DOCUMENT_SMOOTHING,
            word_smoothing=_STARTING_WORD_SMOOTHING,
        )
        self.main = start._replace(**self._fixed_by_user)
        self.usual = self.main

    def search(self) -> dict[str, str]:
        """Choose `main`, and from there `usual`. Returns the rows of `info` that say why."""

        def measure(params: TopicParams) -> TrialResult:
            result, members_by_fold = self._run_trial(params)
            self._best_trial.offer(search, params, result.score, members_by_fold)
            return result

        search = self._trials.new_search("topics", measure)
        self.main = self._search_main(search)
        self.usual = self._search_usual(search)
        if self.usual.topics == self.main.topics:
            # The size that was asked for is also the best, so the further tuning serves the main member too.
            self.main = self.usual
        return {
            "main": search.reason(self.main),
            "others": search.reason(self.usual),
            "held_out": self._held_out_text(),
        }

    def usual_members(self, fold_number: int) -> list[Member]:
        """A trial's models, one for each seed, with the `usual` parameters. They are fitted on first use."""
        if fold_number not in self._usual_members:
            members = self._best_trial.fitted(self.usual, fold_number)
            if members is None:
                members = self._fit(self._trials.folds[fold_number], self.usual)
            self._usual_members[fold_number] = members
        return self._usual_members[fold_number]

    def other_members(self) -> list[TopicParams]:
        """Parameters around the usual ones, for as many members as training and a query can afford."""
        others = []
        n_topics_left = self._topic_budget
        for variation in islice(cycle(_VARIATIONS), _MOST_OTHER_MEMBERS):
            params = variation.applied_to(self.usual)
            if params.topics <= n_topics_left and fits_in_memory(params, self._corpus.n_words, self._session):
                others.append(params._replace(**self._fixed_by_user))
                n_topics_left -= params.topics
        return others

    def increase_advised_memory(self) -> None:
        """If memory fell short, make the warning name enough for the largest member of any search.

        With more memory the search may take another path, and would then fall short again.
        """
        largest_tried = max([*self._sizes_to_try(), self.main.topics])
        largest_factor = max(variation.size_factor for variation in _VARIATIONS)
        largest_member = min(self._topic_budget, round(largest_factor * largest_tried))
        # What the warning will say: for each thing that a lack of memory cost, the budget that avoids it.
        shortfalls = self._workspace.shortfalls
        for consequence, needed_memory in shortfalls.items():
            shortfalls[consequence] = max(needed_memory, self._memory_for(largest_member))

    def _search_main(self, search: Search[TopicParams]) -> TopicParams:
        params = self.main
        # The start is "raw" only where there is no weighting to choose: see `_starting_weighting`.
        if params.weights != "raw":
            params = search.best_of(params, "weights", _WEIGHTINGS_TRIED)
        if "beta" not in self._fixed_by_user:
            params = search.best_beta(params)
        return params

    def _search_usual(self, search: Search[TopicParams]) -> TopicParams:
        params = self._search_size(search)
        betas = list(BETAS)
        if self._trials.are_costly:
            # Every second value is enough, since the members vary around beta anyway.
            betas = [beta for beta in betas if round((beta - params.beta) / BETA_STEP) % 2 == 0]
        if params.topics > self.main.topics:
            # More topics overfit more, so a lower beta is tried first.
            betas.reverse()
        params = search.climb_each(params, {"beta": betas})
        if self._trials.are_costly:
            # Smoothing matters little to so large a log.
            return params
        return search.climb_each(params, {"word_smoothing": _WORD_SMOOTHINGS})

    def _search_size(self, search: Search[TopicParams]) -> TopicParams:
        sizes = self._sizes_to_try()
        affordable = [size for size in sizes if self._memory_for(size) <= self._workspace.memory]
        params = search.climb(self.main, "topics", affordable)
        if affordable != sizes and params.topics >= max(affordable, default=0):
            # It was memory that ended the climb. Asking for the largest size records that for the warning.
            fits_in_memory(self.main._replace(topics=sizes[-1]), self._corpus.n_words, self._session)
        return params

    def _sizes_to_try(self) -> list[int]:
        """The sizes unlike the main one, up to half (a heuristic) of the topic budget, users or items."""
        largest = min(self._topic_budget, self._corpus.n_documents, self._corpus.n_words) / 2
        sizes = [size for size in _SIZES if size <= largest]
        return [size for size in sizes if not _NEAR_BELOW < size / self.main.topics < _NEAR_ABOVE]

    def _memory_for(self, n_topics: int) -> int:
        """The least memory budget that allows a member of `n_topics`."""
        return budget_for(member_bytes(TopicParams(n_topics), self._corpus.n_words))

    def _run_trial(self, params: TopicParams) -> tuple[TrialResult, list[list[Member]]]:
        """Fit `params` to each fold. Returns the mean result, and each fold's members."""
        # Only the main member is read by people, so only its topics need be distinct.
        must_be_distinct = params.topics == self.main.topics
        members_by_fold = []
        scores = []
        duplicate_shares = []
        for fold in self._trials.folds:
            members = self._fit(fold, params)
            members_by_fold.append(members)
            scores.append(fold.ndcg(TopicScorer([1] * len(members)), members, self._workspace))
            duplicate_shares.append(duplicate_share(members[0].p_w_given_z) if must_be_distinct else 0)
        result = TrialResult(
            score=fmean(scores), iterations=members[0].config.iterations, duplicates=fmean(duplicate_shares)
        )
        return result, members_by_fold

    def _fit(self, fold: Fold, params: TopicParams) -> list[Member]:
        """A member for each of the trial's seeds, with the weights prepared as for the final fit."""
        weights = WEIGHTINGS[params.weights](fold.log.rows.data[:])
        if fold.log.decay_factors is not None:
            weights = weights * fold.log.decay_factors
        rows = fold.log.rows.with_data(weights)
        # Users who would outweigh the rest, such as bots, are scaled down.
        counts = balanced(with_index(rows, self._workspace), self._workspace).counts
        config = config_of(params, _TRIAL_ITERATIONS, self._session.settings)
        return self._session.trial_members(counts, config, self._trials.n_seeds, MultinomialEngine)

    def _held_out_text(self) -> str:
        folds = self._trials.folds
        n_users = sum(len(fold.users) for fold in folds)
        if self._trials.is_split_in_time:
            return f"the new items of {n_users:,} users in the log's last period"
        return f"{HELD_OUT_SHARE:.0%} of the items of {n_users:,} users, counted over {len(folds)} split(s)"


def _topic_budget(corpus: Corpus) -> int:
    """How many topics the members beside the main one may have in all."""
    affordable = min(_QUERY_FLOATS // corpus.n_words, _TRAINING_FLOATS // corpus.counts.rows.nnz)
    return int(np.clip(affordable, _LEAST_TOPIC_BUDGET, _MOST_TOPIC_BUDGET))


def _starting_weighting(corpus: Corpus) -> str:
    """The weighting to start from. It is "raw", and is not searched, if there is nothing to choose.

    That is so if the user has said how events weigh, or if every weight is 0 or 1.
    """
    is_binary = all(np.isin(part.data[:], (0, 1)).all() for _, part in corpus.counts.rows.parts())
    if corpus.reading.options.weights or corpus.given_mean_weight() or is_binary:
        return "raw"
    return "binary"
