"""Reasons for a match, in words."""

import numpy as np

from plsa_cli.arrays import Array
from plsa_cli.model import Model
from plsa_cli.query.topics import senses, top_words
from plsa_cli.query.words import idf
from plsa_cli.ranking import top_of

_TOPICS, _TOPIC_WORDS, _WORDS = 2, 3, 5


class Explainer:
    """Names the topics of the main model, and the words, that two things share."""

    def __init__(self, model: Model) -> None:
        self._corpus, self._main = model.corpus, model.main
        self._topic_names = [
            " ".join(model.corpus.shown_words(ids)) for ids in top_words(model.main, _TOPIC_WORDS)
        ]

    def matched(self, query_words: Array, document: int) -> str:
        modelled = query_words[query_words < self._corpus.n_words]
        mix = senses(self._main, modelled).sum(axis=0) / max(len(modelled), 1)
        return self.with_document(mix, query_words, document)

    def with_document(self, mix: Array, words: Array, document: int) -> str:
        own = self._main.p_z_given_d[document] if document < self._corpus.n_documents else 0 * mix
        return self.shared(mix, own, words, self._corpus.counts.rows.row(document)[0])

    def shared(self, mix: Array, other_mix: Array, words: Array, other_words: Array) -> str:
        overlap = mix * other_mix
        topics = [z for z in top_of(overlap, _TOPICS) if overlap[z] > max(overlap.max() / 5, 1e-4)]
        reasons = [f"topic {z} ({self._topic_names[z]})" for z in topics]
        if len(common := np.intersect1d(words, other_words)):
            rarest = common[top_of(idf(self._corpus, common), _WORDS)]
            reasons.append(f"{self._corpus.word_noun}s: {', '.join(self._corpus.shown_words(rarest))}")
        return "; ".join(reasons) or "no strong topic in common"


def words_from_topic(model: Model, document: int, topic: int) -> str:
    """The document's words that `topic` accounts for most."""
    words, weights = model.corpus.counts.rows.row(document)
    modelled = words < model.corpus.n_words
    words, weights = words[modelled], np.abs(weights[modelled])
    joint = model.main.p_w_given_z[words] * model.main.p_z_given_d[document]
    posteriors = joint[:, topic] / joint.sum(axis=1)
    best = top_of(np.where(posteriors > 0.1 * posteriors.max(), weights * posteriors, -np.inf), _WORDS)
    return ", ".join(model.corpus.shown_words(words[best]))
