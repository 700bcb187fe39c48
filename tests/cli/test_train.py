"""`train`, `topics`, `info` and `export`, as the Java program's users run them."""

import json
import os
import pty
import re
import subprocess
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

from tests import reference_em
from tests.helpers import (
    PLSA,
    error,
    exported,
    likelihoods,
    planted,
    plsa,
    rows,
    snapshot,
    snapshots_in,
    values,
    write,
    write_counts,
)


@pytest.fixture
def corpus():
    return write_counts("corpus.txt", planted(words_per_topic=30))


def files_under(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def assert_has_the_java_lines(stdout):
    """A line for each of 100 iterations, and a likelihood after each of the last ten."""
    expected = ["train data in docs/user2vec"]
    for iteration in range(100):
        expected.append(f"iteration {iteration}")
        if iteration >= 90:
            expected.append(f"[{iteration}]\tlikelihood: ")
    expected.append("end PLSA")
    without_values = [re.sub(r"(?<=: )-\d+\.\d+$", "", line) for line in stdout.splitlines()]
    assert without_values == expected


def assert_lists_the_top_words(path, model):
    """A topic_word file has a line for each topic, with `word:probability` and a tab for 100 words."""
    *lines, after_last_line = Path(path).read_text().split("\n")
    assert after_last_line == ""
    for line, p_w in zip(lines, model["p_w_given_z"], strict=True):
        assert line.endswith("\t")
        entries = [entry.split(":") for entry in line.removesuffix("\t").split("\t")]
        top_words = np.argsort(-p_w, kind="stable")[:100]
        assert [word for word, _ in entries] == list(model["words"][top_words])
        assert_allclose([float(probability) for _, probability in entries], p_w[top_words], rtol=1e-7)


def test_the_java_defaults_lines_and_files():
    counts = planted(words_per_topic=30)
    write_counts("docs/user2vec", counts)
    stdout = plsa("train").stdout
    assert_has_the_java_lines(stdout)
    expected_files = {f"{kind}.{i}" for kind in ("doc_topic", "topic_word") for i in range(90, 100)}
    assert snapshots_in("model").keys() == expected_files

    model = exported()
    names, p_z_given_d = snapshot("model/doc_topic.99")
    assert names == [f"d{d}" for d in range(120)] == list(model["documents"])
    assert_allclose(p_z_given_d, model["p_z_given_d"], rtol=1e-7)
    assert_lists_the_top_words("model/topic_word.99", model)

    columns_in_model_order = [int(word.removeprefix("w")) for word in model["words"]]
    counts = counts[:, columns_in_model_order]
    p_z = counts.sum(axis=1) @ p_z_given_d / counts.sum()
    assert_allclose(model["p_z"], p_z, rtol=1e-5)
    likelihood = reference_em.likelihood(counts, p_z_given_d, model["p_w_given_z"].T)
    assert likelihoods(stdout)[99] == pytest.approx(likelihood, rel=1e-6)


def test_the_snapshot_format_to_the_byte():
    plsa("train", write("c.txt", "b http://x:3 y:1\nmy name\ty:4\n"), 1, 2)
    written = snapshots_in("model")
    assert written["doc_topic.1"] == b"b\t1.0000000E-00\nmy name\t1.0000000E-00\n"
    top_words = rb"y:6\.(250000|249999)\dE-01\thttp://x:3\.(750000|749999)\dE-01\t\n"
    assert re.fullmatch(top_words, written["topic_word.1"])


def test_only_the_seed_changes_the_bytes(corpus):
    train = ["train", corpus, "-k", 5, "-n", 12]
    plsa(*train, "--threads", 1, "-m", "one_thread")
    plsa(*train, "--threads", 3, "-m", "three_threads")
    plsa(*train, "--seed", 1, "-m", "other_seed")
    plsa("train", "-", 5, 12, "-m", "piped", input=corpus.read_text())
    expected = snapshots_in("one_thread")
    assert snapshots_in("three_threads") == expected
    assert snapshots_in("piped") == expected
    assert snapshots_in("other_seed") != expected


def test_our_old_snapshots_go_and_nobody_elses_do(corpus):
    plsa("train", corpus, 3, 30, "--snapshots", 3)
    foreign_files = {"doc_topic.5": b"java", "topic_word.28": b"rewritten by java", "notes.txt": b"mine"}
    for name, content in foreign_files.items():
        write(f"model/{name}", content)
    write("model/doc_topic.1", b"in the way")

    stderr = plsa("train", corpus, 3, 2).stderr
    files = snapshots_in("model")
    new_snapshots = {"doc_topic.0", "doc_topic.1", "topic_word.0", "topic_word.1"}
    assert files.keys() == foreign_files.keys() | new_snapshots
    assert foreign_files.items() <= files.items()
    assert files["doc_topic.1"].startswith(b"d0\t")
    assert '"doc_topic.5", "topic_word.28"' in stderr


def test_an_early_stop_also_writes_the_last_number(corpus):
    printed = likelihoods(plsa("train", corpus, 4, 500, "--tolerance", 1e-5).stdout)
    last = max(printed)
    assert list(printed) == list(range(last - 9, last + 1))
    assert last < 200
    written = snapshots_in("model")
    # Two files for each of the last ten iterations, and two under the number that was asked for.
    assert len(written) == 22
    assert written["doc_topic.499"] == written[f"doc_topic.{last}"]


def test_no_snapshots_still_stores_the_model(corpus):
    plsa("train", corpus, 4, 10, "--snapshots", 0)
    assert snapshots_in("model") == {}
    assert len(rows("similar")) == 100


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["missing.txt"], 1, "missing.txt"),
        (["bad.txt"], 1, "bad.txt:2"),
        (["corpus.txt", 0], 2, "TOPICS"),
        (["corpus.txt", "-n", 0], 2, "--iterations"),
        (["corpus.txt", 3, "-k", 4], 2, "give it once"),
        (["corpus.txt", "--beta", "nan"], 2, "--beta"),
        (["corpus.txt", "--memory", "lots"], 2, "600M"),
        (["corpus.txt", "--time-limit", "soon"], 2, "50m"),
        (["corpus.txt", "--treads", 2], 2, "--threads"),
        (["corpus.txt", 2_000_000_000], 2, "too many"),
        (["corpus.txt", 1000, "--memory", "201M"], 1, "of memory"),
        (["corpus.txt", 7, "--warm-start"], 2, "3 topics"),
    ],
)
def test_bad_input_leaves_the_model_as_it_was(corpus, arguments, status, message):
    write("bad.txt", "a x:1 y:1\nb x:NaN y:2\nc y:1\n")
    plsa("train", corpus, 3, 2)
    before = files_under("model")
    assert message in error("train", *arguments, status=status)
    assert files_under("model") == before


