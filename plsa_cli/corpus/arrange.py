"""Turning entries in the order read into sparse rows that are sorted by word and have no repeats.

An entry is one word of one document, with its weight, and entries with the same document and word are
repeats. A log is a record of events, in which users stand for documents and items for words. The steps work a
block of rows at a time, on all threads, so that their temporary arrays stay small.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from plsa_cli.corpus.batch import BuildOptions
from plsa_cli.corpus.csr import CSR
from plsa_cli.corpus.events import Events, first_of_pair
from plsa_cli.corpus.values import WEIGHTS, Weights
from plsa_cli.native.calls.grouping import (
    count_keys,
    number_distinct,
    place_by_key,
    renumber_by_first_appearance,
)
from plsa_cli.runtime.arrays import Array, blocks, even_bounds, offsets_of, spans
from plsa_cli.runtime.workspace import Workspace

# The entries that a thread works on at a time.
_BLOCK_ENTRIES = 1 << 17
# A matrix file's header may declare this many rows for each that has entries. A larger number is not
# believed, since a short file could otherwise ask for any amount of memory.
_MOST_ROWS_PER_FILLED_ROW = 10
# However short the file, this many more are allowed.
_MOST_EMPTY_ROWS = 1 << 20


class Entries(NamedTuple):
    """Parallel arrays: each entry's int32 word, its float32 weight and, in a log with times, its seconds."""

    words: Array
    weights: Array
    times: Array | None = None

    def arrays(self) -> list[Array]:
        """The words, the weights and, if there are any, the times."""
        return [array for array in self if array is not None]

    def apply(self, function: Callable[[Array], Array]) -> "Entries":
        """The entries that result from calling `function` on each of the arrays."""
        return Entries(*map(function, self.arrays()))

    def select(self, key: slice | Array) -> "Entries":
        """Views of the entries in a slice, or copies of those in a mask."""
        return self.apply(lambda array: array[key])


@dataclass
class RawRows:
    """Sparse rows under construction. Row i has the entries from indptr[i] to indptr[i + 1], in any order."""

    indptr: Array
    entries: Entries

    @property
    def n_rows(self) -> int:
        return len(self.indptr) - 1

    def lengths(self) -> Array:
        """The number of entries in each row."""
        return np.diff(self.indptr)

    def as_csr(self, n_words: int) -> CSR:
        return CSR(self.indptr, self.entries.words, self.entries.weights, n_words)


class WordCounts(NamedTuple):
    """What `merge_repeats` counted."""

    # For each word, the number of documents that give it a positive weight, or any rating.
    frequencies: Array
    # A mask of the words that have any entry, even one with no weight.
    present: Array
    # The pairs of a user and an item whose weights add up to zero or less, as after a full refund.
    n_weightless: int


def group_by_document(
    documents: Array, n_names: int, entries: Entries, workspace: Workspace
) -> tuple[RawRows, Array]:
    """Gather a log's `entries` into a row for each document. Also returns the number of each row's name.

    `documents` has a value for each entry: the number, below `n_names`, of its document's name. That is
    overwritten with its row. The rows are in order of first appearance, and their entries in the order read.
    """
    row_of_name, n_rows = renumber_by_first_appearance(numbers=documents, n_numbers=n_names)
    # A name that never appears has the row -1, and so sorts first.
    name_of_row = np.argsort(row_of_name)[n_names - n_rows :]
    indptr = offsets_of(count_keys(keys=documents, n_keys=n_rows))
    if _is_sorted(documents):
        return RawRows(indptr, entries), name_of_row
    grouped = entries.apply(lambda array: workspace.zeros(len(array), array.dtype))

    def sort_into(source_and_target: tuple[Array, Array]) -> None:
        source, target = source_and_target
        place_by_key(keys=documents, indptr=indptr, values=source, out=target)

    list(workspace.threads.map(sort_into, zip(entries.arrays(), grouped.arrays(), strict=True)))
    return RawRows(indptr, grouped), name_of_row


def _is_sorted(numbers: Array) -> bool:
    overlapping_blocks = (numbers[block.start : block.stop + 1] for block in blocks(len(numbers)))
    return all((np.diff(block) >= 0).all() for block in overlapping_blocks)


