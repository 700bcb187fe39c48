"""Group documents by k-means on their topic vectors.

A model may be an ensemble of several fits, and a document's vector joins the square roots of its p(z|d)
under each. The fits say much the same, so a few principal axes hold all that k-means can use. The centres
are fitted to a sample of the documents on those axes, and then every document goes to the nearest.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from plsa_cli.errors import UsageError
from plsa_cli.model.trained import Model
from plsa_cli.query.vectors import TopicVectors
from plsa_cli.runtime.arrays import Array, blocks
from plsa_cli.runtime.libraries import imported, one_blas_thread, one_openmp_thread
from plsa_cli.runtime.process_state import warning_filter
from plsa_cli.runtime.threads import Threads

# The sample has so many documents, or so many for each cluster if that is more.
_SAMPLE_SIZE = 100_000
_SAMPLED_PER_CLUSTER = 10
# There are so many axes, or so many for each cluster if that is more.
_N_AXES = 64
_AXES_PER_CLUSTER = 2
# The axes need only be about the principal ones, so a few steps of subspace iteration are enough.
_SUBSPACE_STEPS = 3
# A thread takes so many floats of the sample's vectors at a time.
_FLOATS_PER_TASK = 1 << 19
# k-means runs from so many starts, and the tightest fit is kept.
_N_STARTS = 10
# The starts' seeds are below this, which scikit-learn accepts.
_SEED_LIMIT = 2**31


class _Projection(NamedTuple):
    """A sample of vectors on fewer axes. The vectors are about `points @ axes.T + mean`."""

    points: Array
    axes: Array
    mean: Array


class _Fit(NamedTuple):
    """A fit's centres, and the sum of the points' squared distances to them."""

    centres: Array
    inertia: float


def k_means(model: Model, n_clusters: int, seed: int, threads: Threads) -> Array:
    """Each document's cluster. The clusters are numbered by size, and cluster 0 is the largest."""
    vectors = TopicVectors.of_documents(model, rooted=True)
    n_documents = vectors.n_rows
    if n_clusters > n_documents:
        noun = model.corpus.document_noun
        raise UsageError(f"there are {n_documents:,} {noun}s, so --clusters can be {n_documents:,} at most")

    generator = np.random.default_rng(seed)
    n_sampled = min(n_documents, max(_SAMPLE_SIZE, _SAMPLED_PER_CLUSTER * n_clusters))
    sample = np.sort(generator.choice(n_documents, n_sampled, replace=False))
    n_axes = max(_N_AXES, _AXES_PER_CLUSTER * n_clusters)
    projection = _on_principal_axes(vectors, sample, n_axes, generator, threads)

    seeds = generator.integers(_SEED_LIMIT, size=_N_STARTS)
    projected_centres = _best_centres(projection.points, n_clusters, seeds, threads)
    centres = projected_centres @ projection.axes.T + projection.mean
    return _numbered_by_size(_nearest_centres(vectors, centres, threads), n_clusters)


def _on_principal_axes(
    vectors: TopicVectors, sample: Array, n_axes: int, generator: np.random.Generator, threads: Threads
) -> _Projection:
    """Project the vectors of the rows `sample` on about their first `n_axes` principal axes.

    Subspace iteration multiplies the axes by the covariance a block of vectors at a time. That matrix is
    never formed, so time and memory are linear in the vectors' width.
    """
    parts = [sample[block] for block in blocks(len(sample), vectors.width, _FLOATS_PER_TASK)]
    totals = threads.map(lambda rows: vectors.take(rows).sum(axis=0), parts)
    mean = np.asarray(sum(totals)) / len(sample)

    def covariance_times(axes: Array, rows: Array) -> Array:
        centred = vectors.take(rows) - mean
        return centred.T @ (centred @ axes)

    if vectors.width <= n_axes:
        axes = np.eye(vectors.width, dtype=np.float32)
    else:
        axes = generator.standard_normal((vectors.width, n_axes), np.float32)
        for _ in range(_SUBSPACE_STEPS):
            stretched = np.asarray(sum(threads.map(partial(covariance_times, axes), parts)))
            axes = np.linalg.qr(stretched).Q

    points = threads.map(lambda rows: (vectors.take(rows) - mean) @ axes, parts)
    return _Projection(points=np.concatenate(list(points)), axes=axes, mean=mean)


def _best_centres(points: Array, n_clusters: int, seeds: Array, threads: Threads) -> Array:
    """Run k-means from each of `seeds`, and return the centres of the tightest fit."""
    k_means_type = imported("sklearn.cluster").KMeans
    too_few_points = imported("sklearn.exceptions").ConvergenceWarning

    def fit_from(seed: int) -> _Fit:
        with one_openmp_thread():
            fitted = k_means_type(n_clusters, n_init=1, random_state=seed).fit(points)
        return _Fit(centres=fitted.cluster_centers_, inertia=fitted.inertia_)

    # Fewer distinct points than clusters just leaves some clusters unused. The starts run side by side, so
    # each keeps to one thread of BLAS and of OpenMP.
    with warning_filter("ignore", category=too_few_points), one_blas_thread():
        return min(threads.map(fit_from, seeds), key=lambda fit: fit.inertia).centres


def _nearest_centres(vectors: TopicVectors, centres: Array, threads: Threads) -> Array:
    """For each vector v, the centre c with the least |v - c|^2, which has the most 2 v.c - |c|^2."""
    squared_lengths = (centres**2).sum(axis=1)

    def nearest(rows: slice) -> Array:
        return (2 * vectors.take(rows) @ centres.T - squared_lengths).argmax(axis=1)

    floats_per_row = max(vectors.width, len(centres))
    return np.concatenate(list(threads.map(nearest, blocks(vectors.n_rows, floats_per_row))))


def _numbered_by_size(clusters: Array, n_clusters: int) -> Array:
    sizes = np.bincount(clusters, minlength=n_clusters)
    largest_first = np.argsort(-sizes, kind="stable")
    new_numbers = np.argsort(largest_first)
    return new_numbers[clusters]
