"""The words or items that the page holds, and their senses."""

from functools import partial
from typing import Any

import numpy as np

from plsa_cli.arrays import Array
from plsa_cli.model import Model
from plsa_cli.query.topics import senses
from plsa_cli.report.packing import packed_mixes
from plsa_cli.report.render import embedded_size

# The bytes for words: fewest where there are many documents, each of which takes about so many.
_FEWEST_BYTES, _MOST_BYTES, _DOCUMENT_BYTES = 1_800_000, 4_000_000, 400
_MOST_WORDS = 100_000
_SENSES, _PROBE = 8, 500


def chosen_words(model: Model, needed: Array) -> Array:
    """Sorted ids: those `needed`, and as many of the most frequent as there is room for."""
    n = min(model.corpus.n_words, _MOST_WORDS)
    probe = np.arange(0, n, -(-n // _PROBE))
    n_bytes = max(_FEWEST_BYTES, _MOST_BYTES - _DOCUMENT_BYTES * model.corpus.n_documents)
    room = n_bytes * len(probe) // embedded_size(word_table(model, probe))
    return np.union1d(needed, np.arange(min(n, room)))


def word_table(model: Model, ids: Array) -> dict[str, Any]:
    """Parallel lists. A label or a stem is empty where the name says the same."""
    corpus, main = model.corpus, model.main
    names = corpus.words.take(ids)
    table: dict[str, Any] = {
        "names": names,
        "frequencies": corpus.frequencies[ids].tolist(),
        "senses": packed_mixes(partial(senses, main), ids, main.n_topics, _SENSES),
    }
    for key, strings in (("labels", corpus.labels), ("stems", corpus.stems)):
        if strings is not None:
            table[key] = ["" if a == b else a for a, b in zip(strings.take(ids), names, strict=True)]
    return table
