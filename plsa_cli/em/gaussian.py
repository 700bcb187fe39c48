"""Gaussian PLSA for explicit ratings (Hofmann 2004).

A standardised rating of item i by user u has the density sum(p(z|u) N(means[i, z], variances[i, z])).
Each of an item's means is shrunk toward the item's overall mean, as if by `word_smoothing` more ratings.
"""

import math

import numpy as np

from plsa_cli.corpus.corpus import Counts
from plsa_cli.corpus.csr import CSR
from plsa_cli.corpus.inverted import transposed
from plsa_cli.em.fit import topic_shares
from plsa_cli.em.matrices import FLOOR, over_rows, topic_row
from plsa_cli.em.scales import MEAN_PRIOR, fit_scales, for_users, gaussians_of, standardised
from plsa_cli.em.start import InitialState, carried_documents
from plsa_cli.em.step import block_bounds
from plsa_cli.errors import counted
from plsa_cli.model import FitConfig, Gaussians, History, Member, State
from plsa_cli.native.loader import Kernel, Pass, kernels, run_passes
from plsa_cli.native.target import RATINGS_RUN, width_for
from plsa_cli.runtime.arrays import Array
from plsa_cli.runtime.workspace import Workspace

# Each variance is shrunk toward the pooled variance, as if by this many more ratings.
VARIANCE_PRIOR = 3.0
_LEAST_VARIANCE = 0.01
_FOLDING_STEPS, _SETTLING_STEPS = 50, 3
_BYTES_PER_RATING, _ITEM_MATRICES = 48, 7


class _Raters:
    """Standardised `ratings`, the padded p(z|u) and Gaussians, and the passes that renew p(z|u)."""

    def __init__(self, ratings: CSR, config: FitConfig, workspace: Workspace) -> None:
        self._config, self._threads, self._bounds = config, workspace.threads, block_bounds(ratings)
        self._width = width = width_for(config.n_topics)
        self.mixes, self._logs = workspace.zeros((2, len(ratings), width), np.float32)
        self.means, self.variances = workspace.zeros((2, ratings.n_columns, width), np.float32, hot=True)
        self._terms = workspace.zeros((3, *self.means.shape), np.float32, hot=True)
        shape = workspace.threads.count, (RATINGS_RUN + 3) * width + 16
        scratch = np.empty(shape, np.float32), np.empty(shape), shape[1]
        # The first arguments of both halves of a step.
        self.arguments = (
            width,
            topic_row(1, config.n_topics),
            self._logs,
            self._terms,
            self.means.size,
            *scratch,
        )
        self._renew = kernels().renew_raters.bind(
            *self.arguments,
            *ratings.kernel_arrays(),
            config.n_topics,
            config.rule.document_smoothing,
        )
        self._likelihoods = np.zeros(len(self._bounds))

    def densities(self, beta: float) -> list[Pass]:
        arguments = self._width, beta, self.means, self.variances, self._terms, self.means.size
        return over_rows(self.means, [kernels().density_terms.bind(*arguments)])

    def logs(self, beta: float) -> Pass:
        return Pass(self._bounds, [kernels().tempered_logs.bind(self._width, beta, self.mixes, self._logs)])

    def renewal(self, out: Array) -> Pass:
        return Pass(self._bounds, [self._renew.bind(out, self._likelihoods)])

    def settle(self, n_steps: int) -> None:
        """Renew p(z|u) with the Gaussians frozen. Users are independent, so a block takes all its steps."""
        beta = self._config.rule.beta
        step: list[Kernel] = [*self.logs(beta).kernels, *self.renewal(self.mixes).kernels]
        run_passes([*self.densities(beta), Pass(self._bounds, step * n_steps)], self._threads)

    def last_likelihood(self) -> float:
        """In log10, that from before the last `renewal`, if it was at beta 1."""
        return math.fsum(self._likelihoods) * math.log10(2)

    def likelihood(self) -> float:
        # A user's logs are not needed after their turn, so they take the new p(z|u), which is not wanted.
        run_passes([*self.densities(1), self.logs(1), self.renewal(self._logs)], self._threads)
        return self.last_likelihood()


