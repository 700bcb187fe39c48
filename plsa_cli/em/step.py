"""One EM step on the shards of a corpus: each yields its new p(z|d), and adds to the word sums."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np

from plsa_cli.corpus.corpus import Shard
from plsa_cli.corpus.csr import CSR
from plsa_cli.em.matrices import FLOOR, extrapolation, over_rows, tempering, topic_row
from plsa_cli.model import UpdateRule
from plsa_cli.native.loader import Kernel, Pass, kernels, run_passes
from plsa_cli.native.target import width_for
from plsa_cli.runtime.arrays import Array, even_bounds
from plsa_cli.runtime.machine import Threads
from plsa_cli.runtime.workspace import Workspace

_BLOCK_NNZ = 1 << 13
_NNZ_PER_ROW = 4  # the fixed cost of a row, counted in non-zeros
_SCRATCH = 1024  # floats that a thread has beyond one row, with a gap that avoids false sharing
UNUSED = np.zeros(1, np.float32)  # for a pointer that the kernel will not follow


@dataclass(frozen=True)
class Step:
    """What one step is to do."""

    rule: UpdateRule
    momentum: float = 0.0
    # What the E-step multiplies each topic by. None is 1.
    weights: Array | None = None
    # If not, only p(z|d) is updated, by p(w|z) as it is.
    sums_words: bool = True
    # Whether to find the likelihood from before the step, which needs `rule.sees_likelihood`.
    measure: bool = False


def half_step(n_topics: int, n_threads: int) -> Kernel:
    """The `half_step` kernel that suits `n_topics`, with its scratch arrays, mask and floors bound."""
    width = width_for(n_topics)
    kernel = getattr(kernels(), f"half_step_{width}", kernels().half_step_0)
    scratch = [np.empty((n_threads, width + _SCRATCH), dtype) for dtype in (np.float32, np.float64)]
    return kernel.bind(width, *scratch, width + _SCRATCH, topic_row(1, n_topics), topic_row(FLOOR, n_topics))


def by_document(rows: CSR) -> tuple[Any, ...]:
    """`half_step` arguments for documents x words. Then come own, other, out, smoothing, keep_dots, dots."""
    return *_csr_arguments(rows, rows.row_sums()), True, False, UNUSED


def _csr_arguments(csr: CSR, units: Array) -> tuple[Any, ...]:
    # Weights are scaled to near 1, so that float32 neither overflows nor loses them.
    scales = np.clip(1 / np.where(units > 0, units, 1), 2e-38, 1e38).astype(np.float32)
    return *csr.kernel_arrays(), csr.indptr[len(csr)], scales


class ShardSteps:
    """Holds shards and their padded p(z|d), and runs them in order, each on all the threads.

    `unit` is the weight that counts as 1 in the word sums.
    """

    def __init__(
        self, shards: Sequence[Shard], matrices: list[Array], n_topics: int, unit: float, workspace: Workspace
    ) -> None:
        self._shards, self._matrices, self._workspace = shards, matrices, workspace
        self._n_topics, self._width = n_topics, width_for(n_topics)
        self._document_bounds = [block_bounds(shard.rows) for shard in shards]
        self._word_bounds = [block_bounds(shard.inverted) for shard in shards]
        self._totals = np.zeros(self._width)
        block_totals = workspace.zeros((max(map(len, self._word_bounds)), self._width), np.float32)
        gather = kernels().gather_totals.bind(block_totals, self._width, self._totals)
        self._gathering = [Pass(np.array([0, len(bounds) - 1]), [gather]) for bounds in self._word_bounds]
        kernel = half_step(n_topics, workspace.threads.count)
        self._by_document = [kernel.bind(*by_document(shard.rows)) for shard in workspace.releasing(shards)]
        by_word = [kernel.bind(*_csr_arguments(shard.inverted, np.array([unit]))) for shard in shards]
        # The first shard overwrites the word sums, and the others add to them.
        self._by_word = [kernel.bind(False, s > 0, block_totals) for s, kernel in enumerate(by_word)]

    def step(
        self, step: Step, words: Array, prepare: Sequence[Kernel], sums: Array
    ) -> tuple[Array, float | None]:
        """Update p(z|d), and overwrite `sums` with each word's expected counts.

        `prepare` is applied to each row of `words` before the row is used. Returns each topic's total of the
        sums, and the likelihood if it is measured.
        """
        rule, is_early = step.rule, step.rule.accelerated or not step.sums_words

        def passes_of(s: int) -> list[Pass]:
            rows, first = self._shards[s].documents, () if s else prepare
            current, documents = self._matrices[0][rows], self._matrices[-1][rows]
            renew, passes = (
                self._renewing(s, documents, words, step),
                over_rows(words, first if is_early else ()),
            )
            if rule.accelerated:
                renew = extrapolation(current, documents, step.momentum, rule.beta) + renew
                if rule.beta != 1 and step.sums_words:
                    copy = kernels().copy_rows.bind(documents, self._spare, self._width)
                    renew += [copy, *tempering(self._spare, rule.beta)]
                    documents = self._spare
            by_document, by_word = [Pass(self._document_bounds[s], renew)], []
            if step.sums_words:
                add_sums = self._by_word[s].bind(words, documents, sums, 0, False, UNUSED)
                by_word = [
                    Pass(self._word_bounds[s], [*(() if is_early else first), add_sums]),
                    self._gathering[s],
                ]
            if rule.accelerated:
                return passes + by_document + by_word
            # Both matrices come from one E-step, so the words go first, while p(z|d) is still old.
            return passes + over_rows(documents, tempering(documents, rule.beta)) + by_word + by_document

        self._totals[:] = 0
        self._run(passes_of)
        self._matrices.reverse()
        return self._totals[: self._n_topics], self._summed_logs() if step.measure else None

    def likelihood(self, p_w_given_z: Array) -> float:
        """The sum of weight x log10 p(w|d)."""

        def passes_of(s: int) -> list[Pass]:
            documents, rows, _ = self._shards[s]
            dots = _row_dots(rows, self._matrices[0][documents], p_w_given_z, self._dots)
            return [Pass(self._document_bounds[s], [dots, self._summing_logs(s)])]

        self._run(passes_of)
        return self._summed_logs()

    def matrices(self) -> list[Array]:
        """p(z|d) and, under acceleration, its previous iterate."""
        return list(self._matrices)

    def _run(self, passes_of: Callable[[int], list[Pass]]) -> None:
        each = [*map(passes_of, range(len(self._shards)))]
        for passes in self._workspace.releasing(each) if self._workspace.spilled else [[*chain(*each)]]:
            run_passes(passes, self._workspace.threads)

    def _renewing(self, s: int, documents: Array, words: Array, step: Step) -> list[Kernel]:
        """The kernels that overwrite `documents` with the new p(z|d) of shard `s`."""
        smoothing = step.rule.document_smoothing
        renew = self._by_document[s].bind(documents, words, documents, smoothing, step.measure)
        return [renew.bind(self._dots), self._summing_logs(s)] if step.measure else [renew.bind(UNUSED)]

    def _summing_logs(self, s: int) -> Kernel:
        rows = self._shards[s].rows
        return kernels().log2_likelihood.bind(rows.indptr[:], rows.data[:], self._dots, self._logs[s])

    def _summed_logs(self) -> float:
        return float(self._logs.sum()) * math.log10(2)

    @cached_property
    def _logs(self) -> Array:
        """Shards x blocks: the log2 likelihood of each block of documents."""
        return np.zeros((len(self._shards), max(map(len, self._document_bounds))))

    @cached_property
    def _dots(self) -> Array:
        """p(w|d) for the non-zeros of one shard at a time."""
        nnz = max(shard.rows.nnz for shard in self._shards)
        return self._workspace.zeros(nnz + 3 * self._logs.shape[1], np.float32)

    @cached_property
    def _spare(self) -> Array:
        """The tempered p(z|d) of one shard at a time."""
        n_documents = max(len(shard.rows) for shard in self._shards)
        return self._workspace.zeros((n_documents, self._width), np.float32, hot=True)


def nonzero_dots(csr: CSR, own: Array, other: Array) -> Array:
    """dot(own[i], other[j]) for each non-zero (i, j), from padded matrices. With a model's, it is p(w|d)."""
    dots = np.empty(csr.nnz + 3, np.float32)
    run_passes([Pass(np.array([0, len(csr)]), [_row_dots(csr, own, other, dots)])], Threads(1))
    return dots[:-3]


def _row_dots(csr: CSR, own: Array, other: Array, dots: Array) -> Kernel:
    indptr, indices, _ = csr.kernel_arrays()
    return kernels().row_dots.bind(indptr, indices, own, other, own.shape[1], dots)


def block_bounds(csr: CSR) -> Array:
    """The bounds of blocks of about equal work. They ignore the number of threads, so sums do too."""
    return even_bounds(csr.indptr[:] + _NNZ_PER_ROW * np.arange(len(csr) + 1), _BLOCK_NNZ)
