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
from numpy.testing import assert_allclose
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
SEA_WORDS = ["ship", "sail", "wave", "harbour", "anchor", "tide", "crew", "mast"]
TAG_COLUMNS = ["topic", "topic_name", "topic_share", "second_topic", "known_share"]


def tickets(themes=THEMES):
    """A header, a row with only a stop word, and 240 tickets, 20 a month, that take the themes in turn.

    The tickets about fruit are those of the North.
    """
    rng = random.Random(0)
    theme_names = list(themes)
    table = [["zip", "region", "opened", "stars", "text"], ["00501", "", "", "", "the"]]
    for i in range(240):
        theme = theme_names[i % len(themes)]
        region = "North" if theme == "fruit" else rng.choice(["South", "West"])
        day = 13 + i % 2
        month = 1 + i // 20
        stars = i % 5
        text = " ".join(rng.choices(themes[theme], k=9))
        table.append([f"{i:05}", region, f"{day}/{month}/2024", stars, text])
    return table


def write_csv(name, table):
    text = io.StringIO()
    csv.writer(text).writerows(table)
    return write(name, text.getvalue())


def read_csv(name):
    with open(name, newline="", encoding="utf-8") as file:
        return list(csv.reader(file))


def read_sheet(name):
    return CalamineWorkbook.from_path(name).get_sheet_by_index(0, load_merged_cells=False).to_python()


def column(table, index):
    return [row[index] for row in table]


def topic_of(word):
    """The number of the word's likeliest topic, as the commands print it."""
    return rows("topics", "--word", word)[0][0]


def names_by_topic():
    """What `plsa name` lists. A name that is set aside has the topic "-"."""
    return dict(rows("name"))


@pytest.fixture
def trained():
    """A model of the tickets, with a topic for each theme, in the default folder."""
    corpus = write_csv("tickets.csv", tickets())
    model = plsa_cli.train(corpus, 3, id_column="zip", metadata="Region,opened,stars")
    model.save("model")


def test_tag_gives_back_every_row_and_column_as_written(trained):
    fruit = topic_of("apple")
    space = topic_of("orbit")
    table = [
        ["zip", "note", "text"],
        ["000", " =x ", "apple pear"],
        ["001", " =x ", ""],
        ["002", " =x ", "qqq zzz eee rrr ttt apple"],
        ["003", " =x ", "rocket 12345 67890 11111 22222 33333"],
        ["004", " =x ", ' two\nlines: orbit, "moon" '],
        ["", "", ""],
    ]
    plsa("tag", write_csv("new.csv", table), "-o", "tagged.csv")
    header, *tagged = read_csv("tagged.csv")
    assert header == table[0] + TAG_COLUMNS
    assert [row[:3] for row in tagged] == table[1:]
    assert column(tagged, header.index("topic")) == [fruit, "", "", space, space, ""]
    known_shares = column(tagged[:4], header.index("known_share"))
    assert [float(share) for share in known_shares] == [1, 0, 0.1667, 1]

    # Tagging a tagged table replaces its tags.
    plsa("tag", "tagged.csv", "-o", "again.csv")
    assert read_csv("again.csv") == [header, *tagged]

    # A line break in a cell does not break a printed row.
    assert all(len(row) == 8 for row in rows("tag", "new.csv"))


def test_tag_gives_no_topic_under_the_least_share(trained):
    lines = write("lines.txt", "apple rocket\n\napple\n")
    tagged = rows("tag", lines, "--min-share", 0.8)
    assert column(tagged, 1) == ["topic", "", "", topic_of("apple")]


def test_a_workbook_keeps_zeros_and_has_no_formula(trained):
    notes = ["=1+1", "<r>rich</r>", "http://example.org", "@x"]
    columns = ["zip", "n", "topic", "text"]
    records = [["007", i, note, "apple"] for i, note in enumerate(notes)]
    plsa("tag", write_csv("new.csv", [columns, *records]), "-o", "tagged.xlsx")
    header, *tagged = read_sheet("tagged.xlsx")
    # The table has a column called `topic` already, so the added ones get a prefix.
    assert header == columns + [f"plsa_{name}" for name in TAG_COLUMNS]
    assert [row[:3] for row in tagged] == [record[:3] for record in records]
    assert b"<f>" not in zipfile.ZipFile("tagged.xlsx").read("xl/worksheets/sheet1.xml")


def test_a_text_too_long_for_a_cell_is_refused(trained):
    long_text = write_csv("long.csv", [["text"], ["apple " * 6000]])
    assert "CSV" in error("tag", long_text, "-o", "long.xlsx")
    assert not Path("long.xlsx").exists()


