"""Scores worked out apart from plsa. A document of 20 Newsgroups is named `group/number`."""

import gzip
import json
from collections import defaultdict
from pathlib import Path

import numpy as np
import polars as pl

from tests.benchmarks.peers import sentence_embeddings


def _group(name):
    return name.split("/")[0]


def _rows(path, separator="\t"):
    return [line.split(separator) for line in Path(path).read_text().splitlines()]


def neighbour_precision(path):
    """The share of the 10 and the 100 nearest that are of a document's group, from `similar --all`."""
    hits = defaultdict(list)
    for name, neighbour, _ in _rows(path):
        hits[name].append(_group(name) == _group(neighbour))
    return {depth: np.mean([sum(ranked[:depth]) / depth for ranked in hits.values()]) for depth in (10, 100)}


def cluster_nmi(path, labelled=None):
    """NMI of the rows of `cluster`, with the labels in the JSON Lines `labelled` or else with newsgroups."""
    from sklearn.metrics import normalized_mutual_info_score

    names, clusters = zip(*_rows(path), strict=True)
    if labelled:
        label_of = dict(pl.read_ndjson(labelled).select(pl.col("id").cast(str), "label").rows())
        labels = [label_of[name] for name in names]
    else:
        labels = [_group(name) for name in names]
    return normalized_mutual_info_score(labels, clusters)


def trec_eval(run_path, qrels_path):
    run = defaultdict(dict)
    for query, _, document, _, score, _ in _rows(run_path, None):
        run[query][document] = float(score)
    return _trec_eval(run, qrels_path)


def _trec_eval(run, qrels_path):
    import pytrec_eval

    qrels = defaultdict(dict)
    for query, _, document, grade in _rows(qrels_path, None):
        qrels[query][document] = int(grade)
    evaluator = pytrec_eval.RelevanceEvaluator(qrels, {"map", "ndcg_cut", "iprec_at_recall"})
    by_query = evaluator.evaluate(run).values()

    def mean(*metrics):
        return sum(query[metric] for query in by_query for metric in metrics) / len(metrics) / len(qrels)

    nine_point = mean(*(f"iprec_at_recall_0.{tenths}0" for tenths in range(1, 10)))
    return {"map": mean("map"), "ndcg@10": mean("ndcg_cut_10"), "nine_point": nine_point}


def _records(path):
    with (gzip.open if path.endswith(".gz") else open)(path, "rt") as lines:
        records = list(map(json.loads, lines))
    return [record["id"] for record in records], [f"{r.get('title', '')} {r['text']}" for r in records]


def embedded_retrieval(folder):
    """The time to embed a test collection, and the measures of ranking it by cosine."""
    names, texts = _records(f"{folder}/docs.jsonl")
    ids, queries = zip(*_rows(f"{folder}/queries.tsv"), strict=True)
    seconds, documents = sentence_embeddings(texts)
    _, query_vectors = sentence_embeddings(queries)
    scores = (query_vectors @ documents.T).tolist()
    run = {query: dict(zip(names, row, strict=True)) for query, row in zip(ids, scores, strict=True)}
    return {"seconds": seconds, **_trec_eval(run, f"{folder}/qrels.txt")}
