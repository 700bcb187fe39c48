"""Seeded random files: what is written is what is read, and damage never gives a traceback."""

import json
import random
from collections import Counter, defaultdict
from contextlib import suppress

import numpy as np
import pytest

from plsa_cli.errors import PlsaError
from plsa_cli.text.terms import terms_of
from plsa_cli.text.tokenizer import Tokenizer
from tests.io.files import csv_text
from tests.io.helpers import as_written, load, pairs
from tests.io.test_logs import ROWS, SHOP
from tests.io.test_other_tools import FILES

TEXT_PIECES = [
    "a@b.co",
    "c++",
    "www.x.org/p",
    "ab-\ncd",
    "\\n",
    "not ",
    "<a href='m@x'>",
    *"aé \n\t,;\"'<>&中国。",
    "running ",
    " the ",
    "<br>",
    "&amp;",
    "internationalisation",
    "\u0301",
    "1",
]
JAVA_WORDS = ["a", "é中", "7", "1.5", "x" * 16, "x" * 17, "xx" * 40, "\xa0b"]
JAVA_WEIGHTS = ["1", "12", "007", "2.5", ".125", "3.", "0.1", "123456789012345", "0.00000000000001"]
# Valid entries that are not simple: the word has a colon, or the weight is not a short, plain decimal.
ODD_JAVA_ENTRIES = [("http://x", "2"), ("a", "1e-3"), ("a", "+4"), ("7", "0.12345678901234567"), ("a:", "1")]
# The name and the content of a valid file in each format.
UNDAMAGED_FILES = [
    *((file, content) for _, file, _, content in FILES),
    ("log", ROWS),
    ("shop.csv", SHOP),
    ("java", "d 1\ta:1\tb:2\nd2 b:1\n"),
    ("docs", '{"id": 1, "title": "红茶", "text": "tea <b>pot</b>"}\n{"text": "cup"}\n'),
]


@pytest.mark.parametrize(("seed", "delimiter"), list(enumerate(",,;;\t\t||")))
def test_a_log_is_its_summed_rows(seed, delimiter, small_chunks):
    rng = random.Random(seed)
    ids = [*map(str, range(9)), "123456789"]
    if seed % 2:
        ids += ["007", 'a"b', "a,b;c", "x\ny", "é中", "1.0"]
    rows = [(rng.choice(ids), rng.choice(ids), rng.randint(1, 9)) for _ in range(300)]
    log = csv_text([("user", "item", "count"), *rows], delimiter=delimiter)
    expected = defaultdict(Counter)
    for user, item, count in rows:
        user_name = user.replace("\n", " ")
        item_name = item.replace("\n", " ")
        expected[user_name][item_name] += count
    assert pairs(load(log)) == list(expected.items())


def random_java_entries(rng, odd_share):
    """Weights by word, as text. With the probability `odd_share`, one of the entries is an odd one."""
    words = rng.sample(JAVA_WORDS, rng.randint(1, 5))
    entries = {word: rng.choice(JAVA_WEIGHTS) for word in words}
    odd_word, odd_weight = rng.choice(ODD_JAVA_ENTRIES)
    if rng.random() < odd_share:
        entries[odd_word] = odd_weight
    return entries


@pytest.mark.parametrize("seed", range(8))
def test_java_entries_are_read_alike_however_simple_their_chunk_is(seed, small_chunks):
    rng = random.Random(seed)
    odd_share = 0.03 if seed % 2 else 0
    lines = []
    expected = []
    for d in range(200):
        entries = random_java_entries(rng, odd_share)
        gaps = rng.choices([" ", "\t", "  ", " \t"], k=len(entries))
        fields = [f"{gap}{word}:{weight}" for gap, (word, weight) in zip(gaps, entries.items(), strict=True)]
        lines.append(f"d{d}" + "".join(fields))
        stored_weights = {word: as_written(np.float32(float(weight))) for word, weight in entries.items()}
        expected.append((f"d{d}", stored_weights))
    corpus = load("\n".join(lines), format="java", threads=3)
    assert pairs(corpus) == expected


@pytest.mark.parametrize("seed", range(4))
def test_documents_are_cut_as_queries_are_on_any_threads(seed, small_chunks):
    rng = random.Random(seed)
    texts = ["word " + "".join(rng.choices(TEXT_PIECES, k=rng.randint(0, 40))) for _ in range(60)]
    corpus = load(csv_text([("id", "text"), *enumerate(texts)]), threads=4)
    stem_by_word = dict(zip(corpus.words.tolist(), corpus.stems.tolist(), strict=True))
    for text, (_, count_by_word) in zip(texts, pairs(corpus), strict=True):
        query_terms = terms_of(Tokenizer(corpus.reading.text_rules), text)
        expected = Counter(stem for stem, _ in query_terms)
        assert {stem_by_word[word]: count for word, count in count_by_word.items()} == expected

    records = [json.dumps({"id": i, "text": text}) for i, text in enumerate(texts)]
    on_one_thread = load("\n".join(records), threads=1)
    assert pairs(on_one_thread) == pairs(corpus)
    assert on_one_thread.words.tolist() == corpus.words.tolist()


def damaged(content, rng):
    """The text with a few short stretches removed, or replaced by characters that matter to a reader."""
    characters = list(content)
    for _ in range(rng.randint(1, 4)):
        start = rng.randrange(len(characters) + 1)
        replacement = rng.choice(["", *'\n\t ,:|"{0-9e.\0\x0c\xa0'])
        stop = start + rng.randint(0, 3)
        characters[start:stop] = replacement
    return "".join(characters)


@pytest.mark.parametrize(("file", "content"), UNDAMAGED_FILES, ids=[file for file, _ in UNDAMAGED_FILES])
def test_damage_gives_a_corpus_or_a_message(file, content):
    rng = random.Random(file)
    for trial in range(25):
        with suppress(PlsaError):
            corpus = load(damaged(content, rng), file, skip_invalid=trial % 2 == 0)
            distinct_words = set(corpus.words.tolist())
            assert len(distinct_words) == len(corpus.words) == corpus.counts.n_words
