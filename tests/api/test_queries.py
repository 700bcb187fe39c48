"""A loaded model's queries, against the commands."""

import json
import pickle
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest

import plsa_cli
from tests.helpers import SAMPLES, error, plsa, rows, write


class Query(NamedTuple):
    """A command on one of the models in `folders`, and the keyword arguments that mean the same."""

    model_name: str
    command: str
    keywords: dict

    def arguments(self, folders):
        """The whole command line."""
        return [*self.command.split(), "-m", folders / self.model_name]

    def ask(self, model):
        """Call the method of `model` that has the command's name."""
        method = getattr(model, self.command.split()[0])
        return method(**self.keywords)


QUERIES = [
    Query("text", "topics --top 3 --explain", {"top": 3, "explain": True}),
    Query("text", "topics --word apple", {"word": "apple"}),
    Query("text", "similar --to phone-1 --by both --labels", {"to": "phone-1", "by": "both", "labels": True}),
    Query("text", "similar --all --by words --top 2", {"all": True, "by": "words", "top": 2}),
    Query("text", "search apples --top 5 --explain", {"text": "apples", "top": 5, "explain": True}),
    Query("text", "cluster --clusters 3 --summary", {"clusters": 3, "summary": True}),
    Query("text", "evaluate", {}),
    Query("shop", "recommend C1001 --labels --explain", {"users": "C1001", "labels": True, "explain": True}),
    Query("shop", "recommend --basket CF-01,CF-07", {"basket": ["CF-01", "CF-07"]}),
    Query("shop", "recommend --all --by minhash", {"all": True, "by": "minhash"}),
    Query("films", "recommend U001 U002 --include-seen", {"users": ["U001", "U002"], "include_seen": True}),
    Query("films", f"predict {SAMPLES / 'ratings.csv'}", {"data": pd.read_csv(SAMPLES / "ratings.csv")}),
]


@pytest.mark.parametrize("query", QUERIES, ids=lambda query: query.command[:30])
def test_a_query_returns_the_commands_json_rows(folders, query):
    json_lines = plsa(*query.arguments(folders), "--json").stdout.splitlines()
    answer = query.ask(plsa_cli.load(folders / query.model_name))
    assert len(answer) == len(json_lines) > 0
    for row, line in zip(answer, json_lines, strict=True):
        printed_row = json.loads(line)
        assert row._fields == tuple(printed_row)
        for value, printed in zip(row, printed_row.values(), strict=True):
            if isinstance(printed, float):
                assert value == pytest.approx(printed, rel=1e-4, abs=1e-6)
            else:
                assert value == printed
    unpickled = pickle.loads(pickle.dumps(answer))
    assert unpickled[0]._asdict() == answer[0]._asdict()


def test_info_has_the_commands_rows_but_for_the_folders_own(folders):
    printed = dict(rows("info", "-m", folders / "shop"))
    returned = dict(plsa_cli.load(folders / "shop").info())
    assert printed.keys() - returned.keys() == {"saved", "format_version"}
    assert returned["documents"] == int(printed["documents"])


def test_threads_share_a_model_from_its_first_query(folders):
    model_names = {query.model_name for query in QUERIES}
    shared_models = {name: plsa_cli.load(folders / name) for name in model_names}
    unshared_models = {name: plsa_cli.load(folders / name) for name in model_names}
    # Each query comes once for each thread in a row, so that all of them meet in it.
    n_threads = 8
    queries = [query for query in QUERIES for _ in range(n_threads)]
    with ThreadPoolExecutor(n_threads) as pool:
        futures = [pool.submit(query.ask, shared_models[query.model_name]) for query in queries]
    expected = [query.ask(unshared_models[query.model_name]) for query in queries]
    assert [future.result() for future in futures] == expected


def test_a_model_that_has_answered_can_be_sent_to_another_process(folders):
    model = plsa_cli.load(folders / "shop")
    expected = model.recommend(basket=["CF-01"])
    unpickled = pickle.loads(pickle.dumps(model))
    assert unpickled.recommend(basket=["CF-01"]) == expected


