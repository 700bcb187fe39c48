"""`train --auto` on logs and on ratings."""

import re
import shutil
from pathlib import Path

import numpy as np
import pytest

import plsa_cli
from plsa_cli.recommend import ease, interactions
from plsa_cli.recommend.features import PairFacts
from plsa_cli.tuning.blend import Examples, learned_reranker
from tests.helpers import SAMPLES, plsa, rows, write
from tests.recommend.logs import grouped_log, sparse_of, write_log


def info(*arguments):
    return dict(rows("info", *arguments))


def test_info_says_what_was_chosen():
    plsa("train", SAMPLES / "shop.csv", "--auto", "-n", 10, "--time-column", "none")
    facts = info()
    assert int(facts["members"]) > 1
    assert int(facts["topics"]) < 50
    for name in ("main", "covisitation", "items", "blend"):
        assert "held-out NDCG" in facts[f"auto_{name}"]


def test_an_interrupted_run_on_other_threads_ends_the_same(auto_shop):
    arguments = "train", auto_shop / "train.csv", "--auto", "-n", 20, "--threads", 1, "--resume"
    for _ in range(2):
        plsa(*arguments, "--time-limit", "0.01", status=124)
    assert "resuming" in plsa(*arguments).stderr
    assert Path("model/doc_topic.19").read_bytes() == (auto_shop / "model/doc_topic.19").read_bytes()
    assert rows("recommend", "--all") == rows("recommend", "--all", cwd=auto_shop)


def test_a_warm_start_reuses_the_choices_and_learns_the_new_items(auto_shop):
    shutil.copytree(auto_shop / "model", "model")
    write("more.csv", (SAMPLES / "shop.csv").read_text() + "C2000,NEW-1,Scales,1,2025-06-01 10:00\n")
    assert "NDCG" not in plsa("train", "more.csv", "--warm-start").stderr
    assert info()["auto_blend"] == info("-m", auto_shop / "model")["auto_blend"]
    assert "NEW-1" in [row[1] for row in rows("recommend", "C1001", "--top", 100, "--by", "items")]


def test_what_the_user_gave_stands():
    write_log("log.csv", grouped_log(120))
    options = "-k", 3, "--beta", 0.93, "--word-smoothing", 0.5, "--weights", "log"
    assert "weights binary" not in plsa("train", "log.csv", "--auto", "-n", 5, *options).stderr
    facts = info()
    assert (facts["topics"], facts["beta"], facts["word_smoothing"]) == ("3", "0.93", "0.5")


def test_a_scorer_of_noise_is_left_out(workspace):
    generator = np.random.default_rng(0)
    n_users, n_items = 1500, 30
    useful = generator.random((n_users, n_items))
    noise = generator.random((n_users, n_items))
    # The largest of the logits plus Gumbel noise is a draw from their softmax.
    chosen = (8 * useful + generator.gumbel(size=useful.shape)).argmax(axis=1)
    held_out = sparse_of(np.eye(n_items)[chosen])
    users, items = np.indices(useful.shape).reshape(2, -1)
    pairs = PairFacts(
        inputs=np.column_stack([noise.ravel(), useful.ravel()]),
        popularity=np.zeros(len(items)),
        traits=np.zeros((len(items), 2)),
    )
    inputs = {"noise": ["noise"], "useful": ["useful"]}
    reranker, _ = learned_reranker(inputs, [Examples(pairs, users, items, held_out)], workspace, lambda: None)
    assert reranker.scorers == ["useful"]


@pytest.mark.parametrize("options", [[], ["--ratings"]])
@pytest.mark.parametrize(
    ("log", "expected"), [("a,x,1\nb,x,2\nb,y,1\nc,y,3\n", [["a", "y"], ["c", "x"]]), ("a,x,1\nb,x,1\n", [])]
)
def test_tiny_logs(log, expected, options):
    plsa("train", write("log.csv", "user,item,weight\n" + log), "--auto", "-n", 10, *options)
    recommended = rows("recommend", "--all")
    assert [row[:2] for row in recommended] == expected
    assert all(np.isfinite(float(row[2])) for row in recommended)


def test_auto_ratings_does_better_than_one_model(films):
    def rmse(model):
        return float(dict(rows("evaluate", "--test", films / "test.csv", "-m", model))["rmse"])

    done = plsa("train", SAMPLES / "ratings.csv", "--ratings", "-n", 1, "--memory", "1G", "-m", "other")
    assert "in memory" in done.stderr
    plsa("train", films / "train.csv", "--ratings", "--auto", "-n", 40)
    assert rmse("model") < rmse(films / "model")
    assert "held-out RMSE" in info()["auto_blend"]


def test_neither_memory_nor_threads_change_the_model_unless_it_says_so(caplog, monkeypatch):
    monkeypatch.setattr(ease, "LARGEST_INVERSE", 40)
    monkeypatch.setattr(ease, "_SMALLEST_INVERSE", 30)
    write_log("log.csv", grouped_log(330))

    def trained(**options):
        return plsa_cli.train("log.csv", auto=True, iterations=3, **options)

    def lists_of(model):
        return [model.recommend(all=True, by=by, top=3) for by in ("blend", "items", "covisitation")]

    full_lists = lists_of(trained(threads=1))
    assert lists_of(trained(threads=5, memory="201M")) == full_lists
    assert "smaller" not in caplog.text

    monkeypatch.setattr(interactions, "_FEW_EVENTS", 100)
    small = trained(memory="200.25M")
    assert lists_of(small) != full_lists
    [enough] = re.findall(r"the full one needs --memory (\w+)", caplog.text)
    assert lists_of(trained(memory=enough)) == full_lists
    assert "auto_memory" in dict(small.info())
    assert "auto_memory" not in dict(plsa_cli.train(warm_start=small).info())
