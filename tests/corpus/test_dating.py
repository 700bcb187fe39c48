"""Telling a log's misdated rows from its holidays and seasons, and where such rows then count."""

import numpy as np
import pytest

from plsa_cli.corpus.dating import DAY, true_period
from plsa_cli.corpus.redating import redate_history, redate_log

START = 20_000 * DAY


def open_on(days, rows_a_day=100):
    """The times of a shop that is open from 9 to 18 on each of `days`."""
    hours = np.linspace(9, 18, rows_a_day)
    return (START + np.add.outer(np.array(days) * DAY, hours * 3600)).ravel()


GOOD_LOGS = {
    "weekdays, up to a Monday's first row": open_on([day for day in range(99) if day % 7 < 5])[:-99],
    "three days after two weeks of holiday": open_on([*range(300), 314, 315, 316]),
    "monthly exports, the last just begun": np.append(
        START + np.arange(24).repeat(99) * 30 * DAY, START + 720 * DAY
    ),
    "a quiet season": np.append(open_on(range(300)), open_on(range(300, 320), 30)),
    "slow growth": START + np.linspace(0, 1, 5000) ** 0.2 * 3000 * DAY,
    "a few rows": START + np.array([0, 1, 2, 200.0]) * DAY,
}


@pytest.mark.parametrize("name", GOOD_LOGS)
def test_a_good_log_has_no_misdated_row(name):
    times = GOOD_LOGS[name]
    assert true_period([times]) == (times.min(), times.max())


@pytest.mark.parametrize("later_days", [[110], [185], [130, 131], [4000, 4001, 4002, 4003, 4004, 4005]])
def test_a_few_days_far_ahead_are_misdated(later_days):
    times = open_on(range(100))
    assert true_period([times, open_on(later_days)]).end == times.max()


def test_a_trickle_ends_where_the_log_left_its_pace():
    times = open_on(range(100))
    trickle = times.max() + np.linspace(0.5, 200, 200) * DAY
    assert true_period([times, trickle]).end == times.max()


@pytest.mark.parametrize("years", [10, -10])
@pytest.mark.parametrize(("day", "is_moved_to_end"), [(99, True), (40, False)])
def test_a_misdated_day_counts_as_new_only_if_its_items_are(day, is_moved_to_end, years):
    times = open_on(range(100))
    days = np.arange(100).repeat(100)
    items_in_season = days // 10 * 5 + np.arange(len(days)) % 5
    times[days == day] += years * 365 * DAY
    misdating = redate_log(items_in_season, times, 50)
    assert (misdating.n_rows, misdating.n_moved_to_end) == (100, 100 * is_moved_to_end)
    assert ((times[days == day] == misdating.period.end) == is_moved_to_end).all()
    assert np.nanmax(times) == misdating.period.end


def test_a_history_may_reach_far_back_and_be_newer_than_its_model():
    times = START + np.array([-2000, 200, 201, 202, 30_000.0]) * DAY
    assert redate_history(START, times, times, 0).n_rows == 1
    assert ((times - START) / DAY).tolist() == [-2000, 200, 201, 202, 202]


def test_a_history_that_is_all_decades_ahead_counts_as_of_its_model():
    times = START + np.array([30_000.0]) * DAY
    assert redate_history(START, times, times, 0).n_rows == 1
    assert times.tolist() == [START]
