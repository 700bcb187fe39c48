"""Items x items tables from a log: co-visitation, and the related items that correct a predicted rating."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from plsa_cli.corpus.corpus import Corpus
from plsa_cli.corpus.csr import CSR
from plsa_cli.corpus.events import Timeline, decay
from plsa_cli.corpus.inverted import sort_by_key, stacked, transposed
from plsa_cli.em.scales import fit_scales
from plsa_cli.model import CovisitationParams, Scoring
from plsa_cli.native.loader import kernels
from plsa_cli.recommend.interest import Log, visits_of
from plsa_cli.recommend.ratings import residuals
from plsa_cli.runtime.arrays import Array, blocks, empty_keys, ranking_of
from plsa_cli.runtime.machine import OVERHEAD
from plsa_cli.runtime.workspace import Workspace, budget_for

# A user's pairs of items grow as the square, so of a longer row about this many are used.
LONGEST_ROW = 2000
# What building a table holds at its peak, for a non-zero of the log. So many non-zeros always fit.
_LOG_BYTES, _TIMED_BYTES, _FEW_NNZ = 80, 160, 1 << 18
_MOST_TABLE_NNZ = 1 << 25
_NO_TIMES = np.zeros(1, np.int64), np.zeros(1, np.float32)
_TOGETHER = CovisitationParams(target_power=0.25, window=0)
# A log has baskets if this share of its events has company in its visit.
_IN_COMPANY = 0.5
_COVISITATION_WIDTH, _RELATION_WIDTH = 250, 300
# Called between blocks of long work. It raises if the run must stop.
Pause = Callable[[], None]


@dataclass(frozen=True)
class Interactions:
    """Users x items, in memory. `timeline` and `fades` are of the same pairs.

    Without a `unit`, the weights in `rows` are not the user's own, and the tables count every pair alike.
    """

    rows: CSR
    timeline: Timeline | None = None
    unit: float | None = None
    fades: Array | None = None

    @cached_property
    def strengths(self) -> Array:
        """How much each pair counts. The mean is 1."""
        weights = (
            self.rows.data[:] / np.float32(self.unit) if self.unit else np.ones(self.rows.nnz, np.float32)
        )
        weights = weights if self.fades is None else weights * self.fades
        return weights / np.float32(weights.mean(dtype=float) if len(weights) else 1)

    @cached_property
    def user_degrees(self) -> Array:
        return np.maximum(self.rows.lengths(), 1).astype(np.float32)

    @cached_property
    def item_degrees(self) -> Array:
        degrees = np.bincount(self.rows.indices[:], self.strengths, self.rows.n_columns)
        return np.maximum(degrees, 1).astype(np.float32)

    def where(self, kept: Array) -> "Interactions":
        timeline, fades = self.timeline and self.timeline.where(kept), self.fades
        return Interactions(
            self.rows.where(kept), timeline, self.unit, None if fades is None else fades[kept]
        )

    def by_user_degree(self, power: float, strength_power: float = 1) -> CSR:
        """The strengths, weighted so that a user counts degree^-power for each pair of their items."""
        factors = np.repeat(self.user_degrees ** (-power / 2), self.rows.lengths())
        return self.rows.with_data(factors * self.strengths**strength_power)

    def shortened(self, seed: int = 0) -> "Interactions":
        """The same log, with each row that is longer than LONGEST_ROW thinned at random to about that."""
        lengths = self.rows.lengths()
        if lengths.max(initial=0) <= LONGEST_ROW:
            return self
        draws = np.random.default_rng([seed, 6]).random(self.rows.nnz, np.float32)
        return self.where(draws * np.repeat(lengths, lengths) < LONGEST_ROW)


def positive_interactions(
    corpus: Corpus, workspace: Workspace, most_nnz: int | None = None, half_life: float = 0
) -> Interactions:
    """The items that users like, with their weights, for as many users as there is room for."""
    users = sampled_users(corpus, workspace, most_nnz)
    rows = corpus.counts.rows.take(users)
    is_liked = corpus.values.is_positive(rows)[rows.indices[:] < corpus.n_words]
    found = Interactions(rows.first_columns(corpus.n_words), unit=corpus.given_unit())
    if corpus.times is not None:
        log = Log.of(corpus)
        if corpus.values.are_explicit:
            log = log._replace(events=log.events._replace(rows=log.events.rows.binary()))
        timeline = log.timeline(users)
        found = replace(found, timeline=timeline, fades=log.fades(timeline, half_life) if half_life else None)
    return found if is_liked.all() else found.where(is_liked)


def sampled_users(corpus: Corpus, workspace: Workspace, most_nnz: int | None = None) -> Array:
    """All users, or a random share if the log has more events than `most_nnz` or than fit in memory."""
    whole = (corpus.events or corpus.counts).rows.view(0, corpus.n_documents).nnz
    nnz, size = min(most_nnz or whole, whole), _LOG_BYTES if corpus.times is None else _TIMED_BYTES
    if nnz > _FEW_NNZ and not workspace.allows(nnz * size, "it learns from a sample of the users"):
        nnz = max(nnz * (workspace.memory - OVERHEAD) // (budget_for(nnz * size) - OVERHEAD), _FEW_NNZ)
    return np.flatnonzero(np.random.default_rng(7).random(corpus.n_documents) < nnz / whole)


def table_width(wanted: int, n_items: int) -> int:
    """How many entries, up to `wanted`, each row of a table keeps. That of a huge catalogue keeps fewer."""
    return min(wanted, _MOST_TABLE_NNZ // n_items)


def covisitation_table(
    log: Interactions, params: CovisitationParams, workspace: Workspace, pause: Pause = lambda: None
) -> CSR:
    """How often two items go together, allowing for how common each is. A row keeps its strongest."""
    log = log.shortened()
    width = max(table_width(_COVISITATION_WIDTH, log.rows.n_columns), 1)
    weighted = Interactions(log.by_user_degree(params.user_power, 0.5), log.timeline)
    scales = log.item_degrees**-params.target_power
    table = strongest_products(weighted, scales, width, workspace, pause, params.window)
    for rows, part in table.parts():
        values = part.data[:]
        values *= np.repeat(log.item_degrees[rows] ** -params.source_power, part.lengths())
    return table


def together_table(
    log: Interactions, half_life: float, workspace: Workspace, pause: Pause = lambda: None
) -> CSR | None:
    """Co-visitation in which each visit stands for a user, or None if visits seldom have several items."""
    if (timeline := log.timeline) is None:
        return None
    weights = np.repeat(log.rows.data[:], timeline.n_visits()) if log.unit else 1
    shares = timeline.weights / np.repeat(timeline.pairs.data[:], timeline.n_visits()) if log.unit else 1
    visits = visits_of(timeline, weights * shares * decay(timeline.ages, half_life, 0.05))
    if (lengths := visits.lengths())[lengths > 1].sum() < _IN_COMPANY * visits.nnz:
        return None
    return covisitation_table(Interactions(visits, unit=log.unit or 1), _TOGETHER, workspace, pause)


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

    X is `log`, and j is not i. With a `window`, a user counts for a pair only if two of its times are within
    that many seconds, or one is unknown.
    """
    rows, timeline = log.rows, log.timeline
    rows.validate()
    users, items, weights = rows.coo()
    n_items, keep = rows.n_columns, min(keep, rows.n_columns)
    order, indptr = sort_by_key(items, n_items)
    by_item = indptr, users[order], order
    by_user = rows.indptr[:], items, weights, *((timeline.offsets, timeline.ages) if timeline else _NO_TIMES)
    window, scales = window if timeline else 0.0, scales.astype(np.float32)

    def fill(block: slice) -> CSR:
        own = np.arange(block.start, block.stop, dtype=np.int32)
        sums, latest = np.zeros(n_items + 1, np.float32), np.full(n_items + 1, -1, np.int32)
        outputs = *empty_keys(len(own), keep), sums, latest, np.empty_like(latest)
        kernels().strongest_products(len(own), own, *by_item, *by_user, window, scales, keep, *outputs)
        return CSR.from_coo(*ranking_of(outputs[0]), (len(own), n_items))

    def parts() -> Iterator[CSR]:
        for part in workspace.threads.map(fill, blocks(n_items, size=512)):
            yield part
            pause()

    return stacked(parts(), n_items, workspace)
