"""How well a model predicts more words of the documents that it was trained on."""

import math

import numpy as np

from plsa_cli.arrays import Array
from plsa_cli.corpus.corpus import Counts
from plsa_cli.corpus.inverted import indexed
from plsa_cli.corpus.sparse import Sparse
from plsa_cli.em.step import cell_dots
from plsa_cli.evaluate.split import split_tokens
from plsa_cli.workspace import Workspace


def perplexity_of(probabilities: Array, weights: Array) -> float:
    """exp(-mean log p), each probability counted by its weight."""
    return math.exp(-np.average(np.log(probabilities, dtype=np.float64), weights=weights))


def perplexity(held_out: Sparse, p_z_given_d: Array, p_w_given_z: Array) -> float:
    """Of p(w|d) over the tokens of `held_out`, from padded matrices."""
    return perplexity_of(cell_dots(held_out, p_z_given_d, p_w_given_z), held_out.cells()[2])


def unigram_perplexity(held_out: Sparse, trained_totals: Array) -> float:
    """The same for a model that gives every document the word frequencies of the whole corpus."""
    _, words, weights = held_out.cells()
    return perplexity_of(trained_totals[words] / trained_totals.sum(), weights)


def token_size(rows: Sparse) -> float:
    """What counts as one occurrence: 1 for counts, and a typical small weight for anything else."""
    weights = rows.weights[:: max(1, len(rows.weights) // 100_000)]
    return float(np.quantile(weights[weights > 0], 0.25, method="lower")) if weights.any() else 1.0


def held_out_halves(rows: Sparse, share: float, seed: int, workspace: Workspace) -> tuple[Counts, Sparse]:
    """Counts to train on, and held-out tokens of the words that those still have."""
    train, held_out = split_tokens(rows, share, seed, workspace, token_size(rows))
    return indexed(train, workspace), held_out.where((train.column_totals() > 0)[held_out.columns[:]])
