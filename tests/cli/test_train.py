"""`train`, `topics`, `info` and `export`, as the Java program's users run them."""

import json
import os
import pty
import re
import subprocess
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


def test_the_java_defaults_lines_and_files():
    counts = planted(words_per_topic=30)
    write_counts("docs/user2vec", counts)
    lines = plsa("train").stdout.splitlines()
    expected = ["train data in docs/user2vec"]
    for i in range(100):
        expected += [f"iteration {i}"] + [f"[{i}]\tlikelihood: "] * (i >= 90)
    assert [re.sub(r"(?<=: )-\d+\.\d+$", "", line) for line in lines] == [*expected, "end PLSA"]
    assert sorted(snapshots_in("model")) == [
        f"{k}.{i}" for k in ("doc_topic", "topic_word") for i in range(90, 100)
    ]

    model = exported()
    names, p_z_given_d = snapshot("model/doc_topic.99")
    assert names == [f"d{d}" for d in range(120)] == list(model["documents"])
    assert_allclose(p_z_given_d, model["p_z_given_d"], rtol=1e-7)
    counts = counts[:, [int(word[1:]) for word in model["words"]]]
    assert_allclose(model["p_z"], counts.sum(axis=1) @ p_z_given_d / counts.sum(), rtol=1e-5)
    printed = likelihoods("\n".join(lines))
    assert printed[99] == pytest.approx(
        reference_em.likelihood(counts, p_z_given_d, model["p_w_given_z"].T), rel=1e-6
    )

    topics = Path("model/topic_word.99").read_text().split("\n")
    assert topics.pop() == ""
    for line, p_w in zip(topics, model["p_w_given_z"], strict=True):
        assert line.endswith("\t")
        words, shares = zip(*(entry.split(":") for entry in line[:-1].split("\t")), strict=True)
        assert list(words) == list(model["words"][np.argsort(-p_w, kind="stable")[:100]])
        assert_allclose(np.array(shares, float), np.sort(p_w)[::-1][:100], rtol=1e-7)


def test_the_snapshot_format_to_the_byte():
    plsa("train", write("c.txt", "b http://x:3 y:1\nmy name\ty:4\n"), 1, 2)
    written = snapshots_in("model")
    assert written["doc_topic.1"] == b"b\t1.0000000E-00\nmy name\t1.0000000E-00\n"
    top_words = rb"y:6\.(250000|249999)\dE-01\thttp://x:3\.(750000|749999)\dE-01\t\n"
    assert re.fullmatch(top_words, written["topic_word.1"])


def test_only_the_seed_changes_the_bytes(corpus):
    for folder, options in {"a": ["--threads", 1], "b": ["--threads", 3], "c": ["--seed", 1]}.items():
        plsa("train", corpus, "-k", 5, "-n", 12, "-m", folder, *options)
    plsa("train", "-", 5, 12, input=corpus.read_text())
    assert snapshots_in("a") == snapshots_in("b") == snapshots_in("model") != snapshots_in("c")


def test_our_old_snapshots_go_and_nobody_elses_do(corpus):
    plsa("train", corpus, 3, 30, "--snapshots", 3)
    others = {"doc_topic.5": b"java", "topic_word.28": b"rewritten by java", "notes.txt": b"mine"}
    for name, data in {**others, "doc_topic.1": b"in the way"}.items():
        write(f"model/{name}", data)
    stderr = plsa("train", corpus, 3, 2).stderr
    left = snapshots_in("model")
    assert left.keys() == others.keys() | {"doc_topic.0", "doc_topic.1", "topic_word.0", "topic_word.1"}
    assert others.items() <= left.items()
    assert left["doc_topic.1"].startswith(b"d0\t")
    assert '"doc_topic.5", "topic_word.28"' in stderr


def test_an_early_stop_also_writes_the_last_number(corpus):
    printed = likelihoods(plsa("train", corpus, 4, 500, "--tolerance", 1e-5).stdout)
    last, written = max(printed), snapshots_in("model")
    assert list(printed) == list(range(last - 9, last + 1))
    assert last < 200
    assert len(written) == 22
    assert written["doc_topic.499"] == written[f"doc_topic.{last}"]


