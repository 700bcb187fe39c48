"""How a corpus is laid out must not matter: its container, its columns, its parts, the order of its rows."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import plsa_cli
from tests.helpers import plsa
from tests.invariants.worlds import CONTAINERS, groups_of, new_folder, sales, saved, seeds, tickets

tables = st.one_of(seeds.map(tickets), seeds.map(sales))
containers = st.sampled_from(CONTAINERS)


def trained(data, **options):
    return plsa_cli.train(data, 3, 5, **options)


def assert_same_model(model, expected):
    assert list(model.documents) == list(expected.documents)
    assert list(model.words) == list(expected.words)
    assert model.p_z_given_d.tobytes() == expected.p_z_given_d.tobytes()
    assert model.p_w_given_z.tobytes() == expected.p_w_given_z.tobytes()


def shuffled(frame, seed):
    return frame.sample(fraction=1, shuffle=True, seed=seed)


@settings(max_examples=30)
@given(tables, containers, st.booleans(), st.data())
def test_the_container_the_order_of_columns_and_an_unused_column(table, container, has_unused, data):
    changed = table.with_columns(warehouse=pl.lit("W-7")) if has_unused else table
    changed = changed.select(data.draw(st.permutations(changed.columns)))
    with new_folder():
        assert_same_model(trained(saved(changed, container)), trained(table))


@given(tables, st.data())
def test_how_the_rows_are_divided_into_parts(table, data):
    cuts = data.draw(st.lists(st.integers(0, len(table)), min_size=1, max_size=3).map(sorted))
    with new_folder():
        Path("parts").mkdir()
        for number, (first, end) in enumerate(zip([0, *cuts], [*cuts, len(table)], strict=True)):
            part = table[first:end].select(data.draw(st.permutations(table.columns)))
            saved(part, data.draw(st.sampled_from(["csv", "jsonl", "json", "parquet"])), f"parts/{number}")
        assert_same_model(trained("parts"), trained(table))


@settings(max_examples=6)
@given(seeds, seeds)
def test_the_order_of_rows_and_parts_leaves_the_themes(seed, order):
    table = tickets(seed)
    by_theme = sorted(
        sorted(ids) for _, ids in table.group_by(pl.col("id").str.head(5)).agg(name="id").rows()
    )
    with new_folder():
        halves = [
            saved(half, "csv", f"part{i}") for i, half in enumerate(shuffled(table, order).iter_slices(30))
        ]
        for data in table, halves, halves[::-1]:
            assert groups_of(plsa_cli.train(data, 3, auto=True)) == by_theme


@given(seeds, seeds, st.sampled_from(["topics", "covisitation", "items"]))
def test_the_order_of_a_logs_rows_leaves_what_it_counts(seed, order, scorer):
    log = sales(seed)
    first = trained(log)
    again = plsa_cli.train(shuffled(log, order), warm_start=first)
    in_order = plsa_cli.train(log, warm_start=first)

    def scores(model):
        return {row.item: row.score for row in model.recommend("c1", by=scorer, top=100)}

    assert scores(again) == pytest.approx(scores(in_order), rel=1e-3, abs=1e-5)


@given(seeds, seeds, st.booleans(), st.sampled_from(["none", "row numbers", "ids"]))
def test_a_warm_start_finds_each_document_wherever_it_now_stands(seed, order, auto, naming):
    def exported(table):
        if naming == "row numbers":
            return table.drop("id").with_row_index("id", 1)
        return table.drop("id") if naming == "none" else table

    table = tickets(seed)
    first = plsa_cli.train(exported(table), 3, auto=auto)
    rows = shuffled(
        pl.concat([table, tickets(seed + 1, n_each=2).with_columns(id="new" + pl.col("id"))]), order
    )
    again = plsa_cli.train(exported(rows), iterations=20, warm_start=first)
    topic_now = dict(zip(rows["id"], again.p_z_given_d.argmax(axis=1), strict=True))
    assert np.mean([topic_now[name] for name in table["id"]] == first.p_z_given_d.argmax(axis=1)) >= 0.95


@given(seeds, st.data())
def test_a_column_by_name_or_by_number_is_that_column_in_later_files(seed, data):
    table = tickets(seed).rename({"text": "reason"}).with_columns(comment=tickets(seed + 1)["text"].reverse())
    table = table.select(data.draw(st.permutations(table.columns)))
    later = table.select(data.draw(st.permutations(table.columns)))
    by_name = trained(table, text_column="reason", metadata=["region"])
    numbers = [table.columns.index(name) + 1 for name in ("reason", "region")]
    by_number = trained(table, text_column=numbers[0], metadata=[numbers[1]])
    assert_same_model(by_number, by_name)
    assert by_number.topics(by="region") == by_name.topics(by="region")
    assert np.array_equal(by_number.infer(later), by_name.infer(table["reason"].to_list()))
    assert_same_model(plsa_cli.train(later, warm_start=by_number), plsa_cli.train(table, warm_start=by_name))
    with new_folder():
        table.write_csv("bare.csv", include_header=False)
        assert np.array_equal(by_name.infer("bare.csv"), by_name.infer(table))


@given(seeds, st.data())
def test_a_logs_column_by_number_serves_a_test_and_a_history(seed, data):
    log = sales(seed).with_columns(aisle=pl.col("item_id").str.head(4) + pl.col("item_id").str.tail(1))
    later = log.select(data.draw(st.permutations(log.columns)))
    by_name = trained(log, item_column="aisle")
    by_number = trained(log, item_column=log.columns.index("aisle") + 1)
    assert by_number.recommend(history=later) == by_name.recommend(history=log)
    assert by_number.evaluate(test=later, include_seen=True) == by_name.evaluate(test=log, include_seen=True)


@settings(max_examples=4)
@given(tables, st.booleans())
def test_the_command_or_the_library(table, auto):
    with new_folder():
        path = saved(table, "csv")
        plsa("train", path, 3, 5, "--auto" if auto else "--no-auto")
        model = trained(path, auto=auto)
        assert_same_model(plsa_cli.load(), model)
        printed = map(json.loads, plsa("similar", "--json", "--top", 5).stdout.splitlines())
        assert list(printed) == [
            {"name": name, "score": pytest.approx(score)} for name, score in model.similar(top=5)
        ]


@given(seeds, seeds)
def test_default_ids_and_ties_still_follow_the_order(seed, order):
    texts = shuffled(tickets(seed), order)["text"].to_list()
    model = trained([*texts, texts[0], texts[0]])
    assert list(model.documents) == [str(number) for number in range(1, len(texts) + 3)]
    copies = [row.name for row in model.similar("1", by="words", min_score=0.9999)]
    assert copies == sorted(copies, key=int)
    assert copies[-2:] == [str(len(texts) + 1), str(len(texts) + 2)]
