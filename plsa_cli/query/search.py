"""Rank documents for a query, by its topics, by its words, or by both with feedback."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from plsa_cli.arrays import Array, blocks
from plsa_cli.corpus.corpus import Corpus
from plsa_cli.corpus.sparse import Sparse
from plsa_cli.errors import UsageError
from plsa_cli.model import Model
from plsa_cli.query.vectors import Vectors
from plsa_cli.query.words import WordSpace, idf, product
from plsa_cli.ranking import Ranking, places, top_k

QUERIES_AT_ONCE = 32
# A signal is scaled so that the mean of this many of its best scores is 1, and its mean over all is 0.
_BEST = 5
# The best documents of a first ranking, and their strongest words, stand for what the query is about.
_FEEDBACK_DOCUMENTS, _FEEDBACK_WORDS = 10, 30


def cut_queries(corpus: Corpus, texts: Sequence[str]) -> tuple[Sparse, list[list[str]]]:
    """Queries x indexed words, cut as the corpus was, and for each the words that are not known."""
    terms = [_terms(corpus, text) for text in texts]
    keys = sorted({key for query in terms for key, _ in query})
    ids = dict(zip(keys, (corpus.stems or corpus.words).find(keys).tolist(), strict=True))
    if corpus.stems is None:
        # Someone else cut this corpus, and will usually have lowered its case.
        missing = [key for key in keys if ids[key] < 0]
        ids.update(
            zip(
                missing,
                corpus.words.find([key.lower().strip(".,;:!?\"'()") for key in missing]).tolist(),
                strict=True,
            )
        )
    cells = Counter((i, ids[key]) for i, query in enumerate(terms) for key, _ in query if ids[key] >= 0)
    rows, words, counts = np.array([(*cell, n) for cell, n in sorted(cells.items())], int).reshape(-1, 3).T
    unknown = [list(dict.fromkeys(typed for key, typed in query if ids[key] < 0)) for query in terms]
    return Sparse.of_cells(rows, words, counts, (len(texts), corpus.counts.n_words)), unknown


def _terms(corpus: Corpus, text: str) -> list[tuple[str, str]]:
    if corpus.stems is None:
        return [(word, word) for word in text.split()]
    from plsa_cli.text.cutter import query_terms

    return query_terms(text, corpus.reading)


class Searcher:
    """Scores are queries x all indexed documents, with -inf where a document does not match at all."""

    def __init__(self, model: Model) -> None:
        if model.settings.ratings:
            raise UsageError(
                "a --ratings model has no words to search; use `plsa recommend` or `plsa similar`"
            )
        self._model, self._corpus = model, model.corpus
        self._bm25 = WordSpace.bm25(model.corpus)

    def scores(self, queries: Sparse, by: str) -> Array:
        return {"words": self._by_words, "topics": self._by_topics, "both": self._by_both}[by](queries)

    def _by_words(self, queries: Sparse) -> Array:
        scores = self._bm25.scores(queries)
        return np.where(scores > 0, scores, -np.inf)

    def _by_topics(self, queries: Sparse) -> Array:
        """The idf-weighted mean over the query's words of log(p(w|d) / p(w)), under the whole ensemble."""
        n, members = self._corpus.n_documents, self._model.members
        words, narrowed = queries.where(queries.cells()[1] < self._corpus.n_words).narrowed()
        weights = narrowed.dense() * idf(self._corpus, words).astype(np.float32)
        totals = weights.sum(axis=1, keepdims=True)
        weights /= np.where(totals > 0, totals, 1)
        by_topic = [member.p_w_given_z[words] for member in members]
        p_w = sum(rows @ member.p_z[:] for rows, member in zip(by_topic, members, strict=True))
        lifts = [(rows / np.reshape(p_w, (-1, 1))).astype(np.float32) for rows in by_topic]
        scores = np.full((len(queries), len(self._corpus.documents)), -np.inf, np.float32)
        for rows in blocks(n, max(len(words), 64), 1 << 17):
            lift = sum(own @ member.p_z_given_d[rows].T for own, member in zip(lifts, members, strict=True))
            scores[:, rows] = np.where(totals > 0, weights @ np.log(lift), -np.inf)
        return scores

    def _by_both(self, queries: Sparse) -> Array:
        by_words, by_topics = self._bm25.scores(queries), self._by_topics(queries)
        scores = _scaled(by_words) + _scaled(by_topics)
        leaders = top_k(np.where((by_words > 0) | (by_topics > 0), scores, -np.inf), _FEEDBACK_DOCUMENTS)
        scores += _scaled(self._topic_feedback(leaders, len(queries)))
        scores += _scaled(self._word_feedback(leaders, len(queries)))
        # Where the topics know none of the query's words, only documents that hold one can match.
        matches = (by_words > 0) | np.isfinite(by_topics)
        return np.where(matches, scores / 4, -np.inf)

    def _topic_feedback(self, leaders: Ranking, n_queries: int) -> Array:
        vectors, n = Vectors.of_documents(self._model, rooted=True), self._corpus.n_documents
        centres, known = np.zeros((n_queries, vectors.width), np.float32), leaders.ids < n
        np.add.at(
            centres, leaders.rows[known], vectors.take(leaders.ids[known]) * _trust(leaders)[known, None]
        )
        scores = np.full((n_queries, len(self._corpus.documents)), -np.inf, np.float32)
        scores[:, :n] = vectors.dots(centres)
        return scores

    def _word_feedback(self, leaders: Ranking, n_queries: int) -> Array:
        words, vectors = self._bm25.vectors(leaders.ids).narrowed()
        if not len(words):
            return np.zeros((n_queries, len(self._corpus.documents)), np.float32)
        owners, _, values = vectors.cells()
        shares = _trust(leaders) / np.sqrt(np.bincount(owners, values**2, len(vectors)) + 1e-30)
        mixing = Sparse.of_cells(leaders.rows, np.arange(len(shares)), shares, (n_queries, len(shares)))
        centres = product(mixing, vectors)
        best = top_k(np.where(centres > 0, centres, -np.inf), _FEEDBACK_WORDS)
        shape = n_queries, self._corpus.counts.n_words
        return self._bm25.scores(Sparse.of_cells(best.rows, words[best.ids], best.scores, shape))


def _trust(leaders: Ranking) -> Array:
    return 1 / (1 + places(leaders.rows))


def _scaled(scores: Array) -> Array:
    """Signals on one scale, with no judgments needed. What a signal says nothing of gets 0."""
    known = np.isfinite(scores)
    scores = np.where(known, scores, 0)
    means = scores.sum(axis=1, keepdims=True) / np.maximum(known.sum(axis=1, keepdims=True), 1)
    centred = np.where(known, scores - means.astype(np.float32), 0)
    best = top_k(centred, _BEST)
    above = np.bincount(best.rows, np.maximum(best.scores, 0), len(scores)) / _BEST
    # A signal that is flat but for rounding must not be blown up.
    return centred / np.where(above > 1e-5, above, np.inf).astype(np.float32)[:, None]
