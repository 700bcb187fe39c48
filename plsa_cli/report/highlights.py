"""The words and documents that the topics show on a model's page, which the page must therefore hold.

The topics are those of `model.main`, the fit of the ensemble that is shown. In a model of ratings, documents
are users and words are items.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from plsa_cli.evaluate.diagnostics import TOP_WORDS
from plsa_cli.model.trained import Model
from plsa_cli.query.topics import strongest_documents, top_words
from plsa_cli.recommend.rating_profiles import RatingProfiles
from plsa_cli.runtime.arrays import Array
from plsa_cli.runtime.threads import Threads

# The stops of the slider that ranks a topic's words: by p(w|z) at a relevance of 1, and p(w|z) / p(w) at 0.
RELEVANCES = [tenths / 10 for tenths in range(10, -1, -1)]
# At each stop the topics show about so many words in all, but each topic a number within these limits.
_WORDS_OF_ALL_TOPICS = 5000
_FEWEST_WORDS = 10
_MOST_WORDS = 15
# The same for documents.
_DOCUMENTS_OF_ALL_TOPICS = 4000
_FEWEST_DOCUMENTS = 1
_MOST_DOCUMENTS = 8


class Highlights(NamedTuple):
    # The ids of the best words, as topics x RELEVANCES x rank.
    words: Array
    # The ids of the documents with the most of each topic, as topics x rank.
    documents: Array
    # For a model of ratings, the items that each topic rates furthest `above` and `below` the topics' mean.
    profiles: RatingProfiles | None

    @classmethod
    def of(cls, model: Model, profiles: RatingProfiles | None, threads: Threads) -> "Highlights":
        n_topics = model.main.n_topics
        n_words = int(np.clip(_WORDS_OF_ALL_TOPICS // n_topics, _FEWEST_WORDS, _MOST_WORDS))
        n_documents = int(np.clip(_DOCUMENTS_OF_ALL_TOPICS // n_topics, _FEWEST_DOCUMENTS, _MOST_DOCUMENTS))
        words_by_relevance = list(threads.map(partial(top_words, model.main, n_words), RELEVANCES))
        return cls(
            words=np.stack(words_by_relevance, axis=1),
            documents=strongest_documents(model, n_documents),
            profiles=profiles,
        )

    def leading_words(self, topic: int) -> Array:
        """The words that stand for `topic`: its most probable ones or, for ratings, the items that it likes.

        The topics of ratings all have much the same probable items.
        """
        if self.profiles and len(self.profiles.above[topic]):
            return self.profiles.above[topic]
        # The first of RELEVANCES is 1.
        most_probable = self.words[topic, 0]
        return most_probable[:TOP_WORDS]

    def all_words(self) -> Array:
        """The sorted ids of the words that any topic shows."""
        id_arrays = [self.words.ravel()]
        if self.profiles:
            id_arrays += [*self.profiles.above, *self.profiles.below]
        return np.unique(np.concatenate(id_arrays))
