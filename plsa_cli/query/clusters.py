"""Describe clusters of documents, and make the rows of `cluster`.

Throughout, `clusters` has the number of each document's cluster, and a cluster's members are its documents.
Only the documents and words that have topics, which come first in the corpus, take part. The main model is
the one of the ensemble whose topics are shown. In a log, documents are users and words are items.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from plsa_cli.corpus.corpus import Corpus, Ratings
from plsa_cli.corpus.dating import DAY
from plsa_cli.corpus.values import token_size
from plsa_cli.io.rows import Columns
from plsa_cli.model.trained import Model
from plsa_cli.query.reasons import Explainer
from plsa_cli.query.topics import DISTINCTIVE
from plsa_cli.query.vectors import TopicVectors
from plsa_cli.runtime.arrays import Array, blocks
from plsa_cli.runtime.ranking import Ranking, best_of, top_of

# Added to a word's total, which is 0 for an item that nobody likes, so that it can be divided by.
_TINY_TOTAL = 1e-9
_ROWS_PER_BLOCK = 1 << 16


class Summary(NamedTuple):
    """A cluster's mean p(z|d), and the ids of its most distinctive words and most central documents."""

    cluster: int
    size: int
    p_z: Array
    words: Array
    documents: Array


def strongest_topics(model: Model) -> Array:
    """Each document's likeliest topic in the main model. These are the clusters if no number is asked for."""
    p_z_given_d = model.main.p_z_given_d
    all_rows = blocks(len(p_z_given_d), model.main.n_topics)
    return np.concatenate([p_z_given_d[rows].argmax(axis=1) for rows in all_rows])


def summaries(model: Model, clusters: Array, n_words: int, n_documents: int) -> list[Summary]:
    """A summary of each cluster that has members, with `n_words` of its words and `n_documents` members."""
    sizes = np.bincount(clusters)
    topic_totals = _topic_totals(model, clusters, len(sizes))
    central = _central_documents(model, clusters, len(sizes), n_documents)
    words_of_cluster = _distinctive_words(model.corpus, clusters, sizes, n_words)
    return [
        Summary(
            cluster=cluster,
            size=int(sizes[cluster]),
            p_z=topic_totals[cluster] / sizes[cluster],
            words=words,
            documents=central.ids[central.rows == cluster],
        )
        for cluster, words in words_of_cluster.items()
    ]


def _topic_totals(model: Model, clusters: Array, n_clusters: int) -> Array:
    """Clusters x topics: the sum of the members' p(z|d) in the main model."""
    main = model.main
    totals = np.zeros((n_clusters, main.n_topics))
    for rows in blocks(len(clusters), main.n_topics):
        np.add.at(totals, clusters[rows], main.p_z_given_d[rows])
    return totals


def _central_documents(model: Model, clusters: Array, n_clusters: int, n: int) -> Ranking:
    """For each cluster, the `n` members whose topic vectors have the highest cosine with its centre."""
    # Unit vectors of the square roots of p(z|d), over the topics of the whole ensemble.
    vectors = TopicVectors.of_documents(model, rooted=True)
    all_rows = list(blocks(vectors.n_rows, vectors.width))
    centres = np.zeros((n_clusters, vectors.width))
    for rows in all_rows:
        np.add.at(centres, clusters[rows], vectors.take(rows))
    closeness = np.concatenate(
        [(vectors.take(rows) * centres[clusters[rows]]).sum(axis=1) for rows in all_rows]
    )
    return best_of(Ranking(rows=clusters, ids=np.arange(len(clusters)), scores=closeness), n)


