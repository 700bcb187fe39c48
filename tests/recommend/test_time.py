"""Time: decay, returns, validating on the last weeks, and what `--auto` learns from them."""

import numpy as np
import polars as pl
import pytest

import plsa_cli
from plsa_cli.corpus.dating import DAY
from plsa_cli.corpus.events import Events
from plsa_cli.corpus.timeline import Timeline
from plsa_cli.io.load import load_corpus
from plsa_cli.options.reading import ReadOptions
from plsa_cli.recommend.repeats import repeat_features
from plsa_cli.recommend.weighted_events import WeightedEvents
from plsa_cli.tuning.folds import future_fold
from tests.helpers import SAMPLES, error, plsa, rows, write
from tests.recommend.logs import changing_shop, dense_of, records

SHOP = changing_shop()
IS_PAST = pl.col("timestamp") < SHOP["timestamp"].max() - 25 * DAY
PAST = SHOP.filter(IS_PAST)
FUTURE = SHOP.filter(~IS_PAST)


def trained(log, **options):
    return plsa_cli.train(log, auto=True, iterations=15, **options)


def measures(model, **options):
    return dict(model.evaluate(test=FUTURE, top=10, **options))


@pytest.fixture(scope="module")
def timed():
    return trained(PAST)


@pytest.fixture(scope="module")
def untimed():
    return trained(PAST.drop("timestamp"))


def left_after_returns(weights):
    """What is left of each purchase among one pair's `weights`, by its position.

    A return takes from the latest purchases, and what it cannot find there from the next ones.
    """
    left = {}
    owed = 0
    for position, weight in enumerate(weights):
        if weight > 0:
            left[position] = weight
        else:
            owed -= weight
        for purchase in reversed(left):
            taken = min(owed, left[purchase])
            left[purchase] -= taken
            owed -= taken
    return left


def test_decay_and_returns_against_a_loop():
    generator = np.random.default_rng(0)
    n_days = 600
    users = generator.integers(8, size=n_days)
    items = generator.integers(6, size=n_days)
    weights = generator.choice([-3.0, -1, 1, 2, 2], n_days)
    expected = np.zeros((8, 6))
    for user, item in np.ndindex(8, 6):
        days = np.flatnonzero((users == user) & (items == item))
        for position, left in left_after_returns(weights[days]).items():
            expected[user, item] += left * 0.5 ** ((n_days - days[position]) / 100)

    events = Events.from_coo((users, items, weights, np.arange(n_days) * DAY), (8, 6))
    timeline = Timeline.of(events, n_days * DAY)
    decayed = timeline.pairs.with_data(timeline.decayed_weights("raw", 100 * DAY))
    assert dense_of(decayed) == pytest.approx(expected, abs=1e-4)


def test_times_help_with_new_items_and_with_repeats(timed, untimed):
    assert "repeats" in dict(timed.info())["auto_time"]
    unseen = measures(timed)
    assert unseen["ndcg@10"] > 1.15 * max(measures(untimed)["ndcg@10"], unseen["recent_popularity_ndcg@10"])
    with_repeats = measures(timed, include_seen=True)
    assert with_repeats["ndcg@10"] > 1.03 * with_repeats["buy_again_ndcg@10"]


