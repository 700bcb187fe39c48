"""Typed calls of the kernels of Gaussian PLSA's EM step.

Matrices are float32, and padded: after the topics, each row is filled up to whole SIMD vectors, its width.
The kernels that are returned have their arguments bound, and are not yet run. Each belongs in a pass over the
users or over the items, in which the threads share the blocks of rows. `beta` is the power that tempers the
posterior, and is 1 for plain EM.
"""

from typing import NamedTuple

import numpy as np

from plsa_cli.native.calls.matrices import check_shape, topic_row
from plsa_cli.native.calls.row_blocks import RowBlocks
from plsa_cli.native.em_layout import N_MOMENTS, RATINGS_RUN
from plsa_cli.native.loader import Argument, Kernel, kernel
from plsa_cli.native.target import width_for
from plsa_cli.runtime.arrays import Array

# The log of a Gaussian density is a parabola, which is given by its centre, its curvature and its peak.
N_DENSITY_TERMS = 3
# Floats between the scratch of two threads, which keep them off one cache line.
_SCRATCH_GAP = 16


class ItemPriors(NamedTuple):
    """What the items' Gaussians are shrunk toward. A strength is the number of ratings that it counts for."""

    # A float64 for each item.
    means: Array
    mean_strength: float
    variance: float
    variance_strength: float


class RatingsStep:
    """The kernels of a step, which hand their results on through two arrays.

    `user_logs`, users x topics, holds beta log2 p(z|u). `density_terms`, 3 x items x topics, holds the
    parabolas beta log2 N(rating; mean, variance). The `filling_` kernels write them, and must run first.
    The `renewing_` kernels get each rating's posterior from them.
    """

    def __init__(self, *, n_topics: int, n_threads: int, user_logs: Array, density_terms: Array) -> None:
        self._n_topics = n_topics
        self._width = width_for(n_topics)
        self._n_users = len(user_logs)
        self._n_items = density_terms.shape[1]
        check_shape("user_logs", user_logs, self._n_users, self._width)
        check_shape("density_terms", density_terms, N_DENSITY_TERMS, self._n_items, self._width)
        self._user_logs = user_logs
        self._density_terms = density_terms
        self._term_stride = self._n_items * self._width
        # A thread has a row for each of an item's three sums (of the posterior times 1, the rating and its
        # square), and one for each of the ratings that it works on together.
        scratch_stride = (N_MOMENTS + RATINGS_RUN) * self._width + _SCRATCH_GAP
        self._posterior_arguments: dict[str, Argument] = {
            "width": self._width,
            "topic_mask": topic_row(1, n_topics),
            "user_logs": user_logs,
            "terms": density_terms,
            "term_stride": self._term_stride,
            "float_scratch": np.empty((n_threads, scratch_stride), np.float32),
            "double_scratch": np.empty((n_threads, scratch_stride), np.float64),
            "scratch_stride": scratch_stride,
        }

    def filling_user_logs(self, *, p_z_given_u: Array, beta: float) -> Kernel:
        check_shape("p_z_given_u", p_z_given_u, self._n_users, self._width)
        return kernel("tempered_logs").bind(
            width=self._width, beta=beta, p_z_given_u=p_z_given_u, user_logs=self._user_logs
        )

    def filling_density_terms(self, *, means: Array, variances: Array, beta: float) -> Kernel:
        self._check_item_matrices(means=means, variances=variances)
        return kernel("density_terms").bind(
            width=self._width,
            beta=beta,
            means=means,
            variances=variances,
            terms=self._density_terms,
            term_stride=self._term_stride,
        )

    def renewing_users(
        self, *, ratings: RowBlocks, smoothing: float, p_z_given_u: Array, block_likelihoods: Array
    ) -> Kernel:
        """The kernel that overwrites `p_z_given_u` with each user's mean posterior, smoothed.

        `ratings` is users x items. At a beta of 1, the float64 `block_likelihoods` get each block's log2
        likelihood from before the update.
        """
        _check_sparse_shape(ratings, self._n_users, self._n_items)
        check_shape("p_z_given_u", p_z_given_u, self._n_users, self._width)
        check_shape("block_likelihoods", block_likelihoods, ratings.n_blocks)
        return kernel("renew_users").bind(
            **self._posterior_arguments,
            indptr=ratings.indptr,
            items=ratings.indices,
            ratings=ratings.data,
            n_topics=self._n_topics,
            smoothing=smoothing,
            p_z_given_u=p_z_given_u,
            block_likelihoods=block_likelihoods,
        )

    def renewing_items(
        self, *, ratings: RowBlocks, priors: ItemPriors, masses: Array, means: Array, variances: Array
    ) -> Kernel:
        """The kernel that overwrites each item's expected number of ratings in each topic, and its Gaussians.

        `ratings` is items x users. The numbers go to `masses`, which like the other two is items x topics.
        """
        _check_sparse_shape(ratings, self._n_items, self._n_users)
        check_shape("priors.means", priors.means, self._n_items)
        self._check_item_matrices(masses=masses, means=means, variances=variances)
        return kernel("renew_items").bind(
            **self._posterior_arguments,
            indptr=ratings.indptr,
            users=ratings.indices,
            ratings=ratings.data,
            prior_means=priors.means,
            mean_strength=priors.mean_strength,
            prior_variance=priors.variance,
            variance_strength=priors.variance_strength,
            masses=masses,
            means=means,
            variances=variances,
        )

    def _check_item_matrices(self, **matrices: Array) -> None:
        for name, matrix in matrices.items():
            check_shape(name, matrix, self._n_items, self._width)


def _check_sparse_shape(ratings: RowBlocks, *shape: int) -> None:
    actual = (ratings.n_rows, ratings.n_columns)
    if actual != shape:
        raise ValueError(f"ratings must have the shape {shape}, and has {actual}")
