"""Snapshots: their numbers, and writing them while EM goes on."""

import threading
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from plsa_cli.corpus.strings import Strings
from plsa_cli.runtime.threads import Threads
from plsa_cli.store import snapshots
from plsa_cli.store.snapshots import SnapshotWriter, doc_topic_text, topic_word_text
from tests.helpers import likelihoods, planted, plsa, snapshot, write_counts


def test_numbers_are_written_to_eight_digits():
    rng = np.random.default_rng(0)
    powers_of_ten = np.float32(10.0 ** -np.arange(38))
    just_below = np.nextafter(powers_of_ten, 0)
    just_above = np.nextafter(powers_of_ten[1:], 1)
    of_any_size = 10 ** rng.uniform(-37, 0, 20_000)
    numbers = np.concatenate([[0], powers_of_ten, just_below, just_above, of_any_size, rng.random(20_000)])
    numbers = numbers.astype(np.float32)
    text = b"".join(doc_topic_text(Strings.of(["名 a"]), numbers[None, :], Threads(1))).decode()
    name, *fields = text.removesuffix("\n").split("\t")
    assert name == "名 a"
    np.testing.assert_allclose(np.array(fields, float), numbers.astype(float), rtol=6e-8)
    assert all(field[0] != "0" for field in fields[1:])


def test_a_snapshot_holds_the_matrices_as_they_were_when_em_went_on(workspace, monkeypatch):
    em_went_on = threading.Event()

    def text_once_em_went_on(words, p_w_given_z):
        assert em_went_on.wait(60)
        return topic_word_text(words, p_w_given_z)

    monkeypatch.setattr(snapshots, "topic_word_text", text_once_em_went_on)
    corpus = SimpleNamespace(documents=Strings.of(["d"]), words=Strings.of(["w"]))
    matrix = np.array([[0.25, 0.75]], np.float32)
    with SnapshotWriter(Path("staged"), {}, workspace) as writer:
        writer.add(7, corpus, matrix, matrix)
        matrix[:] = 0
        em_went_on.set()
        writer.wait()
    assert list(writer.files) == ["topic_word.7", "doc_topic.7"]
    _names, p_z_given_d = snapshot("staged/doc_topic.7")
    assert p_z_given_d.tolist() == [[0.25, 0.75]]
    assert Path("staged/topic_word.7").read_text() == "w:2.5000000E-01\t\nw:7.5000000E-01\t\n"


@pytest.mark.parametrize("options", [[], ["--beta", 0.9]])
def test_each_printed_likelihood_is_that_of_its_own_snapshot(options):
    write_counts("c.txt", planted())
    printed = likelihoods(plsa("train", "c.txt", 4, 8, *options).stdout)
    assert list(printed) == list(range(8))
    for number in (0, 3, 6):
        ended_there = likelihoods(plsa("train", "c.txt", 4, number + 1, *options).stdout)[number]
        assert printed[number] == pytest.approx(ended_there, rel=1e-7)
