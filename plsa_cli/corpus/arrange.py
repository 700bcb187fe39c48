"""From entries in the order read to sorted rows with no repeats, a block at a time."""

from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from plsa_cli.corpus.batch import BuildOptions
from plsa_cli.corpus.csr import CSR
from plsa_cli.corpus.events import Events, first_of_pair
from plsa_cli.corpus.inverted import key_counts, sorted_by_key
from plsa_cli.corpus.values import WEIGHTS, Weights
from plsa_cli.native.loader import kernels
from plsa_cli.runtime.arrays import Array, blocks, even_bounds, offsets_of, spans
from plsa_cli.runtime.workspace import Workspace

_BLOCK_NNZ, _MOST_EMPTY_ROWS = 1 << 17, 1 << 20


@dataclass
class RawRows:
    """Sparse rows under construction. `fields` has a value for each entry: words, weights and maybe times."""

    indptr: Array
    fields: list[Array]

    @property
    def times(self) -> Array | None:
        return self.fields[2] if len(self.fields) > 2 else None

    def as_csr(self, n_words: int) -> CSR:
        return CSR(self.indptr, self.fields[0], self.fields[1], n_words)


class WordCounts(NamedTuple):
    """What `merge_repeats` counted. `n_weightless` is the pairs that were seen and have no weight."""

    frequencies: Array  # the documents in which each word is observed
    present: Array  # whether each word has any entry, observed or not
    n_weightless: int


def group_by_document(
    documents: Array, n_numbers: int, fields: list[Array], workspace: Workspace
) -> tuple[RawRows, Array]:
    """Sort a log's entries into a row for each of `documents`, which is overwritten.

    Rows are in order of first appearance, and their entries in the order read. Also returns each row's number
    in the vocabulary of names.
    """
    ranks, n_rows = np.full(n_numbers, -1, np.int32), np.zeros(1, np.int64)
    kernels().number_distinct(np.array([0, len(documents)]), 1, documents, ranks, documents, n_rows)
    numbers = np.argsort(ranks)[n_numbers - n_rows[0] :]
    indptr = offsets_of(key_counts(documents, len(numbers)))
    if all((np.diff(documents[part.start : part.stop + 1]) >= 0).all() for part in blocks(len(documents))):
        return RawRows(indptr, fields), numbers
    pairs = [(field, workspace.zeros(len(field), field.dtype)) for field in fields]
    grouped = workspace.threads.map(lambda pair: sorted_by_key(documents, indptr, *pair), pairs)
    return RawRows(indptr, list(grouped)), numbers


def in_order_of(raw: RawRows, numbers: Array, n_rows: int, workspace: Workspace) -> tuple[RawRows, Array]:
    """Sort rows by their `numbers`, from 1, and add the empty ones. Also returns the new rows' numbers.

    Empty rows are not added if the matrix declares `n_rows` far beyond those that it has.
    """
    order = np.argsort(numbers)
    if (np.diff(order) != 1).any():
        raw = renumbered(raw, order, np.arange(raw.fields[0].max() + 1, dtype=np.int32), workspace)
    if n_rows > 10 * len(numbers) + _MOST_EMPTY_ROWS:
        return raw, numbers[order]
    lengths = np.zeros(n_rows, np.int64)
    lengths[numbers[order] - 1] = np.diff(raw.indptr)
    return RawRows(offsets_of(lengths), raw.fields), np.arange(n_rows) + 1


