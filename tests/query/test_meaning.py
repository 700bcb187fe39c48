"""`search`, `similar` and `cluster` on the sample texts."""

import json
from pathlib import Path

import numpy as np
import pytest

import plsa_cli
from tests.helpers import SAMPLES, error, exported, planted, plsa, rows, table, write, write_counts
from tests.invariants.worlds import tickets

# Two texts that share most words, the theme of the first, and two on one theme that share none.
CASES = {
    "english": ("cheap-fruit", "cheap-phone", "orchard", "lift-off", "far-away"),
    "chinese": ("买水果", "买手机", "水果", "升空", "远航"),
}


def names(*arguments):
    return [row[0] for row in rows(*arguments)]


@pytest.fixture(scope="module")
def english(tmp_path_factory):
    folder = tmp_path_factory.mktemp("english")
    plsa("train", SAMPLES / "english.jsonl", "--auto", "-m", folder)
    return "-m", folder


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("language", CASES)
def test_topics_follow_meaning_where_words_mislead(language, seed):
    fruit, phone, theme, launch, voyage = CASES[language]
    plsa("train", SAMPLES / f"{language}.jsonl", "--auto", "--seed", seed)
    assert names("similar", "--to", fruit, "--by", "words")[0] == phone
    assert all(name.startswith(theme) for name in names("similar", "--to", fruit)[:5])
    assert voyage not in names("similar", "--to", launch, "--by", "words")
    assert voyage in names("similar", "--to", launch)[:11]


def test_search_finds_documents_that_lack_the_word(english):
    assert sorted(names("search", "Goalkeepers", "--by", "words", *english)) == [
        f"football-{i}" for i in (2, 7, 8)
    ]
    for by in ("topics", "both"):
        found = names("search", "Goalkeepers", "--by", by, *english)
        assert len(found) == 10
        assert all(name.startswith("football") for name in found[:8])
    assert len(rows("topics", "--word", "apples", *english)) >= 2


def test_unknown_words_are_named(english):
    done = plsa("search", "zebra", *english)
    assert (done.stdout, '"zebra"' in done.stderr) == ("", True)
    assert plsa("search", "the", *english).stdout == ""
    assert rows("search", "zebra yeast", *english) == rows("search", "yeast", *english)


def test_bm25_by_hand_and_a_word_that_the_topics_left_out():
    write(
        "c.jsonl",
        "".join(
            json.dumps({"text": text}) + "\n" for text in ("cat cat dog", "dog bird", "bird cat", "zorro")
        ),
    )
    plsa("train", "c.jsonl", 2, "--min-df", 2)
    idf = np.log(1 + 2.5 / 2.5)
    expected = [idf * 2 * 2.2 / (2 + 1.2 * (0.25 + 0.75 * 3 / 2)), idf * 2.2 / (1 + 1.2)]
    found = rows("search", "cat", "--by", "words")
    assert [row[0] for row in found] == ["1", "3"]
    assert [float(row[1]) for row in found] == pytest.approx(expected)
    assert names("search", "Zorro") == ["4"]


def test_a_batch_gives_what_single_queries_give(english):
    write("q.tsv", "id\ttext\r\nq1\trocket launch\r\n\r\nq2\tzebra\r\nq3\tbread\r\n")
    batch = rows("search", "--queries", "q.tsv", "--top", 3, *english)
    single = [
        [q, name]
        for q, text in (("q1", "rocket launch"), ("q3", "bread"))
        for name in names("search", text, "--top", 3, *english)
    ]
    assert [row[:2] for row in batch] == single
    run = plsa("search", "--queries", "q.tsv", "--top", 3, "--trec", *english).stdout.splitlines()
    assert [line.split() for line in run] == [
        [q, "Q0", d, str(i % 3 + 1), s, "plsa"] for i, (q, d, s) in enumerate(batch)
    ]
    assert "q.tsv:1" in error("search", "--queries", write("q.tsv", "no tab here\n"), *english)


def test_labels_and_reasons(english):
    name, _, title, reason = rows("search", "sourdough", "--labels", "--explain", *english)[0]
    assert (name, title) == ("baking-4", "Sourdough")
    assert reason.endswith("words: sourdough")


def test_clusters_are_the_themes(english):
    found = rows("cluster", "--clusters", 6, *english)
    assert found == rows("cluster", "--clusters", 6, "--threads", 1, *english)
    pairs = {(name.split("-")[0], number) for name, number in found[:60]}
    assert len(pairs) == len(dict(pairs)) == len({number for _, number in pairs}) == 6
    summary = table(plsa("cluster", "--clusters", 6, "--summary", "--labels", "--explain", *english).stdout)
    assert [int(row[1]) for row in summary] == np.bincount([int(row[1]) for row in found]).tolist()
    space = summary[int(dict(pairs)["space"])]
    assert "orbit" in space[2].split(", ")
    assert space[3].startswith(("space", "far-away", "lift-off"))
    assert "64" in error("cluster", "--clusters", 65, *english, status=2)


def test_a_cluster_is_described_by_its_own_words():
    table = tickets(0, themes=("fruit", "space", "sport", "sea"))
    model = plsa_cli.train(table, 2, auto=True)
    texts = dict(table.select("id", "text").rows())
    members = model.cluster(clusters=4)
    for summary in model.cluster(clusters=4, summary=True, top=5):
        used = {
            word for name, cluster in members if cluster == summary.cluster for word in texts[name].split()
        }
        assert set(summary.words) <= used


def test_without_a_number_a_cluster_is_the_strongest_topic():
    plsa("train", write_counts("c.txt", planted()), 4)
    plsa("cluster", "-o", "clusters.tsv")
    found = [int(row[1]) for row in table(Path("clusters.tsv").read_text())]
    assert found == exported()["p_z_given_d"].argmax(axis=1).tolist()
