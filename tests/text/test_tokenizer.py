import json
import subprocess
import sys
import time

import pytest

from plsa_cli.io.documents import for_text
from plsa_cli.options import ReadOptions
from plsa_cli.query.lookup import Lookup
from plsa_cli.text.tokenizer import Tokenizer, without_markup
from tests.io.helpers import load


def spellings(text, **options):
    return " ".join(word for _, word in Tokenizer(for_text(ReadOptions(**options))).terms(text))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("The CAT's dogs don’t run—they're ‘idle’", "cat dogs run idle"),
        (
            "ｆｕｌｌ ﬁsh cafe\u0301 soft\u00adware Acme™ snake_case",
            "full fish café software acme snake case",
        ),
        ("Straße l'été ΛΌΓΟΣ Привет हिन्दी", "straße été λόγος привет हिन्दी"),
        ("fish<br />chips &amp; caf&eacute; <a href='x y'>link</a> AT&T&notes", "fish chips café link notes"),
        ("<style>p {color: red}</style><!-- hid -->shown<SCRIPT>if (x<y) go()</SCRIPT>", "shown"),
        (
            "x < y and z > w; p<b and c>d <ann@host.org> vector<int>",
            "x y z w p b c d ann host org vector int",
        ),
        ("我们的经济在发展，iPhone手机很贵", "经济 发展 iphone 手机 贵"),
        ("经\n济 经\r\n济 北\n\n京 咖啡café", "经济 经济 北 京 咖啡 café"),
    ],
)
def test_tokenizing(text, expected):
    assert spellings(text) == expected


def test_stems():
    reading = for_text(ReadOptions())
    assert Tokenizer(reading).terms("Connected STRASSE Straße") == [
        ("connect", "connected"),
        ("strass", "strasse"),
        ("strass", "straße"),
    ]
    assert Tokenizer(reading._replace(stemmer="german")).terms("Häuser") == [("haus", "häuser")]


def test_text_that_is_already_tokenized():
    assert spellings("The New_York 的 经济发展　， C++ 7", tokenized=True) == "New_York 经济发展 C++ 7"


def test_built_in_stop_words_can_be_kept():
    assert spellings("to be 的", no_builtin_stopwords=True) == "to be 的"


def test_a_user_dictionary_stays_with_its_corpus():
    assert spellings("买量子猫粮", user_words=["量子猫粮"]) == "买 量子猫粮"
    assert "量子猫粮" not in spellings("买量子猫粮")


def test_a_query_of_counts_is_taken_as_typed():
    corpus = load("d The:1 the:1 cat:1")
    counts, unknown = Lookup(corpus).queries(["The  Cats"])
    assert (corpus.words.take(counts.row(0)[0]), unknown) == (["The"], [["Cats"]])


@pytest.mark.parametrize("unit", ["<", "<a ", '<a b="', "<!--", "<script>", "<a" + " b" * 99, "&#1", "<p\t"])
def test_hostile_markup_takes_linear_time(unit):
    start = time.process_time()
    without_markup(unit * (400_000 // len(unit)))
    assert time.process_time() - start < 2


def test_a_query_imports_nothing_heavy():
    script = (
        "import json, sys; from plsa_cli.options import ReadOptions;"
        "from plsa_cli.text.tokenizer import Tokenizer;"
        "assert Tokenizer(ReadOptions(**json.load(sys.stdin))).terms('cafés');"
        "assert not {'numpy', 'polars', 'numba', 'rjieba'} & set(sys.modules)"
    )
    reading = json.dumps(for_text(ReadOptions()).given())
    subprocess.run([sys.executable, "-c", script], input=reading, text=True, check=True)
