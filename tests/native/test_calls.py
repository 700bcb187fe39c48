"""The typed functions that call the kernels, each against a few lines of numpy."""

import subprocess
import sys

import numpy as np
import pytest

from plsa_cli.corpus.csr import CSR
from plsa_cli.native.calls import cells, cooccurrence, duplicates, grouping, parsing, products, spelling
from plsa_cli.native.calls.neighbours import NeighbourLists
from plsa_cli.native.calls.tokens import TokenTable
from plsa_cli.runtime.arrays import offsets_of
from plsa_cli.runtime.ranking import top_k
from plsa_cli.runtime.workspace import Workspace
from tests.helpers import ROOT


def sparse(dense):
    rows, columns = np.nonzero(dense)
    return CSR.from_coo(rows, columns, dense[rows, columns], dense.shape)


def random_counts(shape, seed=0):
    """Mostly zeros, and otherwise small whole numbers, whose sums and products are exact."""
    return np.random.default_rng(seed).poisson(0.4, shape).astype(np.float32)


def unit_rows(matrix):
    return matrix / np.linalg.norm(matrix, axis=1, keepdims=True)


def assert_same_ranking(actual, expected):
    np.testing.assert_array_equal(actual.rows, expected.rows)
    np.testing.assert_array_equal(actual.ids, expected.ids)
    np.testing.assert_allclose(actual.scores, expected.scores, rtol=1e-5)


def test_importing_the_functions_loads_no_compiler():
    modules = [path.stem for path in (ROOT / "plsa_cli" / "native" / "calls").glob("[a-z]*.py")]
    imports = f"from plsa_cli.native.calls import {', '.join(modules)}"
    check = "import sys; assert not sys.modules.keys() & {'numba', 'llvmlite'}"
    subprocess.run([sys.executable, "-c", f"{imports}\n{check}"], cwd=ROOT, check=True)


@pytest.mark.parametrize("dtype", [np.float32, np.int64])
def test_values_are_sorted_stably_by_key(dtype):
    keys = np.random.default_rng(0).integers(7, size=100, dtype=np.int32)
    values = np.arange(100, dtype=dtype)
    indptr = offsets_of(grouping.count_keys(keys=keys, n_keys=7))
    placed = grouping.place_by_key(keys=keys, indptr=indptr, values=values)
    np.testing.assert_array_equal(placed, np.argsort(keys, kind="stable"))
    with pytest.raises(IndexError):
        grouping.count_keys(keys=keys, n_keys=6)
    with pytest.raises(ValueError, match="within the output"):
        grouping.place_by_key(keys=keys, indptr=indptr, values=values, out=values[1:].copy())
    with pytest.raises(ValueError, match="4 or 8 bytes"):
        grouping.place_by_key(keys=keys, indptr=indptr, values=values.astype(np.int16))


def test_numbers_follow_the_order_of_first_appearance():
    columns = np.array([3, 1, 3, 1, 1], np.int32)
    pairs = grouping.number_distinct(indptr=np.array([0, 3, 5]), columns=columns, n_columns=4)
    assert pairs.numbers.tolist() == [0, 1, 0, 2, 2]
    assert pairs.indptr.tolist() == [0, 2, 3]
    renumbering = grouping.renumber_by_first_appearance(numbers=columns, n_numbers=4)
    assert columns.tolist() == [0, 1, 0, 1, 1]
    assert renumbering.new_numbers.tolist() == [-1, 1, -1, 0]
    assert renumbering.n_distinct == 2


@pytest.mark.parametrize("combine", [np.add, np.maximum])
def test_products_of_a_view_of_rows(combine):
    left = random_counts((9, 20))
    right = random_counts((20, 30), seed=1)
    expected = combine.reduce(left[2:, :, None] * right, axis=1)
    factors = {"left": sparse(left).view(2, 9), "right": sparse(right), "combine": combine}
    np.testing.assert_array_equal(products.dense_product(**factors), expected)
    np.testing.assert_array_equal(CSR(*products.sparse_product(**factors), 30).toarray(), expected)


def test_factors_that_do_not_fit_are_refused():
    with pytest.raises(ValueError, match="a row of one matrix for each column"):
        products.dense_product(left=sparse(np.ones((2, 3))), right=sparse(np.ones((2, 3))))


def test_dots_and_values_in_wanted_places():
    left = random_counts((9, 20))
    right = random_counts((20, 20), seed=1)
    places = random_counts((9, 20), seed=2)
    dots = products.dots_at(left=sparse(left), right=sparse(right), places=sparse(places))
    np.testing.assert_array_equal(dots, (left @ right.T)[places > 0])
    values = products.dots_at(left=sparse(left), right=None, places=sparse(places))
    np.testing.assert_array_equal(values, left[places > 0])


@pytest.mark.parametrize("k", [1, 5, 100])
def test_the_best_of_sparse_rows_include_zeros_and_negative_scores(k):
    scores = random_counts((9, 40)) - random_counts((9, 40), seed=1)
    left_out = random_counts((9, 40), seed=2)
    is_barred = np.arange(40) % 7 == 0
    best = products.best_in_rows(scores=sparse(scores), k=k, left_out=sparse(left_out), is_barred=is_barred)
    scores[(left_out > 0) | is_barred] = -np.inf
    assert_same_ranking(best, top_k(scores, k))


