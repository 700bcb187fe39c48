"""The data that a model's page explores: its topics, and as many words and documents as there is room for.

A ranking is sent as a flat list: id, thousandths, id, thousandths, ... A document or word is sent as its
position among those that the page holds.
"""

import math
from collections import Counter
from collections.abc import Callable
from functools import partial
from itertools import pairwise, starmap
from typing import Any, NamedTuple

import numpy as np

from plsa_cli.corpus.corpus import Corpus
from plsa_cli.evaluate.diagnostics import TOP_WORDS
from plsa_cli.model import Model
from plsa_cli.query.similarity import SimilarityIndex
from plsa_cli.query.topics import senses, strongest_documents, top_words
from plsa_cli.query.vectors import TopicVectors
from plsa_cli.recommend.ratings import RatingProfiles
from plsa_cli.report.render import embedded_size
from plsa_cli.runtime.arrays import Array, Ranking, best_of, blocks, concatenated, top_k
from plsa_cli.runtime.machine import Threads
from plsa_cli.runtime.workspace import Workspace

FAINTEST = 0.01
# The slider's stops, from probable to distinctive.
RELEVANCES = [tenths / 10 for tenths in range(10, -1, -1)]
_NEAREST = 5
# How many the topics show between them, and the fewest and the most for one topic.
_ALL_WORDS, _TOPIC_WORDS = 5000, (10, 15)
_ALL_DOCUMENTS, _TOPIC_DOCUMENTS = 4000, (1, 8)
# Below this p(w|z), a word is in a topic only because probabilities are kept above zero.
_ABSENT = 1e-9
# The words get the most bytes, less some for each document, but never fewer than the fewest.
_FEWEST_BYTES, _MOST_BYTES, _DOCUMENT_BYTES = 1_800_000, 4_000_000, 400
_MOST_WORDS = 100_000
_SENSES, _PROBE, _ENDINGS = 8, 500, 60
# The further spellings of each stem.
Spellings = dict[str, list[str]]
_MOST_DOCUMENTS = 20_000
# Finding the neighbours takes documents x documents x the ensemble's topics multiplications.
_MOST_PRODUCTS = 3e10
_TOPICS, _NEIGHBOURS, _WORDS, _PROBED_DOCUMENTS = 8, 6, 5, 1000
_NEIGHBOUR_BYTES = 10


