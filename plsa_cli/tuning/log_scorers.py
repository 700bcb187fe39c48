"""Choosing an event log's two item-to-item tables by held-out NDCG, and learning the blend of its scorers.

The tables are co-visitation, how often the same users take two items, and the ridge regression EASE, whose
scorer is called "items". The blend is a regression that combines the scorers, and `reranker` holds its
weights. A fold is one split of the log, and a trial scores one set of parameters on all folds.
"""

from collections.abc import Callable
from functools import partial
from statistics import fmean

import numpy as np

from plsa_cli.corpus.csr import CSR
from plsa_cli.corpus.dating import DAY, YEAR
from plsa_cli.corpus.inverted import with_index
from plsa_cli.corpus.timeline import VISIT
from plsa_cli.errors import logger
from plsa_cli.model.choices import TrialResult
from plsa_cli.model.fit import Member
from plsa_cli.model.scoring import CovisitationParams, EaseParams, RerankerParams
from plsa_cli.recommend.batch import LARGE_CATALOGUE
from plsa_cli.recommend.candidates import INPUTS, BlendInputs
from plsa_cli.recommend.ease import ease_table
from plsa_cli.recommend.item_tables import covisitation_table
from plsa_cli.recommend.neighbours import NeighbourScorer, overlapping_users
from plsa_cli.recommend.scorers import ItemScorer, Scorer, TopicScorer, leading_items_by_topic
from plsa_cli.tuning.blend import UserExamples, examples_of, learned_reranker, with_repeat_weights
from plsa_cli.tuning.log_trials import BestTrial, LogTrials
from plsa_cli.tuning.search import Params, Search

# How close in time two events must be to count as co-visited, in seconds. 0 is no limit, and VISIT is an
# hour.
_WINDOWS = (0, YEAR, 30 * DAY, DAY, VISIT)
_COVISITATION_GRIDS = {
    "target_power": (0, 0.15, 0.3, 0.45, 0.6, 0.75),
    "user_power": (0, 0.25, 0.5, 0.75, 1),
}
_EASE_GRIDS = {
    "penalty": (3000, 1000, 300, 100, 30, 10, 3),
    "degree_penalty": (15, 6, 2.5, 1, 0.3),
}
# EASE tables are made more cheaply here than for the model. These are shares of the final table's work: for
# all the tables of one trial, and for a table that the blend is learned on.
_TRIAL_EFFORT = 0.15
_BLEND_EFFORT = 0.4


