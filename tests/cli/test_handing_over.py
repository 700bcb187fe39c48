"""From topics to an answer: names, tags, metadata, near-duplicates, and the formats that they go out in."""

import csv
import io
import json
import random
import zipfile
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from python_calamine import CalamineWorkbook

import plsa_cli
from plsa_cli.errors import PlsaError
from plsa_cli.io import table_writer
from tests.helpers import SAMPLES, error, plsa, rows, write

THEMES = {
    "fruit": ["apple", "pear", "plum", "cherry", "orchard", "cider", "basket", "harvest"],
    "space": ["rocket", "orbit", "planet", "comet", "launch", "capsule", "probe", "moon"],
    "sport": ["goal", "keeper", "striker", "league", "referee", "stadium", "match", "coach"],
}
ADDED = ["topic", "topic_name", "topic_share", "second_topic", "known_share"]


def tickets(n=240, themes=THEMES):
    """Fruit is all of the North's, and the first row has no words."""
    rng, found = (
        random.Random(0),
        [["zip", "region", "opened", "stars", "text"], ["00501", "", "", "", "the"]],
    )
    for i in range(n):
        theme = [*themes][i % len(themes)]
        region = "North" if theme == "fruit" else rng.choice(["South", "West"])
        found.append(
            [
                f"{i:05}",
                region,
                f"{13 + i % 2}/{1 + i // 20}/2024",
                i % 5,
                " ".join(rng.choices(themes[theme], k=9)),
            ]
        )
    return found


def write_csv(name, table):
    csv.writer(text := io.StringIO()).writerows(table)
    return write(name, text.getvalue())


def read_csv(name):
    with open(name, newline="", encoding="utf-8") as file:
        return list(csv.reader(file))


def sheet(name):
    return CalamineWorkbook.from_path(name).get_sheet_by_index(0, load_merged_cells=False).to_python()


def topic_of(word):
    return rows("topics", "--word", word)[0][0]


@pytest.fixture
def trained():
    options = {"id_column": "zip", "metadata": "Region,opened,stars"}
    plsa_cli.train(write_csv("tickets.csv", tickets()), 3, **options).save("model")


def test_tag_gives_back_every_row_and_column_as_written(trained):
    texts = [
        "apple pear",
        "",
        "qqq zzz eee rrr ttt apple",
        "rocket 12345 67890 11111 22222 33333",
        ' two\nlines: orbit, "moon" ',
    ]
    table = [
        ["zip", "note", "text"],
        *([f"00{i}", " =x ", text] for i, text in enumerate(texts)),
        ["", "", ""],
    ]
    plsa("tag", write_csv("new.csv", table), "-o", "tagged.csv")
    header, *found = read_csv("tagged.csv")
    assert header == table[0] + ADDED
    assert [row[:3] for row in found] == table[1:]
    fruit, space = topic_of("apple"), topic_of("orbit")
    assert [row[3] for row in found] == [fruit, "", "", space, space, ""]
    assert [float(row[7]) for row in found[:4]] == [1, 0, 0.1667, 1]
    plsa("tag", "tagged.csv", "-o", "again.csv")
    assert read_csv("again.csv") == [header, *found]
    assert all(len(row) == 8 for row in rows("tag", "new.csv"))
    mixed = write("lines.txt", "apple rocket\n\napple\n")
    assert [row[1] for row in rows("tag", mixed, "--min-share", 0.8)] == ["topic", "", "", fruit]


def test_a_workbook_keeps_zeros_and_has_no_formula(trained):
    notes = ["=1+1", "<r>rich</r>", "http://example.org", "@x"]
    write_csv(
        "new.csv",
        [["zip", "n", "topic", "text"], *(["007", i, note, "apple"] for i, note in enumerate(notes))],
    )
    plsa("tag", "new.csv", "-o", "tagged.xlsx")
    header, *found = sheet("tagged.xlsx")
    assert header == ["zip", "n", "topic", "text", *(f"plsa_{name}" for name in ADDED)]
    assert [row[:3] for row in found] == [["007", i, note] for i, note in enumerate(notes)]
    assert b"<f>" not in zipfile.ZipFile("tagged.xlsx").read("xl/worksheets/sheet1.xml")
    assert "CSV" in error("tag", write_csv("long.csv", [["text"], ["apple " * 6000]]), "-o", "long.xlsx")
    assert not Path("long.xlsx").exists()


