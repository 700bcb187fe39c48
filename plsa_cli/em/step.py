"""One EM step of PLSA on the shards of a corpus: each renews its p(z|d), and adds to the word sums.

A shard is a range of documents, with their counts by document and their postings: the same counts by word.
A count is also called a weight. The word sums are the expected counts of each word in each topic, which
become p(w|z) once normalised. The document half of a step renews p(z|d), and the word half finds those sums.

A step is put together here as a list of passes, which the threads then run without returning to Python.
A pass runs native kernels, in turn, on each block of a matrix's rows. Dense matrices are padded: zeros fill
each row up to whole SIMD vectors. To temper one is to raise it to the rule's power `beta`. An accelerated
rule first extrapolates each matrix from its previous iterate.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import NamedTuple

import numpy as np

from plsa_cli.corpus.counts import Shard
from plsa_cli.corpus.csr import CSR
from plsa_cli.em.matrices import over_rows, padded_zeros
from plsa_cli.model.fit import UpdateRule
from plsa_cli.native.calls.em import (
    DocumentHalf,
    HalfStep,
    WordHalf,
    dot_products,
    dots_length,
    log2_likelihood,
    weight_scales,
)
from plsa_cli.native.calls.matrices import Extrapolation, copying, gathering_totals, tempering
from plsa_cli.native.calls.row_blocks import RowBlocks
from plsa_cli.native.loader import Kernel, Pass, run_passes
from plsa_cli.runtime.arrays import Array
from plsa_cli.runtime.threads import Threads
from plsa_cli.runtime.workspace import Workspace

# Nesterov's weight tends to 1, at which an iterate would never settle. The cap's value is not derived.
_LARGEST_MOMENTUM = 0.92


@dataclass(frozen=True)
class Step:
    """What one step is to do."""

    rule: UpdateRule
    # How far an accelerated rule extrapolates.
    momentum: float = 0.0
    # What the E-step multiplies each topic by. None is 1.
    weights: Array | None = None
    # Whether to run the word half. If not, only p(z|d) is updated, by p(w|z) as it is.
    sums_words: bool = True
    # Whether to find the likelihood from before the step. A tempered or accelerated step cannot.
    measure: bool = False


def momentum_at(iteration: int) -> float:
    """Nesterov's weight for an iteration. The first two get none, since a random start shows no direction."""
    return min(max(iteration - 1, 0) / (iteration + 2), _LARGEST_MOMENTUM)


class _BoundShard(NamedTuple):
    """A shard, with what never changes during a fit bound to its kernels."""

    number: int
    # Its rows of p(z|d).
    documents: slice
    document_half: DocumentHalf
    word_half: WordHalf
    # Adds the totals of the word half's blocks to those of the step.
    gathering: Pass

    @property
    def counts(self) -> RowBlocks:
        return self.document_half.counts

    @property
    def postings(self) -> RowBlocks:
        return self.word_half.postings


class _WordSide(NamedTuple):
    """The padded matrices of words x topics in one step."""

    # What the E-step reads in the place of p(w|z), once the kernels in `prepare` have gone over it.
    p_w_given_z: Array
    prepare: Sequence[Kernel]
    sums: Array


