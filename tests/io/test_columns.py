"""Which column plays which role, and that following a stop's advice gives the right result."""

import re
import shlex
from collections import defaultdict

import pytest

from tests.io.helpers import load, load_later, named_cases, pairs, read, refusal

APPLES = "ripe red apples hang there all autumn"
PEARS = "two green pears fall down at night"
PLUMS = "plums go soft in the sun soon"
LOG = {"u1": {"A": 2, "B": 1}, "u2": {"A": 1}}
EVENTS = (
    "user,item,event_type,quantity\nu1,A,View,\nu1,B,purchase,3\nu1,B,refund,-1\nu2,A,view,\nu2,,login,\n"
)


def words_of(text):
    return set(read(text, "words.txt", format="text")["1"])


def options_in(advice):
    """The keywords for a piece of advice such as `--user-column who`. A repeated flag gives a list."""
    arguments = shlex.split(advice)
    values_by_option = defaultdict(list)
    for flag, value in zip(arguments[::2], arguments[1::2], strict=True):
        option = flag.removeprefix("--").replace("-", "_")
        values_by_option[option].append(value)
    return {option: values[0] if len(values) == 1 else values for option, values in values_by_option.items()}


def readings(content, name="corpus.csv"):
    """The corpus that each piece of a stop's advice gives."""
    pieces_of_advice = re.findall("pass `(.*?)`", refusal(content, name))
    return [read(None, name, **options_in(advice)) for advice in pieces_of_advice]


@named_cases(
    ("content", "names"),
    {
        "an empty column of comments": (f"id,comment,description\n1,,{APPLES}\n2,,{PEARS}\n", ["1", "2"]),
        "a repeated phrase": (
            f"n,flair,remarks\n5,please help me,{APPLES}\n6,please help me,{PEARS}\n",
            ["1", "2"],
        ),
        "tweets of one user": (f"tweet_id,user_id,name,text\n8,0,al,{APPLES}\n9,0,al,{PEARS}\n", ["8", "9"]),
        "a repeated id": (f"customer_id,title,feedback\n7,,{APPLES}\n7,,{PEARS}\n", ["1", "2"]),
        "Zotero": (f"Key,ISBN,Abstract Note,Session\nk,,{APPLES},\nl,,{PEARS},\n", ["k", "l"]),
        "lines above the header": (
            f"Query;fruit;\n-----;;\nTitle;Year;Abstract\n;2020;{APPLES}\n;2021;{PEARS}\n",
            ["1", "2"],
        ),
        "Web of Science": (
            f"PT\tTI\tID\tAB\tUT\nJ\t\tFRUIT\t{APPLES}\tx\t\nJ\t\tFRUIT\t{PEARS}\ty\t\n",
            ["x", "y"],
        ),
        "Qualtrics": (
            f'ResponseId,Q1\nResponse ID,Tell us\n"{{""ImportId"":""r""}}",x\nr,{APPLES}\ns,{PEARS}\n',
            ["r", "s"],
        ),
        "a pandas series": (f",0\n0,{APPLES}\n1,{PEARS}\n", ["1", "2"]),
    },
)
def test_the_text_and_the_id_are_judged_by_content_too(content, names):
    documents = read(content, "corpus.csv")
    words_by_name = {name: set(weights) for name, weights in documents.items()}
    first, second = names
    assert words_by_name == {first: words_of(APPLES), second: words_of(PEARS)}


@pytest.mark.parametrize(
    ("header", "rows", "label"),
    [
        (
            "Name,Email,Lineitem sku,Lineitem quantity,Lineitem name",
            ["#1,u1,A,2,tea", "#1,u1,B,1,pot", "#2,u2,A,1,tea"],
            "tea",
        ),
        (
            "Order Number,Email (Billing),Item #,SKU,Quantity (- Refund)",
            ["1,u1,1,A,2", "1,u1,2,B,1", "2,u2,1,A,1"],
            "",
        ),
        ("user,item,count,description", [f"u1,A,2,{APPLES}", f"u1,B,1,{PEARS}", f"u2,A,1,{APPLES}"], APPLES),
        ("user,item,name", ["u1,A,x", "u1,A,y", "u1,B,z", "u2,A,w"], ""),
        (
            "user_id,visitor_id,item,type",
            [",u1,A,book", ",u1,A,book", "9,u1,B,film", ",u2,A,book", ",u2,,"],
            "",
        ),
        ("document,term,count", ["u1,A,2", "u1,B,1", "u2,A,1"], ""),
    ],
    ids=range(6),
)
def test_a_shops_exports(header, rows, label):
    corpus = load("\n".join([header, *rows]), "corpus.csv")
    assert dict(pairs(corpus)) == LOG
    first_label = corpus.labels[0] if corpus.labels else ""
    assert first_label == label


