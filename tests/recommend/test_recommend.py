"""`plsa recommend`, as a user runs it."""

import json
import subprocess
import sys
from collections import Counter

import pytest

from plsa_cli.options.queries import SCORERS
from tests.helpers import SAMPLES, error, plsa, rows, table, write
from tests.recommend.logs import records


def recommend(shop, *arguments):
    return rows("recommend", "-m", shop / "model", *arguments)


def items(recommended):
    return [row[1] for row in recommended]


def bought(shop):
    return {(row[0], row[1]) for row in records(shop / "train.csv")}


@pytest.mark.parametrize("by", SCORERS)
def test_every_signal_serves_a_plain_model(plain_shop, by):
    write("new.csv", "customer_id,item_id\nnew,BK-01\nnew,BK-02\nnew,BK-03\nnew,BK-04\n")
    titles_of_history = {"Bread flour", "Dried yeast", "Loaf tin", "Rolling pin"}
    options = "--all", "--history", "new.csv", "--by", by, "--top", 3, "--labels", "--explain"
    recommended = recommend(plain_shop, *options)
    assert set(Counter(row[0] for row in recommended).values()) == {3}
    assert len(recommended) == 3 * 201
    assert not bought(plain_shop) & {(row[0], row[1]) for row in recommended}
    # The users of a history come last.
    user, item, _, title, reason = recommended[-3]
    assert user == "new"
    assert item.startswith("BK")
    assert title
    assert set(reason.removeprefix("because of ").split("; ")) <= titles_of_history


def test_the_default_is_topics_or_after_auto_the_blend(plain_shop, auto_shop):
    assert recommend(plain_shop, "C1001") == recommend(plain_shop, "C1001", "--by", "topics")
    assert recommend(auto_shop, "C1001") == recommend(auto_shop, "C1001", "--by", "blend")
    assert recommend(auto_shop, "C1001") != recommend(auto_shop, "C1001", "--by", "topics")


def test_one_user_gets_what_all_gives_them(auto_shop):
    plsa("recommend", "-m", auto_shop / "model", "--all", "--json", "-o", "all.jsonl")
    with open("all.jsonl") as file:
        among_all = [row for row in map(json.loads, file) if row["user"] == "C1007"]
    alone = recommend(auto_shop, "C1007")
    assert items(alone) == [row["item"] for row in among_all]
    assert [float(row[2]) for row in alone] == pytest.approx([row["score"] for row in among_all], rel=1e-4)
    assert len(alone) == 10


def test_filters_keep_the_order(auto_shop):
    whole = items(recommend(auto_shop, "C1001", "--top", 100))
    write("list.txt", f'\ufeffgone,note\r\n{whole[0]}\r\n\r\n "{whole[30]}",gone\r\n{whole[2]}\tlate\r\n')
    listed = [whole[0], whole[2], whole[30]]
    assert items(recommend(auto_shop, "C1001", "--only", "list.txt")) == listed
    done = plsa("recommend", "-m", auto_shop / "model", "C1001", "--top", 100, "--exclude", "list.txt")
    assert items(table(done.stdout)) == [item for item in whole if item not in listed]
    assert 'ignored 1 line with no known item: "gone,note"' in done.stderr
    write("stock.csv", "left;SKU\n" + "".join(f"0;{item}\n" for item in listed))
    assert items(recommend(auto_shop, "C1001", "--only", "stock.csv")) == listed
    seen = {item for user, item in bought(auto_shop) if user == "C1001"}
    assert set(items(recommend(auto_shop, "C1001", "--top", 100, "--include-seen"))) == {*whole, *seen}


def test_a_known_users_history_adds_to_what_they_had(auto_shop):
    best_before = items(recommend(auto_shop, "C1001"))[0]
    cycling = "".join(f"C1001,CY-0{i}\n" for i in range(1, 8))
    write("new.csv", f"customer_id,item_id\nC1001,{best_before}\n{cycling}")
    recommended = recommend(auto_shop, "C1002", "C1001", "--history", "new.csv", "--top", 100)
    assert recommended[0][:2] == recommend(auto_shop, "C1002")[0][:2]
    new_list = [item for user, item, _ in recommended if user == "C1001"]
    trained_items = {item for user, item in bought(auto_shop) if user == "C1001"}
    assert not {best_before, *trained_items} & set(new_list)
    assert any(item.startswith("CY") for item in new_list[:5])


def test_users_with_nothing_to_go_by_get_the_popular_items():
    log = "user,item,quantity\n17850.0,x,1\nb,x,1\nb,y,9\nc,x,1\nc,y,1\nc,z,1\nreturner,y,2\nreturner,y,-2\n"
    plsa("train", write("log.csv", log), "-k", 2)
    assert 'did you mean "17850.0"' in error("recommend", "17850")
    recommended = rows("recommend", "nobody", "returner", "--fallback", "--explain")
    assert [row[0] for row in recommended] == ["nobody"] * 3 + ["returner"] * 2
    assert items(recommended) == ["x", "y", "z", "x", "z"]
    assert {row[3] for row in recommended} == {"popular"}


def test_a_java_corpus():
    plsa("train", SAMPLES / "corpus.txt", 4, 10)
    name = (SAMPLES / "corpus.txt").read_text(encoding="utf-8").split()[0]
    assert len(rows("recommend", name, "--by", "blend")) == 10


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ([], 2, "give a USER"),
        (["C1001", "--all"], 2, "not both"),
        (["C1001", "--exclude", "missing.txt"], 1, "missing.txt: cannot be read"),
        (["C1001", "--only", "list.txt"], 1, "list.txt: it names no item"),
    ],
)
def test_mistakes(plain_shop, arguments, status, message):
    write("list.txt", "nothing\n")
    assert message in error("recommend", "-m", plain_shop / "model", *arguments, status=status)


@pytest.mark.parametrize(("trained", "user"), [("auto_shop", "C1001"), ("films", "U001")])
def test_one_query_imports_nothing_heavier_than_numpy(request, trained, user):
    command = [sys.executable, "-X", "importtime", "-m", "plsa_cli", "recommend", user, "--explain"]
    done = subprocess.run(
        command, cwd=request.getfixturevalue(trained), capture_output=True, text=True, check=True
    )
    imported = {line.split("|")[-1].strip().split(".")[0] for line in done.stderr.splitlines()}
    assert "numpy" in imported
    assert not imported & {"scipy", "polars", "numba", "llvmlite", "sklearn", "tqdm"}


def test_a_history_with_nothing_usable(plain_shop):
    write("quiet.csv", "customer_id,item_id\n")
    assert recommend(plain_shop, "--history", "quiet.csv") == []
    assert recommend(plain_shop, "C1001", "--history", "quiet.csv") == recommend(plain_shop, "C1001")
    write("new.csv", "customer_id,item_id\nnew,unheard-of\n")
    assert recommend(plain_shop, "--history", "new.csv") == recommend(plain_shop, "new", "--fallback")
