"""Kernels for the EM step of Gaussian PLSA, a block of users or of items at a time.

The posterior of a rating x of item i by user u is in proportion to (p(z|u) N(x; mean[i, z], variance[i, z]))
to the power beta. Both halves of a step work it out from two arrays, and neither stores it:

- `user_logs`, users x topics, is beta log2 p(z|u).
- `terms` is three matrices of items x topics, `term_stride` floats apart. They are the means, the curvatures
  and the peaks in beta log2 N(x) = peak + curvature (x - mean)**2.

Matrices are float32, with `width` floats to a row: the topics, and padding up to whole SIMD vectors.
`topic_mask` is 1 for a topic and 0 in the padding. A kernel is called on one block of rows, `first_row` up to
`end_row`. Each thread has a row of `scratch_stride` in `float_scratch` and in `double_scratch`.
"""

from typing import Any, NamedTuple

import numpy as np

from plsa_cli.native import simd
from plsa_cli.native.em_layout import N_MOMENTS, RATINGS_RUN
from plsa_cli.native.jit import F32, F64, I32, I64, Single, inline, kernel
from plsa_cli.native.kernels.matrices import exp2, log2
from plsa_cli.native.simd import LANES, add, at, lanes_of, load, multiply, multiply_add, splat, store, zeros

f32 = np.float32

HALF_LOG2_E = f32(0.7213475204)
TWO_PI = f32(6.2831853072)
# The least log2 of a joint density. It keeps a wild rating from having no topic, and float32 from denormals.
LEAST_LOG2 = -86.0
# The floor under a probability, a variance or a divisor.
TINY = 1e-15


class _Model(NamedTuple):
    """What a posterior is worked out from."""

    width: int
    topic_mask: F32
    user_logs: F32
    terms: F32
    term_stride: int


class _Ratings(NamedTuple):
    """A CSR matrix of ratings. With `rows_are_users` it is users x items, and otherwise items x users."""

    rows_are_users: bool
    indptr: I64
    columns: I32
    values: F32


class _Run(NamedTuple):
    """`n` consecutive ratings of one row of `_Ratings`, RATINGS_RUN at most."""

    rows_are_users: bool
    row: int
    columns: I32
    values: F32
    n: int


@kernel
def tempered_logs(
    first_row: int, end_row: int, width: int, beta: Single, p_z_given_u: F32, user_logs: F32
) -> None:
    """Fill `user_logs` for a block of users."""
    for i in range(first_row * width, end_row * width):
        user_logs[i] = beta * log2(p_z_given_u[i])


@kernel
def density_terms(
    first_row: int,
    end_row: int,
    width: int,
    beta: Single,
    means: F32,
    variances: F32,
    terms: F32,
    term_stride: int,
) -> None:
    """Fill `terms` for a block of items."""
    for i in range(first_row * width, end_row * width):
        variance = max(variances[i], f32(TINY))
        mean = means[i]
        curvature = -beta * HALF_LOG2_E / variance
        peak = -beta * log2(TWO_PI * variance) / f32(2)
        terms[i] = mean
        terms[term_stride + i] = curvature
        terms[2 * term_stride + i] = peak


@inline
def _write_joint_densities(zero: Any, run: _Run, model: _Model, joint: F32) -> None:
    """Row p of `joint` becomes (p(z|u) N(rating))**beta for rating p of the run.

    `zero` is a vector of zeros with the number of lanes to work with.
    """
    width = model.width
    for p in range(run.n):
        user = run.row if run.rows_are_users else run.columns[p]
        item = run.columns[p] if run.rows_are_users else run.row
        item_terms = at(model.terms, item * width)
        minus_rating = splat(-run.values[p], zero)
        for z in range(0, width, lanes_of(zero)):
            gap = add(load(item_terms, z, zero), minus_rating)
            peak = load(item_terms, 2 * model.term_stride + z, zero)
            log_at_mean = add(peak, load(model.user_logs, user * width + z, zero))
            curvature = load(item_terms, model.term_stride + z, zero)
            log_joint = multiply_add(multiply(gap, gap), curvature, log_at_mean)
            store(joint, p * width + z, simd.maximum(log_joint, splat(LEAST_LOG2, zero)))
    for i in range(run.n * width):
        joint[i] = exp2(joint[i])


@inline
def _add_posteriors(zero: Any, run: _Run, model: _Model, sums: F32) -> float:
    """Add the run's posteriors to the first row of `sums`. The rows after its N_MOMENTS, three, are scratch.

    For an item, the second and third rows gain the posteriors times the rating and times its square, and 0 is
    returned. For a user, the sum of log2 of the ratings' densities is returned.
    """
    width = model.width
    joint = at(sums, N_MOMENTS * width)
    _write_joint_densities(zero, run, model, joint)
    log2_likelihood = 0.0
    for p in range(run.n):
        rating_joint = at(joint, p * width)
        by_lane = zero
        for z in range(0, width, lanes_of(zero)):
            by_lane = multiply_add(load(rating_joint, z, zero), load(model.topic_mask, z, zero), by_lane)
        density = simd.sum_of(by_lane)
        if run.rows_are_users:
            log2_likelihood += log2(density)
        # In each turn of the loop below, this is rating**power / density.
        factor = f32(1) / density
        for power in range(1 if run.rows_are_users else N_MOMENTS):
            for z in range(0, width, lanes_of(zero)):
                place = power * width + z
                total = multiply_add(
                    load(rating_joint, z, zero), splat(factor, zero), load(sums, place, zero)
                )
                store(sums, place, total)
            factor *= run.values[p]
    return log2_likelihood


