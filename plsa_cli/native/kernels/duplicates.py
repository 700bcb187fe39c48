"""Finding the sparse unit vectors whose cosine with each other is high, without comparing all pairs.

A vector's remaining norm at a word is the norm of its entries from that word on, and its prefix is the words
at which that is t or more. The cosine of two vectors is at most the product of their remaining norms at their
first shared word. So it can reach t only if that word is in the prefix of both (Bayardo, Ma and Srikant
2007). Words are numbered from the rarest, so few pairs share one there.

A result is a key: a cosine and an id in one int64, from `key_of`. `offer` gathers a row's candidates in the
scratch `pool`, and `finish` writes the best k of them, in no order, and empties the pool.
"""

import numpy as np

from plsa_cli.native.jit import F32, I32, I64, Single, inline, kernel
from plsa_cli.native.kernels.ranking import finish, key_of, offer, score_of, threshold_of
from plsa_cli.native.simd import at

ZERO = np.float32(0)
# The bounds on squared lengths and cosines are this much too wide, so that rounding loses no pair.
ROUNDING_MARGIN = 1e-4
# A unit vector's squared length, with that margin.
WHOLE_SQUARED_NORM = 1.0001
# Two vectors with a cosine above this are copies of each other, but for rounding.
COPY_COSINE = 0.999999


@inline
def _cosine_or_zero(dense_row: F32, words: I32, values: F32, n_words: int, least_cosine: Single) -> Single:
    """The cosine of a dense and a sparse unit vector, or 0 if that is below `least_cosine`.

    If the words that the dense one lacks hold a squared length m of the other, the cosine is at most
    sqrt(1 - m). That ends most comparisons early.
    """
    cosine = ZERO
    unmatched = ZERO
    for p in range(n_words):
        cosine += values[p] * dense_row[words[p]]
        unmatched += values[p] * values[p] if dense_row[words[p]] == 0 else ZERO
        if unmatched > WHOLE_SQUARED_NORM - least_cosine * least_cosine:
            return ZERO
    return cosine if cosine >= least_cosine else ZERO


@kernel
def close_rows(
    indptr: I64,
    words: I32,
    values: F32,
    prefix_indptr: I64,
    prefix_rows: I32,
    prefix_norms: F32,
    least_cosine: Single,
    k: int,
    first: int,
    end: int,
    dense_row: F32,
    compared_with: I32,
    keys: I64,
    pool: I64,
) -> None:
    """For each row of a CSR from `first` to `end`, find the `k` closest others with `least_cosine` or more.

    They go to `keys`, which is (end - first) x k. From prefix_indptr[w] to prefix_indptr[w + 1] stand the
    `prefix_rows` whose prefix has the word w, by falling `prefix_norms`: their remaining norms at w.

    `dense_row` is scratch with a zero for each word. `compared_with` starts with a zero for each row, and
    holds i + 1 once that row has been compared with row i.
    """
    least_square = least_cosine * least_cosine
    for i in range(first, end):
        for p in range(indptr[i], indptr[i + 1]):
            dense_row[words[p]] = values[p]
        compared_with[i] = i + 1
        n_candidates = 0
        # The square of row i's remaining norm.
        square_left = WHOLE_SQUARED_NORM
        for p in range(indptr[i], indptr[i + 1]):
            for q in range(prefix_indptr[words[p]], prefix_indptr[words[p] + 1]):
                if square_left * prefix_norms[q] * prefix_norms[q] < least_square - ROUNDING_MARGIN:
                    break
                # The pool's threshold is what a newcomer must beat. If that is a copy, k copies are in hand.
                if score_of(threshold_of(pool, k)) > COPY_COSINE:
                    break
                j = prefix_rows[q]
                if compared_with[j] == i + 1:
                    continue
                compared_with[j] = i + 1
                start = indptr[j]
                length = indptr[j + 1] - start
                cosine = _cosine_or_zero(dense_row, at(words, start), at(values, start), length, least_cosine)
                if cosine > 0:
                    n_candidates = offer(pool, n_candidates, k, key_of(cosine, j))
            square_left -= values[p] * values[p]
            if square_left < least_square:
                break
        for p in range(indptr[i], indptr[i + 1]):
            dense_row[words[p]] = 0
        finish(pool, n_candidates, k, at(keys, (i - first) * k))
