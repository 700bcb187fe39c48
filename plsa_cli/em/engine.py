"""A fit in progress: the word side of the update rule, around whoever runs the shards."""

from collections.abc import Callable, Sequence
from typing import Protocol

import numpy as np

from plsa_cli.arrays import Array, Rows, blocks
from plsa_cli.corpus.corpus import Counts, Shard
from plsa_cli.em import start
from plsa_cli.em.matrices import Scaling, apply, extrapolation, padded, tempering
from plsa_cli.em.start import Earlier
from plsa_cli.em.step import DocumentSide, LocalSide
from plsa_cli.errors import counted
from plsa_cli.model import Member, Plan, Rule
from plsa_cli.native.loader import Kernel
from plsa_cli.native.target import width_for
from plsa_cli.workspace import Workspace

# Takes the shards, the document matrices, the number of topics and the unit of the word sums.
Runner = Callable[[Sequence[Shard], list[Array], int, float, Workspace], DocumentSide]

_DOCUMENT_ARRAYS = "p_z_given_d", "previous_p_z_given_d"
_WORD_ARRAYS = "p_w_given_z", "previous_p_w_given_z"
# Steps on p(z|d) alone before a warm start, so that new documents do not blur the topics.
_SETTLING_STEPS = 3
_LARGEST_MOMENTUM = 0.92


class Engine(Protocol):
    """What the fit loop drives. The arrays that it returns are valid until the next step."""

    def step(self, iteration: int, measure: bool = False) -> float | None:
        """Run one iteration. With `measure`, return the likelihood from before it."""

    def likelihood(self) -> float: ...

    def arrays(self) -> dict[str, Rows]:
        """All that `Earlier` needs to go on exactly. It includes the member's matrices and extras."""

    def member(self, history: list[tuple[int, float]]) -> Member: ...


class MultinomialEngine:
    """PLSA on counts."""

    def __init__(
        self,
        counts: Counts,
        plan: Plan,
        workspace: Workspace,
        earlier: Earlier | None = None,
        runner: Runner = LocalSide,
    ) -> None:
        require_word_matrices(counts.n_words, plan, workspace)
        self._plan, self._threads = plan, workspace.threads
        self._lengths = counts.rows.row_totals()
        self._unit = float(self._lengths.max())
        self._sums = workspace.zeros((counts.n_words, width_for(plan.n_topics)), np.float32, hot=True)
        self._words, documents = _starting_matrices(counts, plan, workspace, earlier)
        # A step leaves word sums in `_words[0]`. The next one normalises each row as it reaches it.
        self._normalising: list[Kernel] = []
        self._scaling = Scaling(plan.n_topics)
        self._side = runner(counts.shards(), documents, plan.n_topics, self._unit, workspace)
        if earlier and earlier.documents is not None:
            settling = Rule(1, plan.rule.document_smoothing, accelerated=plan.rule.accelerated)
            for _ in range(_SETTLING_STEPS):
                self._side.step(self._words[0], settling, 0, None)

    def step(self, iteration: int, measure: bool = False) -> float | None:
        rule, tempered, momentum = self._plan.rule, self._words[-1], momentum_at(iteration)
        likelihood = self.likelihood() if measure and not rule.sees_likelihood else None
        if rule.accelerated:
            prepare = self._normalising + extrapolation(self._words[0], tempered, momentum, rule.beta)
        else:
            prepare = self._normalising + tempering(tempered, rule.beta)
        totals, seen = self._side.step(
            tempered, rule, momentum, self._sums, prepare, measure and rule.sees_likelihood
        )
        prior = rule.word_smoothing / self._unit
        factors = 1 / np.maximum(totals + prior * len(tempered), 1e-37)
        self._scaling.factors[:], self._scaling.offsets[:] = factors, prior * factors
        self._normalising = self._scaling.of(self._sums)
        self._words, self._sums = [self._sums, *self._words[:-1]], tempered
        return seen if rule.sees_likelihood else likelihood

    def likelihood(self) -> float:
        return self._side.likelihood(self._word_matrices()[0])

    def current(self) -> tuple[Array, Array]:
        """p(z|d) and p(w|z), padded as the kernels take them."""
        return self._side.matrices()[0], self._word_matrices()[0]

    def arrays(self) -> dict[str, Rows]:
        named = [
            *zip(_DOCUMENT_ARRAYS, self._side.matrices(), strict=False),
            *zip(_WORD_ARRAYS, self._word_matrices(), strict=False),
        ]
        return {name: matrix[:, : self._plan.n_topics] for name, matrix in named}

    def member(self, history: list[tuple[int, float]]) -> Member:
        p_z_given_d, p_w_given_z = (matrix[:, : self._plan.n_topics] for matrix in self.current())
        return Member(self._plan, p_z_given_d, p_w_given_z, topic_shares(p_z_given_d, self._lengths), history)

    def _word_matrices(self) -> list[Array]:
        apply(self._words[0], self._normalising, self._threads)
        self._normalising = []
        return self._words


def momentum_at(iteration: int) -> float:
    """Nesterov's weights. The first steps leave a random start, and show no direction worth following."""
    return min(max(iteration - 1, 0) / (iteration + 2), _LARGEST_MOMENTUM)


def topic_shares(p_z_given_d: Array, lengths: Array) -> Array:
    """p(z): the documents' mixes, each by its weight."""
    shares = np.zeros(p_z_given_d.shape[1])
    for rows in blocks(len(lengths), len(shares), 1 << 18):
        shares += np.einsum("d,dz->z", lengths[rows], p_z_given_d[rows])
    return shares / shares.sum()


def word_matrix_bytes(n_words: int, plan: Plan) -> int:
    """Everything else can go to disk, but every step reads these at random."""
    scratch_rows = 64
    return ((2 + plan.rule.accelerated) * n_words + scratch_rows) * width_for(plan.n_topics) * 4


def require_word_matrices(n_words: int, plan: Plan, workspace: Workspace) -> None:
    what = f"{counted(n_words, 'word')} in {counted(plan.n_topics, 'topic')}"
    workspace.require(
        word_matrix_bytes(n_words, plan), what, "ask for fewer topics, keep fewer words with --max-words"
    )


def _starting_matrices(
    counts: Counts, plan: Plan, workspace: Workspace, earlier: Earlier | None
) -> tuple[list[Array], list[Array]]:
    """The word and the document matrices: the current one and, under acceleration, the previous."""
    if earlier is None:
        words = start.random_words(counts.n_words, plan.n_topics, plan.seed, workspace)
        documents = start.random_documents(counts.n_documents, plan.n_topics, plan.seed, workspace)
    elif earlier.documents is None or earlier.words is None:
        n = 1 + plan.rule.accelerated
        return (
            [padded(earlier.arrays[name], workspace, hot=True) for name in _WORD_ARRAYS[:n]],
            [padded(earlier.arrays[name], workspace) for name in _DOCUMENT_ARRAYS[:n]],
        )
    else:
        words = start.carried_words(
            earlier.arrays["p_w_given_z"], earlier.words, counts, plan.seed, workspace
        )
        documents = start.carried_documents(earlier.arrays["p_z_given_d"], earlier.documents, workspace)
    if plan.rule.accelerated:
        return [words, workspace.copy(words, hot=True)], [documents, workspace.copy(documents)]
    return [words], [documents]
