"""A nightly job that meets a bad export, a damaged model, a grown corpus or other options."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import plsa_cli
from tests.helpers import SAMPLES, error, planted, plsa, snapshots_in, values, write, write_counts
from tests.recommend.logs import grouped_log, write_log

SHOP_LINES = (SAMPLES / "shop.csv").read_text().splitlines(keepends=True)
ERROR_PAGE = "<html>\n<head><title>502 Bad Gateway</title></head>\n<body>502 Bad Gateway</body>\n</html>\n"


def info_of(model):
    return dict(model.info())


def run(*arguments, status=0):
    """Run the command, and return its stderr."""
    return plsa(*arguments, status=status).stderr


@pytest.mark.parametrize("arguments", [["shop.csv", 4, 3], ["./shop.csv", 4, 3], ["--warm-start"]])
def test_a_truncated_export_does_not_replace_the_model(arguments):
    run("train", write("shop.csv", "".join(SHOP_LINES)), 4, 3)
    before = snapshots_in("model")
    write("shop.csv", "".join(SHOP_LINES[:3]))
    stderr = run("train", *arguments, "--quiet", status=1)
    assert "it has 1 user and 2 non-zeros" in stderr
    assert "model 200 users" in stderr
    assert "--force" in stderr
    assert snapshots_in("model") == before
    run("train", *arguments, "--force")
    assert len(plsa_cli.load().documents) == 1


def test_an_error_page_or_other_words_do_not_replace_the_model():
    run("train", write_counts("c.txt", planted(8)), 2, 3)
    write("c.txt", ERROR_PAGE)
    assert "the model is kept" in run("train", "c.txt", 2, 3, status=1)

    # The words are w100 to w199, where the model's are w0 to w99.
    other_words = np.hstack([np.zeros((8, 100), int), planted(8)])
    write_counts("other.txt", other_words)
    assert "hardly any (0%) of the model's words" in run("train", "other.txt", "--warm-start", status=1)
    # A cold start on another file is not guarded.
    run("train", "other.txt", 2, 3)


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
    root = Path.cwd()
    # The model is trained in a. The files in b have the same names, and must not be taken for them.
    for folder, n_users in ("a", 30), ("b", 20):
        purchases = "".join(f"u{user},i{user % 3}\n" for user in range(n_users))
        write(f"{folder}/log.csv", "user,item\n" + purchases)
        write(f"{folder}/items.csv", f"item,title\ni0,from {folder}\n")
    monkeypatch.chdir("a")
    run("train", "log.csv", 2, 3, "--item-labels", "items.csv")

    def assert_retrains_on_its_own_files(model_folder, working_folder):
        monkeypatch.chdir(root / working_folder)
        run("train", "--warm-start", "-m", model_folder)
        model = plsa_cli.load(model_folder)
        assert len(model.documents) == 30
        assert "from a" in model.topics()[0].words

    assert_retrains_on_its_own_files("../a/model", working_folder="b")
    assert_retrains_on_its_own_files("a/model", working_folder=".")
    # The model moves with its files, and then without them.
    (root / "a").rename(root / "moved")
    assert_retrains_on_its_own_files("../moved/model", working_folder="b")
    shutil.move(root / "moved/model", root / "c/model")
    assert_retrains_on_its_own_files("../c/model", working_folder="b")


# The stored settings, and so the seed, outlive damage to the arrays alone.
@pytest.mark.parametrize(("damaged", "seed"), [("arrays.bin", 5), ("contents.json", 0), ("manifest.json", 0)])
def test_a_damaged_model_means_a_cold_start_that_is_reported_under_quiet(damaged, seed):
    job = ["train", write_counts("c.txt", planted(20)), 4, 3, "--warm-start", "--resume", "--quiet"]
    run(*job, "--seed", 5)
    path = next(Path("model").rglob(damaged))
    path.write_bytes(path.read_bytes()[:-9] + b"123456789")
    assert "damaged, so this run starts cold" in run(*job)
    info = info_of(plsa_cli.load())
    assert info["start"] == "cold"
    assert info["seed"] == seed
    assert run(*job) == ""


@pytest.mark.parametrize(("first_options", "n_topics"), [([], 12), (["-k", 3], 3)])
def test_auto_chooses_again_when_the_corpus_has_outgrown_its_choices(first_options, n_topics):
    job = ["train", "shop.csv", "--auto", "--warm-start", "--quiet", "-n", 10]
    write("shop.csv", "".join(SHOP_LINES[:31]))
    assert run(*job, *first_options) == ""
    assert run(*job) == ""

    write("shop.csv", "".join(SHOP_LINES))
    assert "outgrown" in run(*job)
    info = info_of(plsa_cli.load())
    assert info["start"] == "cold"
    assert info["topics"] == n_topics
    assert "auto_blend" in info
    assert run(*job) == ""


def test_growth_counts_from_the_choice_and_not_from_last_night():
    warm_start = False
    starts = []
    for n_documents in 40, 56, 78, 110:
        model = plsa_cli.train(planted(n_documents), auto=True, iterations=5, warm_start=warm_start)
        starts.append(info_of(model)["start"])
        warm_start = model
    assert starts == ["cold", "warm", "warm", "cold"]


def test_choices_do_not_outlive_the_limit_on_iterations():
    capped = plsa_cli.train(planted(40), 4, 3, auto=True)
    freed = plsa_cli.train(planted(40), iterations=100, warm_start=capped)
    assert info_of(freed)["iterations"] > 4
    capped_again = plsa_cli.train(planted(40), iterations=2, warm_start=freed)
    freed_again = plsa_cli.train(planted(40), iterations=100, warm_start=capped_again)
    assert freed_again._model.choices == freed._model.choices


def test_a_chosen_weighting_gives_way_to_the_users_weights():
    purchases = "".join(f"u{i % 9},i{i % 7},{i}\n" for i in range(1, 50))
    write("log.csv", "user,item,count\n" + purchases)
    first = plsa_cli.train("log.csv", iterations=3, auto=True)
    assert first._model.main.config.weighting == "binary"
    reweighted = plsa_cli.train(weights="log", warm_start=first)
    assert {member.config.weighting for member in reweighted._model.members} == {"raw"}


def test_tolerance_ends_the_fits_of_auto_sooner():
    write_log("log.csv", grouped_log(20))
    model = plsa_cli.train("log.csv", auto=True, tolerance=0.01)
    assert info_of(model)["iterations"] < 60


def test_a_warm_start_on_the_same_log_leaves_users_in_their_topics():
    first = plsa_cli.train(SAMPLES / "shop.csv", auto=True)
    again = plsa_cli.train(warm_start=first)
    has_moved = first.p_z_given_d.argmax(axis=1) != again.p_z_given_d.argmax(axis=1)
    assert has_moved.mean() <= 0.01
    assert info_of(again)["iterations"] == 10

    # A log that has changed gets more iterations.
    half_log = write("half.csv", "".join(SHOP_LINES[:800]))
    changed = plsa_cli.train(half_log, warm_start=again, force=True)
    assert info_of(changed)["iterations"] > 10


@pytest.mark.parametrize("is_another_corpus", [False, True])
def test_resume_keeps_its_count_only_for_a_later_version_of_the_corpus(is_another_corpus):
    counts = planted(60)
    job = ["train", write_counts("c.txt", counts), 4, 30, "--resume"]
    for _ in range(3):
        run(*job, "--time-limit", "0.001s", status=124)
    if is_another_corpus:
        shuffled_words = np.random.default_rng(0).permutation(100)
        write_counts("c.txt", counts[:, shuffled_words])
    else:
        write_counts("c.txt", counts[::-1])
    resumed = plsa(*job)
    assert ("iteration 0\n" in resumed.stdout) == is_another_corpus
    assert ("another corpus" in resumed.stderr) == is_another_corpus


def test_an_absurd_number_of_topics_is_refused():
    for command in "train", "sweep":
        assert "1,000 at most" in error(command, SAMPLES / "corpus.txt", "-k", 10**6, status=2)
    assert not Path("model").exists()
    assert plsa_cli.train(SAMPLES / "corpus.txt", 1000, 1).p_z.shape == (1000,)


def test_options_that_would_do_nothing_are_named():
    stderr = run("train", SAMPLES / "shop.csv", 2, 2, "--no-excerpts", "--index-base", 0)
    assert "--index-base, --no-excerpts" in stderr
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


def test_choosing_again_does_not_say_that_the_kept_number_of_topics_was_asked_for():
    first = plsa_cli.train(SAMPLES / "corpus.txt", iterations=10, auto=True)
    again = plsa_cli.train(min_df=3, warm_start=first)
    assert dict(again.info())["auto_topics"] == f"{len(first.p_z)}: kept from the stored model"
