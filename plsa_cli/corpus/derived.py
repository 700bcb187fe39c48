"""Changed copies of large matrices, made a part at a time and within the workspace's memory budget.

`Counts` holds a documents x words matrix twice: as `rows`, and as an `inverted` index, which is the transpose
of each shard, or range of documents. `with_index` builds the second from the first.
"""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from plsa_cli.corpus.corpus import Corpus
from plsa_cli.corpus.counts import Counts
from plsa_cli.corpus.csr import CSR
from plsa_cli.corpus.inverted import SHARD_NNZ, transpose_into, with_index
from plsa_cli.corpus.values import WEIGHTINGS
from plsa_cli.runtime.arrays import Array, blocks, offsets_of
from plsa_cli.runtime.workspace import ArrayBuilder, Workspace

# A sample of rows is copied in this many pieces, so that the temporary arrays are much smaller than it.
_SAMPLE_PIECES = 8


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
        for block in blocks(len(weights), size=SHARD_NNZ):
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
    """The counts that the topics are fitted to: the first `corpus.n_documents` x `corpus.n_words`.

    The further rows and columns, such as pruned words, are kept only for search and as seen items.
    """
    counts = corpus.counts
    if corpus.n_documents == counts.n_documents and corpus.n_words == counts.n_words:
        return counts
    rows = counts.rows.view(0, corpus.n_documents)
    return with_index(narrowed(rows, corpus.n_words, workspace), workspace)


def with_sorted_rows(counts: Counts, workspace: Workspace) -> Counts:
    """The same counts with each row in order of column.

    A transpose always comes out sorted, so each shard's inverted index is transposed back.
    """
    indices = workspace.zeros(counts.rows.nnz, np.int32)
    data = workspace.zeros(counts.rows.nnz, np.float32)
    for shard in counts.shards():
        # The index has a column for each document of the largest shard, and this shard may have fewer.
        inverted = replace(shard.inverted, n_columns=len(shard.rows))
        transpose_into(inverted, indices, data, start=shard.rows.indptr[0], threads=workspace.threads)
    rows = replace(counts.rows, indices=indices, data=data)
    return Counts(rows=rows, bounds=counts.bounds, inverted=counts.inverted)