def test_a_table_too_long_for_a_sheet_is_refused(monkeypatch):
    monkeypatch.setattr(table_writer, "SHEET_ROWS", 5)
    with pytest.raises(PlsaError, match="CSV"):
        table_writer.write_table(
            io.BytesIO(), table_writer.Frames([pl.DataFrame({"a": [1, 2, 3]})] * 2), Path("x"), ".xlsx"
        )


def test_tag_serves_typed_tables_logs_and_other_formats(trained):
    frame = pl.DataFrame({"n": [1.5, None], "tags": [["a"], []], "text": ["apple", "orbit"]})
    frame.write_parquet("new.parquet")
    plsa("tag", "new.parquet", "-o", "tagged.parquet")
    assert pl.read_parquet("tagged.parquet").drop(ADDED).equals(frame)
    assert [str(row.topic) for row in plsa_cli.load("model").tag(frame)] == [
        topic_of("apple"),
        topic_of("orbit"),
    ]
    assert rows("tag", write("counts.txt", "a\tapple:2\n"))[1][:2] == ["a", topic_of("apple")]
    plsa("train", SAMPLES / "shop.csv", 4, "-m", "shop")
    plsa("tag", SAMPLES / "shop.csv", "-m", "shop", "-o", "shop.csv")
    source, tagged = read_csv(SAMPLES / "shop.csv"), read_csv("shop.csv")
    assert [row[: len(source[0])] for row in tagged] == source
    user = source[0].index("customer_id")
    assert len({(row[user], row[-5]) for row in tagged}) == len({row[user] for row in source})


def test_infer_does_not_make_a_document_of_no_known_word_certain(trained):
    model = plsa_cli.load("model")
    np.testing.assert_allclose(
        model.infer(["qqq", "apple"], keep=1).max(axis=1), [model.p_z.max(), 1], rtol=1e-6
    )


def test_names_merge_hide_and_can_be_edited(trained):
    fruit, space, sport = map(topic_of, ("apple", "orbit", "goal"))
    for arguments in (fruit, "Things"), (space, "things"), (sport, "--hide"):
        plsa("name", *arguments)
    tagged = rows("tag", write("new.txt", "apple orbit\ngoal keeper\n"))
    assert [row[1:4] for row in tagged[1:]] == [[min(fruit, space), tagged[1][2], "1"], ["", "", ""]]
    assert tagged[1][2].lower() == "things"
    assert {row[1] for row in rows("topics", "--by", "region")} == {min(fruit, space)}
    names = Path("model/names.tsv")
    names.write_text(names.read_text().replace("\tthings\t", "\tSky\t").replace("\n", "\r\n"))
    assert dict(rows("name")) == {fruit: "Things", space: "Sky", sport: "(hidden)"}
    assert json.loads(plsa("topics", "--word", "moon", "--json").stdout.split("\n")[0])["name"] == "Sky"
    assert rows("topics", "--word", "moon", "--labels")[0][-1] == "Sky"
    assert "from 0 to 2" in error("name", 3, "x", status=2)
    write(names, "7\tOops\n")
    assert "names.tsv:1" in error("name")


def test_names_follow_their_topics_or_are_set_aside(trained):
    for word in "apple", "orbit", "goal":
        plsa("name", topic_of(word), word.upper())
    before = rows("name")
    plsa("train", "--warm-start")
    assert rows("name") == before
    others = {"sea": ["ship", "sail", "wave", "harbour", "anchor", "tide", "crew", "mast"]} | {
        k: THEMES[k] for k in ("sport", "fruit")
    }
    done = plsa("train", write_csv("later.csv", tickets(themes=others)), 3, "--seed", 3, "--quiet")
    assert '"ORBIT"' in done.stderr
    assert dict(rows("name")) == {topic_of("apple"): "APPLE", topic_of("goal"): "GOAL", "-": "ORBIT"}
    plsa_cli.train("tickets.csv", 3, seed=5).save("model")
    assert dict(rows("name")) == {topic_of(word): word.upper() for word in ("apple", "orbit", "goal")}


