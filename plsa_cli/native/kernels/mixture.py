"""The step of a mixture of unigrams, and the evidence for merging topics."""

import numpy as np

from plsa_cli.native.jit import F32, F64, I32, I64, Single, kernel
from plsa_cli.native.kernels.matrices import exp2, log2
from plsa_cli.native.simd import at

f32 = np.float32
LN_2, LOG_ROOT_2_PI = 0.69314718, 0.91893853
LEAST_LOG2 = -49.0  # about that of the floor under every probability


@kernel
def add_mixes(
    first_row: int,
    end_row: int,
    indptr: I64,
    indices: I32,
    data: F32,
    scale: Single,
    width: int,
    mixes: F32,
    sums: F32,
) -> None:
    """sums += scale * (a CSR matrix) @ mixes."""
    for i in range(first_row, end_row):
        row = at(sums, i * width)
        for p in range(indptr[i], indptr[i + 1]):
            weight, mix = data[p] * scale, at(mixes, indices[p] * width)
            for z in range(width):
                row[z] += weight * mix[z]


@kernel
def topic_posteriors(
    thread: int,
    first_row: int,
    end_row: int,
    indptr: I64,
    indices: I32,
    data: F32,
    tokens: F32,
    own: Single,
    sums: F32,
    priors: F32,
    prior_total: Single,
    totals: F32,
    sizes: F32,
    log_weights: F32,
    n_topics: int,
    width: int,
    scratch: F32,
    stride: int,
    mixes: F32,
    logs: F64,
) -> None:
    """mixes[d] becomes p(z | the words of d), and logs[d] the log2 of their probability.

    p(z) is in proportion to `sizes`, and p(w|z) is (sums + priors) / (totals + prior_total), times a weight.
    A value of row d stands for tokens[d] tokens. It had added `own` times as much, by the old mixes[d], to
    `sums`, `totals` and `sizes`; that is taken out again, so that a document does not vote for itself.
    """
    scores = at(scratch, thread * stride)
    for d in range(first_row, end_row):
        mix, length = at(mixes, d * width), f32(0)
        for p in range(indptr[d], indptr[d + 1]):
            length += data[p]
        added, n_tokens = length * own, length * tokens[d]
        for z in range(width):
            total = max(totals[z] - added * mix[z], f32(0)) + prior_total + added * f32(0.5)
            size = max(sizes[z] - added * mix[z], f32(0)) + added + f32(1e-30)
            scores[z] = log2(size) + n_tokens * (log_weights[z] - log2(total))
        for p in range(indptr[d], indptr[d + 1]):
            row, prior = at(sums, indices[p] * width), priors[indices[p]]
            added, n_tokens = data[p] * own, data[p] * tokens[d]
            for z in range(width):
                scores[z] += n_tokens * log2(max(row[z] - added * mix[z], f32(0)) + prior)
        best, total = scores[0], f32(0)
        for z in range(n_topics):
            best = max(best, scores[z])
        for z in range(width):
            scores[z] = exp2(min(max(scores[z] - best, f32(LEAST_LOG2)), f32(0)))
        for z in range(n_topics):
            total += scores[z]
        for z in range(n_topics):
            mix[z] = scores[z] / total
        logs[d] = best + log2(total)


@kernel
def log_gamma_of_sums(n_rows: int, width: int, matrix: F32, row: F32) -> None:
    """matrix = log Γ(matrix + row), to within 0.02, by Burnside's form of Stirling's series."""
    for i in range(n_rows):
        values = at(matrix, i * width)
        for j in range(width):
            x = values[j] + row[j]
            half = x + f32(0.5)
            leading = f32(LN_2) * (half * log2(half) - log2(x)) - half
            values[j] = leading + f32(LOG_ROOT_2_PI) - f32(1 / 24) / half
