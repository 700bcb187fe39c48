"""A nightly job that meets a bad export, a damaged model, a grown corpus or other options."""

import os
import shutil
from pathlib import Path

import numpy as np
import pytest

import plsa_cli
from tests.helpers import SAMPLES, error, planted, plsa, snapshots_in, values, write, write_counts
from tests.recommend.logs import grouped_log, write_log

SHOP = (SAMPLES / "shop.csv").read_text().splitlines(keepends=True)
GATEWAY = "<html>\n<head><title>502 Bad Gateway</title></head>\n<body>502 Bad Gateway</body>\n</html>\n"


def facts(model):
    return dict(model.info())


def run(*arguments, status=0):
    return plsa(*arguments, status=status).stderr


@pytest.mark.parametrize("how", [["shop.csv", 4, 3], ["./shop.csv", 4, 3], ["--warm-start"]])
def test_a_truncated_export_does_not_replace_the_model(how):
    run("train", write("shop.csv", "".join(SHOP)), 4, 3)
    before = snapshots_in("model")
    write("shop.csv", "".join(SHOP[:3]))
    said = run("train", *how, "--quiet", status=1)
    assert all(part in said for part in ("it has 1 user and 2 non-zeros", "model 200 users", "--force"))
    assert snapshots_in("model") == before
    run("train", *how, "--force")
    assert len(plsa_cli.load().documents) == 1


def test_an_error_page_or_other_words_do_not_either():
    run("train", write_counts("c.txt", planted(8)), 2, 3)
    assert "the model is kept" in run("train", write("c.txt", GATEWAY), 2, 3, status=1)
    other = write_counts("other.txt", np.hstack([np.zeros((8, 100), int), planted(8)]))
    assert "hardly any (0%) of the model's words" in run("train", other, "--warm-start", status=1)
    run("train", other, 2, 3)


def test_python_keeps_the_good_model_too():
    good = plsa_cli.train(write_counts("c.txt", planted(40)), 2, 3)
    good.save("model")
    write_counts("c.txt", planted(5))
    with pytest.raises(plsa_cli.PlsaError, match="under half"):
        plsa_cli.train(warm_start=good)
    with pytest.raises(plsa_cli.PlsaError, match="under half"):
        plsa_cli.train("c.txt", 2, 3).save("model")
    plsa_cli.train(warm_start=True, force=True).save("model")
    assert len(plsa_cli.load().documents) == 5


def test_the_corpus_and_its_catalogue_are_found_from_any_folder_and_after_a_move(monkeypatch):
    top = Path.cwd()
    for folder, n_users in ("a", 30), ("b", 20):
        write(f"{folder}/log.csv", "user,item\n" + "".join(f"u{u},i{u % 3}\n" for u in range(n_users)))
        write(f"{folder}/items.csv", f"item,title\ni0,from {folder}\n")
    monkeypatch.chdir("a")
    run("train", "log.csv", 2, 3, "--item-labels", "items.csv")
    for place, model in ("b", "../a/model"), (".", "a/model"), ("b", "../moved/model"), ("b", "../c/model"):
        if "moved" in model:
            (top / "a").rename(top / "moved")
        if "c/" in model:
            shutil.move(top / "moved/model", top / "c/model")
        monkeypatch.chdir(top / place)
        run("train", "--warm-start", "-m", model)
        trained = plsa_cli.load(model)
        assert (len(trained.documents), "from a" in trained.topics()[0].words) == (30, True)


@pytest.mark.parametrize("damaged", ["arrays.bin", "contents.json", "manifest.json"])
def test_a_damaged_model_means_a_cold_start_that_is_reported_under_quiet(damaged):
    job = ["train", write_counts("c.txt", planted(20)), 4, 3, "--warm-start", "--resume", "--quiet"]
    run(*job, "--seed", 5)
    path = next(Path("model").rglob(damaged))
    path.write_bytes(path.read_bytes()[:-9] + b"123456789")
    assert "damaged, so this run starts cold" in run(*job)
    found = facts(plsa_cli.load())
    assert (found["start"], found["seed"]) == ("cold", 5 if damaged == "arrays.bin" else 0)
    assert run(*job) == ""


