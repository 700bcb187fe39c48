"""Items x items tables from a log: co-visitation, and the related items that correct a predicted rating."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from plsa_cli.corpus.corpus import Corpus
from plsa_cli.corpus.csr import CSR
from plsa_cli.corpus.inverted import key_counts, sort_by_key, sorted_by_key, transposed
from plsa_cli.em.scales import fit_scales
from plsa_cli.model import CovisitationParams, Scoring
from plsa_cli.native.loader import kernels
from plsa_cli.recommend.ratings import residuals
from plsa_cli.runtime.arrays import Array, blocks, offsets_of
from plsa_cli.runtime.machine import OVERHEAD
from plsa_cli.runtime.workspace import ArrayBuilder, Workspace, budget_for

# A user's pairs of items grow as the square, so of a longer row about this many are used.
LONGEST_ROW = 2000
# What building a table holds at its peak, for a non-zero of the log. So many non-zeros always fit.
_LOG_BYTES, _FEW_NNZ = 80, 1 << 18
_MOST_TABLE_NNZ = 1 << 25
_NO_TIMES = np.zeros(1, np.float32)
_COVISITATION_WIDTH, _RELATION_WIDTH = 250, 300
# Called between blocks of long work. It raises if the run must stop.
Pause = Callable[[], None]
# Some entries of a table: their rows, their columns and their values.
Entries = tuple[Array, Array, Array]


@dataclass(frozen=True)
class Interactions:
    """Users x items, in memory. `times` has each non-zero's, in seconds from the earliest, or NaN."""

    rows: CSR
    times: Array | None = None

    @cached_property
    def user_degrees(self) -> Array:
        return np.maximum(self.rows.lengths(), 1).astype(np.float32)

    @cached_property
    def item_degrees(self) -> Array:
        degrees = np.bincount(self.rows.indices[:], minlength=self.rows.n_columns)
        return np.maximum(degrees, 1).astype(np.float32)

    def where(self, kept: Array) -> "Interactions":
        return Interactions(self.rows.where(kept), None if self.times is None else self.times[kept])

    def by_user_degree(self, power: float) -> CSR:
        """The same non-zeros, weighted so that a user counts degree^-power for each pair of their items."""
        return self.rows.with_data(np.repeat(self.user_degrees ** (-power / 2), self.rows.lengths()))

    def shortened(self, seed: int = 0) -> "Interactions":
        """The same log, with each row that is longer than LONGEST_ROW thinned at random to about that."""
        lengths = self.rows.lengths()
        if lengths.max(initial=0) <= LONGEST_ROW:
            return self
        draws = np.random.default_rng([seed, 6]).random(self.rows.nnz, np.float32)
        return self.where(draws * np.repeat(lengths, lengths) < LONGEST_ROW)


def positive_interactions(corpus: Corpus, workspace: Workspace, most_nnz: int | None = None) -> Interactions:
    """The items that users like, with their weights, for as many users as there is room for."""
    return sampled_interactions(corpus, corpus.values.is_positive, workspace, most_nnz)