def merge_repeats(raw: RawRows, n_words: int, options: BuildOptions, workspace: Workspace) -> WordCounts:
    """Combine the repeats of each document and word, and apply the weighting, in place."""
    values = options.values

    def merge(bounds: tuple[int, int]) -> tuple[RawRows, Array]:
        indptr = raw.indptr[bounds[0] : bounds[1] + 1]
        block = RawRows(indptr - indptr[0], [field[indptr[0] : indptr[-1]] for field in raw.fields])
        block = merged(block, n_words, values)
        block.fields[1] = values.weighted(block.fields[1], options.weighting)
        observed = values.is_observed(block.fields[1])
        frequencies = key_counts(block.fields[0][observed], n_words)
        # A log keeps a pair with no weight, since its user has seen the item.
        if options.kind != "log" and not observed.all():
            block = RawRows(offsets_of(observed)[block.indptr], [field[observed] for field in block.fields])
        return block, frequencies

    frequencies, present = np.zeros(n_words, np.int64), np.zeros(n_words, bool)
    lengths, done = np.zeros(len(raw.indptr) - 1, np.int64), 0
    ranges = list(pairwise(even_bounds(raw.indptr, max(_BLOCK_NNZ, n_words))))
    for (first, end), (block, observed) in zip(ranges, workspace.threads.map(merge, ranges), strict=True):
        words = block.fields[0]
        frequencies += observed
        if observed.sum() < len(words):
            present[words] = True
        lengths[first:end] = np.diff(block.indptr)
        for target, field in zip(raw.fields, block.fields, strict=True):
            target[done : done + len(words)] = field
        done += len(words)
    raw.indptr, raw.fields = offsets_of(lengths), [field[:done] for field in raw.fields]
    return WordCounts(frequencies, present | (frequencies > 0), done - int(frequencies.sum()))


def merged(block: RawRows, n_words: int, values: Weights = WEIGHTS) -> RawRows:
    """Leave one entry for each row and word, with the values combined and the latest of the times."""
    words, weights, *times = block.fields
    numbers, indptr = np.empty(len(words), np.int32), np.zeros_like(block.indptr)
    latest = np.full(n_words, -1, np.int32)
    kernels().number_distinct(block.indptr, len(indptr) - 1, words, latest, numbers, indptr[1:])
    if (nnz := indptr[-1]) == len(words):
        return block
    places = numbers.astype(np.intp)
    distinct = np.empty(nnz, np.int32)
    distinct[places] = words
    for i, written in enumerate(times):
        times[i] = np.full(nnz, np.nan)
        np.fmax.at(times[i], places, written)
    return RawRows(indptr, [distinct, values.combined(places, weights), *times])


def renumbered(raw: RawRows, documents: Array, word_ids: Array, workspace: Workspace) -> RawRows:
    """Take the rows `documents`, give each word its new id from `word_ids`, and sort each row by that."""
    lengths = np.diff(raw.indptr)[documents]
    result = RawRows(offsets_of(lengths), [workspace.zeros(int(lengths.sum()), f.dtype) for f in raw.fields])

    def fill(bounds: tuple[int, int]) -> None:
        first, end = bounds
        rows, target = documents[first:end], slice(result.indptr[first], result.indptr[end])
        if (np.diff(rows) == 1).all():
            entries = slice(raw.indptr[rows[0]], raw.indptr[rows[-1] + 1])
            fields = [field[entries] for field in raw.fields]
        else:
            places = spans(raw.indptr[rows], lengths[first:end])
            fields = [field.take(places) for field in raw.fields]
        fields[0] = word_ids.take(fields[0])
        order = _order_within_rows(lengths[first:end], fields[0], len(word_ids))
        for into, field in zip(result.fields, fields, strict=True):
            field.take(order, out=into[target], mode="clip")

    list(workspace.threads.map(fill, pairwise(even_bounds(result.indptr, _BLOCK_NNZ))))
    return result


def as_events(raw: RawRows, n_items: int, workspace: Workspace) -> Events:
    """Put the repeats in rows that are sorted by item in order of time, in place."""
    events = Events(raw.as_csr(n_items), raw.fields[2])

    def sort(part: Events) -> None:
        users, items, weights, times = part.coo()
        is_first = first_of_pair(users, items)
        some = np.flatnonzero(~is_first | np.append(~is_first[1:], False)[: len(users)])
        found = Events.from_coo((own[some] for own in (users, items, weights, times)), (0, n_items))
        weights[some], times[some] = found.rows.data[:], found.times[:]

    list(workspace.threads.map(sort, events.parts()))
    return events


def _order_within_rows(lengths: Array, words: Array, n_words: int) -> Array:
    keys = np.repeat(np.arange(len(lengths)) * n_words, lengths)
    keys += words
    shift = len(words).bit_length()
    if (len(lengths) * n_words) << shift >= 1 << 63:
        return np.argsort(keys)
    # Sorting keys that carry their position is twice as fast as argsort.
    keys <<= shift
    keys |= np.arange(len(words))
    keys.sort()
    keys &= (1 << shift) - 1
    return keys
