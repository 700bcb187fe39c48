"""The documents and words of a fit, and carrying a fit from one corpus over to another by them.

A fit's `Axes` name its rows and columns. Their `contents` are a hash of each document's words, by which it is
found again under another name, and their fingerprint tells whether two corpora are the very same. A long
document may be fitted as several rows, its passages.
"""

import numpy as np
import xxhash

from plsa_cli import __version__
from plsa_cli.corpus.corpus import Corpus, Texts, passages_of
from plsa_cli.corpus.identity import Identities, content_hashes, match_documents
from plsa_cli.corpus.matching import match_names
from plsa_cli.corpus.strings import Strings
from plsa_cli.em.start import InitialState
from plsa_cli.model.checkpoint import Axes
from plsa_cli.model.fit import State
from plsa_cli.runtime.arrays import blocks


def axes_of(corpus: Corpus, fingerprint: str | None = None) -> Axes:
    """By default the fingerprint is a hash of the counts, their names and times, and the version of plsa."""
    documents = corpus.documents.part(0, corpus.n_documents)
    contents = content_hashes(corpus)[: corpus.n_documents]
    if passages := passages_of(corpus):
        # A passage stands for its document, so that it is matched with the same one of an earlier fit.
        owners = np.repeat(np.arange(len(documents)), np.diff(passages.offsets))
        documents = Strings.from_lines(documents.bytes_of(owners))
        contents = contents[owners]
    return Axes(
        fingerprint=_fingerprint_of(corpus) if fingerprint is None else fingerprint,
        documents=documents,
        words=corpus.words.part(0, corpus.n_words),
        stems=corpus.stems.part(0, corpus.n_words) if isinstance(corpus, Texts) else None,
        contents=contents,
    )


def carried_over(state: State, old: Axes, new: Axes) -> InitialState:
    """`state`, which is on the `old` axes, with the old id of each `new` document and word, or -1."""
    word_ids = match_names(new.words, old.words)
    if new.stems and old.stems:
        # The stem decides, but a word whose stem has changed with the stemmer still has its spelling.
        by_stem = match_names(new.stems, old.stems)
        word_ids = np.where(by_stem >= 0, by_stem, word_ids)
    document_ids = match_documents(
        Identities(new.documents, new.contents), Identities(old.documents, old.contents)
    )
    return InitialState(state, document_ids, word_ids)


def _fingerprint_of(corpus: Corpus) -> str:
    digest = xxhash.xxh3_128(f"{__version__} {corpus.n_documents} {corpus.n_words}".encode())
    rows = corpus.fitted_rows
    arrays = [rows.indptr, rows.indices, rows.data, corpus.documents.utf8, corpus.words.utf8]
    if corpus.times is not None:
        arrays.append(corpus.all_events().times)
    for array in arrays:
        for block in blocks(len(array)):
            digest.update(np.ascontiguousarray(array[block]).data)
    return digest.hexdigest()
