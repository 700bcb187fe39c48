"""Keeping a few documents from owning the topics: a bot, a huge text, or one text many times over.

A document's weight is the sum of its row. Where that of a document and all its exact copies is over a limit,
their rows are scaled down to the limit.
"""

from typing import NamedTuple

import numpy as np

from plsa_cli.corpus.counts import Counts
from plsa_cli.corpus.csr import CSR
from plsa_cli.runtime.arrays import Array
from plsa_cli.runtime.workspace import Workspace

# The limit is this share of the corpus, or the weight of this many median documents if that is more. Both are
# rules of thumb.
_LARGEST_SHARE = 0.01
_MEDIAN_DOCUMENTS = 10
# The search for the limit ends at a step that would leave at least this much of it.
_SETTLED_RATIO = 0.99

# Multiplying by 2**64 over the golden ratio carries every bit of a number into its high bits. The shift
# brings those down again, for a second multiplication.
_HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_HASH_SHIFT = np.uint64(29)
_FLOAT32_BITS = np.uint64(32)
# The non-zeros that are hashed at a time, to keep the temporary arrays small.
_HASHED_NNZ = 1 << 18


class Balanced(NamedTuple):
    """A corpus in which no document outweighs the rest."""

    # The counts, in which row d has been multiplied by factors[d].
    counts: Counts
    factors: Array
    # The weight of each row when p(z) is averaged from p(z|d). Here the limit applies to each copy by itself,
    # since many copies do make a large theme.
    lengths: Array


def balanced(counts: Counts, workspace: Workspace, passage_offsets: Array | None = None) -> Balanced:
    """Limit the weight of each document of `counts`, together with its exact copies.

    With `passage_offsets` each row is a part of a document: d has the rows passage_offsets[d] to [d + 1].
    """
    row_weights = counts.rows.row_sums()
    offsets = np.arange(len(row_weights) + 1) if passage_offsets is None else passage_offsets
    document_weights = np.add.reduceat(row_weights, offsets[:-1])
    document_hashes = np.add.reduceat(_row_hashes(counts.rows), offsets[:-1])
    # A group is a document and its copies.
    _, first_of_group, group_of_document = np.unique(document_hashes, return_index=True, return_inverse=True)
    group_weights = np.bincount(group_of_document, document_weights)
    limit = _weight_limit(group_weights, median_weight=np.median(document_weights[first_of_group]))

    def row_factors(weights: Array) -> Array:
        """Given a weight for each document, the factor for each of its rows that caps it at the limit."""
        return np.repeat(limit / np.maximum(weights, limit), np.diff(offsets))

    if not limit or group_weights.max() <= limit:
        return Balanced(counts=counts, factors=np.ones(len(row_weights)), lengths=row_weights)
    factors = row_factors(group_weights[group_of_document])
    return Balanced(
        counts=_with_scaled_rows(counts, factors, workspace),
        factors=factors,
        lengths=row_weights * row_factors(document_weights),
    )


def _weight_limit(group_weights: Array, median_weight: float) -> float:
    """The most that a group may weigh.

    That is a share of the corpus as it is once the limit applies. Lowering the limit shrinks the corpus and
    so lowers the limit again, which is repeated until it settles.
    """
    lowest_limit = _MEDIAN_DOCUMENTS * median_weight
    limit = group_weights.sum()
    while True:
        limited_total = np.minimum(group_weights, limit).sum()
        next_limit = max(_LARGEST_SHARE * limited_total, lowest_limit)
        if not next_limit < _SETTLED_RATIO * limit:
            return limit
        limit = next_limit


def _with_scaled_rows(counts: Counts, factors: Array, workspace: Workspace) -> Counts:
    """`counts` with row d multiplied by factors[d], in both the rows and the inverted index."""
    row_data = workspace.zeros(len(counts.rows.data), np.float32)
    inverted_data = workspace.zeros(len(counts.inverted.data), np.float32)
    # A shard is a range of documents with an inverted index of its own, which numbers them from 0.
    for documents, rows, inverted in counts.shards():
        shard_factors = factors[documents]
        span = slice(rows.indptr[0], rows.indptr[-1])
        row_data[span] = rows.data[span] * np.repeat(shard_factors, rows.lengths())
        span = slice(inverted.indptr[0], inverted.indptr[-1])
        inverted_data[span] = inverted.data[span] * shard_factors[inverted.indices[span]]
    return Counts(
        rows=counts.rows.with_data(row_data),
        bounds=counts.bounds,
        inverted=counts.inverted.with_data(inverted_data),
    )


def _row_hashes(rows: CSR) -> Array:
    """For each row, the sum of a hash of each word and its weight, so that their order does not matter."""
    hashes = np.zeros(len(rows), np.uint64)
    for row_range, part in rows.parts(_HASHED_NNZ):
        entry_hashes = part.indices[:].astype(np.uint64) << _FLOAT32_BITS
        entry_hashes |= part.data[:].view(np.uint32)
        entry_hashes *= _HASH_MULTIPLIER
        entry_hashes ^= entry_hashes >> _HASH_SHIFT
        entry_hashes *= _HASH_MULTIPLIER
        running_totals = np.append(np.uint64(0), np.cumsum(entry_hashes))
        hashes[row_range] = np.diff(running_totals[part.indptr[:]])
    return hashes