def _distinctive_words(corpus: Corpus, clusters: Array, sizes: Array, n: int) -> dict[int, Array]:
    """For each cluster that has members, the `n` words that set those apart from the whole corpus.

    The measure is that of a topic's distinctive words: the word's total in the cluster, times its total in
    the corpus to the power DISTINCTIVE - 1, which is negative.
    """
    members = np.split(np.argsort(clusters, kind="stable"), np.cumsum(sizes)[:-1])
    occurrence = token_size(corpus.counts.rows)
    corpus_totals = _word_totals(corpus, np.arange(len(clusters)), occurrence)
    rarity = (corpus_totals + _TINY_TOTAL) ** (DISTINCTIVE - 1)
    words_of_cluster = {}
    for cluster in np.flatnonzero(sizes).tolist():
        totals = _word_totals(corpus, members[cluster], occurrence)
        words_of_cluster[cluster] = top_of(np.where(totals > 0, totals * rarity, -np.inf), n)
    return words_of_cluster


def _word_totals(corpus: Corpus, documents: Array, occurrence: float) -> Array:
    """How much `documents` use each word that has topics. `occurrence` is the weight of a word used once.

    Repeats within a document count by their logarithm, so that no single document decides. Of ratings, only
    those that reach the user's mean count, as 1 each.
    """
    totals = np.zeros(corpus.counts.n_words)
    mean_length = corpus.counts.rows.nnz // len(corpus.documents)
    for block in blocks(len(documents), mean_length):
        counts = corpus.counts.rows.take(documents[block])
        if isinstance(corpus, Ratings):
            uses = corpus.values.is_positive(counts)
        else:
            uses = np.log1p(counts.data[:].astype(float) / occurrence)
        totals += np.bincount(counts.indices[:], uses, len(totals))
    return totals[: corpus.n_words]


def summary_rows(corpus: Corpus, groups: list[Summary], labels: bool, explainer: Explainer | None) -> Columns:
    """A row for each of the summaries `groups`. With `labels`, its documents' titles are shown too.

    With an `explainer`, a row has a reason: what the cluster shares with its most central member.
    """
    columns: Columns = {
        "cluster": [group.cluster for group in groups],
        "size": [group.size for group in groups],
        "words": [corpus.shown_words(group.words) for group in groups],
        "documents": [corpus.documents.take(group.documents) for group in groups],
    }
    if labels:
        columns["titles"] = [corpus.document_titles(group.documents) for group in groups]
    if explainer:
        columns["reason"] = [_reason(explainer, group, group.documents[0]) for group in groups]
    return columns


def recency_columns(corpus: Corpus, clusters: Array, groups: list[Summary]) -> Columns:
    """For a log with times: each cluster's median of the days from a user's last event to the log's end."""
    if corpus.times is None:
        return {}
    # `times` has the seconds of each non-zero, or NaN if they are unknown.
    last_events = np.fmax.reduceat(corpus.times[:], corpus.counts.rows.indptr[:-1])[: len(clusters)]
    idle_days = np.maximum(corpus.period().end - last_events, 0) / DAY
    has_time = np.isfinite(idle_days)
    medians = []
    for group in groups:
        days = idle_days[(clusters == group.cluster) & has_time]
        medians.append(round(float(np.median(days)), 1) if len(days) else None)
    return {"recency": medians}


def member_rows(
    corpus: Corpus, clusters: Array, groups: list[Summary], labels: bool, explainer: Explainer | None
) -> Iterator[Columns]:
    """A row for each document, in blocks. With `labels`, it has the document's title.

    With an `explainer`, it says what the document shares with its cluster. Only then are `groups` needed.
    """
    summary_of = {group.cluster: group for group in groups}
    for block in blocks(len(clusters), size=_ROWS_PER_BLOCK):
        documents = np.arange(block.start, block.stop)
        columns: Columns = {"name": corpus.documents.take(documents), "cluster": clusters[block].tolist()}
        if labels:
            columns["title"] = corpus.document_titles(documents)
        if explainer:
            columns["reason"] = [_reason(explainer, summary_of[clusters[d]], d) for d in documents]
        yield columns


def _reason(explainer: Explainer, group: Summary, document: int) -> str:
    """The topics and words that `document` shares with the cluster, as a phrase."""
    return explainer.with_document(group.p_z, group.words, document)
