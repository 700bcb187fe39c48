"""`evaluate --queries`: the rankings of `search`, against judgments of relevance."""

import numpy as np

from plsa_cli.corpus.csr import CSR
from plsa_cli.corpus.strings import Strings
from plsa_cli.errors import PlsaError, counted, listed, logger
from plsa_cli.evaluate.ranking import average_precision, ndcg, nine_point_precision
from plsa_cli.model.trained import Model
from plsa_cli.query.lookup import Lookup
from plsa_cli.query.search import Scorer, Searcher, only_positive
from plsa_cli.query.vectors import TermVectors
from plsa_cli.runtime.ranking import concatenated
from plsa_cli.runtime.threads import Threads

# How many documents are ranked for a query, and how many of those its NDCG looks at.
_SEARCH_DEPTH = 10_000
_NDCG_DEPTH = 10
# An error names this many of the judged documents.
_N_EXAMPLES = 3


def retrieval_measures(
    model: Model, texts: dict[str, str], judgments: dict[str, dict[str, float]], threads: Threads
) -> dict[str, float]:
    """The rows of `evaluate --queries`: each scorer's means over the queries that have a relevant document.

    By a query's id, `texts` has its text, and `judgments` the grade of each document by its name.
    """
    query_ids = _queries_with_relevant(texts, judgments)
    judged = _judged_matrix(model.corpus.documents, [judgments[query_id] for query_id in query_ids])
    # Queries x the model's words, with counts.
    queries, _unknown_words = Lookup(model.corpus).queries([texts[query_id] for query_id in query_ids])
    searcher = Searcher(model)
    term_counts = TermVectors.term_counts(model.corpus)
    # The default of `search`, which mixes topics and BM25; each of those alone; and cosines of raw counts.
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
    """Queries x documents: the positive grades.

    A document that the model lacks gets an id after all of `documents`, so it counts but is never found.
    """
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
