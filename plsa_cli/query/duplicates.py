"""Near-duplicates: all pairs of documents whose cosine by words is high, without comparing all pairs.

Order each unit vector's words from the rarest. A word's remaining norm is the length of the part of the
vector from that word to the end. The vector's prefix for a cosine of t is its first words: those whose
remaining norm is t or more. Two vectors can reach a cosine of t only if their prefixes share a word, and
since those words are rare, few pairs do (Bayardo, Ma and Srikant 2007).
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from plsa_cli.corpus.csr import CSR
from plsa_cli.corpus.derived import stacked
from plsa_cli.native.calls.duplicates import PrefixIndex, close_rows
from plsa_cli.query.vectors import TermVectors
from plsa_cli.runtime.arrays import Array, blocks, offsets_of
from plsa_cli.runtime.ranking import Ranking
from plsa_cli.runtime.workspace import Workspace

# Lengths that agree to so many decimals, or differ by this much, differ only by rounding.
_DECIMALS = 5
_ROUNDING = 1e-5
# The vectors are prepared in blocks of about so many non-zeros.
_NON_ZEROS_PER_BLOCK = 1 << 18
# The search is cut into about so many tasks, or more to limit the results that one holds. But each task
# clears scratch as large as the corpus, so it takes a good number of rows.
_N_TASKS = 64
_MOST_RESULTS_PER_TASK = 1 << 22
_FEWEST_ROWS_PER_TASK = 256


class _Prefixes(NamedTuple):
    """The non-zeros of some prefixes: each one's word, its row, and its remaining norm."""

    words: Array
    rows: Array
    remaining_norms: Array


def close_pairs(
    vectors: TermVectors, ids: Array, least: float, k: int, workspace: Workspace
) -> Iterator[Ranking]:
    """For each of the documents `ids`, the `k` closest others of them with a cosine of `least` or more.

    The rankings come in blocks. Both their `rows` and their `ids` are ids of the corpus's documents.
    """
    k = min(k, len(ids))
    matrix, prefixes = _vectors_and_prefixes(vectors, ids, least, workspace)

    def rank(rows: slice) -> Ranking:
        best = close_rows(rows=rows, vectors=matrix, prefixes=prefixes, least_cosine=least, k=k)
        # Those rows count from the start of the block, and those ids are positions in `ids`.
        return Ranking(rows=ids[best.rows + rows.start], ids=ids[best.ids], scores=best.scores)

    rows_per_task = min(len(ids) // _N_TASKS, _MOST_RESULTS_PER_TASK // k)
    rows_per_task = max(rows_per_task, _FEWEST_ROWS_PER_TASK)
    return workspace.threads.map(rank, blocks(len(ids), size=rows_per_task))


def _vectors_and_prefixes(
    vectors: TermVectors, ids: Array, least: float, workspace: Workspace
) -> tuple[CSR, PrefixIndex]:
    """The vectors of the documents `ids`, with words numbered from the rarest, and their prefixes' index."""
    corpus = vectors.corpus
    rarest_first = np.argsort(corpus.frequencies[:], kind="stable")
    rank_of_word = np.argsort(rarest_first).astype(np.int32)
    n_words = len(rank_of_word)
    prefixes_by_block = []

    def prepared(rows: slice) -> tuple[CSR, _Prefixes]:
        block = _renumbered(vectors.vectors(ids[rows]), rank_of_word)
        return block, _prefixes_of(block, least, first_row=rows.start)

    def vector_blocks() -> Iterator[CSR]:
        """The blocks are passed on as they come, so that only their prefixes stay in memory here."""
        rows_per_block = max(len(corpus.documents) * _NON_ZEROS_PER_BLOCK // corpus.counts.rows.nnz, 1)
        for block, prefixes in workspace.threads.map(prepared, blocks(len(ids), size=rows_per_block)):
            prefixes_by_block.append(prefixes)
            yield block

    # This uses up the blocks, and so fills `prefixes_by_block`. The matrix goes to disk if memory is short.
    matrix = stacked(vector_blocks(), n_words, workspace)
    return matrix, _indexed_by_word(prefixes_by_block, n_words)


def _renumbered(vectors: CSR, rank_of_word: Array) -> CSR:
    """`vectors` with each word's rank for its id, and each row's words in order of that."""
    rows, words, values = vectors.coo()
    ranks = rank_of_word[words]
    # One key of the row and then the rank sorts faster than two.
    order = np.argsort((rows.astype(np.int64) << 32) | ranks)
    return CSR(vectors.indptr, ranks[order], values[order], len(rank_of_word))


def _prefixes_of(vectors: CSR, least: float, first_row: int) -> _Prefixes:
    """The prefixes of a block of `vectors` for a cosine of `least`. Its rows count from `first_row`."""
    rows, words, values = vectors.coo()
    squares_before = np.append(0, np.cumsum(values.astype(float) ** 2))
    squares_at_row_end = squares_before[vectors.indptr[1:]]
    remaining_squares = np.maximum(squares_at_row_end[rows] - squares_before[:-1], 0)
    remaining_norms = np.sqrt(remaining_squares).astype(np.float32)
    in_prefix = remaining_norms >= least - _ROUNDING
    return _Prefixes(
        words=words[in_prefix], rows=rows[in_prefix] + first_row, remaining_norms=remaining_norms[in_prefix]
    )


def _indexed_by_word(prefixes_by_block: list[_Prefixes], n_words: int) -> PrefixIndex:
    """For each word, the rows whose prefixes hold it, by falling remaining norm and then in order of row."""
    words = np.concatenate([prefixes.words for prefixes in prefixes_by_block])
    rows = np.concatenate([prefixes.rows for prefixes in prefixes_by_block])
    remaining_norms = np.concatenate([prefixes.remaining_norms for prefixes in prefixes_by_block])
    order = np.lexsort((-remaining_norms.round(_DECIMALS), words))
    return PrefixIndex(
        indptr=offsets_of(np.bincount(words, minlength=n_words)),
        rows=rows[order].astype(np.int32),
        remaining_norms=remaining_norms[order],
    )
