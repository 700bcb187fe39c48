"""The words that a model's page holds, and what its script shows of them and needs to search for them.

The page has room for only some of the words. `page_words` is the sorted ids of those, and in the tables a
word is known by its position there. A table is an object of the page's JSON. The highlights are the words
that the topics show, which the page must hold: a list for each topic and each stop of a slider, which goes
from the most probable words to the most distinctive. In a log, the words are items.
"""

import math
from collections import Counter
from functools import partial

import numpy as np

from plsa_cli.corpus.corpus import Corpus, Texts
from plsa_cli.model.trained import Model
from plsa_cli.query.topics import senses
from plsa_cli.recommend.rating_profiles import RatingProfiles
from plsa_cli.report.encoding import Table, encoded_topics, to_four_digits
from plsa_cli.report.highlights import Highlights
from plsa_cli.report.render import embedded_size
from plsa_cli.runtime.arrays import Array

_MOST_WORDS = 100_000
# The words may take _MOST_BYTES of the page, less some for each document, but at least _FEWEST_BYTES.
_MOST_BYTES = 4_000_000
_BYTES_PER_DOCUMENT = 400
_FEWEST_BYTES = 1_800_000
# The bytes that a word takes are measured on about so many, evenly spaced.
_PROBED_WORDS = 500
# Below this p(w|z), a word is in a topic only because probabilities are kept above zero.
_ABSENT = 1e-9
# The page has no stemmer. It imitates one with so many of the commonest changes to the end of a word.
_MOST_ENDINGS = 60

# For each stem, the spellings that it has in the corpus beside the one that is shown.
Spellings = dict[str, list[str]]


def word_tables(model: Model, highlights: Highlights) -> tuple[Array, Table]:
    """Choose the page's words. Returns `page_words`, and the parts of the page's data that describe them."""
    spellings = _other_spellings(model.corpus)
    page_words = _chosen_words(model, highlights.all_words(), spellings)
    tables: Table = {
        "words": _word_table(model, page_words, spellings),
        "bars": [_bars(model, highlights, topic, page_words) for topic in range(model.main.n_topics)],
        "endings": _stemmed_endings(model.corpus, spellings),
    }
    return page_words, tables


def _chosen_words(model: Model, needed: Array, spellings: Spellings) -> Array:
    """The sorted ids of the words that are `needed`, and of as many of the most frequent as fit.

    The corpus numbers its words from the most frequent.
    """
    n_candidates = min(model.corpus.n_words, _MOST_WORDS)
    probe = np.arange(0, n_candidates, math.ceil(n_candidates / _PROBED_WORDS))
    probe_bytes = embedded_size(_word_table(model, probe, spellings))
    allowed_bytes = max(_FEWEST_BYTES, _MOST_BYTES - _BYTES_PER_DOCUMENT * model.corpus.n_documents)
    n_fitting = allowed_bytes * len(probe) // probe_bytes
    return np.union1d(needed, np.arange(min(n_candidates, n_fitting)))


def _word_table(model: Model, words: Array, spellings: Spellings) -> Table:
    """Lists with an entry for each of `words`. A label or a stem is empty where it equals the name.

    A label is an item's title. "senses" is p(z|w) as a flat list: a topic, its thousandths, and so on.
    """
    corpus = model.corpus
    names = corpus.words.take(words)
    table: Table = {
        "names": names,
        "frequencies": corpus.frequencies[words].tolist(),
        "senses": encoded_topics(partial(senses, model.main), words, model.main.n_topics),
    }
    if corpus.labels is not None:
        table["labels"] = _blank_where_equal(corpus.labels.take(words), names)
    if isinstance(corpus, Texts):
        stems = corpus.stems.take(words)
        table["stems"] = _blank_where_equal(stems, names)
        if spellings:
            table["spellings"] = [" ".join(spellings.get(stem, ())) for stem in stems]
    return table


def _blank_where_equal(texts: list[str], names: list[str]) -> list[str]:
    return ["" if text == name else text for text, name in zip(texts, names, strict=True)]


def _bars(model: Model, highlights: Highlights, topic: int, page_words: Array) -> Table:
    """The bar chart of a topic's words: the p(w|z) and p(w) of each word that any stop of the slider shows.

    "orders" has the words of each stop, best first, as positions in "words". "leading" has the few that stand
    for the topic elsewhere. For ratings, "above" and "below" have the items that it rates most unusually.
    """
    main = model.main
    words_by_relevance = highlights.words[topic]
    words = np.unique(words_by_relevance)
    p_w_given_z = main.p_w_given_z[words]
    in_topic = p_w_given_z[:, topic]
    orders = np.searchsorted(words, words_by_relevance)
    bars: Table = {
        "words": np.searchsorted(page_words, words).tolist(),
        "leading": np.searchsorted(page_words, highlights.leading_words(topic)).tolist(),
        "inTopic": to_four_digits(in_topic),
        "inCorpus": to_four_digits(p_w_given_z @ main.p_z[:]),
        "orders": [order[in_topic[order] > _ABSENT].tolist() for order in orders],
    }
    if profiles := highlights.profiles:
        bars["above"] = _rating_differences(profiles, profiles.above[topic], topic, page_words)
        bars["below"] = _rating_differences(profiles, profiles.below[topic], topic, page_words)
    return bars


def _rating_differences(
    profiles: RatingProfiles, items: Array, topic: int, page_words: Array
) -> list[tuple[int, float]]:
    """Each of `items`, with how far `topic` rates it above the mean over the topics."""
    positions = np.searchsorted(page_words, items).tolist()
    differences = to_four_digits(profiles.differences[items, topic])
    return list(zip(positions, differences, strict=True))


def _other_spellings(corpus: Corpus) -> Spellings:
    """Empty unless the corpus is raw text, and has stored its spellings."""
    spellings: Spellings = {}
    if isinstance(corpus, Texts) and corpus.spellings and corpus.spelling_stems:
        for spelling, stem in zip(corpus.spellings.tolist(), corpus.spelling_stems.tolist(), strict=True):
            spellings.setdefault(stem, []).append(spelling)
    return spellings


def _stemmed_endings(corpus: Corpus, spellings: Spellings) -> list[tuple[str, str]]:
    """What the stemmer most often took from the end of a word, each with what it put there."""
    if not isinstance(corpus, Texts):
        return []
    words = corpus.words.tolist(0, corpus.n_words)
    stems = corpus.stems.tolist(0, corpus.n_words)
    counts = Counter(map(_differing_ends, words, stems))
    counts.update(_differing_ends(spelling, stem) for stem in spellings for spelling in spellings[stem])
    return [endings for endings, _ in counts.most_common(_MOST_ENDINGS)]


def _differing_ends(word: str, stem: str) -> tuple[str, str]:
    """What is left of each after the start that they share, such as "y" and "i" of "happy" and "happi"."""
    n_shared = len(stem)
    while not word.startswith(stem[:n_shared]):
        n_shared -= 1
    return word[n_shared:], stem[n_shared:]
