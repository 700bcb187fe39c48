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
# The pass over a shard's words reads its p(z|d) at random, so that should fit in the processor's cache.
SHARD_DOCUMENTS = 1 << 16


def key_counts(keys: Array, n_keys: int) -> Array:
    """`np.bincount` of int32 `keys`, without its copy and with the GIL free."""
    counts = np.zeros(n_keys, np.int64)
    kernels().count_keys(keys, len(keys), counts)
    return counts


def sorted_by_key(keys: Array, starts: Array, values: Array, out: Array | None = None) -> Array:
    """`values`, of 4 or 8 bytes each, in the stable order of int32 `keys`. Key k's go from starts[k]."""
    out = np.empty_like(values) if out is None else out
    size = values.itemsize // 4
    kernels().place_by_key(keys, len(keys), starts.copy(), values.view(np.int32), size, out.view(np.int32))
    return out


def sort_by_key(keys: Array, n_keys: int) -> tuple[Array, Array]:
    """The stable order of int32 `keys`, and where each key starts in it."""
    starts = starts_of(key_counts(keys, n_keys))
    return sorted_by_key(keys, starts, np.arange(len(keys), dtype=np.int32)), starts


def inverted(rows: Sparse) -> Sparse:
    """The transpose."""
    starts, n = np.empty(rows.n_columns + 1, np.int64), rows.n_cells
    documents, weights = np.empty(n, np.int32), np.empty(n, np.float32)
    _invert(rows, 0, starts, documents, weights, map)
    return Sparse(starts, documents, weights, len(rows))


def _invert(rows: Sparse, first: int, starts: Array, documents: Array, weights: Array, each: Callable) -> int:
    """Write the postings of `rows` from place `first` on, and return where they end.

    A posting is a document and a position in it, whose weight moves here so that EM reads in sequence.
    """
    owners, words, values = rows.cells()
    starts[:] = first + starts_of(key_counts(words, rows.n_columns))
    list(each(lambda pair: sorted_by_key(words, starts, *pair), [(owners, documents), (values, weights)]))
    return int(starts[-1])


def indexed(rows: Sparse, workspace: Workspace, shard_cells: int | None = None) -> Counts:
    """The shards depend on the counts alone, so no result depends on threads or memory."""
    n_words = rows.n_columns
    usual = min(SHARD_CELLS, SHARD_DOCUMENTS * rows.n_cells // max(len(rows), 1))
    # Every shard has a start for every word, which must stay small beside its cells.
    bounds = cut_evenly(rows.starts[:], shard_cells or max(usual, 4 * n_words, SHARD_DOCUMENTS))
    starts = workspace.zeros((len(bounds) - 1) * n_words + 1, np.int64)
    documents, weights = workspace.zeros(rows.n_cells, np.int32), workspace.zeros(rows.n_cells, np.float32)
    done = 0
    for s, (first, end) in enumerate(pairwise(bounds)):
        own = starts[s * n_words : (s + 1) * n_words + 1]
        done = _invert(rows.view(first, end), done, own, documents, weights, workspace.threads.map)
    return Counts(rows, bounds, Sparse(starts, documents, weights, int(np.diff(bounds).max(initial=0))))


def joined(parts: Iterable[Sparse], n_columns: int, workspace: Workspace) -> Sparse:
    """The rows of `parts`, one after another."""
    lengths = [np.zeros(0, np.int64)]
    columns, weights = Spool(workspace, np.int32), Spool(workspace, np.float32)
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

    parts = corpus.counts.rows.view(0, corpus.n_documents).parts()
    kept = (part.where(part.columns[:] < corpus.n_words) for _, part in parts)
    return indexed(joined(kept, corpus.n_words, workspace), workspace)