def test_the_strongest_products_of_items():
    weights = random_counts((30, 12))
    users, items = np.nonzero(weights)
    positions = np.argsort(items, kind="stable").astype(np.int32)
    by_item = cooccurrence.ItemIndex(
        indptr=offsets_of(np.bincount(items)), users=users[positions].astype(np.int32), positions=positions
    )
    scales = np.arange(12, dtype=np.float32)
    best = cooccurrence.strongest_products(
        items=slice(3, 12), by_user=sparse(weights), by_item=by_item, scales=scales, k=4
    )
    expected = weights.T @ weights * scales
    np.fill_diagonal(expected, 0)
    expected[expected <= 0] = -np.inf
    assert_same_ranking(best, top_k(expected[3:], 4))


def test_close_rows_are_those_above_the_least_cosine():
    vectors = unit_rows(np.random.default_rng(0).random((40, 5), np.float32) ** 3)
    remaining_norms = np.sqrt(np.cumsum(vectors[:, ::-1] ** 2, axis=1))[:, ::-1]
    rows, words = np.nonzero(remaining_norms >= 0.9)
    order = np.lexsort((-remaining_norms[rows, words], words))
    prefixes = duplicates.PrefixIndex(
        indptr=offsets_of(np.bincount(words, minlength=5)),
        rows=rows[order].astype(np.int32),
        remaining_norms=remaining_norms[rows, words][order],
    )
    close = duplicates.close_rows(
        rows=slice(5, 40), vectors=sparse(vectors), prefixes=prefixes, least_cosine=0.9, k=3
    )
    cosines = vectors @ vectors.T
    np.fill_diagonal(cosines, 0)
    cosines[cosines < 0.9] = -np.inf
    assert_same_ranking(close, top_k(cosines[5:], 3))


@pytest.mark.parametrize("method", ["all", "window", "reach"])
def test_each_way_to_compare_all_pairs_finds_the_nearest_neighbours(method):
    n = 130
    vectors = unit_rows(np.random.default_rng(0).random((n, 5), np.float32) ** 3)
    order = cells.order_by_cell(vectors=vectors, seed=1)
    lists = NeighbourLists(vectors=vectors, k=3, floor=0.0, workspace=Workspace())
    assert (lists.cosines(slice(n)) == -np.inf).all()
    if method == "all":
        lists.compare_with(members=order, others=order)
    elif method == "window":
        lists.compare_within_window(order=order, members=slice(0, n), window=n)
    else:
        lists.compare_within_reach(order=order, group_start=0, others=slice(0, n))
    cosines = vectors @ vectors.T
    np.fill_diagonal(cosines, -np.inf)
    expected = top_k(cosines, 3)
    assert_same_ranking(lists.ranking(slice(n)), expected)
    np.testing.assert_allclose(lists.cosines(slice(n)).ravel(), expected.scores, rtol=1e-5)


def test_a_table_finds_the_short_tokens_that_it_was_told():
    table = TokenTable()
    lower_case = np.frombuffer(bytes(range(256)).lower(), np.uint8)
    tokens = table.find_tokens(text=b" Ab  seventeen_letters", translation=lower_case)
    assert tokens.edges.tolist() == [[1, 3], [5, 22]]
    assert tokens.numbers.tolist() == [-1, -1]
    starts, ends = tokens.edges.T.copy()
    table.remember_tokens(utf8=tokens.utf8, starts=starts, lengths=ends - starts, numbers=np.int32([7, 8]))
    assert table.find_tokens(text=b"seventeen_letters aB", translation=lower_case).numbers.tolist() == [-1, 7]


def test_plain_weights_are_taken_out_of_their_text():
    text = bytearray(b"a:2.5\tbc:3\n")
    assert parsing.take_weights(text=text, max_word_bytes=2).tolist() == [2.5, 3]
    assert text.split() == [b"a", b"bc"]
    for other in (b"a:1e3\n", b"abc:1\n", b"a:\n", b"a\n", b"a:1.2.3\n"):
        assert parsing.take_weights(text=bytearray(other), max_word_bytes=2) is None


def test_plain_numbers_are_parsed_by_column():
    def parsed(text):
        return parsing.take_numbers(text=text, n_rows=2, separator=",", is_id=np.array([True, False]))

    ids, values = parsed(b"10,2.5\n0,3\n")
    assert ids.tolist() == [10, 0]
    assert values.tolist() == [2.5, 3]
    for second_line in (b"", b"07,1\n", b"1.0,1\n", b"1,1.\n", b"1,\n", b"9999999999999999999,1\n"):
        assert parsed(b"1,1\n" + second_line) is None


def test_probabilities_are_spelled_with_eight_digits():
    values = np.array([[1, 0.25], [0, 2.0**-100]])
    text = spelling.format_rows(
        names_utf8=np.frombuffer(b"a\nbc\n", np.uint8), name_offsets=np.array([0, 2, 5]), values=values
    )
    assert text.tobytes() == b"a\t1.0000000E-00\t2.5000000E-01\nbc\t0.0000000E-00\t7.8886091E-31\n"
