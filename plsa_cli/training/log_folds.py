"""Held-out interactions of a log, and the NDCG of a signal on them."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from plsa_cli.arrays import Array
from plsa_cli.corpus.corpus import Corpus
from plsa_cli.corpus.sparse import Sparse
from plsa_cli.evaluate.ranking_metrics import ndcg
from plsa_cli.evaluate.split import held_pairs
from plsa_cli.model import Member
from plsa_cli.ranking import joined_rankings
from plsa_cli.recommend.audience import Audience, Signal, ones
from plsa_cli.recommend.interactions import Interactions, taken_in
from plsa_cli.recommend.serving import Recommender
from plsa_cli.workspace import OVERHEAD, Workspace

TOP = 20
HELD_OUT = 0.2
_SEARCH_CELLS = 2_000_000
# A small log is split several times, up to this many cells in all, so that choices do not follow noise.
_FOLDED_CELLS, _MOST_FOLDS = 250_000, 3
# How many users give up items, in all, and what the blend then holds for each.
_MOST_USERS, _FEWEST_USERS, _BYTES_PER_USER = 6000, 200, 200_000
# Users x items that are scored to learn the blend, and in one trial.
_BLEND_SCORES, _TRIAL_SCORES = 250_000_000, 100_000_000


@dataclass(frozen=True)
class Fold:
    """`held_out` has a row for each of `users`, and `log` has everything else."""

    log: Interactions
    users: Array
    held_out: Sparse
    # The items' degrees, on the scale of the whole log.
    frequencies: Array

    def audience(self, members: list[Member]) -> Audience:
        return Audience(self.log.rows, self.log.rows.n_columns, members)

    def ndcg(self, signal: Signal, members: list[Member], workspace: Workspace) -> float:
        n = min(len(self.users), max(_TRIAL_SCORES // self.log.rows.n_columns, _FEWEST_USERS))
        rankings = Recommender(signal, signal).rank(self.audience(members), self.users[:n], TOP, workspace)
        return float(ndcg(joined_rankings(list(rankings)), self.held_out.part(0, n), TOP).mean())


def folds_of(corpus: Corpus, seed: int, workspace: Workspace, pause: Callable[[], None]) -> list[Fold]:
    log = taken_in(corpus, workspace, _SEARCH_CELLS)
    n_folds = int(np.clip(_FOLDED_CELLS // max(log.rows.n_cells, 1), 1, _MOST_FOLDS))
    most = min(_MOST_USERS, _BLEND_SCORES // corpus.n_words, (workspace.memory - OVERHEAD) // _BYTES_PER_USER)
    generator = np.random.default_rng([seed, 8])
    owners, total = log.rows.cells()[0], corpus.frequencies[: corpus.n_words].sum()
    folds = []
    for _ in range(n_folds):
        held = held_pairs(log.rows, HELD_OUT, generator)
        users = generator.permutation(np.unique(owners[held]))[: max(most, _FEWEST_USERS) // n_folds]
        held &= np.isin(owners, users)
        rest = log.where(~held)
        frequencies = rest.item_degrees * np.float32(total / max(rest.rows.n_cells, 1))
        folds.append(Fold(rest, users, ones(log.rows.where(held).take(users)), frequencies))
        pause()
    return folds