def in_matrix_order(
    raw: RawRows, row_numbers: Array, n_declared: int, workspace: Workspace
) -> tuple[RawRows, Array]:
    """Sort the rows of a matrix by their `row_numbers`, from 1. Also returns the new rows' numbers.

    Empty rows fill the gaps, up to the `n_declared` rows of the file's header, unless that is far too many.
    """
    order = np.argsort(row_numbers)
    if (np.diff(order) != 1).any():
        same_word_ids = np.arange(raw.entries.words.max() + 1, dtype=np.int32)
        raw = renumbered(raw, order, same_word_ids, workspace)
    if n_declared > _MOST_ROWS_PER_FILLED_ROW * len(row_numbers) + _MOST_EMPTY_ROWS:
        return raw, row_numbers[order]
    lengths = np.zeros(n_declared, np.int64)
    lengths[row_numbers[order] - 1] = raw.lengths()
    return RawRows(offsets_of(lengths), raw.entries), np.arange(n_declared) + 1


def merge_repeats(raw: RawRows, n_words: int, options: BuildOptions, workspace: Workspace) -> WordCounts:
    """Leave one entry for each document and word of `raw`, and apply the weighting, in place.

    Entries that are left with no weight are dropped, except in a log. A merged block is never longer than it
    was, so writing it back overwrites no block that is still to come.
    """
    # Each block makes arrays with a value for every word, so it should have at least as many entries.
    bounds = even_bounds(raw.indptr, max(_BLOCK_ENTRIES, n_words))
    row_ranges = [slice(first, end) for first, end in pairwise(bounds)]
    merged_blocks = workspace.threads.map(lambda rows: _merged_block(raw, rows, n_words, options), row_ranges)

    frequencies = np.zeros(n_words, np.int64)
    is_present = np.zeros(n_words, bool)
    lengths = np.zeros(raw.n_rows, np.int64)
    n_written = 0
    for rows, (block, block_frequencies) in zip(row_ranges, merged_blocks, strict=True):
        n_entries = len(block.entries.words)
        frequencies += block_frequencies
        # `frequencies` shows the words that have weight. Only a block with weightless entries can add others.
        has_weightless = block_frequencies.sum() < n_entries
        if has_weightless:
            is_present[block.entries.words] = True
        lengths[rows] = block.lengths()
        for target, source in zip(raw.entries.arrays(), block.entries.arrays(), strict=True):
            target[n_written : n_written + n_entries] = source
        n_written += n_entries

    raw.indptr = offsets_of(lengths)
    raw.entries = raw.entries.select(slice(n_written))
    return WordCounts(
        frequencies=frequencies,
        present=is_present | (frequencies > 0),
        n_weightless=n_written - int(frequencies.sum()),
    )


def _merged_block(raw: RawRows, rows: slice, n_words: int, options: BuildOptions) -> tuple[RawRows, Array]:
    """A range of `rows`, merged and weighted, and the document frequency of each word within it."""
    indptr = raw.indptr[rows.start : rows.stop + 1]
    block = RawRows(indptr - indptr[0], raw.entries.select(slice(indptr[0], indptr[-1])))
    block = merged(block, n_words, options.values)
    block = with_weighting(block, options.values, options.weighting)
    is_observed = options.values.is_observed(block.entries.weights)
    frequencies = count_keys(keys=block.entries.words[is_observed], n_keys=n_words)
    # A log keeps a pair with no weight, since its user has seen the item.
    if not options.is_log and not is_observed.all():
        block = RawRows(offsets_of(is_observed)[block.indptr], block.entries.select(is_observed))
    return block, frequencies


def merged(raw: RawRows, n_words: int, values: Weights = WEIGHTS) -> RawRows:
    """`raw` with one entry for each row and word, which has the repeats' combined weight and latest time.

    `values` is the rule that combines them: weights add up, and of ratings the last one read is kept.
    """
    entries = raw.entries
    pairs = number_distinct(indptr=raw.indptr, columns=entries.words, n_columns=n_words)
    n_pairs = pairs.indptr[-1]
    if n_pairs == len(entries.words):
        return raw

    pair_of_entry = pairs.numbers.astype(np.intp)
    words = np.empty(n_pairs, np.int32)
    words[pair_of_entry] = entries.words
    latest_times = None
    if entries.times is not None:
        latest_times = np.full(n_pairs, np.nan)
        np.fmax.at(latest_times, pair_of_entry, entries.times)
    weights = values.combined(pair_of_entry, entries.weights)
    return RawRows(pairs.indptr, Entries(words, weights, latest_times))


