"""The update rule on shards: each yields its new p(z|d) and its word sums."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np

from plsa_cli.arrays import Array, cut_evenly
from plsa_cli.corpus.corpus import Shard
from plsa_cli.corpus.sparse import Sparse
from plsa_cli.em.matrices import FLOOR, copying, extrapolation, over_rows, tempering, topic_row
from plsa_cli.errors import PlsaError
from plsa_cli.model import Rule
from plsa_cli.native.loader import Kernel, Pass, kernels, run_passes
from plsa_cli.native.target import width_for
from plsa_cli.threads import Threads
from plsa_cli.workspace import Workspace

_BLOCK_NNZ = 1 << 13
_NNZ_PER_ROW = 4  # what a row costs beside its non-zeros
_SCRATCH = 1024  # what a thread needs beyond one row, and more, to keep clear of the next thread's
_UNUSED = np.zeros(1, np.float32)


class SideLostError(PlsaError):
    """Part of p(z|d) went with a worker. A fit can go on from an earlier state, on a new side."""


class StepResult(NamedTuple):
    # The column totals of the word sums, one for each topic.
    totals: Array
    # Of the matrices before the step, if it was asked for.
    likelihood: float | None


class DocumentSide(Protocol):
    """Whoever holds the shards and p(z|d): this process, or the workers of a cluster."""

    def step(
        self,
        words: Array,
        rule: Rule,
        momentum: float,
        sums: Array | None,
        prepare: Sequence[Kernel] = (),
        measure: bool = False,
    ) -> StepResult:
        """Update p(z|d) from the word matrix `words`, and overwrite `sums` with the word sums.

        `prepare` is first applied to each row of `words`, and must leave it normalised and tempered. With no
        `sums`, this is folding in. `measure` asks for the likelihood, which needs `rule.sees_likelihood`.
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
        self._shards, self._matrices, self._workspace = shards, matrices, workspace
        self._n_topics, self._width = n_topics, width_for(n_topics)
        self._document_bounds = [_blocks(shard.rows) for shard in shards]
        self._word_bounds = [_blocks(shard.index) for shard in shards]
        self._totals = np.zeros(self._width)
        block_totals = workspace.zeros((max(map(len, self._word_bounds)), self._width), np.float32)
        gather = kernels().gather_totals.bind(block_totals, self._width, self._totals)
        self._gathering = [Pass(np.array([0, len(bounds) - 1]), [gather]) for bounds in self._word_bounds]

        half_step = getattr(kernels(), f"half_step_{self._width}", kernels().half_step_0)
        stride = self._width + _SCRATCH
        scratch = [np.empty((workspace.threads.count, stride), dtype) for dtype in (np.float32, np.float64)]
        mask, floors = topic_row(1, n_topics), topic_row(FLOOR, n_topics)

        def half(csr: Sparse, units: Array, normalise: bool, carry: bool) -> Kernel:
            """`half_step` with all that is the same in every step."""
            arrays = csr.starts[:], csr.columns[:], csr.weights[:], csr.starts[len(csr)]
            finish = _inverse(units), normalise, mask, floors, carry, block_totals
            return half_step.bind(*arrays, self._width, *scratch, stride, *finish)

        self._by_document = [half(shard.rows, shard.rows.row_totals(), True, False) for shard in shards]
        self._by_word = [half(shard.index, np.array([unit]), False, s > 0) for s, shard in enumerate(shards)]

    def step(
        self,
        words: Array,
        rule: Rule,
        momentum: float,
        sums: Array | None,
        prepare: Sequence[Kernel] = (),
        measure: bool = False,
    ) -> StepResult:
        passes = []
        if rule.accelerated or sums is None:
            passes, prepare = over_rows(words, prepare), ()
        for s, shard in enumerate(self._shards):
            current, documents = self._matrices[0][shard.documents], self._matrices[-1][shard.documents]
            renew = self._renewing(s, documents, words, rule.document_smoothing, measure)
            if rule.accelerated:
                renew = extrapolation(current, documents, momentum, rule.beta) + renew
                if rule.beta != 1 and sums is not None:
                    renew += copying(documents, self._spare) + tempering(self._spare, rule.beta)
                    documents = self._spare
                passes.append(Pass(self._document_bounds[s], renew))
                passes += self._word_passes(s, words, documents, sums, ())
            else:
                # Both matrices come from one E-step, so the words go first, while p(z|d) is still old.
                passes += over_rows(documents, tempering(documents, rule.beta))
                passes += self._word_passes(s, words, documents, sums, () if s else prepare)
                passes.append(Pass(self._document_bounds[s], renew))
        self._totals[:] = 0
        run_passes(passes, self._workspace.threads)
        self._matrices.reverse()
        return StepResult(self._totals[: self._n_topics], self._summed_logs() if measure else None)

    def likelihood(self, p_w_given_z: Array) -> float:
        passes = []
        for s, shard in enumerate(self._shards):
            dots = _row_dots(shard.rows, self._matrices[0][shard.documents], p_w_given_z, self._dots)
            passes.append(Pass(self._document_bounds[s], [dots, self._summing_logs(s)]))
        run_passes(passes, self._workspace.threads)
        return self._summed_logs()

    def matrices(self) -> list[Array]:
        return list(self._matrices)

    def _renewing(
        self, s: int, documents: Array, words: Array, smoothing: float, measure: bool
    ) -> list[Kernel]:
        """Overwrites `documents` with the new p(z|d) of shard `s`."""
        renew = self._by_document[s].bind(documents, words, documents, smoothing, measure)
        return [renew.bind(self._dots), self._summing_logs(s)] if measure else [renew.bind(_UNUSED)]

    def _word_passes(
        self, s: int, words: Array, documents: Array, sums: Array | None, prepare: Sequence[Kernel]
    ) -> list[Pass]:
        """Add shard `s` to the word sums and their totals."""
        if sums is None:
            return []
        add_sums = self._by_word[s].bind(words, documents, sums, 0, False, _UNUSED)
        return [Pass(self._word_bounds[s], [*prepare, add_sums]), self._gathering[s]]

    def _summing_logs(self, s: int) -> Kernel:
        rows = self._shards[s].rows
        return kernels().log2_likelihood.bind(rows.starts[:], rows.weights[:], self._dots, self._logs[s])

    def _summed_logs(self) -> float:
        return float(self._logs.sum()) * math.log10(2)

    @cached_property
    def _logs(self) -> Array:
        """Shards x blocks: the log2 likelihood of each block of documents."""
        return np.zeros((len(self._shards), max(map(len, self._document_bounds))))

    @cached_property
    def _dots(self) -> Array:
        """p(w|d) for the non-zeros of one shard at a time."""
        nnz = max(shard.rows.n_cells for shard in self._shards)
        return self._workspace.zeros(nnz + 3 * self._logs.shape[1], np.float32)

    @cached_property
    def _spare(self) -> Array:
        """The tempered p(z|d) of one shard at a time."""
        n_documents = max(len(shard.rows) for shard in self._shards)
        return self._workspace.zeros((n_documents, self._width), np.float32, hot=True)


def cell_dots(cells: Sparse, own: Array, other: Array) -> Array:
    """dot(own[i], other[j]) for each cell (i, j), on padded matrices: with the model's, p(w|d)."""
    dots = np.empty(cells.n_cells + 3, np.float32)
    run_passes([Pass(np.array([0, len(cells)]), [_row_dots(cells, own, other, dots)])], Threads(1))
    return dots[:-3]


def _row_dots(csr: Sparse, own: Array, other: Array, dots: Array) -> Kernel:
    return kernels().row_dots.bind(csr.starts[:], csr.columns[:], own, other, own.shape[1], dots)


def _blocks(csr: Sparse) -> Array:
    """The bounds of blocks of about equal work. They depend on the data alone, and so do the sums."""
    return cut_evenly(csr.starts[:] + _NNZ_PER_ROW * np.arange(len(csr) + 1), _BLOCK_NNZ)


def _inverse(totals: Array) -> Array:
    """Scales that bring weights near 1, so that float32 neither overflows nor loses them."""
    return np.clip(1 / np.where(totals > 0, totals, 1), 2e-38, 1e38).astype(np.float32)
