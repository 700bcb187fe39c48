"""An item's audience: the users who are likeliest to take it.

A scorer's numbers order one user's items, and do not compare across users. So a user's score here is the
target item's share of their scores, times their activity, which is in proportion to how many items they take.
A horizon is the length of the period that the model learned to predict.
"""

from typing import NamedTuple

import numpy as np

from plsa_cli.corpus.timeline import decay
from plsa_cli.query.products import as_dense
from plsa_cli.recommend.batch import BLOCK_USERS, UserBatch
from plsa_cli.recommend.scorers import TINY, Scorer, TopicScorer
from plsa_cli.recommend.weighted_events import WeightedEvents
from plsa_cli.runtime.arrays import Array, blocks
from plsa_cli.runtime.ranking import top_of
from plsa_cli.runtime.workspace import Workspace

# These values are heuristic. A share needs all of a user's scores, which is costly. So only a shortlist gets
# one: the users whom the topics alone put first. It has this many, or so many times the audience's size if
# that is more.
_SHORTLIST = 3000
_SHORTLIST_RATIO = 5
# The half-life of a user's activity, in horizons.
_ACTIVITY_HALF_LIFE = 16


class TargetItem(NamedTuple):
    """The target item, and how its audience is to be chosen."""

    item: int
    # The target's score is the sum of the scores of these known items, times these weights. A known target
    # stands for itself, and a new one has the items that are most similar to it.
    stand_ins: Array
    stand_in_weights: Array
    # The horizon in seconds, or 0 if the model does not use times.
    horizon: float
    # Whether users who already have the target may be in the audience.
    include_seen: bool
    # The size of the audience.
    top: int


def audience_scores(
    batch: UserBatch,
    users: Array,
    target: TargetItem,
    scorer: Scorer,
    topics: TopicScorer,
    workspace: Workspace,
) -> Array:
    """A score for each of `users` by `scorer`, or -inf for one who is left out or misses the shortlist."""
    assert batch.log is not None
    activity = _activity(batch.log(), target.horizon, with_repeats=target.include_seen)[users]
    by_topics = np.empty(len(users))
    has_target = np.empty(len(users), bool)
    for block in blocks(len(users), size=BLOCK_USERS):
        by_topics[block] = _scores_by_topics(topics, batch, users[block], activity[block], target)
        has_target[block] = _has_item(batch, users[block], target.item)
    if scorer is topics:
        return by_topics

    # Topics know nothing of what is taken again, so those who have the target are shortlisted too.
    leading = top_of(by_topics, max(_SHORTLIST, _SHORTLIST_RATIO * target.top))
    shortlist = np.union1d(leading, np.flatnonzero(has_target & (by_topics > -np.inf)))
    scores = np.full(len(users), -np.inf)
    scores[shortlist] = (
        _target_shares(scorer, batch, users[shortlist], target, workspace) * activity[shortlist]
    )
    return scores


def _activity(log: WeightedEvents, horizon: float, with_repeats: bool) -> Array:
    """For each user, how many items they took, after time decay. With no `horizon` nothing decays.

    Without repeats an item counts once, by its pair's weight, and as of the first time that the user took it.
    """
    half_life = _ACTIVITY_HALF_LIFE * horizon
    by_block = [np.zeros(0)]
    for timeline in log.timelines():
        if with_repeats:
            by_pair = log.amounts(timeline, half_life)
        else:
            by_pair = log.strengths(timeline) * decay(timeline.age_of_first(), half_life)
        by_block.append(timeline.pairs.with_data(by_pair).row_sums())
    return np.concatenate(by_block)


def _scores_by_topics(
    topics: TopicScorer, batch: UserBatch, users: Array, activity: Array, target: TargetItem
) -> Array:
    """p(target|user) times the `activity`, or -inf for a user who likes no item or must not get this one."""
    scores = np.full(len(users), -np.inf)
    warm = np.flatnonzero(~batch.is_cold(users))
    p_target = topics.scores(batch, users[warm], target.stand_ins) @ target.stand_in_weights
    scores[warm] = p_target * activity[warm]
    rows, items = batch.left_out(users, target.include_seen)
    scores[rows[items == target.item]] = -np.inf
    return scores


def _has_item(batch: UserBatch, users: Array, item: int) -> Array:
    """A mask of the `users` who have seen `item`."""
    rows, items = batch.seen_pairs(users)
    has_item = np.zeros(len(users), bool)
    has_item[rows[items == item]] = True
    return has_item


def _target_shares(
    scorer: Scorer, batch: UserBatch, users: Array, target: TargetItem, workspace: Workspace
) -> Array:
    """For each of `users`, the target's score divided by the sum of their scores.

    Negative scores count 0. Unless seen items may be recommended, they are left out of the sum.
    """
    batch = batch.for_scoring(len(users), can_be_sparse=False)

    def shares_of(block: slice) -> Array:
        scores = np.maximum(as_dense(scorer.scores(batch, users[block])), 0)
        target_scores = scores[:, target.stand_ins] @ target.stand_in_weights
        if not target.include_seen:
            scores[batch.seen_pairs(users[block])] = 0
        return target_scores / np.maximum(scores.sum(axis=1), TINY)

    by_block = workspace.threads.map(shares_of, blocks(len(users), batch.n_items))
    return np.concatenate([np.zeros(0), *by_block])
