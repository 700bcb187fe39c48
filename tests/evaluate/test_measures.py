"""Each measure against a case whose answer is known."""

import math

import numpy as np
import pytest

from plsa_cli.corpus.inverted import with_index
from plsa_cli.evaluate.coherence import diversity, npmi
from plsa_cli.evaluate.ranking import average_precision, ndcg, nine_point_precision
from plsa_cli.runtime.ranking import Ranking
from tests.helpers import SAMPLES, error, planted, plsa, rows, sparse_of, values, write, write_counts


def measures(*options):
    """The rows of `evaluate`, as numbers by their names."""
    return {name: float(value) for name, value in values("evaluate", *options).items()}


def test_npmi_and_diversity(workspace):
    documents_by_words = np.array([[1, 1, 0, 5], [2, 1, 0, 1], [1, 0, 0, 1], [0, 0, 3, 1]])
    counts = with_index(sparse_of(documents_by_words), workspace, 4)
    # Word 0 meets word 1 in two documents and never meets word 2. Word 3 is in every document.
    top_words = np.array([[0, 1], [0, 2], [0, 3]])
    together = math.log((2 / 4) / (3 / 4 * 2 / 4)) / -math.log(2 / 4)
    assert npmi(counts, 4, top_words) == pytest.approx([together, -1, 0])
    assert diversity(top_words) == 4 / 6


def test_retrieval_measures():
    # Of four relevant documents, three are ranked: first, third and fourth.
    ranking = Ranking(rows=np.zeros(5, int), ids=np.array([2, 0, 1, 4, 3]), scores=np.arange(5.0)[::-1])
    judged = sparse_of(np.array([[0, 2, 1, 0, 1, 1]]))
    assert average_precision(ranking, judged) == pytest.approx([(1 + 2 / 3 + 3 / 4) / 4])
    assert nine_point_precision(ranking, judged) == pytest.approx([(2 * 1 + 5 * 3 / 4 + 2 * 0) / 9])
    ideal = 2 + 1 / math.log2(3) + 1 / 2 + 1 / math.log2(5)
    assert ndcg(ranking, judged, 10) == pytest.approx([(1 + 2 / 2 + 1 / math.log2(5)) / ideal])


def test_perplexity_and_unseen_words():
    # Two topics fit these exactly: p(x|a) = 3/4, p(y|a) = 1/4 and p(z|b) = 1.
    plsa("train", write("train.txt", "a x:3 y:1\nb z:4\n"), 2)
    write("test.txt", "b z:1 new:1\nstranger x:9\na x:2 y:1\n")
    measured = measures("--held-out", "test.txt")
    assert measured["perplexity"] == pytest.approx((3 / 4 * 3 / 4 * 1 / 4) ** -0.25, rel=1e-5)
    assert measured["unigram_perplexity"] == pytest.approx((4 / 8 * 3 / 8 * 3 / 8 * 1 / 8) ** -0.25)
    assert measured["unseen_share"] == pytest.approx(1 / 5)
    assert "plsa split" in error("evaluate", "--held-out", write("other.txt", "c x:1\n"))


def test_evaluating_search():
    plsa("train", SAMPLES / "english.jsonl", "--auto")
    write("q.tsv", "1\tgoalkeeper\n2\tzebra\n3\tnot judged\n")
    football = "".join(f"1 0 football-{number} 1\n" for number in range(1, 11))
    write("qrels", football + "1 0 space-1 0\n2 0 space-1 1\n")
    measured = measures("--queries", "q.tsv", "--qrels", "qrels")
    assert measured["queries"] == 2
    # Matching words finds three of the ten documents on football, and nothing for the second query.
    assert measured["bm25_map"] == measured["term_cosine_map"] == pytest.approx(0.3 / 2)
    assert measured["map"] > 0.45
    assert "qrels:1" in error("evaluate", "--queries", "q.tsv", "--qrels", write("qrels", "1 0 d yes\n"))


def test_diagnostics_name_what_is_wrong():
    write_counts("c.txt", planted())
    plsa("train", "c.txt", 4)
    sound = values("evaluate")
    assert sound["empty_topics"] == sound["duplicate_topics"] == sound["collapsed_topics"] == "0"

    plsa("train", "c.txt", 4, "--beta", 0.2)
    assert values("evaluate")["collapsed_topics"] == "4"
    assert any("Topics 0, 1, 2, 3 are collapsed" in value for _, value in rows("evaluate"))

    plsa("train", write("c.txt", "a x:1000 y:1000\nb u:1000 v:1000\nc rare:1\n"), 12, "--force")
    crowded = values("evaluate")
    assert int(crowded["duplicate_topics"]) > 0
    assert int(crowded["empty_topics"]) > 0


def test_sweep_recommends_the_planted_number():
    sweep = rows("sweep", write_counts("c.txt", planted(200)), "-k", "8,2,4")
    verdicts = [(size, verdict) for size, *_, verdict in sweep]
    assert verdicts == [("2", "-"), ("4", "recommended"), ("8", "-")]
    perplexities = {size: float(perplexity) for size, perplexity, *_ in sweep}
    assert perplexities["4"] < 0.8 * perplexities["2"]


def test_topics_of_ratings_are_told_apart_by_how_they_rate():
    # Everyone rates every item, so the two groups of users differ only in which they like.
    lines = [f"u{user},i{item},{5 if (user + item) % 2 else 1}\n" for user in range(40) for item in range(12)]
    plsa("train", write("r.csv", "user,item,rating\n" + "".join(lines)), 2, "--ratings")
    assert values("evaluate")["diagnosis"].startswith("No topic")
