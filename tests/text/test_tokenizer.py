"""How a text is cut into words and their stems."""

import json
import subprocess
import sys
import time

import pytest

from plsa_cli.io.text_options import rules_for, settled
from plsa_cli.options.reading import ReadOptions
from plsa_cli.query.lookup import Lookup
from plsa_cli.text.terms import terms_of
from plsa_cli.text.tokenizer import Tokenizer
from tests.io.helpers import load


def rules_of(language="english", **options):
    """The rules for text that is read with these options."""
    rules = rules_for(ReadOptions(language=language, **options))
    keeps_stop_words = options.get("no_builtin_stopwords", False)
    return settled(rules, rules.languages, keeps_stop_words=keeps_stop_words)


def spellings(text, rules=None, **options):
    """The words of a text, unstemmed and joined by spaces."""
    tokenizer = Tokenizer(rules or rules_of(**options))
    return " ".join(word for _, word in terms_of(tokenizer, text))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("The CAT's dogs don’t run—they're ‘idle’", "cat dogs not run run idle"),
        (
            "ｆｕｌｌ ﬁsh cafe\u0301 soft\u00adware Acme™ snake_case",
            "full fish café software acme snake case",
        ),
        ("Straße l'été ΛΌΓΟΣ Привет हिन्दी", "straße été λόγος привет हिन्दी"),
        ("fish<br />chips &amp; caf&eacute; <a href='x y'>link</a> AT&T&notes", "fish chips café link notes"),
        ("<style>p {color: red}</style><!-- hid -->shown<SCRIPT>if (x<y) go()</SCRIPT>", "shown"),
        (
            "x < y and z > w; p<b and c>d <ann@host.org> vector<int>",
            "x y z w p b c d host.org ann@host.org vector int",
        ),
        ("我们的经济在发展，iPhone手机很贵", "经济 发展 iphone 手机 贵"),
        ("经\n济 经\r\n济 北\n\n京 咖啡café", "经济 经济 北 京 咖啡 café"),
    ],
)
def test_tokenizing(text, expected):
    assert spellings(text) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("C++, c#, F# and .NET (ASP.NET), c.", "c++ c# f# .net asp.net c"),
        (
            "see https://www.Example.org/a?b=c_d, @Pat_Doe or pat.doe@mail.example.de.",
            "see example.org example.org/a?b=c_d @pat_doe mail.example.de pat.doe@mail.example.de",
        ),
        (
            "environ-\nmental inter-\r\n  national pre-\nand post Anglo-\nSaxon",
            "environmental international pre post anglo saxon",
        ),
        ("apples_x000D_\npears \x1b[1mplums\x1b[0m", "apples pears plums"),
        (r"b'caf\xc3\xa9\napples'", "café apples"),
        (r"C:\new\table", "c new table"),
        ("apples\nM" + "9F]O(&)A<B!B87H@<75X" * 3 + "\npears", "apples pears"),
        ("apples dGhpcyBpcy+BhIHRl/c3QgT2YgQmFzZTY0IGRhdGEgaGVyZQ== pears", "apples pears"),
    ],
)
def test_what_is_not_a_word(text, expected):
    assert spellings(text) == expected


def test_the_first_version_of_the_rules_is_kept():
    text = "c++ is not working at ann@host.org, environ-\nmental"
    first_rules = rules_of()._replace(version=1, negations=None)
    assert spellings(text, first_rules) == "c working ann host org environ mental"


def test_stems():
    english_terms = terms_of(Tokenizer(rules_of()), "Connected STRASSE Straße")
    assert english_terms == [("connect", "connected"), ("strass", "strasse"), ("strass", "straße")]
    german_terms = terms_of(Tokenizer(rules_of(stemmer="german")), "Häuser")
    assert german_terms == [("haus", "häuser")]


def test_text_that_is_already_tokenized():
    assert spellings("The New_York 的 经济发展　， C++ 7", tokenized=True) == "New_York 经济发展 C++ 7"


def test_built_in_stop_words_can_be_kept():
    assert spellings("to be 的", no_builtin_stopwords=True) == "to be 的"


def test_a_user_dictionary_stays_with_its_corpus():
    assert spellings("买量子猫粮", user_dict=["量子猫粮"]) == "买 量子猫粮"
    assert "量子猫粮" not in spellings("买量子猫粮")


def test_a_query_of_counts_is_taken_as_typed():
    corpus = load("d The:1 the:1 cat:1")
    counts, unknown = Lookup(corpus).queries(["The  Cats"])
    word_numbers, _ = counts.row(0)
    assert corpus.words.take(word_numbers) == ["The"]
    assert unknown == [["Cats"]]


# Beginnings that a pattern could follow to the end of the text, from each place where they are repeated.
UNFINISHED_MARKUP = ["<", "<a ", '<a b="', "<!--", "<script>", "<a" + " b" * 99, "&#1", "<p\t"]
UNFINISHED_TOKENS = ["a@", "a.", "a.com", "www.", "ab-\n", "M", "\\x", "c+", "a.b@", "-"]


@pytest.mark.parametrize("unit", [*UNFINISHED_MARKUP, *UNFINISHED_TOKENS])
def test_hostile_text_takes_linear_time(unit):
    tokenizer = Tokenizer(rules_of())
    text = unit * (400_000 // len(unit))
    start = time.process_time()
    tokenizer.spaced(text)
    assert time.process_time() - start < 4


QUERY_SCRIPT = """
import json
import sys

from plsa_cli.text.rules import TextRules
from plsa_cli.text.terms import terms_of
from plsa_cli.text.tokenizer import Tokenizer

rules = TextRules(**json.load(sys.stdin))
assert terms_of(Tokenizer(rules), "cafés")
assert not {"polars", "numba", "rjieba", "pycld2", "opencc", "stopwordsiso"} & set(sys.modules)
"""


def test_a_query_imports_nothing_heavy():
    rules_as_json = json.dumps(rules_of()._asdict())
    subprocess.run([sys.executable, "-c", QUERY_SCRIPT], input=rules_as_json, text=True, check=True)
