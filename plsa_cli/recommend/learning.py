"""Fitting the blend's softmax regression."""

from collections.abc import Callable

import numpy as np
from scipy.optimize import minimize

from plsa_cli.arrays import Array, blocks
from plsa_cli.recommend.blend import log_sum_exp

# Pulls the weights toward the even ones, which is all that a small log can support.
_RIDGE = 2.0
_ITERATIONS = 40


def fitted_weights(
    features: Array, rows: Array, targets: Array, even: Array, pause: Callable[[], None]
) -> Array:
    """Weights that maximise sum(targets x log softmax(features @ weights)), with a softmax for each row.

    `features`, candidates x features, is centred within each row, which changes no softmax.
    """
    n_rows = int(rows[-1]) + 1
    sizes = np.maximum(np.bincount(rows), 1)
    for column in features.T:
        column -= (np.bincount(rows, column) / sizes).astype(np.float32)[rows]
    covariance = sum(
        features[part].T @ features[part].astype(float) for part in blocks(*features.shape)
    ) / len(rows)
    variances = np.diag(covariance) + 1e-4
    # The features overlap so much that L-BFGS would crawl without whitening them.
    whitening = np.linalg.inv(np.linalg.cholesky(covariance + 0.003 * np.diag(variances))).T
    row_targets = np.bincount(rows, targets)[rows]

    def loss(white: Array) -> tuple[float, Array]:
        pause()
        change = whitening @ white
        logits = (features @ (even + change).astype(np.float32)).astype(float)
        logits -= log_sum_exp(logits, rows, n_rows)[rows]
        gradient = (np.exp(logits) * row_targets - targets).astype(np.float32) @ features
        pull = _RIDGE * variances * change
        return pull @ change - targets @ logits, whitening.T @ (gradient + 2 * pull)

    options = {"maxiter": _ITERATIONS, "ftol": 1e-6}
    return (
        even + whitening @ minimize(loss, np.zeros(len(even)), jac=True, method="L-BFGS-B", options=options).x
    )
