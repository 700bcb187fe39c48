"""The interest in each item, by a log's times and weights: its popularity, and its trend features.

A horizon is the length of the period that the blend learned to predict. Trends measure time in horizons. The
blend is the regression that combines several scorers with such features.

A pair is a user and an item. Its strength is how much it counts: 1, or its weight over the mean one if
weights are used. A visit is a run of a pair's events that lie close together in time.
"""

from typing import NamedTuple

import numpy as np

from plsa_cli.corpus.dating import DAY
from plsa_cli.corpus.timeline import Timeline, decay
from plsa_cli.model.scoring import Interest, TimeDecay
from plsa_cli.recommend.weighted_events import WeightedEvents
from plsa_cli.runtime.arrays import Array
from plsa_cli.runtime.workspace import Workspace

# An item's trend features. A model stores their values in this order, and their weights under these names.
TRENDS = ["rise", "last days", "last weeks", "last months", "newcomers", "age", "idle", "repeat rate"]
RISE = TRENDS.index("rise")

# The constants of the features are heuristic. Stored weights were learned with them, so they must stay.
# Half-lives in horizons: of three counts of an item's recent buyers, and of the count of its new buyers.
_HALF_LIVES = {"last days": 1 / 7, "last weeks": 1 / 2, "last months": 3 / 2}
_NEWCOMER_HALF_LIFE = 1 / 2
# An item's rise says how much more recent its buyers are than the usual item's. It counts so many more buyers
# of the usual kind, so that a rare item's rise stays near 0.
_RISE_PRIOR_BUYERS = 10
# The rise is the logarithm of a ratio to this power, which damps it.
_RISE_POWER = 1 / 2
# Added to a count of recent buyers, so that the logarithm of none is finite.
_PRIOR_BUYERS = 0.2
# An item is no longer new after so many horizons, however long the log is.
_OLDEST_AGE = 6
# Added to an age in horizons, so that the logarithm of an age of 0 is finite.
_AGE_OFFSET = 0.05
# The repeat rate counts so many more buyers, of whom one came back, so that few buyers cannot set it.
_REPEAT_PRIOR_BUYERS = 5

# What counts as lately where no half-life is used: in the baseline of recent popularity, and in warnings.
_LATELY = 14 * DAY


def interest_of(
    log: WeightedEvents, time_decay: TimeDecay, workspace: Workspace, scale: float = 1.0
) -> Interest:
    """Each item's degree and popularity, each pair's decay factor and, given a horizon, each item's TRENDS.

    An item's degree is the sum of its pairs' strengths. Its popularity is that sum after time decay, divided
    by the number of users. A decay factor is the share of a pair's weight that is left now. If `log` is a
    sample of the users, `scale` is how many times larger the whole is.
    """
    degrees = np.zeros(log.n_items)
    decayed_degrees = np.zeros(log.n_items)
    trend_sums = _TrendSums.zeros(log) if time_decay.horizon else None
    for timeline in log.timelines():
        strengths = log.strengths(timeline)
        degrees += log.sum_by_item(timeline, strengths)
        decayed_degrees += log.sum_by_item(timeline, log.strengths(timeline, time_decay.popular_half_life))
        if trend_sums is not None:
            trend_sums.add(log, timeline, strengths, time_decay.horizon)
    degrees *= scale
    decayed_degrees *= scale

    trends = None
    if trend_sums is not None:
        columns = {"rise": _rise(degrees, decayed_degrees), **trend_sums.features(time_decay.horizon, scale)}
        trends = np.column_stack([columns[name] for name in TRENDS]).astype(np.float32)
    n_users = len(log.events.rows)
    return Interest(
        time_decay=time_decay,
        now=None if np.isnan(log.now) else log.now,
        degrees=degrees.astype(np.float32),
        popularity=(decayed_degrees / scale / n_users).astype(np.float32),
        decay_factors=log.all_decay_factors(time_decay.half_life, workspace),
        trends=trends,
    )