def test_a_table_too_long_for_a_sheet_is_refused(monkeypatch):
    monkeypatch.setattr(table_writer, "SHEET_ROWS", 5)
    three_rows = pl.DataFrame({"a": [1, 2, 3]})
    six_rows = table_writer.Frames([three_rows, three_rows])
    with pytest.raises(PlsaError, match="CSV"):
        table_writer.write_table(io.BytesIO(), six_rows, Path("x"), ".xlsx")


def test_tag_serves_typed_tables_and_counts(trained):
    fruit = topic_of("apple")
    space = topic_of("orbit")
    frame = pl.DataFrame({"n": [1.5, None], "tags": [["a"], []], "text": ["apple", "orbit"]})
    frame.write_parquet("new.parquet")
    plsa("tag", "new.parquet", "-o", "tagged.parquet")
    assert pl.read_parquet("tagged.parquet").drop(TAG_COLUMNS).equals(frame)

    tagged_frame = plsa_cli.load("model").tag(frame)
    assert [str(row.topic) for row in tagged_frame] == [fruit, space]

    tagged_counts = rows("tag", write("counts.txt", "a\tapple:2\n"))
    assert tagged_counts[1][:2] == ["a", fruit]


def test_tag_gives_all_the_rows_of_a_user_one_topic():
    plsa("train", SAMPLES / "shop.csv", 4, "-m", "shop")
    plsa("tag", SAMPLES / "shop.csv", "-m", "shop", "-o", "shop.csv")
    log = read_csv(SAMPLES / "shop.csv")
    tagged = read_csv("shop.csv")
    header = log[0]
    assert [row[: len(header)] for row in tagged] == log
    users = column(tagged, header.index("customer_id"))
    topics = column(tagged, -len(TAG_COLUMNS))
    assert len(set(zip(users, topics, strict=True))) == len(set(users))


def test_infer_does_not_make_a_document_of_no_known_word_certain(trained):
    model = plsa_cli.load("model")
    p_z_given_d = model.infer(["qqq", "apple"], keep=1)
    assert_allclose(p_z_given_d.max(axis=1), [model.p_z.max(), 1], rtol=1e-6)


def test_names_merge_hide_and_can_be_edited(trained):
    fruit = topic_of("apple")
    space = topic_of("orbit")
    sport = topic_of("goal")
    plsa("name", fruit, "Things")
    plsa("name", space, "things")
    plsa("name", sport, "--hide")

    # Topics of one name, in any letter case, count as one topic with the lower number.
    merged = min(fruit, space)
    _, about_things, about_sport = rows("tag", write("new.txt", "apple orbit\ngoal keeper\n"))
    topic, name, share = about_things[1:4]
    assert (topic, name.lower(), share) == (merged, "things", "1")
    assert about_sport[1:4] == ["", "", ""]
    assert set(column(rows("topics", "--by", "region"), 1)) == {merged}

    # The file is edited by hand, and saved with Windows line ends.
    names_file = Path("model/names.tsv")
    edited = names_file.read_text().replace("\tthings\t", "\tSky\t")
    names_file.write_text(edited.replace("\n", "\r\n"))
    assert names_by_topic() == {fruit: "Things", space: "Sky", sport: "(hidden)"}
    json_lines = plsa("topics", "--word", "moon", "--json").stdout.splitlines()
    assert json.loads(json_lines[0])["name"] == "Sky"
    assert rows("topics", "--word", "moon", "--labels")[0][-1] == "Sky"


def test_a_name_for_a_topic_that_does_not_exist_is_refused(trained):
    assert "from 0 to 2" in error("name", 3, "x", status=2)
    write("model/names.tsv", "7\tOops\n")
    assert "names.tsv:1" in error("name")


def test_names_follow_their_topics_or_are_set_aside(trained):
    words = ["apple", "orbit", "goal"]
    for word in words:
        plsa("name", topic_of(word), word.upper())
    before = rows("name")
    plsa("train", "--warm-start")
    assert rows("name") == before

    without_space = tickets({"sea": SEA_WORDS, "sport": THEMES["sport"], "fruit": THEMES["fruit"]})
    stderr = plsa("train", write_csv("later.csv", without_space), 3, "--seed", 3, "--quiet").stderr
    assert '"ORBIT"' in stderr
    assert names_by_topic() == {topic_of("apple"): "APPLE", topic_of("goal"): "GOAL", "-": "ORBIT"}

    # The name returns with its theme.
    plsa_cli.train("tickets.csv", 3, seed=5).save("model")
    assert names_by_topic() == {topic_of(word): word.upper() for word in words}


