"""User-based scorers: the nearest users, by topics, by overlap or by min-hash, vote for their items.

A user's positives are the items that they have seen and like. Neighbours are always users that the model was
trained on. `batch.trained_ids_of` gives a user's own number among those, or -1 for a new user.
"""

from collections.abc import Callable
from functools import cached_property, partial

import numpy as np

from plsa_cli.corpus.counts import Counts
from plsa_cli.corpus.csr import CSR
from plsa_cli.model.trained import Model
from plsa_cli.query.products import Scores, best_in, dense_product, sparse_product
from plsa_cli.query.vectors import TopicVectors
from plsa_cli.recommend.batch import BLOCK_USERS, UserBatch
from plsa_cli.recommend.scorers import TINY, dense_columns, product
from plsa_cli.runtime.arrays import Array, LazyArray, blocks, spans
from plsa_cli.runtime.ranking import Ranking, concatenated, top_k
from plsa_cli.runtime.workspace import Workspace

# Takes some users of a batch, and returns those users x the trained users: the weight of each vote.
Neighbours = Callable[[UserBatch, Array], CSR]

# So many neighbours vote, by topics or by overlap. This and the two powers below are heuristic.
NEIGHBOURS = 60
# A shared item adds its number of users to this power to an overlap, so that a rare one says more.
_RARITY_POWER = -0.4
# A vote is the overlap to this power, which rewards sharing several items.
_OVERLAP_POWER = 3
# An item that more users than this have finds no neighbours, so a user's cost does not grow with the log.
_MOST_ITEM_USERS = 2000

# A cluster is the users who agree on so many min-hashes. Two of 32 bits make one key of 64.
_HASHES_PER_KEY = 2
# The users are clustered so many times, each time by other hashes.
_N_CLUSTERINGS = 64
# Only so many users of a cluster vote, so that a user's cost does not grow with the log.
_MOST_VOTERS = 100
# Sets the random hashes apart from the other draws that are made from a model's seed.
_HASH_STREAM = 5

# So many cosines are computed at a time, and so many users hashed.
_BLOCK_COSINES = 1 << 22
_BLOCK_HASHED_USERS = 1024


class NeighbourScorer:
    """An item's score is the weighted share of the user's neighbours who like it."""

    can_be_sparse = True

    def __init__(self, trained: UserBatch, neighbours: Neighbours, workspace: Workspace) -> None:
        self._trained = trained
        self._neighbours = neighbours
        self._trained_positives = _LazyRows(trained.positives, len(trained.rows), workspace)

    def scores(self, batch: UserBatch, users: Array) -> Scores:
        votes = self._neighbours(batch, users)
        totals = np.repeat(np.maximum(votes.row_sums(), TINY), votes.lengths())
        shares = votes.with_data(votes.data[:] / totals)
        left, right = self._trained_positives.factors(shares, batch.is_bulk)
        return product(batch, left, right)

    def contributions(self, batch: UserBatch, user: Array, items: Array) -> Array:
        """The positives of the one user in `user` x `items`: how much each adds to each item's score.

        That is the votes of the neighbours who like both the positive and the item. It is divided by the root
        of the votes of all who like the positive, since one that every neighbour has says less.
        """
        neighbours, votes = self._neighbours(batch, user).row(0)
        their_positives = self._trained.positives(neighbours)
        # The user's positives x the neighbours.
        shared_votes = dense_columns(their_positives, batch.positives(user).indices[:]).T * votes
        totals = shared_votes.sum(axis=1, keepdims=True)
        return shared_votes @ dense_columns(their_positives, items) / np.sqrt(totals + TINY)


