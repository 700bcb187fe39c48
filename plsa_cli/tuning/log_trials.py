"""What the searches on an event log share: the folds, a trial's cost, and the reuse of the best one's work.

An event log records which users took which items. A fold is one split of it into training and held-out pairs,
either at random or in time. A trial fits one set of parameters to every fold, and scores it by NDCG.
"""

from collections.abc import Callable
from typing import Generic, TypeVar

import numpy as np

from plsa_cli.corpus.corpus import Corpus
from plsa_cli.em.session import Session
from plsa_cli.model.choices import TrialResult
from plsa_cli.tuning.folds import Fold, format_ndcg
from plsa_cli.tuning.search import Params, Search
from plsa_cli.tuning.time_decay import CLEAR_GAIN

Fitted = TypeVar("Fitted")

# An ensemble does best at a higher beta, the tempering of EM, than one model. So a trial fits from several
# seeds, while the non-zeros of all its fits stay within this number.
_TRIAL_NNZ = 500_000
_MOST_SEEDS = 3


class LogTrials:
    """The folds of a log, and how trials are run on them."""

    def __init__(self, corpus: Corpus, folds: list[Fold], session: Session) -> None:
        self.corpus = corpus
        self.folds = folds
        self.session = session
        nnz_of_folds = sum(fold.log.rows.nnz for fold in folds)
        self.n_seeds = int(np.clip(_TRIAL_NNZ // max(nnz_of_folds, 1), 1, _MOST_SEEDS))

    @property
    def is_split_in_time(self) -> bool:
        """Whether the log's last period is held out. Only such a fold has the events of a `past`."""
        return self.folds[0].past is not None

    @property
    def are_costly(self) -> bool:
        """Whether the log is so large that a trial can afford only one seed."""
        return self.n_seeds == 1

    def new_search(self, name: str, measure: Callable[[Params], TrialResult]) -> Search[Params]:
        """A search for the highest NDCG. On a split in time, which is noisier, a step must gain more."""
        if self.is_split_in_time:
            return Search(name, self.session, measure, format_ndcg, least_gain=CLEAR_GAIN)
        return Search(name, self.session, measure, format_ndcg)


class BestTrial(Generic[Params, Fitted]):
    """Keeps what a search's best trial has fitted to each fold, so that later steps need not fit it again."""

    def __init__(self) -> None:
        self._params: Params | None = None
        self._by_fold: list[Fitted] = []

    def offer(self, search: Search[Params], params: Params, score: float, by_fold: list[Fitted]) -> None:
        """Keep the work of the trial that is now running, if its `score` beats all earlier ones."""
        if all(score > result.score for result in search.tried.values()):
            self._params = params
            self._by_fold = by_fold

    def fitted(self, params: Params, fold_number: int) -> Fitted | None:
        """What was fitted to that fold, or None unless the trial that was kept had these `params`."""
        return self._by_fold[fold_number] if params == self._params else None
