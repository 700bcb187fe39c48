"""Building a corpus from the batches of any reader.

The counts that result do not depend on the file's format, on how it was cut into batches, or on the order of
a document's words. The topics use only some words and documents. Those are called modelled, and come first.
The rest are kept for search. In a log of events, users stand for documents and items for words.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from plsa_cli.corpus.arrange import Entries, RawRows, WordCounts, as_events, merge_repeats, renumbered
from plsa_cli.corpus.batch import BuildOptions, Job
from plsa_cli.corpus.collector import BatchCollector
from plsa_cli.corpus.corpus import Corpus, EventLog, Ratings, Texts
from plsa_cli.corpus.counts import Counts
from plsa_cli.corpus.events import Events
from plsa_cli.corpus.invalid import ErrorPolicy
from plsa_cli.corpus.inverted import with_index
from plsa_cli.corpus.pruning import DocumentOrder, order_documents, order_words
from plsa_cli.corpus.redating import Misdating
from plsa_cli.corpus.series import StringsBuilder, reordered, to_strings
from plsa_cli.corpus.strings import Strings
from plsa_cli.corpus.values import RATINGS
from plsa_cli.corpus.vocabulary import Vocabulary
from plsa_cli.errors import NAMES_LISTED
from plsa_cli.runtime.arrays import Array
from plsa_cli.runtime.libraries import pl
from plsa_cli.runtime.workspace import Workspace


class BuildReport(NamedTuple):
    """What the builder left out of the topics or found odd, for the user to be told."""

    # The pairs of a user and an item that were seen and have no weight.
    n_weightless: int
    # The words that have weight and that the topics do not use.
    n_pruned: int
    # The documents that the topics do not use, whether or not they are empty, and the names of the first few.
    n_skipped: int
    skipped: list[str]
    # The names that several documents have, and the first few of them.
    n_repeated: int
    repeated: list[str]
    # For each document of the corpus, its place among those that were read.
    places: Array
    # How many rows of a log were dated outside the period that it covers. None if dates were not checked.
    misdating: Misdating | None


class _Documents(NamedTuple):
    """What is known of the documents, in their final order. The topics use the first `n_modelled`."""

    n_modelled: int
    names: Strings
    titles: Strings | None
    excerpts: Strings | None
    # The names of the documents that have no entries, and so no row.
    names_of_empty: Strings | None


class _Words(NamedTuple):
    """What is known of the words, in their final order. The topics use the first `n_modelled`."""

    n_modelled: int
    spellings: Strings
    stems: Strings | None
    # The title of each item.
    labels: Strings | None
    # The number of documents that have each word.
    frequencies: Array


def build(
    jobs: Iterable[Job], options: BuildOptions, workspace: Workspace, errors: ErrorPolicy, terms: Vocabulary
) -> tuple[Corpus, BuildReport]:
    """Run `jobs` on all the threads, and make a corpus of their batches.

    `terms` gives each word a provisional number as it is met, which is replaced here by its final id.
    """
    collector = BatchCollector(options, terms, errors, workspace)
    for batch in workspace.progress(workspace.threads.map(collector.prepare, jobs), "chunks read"):
        collector.add(batch)
    raw, names, words_as_read = collector.rows()
    # Native code checks no bounds.
    raw.as_csr(len(words_as_read)).validate()

    misdating = None
    if options.redate and raw.entries.times is not None:
        # This mends the times in place.
        misdating = options.redate(raw.entries.words, raw.entries.times, len(words_as_read))
    unmerged = _copy_of_events(raw, options, workspace)
    # This changes `raw`, leaving one entry for each document and word.
    totals = merge_repeats(raw, len(words_as_read), options, workspace)

    spellings, stems, is_topical = _spellings_and_stems(terms, words_as_read)
    word_order = order_words(spellings, is_topical, raw, totals, options)
    document_order = order_documents(raw, word_order, totals, options)
    n_all_words = len(word_order.number_of_id)

    # Taking over the name frees the rows as they were read, before the inverted index needs their room.
    raw = renumbered(raw, document_order.places, word_order.id_of_number, workspace)
    events = None
    if unmerged is not None and _merging_lost_events(unmerged, raw, totals):
        unmerged = renumbered(unmerged, document_order.places, word_order.id_of_number, workspace)
        events = as_events(unmerged, n_all_words, workspace)
    counts = with_index(raw.as_csr(n_all_words), workspace)

    documents = _documents_in_order(collector, names, document_order, workspace)
    words = _Words(
        n_modelled=word_order.n_modelled,
        spellings=to_strings(spellings.gather(word_order.number_of_id), workspace),
        stems=None if stems is None else to_strings(stems.gather(word_order.number_of_id), workspace),
        labels=collector.labels_of(word_order.number_of_id),
        frequencies=totals.frequencies[word_order.number_of_id],
    )
    corpus = _corpus_of(counts, documents, words, options, times=raw.entries.times, events=events)

    repeated = collector.documents_with_repeated_names()
    report = BuildReport(
        n_weightless=totals.n_weightless,
        n_pruned=int(np.count_nonzero(totals.frequencies)) - word_order.n_modelled,
        n_skipped=len(document_order.unmodelled),
        skipped=names.take(document_order.unmodelled[:NAMES_LISTED]),
        n_repeated=len(repeated),
        repeated=names.take(repeated[:NAMES_LISTED]),
        places=document_order.places,
        misdating=misdating,
    )
    return corpus, report


def _corpus_of(
    counts: Counts,
    documents: _Documents,
    words: _Words,
    options: BuildOptions,
    times: Array | None,
    events: Events | None,
) -> Corpus:
    """The corpus, as the subclass that suits the input."""
    corpus = Corpus(
        counts=counts,
        documents=documents.names,
        words=words.spellings,
        n_documents=documents.n_modelled,
        n_words=words.n_modelled,
        frequencies=words.frequencies,
        lengths=counts.rows.row_sums(),
        # Unlike the report's `skipped`, these are only the documents that have no row.
        skipped=documents.names_of_empty,
        labels=words.labels,
        times=times,
    )
    if words.stems is not None:
        return Texts(**vars(corpus), stems=words.stems, titles=documents.titles, excerpts=documents.excerpts)
    return as_log_if_read_so(corpus, options, events)


def as_log_if_read_so(corpus: Corpus, options: BuildOptions, events: Events | None) -> Corpus:
    """A plain `corpus` as a log with these `events`, or as ratings, if `options` say that it is either."""
    if options.has_events:
        return EventLog(**vars(corpus), events=events)
    return Ratings(**vars(corpus)) if options.values is RATINGS else corpus


def _copy_of_events(raw: RawRows, options: BuildOptions, workspace: Workspace) -> RawRows | None:
    """A copy of a log's rows from before their repeats are merged, or None if nothing would use it.

    Single events matter in a log that has times. They also matter in one that is folded into a model, since
    its returns, which are events of negative weight, may cancel purchases that the model holds.
    """
    if not options.has_events:
        return None
    items, weights, times = raw.entries
    if times is None:
        is_folded_in = options.keep_empty
        if not is_folded_in:
            return None
        times = np.broadcast_to(np.nan, len(items))
    return RawRows(raw.indptr, Entries(items, weights, times).apply(workspace.copy))


def _merging_lost_events(unmerged: RawRows, merged: RawRows, totals: WordCounts) -> bool:
    """Whether a log has repeats, or weights of zero or less, which its merged rows do not show."""
    return unmerged.indptr[-1] > merged.indptr[-1] or totals.n_weightless > 0


def _spellings_and_stems(
    terms: Vocabulary, words_as_read: pl.Series
) -> tuple[pl.Series, pl.Series | None, Array | None]:
    """The spelling to show for each word and, for text alone, its stem and whether it is fit for topics."""
    spelled = terms.spellings()
    if spelled is None:
        return words_as_read, None, None
    spellings, is_topical = spelled
    return spellings, words_as_read, is_topical


def _documents_in_order(
    collector: BatchCollector, names: Strings, order: DocumentOrder, workspace: Workspace
) -> _Documents:
    def unless_all_empty(builder: StringsBuilder) -> Strings | None:
        texts = builder.finish()
        # An empty string takes one byte, its line feed.
        has_text = len(texts.utf8) > len(texts)
        return reordered(texts, order.places, workspace) if has_text else None

    return _Documents(
        n_modelled=order.n_modelled,
        names=reordered(names, order.places, workspace),
        titles=unless_all_empty(collector.titles),
        excerpts=unless_all_empty(collector.excerpts),
        names_of_empty=reordered(names, order.empty, workspace) if len(order.empty) else None,
    )