def test_a_file_in_place_of_the_model_folder_is_refused_and_kept(corpus):
    write("model", "a file")
    assert "not a folder" in error("train", corpus)
    assert "cannot be written" in error("train", corpus, "-m", "model/inside")
    assert Path("model").read_text() == "a file"


def test_a_failed_run_leaves_no_new_folder():
    error("train", "missing.txt", "-m", "new/folder")
    assert not Path("new").exists()


def test_under_crons_environment_a_quiet_run_is_silent_keeps_unicode_and_is_readable_by_all():
    write("语料.txt", "文档一 苹果:2 手机:1\n文档二 苹果:1 水果:3\n")
    ascii_locale = {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"}
    as_cron = {"env": ascii_locale, "umask": 0o022}
    process = plsa("train", "语料.txt", 2, "--quiet", **as_cron)
    assert process.stdout == ""
    assert process.stderr == ""
    assert rows("similar", "--to", "文档二", **as_cron)[0][0] == "文档一"
    assert values("info")["corpus"] == "语料.txt"
    assert all(path.stat().st_mode & 0o044 == 0o044 for path in Path("model").rglob("*"))


def on_a_terminal(*arguments):
    """Run the command on a terminal of 80 columns, and return what it showed."""
    reader, terminal = pty.openpty()
    environment = os.environ | {"COLUMNS": "80"}
    process = subprocess.Popen([*PLSA, *arguments], stdout=terminal, stderr=terminal, env=environment)
    os.close(terminal)
    shown = b""
    # On Linux, reading a terminal whose other end has closed is an error.
    with suppress(OSError):
        while chunk := os.read(reader, 4096):
            shown += chunk
    os.close(reader)
    assert process.wait() == 0
    return shown.decode()


def test_a_terminal_gets_bars(corpus):
    shown = on_a_terminal("train", str(corpus), "4")
    assert "iteration 5" not in shown
    assert "[99]\tlikelihood" in shown
    assert "█" in on_a_terminal("topics")


def test_a_log_gets_no_control_characters(corpus):
    process = subprocess.run([*PLSA, "train", corpus, "4"], capture_output=True)
    assert not re.search(rb"[\r\x1b]", process.stdout + process.stderr)


def test_a_closed_stdout_does_not_cost_the_run(corpus):
    process = subprocess.Popen([*PLSA, "train", corpus, "4"], stdout=subprocess.PIPE)
    process.stdout.close()
    assert process.wait() == 0
    assert values("info")["iterations"] == "100"


def test_topics_by_probability_and_by_relevance():
    counts = planted()
    # The word w100 is the commonest in every topic, and so marks none.
    common_word = np.full(len(counts), 5)
    write_counts("c.txt", np.column_stack([counts, common_word]))
    plsa("train", "c.txt", 4)
    model = exported()

    topics = rows("topics", "--top", 3)
    assert [number for number, *_ in topics] == ["0", "1", "2", "3"]
    assert_allclose([float(share) for _, share, *_ in topics], model["p_z"], rtol=1e-7)
    assert [words[0] for _, _, *words in topics] == ["w100"] * 4
    assert all(words[0] != "w100" for _, _, *words in rows("topics", "--distinctive"))

    plsa("topics", "--top", 3, "--json", "-o", "topics.jsonl")
    first_line = Path("topics.jsonl").read_text().splitlines()[0]
    _, share, *words = topics[0]
    assert json.loads(first_line) == {"topic": 0, "share": float(share), "words": words, "name": ""}

    likeliest_topic = rows("topics", "--document", "d0")[0][0]
    assert int(likeliest_topic) == model["p_z_given_d"][0].argmax()
    p_z_given_w = [float(share) for _, share, *_ in rows("topics", "--word", "w100")]
    assert sum(p_z_given_w) == pytest.approx(1)
