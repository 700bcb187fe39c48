"""User-based scorers: the nearest users, by topics, by min-hash or by overlap, vote for their items."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from plsa_cli.corpus.corpus import Counts
from plsa_cli.corpus.csr import CSR
from plsa_cli.model import Model
from plsa_cli.query.products import Scores, best_in, dense_product, sparse_product
from plsa_cli.query.vectors import TopicVectors
from plsa_cli.recommend.scorers import dense_columns, product
from plsa_cli.recommend.users import PART, UserBatch
from plsa_cli.runtime.arrays import Array, LazyArray, blocks, spans, top_k
from plsa_cli.runtime.workspace import Workspace

NEIGHBOURS = 60
# A cluster is the users who agree on HASHES min-hashes; each user is in CLUSTERINGS of them.
HASHES, CLUSTERINGS = 2, 64
_MOST_VOTERS = 100
# An item that more users than this have finds no neighbours, so a user's cost does not grow with the log.
_COMMONEST = 2000
# For some users of a batch, returns those users x the trained users: the weight of each neighbour's vote.
Neighbours = Callable[[UserBatch, Array], CSR]


class _Rows:
    """A matrix whose rows `take` computes: those that a few users need, or all of them once for many."""

    def __init__(self, take: Callable[[Array], CSR], n_rows: int, workspace: Workspace) -> None:
        self._take, self._n_rows, self._workspace = take, n_rows, workspace

    def factors(self, batch: UserBatch, links: CSR) -> tuple[CSR, CSR]:
        """Two matrices whose product is that of `links` and this one."""
        if batch.is_bulk:
            return links, self._whole
        used, links = links.compacted()
        return links, self._take(used)

    @cached_property
    def _whole(self) -> CSR:
        from plsa_cli.corpus.inverted import stacked

        parts = (self._take(np.arange(part.start, part.stop)) for part in blocks(self._n_rows, size=PART))
        return stacked(parts, self._take(np.zeros(0, int)).n_columns, self._workspace)


class NeighbourScorer:
    """An item's score is the weighted share of the user's neighbours who like it."""

    can_be_sparse = True

    def __init__(self, trained: UserBatch, neighbours: Neighbours, workspace: Workspace) -> None:
        self._trained, self._neighbours = trained, neighbours
        self._positives = _Rows(trained.positives, len(trained.rows), workspace)

    def scores(self, batch: UserBatch, users: Array) -> Scores:
        voters = self._neighbours(batch, users)
        totals = np.repeat(np.maximum(voters.row_sums(), 1e-30), voters.lengths())
        return product(batch, *self._positives.factors(batch, voters.with_data(voters.data[:] / totals)))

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


def overlapping_users(counts: Counts, frequencies: LazyArray, workspace: Workspace) -> Neighbours:
    """Neighbours who share most of the user's rarer items. Cubing the overlap rewards sharing several."""

    def postings(items: Array) -> CSR:
        is_rare = frequencies[items] <= _COMMONEST
        found = counts.postings(items[is_rare].astype(np.int64))
        places, others, weights = found.coo()
        lengths = counts.rows.indptr[others + 1] - counts.rows.indptr[others]
        rarities = np.maximum(frequencies[items[is_rare]], 1) ** -0.4
        overlaps = rarities[places] * (weights > 0) / np.sqrt(lengths)
        return CSR.from_coo(np.flatnonzero(is_rare)[places], others, overlaps, (len(items), found.n_columns))

    table = _Rows(postings, counts.n_words, workspace)

    def neighbours(batch: UserBatch, users: Array) -> CSR:
        links, takers = table.factors(batch, batch.positives(users).binary())
        selves = batch.model_ids(users)
        found = []
        for part in blocks(len(users), 1 if batch.is_bulk else counts.n_documents):
            overlaps = (sparse_product if batch.is_bulk else dense_product)(
                links.view(part.start, part.stop), takers
            )
            known = np.flatnonzero(selves[part] >= 0)
            best = best_in(overlaps, NEIGHBOURS, (known, selves[part][known]))
            found.append((best.rows + part.start, best.ids, best.scores**3))
        rows, ids, weights = map(np.concatenate, zip(*found, strict=True))
        return CSR.from_coo(rows, ids, weights, (len(users), counts.n_documents)).where(weights > 0)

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