class Highlights(NamedTuple):
    """The words and documents that the topics show, which the page must therefore hold."""

    # Topics x RELEVANCES x rank, and topics x rank.
    words: Array
    documents: Array
    profiles: RatingProfiles | None

    @classmethod
    def of(cls, model: Model, profiles: RatingProfiles | None, threads: Threads) -> "Highlights":
        n_words = int(np.clip(_ALL_WORDS // model.main.n_topics, *_TOPIC_WORDS))
        n_documents = int(np.clip(_ALL_DOCUMENTS // model.main.n_topics, *_TOPIC_DOCUMENTS))
        words = np.stack(list(threads.map(partial(top_words, model.main, n_words), RELEVANCES)), axis=1)
        return cls(words, strongest_documents(model, n_documents), profiles)

    def leading(self, z: int) -> Array:
        """The words that stand for a topic. In ratings every topic has the same most probable ones."""
        liked = self.profiles.above[z] if self.profiles else np.empty(0)
        return liked if len(liked) else self.words[z, 0, :TOP_WORDS]

    def all_words(self) -> Array:
        rated = [*self.profiles.above, *self.profiles.below] if self.profiles else []
        return np.unique(np.concatenate([ids.ravel() for ids in (self.words, *rated)]))


def explorer_tables(model: Model, highlights: Highlights, room: int, workspace: Workspace) -> dict[str, Any]:
    """The words and the documents, in about `room` bytes. The documents get what the words leave."""
    spellings = other_spellings(model.corpus)
    words = chosen_words(model, highlights.all_words(), spellings)
    tables = {"words": word_table(model, words, spellings), "bars": topic_words(model, highlights, words)}
    tables["endings"] = lost_endings(model.corpus, spellings)
    documents = chosen_documents(model, np.unique(highlights.documents), words, room - embedded_size(tables))
    described = document_table(model, documents, words, workspace)
    return tables | {"documents": described, "strongest": topic_documents(model, highlights, documents)}


def topic_words(model: Model, highlights: Highlights, words: Array) -> list[dict[str, Any]]:
    """For each topic: its words as places in `words`, their p(w|z) and p(w), and their order at each stop."""
    main, p_z, found = model.main, model.main.p_z[:], []
    for z, rankings in enumerate(highlights.words):
        ids = np.unique(rankings)
        rows = main.p_w_given_z[ids]
        orders = np.searchsorted(ids, rankings)
        bars: dict[str, Any] = {"words": np.searchsorted(words, ids).tolist()}
        bars["leading"] = np.searchsorted(words, highlights.leading(z)).tolist()
        bars["inTopic"], bars["inCorpus"] = significant(rows[:, z]), significant(rows @ p_z)
        bars["orders"] = [order[rows[order, z] > _ABSENT].tolist() for order in orders]
        if profiles := highlights.profiles:
            for key, items in (("above", profiles.above[z]), ("below", profiles.below[z])):
                differences = significant(profiles.differences[items, z])
                bars[key] = list(zip(np.searchsorted(words, items).tolist(), differences, strict=True))
        found.append(bars)
    return found


def topic_documents(model: Model, highlights: Highlights, documents: Array) -> list[list[int]]:
    """For each topic, its strongest documents as places in `documents`, and its share of each."""
    n_topics, n = highlights.documents.shape
    topics, ids = np.repeat(np.arange(n_topics), n), highlights.documents.ravel()
    shares = model.main.p_z_given_d[ids, topics]
    kept = shares >= FAINTEST
    return encoded(
        best_of(Ranking(topics[kept], np.searchsorted(documents, ids[kept]), shares[kept]), n), n_topics
    )


def nearest_topics(affinities: Array) -> list[list[int]]:
    others = np.where(np.eye(len(affinities), dtype=bool), -np.inf, affinities)
    return encoded(top_k(others, _NEAREST), len(others))


def chosen_words(model: Model, needed: Array, spellings: Spellings) -> Array:
    """The sorted ids of the page's words: those `needed`, and as many of the most frequent as fit."""
    n = min(model.corpus.n_words, _MOST_WORDS)
    probe = np.arange(0, n, -(-n // _PROBE))
    n_bytes = max(_FEWEST_BYTES, _MOST_BYTES - _DOCUMENT_BYTES * model.corpus.n_documents)
    room = n_bytes * len(probe) // embedded_size(word_table(model, probe, spellings))
    return np.union1d(needed, np.arange(min(n, room)))


def other_spellings(corpus: Corpus) -> Spellings:
    found: Spellings = {}
    if corpus.spellings and corpus.spelling_stems:
        for spelling, stem in zip(corpus.spellings.tolist(), corpus.spelling_stems.tolist(), strict=True):
            found.setdefault(stem, []).append(spelling)
    return found


def lost_endings(corpus: Corpus, spellings: Spellings) -> list[tuple[str, str]]:
    """What the stemmer most often took from the end of a word, and what it put there."""
    if corpus.stems is None:
        return []
    pairs = list(
        zip(corpus.words.tolist(0, corpus.n_words), corpus.stems.tolist(0, corpus.n_words), strict=True)
    )
    pairs += [(spelling, stem) for stem, own in spellings.items() for spelling in own]
    endings = Counter(starmap(_differing_ends, pairs))
    return [ending for ending, _ in endings.most_common(_ENDINGS)]


def _differing_ends(word: str, stem: str) -> tuple[str, str]:
    n = len(stem)
    while not word.startswith(stem[:n]):
        n -= 1
    return word[n:], stem[n:]


def word_table(model: Model, ids: Array, spellings: Spellings) -> dict[str, Any]:
    """Parallel lists. A label or a stem is empty where the name says the same."""
    corpus, main = model.corpus, model.main
    names, mixes = corpus.words.take(ids), encoded_mixes(partial(senses, main), ids, main.n_topics, _SENSES)
    table: dict[str, Any] = {"names": names, "frequencies": corpus.frequencies[ids].tolist(), "senses": mixes}
    for key, strings in (("labels", corpus.labels), ("stems", corpus.stems)):
        if strings is not None:
            table[key] = ["" if a == b else a for a, b in zip(strings.take(ids), names, strict=True)]
    if spellings and corpus.stems:
        table["spellings"] = [" ".join(spellings.get(stem, ())) for stem in corpus.stems.take(ids)]
    return table


def chosen_documents(model: Model, needed: Array, words: Array, n_bytes: int) -> Array:
    """The sorted ids of the page's documents: those `needed`, and others at random up to about `n_bytes`."""
    n = model.corpus.n_documents
    shuffled = np.random.default_rng(0).permutation(n)
    probe = np.sort(shuffled[:_PROBED_DOCUMENTS])
    each = embedded_size(_described(model, probe, words)) / len(probe) + _NEIGHBOURS * _NEIGHBOUR_BYTES
    affordable = math.sqrt(_MOST_PRODUCTS / TopicVectors.of_documents(model).width)
    room = int(min(_MOST_DOCUMENTS, n_bytes / each, affordable)) - len(needed)
    return np.union1d(needed, shuffled[~np.isin(shuffled, needed)][: max(room, 0)])


def document_table(model: Model, ids: Array, words: Array, workspace: Workspace) -> dict[str, Any]:
    """Parallel lists, in which a document is a place in `ids` and a word a place in `words`."""
    vectors = TopicVectors.of_documents(model)
    vectors = vectors if len(ids) == vectors.n_rows else TopicVectors.of_matrix(vectors.take(ids))
    neighbours = concatenated(list(SimilarityIndex(len(ids), vectors).all_neighbours(_NEIGHBOURS, workspace)))
    return _described(model, ids, words) | {"neighbours": encoded(neighbours, len(ids))}


def _described(model: Model, ids: Array, words: Array) -> dict[str, Any]:
    corpus, main = model.corpus, model.main
    mixes = encoded_mixes(main.p_z_given_d.__getitem__, ids, main.n_topics, _TOPICS)
    table: dict[str, Any] = {"names": corpus.documents.take(ids), "mixes": mixes}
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
        rows, columns, weights = part.where(places[part.indices[:]] >= 0).coo()
        best = best_of(Ranking(rows, places[columns], weights), _WORDS)
        found += by_row(best.rows, best.ids, len(part))
    return found


def encoded(ranking: Ranking, n_rows: int) -> list[list[int]]:
    """Each of the `n_rows` of `ranking` as a flat list of ids and thousandths."""
    thousandths = np.rint(np.minimum(ranking.scores, 1).astype(float) * 1000).astype(np.int64)
    return by_row(np.repeat(ranking.rows, 2), np.column_stack([ranking.ids, thousandths]).ravel(), n_rows)


def by_row(rows: Array, values: Array, n_rows: int) -> list[list[int]]:
    flat, starts = values.tolist(), np.searchsorted(rows, np.arange(n_rows + 1)).tolist()
    return [flat[first:end] for first, end in pairwise(starts)]


def encoded_mixes(mixes_of: Callable[[Array], Array], ids: Array, n_topics: int, n: int) -> list[list[int]]:
    """For each of `ids`, its strongest topic and the next ones down to FAINTEST, `n` at most."""
    found = []
    for block in blocks(len(ids), n_topics):
        mixes = mixes_of(ids[block])
        thresholds = np.minimum(mixes.max(axis=1, keepdims=True), FAINTEST)
        found += encoded(top_k(np.where(mixes >= thresholds, mixes, -np.inf), n), len(mixes))
    return found


def significant(values: Array) -> list[float]:
    return [float(f"{value:.4g}") for value in values.tolist()]
