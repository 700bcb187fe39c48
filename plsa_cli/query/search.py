"""Rank documents for a query, by its topics, by its words, or by both with feedback."""

from collections.abc import Callable, Iterator

import numpy as np

from plsa_cli import TYPE_CHECKING
from plsa_cli.corpus.csr import CSR
from plsa_cli.model import Model
from plsa_cli.query.products import dense_product
from plsa_cli.query.similarity import Map, block_rows, ranked
from plsa_cli.query.vectors import TermVectors, TopicVectors, idf
from plsa_cli.runtime.arrays import Array, Ranking, blocks, ranks, top_k

if TYPE_CHECKING:
    from plsa_cli.runtime.workspace import Workspace

# From queries x indexed words to queries x documents, with -inf where a document does not match at all.
Scorer = Callable[[CSR], Array]
_BLOCK, _BYTES_PER_SCORE = 32, 32
# Up to this many words, a matrix-vector product for each beats one matrix product.
_FEW_WORDS = 8
# Scores are scaled before they are added, so that the mean of this many of the best is 1.
_BEST = 5
# The best documents of a first ranking, and their strongest words, stand for what the query is about.
_FEEDBACK_DOCUMENTS, _FEEDBACK_WORDS = 10, 30


class Searcher:
    """Scores documents for queries, which are given as queries x indexed words."""

    def __init__(self, model: Model) -> None:
        self._model, self._corpus = model, model.corpus
        self._bm25 = TermVectors.bm25(model.corpus)
        self._vectors = TopicVectors.of_documents(model, rooted=True)

    def keep(self, workspace: "Workspace") -> "Searcher":
        """Compute the documents' vectors now, for many queries."""
        self._vectors.keep(workspace)
        self._bm25.keep(workspace)
        return self

    def rankings(
        self, queries: CSR, by: str | Scorer, top: int, each: Map, chosen: Array | None = None
    ) -> Iterator[Ranking]:
        """The `top` `chosen` documents for each query, `by` "words", "topics", "both" or a function."""
        named = {"words": self._by_words, "topics": self._by_topics, "both": self._by_both}
        scorer = named[by] if isinstance(by, str) else by
        n_rows = min(_BLOCK, block_rows(len(self._corpus.documents), score_bytes=_BYTES_PER_SCORE))

        def scores(some: Array) -> Array:
            found = scorer(queries.take(some))
            return found if chosen is None else np.where(chosen, found, -np.inf)

        return ranked(np.arange(len(queries)), n_rows, scores, top, each)

    def _by_words(self, queries: CSR) -> Array:
        return only_positive(self._bm25.scores(queries))

    def _by_topics(self, queries: CSR) -> Array:
        """The idf-weighted mean over the query's words of log(p(w|d) / p(w)), under the whole ensemble."""
        n, members = self._corpus.n_documents, self._model.members
        words, counts = queries.first_columns(self._corpus.n_words).compacted()
        weights = counts.toarray() * idf(self._corpus, words).astype(np.float32)
        totals = weights.sum(axis=1, keepdims=True)
        weights /= np.where(totals > 0, totals, 1)
        by_topic = [member.p_w_given_z[words] for member in members]
        p_w = sum(rows @ member.p_z[:] for rows, member in zip(by_topic, members, strict=True))
        lifts = [(rows / np.reshape(p_w, (-1, 1))).astype(np.float32) for rows in by_topic]
        scores = np.full((len(queries), len(self._corpus.documents)), -np.inf, np.float32)
        for rows in blocks(n, max(len(words), 128), 1 << 17):
            pairs = zip(lifts, (member.p_z_given_d[rows] for member in members), strict=True)
            if len(words) <= _FEW_WORDS:
                lift = sum((mixes @ own[:, :, None])[:, :, 0] for own, mixes in pairs)
            else:
                lift = sum(own @ mixes.T for own, mixes in pairs)
            scores[:, rows] = np.where(totals > 0, weights @ np.log(lift), -np.inf)
        return scores

    def _by_both(self, queries: CSR) -> Array:
        by_words, by_topics = self._bm25.scores(queries), self._by_topics(queries)
        scores = _scaled(by_words) + _scaled(by_topics)
        leaders = top_k(np.where((by_words > 0) | (by_topics > 0), scores, -np.inf), _FEEDBACK_DOCUMENTS)
        scores += _scaled(self._topic_feedback(leaders, len(queries)))
        scores += _scaled(self._word_feedback(leaders, len(queries)))
        # Where the topics know none of the query's words, only documents that hold one can match.
        matches = (by_words > 0) | np.isfinite(by_topics)
        return np.where(matches, scores / 4, -np.inf)

    def _topic_feedback(self, leaders: Ranking, n_queries: int) -> Array:
        """Each document's topic cosine with the query's `leaders`: the best documents of a first ranking."""
        vectors, n = self._vectors, self._corpus.n_documents
        centres, known = np.zeros((n_queries, vectors.width), np.float32), leaders.ids < n
        weighted = vectors.take(leaders.ids[known]) * _rank_weights(leaders)[known, None]
        np.add.at(centres, leaders.rows[known], weighted)
        scores = np.full((n_queries, len(self._corpus.documents)), -np.inf, np.float32)
        scores[:, :n] = vectors.dots(centres)
        return scores

    def _word_feedback(self, leaders: Ranking, n_queries: int) -> Array:
        """Each document's BM25 score for the strongest words of the query's `leaders`."""
        words, vectors = self._bm25.vectors(leaders.ids).compacted()
        if not len(words):
            return np.zeros((n_queries, len(self._corpus.documents)), np.float32)
        owners, _, values = vectors.coo()
        shares = _rank_weights(leaders) / np.sqrt(np.bincount(owners, values**2, len(vectors)) + 1e-30)
        mixing = CSR.from_coo(leaders.rows, np.arange(len(shares)), shares, (n_queries, len(shares)))
        best = top_k(only_positive(dense_product(mixing, vectors)), _FEEDBACK_WORDS)
        shape = n_queries, self._corpus.counts.n_words
        return self._bm25.scores(CSR.from_coo(best.rows, words[best.ids], best.scores, shape))


def only_positive(scores: Array) -> Array:
    return np.where(scores > 0, scores, -np.inf)


def _rank_weights(leaders: Ranking) -> Array:
    return 1 / (1 + ranks(leaders.rows))


def _scaled(scores: Array) -> Array:
    """Give each row a mean of 0, and its best scores a mean of 1. -inf becomes 0."""
    known = np.isfinite(scores)
    scores = np.where(known, scores, 0)
    means = scores.sum(axis=1, keepdims=True) / np.maximum(known.sum(axis=1, keepdims=True), 1)
    centred = np.where(known, scores - means.astype(np.float32), 0)
    best = top_k(centred, _BEST)
    above = np.bincount(best.rows, np.maximum(best.scores, 0), len(scores)) / _BEST
    # Scores that differ only by rounding must not be blown up.
    return centred / np.where(above > 1e-5, above, np.inf).astype(np.float32)[:, None]
