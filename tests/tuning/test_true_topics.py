"""Topics of the right sizes, on short texts too, which seed words guide and no few documents own."""

from functools import cache

import numpy as np
import pytest

import plsa_cli
from tests.helpers import error, plsa, values, write, write_counts
from tests.recommend.logs import grouped_log, write_log

SHARES = np.array([0.5, 0.25, 0.15, 0.07, 0.03])
BLOCK = 60


@cache
def uneven(n_documents, length):
    """Topic z has block z of the words, and all share the last block. Also each document's main topic."""
    rng, zipf = np.random.default_rng(0), 1 / np.arange(1, BLOCK + 1)
    topics = np.kron(np.hstack([0.7 * np.eye(5), np.full((5, 1), 0.3)]), zipf / zipf.sum())
    mixes = rng.dirichlet(0.3 * SHARES, n_documents)
    return np.array([rng.multinomial(length, mix @ topics) for mix in mixes]), mixes


def blocks_of(model):
    """The planted topic that each topic has most of."""
    block = np.eye(7)[[int(word.removeprefix("w")) // BLOCK for word in model.words]]
    return (model.p_w_given_z @ block)[:, :5].argmax(axis=1)


@pytest.mark.parametrize(("size", "mixes"), [((3000, 8), "single"), ((800, 80), "sized")])
def test_auto_finds_the_planted_shares_and_places_new_documents(size, mixes):
    counts, planted_mixes = uneven(*size)
    model = plsa_cli.train(counts[200:], 5, auto=True)
    assert dict(model.info())["mixes"] == mixes
    assert sorted(found := blocks_of(model)) == [0, 1, 2, 3, 4]
    assert np.abs(model.p_z - planted_mixes.mean(axis=0)[found]).sum() < 0.12
    assert (
        np.mean(found[model.infer(counts[:200]).argmax(axis=1)] == planted_mixes[:200].argmax(axis=1)) > 0.88
    )
    assert min(row.stability for row in model.topics()) > 0.5
    warm = plsa_cli.train(counts[200:], warm_start=model)
    np.testing.assert_allclose(warm.p_z, model.p_z, atol=0.015)


def test_topics_of_noise_are_called_unstable():
    write_counts("noise.txt", np.random.default_rng(0).multinomial(40, np.full(300, 1 / 300), 600))
    plsa("train", "noise.txt", 4, "--auto")
    measures = values("evaluate")
    assert float(measures["stability"]) < 0.3
    assert int(measures["unstable_topics"]) + int(measures["empty_topics"]) == 4


@pytest.mark.parametrize("size", [(3000, 8), (800, 80)])
@pytest.mark.parametrize("auto", [[], ["--auto"]])
def test_seeds_guide_their_topics_and_do_not_inflate_them(auto, size):
    counts = np.pad(uneven(*size)[0], ((0, 0), (0, 1)))
    counts[[5, 50], -1] = 1
    write(
        "seeds.txt",
        "# themes\nFourth: w180, w181 w182\n\nSecond:\tw60 w61 typo\nRare: w360\nAbsent: nowhere\n",
    )
    done = plsa("train", write_counts("corpus.txt", counts), 7, "--seed-words", "seeds.txt", *auto)
    assert 'of "Second": the topics lack "typo"' in done.stderr
    write("seeds.txt", "").unlink()
    for _ in range(2):
        model = plsa_cli.load("model")
        assert blocks_of(model)[:2].tolist() == [3, 1]
        assert 0.04 < model.p_z[0] < 0.13
        assert model.p_z[2:4].max() < 0.02
        assert model.infer(counts[:100], vocab=[f"w{w}" for w in range(361)])[:, 2:4].mean() < 0.02
        plsa("train", "--warm-start")


def test_seeds_are_cut_as_the_corpus_is():
    texts = ["ripe apples in the orchard", "rockets were launched into orbit", "the cats chased a mouse"] * 10
    model = plsa_cli.train(texts, 3, seed_words={"Pets": "Cat", "Space": ["ROCKET", "launching"]})
    assert model.p_z_given_d[:3].argmax(axis=1).tolist() == [2, 1, 0]


def test_bad_seeds_are_refused():
    corpus = write_counts("corpus.txt", uneven(800, 80)[0][:20])
    assert "line 2" in error("train", corpus, "--seed-words", write("seeds", "A: w1\nw2 w3\n"))
    assert "3 themes" in error(
        "train", corpus, 2, "--seed-words", write("seeds", "A: w1\nB: w2\nC: w3"), status=2
    )


@pytest.mark.parametrize("n_copies", [1, 3000])
def test_a_huge_or_much_repeated_document_gets_one_topic_at_most(n_copies):
    counts = uneven(800, 80)[0]
    odd = np.append(np.zeros(6 * BLOCK), np.full(40, 1 if n_copies > 1 else 20_000))
    rows = np.vstack([np.pad(counts, ((0, 0), (0, 40))), np.tile(odd, (n_copies, 1))])
    model = plsa_cli.train(rows, 6, auto=True)
    is_odd = model.words.astype(int) >= 6 * BLOCK
    [owned] = np.flatnonzero(model.p_w_given_z[:, is_odd].sum(axis=1) > 0.2)
    assert model.p_z[owned] == pytest.approx(0.65 if n_copies > 1 else 0.01, abs=0.03)


def test_a_bot_changes_little_for_the_other_users():
    log = write_log("log.csv", grouped_log(200)).read_text()
    write("bot.csv", log + "".join(f"bot,i{i}\n" for i in range(20_000)))
    model = plsa_cli.train("bot.csv", 3, 20, auto=True)
    assert len(model.words) == 60
    assert len({int(row.words[0][1:]) % 3 for row in model.topics()}) == 3
    rows = [row for row in model.recommend(all=True, top=3) if row.user != "bot"]
    assert np.mean([int(row.user[1:]) % 3 == int(row.item[1:]) % 3 for row in rows]) > 0.97
