"""Phrases, and the passages of long documents."""

import random
from collections import Counter

import numpy as np
import pytest

import plsa_cli
from tests.helpers import plsa, rows, snapshot, values, write
from tests.io.helpers import load, pairs, read, refusal

FILLERS = [a + b + "o" for a in "bdfgklmprv" for b in ("ar", "el", "im", "ux")]


def speeches():
    rng = random.Random(0)
    themes = ["health care", "Social Security"]
    return [
        " ".join([*rng.choices(FILLERS, k=20), themes[d % 2], *rng.choices(FILLERS, k=9)]) for d in range(40)
    ]


def test_learned_phrases_are_stored_and_apply_to_queries_and_new_documents():
    plsa_cli.train([*speeches(), "take care, health matters"], topics=2, phrases="auto").save("model")
    model = plsa_cli.load("model")
    assert {word for word in model.words if "_" in word} == {"health_care", "social_security"}
    found = [int(row.name) for row in model.search("Health Care", by="words", top=21)]
    assert sorted(found) == [*range(1, 42, 2)]
    assert len(model.search("security", by="words", top=50)) == 20
    assert not np.allclose(model.infer(["social security"]), model.infer(["unheard"]))


def test_listed_phrases_match_by_stem_and_the_longest_wins():
    write("phrases.txt", "New York\nnew_york_times\n# a comment\nbill of rights\ncredit card\n")
    text = "The New York Times on credit cards. New, York. A Bill of Rights for New York"
    found = read(text, format="text", phrases="phrases.txt")["1"]
    assert found == dict.fromkeys(
        ["new_york_times", "credit_card", "new", "york", "bill_of_rights", "new_york"], 1
    )
    assert "two or more words" in refusal(text, format="text", phrases=str(write("one.txt", "york")))


@pytest.mark.parametrize("seed", range(5))
def test_phrases_are_joined_as_a_plain_scan_would(seed):
    rng, words = random.Random(seed), FILLERS[:4]
    phrases = {tuple(rng.choices(words, k=rng.randint(2, 4))) for _ in range(8)}
    texts = [rng.choices(words, k=rng.randint(1, 30)) for _ in range(30)]
    corpus = load("\n".join(map(" ".join, texts)), format="text", phrases=[*map(" ".join, phrases)])
    for text, (_, found) in zip(texts, pairs(corpus), strict=True):
        expected = Counter()
        while text:
            length = next((n for n in (4, 3, 2) if tuple(text[:n]) in phrases), 1)
            expected["_".join(text[:length])] += 1
            text = text[length:]
        assert found == expected


def test_a_warm_start_keeps_listed_phrases_after_their_file_has_gone():
    plsa("train", write("corpus.txt", "\n".join(speeches())), 2, 5, "--phrases", write("list", "health care"))
    write("list", "").unlink()
    plsa("train", "--warm-start")
    assert "health_care" in plsa_cli.load("model").words


def books(n_chapters):
    """Every book has all four themes alike, so only its chapters can tell them apart."""
    rng = random.Random(1)
    chapters = ([rng.choices(FILLERS[c % 4 :: 4], k=150) for c in range(n_chapters)] for _ in range(6))
    return [" ".join(word for chapter in book for word in chapter) for book in chapters]


def themes_of(model):
    tops = np.argsort(-model.p_w_given_z, axis=1)[:, :10]
    return sorted(len({FILLERS.index(model.words[w]) % 4 for w in top}) for top in tops)


def test_passages_find_the_themes_and_rows_are_still_documents():
    plsa("train", write("books.txt", "\n".join(books(8))), 4, "--passages", 150)
    assert themes_of(plsa_cli.load("model")) == [1] * 4
    names, mixes = snapshot("model/doc_topic.99")
    assert names == list("123456")
    np.testing.assert_allclose(mixes, 0.25, atol=0.01)
    assert len(rows("similar")) == 5
    plsa("train", "--warm-start")
    assert values("info")["read_passages"] == "150"
    assert themes_of(plsa_cli.load("model")) == [1] * 4


def test_auto_uses_passages_only_for_very_long_documents():
    assert themes_of(plsa_cli.train(books(24), topics=4, auto=True)) == [1] * 4
    assert max(themes_of(plsa_cli.train(books(24), topics=4, auto=True, passages=0))) > 1


def test_evaluate_names_the_words_that_lead_many_topics():
    rng = random.Random(2)
    themes = [[f"{word}{end}" for word in FILLERS[:15]] for end in "bdgkm"]
    texts = [" ".join(["government"] * 5 + rng.choices(themes[d % 5], k=25)) for d in range(100)]
    plsa("train", write("corpus.txt", "\n".join(texts)), 5, "--auto")
    assert "many topics: government." in plsa("evaluate").stdout
