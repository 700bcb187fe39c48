"""Scores from other users, who vote for their items: the nearest by topic, by cluster or by item."""

from collections.abc import Callable

import numpy as np

from plsa_cli.arrays import Array, Rows, blocks, spans
from plsa_cli.corpus.corpus import Counts
from plsa_cli.corpus.sparse import Sparse
from plsa_cli.model import Model
from plsa_cli.query.vectors import Vectors
from plsa_cli.ranking import top_k, top_of
from plsa_cli.recommend.audience import Audience
from plsa_cli.recommend.tables import dense_columns, spread
from plsa_cli.workspace import Workspace

NEIGHBOURS = 60
# A cluster is the users who agree on HASHES min-hashes; each user is in CLUSTERINGS of them.
HASHES, CLUSTERINGS = 2, 64
_MOST_VOTERS = 100
# An item that more users than this took finds no voters, so a user's cost does not grow with the log.
_COMMONEST = 2000

# Gives some users of an audience a row each, of trained users and the weights of their votes.
Voters = Callable[[Audience, Array], Sparse]


class Votes:
    """An item's score is the weighted share of the voters who took it."""

    def __init__(self, trained: Audience, voters: Voters) -> None:
        self._trained, self._voters = trained, voters

    def scores(self, audience: Audience, users: Array) -> Array:
        voters = self._voters(audience, users)
        votes = spread(voters, self._trained.taken, audience.n_items)
        votes /= np.maximum(voters.row_totals(), 1e-30).astype(np.float32)[:, None]
        return votes

    def shares(self, audience: Audience, user: Array, items: Array) -> Array:
        """The votes of those who also took the user's item. An item that everybody has says less."""
        voters, weights = self._voters(audience, user).row(0)
        taken = self._trained.taken(voters)
        shared = dense_columns(taken, audience.taken(user).columns[:]).T * weights
        return shared @ dense_columns(taken, items) / np.sqrt(shared.sum(axis=1, keepdims=True) + 1e-30)


def nearest_users(model: Model, workspace: Workspace) -> Voters:
    """By the cosine of `plsa similar`, which is also the weight of the vote."""
    vectors = Vectors.of_documents(model)
    trained = vectors.whole(workspace.zeros((vectors.n_rows, vectors.width), np.float32))

    def voters(audience: Audience, users: Array) -> Sparse:
        mixes = [member.p_z_given_d.__getitem__ for member in audience.members]
        own = Vectors(len(audience.rows), mixes, rooted=model.settings.auto).take(users)
        selves = _trained_ids(audience, users)
        found = []
        for rows in blocks(len(users), len(trained), 1 << 22):
            cosines = own[rows] @ trained.T
            known = np.flatnonzero((selves[rows] >= 0) & (selves[rows] < len(trained)))
            cosines[known, selves[rows][known]] = -np.inf
            best = top_k(cosines, NEIGHBOURS)
            found.append((best.rows + rows.start, best.ids, best.scores))
        owners, ids, weights = map(np.concatenate, zip(*found, strict=True))
        return Sparse.of_cells(owners, ids, weights, (len(users), len(trained)))

    return voters


def overlapping_users(counts: Counts, frequencies: Rows) -> Voters:
    """Those who share most of a user's rarer items. Cubing the overlap rewards sharing several."""

    def voters(audience: Audience, users: Array) -> Sparse:
        taken, found = audience.taken(users), []
        for place, own_id in enumerate(_trained_ids(audience, users)):
            items = taken.row(place)[0]
            items = items[frequencies[items] <= _COMMONEST].astype(np.int64)
            owners, others, weights = counts.postings(items).cells()
            ids, places = np.unique(others, return_inverse=True)
            rarities = np.maximum(frequencies[items], 1) ** -0.4
            overlaps = np.bincount(places, rarities[owners] * (weights > 0) * (others != own_id), len(ids))
            overlaps = overlaps / np.sqrt(counts.rows.starts[ids + 1] - counts.rows.starts[ids])
            best = top_of(overlaps, NEIGHBOURS)
            found.append((np.full(len(best), place), ids[best], overlaps[best] ** 3))
        rows, ids, weights = map(np.concatenate, zip(*found, strict=True))
        return Sparse.of_cells(rows, ids, weights, (len(users), counts.n_documents))

    return voters


def cluster_mates(model: Model, workspace: Workspace) -> Voters:
    """Das et al. (2007). Two users share a min-hash with the probability of their items' Jaccard index."""
    n_users, n_items = model.corpus.n_documents, model.corpus.n_words
    generator = np.random.default_rng([model.settings.seed, 5])
    hashes = workspace.zeros((n_items, CLUSTERINGS * HASHES), np.uint32, hot=True)
    for rows in blocks(*hashes.shape):
        hashes[rows] = generator.integers(1 << 32, size=hashes[rows].shape, dtype=np.uint32)
    keys = workspace.zeros((CLUSTERINGS, n_users), np.uint64)
    for rows in blocks(n_users, size=1024):
        keys[:, rows] = cluster_keys(Audience.of(model).taken(np.arange(rows.start, rows.stop)), hashes)
    mates = workspace.zeros(keys.shape, np.int32)
    for row, order in zip(keys, mates, strict=True):
        order[:] = np.argsort(row, kind="stable")
        row[:] = row[order]

    def voters(audience: Audience, users: Array) -> Sparse:
        pairs = list(zip(keys, cluster_keys(audience.taken(users), hashes), strict=True))
        firsts = np.column_stack([row.searchsorted(own) for row, own in pairs])
        ends = np.column_stack([row.searchsorted(own, "right") for row, own in pairs])
        sizes = np.minimum(ends - firsts, _MOST_VOTERS)
        ids = mates.ravel()[spans((firsts + np.arange(CLUSTERINGS) * n_users).ravel(), sizes.ravel())]
        owners = np.repeat(np.arange(len(users)), sizes.sum(axis=1))
        # A large cluster has formed around popular items, and says less about each of its users.
        weights = np.repeat(np.maximum(sizes, 1).ravel() ** -0.5, sizes.ravel())
        voters = Sparse.of_cells(owners, ids, weights, (len(users), n_users))
        return voters.where(ids != _trained_ids(audience, users)[owners])

    return voters


def cluster_keys(taken: Sparse, hashes: Array) -> Array:
    """Clusterings x users: two 32-bit min-hashes side by side."""
    least = np.zeros((len(taken), hashes.shape[1]), np.uint32)
    for user in np.flatnonzero(taken.lengths()).tolist():
        least[user] = hashes[taken.row(user)[0]].min(axis=0)
    return least.view(np.uint64).T


def _trained_ids(audience: Audience, users: Array) -> Array:
    return users if audience.trained_ids is None else audience.trained_ids[users]
