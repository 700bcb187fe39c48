"""Near-duplicates: all pairs of documents whose cosine by words is high, without comparing all pairs.

Order each vector's words from the rarest. Two vectors can reach a cosine of t only if they share a word while
both still have a length of t left, and those first words are rare (Bayardo, Ma and Srikant 2007).
"""

from collections.abc import Iterator

import numpy as np

from plsa_cli.corpus.csr import CSR
from plsa_cli.corpus.inverted import stacked
from plsa_cli.native.loader import kernels
from plsa_cli.query.vectors import TermVectors
from plsa_cli.runtime.arrays import Array, Ranking, blocks, empty_keys, offsets_of, ranking_of
from plsa_cli.runtime.workspace import Workspace


def close_pairs(
    vectors: TermVectors, ids: Array, least: float, k: int, workspace: Workspace
) -> Iterator[Ranking]:
    """For each of the documents `ids`, up to `k` others of them with a cosine of `least` or more."""
    corpus = vectors.corpus
    ranks = np.argsort(np.argsort(corpus.frequencies[:], kind="stable")).astype(np.int32)
    heads: list[tuple[Array, Array, Array]] = []

    def ordered(some: slice) -> tuple[CSR, tuple[Array, Array, Array]]:
        part = vectors.vectors(ids[some])
        rows, words, values = part.coo()
        order = np.argsort(rows.astype(np.int64) << 32 | ranks[words])
        words, values = ranks[words[order]], values[order]
        used = np.append(0, np.cumsum(values.astype(float) ** 2))
        rests = np.sqrt(np.maximum(used[part.indptr[1:]][rows] - used[:-1], 0)).astype(np.float32)
        is_head = rests >= least - 1e-5
        return CSR(part.indptr, words, values, len(ranks)), (
            words[is_head],
            rows[is_head] + some.start,
            rests[is_head],
        )

    def parts() -> Iterator[CSR]:
        n_rows = max(len(corpus.documents) * (1 << 18) // corpus.counts.rows.nnz, 1)
        for part, head in workspace.threads.map(ordered, blocks(len(ids), size=n_rows)):
            heads.append(head)
            yield part

    rows = stacked(parts(), len(ranks), workspace)
    words, owners, rests = map(np.concatenate, zip(*heads, strict=True))
    order = np.lexsort((-rests.round(5), words))
    index = offsets_of(np.bincount(words, minlength=len(ranks))), owners[order].astype(np.int32), rests[order]
    find = kernels().close_rows.bind(*rows.kernel_arrays(), *index, least, k := min(k, len(ids)))

    def rank(some: slice) -> Ranking:
        keys, pool = empty_keys(some.stop - some.start, k)
        find(
            some.start, some.stop, np.zeros(len(ranks), np.float32), np.zeros(len(ids), np.int32), keys, pool
        )
        own, found, scores = ranking_of(keys)
        return Ranking(ids[own + some.start], ids[found], scores)

    return workspace.threads.map(rank, blocks(len(ids), size=max(min(len(ids) // 64, (1 << 22) // k), 256)))
