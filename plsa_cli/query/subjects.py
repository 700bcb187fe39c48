"""What `similar` compares: a model's documents or words, or the rows of a snapshot."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial

import numpy as np

from plsa_cli.arrays import Array
from plsa_cli.corpus.strings import Strings
from plsa_cli.model import Model
from plsa_cli.query.explain import Explainer
from plsa_cli.query.lookup import document_id, id_of, titles_of, word_id
from plsa_cli.query.similar import Likeness
from plsa_cli.query.topics import senses
from plsa_cli.query.vectors import Vectors


@dataclass(frozen=True)
class Subjects:
    names: Strings
    likeness: Likeness
    id_of: Callable[[str], int]
    titles: Callable[[Array], list[str]]
    reason: Callable[[int, int], str]


def documents_of(model: Model, by: str) -> Subjects:
    corpus, explainer = model.corpus, cache(partial(Explainer, model))

    def reason(a: int, b: int) -> str:
        return explainer().with_document(model.main.p_z_given_d[a], corpus.counts.rows.row(a)[0], b)

    likeness = Likeness.of_documents(model, by)
    return Subjects(
        corpus.documents, likeness, partial(document_id, corpus), partial(titles_of, corpus), reason
    )


def words_of(model: Model) -> Subjects:
    corpus, explainer = model.corpus, cache(partial(Explainer, model))

    def reason(a: int, b: int) -> str:
        first, second = senses(model.main, np.array([a, b]))
        return explainer().shared(first, second, np.empty(0), np.empty(0))

    likeness = Likeness(corpus.n_words, Vectors.of_words(model))
    return Subjects(corpus.words, likeness, partial(word_id, corpus), corpus.shown_words, reason)


def rows_of(names: Strings, p_z_given_d: Array) -> Subjects:
    """A snapshot has no titles and no words to give reasons with."""
    likeness = Likeness(len(names), Vectors.of_matrix(p_z_given_d))
    return Subjects(names, likeness, partial(id_of, names, noun="document"), names.take, lambda _a, _b: "")
