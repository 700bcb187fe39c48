"""How well `search` ranks the documents that were judged relevant, beside BM25 and term cosine."""

from collections.abc import Callable

import numpy as np

from plsa_cli.arrays import Array
from plsa_cli.corpus.sparse import Sparse
from plsa_cli.corpus.strings import Strings
from plsa_cli.errors import PlsaError, counted, listed, notes
from plsa_cli.evaluate.ranking_metrics import gains_of, ndcg
from plsa_cli.model import Model
from plsa_cli.query.blocked import ranked
from plsa_cli.query.search import QUERIES_AT_ONCE, Searcher, cut_queries
from plsa_cli.query.words import WordSpace
from plsa_cli.ranking import Ranking, joined_rankings, places
from plsa_cli.threads import Threads

DEPTH, NDCG_DEPTH = 10_000, 10


def measure(
    model: Model, texts: dict[str, str], judgments: dict[str, dict[str, float]], threads: Threads
) -> dict[str, float]:
    """Means over the queries that have a relevant document."""
    ids = [name for name in texts if any(grade > 0 for grade in judgments.get(name, {}).values())]
    if not ids:
        raise PlsaError("no query has a relevant document; check that --queries and --qrels use the same ids")
    if unjudged := sorted(texts.keys() - set(ids)):
        notes.warning(
            f"left out {counted(len(unjudged), 'query', 'queries')} with nothing relevant: {listed(unjudged)}"
        )
    judged = _judged(model.corpus.documents, [judgments[name] for name in ids])
    queries = cut_queries(model.corpus, [texts[name] for name in ids])[0]
    searcher, counts = Searcher(model), WordSpace.term_counts(model.corpus)
    scorers: dict[str, Callable[[Sparse], Array]] = {
        "": lambda some: searcher.scores(some, "both"),
        "topics_": lambda some: searcher.scores(some, "topics"),
        "bm25_": lambda some: searcher.scores(some, "words"),
        "term_cosine_": lambda some: np.where((scores := counts.scores(some)) > 0, scores, -np.inf),
    }
    results: dict[str, float] = {}
    for prefix, scorer in scorers.items():
        ranking = _ranking(queries, len(model.corpus.documents), scorer, threads)
        results[f"{prefix}nine_point_precision"] = float(nine_point_precision(ranking, judged).mean())
        results[f"{prefix}map"] = float(average_precision(ranking, judged).mean())
        results[f"{prefix}ndcg@{NDCG_DEPTH}"] = float(ndcg(ranking, judged, NDCG_DEPTH).mean())
    return results | {"queries": len(ids)}


def average_precision(ranking: Ranking, judged: Sparse) -> Array:
    """The mean, over a row's relevant documents, of the precision where each is ranked, or 0 if it is not."""
    rows, _, precisions = _hits(ranking, judged)
    return np.bincount(rows, precisions, len(judged)) / judged.lengths()


def nine_point_precision(ranking: Ranking, judged: Sparse) -> Array:
    """The best precision at a recall of 10% or more, 20% or more, and so on to 90%, averaged."""
    rows, found, precisions = _hits(ranking, judged)
    best = np.zeros((9, len(judged)))
    for tenths, at_level in enumerate(best, 1):
        reached = 10 * found >= tenths * judged.lengths()[rows]
        np.maximum.at(at_level, rows[reached], precisions[reached])
    return best.mean(axis=0)


def _hits(ranking: Ranking, judged: Sparse) -> tuple[Array, Array, Array]:
    """For each relevant document that is ranked: its row, the number found by then, and the precision."""
    is_hit = gains_of(ranking, judged) > 0
    found = places(ranking.rows[is_hit]) + 1
    return ranking.rows[is_hit], found, found / (places(ranking.rows)[is_hit] + 1)


def _ranking(
    queries: Sparse, n_documents: int, scorer: Callable[[Sparse], Array], threads: Threads
) -> Ranking:
    def score(some: Array) -> Array:
        return scorer(queries.take(some))

    return joined_rankings(
        list(ranked(np.arange(len(queries)), n_documents, score, DEPTH, threads, QUERIES_AT_ONCE))
    )


def _judged(documents: Strings, judgments: list[dict[str, float]]) -> Sparse:
    """The relevant documents. One that the model lacks still counts, under an id that is never ranked."""
    cells = [
        (row, name, grade)
        for row, graded in enumerate(judgments)
        for name, grade in graded.items()
        if grade > 0
    ]
    rows, names, grades = zip(*cells, strict=True)
    ids = documents.find(names)
    if (missing := ids < 0).all():
        raise PlsaError(
            f"the model has none of the judged documents, such as {listed(names[:3])}; check --qrels"
        )
    if missing.any():
        unknown = sorted({names[i] for i in np.flatnonzero(missing)})
        notes.warning(f"the model lacks {counted(len(unknown), 'relevant document')}: {listed(unknown)}")
    ids[missing] = len(documents) + np.arange(missing.sum())
    return Sparse.of_cells(np.array(rows), ids, np.array(grades), (len(judgments), int(ids.max()) + 1))
