"""`search`, `similar` and `cluster` on the sample texts."""

import json
from pathlib import Path

import numpy as np
import pytest

import plsa_cli
from tests.helpers import SAMPLES, error, exported, planted, plsa, rows, table, write, write_counts
from tests.invariants.worlds import tickets

# For each language: two texts that share most of their words, how the names on the first one's theme begin,
# and two texts on one theme that share no word.
CASES = {
    "english": ("cheap-fruit", "cheap-phone", "orchard", "lift-off", "far-away"),
    "chinese": ("买水果", "买手机", "水果", "升空", "远航"),
}


def names(*arguments):
    """The first column of what a command prints."""
    return [row[0] for row in rows(*arguments)]


@pytest.fixture(scope="module")
def english(tmp_path_factory):
    """The options that name a model of the English sample."""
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
    with_the_word = names("search", "Goalkeepers", "--by", "words", *english)
    assert sorted(with_the_word) == ["football-2", "football-7", "football-8"]
    for by in ("topics", "both"):
        matches = names("search", "Goalkeepers", "--by", by, *english)
        assert len(matches) == 10
        assert all(name.startswith("football") for name in matches[:8])
    assert len(rows("topics", "--word", "apples", *english)) >= 2


def test_unknown_words_are_named(english):
    done = plsa("search", "zebra", *english)
    assert done.stdout == ""
    assert '"zebra"' in done.stderr
    assert plsa("search", "the", *english).stdout == ""
    assert rows("search", "zebra yeast", *english) == rows("search", "yeast", *english)


def test_bm25_by_hand_and_a_word_that_the_topics_left_out():
    texts = ["cat cat dog", "dog bird", "bird cat", "zorro"]
    write("c.jsonl", "".join(json.dumps({"text": text}) + "\n" for text in texts))
    plsa("train", "c.jsonl", 2, "--min-df", 2)

    def bm25_of_cat(count, length):
        # Two of the four texts have the word, and their mean length is 2.
        idf = np.log(1 + 2.5 / 2.5)
        return idf * count * 2.2 / (count + 1.2 * (0.25 + 0.75 * length / 2))

    matches = rows("search", "cat", "--by", "words")
    assert [row[0] for row in matches] == ["1", "3"]
    expected = [bm25_of_cat(count=2, length=3), bm25_of_cat(count=1, length=2)]
    assert [float(row[1]) for row in matches] == pytest.approx(expected)
    assert names("search", "Zorro") == ["4"]


def test_a_batch_gives_what_single_queries_give(english):
    write("q.tsv", "id\ttext\r\nq1\trocket launch\r\n\r\nq2\tzebra\r\nq3\tbread\r\n")
    batch = rows("search", "--queries", "q.tsv", "--top", 3, *english)
    single = []
    for query, text in {"q1": "rocket launch", "q3": "bread"}.items():
        single += [[query, name] for name in names("search", text, "--top", 3, *english)]
    assert [row[:2] for row in batch] == single

    run = plsa("search", "--queries", "q.tsv", "--top", 3, "--trec", *english).stdout.splitlines()
    expected = [
        [query, "Q0", name, str(i % 3 + 1), score, "plsa"] for i, (query, name, score) in enumerate(batch)
    ]
    assert [line.split() for line in run] == expected
    assert "q.tsv:1" in error("search", "--queries", write("q.tsv", "no tab here\n"), *english)


def test_labels_and_reasons(english):
    name, _, title, reason = rows("search", "sourdough", "--labels", "--explain", *english)[0]
    assert (name, title) == ("baking-4", "Sourdough")
    assert reason.endswith("words: sourdough")


def test_clusters_are_the_themes(english):
    members = rows("cluster", "--clusters", 6, *english)
    assert members == rows("cluster", "--clusters", 6, "--threads", 1, *english)

    # The first sixty texts are named after their themes, as in "space-1".
    theme_and_cluster = {(name.split("-")[0], cluster) for name, cluster in members[:60]}
    cluster_of_theme = dict(theme_and_cluster)
    assert len(theme_and_cluster) == len(cluster_of_theme) == len(set(cluster_of_theme.values())) == 6

    summary = table(plsa("cluster", "--clusters", 6, "--summary", "--labels", "--explain", *english).stdout)
    sizes = np.bincount([int(cluster) for _, cluster in members])
    assert [int(row[1]) for row in summary] == sizes.tolist()
    space = summary[int(cluster_of_theme["space"])]
    assert "orbit" in space[2].split(", ")
    assert space[3].startswith(("space", "far-away", "lift-off"))
    assert "64" in error("cluster", "--clusters", 65, *english, status=2)


def test_a_cluster_is_described_by_its_own_words():
    frame = tickets(0, themes=("fruit", "space", "sport", "sea"))
    model = plsa_cli.train(frame, 2, auto=True)
    text_of = dict(frame.select("id", "text").rows())
    members = model.cluster(clusters=4)
    for summary in model.cluster(clusters=4, summary=True, top=5):
        texts = [text_of[name] for name, cluster in members if cluster == summary.cluster]
        assert set(summary.words) <= set(" ".join(texts).split())


def test_without_a_number_a_cluster_is_the_strongest_topic():
    plsa("train", write_counts("c.txt", planted()), 4)
    plsa("cluster", "-o", "clusters.tsv")
    clusters = [int(row[1]) for row in table(Path("clusters.tsv").read_text())]
    assert clusters == exported()["p_z_given_d"].argmax(axis=1).tolist()
