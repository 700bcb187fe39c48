"""Where a fit starts: at random, where another left off, or by merging the topics of a larger one."""

from typing import NamedTuple

import numpy as np

from plsa_cli.corpus.corpus import Counts
from plsa_cli.em.matrices import FLOOR, Scaling, apply
from plsa_cli.model import Member, State
from plsa_cli.native.target import width_for
from plsa_cli.runtime.arrays import Array, LazyArray, blocks
from plsa_cli.runtime.workspace import Workspace

# EM is slow to lift a probability from near zero, so a warm start mixes in this share of a flat start.
_DOCUMENT_THAW, _WORD_THAW = 0.2, 0.1
# Topics are compared on about this many numbers from each matrix.
_SAMPLE = 2 << 20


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


def merged_start(larger: Member, lengths: Array, n_topics: int, workspace: Workspace) -> InitialState:
    """A start made by merging the closest topics of `larger`. `lengths` has each document's weight.

    EM from a random start leaves some themes split and others lumped together. A larger fit has split them
    all, and merging undoes the splits that matter least.
    """
    p_z = larger.p_z[:]
    n_rows = max(_SAMPLE // larger.n_topics, 1000)
    step = max(1, len(lengths) // n_rows)
    by_word = larger.p_w_given_z[:n_rows] * p_z
    by_document = larger.p_z_given_d[::step] * lengths[::step, None]
    joint = np.vstack([by_word / by_word.sum(), by_document / by_document.sum()], dtype=np.float32)
    grouping = np.eye(n_topics, dtype=np.float32)[_groups(np.sqrt(joint.T, order="C"), n_topics)]
    shares = grouping * p_z[:, None]

    def mixed(matrix: LazyArray, mixing: Array) -> Array:
        merged = workspace.zeros((len(matrix), n_topics), np.float32)
        for rows in blocks(*matrix.shape):
            merged[rows] = np.ascontiguousarray(matrix[rows]) @ mixing
        return merged

    word_mixing = (shares / shares.sum(axis=0)).astype(np.float32)
    return InitialState(State(mixed(larger.p_z_given_d, grouping), mixed(larger.p_w_given_z, word_mixing)))


def _groups(roots: Array, n_groups: int) -> Array:
    """The group of each topic, by Ward's method under the Hellinger distance.

    `roots` is topics x features: the square roots of each topic's joint probabilities. It is overwritten.
    """
    masses = np.einsum("ij,ij->i", roots, roots) + np.float32(1e-18)

    def costs(topics: slice) -> Array:
        mass = masses[topics, None]
        return mass * masses / (mass + masses) * (1 - roots[topics] @ roots.T / np.sqrt(mass * masses))

    cost, groups = costs(slice(None)), np.arange(len(roots))
    np.fill_diagonal(cost, np.inf)
    for _ in range(len(roots) - n_groups):
        kept, gone = divmod(int(cost.argmin()), len(roots))
        groups[groups == gone] = kept
        roots[kept], masses[kept] = np.hypot(roots[kept], roots[gone]), masses[kept] + masses[gone]
        cost[gone] = cost[:, gone] = np.inf
        cost[kept] = cost[:, kept] = np.where(np.isinf(cost[kept]), np.inf, costs(slice(kept, kept + 1))[0])
    return np.unique(groups, return_inverse=True)[1]
