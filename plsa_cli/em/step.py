"""The update rule on shards: each yields its new p(z|d) and its word sums."""

import math
from collections.abc import Sequence
from typing import Protocol

import numpy as np

from plsa_cli.arrays import Array, cut_evenly
from plsa_cli.corpus.corpus import Shard
from plsa_cli.corpus.sparse import Sparse
from plsa_cli.em.matrices import FLOOR, extrapolate, temper, topic_row
from plsa_cli.errors import PlsaError
from plsa_cli.model import Rule
from plsa_cli.native.loader import kernels
from plsa_cli.threads import Threads
from plsa_cli.workspace import Workspace

_BLOCK_CELLS = 1 << 13
_CELLS_PER_ROW = 4  # what a row costs beside its cells
_UNUSED = np.zeros(1, np.float32)


class SideLostError(PlsaError):
    """Part of p(z|d) went with a worker. A fit can go on from an earlier state, on a new side."""


class DocumentSide(Protocol):
    """Whoever holds the shards and p(z|d): this process, or the workers of a cluster."""

    def step(self, words: Array, rule: Rule, momentum: float, sums: Array | None) -> Array:
        """Update p(z|d) from the tempered word matrix `words`.

        Unless `sums` is None, which is folding in, overwrite it with the word sums and return their
        total for each topic.
        """

    def likelihood(self, p_w_given_z: Array) -> float:
        """The sum of weight x log10 p(w|d)."""

    def matrices(self) -> list[Array]:
        """p(z|d) and, under acceleration, its previous iterate. Valid until the next step."""


class LocalSide:
    """Shards run in order, each on all the threads. Word sums are in units of `unit` of weight."""

    def __init__(
        self, shards: Sequence[Shard], matrices: list[Array], n_topics: int, unit: float, workspace: Workspace
    ) -> None:
        self._matrices = matrices
        self._n_topics = n_topics
        self._workspace = workspace
        self._threads = workspace.threads
        self._shards = shards
        self._by_document = [_Half(s.rows, _inverse(s.rows.row_totals()), n_topics) for s in shards]
        self._by_word = [_Half(s.index, _inverse(np.array([unit])), n_topics) for s in shards]
        self._spare: Array | None = None

    def step(self, words: Array, rule: Rule, momentum: float, sums: Array | None) -> Array:
        totals = np.zeros(self._n_topics)
        for s, shard in enumerate(self._shards):
            documents = self._matrices[-1][shard.documents]
            if rule.accelerated:
                extrapolate(self._matrices[0][shard.documents], documents, momentum, rule.beta, self._threads)
            else:
                temper(documents, rule.beta, self._threads)
                # Both matrices come from one E-step, so the words go first, while p(z|d) is still old.
                if sums is not None:
                    totals += self._by_word[s].add_sums(words, documents, sums, s > 0, self._threads)
            self._by_document[s].renew(documents, words, rule.document_smoothing, self._threads)
            if rule.accelerated and sums is not None:
                fresh = self._tempered_copy(documents, rule.beta)
                totals += self._by_word[s].add_sums(words, fresh, sums, s > 0, self._threads)
        self._matrices.reverse()
        return totals

    def likelihood(self, p_w_given_z: Array) -> float:
        return math.fsum(
            log_likelihood(shard.rows, self._matrices[0][shard.documents], p_w_given_z, self._threads)
            for shard in self._shards
        )

    def matrices(self) -> list[Array]:
        return list(self._matrices)

    def _tempered_copy(self, documents: Array, beta: float) -> Array:
        if beta == 1:
            return documents
        if self._spare is None:
            shape = max(len(shard.rows) for shard in self._shards), documents.shape[1]
            self._spare = self._workspace.zeros(shape, np.float32, hot=True)
        copy = self._spare[: len(documents)]
        copy[:] = documents
        temper(copy, beta, self._threads)
        return copy


class _Half:
    """One shard's rows or its index, cut into blocks that depend on the data alone."""

    def __init__(self, cells: Sparse, scales: Array, n_topics: int) -> None:
        starts = cells.starts[:]
        self._bounds = cut_evenly(starts + _CELLS_PER_ROW * np.arange(len(starts)), _BLOCK_CELLS)
        columns = _at_least_four(cells.columns[:])
        self._cells = starts, columns, _at_least_four(cells.weights[:]), len(columns)
        self._scales = scales
        self._n_topics = n_topics
        self._mask = topic_row(1, n_topics)

    def renew(self, documents: Array, words: Array, smoothing: float, threads: Threads) -> None:
        self._run(documents, words, documents, True, smoothing, False, _UNUSED, threads)

    def add_sums(self, words: Array, documents: Array, sums: Array, carry: bool, threads: Threads) -> Array:
        totals = np.zeros((len(self._bounds) - 1, len(self._mask)), np.float32)
        self._run(words, documents, sums, False, 0, carry, totals, threads)
        return totals.sum(axis=0, dtype=np.float64)[: self._n_topics]

    def _run(
        self,
        own: Array,
        other: Array,
        out: Array,
        normalise: bool,
        smoothing: float,
        carry: bool,
        totals: Array,
        threads: Threads,
    ) -> None:
        width = len(self._mask)
        data = self._bounds, *self._cells, own, other, out, width
        finish = normalise, self._scales, smoothing, self._mask, FLOOR, carry, totals

        def work(queue: Array) -> None:
            # The spare ends keep two threads' scratch rows off one cache line.
            scratch = np.empty(width + 32, np.float32)[16:], np.empty(width + 16)[8:]
            kernels().expected_counts(queue, *data, *finish, *scratch)

        threads.share(len(self._bounds) - 1, work)


def cell_dots(cells: Sparse, own: Array, other: Array) -> Array:
    """dot(own[i], other[j]) for each cell (i, j), on padded matrices: with the model's, p(w|d)."""
    dots = np.empty(cells.n_cells + 3, np.float32)
    columns = _at_least_four(cells.columns[:])
    kernels().cell_dots(cells.starts[:], len(cells), columns, len(columns), own, other, own.shape[1], dots)
    return dots[:-3]


def log_likelihood(cells: Sparse, p_z_given_d: Array, p_w_given_z: Array, threads: Threads) -> float:
    """The sum over `cells` of weight x log10 p(w|d)."""

    def of_part(item: tuple[slice, Sparse]) -> float:
        rows, part = item
        p_w_given_d = cell_dots(part, p_z_given_d[rows], p_w_given_z)
        return kernels().weighted_log2_sum(p_w_given_d, part.weights, part.n_cells)

    return math.fsum(threads.map(of_part, cells.parts(1 << 17))) * math.log10(2)


def _inverse(totals: Array) -> Array:
    """Scales that bring weights near 1, so that float32 neither overflows nor loses them."""
    return np.clip(1 / np.where(totals > 0, totals, 1), 2e-38, 1e38).astype(np.float32)


def _at_least_four(cells: Array) -> Array:
    """The kernels read cells four at a time."""
    return cells if len(cells) >= 4 else np.pad(cells, (0, 4))
