import numpy as np
import pytest

from tests.helpers import exported, planted, plsa, rows, snapshots_in, values, write, write_counts


def test_auto_beats_plain_em_on_held_out_words_and_says_what_it_chose():
    write_counts("all.txt", planted(200, 8, 60, 40))
    plsa("split", "all.txt", "train.txt", "test.txt")
    plsa("train", "train.txt", 16, "-m", "plain")
    plsa("train", "train.txt", 16, "--auto")
    plain, auto = (values("evaluate", "--held-out", "test.txt", "-m", m) for m in ("plain", "model"))
    assert float(auto["perplexity"]) < 0.7 * min(
        float(plain["perplexity"]), float(auto["unigram_perplexity"])
    )
    info = values("info")
    assert float(info["beta"]) < 1
    assert int(info["members"]) > 4
    assert "perplexity" in info["auto_beta"]
    assert values("evaluate")["collapsed_topics"] == "0"
    written = snapshots_in("model")
    assert written["doc_topic.99"] == written[f"doc_topic.{int(info['iterations']) - 1}"]
    plsa("train", "train.txt", 16, "--auto", "--threads", 1, "-m", "again")
    assert snapshots_in("again") == written


@pytest.mark.parametrize("scale", [1, 0.013, 1000])
def test_auto_is_sound_on_twenty_documents_at_any_scale_of_weight(scale):
    write_counts("c.txt", planted(20, 2) * scale)
    plsa("train", "c.txt", "--auto")
    assert 2 <= int(values("info")["topics"]) <= 10
    assert {int(name[1:]) % 2 for name, _ in rows("similar", "--top", 9)} == {0}


@pytest.mark.parametrize("text", ["a x:1\n", "a x:1 y:2\nb y:1 z:1\n"])
def test_auto_on_almost_nothing(text):
    plsa("train", write("c.txt", text), "--auto")
    np.testing.assert_allclose(exported()["p_z_given_d"].sum(axis=1), 1, rtol=1e-6)


def test_auto_keeps_what_the_user_fixed_and_a_warm_start_keeps_what_it_chose():
    write_counts("c.txt", planted())
    plsa("train", "c.txt", "--auto", "--beta", 0.93, "--word-smoothing", 0.5)
    before, topics = values("info"), exported()["p_z_given_d"].argmax(axis=1)
    assert (before["beta"], before["word_smoothing"]) == ("0.93", "0.5")
    assert "perplexity" not in plsa("train", "--warm-start").stderr
    after = values("info")
    assert all(after[key] == before[key] for key in ("auto_rule", "member_topics", "topics"))
    assert np.mean(exported()["p_z_given_d"].argmax(axis=1) == topics) > 0.5
