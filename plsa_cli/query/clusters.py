"""Group documents by their topics, and describe the groups."""

from collections.abc import Iterator
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np

from plsa_cli.corpus.corpus import Corpus
from plsa_cli.corpus.dating import DAY
from plsa_cli.corpus.values import token_size
from plsa_cli.errors import UsageError
from plsa_cli.io.rows import Columns
from plsa_cli.model import Model
from plsa_cli.query.lookup import Explainer
from plsa_cli.query.topics import DISTINCTIVE
from plsa_cli.query.vectors import TopicVectors
from plsa_cli.runtime.arrays import Array, Ranking, best_of, blocks, top_of
from plsa_cli.runtime.libraries import imported, one_blas_thread, one_openmp_thread
from plsa_cli.runtime.machine import Threads
from plsa_cli.runtime.process_state import warning_filter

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
    k_means_type = imported("sklearn.cluster").KMeans
    too_few_points = imported("sklearn.exceptions").ConvergenceWarning

    def fit(seed: int) -> Any:
        with one_openmp_thread():
            return k_means_type(n_clusters, n_init=1, random_state=seed).fit(points)

    # Fewer distinct points than clusters just leaves some clusters unused.
    with warning_filter("ignore", category=too_few_points), one_blas_thread():
        return min(threads.map(fit, seeds), key=attrgetter("inertia_")).cluster_centers_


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
    members = np.split(np.argsort(clusters, kind="stable"), np.cumsum(sizes)[:-1])
    token = token_size(model.corpus.counts.rows)
    # The small addition keeps a word that nobody likes from being divided by zero.
    rarity = (_word_totals(model.corpus, np.arange(len(clusters)), token) + 1e-9) ** (DISTINCTIVE - 1)
    groups = []
    for cluster in np.flatnonzero(sizes).tolist():
        totals = _word_totals(model.corpus, members[cluster], token)
        words = top_of(np.where(totals > 0, totals * rarity, -np.inf), n_words)
        size, documents = int(sizes[cluster]), central.ids[central.rows == cluster]
        groups.append(Summary(cluster, size, mixes[cluster] / size, words, documents))
    return groups


def _word_totals(corpus: Corpus, documents: Array, token: float) -> Array:
    """How much `documents` use each word of the topics. One occurrence of a word has the weight `token`.

    Repeats within a document count by their logarithm, so that no single one decides. Of ratings, only
    those above the user's mean count.
    """
    totals = np.zeros(corpus.counts.n_words)
    usual_length = corpus.counts.rows.nnz // len(corpus.documents)
    for part in blocks(len(documents), usual_length):
        rows = corpus.counts.rows.take(documents[part])
        if corpus.values.are_explicit:
            uses = corpus.values.is_positive(rows)
        else:
            uses = np.log1p(rows.data[:].astype(float) / token)
        totals += np.bincount(rows.indices[:], uses, len(totals))
    return totals[: corpus.n_words]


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
    days = np.maximum(corpus.period().end - latest, 0) / DAY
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
