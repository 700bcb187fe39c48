"""Each user's exact best items by topics or by popularity, found without scoring most of the catalogue.

A shortlist is the items that are scored first, or alone. By topics it is the leaders: the likeliest items of
each topic of each model in the ensemble.
"""

from typing import NamedTuple

import numpy as np

from plsa_cli.query.products import Places, best_in
from plsa_cli.recommend.batch import UserBatch
from plsa_cli.recommend.scorers import TINY, PopularityScorer, TopicScorer, sum_in_place
from plsa_cli.runtime.arrays import Array, blocks
from plsa_cli.runtime.ranking import Ranking, best_of, concatenated, ranks, top_of, top_rows

# Each topic puts forward so many items more than are asked for, since a user will have seen some.
_SPARE_ITEMS = 25
# Heuristic limits on when a shortlist saves time. There must be at least so many users, the catalogue must be
# so many times as long as what one topic puts forward, and the leaders must be less than this share of it.
_FEWEST_USERS = 500
_LEAST_CATALOGUE_RATIO = 8
_MOST_LEADING_SHARE = 0.6
# An upper bound is computed in float32, so an item whose bound falls short by this share is still scored.
_ROUNDING = 1e-4
# So many users x items are scored at a time.
_BLOCK_SCORES = 1 << 21


class Wanted(NamedTuple):
    """What is asked for some users: the `top` best items of each, among those that are allowed."""

    # Rows of a batch.
    users: Array
    top: int
    # The pairs, of a position in `users` and an item, that must not be ranked.
    left_out: Places
    # A mask of the items that must not be ranked for anyone.
    is_barred: Array | None


def leading_items(batch: UserBatch, n_users: int, top: int) -> Array | None:
    """The items that are among some topic's likeliest, sorted. None where a shortlist would save no time."""
    per_topic = top + _SPARE_ITEMS
    if n_users < _FEWEST_USERS or batch.n_items < _LEAST_CATALOGUE_RATIO * per_topic:
        return None
    by_member = [top_rows(member.p_w_given_z, per_topic).ravel() for member in batch.members]
    leaders = np.unique(np.concatenate(by_member))
    return leaders if len(leaders) < _MOST_LEADING_SHARE * batch.n_items else None


def best_by_topics(scorer: TopicScorer, batch: UserBatch, wanted: Wanted, leaders: Array) -> Ranking:
    """The best items by `scorer`, given the `leaders` from `leading_items`.

    The leaders are ranked first. That gives each user a threshold, which all their best items must reach.
    Of the other items, only those that could reach someone's threshold are scored.
    """
    best_leaders = _best_by_topics_among(leaders, scorer, batch, wanted)
    thresholds = _last_scores(best_leaders, wanted)

    could_reach = _upper_bounds(scorer, batch, wanted.users, thresholds) >= 1 - _ROUNDING
    could_reach[leaders] = False
    others = _best_by_topics_among(np.flatnonzero(could_reach), scorer, batch, wanted)
    reaches = others.scores >= thresholds[others.rows]
    best_others = Ranking(rows=others.rows[reaches], ids=others.ids[reaches], scores=others.scores[reaches])
    return best_of(concatenated([best_leaders, best_others]), wanted.top)


def best_by_popularity(scorer: PopularityScorer, batch: UserBatch, wanted: Wanted) -> Ranking:
    """The best items by `scorer`. If no user leaves out more than n, they are among the first `top` + n."""
    popularity = scorer.item_scores(batch)
    allowed = popularity if wanted.is_barred is None else np.where(wanted.is_barred, -np.inf, popularity)
    left_out_rows, _ = wanted.left_out
    most_left_out = np.bincount(left_out_rows, minlength=1).max()
    items = np.sort(top_of(allowed, wanted.top + most_left_out))
    scores = np.tile(popularity[items], (len(wanted.users), 1))
    # No barred item is among `items`, so the mask has done its work.
    return _best_among(items, scores, wanted._replace(is_barred=None))


def _last_scores(ranking: Ranking, wanted: Wanted) -> Array:
    """The score in each user's last wanted place. It is TINY for a user whose list is not full."""
    is_last = ranks(ranking.rows) == wanted.top - 1
    scores = np.full(len(wanted.users), TINY, np.float32)
    scores[ranking.rows[is_last]] = np.maximum(ranking.scores[is_last], TINY)
    return scores


def _upper_bounds(scorer: TopicScorer, batch: UserBatch, users: Array, thresholds: Array) -> Array:
    """For each item, an upper bound on score / threshold over all of `users`.

    It is the sum over z of p(item|z) times the largest p(z|user) / threshold among the users.
    """
    inverses = (1 / thresholds)[:, None]
    return sum_in_place(
        p_w_given_z[:] @ (p_z_given_d * inverses).max(axis=0)
        for p_z_given_d, p_w_given_z in scorer.factors(batch, users)
    )


def _best_by_topics_among(items: Array, scorer: TopicScorer, batch: UserBatch, wanted: Wanted) -> Ranking:
    """The best of the sorted `items`, which are scored a block at a time."""
    rankings = []
    for block in blocks(len(items), len(wanted.users), _BLOCK_SCORES):
        scores = scorer.scores(batch, wanted.users, items[block])
        rankings.append(_best_among(items[block], scores, wanted))
    if not rankings:
        return Ranking(rows=items, ids=items, scores=np.zeros(0, np.float32))
    if len(rankings) == 1:
        return rankings[0]
    return best_of(concatenated(rankings), wanted.top)


def _best_among(items: Array, scores: Array, wanted: Wanted) -> Ranking:
    """The best of the sorted `items`, given `scores`, which is users x those items."""
    left_out_rows, left_out_items = wanted.left_out
    columns = np.searchsorted(items, left_out_items)
    # The -1 matches nothing. It stands where an item beyond the last would be inserted.
    is_scored = np.append(items, -1)[columns] == left_out_items
    left_out = (left_out_rows[is_scored], columns[is_scored])
    is_barred = None if wanted.is_barred is None else wanted.is_barred[items]
    best = best_in(scores, wanted.top, left_out, is_barred)
    return Ranking(rows=best.rows, ids=items[best.ids], scores=best.scores)
