"""The users who are likeliest to take an item."""

from typing import NamedTuple

import numpy as np

from plsa_cli.query.products import as_dense
from plsa_cli.recommend.interest import paces
from plsa_cli.recommend.scorers import Scorer, TopicScorer
from plsa_cli.recommend.users import UserBatch
from plsa_cli.runtime.arrays import Array, blocks, top_of
from plsa_cli.runtime.workspace import Workspace

# The scorer sees the users whom the topics put first: this many, or so many times those that are asked for.
_SHORTLIST, _SPARE = 3000, 5


class Wish(NamedTuple):
    """The `item` that users are wanted for. It scores as `items` do: itself, unless it is new."""

    item: int
    items: Array
    weights: Array
    horizon: float
    include_seen: bool
    top: int


def audience_scores(
    batch: UserBatch, users: Array, wish: Wish, scorer: Scorer, topics: TopicScorer, workspace: Workspace
) -> Array:
    """For each of `users`: the item's share of their scores, times how many items they take; or -inf.

    A scorer's own numbers only order one user's items. This product compares across users.
    """
    assert batch.log is not None
    rates = paces(batch.log(), wish.horizon, wish.include_seen)[users]
    found, has_it = np.full(len(users), -np.inf), np.zeros(len(users), bool)
    for part in blocks(len(users), size=1 << 12):
        some = users[part]
        warm = np.flatnonzero(~batch.is_cold(some))
        found[part][warm] = topics.scores(batch, some[warm], wish.items) @ wish.weights * rates[part][warm]
        rows, items, _ = batch.seen(some).coo()
        has_it[part][rows[items == wish.item]] = True
        rows, items = batch.left_out(some, wish.include_seen)
        found[part][rows[items == wish.item]] = -np.inf
    if scorer is topics:
        return found

    def shares(places: Array) -> Array:
        scores = np.maximum(as_dense(scorer.scores(batch, users[places])), 0)
        wanted = scores[:, wish.items] @ wish.weights
        if not wish.include_seen:
            scores[batch.seen(users[places]).coo()[:2]] = 0
        return wanted / np.maximum(scores.sum(axis=1), 1e-30)

    listed = np.union1d(
        top_of(found, max(_SHORTLIST, _SPARE * wish.top)), np.flatnonzero(has_it & (found > -np.inf))
    )
    batch = batch.for_scoring(len(listed), can_be_sparse=False)
    parts = [listed[part] for part in blocks(len(listed), batch.n_items)]
    found[:] = -np.inf
    for places, own in zip(parts, workspace.threads.map(shares, parts), strict=True):
        found[places] = own * rates[places]
    return found
