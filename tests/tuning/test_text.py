"""`train --auto` on counts: what it gains, what it reports, and what it leaves as the user set it."""

import numpy as np
import pytest

from tests.helpers import exported, planted, plsa, rows, snapshots_in, values, write, write_counts


def main_topics():
    """The strongest topic of each document in the stored model."""
    return exported()["p_z_given_d"].argmax(axis=1)


def test_auto_beats_plain_em_on_held_out_words_and_says_what_it_chose():
    write_counts("all.txt", planted(200, 8, 60, 40))
    plsa("split", "all.txt", "train.txt", "test.txt")
    plsa("train", "train.txt", 16, "-m", "plain")
    plsa("train", "train.txt", 16, "--auto")
    plain = values("evaluate", "--held-out", "test.txt", "-m", "plain")
    auto = values("evaluate", "--held-out", "test.txt", "-m", "model")
    best_baseline = min(float(plain["perplexity"]), float(auto["unigram_perplexity"]))
    assert float(auto["perplexity"]) < 0.7 * best_baseline

    info = values("info")
    assert float(info["beta"]) < 1
    assert int(info["members"]) > 4
    assert "perplexity" in info["auto_beta"]
    assert values("evaluate")["collapsed_topics"] == "0"

    snapshots = snapshots_in("model")
    last_iteration = int(info["iterations"]) - 1
    assert snapshots["doc_topic.99"] == snapshots[f"doc_topic.{last_iteration}"]
    plsa("train", "train.txt", 16, "--auto", "--threads", 1, "-m", "again")
    assert snapshots_in("again") == snapshots


@pytest.mark.parametrize("scale", [1, 0.013, 1000])
def test_auto_is_sound_on_twenty_documents_at_any_scale_of_weight(scale):
    write_counts("c.txt", planted(20, 2) * scale)
    plsa("train", "c.txt", "--auto")
    assert 2 <= int(values("info")["topics"]) <= 10
    # The documents with even numbers have the first one's planted topic.
    similar_to_first = [int(name[1:]) for name, _ in rows("similar", "--top", 9)]
    assert {number % 2 for number in similar_to_first} == {0}


@pytest.mark.parametrize("text", ["a x:1\n", "a x:1 y:2\nb y:1 z:1\n"])
def test_auto_on_almost_nothing(text):
    plsa("train", write("c.txt", text), "--auto")
    np.testing.assert_allclose(exported()["p_z_given_d"].sum(axis=1), 1, rtol=1e-6)


def test_auto_keeps_what_the_user_fixed_and_a_warm_start_keeps_what_it_chose():
    write_counts("c.txt", planted())
    plsa("train", "c.txt", "--auto", "--beta", 0.93, "--word-smoothing", 0.5)
    info_before = values("info")
    topics_before = main_topics()
    assert info_before["beta"] == "0.93"
    assert info_before["word_smoothing"] == "0.5"

    warm_start = plsa("train", "--warm-start")
    assert "perplexity" not in warm_start.stderr
    info_after = values("info")
    for key in ("auto_rule", "member_topics", "topics"):
        assert info_after[key] == info_before[key]
    assert np.mean(main_topics() == topics_before) > 0.5
