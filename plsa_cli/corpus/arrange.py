"""From cells in the order read to rows in their final order, a bounded piece at a time."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from plsa_cli.arrays import Array, blocks, cut_evenly, spans, starts_of
from plsa_cli.corpus.intake import LARGEST_WEIGHT, Rules
from plsa_cli.corpus.inverted import key_counts, sorted_by_key
from plsa_cli.corpus.sparse import Sparse
from plsa_cli.corpus.weighting import WEIGHTINGS
from plsa_cli.errors import PlsaError
from plsa_cli.native.loader import kernels
from plsa_cli.workspace import Workspace

_PIECE_CELLS = 1 << 17
# A sum this small beside its terms is what rounding left of purchases that were all returned.
_CANCELLED = 1e-6


@dataclass
class Table:
    """Rows of cells. `fields` has an array for each: words, weights and, perhaps, times."""

    starts: Array
    fields: list[Array]

    def as_sparse(self, n_words: int) -> Sparse:
        return Sparse(self.starts, self.fields[0], self.fields[1], n_words)


@dataclass(frozen=True)
class Tally:
    """What merging counted. A cell is live if it carries weight, or is a rating."""

    frequencies: Array  # live cells of each word
    present: Array  # whether a word has any cell
    n_weightless: int


def group_by_document(
    documents: Array, n_numbers: int, fields: list[Array], workspace: Workspace
) -> tuple[Table, Array]:
    """Rows in order of first appearance, each in the order read, and the number that each row had.

    `documents` is overwritten.
    """
    ranks, n_rows = np.full(n_numbers, -1, np.int32), np.zeros(1, np.int64)
    kernels().number_distinct(np.array([0, len(documents)]), 1, documents, ranks, documents, n_rows)
    numbers = np.argsort(ranks)[n_numbers - n_rows[0] :]
    starts = starts_of(key_counts(documents, len(numbers)))
    if all((np.diff(documents[part.start : part.stop + 1]) >= 0).all() for part in blocks(len(documents))):
        return Table(starts, fields), numbers
    pairs = [(field, workspace.zeros(len(field), field.dtype)) for field in fields]
    grouped = workspace.threads.map(lambda pair: sorted_by_key(documents, starts, *pair), pairs)
    return Table(starts, list(grouped)), numbers


def merge_repeats(table: Table, n_words: int, rules: Rules, workspace: Workspace) -> Tally:
    """Leave one cell for each document and word, in place. Only a log keeps cells of no weight."""

    def merge(bounds: tuple[int, int]) -> tuple[Table, Array]:
        starts = table.starts[bounds[0] : bounds[1] + 1]
        piece = Table(starts - starts[0], [field[starts[0] : starts[-1]] for field in table.fields])
        piece = _weighted(merged(piece, n_words, rules.ratings), rules)
        words, weights = piece.fields[:2]
        return piece, key_counts(words if rules.ratings else words[weights > 0], n_words)

    frequencies, present = np.zeros(n_words, np.int64), np.zeros(n_words, bool)
    lengths, done = np.zeros(len(table.starts) - 1, np.int64), 0
    cuts = list(pairwise(cut_evenly(table.starts, max(_PIECE_CELLS, n_words))))
    for (first, end), (piece, live) in zip(cuts, workspace.threads.map(merge, cuts), strict=True):
        words = piece.fields[0]
        frequencies += live
        if live.sum() < len(words):
            present[words] = True
        lengths[first:end] = np.diff(piece.starts)
        for target, field in zip(table.fields, piece.fields, strict=True):
            target[done : done + len(words)] = field
        done += len(words)
    table.starts, table.fields = starts_of(lengths), [field[:done] for field in table.fields]
    return Tally(frequencies, present | (frequencies > 0), done - int(frequencies.sum()))


def merged(piece: Table, n_words: int, ratings: bool = False) -> Table:
    """One cell for each row and word: weights add, the later rating stands, and so does the latest time."""
    words, weights, *times = piece.fields
    numbers, starts = np.empty(len(words), np.int32), np.zeros_like(piece.starts)
    latest = np.full(n_words, -1, np.int32)
    kernels().number_distinct(piece.starts, len(starts) - 1, words, latest, numbers, starts[1:])
    if (n_cells := starts[-1]) == len(words):
        return piece
    places = numbers.astype(np.intp)
    distinct = np.empty(n_cells, np.int32)
    distinct[places] = words
    if ratings:
        last = np.zeros(n_cells, np.intp)
        np.maximum.at(last, places, np.arange(len(words)))
    for i, written in enumerate(times):
        times[i] = np.full(n_cells, np.nan)
        np.fmax.at(times[i], places, written)
    return Table(starts, [distinct, weights[last] if ratings else _summed(places, weights), *times])


def renumbered(table: Table, documents: Array, word_ids: Array, workspace: Workspace) -> Table:
    """The rows `documents`, with words numbered by `word_ids` and in order within each row."""
    lengths = np.diff(table.starts)[documents]
    result = Table(starts_of(lengths), [workspace.zeros(int(lengths.sum()), f.dtype) for f in table.fields])

    def fill(bounds: tuple[int, int]) -> None:
        first, end = bounds
        rows, target = documents[first:end], slice(result.starts[first], result.starts[end])
        if (np.diff(rows) == 1).all():
            cells = slice(table.starts[rows[0]], table.starts[rows[-1] + 1])
            fields = [field[cells] for field in table.fields]
        else:
            places = spans(table.starts[rows], lengths[first:end])
            fields = [field.take(places) for field in table.fields]
        fields[0] = word_ids.take(fields[0])
        order = _order_within_rows(lengths[first:end], fields[0], len(word_ids))
        for into, field in zip(result.fields, fields, strict=True):
            field.take(order, out=into[target], mode="clip")

    list(workspace.threads.map(fill, pairwise(cut_evenly(result.starts, _PIECE_CELLS))))
    return result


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


def _weighted(piece: Table, rules: Rules) -> Table:
    if rules.ratings:
        return piece
    words, weights, *times = piece.fields
    fields = [words, WEIGHTINGS[rules.weighting](np.maximum(weights, 0)), *times]
    if rules.kind == "log" or fields[1].all():
        return Table(piece.starts, fields)
    live = fields[1] > 0
    return Table(starts_of(live)[piece.starts], [field[live] for field in fields])


def _summed(numbers: Array, weights: Array) -> Array:
    sums = np.bincount(numbers, weights)
    if sums.max() > 100 * LARGEST_WEIGHT:
        raise PlsaError(
            f"the repeats of one word add up to {sums.max():g}, which is too large; scale the weights"
        )
    if weights.min() < 0:
        sums[sums < _CANCELLED * np.bincount(numbers, np.abs(weights))] = 0
    return sums.astype(np.float32)
