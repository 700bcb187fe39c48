"""The other lists of `recommend`, and the rules on what may be in a list."""

import json

import pytest

import plsa_cli
from tests.helpers import SAMPLES, error, plsa, rows, write
from tests.recommend.logs import records


@pytest.fixture
def shop(auto_shop):
    """The options that name the shop's model."""
    return "-m", auto_shop / "model"


def test_all_items_gives_what_is_bought_together(shop):
    pairs = [(item, related) for item, related, _ in rows("recommend", "--all-items", "--top", 3, *shop)]
    assert {item for item, _ in pairs} == {row[1] for row in records(SAMPLES / "shop.csv")}
    assert all(item != related for item, related in pairs)
    # The first two letters of an id are its department.
    assert sum(item[:2] == related[:2] for item, related in pairs) > 0.8 * len(pairs)
    basket = rows("recommend", "--basket", "CF-01", "--top", 3, *shop)
    assert [item for item, _ in basket] == [related for item, related in pairs if item == "CF-01"]


@pytest.mark.parametrize("options", [{"auto": True, "iterations": 10}, {"topics": 2}])
def test_an_audience_leads_with_the_keen_and_lacks_those_who_only_returned(options):
    lines = [f"u{u},{'ab'[u % 2]}{i},1" for u in range(60) for i in range(8) if (u // 2 + i) % 3]
    lines += [*(f"keen,a{i},1" for i in range(1, 8)), "casual,a1,1", "returner,a1,-1"]
    model = plsa_cli.train(write("log.csv", "user,item,quantity\n" + "\n".join(lines)), **options)
    users = [row.user for row in model.recommend(audience="a0", top=100)]
    assert users[0] == "keen"
    assert users.index("casual") < users.index("u1")
    assert not {"returner", "u2"} & set(users)
    assert "u2" in [row.user for row in model.recommend(audience="a0", top=100, include_seen=True)]


def test_an_unknown_item_has_no_audience(shop):
    assert "CF-01" in error("recommend", "--audience", "cf-01x", *shop)


@pytest.mark.parametrize("name", ["mailed.csv", "bare.tsv", "mailed.jsonl"])
def test_pairs_are_kept_apart_and_nothing_else_is(shop, name):
    two_lists = "recommend", "C1001", "C1002", "--top", 3, *shop
    before = rows(*two_lists)
    user, item, _ = before[0]
    contents = {
        "mailed.csv": f"item,user\n{item},{user}\n",
        "bare.tsv": f"{user}\t{item}\n",
        "mailed.jsonl": json.dumps({"user": user, "item": item}),
    }
    write(name, contents[name])
    after = rows(*two_lists, "--exclude-pairs", name)
    assert after[:2] == before[1:3]
    assert after[3:] == before[3:]

    audience = "recommend", "--audience", item, "--top", 500, *shop
    kept = rows(*audience, "--exclude-pairs", name)
    assert len(kept) == len(rows(*audience)) - 1
    assert user not in [row[0] for row in kept]


@pytest.mark.parametrize("content", ["", "user,item\n"])
def test_no_pairs_exclude_nothing(shop, content):
    asked = "recommend", "C1001", *shop
    assert rows(*asked, "--exclude-pairs", write("mailed.csv", content)) == rows(*asked)


@pytest.mark.parametrize(
    ("option", "content"),
    [
        ("--exclude", '{"colour": "red", "size": "L"}\n'),
        ("--exclude-pairs", "CF-01\nCF-02\n"),
        ("--exclude-pairs", "x,y\nz,w\n"),
    ],
)
def test_a_list_that_is_not_understood_is_an_error(shop, option, content):
    assert "list.txt" in error("recommend", "C1001", option, write("list.txt", content), *shop)


def test_a_new_item_goes_to_those_who_like_its_title(shop):
    titles = {row[1]: row[2] for row in records(SAMPLES / "shop.csv")}
    catalogue = "".join(f"{item},{title},5\n" for item, title in titles.items())
    new_items = f"NEW,Large {titles['CP-04']},5\nGONE,{titles['CP-09']},0\n"
    write("today.csv", "item,title,stock\n" + catalogue + new_items)
    asked = "--item-labels", "today.csv", "--where", "stock>0", "--top", 4, "--labels", *shop

    def items(basket, *options):
        return [row[0] for row in rows("recommend", "--basket", basket, *asked, *options)]

    camping = ",".join(item for item in titles if item[:2] == "CP" and item not in ("CP-04", "CP-09"))
    assert {"NEW", "GONE"} & set(items(camping, "--new-items")) == {"NEW"}
    assert "NEW" not in items(camping) + items("CF-01,CF-02", "--new-items")
    assert rows("recommend", "--audience", "NEW", "--new-items", "--item-labels", "today.csv", *shop)


def test_similar_items_lack_those_that_one_user_took_once():
    lines = [f"u{u},{'ab'[u % 2]}{i}" for u in range(20) for i in range(4)]
    plsa("train", write("log.csv", "user,item\n" + "\n".join([*lines, "u0,oddity"])), 2)
    assert sorted(row[0] for row in rows("similar", "--word", "a0", "--top", 3)) == ["a1", "a2", "a3"]
    assert "oddity" not in plsa("similar", "--word", "a0").stdout
