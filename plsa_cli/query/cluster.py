"""Group documents by their topics, and describe the groups."""

from dataclasses import dataclass

import numpy as np

from plsa_cli.arrays import Array, blocks
from plsa_cli.errors import UsageError
from plsa_cli.model import Model
from plsa_cli.query.topics import DISTINCTIVE
from plsa_cli.query.vectors import Vectors
from plsa_cli.ranking import Ranking, best_of, top_of
from plsa_cli.threads import Threads

# Centres are found on this many documents at most, in this many dimensions at least.
_SAMPLE, _DIMENSIONS = 100_000, 64
_RESTARTS = 10


@dataclass(frozen=True)
class Summary:
    cluster: int
    size: int
    mix: Array
    words: Array
    documents: Array


def strongest_topics(model: Model) -> Array:
    mixes = model.main.p_z_given_d
    return np.concatenate([mixes[rows].argmax(axis=1) for rows in blocks(*mixes.shape)])


def k_means(model: Model, n_clusters: int, seed: int, threads: Threads) -> Array:
    """Each document's cluster. They are numbered from the largest."""
    vectors = Vectors.of_documents(model, rooted=True)
    if n_clusters > vectors.n_rows:
        noun = model.corpus.document_noun
        raise UsageError(
            f"there are {vectors.n_rows:,} {noun}s, so --clusters can be {vectors.n_rows:,} at most"
        )
    generator = np.random.default_rng(seed)
    n_sampled = min(vectors.n_rows, max(_SAMPLE, 10 * n_clusters))
    sample = vectors.take(np.sort(generator.choice(vectors.n_rows, n_sampled, replace=False)))
    # The members of an ensemble say much the same, so a few principal axes hold what k-means can use.
    mean = sample.mean(axis=0)
    sample -= mean
    axes = np.linalg.eigh(sample.T @ sample)[1][:, ::-1][:, : max(_DIMENSIONS, 2 * n_clusters)].copy()
    centres = (
        _centres(sample @ axes, n_clusters, generator.integers(2**31, size=_RESTARTS), threads) @ axes.T
        + mean
    )

    def nearest(rows: slice) -> Array:
        return (2 * vectors.take(rows) @ centres.T - (centres**2).sum(axis=1)).argmax(axis=1)

    found = np.concatenate(list(threads.map(nearest, blocks(vectors.n_rows, max(vectors.width, n_clusters)))))
    return np.argsort(np.argsort(-np.bincount(found, minlength=n_clusters), kind="stable"))[found]


def _centres(points: Array, n_clusters: int, seeds: Array, threads: Threads) -> Array:
    import warnings

    from sklearn.cluster import KMeans
    from sklearn.exceptions import ConvergenceWarning

    # Fewer distinct points than clusters just leaves some clusters unused.
    warnings.simplefilter("ignore", ConvergenceWarning)
    fits = threads.map(lambda seed: KMeans(n_clusters, n_init=1, random_state=seed).fit(points), seeds)
    return min(fits, key=lambda fit: fit.inertia_).cluster_centers_


def summaries(model: Model, clusters: Array, n_words: int, n_documents: int) -> list[Summary]:
    """For each cluster that has members: the words that mark it out, and the documents nearest its centre."""
    vectors, main = Vectors.of_documents(model, rooted=True), model.main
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
    return [
        Summary(
            cluster,
            int(sizes[cluster]),
            mixes[cluster] / sizes[cluster],
            top_of(p_w_given_z @ mixes[cluster].astype(np.float32) * rarity, n_words),
            central.ids[central.rows == cluster],
        )
        for cluster in np.flatnonzero(sizes).tolist()
    ]
