"""Keeping a few documents from owning the topics: a bot, a huge text, or one text many times over."""

from typing import NamedTuple

import numpy as np

from plsa_cli.corpus.corpus import Counts
from plsa_cli.corpus.csr import CSR
from plsa_cli.runtime.arrays import Array
from plsa_cli.runtime.workspace import Workspace

# A document and its copies weigh at most this share of the corpus, or as much as this many usual ones.
_LARGEST_SHARE, _USUAL_DOCUMENTS = 0.01, 10
_SCATTER = np.uint64(0x9E3779B97F4A7C15)


class Balanced(NamedTuple):
    """`counts` has row d scaled by factors[d]. In the topics' shares it weighs lengths[d]."""

    counts: Counts
    factors: Array
    # Copies count in full here, since many of them do make a large theme.
    lengths: Array


def balanced(counts: Counts, workspace: Workspace, passage_offsets: Array | None = None) -> Balanced:
    """With `passage_offsets` the rows are passages, and it is their documents whose weight is limited."""
    lengths, hashes = counts.rows.row_sums(), _row_hashes(counts.rows)
    offsets = np.arange(len(lengths) + 1) if passage_offsets is None else passage_offsets
    weights, hashes = (np.add.reduceat(values, offsets[:-1]) for values in (lengths, hashes))
    _, firsts, originals = np.unique(hashes, return_index=True, return_inverse=True)
    totals = np.bincount(originals, weights)
    limit, least = totals.sum(), _USUAL_DOCUMENTS * np.median(weights[firsts])
    while (lower := max(_LARGEST_SHARE * np.minimum(totals, limit).sum(), least)) < 0.99 * limit:
        limit = lower
    factors, alone = (
        np.repeat(limit / np.maximum(own, limit or 1), np.diff(offsets))
        for own in (totals[originals], weights)
    )
    if not limit or factors.min() == 1:
        return Balanced(counts, np.ones(len(lengths)), lengths)
    data, postings = (workspace.zeros(len(m.data), np.float32) for m in (counts.rows, counts.inverted))
    for shard in counts.shards():
        own = factors[shard.documents]
        span = slice(shard.rows.indptr[0], shard.rows.indptr[-1])
        data[span] = shard.rows.data[span] * np.repeat(own, shard.rows.lengths())
        span = slice(shard.inverted.indptr[0], shard.inverted.indptr[-1])
        postings[span] = shard.inverted.data[span] * own[shard.inverted.indices[span]]
    scaled = Counts(counts.rows.with_data(data), counts.bounds, counts.inverted.with_data(postings))
    return Balanced(scaled, factors, lengths * alone)


def _row_hashes(rows: CSR) -> Array:
    """Equal for rows that have the same words with the same weights, in any order."""
    hashes = np.zeros(len(rows), np.uint64)
    for where, part in rows.parts(1 << 18):
        cells = (part.indices[:].astype(np.uint64) << np.uint64(32) | part.data[:].view(np.uint32)) * _SCATTER
        totals = np.append(np.uint64(0), np.cumsum((cells ^ cells >> np.uint64(29)) * _SCATTER))
        hashes[where] = np.diff(totals[part.indptr[:]])
    return hashes
