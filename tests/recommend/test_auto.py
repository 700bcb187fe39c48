"""`train --auto` on logs and on ratings."""

import re
import shutil
from pathlib import Path

import numpy as np
import pytest

import plsa_cli
from plsa_cli.recommend import ease, item_tables
from plsa_cli.recommend.reranker import Pairs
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
    assert all(
        "held-out NDCG" in facts[f"auto_{name}"] for name in ("main", "covisitation", "items", "blend")
    )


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
    given = "-k", 3, "--beta", 0.93, "--word-smoothing", 0.5, "--weights", "log"
    assert "weights binary" not in plsa("train", "log.csv", "--auto", "-n", 5, *given).stderr
    facts = info()
    assert (facts["topics"], facts["beta"], facts["word_smoothing"]) == ("3", "0.93", "0.5")


def test_a_scorer_of_noise_is_left_out(workspace):
    generator, shape = np.random.default_rng(0), (1500, 30)
    useful, noise = generator.random(shape), generator.random(shape)
    held_out = sparse_of(np.eye(30)[(8 * useful + generator.gumbel(size=shape)).argmax(axis=1)])
    owners, items = (ids.ravel() for ids in np.indices(shape))
    pairs = Pairs(np.column_stack([noise.ravel(), useful.ravel()]), 0.0 * items, np.zeros((len(items), 2)))
    reranker, _ = learned_reranker(
        {"noise": ["noise"], "useful": ["useful"]},
        [Examples(pairs, owners, items, held_out)],
        workspace,
        lambda: None,
    )
    assert reranker.scorers == ["useful"]


@pytest.mark.parametrize("options", [[], ["--ratings"]])
@pytest.mark.parametrize(
    ("log", "expected"), [("a,x,1\nb,x,2\nb,y,1\nc,y,3\n", [["a", "y"], ["c", "x"]]), ("a,x,1\nb,x,1\n", [])]
)
def test_tiny_logs(log, expected, options):
    plsa("train", write("log.csv", "user,item,weight\n" + log), "--auto", "-n", 10, *options)
    found = rows("recommend", "--all")
    assert [row[:2] for row in found] == expected
    assert all(np.isfinite(float(row[2])) for row in found)


def test_auto_ratings_does_better_than_one_model(films):
    done = plsa("train", SAMPLES / "ratings.csv", "--ratings", "-n", 1, "--memory", "1G", "-m", "other")
    assert "in memory" in done.stderr
    plsa("train", films / "train.csv", "--ratings", "--auto", "-n", 40)
    auto, plain = (
        dict(rows("evaluate", "--test", films / "test.csv", "-m", m)) for m in ("model", films / "model")
    )
    assert float(auto["rmse"]) < float(plain["rmse"])
    assert "held-out RMSE" in info()["auto_blend"]


def test_neither_memory_nor_threads_change_the_model_unless_it_says_so(caplog, monkeypatch):
    monkeypatch.setattr(ease, "LARGEST_INVERSE", 40)
    monkeypatch.setattr(ease, "_SMALLEST_INVERSE", 30)
    write_log("log.csv", grouped_log(330))

    def trained(**options):
        model = plsa_cli.train("log.csv", auto=True, iterations=3, **options)
        return model, [model.recommend(all=True, by=by, top=3) for by in ("blend", "items", "covisitation")]

    full = trained(threads=1)[1]
    assert trained(threads=5, memory="201M")[1] == full
    assert "smaller" not in caplog.text
    monkeypatch.setattr(item_tables, "_FEW_NNZ", 100)
    small, rows = trained(memory="200.25M")
    [enough] = re.findall(r"the full one needs --memory (\w+)", caplog.text)
    assert rows != full == trained(memory=enough)[1]
    assert "auto_memory" in dict(small.info())
    assert "auto_memory" not in dict(plsa_cli.train(warm_start=small).info())
