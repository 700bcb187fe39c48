"""Logs of users and items: their layouts, weights, times and catalogues."""

import math
from datetime import UTC, datetime

import numpy as np
import pytest

from plsa_cli.corpus.reading import Reading
from plsa_cli.io.load import read_pairs
from plsa_cli.options.reading import ReadOptions
from tests.helpers import write
from tests.io.files import parquet
from tests.io.helpers import load, load_later, named_cases, pairs, read, refusal

ROWS = "007,10,2.5,1260759144\n7,10,1,1260759145\n007,20,4,1260759146\n"
COUNTS = {"007": {"10": 2.5, "20": 4}, "7": {"10": 1}}
SHOP = """InvoiceNo,StockCode,Description,Quantity,InvoiceDate,UnitPrice,CustomerID
1,85A,,6,2010-12-01 08:26:00,2.55,17.0
2,85A,Red mug,2,2010-12-03 08:26:00,2.55,17.0
3,71,"Lamp, tall",3,2010-12-02 08:26:00,9.95,17.0
C4,71,Broken,-3,2010-12-04 08:26:00,9.95,17.0
5,85A,Red mug,1,2010-12-05 08:26:00,2.55,
C6,90,Tin,-1,2010-12-06 08:26:00,1.25,18.0
"""


def seconds(*date_and_time):
    """The Unix time of a year, month, day and so on in UTC."""
    return datetime(*date_and_time, tzinfo=UTC).timestamp()


@named_cases(
    "content",
    {
        "commas": ROWS,
        "tabs": ROWS.replace(",", "\t"),
        "spaces": ROWS.replace(",", " "),
        "spaces and tabs": ROWS.replace(",", "  \t"),
        "double colons": ROWS.replace(",", "::"),
        "bars": ROWS.replace(",", "|"),
        "commas and spaces": ROWS.replace(",", ", "),
        "trailing tabs": ROWS.replace(",", "\t").replace("\n", "\t\n"),
        "MovieLens": "userId,movieId,rating,timestamp\n" + ROWS,
        "a header with spaces": "user item rating time\n" + ROWS.replace(",", " "),
        "a title and empty rows": 'Sales, March\n\n"User ID","ITEM_ID","Rating","Time"\n,,,\n'
        + ROWS
        + "\n,,,\n",
        "decimal commas": "sep=;\nuser;item;rating;time\n" + ROWS.replace(",", ";").replace(".", ","),
        "columns in another order": "price,count,item,user\n9,2.5,10,007\n9,1,10,7\n9,4,20,007\n",
        "JSON lines": (
            '{"user": "007", "item": 10, "rating": 2.5}\n'
            '{"user": 7, "item": 10, "rating": 1}\n'
            '{"user": "007", "item": "20", "rating": 4}\n'
        ),
    },
)
def test_forms_of_one_log(content):
    corpus = load(content)
    assert corpus.type_name == "log"
    assert pairs(corpus) == list(COUNTS.items())


def test_parquet_with_typed_columns():
    log = parquet(user=[1, None, 2], item=["a", "a", "b"], plays=[3, 1, 2], time=[datetime(2020, 1, 2)] * 3)
    corpus = load(log)
    assert dict(pairs(corpus)) == {"1": {"a": 3}, "2": {"b": 2}}
    assert corpus.times.tolist() == [seconds(2020, 1, 2)] * 2


def test_shop_log(told):
    corpus = load(SHOP)
    assert pairs(corpus) == [("17.0", {"85A": 8, "71": 0}), ("18.0", {"90": 0})]
    assert corpus.n_documents == 1
    assert corpus.n_words == 1
    assert corpus.labels.tolist() == ["Red mug", "Lamp, tall", "Tin"]
    assert corpus.times[:2].tolist() == [seconds(2010, 12, 3, 8, 26), seconds(2010, 12, 4, 8, 26)]
    assert "1 row with no user left out; 2 pairs of net weight zero or less" in told.messages[0]


@pytest.mark.parametrize(
    "content",
    [
        "user,item,price\n1,a,9.5\n",
        "user,item,timestamp\n1,a,5\n",
        "1,a,1260759144\n",
        "1,a,2010-12-01 08:26:00\n",
        "1\ta\t20101201\n",
    ],
)
def test_a_time_or_a_price_is_not_a_weight(content):
    assert read(content) == {"1": {"a": 1}}


@pytest.mark.parametrize(
    "content", ["u1,book\nu2,Big red pen\n", "u1\tbook\nu2\tpen\n", "ann,Big red pen,1\nbob,book,1\n"]
)
def test_a_first_row_of_data_is_no_header(content):
    corpus = load(content, user_column="1", item_column="2")
    assert corpus.n_documents == 2


def test_unusual_names(told):
    content = "wer,was,wieviel\n1,10,3\n2,10,4\n"
    assert "`--user-column wer --item-column was --weight-column wieviel`" in refusal(content)
    assert read(content, user_column="wer", item_column="2") == {"1": {"10": 1}, "2": {"10": 1}}
    assert 'if "wieviel" is a weight, pass --weight-column' in told.text
    assert read(content, user_column="wer", item_column="was", weight_column="wieviel")["2"] == {"10": 4}
    assert read("1,a,view\n", weight_column="none") == {"1": {"a": 1}}


