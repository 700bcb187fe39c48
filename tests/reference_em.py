"""PLSA from its formulas, dense and in float64.

`counts` is documents x words, `p_z_given_d` is documents x topics, and `p_w_given_z` is words x topics.
"""

import numpy as np


def posterior(p_z_given_d, p_w_given_z, beta=1.0):
    """p(z|d,w), proportional to (p(z|d) p(w|z)) ** beta, as documents x words x topics."""
    joint = (p_z_given_d[:, None, :].astype(float) * p_w_given_z[None, :, :]) ** beta
    return joint / joint.sum(axis=2, keepdims=True)


def step(counts, p_z_given_d, p_w_given_z, beta=1.0, document_smoothing=0.0, word_smoothing=0.0):
    """The new p(z|d) and p(w|z) after one iteration of EM."""
    expected_counts = counts[:, :, None] * posterior(p_z_given_d, p_w_given_z, beta)
    document_topic_counts = expected_counts.sum(axis=1) + document_smoothing
    word_topic_counts = expected_counts.sum(axis=0) + word_smoothing
    new_p_z_given_d = document_topic_counts / document_topic_counts.sum(axis=1, keepdims=True)
    new_p_w_given_z = word_topic_counts / word_topic_counts.sum(axis=0)
    return new_p_z_given_d, new_p_w_given_z


def likelihood(counts, p_z_given_d, p_w_given_z):
    """The sum of n(d,w) log10 p(w|d) over all documents and words."""
    p_w_given_d = p_z_given_d.astype(float) @ p_w_given_z.T
    return float((counts * np.log10(p_w_given_d)).sum())