class GaussianEngine:
    """Fits PLSA to ratings. All of it is held in memory."""

    def __init__(
        self, counts: Counts, config: FitConfig, workspace: Workspace, initial: InitialState | None = None
    ) -> None:
        n_floats = width_for(config.n_topics) * (_ITEM_MATRICES * counts.n_words + 2 * counts.n_documents)
        what = f"{counted(counts.rows.nnz, 'rating')}, which --ratings keeps in memory,"
        workspace.require(_BYTES_PER_RATING * counts.rows.nnz + 4 * n_floats, what, "ask for fewer topics")
        self._config, self._threads = config, workspace.threads
        self._scales = fit_scales(counts.rows)
        standard = standardised(counts.rows, self._scales)
        self._lengths, self._raters = standard.lengths(), _Raters(standard, config, workspace)
        self._stretch = float(self._lengths @ np.log10(self._scales.user_deviations[:]))
        by_item, raters = transposed(standard), self._raters
        item_means = standard.column_sums() / (by_item.lengths() + MEAN_PRIOR)
        pooled = max(
            float(np.mean((standard.data[:] - item_means[standard.indices[:]]) ** 2)), _LEAST_VARIANCE
        )
        self._masses = workspace.zeros(raters.means.shape, np.float32)
        renew = kernels().renew_items.bind(*raters.arguments, *by_item.kernel_arrays())
        renew = renew.bind(item_means, config.rule.word_smoothing, pooled, VARIANCE_PRIOR)
        self._items = Pass(block_bounds(by_item), [renew.bind(self._masses, raters.means, raters.variances)])
        beta = config.rule.beta
        self._step = [*raters.densities(beta), raters.logs(beta), self._items, raters.renewal(raters.mixes)]
        self._start(initial, workspace)

    def step(self, iteration: int, measure: bool = False) -> float | None:
        is_tempered = self._config.rule.beta != 1
        likelihood = self.likelihood() if measure and is_tempered else None
        run_passes(self._step, self._threads)
        return self._raters.last_likelihood() - self._stretch if measure and not is_tempered else likelihood

    def likelihood(self) -> float:
        """The sum of log10 of each rating's density, on the scale that it was given on."""
        return self._raters.likelihood() - self._stretch

    def state(self) -> State:
        raters = self._raters
        matrices = raters.mixes, self._masses, raters.means, raters.variances
        mixes, masses, means, variances = (matrix[:, : self._config.n_topics] for matrix in matrices)
        p_w_given_z = masses / masses.sum(axis=0, dtype=float).astype(np.float32)
        return State(mixes, p_w_given_z, Gaussians(means, variances, self._scales))

    def member(self, history: History) -> Member:
        p_z_given_d, p_w_given_z, gaussians, *_ = self.state()
        p_z = topic_shares(p_z_given_d[:], self._lengths.astype(float))
        return Member(self._config, p_z_given_d, p_w_given_z, p_z, history, gaussians)

    def _start(self, initial: InitialState | None, workspace: Workspace) -> None:
        k, raters = self._config.n_topics, self._raters
        if initial and initial.document_ids is None:
            raters.mixes[:, :k], self._masses[:, :k] = (matrix[:] for matrix in initial.state[:2])
            raters.means[:, :k], raters.variances[:, :k] = (m[:] for m in gaussians_of(initial.state)[:2])
            return
        generator = np.random.default_rng([self._config.seed, 0])
        raters.mixes[:, :k] = np.maximum(generator.dirichlet(np.full(k, 0.5), len(self._lengths)), FLOOR)
        if initial and initial.document_ids is not None:
            known = initial.document_ids >= 0
            raters.mixes[known] = carried_documents(
                initial.state.p_z_given_d, initial.document_ids[known], workspace
            )
        # No densities have been worked out, so they are all 1, and a rating's posterior is its user's p(z|u).
        run_passes([raters.logs(1), self._items], self._threads)
        if initial and initial.word_ids is not None:
            known = initial.word_ids >= 0
            raters.means[known, :k] = gaussians_of(initial.state).means[initial.word_ids[known]]
            raters.variances[known, :k] = gaussians_of(initial.state).variances[initial.word_ids[known]]
            raters.settle(_SETTLING_STEPS)


def fold_in_ratings(member: Member, rows: CSR, workspace: Workspace) -> Member:
    """`member` with the p(z|u) and scales of `rows`, new users x its items. An empty row gets p(z)."""
    gaussians, k = gaussians_of(member), member.n_topics
    scales = for_users(gaussians.scales, rows)
    used, standard = standardised(rows, scales).compacted()
    raters = _Raters(standard, member.config, workspace)
    raters.mixes[:, :k], raters.means[:, :k], raters.variances[:, :k] = (
        1 / k,
        gaussians.means[used],
        gaussians.variances[used],
    )
    raters.settle(_FOLDING_STEPS)
    p_z_given_d = raters.mixes[:, :k]
    p_z_given_d[rows.lengths() == 0] = member.p_z[:]
    return member._replace(p_z_given_d=p_z_given_d, gaussians=gaussians._replace(scales=scales))
