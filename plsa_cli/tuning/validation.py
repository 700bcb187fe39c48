"""Held-out interactions of a log: the NDCG of a scorer on them, and the reranker that they teach."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.optimize import minimize

from plsa_cli.corpus.corpus import Corpus
from plsa_cli.corpus.csr import CSR
from plsa_cli.evaluate.ranking import gains_of, ndcg
from plsa_cli.evaluate.splits import held_pairs
from plsa_cli.model import Member, RerankerParams
from plsa_cli.recommend.item_tables import Interactions, Pause, positive_interactions
from plsa_cli.recommend.recommender import Recommender
from plsa_cli.recommend.reranker import (
    CANDIDATES,
    Candidates,
    Pairs,
    Sources,
    even_weights,
    feature_names,
    log_sum_exp,
)
from plsa_cli.recommend.scorers import Scorer
from plsa_cli.recommend.users import UserBatch
from plsa_cli.runtime.arrays import Array, Ranking, best_of, blocks, concatenated, offsets_of, ranks
from plsa_cli.runtime.workspace import Workspace

TOP = 20
HELD_OUT_PAIRS = 0.2
_SEARCH_NNZ = 2_000_000
# A small log is split several times, up to this many non-zeros in all, so that choices do not follow noise.
_FOLDED_NNZ, _MOST_FOLDS = 250_000, 3
# How many users have items held out, over all folds.
_MOST_USERS, _FEWEST_USERS = 6000, 200
# Users x items that are scored to learn the blend, and in one trial.
_BLEND_SCORES, _TRIAL_SCORES = 250_000_000, 100_000_000
# Those that are scored at a time, and the memory for each.
_BLOCK_SCORES, _BYTES_PER_SCORE = 1 << 20, 40
# Beyond this many of a user's candidates, one miss in `_THINNING` stands for the others while fitting.
_LEADING, _THINNING = 40, 4
# Pulls the weights toward the even ones, which is all that a small log can support.
_RIDGE = 2.0
_MOST_STEPS = 15


class Fold(NamedTuple):
    """One split of a log. `held_out` has a row for each of `users`, and `log` has all that is left."""

    log: Interactions
    users: Array
    held_out: CSR
    # The items' degrees, on the scale of the whole log.
    frequencies: Array

    def batch(self, members: list[Member]) -> UserBatch:
        return UserBatch(self.log.rows, self.log.rows.n_columns, members)

    def ndcg(self, scorer: Scorer, members: list[Member], workspace: Workspace) -> float:
        """The mean NDCG of `scorer` on the held-out items, of as many users as a trial can afford."""
        n = min(len(self.users), max(_TRIAL_SCORES // self.log.rows.n_columns, _FEWEST_USERS))
        rankings = Recommender(scorer, scorer).rank(self.batch(members), self.users[:n], TOP, workspace)
        return float(ndcg(concatenated(list(rankings)), self.held_out.part(0, n), TOP).mean())


def folds_of(corpus: Corpus, seed: int, workspace: Workspace, pause: Pause) -> list[Fold]:
    log = positive_interactions(corpus, workspace, _SEARCH_NNZ)
    n_folds = int(np.clip(_FOLDED_NNZ // max(log.rows.nnz, 1), 1, _MOST_FOLDS))
    most = min(_MOST_USERS, _BLEND_SCORES // corpus.n_words)
    generator = np.random.default_rng([seed, 8])
    owners, total = log.rows.coo()[0], corpus.frequencies[: corpus.n_words].sum()
    folds = []
    for _ in range(n_folds):
        held = held_pairs(log.rows, HELD_OUT_PAIRS, generator)
        users = generator.permutation(np.unique(owners[held]))[: max(most, _FEWEST_USERS) // n_folds]
        held &= np.isin(owners, users)
        rest = log.where(~held)
        frequencies = rest.item_degrees * np.float32(total / max(rest.rows.nnz, 1))
        folds.append(Fold(rest, users, log.rows.where(held).take(users).binary(), frequencies))
        pause()
    return folds


class Examples(NamedTuple):
    """Some users' candidates, each a row (the user's position) and an item, and their held-out items."""

    pairs: Pairs
    rows: Array
    items: Array
    held_out: CSR


def examples_of(fold: Fold, sources: Sources, members: list[Member], space: Workspace) -> Iterable[Examples]:
    batch = fold.batch(members)

    def of_block(block: slice) -> Examples:
        candidates = Candidates(sources, fold.frequencies, batch, fold.users[block])
        rows, items, _ = candidates.best
        held_out = fold.held_out.part(block.start, block.stop)
        return Examples(
            candidates.pairs(rows, items), rows.astype(np.int32), items.astype(np.int32), held_out
        )

    parts = blocks(len(fold.users), max(batch.n_items, 4 * CANDIDATES), _BLOCK_SCORES)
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
    if not gains.any():
        return RerankerParams(list(inputs)), 0.0
    user_means = (
        np.concatenate([part.pairs.users for part in parts]).mean(axis=0, dtype=float).astype(np.float32)
    )
    owners = [name for name in inputs for _ in inputs[name]]

    def learn(kept: list[str]) -> tuple[RerankerParams, float, float]:
        """Also gives Akaike's criterion in nats: the loss, plus what the weights would gain by chance."""
        names = [name for scorer in kept for name in inputs[scorer]]

        def features_of(pairs: Pairs) -> Array:
            return pairs._replace(inputs=pairs.inputs[:, np.isin(owners, kept)]).features(user_means)

        def total_ndcg(part: Examples) -> float:
            batches = (part.pairs.take(some) for some in blocks(len(part.rows), size=1 << 12))
            logits = np.concatenate([features_of(pairs) @ weights.astype(np.float32) for pairs in batches])
            return ndcg(best_of(Ranking(part.rows, part.items, logits), TOP), part.held_out, TOP).sum()

        features = workspace.zeros((len(rows), len(even := even_weights(names))), np.float32, hot=True)
        for part, own, first in zip(parts, used, bounds, strict=False):
            for some in blocks(len(own), size=1 << 12):
                features[first + some.start : first + some.stop] = features_of(part.pairs.take(own[some]))
        weights, loss = softmax_regression(features, rows, gains, np.concatenate(offsets), even, pause)
        score = float(sum(total_ndcg(part) for part in parts if len(part.rows)) / firsts[-1])
        named = dict(zip(feature_names(names), weights.tolist(), strict=True))
        cost = loss + len(weights) * (gains @ gains) / gains.sum()
        return RerankerParams(kept, named, *user_means.tolist()), score, cost

    best = learn(list(inputs))
    for name in inputs:
        if rest := [other for other in best[0].scorers if other != name]:
            _, score, cost = rival = learn(rest)
            best = rival if score >= best[1] or cost <= best[2] else best
    return best[:2]


