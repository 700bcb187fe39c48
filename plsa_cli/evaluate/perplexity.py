"""How well a model predicts more words of the documents that it was trained on."""

import math

import numpy as np

from plsa_cli.arrays import Array
from plsa_cli.corpus.corpus import Counts
from plsa_cli.corpus.inverted import indexed
from plsa_cli.corpus.sparse import Sparse
from plsa_cli.em.step import log_likelihood
from plsa_cli.evaluate.split import split_tokens
from plsa_cli.threads import Threads
from plsa_cli.workspace import Workspace


def perplexity(held_out: Sparse, p_z_given_d: Array, p_w_given_z: Array, threads: Threads) -> float:
    """exp(-mean log p(w|d)) over the tokens of `held_out`, from padded matrices."""
    return 10 ** (-log_likelihood(held_out, p_z_given_d, p_w_given_z, threads) / held_out.row_totals().sum())


def unigram_perplexity(held_out: Sparse, trained_totals: Array) -> float:
    """The same for a model that gives every document the word frequencies of the whole corpus."""
    totals = held_out.column_totals()
    used = totals > 0
    return math.exp(-(totals[used] @ np.log(trained_totals[used] / trained_totals.sum())) / totals.sum())


def token_size(rows: Sparse) -> float:
    """What counts as one occurrence: 1 for counts, and a typical small weight for anything else."""
    weights = rows.weights[:: max(1, len(rows.weights) // 100_000)]
    return float(np.quantile(weights[weights > 0], 0.25, method="lower")) if weights.any() else 1.0


def held_out_halves(rows: Sparse, share: float, seed: int, workspace: Workspace) -> tuple[Counts, Sparse]:
    """Counts to train on, and held-out tokens of the words that those still have."""
    train, held_out = split_tokens(rows, share, seed, workspace, token_size(rows))
    return indexed(train, workspace), held_out.where((train.column_totals() > 0)[held_out.columns[:]])
