"""User-based scorers: the nearest users, by topics, by min-hash or by overlap, vote for their items."""

from collections.abc import Callable

import numpy as np

from plsa_cli.corpus.corpus import Counts
from plsa_cli.corpus.csr import CSR
from plsa_cli.model import Model
from plsa_cli.query.vectors import TopicVectors
from plsa_cli.recommend.scorers import dense_columns, spread
from plsa_cli.recommend.users import UserBatch
from plsa_cli.runtime.arrays import Array, LazyArray, blocks, spans, top_k, top_of
from plsa_cli.runtime.workspace import Workspace

NEIGHBOURS = 60
# A cluster is the users who agree on HASHES min-hashes; each user is in CLUSTERINGS of them.
HASHES, CLUSTERINGS = 2, 64
_MOST_VOTERS = 100
# An item that more users than this have finds no neighbours, so a user's cost does not grow with the log.
_COMMONEST = 2000
# For some users of a batch, returns those users x the trained users: the weight of each neighbour's vote.
Neighbours = Callable[[UserBatch, Array], CSR]


class NeighbourScorer:
    """An item's score is the weighted share of the user's neighbours who like it."""

    def __init__(self, trained: UserBatch, neighbours: Neighbours) -> None:
        self._trained, self._neighbours = trained, neighbours

    def scores(self, batch: UserBatch, users: Array) -> Array:
        neighbours = self._neighbours(batch, users)
        votes = spread(neighbours, self._trained.positives, batch.n_items)
        votes /= np.maximum(neighbours.row_sums(), 1e-30).astype(np.float32)[:, None]
        return votes

    def contributions(self, batch: UserBatch, user: Array, items: Array) -> Array:
        """A positive adds the votes of the neighbours who share it. One that they all have says less."""
        neighbours, weights = self._neighbours(batch, user).row(0)
        positives = self._trained.positives(neighbours)
        shared = dense_columns(positives, batch.positives(user).indices[:]).T * weights
        return shared @ dense_columns(positives, items) / np.sqrt(shared.sum(axis=1, keepdims=True) + 1e-30)


def nearest_users(model: Model, workspace: Workspace) -> Neighbours:
    """Neighbours by the cosine of `plsa similar`, which is also the weight of the vote."""
    vectors = TopicVectors.of_documents(model)
    trained = vectors.keep(workspace)

    def neighbours(batch: UserBatch, users: Array) -> CSR:
        mixes = [member.p_z_given_d.__getitem__ for member in batch.members]
        own = TopicVectors(len(batch.rows), mixes, rooted=model.settings.auto).take(users)
        selves = batch.model_ids(users)
        found = []
        for rows in blocks(len(users), len(trained), 1 << 22):
            cosines = own[rows] @ trained.T
            known = np.flatnonzero((selves[rows] >= 0) & (selves[rows] < len(trained)))
            cosines[known, selves[rows][known]] = -np.inf
            best = top_k(cosines, NEIGHBOURS)
            found.append((best.rows + rows.start, best.ids, best.scores))
        owners, ids, weights = map(np.concatenate, zip(*found, strict=True))
        return CSR.from_coo(owners, ids, weights, (len(users), len(trained)))

    return neighbours


def overlapping_users(counts: Counts, frequencies: LazyArray) -> Neighbours:
    """Neighbours who share most of the user's rarer items. Cubing the overlap rewards sharing several."""

    def neighbours(batch: UserBatch, users: Array) -> CSR:
        positives, found = batch.positives(users), []
        for place, own_id in enumerate(batch.model_ids(users)):
            items = positives.row(place)[0]
            items = items[frequencies[items] <= _COMMONEST].astype(np.int64)
            owners, others, weights = counts.postings(items).coo()
            ids, places = np.unique(others, return_inverse=True)
            rarities = np.maximum(frequencies[items], 1) ** -0.4
            overlaps = np.bincount(places, rarities[owners] * (weights > 0) * (others != own_id), len(ids))
            overlaps = overlaps / np.sqrt(counts.rows.indptr[ids + 1] - counts.rows.indptr[ids])
            best = top_of(overlaps, NEIGHBOURS)
            found.append((np.full(len(best), place), ids[best], overlaps[best] ** 3))
        rows, ids, weights = map(np.concatenate, zip(*found, strict=True))
        return CSR.from_coo(rows, ids, weights, (len(users), counts.n_documents))

    return neighbours


def cluster_mates(model: Model, workspace: Workspace) -> Neighbours:
    """Neighbours who fall in a min-hash cluster with the user (Das et al. 2007).

    Two users agree on one min-hash with a probability that is the Jaccard index of their items.
    """
    n_users, n_items = model.corpus.n_documents, model.corpus.n_words
    generator = np.random.default_rng([model.settings.seed, 5])
    hashes = workspace.zeros((n_items, CLUSTERINGS * HASHES), np.uint32, hot=True)
    for rows in blocks(*hashes.shape):
        hashes[rows] = generator.integers(1 << 32, size=hashes[rows].shape, dtype=np.uint32)
    keys = workspace.zeros((CLUSTERINGS, n_users), np.uint64)
    for rows in blocks(n_users, size=1024):
        keys[:, rows] = cluster_keys(UserBatch.of(model).positives(np.arange(rows.start, rows.stop)), hashes)
    mates = workspace.zeros(keys.shape, np.int32)
    for row, order in zip(keys, mates, strict=True):
        order[:] = np.argsort(row, kind="stable")
        row[:] = row[order]

    def neighbours(batch: UserBatch, users: Array) -> CSR:
        pairs = list(zip(keys, cluster_keys(batch.positives(users), hashes), strict=True))
        firsts = np.column_stack([row.searchsorted(own) for row, own in pairs])
        ends = np.column_stack([row.searchsorted(own, "right") for row, own in pairs])
        sizes = np.minimum(ends - firsts, _MOST_VOTERS)
        ids = mates.ravel()[spans((firsts + np.arange(CLUSTERINGS) * n_users).ravel(), sizes.ravel())]
        owners = np.repeat(np.arange(len(users)), sizes.sum(axis=1))
        # A large cluster has formed around popular items, and says less about each of its users.
        weights = np.repeat(np.maximum(sizes, 1).ravel() ** -0.5, sizes.ravel())
        neighbours = CSR.from_coo(owners, ids, weights, (len(users), n_users))
        return neighbours.where(ids != batch.model_ids(users)[owners])

    return neighbours


def cluster_keys(positives: CSR, hashes: Array) -> Array:
    """Clusterings x users: two 32-bit min-hashes side by side."""
    least = np.zeros((len(positives), hashes.shape[1]), np.uint32)
    for user in np.flatnonzero(positives.lengths()).tolist():
        least[user] = hashes[positives.row(user)[0]].min(axis=0)
    return least.view(np.uint64).T
