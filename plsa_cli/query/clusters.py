"""Group documents by their topics, and describe the groups."""

import warnings
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from plsa_cli.corpus.corpus import Corpus
from plsa_cli.corpus.events import DAY
from plsa_cli.errors import UsageError
from plsa_cli.io.rows import Columns
from plsa_cli.model import Model
from plsa_cli.query.lookup import Explainer
from plsa_cli.query.topics import DISTINCTIVE
from plsa_cli.query.vectors import TopicVectors
from plsa_cli.runtime.arrays import Array, Ranking, best_of, blocks, top_of
from plsa_cli.runtime.libraries import imported, one_blas_thread
from plsa_cli.runtime.machine import Threads

# Centres are found on this many documents at most, in this many dimensions at least.
_SAMPLE, _DIMENSIONS = 100_000, 64
_RESTARTS, _POWER_STEPS = 10, 3


class Summary(NamedTuple):
    """A cluster's mean topic mix, and the ids of its most distinctive words and most central documents."""

    cluster: int
    size: int
    mix: Array
    words: Array
    documents: Array


def strongest_topics(model: Model) -> Array:
    mixes = model.main.p_z_given_d
    return np.concatenate([mixes[rows].argmax(axis=1) for rows in blocks(*mixes.shape)])


def k_means(model: Model, n_clusters: int, seed: int, threads: Threads) -> Array:
    """Each document's cluster, by k-means on the ensemble's topic vectors. Cluster 0 is the largest."""
    vectors = TopicVectors.of_documents(model, rooted=True)
    if n_clusters > vectors.n_rows:
        most, noun = f"{vectors.n_rows:,}", model.corpus.document_noun
        raise UsageError(f"there are {most} {noun}s, so --clusters can be {most} at most")
    generator = np.random.default_rng(seed)
    n_sampled = min(vectors.n_rows, max(_SAMPLE, 10 * n_clusters))
    sample = np.sort(generator.choice(vectors.n_rows, n_sampled, replace=False))
    # The members of an ensemble say much the same, so a few principal axes hold what k-means can use.
    points, axes, mean = _principal(vectors, sample, max(_DIMENSIONS, 2 * n_clusters), generator, threads)
    seeds = generator.integers(2**31, size=_RESTARTS)
    centres = _centres(points, n_clusters, seeds, threads) @ axes.T + mean

    def nearest(rows: slice) -> Array:
        return (2 * vectors.take(rows) @ centres.T - (centres**2).sum(axis=1)).argmax(axis=1)

    found = np.concatenate(list(threads.map(nearest, blocks(vectors.n_rows, max(vectors.width, n_clusters)))))
    return np.argsort(np.argsort(-np.bincount(found, minlength=n_clusters), kind="stable"))[found]


def _principal(
    vectors: TopicVectors, sample: Array, n_axes: int, generator: np.random.Generator, threads: Threads
) -> tuple[Array, Array, Array]:
    """The coordinates of `sample` on about its principal axes, those axes as columns, and its mean.

    Subspace iteration finds them a block of vectors at a time, so time and memory are linear in the width.
    """
    parts = [sample[part] for part in blocks(len(sample), vectors.width, 1 << 19)]
    mean = np.asarray(sum(threads.map(lambda part: vectors.take(part).sum(axis=0), parts))) / len(sample)

    def spread(part: Array) -> Array:
        return (centred := vectors.take(part) - mean).T @ (centred @ axes)

    if vectors.width <= n_axes:
        axes = np.eye(vectors.width, dtype=np.float32)
    else:
        axes = generator.standard_normal((vectors.width, n_axes), np.float32)
        for _ in range(_POWER_STEPS):
            axes = np.linalg.qr(np.asarray(sum(threads.map(spread, parts))))[0]
    return (
        np.concatenate(list(threads.map(lambda part: (vectors.take(part) - mean) @ axes, parts))),
        axes,
        mean,
    )


