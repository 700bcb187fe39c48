"""`train` and `save`, against the command."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse

import plsa_cli
from tests.helpers import SAMPLES, error, exported, planted, plsa, rows, snapshots_in, write

NAMES = "p_z_given_d", "p_w_given_z", "p_z", "documents", "words"
TEXTS = [json.loads(line)["text"] for line in (SAMPLES / "english.jsonl").read_text().splitlines()]


def assert_same(model, other):
    for name in NAMES:
        assert np.array_equal(getattr(model, name), getattr(other, name)), name


@pytest.mark.parametrize(
    ("sample", "options", "flags"),
    [
        ("corpus.txt", {"seed": 3, "beta": 0.9}, ["--seed", 3, "--beta", 0.9]),
        ("english.jsonl", {"auto": True}, ["--auto"]),
        ("shop.csv", {"weights": "log"}, ["--weights", "log"]),
        ("ratings.csv", {"ratings": True}, ["--ratings"]),
    ],
)
def test_the_library_and_the_command_give_the_same_matrices(sample, options, flags):
    model = plsa_cli.train(SAMPLES / sample, topics=4, iterations=12, **options)
    assert not list(Path().iterdir())
    plsa("train", SAMPLES / sample, 4, 12, *flags)
    arrays = exported()
    for name in NAMES:
        assert np.array_equal(getattr(model, name), arrays[name]), name
    model.save("saved")
    assert_same(plsa_cli.load("saved"), model)
    assert rows("similar", "-m", "saved") == rows("similar")
    assert snapshots_in("saved")["doc_topic.11"] == snapshots_in("model")["doc_topic.11"]


@pytest.mark.parametrize(
    ("sample", "read"),
    [
        ("shop.csv", pd.read_csv),
        ("shop.csv", lambda path: pd.read_csv(path, parse_dates=["date"], dtype={"item_id": "category"})),
        ("shop.csv", lambda path: pl.read_csv(path, try_parse_dates=True)),
        ("english.jsonl", lambda path: pd.read_json(path, lines=True).set_index("id")),
        ("english.jsonl", pl.read_ndjson),
    ],
)
def test_a_frame_is_read_as_its_file_is(sample, read):
    assert_same(plsa_cli.train(read(SAMPLES / sample), 4, 5), plsa_cli.train(SAMPLES / sample, 4, 5))


@pytest.mark.parametrize("kind", [list, tuple, iter, np.array, pd.Series, pl.Series])
def test_strings_are_read_as_lines_are(kind):
    model = plsa_cli.train(kind(TEXTS), 4, 5)
    lines = plsa_cli.train(write("lines.txt", "\n".join(TEXTS)), 4, 5, format="text")
    assert np.array_equal(model.p_z_given_d, lines.p_z_given_d)
    assert model.documents.tolist() == lines.documents.tolist()


@pytest.mark.parametrize("kind", [sparse.csr_array, sparse.csc_matrix, sparse.coo_array, np.array])
def test_a_matrix_has_its_rows_and_columns_named_by_number(kind):
    counts = planted()
    counts[5] = 0
    model = plsa_cli.train(kind(counts), 4, 60)
    documents, words = model.documents.astype(int), model.words.astype(int)
    assert documents.tolist() == [d for d in range(len(counts)) if d != 5]
    assert np.array_equal(*(np.equal.outer(x, x) for x in (model.p_z_given_d.argmax(axis=1), documents % 4)))
    expected = counts.sum(axis=0)[words] / counts.sum()
    assert model.p_z @ model.p_w_given_z == pytest.approx(expected, abs=1e-3)
    assert model.infer(kind(counts[:4])) == pytest.approx(model.p_z_given_d[:4], abs=0.03)


def test_a_warm_start_from_a_model_or_from_its_folder():
    plsa("train", SAMPLES / "corpus.txt", 4, 5)
    warm = plsa_cli.train(SAMPLES / "corpus.txt", warm_start=plsa_cli.load())
    assert_same(warm, plsa_cli.train(warm_start=True))
    plsa("train", SAMPLES / "corpus.txt", "--warm-start")
    assert_same(warm, plsa_cli.load())


def test_a_loaded_model_outlives_its_folder_and_can_be_saved_over_it(folders):
    plsa_cli.load(folders / "shop").save()
    model = plsa_cli.load()
    expected = rows("recommend", "--all", "-m", folders / "shop")
    plsa("train", SAMPLES / "corpus.txt", 2, 2)
    model.save()
    assert rows("recommend", "--all") == expected


def test_sweep_gives_the_commands_rows():
    found = plsa_cli.sweep(SAMPLES / "corpus.txt", [2, 4], iterations=10)
    printed = rows("sweep", SAMPLES / "corpus.txt", "--topics", "2,4", "-n", 10)
    assert [row.perplexity for row in found] == pytest.approx([float(row[1]) for row in printed], 1e-4)


@pytest.mark.parametrize(
    ("options", "flags"),
    [
        ({"topics": 0}, ["-k", 0]),
        ({"beta": 2}, ["--beta", 2]),
        ({"memory": "lots"}, ["--memory", "lots"]),
        ({"format": "xls"}, ["--format", "xls"]),
        ({"ratings": True, "word_smoothing": 1}, ["--ratings", "--word-smoothing", 1]),
    ],
)
def test_a_bad_option_has_the_commands_message(options, flags):
    with pytest.raises(plsa_cli.UsageError) as raised:
        plsa_cli.train(SAMPLES / "ratings.csv", **options)
    assert str(raised.value) in error("train", SAMPLES / "ratings.csv", *flags, status=2)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ("missing.csv", "missing.csv"),
        ([], "empty"),
        (["ripe apples", 7], "type int"),
        (42, "int"),
        (np.array([[1, -2]]), "-2"),
        (np.array([[1, np.nan]]), "nan"),
        (pd.DataFrame(), "no"),
    ],
)
def test_bad_data_raises_our_exception(data, message):
    with pytest.raises(plsa_cli.PlsaError, match=f"(?i){message}"):
        plsa_cli.train(data)


def test_a_misspelled_option_is_named():
    with pytest.raises(plsa_cli.UsageError, match="did you mean min_df"):
        plsa_cli.train(TEXTS, min_dfs=2)


def test_the_library_leaves_its_process_and_its_folder_alone():
    script = f"""
import ctypes, gc, logging, os, signal
import plsa_cli

def state():
    # Native code's environment too, which os.environ does not follow.
    native = ctypes.POINTER(ctypes.c_char_p).in_dll(ctypes.CDLL(None), "environ")
    variables = set(iter(map(native.__getitem__, range(10**6)).__next__, None))
    handlers = [signal.getsignal(number) for number in signal.Signals]
    return dict(os.environ), variables, handlers, gc.isenabled(), logging.root.handlers[:]

before = state()
shop = plsa_cli.train({str(SAMPLES / "shop.csv")!r}, auto=True, iterations=5)
shop.recommend(all=True), shop.recommend(basket=["nothing"]), shop.report()
text = plsa_cli.train(["ripe apples", "", "sweet ripe pears", "sweet apples"], 2)
text.search("unknown"), text.infer(["unknown"]), text.cluster(clusters=2)
plsa_cli.PLSA(2).fit_transform([[1, 2], [3, 0]])
assert state() == before, (state()[1] ^ before[1])
"""
    environment = {
        name: value for name, value in os.environ.items() if name.startswith(("PATH", "HOME", "XDG"))
    }
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, env=environment)
    assert (done.stdout, done.stderr) == ("", "")
    assert not list(Path().iterdir())