@named_cases(
    ("content", "expected"),
    {
        "a date in the middle": (
            "u1,21-07-2015,A\nu1,22-07-2015,A\nu1,22-07-2015,B\nu2,23-07-2015,A\n",
            [LOG],
        ),
        "numbered rows and columns": (",0,1,2\n0,u1,A,2\n1,u1,B,1\n2,u2,A,1\n", [LOG]),
        "a column for each item": (",A,B,C\nu1,2,1,0\nu2,1,0,0\n", [LOG]),
        "a list of items": ('user,items\nu1,"A, B,A"\nu2,A\n', [LOG, {"u1": {"A, B,A": 1}, "u2": {"A": 1}}]),
        "two weights": ("user,item,plays,clicks\nu1,A,2,1\n", [{"u1": {"A": 2}}, {"u1": {"A": 1}}]),
        "events": (
            EVENTS,
            [{"u1": {"A": 1, "B": 20}, "u2": {"A": 1}}, {"u1": {"A": 1, "B": 2}, "u2": {"A": 1}}],
        ),
        "events with no header": ("u,A,view\nu,B,buy\n", [{"u": {"A": 1, "B": 10}}, {"u": {"A": 1, "B": 1}}]),
    },
)
def test_the_advice_of_each_stop_gives_its_reading(content, expected):
    assert readings(content) == expected


def test_reviews_and_surveys_stop():
    as_text, as_log = readings(f"user_id,asin,title,remarks\nu,A,Nice,{APPLES}\nu,B,Bad,{PEARS}\n")
    assert set(as_text["1"]) == words_of(APPLES) | {"nice"}
    assert as_log == {"u": {"A": 1, "B": 1}}
    assert load(f"user_id,asin,title,text\nu,A,Nice,{APPLES}\n", user_column="user_id").labels is None

    survey = f"Liked?,What's wrong?\n{APPLES},{PEARS}\n{PLUMS},{APPLES}\n"
    first_responses = [set(corpus["1"]) for corpus in readings(survey)]
    assert first_responses == [words_of(APPLES), words_of(PEARS), words_of(f"{APPLES} {PEARS}")]


@pytest.mark.parametrize("padding", ["", ",,"])
def test_baskets(padding):
    lines = ["milk,rye bread,eggs", f"rye bread,eggs{padding}", "tea,milk,eggs,jam", f"milk{padding}"]
    baskets = readings("\n".join(lines))[0]
    assert list(baskets) == ["1", "2", "3", "4"]
    assert baskets["2"] == {"rye bread": 1, "eggs": 1}

    items_by_user = readings("0 1 2 3\n1 2\n7 0 1\n", "train.txt")[0]
    assert items_by_user == {"0": {"1": 1, "2": 1, "3": 1}, "1": {"2": 1}, "7": {"0": 1, "1": 1}}


def test_events(told, workspace):
    late_refund = "user,item,action\n" + "u,A,view\n" * 200_000 + "u,B,refund\n"
    assert '"view" (200,000), "refund" (1)' in refusal(late_refund)
    assert '"refunded" (1)' in refusal("user,item,Financial Status\nu,A,paid\nu,B,refunded\n")
    assert "names none of its types" in refusal(EVENTS, event_weights={"buy": 1})

    trained = load(EVENTS, event_weights={"VIEW": 0.5, "cart": 2})
    assert dict(pairs(trained)) == {"u1": {"A": 0.5}, "u2": {"A": 0.5}}
    assert 'left out 2 rows of types that --event-weights does not list: "purchase", "refund"' in told.text
    assert 'types that no row has: "cart"' in told.text

    later = load_later("user,item,event_type\nv,A,cart\nv,A,view\n", trained, workspace)
    assert pairs(later) == [("v", {"A": 2.5})]


def test_a_column_that_is_named_is_found_under_any_title_and_never_doubted():
    content = "a,b,c\n" * 30 + "who,what,empty\nu,A,\n"
    assert read(content, user_column="who", item_column="what") == {"u": {"A": 1}}
    assert load(f"k,text\n1,{APPLES}\n1,{PEARS}\n", id_column="k").documents.tolist() == ["1", "1"]
