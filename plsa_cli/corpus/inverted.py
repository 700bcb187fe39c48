"""Building the inverted index of a sparse matrix, and making changed copies of large matrices and indexes.

A function that takes a `Workspace` keeps within its memory budget, however large the matrix is.
"""

from collections.abc import Iterable
from dataclasses import replace
from itertools import pairwise

import numpy as np

from plsa_cli.corpus.corpus import Corpus, Counts
from plsa_cli.corpus.csr import CSR
from plsa_cli.corpus.values import WEIGHTINGS
from plsa_cli.native.calls.grouping import count_keys, place_by_key
from plsa_cli.runtime.arrays import Array, blocks, even_bounds, offsets_of
from plsa_cli.runtime.machine import Threads
from plsa_cli.runtime.workspace import ArrayBuilder, Workspace

# A shard is inverted in memory, so it usually has at most this many non-zeros.
_SHARD_NNZ = 1 << 21
# The pass over a shard's words reads its p(z|d) at random, so that should fit in the processor's cache.
_SHARD_DOCUMENTS = 1 << 16
# Every shard has an offset for every word. Those stay a small part of it at this many non-zeros a word.
_LEAST_SHARD_NNZ_PER_WORD = 4
# A sample of rows is copied in this many pieces, so that the temporary arrays are much smaller than it.
_SAMPLE_PIECES = 8


def key_counts(keys: Array, n_keys: int) -> Array:
    """`np.bincount` of int32 `keys`, without its copy and with the GIL free."""
    return count_keys(keys=keys, n_keys=n_keys)


def sort_by_key(keys: Array, n_keys: int) -> tuple[Array, Array]:
    """The stable argsort of int32 `keys`, and the offset at which each key starts in it."""
    indptr = offsets_of(count_keys(keys=keys, n_keys=n_keys))
    order = place_by_key(keys=keys, indptr=indptr, values=np.arange(len(keys), dtype=np.int32))
    return order, indptr


def transposed(rows: CSR) -> CSR:
    """The transpose, in memory. Each of its rows is in order of column, even if those of `rows` are not."""
    indices = np.empty(rows.nnz, np.int32)
    data = np.empty(rows.nnz, np.float32)
    indptr = _transpose_into(rows, indices, data, start=0, threads=None)
    return CSR(indptr, indices, data, n_columns=len(rows))


def _transpose_into(matrix: CSR, indices: Array, data: Array, start: int, threads: Threads | None) -> Array:
    """Write the transpose of `matrix` into `indices` and `data` from position `start`, and return its indptr.

    With `threads`, the two arrays are written at the same time.
    """
    rows, columns, values = matrix.coo()
    indptr = start + offsets_of(count_keys(keys=columns, n_keys=matrix.n_columns))

    def sort_by_column(source_and_target: tuple[Array, Array]) -> None:
        source, target = source_and_target
        place_by_key(keys=columns, indptr=indptr, values=source, out=target)

    tasks = [(rows, indices), (values, data)]
    if threads is None:
        for task in tasks:
            sort_by_column(task)
    else:
        list(threads.map(sort_by_column, tasks))
    return indptr


def with_index(rows: CSR, workspace: Workspace, shard_nnz: int | None = None) -> Counts:
    """Split `rows` into shards of about `shard_nnz` non-zeros, and give each shard an inverted index.

    The default size depends on the matrix alone, never on the threads or the memory, so that fits repeat.
    """
    n_words = rows.n_columns
    bounds = even_bounds(rows.indptr[:], shard_nnz or _default_shard_nnz(rows))
    n_shards = len(bounds) - 1
    indptr = workspace.zeros(n_shards * n_words + 1, np.int64)
    documents = workspace.zeros(rows.nnz, np.int32)
    weights = workspace.zeros(rows.nnz, np.float32)
    for shard, (first, end) in enumerate(workspace.releasing(pairwise(bounds))):
        # A shard's first offset is the last of the shard before it.
        shard_indptr = indptr[shard * n_words : (shard + 1) * n_words + 1]
        start = int(shard_indptr[0])
        shard_indptr[:] = _transpose_into(rows.view(first, end), documents, weights, start, workspace.threads)
    most_documents = int(np.diff(bounds).max(initial=0))
    return Counts(rows=rows, bounds=bounds, inverted=CSR(indptr, documents, weights, most_documents))


