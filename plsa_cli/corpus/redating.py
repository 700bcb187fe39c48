"""What becomes of a log's misdated rows. They still count, but at a time that their items bear out.

A log has a row for each event: a user, an item and a time. A row is misdated if it lies outside the log's
`true_period`, which leaves out a few rows beyond a long gap and a trickle of them after the end.

The newest file of a log is often the one with the wrong year, and it says most about what is growing popular.
But an old row that counted as new would bring back what is out of season. So the items of each wrong day are
compared with those of each era, or part of the log. If they clearly fit the last, they move to the log's end.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from plsa_cli.corpus.dating import DAY, YEAR, Period, true_period
from plsa_cli.runtime.arrays import Array, blocks

# The log is cut into this many eras of equally many rows.
_N_ERAS = 10
# The eras' boundaries are found on a sample of this many rows at most.
_SAMPLED_ROWS = 1 << 20
# A day's rows move to the end if the last era is theirs with this probability. One row hardly ever shows it.
_CLEARLY = 0.9
# A model may be served for years. But new events that start this long after its log are taken for misdated.
_FURTHEST_AHEAD = 9 * YEAR


class Misdating(NamedTuple):
    """The `period` that a log covers, how many rows lie outside it, and how many now stand at its end."""

    period: Period
    n_rows: int
    n_moved_to_end: int


# Takes each row's item and time, and the number of items. It mends the times in place.
Redate = Callable[[Array, Array, int], Misdating]


def redate_log(items: Array, times: Array, n_items: int) -> Misdating:
    """Change the `times` of the misdated rows in place. `items` has each row's item.

    Of those that do not move to the end, one that is dated after it gets the time NaN, and one that is dated
    before the start is left as it is.
    """
    period = true_period(times[part] for part in blocks(len(times)))
    misdated = _rows_outside(period, times)
    if not len(misdated):
        return Misdating(period, n_rows=0, n_moved_to_end=0)
    _, day_of_misdated = np.unique(times[misdated] // DAY, return_inverse=True)
    log_shares = np.log(_item_shares_by_era(items, times, n_items, period))
    # Eras x wrong days: the logarithm of the probability of drawing the day's items from the era's.
    log_likelihoods = np.array([np.bincount(day_of_misdated, era[items[misdated]]) for era in log_shares])
    likelihoods = np.exp(log_likelihoods - log_likelihoods.max(axis=0))
    is_latest_day = likelihoods[-1] >= _CLEARLY * likelihoods.sum(axis=0)
    latest = misdated[is_latest_day[day_of_misdated]]
    times[misdated[times[misdated] > period.end]] = np.nan
    times[latest] = period.end
    return Misdating(period, n_rows=len(misdated), n_moved_to_end=len(latest))


def redate_history(reached: float, _items: Array, times: Array, _n_items: int) -> Misdating:
    """As `redate_log`, for a history: the events of users that are given to a trained model.

    `reached` is the end of the model's own log, or NaN if that has no times. A history is taken to be newer,
    so every row beyond its own true end moves to that end. If all of it lies _FURTHEST_AHEAD of `reached`, it
    moves to `reached`. It may well go far back, so no row is too early.
    """
    reached = -np.inf if np.isnan(reached) else reached
    end = true_period((times[part] for part in blocks(len(times))), reached).end
    is_all_far_ahead = np.isfinite(reached) and np.nanmin(times) > reached + _FURTHEST_AHEAD
    period = Period(-np.inf, reached if is_all_far_ahead else end)
    misdated = _rows_outside(period, times)
    times[misdated] = period.end
    return Misdating(period, n_rows=len(misdated), n_moved_to_end=len(misdated))


def _rows_outside(period: Period, times: Array) -> Array:
    rows = [part.start + np.flatnonzero(period.excludes(times[part])) for part in blocks(len(times))]
    return np.concatenate([np.zeros(0, np.int64), *rows])


def _item_shares_by_era(items: Array, times: Array, n_items: int, period: Period) -> Array:
    """Eras x items: the share of an era's rows that each item has, averaged with its share of all rows."""
    sample = times[:: 1 + len(times) // _SAMPLED_ROWS]
    edges = np.quantile(sample[period.includes(sample)], np.arange(1, _N_ERAS) / _N_ERAS)
    counts = np.zeros((_N_ERAS, n_items))
    for part in blocks(len(times)):
        is_in_period = period.includes(times[part])
        eras = np.searchsorted(edges, times[part][is_in_period], side="right")
        np.add.at(counts, (eras, items[part][is_in_period]), 1)
    # Adding one keeps the share of an item that only misdated rows have above zero.
    totals = counts.sum(axis=0) + 1
    smoothed = counts + totals / _N_ERAS
    return smoothed / smoothed.sum(axis=1, keepdims=True)
