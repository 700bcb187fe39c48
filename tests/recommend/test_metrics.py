from math import log2

import numpy as np
import pytest

from plsa_cli.evaluate.ranking import ndcg, precision, recall
from plsa_cli.runtime.arrays import Ranking
from tests.helpers import plsa, rows, write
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
    assert [measure(RANKING, nothing, 3).tolist() for measure in (ndcg, recall, precision)] == [[0, 0, 0]] * 3


def test_unknown_users_and_items_count():
    plsa("train", write("train.csv", "user,item\na,x\nb,x\nb,y\nc,x\nc,y\nc,z\n"), "-k", 1)
    write("test.csv", "user,item\na,z\na,new\nstranger,x\n")
    found = {name: float(value) for name, value in rows("evaluate", "--test", "test.csv", "--top", 2)}
    # a is offered y and z, and the stranger x and y.
    expected = {"ndcg@2": (1 / log2(3) / (1 + 1 / log2(3)) + 1) / 2, "recall@2": 0.75, "precision@2": 0.5}
    assert {name: found[name] for name in expected} == pytest.approx(expected)
    assert (found["coverage@2"], found["users"], found["unknown_users"]) == (1, 2, 1)
    assert found["popularity_ndcg@2"] == found["ndcg@2"]


def test_every_signal_beats_popularity(auto_shop):
    found = {name: float(value) for name, value in rows("evaluate", "--test", "test.csv", cwd=auto_shop)}
    assert next(iter(found)) == "ndcg@20"
    for prefix in ("", "topics_", "neighbours_", "minhash_", "covisitation_", "items_"):
        assert found[f"{prefix}ndcg@20"] > 1.3 * found["popularity_ndcg@20"]


def test_trained_pairs_in_the_test_file_are_pointed_out(plain_shop):
    assert "was trained on" in plsa("evaluate", "--test", "train.csv", cwd=plain_shop).stderr
