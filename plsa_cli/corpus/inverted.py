"""Cut counts into shards and build each shard's inverted index."""

from collections.abc import Callable, Iterable
from itertools import pairwise

import numpy as np

from plsa_cli.arrays import Array, cut_evenly, starts_of
from plsa_cli.corpus.corpus import Corpus, Counts
from plsa_cli.corpus.sparse import Sparse
from plsa_cli.native.loader import kernels
from plsa_cli.workspace import Spool, Workspace

SHARD_CELLS = 1 << 21


def sort_by_key(keys: Array, n_keys: int) -> tuple[Array, Array]:
    """The stable order of int32 `keys`, and where each key starts in it."""
    starts = starts_of(np.bincount(keys, minlength=n_keys))
    order = np.empty(len(keys), np.int32)
    kernels().place_by_key(keys, len(keys), starts.copy(), order)
    return order, starts


def inverted(rows: Sparse) -> Sparse:
    """Term -> (document, position), with each position's weight gathered so that EM reads in sequence."""
    documents, words, weights = rows.cells()
    positions, starts = sort_by_key(words, rows.n_columns)
    return Sparse(starts, documents.take(positions), weights.take(positions), len(rows))


def indexed(rows: Sparse, workspace: Workspace, shard_cells: int | None = None) -> Counts:
    """The shards depend on the counts alone, so no result depends on threads or memory."""
    n_words = rows.n_columns
    # Every shard has a start for every word, which must stay small beside its cells.
    bounds = cut_evenly(rows.starts[:], shard_cells or max(SHARD_CELLS, 4 * n_words))
    starts = workspace.zeros((len(bounds) - 1) * n_words + 1, np.int64)
    documents, weights = workspace.zeros(rows.n_cells, np.int32), workspace.zeros(rows.n_cells, np.float32)
    done = 0
    for s, (first, end) in enumerate(pairwise(bounds)):
        index = inverted(rows.part(first, end))
        cells = slice(done, done + index.n_cells)
        starts[s * n_words : (s + 1) * n_words + 1] = index.starts[:] + done
        documents[cells], weights[cells] = index.columns, index.weights
        done = cells.stop
    return Counts(rows, bounds, Sparse(starts, documents, weights, int(np.diff(bounds).max(initial=0))))


def joined(parts: Iterable[Sparse], n_columns: int, workspace: Workspace) -> Sparse:
    """The rows of `parts`, one after another."""
    lengths, columns, weights = [], Spool(workspace, np.int32), Spool(workspace, np.float32)
    for part in parts:
        _, part_columns, part_weights = part.cells()
        lengths.append(part.lengths())
        columns.append(part_columns)
        weights.append(part_weights)
    return Sparse(starts_of(np.concatenate(lengths)), columns.finish(), weights.finish(), n_columns)


def reweighted(counts: Counts, change: Callable[[Array], Array], workspace: Workspace) -> Counts:
    """The same cells with `change` applied to each weight."""

    def changed(matrix: Sparse) -> Sparse:
        weights = workspace.zeros(len(matrix.weights), np.float32)
        for first in range(0, len(weights), SHARD_CELLS):
            weights[first : first + SHARD_CELLS] = change(matrix.weights[first : first + SHARD_CELLS])
        return Sparse(matrix.starts, matrix.columns, weights, matrix.n_columns)

    return Counts(changed(counts.rows), counts.bounds, changed(counts.index))


def modelled(corpus: Corpus, workspace: Workspace) -> Counts:
    """The counts that the topics are fitted to: without what is kept only for search or as seen."""
    shape = corpus.n_documents, corpus.n_words
    if shape == (corpus.counts.n_documents, corpus.counts.n_words):
        return corpus.counts

    def cut(part: Sparse) -> Sparse:
        rows, words, weights = part.cells()
        kept = words < corpus.n_words
        return Sparse.of_cells(rows[kept], words[kept], weights[kept], (len(part), corpus.n_words))

    parts = corpus.counts.rows.view(0, corpus.n_documents).parts()
    return indexed(joined((cut(part) for _, part in parts), corpus.n_words, workspace), workspace)