def sampled_interactions(
    corpus: Corpus, is_wanted: Callable[[CSR], Array], workspace: Workspace, most_nnz: int | None = None
) -> Interactions:
    """The non-zeros of modelled items for which `is_wanted` gives true.

    If the log has more than `most_nnz`, or than fit in memory, they are those of a random share of the users.
    """
    whole = corpus.counts.rows.view(0, corpus.n_documents)
    nnz = min(most_nnz or whole.nnz, whole.nnz)
    if nnz > _FEW_NNZ and not workspace.allows(nnz * _LOG_BYTES, "it learns from a sample of the users"):
        nnz = max(nnz * (workspace.memory - OVERHEAD) // (budget_for(nnz * _LOG_BYTES) - OVERHEAD), _FEW_NNZ)
    share = nnz / whole.nnz
    generator = np.random.default_rng(7)
    lengths, parts = [], []
    for users, part in whole.parts():
        is_drawn = generator.random(len(part)) < share
        kept = is_wanted(part) & (part.indices[:] < corpus.n_words) & np.repeat(is_drawn, part.lengths())
        rows = part.where(kept)
        lengths.append(rows.lengths()[is_drawn])
        span = slice(whole.indptr[users.start], whole.indptr[users.stop])
        times = np.zeros(0) if corpus.times is None else corpus.times[span][kept]
        parts.append((rows.indices, rows.data, times))
    columns, weights, times = map(np.concatenate, zip(*parts, strict=True))
    rows = CSR(offsets_of(np.concatenate(lengths)), columns, weights, corpus.n_words)
    if not np.isfinite(times).any():
        return Interactions(rows)
    return Interactions(rows, (times - np.nanmin(times)).astype(np.float32))


def table_width(wanted: int, n_items: int) -> int:
    """How many entries, up to `wanted`, each row of a table keeps. That of a huge catalogue keeps fewer."""
    return min(wanted, _MOST_TABLE_NNZ // n_items)


def covisitation_table(
    log: Interactions, params: CovisitationParams, workspace: Workspace, pause: Pause = lambda: None
) -> CSR:
    """How often two items go together, allowing for how common each is. A row keeps its strongest."""
    log = log.shortened()
    width = max(table_width(_COVISITATION_WIDTH, log.rows.n_columns), 1)
    weighted = Interactions(log.by_user_degree(params.user_power), log.times)
    scales = log.item_degrees**-params.target_power
    table = strongest_products(weighted, scales, width, workspace, pause, params.window)
    for rows, part in table.parts():
        values = part.data[:]
        values *= np.repeat(log.item_degrees[rows] ** -params.source_power, part.lengths())
    return table


def relation_tables(ratings: CSR, workspace: Workspace, pause: Pause) -> Scoring:
    """The tables `corated` and `agreeing`. Row j has the items that j informs.

    One relates items that the same users rate, and the other items that surprise them the same way.
    """
    if not (width := table_width(_RELATION_WIDTH, ratings.n_columns)):
        return Scoring()
    log = Interactions(ratings).shortened()

    def cosines(rows: CSR, prior: float, power: int) -> CSR:
        squares = np.bincount(rows.indices[:], rows.data[:] ** 2, rows.n_columns)
        scales = ((squares + prior) ** -0.5).astype(np.float32)
        table = strongest_products(Interactions(rows), scales, width, workspace, pause)
        return transposed(table.with_data((table.data[:] * np.repeat(scales, table.lengths())) ** power))

    surprised = log.rows.with_data(residuals(log.rows, fit_scales(ratings), np.arange(len(ratings))))
    return Scoring(corated=cosines(log.by_user_degree(0.5), 0.5, 2), agreeing=cosines(surprised, 10, 1))


def strongest_products(
    log: Interactions, scales: Array, keep: int, workspace: Workspace, pause: Pause, window: float = 0.0
) -> CSR:
    """Items x items, where row i has the `keep` largest positive values of sum(X[:, i] X[:, j]) scales[j].

    X is `log`, and j is not i. With a `window`, a user counts for a pair only if its two times are within
    that many seconds, or one of them is unknown.
    """
    rows, times = log.rows, log.times
    users, items, weights = rows.coo()
    n_items, keep = rows.n_columns, min(keep, rows.n_columns)
    order, indptr = sort_by_key(items, n_items)
    by_item = indptr, users[order], weights[order], _NO_TIMES if times is None else times[order]
    by_user = rows.indptr[:], items, weights, _NO_TIMES if times is None else times
    window, scales = 0.0 if times is None else window, scales.astype(np.float32)

    def fill(block: slice) -> Entries:
        own = np.arange(block.start, block.stop, dtype=np.int32)
        columns, values = np.zeros((len(own), keep), np.int32), np.zeros((len(own), keep), np.float32)
        sums, latest = np.zeros(n_items + 1, np.float32), np.full(n_items + 1, -1, np.int32)
        outputs = columns, values, sums, latest, np.empty_like(latest)
        kernels().strongest_products(len(own), own, *by_item, *by_user, window, scales, keep, *outputs)
        kept = values > 0
        return np.repeat(own, kept.sum(axis=1)), columns[kept], values[kept]

    return table_of(workspace.threads.map(fill, blocks(n_items, size=512)), n_items, workspace, pause)


def table_of(parts: Iterable[Entries], n_items: int, workspace: Workspace, pause: Pause) -> CSR:
    """An items x items table from its `parts`, within the memory budget, with `pause` called between them."""
    builders = [ArrayBuilder(workspace, dtype) for dtype in (np.int32, np.int32, np.float32)]
    for part in parts:
        for builder, values in zip(builders, part, strict=True):
            builder.append(values)
        pause()
    sources, *fields = (builder.finish() for builder in builders)
    indptr = offsets_of(key_counts(sources, n_items))
    targets, values = (sorted_by_key(sources, indptr, f, workspace.zeros(len(f), f.dtype)) for f in fields)
    return CSR(indptr, targets, values, n_items)
