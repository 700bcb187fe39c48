"""Which column plays which role, and that following a stop's advice gives the right result."""

import re
import shlex

import pytest

from plsa_cli.io.load import load_like
from plsa_cli.options.reading import ReadOptions
from tests.helpers import write
from tests.io.helpers import load, pairs, read, refusal

A, B, C = (
    "ripe red apples hang there all autumn",
    "two green pears fall down at night",
    "plums go soft in the sun soon",
)
LOG = {"u1": {"A": 2, "B": 1}, "u2": {"A": 1}}
EVENTS = (
    "user,item,event_type,quantity\nu1,A,View,\nu1,B,purchase,3\nu1,B,refund,-1\nu2,A,view,\nu2,,login,\n"
)


def words(*texts):
    return set(read("\n".join(texts), "words.txt", format="text")["1"])


def readings(content, name="corpus.csv", **options):
    """The corpus that each piece of a stop's advice gives."""
    found = []
    for advice in re.findall("pass `(.*?)`", refusal(content, name, **options)):
        parts, given = shlex.split(advice), {}
        for flag, value in zip(parts[::2], parts[1::2], strict=True):
            given.setdefault(flag[2:].replace("-", "_"), []).append(value)
        found.append(read(None, name, **options, **{k: v if v[1:] else v[0] for k, v in given.items()}))
    return found


@pytest.mark.parametrize(
    ("content", "names"),
    [
        (f"id,comment,description\n1,,{A}\n2,,{B}\n", "12"),
        (f"n,flair,remarks\n5,please help me,{A}\n6,please help me,{B}\n", "12"),
        (f"tweet_id,user_id,name,text\n8,0,al,{A}\n9,0,al,{B}\n", "89"),
        (f"customer_id,title,feedback\n7,,{A}\n7,,{B}\n", "12"),
        (f"Key,ISBN,Abstract Note,Session\nk,,{A},\nl,,{B},\n", "kl"),
        (f"Query;fruit;\n-----;;\nTitle;Year;Abstract\n;2020;{A}\n;2021;{B}\n", "12"),
        (f"PT\tTI\tID\tAB\tUT\nJ\t\tFRUIT\t{A}\tx\t\nJ\t\tFRUIT\t{B}\ty\t\n", "xy"),
        (f'ResponseId,Q1\nResponse ID,Tell us\n"{{""ImportId"":""r""}}",x\nr,{A}\ns,{B}\n', "rs"),
        (f",0\n0,{A}\n1,{B}\n", "12"),
    ],
    ids=range(9),
)
def test_the_text_and_the_id_are_judged_by_content_too(content, names):
    found = read(content, "corpus.csv")
    assert {name: set(own) for name, own in found.items()} == dict(
        zip(names, (words(A), words(B)), strict=True)
    )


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
        ("user,item,count,description", [f"u1,A,2,{A}", f"u1,B,1,{B}", f"u2,A,1,{A}"], A),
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
    assert (dict(pairs(corpus)), corpus.labels[0] if corpus.labels else "") == (LOG, label)


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("u1,21-07-2015,A\nu1,22-07-2015,A\nu1,22-07-2015,B\nu2,23-07-2015,A\n", [LOG]),
        (",0,1,2\n0,u1,A,2\n1,u1,B,1\n2,u2,A,1\n", [LOG]),
        (",A,B,C\nu1,2,1,0\nu2,1,0,0\n", [LOG]),
        ('user,items\nu1,"A, B,A"\nu2,A\n', [LOG, {"u1": {"A, B,A": 1}, "u2": {"A": 1}}]),
        ("user,item,plays,clicks\nu1,A,2,1\n", [{"u1": {"A": 2}}, {"u1": {"A": 1}}]),
        (EVENTS, [{"u1": {"A": 1, "B": 20}, "u2": {"A": 1}}, {"u1": {"A": 1, "B": 2}, "u2": {"A": 1}}]),
        ("u,A,view\nu,B,buy\n", [{"u": {"A": 1, "B": 10}}, {"u": {"A": 1, "B": 1}}]),
    ],
    ids=range(7),
)
def test_the_advice_of_each_stop_gives_its_reading(content, expected):
    assert readings(content) == expected


def test_reviews_and_surveys_stop():
    as_text, as_log = readings(f"user_id,asin,title,remarks\nu,A,Nice,{A}\nu,B,Bad,{B}\n")
    assert (set(as_text["1"]), as_log) == (words(A) | {"nice"}, {"u": {"A": 1, "B": 1}})
    assert load(f"user_id,asin,title,text\nu,A,Nice,{A}\n", user_column="user_id").labels is None
    found = readings(f"Liked?,What's wrong?\n{A},{B}\n{C},{A}\n")
    assert [set(corpus["1"]) for corpus in found] == [words(A), words(B), words(f"{A} {B}")]


@pytest.mark.parametrize("padding", ["", ",,"])
def test_baskets(padding):
    lines = ["milk,rye bread,eggs", f"rye bread,eggs{padding}", "tea,milk,eggs,jam", f"milk{padding}"]
    found = readings("\n".join(lines))[0]
    assert (list(found), found["2"]) == (["1", "2", "3", "4"], {"rye bread": 1, "eggs": 1})
    assert readings("0 1 2 3\n1 2\n7 0 1\n", "train.txt")[0] == {
        "0": dict.fromkeys("123", 1),
        "1": {"2": 1},
        "7": {"0": 1, "1": 1},
    }


def test_events(told, workspace):
    late = "user,item,action\n" + "u,A,view\n" * 200_000 + "u,B,refund\n"
    assert '"view" (200,000), "refund" (1)' in refusal(late)
    assert '"refunded" (1)' in refusal("user,item,Financial Status\nu,A,paid\nu,B,refunded\n")
    assert "names none of its types" in refusal(EVENTS, event_weights={"buy": 1})
    trained = load(EVENTS, event_weights={"VIEW": 0.5, "cart": 2})
    assert dict(pairs(trained)) == {"u1": {"A": 0.5}, "u2": {"A": 0.5}}
    assert 'left out 2 rows of types that --event-weights does not list: "purchase", "refund"' in told.text
    assert 'types that no row has: "cart"' in told.text
    later = load_like(
        write("new", "user,item,event_type\nv,A,cart\nv,A,view\n"), ReadOptions(), trained, workspace
    )
    assert pairs(later) == [("v", {"A": 2.5})]


def test_a_column_that_is_named_is_found_under_any_title_and_never_doubted():
    content = "a,b,c\n" * 30 + "who,what,empty\nu,A,\n"
    assert read(content, user_column="who", item_column="what") == {"u": {"A": 1}}
    assert load(f"k,text\n1,{A}\n1,{B}\n", id_column="k").documents.tolist() == ["1", "1"]
