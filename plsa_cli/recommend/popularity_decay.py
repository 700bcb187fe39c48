"""Choosing the half-life of popularity: the one that best predicts which items each next period takes.

A visit is one occasion on which a user took one item. Its age is the time from then to the end of the log.
"""

from typing import NamedTuple

import numpy as np

from plsa_cli.corpus.dating import DAY
from plsa_cli.corpus.timeline import decay
from plsa_cli.recommend.weighted_events import WeightedEvents
from plsa_cli.runtime.arrays import Array

# The times of a log that spans less than this are those of an import, or too close to show a change.
SHORTEST_SPAN = 3 * DAY

# The half-lives that are tried, each two or three times the one before.
_HALF_LIVES = tuple(days * DAY for days in (3, 7, 14, 30, 60, 120, 365, 1095))
# A larger log is sampled down to about this many events, which bounds the time and the memory.
_MOST_EVENTS = 1 << 19
# A half-life is used only if it beats no decay by so many standard errors.
_STANDARD_ERRORS = 3

# All the values below are heuristic. The newest visits, this share of all, are predicted in so many periods.
_PREDICTED_SHARE = 0.4
_N_PERIODS = 8
# A prediction mixes the decayed popularity with that of all time, so that no item has a probability of 0.
_DECAYED_WEIGHT = 0.8
_ALL_TIME_WEIGHT = 0.2
# Each item starts with this count of all time, for the same reason.
_PRIOR_VISITS = 0.5


class _Visits(NamedTuple):
    """Users' visits to items, cut into periods. Period 0 is the newest, and the last has all older visits."""

    n_items: int
    # For each visit: its item, its age in seconds, and its period.
    items: Array
    ages: Array
    periods: Array
    # The age at which period i ends and the older period i + 1 begins.
    edges: Array


def popular_half_life(log: WeightedEvents) -> float:
    """The half-life in seconds at which popularity best predicts each next period, or 0 if none helps."""
    visits = _timed_visits(log)
    if visits is None:
        return 0
    without_decay = _log_likelihoods(visits, half_life=0)
    gains = {half_life: _log_likelihoods(visits, half_life) - without_decay for half_life in _HALF_LIVES}
    best = max(gains, key=lambda half_life: gains[half_life].sum())
    standard_error = np.linalg.norm(gains[best] - gains[best].mean())
    return best if gains[best].sum() > _STANDARD_ERRORS * standard_error else 0


def _timed_visits(log: WeightedEvents) -> _Visits | None:
    """The visits that have a time, of a sample of the users. None if they span too little time."""
    n_users = len(log.events.rows)
    stride = 1 + log.events.rows.nnz // _MOST_EVENTS
    timeline = log.timeline(np.arange(0, n_users, stride))
    is_timed = np.isfinite(timeline.ages)
    ages = timeline.ages[is_timed]
    if ages.max(initial=0) < SHORTEST_SPAN:
        return None
    items = np.repeat(timeline.pairs.indices[:], timeline.n_visits())[is_timed]
    shares = np.linspace(0, _PREDICTED_SHARE, _N_PERIODS + 1)[1:]
    edges = np.unique(np.quantile(ages, shares, method="lower"))
    periods = np.searchsorted(edges, ages)
    return _Visits(n_items=log.n_items, items=items, ages=ages, periods=periods, edges=edges)


def _log_likelihoods(visits: _Visits, half_life: float) -> Array:
    """log p(item) for each visit after the oldest period, by the items' popularity before its period."""
    decayed = np.zeros(visits.n_items)
    all_time = np.full(visits.n_items, _PRIOR_VISITS)
    log_likelihoods = [np.zeros(0)]
    for period in reversed(range(len(visits.edges) + 1)):
        in_period = visits.periods == period
        items = visits.items[in_period]
        if decayed.any():
            p_item = _DECAYED_WEIGHT * decayed / decayed.sum() + _ALL_TIME_WEIGHT * all_time / all_time.sum()
            log_likelihoods.append(np.log(p_item[items]))
        if period == 0:
            break
        # Bring both counts up to the newer edge of this period.
        newer_edge = visits.edges[period - 1]
        if period < len(visits.edges):
            duration = visits.edges[period] - newer_edge
            decayed *= decay(np.array([duration]), half_life)
        ages_at_edge = visits.ages[in_period] - newer_edge
        decayed += np.bincount(items, decay(ages_at_edge, half_life), visits.n_items)
        all_time += np.bincount(items, minlength=visits.n_items)
    return np.concatenate(log_likelihoods)
