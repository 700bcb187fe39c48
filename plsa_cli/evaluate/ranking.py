"""Measures of rankings against judgments, and of `search` by them. A measure has a value for each row."""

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

DEPTH, NDCG_DEPTH = 10_000, 10


def gains_of(ranking: Ranking, judged: CSR) -> Array:
    """The grade of each entry of `ranking` in `judged`, rows x ids, or 0 where it has none."""
    rows, ids, grades = judged.coo()
    if not len(grades):
        return np.zeros(len(ranking.ids))
    width = max(judged.n_columns, int(ranking.ids.max(initial=0)) + 1)
    keys = rows.astype(np.int64) * width + ids
    wanted = ranking.rows.astype(np.int64) * width + ranking.ids
    order = np.argsort(keys)
    found = order[np.minimum(np.searchsorted(keys, wanted, sorter=order), len(keys) - 1)]
    return np.where(keys[found] == wanted, grades[found], 0.0)


def ndcg(ranking: Ranking, judged: CSR, k: int) -> Array:
    """The sum of grade / log2(rank + 1) over the top `k`, as a share of the most that it could be.

    `judged` has every relevant entry with its grade, also those that could never be ranked.
    """
    rows, _, grades = judged.coo()
    ideal = _discounted(rows, grades[np.lexsort((-grades, rows))], len(judged), k)
    reached = _discounted(ranking.rows, gains_of(ranking, judged), len(judged), k)
    return reached / np.where(ideal > 0, ideal, 1)


def precision(ranking: Ranking, judged: CSR, k: int) -> Array:
    """The share of `k` places that hold a relevant entry."""
    return _hits(ranking, judged, k) / k


def recall(ranking: Ranking, judged: CSR, k: int) -> Array:
    """The share of the relevant entries that are in the top `k`."""
    rows, _, grades = judged.coo()
    return _hits(ranking, judged, k) / np.maximum(np.bincount(rows, grades > 0, len(judged)), 1)


def _hits(ranking: Ranking, judged: CSR, k: int) -> Array:
    is_hit = (gains_of(ranking, judged) > 0) & (ranks(ranking.rows) < k)
    return np.bincount(ranking.rows, is_hit, len(judged))


def _discounted(rows: Array, gains: Array, n_rows: int, k: int) -> Array:
    place = ranks(rows)
    return np.bincount(rows, np.where(place < k, gains / np.log2(place + 2), 0), n_rows)


def average_precision(ranking: Ranking, judged: CSR) -> Array:
    """The mean, over a row's relevant documents, of the precision where each is ranked, or 0 if it is not."""
    rows, _, precisions = _hit_precisions(ranking, judged)
    return np.bincount(rows, precisions, len(judged)) / judged.lengths()


def nine_point_precision(ranking: Ranking, judged: CSR) -> Array:
    """The best precision at a recall of 10% or more, 20% or more, and so on to 90%, averaged."""
    rows, found, precisions = _hit_precisions(ranking, judged)
    best = np.zeros((9, len(judged)))
    for tenths, at_level in enumerate(best, 1):
        reached = 10 * found >= tenths * judged.lengths()[rows]
        np.maximum.at(at_level, rows[reached], precisions[reached])
    return best.mean(axis=0)


def _hit_precisions(ranking: Ranking, judged: CSR) -> tuple[Array, Array, Array]:
    """For each relevant document that is ranked: its row, the number found by then, and the precision."""
    is_hit = gains_of(ranking, judged) > 0
    found = ranks(ranking.rows[is_hit]) + 1
    return ranking.rows[is_hit], found, found / (ranks(ranking.rows)[is_hit] + 1)


def retrieval_measures(
    model: Model, texts: dict[str, str], judgments: dict[str, dict[str, float]], threads: Threads
) -> dict[str, float]:
    """The rows of `evaluate --queries`: means over the queries that have a relevant document."""
    ids = [name for name in texts if any(grade > 0 for grade in judgments.get(name, {}).values())]
    if not ids:
        raise PlsaError("no query has a relevant document; check that --queries and --qrels use the same ids")
    if unjudged := sorted(texts.keys() - set(ids)):
        how_many = counted(len(unjudged), "query", "queries")
        logger.warning(f"left out {how_many} with nothing relevant: {listed(unjudged)}")
    judged = _judged(model.corpus.documents, [judgments[name] for name in ids])
    queries = Lookup(model.corpus).queries([texts[name] for name in ids])[0]
    searcher, counts = Searcher(model), TermVectors.term_counts(model.corpus)
    scorers: dict[str, str | Scorer] = {"": "both", "topics_": "topics", "bm25_": "words"}
    scorers["term_cosine_"] = lambda some: only_positive(counts.scores(some))
    results: dict[str, float] = {}
    for prefix, scorer in scorers.items():
        ranking = concatenated(list(searcher.rankings(queries, scorer, DEPTH, threads.map)))
        results[f"{prefix}nine_point_precision"] = float(nine_point_precision(ranking, judged).mean())
        results[f"{prefix}map"] = float(average_precision(ranking, judged).mean())
        results[f"{prefix}ndcg@{NDCG_DEPTH}"] = float(ndcg(ranking, judged, NDCG_DEPTH).mean())
    return results | {"queries": len(ids)}


def _judged(documents: Strings, judgments: list[dict[str, float]]) -> CSR:
    """Queries x documents: the relevant grades. A document that the model lacks gets an id of its own."""
    relevant = [(i, name, own[name]) for i, own in enumerate(judgments) for name in own if own[name] > 0]
    rows, names, grades = zip(*relevant, strict=True)
    ids = documents.find(names)
    if (missing := ids < 0).all():
        examples = listed(names[:3])
        raise PlsaError(f"the model has none of the judged documents, such as {examples}; check --qrels")
    if missing.any():
        unknown = sorted({names[i] for i in np.flatnonzero(missing)})
        logger.warning(f"the model lacks {counted(len(unknown), 'relevant document')}: {listed(unknown)}")
    ids[missing] = len(documents) + np.arange(missing.sum())
    return CSR.from_coo(np.array(rows), ids, np.array(grades), (len(judgments), int(ids.max()) + 1))