class _LazyRows:
    """A matrix whose rows `compute` returns: just those that a few users need, or all once for many users."""

    def __init__(self, compute: Callable[[Array], CSR], n_rows: int, workspace: Workspace) -> None:
        self._compute = compute
        self._n_rows = n_rows
        self._workspace = workspace

    def factors(self, left: CSR, is_bulk: bool) -> tuple[CSR, CSR]:
        """Two matrices whose product equals `left` @ this one. `is_bulk` says that there are many users."""
        if is_bulk:
            return left, self._whole
        needed_rows, compact_left = left.compacted()
        return compact_left, self._compute(needed_rows)

    @cached_property
    def _whole(self) -> CSR:
        from plsa_cli.corpus.derived import stacked

        n_columns = self._compute(np.zeros(0, int)).n_columns
        row_blocks = (np.arange(block.start, block.stop) for block in blocks(self._n_rows, size=BLOCK_USERS))
        return stacked(map(self._compute, row_blocks), n_columns, self._workspace)


def nearest_users(model: Model, workspace: Workspace) -> Neighbours:
    """Neighbours by the cosine of their topic vectors, as in `plsa similar`. The cosine is also the vote."""
    # Trained users x the topics of all the ensemble's models, computed once. A dot product is a cosine.
    trained_vectors = TopicVectors.of_documents(model).keep(workspace)
    n_trained = len(trained_vectors)

    def neighbours(batch: UserBatch, users: Array) -> CSR:
        row_readers = [member.p_z_given_d.__getitem__ for member in batch.members]
        vectors = TopicVectors(len(batch.rows), row_readers, rooted=model.settings.auto).take(users)
        trained_ids = batch.trained_ids_of(users)
        nearest = []
        for block in blocks(len(users), n_trained, _BLOCK_COSINES):
            cosines = vectors[block] @ trained_vectors.T
            # No user is their own neighbour.
            selves = trained_ids[block]
            has_vector = np.flatnonzero((selves >= 0) & (selves < n_trained))
            cosines[has_vector, selves[has_vector]] = -np.inf
            best = top_k(cosines, NEIGHBOURS)
            nearest.append(Ranking(rows=best.rows + block.start, ids=best.ids, scores=best.scores))
        rows, voters, votes = concatenated(nearest)
        return CSR.from_coo(rows, voters, votes, (len(users), n_trained))

    return neighbours


def overlapping_users(counts: Counts, frequencies: LazyArray, workspace: Workspace) -> Neighbours:
    """Neighbours who share most of the user's rarer items. `frequencies` has each item's number of users."""
    overlap_terms = _LazyRows(partial(_overlap_terms, counts, frequencies), counts.n_words, workspace)

    def neighbours(batch: UserBatch, users: Array) -> CSR:
        user_items, item_users = overlap_terms.factors(batch.positives(users).binary(), batch.is_bulk)
        multiply = sparse_product if batch.is_bulk else dense_product
        # A dense row has an entry for every trained user, so fewer rows fit in a block.
        row_size = 1 if batch.is_bulk else counts.n_documents
        trained_ids = batch.trained_ids_of(users)
        nearest = []
        for block in blocks(len(users), row_size):
            overlaps = multiply(user_items.view(block.start, block.stop), item_users)
            # No user is their own neighbour.
            selves = trained_ids[block]
            is_trained = np.flatnonzero(selves >= 0)
            best = best_in(overlaps, NEIGHBOURS, (is_trained, selves[is_trained]))
            nearest.append(Ranking(rows=best.rows + block.start, ids=best.ids, scores=best.scores))
        rows, voters, largest_overlaps = concatenated(nearest)
        votes = largest_overlaps**_OVERLAP_POWER
        return CSR.from_coo(rows, voters, votes, (len(users), counts.n_documents)).where(votes > 0)

    return neighbours


