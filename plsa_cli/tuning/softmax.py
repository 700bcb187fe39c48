"""Softmax regression, also called the conditional logit: learning which of a row's candidates is chosen."""

from collections.abc import Callable, Iterable

import numpy as np
from scipy import sparse
from scipy.optimize import minimize

from plsa_cli.recommend.item_tables import Pause
from plsa_cli.recommend.reranker import log_sum_exp
from plsa_cli.runtime.arrays import Array, blocks, offsets_of

# The builtin `map`, or that of a thread pool.
MapBlocks = Callable[[Callable[[slice], Array], Iterable[slice]], Iterable[Array]]

# Pulls the weights toward the prior ones, since a little data cannot support moving far from them.
USUAL_RIDGE = 2.0
# Newton's method ends after so many steps, or when the gradient is this share of the targets' sum.
_MOST_STEPS = 15
_GRADIENT_TOLERANCE = 1e-4
# Added to each feature's variance, so that a constant feature is not divided by zero.
_VARIANCE_FLOOR = np.float32(1e-4)
# One task adds this many candidates x features to the Hessian.
_HESSIAN_BLOCK = 1 << 18


def softmax_regression(
    features: Array,
    rows: Array,
    targets: Array,
    base_logits: Array,
    prior: Array,
    pause: Pause,
    ridge: float = USUAL_RIDGE,
    guess: Array | None = None,
    map_blocks: MapBlocks = map,
) -> tuple[Array, float]:
    """The weights that minimise this loss, and the loss there:

        -sum(targets * log softmax(features @ weights + base_logits)) + ridge * |scales * (weights - prior)|^2

    `features` is float32, candidates x features, and is overwritten. `rows`, `targets` and `base_logits` have
    a value for each candidate. A target is how much the candidate counts as chosen, and a base logit is a
    fixed term. `rows` is sorted, and the candidates of one row share a softmax. `scales` are the features'
    deviations within a row. The search starts at `guess`, or else at `prior`. `pause` is called at each
    evaluation of the loss, and raises if the run must stop.
    """
    row_sizes = np.bincount(rows)
    row_targets = np.bincount(rows, targets)
    scales = _standardise(features, rows, row_sizes)
    # From here on, weights are those of the standardised features.
    scaled_prior = prior * scales

    def log_probabilities(weights: Array) -> Array:
        logits = features @ weights.astype(np.float32) + base_logits
        return logits - log_sum_exp(logits, rows, len(row_sizes))[rows]

    def loss_and_gradient(weights: Array) -> tuple[float, Array]:
        pause()
        log_p = log_probabilities(weights)
        from_prior = weights - scaled_prior
        residuals = (np.exp(log_p) * row_targets[rows] - targets).astype(np.float32)
        loss = ridge * from_prior @ from_prior - targets @ log_p
        return loss, residuals @ features + 2 * ridge * from_prior

    def hessian(weights: Array) -> Array:
        """The ridge's part, plus each row's covariance of the features under its softmax times its target."""
        probabilities = np.exp(log_probabilities(weights))
        row_means = _weighted_row_sums(features, probabilities, row_sizes)
        root_masses = np.sqrt(probabilities * row_targets[rows], dtype=np.float32)[:, None]

        def covariance_of(block: slice) -> Array:
            deviations = (features[block] - row_means[rows[block]]) * root_masses[block]
            return deviations.T @ deviations

        covariances = map_blocks(covariance_of, blocks(len(features), len(weights), _HESSIAN_BLOCK))
        return sum(covariances, start=2 * ridge * np.eye(len(weights)))

    optimum = minimize(
        loss_and_gradient,
        x0=scaled_prior if guess is None else guess * scales,
        jac=True,
        hess=hessian,
        method="trust-exact",
        options={"maxiter": _MOST_STEPS, "gtol": _GRADIENT_TOLERANCE * targets.sum()},
    )
    return optimum.x / scales, float(optimum.fun)


def _standardise(features: Array, rows: Array, row_sizes: Array) -> Array:
    """Centre `features` within each row and scale them to unit variance, in place. Returns the divisors.

    Centring changes no softmax, and with the scaling it makes float32 precise enough for the sums.
    """
    row_means = _weighted_row_sums(features, 1 / row_sizes[rows], row_sizes)
    for block in blocks(*features.shape):
        features[block] -= row_means[rows[block]]
    variances = np.einsum("ij,ij->j", features, features) / len(rows)
    scales = np.sqrt(variances + _VARIANCE_FLOOR)
    features /= scales
    return scales


def _weighted_row_sums(features: Array, factors: Array, row_sizes: Array) -> Array:
    """Rows x features: the sum over each row's candidates of their features, each times its factor."""
    candidates = np.arange(len(factors))
    rows_by_candidates = sparse.csr_array((factors.astype(np.float32), candidates, offsets_of(row_sizes)))
    return rows_by_candidates @ features
