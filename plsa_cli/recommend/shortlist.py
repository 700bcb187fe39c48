"""Each user's exact best items by topics, without scoring most of a large catalogue.

The items that lead some topic give each user a bar that their best items all reach. With each user's mix
divided by that bar, the largest share of each topic in a block of users bounds every item for all of them.
"""

from collections.abc import Callable

import numpy as np

from plsa_cli.arrays import Array, blocks
from plsa_cli.query.topics import top_rows
from plsa_cli.ranking import Ranking, best_of, joined_rankings, places, top_k
from plsa_cli.recommend.audience import Audience
from plsa_cli.recommend.topics import Topics

# Allows for the items that a user has seen.
_SPARE = 25
_FEWEST_USERS = 500
_ROUNDING = 1e-4


def leading_items(audience: Audience, n_users: int, top: int) -> Array | None:
    """In order of id; None where there are too few users, or too few other items, to gain by them."""
    if n_users < _FEWEST_USERS or audience.n_items < 8 * (top + _SPARE):
        return None
    found = [top_rows(member.p_w_given_z, top + _SPARE).ravel() for member in audience.members]
    leaders = np.unique(np.concatenate(found))
    return leaders if len(leaders) < 0.6 * audience.n_items else None


def shortlisted(
    topics: Topics,
    audience: Audience,
    users: Array,
    leaders: Array,
    top: int,
    mask: Callable[[Array, Array], None],
) -> Ranking:
    """`mask(scores, items)` puts -inf where an item must not be ranked."""

    def best_among(items: Array) -> Ranking:
        rankings = [Ranking(items[:0], items[:0], np.zeros(0, np.float32))]
        for part in blocks(len(items), len(users), 1 << 21):
            scores = topics.scores(audience, users, items[part])
            mask(scores, items[part])
            best = top_k(scores, top)
            rankings.append(Ranking(best.rows, items[part][best.ids], best.scores))
        return rankings[-1] if len(rankings) <= 2 else best_of(joined_rankings(rankings), top)

    first = best_among(leaders)
    bars, is_last = np.full(len(users), 1e-30, np.float32), places(first.rows) == top - 1
    bars[first.rows[is_last]] = np.maximum(first.scores[is_last], 1e-30)
    could_enter = topics.ceilings(audience, users, 1 / bars) >= 1 - _ROUNDING
    could_enter[leaders] = False
    second = best_among(np.flatnonzero(could_enter))
    entered = second.scores >= bars[second.rows]
    second = Ranking(second.rows[entered], second.ids[entered], second.scores[entered])
    return best_of(joined_rankings([first, second]), top)
