"""Phrases, and the passages of long documents."""

import random
from collections import Counter

import numpy as np
import pytest

import plsa_cli
from tests.helpers import plsa, rows, snapshot, values, write
from tests.io.helpers import load, pairs, read, refusal

# Forty made-up words, which are no stop words and have different stems.
FILLERS = [start + middle + "o" for start in "bdfgklmprv" for middle in ("ar", "el", "im", "ux")]
N_THEMES = 4


def speeches():
    """Forty texts of fillers. The odd ones also say "health care", and the even ones "Social Security"."""
    rng = random.Random(0)
    texts = []
    for phrase in ["health care", "Social Security"] * 20:
        before = rng.choices(FILLERS, k=20)
        after = rng.choices(FILLERS, k=9)
        texts.append(" ".join([*before, phrase, *after]))
    return texts


def test_learned_phrases_are_stored_and_apply_to_queries_and_new_documents():
    plsa_cli.train([*speeches(), "take care, health matters"], topics=2, phrases="auto").save("model")
    model = plsa_cli.load("model")
    assert {word for word in model.words if "_" in word} == {"health_care", "social_security"}
    best_matches = [int(row.name) for row in model.search("Health Care", by="words", top=21)]
    assert sorted(best_matches) == list(range(1, 42, 2))
    assert len(model.search("security", by="words", top=50)) == 20
    assert not np.allclose(model.infer(["social security"]), model.infer(["unheard"]))


def test_listed_phrases_match_by_stem_and_the_longest_wins():
    write("phrases.txt", "New York\nnew_york_times\n# a comment\nbill of rights\ncredit card\n")
    text = "The New York Times on credit cards. New, York. A Bill of Rights for New York"
    counts = read(text, format="text", phrases="phrases.txt")["1"]
    terms = ["new_york_times", "credit_card", "new", "york", "bill_of_rights", "new_york"]
    assert counts == dict.fromkeys(terms, 1)
    assert "two or more words" in refusal(text, format="text", phrases=str(write("one.txt", "york")))


def scanned(words, phrases):
    """Count the terms of `words` from left to right, taking the longest phrase wherever one starts."""
    counts = Counter()
    while words:
        lengths = [len(phrase) for phrase in phrases if tuple(words[: len(phrase)]) == phrase]
        length = max(lengths, default=1)
        counts["_".join(words[:length])] += 1
        words = words[length:]
    return counts


@pytest.mark.parametrize("seed", range(5))
def test_phrases_are_joined_as_a_plain_scan_would(seed):
    rng = random.Random(seed)
    # With so few words, phrases often overlap.
    vocabulary = FILLERS[:4]
    phrases = {tuple(rng.choices(vocabulary, k=rng.randint(2, 4))) for _ in range(8)}
    texts = [rng.choices(vocabulary, k=rng.randint(1, 30)) for _ in range(30)]
    lines = [" ".join(words) for words in texts]
    corpus = load("\n".join(lines), format="text", phrases=[" ".join(phrase) for phrase in phrases])
    for words, (_, counts) in zip(texts, pairs(corpus), strict=True):
        assert counts == scanned(words, phrases)


def test_a_warm_start_keeps_listed_phrases_after_their_file_has_gone():
    phrase_list = write("list", "health care")
    plsa("train", write("corpus.txt", "\n".join(speeches())), 2, 5, "--phrases", phrase_list)
    phrase_list.unlink()
    plsa("train", "--warm-start")
    assert "health_care" in plsa_cli.load("model").words


def books(n_chapters):
    """Six books whose chapters take the themes in turn, so that only chapters can tell the themes apart.

    Filler i belongs to theme i % N_THEMES.
    """
    rng = random.Random(1)
    texts = []
    for _ in range(6):
        words = []
        for chapter in range(n_chapters):
            theme = chapter % N_THEMES
            words += rng.choices(FILLERS[theme::N_THEMES], k=150)
        texts.append(" ".join(words))
    return texts


def themes_per_topic(model):
    """For each topic, how many of the books' themes its top ten words come from."""
    theme_of_word = np.array([FILLERS.index(word) % N_THEMES for word in model.words])
    top_words = np.argsort(-model.p_w_given_z, axis=1)[:, :10]
    return [len(set(themes)) for themes in theme_of_word[top_words]]


def test_passages_find_the_themes_and_rows_are_still_documents():
    plsa("train", write("books.txt", "\n".join(books(8))), 4, "--passages", 150)
    assert themes_per_topic(plsa_cli.load("model")) == [1] * N_THEMES
    names, p_z_given_d = snapshot("model/doc_topic.99")
    assert names == list("123456")
    np.testing.assert_allclose(p_z_given_d, 0.25, atol=0.01)
    assert len(rows("similar")) == 5
    plsa("train", "--warm-start")
    assert values("info")["read_passages"] == "150"
    assert themes_per_topic(plsa_cli.load("model")) == [1] * N_THEMES


def test_auto_uses_passages_only_for_very_long_documents():
    assert themes_per_topic(plsa_cli.train(books(24), topics=4, auto=True)) == [1] * N_THEMES
    assert max(themes_per_topic(plsa_cli.train(books(24), topics=4, auto=True, passages=0))) > 1


def test_evaluate_names_the_words_that_lead_many_topics():
    rng = random.Random(2)
    themes = [[word + ending for word in FILLERS[:15]] for ending in "bdgkm"]
    texts = ["government " * 5 + " ".join(rng.choices(theme, k=25)) for theme in themes * 20]
    plsa("train", write("corpus.txt", "\n".join(texts)), 5, "--auto")
    assert "many topics: government." in plsa("evaluate").stdout
