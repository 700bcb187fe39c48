"""Kernels for the EM step of a mixture of unigrams, in which each document has one topic, and log Γ.

Dense matrices are float32, with `width` floats to a row, of which the first are the topics. A kernel with
`first_row` and `end_row` is called on that block of rows.
"""

import numpy as np

from plsa_cli.native.jit import F32, F64, I32, I64, Single, inline, kernel
from plsa_cli.native.kernels.matrices import exp2, log2
from plsa_cli.native.simd import at

f32 = np.float32

LN_2 = f32(0.69314718)
LN_ROOT_2_PI = f32(0.91893853)
# The coefficient of the first correction in Burnside's series.
BURNSIDE_CORRECTION = f32(1 / 24)
# log2 of about 1e-15, which is the floor under every probability.
LEAST_LOG2 = f32(-49.0)
# It keeps the logarithm of an empty topic's size finite.
TINY_SIZE = f32(1e-30)


@kernel
def add_word_sums(
    first_row: int,
    end_row: int,
    indptr: I64,
    indices: I32,
    data: F32,
    scale: Single,
    width: int,
    p_z_given_d: F32,
    word_sums: F32,
) -> None:
    """word_sums += scale * postings @ p_z_given_d, where the CSR matrix of postings is words x documents."""
    for w in range(first_row, end_row):
        word_row = at(word_sums, w * width)
        for p in range(indptr[w], indptr[w + 1]):
            weight = data[p] * scale
            document_row = at(p_z_given_d, indices[p] * width)
            for z in range(width):
                word_row[z] += weight * document_row[z]


@inline
def _write_softmax(log2_scores: F32, n_topics: int, width: int, out: F32) -> Single:
    """out = 2**log2_scores, normalised. Returns log2 of their sum, and overwrites `log2_scores`."""
    best = log2_scores[0]
    for z in range(n_topics):
        best = max(best, log2_scores[z])
    ratios = log2_scores
    for z in range(width):
        ratios[z] = exp2(min(max(log2_scores[z] - best, LEAST_LOG2), f32(0)))
    total = f32(0)
    for z in range(n_topics):
        total += ratios[z]
    for z in range(n_topics):
        out[z] = ratios[z] / total
    return best + log2(total)


@kernel
def topic_posteriors(
    thread: int,
    first_row: int,
    end_row: int,
    indptr: I64,
    indices: I32,
    data: F32,
    tokens_per_weight: F32,
    leave_out_scale: Single,
    word_sums: F32,
    priors: F32,
    prior_total: Single,
    totals: F32,
    sizes: F32,
    log2_weights: F32,
    n_topics: int,
    width: int,
    scratch: F32,
    scratch_stride: int,
    p_z_given_d: F32,
    log2_evidence: F64,
) -> None:
    """Overwrite p_z_given_d[d] with p(z | the words of d), for a block of a documents x words CSR matrix.

    A topic's score is sizes[z] times the product over the document's tokens of 2**log2_weights[z] p(w|z),
    where p(w|z) = (word_sums[w, z] + priors[w]) / (totals[z] + prior_total). A token is one occurrence of a
    word, and a value of 1 in row d of `data` stands for tokens_per_weight[d] of them. log2_evidence[d]
    becomes log2 of the sum of the scores.

    Document d had added its `data`, times `leave_out_scale` and the old p_z_given_d[d], to `word_sums`,
    `totals` and `sizes`. That is taken out again, so that a document does not vote for itself. Each thread
    has a row of `scratch_stride` in `scratch`.
    """
    log2_scores = at(scratch, thread * scratch_stride)
    for d in range(first_row, end_row):
        posterior = at(p_z_given_d, d * width)
        length = f32(0)
        for p in range(indptr[d], indptr[d + 1]):
            length += data[p]

        # The sizes and the denominators of p(w|z), as if the document joined topic z a token at a time. The
        # size gains its whole length. The denominator gains half, as it would have by the average token.
        added = length * leave_out_scale
        n_tokens = length * tokens_per_weight[d]
        for z in range(width):
            total = max(totals[z] - added * posterior[z], f32(0)) + prior_total + added * f32(0.5)
            size = max(sizes[z] - added * posterior[z], f32(0)) + added + TINY_SIZE
            log2_scores[z] = log2(size) + n_tokens * (log2_weights[z] - log2(total))

        # The numerators of p(w|z).
        for p in range(indptr[d], indptr[d + 1]):
            word_row = at(word_sums, indices[p] * width)
            prior = priors[indices[p]]
            added = data[p] * leave_out_scale
            n_tokens = data[p] * tokens_per_weight[d]
            for z in range(width):
                count = max(word_row[z] - added * posterior[z], f32(0))
                log2_scores[z] += n_tokens * log2(count + prior)

        log2_evidence[d] = _write_softmax(log2_scores, n_topics, width, posterior)


@kernel
def log_gamma_of_sums(n_rows: int, width: int, matrix: F32, addends: F32) -> None:
    """matrix = log Γ(matrix + addends), to within 0.02, with an addend for each column.

    By Burnside's form of Stirling's series, with h = x + 1/2:
    log Γ(x) = h log h - log x - h + log sqrt(2 pi) - 1 / (24 h).
    """
    for i in range(n_rows):
        row = at(matrix, i * width)
        for j in range(width):
            x = row[j] + addends[j]
            h = x + f32(0.5)
            leading = LN_2 * (h * log2(h) - log2(x)) - h
            row[j] = leading + LN_ROOT_2_PI - BURNSIDE_CORRECTION / h
