"""Learning the blend's weights from the held-out interactions of a log."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.optimize import minimize

from plsa_cli.corpus.csr import CSR
from plsa_cli.evaluate.ranking import gains_of, ndcg
from plsa_cli.model import Member, RerankerParams
from plsa_cli.recommend.item_tables import Pause
from plsa_cli.recommend.reranker import (
    CANDIDATES,
    INPUTS,
    Candidates,
    Pairs,
    Sources,
    even_weights,
    feature_names,
    log_sum_exp,
)
from plsa_cli.recommend.users import SPARSE_USERS
from plsa_cli.runtime.arrays import Array, Ranking, best_of, blocks, offsets_of, ranks
from plsa_cli.runtime.workspace import Workspace
from plsa_cli.tuning.folds import TOP, Fold

# Users x items that are scored at a time, and the memory for each.
_BLOCK_SCORES, _BYTES_PER_SCORE = 1 << 20, 40
# Beyond this many of a user's candidates, one miss in `_THINNING` stands for the others while fitting.
_LEADING, _THINNING, _MOST_OWN = 40, 4, 300
# Pulls the weights toward the even ones, which is all that a small log can support.
_RIDGE = 2.0
# One period is also unlike the next, so there the pull is stronger.
_TIMED_RIDGE = 20.0
_MOST_STEPS, _FEWEST_TO_DROP = 15, 2000


class Examples(NamedTuple):
    """Some users' candidates, each a row (the user's position) and an item, and their held-out items."""

    pairs: Pairs
    rows: Array
    items: Array
    held_out: CSR

    def gains(self) -> Array:
        """Each candidate's held-out weight, or 0."""
        return gains_of(Ranking(self.rows, self.items, self.items), self.held_out)


def examples_of(
    fold: Fold, sources: Sources, members: list[Member], space: Workspace
) -> Iterable[tuple[Examples, Examples | None]]:
    """For some users at a time: their candidates and, if the split is in time, the items that they have."""
    batch = fold.batch(members).for_scoring(len(fold.users), sources.can_be_sparse)

    def of_block(block: slice) -> tuple[Examples, Examples | None]:
        candidates, span = (
            Candidates(sources, fold.demand, batch, fold.users[block]),
            (block.start, block.stop),
        )
        rows, items = (own.astype(np.int32) for own in candidates.best[:2])
        new = Examples(candidates.pairs(rows, items), rows, items, fold.held_out.part(*span))
        if fold.repeats is None:
            return new, None
        return new, Examples(candidates.repeats(), *candidates.seen, fold.repeats.part(*span))

    parts = blocks(
        len(fold.users),
        _BLOCK_SCORES // SPARSE_USERS if batch.is_sparse else max(batch.n_items, 4 * CANDIDATES),
        _BLOCK_SCORES,
    )
    return space.threads.map(of_block, parts, _BLOCK_SCORES * _BYTES_PER_SCORE)


def learned_reranker(
    inputs: dict[str, list[str]], parts: list[Examples], workspace: Workspace, pause: Pause
) -> tuple[RerankerParams, float]:
    """The reranker and its held-out NDCG, given each scorer's `inputs`. A useless scorer is left out."""
    used, targets, offsets = zip(*map(_training_rows, parts), strict=True)
    firsts = offsets_of(np.array([len(part.held_out) for part in parts]))
    rows = np.concatenate(
        [part.rows[own] + first for part, own, first in zip(parts, used, firsts, strict=False)]
    )
    gains, bounds = np.concatenate(targets), offsets_of(np.array(list(map(len, used))))
    is_timed = parts[0].pairs.trends is not None
    if not gains.any():
        return RerankerParams(list(inputs)), 0.0
    user_means = (
        np.concatenate([part.pairs.users for part in parts]).mean(axis=0, dtype=float).astype(np.float32)
    )
    n_judged = sum(np.count_nonzero(part.held_out.lengths()) for part in parts)
    owners = [name for name in inputs for _ in inputs[name]]

    def learn(kept: list[str], known: dict[str, float] | None = None) -> tuple[RerankerParams, float, float]:
        """Also gives Akaike's criterion in nats: the loss, plus what the weights would gain by chance."""
        names = [name for scorer in kept for name in inputs[scorer]]

        def features_of(pairs: Pairs) -> Array:
            return pairs._replace(inputs=pairs.inputs[:, np.isin(owners, kept)]).features(user_means)

        def total_ndcg(part: Examples) -> float:
            batches = (part.pairs.take(some) for some in blocks(len(part.rows), size=1 << 12))
            logits = np.concatenate([features_of(pairs) @ weights.astype(np.float32) for pairs in batches])
            return ndcg(best_of(Ranking(part.rows, part.items, logits), TOP), part.held_out, TOP).sum()

        features = workspace.zeros(
            (len(rows), len(even := even_weights(names, is_timed))), np.float32, hot=True
        )

        def fill(place: int) -> None:
            own, out = used[place], features[bounds[place] :]
            for some in blocks(len(own), size=1 << 12):
                out[some] = features_of(parts[place].pairs.take(own[some]))

        list(workspace.threads.map(fill, range(len(parts))))
        ridge, guess = (
            _TIMED_RIDGE if is_timed else _RIDGE,
            np.array([known[name] for name in feature_names(names, is_timed)]) if known else None,
        )
        weights, loss = softmax_regression(
            features, rows, gains, np.concatenate(offsets), even, pause, ridge, guess, workspace.threads.map
        )
        score = float(
            sum(workspace.threads.map(total_ndcg, (part for part in parts if len(part.rows)))) / n_judged
        )
        named = dict(zip(feature_names(names, is_timed), weights.tolist(), strict=True))
        cost = loss + len(weights) * (gains @ gains) / gains.sum()
        return RerankerParams(kept, named, *user_means.tolist()), score, cost

    best = learn(list(inputs))
    # The last weeks of a small log are too few to show that a scorer is useless.
    for name in inputs if not is_timed or n_judged >= _FEWEST_TO_DROP else ():
        if rest := [other for other in best[0].scorers if other != name]:
            _, score, cost = rival = learn(rest, best[0].weights)
            best = rival if score >= best[1] or cost <= best[2] else best
    return best[:2]


