"""A loaded model's queries, against the commands."""

import json
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

import plsa_cli
from tests.helpers import SAMPLES, error, plsa, rows, write

# A model, a command, and the keyword arguments that mean the same.
QUERIES = [
    ("text", "topics --top 3 --explain", {"top": 3, "explain": True}),
    ("text", "topics --word apple", {"word": "apple"}),
    ("text", "similar --to phone-1 --by both --labels", {"to": "phone-1", "by": "both", "labels": True}),
    ("text", "similar --all --by words --top 2", {"all": True, "by": "words", "top": 2}),
    ("text", "search apples --top 5 --explain", {"text": "apples", "top": 5, "explain": True}),
    ("text", "cluster --clusters 3 --summary", {"clusters": 3, "summary": True}),
    ("text", "evaluate", {}),
    ("shop", "recommend C1001 --labels --explain", {"users": "C1001", "labels": True, "explain": True}),
    ("shop", "recommend --basket CF-01,CF-07", {"basket": ["CF-01", "CF-07"]}),
    ("shop", "recommend --all --by minhash", {"all": True, "by": "minhash"}),
    ("films", "recommend U001 U002 --include-seen", {"users": ["U001", "U002"], "include_seen": True}),
    ("films", f"predict {SAMPLES / 'ratings.csv'}", {"data": pd.read_csv(SAMPLES / "ratings.csv")}),
]


@pytest.mark.parametrize(("name", "command", "options"), QUERIES, ids=[query[1][:30] for query in QUERIES])
def test_a_query_returns_the_commands_json_rows(folders, name, command, options):
    printed = plsa(*command.split(), "--json", "-m", folders / name).stdout.splitlines()
    found = getattr(plsa_cli.load(folders / name), command.split()[0])(**options)
    assert len(found) == len(printed) > 0
    for row, expected in zip(found, map(json.loads, printed), strict=True):
        assert row._fields == tuple(expected)
        for value, other in zip(row, expected.values(), strict=True):
            assert value == (pytest.approx(other, rel=1e-4, abs=1e-6) if isinstance(other, float) else other)
    assert pickle.loads(pickle.dumps(found))[0]._asdict() == found[0]._asdict()


def test_info_has_the_commands_rows_but_for_the_folders_own(folders):
    printed = dict(rows("info", "-m", folders / "shop"))
    found = dict(plsa_cli.load(folders / "shop").info())
    assert printed.keys() - found.keys() == {"saved", "format_version"}
    assert found["documents"] == int(printed["documents"])


def test_threads_share_a_model_from_its_first_query(folders):
    def answer(models, query):
        return getattr(models[query[0]], query[1].split()[0])(**query[2])

    alone, shared = ({name: plsa_cli.load(folders / name) for name, _, _ in QUERIES} for _ in range(2))
    work = [query for query in QUERIES for _ in range(8)]
    with ThreadPoolExecutor(8) as pool:
        found = list(pool.map(lambda query: answer(shared, query), work))
    assert found == [answer(alone, query) for query in work]


def test_a_model_that_has_answered_can_be_sent_to_another_process(folders):
    model = plsa_cli.load(folders / "shop")
    expected = model.recommend(basket=["CF-01"])
    assert pickle.loads(pickle.dumps(model)).recommend(basket=["CF-01"]) == expected


def test_a_query_with_its_own_threads_uses_what_the_model_has_kept(folders, monkeypatch):
    model = plsa_cli.load(folders / "text")
    expected = model.search("apples")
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
    model, texts = plsa_cli.load(folders / "text"), ["ripe apples", "", "xyzzy", "a faster phone"]
    printed = rows("infer", write("new.txt", "ripe apples\na faster phone\n"), "-m", folders / "text")
    found = model.infer(texts)
    assert found[[0, 3]] == pytest.approx(np.array([row[1:] for row in printed], float), abs=1e-6)
    assert found[1] == pytest.approx(model.p_z) == found[2]
    assert model.infer([]).shape == (0, 4)


def test_a_basket_is_a_new_user_with_those_items(folders, caplog):
    model = plsa_cli.load(folders / "shop")
    history = pd.DataFrame({"user": "new", "item": ["CF-01", "CF-07"]})
    found = model.recommend(basket=["CF-07", "CF-01", "no such item"])
    assert found == [row[1:] for row in model.recommend(history=history, by="together")]
    assert "no such item" in caplog.text
    assert model.recommend(basket=[]) == [row[1:] for row in model.recommend("nobody", fallback=True)]
    first, second, third = (row.item for row in found[:3])
    assert model.recommend(basket=["CF-01", "CF-07"], exclude=[first])[0].item == second
    assert [row.item for row in model.recommend(basket=["CF-01", "CF-07"], only={third})] == [third]


def test_many_queries_at_once(folders):
    model = plsa_cli.load(folders / "text")
    found = model.search(queries={"a": "apples", "b": "phone"}, top=2)
    assert [row[:2] for row in found] == [
        (key, row.name)
        for key, text in [("a", "apples"), ("b", "phone")]
        for row in model.search(text, top=2)
    ]


@pytest.mark.parametrize(
    ("name", "command", "options", "exception"),
    [
        ("text", "similar --to phone1", {"to": "phone1"}, plsa_cli.UnknownNameError),
        ("text", "similar --top 0", {"top": 0}, plsa_cli.UsageError),
        ("text", "similar --all --word apple", {"all": True, "word": "apple"}, plsa_cli.UsageError),
        ("shop", "recommend nobody", {"users": "nobody"}, plsa_cli.UnknownNameError),
        ("shop", "recommend", {}, plsa_cli.UsageError),
        ("shop", "predict pairs.csv", {"data": "pairs.csv"}, plsa_cli.PlsaError),
    ],
)
def test_an_exception_has_the_commands_message(folders, name, command, options, exception):
    with pytest.raises(exception) as raised:
        getattr(plsa_cli.load(folders / name), command.split()[0])(**options)
    assert str(raised.value) in error(*command.split(), "-m", folders / name, status=raised.value.status)


def test_a_missing_model_has_the_commands_message():
    with pytest.raises(plsa_cli.PlsaError) as raised:
        plsa_cli.load("model")
    assert str(raised.value) in error("topics")


def test_a_models_matrices_cannot_be_changed():
    with pytest.raises(ValueError, match="read-only"):
        plsa_cli.train(SAMPLES / "corpus.txt", 2, 2).p_w_given_z[0, 0] = 1
