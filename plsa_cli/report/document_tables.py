"""The documents that a model's page holds, and what its script shows of them.

The page has room for only some of the documents and words. `page_documents` and `page_words` are the sorted
ids of those, and in the tables a document or a word is known by its position there. A table is an object of
the page's JSON. In one, a ranking is `encoded` as a flat list, best first: a position or a topic, its score
in thousandths, the next, and so on. The highlights are the words and documents that the topics show, which
the page must hold. In a log, documents are users and words are items.
"""

import math

import numpy as np

from plsa_cli.corpus.corpus import Corpus, Texts
from plsa_cli.model.trained import Model
from plsa_cli.query.similarity import SimilarityIndex
from plsa_cli.query.vectors import TopicVectors
from plsa_cli.report.encoding import FAINTEST, Table, encoded, encoded_topics, lists_by_row
from plsa_cli.report.highlights import Highlights
from plsa_cli.report.render import embedded_size
from plsa_cli.runtime.arrays import Array
from plsa_cli.runtime.ranking import Ranking, best_of, concatenated
from plsa_cli.runtime.workspace import Workspace

_MOST_DOCUMENTS = 20_000
# Finding the neighbours takes documents^2 x the topics of all the model's fits multiplications: this at most.
_MOST_PRODUCTS = 3e10
# A document shows so many neighbours, and so many of its heaviest words.
_NEIGHBOURS = 6
_HEAVIEST_WORDS = 5
# The bytes that a document takes are measured on so many, and a neighbour adds two numbers and their commas.
_PROBED_DOCUMENTS = 1000
_BYTES_PER_NEIGHBOUR = 10


def document_tables(
    model: Model, highlights: Highlights, page_words: Array, n_bytes: int, workspace: Workspace
) -> Table:
    """The parts of the page's data that describe documents, for as many as fit in about `n_bytes`."""
    page_documents = _chosen_documents(model, np.unique(highlights.documents), page_words, n_bytes)
    neighbours = _neighbours(model, page_documents, workspace)
    return {
        "documents": {**_document_table(model, page_documents, page_words), "neighbours": neighbours},
        "strongest": _strongest_of_topics(model, highlights, page_documents),
    }


def _chosen_documents(model: Model, needed: Array, page_words: Array, n_bytes: int) -> Array:
    """The sorted ids of the documents that are `needed`, and of others at random up to about `n_bytes`."""
    shuffled = np.random.default_rng(0).permutation(model.corpus.n_documents)
    probe = np.sort(shuffled[:_PROBED_DOCUMENTS])
    probe_bytes = embedded_size(_document_table(model, probe, page_words))
    bytes_per_document = probe_bytes / len(probe) + _NEIGHBOURS * _BYTES_PER_NEIGHBOUR

    most_by_size = n_bytes / bytes_per_document
    most_by_time = math.sqrt(_MOST_PRODUCTS / TopicVectors.of_documents(model).width)
    n_documents = int(min(_MOST_DOCUMENTS, most_by_size, most_by_time))
    n_others = max(n_documents - len(needed), 0)
    others = shuffled[~np.isin(shuffled, needed)]
    return np.union1d(needed, others[:n_others])


def _document_table(model: Model, documents: Array, page_words: Array) -> Table:
    """Lists with an entry for each of `documents`. "mixes" has the ranking of its topics by p(z|d)."""
    corpus = model.corpus
    table: Table = {
        "names": corpus.documents.take(documents),
        "mixes": encoded_topics(model.main.p_z_given_d.__getitem__, documents, model.main.n_topics),
    }
    if not isinstance(corpus, Texts):
        # Raw text never shows its words, even if it has no excerpts: it was then meant to stay private.
        table["heaviest"] = _heaviest_words(corpus, documents, page_words)
        return table
    if corpus.titles is not None:
        table["titles"] = corpus.titles.take(documents)
    if corpus.excerpts is not None:
        table["excerpts"] = corpus.excerpts.take(documents)
    return table


def _heaviest_words(corpus: Corpus, documents: Array, page_words: Array) -> list[list[int]]:
    """For each of `documents`, the few of the page's words that have the most weight in it."""
    position_of_word = np.full(corpus.counts.n_words, -1)
    position_of_word[page_words] = np.arange(len(page_words))
    words_by_document = []
    for _, part in corpus.counts.rows.take(documents).parts():
        is_on_page = position_of_word[part.indices[:]] >= 0
        rows, words, weights = part.where(is_on_page).coo()
        heaviest = best_of(Ranking(rows=rows, ids=position_of_word[words], scores=weights), _HEAVIEST_WORDS)
        words_by_document += lists_by_row(heaviest.rows, heaviest.ids, len(part))
    return words_by_document


def _neighbours(model: Model, page_documents: Array, workspace: Workspace) -> list[list[int]]:
    """For each of the page's documents, the ranking of its nearest others on the page, by topics."""
    n_documents = len(page_documents)
    vectors = TopicVectors.of_documents(model)
    if n_documents < vectors.n_rows:
        # The same vectors, of only the page's documents, so that the neighbours' ids are positions there.
        vectors = TopicVectors.of_matrix(vectors.take(page_documents))
    rankings = SimilarityIndex(n_documents, vectors).all_neighbours(_NEIGHBOURS, workspace)
    return encoded(concatenated(list(rankings)), n_documents)


def _strongest_of_topics(model: Model, highlights: Highlights, page_documents: Array) -> list[list[int]]:
    """For each topic, the ranking of its highlighted documents whose p(z|d) is FAINTEST or more."""
    n_topics, documents_per_topic = highlights.documents.shape
    topics = np.repeat(np.arange(n_topics), documents_per_topic)
    documents = highlights.documents.ravel()
    shares = model.main.p_z_given_d[documents, topics]
    is_shown = shares >= FAINTEST
    positions = np.searchsorted(page_documents, documents[is_shown])
    candidates = Ranking(rows=topics[is_shown], ids=positions, scores=shares[is_shown])
    return encoded(best_of(candidates, documents_per_topic), n_topics)
