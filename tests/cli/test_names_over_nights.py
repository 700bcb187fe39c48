"""A name or a hidden flag belongs to its theme, whatever retrains the model and whoever saves it."""

import shutil
from pathlib import Path

import polars as pl
import pytest

import plsa_cli
from tests.helpers import plsa, rows, write
from tests.invariants.worlds import THEMES, catalogue, sales, tickets

# What `plsa name` prints in place of the topic of a name that has none.
SET_ASIDE = "-"


def night(table, *options):
    """Export `table`, train on it under --quiet, and return what cron would mail."""
    table.drop("id").write_csv("tickets.csv")
    return plsa("train", "tickets.csv", "--quiet", *options).stderr


def topic_of(word):
    """The number of the word's likeliest topic, as the commands print it."""
    return rows("topics", "--word", word)[0][0]


def topics_by_name():
    """The topic of each name that `plsa name` lists."""
    return {name: topic for topic, name in rows("name")}


@pytest.fixture(params=[[], ["--auto"]], ids=["plain", "auto"])
def named(request):
    """A model of fruit, space and sport, in which fruit is named and space is hidden."""
    night(tickets(0), 3, *request.param)
    plsa("name", topic_of("apple"), "Fruit")
    plsa("name", topic_of("orbit"), "--hide")


def test_reversed_rows_keep_their_names(named):
    assert night(tickets(0).reverse(), "--warm-start") == ""
    assert topics_by_name() == {"Fruit": topic_of("apple"), "(hidden)": topic_of("orbit")}


def test_a_hidden_flag_leaves_with_its_theme(named):
    without_space = tickets(0, themes=("fruit", "sport"), n_each=30)
    assert '"(hidden)"' in night(without_space, "--warm-start")
    assert topics_by_name()["(hidden)"] == SET_ASIDE
    tagged_topics = [row[2] for row in rows("tag", "tickets.csv")]
    assert all(tagged_topics)


def test_a_theme_that_is_replaced_little_by_little_does_not_pass_its_name_on(named):
    for n_replaced in range(2, 21, 2):
        parts = [tickets(0, themes=("space", "sport"))]
        if n_replaced < 20:
            parts.append(tickets(0, themes=("fruit",), n_each=20 - n_replaced))
        parts.append(tickets(1, themes=("sea",), n_each=n_replaced))
        table = pl.concat(parts).drop("id")
        plsa_cli.train(table, warm_start=True).save()
    assert topics_by_name()["Fruit"] == SET_ASIDE


def test_names_are_checked_after_a_retrain_that_did_not_see_them(named):
    stale_names = Path("model/names.tsv").read_text()
    Path("model/names.tsv").unlink()
    night(tickets(0, themes=("sea", "space", "sport")), "--warm-start")
    write("model/names.tsv", stale_names)
    assert '"Fruit"' in plsa("tag", "tickets.csv", "--quiet").stderr
    assert topics_by_name() == {"Fruit": SET_ASIDE, "(hidden)": topic_of("orbit")}


@pytest.mark.parametrize("is_retrained", [False, True])
def test_save_keeps_what_was_named_meanwhile(named, is_retrained):
    model = plsa_cli.load()
    model.name(int(topic_of("apple")), "Orchard")
    plsa("name", topic_of("goal"), "Sport")
    plsa("name", topic_of("orbit"), "")
    if is_retrained:
        model = plsa_cli.train(warm_start=model)
    model.save()
    assert topics_by_name() == {"Orchard": topic_of("apple"), "Sport": topic_of("goal")}

    # A name that has been saved once does not undo a later one.
    plsa("name", topic_of("apple"), "Cider")
    model.save()
    assert topics_by_name() == {"Cider": topic_of("apple"), "Sport": topic_of("goal")}


def test_of_two_names_for_one_topic_the_folders_is_set_aside(named):
    model = plsa_cli.load()
    model.name(int(topic_of("goal")), "Football")
    plsa("name", topic_of("goal"), "Sport")
    model.save()
    topics = topics_by_name()
    assert topics["Football"] == topic_of("goal")
    assert topics["Sport"] == SET_ASIDE


def test_a_model_takes_its_names_to_an_older_copy(named):
    shutil.copytree("model", "copy")
    plsa("name", topic_of("goal"), "Sport")
    plsa_cli.load().save("copy")
    assert rows("name", "-m", "copy") == rows("name")


def test_new_titles_do_not_cost_a_group_of_items_its_name():
    catalogue().with_columns(title="Best " + pl.col("item_id")).write_csv("catalogue.csv")
    model = plsa_cli.train(sales(0), 3)
    model.name(0, "First")
    retitled = plsa_cli.train(sales(0), warm_start=model, item_labels="catalogue.csv")
    assert retitled.name() == [(0, "First")]


def test_a_name_that_python_gives_again_is_no_longer_aside(named):
    night(tickets(0, themes=("sea", "space", "sport")), "--warm-start")
    model = plsa_cli.load()
    model.name(int(topic_of("ship")), "Fruit")
    model.save()
    assert [topic for topic, name in rows("name") if name == "Fruit"] == [topic_of("ship")]


def test_a_topic_that_has_taken_in_another_theme_loses_its_name():
    night(tickets(0, themes=("fruit", "sport")), 1)
    fruit_row = "\t".join(["0", "Fruit", *THEMES["fruit"]])
    sport_row = "\t".join(["1", "Sport", *THEMES["sport"]])
    write("model/names.tsv", fruit_row)
    assert topics_by_name() == {"Fruit": "0"}
    write("model/names.tsv", f"{fruit_row}\n{sport_row}")
    assert topics_by_name() == {"Fruit": SET_ASIDE, "Sport": SET_ASIDE}