@inline
def _write_moments(ratings: _Ratings, row: int, model: _Model, scratch: F32, moments: F64) -> float:
    """As `_add_posteriors`, for a whole row, into `moments`. Each run is added in float32 first."""
    width = model.width
    n_sums = width if ratings.rows_are_users else N_MOMENTS * width
    for z in range(n_sums):
        moments[z] = 0
    log2_likelihood = 0.0
    for first in range(ratings.indptr[row], ratings.indptr[row + 1], RATINGS_RUN):
        run = _Run(
            rows_are_users=ratings.rows_are_users,
            row=row,
            columns=at(ratings.columns, first),
            values=at(ratings.values, first),
            n=min(RATINGS_RUN, ratings.indptr[row + 1] - first),
        )
        for z in range(n_sums):
            scratch[z] = 0
        if width < LANES:
            log2_likelihood += _add_posteriors(zeros(4), run, model, scratch)
        else:
            log2_likelihood += _add_posteriors(zeros(LANES), run, model, scratch)
        for z in range(n_sums):
            moments[z] += scratch[z]
    return log2_likelihood


@kernel
def renew_users(
    thread: int,
    block: int,
    first_row: int,
    end_row: int,
    width: int,
    topic_mask: F32,
    user_logs: F32,
    terms: F32,
    term_stride: int,
    float_scratch: F32,
    double_scratch: F64,
    scratch_stride: int,
    indptr: I64,
    items: I32,
    ratings: F32,
    n_topics: int,
    smoothing: float,
    p_z_given_u: F32,
    block_likelihoods: F64,
) -> None:
    """p_z_given_u[u] = (the sum of u's posteriors + smoothing) / (u's ratings + n_topics * smoothing).

    At a beta of 1, block_likelihoods[block] becomes the block's log2 likelihood from before the update.
    """
    model = _Model(
        width=width, topic_mask=topic_mask, user_logs=user_logs, terms=terms, term_stride=term_stride
    )
    by_user = _Ratings(rows_are_users=True, indptr=indptr, columns=items, values=ratings)
    scratch = at(float_scratch, thread * scratch_stride)
    posterior_sums = at(double_scratch, thread * scratch_stride)
    log2_likelihood = 0.0
    for u in range(first_row, end_row):
        log2_likelihood += _write_moments(by_user, u, model, scratch, posterior_sums)
        n_ratings = indptr[u + 1] - indptr[u]
        inverse = 1 / max(n_ratings + n_topics * smoothing, TINY)
        for z in range(width):
            p_z_given_u[u * width + z] = max((posterior_sums[z] + smoothing) * inverse, TINY) * topic_mask[z]
    block_likelihoods[block] = log2_likelihood


@kernel
def renew_items(
    thread: int,
    first_row: int,
    end_row: int,
    width: int,
    topic_mask: F32,
    user_logs: F32,
    terms: F32,
    term_stride: int,
    float_scratch: F32,
    double_scratch: F64,
    scratch_stride: int,
    indptr: I64,
    users: I32,
    ratings: F32,
    prior_means: F64,
    mean_strength: float,
    prior_variance: float,
    variance_strength: float,
    masses: F32,
    means: F32,
    variances: F32,
) -> None:
    """Write each item's `masses`, its expected number of ratings in each topic, and their mean and variance.

    A mean is shrunk as if by `mean_strength` more ratings of prior_means[item], and a variance as if by
    `variance_strength` more with `prior_variance`.
    """
    model = _Model(
        width=width, topic_mask=topic_mask, user_logs=user_logs, terms=terms, term_stride=term_stride
    )
    by_item = _Ratings(rows_are_users=False, indptr=indptr, columns=users, values=ratings)
    scratch = at(float_scratch, thread * scratch_stride)
    moments = at(double_scratch, thread * scratch_stride)
    for i in range(first_row, end_row):
        _write_moments(by_item, i, model, scratch, moments)
        prior_sum = mean_strength * prior_means[i]
        for z in range(width):
            mass = moments[z]
            rating_sum = moments[width + z]
            square_sum = moments[2 * width + z]
            mean = (rating_sum + prior_sum) / max(mass + mean_strength, TINY)
            squared_errors = max(square_sum - mean * (2 * rating_sum - mean * mass), 0)
            place = i * width + z
            masses[place] = max(mass, TINY)
            means[place] = mean
            variances[place] = (squared_errors + variance_strength * prior_variance) / (
                mass + variance_strength
            )
