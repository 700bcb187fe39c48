"""The EM step of Gaussian PLSA, a block of users or of items at a time. The posterior is never stored.

Matrices are padded to `width`. `logs` is beta log2 p(z|u). `terms` has three rows for each item: the means,
curvatures and peaks in beta log2 N(x) = peak + curvature (x - mean)^2. `floats` is scratch for each thread.
"""

from typing import Any

import numpy as np

from plsa_cli.native import simd
from plsa_cli.native.jit import F32, F64, I32, I64, Single, inline, kernel
from plsa_cli.native.kernels.matrices import exp2, log2
from plsa_cli.native.simd import LANES, add, at, lanes_of, load, multiply, multiply_add, splat, store, zeros
from plsa_cli.native.target import RATINGS_RUN as RUN

f32 = np.float32
# It keeps a wild rating from having no topic at all, and float32 from denormals.
LEAST_LOG = -86.0
HALF_LOG2_E, TWO_PI, TINY = 0.7213475204, 6.2831853072, 1e-15


@kernel
def tempered_logs(first_row: int, end_row: int, width: int, beta: Single, mixes: F32, logs: F32) -> None:
    for i in range(first_row * width, end_row * width):
        logs[i] = beta * log2(mixes[i])


@kernel
def density_terms(
    first_row: int,
    end_row: int,
    width: int,
    beta: Single,
    means: F32,
    variances: F32,
    terms: F32,
    n_floats: int,
) -> None:
    for i in range(first_row * width, end_row * width):
        variance = max(variances[i], f32(TINY))
        terms[i], terms[n_floats + i] = means[i], -beta * f32(HALF_LOG2_E) / variance
        terms[2 * n_floats + i] = -beta * log2(f32(TWO_PI) * variance) / f32(2)


@inline
def _add_posteriors(zero: Any, by_user: bool, row: int, ratings: Any, model: Any, sums: F32) -> float:
    """Add a run's posteriors to `sums`. An item's next two rows get them times the rating and its square.

    For a user, gives the sum of log2 of the ratings' densities.
    """
    others, values, n = ratings
    width, mask, logs, terms, n_floats = model
    joint, total_log = at(sums, 3 * width), 0.0
    for p in range(n):
        user, item = (row, others[p]) if by_user else (others[p], row)
        own, value = at(terms, item * width), splat(-values[p], zero)
        for z in range(0, width, lanes_of(zero)):
            gap = add(load(own, z, zero), value)
            rest = add(load(own, 2 * n_floats + z, zero), load(logs, user * width + z, zero))
            log = multiply_add(multiply(gap, gap), load(own, n_floats + z, zero), rest)
            store(joint, p * width + z, simd.maximum(log, splat(LEAST_LOG, zero)))
    for i in range(n * width):
        joint[i] = exp2(joint[i])
    for p in range(n):
        total, own = zero, at(joint, p * width)
        for z in range(0, width, lanes_of(zero)):
            total = multiply_add(load(own, z, zero), load(mask, z, zero), total)
        density = simd.sum_of(total)
        total_log += log2(density) if by_user else 0
        factor = f32(1) / density
        for power in range(1 if by_user else 3):
            for z in range(0, width, lanes_of(zero)):
                place = power * width + z
                store(
                    sums,
                    place,
                    multiply_add(load(own, z, zero), splat(factor, zero), load(sums, place, zero)),
                )
            factor *= values[p]
    return total_log


@inline
def _moments(by_user: bool, row: int, csr: Any, model: Any, floats: F32, moments: F64) -> float:
    (indptr, others, values), width, total_log = csr, model[0], 0.0
    n_sums = width if by_user else 3 * width
    for z in range(n_sums):
        moments[z] = 0
    for first in range(indptr[row], indptr[row + 1], RUN):
        run = at(others, first), at(values, first), min(RUN, indptr[row + 1] - first)
        for z in range(n_sums):
            floats[z] = 0
        if width < LANES:
            total_log += _add_posteriors(zeros(4), by_user, row, run, model, floats)
        else:
            total_log += _add_posteriors(zeros(LANES), by_user, row, run, model, floats)
        for z in range(n_sums):
            moments[z] += floats[z]
    return total_log


@kernel
def renew_raters(
    thread: int, block: int, first_row: int, end_row: int,
    width: int, mask: F32, logs: F32, terms: F32, n_floats: int, floats: F32, doubles: F64, stride: int,
    indptr: I64, items: I32, values: F32, n_topics: int, smoothing: float, mixes: F32, likelihoods: F64,
) -> None:  # fmt: skip
    """Write the new p(z|u) to `mixes`, and at beta 1 the log2 likelihood of the old to likelihoods[block]."""
    model, sums, total_log = (width, mask, logs, terms, n_floats), at(doubles, thread * stride), 0.0
    for u in range(first_row, end_row):
        total_log += _moments(True, u, (indptr, items, values), model, at(floats, thread * stride), sums)
        inverse = 1 / max(indptr[u + 1] - indptr[u] + n_topics * smoothing, TINY)
        for z in range(width):
            mixes[u * width + z] = max((sums[z] + smoothing) * inverse, TINY) * mask[z]
    likelihoods[block] = total_log


@kernel
def renew_items(
    thread: int, first_row: int, end_row: int,
    width: int, mask: F32, logs: F32, terms: F32, n_floats: int, floats: F32, doubles: F64, stride: int,
    indptr: I64, users: I32, values: F32, item_means: F64, mean_prior: float, pooled: float,
    variance_prior: float, masses: F32, means: F32, variances: F32,
) -> None:  # fmt: skip
    """Each item's expected ratings in each topic, and their mean and variance, shrunk by the priors."""
    model, sums = (width, mask, logs, terms, n_floats), at(doubles, thread * stride)
    for i in range(first_row, end_row):
        _moments(False, i, (indptr, users, values), model, at(floats, thread * stride), sums)
        prior = mean_prior * item_means[i]
        for z in range(width):
            mass, first, second = sums[z], sums[width + z], sums[2 * width + z]
            mean = (first + prior) / max(mass + mean_prior, TINY)
            squares = max(second - mean * (2 * first - mean * mass), 0)
            masses[i * width + z], means[i * width + z] = max(mass, TINY), mean
            variances[i * width + z] = (squares + variance_prior * pooled) / (mass + variance_prior)
