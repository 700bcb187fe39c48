"""PLSA from its formulas, dense and in float64. `p_w_given_z` is words x topics."""

import numpy as np


def posterior(p_z_given_d, p_w_given_z, beta=1.0):
    joint = (p_z_given_d[:, None, :].astype(float) * p_w_given_z[None, :, :]) ** beta
    return joint / joint.sum(axis=2, keepdims=True)


def step(counts, p_z_given_d, p_w_given_z, beta=1.0, document_smoothing=0.0, word_smoothing=0.0):
    expected = counts[:, :, None] * posterior(p_z_given_d, p_w_given_z, beta)
    by_document, by_word = expected.sum(axis=1) + document_smoothing, expected.sum(axis=0) + word_smoothing
    return by_document / by_document.sum(axis=1, keepdims=True), by_word / by_word.sum(axis=0)


def likelihood(counts, p_z_given_d, p_w_given_z):
    return float((counts * np.log10(p_z_given_d.astype(float) @ p_w_given_z.T)).sum())
