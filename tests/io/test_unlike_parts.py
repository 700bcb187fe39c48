"""Parts of one corpus that differ from each other: empty ones, renamed columns, other kinds of counts."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import plsa_cli
from plsa_cli.corpus.reading import Reading
from plsa_cli.options.reading import ReadOptions
from plsa_cli.options.workspace import WorkspaceOptions
from tests.helpers import error, plsa, rows, write
from tests.invariants.worlds import sales, tickets

LOG = sales(0)


def times_of(data):
    model = plsa_cli.train(data, 2, 1)
    return model._model.corpus.times


def warnings_about_parts():
    return plsa("train", "parts", 2, 1, "--quiet").stderr


@pytest.mark.parametrize("name", ["0.json", "2.json"])
@pytest.mark.parametrize("empty", ["[]", "[ ]\n", ""])
@pytest.mark.parametrize("table", [LOG, tickets(0)], ids=["log", "text"])
def test_an_empty_part_changes_nothing(table, empty, name):
    write("parts/1.json", table.write_json())
    expected = list(plsa_cli.train("parts", 2, 1).documents)
    write(f"parts/{name}", empty)
    assert list(plsa_cli.train("parts", 2, 1).documents) == expected


@pytest.mark.parametrize("renamed", ["order_date", "when"])
def test_a_part_whose_column_of_times_was_renamed_keeps_them(renamed):
    write("parts/1.csv", LOG[:200].write_csv())
    write("parts/2.csv", LOG[200:].rename({"date": renamed}).write_csv())
    assert np.array_equal(times_of("parts"), times_of(LOG))


@pytest.mark.parametrize("undated", ["0.csv", "2.csv"])
def test_a_part_with_no_times_is_announced_and_the_others_keep_theirs(undated):
    write("parts/1.csv", LOG.write_csv())
    write(f"parts/{undated}", "customer_id,item_id,quantity\nnew,garden-1,1\n")
    assert f"{undated}: it has no column of times" in warnings_about_parts()
    times = times_of("parts")
    assert sorted(times[np.isfinite(times)]) == sorted(times_of(LOG))


def test_a_table_that_is_only_named_like_a_licence_is_read():
    write("parts/hardware_sales.csv", LOG[:200].write_csv())
    write("parts/license_sales.csv", LOG[200:].write_csv())
    for note in "LICENSE-MIT", "README.md", "manifest.json":
        write(f"parts/{note}", "These files are about the corpus.\n")
    assert warnings_about_parts() == ""
    assert np.array_equal(times_of("parts"), times_of(LOG))
    write("parts/changelog.csv", "version,note\n1,first\n")
    assert 'passed over "changelog.csv"' in warnings_about_parts()


@pytest.mark.parametrize("files", [("lines.txt", "tidy.csv"), ("tidy.csv", "lines.txt")], ids=" ".join)
def test_lines_of_counts_beside_rows_of_counts_stop_with_a_remedy_that_works(files):
    write("lines.txt", "a x:1 y:2\nb y:1\n")
    write("tidy.csv", "document,term,count\nc,x,3\nc,z,1\nd,z,2\n")
    assert error("train", *files, 2).startswith("plsa: tidy.csv: it has a row for each word")
    plsa("convert", "tidy.csv", "converted.txt")
    plsa("train", "lines.txt", "converted.txt", 2)
    assert [name for name, _ in rows("cluster")] == ["a", "b", "c", "d"]


def test_a_model_of_2_0_0_that_knows_only_a_columns_number_still_uses_it():
    table = tickets(0).rename({"text": "reason"}).with_columns(comment=pl.lit("rocket orbit moon"))
    model = plsa_cli.train(table, 3, text_column=3)
    expected = model.infer(table)

    corpus = model._model.corpus
    old_reading = Reading(ReadOptions(text_column="3"), text_rules=corpus.reading.text_rules)
    old_corpus = replace(corpus, reading=old_reading)
    old_model = plsa_cli.TopicModel(model._model._replace(corpus=old_corpus), WorkspaceOptions())
    assert np.array_equal(old_model.infer(table), expected)
