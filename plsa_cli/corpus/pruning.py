"""Choosing the words and the documents that the topics use, and numbering them so that they come first.

The others are not dropped. They follow in the corpus, where search finds them and they count as seen items.
A word's frequency is always its document frequency: the number of documents that have it.

What the topics use is called modelled. A word has a provisional number while it is read, and gets its final
id here. `raw` is the rows as read, with one entry for each document and word. `totals` has each word's
frequency, and says which are present at all: in a log, an item that was all returned is, with no weight.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from plsa_cli.corpus.arrange import RawRows, WordCounts
from plsa_cli.corpus.batch import BuildOptions
from plsa_cli.runtime.arrays import Array, offsets_of
from plsa_cli.runtime.libraries import pl

# The defaults for text are rules of thumb, which docs/inputs.md states.
_DEFAULT_MAX_WORDS = 200_000
# In a corpus of at least this many documents, a word must be in two of them.
_DOCUMENTS_TO_PRUNE_RARE = 100
_DEFAULT_MIN_DF = 2
# In a corpus of at least this many non-zeros, it must be in five.
_LARGE_NNZ = 1_000_000
_LARGE_MIN_DF = 5
# In a corpus of at least this many documents, a word may be in half of them at most.
_DOCUMENTS_TO_PRUNE_COMMON = 500
_DEFAULT_MAX_DF = 0.5
# A default gives way if the rare or the common words that it would prune hold over this share of non-zeros.
_MOST_PRUNED_AS_RARE = 1 / 4
_MOST_PRUNED_AS_COMMON = 1 / 5

# A document is outsized, as a bot is, if it has over this many times the words of the median document, and
# also over this share of the corpus's non-zeros. Both are rules of thumb.
_OUTSIZED_TIMES_MEDIAN = 100
_OUTSIZED_SHARE = 0.02

# A share times a count is rounded to this many decimals, since 0.07 x 100 is a little over 7.
_COUNT_DECIMALS = 6


class WordOrder(NamedTuple):
    """The words of the corpus in their final order. The topics use the first `n_modelled`."""

    # For each final id, the word's number as it was read.
    number_of_id: Array
    # For each number as read, the final id. A number that no entry has gets one past the last id.
    id_of_number: Array
    n_modelled: int


class DocumentOrder(NamedTuple):
    """The documents of the corpus in their final order. The topics use the first `n_modelled`."""

    # For each final row, the document's place among those that were read.
    places: Array
    n_modelled: int
    # The places of the documents that the topics do not use.
    unmodelled: Array
    # The places of those among them that have no entry at all, and so get no row.
    empty: Array


def order_words(
    words: pl.Series, is_topical: Array | None, raw: RawRows, totals: WordCounts, options: BuildOptions
) -> WordOrder:
    """Put the words of the topics before the pruned ones, each by falling frequency and then by spelling.

    Frequent words come first because that keeps their rows of p(w|z) together in the cache. `words` has the
    spelling of each number. Only text has `is_topical`, a mask of the words that are fit for topics, as
    numerals, lone letters and addresses are not.
    """
    frame = pl.DataFrame({"word": words, "frequency": totals.frequencies}).with_row_index()
    by_frequency = frame.filter(totals.present).sort(-pl.col("frequency"), "word")["index"].to_numpy()
    frequencies = totals.frequencies[by_frequency]
    if options.keep_empty:
        # Input that is folded into a trained model is not pruned.
        is_kept = frequencies > 0
    else:
        n_documents = int(np.count_nonzero(raw.lengths()))
        if is_topical is not None:
            is_topical = is_topical[by_frequency]
        is_kept = kept_words(frequencies, n_documents, is_topical, options)
        if options.distrusts_outsized:
            # A word must be in at least one document that is not outsized.
            is_kept &= frequencies > _frequencies_in_outsized(raw, len(words))[by_frequency]

    number_of_id = np.concatenate([by_frequency[is_kept], by_frequency[~is_kept]])
    id_of_number = np.full(len(words), len(number_of_id), np.int32)
    id_of_number[number_of_id] = np.arange(len(number_of_id))
    return WordOrder(number_of_id=number_of_id, id_of_number=id_of_number, n_modelled=int(is_kept.sum()))


def kept_words(
    frequencies: Array, n_documents: int, is_topical: Array | None, options: BuildOptions
) -> Array:
    """A mask of the words that pass --min-df, --max-df and --max-words, given their falling `frequencies`.

    Only text, which has the mask `is_topical` of the words that are fit for topics, is pruned by default.
    A --min-df below 1 is a share of the documents, and so is a --max-df of up to 1. Others are counts.
    """
    is_kept = frequencies > 0
    min_df: float = 1
    max_df: float = n_documents
    max_words = len(frequencies)
    if is_topical is not None:
        is_kept &= is_topical
        topical_frequencies = frequencies[is_kept]
        min_df = _default_min_df(topical_frequencies, n_documents)
        max_df = _default_max_df(topical_frequencies, n_documents)
        max_words = _DEFAULT_MAX_WORDS

    if options.min_df is not None:
        min_df = _share_of(options.min_df, n_documents) if options.min_df < 1 else options.min_df
        if min_df > max_df:
            # The default --max-df would leave no word.
            max_df = n_documents
    if options.max_df is not None:
        max_df = _share_of(options.max_df, n_documents) if options.max_df <= 1 else options.max_df
    if options.max_words:
        max_words = options.max_words

    is_kept &= (frequencies >= min_df) & (frequencies <= max_df)
    return is_kept & (np.cumsum(is_kept) <= max_words)


def _share_of(share: float, n_documents: int) -> float:
    return round(share * n_documents, _COUNT_DECIMALS)


def _default_min_df(frequencies: Array, n_documents: int) -> int:
    """The strictest default for a text of this size that does not prune too much of it."""
    if n_documents < _DOCUMENTS_TO_PRUNE_RARE:
        return 1
    nnz = frequencies.sum()
    candidates = [_LARGE_MIN_DF, _DEFAULT_MIN_DF] if nnz >= _LARGE_NNZ else [_DEFAULT_MIN_DF]
    for min_df in candidates:
        if frequencies[frequencies < min_df].sum() <= _MOST_PRUNED_AS_RARE * nnz:
            return min_df
    return 1


def _default_max_df(frequencies: Array, n_documents: int) -> float:
    """Half of the documents, or all of them if the text is small or that would prune too much of it."""
    if n_documents < _DOCUMENTS_TO_PRUNE_COMMON:
        return n_documents
    max_df = _DEFAULT_MAX_DF * n_documents
    if frequencies[frequencies > max_df].sum() <= _MOST_PRUNED_AS_COMMON * frequencies.sum():
        return max_df
    return n_documents


def _frequencies_in_outsized(raw: RawRows, n_words: int) -> Array:
    """For each word, how many outsized documents have it. `raw` must have no repeats."""
    frequencies = np.zeros(n_words, np.int32)
    lengths = raw.lengths()
    if not lengths.any():
        return frequencies
    median_length = np.median(lengths[lengths > 0])
    longest_usual = max(_OUTSIZED_TIMES_MEDIAN * median_length, _OUTSIZED_SHARE * lengths.sum())
    for document in np.flatnonzero(lengths > longest_usual):
        words = raw.entries.words[raw.indptr[document] : raw.indptr[document + 1]]
        frequencies[words] += 1
    return frequencies


def order_documents(
    raw: RawRows, word_order: WordOrder, totals: WordCounts, options: BuildOptions
) -> DocumentOrder:
    """Put the documents of the topics before the others that have entries, each in the order read."""
    is_modelled = _is_modelled_document(raw, word_order, totals, options)
    has_entries = raw.lengths() > 0
    modelled = np.flatnonzero(is_modelled)
    only_indexed = np.flatnonzero(~is_modelled & has_entries)
    return DocumentOrder(
        places=np.concatenate([modelled, only_indexed]),
        n_modelled=len(modelled),
        unmodelled=np.flatnonzero(~is_modelled),
        empty=np.flatnonzero(~is_modelled & ~has_entries),
    )


def _is_modelled_document(
    raw: RawRows, word_order: WordOrder, totals: WordCounts, options: BuildOptions
) -> Array:
    """A mask of the documents that give weight to a word that the topics use, or of all with `keep_empty`."""
    if options.keep_empty:
        return np.ones(raw.n_rows, bool)
    is_modelled_word = word_order.id_of_number < word_order.n_modelled
    is_every_entry_used = not totals.n_weightless and is_modelled_word[totals.present].all()
    if is_every_entry_used:
        return raw.lengths() > 0
    is_modelled = np.zeros(raw.n_rows, bool)
    for rows, part in raw.as_csr(len(is_modelled_word)).parts():
        # Any rating is observed, but a weight only if it is positive.
        is_used_entry = is_modelled_word[part.indices[:]] & options.values.is_observed(part.data[:])
        n_used_by_row = np.diff(offsets_of(is_used_entry)[part.indptr[:]])
        is_modelled[rows] = n_used_by_row > 0
    return is_modelled
