"""Rank documents for a query, by its topics, by its words, or by both with feedback.

A model is an ensemble of one or more fits, its members. Only the corpus's first `n_documents` documents and
`n_words` words have topics, but all are indexed, and so can be found by words. A lift is a word's probability
in a topic or a document, divided by its p(w). Feedback scores the documents by their likeness to the leaders:
the best of a first ranking. The sizes are heuristic.
"""

from collections.abc import Callable, Iterator

import numpy as np

from plsa_cli import TYPE_CHECKING
from plsa_cli.corpus.csr import CSR
from plsa_cli.model.trained import Model
from plsa_cli.query.batching import Map, block_rows, ranked_in_blocks
from plsa_cli.query.products import dense_product
from plsa_cli.query.vectors import TermVectors, TopicVectors, idf
from plsa_cli.runtime.arrays import Array, blocks
from plsa_cli.runtime.ranking import Ranking, ranks, top_k

if TYPE_CHECKING:
    from plsa_cli.runtime.workspace import Workspace

# From queries x indexed words to queries x documents, with -inf where a document does not match at all.
Scorer = Callable[[CSR], Array]

# So many queries at most are scored together. A score takes these bytes, with the signals that go into it.
_MOST_QUERIES_PER_BLOCK = 32
_BYTES_PER_SCORE = 32
# The lifts of words x documents are computed so many at a time. A block is sized for so many words at least.
_LIFTS_PER_BLOCK = 1 << 17
_FEWEST_LIFTS_PER_DOCUMENT = 128
# Up to this many words, a matrix-vector product for each beats one matrix product.
_FEW_WORDS = 8
# A search by both is the mean of four signals: words, topics, and the feedback of each.
_N_SIGNALS = 4
# A signal is scaled so that the mean of this many of its best scores is 1.
_BEST_SCORES = 5
# A signal whose best scores are less than this above its mean differs only by rounding, and counts as 0.
_ROUNDING = 1e-5
# The best documents of a first ranking, and their strongest words, stand for what the query is about.
_FEEDBACK_DOCUMENTS = 10
_FEEDBACK_WORDS = 30
# Keeps a vector of zeros from being divided by zero.
_TINY = 1e-30


