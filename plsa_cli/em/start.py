"""Where a fit starts: at random, or warm, from an earlier fit that is carried over to a changed corpus.

Every matrix that is made here is float32 and padded: zeros fill each row up to whole SIMD vectors. p(w|z) is
also `hot`, which means that it is read at random, and so is the last to go to disk when memory is short.
"""

from typing import NamedTuple

import numpy as np

from plsa_cli.corpus.counts import Counts
from plsa_cli.em.matrices import apply, padded_zeros
from plsa_cli.model.fit import State
from plsa_cli.native.calls.matrices import FLOOR, Scaling
from plsa_cli.runtime.arrays import Array, LazyArray, blocks
from plsa_cli.runtime.workspace import Workspace

# EM is slow to lift a probability from near zero, so a warm start mixes in this share of a flat p(z|d).
_FLAT_DOCUMENT_SHARE = 0.2
# Into p(w|z) it mixes this share of a background: about each word's share of the corpus. Both are heuristic.
_BACKGROUND_WORD_SHARE = 0.1
# One seed gives a stream of random numbers to each matrix.
DOCUMENT_STREAM = 0
_WORD_STREAM = 1
# Random numbers are drawn this many at a time, so that their temporary copy is small.
_DRAWN_FLOATS = 1 << 18


class InitialState(NamedTuple):
    """The state of an earlier fit. If the corpus has changed since, the ids say how to carry it over."""

    state: State
    # For each document and each word of the present corpus, its id in the earlier one, or -1 if it is new.
    # Both are None if the corpus is the same.
    document_ids: Array | None = None
    word_ids: Array | None = None


def random_documents(n_documents: int, n_topics: int, seed: int, workspace: Workspace) -> Array:
    """A random p(z|d)."""
    p_z_given_d = padded_zeros(n_documents, n_topics, workspace)
    _fill_at_random(p_z_given_d, n_topics, [seed, DOCUMENT_STREAM])
    for rows in blocks(*p_z_given_d.shape):
        p_z_given_d[rows] /= p_z_given_d[rows].sum(axis=1, keepdims=True)
    return p_z_given_d


def random_words(n_words: int, n_topics: int, seed: int, workspace: Workspace) -> Array:
    """A random p(w|z)."""
    p_w_given_z = padded_zeros(n_words, n_topics, workspace, hot=True)
    _fill_at_random(p_w_given_z, n_topics, [seed, _WORD_STREAM])
    _normalise_columns(p_w_given_z, n_topics, workspace)
    return p_w_given_z


def carried_documents(p_z_given_d: LazyArray, ids: Array, workspace: Workspace) -> Array:
    """p(z|d) for a warm start, where ids[d] is the row of document d in the earlier `p_z_given_d`, or -1.

    A known document keeps most of its distribution, and a new one starts flat.
    """
    n_topics = p_z_given_d.shape[1]
    carried = padded_zeros(len(ids), n_topics, workspace)
    for rows in blocks(len(ids), n_topics):
        earlier = _rows_or_default(p_z_given_d, ids[rows], 1 / n_topics)
        carried[rows, :n_topics] = (1 - _FLAT_DOCUMENT_SHARE) * earlier + _FLAT_DOCUMENT_SHARE / n_topics
    return carried


def carried_words(
    p_w_given_z: LazyArray, ids: Array, counts: Counts, seed: int, workspace: Workspace
) -> Array:
    """p(w|z) for a warm start, where ids[w] is the row of word w in the earlier `p_w_given_z`, or -1.

    A known word keeps most of its probabilities. A new one starts at about its share of `counts`.
    """
    n_topics = p_w_given_z.shape[1]
    word_shares = counts.rows.column_sums()
    word_shares /= word_shares.sum()
    carried = padded_zeros(len(ids), n_topics, workspace, hot=True)
    _fill_at_random(carried, n_topics, [seed, _WORD_STREAM])
    for rows in blocks(len(ids), n_topics):
        # Shares vary by a random 0.5 to 1.5. If all words were new, the topics would otherwise stay alike.
        background = (0.5 + carried[rows, :n_topics]) * word_shares[rows, None]
        earlier = _rows_or_default(p_w_given_z, ids[rows], background)
        carried[rows, :n_topics] = np.maximum(
            (1 - _BACKGROUND_WORD_SHARE) * earlier + _BACKGROUND_WORD_SHARE * background, FLOOR
        )
    _normalise_columns(carried, n_topics, workspace)
    return carried


def _rows_or_default(matrix: LazyArray, ids: Array, default: Array | float) -> Array:
    """matrix[ids], with `default` where an id is -1."""
    return np.where(ids[:, None] >= 0, matrix[np.maximum(ids, 0)], default)


def _fill_at_random(matrix: Array, n_topics: int, seed: list[int]) -> None:
    """Fill the topics' columns with values above 0 and up to 1, which do not depend on the padding."""
    generator = np.random.default_rng(seed)
    for rows in blocks(len(matrix), n_topics, _DRAWN_FLOATS):
        matrix[rows, :n_topics] = 1 - generator.random((rows.stop - rows.start, n_topics), np.float32)


def _normalise_columns(matrix: Array, n_topics: int, workspace: Workspace) -> None:
    """Divide each topic's column by its sum, in place, and raise what is then below FLOOR to that."""
    scaling = Scaling(n_topics)
    scaling.factors[:] = 1 / matrix.sum(axis=0, dtype=np.float64)[:n_topics]
    apply(matrix, [scaling.of(matrix)], workspace.threads)
