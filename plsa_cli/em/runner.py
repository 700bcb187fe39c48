"""Where the matrices of a fit live and its steps run: in this process, or on Dask (`cluster.py`).

A weight is an entry of the documents x words matrix. The word sums are each word's expected counts in each
topic. An accelerated rule extrapolates each matrix from its previous iterate, which is thus kept too.
The matrices are padded: zeros fill each row up to whole SIMD vectors. A `hot` one is read at random.
A `Kernel` is a native function with its arguments bound, which is later run over a matrix's rows.
"""

from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np

from plsa_cli.corpus.counts import Counts
from plsa_cli.corpus.csr import CSR
from plsa_cli.em.matrices import apply
from plsa_cli.em.mixture import new_document_posteriors
from plsa_cli.em.step import ShardSteps, Step
from plsa_cli.errors import PlsaError
from plsa_cli.native.calls.matrices import Extrapolation, Scaling, tempering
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
    """Holds a fit's matrices, and does the work of its steps.

    An iteration starts with `step`, which leaves the word sums. The caller may then change some of those,
    through `sums_of` and `put_sums`, and `renew_words` makes them the new p(w|z).
    """

    def step(self, step: Step) -> tuple[Array, float | None]:
        """Update p(z|d), and find the word sums. Returns each topic's total, and any measured likelihood."""

    def sums_of(self, words: Array) -> Array:
        """A copy of the last step's sums for the sorted `words`."""

    def put_sums(self, words: Array, sums: Array) -> None:
        """Write back what `sums_of` gave."""

    def renew_words(self, factors: Array, offsets: Array) -> None:
        """p(w|z) becomes the sums, times each topic's factor and plus its offset."""

    def likelihood(self) -> float:
        """The sum of weight x log10 p(w|d)."""

    def single_topic_totals(self, every: int, sizes: Array, token: float) -> Array:
        """Each topic's total weight in documents 0, `every`, 2 * `every`, ... if each had only one topic.

        p(z) is taken in proportion to `sizes`, and `token` is the weight of one occurrence of a word.
        """

    def matrices(self) -> Matrices:
        """The matrices as they now are. They are valid until the next step."""


# Takes the counts, the starting matrices, the number of topics, and the weight that is 1 in the word sums.
RunnerFactory = Callable[[Counts, Matrices, int, float, Workspace], Runner]


class WordMatrices:
    """p(w|z) for some words, with its previous iterate under acceleration, and those words' `sums`.

    No matrix is copied: the sums become p(w|z), and the oldest iterate takes the next sums. Normalising the
    sums is put off until something reads them, so that a step can do it while the rows are in the cache.
    """

    def __init__(self, matrices: list[Array], n_topics: int, workspace: Workspace) -> None:
        self._iterates = matrices
        self._threads = workspace.threads
        self.sums = workspace.zeros(matrices[0].shape, np.float32, hot=True)
        self._normalising = Scaling(n_topics)
        self._weighting = Scaling(n_topics)
        # What must still be run on the newest iterate to make it p(w|z).
        self._pending: list[Kernel] = []

    def for_step(self, step: Step) -> tuple[Array, list[Kernel]]:
        """A matrix, and the kernels that make it what the E-step reads in the place of p(w|z).

        The kernels extrapolate, temper and weight the topics, as `step` asks. They do so over the oldest
        iterate, which without acceleration is p(w|z) itself, so `renew` must follow. A step that updates
        only p(z|d) gets plain p(w|z) and no kernels.
        """
        if not step.sums_words:
            return self.current()[0], []
        oldest = self._iterates[-1]
        prepare = list(self._pending)
        if step.rule.accelerated:
            extrapolation = Extrapolation(current=self._iterates[0], previous=oldest, beta=step.rule.beta)
            prepare.append(extrapolation.with_momentum(step.momentum))
        else:
            prepare += tempering(oldest, beta=step.rule.beta)
        if step.weights is not None:
            self._weighting.factors[:] = step.weights
            prepare.append(self._weighting.of(oldest))
        return oldest, prepare

    def renew(self, factors: Array, offsets: Array) -> None:
        """p(w|z) becomes the sums, times each topic's factor and plus its offset."""
        self._normalising.factors[:] = factors
        self._normalising.offsets[:] = offsets
        self._pending = [self._normalising.of(self.sums)]
        *kept, oldest = self._iterates
        self._iterates = [self.sums, *kept]
        self.sums = oldest

    def current(self) -> list[Array]:
        """p(w|z) and, under acceleration, its previous iterate."""
        apply(self._iterates[0], self._pending, self._threads)
        self._pending = []
        return self._iterates


class LocalRunner:
    """A `Runner` that works on the threads of this process, on one shard (a range of documents) at a time."""

    def __init__(
        self, counts: Counts, start: Matrices, n_topics: int, unit: float, workspace: Workspace
    ) -> None:
        self._rows = counts.rows
        self._workspace = workspace
        self._words = WordMatrices(start.words, n_topics, workspace)
        self._shards = ShardSteps(counts.shards(), start.documents, n_topics, unit, workspace)

    def step(self, step: Step) -> tuple[Array, float | None]:
        p_w_given_z, prepare = self._words.for_step(step)
        return self._shards.step(step, p_w_given_z, prepare=prepare, sums=self._words.sums)

    def sums_of(self, words: Array) -> Array:
        return self._words.sums[words]

    def put_sums(self, words: Array, sums: Array) -> None:
        self._words.sums[words] = sums

    def renew_words(self, factors: Array, offsets: Array) -> None:
        self._words.renew(factors, offsets)

    def likelihood(self) -> float:
        return self._shards.likelihood(self._words.current()[0])

    def single_topic_totals(self, every: int, sizes: Array, token: float) -> Array:
        p_w_given_z = self._words.current()[0]
        return single_topic_totals(
            self._rows,
            first=0,
            every=every,
            p_w_given_z=p_w_given_z,
            sizes=sizes,
            token=token,
            workspace=self._workspace,
        )

    def matrices(self) -> Matrices:
        return Matrices(documents=self._shards.matrices(), words=self._words.current())


def single_topic_totals(
    rows: CSR, first: int, every: int, p_w_given_z: Array, sizes: Array, token: float, workspace: Workspace
) -> Array:
    """Each topic's total weight in the rows first, first + every, ... if a document had only one topic.

    A document's weight is shared out by its posterior under a mixture of unigrams with the padded
    `p_w_given_z`, and a p(z) in proportion to `sizes`. `token` is the weight of one occurrence of a word.
    """
    n_topics = len(sizes)
    totals = np.zeros(n_topics)
    for span, part in workspace.releasing(rows.parts()):
        if every > 1:
            first_in_part = (first - span.start) % every
            part = part.take(np.arange(first_in_part, len(part), every))
        p_z_given_d = new_document_posteriors(
            part, p_w_given_z=p_w_given_z, p_z=sizes, topic_weights=None, token=token, workspace=workspace
        )
        totals += np.einsum("d,dz->z", part.row_sums(), p_z_given_d[:, :n_topics])
    return totals
