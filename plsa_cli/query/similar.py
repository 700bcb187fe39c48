"""Which documents, users or words are most alike."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from plsa_cli.arrays import Array
from plsa_cli.model import Model
from plsa_cli.query.vectors import Vectors
from plsa_cli.query.words import WordSpace
from plsa_cli.ranking import Ranking, top_k

if TYPE_CHECKING:
    from plsa_cli.workspace import Workspace

# The topics' share of a score that is by both. Words tell the closest apart; topics find the rest.
TOPIC_SHARE = 0.4


class Likeness:
    """Cosines between `n` things, by topics, by words or by a mix of the two."""

    def __init__(self, n: int, vectors: Vectors | None, words: WordSpace | None = None) -> None:
        self._n, self._vectors, self._words = n, vectors, words
        self._whole: Array | None = None

    @classmethod
    def of_documents(cls, model: Model, by: str) -> "Likeness":
        vectors = None if by == "words" else Vectors.of_documents(model)
        words = None if by == "topics" else WordSpace.tf_idf(model.corpus)
        return cls(model.corpus.n_documents, vectors, words)

    def neighbours(self, one: int, k: int) -> Ranking:
        return top_k(self._scores(np.array([one])), k)

    def all_neighbours(self, k: int, workspace: "Workspace") -> Iterator[Ranking]:
        from plsa_cli.query.blocked import ranked

        if self._vectors:
            self._whole = self._vectors.whole(
                workspace.zeros((self._n, self._vectors.width), np.float32, hot=True)
            )
        if self._words:
            self._words.prepare_for_many(workspace)
        # Narrow vectors gain from blocks that stay in the cache, and wide ones from fewer passes over them.
        is_wide = self._vectors is not None and self._vectors.width > 128
        n_scores = min(1 << 23 if is_wide else 1 << 21, workspace.memory // (64 * workspace.threads.count))
        return ranked(np.arange(self._n), self._n, self._scores, k, workspace.threads, n_scores=n_scores)

    def _scores(self, ids: Array) -> Array:
        if self._words is None:
            scores = self._by_topics(ids, 1)
        else:
            scores = self._words.scores(self._words.vectors(ids))[:, : self._n]
            if self._vectors is None:
                scores[scores == 0] = -np.inf
            else:
                scores *= 1 - TOPIC_SHARE
                scores += self._by_topics(ids, TOPIC_SHARE)
        scores[np.arange(len(ids)), ids] = -np.inf
        return scores

    def _by_topics(self, ids: Array, share: float) -> Array:
        assert self._vectors is not None
        if self._whole is None:
            return self._vectors.dots(self._vectors.take(ids) * share)
        return (self._whole[ids] * share) @ self._whole.T
