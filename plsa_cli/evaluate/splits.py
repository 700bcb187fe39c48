"""Holding out part of a matrix: tokens of each document, or pairs of each user.

A token is one occurrence of a word, and a pair is a whole non-zero. Every document or user keeps something to
train on.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from plsa_cli.corpus.csr import CSR
from plsa_cli.runtime.arrays import Array, offsets_of
from plsa_cli.runtime.workspace import ArrayBuilder, Workspace

# These set the draws of each kind of split apart from others that come from the same seed.
_TOKEN_STREAM = 2
PAIR_STREAM = 3
# A weight is cut into this many tokens at most, so that their number is exact as a float and as an integer.
_MOST_TOKENS = 1 << 50


class Split(NamedTuple):
    """Two matrices with the shape of the one that was split, and which add up to it."""

    train: CSR
    held_out: CSR


class _SideBuilder:
    """Collects one side of a split of `whole`, a part of its rows at a time."""

    def __init__(self, whole: CSR, workspace: Workspace) -> None:
        self._n_columns = whole.n_columns
        self._lengths = np.zeros(len(whole), np.int64)
        self._columns = ArrayBuilder(workspace, np.int32)
        self._weights = ArrayBuilder(workspace, np.float32)

    def add(self, span: slice, part: CSR, is_kept: Array, weights: Array) -> None:
        """Add the rows `span`, which are `part`: the non-zeros that `is_kept` marks, with new `weights`."""
        self._lengths[span] = _count_by_row(is_kept, part)
        self._columns.append(part.indices[is_kept])
        self._weights.append(weights[is_kept])

    def finish(self) -> CSR:
        return CSR(offsets_of(self._lengths), self._columns.finish(), self._weights.finish(), self._n_columns)


def split_tokens(rows: CSR, share: float, seed: int, workspace: Workspace, token: float = 1.0) -> Split:
    """Divide each weight between the two sides: each `token` of it is held out with probability `share`."""
    generator = np.random.default_rng([seed, _TOKEN_STREAM])
    train = _SideBuilder(rows, workspace)
    held_out = _SideBuilder(rows, workspace)
    for span, part in rows.parts():
        held_weights = _held_weights(part, share, generator, token)
        kept_weights = part.data[:] - held_weights
        train.add(span, part, kept_weights > 0, kept_weights)
        held_out.add(span, part, held_weights > 0, held_weights)
    return Split(train=train.finish(), held_out=held_out.finish())


def split_pairs(rows: CSR, share: float, seed: int, workspace: Workspace) -> Split:
    """Give each non-zero whole to one side, so that `share` of each row's are held out."""
    generator = np.random.default_rng([seed, PAIR_STREAM])
    train = _SideBuilder(rows, workspace)
    held_out = _SideBuilder(rows, workspace)
    for span, part in rows.parts():
        is_held = held_pairs(part, share, generator)
        train.add(span, part, ~is_held, part.data[:])
        held_out.add(span, part, is_held, part.data[:])
    return Split(train=train.finish(), held_out=held_out.finish())


def held_pairs(rows: CSR, share: float, generator: np.random.Generator) -> Array:
    """A mask of the non-zeros to hold out: `share` of each row's, at random, and never all of them."""
    return first_of_each_row(rows, share, [generator.random(rows.nnz)], generator)


def _held_weights(rows: CSR, share: float, generator: np.random.Generator, token: float) -> Array:
    """The weight that each non-zero gives up, when each of its tokens is held out with probability `share`.

    A token is `token` of weight. What a non-zero has beyond whole tokens is held out or kept as one.
    """
    weights = rows.data[:].astype(np.float64)
    n_tokens = np.minimum(weights // token, _MOST_TOKENS)
    held = generator.binomial(n_tokens.astype(np.int64), share) * token
    is_remainder_held = generator.random(len(weights)) < share
    held += np.where(is_remainder_held, weights - n_tokens * token, 0)
    held = held.astype(np.float32)

    # A row that would be left with nothing gets one of its non-zeros back, at random.
    indptr = rows.indptr[:]
    is_emptied = (_count_by_row(held < rows.data[:], rows) == 0) & (np.diff(indptr) > 0)
    given_back = generator.integers(indptr[:-1][is_emptied], indptr[1:][is_emptied])
    held[given_back] = 0
    return held


def _count_by_row(mask: Array, rows: CSR) -> Array:
    """How many of each row's non-zeros are set in `mask`."""
    return np.diff(offsets_of(mask)[rows.indptr[:]])


def first_of_each_row(
    rows: CSR, share: float, sort_keys: list[Array], generator: np.random.Generator
) -> Array:
    """A mask of the first `share` of each row's non-zeros, but never all, by `np.lexsort` of the keys."""
    row_of_pair = rows.coo()[0]
    lengths = rows.lengths()
    order = np.lexsort((*sort_keys, row_of_pair))
    # Rounding up or down by chance keeps the share right among short rows.
    n_wanted = np.minimum(np.floor(lengths * share + generator.random(len(rows))), lengths - 1)
    rank_in_row = np.arange(len(row_of_pair)) - offsets_of(lengths)[row_of_pair]
    is_first = np.empty(len(row_of_pair), bool)
    is_first[order] = rank_in_row < n_wanted[row_of_pair]
    return is_first