def _default_shard_nnz(rows: CSR) -> int:
    nnz_that_fits_cache = _SHARD_DOCUMENTS * rows.nnz // max(len(rows), 1)
    wanted_nnz = min(_SHARD_NNZ, nnz_that_fits_cache)
    # The last term matters only where most documents are empty.
    return max(wanted_nnz, _LEAST_SHARD_NNZ_PER_WORD * rows.n_columns, _SHARD_DOCUMENTS)


def stacked(parts: Iterable[CSR], n_columns: int, workspace: Workspace) -> CSR:
    """The rows of `parts`, one after another."""
    lengths = [np.zeros(0, np.int64)]
    indices = ArrayBuilder(workspace, np.int32)
    data = ArrayBuilder(workspace, np.float32)
    for part in parts:
        part = part.trimmed()
        lengths.append(part.lengths())
        indices.append(part.indices[:])
        data.append(part.data[:])
    return CSR(offsets_of(np.concatenate(lengths)), indices.finish(), data.finish(), n_columns)


def sampled(rows: CSR, chosen: Array, workspace: Workspace) -> CSR:
    """A copy of the rows whose numbers are `chosen`, in that order."""
    pieces = (rows.take(numbers) for numbers in np.array_split(chosen, _SAMPLE_PIECES))
    return stacked(pieces, rows.n_columns, workspace)


def narrowed(rows: CSR, n_columns: int, workspace: Workspace) -> CSR:
    """A copy of the first `n_columns` columns."""
    pieces = (part.first_columns(n_columns) for _, part in rows.parts())
    return stacked(pieces, n_columns, workspace)


def reweighted(counts: Counts, weighting: str, workspace: Workspace) -> Counts:
    """The same counts with the function WEIGHTINGS[weighting] applied to each weight."""
    if weighting == "raw":
        return counts

    def reweighted_matrix(matrix: CSR) -> CSR:
        weights = workspace.zeros(len(matrix.data), np.float32)
        for block in blocks(len(weights), size=_SHARD_NNZ):
            weights[block] = WEIGHTINGS[weighting](matrix.data[block])
        return matrix.with_data(weights)

    return Counts(
        rows=reweighted_matrix(counts.rows), bounds=counts.bounds, inverted=reweighted_matrix(counts.inverted)
    )


def scaled(counts: Counts, factors: Array, workspace: Workspace) -> Counts:
    """The same counts with the i-th non-zero of the rows multiplied by factors[i]."""
    weights = workspace.zeros(counts.rows.nnz, np.float32)
    for block in blocks(len(weights)):
        weights[block] = counts.rows.data[block] * factors[block]
    return with_index(counts.rows.with_data(weights), workspace)


def modelled(corpus: Corpus, workspace: Workspace) -> Counts:
    """The counts that the topics are fitted to, without the words and documents that are only indexed."""
    counts = corpus.counts
    if corpus.n_documents == counts.n_documents and corpus.n_words == counts.n_words:
        return counts
    rows = counts.rows.view(0, corpus.n_documents)
    return with_index(narrowed(rows, corpus.n_words, workspace), workspace)


def with_sorted_rows(counts: Counts, workspace: Workspace) -> Counts:
    """The same counts with each row in order of column, which transposing each shard's index back gives."""
    indices = workspace.zeros(counts.rows.nnz, np.int32)
    data = workspace.zeros(counts.rows.nnz, np.float32)
    for shard in counts.shards():
        # The index has as many columns as the largest shard has documents.
        inverted = replace(shard.inverted, n_columns=len(shard.rows))
        _transpose_into(inverted, indices, data, shard.rows.indptr[0], workspace.threads)
    rows = replace(counts.rows, indices=indices, data=data)
    return Counts(rows=rows, bounds=counts.bounds, inverted=counts.inverted)