def recent_buyers(log: WeightedEvents) -> Array:
    """For each item, the number of users who took it in the log's last two weeks."""
    buyers = np.zeros(log.n_items)
    for timeline in log.timelines():
        buyers += log.sum_by_item(timeline, timeline.age_of_last() <= _LATELY)
    return buyers


class _TrendSums(NamedTuple):
    """What the trend features are computed from. Each array has an entry for each item."""

    # The pairs' strengths after time decay, for each of _HALF_LIVES.
    recent_buyers: dict[str, Array]
    # The pairs' strengths, decayed by the age of each user's first visit to the item.
    newcomers: Array
    # The numbers of users who took the item, and who took it on more than one visit.
    buyers: Array
    repeat_buyers: Array
    # The seconds since anyone first took the item, and since anyone last did, or NaN. These two also have
    # entries for the items that cannot be recommended.
    age_of_first: Array
    age_of_last: Array

    @classmethod
    def zeros(cls, log: WeightedEvents) -> "_TrendSums":
        return cls(
            recent_buyers={name: np.zeros(log.n_items) for name in _HALF_LIVES},
            newcomers=np.zeros(log.n_items),
            buyers=np.zeros(log.n_items),
            repeat_buyers=np.zeros(log.n_items),
            age_of_first=np.full(log.events.rows.n_columns, np.nan),
            age_of_last=np.full(log.events.rows.n_columns, np.nan),
        )

    def add(self, log: WeightedEvents, timeline: Timeline, strengths: Array, horizon: float) -> None:
        """Add, in place, the pairs of a block of users, whose `strengths` are those before time decay."""
        for name, half_life in _HALF_LIVES.items():
            decayed = log.strengths(timeline, half_life * horizon)
            self.recent_buyers[name] += log.sum_by_item(timeline, decayed)

        first_ages = timeline.age_of_first()
        newness = decay(first_ages, _NEWCOMER_HALF_LIFE * horizon)
        self.newcomers[:] += log.sum_by_item(timeline, strengths * newness)

        n_visits = timeline.n_visits()
        self.buyers[:] += log.sum_by_item(timeline, n_visits > 0)
        self.repeat_buyers[:] += log.sum_by_item(timeline, n_visits > 1)

        items = timeline.pairs.indices[:]
        np.fmax.at(self.age_of_first, items, first_ages)
        np.fmin.at(self.age_of_last, items, timeline.age_of_last())

    def features(self, horizon: float, scale: float) -> dict[str, Array]:
        """All of TRENDS but the rise, by name. Counts of recent buyers are multiplied by `scale`."""
        n_items = len(self.buyers)
        return {
            **{name: _log_ratio_to_mean(buyers * scale) for name, buyers in self.recent_buyers.items()},
            "newcomers": _log_ratio_to_mean(self.newcomers * scale),
            "age": _log_age(self.age_of_first[:n_items] / horizon),
            "idle": _log_age(self.age_of_last[:n_items] / horizon),
            "repeat rate": np.log((self.repeat_buyers + 1) / (self.buyers + _REPEAT_PRIOR_BUYERS)),
        }


def _rise(degrees: Array, decayed_degrees: Array) -> Array:
    """The damped logarithm of how much more of its degree an item keeps after time decay than all do."""
    usual_share = decayed_degrees.sum() / degrees.sum()
    shares = (decayed_degrees + usual_share * _RISE_PRIOR_BUYERS) / (degrees + _RISE_PRIOR_BUYERS)
    return _RISE_POWER * np.log(shares / usual_share)


def _log_ratio_to_mean(buyers: Array) -> Array:
    """The logarithm of each item's `buyers` over those of the mean item."""
    return np.log((buyers + _PRIOR_BUYERS) / (buyers.mean() + _PRIOR_BUYERS))


def _log_age(ages: Array) -> Array:
    """The logarithm of `ages`, which are in horizons. An age that is not known counts as the oldest."""
    return np.log(np.fmin(ages, _OLDEST_AGE) + _AGE_OFFSET)