@pytest.mark.parametrize("given", [[], ["-k", 3]])
def test_auto_chooses_again_when_the_corpus_has_outgrown_its_choices(given):
    job = ["train", "shop.csv", "--auto", "--warm-start", "--quiet", "-n", 10]
    write("shop.csv", "".join(SHOP[:31]))
    assert run(*job, *given) + run(*job) == ""
    write("shop.csv", "".join(SHOP))
    assert "outgrown" in run(*job)
    found = facts(plsa_cli.load())
    assert (found["start"], found["topics"], "auto_blend" in found) == ("cold", 3 if given else 12, True)
    assert run(*job) == ""


def test_growth_counts_from_the_choice_and_not_from_last_night():
    model, starts = None, []
    for n_documents in 40, 56, 78, 110:
        model = plsa_cli.train(planted(n_documents), auto=True, iterations=5, warm_start=model or False)
        starts.append(facts(model)["start"])
    assert starts == ["cold", "warm", "warm", "cold"]


def test_choices_do_not_outlive_their_options():
    capped = plsa_cli.train(planted(40), 4, 3, auto=True)
    freed = plsa_cli.train(planted(40), iterations=100, warm_start=capped)
    assert facts(freed)["iterations"] > 4
    short = plsa_cli.train(planted(40), iterations=2, warm_start=freed)
    assert (
        plsa_cli.train(planted(40), iterations=100, warm_start=short)._model.choices == freed._model.choices
    )

    write("log.csv", "user,item,count\n" + "".join(f"u{i % 9},i{i % 7},{i}\n" for i in range(1, 50)))
    first = plsa_cli.train("log.csv", iterations=3, auto=True)
    assert first._model.main.config.weighting == "binary"
    logged = plsa_cli.train(weights="log", warm_start=first)
    assert {member.config.weighting for member in logged._model.members} == {"raw"}


def test_tolerance_ends_the_fits_of_auto_sooner():
    write_log("log.csv", grouped_log(20))
    assert facts(plsa_cli.train("log.csv", auto=True, tolerance=0.01))["iterations"] < 60


def test_a_warm_start_on_the_same_log_leaves_users_in_their_topics():
    first = plsa_cli.train(SAMPLES / "shop.csv", auto=True)
    again = plsa_cli.train(warm_start=first)
    assert np.mean(first.p_z_given_d.argmax(axis=1) != again.p_z_given_d.argmax(axis=1)) <= 0.01
    grown = plsa_cli.train(write("half.csv", "".join(SHOP[:800])), warm_start=again, force=True)
    assert facts(again)["iterations"] == 10 < facts(grown)["iterations"]


@pytest.mark.parametrize("is_related", [True, False])
def test_resume_keeps_its_count_only_for_a_later_version_of_the_corpus(is_related):
    job = ["train", write_counts("c.txt", counts := planted(60)), 4, 30, "--resume"]
    for _ in range(3):
        run(*job, "--time-limit", "0.001s", status=124)
    write_counts(
        "c.txt", counts[::-1] if is_related else counts[:, np.random.default_rng(0).permutation(100)]
    )
    done = plsa(*job)
    assert ("iteration 0\n" in done.stdout, "another corpus" in done.stderr) == (not is_related,) * 2


def test_an_absurd_number_of_topics_is_refused():
    for command in "train", "sweep":
        assert "1,000 at most" in error(command, SAMPLES / "corpus.txt", "-k", 10**6, status=2)
    assert not os.path.exists("model")
    assert plsa_cli.train(SAMPLES / "corpus.txt", 1000, 1).p_z.shape == (1000,)


def test_options_that_would_do_nothing_are_named():
    assert "--index-base, --no-excerpts" in run(
        "train", SAMPLES / "shop.csv", 2, 2, "--no-excerpts", "--index-base", 0
    )
    assert "no effect without --clusters: --seed" in run("cluster", "--seed", 1)
    assert "no effect without --history: --format" in run("recommend", "C1001", "--format", "csv")
    assert "no effect without --test: --top" in run("evaluate", "--top", 3)
    assert "no effect" not in run("cluster", "--seed", 1, "--summary", "--top", 2, "--clusters", 2)


def test_a_copy_of_a_project_trains_on_its_own_corpus():
    write_counts("a/c.txt", planted(20))
    plsa("train", "c.txt", 2, 2, cwd="a")
    shutil.copytree("a", "b")
    write_counts("b/c.txt", planted(24))
    assert "give its path" in error("train", "--warm-start", "-m", "b/model", status=2)
    assert "train data in c.txt" in plsa("train", "--warm-start", cwd="b").stdout
    assert values("info", "-m", "b/model")["documents"] == "24"