def _overlap_terms(counts: Counts, frequencies: LazyArray, items: Array) -> CSR:
    """`items` x trained users: what sharing the item adds to an overlap with that user.

    It is the item's rarity over the root of the user's number of items. A very common item has an empty row.
    """
    is_rare = frequencies[items] <= _MOST_ITEM_USERS
    rare_items = items[is_rare]
    postings = counts.postings(rare_items.astype(np.int64))
    rare_rows, users, weights = postings.coo()
    rarities = np.maximum(frequencies[rare_items], 1) ** _RARITY_POWER
    n_user_items = counts.rows.indptr[users + 1] - counts.rows.indptr[users]
    # An item that the user has returned has no weight, and is not shared.
    terms = np.where(weights > 0, rarities[rare_rows], 0) / np.sqrt(n_user_items)
    rows = np.flatnonzero(is_rare)[rare_rows]
    return CSR.from_coo(rows, users, terms, (len(items), postings.n_columns))


def cluster_mates(model: Model, workspace: Workspace) -> Neighbours:
    """Neighbours who fall in a min-hash cluster with the user (Das et al. 2007). Each cluster gives a vote.

    Two users agree on one min-hash with a probability that is the Jaccard index of their positives.
    """
    n_trained = model.corpus.n_documents
    hashes = _item_hashes(model, workspace)
    sorted_keys, sorted_users = _users_by_key(model, hashes, workspace)

    def neighbours(batch: UserBatch, users: Array) -> CSR:
        clusterings = list(zip(sorted_keys, cluster_keys(batch.positives(users), hashes), strict=True))
        # Users x clusterings: where the user's cluster starts and ends among the sorted users.
        starts = np.column_stack([trained.searchsorted(keys) for trained, keys in clusterings])
        ends = np.column_stack([trained.searchsorted(keys, "right") for trained, keys in clusterings])
        sizes = np.minimum(ends - starts, _MOST_VOTERS)
        flat_starts = starts + np.arange(_N_CLUSTERINGS) * n_trained
        voters = sorted_users.ravel()[spans(flat_starts.ravel(), sizes.ravel())]
        rows = np.repeat(np.arange(len(users)), sizes.sum(axis=1))
        # A large cluster has formed around popular items, and says less about each of its users.
        votes = np.repeat(np.maximum(sizes, 1).ravel() ** -0.5, sizes.ravel())
        is_other_user = voters != batch.trained_ids_of(users)[rows]
        return CSR.from_coo(rows, voters, votes, (len(users), n_trained)).where(is_other_user)

    return neighbours


def cluster_keys(positives: CSR, hashes: Array) -> Array:
    """Clusterings x users: each user's key, which is two 32-bit min-hashes of their items side by side."""
    min_hashes = np.zeros((len(positives), hashes.shape[1]), np.uint32)
    for user in np.flatnonzero(positives.lengths()).tolist():
        items, _ = positives.row(user)
        min_hashes[user] = hashes[items].min(axis=0)
    return min_hashes.view(np.uint64).T


def _item_hashes(model: Model, workspace: Workspace) -> Array:
    """Items x hashes of random 32-bit numbers, which the model's seed decides."""
    generator = np.random.default_rng([model.settings.seed, _HASH_STREAM])
    hashes = workspace.zeros((model.corpus.n_words, _N_CLUSTERINGS * _HASHES_PER_KEY), np.uint32, hot=True)
    for block in blocks(*hashes.shape):
        hashes[block] = generator.integers(1 << 32, size=hashes[block].shape, dtype=np.uint32)
    return hashes


def _users_by_key(model: Model, hashes: Array, workspace: Workspace) -> tuple[Array, Array]:
    """Two arrays of clusterings x trained users: each clustering's keys, sorted, and the user of each key."""
    n_users = model.corpus.n_documents
    trained = UserBatch.of(model)
    keys = workspace.zeros((_N_CLUSTERINGS, n_users), np.uint64)
    for block in blocks(n_users, size=_BLOCK_HASHED_USERS):
        keys[:, block] = cluster_keys(trained.positives(np.arange(block.start, block.stop)), hashes)
    users = workspace.zeros(keys.shape, np.int32)
    for clustering in range(_N_CLUSTERINGS):
        users[clustering] = np.argsort(keys[clustering], kind="stable")
        keys[clustering] = keys[clustering][users[clustering]]
    return keys, users
