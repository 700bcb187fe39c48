"""Where a fit starts: at random, or where another left off."""

from typing import NamedTuple

import numpy as np

from plsa_cli.corpus.corpus import Counts
from plsa_cli.em.matrices import FLOOR, Scaling, apply
from plsa_cli.model import State
from plsa_cli.native.target import width_for
from plsa_cli.runtime.arrays import Array, LazyArray, blocks
from plsa_cli.runtime.workspace import Workspace

# EM is slow to lift a probability from near zero, so a warm start mixes in this share of a flat start.
_DOCUMENT_THAW, _WORD_THAW = 0.2, 0.1


class InitialState(NamedTuple):
    """The state of an earlier fit. If the corpus has changed since, the ids say how to carry it over."""

    state: State
    # For each document and each word of the present corpus, its id in the earlier one, or -1.
    document_ids: Array | None = None
    word_ids: Array | None = None


def random_documents(n_documents: int, n_topics: int, seed: int, workspace: Workspace) -> Array:
    matrix = _uniform(n_documents, n_topics, [seed, 0], workspace, hot=False)
    for rows in blocks(*matrix.shape):
        matrix[rows] /= matrix[rows].sum(axis=1, keepdims=True)
    return matrix


def random_words(n_words: int, n_topics: int, seed: int, workspace: Workspace) -> Array:
    return _normalised(_uniform(n_words, n_topics, [seed, 1], workspace, hot=True), n_topics, workspace)


def carried_documents(p_z_given_d: LazyArray, ids: Array, workspace: Workspace) -> Array:
    """A padded p(z|d) for a warm start. Known documents keep most of their mix, and new ones start even."""
    n_topics = p_z_given_d.shape[1]
    matrix = workspace.zeros((len(ids), width_for(n_topics)), np.float32)
    for rows in blocks(len(ids), n_topics):
        known = np.where(ids[rows, None] >= 0, p_z_given_d[np.maximum(ids[rows], 0)], 1 / n_topics)
        matrix[rows, :n_topics] = (1 - _DOCUMENT_THAW) * known + _DOCUMENT_THAW / n_topics
    return matrix


def carried_words(
    p_w_given_z: LazyArray, ids: Array, counts: Counts, seed: int, workspace: Workspace
) -> Array:
    """A padded p(w|z) for a warm start. New words start at about their share of the corpus."""
    n_topics = p_w_given_z.shape[1]
    shares = counts.rows.column_sums()
    shares /= shares.sum()
    # Were the even part exactly even, a corpus of only new words could never tell its topics apart.
    matrix = _uniform(len(ids), n_topics, [seed, 1], workspace, hot=True)
    for rows in blocks(len(ids), n_topics):
        even = (0.5 + matrix[rows, :n_topics]) * shares[rows, None]
        known = np.where(ids[rows, None] >= 0, p_w_given_z[np.maximum(ids[rows], 0)], even)
        matrix[rows, :n_topics] = np.maximum((1 - _WORD_THAW) * known + _WORD_THAW * even, FLOOR)
    return _normalised(matrix, n_topics, workspace)


def _uniform(n_rows: int, n_topics: int, seed: list[int], workspace: Workspace, *, hot: bool) -> Array:
    """Values above 0 and up to 1, from one stream, so that they do not depend on any sharding."""
    matrix = workspace.zeros((n_rows, width_for(n_topics)), np.float32, hot=hot)
    generator = np.random.default_rng(seed)
    for rows in blocks(n_rows, n_topics, 1 << 18):
        matrix[rows, :n_topics] = 1 - generator.random((rows.stop - rows.start, n_topics), np.float32)
    return matrix


def _normalised(words: Array, n_topics: int, workspace: Workspace) -> Array:
    scaling = Scaling(n_topics)
    scaling.factors[:] = 1 / words.sum(axis=0, dtype=np.float64)[:n_topics]
    apply(words, scaling.of(words), workspace.threads)
    return words
