"""Typed calls of the kernels for the mixture of unigrams, in which each document has one topic, and of log Γ.

A padded matrix is float32, with zeros after the topics that fill each row up to whole SIMD vectors. A `Pass`
is a sweep over blocks of rows, which the caller runs with `run_passes`.
"""

from typing import NamedTuple

import numpy as np

from plsa_cli.native.calls.matrices import check_shape, topic_row
from plsa_cli.native.calls.row_blocks import RowBlocks
from plsa_cli.native.loader import Pass, kernel
from plsa_cli.native.target import width_for
from plsa_cli.runtime.arrays import Array

# Floats between the scratch rows of two threads, which keep them off one cache line.
_SCRATCH_GAP = 32


class MixtureTopics(NamedTuple):
    """The topics of a mixture, as counts: p(w|z) = (sums[w, z] + priors[w]) / (totals[z] + sum(priors))."""

    # Words x topics, padded.
    sums: Array
    # A float32 for each word.
    priors: Array
    # This and the next two have a number for each topic.
    totals: Array
    # p(z) is in proportion to these.
    sizes: Array
    # The E-step multiplies p(w|z) by these, for each token, which is one occurrence of a word.
    weights: Array


def adding_word_sums(*, postings: RowBlocks, scale: float, p_z_given_d: Array, word_sums: Array) -> Pass:
    """The pass for word_sums += scale * postings @ p_z_given_d, where `postings` is words x documents.

    The two dense matrices need not be padded.
    """
    width = p_z_given_d.shape[1]
    check_shape("p_z_given_d", p_z_given_d, postings.n_columns, width)
    check_shape("word_sums", word_sums, postings.n_rows, width)
    add = kernel("add_word_sums").bind(
        indptr=postings.indptr,
        indices=postings.indices,
        data=postings.data,
        scale=scale,
        width=width,
        p_z_given_d=p_z_given_d,
        word_sums=word_sums,
    )
    return postings.pass_of([add])


def topic_posteriors(
    *,
    counts: RowBlocks,
    tokens_per_weight: Array,
    topics: MixtureTopics,
    leave_out_scale: float,
    p_z_given_d: Array,
    log2_evidence: Array,
    n_threads: int,
) -> Pass:
    """The pass that overwrites each row of the padded `p_z_given_d` with p(z | the document's words).

    A value of 1 in row d of `counts` stands for tokens_per_weight[d] tokens. The float64 `log2_evidence` gets
    log2 of the sum over z of sizes[z] p(words | z).

    `leave_out_scale` is the `scale` at which `adding_word_sums` added these documents to `topics`, or 0 if it
    did not. Each one's part, by its old row of `p_z_given_d`, is left out of its own posterior.
    """
    n_topics = len(topics.sizes)
    width = width_for(n_topics)
    check_shape("tokens_per_weight", tokens_per_weight, counts.n_rows)
    check_shape("topics.sums", topics.sums, counts.n_columns, width)
    check_shape("topics.priors", topics.priors, counts.n_columns)
    check_shape("p_z_given_d", p_z_given_d, counts.n_rows, width)
    check_shape("log2_evidence", log2_evidence, counts.n_rows)
    scratch_stride = width + _SCRATCH_GAP
    posteriors = kernel("topic_posteriors").bind(
        indptr=counts.indptr,
        indices=counts.indices,
        data=counts.data,
        tokens_per_weight=tokens_per_weight,
        leave_out_scale=leave_out_scale,
        word_sums=topics.sums,
        priors=topics.priors,
        prior_total=topics.priors.sum(dtype=float),
        totals=topic_row(topics.totals, n_topics),
        sizes=topic_row(topics.sizes, n_topics),
        log2_weights=topic_row(np.log2(topics.weights), n_topics),
        n_topics=n_topics,
        width=width,
        scratch=np.empty((n_threads, scratch_stride), np.float32),
        scratch_stride=scratch_stride,
        p_z_given_d=p_z_given_d,
        log2_evidence=log2_evidence,
    )
    return counts.pass_of([posteriors])


def log_gamma_of_sums(matrix: Array, *, addends: Array | float) -> Array:
    """log Γ(matrix + addends) as float32, to within 0.02. There is an addend for each column.

    A `matrix` that is contiguous float32 is overwritten with the result.
    """
    matrix = np.ascontiguousarray(matrix, np.float32)
    n_rows, width = matrix.shape
    addend_row = np.atleast_1d(addends).astype(np.float32)
    check_shape("addends", addend_row, width)
    kernel("log_gamma_of_sums")(n_rows=n_rows, width=width, matrix=matrix, addends=addend_row)
    return matrix
