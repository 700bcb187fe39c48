"""`similar`, from a model and from the snapshots of the Java program."""

import os
import subprocess

import numpy as np
import pytest

from plsa_cli.errors import PlsaError
from plsa_cli.store import doc_topic_reader
from tests.helpers import PLSA, error, planted, plsa, rows, snapshot, table, write, write_counts

JAVA = "a\t0.5\t0.5\nb\t1.0\t1.2E-4\nempty\tNaN\tNaN\nc d\t0.25\t0.25\ne\t1.0\t1.2E-4\n"


def cosines(matrix):
    unit = matrix / np.linalg.norm(matrix, axis=1, keepdims=True)
    return unit @ unit.T


def assert_ranks(printed, cosines, document, n):
    """The rows `printed` are the `n` highest of the `cosines` of `document` with the others, to rounding."""
    ids = [int(name.removeprefix("d")) for *_, name, _ in printed]
    scores = [float(score) for *_, score in printed]
    assert document not in ids
    np.testing.assert_allclose(scores, cosines[ids], atol=1e-6)
    highest_first = np.sort(np.delete(cosines, document))[::-1]
    np.testing.assert_allclose(scores, highest_first[:n], atol=1e-6)


@pytest.fixture
def counts():
    counts = planted(130, length=25)
    plsa("train", write_counts("c.txt", counts), 6, 15)
    return counts


def test_the_java_programs_ranking_from_the_model_or_a_snapshot(counts):
    _, p_z_given_d = snapshot("model/doc_topic.14")
    expected = cosines(p_z_given_d)
    assert_ranks(rows("similar"), expected[0], document=0, n=100)
    assert_ranks(
        rows("similar", "model/doc_topic.14", "--to", "d9", "--top", 7), expected[9], document=9, n=7
    )
    assert '"d129"' in error("similar", "--to", "d1299")


@pytest.mark.parametrize(("by", "topic_share"), [("topics", 1), ("words", 0), ("both", 0.4)])
def test_every_documents_neighbours(counts, by, topic_share):
    frequencies = (counts > 0).sum(axis=0)
    tf_idf = np.log1p(counts) * np.log1p((130 - frequencies + 0.5) / (frequencies + 0.5))
    _, p_z_given_d = snapshot("model/doc_topic.14")
    expected = topic_share * cosines(p_z_given_d) + (1 - topic_share) * cosines(tf_idf)
    printed = rows("similar", "--all", "--by", by)
    assert [row[0] for row in printed] == [f"d{d}" for d in range(130) for _ in range(10)]
    for d in range(130):
        assert_ranks(printed[10 * d : 10 * d + 10], expected[d], document=d, n=10)
    assert_ranks(rows("similar", "--to", "d5", "--by", by, "--top", 10), expected[5], document=5, n=10)


def test_related_words_and_reasons(counts):
    assert all(int(row[0][1:]) < 25 for row in rows("similar", "--word", "w3", "--top", 5))
    reason = rows("similar", "--explain", "--top", 1)[0][2]
    assert reason.startswith("topic ")
    assert "words: w" in reason


def test_a_folder_of_java_snapshots_is_read_by_the_latest():
    for number, text, modified in ((99, "old\t1.0\nrun\t1.0\n", 1), (8, "tie\t1.0\n", 2), (9, JAVA, 2)):
        os.utime(write(f"model/doc_topic.{number}", text), (modified, modified))
    done = plsa("similar")
    printed = [(name, round(float(score), 4)) for name, score in table(done.stdout)]
    assert printed == [("c d", 1), ("b", 0.7072), ("e", 0.7072)]
    assert '"empty"' in done.stderr
    assert "plsa train" in error("similar", "--by", "words", status=2)


@pytest.fixture(params=[0, 1 << 20], ids=["polars", "numpy"])
def either_parser(request, monkeypatch):
    monkeypatch.setattr(doc_topic_reader, "_LONG_CHUNK", request.param)
    monkeypatch.setattr(doc_topic_reader, "_LONG_NUMBER", 0)


def test_a_snapshot_may_have_a_byte_order_mark_and_blank_lines(either_parser):
    text = "\ufeff" + JAVA.replace("\n", "\r\n\r\n").strip()
    names, vectors = doc_topic_reader.read_doc_topic(write("f", text))
    assert names.tolist() == ["a", "b", "c d", "e"]
    np.testing.assert_allclose(vectors[1], [1, 1.2e-4], rtol=1e-6)


def test_a_bad_line_of_a_snapshot_is_named(either_parser):
    for line in ("f\t0.5", "f\t0.5\t0.1\t0.4", "f\t0.5\tx", "f", "f\t-1\t2", "f\tInfinity\t0"):
        with pytest.raises(PlsaError, match="f:6: "):
            doc_topic_reader.read_doc_topic(write("f", JAVA + line))


def test_a_damaged_snapshot_is_refused_or_read_soundly(either_parser):
    rng = np.random.default_rng(0)
    for _ in range(200):
        text = list(JAVA)
        text[rng.integers(len(text))] = rng.choice(list('\t\n .-eE,x\0"'))
        try:
            names, vectors = doc_topic_reader.read_doc_topic(write("f", "".join(text)))
        except PlsaError:
            continue
        assert len(names) == len(vectors)
        assert np.isfinite(vectors).all()


def test_a_closed_pipe_ends_quietly(counts):
    process = subprocess.Popen([*PLSA, "similar", "--all"], stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    process.stdout.close()
    assert process.stderr.read() == b""
    assert process.wait() == 141


def test_an_output_file_is_whole_or_untouched(counts):
    path = write("out.tsv", "before")
    error("similar", "--to", "nobody", "-o", path)
    assert path.read_text() == "before"
    assert not [name for name in os.listdir() if name.startswith(".")]
    assert "cannot be written" in error("similar", "-o", "no/such/folder.tsv")
    plsa("similar", "-o", path)
    assert path.read_text() == plsa("similar").stdout
