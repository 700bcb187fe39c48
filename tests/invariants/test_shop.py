"""What must not change a shop's lists: an item that was only returned, and a few misdated rows."""

from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import plsa_cli
from plsa_cli.corpus.dating import DAY, true_period
from tests.invariants.worlds import catalogue, new_folder, sales, saved, seeds

RULES = [{}, {"where": "stock>0"}, {"new_items": True}, {"where": "stock>0", "new_items": True}]


def assert_same_rows(rows, expected):
    assert [row[:-2] + row[-1:] for row in rows] == [row[:-2] + row[-1:] for row in expected]
    assert [row.score for row in rows] == pytest.approx([row.score for row in expected], rel=1e-4)


@settings(max_examples=6)
@given(seeds, st.booleans(), st.sampled_from(["unlisted-1", "garden-12"]))
def test_an_item_that_was_only_returned(seed, auto, item):
    log = sales(seed)
    returned = pl.DataFrame([("c1", item, -1, log["date"][-1])], log.schema, orient="row")
    model = plsa_cli.train(log, 3, 10, auto=auto)
    with_return = plsa_cli.train(pl.concat([log, returned]), 3, 10, auto=auto)
    with new_folder():
        shown = {"item_labels": saved(catalogue(), "csv"), "labels": True}
        for rules in RULES:
            for asked in {"basket": ["garden-1", "garden-2"]}, {"users": "c0"}, {"all_items": True}:
                options = asked | rules | shown
                assert_same_rows(with_return.recommend(**options), model.recommend(**options))
        assert item not in {row.item for row in with_return.recommend("c1", new_items=True, top=99, **shown)}


@settings(max_examples=100)
@given(seeds, st.integers(1, 20), st.sampled_from([-20_000, -4000, 60, 85, 400, 3650, 27_000]), st.booleans())
def test_misdated_rows_leave_the_period(seed, n_misdated, days_off, are_scattered):
    generator = np.random.default_rng(seed)
    times = 1.7e9 + generator.uniform(0, 100 * DAY, 1000)
    spread = generator.uniform(1, 3, n_misdated) if are_scattered else np.ones(n_misdated)
    misdated = times.max() + days_off * DAY * spread
    parts = np.array_split(generator.permutation([*times, *misdated, np.nan]), 3)
    assert true_period([times]) == true_period(parts) == (times.min(), times.max())


@settings(max_examples=6)
@given(seeds, st.sampled_from([85, 3650]))
def test_a_misdated_row_leaves_the_popular_items_and_a_history(seed, days_off):
    log = sales(seed, n_customers=90)
    last_moment = datetime.fromisoformat(log["date"][-1])
    stray = pl.DataFrame(
        [("c0", "garden-1", 1, str(last_moment + timedelta(days_off)))], log.schema, orient="row"
    )
    undated = stray.with_columns(date=pl.lit(""))
    model = plsa_cli.train(pl.concat([log, undated]), 3, 5, auto=True)
    misled = plsa_cli.train(pl.concat([log, stray]), 3, 5, auto=True)
    assert misled.recommend(["new", "c1"], fallback=True) == model.recommend(["new", "c1"], fallback=True)
    history = log.tail(60).filter(pl.col("customer_id") != "c0")
    lists = model.recommend(history=pl.concat([history, stray]))
    assert [row for row in lists if row.user != "c0"] == model.recommend(history=history)