class Searcher:
    """Scores a model's documents for queries, which are given as counts of queries x indexed words.

    Every matrix of scores here is queries x all documents, with those that have no topics at the end.
    """

    def __init__(self, model: Model) -> None:
        self._members = model.members
        self._corpus = model.corpus
        self._bm25 = TermVectors.bm25(model.corpus)
        self._topic_vectors = TopicVectors.of_documents(model, rooted=True)

    def keep(self, workspace: "Workspace") -> "Searcher":
        """Compute the documents' vectors now and keep them, for many queries."""
        self._topic_vectors.keep(workspace)
        self._bm25.keep(workspace)
        return self

    def rankings(
        self, queries: CSR, by: str | Scorer, top: int, map_blocks: Map, chosen: Array | None = None
    ) -> Iterator[Ranking]:
        """The `top` documents of the mask `chosen` for each query, as a ranking for each block of queries.

        `by` is "words", "topics", "both" or a Scorer. `map_blocks` is `map`, or that of a pool of threads.
        A ranking's `rows` are the queries' numbers, and its `ids` the documents.
        """
        scorers = {"words": self._by_words, "topics": self._by_topics, "both": self._by_both}
        scorer = scorers[by] if isinstance(by, str) else by

        def scores_of(query_ids: Array) -> Array:
            scores = scorer(queries.take(query_ids))
            return scores if chosen is None else np.where(chosen, scores, -np.inf)

        n_affordable = block_rows(len(self._corpus.documents), score_bytes=_BYTES_PER_SCORE)
        rows_per_block = min(_MOST_QUERIES_PER_BLOCK, n_affordable)
        return ranked_in_blocks(
            np.arange(len(queries)), scores_of, k=top, rows_per_block=rows_per_block, map_blocks=map_blocks
        )

    def _by_words(self, queries: CSR) -> Array:
        """BM25, or -inf for a document that has none of the query's words."""
        return only_positive(self._bm25.scores(queries))

    def _by_topics(self, queries: CSR) -> Array:
        """The idf-weighted mean over the query's words of log(p(w|d) / p(w)), under the whole ensemble.

        It is -inf for a document without topics, and for a query none of whose words has topics.
        """
        corpus = self._corpus
        # The words with topics that any query has, and the counts as queries x those words.
        words, counts = queries.first_columns(corpus.n_words).compacted()
        word_weights = counts.toarray() * idf(corpus, words).astype(np.float32)
        totals = word_weights.sum(axis=1, keepdims=True)
        has_words = totals > 0
        word_weights /= np.where(has_words, totals, 1)

        topic_lifts = self._topic_lifts(words)
        scores = self._no_matches(len(queries))
        lifts_per_document = max(len(words), _FEWEST_LIFTS_PER_DOCUMENT)
        for documents in blocks(corpus.n_documents, lifts_per_document, _LIFTS_PER_BLOCK):
            # p(w|d) and p(w) are both sums over the members, so their ratio is that of the means.
            lifts = sum(
                _document_lifts(member_lifts, member.p_z_given_d[documents])
                for member_lifts, member in zip(topic_lifts, self._members, strict=True)
            )
            scores[:, documents] = np.where(has_words, word_weights @ np.log(lifts), -np.inf)
        return scores

    def _topic_lifts(self, words: Array) -> list[Array]:
        """For each member, p(w|z) / p(w) as `words` x topics, where p(w) is summed over the members."""
        by_member = [member.p_w_given_z[words] for member in self._members]
        p_w = sum(
            p_w_given_z @ member.p_z[:] for p_w_given_z, member in zip(by_member, self._members, strict=True)
        )
        return [(p_w_given_z / np.reshape(p_w, (-1, 1))).astype(np.float32) for p_w_given_z in by_member]

    def _by_both(self, queries: CSR) -> Array:
        """Rank by words and topics together, then add how like the leaders of that ranking a document is."""
        by_words = self._bm25.scores(queries)
        by_topics = self._by_topics(queries)
        scores = _standardised(by_words) + _standardised(by_topics)

        is_promising = (by_words > 0) | (by_topics > 0)
        leaders = top_k(np.where(is_promising, scores, -np.inf), _FEEDBACK_DOCUMENTS)
        del is_promising
        scores += _standardised(self._topic_feedback(leaders, len(queries)))
        scores += _standardised(self._word_feedback(leaders, len(queries)))

        # Where the topics know none of the query's words, only documents that hold one can match.
        is_match = (by_words > 0) | np.isfinite(by_topics)
        return np.where(is_match, scores / _N_SIGNALS, -np.inf)

    def _topic_feedback(self, leaders: Ranking, n_queries: int) -> Array:
        """Each document's topic cosines with the query's `leaders`, weighted by their ranks and summed."""
        vectors = self._topic_vectors
        n_with_topics = self._corpus.n_documents
        has_topics = leaders.ids < n_with_topics
        weighted_leaders = vectors.take(leaders.ids[has_topics]) * _rank_weights(leaders)[has_topics, None]
        centres = np.zeros((n_queries, vectors.width), np.float32)
        np.add.at(centres, leaders.rows[has_topics], weighted_leaders)
        scores = self._no_matches(n_queries)
        scores[:, :n_with_topics] = vectors.dots(centres)
        return scores

    def _word_feedback(self, leaders: Ranking, n_queries: int) -> Array:
        """Each document's BM25 score for the strongest words of the query's `leaders`.

        A word's strength is its sum over the leaders' BM25 vectors, each of length 1 and weighted by rank.
        """
        # The words that any leader has, and the vectors as leaders x those words.
        words, leader_vectors = self._bm25.vectors(leaders.ids).compacted()
        if not len(words):
            return np.zeros((n_queries, len(self._corpus.documents)), np.float32)
        n_leaders = len(leader_vectors)
        rows, _, values = leader_vectors.coo()
        norms = np.sqrt(np.bincount(rows, values**2, n_leaders) + _TINY)
        weights = _rank_weights(leaders) / norms
        queries_by_leaders = CSR.from_coo(leaders.rows, np.arange(n_leaders), weights, (n_queries, n_leaders))

        strengths = dense_product(queries_by_leaders, leader_vectors)
        strongest = top_k(only_positive(strengths), _FEEDBACK_WORDS)
        shape = (n_queries, self._corpus.counts.n_words)
        expanded_queries = CSR.from_coo(strongest.rows, words[strongest.ids], strongest.scores, shape)
        return self._bm25.scores(expanded_queries)

    def _no_matches(self, n_queries: int) -> Array:
        return np.full((n_queries, len(self._corpus.documents)), -np.inf, np.float32)


def only_positive(scores: Array) -> Array:
    """`scores` with -inf, which is never ranked, in place of those that are not above 0."""
    return np.where(scores > 0, scores, -np.inf)


def _document_lifts(topic_lifts: Array, p_z_given_d: Array) -> Array:
    """p(w|d) / p(w) as words x documents, from p(w|z) / p(w) as words x topics."""
    if len(topic_lifts) <= _FEW_WORDS:
        return (p_z_given_d @ topic_lifts[:, :, None])[:, :, 0]
    return topic_lifts @ p_z_given_d.T


def _rank_weights(leaders: Ranking) -> Array:
    """1 for each query's first leader, 1/2 for its second, and so on."""
    return 1 / (1 + ranks(leaders.rows))


def _standardised(scores: Array) -> Array:
    """Shift and scale each row so that its finite scores' mean is 0, and its best ones' 1. -inf becomes 0."""
    is_known = np.isfinite(scores)
    scores = np.where(is_known, scores, 0)
    n_known = np.maximum(is_known.sum(axis=1, keepdims=True), 1)
    means = scores.sum(axis=1, keepdims=True) / n_known
    centred = np.where(is_known, scores - means.astype(np.float32), 0)

    best = top_k(centred, _BEST_SCORES)
    best_means = np.bincount(best.rows, np.maximum(best.scores, 0), len(scores)) / _BEST_SCORES
    divisors = np.where(best_means > _ROUNDING, best_means, np.inf).astype(np.float32)
    return centred / divisors[:, None]
