"""The part of a log that item-to-item tables are made from, held in memory."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from plsa_cli.arrays import Array, Rows, starts_of
from plsa_cli.corpus.corpus import Corpus
from plsa_cli.corpus.sparse import Sparse
from plsa_cli.recommend.audience import is_taken
from plsa_cli.workspace import OVERHEAD, Workspace

# A user's pairs of items grow as the square, so of a longer row about this many are used.
LONGEST_ROW = 2000
# What building a table holds at its peak, for a cell of the log and for one of the table.
_LOG_BYTES, _TABLE_BYTES = 150, 120
_MOST_TABLE_CELLS = 1 << 25


@dataclass(frozen=True)
class Interactions:
    """Users x items. `times` has one for each cell, in seconds from the earliest, NaN if unknown."""

    rows: Sparse
    times: Array | None = None

    @cached_property
    def user_degrees(self) -> Array:
        return np.maximum(self.rows.lengths(), 1).astype(np.float32)

    @cached_property
    def item_degrees(self) -> Array:
        return np.maximum(np.bincount(self.rows.columns[:], minlength=self.rows.n_columns), 1).astype(
            np.float32
        )

    def where(self, kept: Array) -> "Interactions":
        return Interactions(self.rows.where(kept), None if self.times is None else self.times[kept])

    def weighted(self, weights: Array) -> Sparse:
        return Sparse(self.rows.starts, self.rows.columns, weights.astype(np.float32), self.rows.n_columns)

    def by_user_degree(self, power: float) -> Sparse:
        """Weights under which a user counts degree^-power for each of their pairs."""
        return self.weighted(np.repeat(self.user_degrees ** (-power / 2), self.rows.lengths()))

    def shortened(self, seed: int = 0) -> "Interactions":
        lengths = self.rows.lengths()
        if lengths.max(initial=0) <= LONGEST_ROW:
            return self
        draws = np.random.default_rng([seed, 6]).random(self.rows.n_cells, np.float32)
        return self.where(draws * np.repeat(lengths, lengths) < LONGEST_ROW)


def taken_in(
    corpus: Corpus, workspace: Workspace, most_cells: int | None = None, has_ratings: bool = False
) -> Interactions:
    """The cells that speak for users' tastes, with their weights: of as many users as there is room for."""
    return cells_in(corpus, lambda part: is_taken(part, has_ratings), workspace, most_cells)


def cells_in(
    corpus: Corpus, is_wanted: Callable[[Sparse], Array], workspace: Workspace, most_cells: int | None = None
) -> Interactions:
    """The wanted cells of modelled items. Of too large a log, a random share of the users keep theirs."""
    whole = corpus.counts.rows.view(0, corpus.n_documents)
    room = max((workspace.memory - OVERHEAD) // _LOG_BYTES, 1 << 16)
    share = min(room, most_cells or room) / whole.n_cells
    generator = np.random.default_rng(7)
    lengths, pieces = [], []
    for users, part in whole.parts():
        is_drawn = generator.random(len(part)) < share
        kept = is_wanted(part) & (part.columns[:] < corpus.n_words) & np.repeat(is_drawn, part.lengths())
        rows = part.where(kept)
        lengths.append(rows.lengths()[is_drawn])
        cells = slice(whole.starts[users.start], whole.starts[users.stop])
        pieces.append((rows.columns, rows.weights, _times_of(corpus.times, cells, kept)))
    columns, weights, times = map(np.concatenate, zip(*pieces, strict=True))
    rows = Sparse(starts_of(np.concatenate(lengths)), columns, weights, corpus.n_words)
    if not np.isfinite(times).any():
        return Interactions(rows)
    return Interactions(rows, (times - np.nanmin(times)).astype(np.float32))


def affordable_width(wanted: int, n_items: int, workspace: Workspace) -> int:
    """How many cells each row of a table can keep."""
    return min(wanted, min((workspace.memory - OVERHEAD) // _TABLE_BYTES, _MOST_TABLE_CELLS) // n_items)


def _times_of(times: Rows | None, cells: slice, kept: Array) -> Array:
    return np.zeros(0) if times is None else times[cells][kept]
