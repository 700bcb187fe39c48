"""Fitting the blend's softmax regression."""

from collections.abc import Callable

import numpy as np
from scipy import sparse
from scipy.optimize import minimize

from plsa_cli.arrays import Array, blocks, starts_of
from plsa_cli.recommend.blend import log_sum_exp

# Pulls the weights toward the even ones, which is all that a small log can support.
_RIDGE = 2.0
_MOST_STEPS = 15


def fitted_weights(
    features: Array, rows: Array, targets: Array, offsets: Array, even: Array, pause: Callable[[], None]
) -> tuple[Array, float]:
    """Weights that minimise -sum(targets x log softmax(features @ weights + offsets)), and that loss.

    `features` is candidates x features, and each row, a run of candidates, has its own softmax.
    """
    sizes, row_targets = np.bincount(rows), np.bincount(rows, targets)

    def row_sums(factors: Array) -> Array:
        return (
            sparse.csr_array((factors.astype(np.float32), np.arange(len(rows)), starts_of(sizes))) @ features
        )

    # Centring within a row changes no softmax, and with the scaling it lets float32 do the sums.
    features = features - row_sums(1 / sizes[rows])[rows]
    scales = np.sqrt(np.einsum("ij,ij->j", features, features) / len(rows) + np.float32(1e-4))
    features /= scales
    start = even * scales

    def log_chances(weights: Array) -> Array:
        logits = features @ weights.astype(np.float32) + offsets
        return logits - log_sum_exp(logits, rows, len(sizes))[rows]

    def loss(weights: Array) -> tuple[float, Array]:
        pause()
        logs, change = log_chances(weights), weights - start
        gradient = (np.exp(logs) * row_targets[rows] - targets).astype(np.float32) @ features
        return _RIDGE * change @ change - targets @ logs, gradient + 2 * _RIDGE * change

    def curvature(weights: Array) -> Array:
        chances = np.exp(log_chances(weights))
        means, roots = row_sums(chances), np.sqrt(chances * row_targets[rows], dtype=np.float32)[:, None]
        total = 2 * _RIDGE * np.eye(len(weights))
        for part in blocks(len(features), len(weights), 1 << 18):
            spread = (features[part] - means[rows[part]]) * roots[part]
            total += spread.T @ spread
        return total

    options = {"maxiter": _MOST_STEPS, "gtol": 1e-4 * targets.sum()}
    found = minimize(loss, start, jac=True, hess=curvature, method="trust-exact", options=options)
    return found.x / scales, float(found.fun)