def test_a_query_with_its_own_threads_uses_what_the_model_has_kept(folders, monkeypatch):
    model = plsa_cli.load(folders / "text")
    expected = model.search("apples")
    # Without these, a search that prepared anything again would fail.
    monkeypatch.delattr("plsa_cli.query.search.Searcher.keep")
    monkeypatch.delattr("plsa_cli.corpus.strings.Strings.hashed")
    assert model.search("apples", threads=1) == expected


def test_only_a_query_can_be_streamed(folders):
    model = plsa_cli.load(folders / "text")
    assert next(model.stream("topics"))["topic"] == [0, 1, 2, 3]
    for name in ("save", "serach"):
        with pytest.raises(plsa_cli.UsageError, match=f"no query {name}"):
            model.stream(name)


def test_infer_has_a_row_for_every_text(folders):
    model = plsa_cli.load(folders / "text")
    apples, empty, unknown, phone = model.infer(["ripe apples", "", "xyzzy", "a faster phone"])
    printed = rows("infer", write("new.txt", "ripe apples\na faster phone\n"), "-m", folders / "text")
    printed_p_z_given_d = np.array([shares for _, *shares in printed], float)
    assert np.array([apples, phone]) == pytest.approx(printed_p_z_given_d, abs=1e-6)
    assert empty == pytest.approx(model.p_z)
    assert unknown == pytest.approx(model.p_z)
    assert model.infer([]).shape == (0, 4)


def without_users(recommendations):
    return [tuple(fields) for _user, *fields in recommendations]


def test_a_basket_is_a_new_user_with_those_items(folders, caplog):
    model = plsa_cli.load(folders / "shop")
    history = pd.DataFrame({"user": "new", "item": ["CF-01", "CF-07"]})
    for_basket = model.recommend(basket=["CF-07", "CF-01", "no such item"])
    for_new_user = model.recommend(history=history, by="together")
    assert for_basket == without_users(for_new_user)
    assert "no such item" in caplog.text


def test_an_empty_basket_gets_the_list_of_an_unknown_user(folders):
    model = plsa_cli.load(folders / "shop")
    assert model.recommend(basket=[]) == without_users(model.recommend("nobody", fallback=True))


def test_a_baskets_list_obeys_exclude_and_only(folders):
    model = plsa_cli.load(folders / "shop")
    basket = ["CF-01", "CF-07"]
    first, second, third, *_ = [row.item for row in model.recommend(basket=basket)]
    assert model.recommend(basket=basket, exclude=[first])[0].item == second
    assert [row.item for row in model.recommend(basket=basket, only={third})] == [third]


def test_many_queries_at_once(folders):
    model = plsa_cli.load(folders / "text")
    queries = {"a": "apples", "b": "phone"}
    at_once = model.search(queries=queries, top=2)
    one_by_one = [(key, hit.name) for key, text in queries.items() for hit in model.search(text, top=2)]
    assert [(key, name) for key, name, *_ in at_once] == one_by_one


@pytest.mark.parametrize(
    ("query", "exception"),
    [
        (Query("text", "similar --to phone1", {"to": "phone1"}), plsa_cli.UnknownNameError),
        (Query("text", "similar --top 0", {"top": 0}), plsa_cli.UsageError),
        (Query("text", "similar --all --word apple", {"all": True, "word": "apple"}), plsa_cli.UsageError),
        (Query("shop", "recommend nobody", {"users": "nobody"}), plsa_cli.UnknownNameError),
        (Query("shop", "recommend", {}), plsa_cli.UsageError),
        (Query("shop", "predict pairs.csv", {"data": "pairs.csv"}), plsa_cli.PlsaError),
    ],
)
def test_an_exception_has_the_commands_message(folders, query, exception):
    model = plsa_cli.load(folders / query.model_name)
    with pytest.raises(exception) as raised:
        query.ask(model)
    assert str(raised.value) in error(*query.arguments(folders), status=raised.value.status)


def test_a_missing_model_has_the_commands_message():
    with pytest.raises(plsa_cli.PlsaError) as raised:
        plsa_cli.load("model")
    assert str(raised.value) in error("topics")


def test_a_models_matrices_cannot_be_changed():
    model = plsa_cli.train(SAMPLES / "corpus.txt", 2, 2)
    with pytest.raises(ValueError, match="read-only"):
        model.p_w_given_z[0, 0] = 1
