"""PLSA on counts: fitting it, and folding new documents in."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np

from plsa_cli.corpus.corpus import Counts
from plsa_cli.corpus.csr import CSR
from plsa_cli.corpus.values import WEIGHTINGS
from plsa_cli.em.fit import topic_shares
from plsa_cli.em.matrices import FLOOR, Scaling, over_rows, padded, tempering
from plsa_cli.em.mixture import posteriors
from plsa_cli.em.runner import LocalRunner, Matrices, RunnerFactory
from plsa_cli.em.seeds import Seeds
from plsa_cli.em.start import InitialState, carried_documents, carried_words, random_documents, random_words
from plsa_cli.em.step import UNUSED, Step, block_bounds, by_document, half_step
from plsa_cli.errors import UsageError, counted
from plsa_cli.model import FitConfig, History, Member, State
from plsa_cli.native.loader import Kernel, Pass, kernels, run_passes
from plsa_cli.native.target import width_for
from plsa_cli.runtime.arrays import Array, LazyArray
from plsa_cli.runtime.workspace import Workspace

# Steps on p(z|d) alone before a warm start, so that new documents do not blur the topics.
_SETTLING_STEPS = 3
_LARGEST_MOMENTUM = 0.92
# The same for every document, so that a vector does not depend on the others in its batch.
_FOLDING_STEPS = 20
_ALWAYS_ALLOWED_TOPICS = 1000
# The iterations after which the topics' sizes are measured again, and on how many non-zeros at most.
_MEASURED_AT, _MEASURED_NNZ = (3, 9, 19), 2_000_000
# As a fraction of an equal share. It lets a topic that no document is all about survive.
_LEAST_SIZE = 0.05


class MultinomialEngine:
    """The update rule. A `Runner` holds the matrices, and does the work of each step."""

    def __init__(
        self,
        counts: Counts,
        config: FitConfig,
        workspace: Workspace,
        initial: InitialState | None = None,
        runner: RunnerFactory = LocalRunner,
        seeds: Seeds | None = None,
    ) -> None:
        require_word_matrices(counts.n_words, config, workspace)
        self._config, self._seeds, self._n_words = config, seeds, counts.n_words
        self._lengths = counts.rows.row_sums()
        self._unit = float(self._lengths.max())
        start = _starting_matrices(counts, config, workspace, initial, seeds)
        self._runner = runner(counts, start, config.n_topics, self._unit, workspace)
        # What the next E-step multiplies each topic by. None is 1.
        self._weights: Array | None = None
        if seeds or config.rule.mixes:
            stored = initial and initial.state.topic_weights
            self._weights = np.ones(config.n_topics) if stored is None else stored[:]
        self._measured_every = -(-counts.rows.nnz // _MEASURED_NNZ)
        self._sizes = np.ones(config.n_topics)
        if initial and initial.state.topic_sizes is not None:
            self._sizes = initial.state.topic_sizes[:]
        elif initial and config.rule.mixes:
            self._sizes = initial.state.p_z_given_d[:].mean(axis=0, dtype=float)
            self._measure_sizes()
            self._weights = self._untempered(self._sizes)
        for _ in range(_SETTLING_STEPS if initial and initial.document_ids is not None else 0):
            self._runner.step(Step(config.rule._replace(beta=1), sums_words=False))

    def step(self, iteration: int, measure: bool = False) -> float | None:
        rule = self._config.rule
        sees_likelihood = rule.sees_likelihood and self._weights is None
        likelihood = self.likelihood() if measure and not sees_likelihood else None
        step = Step(rule, momentum_at(iteration), self._weights, measure=measure and sees_likelihood)
        totals, seen = self._runner.step(step)
        guidance = self._guided(self._seeds, totals) if self._seeds else 1
        prior = rule.word_smoothing / self._unit
        factors = 1 / np.maximum(totals + prior * self._n_words, 1e-37)
        self._runner.renew_words(factors, prior * factors)
        if rule.mixes and iteration in _MEASURED_AT:
            self._measure_sizes()
        if self._weights is not None:
            self._weights = guidance * self._untempered(totals)
        return seen if sees_likelihood else likelihood

    def likelihood(self) -> float:
        return self._runner.likelihood()

    def padded_matrices(self) -> tuple[Array, Array]:
        """p(z|d) and p(w|z), as the kernels take them."""
        documents, words = self._runner.matrices()
        return documents[0], words[0]

    def state(self) -> State:
        pairs = zip(*self._runner.matrices(), strict=True)
        documents, words, *previous = (m[:, : self._config.n_topics] for pair in pairs for m in pair)
        sizes = self._sizes if self._config.rule.mixes else None
        return State(documents, words, None, *previous)._replace(
            topic_weights=self._weights, topic_sizes=sizes
        )

    def member(self, history: History) -> Member:
        p_z_given_d, p_w_given_z, *_ = self.state()
        p_z = topic_shares(p_z_given_d[:], self._lengths)
        return Member(self._config, p_z_given_d, p_w_given_z, p_z, history, None, self._weights)

    def _untempered(self, totals: Array) -> Array:
        """Under a "sized" rule p(z) ** (1 - beta), by which Hofmann's E-step leaves p(z) untempered.

        The model's own p(z), from `totals`, would feed back and grow one topic of everyday words, which then
        leads most documents. So p(z) is the geometric mean of that and the measured sizes.
        """
        power = (1 - self._config.rule.beta) / 2 if self._config.rule.mixes else 0
        return (self._sizes * np.maximum(totals / max(totals.sum(), 1e-37), FLOOR)) ** power

    def _measure_sizes(self) -> None:
        """Find each topic's share if a document had only one."""
        token, sizes = self._config.rule.token or 1, self._sizes + 0.1 * self._sizes.mean()
        totals = self._runner.single_topic_totals(self._measured_every, sizes, token)
        self._sizes = np.maximum(totals / totals.sum(), _LEAST_SIZE / len(sizes))

    def _guided(self, seeds: Seeds, totals: Array) -> Array:
        """`Seeds.guide`, on the sums of the seeds alone."""
        words, places = np.unique(seeds.words, return_inverse=True)
        weights = seeds._replace(words=places).guide(sums := self._runner.sums_of(words), totals)
        self._runner.put_sums(words, sums)
        return weights


