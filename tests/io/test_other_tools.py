"""The formats of other tools: UCI, Matrix Market, LDA-C, SVMlight, Vowpal Wabbit and MALLET."""

import gzip

import pytest

from tests.helpers import write
from tests.io.helpers import load, load_later, pairs, read, refusal

VOCABULARY = "apple\npear\nfig\n"
COUNTS = {"1": {"apple": 2, "fig": 1}, "3": {"pear": 4}}
UCI = "3\n3\n3\n1 3 1\n1 1 2\n3 2 4\n"
MM = "%%MatrixMarket matrix coordinate real general\n% note\n3 3 3  \n1 1 2e0\n3 2 4\n1 3 1\n"
# The format, a file's name, its vocabulary's name, and `COUNTS` in that format.
FILES = [
    ("uci", "docword.x.txt", "vocab.x.txt", UCI),
    ("mm", "x.mtx", "x.vocab", MM),
    ("lda-c", "x.blei", "x.blei.vocab", "2 0:2 2:1\n0\n1 1:4\n"),
    ("svmlight", "x.svmlight", "vocab.x.txt", "# note\n+1 qid:7 1:2 3:1 # more\n-1\n1,2 2:4\n"),
    ("svmlight", "x.libsvm", "x.vocab", "0 0:2 2:1\n0\n 1:4\n"),
    ("vw", "x.vw", "unused", "1 |@default_class apple:2 fig\n2 |\n0 1.0 '3 | pear:3 pear\n"),
]


@pytest.mark.parametrize(("format_name", "file", "vocab", "content"), FILES)
def test_every_format_gives_the_same_counts(format_name, file, vocab, content):
    write(vocab, VOCABULARY)
    assert read(gzip.compress(content.encode()), file + ".gz") == COUNTS
    assert read(content, "elsewhere/data", format=format_name, vocab=vocab) == COUNTS


def test_content_and_a_vocabulary_tell_the_format(told):
    write("words", VOCABULARY)
    for content in (UCI, MM, "2 0:2 2:1\n0\n1 1:4\n", "0 1:2 3:1\n0\n0 2:4\n"):
        assert read(content, vocab="words") == COUNTS
    assert read("2 0:2 2:1\n1 1:4\n") == {"2": {"0": 2, "2": 1}, "1": {"1": 4}}
    assert "--format lda-c" in told.text


def test_without_a_vocabulary_words_are_numbers(told):
    assert read(UCI) == {"1": {"1": 2, "3": 1}, "3": {"2": 4}}
    assert "--vocab" in told.text


def test_vowpal_namespaces():
    content = "d1 hi world:2 |author al:3\nd2 |author:2 hi |@default_class hi:5\n1 tag|x hi\n"
    assert read(content) == {
        "d1": {"hi": 1, "world": 2, "author^al": 3},
        "d2": {"author^hi": 2, "hi": 5},
        "tag": {"x^hi": 1},
    }


def test_a_short_file_is_truncated_unless_skipping(told):
    declares_too_many = UCI.replace("3\n1 3", "4\n1 3")
    assert "corpus:3: the header declares 4 entries, and the file has 3" in refusal(declares_too_many)
    assert len(read(declares_too_many, skip_invalid=True)) == 2

    declares_too_few = UCI.replace("3\n1 3", "2\n1 3")
    assert len(read(declares_too_few)) == 2
    assert "declares 2 entries" in told.text


@pytest.mark.parametrize(
    ("file", "content", "expected"),
    [
        ("x.uci", UCI.replace("3 2 4", "3 0 4"), "x.uci:6: the word is not one from 1 to 3"),
        ("x.uci", UCI.replace("3 2 4", "4 2 4"), "x.uci:6: the document"),
        ("x.uci", UCI.replace("3 2 4", "3 2"), "x.uci:6: the line does not have 3 fields"),
        ("x.uci", "3 3 3\n1 1 1\n", "x.uci:1: expected a header"),
        ("x.mm", MM.replace("general", "hermitian"), "x.mm:1: expected a header"),
        ("x.mm", MM.replace("3 3 3", "3 9 3"), "documents as rows"),
        ("x.ldac", "1 0:1\n3 0:1 1:1\n", 'x.ldac:2: the line begins with "3"'),
        ("x.ldac", "1 3:1\n", "expected one from 0 to 2"),
        ("x.svmlight", "0 1:1\n0 2:-1\n", "x.svmlight:2: the weight"),
        ("x.vw", "d | a:1\nd | a:1.2.3\n", "x.vw:2: the weight"),
    ],
)
def test_refusals(file, content, expected):
    write("x.vocab", VOCABULARY)
    assert expected in refusal(content, file)


def test_later_input_has_the_same_vocabulary_and_base(workspace):
    write("x.vocab", VOCABULARY)
    trained = load("0 0:2 2:1\n", "x.svmlight")
    later = load_later("0 1:4\n", trained, workspace, name="new/y.svmlight")
    assert pairs(later) == [("1", {"pear": 4})]


@pytest.mark.parametrize(
    ("file", "content", "expected"),
    [
        ("x.svmlight", "# Column indices are zero-based\n0 qid:-1 1:2\n", {"1": {"pear": 2}}),
        (
            "x.mtx",
            MM.replace("real general", "unsigned-integer symmetric").replace("1 3 1", "3 1 1"),
            {"1": {"apple": 2, "fig": 1}, "2": {"fig": 4}, "3": {"apple": 1, "pear": 4}},
        ),
        ("x.vw", "1 | city:paris a:2\n0 | b\n", {"1": {"city:paris": 1, "a": 2}, "2": {"b": 1}}),
        ("x.vw", "1:0.5 2:1.5 | a\n", {"1": {"a": 1}}),
        ("x.vw", "1001 |@default_class a\n2002 |@default_class b\n", {"1001": {"a": 1}, "2002": {"b": 1}}),
    ],
)
def test_what_these_tools_really_write(file, content, expected):
    write("x.vocab", VOCABULARY)
    assert read(content, file) == expected


def test_a_matrix_is_in_row_order_and_its_empty_rows_are_counted(told):
    last_row_first = MM.replace("1 1 2e0\n3 2 4", "3 2 4\n1 1 2e0")
    assert list(read(last_row_first)) == ["1", "3"]
    assert 'skipped 1 document with no words: "2"' in told.text


def test_mallets_name_and_label_end_at_spaces_too():
    assert read("doc1 sports goal keeper\n", format="mallet") == {"doc1": {"goal": 1, "keeper": 1}}
