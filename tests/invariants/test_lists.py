"""A list from Python is cut without polars, and must give what a table of the same rows gives."""

from datetime import datetime
from functools import cache

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import plsa_cli
from tests.helpers import SAMPLES
from tests.invariants.worlds import sales, seeds

FRAGMENTS = [
    *[
        "password",
        "Reset",
        "link",
        "parcel",
        "REFUND",
        "cracked lid",
        "charges",
        "the",
        "not",
        "never",
        "doesn't",
    ],
    *[
        "<b>",
        "<br>",
        "&amp;",
        "me@example.org",
        "www.example.org/a",
        "c++",
        "2024",
        "x",
        "é",
        "İ",
        "苹果手机",
    ],
    *[",", ".", "\n", "-\n", "\t", "\\n", "\0", "😀", "", "  "],
]
texts = st.lists(st.sampled_from(FRAGMENTS), max_size=12).map(" ".join)
TEXT_MODELS = {
    "plain": {},
    "mixture": {"auto": True, "phrases": "auto"},
    "titled": {"title": "first-line", "weights": "log"},
    "tokenized": {"tokenized": True},
}


@cache
def text_model(name):
    return plsa_cli.train(SAMPLES / "tickets.csv", 4, 20, **TEXT_MODELS[name])


@cache
def log_model(auto):
    log = sales(0).with_columns(event_type=pl.lit("purchase"))
    return plsa_cli.train(log, 3, 10, auto=auto, event_weights={"view": 1, "purchase": 4, "refund": -4})


@settings(max_examples=80)
@given(st.sampled_from(list(TEXT_MODELS)), st.lists(texts, min_size=1, max_size=5))
def test_texts_in_a_list_or_in_a_frame(name, documents):
    model = text_model(name)
    frame = pl.DataFrame({"text": documents})
    assert np.array_equal(model.infer(documents), model.infer(frame, text_column="text"))
    assert model.tag(documents) == model.tag(frame, text_column="text")


@settings(max_examples=30)
@given(st.booleans(), seeds, st.data())
def test_events_in_a_list_or_in_a_frame(auto, seed, data):
    model = log_model(auto)
    frame = sales(seed, n_customers=50).sample(data.draw(st.integers(1, 12)), seed=seed)
    types = st.lists(
        st.sampled_from(["view", "Purchase", "refund"]), min_size=len(frame), max_size=len(frame)
    )
    frame = frame.with_columns(event_type=pl.Series(data.draw(types)))
    frame = frame.select(frame.columns[: data.draw(st.integers(2, 5))])
    dicts = frame.to_dicts()
    assert np.array_equal(model.infer(dicts), model.infer(frame))
    assert model.tag(dicts) == model.tag(frame)
    expected = model.recommend(history=frame, top=3)
    assert model.recommend(history=dicts, top=3) == expected
    if frame.width < 5:
        assert model.recommend(history=frame.rows(), top=3) == expected


@pytest.mark.parametrize(
    "time",
    [datetime(2024, 4, 2), "2024-04-02T02:00+02:00", 1712016000, 1712016000000, 20240402, 20240402000000],
)
def test_a_time_in_any_of_its_spellings(time):
    older = ("new", "garden-1", 1, "2024-02-02")
    expected = log_model(True).recommend(history=[older, ("new", "kitchen-1", 1, "2024-04-02")])
    assert log_model(True).recommend(history=[older, ("new", "kitchen-1", 1, time)]) == expected


@given(st.permutations(["customer_id", "item_id", "quantity", "date"]), st.booleans())
def test_a_tuple_keeps_its_order_whatever_that_of_the_models_corpus(columns, has_header):
    options = ["user_column", "item_column", "weight_column", "time_column"]
    numbers = [columns.index(name) + 1 for name in sales(0).columns]
    sales(0).select(columns).write_csv("log.csv", include_header=has_header)
    model = plsa_cli.train("log.csv", 3, 5, **dict(zip(options, numbers, strict=True)))
    events = [("new", "garden-1"), ("new", "garden-2", 1, "2024-04-02")]
    frame = pl.DataFrame([(*events[0], 1, ""), events[1]], sales(0).columns, orient="row")
    assert model.recommend(history=events) == model.recommend(history=frame)
    assert list(plsa_cli.train(sales(0), warm_start=model).documents) == list(model.documents)