def test_names_left_by_a_killed_commit_never_go_by_number(trained):
    fruit = topic_of("apple")
    plsa("name", fruit, "Fruit")
    stale_names = Path("model/names.tsv").read_text()

    # Seed words take the first topics, and so move fruit to another number.
    seed_words = "Sky: orbit\n"
    if fruit != "0":
        seed_words += "Ball: goal"
    plsa("train", "tickets.csv", 3, "--seed-words", write("seeds", seed_words))
    write("model/names.tsv", stale_names)
    assert names_by_topic()[topic_of("apple")] == "Fruit"
    assert names_by_topic()["0"] == "Sky"


def test_a_name_given_in_python_reaches_the_folder_when_the_model_is_saved(trained):
    model = plsa_cli.load("model")
    assert model.name(1, "One") == [(1, "One")]
    assert [row.name for row in model.topics()] == ["", "One", ""]
    assert rows("name") == []
    plsa_cli.train(warm_start=model).save("model")
    assert rows("name") == [["1", "One"]]


def test_shares_by_groups_dates_and_numbers(trained):
    # The columns are value, topic, share, low, high and documents.
    fruit = topic_of("apple")
    by_region = [row for row in rows("topics", "--by", "region") if row[1] == fruit]
    assert column(by_region, 0) == ["North", "South", "West"]
    _, _, north_share, _, _, north_documents = by_region[0]
    assert float(north_share) == pytest.approx(1, abs=1e-3)
    assert north_documents == "80"

    by_month = [row for row in rows("topics", "--by", "opened", "--every", "month") if row[1] == fruit]
    assert column(by_month, 0) == [f"2024-{month:02}" for month in range(1, 13)]
    assert column(by_month, 5) == ["20"] * 12

    by_week = rows("topics", "--by", "opened", "--every", "week")
    assert by_week[0][0] == "2024-01-08"

    by_stars = rows("topics", "--by", "stars", "--every", 2)
    assert {stars: documents for stars, *_, documents in by_stars} == {"0": "96", "2": "96", "4": "48"}


def test_a_wrong_column_or_period_is_answered_with_the_right_ones(trained):
    assert '"opened", "stars"' in error("topics", "--by", "colour")
    assert "day, week" in error("topics", "--by", "opened", "--every", 10, status=2)
    assert '"zip", "region"' in error("train", "tickets.csv", "--metadata", "colour")


def test_a_missing_value_is_a_group():
    frame = pl.DataFrame({"year": [1990, None, 2001], "text": ["apple pear", "pear plum", "plum apple"]})
    model = plsa_cli.train(frame, 1, metadata=["year"])
    by_decade = model.topics(by="year", every=10)
    assert [(row.value, row.documents) for row in by_decade] == [("1990", 1), ("2000", 1), ("", 1)]


def test_a_log_has_shares_by_its_times_and_by_its_metadata():
    # Twenty users buy coats in January, and twenty others hats in July.
    log = [("user", "item", "date", "club")]
    for date, product, users in (
        ("2024-01-05", "coat", range(100, 120)),
        ("2024-07-05", "hat", range(700, 720)),
    ):
        for user in users:
            log += [(f"u{user}", f"{product}{(user + i) % 5}", date, f"c{user % 2}") for i in range(3)]
    model = plsa_cli.train(write_csv("log.csv", log), 2, metadata="club")

    coats = model.topics(word="coat1")[0].topic
    by_month = [row for row in model.topics(by="time") if row.topic == coats]
    coat_shares = [(row.value, round(row.share), row.documents) for row in by_month]
    assert coat_shares == [("2024-01", 1, 20), ("2024-07", 0, 20)]
    assert {(row.value, row.documents) for row in model.topics(by="club")} == {("c0", 20), ("c1", 20)}


@pytest.mark.parametrize("documents_per_week", [6, 40])
def test_intervals_cover_a_planted_trend(documents_per_week):
    rng = np.random.default_rng(0)
    trend = np.linspace(0.1, 0.9, 150)
    weeks = np.repeat(np.arange(150), documents_per_week)
    # A document's share of fruit scatters widely, and its mean is the trend of its week.
    fruit_shares = rng.beta(trend[weeks] / 2, (1 - trend[weeks]) / 2)
    texts = []
    for share in fruit_shares:
        p_w = np.repeat([share, 1 - share], 8) / 8
        texts.append(" ".join(rng.choice(THEMES["fruit"] + THEMES["space"], 40, p=p_w)))
    model = plsa_cli.train(pl.DataFrame({"week": weeks, "text": texts}), 2, metadata="week", max_df=1.0)

    fruit = model.topics(word="apple")[0].topic
    by_week = [row for row in model.topics(by="week") if row.topic == fruit]
    is_covered = [row.low <= trend[int(row.value)] <= row.high for row in by_week]
    assert 0.9 <= np.mean(is_covered) < 1


