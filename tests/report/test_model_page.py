"""The page as a file: its numbers, its size and how it is written."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from plsa_cli.corpus.corpus import Texts
from plsa_cli.corpus.strings import Strings
from plsa_cli.query.vectors import TopicVectors
from plsa_cli.report.pages import model_page
from plsa_cli.store.manifest import open_model
from tests.helpers import SAMPLES, error, plsa, write
from tests.report.pages import NASTY, data_of, pairs

# The page holds scores in whole thousandths.
ROUNDING = 0.00051


def assert_same_ranking(shown, printed):
    assert [key for key, _ in shown] == [row[0] for row in printed]
    assert [score for _, score in shown] == pytest.approx([float(row[1]) for row in printed], abs=ROUNDING)


@pytest.mark.parametrize(("relevance", "options"), [(1, []), (0.6, ["--distinctive"])])
def test_shares_and_words_are_those_of_topics(english, relevance, options):
    data = english.data
    printed = english.rows("topics", *options)
    for row, topic, bars in zip(printed, data["topics"], data["bars"], strict=True):
        order = bars["orders"][data["relevances"].index(relevance)]
        assert [data["words"]["names"][bars["words"][i]] for i in order[:10]] == row[2:]
        assert topic["share"] == pytest.approx(float(row[1]))


@pytest.mark.parametrize(
    ("table", "key", "option", "name"),
    [("words", "senses", "--word", "apple"), ("documents", "mixes", "--document", "phone-1")],
)
def test_senses_and_mixes_are_those_of_topics(english, table, key, option, name):
    columns = english.data[table]
    ranking = columns[key][columns["names"].index(name)]
    shown = [(str(z), share) for z, share in pairs(ranking)]
    assert_same_ranking(shown, english.rows("topics", option, name))


def test_neighbours_are_those_of_similar(english):
    documents = english.data["documents"]
    shown = [(documents["names"][d], score) for flat in documents["neighbours"] for d, score in pairs(flat)]
    assert_same_ranking(shown, [row[1:] for row in english.rows("similar", "--all", "--top", 6)])


def test_strongest_documents_are_those_of_topics(english):
    data = english.data
    for flat, row in zip(data["strongest"], english.rows("topics", "--explain"), strict=True):
        names = {data["documents"]["names"][d] for d, _ in pairs(flat)}
        shares = [share for _, share in pairs(flat)]
        assert set(row[-1].split(", ")) <= names
        assert shares == sorted(shares, reverse=True)


def test_the_overview_has_the_measures_of_evaluate(english):
    measures = dict(english.rows("evaluate"))
    assert f"<dd>{float(measures['npmi']):.3f}</dd>".replace("-", "−") in english.html
    assert measures["diagnosis"] in english.html
    assert 'id="sampled"' not in english.html


def test_the_same_model_gives_the_same_bytes_on_stdout_with_any_threads(english):
    assert plsa("report", "-", "-m", english.folder, "--threads", 1).stdout == english.html


def test_the_page_refers_to_nothing_outside_itself(english):
    assert "default-src &#39;none&#39;" in english.html
    assert not re.search(r"https?:|url\(|@import|\ssrc=", english.html)


def test_markup_from_the_corpus_is_escaped(nasty_text, nasty_counts):
    assert nasty_text.data["documents"]["names"] == nasty_text.data["documents"]["titles"] == NASTY
    assert NASTY[0] in nasty_counts.data["words"]["names"]
    for html in (nasty_text.html, nasty_counts.html):
        assert html.count("<script") == html.count("</script") == 2
        assert not re.search("<img|<!--|<svg/|<b>'", html)


def test_ratings_show_what_each_topic_likes(ratings):
    data = ratings.data
    for key, sign in (("above", 1), ("below", -1)):
        items_by_topic = [bars[key] for bars in data["bars"]]
        parities = [{int(data["words"]["names"][w]) % 2 for w, _ in items} for items in items_by_topic]
        assert parities in ([{0}, {1}], [{1}, {0}])
        assert all(sign * difference > 0 for items in items_by_topic for _, difference in items)


def test_no_excerpts_keeps_the_text_out(make_report):
    report = make_report(SAMPLES / "english.jsonl", "-k", 3, "--no-excerpts")
    assert not {"excerpts", "heaviest"} & set(report.data["documents"])
    assert "hang in the orchard" not in report.html


@pytest.fixture(scope="module")
def crowd(make_report):
    """More documents than a page holds. Each has four words, from one of forty overlapping ranges."""
    rng = np.random.default_rng(0)
    first_words = np.arange(21_000) % 40 * 10
    words = first_words[:, None] + rng.integers(0, 25, (21_000, 4))
    lines = (f"d{d}\t" + " ".join(f"w{w}:1" for w in row) for d, row in enumerate(words.tolist()))
    return make_report("crowd.txt", "-k", 8, "-n", 5, content="\n".join(lines))


def test_many_documents_are_sampled_and_the_page_says_so(crowd):
    documents = crowd.data["documents"]
    assert f"a sample of {len(documents['names']):,} documents" in crowd.html
    assert len(documents["names"]) == 20_000
    ids = np.array([int(name[1:]) for name in documents["names"]])
    vectors = TopicVectors.of_documents(open_model(crowd.folder)).take(ids)
    best = np.sort(vectors[:-1] @ vectors[-1])[::-1][:6]
    shown = pairs(documents["neighbours"][-1])
    assert [vectors[d] @ vectors[-1] for d, _ in shown] == pytest.approx(best, abs=1e-5)
    assert [score for _, score in shown] == pytest.approx(best, abs=ROUNDING)


def test_long_text_shrinks_the_sample_to_keep_the_size(crowd, workspace):
    model = open_model(crowd.folder)
    titled = replace(model.corpus, labels=Strings.of(["title " * 1000] * model.corpus.n_words))
    excerpts = Strings.of(["<苹果>" * 50] * model.corpus.n_documents)
    corpus = Texts(**vars(titled), stems=titled.words, excerpts=excerpts)
    page = model_page(model._replace(corpus=corpus), workspace)
    assert 8e6 < len(page) < 10e6
    assert len(data_of(page.decode())["documents"]["names"]) < 10_000


def test_failures_are_one_line_and_leave_files_alone(english):
    old = write("old.html", "as it was")
    assert "no model here" in error("report", old)
    assert "cannot be written" in error("report", "nowhere/page.html", "-m", english.folder)
    corpus = write("corpus.txt", "as it was")
    assert "is not a page" in error("report", corpus, "-m", english.folder, status=2)
    assert [path.read_text() for path in Path().iterdir()] == ["as it was"] * 2
