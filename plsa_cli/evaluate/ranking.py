"""Measures of rankings against judgments of relevance, and the evaluation of `search` by them.

A row is a query or a user, and an id a document or an item. `judged` is rows x ids, with the grade of each
relevant id, including those that could never be ranked. A measure has a value for each row.
"""

from typing import NamedTuple

import numpy as np

from plsa_cli.corpus.csr import CSR
from plsa_cli.corpus.strings import Strings
from plsa_cli.errors import PlsaError, counted, listed, logger
from plsa_cli.model import Model
from plsa_cli.query.lookup import Lookup
from plsa_cli.query.search import Scorer, Searcher, only_positive
from plsa_cli.query.vectors import TermVectors
from plsa_cli.runtime.arrays import Array, Ranking, concatenated, ranks
from plsa_cli.runtime.machine import Threads

# How many documents are ranked for a query, and how many of those its NDCG looks at.
_SEARCH_DEPTH = 10_000
_NDCG_DEPTH = 10
# The levels of recall, in tenths, that nine-point precision is averaged over.
_RECALL_TENTHS = range(1, 10)
# An error names this many of the judged documents.
_N_EXAMPLES = 3


class _Hits(NamedTuple):
    """The relevant entries of a ranking, in its order."""

    rows: Array
    # The hits of the row up to and including this one, and their share of the places so far.
    n_found: Array
    precisions: Array


def grades_of(rows: Array, ids: Array, judged: CSR) -> Array:
    """judged[rows[i], ids[i]] for each i, or 0 where it has no such entry."""
    judged_rows, judged_ids, grades = judged.coo()
    if not len(grades):
        return np.zeros(len(ids))
    # Each pair of a row and an id becomes one integer, so that a binary search can find it.
    width = max(judged.n_columns, int(ids.max(initial=0)) + 1)
    judged_keys = judged_rows.astype(np.int64) * width + judged_ids
    wanted_keys = rows.astype(np.int64) * width + ids
    order = np.argsort(judged_keys)
    nearest = order[np.minimum(np.searchsorted(judged_keys, wanted_keys, sorter=order), len(order) - 1)]
    return np.where(judged_keys[nearest] == wanted_keys, grades[nearest], 0.0)


def ndcg(ranking: Ranking, judged: CSR, k: int) -> Array:
    """The sum of grade / log2(rank + 1) over the top `k`, as a share of the most that it could be."""
    rows, _, grades = judged.coo()
    best_first = np.lexsort((-grades, rows))
    ideal = _dcg(rows, grades[best_first], len(judged), k)
    reached = _dcg(ranking.rows, grades_of(ranking.rows, ranking.ids, judged), len(judged), k)
    return reached / np.where(ideal > 0, ideal, 1)


def precision(ranking: Ranking, judged: CSR, k: int) -> Array:
    """The share of the top `k` places that hold a relevant entry."""
    return _n_hits(ranking, judged, k) / k


def recall(ranking: Ranking, judged: CSR, k: int) -> Array:
    """The share of the relevant entries that are in the top `k`."""
    rows, _, grades = judged.coo()
    n_relevant = np.bincount(rows, grades > 0, len(judged))
    return _n_hits(ranking, judged, k) / np.maximum(n_relevant, 1)


def average_precision(ranking: Ranking, judged: CSR) -> Array:
    """The mean, over a row's relevant entries, of the precision where each is ranked, or 0 if it is not."""
    hits = _hits(ranking, judged)
    return np.bincount(hits.rows, hits.precisions, len(judged)) / judged.lengths()


def nine_point_precision(ranking: Ranking, judged: CSR) -> Array:
    """The best precision at a recall of 10% or more, 20% or more, and so on to 90%, averaged."""
    hits = _hits(ranking, judged)
    n_relevant = judged.lengths()[hits.rows]
    best_precisions = np.zeros((len(_RECALL_TENTHS), len(judged)))
    for level, tenths in enumerate(_RECALL_TENTHS):
        has_recall = 10 * hits.n_found >= tenths * n_relevant
        np.maximum.at(best_precisions[level], hits.rows[has_recall], hits.precisions[has_recall])
    return best_precisions.mean(axis=0)


