"""Where the matrices of a fit live and its steps run: in this process or, in `cluster`, on workers."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np

from plsa_cli.corpus.corpus import Counts
from plsa_cli.corpus.csr import CSR
from plsa_cli.em.matrices import Scaling, apply, extrapolation, tempering
from plsa_cli.em.mixture import posteriors
from plsa_cli.em.step import ShardSteps, Step
from plsa_cli.errors import PlsaError
from plsa_cli.native.loader import Kernel
from plsa_cli.runtime.arrays import Array
from plsa_cli.runtime.workspace import Workspace


class WorkerLostError(PlsaError):
    """A worker has died, and part of the matrices with it. A fit can go on from an earlier state."""


class Matrices(NamedTuple):
    """Padded p(z|d) and p(w|z), each followed under acceleration by its previous iterate."""

    documents: list[Array]
    words: list[Array]


class Runner(Protocol):
    def step(self, step: Step) -> tuple[Array, float | None]:
        """Update p(z|d), and find the word sums. Returns each topic's total, and any likelihood."""

    def sums_of(self, words: Array) -> Array:
        """A copy of the last step's sums for the sorted `words`."""

    def put_sums(self, words: Array, sums: Array) -> None: ...

    def renew_words(self, factors: Array, offsets: Array) -> None:
        """p(w|z) becomes the sums, times each topic's factor and plus its offset."""

    def likelihood(self) -> float:
        """The sum of weight x log10 p(w|d)."""

    def single_topic_totals(self, every: int, sizes: Array, token: float) -> Array:
        """See the function of this name."""

    def matrices(self) -> Matrices:
        """They are valid until the next step."""


# Takes the counts, the starting matrices, the number of topics, and the weight that is 1 in the word sums.
RunnerFactory = Callable[[Counts, Matrices, int, float, Workspace], Runner]


class WordMatrices:
    """p(w|z) for some words, and their `sums`. Work on a row waits until a step reaches it, if it can."""

    def __init__(self, matrices: list[Array], n_topics: int, workspace: Workspace) -> None:
        self._matrices, self._threads = matrices, workspace.threads
        self.sums = workspace.zeros(matrices[0].shape, np.float32, hot=True)
        self._scaling, self._weighting = Scaling(n_topics), Scaling(n_topics)
        self._normalising: list[Kernel] = []

    def for_step(self, step: Step) -> tuple[Array, list[Kernel]]:
        """A matrix, and the kernels that make it what the E-step reads. `renew` must follow a whole step."""
        if not step.sums_words:
            return self.current()[0], []
        words, rule = self._matrices[-1], step.rule
        if rule.accelerated:
            prepare = self._normalising + extrapolation(self._matrices[0], words, step.momentum, rule.beta)
        else:
            prepare = self._normalising + tempering(words, rule.beta)
        if step.weights is not None:
            self._weighting.factors[:] = step.weights
            prepare += self._weighting.of(words)
        return words, prepare

    def renew(self, factors: Array, offsets: Array) -> None:
        self._scaling.factors[:], self._scaling.offsets[:] = factors, offsets
        self._normalising = self._scaling.of(self.sums)
        self._matrices, self.sums = [self.sums, *self._matrices[:-1]], self._matrices[-1]

    def current(self) -> list[Array]:
        apply(self._matrices[0], self._normalising, self._threads)
        self._normalising = []
        return self._matrices


class LocalRunner:
    def __init__(
        self, counts: Counts, start: Matrices, n_topics: int, unit: float, workspace: Workspace
    ) -> None:
        self._rows, self._workspace = counts.rows, workspace
        self._words = WordMatrices(start.words, n_topics, workspace)
        self._shards = ShardSteps(counts.shards(), start.documents, n_topics, unit, workspace)

    def step(self, step: Step) -> tuple[Array, float | None]:
        return self._shards.step(step, *self._words.for_step(step), self._words.sums)

    def sums_of(self, words: Array) -> Array:
        return self._words.sums[words]

    def put_sums(self, words: Array, sums: Array) -> None:
        self._words.sums[words] = sums

    def renew_words(self, factors: Array, offsets: Array) -> None:
        self._words.renew(factors, offsets)

    def likelihood(self) -> float:
        return self._shards.likelihood(self._words.current()[0])

    def single_topic_totals(self, every: int, sizes: Array, token: float) -> Array:
        return single_topic_totals(
            self._rows, 0, every, self._words.current()[0], sizes, token, self._workspace
        )

    def matrices(self) -> Matrices:
        return Matrices(self._shards.matrices(), self._words.current())


def single_topic_totals(
    rows: CSR, first: int, every: int, words: Array, sizes: Array, token: float, workspace: Workspace
) -> Array:
    """Each topic's weight if a document had only one, among the rows first, first + every, ..."""
    totals = np.zeros(len(sizes))
    for where, part in workspace.releasing(rows.parts()):
        part = part if every == 1 else part.take(np.arange((first - where.start) % every, len(part), every))
        mixes = posteriors(part, words, sizes, None, token, workspace)
        totals += np.einsum("d,dz->z", part.row_sums(), mixes[:, : len(sizes)])
    return totals
