"""What a log's times and weights say: how much each pair still counts, what is rising, and what is due."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from plsa_cli.corpus.corpus import Corpus
from plsa_cli.corpus.csr import CSR
from plsa_cli.corpus.dating import DAY
from plsa_cli.corpus.events import VISIT, Events, Timeline, decay
from plsa_cli.model import Fading, Interest
from plsa_cli.runtime.arrays import Array
from plsa_cli.runtime.workspace import ArrayBuilder, Workspace

# The features of an item and of a pair, under the names that a model stores their weights by.
TRENDS = ["rise", "last days", "last weeks", "last months", "newcomers", "age", "idle", "repeat rate"]
HABITS = ["own weeks", "own months", "own seasons", "own total", "wait", "wait^2", "repeated", "due", "due^2"]
# Their half-lives, in horizons.
_TREND_LIVES, _HABIT_LIVES, _PACE_LIFE = (1 / 7, 1 / 2, 3 / 2), (1 / 2, 3 / 2, 4, 0), 16
# This share of a pair's weight fades slowly, so that a user who has been away still has a taste.
_TAIL = 0.05
# The times of a log that spans less are those of an import, or too few to show a change.
SHORTEST_SPAN = 3 * DAY
_RECENT = 14 * DAY
_POPULAR_LIVES = tuple(days * DAY for days in (3, 7, 14, 30, 60, 120, 365, 1095))
# Popularity is tried on this many periods, which hold this share of the pairs. A gain must be so many errors.
_PERIODS, _TRIED, _SIGNIFICANT = 8, 0.4, 3


class Log(NamedTuple):
    """Events, and how they count. Only the first `n_items` items can be recommended."""

    events: Events
    n_items: int
    # The log's last moment.
    now: float
    # The key of WEIGHTINGS that has yet to be applied to the events, and the corpus's `given_unit`.
    pending: str = "raw"
    unit: float | None = None

    @classmethod
    def of(cls, corpus: Corpus, now: float | None = None) -> "Log":
        events, pending = corpus.all_events(), (corpus.events and corpus.reading.weights) or "raw"
        if now is None:
            now = corpus.period().end
        return cls(events, corpus.n_words, now, pending, corpus.given_unit())

    @property
    def weighting(self) -> str:
        return self.pending if self.unit else "binary"

    def timeline(self, users: Array) -> Timeline:
        """Of `users`, and the items that can be recommended."""
        events = self.events.take(users)
        rows, times = events.where(events.rows.indices[:] < self.n_items)
        return Timeline.of(Events(replace(rows, n_columns=self.n_items), times), self.now)

    def timelines(self) -> Iterator[Timeline]:
        """Of all users and items, some users at a time."""
        return (Timeline.of(part, self.now) for part in self.events.parts())

    def strengths(self, timeline: Timeline, half_life: float = 0) -> Array:
        """How much each pair counts. A usual one of this moment counts 1."""
        return timeline.faded(self.weighting, half_life) / (self.unit or 1)

    def amounts(self, timeline: Timeline, half_life: float) -> Array:
        """As `strengths`, except that every visit counts where the user gave no weights."""
        return self.strengths(timeline, half_life) if self.unit else timeline.faded("visits", half_life)

    def fades(self, timeline: Timeline, half_life: float) -> Array:
        """The share of each pair's weight that time has left."""
        whole = timeline.faded(self.weighting, 0)
        left = timeline.faded(self.weighting, half_life, _TAIL)
        return np.divide(left, whole, out=np.ones(len(whole)), where=whole > 0).astype(np.float32)

    def all_fades(self, half_life: float, workspace: Workspace) -> Array | None:
        if not half_life:
            return None
        found = ArrayBuilder(workspace, np.float32)
        for timeline in self.timelines():
            found.append(self.fades(timeline, half_life))
        return found.finish()

    def by_item(self, timeline: Timeline, values: Array) -> Array:
        """The sum for each item of `values`, which has one for each pair."""
        return np.bincount(timeline.pairs.indices[:], values, self.n_items)[: self.n_items]