class ScorerChooser:
    """Holds the parameters `covisitation`, `ease` and `reranker`, which start at their defaults.

    `members_of` gives the topic models of a fold, by its number. Like the tables, they are fitted only when
    they are needed, so a resumed run does no work for the trials that it already has.
    """

    def __init__(self, trials: LogTrials, members_of: Callable[[int], list[Member]]) -> None:
        self._trials = trials
        self._folds = trials.folds
        self._workspace = trials.session.workspace
        self._pause = trials.session.pause
        self._members_of = members_of
        self._best_covisitation = BestTrial[CovisitationParams, CSR]()
        self._best_ease = BestTrial[EaseParams, CSR]()
        self._covisitation_by_fold: dict[int, CSR] = {}
        self.covisitation = CovisitationParams()
        self.ease = EaseParams()
        self.reranker = RerankerParams(list(INPUTS))

    def search_tables(self) -> dict[str, str]:
        """Choose `covisitation`, and then `ease`. Returns the rows of `info` that say why."""
        covisitation_reason = self._search_covisitation()
        ease_reason = self._search_ease()
        return {"covisitation": covisitation_reason, "items": ease_reason}

    def learn_blend(self) -> dict[str, str]:
        """Learn `reranker` from the held-out items of all folds. Returns the row of `info` about it."""
        logger.info("auto: learning the blend")
        examples: list[UserExamples] = []
        for fold_number in range(len(self._folds)):
            examples += self._examples(fold_number)
        new_items = [block.new for block in examples]
        self.reranker, score = learned_reranker(INPUTS, new_items, self._workspace, self._pause)
        if self._trials.is_split_in_time:
            self.reranker = with_repeat_weights(self.reranker, examples, self._pause)
        kept = self.reranker.scorers
        left_out = "".join(f"; {name} earned nothing" for name in INPUTS if name not in kept)
        return {"blend": f"{', '.join(kept)}: held-out NDCG {score:.4f}{left_out}"}

    def _search_covisitation(self) -> str:
        search = self._table_search("covisitation", self._new_covisitation_table, self._best_covisitation)
        timeline = self._folds[0].log.timeline
        span = 0 if timeline is None else np.nanmax(timeline.ages, initial=0)
        windows = [window for window in _WINDOWS if window <= span]
        with_best_window = search.best_of(self.covisitation, "window", windows)
        self.covisitation = search.climb_each(with_best_window, _COVISITATION_GRIDS)
        return search.reason(self.covisitation)

    def _search_ease(self) -> str:
        make_table = partial(self._new_ease_table, effort=_TRIAL_EFFORT / len(self._folds))
        search = self._table_search("items", make_table, self._best_ease)
        self.ease = search.climb_each(self.ease, _EASE_GRIDS)
        return search.reason(self.ease)

    def _table_search(
        self, name: str, make_table: Callable[[Params, int], CSR], best_trial: BestTrial[Params, CSR]
    ) -> Search[Params]:
        """A search whose trials make a table for each fold, by `make_table(params, fold_number)`."""

        def measure(params: Params) -> TrialResult:
            tables = [make_table(params, fold_number) for fold_number in range(len(self._folds))]
            score = fmean(
                fold.ndcg(ItemScorer(table), members=[], workspace=self._workspace)
                for fold, table in zip(self._folds, tables, strict=True)
            )
            best_trial.offer(search, params, score, tables)
            return TrialResult(score)

        search = self._trials.new_search(name, measure)
        return search

    def _examples(self, fold_number: int) -> list[UserExamples]:
        """The candidates that all scorers together put forward for a fold's users with held-out items."""
        fold = self._folds[fold_number]
        members = self._members_of(fold_number)
        counts = with_index(fold.log.rows, self._workspace)
        neighbours = overlapping_users(counts, fold.item_popularity.degrees, self._workspace)
        scorers: dict[str, Scorer] = {
            "topics": TopicScorer([1] * len(members)),
            "overlap": NeighbourScorer(fold.batch([]), neighbours, self._workspace),
            "items": ItemScorer(self._ease_table_for_blend(fold_number)),
            "covisitation": ItemScorer(self._chosen_covisitation_table(fold_number)),
        }
        sources = BlendInputs.of(
            list(INPUTS),
            scorers.__getitem__,
            partial(self._chosen_covisitation_table, fold_number),
            leading_items_by_topic(members, self._trials.corpus),
        )
        examples = []
        for block in examples_of(fold, sources, members, self._workspace):
            examples.append(block)
            self._pause()
        return examples

    def _chosen_covisitation_table(self, fold_number: int) -> CSR:
        if fold_number not in self._covisitation_by_fold:
            table = self._best_covisitation.fitted(self.covisitation, fold_number)
            if table is None:
                table = self._new_covisitation_table(self.covisitation, fold_number)
            self._covisitation_by_fold[fold_number] = table
        return self._covisitation_by_fold[fold_number]

    def _ease_table_for_blend(self, fold_number: int) -> CSR:
        is_large = self._trials.are_costly and self._trials.corpus.n_words >= LARGE_CATALOGUE
        if not is_large:
            return self._new_ease_table(self.ease, fold_number, _BLEND_EFFORT)
        # A large catalogue is solved in groups at any effort, so a trial's table is good enough.
        table = self._best_ease.fitted(self.ease, fold_number)
        if table is None:
            table = self._new_ease_table(self.ease, fold_number, _TRIAL_EFFORT)
        return table

    def _new_covisitation_table(self, params: CovisitationParams, fold_number: int) -> CSR:
        return covisitation_table(self._folds[fold_number].log, params, self._workspace, self._pause)

    def _new_ease_table(self, params: EaseParams, fold_number: int, effort: float) -> CSR:
        log = self._folds[fold_number].log
        member = self._members_of(fold_number)[0]
        covisitation = partial(self._chosen_covisitation_table, fold_number)
        return ease_table(log, params, member, covisitation, self._workspace, self._pause, effort)
