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

ARRAY_NAMES = "p_z_given_d", "p_w_given_z", "p_z", "documents", "words"
TEXTS = [json.loads(line)["text"] for line in (SAMPLES / "english.jsonl").read_text().splitlines()]


def assert_same_arrays(model, other):
    for name in ARRAY_NAMES:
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
    for name in ARRAY_NAMES:
        assert np.array_equal(getattr(model, name), arrays[name]), name

    model.save("saved")
    assert_same_arrays(plsa_cli.load("saved"), model)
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
    frame = read(SAMPLES / sample)
    from_frame = plsa_cli.train(frame, 4, 5)
    from_file = plsa_cli.train(SAMPLES / sample, 4, 5)
    assert_same_arrays(from_frame, from_file)


@pytest.mark.parametrize("container", [list, tuple, iter, np.array, pd.Series, pl.Series])
def test_strings_are_read_as_lines_are(container):
    lines = write("lines.txt", "\n".join(TEXTS))
    from_strings = plsa_cli.train(container(TEXTS), 4, 5)
    from_lines = plsa_cli.train(lines, 4, 5, format="text")
    assert np.array_equal(from_strings.p_z_given_d, from_lines.p_z_given_d)
    assert from_strings.documents.tolist() == from_lines.documents.tolist()


def pairs_in_one_group(labels):
    """For every pair, whether both have one label. It does not depend on how the groups are numbered."""
    return np.equal.outer(labels, labels)


@pytest.mark.parametrize("container", [sparse.csr_array, sparse.csc_matrix, sparse.coo_array, np.array])
def test_a_matrix_has_its_rows_and_columns_named_by_number(container):
    empty_document = 5
    counts = planted()
    counts[empty_document] = 0
    model = plsa_cli.train(container(counts), 4, 60)

    documents = model.documents.astype(int)
    assert documents.tolist() == [d for d in range(len(counts)) if d != empty_document]
    fitted_topics = model.p_z_given_d.argmax(axis=1)
    planted_topics = documents % 4
    assert np.array_equal(pairs_in_one_group(fitted_topics), pairs_in_one_group(planted_topics))

    words = model.words.astype(int)
    p_w = counts.sum(axis=0)[words] / counts.sum()
    assert model.p_z @ model.p_w_given_z == pytest.approx(p_w, abs=1e-3)
    assert model.infer(container(counts[:4])) == pytest.approx(model.p_z_given_d[:4], abs=0.03)


def test_a_warm_start_from_a_model_or_from_its_folder():
    plsa("train", SAMPLES / "corpus.txt", 4, 5)
    from_model = plsa_cli.train(SAMPLES / "corpus.txt", warm_start=plsa_cli.load())
    from_folder = plsa_cli.train(warm_start=True)
    assert_same_arrays(from_model, from_folder)
    plsa("train", SAMPLES / "corpus.txt", "--warm-start")
    assert_same_arrays(from_model, plsa_cli.load())


def test_a_loaded_model_outlives_its_folder_and_can_be_saved_over_it(folders):
    plsa_cli.load(folders / "shop").save()
    model = plsa_cli.load()
    expected = rows("recommend", "--all", "-m", folders / "shop")
    plsa("train", SAMPLES / "corpus.txt", 2, 2)
    model.save()
    assert rows("recommend", "--all") == expected


def test_sweep_gives_the_commands_rows():
    returned = plsa_cli.sweep(SAMPLES / "corpus.txt", [2, 4], iterations=10)
    printed = rows("sweep", SAMPLES / "corpus.txt", "--topics", "2,4", "-n", 10)
    printed_perplexities = [float(perplexity) for _, perplexity, *_ in printed]
    assert [row.perplexity for row in returned] == pytest.approx(printed_perplexities, rel=1e-4)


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


# Uses much of the library, and fails if that has changed anything that belongs to the whole process.
USE_THE_LIBRARY = """
import ctypes, gc, logging, os, signal, sys
import plsa_cli

def native_environment():
    # Native code can set variables that os.environ does not show.
    environ = ctypes.POINTER(ctypes.c_char_p).in_dll(ctypes.CDLL(None), "environ")
    variables = []
    for variable in environ:
        if variable is None:
            return set(variables)
        variables.append(variable)

def process_state():
    return {
        "environment": dict(os.environ),
        "native environment": native_environment(),
        "signal handlers": [signal.getsignal(number) for number in signal.Signals],
        "garbage collection": gc.isenabled(),
        "log handlers": list(logging.root.handlers),
    }

before = process_state()

shop = plsa_cli.train(sys.argv[1], auto=True, iterations=5)
shop.recommend(all=True)
shop.recommend(basket=["nothing"])
shop.report()
text = plsa_cli.train(["ripe apples", "", "sweet ripe pears", "sweet apples"], 2)
text.search("unknown")
text.infer(["unknown"])
text.cluster(clusters=2)
plsa_cli.PLSA(2).fit_transform([[1, 2], [3, 0]])

for part, after in process_state().items():
    assert after == before[part], (part, before[part], after)
"""


def test_the_library_leaves_its_process_and_its_folder_alone():
    kept_prefixes = ("PATH", "HOME", "XDG")
    environment = {name: value for name, value in os.environ.items() if name.startswith(kept_prefixes)}
    command = [sys.executable, "-c", USE_THE_LIBRARY, SAMPLES / "shop.csv"]
    process = subprocess.run(command, capture_output=True, text=True, env=environment)
    assert process.stderr == ""
    assert process.stdout == ""
    assert not list(Path().iterdir())
