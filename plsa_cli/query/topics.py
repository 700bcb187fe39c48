"""What the topics are made of."""

import numpy as np

from plsa_cli.arrays import Array, Rows, blocks
from plsa_cli.model import Member, Model
from plsa_cli.ranking import Ranking, best_of, joined_rankings, top_k

# Sievert and Shirley's relevance is w log p(w|z) + (1 - w) log(p(w|z) / p(w)); they found 0.6 to read best.
DISTINCTIVE = 0.6


def top_words(member: Member, n: int, relevance: float = 1.0) -> Array:
    """Word ids, topics x `n` (or all words, if fewer), best first. At a `relevance` of 1, by p(w|z)."""
    if relevance == 1:
        return top_rows(member.p_w_given_z, n)
    p_w = member.p_w_given_z[:] @ member.p_z[:].astype(np.float32)
    return top_rows(member.p_w_given_z, n, p_w ** np.float32(relevance - 1))


def strongest_documents(model: Model, n: int) -> Array:
    """Document ids, topics x `n` (or all, if fewer). A very short document is trusted a little less."""
    sizes = model.corpus.counts.rows.view(0, model.corpus.n_documents).lengths()
    return top_rows(model.main.p_z_given_d, n, (sizes / (sizes + np.median(sizes) / 4)).astype(np.float32))


def top_rows(matrix: Rows, n: int, factors: Array | None = None) -> Array:
    """For each column, its `n` largest rows, each row first multiplied by its factor."""
    n_rows, n_columns = matrix.shape
    best, bars = [], None
    for rows in blocks(n_rows, size=max(n, 2048)):
        scores = matrix[rows] if factors is None else matrix[rows] * factors[rows, None]
        if bars is None:
            best.append(top_k(np.ascontiguousarray(scores.T), n))
            bars = best[0].scores.reshape(n_columns, -1)[:, -1]
        else:
            # Frequent words come first, so few of the later ones pass the first block's bars.
            ids, columns = np.divmod(np.flatnonzero(scores > bars), n_columns)
            best.append(Ranking(columns, ids + rows.start, scores[ids, columns]))
    return best_of(joined_rankings(best), n).ids.reshape(n_columns, -1)


def senses(member: Member, words: Array | slice) -> Array:
    """p(z|w), words x topics."""
    joint = member.p_w_given_z[words] * member.p_z[:]
    return joint / joint.sum(axis=1, keepdims=True)