def test_names_left_by_a_killed_commit_never_go_by_number(trained):
    plsa("name", topic_of("apple"), "Fruit")
    stale = Path("model/names.tsv").read_text()
    plsa(
        "train",
        "tickets.csv",
        3,
        "--seed-words",
        write("seeds", f"Sky: orbit\n{'Ball: goal' * (topic_of('apple') != '0')}"),
    )
    write("model/names.tsv", stale)
    assert dict(rows("name"))[topic_of("apple")] == "Fruit"
    assert dict(rows("name"))["0"] == "Sky"


def test_names_from_python(trained):
    model = plsa_cli.load("model")
    assert model.name(1, "One") == [(1, "One")]
    assert [row.name for row in model.topics()] == ["", "One", ""]
    assert rows("name") == []
    plsa_cli.train(warm_start=model).save("model")
    assert rows("name") == [["1", "One"]]


def test_shares_by_groups_dates_and_numbers(trained):
    fruit = topic_of("apple")
    found = {row[0]: row[2:] for row in rows("topics", "--by", "region") if row[1] == fruit}
    assert [*found] == ["North", "South", "West"]
    assert (float(found["North"][0]), found["North"][3]) == (pytest.approx(1, abs=1e-3), "80")
    months = [row for row in rows("topics", "--by", "opened", "--every", "month") if row[1] == fruit]
    assert [(row[0], row[5]) for row in months] == [(f"2024-{m:02}", "20") for m in range(1, 13)]
    assert rows("topics", "--by", "opened", "--every", "week")[0][0] == "2024-01-08"
    assert {row[0]: row[5] for row in rows("topics", "--by", "stars", "--every", 2)} == {
        "0": "96",
        "2": "96",
        "4": "48",
    }
    assert '"opened", "stars"' in error("topics", "--by", "colour")
    assert "day, week" in error("topics", "--by", "opened", "--every", 10, status=2)
    assert '"zip", "region"' in error("train", "tickets.csv", "--metadata", "colour")


def test_a_missing_value_is_a_group_and_a_log_has_its_times():
    frame = pl.DataFrame({"year": [1990, None, 2001], "text": ["apple pear", "pear plum", "plum apple"]})
    found = plsa_cli.train(frame, 1, metadata=["year"]).topics(by="year", every=10)
    assert [(row.value, row.documents) for row in found] == [("1990", 1), ("2000", 1), ("", 1)]
    log = [
        (f"u{u}", f"{kind}{(u + i) % 5}", f"2024-0{m}-05", f"c{u % 2}")
        for m, kind in ((1, "coat"), (7, "hat"))
        for u in range(m * 100, m * 100 + 20)
        for i in range(3)
    ]
    model = plsa_cli.train(write_csv("log.csv", [("user", "item", "date", "club"), *log]), 2, metadata="club")
    coats = model.topics(word="coat1")[0].topic
    found = [
        (row.value, round(row.share), row.documents) for row in model.topics(by="time") if row.topic == coats
    ]
    assert found == [("2024-01", 1, 20), ("2024-07", 0, 20)]
    assert {(row.value, row.documents) for row in model.topics(by="club")} == {("c0", 20), ("c1", 20)}


