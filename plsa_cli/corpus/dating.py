"""The period that a log really covers, which rows with a wrong date must not stretch.

Two signs show a wrong date. A few rows lie beyond a gap that is longer than the log itself, as the years 1970
and 2099 do. Or the log ends, and a trickle of rows follows that is far below its pace, as typing errors and
dates with the day and the month swapped do.

A log is a table of timed events, one a row. Its pace is the rate at which rows come. A lull is a time when
it runs far below that pace, and is measured by how far the log falls behind. The thresholds are heuristic.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from plsa_cli.runtime.arrays import Array

HOUR = 3600
DAY = 24 * HOUR
WEEK = 7 * DAY
YEAR = 365 * DAY

# At most this share of the rows, at either end, can be taken for misdated by lying beyond a long gap.
_MOST_REMOTE = 0.1
# At most this share can be taken for a trickle. More are a log that has slowed down or has begun again.
_MOST_TRAILING = 0.03
# The log's pace and its usual lulls are measured on this share of the rows, the last before any trickle.
_RECENT = 0.25
# For the pace they are cut into stretches of a week or more, this many at most.
_MOST_STRETCHES = 24
# A log is in a lull while it runs at under a fifth of its pace. Weekends and seasons seldom slow one more.
_LULL_PACE = 1 / 5
# A lull ends the log if it is this many times the longest recent one, and longer than a long weekend.
_LULL_FACTOR = 2
_SHORTEST_LULL = 4 * DAY
# A log that returns to its pace after a lull was closed for a holiday, unless the lull is longer than this.
_LONGEST_HOLIDAY = 28 * DAY


class Period(NamedTuple):
    """From one moment to another, both included, in seconds since 1970. NaN if a log has no times."""

    start: float
    end: float

    def includes(self, times: Array) -> Array:
        return (times >= self.start) & (times <= self.end)

    def excludes(self, times: Array) -> Array:
        """A mask of the `times` that are known and lie outside the period."""
        return (times < self.start) | (times > self.end)


class _Hours(NamedTuple):
    """The hours in which a log has rows, in order: each one's first and last time, and its number of rows."""

    firsts: Array
    lasts: Array
    n_rows: Array

    @classmethod
    def merging(cls, firsts: Array, lasts: Array, n_rows: Array) -> "_Hours":
        """From runs of rows that each lie within an hour, in order of their first times."""
        starts = np.flatnonzero(np.diff(firsts // HOUR, prepend=-np.inf))
        return cls(firsts[starts], np.maximum.reduceat(lasts, starts), np.add.reduceat(n_rows, starts))

    def period(self) -> Period:
        return Period(float(self.firsts[0]), float(self.lasts[-1]))

    def between(self, first: int, last: int) -> "_Hours":
        hours = slice(first, last + 1)
        return _Hours(self.firsts[hours], self.lasts[hours], self.n_rows[hours])

    def at_share(self, share: float) -> int:
        """The place of the hour that holds the row `share` of the way from the first row to the last."""
        rows_so_far = np.cumsum(self.n_rows)
        row = int(share * (rows_so_far[-1] - 1))
        return int(np.searchsorted(rows_so_far, row, side="right"))


def true_period(parts: Iterable[Array], reached: float = -np.inf) -> Period:
    """From a log's first row to its last, leaving out the misdated ones.

    `parts` has the time of every row, or NaN, in any order. `reached` is a moment that is known to have come,
    such as the end of an earlier log, so no row up to then is left out for being too late.
    """
    hours = _hours_of(parts)
    if hours is None:
        return Period(np.nan, np.nan)
    return _without_trickle(_without_remote(hours, reached), reached).period()


def written_period(parts: Iterable[Array]) -> Period:
    """From a log's first row to its last, whatever their dates. `parts` is as for `true_period`."""
    hours = _hours_of(parts)
    return Period(np.nan, np.nan) if hours is None else hours.period()


def date_text(moment: float) -> str:
    """The day of `moment`, as 2024-03-31."""
    return str(np.datetime64(int(moment // DAY), "D"))


def _hours_of(parts: Iterable[Array]) -> _Hours | None:
    """The times of all `parts`, gathered by the hour. None if no time is known."""
    by_part = []
    for times in parts:
        known = np.sort(times[np.isfinite(times)])
        if len(known):
            by_part.append(_Hours.merging(known, known, np.ones(len(known), np.int64)))
    if not by_part:
        return None
    firsts, lasts, n_rows = map(np.concatenate, zip(*by_part, strict=True))
    order = np.argsort(firsts)
    return _Hours.merging(firsts[order], lasts[order], n_rows[order])


def _without_remote(hours: _Hours, reached: float) -> _Hours:
    """Drop what lies beyond a gap of over a year that is also longer than the bulk of the log.

    The bulk is all but the _MOST_REMOTE at each end. Rows up to a year after `reached` are not too late.
    """
    bulk_first = hours.at_share(_MOST_REMOTE)
    bulk_last = hours.at_share(1 - _MOST_REMOTE)
    longest_gap = max(YEAR, hours.lasts[bulk_last] - hours.firsts[bulk_first])
    # Gap i lies between hours i and i + 1.
    is_long = hours.firsts[1:] - hours.lasts[:-1] > longest_gap
    is_ahead = hours.firsts[1:] > reached + YEAR
    gaps_before = np.flatnonzero(is_long[:bulk_first])
    gaps_after = bulk_last + np.flatnonzero((is_long & is_ahead)[bulk_last:])
    first = gaps_before[-1] + 1 if len(gaps_before) else 0
    last = gaps_after[0] if len(gaps_after) else len(hours.firsts) - 1
    return hours.between(first, last)


def _without_trickle(hours: _Hours, reached: float) -> _Hours:
    """Drop what follows the start of a last lull that is much longer than the log's usual ones."""
    is_too_small_for_a_trickle = hours.n_rows.sum() * _MOST_TRAILING < 1
    if is_too_small_for_a_trickle:
        return hours
    recent_first = hours.at_share(1 - _MOST_TRAILING - _RECENT)
    recent_last = hours.at_share(1 - _MOST_TRAILING)
    recent = hours.between(recent_first, recent_last)
    seconds_per_row = _seconds_per_row(recent)
    usual_lull = _lulls(recent, seconds_per_row).max()
    unusual_lull = max(_LULL_FACTOR * usual_lull, _SHORTEST_LULL)

    last_reached = int(np.searchsorted(hours.firsts, reached, side="right")) - 1
    tail_first = max(recent_last, last_reached)
    tail = hours.between(tail_first, len(hours.firsts) - 1)
    return hours.between(0, tail_first + _last_true_hour(tail, seconds_per_row, unusual_lull))


def _seconds_per_row(hours: _Hours) -> float:
    """The log's pace, from the lower quartile of its stretches' rows, so that a burst does not set it."""
    seconds = max(hours.lasts[-1] - hours.firsts[0], DAY)
    n_stretches = int(np.clip(seconds // WEEK, 1, _MOST_STRETCHES))
    stretches = np.minimum((hours.firsts - hours.firsts[0]) * n_stretches // seconds, n_stretches - 1)
    n_rows = np.bincount(stretches.astype(int), hours.n_rows)
    return seconds / n_stretches / np.quantile(n_rows[n_rows > 0], 0.25)


def _last_true_hour(tail: _Hours, seconds_per_row: float, unusual_lull: float) -> int:
    """The place in `tail` at which the log ends.

    An hour is good if its lull is at most `unusual_lull`. A longer lull that the log recovers from was a
    holiday, but after one that is too long for a holiday no hour is good. After the last good hour comes
    either nothing, or a gap and then misdated rows, or a trickle of them with no gap.
    """
    lulls = _lulls(tail, seconds_per_row)
    is_past_recovery = np.logical_or.accumulate(lulls > max(unusual_lull, _LONGEST_HOLIDAY))
    last_good = int(np.flatnonzero((lulls <= unusual_lull) & ~is_past_recovery)[-1])
    if last_good == len(lulls) - 1:
        return last_good
    if tail.firsts[last_good + 1] - tail.lasts[last_good] > unusual_lull:
        return last_good
    # The trickle began before its lull had grown unusual: after the last hour at which the log kept its pace.
    is_at_pace = lulls[: last_good + 1] == 0
    return int(np.flatnonzero(is_at_pace)[-1])


def _lulls(hours: _Hours, seconds_per_row: float) -> Array:
    """For each hour, by how many seconds the log has fallen behind a slow pace since it last kept it.

    The slow pace is _LULL_PACE of the log's own. Time that passes adds to the lull, and each row takes off
    the time that it would need at the slow pace, down to 0.
    """
    rows_before = np.cumsum(hours.n_rows) - hours.n_rows
    behind = hours.firsts - rows_before * seconds_per_row / _LULL_PACE
    return behind - np.minimum.accumulate(behind)
