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
from plsa_cli.ranking import Ranking, best_of, places
from plsa_cli.recommend.blend import Evidence, Ingredients, Survey, even_weights
from plsa_cli.recommend.learning import fitted_weights
from plsa_cli.training.log_folds import TOP, Fold
from plsa_cli.workspace import Workspace

# Beyond this many of a user's candidates, one miss in `_THINNING` stands for the others while fitting.
_LEADING, _THINNING = 40, 4


@dataclass(frozen=True)
class Examples:
    """The candidates of some users, and those users' held-out items."""

    evidence: Evidence
    rows: Array
    items: Array
    held_out: Sparse


def examples_of(
    fold: Fold, ingredients: Ingredients, members: list[Member], workspace: Workspace
) -> Iterable[Examples]:
    audience = fold.audience(members)

    def of_block(block: slice) -> Examples:
        survey = Survey(ingredients, fold.frequencies, audience, fold.users[block])
        rows, items = survey.candidates.rows, survey.candidates.ids
        return Examples(
            survey.evidence(rows, items), rows, items, fold.held_out.part(block.start, block.stop)
        )

    return workspace.threads.map(of_block, blocks(len(fold.users), audience.n_items, 1 << 21))


@dataclass(frozen=True)
class _Fit:
    signals: list[str]
    weights: Array
    ndcg: float
    # Akaike's criterion in nats: the loss, plus what its weights would gain by chance.
    cost: float

    def is_no_worse_than(self, fuller: "_Fit") -> bool:
        return self.ndcg >= fuller.ndcg or self.cost <= fuller.cost


def learned_blend(
    signals: dict[str, int], parts: list[Examples], workspace: Workspace, pause: Callable[[], None]
) -> dict[str, Any]:
    """What `Blend` takes, with its held-out NDCG, as JSON. `signals` has each one's number of ingredients."""
    examples = _joined(parts, workspace)
    rows, evidence = examples.rows, examples.evidence
    used, targets, offsets = _lessons(examples)
    habits, owners = evidence.habits.mean(axis=0), np.repeat(list(signals), list(signals.values()))

    def learn(kept: list[str]) -> _Fit:
        own = replace(evidence, strengths=evidence.strengths[:, np.isin(owners, kept)])
        even = even_weights(own.strengths.shape[1])
        weights, loss = fitted_weights(
            own.take(used).features(habits), rows[used], targets, offsets, even, pause
        )
        pieces = (own.take(part).features(habits) for part in blocks(len(rows), size=1 << 12))
        logits = np.concatenate([features @ weights.astype(np.float32) for features in pieces])
        score = ndcg(best_of(Ranking(rows, examples.items, logits), TOP), examples.held_out, TOP).mean()
        return _Fit(kept, weights, float(score), loss + len(weights) * (targets @ targets) / targets.sum())

    if not targets.any():
        return {"signals": list(signals), "ndcg": 0.0}
    best = learn(list(signals))
    for name in signals:
        if rest := [other for other in best.signals if other != name]:
            best = rival if (rival := learn(rest)).is_no_worse_than(best) else best
    return {
        "signals": best.signals,
        "weights": best.weights.tolist(),
        "habits": habits.tolist(),
        "ndcg": best.ndcg,
    }


def _lessons(examples: Examples) -> tuple[Array, Array, Array]:
    """The candidates to fit, what each counts as a hit, and the log of how many each stands for."""
    rows, place = examples.rows, places(examples.rows)
    gains = gains_of(Ranking(rows, examples.items, examples.items), examples.held_out)
    # A hit counts as it does in NDCG, where a user with many held-out items gains less from each.
    ideals = np.cumsum(1 / np.log2(np.arange(TOP) + 2))[np.minimum(examples.held_out.lengths(), TOP) - 1]
    is_thinned = (place >= _LEADING) & (gains == 0)
    used = np.flatnonzero((np.bincount(rows, gains) > 0)[rows] & (~is_thinned | (place % _THINNING == 0)))
    return used, (gains / ideals[rows])[used], is_thinned[used] * np.log(_THINNING)


def _joined(parts: list[Examples], workspace: Workspace) -> Examples:
    firsts = starts_of(np.array([len(part.held_out) for part in parts]))
    columns = zip(*(vars(part.evidence).values() for part in parts), strict=True)
    return Examples(
        Evidence(*map(np.concatenate, columns)),
        np.concatenate([part.rows + first for part, first in zip(parts, firsts, strict=False)]),
        np.concatenate([part.items for part in parts]),
        joined((part.held_out for part in parts), parts[0].held_out.n_columns, workspace),
    )
