"""The measures of a ranking, and what `evaluate` prints for a log."""

from math import log2

import numpy as np
import pytest

import plsa_cli
from plsa_cli.evaluate import recommendation
from plsa_cli.evaluate.ranking import ndcg, precision, recall
from plsa_cli.runtime.ranking import Ranking
from tests.helpers import SAMPLES, error, plsa, rows, values, write
from tests.recommend.logs import sparse_of

# Row 0 ranks 2, 0, 1; row 1 ranks 3; row 2 ranks nothing.
RANKING = Ranking(np.array([0, 0, 0, 1]), np.array([2, 0, 1, 3]), np.zeros(4))
JUDGED = sparse_of(np.array([[3, 1, 0, 2], [0, 0, 0, 1], [1, 0, 0, 0]]))


def test_measures_worked_by_hand():
    first = (3 / log2(3) + 1 / 2) / (3 + 2 / log2(3) + 1 / 2)
    assert ndcg(RANKING, JUDGED, 3) == pytest.approx([first, 1, 0])
    assert ndcg(RANKING, JUDGED, 2)[0] == pytest.approx(3 / log2(3) / (3 + 2 / log2(3)))
    assert recall(RANKING, JUDGED, 2) == pytest.approx([1 / 3, 1, 0])
    assert precision(RANKING, JUDGED, 3) == pytest.approx([2 / 3, 1 / 3, 0])


def test_nothing_relevant_scores_zero():
    nothing = sparse_of(np.zeros((3, 4)))
    for measure in (ndcg, recall, precision):
        assert measure(RANKING, nothing, 3).tolist() == [0, 0, 0]


def test_unknown_users_and_items_count():
    plsa("train", write("train.csv", "user,item\na,x\nb,x\nb,y\nc,x\nc,y\nc,z\n"), "-k", 1)
    write("test.csv", "user,item\na,z\na,new\nstranger,x\n")
    measured = {name: float(value) for name, value in rows("evaluate", "--test", "test.csv", "--top", 2)}
    # a is offered y and z, and the stranger x and y.
    expected = {"ndcg@2": (1 / log2(3) / (1 + 1 / log2(3)) + 1) / 2, "recall@2": 0.75, "precision@2": 0.5}
    assert {name: measured[name] for name in expected} == pytest.approx(expected)
    assert (measured["coverage@2"], measured["users"], measured["unknown_users"]) == (1, 2, 1)
    assert measured["popularity_ndcg@2"] == measured["ndcg@2"]


def test_every_signal_beats_popularity(auto_shop):
    measured = {name: float(value) for name, value in rows("evaluate", "--test", "test.csv", cwd=auto_shop)}
    assert next(iter(measured)) == "ndcg@20"
    for prefix in ("", "topics_", "neighbours_", "minhash_", "covisitation_", "items_"):
        assert measured[f"{prefix}ndcg@20"] > 1.3 * measured["popularity_ndcg@20"]


def test_costly_scorers_are_measured_on_a_sample(auto_shop, monkeypatch):
    model = plsa_cli.load(auto_shop / "model")
    whole = dict(model.evaluate(test=auto_shop / "test.csv"))
    monkeypatch.setattr(recommendation, "_SAMPLED_USERS", 120)
    sampled = dict(model.evaluate(test=auto_shop / "test.csv"))
    assert "sampled_users" not in whole
    assert sampled["sampled_users"] == 120
    assert sampled["ndcg@20"] == whole["ndcg@20"]
    assert sampled["neighbours_ndcg@20"] == pytest.approx(whole["neighbours_ndcg@20"], abs=0.03)


def test_trained_pairs_in_the_test_file_are_pointed_out(plain_shop):
    assert "was trained on" in plsa("evaluate", "--test", SAMPLES / "shop.csv", cwd=plain_shop).stderr
    assert "--include-seen" in error("evaluate", "--test", "train.csv", cwd=plain_shop)


def test_the_baselines_of_recent_popularity_and_buying_again():
    old = "".join(f"u{u},old,2024-01-01\n" for u in range(5))
    log = f"user,item,date\n{old}a,milk,2024-02-01\na,milk,2024-02-20\na,old,2024-01-01\n"
    plsa("train", write("train.csv", log + "b,new,2024-03-20\nc,new,2024-03-21\n"), "-k", 1)
    write("test.csv", "user,item,date\na,milk,2024-04-01\nu0,new,2024-04-01\nu1,new,2024-04-01\n")
    measured = values("evaluate", "--test", "test.csv", "--top", 1, "--include-seen")
    scores = [float(measured[f"{name}_ndcg@1"]) for name in ("popularity", "recent_popularity", "buy_again")]
    assert scores == pytest.approx([0, 2 / 3, 1 / 3])
    measured = values("evaluate", "--test", "test.csv", "--top", 1)
    assert (measured["users"], float(measured["recent_popularity_ndcg@1"])) == ("2", 1)
