"""Picking the best scores, sparse products, and finding names."""

import numpy as np
import pytest

from plsa_cli.corpus.strings import Strings
from plsa_cli.query import products
from plsa_cli.runtime.ranking import top_k, top_rows
from tests.helpers import sparse_of


def thinned(matrix, density, rng):
    """`matrix` with all but about the share `density` of its entries set to 0."""
    return np.where(rng.random(matrix.shape) < density, matrix, 0)


@pytest.mark.parametrize("seed", range(60))
def test_top_k_is_a_stable_sort_cut_short(seed):
    rng = np.random.default_rng(seed)
    n_columns = int(10 ** rng.uniform(0, 3.7))
    k = int(10 ** rng.uniform(0, 2.2))
    n_distinct = rng.choice([2, 50, 10**6])
    scores = rng.integers(0, n_distinct, (12, n_columns)).astype(np.float32) - 20
    is_unranked = rng.random(scores.shape) < rng.choice([0, 0.3, 0.999])
    scores[is_unranked] = -np.inf
    best = top_k(scores, k)
    for row, row_scores in enumerate(scores):
        sorted_ids = np.argsort(-row_scores, kind="stable")
        expected = [i for i in sorted_ids[:k] if row_scores[i] > -np.inf]
        assert best.ids[best.rows == row].tolist() == expected
    np.testing.assert_array_equal(best.scores, scores[best.rows, best.ids])


@pytest.mark.parametrize("n_rows", [3, 100, 7000])
def test_top_rows_of_each_column(n_rows):
    matrix = np.random.default_rng(0).integers(0, 3000, (n_rows, 5)).astype(np.float32)
    np.testing.assert_array_equal(top_rows(matrix, 20), np.argsort(-matrix, axis=0, kind="stable")[:20].T)


@pytest.mark.parametrize("kernel_terms", [0, 10**9], ids=["kernel", "numpy"])
def test_sparse_products(kernel_terms, monkeypatch):
    monkeypatch.setattr(products, "_KERNEL_TERMS", kernel_terms)
    rng = np.random.default_rng(0)
    left = thinned(rng.random((7, 30)), 0.3, rng)
    right = thinned(rng.random((30, 11)), 0.3, rng)
    product = products.dense_product(sparse_of(left), sparse_of(right))
    np.testing.assert_allclose(product, left @ right, rtol=1e-5)


@pytest.mark.parametrize("seed", range(20))
def test_sparse_scores_rank_as_dense_ones_do(seed):
    rng = np.random.default_rng(seed)
    k = 1 + seed * 3
    density = rng.choice([0.03, 0.3])
    left = sparse_of(thinned(rng.integers(-2, 4, (9, 30)), density, rng))
    right = sparse_of(thinned(rng.integers(-2, 4, (30, 50)), density, rng))
    left_out = np.nonzero(rng.random((9, 50)) < 0.1)
    changed = np.nonzero(rng.random((9, 50)) < 0.1)
    new_values = np.arange(len(changed[0]))
    is_barred = rng.random(50) < 0.2 * (seed % 3)
    factors = np.arange(9, dtype=np.float32)

    def results(multiply):
        terms = [multiply(left, right), multiply(left, right, combine=np.maximum)]
        total = products.weighted_sum(terms, [factors, factors])
        total = products.overlaid(total, factors, changed, new_values)
        best = products.best_in(total, k, left_out, is_barred)
        return best.rows, best.ids, best.scores, products.values_at(total, left_out)

    for sparse, dense in zip(results(products.sparse_product), results(products.dense_product), strict=True):
        np.testing.assert_array_equal(sparse, dense)


@pytest.mark.parametrize("n_asked", [1, 30])
def test_names_are_found_whole_and_first(n_asked):
    names = Strings.of(["17850.0", "7", "007", "苹果", "7", "Alpha/12"])
    for name, expected in {"7": 1, "007": 2, "苹果": 3, "17850": -1, "7\n007": -1}.items():
        assert names.find([name] * n_asked).tolist() == [expected] * n_asked
    assert names.close_to("17850")[0] == "17850.0"
    assert names.close_to("alpha/21") == ["Alpha/12"]