def test_where_filters_before_the_top_is_cut(trained):
    tickets_by_zip = {ticket[0]: ticket for ticket in tickets()[1:]}
    conditions = ["--where", "region=south", "--where", "region=West", "--where", "stars>=3"]
    hits = column(rows("search", "apple", *conditions, "--top", 5), 0)
    assert len(hits) == 5
    for hit in hits:
        _, region, _, stars, _ = tickets_by_zip[hit]
        assert region != "North"
        assert stars >= 3
    in_the_north = rows("topics", "--where", "region=North")
    fruit_share = in_the_north[int(topic_of("apple"))][1]
    assert float(fruit_share) > 0.99


def test_where_takes_a_month_or_a_range_of_dates(trained):
    march = {name for name, _, opened, _, _ in tickets() if opened.endswith("/3/2024")}
    assert set(column(rows("similar", "--where", "opened=2024-03"), 0)) == march
    pairs = rows("similar", "--all", "--where", "opened>2024-02", "--where", "opened<=2024-03-14")
    assert {*column(pairs, 0), *column(pairs, 1)} == march


def test_a_mistaken_condition_is_answered_with_a_right_one(trained):
    assert '"South"' in error("search", "apple", "--where", "region=Suth")
    assert "party=Whig" in error("search", "apple", "--where", "region", status=2)


def test_recommend_goes_by_a_catalogue():
    plsa("train", SAMPLES / "shop.csv", 4)
    items = plsa_cli.load("model").words
    records = [(item, f"No. {price}", price) for price, item in enumerate(items)]
    catalogue = write_csv("catalogue.csv", [("item", "title", "price"), *records])
    options = ["--item-labels", catalogue, "--where", "price>=20", "--top", 3, "--labels"]
    titles = column(rows("recommend", "C1001", *options), 3)
    prices = [int(title.removeprefix("No. ")) for title in titles]
    assert len(prices) == 3
    assert min(prices) >= 20
    assert "--item-labels" in error("recommend", "C1001", "--where", "price>1", status=2)


@pytest.mark.parametrize("min_score", [0.3, 0.6, 0.9, 1])
def test_near_duplicates_are_those_of_the_full_search(min_score):
    rng = np.random.default_rng(0)
    originals = rng.poisson(3 / np.arange(1, 61), (150, 60))
    near_copies = originals[:40] + rng.poisson(0.02, (40, 60))
    exact_copies = originals[:5]
    model = plsa_cli.train(np.vstack([originals, near_copies, exact_copies]), 2, 1)

    def scores_by_pair(**options):
        pairs = model.similar(all=True, by="words", top=200, **options)
        return {(document, neighbour): score for document, neighbour, score in pairs}

    expected = {pair: score for pair, score in scores_by_pair().items() if score >= min_score - 1e-6}
    near_duplicates = scores_by_pair(min_score=min_score)
    assert len(near_duplicates) >= 10
    assert near_duplicates == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize(
    "command", ["search apple", "cluster", "infer tickets.csv", "info", "topics --by stars"]
)
def test_output_follows_its_suffix(trained, command):
    arguments = command.split()
    for suffix in ".csv", ".XLSX", ".parquet", ".jsonl", ".txt":
        plsa(*arguments, "-o", f"out{suffix}")
    csv_header, *csv_rows = read_csv("out.csv")
    sheet_header, *sheet_rows = read_sheet("out.XLSX")
    assert column(csv_rows, 0) == column(sheet_rows, 0) == column(rows(*arguments), 0)
    assert csv_header == sheet_header == pl.read_parquet("out.parquet").columns
    assert Path("out.jsonl").read_text() == plsa(*arguments, "--json").stdout
    assert Path("out.txt").read_text() == plsa(*arguments).stdout


def test_an_empty_table_has_its_header_and_trec_lines_ignore_the_suffix(trained):
    plsa("search", "qqq", "-o", "out.csv")
    assert read_csv("out.csv") == [["name", "score"]]
    plsa("search", "apple", "--trec", "-o", "out.csv")
    assert " Q0 " in Path("out.csv").read_text().splitlines()[0]
