"""The documents or users that the page holds: all of them where they fit, and else a sample."""

import math
from typing import Any

import numpy as np

from plsa_cli.arrays import Array
from plsa_cli.corpus.corpus import Corpus
from plsa_cli.model import Model
from plsa_cli.query.similar import Likeness
from plsa_cli.query.vectors import Vectors
from plsa_cli.ranking import Ranking, best_of, joined_rankings
from plsa_cli.report.packing import by_row, packed, packed_mixes
from plsa_cli.report.render import embedded_size
from plsa_cli.workspace import Workspace

_MOST_DOCUMENTS = 20_000
# Finding the neighbours takes documents x documents x the ensemble's topics multiplications.
_MOST_PRODUCTS = 3e10
_TOPICS, _NEIGHBOURS, _WORDS, _PROBE = 8, 6, 5, 1000
_NEIGHBOUR_BYTES = 10


def chosen_documents(model: Model, needed: Array, words: Array, n_bytes: int) -> Array:
    """Sorted ids: those `needed`, and others at random until the table has about `n_bytes`."""
    n = model.corpus.n_documents
    shuffled = np.random.default_rng(0).permutation(n)
    probe = np.sort(shuffled[:_PROBE])
    each = embedded_size(_described(model, probe, words)) / len(probe) + _NEIGHBOURS * _NEIGHBOUR_BYTES
    affordable = math.sqrt(_MOST_PRODUCTS / Vectors.of_documents(model).width)
    room = int(min(_MOST_DOCUMENTS, n_bytes / each, affordable)) - len(needed)
    return np.union1d(needed, shuffled[~np.isin(shuffled, needed)][: max(room, 0)])


def document_table(model: Model, ids: Array, words: Array, workspace: Workspace) -> dict[str, Any]:
    """Parallel lists, in which a document is a place in `ids` and a word a place in `words`."""
    if len(ids) == model.corpus.n_documents:
        likeness = Likeness.of_documents(model, "topics")
    else:
        likeness = Likeness(len(ids), Vectors.of_matrix(Vectors.of_documents(model).take(ids)))
    neighbours = joined_rankings(list(likeness.all_neighbours(_NEIGHBOURS, workspace)))
    return _described(model, ids, words) | {"neighbours": packed(neighbours, len(ids))}


def _described(model: Model, ids: Array, words: Array) -> dict[str, Any]:
    corpus, main = model.corpus, model.main
    table: dict[str, Any] = {
        "names": corpus.documents.take(ids),
        "mixes": packed_mixes(main.p_z_given_d.__getitem__, ids, main.n_topics, _TOPICS),
    }
    for key, strings in (("titles", corpus.titles), ("excerpts", corpus.excerpts)):
        if strings is not None:
            table[key] = strings.take(ids)
    # Text that has no excerpts was meant to stay private, so its words do not stand in for them.
    if corpus.kind != "text":
        table["heaviest"] = _heaviest_words(corpus, ids, words)
    return table


def _heaviest_words(corpus: Corpus, ids: Array, words: Array) -> list[list[int]]:
    places = np.full(corpus.counts.n_words, -1)
    places[words] = np.arange(len(words))
    found = []
    for _, part in corpus.counts.rows.take(ids).parts():
        rows, columns, weights = part.where(places[part.columns[:]] >= 0).cells()
        best = best_of(Ranking(rows, places[columns], weights), _WORDS)
        found += by_row(best.rows, best.ids, len(part))
    return found