def test_the_fallback_is_what_is_popular_lately(timed):
    items = [int(row.item[1:]) for row in timed.recommend("stranger", fallback=True, top=50)]
    is_in_season_late = [item // 6 % 2 == 0 for item in items if item < 120]
    assert np.mean(is_in_season_late) > 0.9


def test_now_is_the_last_moment_of_the_log(timed):
    earlier = trained(PAST.with_columns(pl.col("timestamp") - 5000 * DAY))
    assert earlier.recommend(all=True, top=3) == timed.recommend(all=True, top=3)


@pytest.mark.parametrize("days", [0, 300])
def test_times_that_say_nothing_do_no_harm(days):
    log = SHOP.unique(["user", "item"], maintain_order=True)
    generator = np.random.default_rng(0)
    is_held = generator.random(len(log)) < 0.2
    log = log.with_columns(timestamp=1_700_000_000 + generator.integers(days * DAY + 60, size=len(log)))

    def held_out_ndcg(events):
        model = trained(events.filter(~is_held))
        return dict(model.evaluate(test=events.filter(is_held)))["ndcg@20"]

    assert held_out_ndcg(log) > 0.96 * held_out_ndcg(log.drop("timestamp"))


def test_no_feature_sees_the_days_that_it_is_judged_on(workspace):
    def cut_and_features(log):
        corpus = load_corpus(log, ReadOptions(), workspace)
        fold = future_fold(corpus, WeightedEvents.of(corpus), 30 * DAY, 0, workspace).with_time_decay(
            60 * DAY
        )
        users = np.arange(len(fold.log.rows))
        repeats = repeat_features(fold.past, users, fold.item_popularity.horizon)
        features = [fold.log.strengths, fold.item_popularity.degrees, fold.item_popularity.trends, repeats]
        # Items are numbered by their frequency, which the later days change.
        return fold.past.now, [np.sort(values, axis=0) for values in features]

    cut, features = cut_and_features(SHOP)
    is_later = pl.col("timestamp") > cut
    other_items = pl.Series(np.random.default_rng(0).choice(["i0", "i7", "novelty"], len(SHOP)))
    other_future = SHOP.with_columns(item=pl.when(is_later).then(other_items).otherwise("item"))
    other_cut, other_features = cut_and_features(other_future)
    assert other_cut == cut < SHOP["timestamp"].max() - 20 * DAY
    for values, other_values in zip(features, other_features, strict=True):
        np.testing.assert_allclose(values, other_values, rtol=1e-4, atol=1e-5)


def test_a_warm_start_keeps_what_was_learned_and_moves_now(timed):
    warm = plsa_cli.train(SHOP, warm_start=timed)
    assert dict(warm.info())["auto_time"] == dict(timed.info())["auto_time"]
    assert warm._model.scoring.interest.now == SHOP["timestamp"].max()


def test_in_a_history_the_newer_event_leads_and_a_return_cancels(timed):
    def tastes(*events):
        now = PAST["timestamp"].max()
        history = [("new", item, count, now - age * DAY) for item, count, age in events]
        frame = pl.DataFrame(history, ["user", "item", "quantity", "timestamp"], orient="row")
        items = [int(row.item[1:]) for row in timed.recommend(history=frame, top=4)]
        return {item % 6 for item in items if item < 120}

    assert tastes(("i0", 1, 200), ("i1", 1, 0)) == {1}
    assert tastes(("i0", 1, 0), ("i1", 1, 200)) == {0}
    assert tastes(("i0", 1, 1), ("i0", -1, 0), ("i1", 1, 200)) == {1}


@pytest.mark.parametrize("by", ["topics", "covisitation", "items", "blend"])
def test_event_weights_reach_every_signal(by):
    lines = [f"u{u},{'ab'[u % 2]}{i},buy" for u in range(60) for i in range(6) if (u // 2 + i) % 3]
    lines += ["likes-a,a0,buy", "likes-a,b0,view", "likes-b,a0,view", "likes-b,b0,buy"]
    log = write("log.csv", "user,item,event\n" + "\n".join(lines))
    model = trained(log, event_weights="view=1,buy=20")
    assert [row.item[0] for row in model.recommend(["likes-a", "likes-b"], by=by, top=1)] == ["a", "b"]


def test_split_at_a_date():
    plsa("split", SAMPLES / "shop.csv", "train.csv", "test.csv", "--at", "2025-04-15")
    early = sum(row[4] < "2025-04-15" for row in records(SAMPLES / "shop.csv"))
    assert (len(records("train.csv")), len(records("test.csv"))) == (early, 1632 - early)
    assert "would be empty" in error("split", SAMPLES / "shop.csv", "a.csv", "b.csv", "--at", "2030")
    assert "not a date" in error("split", SAMPLES / "shop.csv", "a.csv", "b.csv", "--at", "May", status=2)
    write("bare.csv", "user,item\na,x\n")
    assert "no times" in error("split", "bare.csv", "a.csv", "b.csv", "--at", "2025", status=2)


def test_a_segment_has_titles_a_size_and_its_recency():
    log = [
        f"{who}{u},{who}-{i},The {who} thing {i},{day}"
        for who, day in (("old", "2024-01-01"), ("new", "2024-01-31"))
        for u in range(3)
        for i in range(3)
    ]
    plsa("train", write("log.csv", "user,item,title,date\n" + "\n".join(log)), 2)
    segments = sorted(rows("cluster", "--summary"), key=lambda row: float(row[-1]))
    assert [(row[1], row[2][:7], float(row[-1])) for row in segments] == [
        ("3", "The new", 0),
        ("3", "The old", 30),
    ]