def _dcg(rows: Array, grades: Array, n_rows: int, k: int) -> Array:
    """Each row's discounted cumulative gain at `k`, given the sorted `rows` and their grades as ranked."""
    places = ranks(rows)
    return np.bincount(rows, np.where(places < k, grades / np.log2(places + 2), 0), n_rows)


def _is_relevant(ranking: Ranking, judged: CSR) -> Array:
    return grades_of(ranking.rows, ranking.ids, judged) > 0


def _n_hits(ranking: Ranking, judged: CSR, k: int) -> Array:
    """How many relevant entries each row has in its top `k`."""
    is_hit = _is_relevant(ranking, judged) & (ranks(ranking.rows) < k)
    return np.bincount(ranking.rows, is_hit, len(judged))


def _hits(ranking: Ranking, judged: CSR) -> _Hits:
    is_hit = _is_relevant(ranking, judged)
    rows = ranking.rows[is_hit]
    n_found = ranks(rows) + 1
    n_places = ranks(ranking.rows)[is_hit] + 1
    return _Hits(rows=rows, n_found=n_found, precisions=n_found / n_places)


def retrieval_measures(
    model: Model, texts: dict[str, str], judgments: dict[str, dict[str, float]], threads: Threads
) -> dict[str, float]:
    """The rows of `evaluate --queries`: each scorer's means over the queries that have a relevant document.

    By a query's id, `texts` has its text, and `judgments` the grade of each document by its name.
    """
    query_ids = _queries_with_relevant(texts, judgments)
    judged = _judged_matrix(model.corpus.documents, [judgments[query_id] for query_id in query_ids])
    queries = Lookup(model.corpus).queries([texts[query_id] for query_id in query_ids])[0]
    searcher = Searcher(model)
    term_counts = TermVectors.term_counts(model.corpus)
    scorer_by_prefix: dict[str, str | Scorer] = {
        "": "both",
        "topics_": "topics",
        "bm25_": "words",
        "term_cosine_": lambda block: only_positive(term_counts.scores(block)),
    }
    measures: dict[str, float] = {}
    for prefix, scorer in scorer_by_prefix.items():
        ranking = concatenated(list(searcher.rankings(queries, scorer, _SEARCH_DEPTH, threads.map)))
        measures[f"{prefix}nine_point_precision"] = float(nine_point_precision(ranking, judged).mean())
        measures[f"{prefix}map"] = float(average_precision(ranking, judged).mean())
        measures[f"{prefix}ndcg@{_NDCG_DEPTH}"] = float(ndcg(ranking, judged, _NDCG_DEPTH).mean())
    measures["queries"] = len(query_ids)
    return measures


def _queries_with_relevant(texts: dict[str, str], judgments: dict[str, dict[str, float]]) -> list[str]:
    """The ids of the queries that have a relevant document. A warning names the others."""

    def has_relevant(query_id: str) -> bool:
        return any(grade > 0 for grade in judgments.get(query_id, {}).values())

    query_ids = [query_id for query_id in texts if has_relevant(query_id)]
    if not query_ids:
        raise PlsaError("no query has a relevant document; check that --queries and --qrels use the same ids")
    if left_out := sorted(texts.keys() - set(query_ids)):
        how_many = counted(len(left_out), "query", "queries")
        logger.warning(f"left out {how_many} with nothing relevant: {listed(left_out)}")
    return query_ids


def _judged_matrix(documents: Strings, judgments: list[dict[str, float]]) -> CSR:
    """Queries x documents: the positive grades. A document that the model lacks gets an id beyond its own."""
    relevant = [
        (row, name, grade)
        for row, grade_by_name in enumerate(judgments)
        for name, grade in grade_by_name.items()
        if grade > 0
    ]
    rows, names, grades = zip(*relevant, strict=True)
    ids = documents.find(names)
    is_unknown = ids < 0
    if is_unknown.all():
        examples = listed(names[:_N_EXAMPLES])
        raise PlsaError(f"the model has none of the judged documents, such as {examples}; check --qrels")
    if is_unknown.any():
        unknown = sorted({names[place] for place in np.flatnonzero(is_unknown)})
        logger.warning(f"the model lacks {counted(len(unknown), 'relevant document')}: {listed(unknown)}")
    ids[is_unknown] = len(documents) + np.arange(is_unknown.sum())
    return CSR.from_coo(np.array(rows), ids, np.array(grades), (len(judgments), int(ids.max()) + 1))
