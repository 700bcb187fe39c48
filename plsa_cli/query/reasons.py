"""The reasons that `--explain` gives: why two things match, and why a document has a topic.

They name the topics of the main model, the one of the ensemble that is shown. Only a corpus's first
`n_documents` documents and `n_words` words have topics. `senses` gives p(z|w). The limits are heuristic.
"""

from functools import cached_property

import numpy as np

from plsa_cli.model.trained import Model
from plsa_cli.query.topics import senses, top_words
from plsa_cli.query.vectors import idf
from plsa_cli.runtime.arrays import Array
from plsa_cli.runtime.ranking import top_of

# A reason has so many topics at most, each named by so many of its words, and so many shared words at most.
_MOST_TOPICS = 2
_WORDS_PER_TOPIC = 3
_MOST_WORDS = 5
# A topic's overlap is the product of its probabilities on the two sides. The topic is named if that is above
# a fifth of the largest overlap, and above that of 1% on both sides.
_LARGEST_TO_LEAST_OVERLAP = 5
_NEGLIGIBLE_OVERLAP = 1e-4
# A word speaks for a topic only if its p(z|d,w) is above this share of the highest in its document.
_LEAST_POSTERIOR_SHARE = 0.1


class Explainer:
    """Says why two things match, by naming the main model's topics and the rarest words that they share."""

    def __init__(self, model: Model) -> None:
        self._corpus = model.corpus
        self._main = model.main

    def for_query(self, query_words: Array, document: int) -> str:
        """Why `document` matches a query, whose topics are the mean p(z|w) of its words."""
        words_with_topics = query_words[query_words < self._corpus.n_words]
        p_z = senses(self._main, words_with_topics).sum(axis=0) / max(len(words_with_topics), 1)
        return self.with_document(p_z, query_words, document)

    def for_documents(self, document: int, other: int, /) -> str:
        """The topics and the words that two documents share."""
        return self.with_document(self._main.p_z_given_d[document], self._words_of(document), other)

    def for_words(self, word: int, other: int, /) -> str:
        """The topics that two words share."""
        p_z, other_p_z = senses(self._main, np.array([word, other]))
        return _joined(self._shared_topics(p_z, other_p_z))

    def with_document(self, p_z: Array, words: Array, document: int) -> str:
        """What `document` shares with something that has the topics `p_z` and the word ids `words`."""
        reasons = []
        if document < self._corpus.n_documents:
            reasons += self._shared_topics(p_z, self._main.p_z_given_d[document])
        reasons += self._shared_words(words, self._words_of(document))
        return _joined(reasons)

    def _shared_topics(self, p_z: Array, other_p_z: Array) -> list[str]:
        """A reason for each topic that is strong on both sides."""
        overlaps = p_z * other_p_z
        least = max(overlaps.max() / _LARGEST_TO_LEAST_OVERLAP, _NEGLIGIBLE_OVERLAP)
        topics = [z for z in top_of(overlaps, _MOST_TOPICS) if overlaps[z] > least]
        return [f"topic {z} ({self._topic_names[z]})" for z in topics]

    def _shared_words(self, words: Array, other_words: Array) -> list[str]:
        """One reason that lists the rarest of the words on both sides, or none if there is no such word."""
        corpus = self._corpus
        shared = np.intersect1d(words, other_words)
        if not len(shared):
            return []
        rarest = shared[top_of(idf(corpus, shared), _MOST_WORDS)]
        return [f"{corpus.word_noun}s: {', '.join(corpus.shown_words(rarest))}"]

    def _words_of(self, document: int) -> Array:
        words, _ = self._corpus.counts.rows.row(document)
        return words

    @cached_property
    def _topic_names(self) -> list[str]:
        words_by_topic = top_words(self._main, _WORDS_PER_TOPIC)
        return [" ".join(self._corpus.shown_words(words)) for words in words_by_topic]


def _joined(reasons: list[str]) -> str:
    return "; ".join(reasons) or "no strong topic in common"


def words_from_topic(model: Model, document: int, topic: int) -> str:
    """The words of `document` that `topic` accounts for most, ranked by their weight times p(z|d,w)."""
    corpus = model.corpus
    words, weights = corpus.counts.rows.row(document)
    has_topics = words < corpus.n_words
    words = words[has_topics]
    # A rating may be negative.
    weights = np.abs(weights[has_topics])

    joint = model.main.p_w_given_z[words] * model.main.p_z_given_d[document]
    posteriors = joint[:, topic] / joint.sum(axis=1)
    is_from_topic = posteriors > _LEAST_POSTERIOR_SHARE * posteriors.max()
    best = top_of(np.where(is_from_topic, weights * posteriors, -np.inf), _MOST_WORDS)
    return ", ".join(corpus.shown_words(words[best]))
