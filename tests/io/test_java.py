"""The Java tool's formats: a line of `word:weight` entries for each document, or a file for each."""

import bz2
import gzip
import lzma

import pytest

from plsa_cli.runtime import reading
from tests.io.helpers import load, named_cases, pairs, read, refusal

CLEAN = "d1\ta:1\tb:2.5\nd2\tb:1\n"
COUNTS = {"d1": {"a": 1, "b": 2.5}, "d2": {"b": 1}}


@named_cases(
    "content",
    {
        "tabs": CLEAN,
        "spaces": CLEAN.replace("\t", "  "),
        "stray space, an exponent and a sign": " d1 a:1\tb:25E-1 \n\n \t\nd2 \t b:+1",
        "a byte order mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
        "carriage returns": CLEAN.replace("\n", "\r"),
        "null bytes": CLEAN.replace("\t", "\0"),
        "a repeated word and a zero": "d1 b:2 a:1 b:.5 c:0\nd2 b:1\n",
        "gzip": gzip.compress(CLEAN.encode()),
        "bzip2": bz2.compress(CLEAN.encode()),
        "xz": lzma.compress(CLEAN.encode()),
    },
)
def test_spellings_of_one_corpus(content):
    assert read(content) == COUNTS


@pytest.mark.parametrize("name", ["corpus.csv", "corpus.tsv", "corpus.jsonl", "corpus.txt"])
def test_is_known_whatever_it_is_called(name):
    assert read(CLEAN, name) == COUNTS


def test_names_with_spaces_and_words_with_colons():
    assert read("My first doc\thttp://a.b:80/c:2\nd2 x:1\ty:1\nNo words\t\n") == {
        "My first doc": {"http://a.b:80/c": 2},
        "d2": {"x": 1, "y": 1},
    }


def test_repeated_and_empty_documents_are_named(told):
    assert pairs(load("a x:1\nempty\na y:1\n")) == [("a", {"x": 1}), ("a", {"y": 1})]
    assert 'skipped 1 document with no words: "empty"' in told.text
    assert '--to means the first: "a"' in told.text


@pytest.mark.parametrize(
    ("content", "line", "cause"),
    [
        ("d1 a:1 b\n", 1, '"b" has no weight'),
        ("d1 a b c\nd2 a:1\n", 1, '"a" has no weight'),
        ("This line is plainly a sentence, and no entry.\nd2 a:1 b:1\n", 1, "has no weight"),
        ("1 10:1 20\n2 10:2 30:1\n", 1, '"20" has no weight'),
        ("d1\ta:1\nd2\tb\nd3\tc\n", 2, '"b" has no weight'),
        ("d1 a:one\n", 1, '"one"'),
        ("d1 a:1\n\nd2 a:\n", 3, "has no weight"),
        ("d1 a:1\nd2 a:1 :4\n", 2, "has no word"),
        ("d1 a:1\nd2 a:NaN\n", 2, "finite"),
        ("d1 a:1\nd2 a:Infinity\n", 2, "finite"),
        ("d1 a:1\nd2 a:-1\n", 2, "not negative"),
        ("d1 a:1\nd2 a:1e99\n", 2, "1e+35"),
        ("d1 a:1\nd2 " + "w" * 70_000 + ":1\n", 2, "longer than 65,536 bytes"),
    ],
    ids=range(13),
)
def test_a_broken_line_is_an_error(content, line, cause):
    message = refusal(content)
    assert message.startswith(f"corpus:{line}: ")
    assert cause in message
    assert "--skip-invalid" in message


def test_skip_invalid_drops_and_counts(told):
    assert read("d1 a:1 x b:2.5 y:-1\nd2 b:1 z:nan\n", skip_invalid=True) == COUNTS
    assert "left out 3 invalid entries" in told.text


def test_line_numbers_run_across_chunks(small_chunks):
    assert refusal("d a:1 b:2\n" * 500 + "d a:x\n").startswith("corpus:501: ")


def test_bad_files():
    assert "cannot be read" in refusal(None, "missing")
    assert "empty" in refusal("\n \n")
    compressed = gzip.compress(CLEAN.encode() * 50)
    assert "truncated" in refusal(compressed[:-12])
    assert refusal(b"d1 a:1\nd2 caf\xe9:1\n").startswith("corpus:2: the bytes are not UTF-8")
    assert read("d1 café:1".encode("utf-16"), encoding="utf-16") == {"d1": {"café": 1}}


def test_an_endless_line_is_refused(monkeypatch, small_chunks):
    monkeypatch.setattr(reading, "MAX_LINE_CHARACTERS", 1000)
    assert refusal("d1 a:1\n" + "x" * 5000).startswith("corpus:2: the line is longer than 1,000")


def test_folder():
    folder = {
        "d2": gzip.compress(b"b\t1"),
        "d1": "\ufeffa 1\r\n\r\nb  2\r\n b .5 \r\n",
        ".hidden": b"\xff",
        ".git/config": "not a corpus",
        "empty": "",
    }
    assert pairs(load(folder)) == list(COUNTS.items())


def test_a_broken_line_in_a_folder():
    assert refusal({"d1": "a 1\n\nb\n"}).startswith('corpus/d1:3: the entry "b" has no weight')


def test_only_spaces_and_tabs_end_a_word():
    assert read("u1\tBig\xa0red\u3000mug:1\n") == {"u1": {"Big\xa0red\u3000mug": 1}}
