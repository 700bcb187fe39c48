"""Seeded random files: what is written is what is read, and damage never gives a traceback."""

import csv
import io
import json
import random
from collections import Counter
from contextlib import suppress

import numpy as np
import pytest

from plsa_cli.errors import PlsaError
from plsa_cli.text.terms import terms_of
from plsa_cli.text.tokenizer import Tokenizer
from tests.io.helpers import load, pairs
from tests.io.test_logs import ROWS, SHOP
from tests.io.test_other_tools import FILES

PIECES = ["a@b.co", "c++", "www.x.org/p", "ab-\ncd", "\\n", "not ", "<a href='m@x'>"]
PIECES += [
    *"aé \n\t,;\"'<>&中国。",
    "running ",
    " the ",
    "<br>",
    "&amp;",
    "internationalisation",
    "\u0301",
    "1",
]
WHOLE = [
    *((file, content) for _, file, _, content in FILES),
    *(("log", ROWS), ("shop.csv", SHOP), ("java", "d 1\ta:1\tb:2\nd2 b:1\n")),
    ("docs", '{"id": 1, "title": "红茶", "text": "tea <b>pot</b>"}\n{"text": "cup"}\n'),
]


@pytest.mark.parametrize("seed", range(8))
def test_a_log_is_its_summed_rows(seed, small_chunks):
    rng = random.Random(seed)
    odd = ["007", 'a"b', "a,b;c", "x\ny", "é中", "1.0"] if seed % 2 else []
    ids = [*map(str, range(9)), "123456789", *odd]
    rows = [(rng.choice(ids), rng.choice(ids), rng.randint(1, 9)) for _ in range(300)]
    csv.writer(text := io.StringIO(), delimiter=",;\t|"[seed // 2]).writerows(
        [("user", "item", "count"), *rows]
    )
    expected = {}
    for user, item, count in rows:
        expected.setdefault(user.replace("\n", " "), Counter())[item.replace("\n", " ")] += count
    assert pairs(load(text.getvalue())) == list(expected.items())


@pytest.mark.parametrize("seed", range(8))
def test_java_entries_are_read_alike_however_simple_their_chunk_is(seed, small_chunks):
    rng = random.Random(seed)
    words = ["a", "é中", "7", "1.5", "x" * 16, "x" * 17, "xx" * 40, "\xa0b"]
    weights = ["1", "12", "007", "2.5", ".125", "3.", "0.1", "123456789012345", "0.00000000000001"]
    odd = [("http://x", "2"), ("a", "1e-3"), ("a", "+4"), ("7", "0.12345678901234567"), ("a:", "1")]
    lines, expected = [], []
    for d in range(200):
        entries = [(word, rng.choice(weights)) for word in rng.sample(words, rng.randint(1, 5))]
        entries = list(dict(entries + [rng.choice(odd)] * (rng.random() < 0.03 * (seed % 2))).items())
        gaps = rng.choices([" ", "\t", "  ", " \t"], k=len(entries))
        lines.append(
            f"d{d}"
            + "".join(f"{gap}{word}:{weight}" for gap, (word, weight) in zip(gaps, entries, strict=True))
        )
        expected.append((f"d{d}", {word: float(str(np.float32(float(weight)))) for word, weight in entries}))
    assert pairs(load("\n".join(lines), format="java", threads=3)) == expected


@pytest.mark.parametrize("seed", range(4))
def test_documents_are_cut_as_queries_are_on_any_threads(seed, small_chunks):
    rng = random.Random(seed)
    texts = ["word " + "".join(rng.choices(PIECES, k=rng.randint(0, 40))) for _ in range(60)]
    csv.writer(table := io.StringIO()).writerows([("id", "text"), *enumerate(texts)])
    corpus = load(table.getvalue(), threads=4)
    stems = dict(zip(corpus.words.tolist(), corpus.stems.tolist(), strict=True))
    for text, (_, words) in zip(texts, pairs(corpus), strict=True):
        expected = Counter(stem for stem, _ in terms_of(Tokenizer(corpus.reading.text_rules), text))
        assert {stems[word]: count for word, count in words.items()} == expected
    other = load("\n".join(json.dumps({"id": i, "text": text}) for i, text in enumerate(texts)), threads=1)
    assert (pairs(other), other.words.tolist()) == (pairs(corpus), corpus.words.tolist())


@pytest.mark.parametrize(("file", "content"), WHOLE, ids=[file for file, _ in WHOLE])
def test_damage_gives_a_corpus_or_a_message(file, content):
    rng = random.Random(file)
    for trial in range(25):
        characters = list(content)
        for _ in range(rng.randint(1, 4)):
            at = rng.randrange(len(characters) + 1)
            characters[at : at + rng.randint(0, 3)] = rng.choice(["", *'\n\t ,:|"{0-9e.\0\x0c\xa0'])
        with suppress(PlsaError):
            corpus = load("".join(characters), file, skip_invalid=trial % 2 == 0)
            assert len(set(corpus.words.tolist())) == len(corpus.words) == corpus.counts.n_words
