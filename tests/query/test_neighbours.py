"""All neighbours by the kernels: exact against a dense reference, and to a recall."""

import logging
import re

import numpy as np
import pytest

import plsa_cli
from plsa_cli.query import neighbours
from plsa_cli.runtime import workspace as workspaces
from plsa_cli.runtime.ranking import concatenated
from plsa_cli.runtime.workspace import Workspace
from tests.helpers import SAMPLES, error, planted, plsa

ROUNDING = 2e-6


def unit_vectors(n, width, concentration):
    vectors = np.random.default_rng(0).dirichlet(np.full(width, concentration), n)
    return (vectors / np.linalg.norm(vectors, axis=1, keepdims=True)).astype(np.float32)


def search(vectors, k, floor=-1, recall=None, threads=2):
    rankings = neighbours.NeighbourSearch(vectors, k, floor, Workspace(threads=threads)).rankings(recall)
    return concatenated(list(rankings))


def best_cosines(vectors, k):
    """Each vector's `k` highest cosines with the others, from the highest."""
    cosines = vectors @ vectors.T
    np.fill_diagonal(cosines, -1)
    return np.sort(cosines)[:, ::-1][:, :k]


@pytest.fixture(autouse=True)
def small_windows(monkeypatch):
    """Make a few thousand vectors take several rounds and many tasks."""
    monkeypatch.setattr(neighbours, "_WINDOW", 64)
    monkeypatch.setattr(neighbours, "_VECTORS_PER_ROUND", 1000)
    monkeypatch.setattr(neighbours, "_TASK_PRODUCTS", 1e6)


@pytest.mark.parametrize(
    ("n", "width", "concentration"), [(7, 1, 1), (50, 3, 1), (5003, 20, 0.03), (2500, 131, 1)]
)
def test_the_exact_search_misses_nothing(n, width, concentration):
    vectors = unit_vectors(n, width, concentration)
    vectors[3] = 0
    best = search(vectors, 5)
    np.testing.assert_allclose(best.scores.reshape(n, 5), best_cosines(vectors, 5), atol=ROUNDING)
    cosines_of_pairs = (vectors[best.rows] * vectors[best.ids]).sum(axis=1)
    np.testing.assert_allclose(cosines_of_pairs, best.scores, atol=ROUNDING)
    distinct_pairs = {(row, other) for row, other in zip(best.rows, best.ids, strict=True) if row != other}
    assert len(distinct_pairs) == 5 * n


def test_ties_are_in_corpus_order_on_any_threads():
    vectors = np.tile(unit_vectors(40, 9, 0.5), (80, 1))
    best = search(vectors, 3, threads=5)
    assert best.ids[best.rows == 3199].tolist() == [39, 79, 119]
    np.testing.assert_array_equal(best, search(vectors, 3, threads=1))


def test_a_floor_leaves_out_only_the_weaker():
    vectors = unit_vectors(3000, 10, 0.3)
    expected = best_cosines(vectors, 4)
    np.testing.assert_allclose(
        search(vectors, 4, floor=0.97).scores, expected[expected >= 0.97], atol=ROUNDING
    )


@pytest.mark.parametrize("recall", [0.6, 0.95])
def test_the_recall_is_reached_and_truly_reported(recall, caplog):
    vectors = unit_vectors(8000, 30, 0.1)
    with caplog.at_level(logging.INFO):
        best = search(vectors, 4, recall=recall)
    share = np.mean(best.scores.reshape(-1, 4) >= best_cosines(vectors, 4)[:, -1:] - ROUNDING)
    assert recall - 0.01 < share < 1
    reported = float(re.search(r"recall (\S+) ", caplog.text)[1])
    assert reported == pytest.approx(share, abs=0.03)
    np.testing.assert_array_equal(best, search(vectors, 4, recall=recall, threads=1))


def test_a_long_search_says_how_long_and_names_the_option(monkeypatch, caplog):
    model = plsa_cli.train(planted(3500, length=20), 8, 5)
    asked_alone = model.similar("17", top=10)
    monkeypatch.setattr(workspaces, "_FIRST_SECONDS", 0)
    monkeypatch.setattr(workspaces, "_LONG_SECONDS", 0)
    among_all = [row for row in model.similar(all=True) if row.name == "17"]
    assert [row.score for row in among_all] == pytest.approx([row.score for row in asked_alone], abs=1e-6)
    assert re.search(r"will take about 1 minute; --recall", caplog.text)


def test_a_small_model_is_searched_exactly():
    plsa("train", SAMPLES / "corpus.txt", 4)
    done = plsa("similar", "--all", "--recall", 0.9)
    assert done.stdout == plsa("similar", "--all").stdout
    assert "recall 1" in done.stderr
    assert "0.95" in error("similar", "--all", "--recall", 95, status=2)