@pytest.mark.parametrize(("weights", "expected"), [("raw", 3), ("log", math.log(4)), ("binary", 1)])
def test_weights_apply_to_the_sum(weights, expected):
    assert read("1,a,5\n1,a,-2\n", weights=weights)["1"]["a"] == pytest.approx(expected)


def test_ratings_may_be_zero_and_the_later_stands():
    assert read("1,a,5\n1,b,0\n2,a,-1\n1,a,2\n", ratings=True) == {"1": {"a": 2, "b": 0}, "2": {"a": -1}}
    assert "--weight-column" in refusal("user,item\n1,a\n", ratings=True)


def test_ids_are_kept_as_written():
    for odd_id in ("01", "+1", "1.0", "-1", "1e0", "99999999999999999999999"):
        log = f"user,item\n1,5\n{odd_id},5\n" + "1,6\n" * 40
        assert list(read(log)) == ["1", odd_id]
    assert read('user,item\n"a\tb",x\x01y\na b,x y\n') == {"a b": {"x y": 2}}


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("user,item,rating\n1,a,1\n\n2,b,n/a\n", 'corpus:4: the weight of "b" is "n/a"'),
        ("1 10 x\n1 11 2\n2 10 3\n", "corpus:1: the weight"),
        ("1,10,x\n1,11,2\n2,10,3\n", "corpus:1: the weight"),
        ("1,10,1\n1,11,2\n2,10\n", "corpus:3: the row has 2 fields"),
        ("user,item,count\n1,a,2\n2,b,\n", 'corpus:3: the entry "b" has no weight'),
        ("user\titem\tcount\n1\ta\t1,200\n", "could be a fraction or 1200"),
        ("user;item;count\n1;5;1.200\n", "could be a fraction or 1200"),
        ("user,item,plays,clicks\n1,a,1,2\n", "pass `--weight-column plays`"),
        ("1,a,red\n2,b,blue\n", "--weight-column none"),
        ("1,2,3,4,5\n", "--user-column"),
    ],
)
def test_refusals(content, expected):
    assert expected in refusal(content)


@pytest.mark.parametrize(
    "written",
    [
        "1293265560",
        "1293265560000",
        "1293265560000000000",
        "20101225082600",
        "40537.35138889",  # Days, as Excel counts them.
        "2010-12-25T08:26:00Z",
        "2010-12-25 09:26:00.000+01:00",
        "2010/12/25 8:26",
        "25.12.2010 08:26",
        "25/12/2010 08:26",
        "12/25/10 8:26 AM",
        "25-Dec-2010 08:26",
        '"December 25, 2010 8:26 am"',
    ],
)
def test_spellings_of_a_time(written):
    corpus = load(f"user,item,date\n1,a,{written}\n")
    assert corpus.times.tolist() == [seconds(2010, 12, 25, 8, 26)]


def test_a_doubtful_time_is_left_out_and_said(told):
    content = "user,item,date\n1,a,01/02/2024\n"
    assert load(content).times is None
    assert "--date-order" in told.text
    assert load(content, date_order="dmy").times.tolist() == [seconds(2024, 2, 1)]

    with_impossible_date = load("user,item,date\n1,a,2024-02-31\n1,b,2024-02-01\n")
    assert np.isnan(with_impossible_date.times).tolist() == [True, False]
    assert "the time of 1 row could not be read" in told.text


@pytest.mark.parametrize(
    "catalogue",
    [
        'movieId,title,genres\n10,"Heat, The",Crime|Drama\n20,"""Al"" Live",Music\n',
        'id\tname\turl\n20\t"Al" Live\tx\n10\tHeat, The\ty\n',
        '10::Heat, The::Crime|Drama\n20::"Al" Live::Music\n',
        'title;item\nHeat, The;10\n"""Al"" Live";20\n',
    ],
)
def test_item_labels(catalogue):
    write("titles", catalogue)
    corpus = load(ROWS + "7,30,1,0\n", item_labels="titles")
    assert corpus.shown_words(np.arange(3)) == ["Heat, The", '"Al" Live', "30"]


def test_later_logs_follow_the_trained_one(workspace):
    trained = load(
        "n,wer,was\n2,u,a\n", user_column="wer", item_column="was", weight_column="n", weights="binary"
    )
    for content in ("was,n,wer\na,7,ann\n", "ann a\n", "user,item\nann,a\n"):
        later = load_later(content, trained, workspace)
        assert pairs(later) == [("ann", {"a": 1})]


@pytest.mark.parametrize("content", ["2,a,x\n1,b,\n2,a,3\n", "item,user\na,2\nb,1\na,2\n", "2 a\n1 b\n2 a"])
def test_pairs_keep_their_order_and_repeats(content):
    write("pairs", content)
    user_item_pairs = []
    for users, items in read_pairs("pairs", ReadOptions(), Reading()):
        user_item_pairs += zip(users, items, strict=True)
    assert user_item_pairs == [("2", "a"), ("1", "b"), ("2", "a")]


def test_a_later_log_with_no_header_has_the_same_numbered_columns(workspace):
    trained = load("a,ann,2\n", user_column="2", item_column="1")
    later = load_later("a,bob,3\n", trained, workspace)
    assert pairs(later) == [("bob", {"a": 3})]