class ShardSteps:
    """Holds shards and their padded p(z|d), and runs them in order, each on all the threads.

    `matrices` has p(z|d) and, under acceleration, its previous iterate. A step writes the new p(z|d) over the
    last of them, which then becomes the first. `unit` is the weight that counts as 1 in the word sums.
    """

    def __init__(
        self, shards: Sequence[Shard], matrices: list[Array], n_topics: int, unit: float, workspace: Workspace
    ) -> None:
        self._iterates = matrices
        self._n_topics = n_topics
        self._workspace = workspace
        half_step = HalfStep(n_topics=n_topics, n_threads=workspace.threads.count)
        self._topic_totals = np.zeros(half_step.width)
        all_postings = [postings_of(shard) for shard in shards]
        # The shards run one after another, so they share this.
        block_totals = padded_zeros(max(postings.n_blocks for postings in all_postings), n_topics, workspace)
        self._shards: list[_BoundShard] = []
        for number, shard in enumerate(workspace.releasing(shards)):
            postings = all_postings[number]
            shard_totals = block_totals[: postings.n_blocks]
            counts = RowBlocks.of(shard.rows)
            document_half = DocumentHalf(
                half_step, counts=counts, scales=weight_scales(shard.rows.row_sums())
            )
            # The first shard overwrites the word sums, and the others add to them.
            word_half = WordHalf(
                half_step, postings=postings, unit=unit, accumulate=number > 0, block_totals=shard_totals
            )
            bound_shard = _BoundShard(
                number=number,
                documents=shard.documents,
                document_half=document_half,
                word_half=word_half,
                gathering=gathering_totals(block_totals=shard_totals, totals=self._topic_totals),
            )
            self._shards.append(bound_shard)

    def step(
        self, step: Step, p_w_given_z: Array, prepare: Sequence[Kernel], sums: Array
    ) -> tuple[Array, float | None]:
        """Update p(z|d) by the padded `p_w_given_z`, and overwrite `sums` with each word's expected counts.

        The kernels in `prepare` are run once on each row of `p_w_given_z`, in place, before it is used.
        Returns each topic's total of the sums, and the likelihood from before the step if that is measured.
        """
        passes_of = self._accelerated_passes if step.rule.accelerated else self._plain_passes
        passes_by_shard = []
        for shard in self._shards:
            word_side = _WordSide(
                p_w_given_z=p_w_given_z, prepare=prepare if shard.number == 0 else (), sums=sums
            )
            passes_by_shard.append(passes_of(shard, step, word_side))
        self._topic_totals[:] = 0
        self._run(passes_by_shard)
        self._iterates.reverse()
        likelihood = self._summed_likelihood() if step.measure else None
        return self._topic_totals[: self._n_topics], likelihood

    def likelihood(self, p_w_given_z: Array) -> float:
        """The sum of weight x log10 p(w|d)."""
        passes_by_shard = []
        for shard in self._shards:
            p_z_given_d = self._iterates[0][shard.documents]
            predicting = dot_products(
                counts=shard.counts, p_z_given_d=p_z_given_d, p_w_given_z=p_w_given_z, dots=self._dots
            )
            passes_by_shard.append([shard.counts.pass_of([predicting, self._adding_up_logs(shard)])])
        self._run(passes_by_shard)
        return self._summed_likelihood()

    def matrices(self) -> list[Array]:
        """p(z|d) and, under acceleration, its previous iterate."""
        return list(self._iterates)

    def _plain_passes(self, shard: _BoundShard, step: Step, words: _WordSide) -> list[Pass]:
        """Both halves use one E-step. So the word half goes first, while p(z|d) is still the old one."""
        p_z_given_d = self._iterates[-1][shard.documents]
        tempering_passes = over_rows(p_z_given_d, tempering(p_z_given_d, beta=step.rule.beta))
        document_pass = shard.counts.pass_of(self._renewing(shard, step, p_z_given_d, words.p_w_given_z))
        if not step.sums_words:
            return [*over_rows(words.p_w_given_z, words.prepare), *tempering_passes, document_pass]
        # The word half reads p(w|z) in order, so each block is prepared just before it is needed.
        word_pass = shard.postings.pass_of([*words.prepare, _summing(shard, p_z_given_d, words)])
        return [*tempering_passes, word_pass, shard.gathering, document_pass]

    def _accelerated_passes(self, shard: _BoundShard, step: Step, words: _WordSide) -> list[Pass]:
        """The document half starts from an extrapolated p(z|d), and the word half from the new one."""
        beta = step.rule.beta
        current = self._iterates[0][shard.documents]
        renewed = self._iterates[-1][shard.documents]
        extrapolation = Extrapolation(current=current, previous=renewed, beta=beta)
        document_kernels = [
            extrapolation.with_momentum(step.momentum),
            *self._renewing(shard, step, renewed, words.p_w_given_z),
        ]
        # The document half reads p(w|z) at random, so all of that is prepared first.
        preparing = over_rows(words.p_w_given_z, words.prepare)
        if not step.sums_words:
            return [*preparing, shard.counts.pass_of(document_kernels)]
        tempered = renewed
        if beta != 1:
            # The next step extrapolates from the new p(z|d), so the word half gets a tempered copy.
            tempered = self._tempered_copy[: len(renewed)]
            document_kernels += [copying(source=renewed, target=tempered), *tempering(tempered, beta=beta)]
        word_pass = shard.postings.pass_of([_summing(shard, tempered, words)])
        return [*preparing, shard.counts.pass_of(document_kernels), word_pass, shard.gathering]

    def _renewing(
        self, shard: _BoundShard, step: Step, p_z_given_d: Array, p_w_given_z: Array
    ) -> list[Kernel]:
        """The kernels that overwrite the shard's `p_z_given_d`, and measure the likelihood if asked."""
        renewing = shard.document_half.renewing(
            p_z_given_d=p_z_given_d,
            p_w_given_z=p_w_given_z,
            smoothing=step.rule.document_smoothing,
            dots=self._dots if step.measure else None,
        )
        return [renewing, self._adding_up_logs(shard)] if step.measure else [renewing]

    def _adding_up_logs(self, shard: _BoundShard) -> Kernel:
        """The kernel that turns the shard's p(w|d), in `_dots`, into its row of `_block_likelihoods`."""
        return log2_likelihood(
            counts=shard.counts, dots=self._dots, block_likelihoods=self._block_likelihoods[shard.number]
        )

    def _summed_likelihood(self) -> float:
        return float(self._block_likelihoods.sum()) * math.log10(2)

    def _run(self, passes_by_shard: list[list[Pass]]) -> None:
        """Run all the passes in one go or, if some arrays are mapped from scratch files, a shard at a time.

        `releasing` can then drop a finished shard's pages from the resident memory.
        """
        threads = self._workspace.threads
        if self._workspace.spilled:
            for passes in self._workspace.releasing(passes_by_shard):
                run_passes(passes, threads)
        else:
            run_passes(list(chain.from_iterable(passes_by_shard)), threads)

    @cached_property
    def _block_likelihoods(self) -> Array:
        """Shards x blocks: the log2 likelihood of each block of documents. The places left over stay 0."""
        n_places = max(len(shard.counts.bounds) for shard in self._shards)
        return np.zeros((len(self._shards), n_places))

    @cached_property
    def _dots(self) -> Array:
        """p(w|d) for the non-zeros of one shard at a time."""
        return self._workspace.zeros(max(dots_length(shard.counts) for shard in self._shards), np.float32)

    @cached_property
    def _tempered_copy(self) -> Array:
        """p(z|d) ** beta for one shard at a time. It is `hot`: the word half reads it at random."""
        n_documents = max(shard.counts.n_rows for shard in self._shards)
        return padded_zeros(n_documents, self._n_topics, self._workspace, hot=True)


def _summing(shard: _BoundShard, p_z_given_d: Array, words: _WordSide) -> Kernel:
    """The kernel that brings the shard's expected counts into the word sums."""
    return shard.word_half.summing(
        p_w_given_z=words.p_w_given_z, p_z_given_d=p_z_given_d, word_sums=words.sums
    )


def postings_of(shard: Shard) -> RowBlocks:
    """A shard's inverted index, words x its documents, validated and cut into blocks for the kernels.

    As stored, every shard's index has as many columns as the largest, which is too lax a bound for the rest.
    """
    index = shard.inverted
    return RowBlocks.of(CSR(index.indptr, index.indices, index.data, n_columns=len(shard.rows)))


def nonzero_dots(csr: CSR, p_z_given_d: Array, p_w_given_z: Array) -> Array:
    """p(w|d) for each non-zero of `csr`, documents x words, in order. The two matrices are padded."""
    counts = RowBlocks.of(csr, in_one_block=True)
    dots = np.empty(dots_length(counts), np.float32)
    predicting = dot_products(counts=counts, p_z_given_d=p_z_given_d, p_w_given_z=p_w_given_z, dots=dots)
    run_passes([counts.pass_of([predicting])], Threads(1))
    return dots[: counts.nnz]
