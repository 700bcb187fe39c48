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
    """From the rows of `similar --all`."""
    hits = defaultdict(list)
    for name, neighbour, _ in _rows(path):
        hits[name].append(_group(name) == _group(neighbour))
    return {depth: np.mean([sum(own[:depth]) / depth for own in hits.values()]) for depth in (10, 100)}


def cluster_nmi(path, labelled=None):
    from sklearn.metrics import normalized_mutual_info_score

    names, clusters = zip(*_rows(path), strict=True)
    labels = (
        dict(pl.read_ndjson(labelled).select(pl.col("id").cast(str), "label").rows()) if labelled else None
    )
    return normalized_mutual_info_score(
        [labels[name] if labels else _group(name) for name in names], clusters
    )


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
    found = (
        pytrec_eval.RelevanceEvaluator(qrels, {"map", "ndcg_cut", "iprec_at_recall"}).evaluate(run).values()
    )

    def mean(*metrics):
        return sum(query[metric] for query in found for metric in metrics) / len(metrics) / len(qrels)

    nine_point = mean(*(f"iprec_at_recall_0.{tenths}0" for tenths in range(1, 10)))
    return {"map": mean("map"), "ndcg@10": mean("ndcg_cut_10"), "nine_point": nine_point}


def _records(path):
    with (gzip.open if path.endswith(".gz") else open)(path, "rt") as lines:
        records = list(map(json.loads, lines))
    return [record["id"] for record in records], [f"{r.get('title', '')} {r['text']}" for r in records]


def embedded_retrieval(folder):
    names, texts = _records(f"{folder}/docs.jsonl")
    ids, queries = zip(*_rows(f"{folder}/queries.tsv"), strict=True)
    seconds, documents = sentence_embeddings(texts)
    scores = (sentence_embeddings(queries)[1] @ documents.T).tolist()
    run = {query: dict(zip(names, own, strict=True)) for query, own in zip(ids, scores, strict=True)}
    return {"seconds": seconds, **_trec_eval(run, f"{folder}/qrels.txt")}