def softmax_regression(
    features: Array, rows: Array, targets: Array, offsets: Array, even: Array, pause: Pause
) -> tuple[Array, float]:
    """The weights that minimise -sum(targets x log softmax(features @ weights + offsets)), and that loss.

    `features` is candidates x features, and the candidates with the same entry in `rows` share a softmax. A
    ridge pulls the weights toward `even`. `features` is overwritten.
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
        return _RIDGE * change @ change - targets @ logs, gradient + 2 * _RIDGE * change

    def curvature(weights: Array) -> Array:
        chances = np.exp(log_chances(weights))
        means, roots = row_sums(chances), np.sqrt(chances * row_targets[rows], dtype=np.float32)[:, None]
        total = 2 * _RIDGE * np.eye(len(weights))
        for part in blocks(len(features), len(weights), 1 << 18):
            spread = (features[part] - means[rows[part]]) * roots[part]
            total += spread.T @ spread
        return total

    options = {"maxiter": _MOST_STEPS, "gtol": 1e-4 * targets.sum()}
    found = minimize(loss, start, jac=True, hess=curvature, method="trust-exact", options=options)
    return found.x / scales, float(found.fun)


def _training_rows(examples: Examples) -> tuple[Array, Array, Array]:
    """The candidates to fit on, and for each its target and the log of how many it stands for."""
    rows, place = examples.rows, ranks(examples.rows)
    gains = gains_of(Ranking(rows, examples.items, examples.items), examples.held_out)
    # A hit counts as it does in NDCG, where a user with many held-out items gains less from each.
    ideals = np.cumsum(1 / np.log2(np.arange(TOP) + 2))[np.minimum(examples.held_out.lengths(), TOP) - 1]
    is_thinned = (place >= _LEADING) & (gains == 0)
    used = np.flatnonzero((np.bincount(rows, gains) > 0)[rows] & (~is_thinned | (place % _THINNING == 0)))
    return used, (gains / ideals[rows])[used], is_thinned[used] * np.log(_THINNING)