def interest_of(log: Log, fading: Fading, workspace: Workspace, scale: float = 1.0) -> Interest:
    """For a sample of the users, `scale` says how many times larger the whole log is."""
    lives = [0, fading.popular_half_life, *(life * fading.horizon for life in _TREND_LIVES if fading.horizon)]
    sums, newcomers, repeaters, buyers = np.zeros((len(lives), log.n_items)), *np.zeros((3, log.n_items))
    first, last = np.full((2, log.events.rows.n_columns), np.nan)
    for timeline in log.timelines():
        strengths = [log.strengths(timeline, life) for life in lives]
        sums += [log.by_item(timeline, own) for own in strengths]
        if fading.horizon:
            ages, n_visits = timeline.age_of_first(), timeline.n_visits()
            newcomers += log.by_item(timeline, strengths[0] * decay(ages, fading.horizon / 2))
            buyers += log.by_item(timeline, n_visits > 0)
            repeaters += log.by_item(timeline, n_visits > 1)
            np.fmax.at(first, timeline.pairs.indices[:], ages)
            np.fmin.at(last, timeline.pairs.indices[:], timeline.age_of_last())
    degrees, lately, *recent = sums * scale
    trends = None
    if fading.horizon:
        left = lately.sum() / degrees.sum()
        rise = np.log((lately + left * 10) / (degrees + 10) / left) / 2
        levels = [np.log((own + 0.2) / (own.mean() + 0.2)) for own in (*recent, newcomers * scale)]
        # An item is no longer new after a few horizons, however long the log is.
        age, idle = (np.log(np.fmin(own[: log.n_items] / fading.horizon, 6) + 0.05) for own in (first, last))
        columns = rise, *levels, age, idle, np.log((repeaters + 1) / (buyers + 5))
        trends = np.column_stack(columns).astype(np.float32)
    popularity = (lately / scale / len(log.events.rows)).astype(np.float32)
    fades, now = log.all_fades(fading.half_life, workspace), None if np.isnan(log.now) else log.now
    return Interest(fading, now, degrees.astype(np.float32), popularity, fades, trends)


def recent_buyers(log: Log) -> Array:
    """For each item, the users who took it in the log's last two weeks."""
    buyers = np.zeros(log.n_items)
    for timeline in log.timelines():
        buyers += log.by_item(timeline, timeline.age_of_last() <= _RECENT)
    return buyers


def habits(log: Log, users: Array, horizon: float) -> Array:
    """Pairs x HABITS, for each item that `users` have seen."""
    timeline = log.timeline(users)
    amounts = [np.log(log.amounts(timeline, life * horizon) + 0.02) for life in _HABIT_LIVES]
    first, last = (np.fmin(ages / horizon, 100) for ages in (timeline.age_of_first(), timeline.age_of_last()))
    n_gaps, wait = timeline.n_visits() - 1, np.log(last + 0.05)
    # How far the wait, until the middle of the next horizon, is beyond the usual gap between two visits.
    due = (n_gaps > 0) * np.log((last + 0.5) / ((first - last) / np.maximum(n_gaps, 1) + 0.15))
    return np.column_stack([*amounts, wait, wait**2, n_gaps > 0, due, due**2]).astype(np.float32)


def paces(log: Log, horizon: float, with_repeats: bool) -> Array:
    """For each user, a number in proportion to how many items they will take. With no `horizon`, ever."""
    found, life = [np.zeros(0)], _PACE_LIFE * horizon
    for timeline in log.timelines():
        if with_repeats:
            values = log.amounts(timeline, life)
        else:
            values = log.strengths(timeline) * decay(timeline.age_of_first(), life)
        found.append(timeline.pairs.with_data(values).row_sums())
    return np.concatenate(found)


def popular_half_life(log: Log) -> float:
    """The half-life at which popularity best predicts each next period, or 0 if time does not help."""
    n_users = len(log.events.rows)
    timeline = log.timeline(np.arange(0, n_users, 1 + log.events.rows.nnz // (1 << 19)))
    items = np.repeat(timeline.pairs.indices[:], timeline.n_visits())[is_timed := np.isfinite(timeline.ages)]
    ages = timeline.ages[is_timed]
    if ages.max(initial=0) < SHORTEST_SPAN:
        return 0
    edges = np.unique(np.quantile(ages, np.linspace(0, _TRIED, _PERIODS + 1)[1:], method="lower"))
    periods = np.searchsorted(edges, ages)

    def log_chances(half_life: float) -> Array:
        found, recent, total = [np.zeros(0)], np.zeros(log.n_items), np.full(log.n_items, 0.5)
        for period in range(len(edges), -1, -1):
            own = periods == period
            if recent.any():
                mixed = 0.8 * recent / recent.sum() + 0.2 * total / total.sum()
                found.append(np.log(mixed[items[own]]))
            recent *= decay(np.diff(edges[period - 1 : period + 1]), half_life).prod()
            since = np.maximum(ages[own] - edges[max(period - 1, 0)], 0)
            recent += np.bincount(items[own], decay(since, half_life), log.n_items)
            total += np.bincount(items[own], minlength=log.n_items)
        return np.concatenate(found)

    endless = log_chances(0)
    gains = {life: log_chances(life) - endless for life in _POPULAR_LIVES}
    best = max(gains, key=lambda life: gains[life].sum())
    return best if gains[best].sum() > _SIGNIFICANT * np.linalg.norm(gains[best] - gains[best].mean()) else 0


def visits_of(timeline: Timeline, values: Array) -> CSR:
    """Visits x items: each visit as if it were a user. `values` is parallel to the timeline's `ages`."""
    users, items = (np.repeat(own, timeline.n_visits()) for own in timeline.pairs.coo()[:2])
    order = np.lexsort((timeline.ages, users))
    is_first = (np.diff(users[order], prepend=-1) > 0) | (np.diff(timeline.ages[order], prepend=0) >= VISIT)
    shape = int(is_first.sum()), timeline.pairs.n_columns
    return CSR.from_coo(np.cumsum(is_first) - 1, items[order], values[order], shape)