def with_weighting(raw: RawRows, values: Weights, weighting: str) -> RawRows:
    """Merged rows with a function such as "root" or "binary" applied to each weight.

    The rule `values` first raises a negative weight to 0 or, if they are ratings, leaves them as they are.
    """
    weights = values.weighted(raw.entries.weights, weighting)
    return RawRows(raw.indptr, Entries(raw.entries.words, weights, raw.entries.times))


def renumbered(raw: RawRows, documents: Array, word_ids: Array, workspace: Workspace) -> RawRows:
    """A copy whose row i is raw's row documents[i], with each word w as word_ids[w] and sorted by that."""
    lengths = raw.lengths()[documents]
    indptr = offsets_of(lengths)
    result = raw.entries.apply(lambda array: workspace.zeros(int(indptr[-1]), array.dtype))

    def fill_block(bounds: tuple[int, int]) -> None:
        first, end = bounds
        block = _entries_of_rows(raw, documents[first:end], lengths[first:end])
        block = Entries(word_ids.take(block.words), block.weights, block.times)
        order = _order_within_rows(lengths[first:end], block.words, len(word_ids))
        for target, source in zip(result.arrays(), block.arrays(), strict=True):
            # With the default mode, numpy would write to a buffer first.
            source.take(order, out=target[indptr[first] : indptr[end]], mode="clip")

    list(workspace.threads.map(fill_block, pairwise(even_bounds(indptr, _BLOCK_ENTRIES))))
    return RawRows(indptr, result)


def _entries_of_rows(raw: RawRows, rows: Array, lengths: Array) -> Entries:
    """The entries of `rows`, which have these `lengths`. They are views if the rows are consecutive."""
    if (np.diff(rows) == 1).all():
        return raw.entries.select(slice(raw.indptr[rows[0]], raw.indptr[rows[-1] + 1]))
    positions = spans(raw.indptr[rows], lengths)
    return raw.entries.apply(lambda array: array.take(positions))


def _order_within_rows(lengths: Array, words: Array, n_words: int) -> Array:
    """The permutation that sorts `words` within each of the consecutive rows that have these `lengths`."""
    keys = np.repeat(np.arange(len(lengths)) * n_words, lengths)
    keys += words
    position_bits = len(words).bit_length()
    key_limit = len(lengths) * n_words
    if key_limit << position_bits > np.iinfo(np.int64).max:
        return np.argsort(keys)
    # Sorting keys that carry their position in their low bits is twice as fast as argsort.
    keys <<= position_bits
    keys |= np.arange(len(words))
    keys.sort()
    keys &= (1 << position_bits) - 1
    return keys


def as_events(raw: RawRows, n_items: int, workspace: Workspace) -> Events:
    """The events of a log's unmerged rows, which must have times and be sorted by item.

    The repeats of each user and item are put in order of time, in place.
    """
    assert raw.entries.times is not None
    events = Events(raw.as_csr(n_items), raw.entries.times)
    list(workspace.threads.map(_sort_repeats_by_time, events.parts()))
    return events


def _sort_repeats_by_time(events: Events) -> None:
    """Sort in place. Only the events whose user and item occur more than once need to be moved."""
    # `weights` and `times` are views, so writing to them changes `events`.
    users, items, weights, times = events.coo()
    repeats_previous = ~first_of_pair(users, items)
    is_repeated = repeats_previous.copy()
    is_repeated[:-1] |= repeats_previous[1:]
    repeated = np.flatnonzero(is_repeated)
    columns = (users[repeated], items[repeated], weights[repeated], times[repeated])
    # `from_coo` sorts by user, item and time. Only that order is wanted, so the number of users is left at 0.
    in_order = Events.from_coo(columns, shape=(0, events.rows.n_columns))
    weights[repeated] = in_order.rows.data[:]
    times[repeated] = in_order.times[:]