@pytest.mark.parametrize("n_each", [6, 40])
def test_intervals_cover_a_planted_trend(n_each):
    rng, trend = np.random.default_rng(0), np.linspace(0.1, 0.9, 150)
    groups = np.repeat(np.arange(150), n_each)
    words = [
        rng.choice(THEMES["fruit"] + THEMES["space"], 40, p=np.repeat([x, 1 - x], 8) / 8)
        for x in rng.beta(trend[groups] / 2, (1 - trend[groups]) / 2)
    ]
    model = plsa_cli.train(
        pl.DataFrame({"week": groups, "text": list(map(" ".join, words))}), 2, metadata="week", max_df=1.0
    )
    fruit = model.topics(word="apple")[0].topic
    covered = [
        row.low <= trend[int(row.value)] <= row.high for row in model.topics(by="week") if row.topic == fruit
    ]
    assert 0.9 <= np.mean(covered) < 1


def test_where_filters_before_the_top_is_cut(trained):
    table = {row[0]: row for row in tickets()[1:]}
    found = rows(
        "search",
        "apple",
        "--where",
        "region=south",
        "--where",
        "region=West",
        "--where",
        "stars>=3",
        "--top",
        5,
    )
    assert [(table[row[0]][1] != "North", table[row[0]][3] >= 3) for row in found] == [(True, True)] * 5
    march = {name for name, row in table.items() if row[2].endswith("/3/2024")}
    assert {row[0] for row in rows("similar", "--where", "opened=2024-03")} == march
    assert {
        name
        for row in rows("similar", "--all", "--where", "opened>2024-02", "--where", "opened<=2024-03-14")
        for name in row[:2]
    } == march
    assert float(rows("topics", "--where", "region=North")[int(topic_of("apple"))][1]) > 0.99
    assert '"South"' in error("search", "apple", "--where", "region=Suth")
    assert "party=Whig" in error("search", "apple", "--where", "region", status=2)


def test_recommend_goes_by_a_catalogue():
    plsa("train", SAMPLES / "shop.csv", 4)
    items = plsa_cli.load("model").words
    write_csv(
        "catalogue.csv",
        [("item", "title", "price"), *((item, f"No. {i}", i) for i, item in enumerate(items))],
    )
    found = rows(
        "recommend", "C1001", "--item-labels", "catalogue.csv", "--where", "price>=20", "--top", 3, "--labels"
    )
    assert [int(row[3].removeprefix("No. ")) >= 20 for row in found] == [True] * 3
    assert "--item-labels" in error("recommend", "C1001", "--where", "price>1", status=2)


@pytest.mark.parametrize("least", [0.3, 0.6, 0.9, 1])
def test_near_duplicates_are_those_of_the_full_search(least):
    rng = np.random.default_rng(0)
    counts = rng.poisson(3 / np.arange(1, 61), (150, 60))
    counts = np.vstack([counts, counts[:40] + rng.poisson(0.02, (40, 60)), counts[:5]])
    model = plsa_cli.train(counts, 2, 1)
    expected = {
        row[:2]: row.score
        for row in model.similar(all=True, by="words", top=200)
        if row.score >= least - 1e-6
    }
    found = {row[:2]: row.score for row in model.similar(all=True, by="words", top=200, min_score=least)}
    assert len(found) >= 10
    assert found == pytest.approx(expected, abs=1e-5)


def test_output_follows_its_suffix(trained):
    for command in (
        ["search", "apple"],
        ["cluster"],
        ["infer", "tickets.csv"],
        ["info"],
        ["topics", "--by", "stars"],
    ):
        plain = rows(*command)
        for suffix in ".csv", ".XLSX", ".parquet", ".jsonl", ".txt":
            plsa(*command, "-o", f"out{suffix}")
        header, *found = read_csv("out.csv")
        assert (
            [row[0] for row in found]
            == [row[0] for row in plain]
            == [row[0] for row in sheet("out.XLSX")[1:]]
        )
        assert pl.read_parquet("out.parquet").columns == header == sheet("out.XLSX")[0]
        assert Path("out.jsonl").read_text() == plsa(*command, "--json").stdout
        assert Path("out.txt").read_text() == plsa(*command).stdout
    plsa("search", "qqq", "-o", "out.csv")
    assert read_csv("out.csv") == [["name", "score"]]
    plsa("search", "apple", "--trec", "-o", "out.csv")
    assert " Q0 " in Path("out.csv").read_text().split("\n")[0]