def with_repeats(
    params: RerankerParams, parts: list[tuple[Examples, Examples]], pause: Pause
) -> RerankerParams:
    """Learn the odds of each item that a user has against all their candidates together."""
    owners = [name for name in INPUTS for _ in INPUTS[name]]
    names = [own for name in params.scorers for own in INPUTS[name]]
    means, fields, first = np.array([params.mean_activity, params.mean_mainstream], np.float32), [], 0
    for new, own in parts:
        n, gains = len(own.held_out), own.gains()
        ideals = _ideals(own.held_out.lengths() + new.held_out.lengths())
        # Of a user who has very many items, some stand for the rest.
        steps = np.where(gains > 0, 1, 1 + np.bincount(own.rows, minlength=n)[own.rows] // _MOST_OWN)
        pairs = own.pairs.take(used := np.flatnonzero(ranks(own.rows) % steps == 0))
        features = pairs._replace(inputs=pairs.inputs[:, np.isin(owners, params.scorers)]).features(means)
        order = np.argsort(rows := np.append(own.rows[used], np.arange(n)), kind="stable")
        targets = np.append(gains[used], np.bincount(new.rows, new.gains(), n)) / ideals[rows]
        offsets = np.log(np.append(steps[used], np.ones(n)))
        fields.append(
            [field[order] for field in (np.pad(features, ((0, n), (0, 0))), rows + first, targets, offsets)]
        )
        first += n
    features, rows, targets, offsets = map(np.concatenate, zip(*fields, strict=True))
    weights, _ = softmax_regression(
        features, rows, targets, offsets, even_weights(names, True, True), pause, _TIMED_RIDGE
    )
    return params._replace(
        repeat_weights=dict(zip(feature_names(names, True, True), weights.tolist(), strict=True))
    )


def softmax_regression(
    features: Array,
    rows: Array,
    targets: Array,
    offsets: Array,
    even: Array,
    pause: Pause,
    ridge: float = _RIDGE,
    guess: Array | None = None,
    each: Callable[..., Iterable[Array]] = map,
) -> tuple[Array, float]:
    """The weights that minimise -sum(targets x log softmax(features @ weights + offsets)), and that loss.

    `features` is candidates x features, and the candidates with the same entry in `rows` share a softmax. A
    ridge pulls the weights toward `even`, where the search starts unless there is a `guess`.
    `features` is overwritten.
    """
    sizes, row_targets = np.bincount(rows), np.bincount(rows, targets)

    def row_sums(factors: Array) -> Array:
        by_row = sparse.csr_array((factors.astype(np.float32), np.arange(len(rows)), offsets_of(sizes)))
        return by_row @ features

    # Centring within a row changes no softmax, and with the scaling it lets float32 do the sums.
    centres = row_sums(1 / sizes[rows])
    for part in blocks(*features.shape):
        features[part] -= centres[rows[part]]
    scales = np.sqrt(np.einsum("ij,ij->j", features, features) / len(rows) + np.float32(1e-4))
    features /= scales
    start = even * scales

    def log_chances(weights: Array) -> Array:
        logits = features @ weights.astype(np.float32) + offsets
        return logits - log_sum_exp(logits, rows, len(sizes))[rows]

    def loss(weights: Array) -> tuple[float, Array]:
        pause()
        logs, change = log_chances(weights), weights - start
        gradient = (np.exp(logs) * row_targets[rows] - targets).astype(np.float32) @ features
        return ridge * change @ change - targets @ logs, gradient + 2 * ridge * change

    def curvature(weights: Array) -> Array:
        chances = np.exp(log_chances(weights))
        means, roots = row_sums(chances), np.sqrt(chances * row_targets[rows], dtype=np.float32)[:, None]

        def of_part(part: slice) -> Array:
            spread = (features[part] - means[rows[part]]) * roots[part]
            return spread.T @ spread

        return sum(
            each(of_part, blocks(len(features), len(weights), 1 << 18)), 2 * ridge * np.eye(len(weights))
        )

    options = {"maxiter": _MOST_STEPS, "gtol": 1e-4 * targets.sum()}
    found = minimize(
        loss,
        start if guess is None else guess * scales,
        jac=True,
        hess=curvature,
        method="trust-exact",
        options=options,
    )
    return found.x / scales, float(found.fun)


def _training_rows(examples: Examples) -> tuple[Array, Array, Array]:
    """The candidates to fit on, and for each its target and the log of how many it stands for."""
    rows, place = examples.rows, ranks(examples.rows)
    gains = examples.gains()
    ideals = _ideals(examples.held_out.lengths())
    is_thinned = (place >= _LEADING) & (gains == 0)
    used = np.flatnonzero((np.bincount(rows, gains) > 0)[rows] & (~is_thinned | (place % _THINNING == 0)))
    return used, (gains / ideals[rows])[used], is_thinned[used] * np.log(_THINNING)


def _ideals(n_held_out: Array) -> Array:
    """What a hit is divided by. As in NDCG, a user with many held-out items gains less from each."""
    return np.cumsum(1 / np.log2(np.arange(TOP) + 2))[np.clip(n_held_out, 1, TOP) - 1]
