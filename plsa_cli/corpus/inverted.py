"""Transposing, stacking and reweighting large sparse matrices, and building the inverted index."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from itertools import pairwise

import numpy as np

from plsa_cli.corpus.corpus import Corpus, Counts
from plsa_cli.corpus.csr import CSR
from plsa_cli.corpus.values import WEIGHTINGS
from plsa_cli.native.loader import kernels
from plsa_cli.runtime.arrays import Array, are_below, blocks, even_bounds, offsets_of
from plsa_cli.runtime.workspace import ArrayBuilder, Workspace

SHARD_NNZ = 1 << 21
# The pass over a shard's words reads its p(z|d) at random, so that should fit in the processor's cache.
SHARD_DOCUMENTS = 1 << 16


def key_counts(keys: Array, n_keys: int) -> Array:
    """`np.bincount` of int32 `keys`, without its copy and with the GIL free."""
    if not are_below(keys, n_keys):
        raise IndexError(f"a key is not from 0 to {n_keys - 1}")
    counts = np.zeros(n_keys, np.int64)
    kernels().count_keys(keys, len(keys), counts)
    return counts


def sorted_by_key(keys: Array, indptr: Array, values: Array, out: Array | None = None) -> Array:
    """A stable counting sort of `values`, of 4 or 8 bytes each. Those with key k go from indptr[k] on."""
    out = np.empty_like(values) if out is None else out
    size = values.itemsize // 4
    kernels().place_by_key(keys, len(keys), indptr.copy(), values.view(np.int32), size, out.view(np.int32))
    return out


def sort_by_key(keys: Array, n_keys: int) -> tuple[Array, Array]:
    """The stable argsort of int32 `keys`, and the offset at which each key starts in it."""
    indptr = offsets_of(key_counts(keys, n_keys))
    return sorted_by_key(keys, indptr, np.arange(len(keys), dtype=np.int32)), indptr


def transposed(rows: CSR) -> CSR:
    indptr, n = np.empty(rows.n_columns + 1, np.int64), rows.nnz
    documents, weights = np.empty(n, np.int32), np.empty(n, np.float32)
    _invert(rows, 0, indptr, documents, weights, map)
    return CSR(indptr, documents, weights, len(rows))


def _invert(rows: CSR, first: int, indptr: Array, documents: Array, weights: Array, each: Callable) -> int:
    """Write the transpose of `rows` into the three arrays, from position `first`, and return its end."""
    owners, words, values = rows.coo()
    indptr[:] = first + offsets_of(key_counts(words, rows.n_columns))
    list(each(lambda pair: sorted_by_key(words, indptr, *pair), [(owners, documents), (values, weights)]))
    return int(indptr[-1])


def with_index(rows: CSR, workspace: Workspace, shard_nnz: int | None = None) -> Counts:
    """Split `rows` into shards and invert each. The split does not depend on threads or memory."""
    n_words = rows.n_columns
    usual = min(SHARD_NNZ, SHARD_DOCUMENTS * rows.nnz // max(len(rows), 1))
    # Every shard has an offset for every word, which must stay small beside its non-zeros.
    bounds = even_bounds(rows.indptr[:], shard_nnz or max(usual, 4 * n_words, SHARD_DOCUMENTS))
    indptr = workspace.zeros((len(bounds) - 1) * n_words + 1, np.int64)
    documents, weights = workspace.zeros(rows.nnz, np.int32), workspace.zeros(rows.nnz, np.float32)
    done = 0
    for s, (first, end) in enumerate(workspace.releasing(pairwise(bounds))):
        own = indptr[s * n_words : (s + 1) * n_words + 1]
        done = _invert(rows.view(first, end), done, own, documents, weights, workspace.threads.map)
    return Counts(rows, bounds, CSR(indptr, documents, weights, int(np.diff(bounds).max(initial=0))))


def stacked(parts: Iterable[CSR], n_columns: int, workspace: Workspace) -> CSR:
    """The rows of `parts`, one after another, within the memory budget."""
    lengths = [np.zeros(0, np.int64)]
    columns, weights = ArrayBuilder(workspace, np.int32), ArrayBuilder(workspace, np.float32)
    for part in parts:
        part = part.part(0, len(part))
        lengths.append(part.lengths())
        columns.append(part.indices[:])
        weights.append(part.data[:])
    return CSR(offsets_of(np.concatenate(lengths)), columns.finish(), weights.finish(), n_columns)


def sampled(rows: CSR, chosen: Array, workspace: Workspace) -> CSR:
    """`rows.take(chosen)`, within the memory budget."""
    return stacked(map(rows.take, np.array_split(chosen, 8)), rows.n_columns, workspace)


def narrowed(rows: CSR, n_columns: int, workspace: Workspace) -> CSR:
    """`rows.first_columns(n_columns)`, within the memory budget."""
    return stacked((part.first_columns(n_columns) for _, part in rows.parts()), n_columns, workspace)


def reweighted(counts: Counts, weighting: str, workspace: Workspace) -> Counts:
    """The same counts with one of WEIGHTINGS applied to each weight."""

    def changed(matrix: CSR) -> CSR:
        weights = workspace.zeros(len(matrix.data), np.float32)
        for part in blocks(len(weights), size=SHARD_NNZ):
            weights[part] = WEIGHTINGS[weighting](matrix.data[part])
        return matrix.with_data(weights)

    if weighting == "raw":
        return counts
    return Counts(changed(counts.rows), counts.bounds, changed(counts.inverted))


def scaled(counts: Counts, factors: Array, workspace: Workspace) -> Counts:
    """The same counts with each non-zero of the rows multiplied by its own factor."""
    weights = workspace.zeros(counts.rows.nnz, np.float32)
    for part in blocks(len(weights)):
        weights[part] = counts.rows.data[part] * factors[part]
    return with_index(counts.rows.with_data(weights), workspace)


def modelled(corpus: Corpus, workspace: Workspace) -> Counts:
    """The counts that the topics are fitted to, without the words and documents that are only indexed."""
    shape = corpus.n_documents, corpus.n_words
    if shape == (corpus.counts.n_documents, corpus.counts.n_words):
        return corpus.counts
    rows = corpus.counts.rows.view(0, corpus.n_documents)
    return with_index(narrowed(rows, corpus.n_words, workspace), workspace)


def with_sorted_rows(counts: Counts, workspace: Workspace) -> Counts:
    """The same counts with each row in order of column, which transposing the index back gives."""
    indices, data = (workspace.zeros(counts.rows.nnz, dtype) for dtype in (np.int32, np.float32))
    for shard in counts.shards():
        indptr = np.empty(len(shard.rows) + 1, np.int64)
        postings = replace(shard.inverted, n_columns=len(shard.rows))
        _invert(postings, shard.rows.indptr[0], indptr, indices, data, workspace.threads.map)
    return counts._replace(rows=replace(counts.rows, indices=indices, data=data))