def fold_in_counts(members: Sequence[Member], rows: CSR, workspace: Workspace) -> list[Member]:
    """`members` with the p(z|d) of `rows`, new documents x their words, in place of their own.

    It is the accelerated step with p(w|z) frozen, from an even start. A row with no weight gets p(z).
    """
    # A small batch reads only the rows of p(w|z) that it uses.
    used, rows = rows.compacted() if rows.nnz < rows.n_columns else (slice(None), rows)
    bounds, momenta = block_bounds(rows), [*map(momentum_at, range(_FOLDING_STEPS))]

    @cache
    def weighted(weighting: str) -> tuple[tuple[Any, ...], Array]:
        own = rows.with_data(WEIGHTINGS[weighting](rows.data[:]))
        return by_document(own), np.flatnonzero(own.row_sums() == 0)

    def folded(member: Member) -> Member:
        n_topics, rule = member.n_topics, member.config.rule
        arguments, empty = weighted(member.config.weighting)
        words = padded(member.p_w_given_z[used], workspace, hot=True)
        if rule.mixes == "single":
            mixes = posteriors(rows, words, member.p_z[:], member.topic_weights, rule.token or 1, workspace)
            return member._replace(p_z_given_d=mixes[:, :n_topics])
        prepare = tempering(words, rule.beta)
        if member.topic_weights is not None:
            (weighting := Scaling(n_topics)).factors[:] = member.topic_weights[:]
            prepare += weighting.of(words)
        current, previous = workspace.zeros((2, len(rows), words.shape[1]), np.float32)
        current[:, :n_topics] = previous[:, :n_topics] = 1 / n_topics
        # Each step renews one matrix from the other. Rows are independent, so a block takes all its steps.
        pairs = [(current, previous), (previous, current)]
        half = half_step(n_topics, workspace.threads.count).bind(*arguments)
        extrapolate = [kernels().extrapolate.bind(old, new, words.shape[1]) for old, new in pairs]
        renew = [half.bind(new, words, new, rule.document_smoothing, False, UNUSED) for _, new in pairs]
        steps: list[Kernel] = []
        for i, momentum in enumerate(momenta):
            steps += extrapolate[i % 2].bind(momentum, rule.beta), renew[i % 2]
        run_passes([*over_rows(words, prepare), Pass(bounds, steps)], workspace.threads)
        p_z_given_d = pairs[_FOLDING_STEPS % 2][0][:, :n_topics]
        p_z_given_d[empty] = member.p_z[:]
        return member._replace(p_z_given_d=p_z_given_d)

    return list(map(folded, members))


def momentum_at(iteration: int) -> float:
    """Nesterov's weight for an iteration. The first two get none, since a random start shows no direction."""
    return min(max(iteration - 1, 0) / (iteration + 2), _LARGEST_MOMENTUM)


def word_matrix_bytes(n_words: int, config: FitConfig) -> int:
    """The bytes of the word matrices. They are read at random, so unlike the rest they cannot go to disk."""
    scratch_rows = 64
    return ((2 + config.rule.accelerated) * n_words + scratch_rows) * width_for(config.n_topics) * 4


def check_topic_count(n_topics: int, n_documents: int) -> None:
    """Refuse a number of topics that can only be a slip of the keyboard."""
    if n_topics > (most := max(_ALWAYS_ALLOWED_TOPICS, n_documents)):
        problem = f"{n_topics:,} topics are too many for {counted(n_documents, 'document')}"
        raise UsageError(f"{problem}; ask for {most:,} at most")


def require_word_matrices(n_words: int, config: FitConfig, workspace: Workspace) -> None:
    what = f"{counted(n_words, 'word')} in {counted(config.n_topics, 'topic')}"
    remedy = "ask for fewer topics, keep fewer words with --max-words"
    workspace.require(word_matrix_bytes(n_words, config), what, remedy)


def _starting_matrices(
    counts: Counts, config: FitConfig, workspace: Workspace, initial: InitialState | None, seeds: Seeds | None
) -> Matrices:
    previous: tuple[LazyArray | None, LazyArray | None] = None, None
    if initial is None:
        words = random_words(counts.n_words, config.n_topics, config.seed, workspace)
        documents = random_documents(counts.n_documents, config.n_topics, config.seed, workspace)
        if seeds:
            seeds.assign(counts.rows, documents)
    elif initial.document_ids is None or initial.word_ids is None:
        words = padded(initial.state.p_w_given_z, workspace, hot=True)
        documents = padded(initial.state.p_z_given_d, workspace)
        previous = initial.state.previous_p_w_given_z, initial.state.previous_p_z_given_d
    else:
        words = carried_words(initial.state.p_w_given_z, initial.word_ids, counts, config.seed, workspace)
        documents = carried_documents(initial.state.p_z_given_d, initial.document_ids, workspace)
    if not config.rule.accelerated:
        return Matrices([documents], [words])
    if previous[0] is None or previous[1] is None:
        return Matrices([documents, workspace.copy(documents)], [words, workspace.copy(words, hot=True)])
    return Matrices(
        [documents, padded(previous[1], workspace)], [words, padded(previous[0], workspace, hot=True)]
    )