def test_no_snapshots_still_stores_the_model(corpus):
    plsa("train", corpus, 4, 10, "--snapshots", 0)
    assert snapshots_in("model") == {}
    assert len(rows("similar")) == 100


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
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
def test_bad_input_leaves_the_model_as_it_was(corpus, arguments, status, words):
    write("bad.txt", "a x:1 y:1\nb x:NaN y:2\nc y:1\n")
    plsa("train", corpus, 3, 2)
    before = {path: path.read_bytes() for path in Path("model").rglob("*") if path.is_file()}
    assert words in error("train", *arguments, status=status)
    assert {path: path.read_bytes() for path in Path("model").rglob("*") if path.is_file()} == before


def test_a_model_folder_that_cannot_be_used(corpus):
    write("model", "a file")
    assert "not a folder" in error("train", corpus)
    assert "cannot be written" in error("train", corpus, "-m", "model/inside")
    assert Path("model").read_text() == "a file"
    error("train", "missing.txt", "-m", "new/folder")
    assert not Path("new").exists()


def test_quiet_bare_and_shared():
    write("语料.txt", "文档一 苹果:2 手机:1\n文档二 苹果:1 水果:3\n")
    bare = {"env": {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"}, "umask": 0o022}
    done = plsa("train", "语料.txt", 2, "--quiet", **bare)
    assert (done.stdout, done.stderr) == ("", "")
    assert rows("similar", "--to", "文档二", **bare)[0][0] == "文档一"
    assert values("info")["corpus"] == "语料.txt"
    assert all(path.stat().st_mode & 0o044 == 0o044 for path in Path("model").rglob("*"))


def on_a_terminal(*arguments):
    reader, terminal = pty.openpty()
    process = subprocess.Popen(
        [*PLSA, *arguments], stdout=terminal, stderr=terminal, env=os.environ | {"COLUMNS": "80"}
    )
    os.close(terminal)
    shown = b""
    try:
        while data := os.read(reader, 4096):
            shown += data
    except OSError:
        pass
    os.close(reader)
    assert process.wait() == 0
    return shown.decode()


def test_a_terminal_gets_bars_and_a_log_does_not(corpus):
    shown = on_a_terminal("train", str(corpus), "4")
    assert "iteration 5" not in shown
    assert "[99]\tlikelihood" in shown
    assert "█" in on_a_terminal("topics")
    done = subprocess.run([*PLSA, "train", corpus, "4"], capture_output=True)
    assert not re.search(rb"[\r\x1b]", done.stdout + done.stderr)


def test_a_closed_stdout_does_not_cost_the_run(corpus):
    process = subprocess.Popen([*PLSA, "train", corpus, "4"], stdout=subprocess.PIPE)
    process.stdout.close()
    assert process.wait() == 0
    assert values("info")["iterations"] == "100"


def test_topics_by_probability_and_by_relevance():
    counts = planted()
    write_counts("c.txt", np.column_stack([counts, np.full(len(counts), 5)]))
    plsa("train", "c.txt", 4)
    model, plain = exported(), rows("topics", "--top", 3)
    assert [row[0] for row in plain] == ["0", "1", "2", "3"]
    assert_allclose([float(row[1]) for row in plain], model["p_z"], rtol=1e-7)
    assert [row[2] for row in plain] == ["w100"] * 4
    assert all(row[2] != "w100" for row in rows("topics", "--distinctive"))
    plsa("topics", "--top", 3, "--json", "-o", "topics.jsonl")
    first = json.loads(Path("topics.jsonl").read_text().splitlines()[0])
    assert first == {"topic": 0, "share": float(plain[0][1]), "words": plain[0][2:], "name": ""}
    assert int(rows("topics", "--document", "d0")[0][0]) == model["p_z_given_d"][0].argmax()
    assert sum(float(row[1]) for row in rows("topics", "--word", "w100")) == pytest.approx(1)
