"""Topics of the right sizes, on short texts too, which seed words guide and no few documents own."""

from functools import cache
from typing import NamedTuple

import numpy as np
import pytest

import plsa_cli
from tests.helpers import error, plsa, values, write, write_counts
from tests.recommend.logs import grouped_log, write_log

# The planted topics' shares of the corpus.
SHARES = np.array([0.5, 0.25, 0.15, 0.07, 0.03])
N_PLANTED = len(SHARES)
# Planted topic z has block z of the words to itself, and all share one more block.
BLOCK = 60
N_WORDS = (N_PLANTED + 1) * BLOCK
# The number of documents, and the words in each.
SHORT_TEXTS = (3000, 8)
LONG_TEXTS = (800, 80)


class Planted(NamedTuple):
    counts: np.ndarray
    p_z_given_d: np.ndarray


@cache
def uneven_corpus(n_documents, length):
    """Documents drawn from topics of very different SHARES. Within a block, words follow Zipf's law."""
    generator = np.random.default_rng(0)
    zipf = 1 / np.arange(1, BLOCK + 1)
    p_block_given_z = np.hstack([0.7 * np.eye(N_PLANTED), np.full((N_PLANTED, 1), 0.3)])
    p_w_given_z = np.kron(p_block_given_z, zipf / zipf.sum())
    p_z_given_d = generator.dirichlet(0.3 * SHARES, n_documents)
    counts = np.array([generator.multinomial(length, shares @ p_w_given_z) for shares in p_z_given_d])
    return Planted(counts, p_z_given_d)


def planted_topics_of(model):
    """For each topic of `model`, the planted topic whose words it has most of."""
    block_of_word = np.array([int(word.removeprefix("w")) // BLOCK for word in model.words])
    is_in_block = block_of_word[:, None] == np.arange(N_PLANTED)
    return (model.p_w_given_z @ is_in_block).argmax(axis=1)


def group_of(name):
    """The planted group of a user or an item of `grouped_log`, such as u17 or i5."""
    return int(name[1:]) % 3


@pytest.mark.parametrize(("size", "model_kind"), [(SHORT_TEXTS, "single"), (LONG_TEXTS, "sized")])
def test_auto_finds_the_planted_shares_and_places_new_documents(size, model_kind):
    counts, true_p_z_given_d = uneven_corpus(*size)
    n_new = 200
    model = plsa_cli.train(counts[n_new:], N_PLANTED, auto=True)
    assert dict(model.info())["mixes"] == model_kind

    planted_topics = planted_topics_of(model)
    assert sorted(planted_topics) == [0, 1, 2, 3, 4]
    true_p_z = true_p_z_given_d.mean(axis=0)
    assert np.abs(model.p_z - true_p_z[planted_topics]).sum() < 0.12
    inferred = planted_topics[model.infer(counts[:n_new]).argmax(axis=1)]
    assert np.mean(inferred == true_p_z_given_d[:n_new].argmax(axis=1)) > 0.88
    assert min(row.stability for row in model.topics()) > 0.5

    warm = plsa_cli.train(counts[n_new:], warm_start=model)
    np.testing.assert_allclose(warm.p_z, model.p_z, atol=0.015)


def test_topics_of_noise_are_called_unstable():
    write_counts("noise.txt", np.random.default_rng(0).multinomial(40, np.full(300, 1 / 300), 600))
    plsa("train", "noise.txt", 4, "--auto")
    measures = values("evaluate")
    assert float(measures["stability"]) < 0.3
    assert int(measures["unstable_topics"]) + int(measures["empty_topics"]) == 4


@pytest.mark.parametrize("size", [SHORT_TEXTS, LONG_TEXTS])
@pytest.mark.parametrize("options", [[], ["--auto"]])
def test_seeds_guide_their_topics_and_do_not_inflate_them(options, size):
    # One more word, w360, is in only two documents.
    counts = np.pad(uneven_corpus(*size).counts, ((0, 0), (0, 1)))
    counts[[5, 50], -1] = 1
    vocabulary = [f"w{word}" for word in range(N_WORDS + 1)]
    seeds = "# themes\nFourth: w180, w181 w182\n\nSecond:\tw60 w61 typo\nRare: w360\nAbsent: nowhere\n"
    seeds_file = write("seeds.txt", seeds)
    training = plsa("train", write_counts("corpus.txt", counts), 7, "--seed-words", "seeds.txt", *options)
    assert 'of "Second": the topics lack "typo"' in training.stderr

    # A warm start keeps the seeds without their file.
    seeds_file.unlink()
    rare_and_absent = [2, 3]
    for _ in range(2):
        model = plsa_cli.load("model")
        assert planted_topics_of(model)[:2].tolist() == [3, 1]
        assert 0.04 < model.p_z[0] < 0.13
        assert model.p_z[rare_and_absent].max() < 0.02
        assert model.infer(counts[:100], vocab=vocabulary)[:, rare_and_absent].mean() < 0.02
        plsa("train", "--warm-start")


def test_seeds_are_cut_as_the_corpus_is():
    texts = ["ripe apples in the orchard", "rockets were launched into orbit", "the cats chased a mouse"] * 10
    model = plsa_cli.train(texts, 3, seed_words={"Pets": "Cat", "Space": ["ROCKET", "launching"]})
    assert model.p_z_given_d[:3].argmax(axis=1).tolist() == [2, 1, 0]


def test_bad_seeds_are_refused():
    corpus = write_counts("corpus.txt", uneven_corpus(*LONG_TEXTS).counts[:20])
    without_name = write("seeds", "A: w1\nw2 w3\n")
    assert "line 2" in error("train", corpus, "--seed-words", without_name)
    too_many = write("seeds", "A: w1\nB: w2\nC: w3")
    assert "3 themes" in error("train", corpus, 2, "--seed-words", too_many, status=2)


@pytest.mark.parametrize(("n_copies", "word_count", "share"), [(1, 20_000, 0.01), (3000, 1, 0.65)])
def test_a_huge_or_much_repeated_document_gets_one_topic_at_most(n_copies, word_count, share):
    n_odd_words = 40
    usual_documents = np.pad(uneven_corpus(*LONG_TEXTS).counts, ((0, 0), (0, n_odd_words)))
    odd_document = np.append(np.zeros(N_WORDS), np.full(n_odd_words, word_count))
    counts = np.vstack([usual_documents, np.tile(odd_document, (n_copies, 1))])
    model = plsa_cli.train(counts, 6, auto=True)
    is_odd_word = model.words.astype(int) >= N_WORDS
    [odd_topic] = np.flatnonzero(model.p_w_given_z[:, is_odd_word].sum(axis=1) > 0.2)
    assert model.p_z[odd_topic] == pytest.approx(share, abs=0.03)


def test_a_bot_changes_little_for_the_other_users():
    log = write_log("log.csv", grouped_log(200)).read_text()
    write("bot.csv", log + "".join(f"bot,i{item}\n" for item in range(20_000)))
    model = plsa_cli.train("bot.csv", 3, 20, auto=True)
    assert len(model.words) == 60
    assert len({group_of(topic.words[0]) for topic in model.topics()}) == 3
    recommended = [row for row in model.recommend(all=True, top=3) if row.user != "bot"]
    assert np.mean([group_of(row.user) == group_of(row.item) for row in recommended]) > 0.97
