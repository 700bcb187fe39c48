"""Finding the sparse unit vectors whose cosine with each other is high."""

from typing import NamedTuple

import numpy as np

from plsa_cli.native.calls.arguments import CsrArrays, SparseRows, require
from plsa_cli.native.calls.ranking import empty_keys, empty_pool, ranking_of
from plsa_cli.native.loader import kernel
from plsa_cli.runtime.arrays import Array
from plsa_cli.runtime.ranking import Ranking


class PrefixIndex(NamedTuple):
    """For each word, the vectors that have it in their prefix.

    A vector's remaining norm at a word is the norm of its entries from that word on. Its prefix is the words
    at which that is the least cosine sought, or more. Two vectors that close share a word of their prefixes.
    Word w has the entries indptr[w] to indptr[w + 1], in order of falling `remaining_norms`.
    """

    indptr: Array
    # For each entry: the vector's int32 row, and its float32 remaining norm at the word.
    rows: Array
    remaining_norms: Array


def close_rows(
    *, rows: slice, vectors: SparseRows, prefixes: PrefixIndex, least_cosine: float, k: int
) -> Ranking:
    """For each of the `rows` of `vectors`, the `k` closest other rows with `least_cosine` or more.

    The vectors have length 1 or 0, and their words in rising order. The ranking's row 0 is for
    `rows.start`, and its ids are rows of `vectors`, closest first.
    """
    n_vectors = len(vectors)
    require(0 <= rows.start <= rows.stop <= n_vectors, "rows that lie within the matrix")
    require(len(prefixes.indptr) == vectors.n_columns + 1, "an index of all the words")
    require(len(prefixes.rows) == len(prefixes.remaining_norms) == prefixes.indptr[-1], "a whole index")
    arrays = CsrArrays.of(vectors)
    # The kernel fills these with each row's best, a cosine and an id to each int64.
    keys = empty_keys(rows.stop - rows.start, k)
    kernel("close_rows")(
        indptr=arrays.indptr,
        words=arrays.indices,
        values=arrays.data,
        prefix_indptr=prefixes.indptr,
        prefix_rows=prefixes.rows,
        prefix_norms=prefixes.remaining_norms,
        least_cosine=least_cosine,
        k=k,
        first=rows.start,
        end=rows.stop,
        keys=keys,
        # The rest is scratch.
        dense_row=np.zeros(vectors.n_columns, np.float32),
        compared_with=np.zeros(n_vectors, np.int32),
        pool=empty_pool(k),
    )
    return ranking_of(keys)
