"""Learning the blend on held-out interactions, and leaving out the signals that earn nothing."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from plsa_cli.arrays import Array, blocks, starts_of
from plsa_cli.corpus.inverted import joined
from plsa_cli.corpus.sparse import Sparse
from plsa_cli.evaluate.ranking_metrics import gains_of, ndcg
from plsa_cli.model import Member
from plsa_cli.ranking import Ranking, best_of
from plsa_cli.recommend.audience import Signal
from plsa_cli.recommend.blend import Evidence, Survey, even_weights
from plsa_cli.recommend.learning import fitted_weights
from plsa_cli.training.log_folds import TOP, Fold
from plsa_cli.workspace import Workspace

# A signal stays if the held-out NDCG falls by more than this share without it.
_EARNS = 0.002


@dataclass(frozen=True)
class Examples:
    """The candidates of some users, and those users' held-out items."""

    evidence: Evidence
    rows: Array
    items: Array
    held_out: Sparse


def examples_of(
    fold: Fold, signals: list[Signal], members: list[Member], workspace: Workspace
) -> Iterable[Examples]:
    audience = fold.audience(members)

    def of_block(block: slice) -> Examples:
        survey = Survey(signals, fold.frequencies, audience, fold.users[block])
        rows, items = survey.candidates.rows, survey.candidates.ids
        return Examples(
            survey.evidence(rows, items), rows, items, fold.held_out.part(block.start, block.stop)
        )

    return workspace.threads.map(of_block, blocks(len(fold.users), audience.n_items, 1 << 21))


def learned_blend(
    names: list[str], parts: list[Examples], workspace: Workspace, pause: Callable[[], None]
) -> dict[str, Any]:
    """What `Blend` takes, with its held-out NDCG, as JSON."""
    examples = _joined(parts, workspace)
    gains = gains_of(Ranking(examples.rows, examples.items, examples.items), examples.held_out)
    # A hit counts as it does in NDCG, where a user with many held-out items gains less from each.
    ideals = np.cumsum(1 / np.log2(np.arange(TOP) + 2))[np.minimum(examples.held_out.lengths(), TOP) - 1]
    targets, habits = gains / ideals[examples.rows], examples.evidence.habits.mean(axis=0)

    def learn(kept: list[str]) -> dict[str, Any]:
        strengths = examples.evidence.strengths[:, [names.index(name) for name in kept]]
        features = replace(examples.evidence, strengths=strengths).features(habits)
        weights = fitted_weights(features, examples.rows, targets, even_weights(len(kept)), pause)
        ranking = best_of(Ranking(examples.rows, examples.items, features @ weights.astype(np.float32)), TOP)
        score = float(ndcg(ranking, examples.held_out, TOP).mean())
        return {"signals": kept, "weights": weights.tolist(), "habits": habits.tolist(), "ndcg": score}

    best = learn(names)
    bar = best["ndcg"] * (1 - _EARNS)
    while len(kept := best["signals"]) > 1:
        fewer = (learn([name for name in kept if name != dropped]) for dropped in kept)
        if (rival := max(fewer, key=lambda blend: blend["ndcg"]))["ndcg"] < bar:
            break
        best = rival
    return best


def _joined(parts: list[Examples], workspace: Workspace) -> Examples:
    firsts = starts_of(np.array([len(part.held_out) for part in parts]))
    columns = zip(*(vars(part.evidence).values() for part in parts), strict=True)
    return Examples(
        Evidence(*map(np.concatenate, columns)),
        np.concatenate([part.rows + first for part, first in zip(parts, firsts, strict=False)]),
        np.concatenate([part.items for part in parts]),
        joined((part.held_out for part in parts), parts[0].held_out.n_columns, workspace),
    )
