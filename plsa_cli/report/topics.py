"""What the page tells of each topic."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from plsa_cli.arrays import Array
from plsa_cli.evaluate.coherence import TOP_WORDS
from plsa_cli.evaluate.diagnostics import Diagnosis
from plsa_cli.model import Model
from plsa_cli.query.topics import strongest_documents, top_words
from plsa_cli.ranking import Ranking, top_k
from plsa_cli.report.packing import FAINTEST, packed, significant
from plsa_cli.report.tastes import Tastes
from plsa_cli.threads import Threads

# The slider's stops, from probable to distinctive.
RELEVANCES = [tenths / 10 for tenths in range(10, -1, -1)]
_NEAREST = 5
# The fewest and the most for a topic, and the number for all topics that decides between them.
_WORDS, _DOCUMENTS = (10, 15, 5000), (1, 8, 4000)
# A topic of few words has the rest at the floor of the arithmetic.
_ABSENT = 1e-9


@dataclass(frozen=True)
class Highlights:
    """The words and documents that the topics show, which the page must therefore hold."""

    # Topics x RELEVANCES x rank, and topics x rank.
    words: Array
    documents: Array
    tastes: Tastes | None

    @classmethod
    def of(cls, model: Model, threads: Threads) -> "Highlights":
        n_words, n_documents = (
            int(np.clip(total // model.main.n_topics, fewest, most))
            for fewest, most, total in (_WORDS, _DOCUMENTS)
        )
        words = np.stack(list(threads.map(partial(top_words, model.main, n_words), RELEVANCES)), axis=1)
        tastes = Tastes.of(model) if model.settings.ratings else None
        return cls(words, strongest_documents(model, n_documents), tastes)

    def leading(self, z: int) -> Array:
        """The words that stand for a topic. In ratings every topic has the same most probable ones."""
        liked = self.tastes.above[z] if self.tastes else np.empty(0)
        return liked if len(liked) else self.words[z, 0, :TOP_WORDS]

    def all_words(self) -> Array:
        rated = [*self.tastes.above, *self.tastes.below] if self.tastes else []
        return np.unique(np.concatenate([ids.ravel() for ids in (self.words, *rated)]))


def topic_words(model: Model, highlights: Highlights, words: Array) -> list[dict[str, Any]]:
    """For each topic: its words as places in `words`, their p(w|z) and p(w), and their order at each stop."""
    main, p_z, found = model.main, model.main.p_z[:], []
    for z, rankings in enumerate(highlights.words):
        ids = np.unique(rankings)
        rows = main.p_w_given_z[ids]
        orders = np.searchsorted(ids, rankings)
        bars = {
            "words": np.searchsorted(words, ids).tolist(),
            "leading": np.searchsorted(words, highlights.leading(z)).tolist(),
            "inTopic": significant(rows[:, z]),
            "inCorpus": significant(rows @ p_z),
            "orders": [order[rows[order, z] > _ABSENT].tolist() for order in orders],
        }
        found.append(bars | (highlights.tastes.of_topic(z, words) if highlights.tastes else {}))
    return found


def topic_documents(model: Model, highlights: Highlights, documents: Array) -> list[list[int]]:
    """For each topic, its strongest documents as places in `documents`, and its share of each."""
    n_topics, n = highlights.documents.shape
    topics, ids = np.repeat(np.arange(n_topics), n), highlights.documents.ravel()
    shares = model.main.p_z_given_d[ids, topics]
    kept = shares >= FAINTEST
    return packed(Ranking(topics[kept], np.searchsorted(documents, ids[kept]), shares[kept]), n_topics)


def nearest_topics(affinities: Array) -> list[list[int]]:
    others = affinities.copy()
    np.fill_diagonal(others, -np.inf)
    return packed(top_k(others, _NEAREST), len(others))


def flaws(diagnosis: Diagnosis) -> dict[int, str]:
    """The worst flaw of each topic that has one."""
    kinds = {
        "almost empty": diagnosis.empty,
        "duplicate": diagnosis.duplicate,
        "collapsed": diagnosis.collapsed,
    }
    return {z: name for name, topics in kinds.items() for z in topics.tolist()}