def _centres(points: Array, n_clusters: int, seeds: Array, threads: Threads) -> Array:
    """The centres of the best k-means fit, of one from each of `seeds`."""
    fitter, warning = imported("sklearn.cluster").KMeans, imported("sklearn.exceptions").ConvergenceWarning
    # Fewer distinct points than clusters just leaves some clusters unused.
    with warnings.catch_warnings(action="ignore", category=warning), one_blas_thread():
        fits = threads.map(lambda seed: fitter(n_clusters, n_init=1, random_state=seed).fit(points), seeds)
        return min(fits, key=lambda fit: fit.inertia_).cluster_centers_


def summaries(model: Model, clusters: Array, n_words: int, n_documents: int) -> list[Summary]:
    """A summary of each cluster that has members, given each document's cluster."""
    vectors, main = TopicVectors.of_documents(model, rooted=True), model.main
    sizes = np.bincount(clusters)
    centres, mixes = np.zeros((len(sizes), vectors.width)), np.zeros((len(sizes), main.n_topics))
    parts = list(blocks(vectors.n_rows, vectors.width))
    for rows in parts:
        np.add.at(centres, clusters[rows], vectors.take(rows))
        np.add.at(mixes, clusters[rows], main.p_z_given_d[rows])
    closeness = np.concatenate([(vectors.take(rows) * centres[clusters[rows]]).sum(axis=1) for rows in parts])
    central = best_of(Ranking(clusters, np.arange(len(clusters)), closeness), n_documents)
    p_w_given_z = main.p_w_given_z[:]
    rarity = (p_w_given_z @ main.p_z[:].astype(np.float32)) ** np.float32(DISTINCTIVE - 1)
    found = []
    for cluster in np.flatnonzero(sizes).tolist():
        words = top_of(p_w_given_z @ mixes[cluster].astype(np.float32) * rarity, n_words)
        size, documents = int(sizes[cluster]), central.ids[central.rows == cluster]
        found.append(Summary(cluster, size, mixes[cluster] / size, words, documents))
    return found


def summary_rows(corpus: Corpus, groups: list[Summary], labels: bool, explainer: Explainer | None) -> Columns:
    columns: Columns = {"cluster": [g.cluster for g in groups], "size": [g.size for g in groups]}
    columns["words"] = [corpus.shown_words(group.words) for group in groups]
    columns["documents"] = [corpus.documents.take(group.documents) for group in groups]
    if labels:
        columns["titles"] = [corpus.document_titles(group.documents) for group in groups]
    if explainer:
        columns["reason"] = [explainer.with_document(one.mix, one.words, one.documents[0]) for one in groups]
    return columns


def recency_columns(corpus: Corpus, clusters: Array, groups: list[Summary]) -> Columns:
    """For a log with times: each cluster's median of the days from a user's last event to the log's."""
    if corpus.times is None:
        return {}
    latest = np.fmax.reduceat(corpus.times[:], corpus.counts.rows.indptr[:-1])[: len(clusters)]
    days = np.maximum(corpus.all_events().last_moment() - latest, 0) / DAY
    known = (days[(clusters == group.cluster) & np.isfinite(days)] for group in groups)
    return {"recency": [round(float(np.median(own)), 1) if len(own) else None for own in known]}


def member_rows(
    corpus: Corpus, clusters: Array, groups: list[Summary], labels: bool, explainer: Explainer | None
) -> Iterator[Columns]:
    by_number = {group.cluster: group for group in groups}
    for part in blocks(len(clusters), size=1 << 16):
        ids = np.arange(part.start, part.stop)
        columns: Columns = {"name": corpus.documents.take(ids), "cluster": clusters[part].tolist()}
        if labels:
            columns["title"] = corpus.document_titles(ids)
        if explainer:
            own = zip(map(by_number.__getitem__, clusters[part]), ids, strict=True)
            columns["reason"] = [explainer.with_document(group.mix, group.words, d) for group, d in own]
        yield columns
