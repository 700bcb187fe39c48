"""Gaussian PLSA for explicit ratings (Hofmann 2004).

A standardised rating of item i by user u has the density sum(p(z|u) N(means[i, z], variances[i, z])).
Each of an item's means is shrunk toward the item's overall mean, as if by `word_smoothing` more ratings.
Users take the place of documents, and items that of words. A rating is standardised by its user's scales:
that user's mean and deviation. A beta below 1 tempers the E-step, which raises its terms to that power.

The work is done in passes, each of which runs native kernels over all the users or all the items. Their
matrices are padded: zeros fill each row up to whole SIMD vectors. A `hot` one is read at random.
"""

import math
from functools import cached_property

import numpy as np

from plsa_cli.corpus.counts import Counts
from plsa_cli.corpus.csr import CSR
from plsa_cli.corpus.inverted import transposed
from plsa_cli.em.fit import topic_shares
from plsa_cli.em.matrices import over_rows
from plsa_cli.em.scales import MEAN_PRIOR, fit_scales, for_users, gaussians_of, standardised
from plsa_cli.em.start import DOCUMENT_STREAM, InitialState, carried_documents
from plsa_cli.errors import counted
from plsa_cli.model.fit import FitConfig, Gaussians, History, Member, State
from plsa_cli.native.calls.gaussian import N_DENSITY_TERMS, ItemPriors, RatingsStep
from plsa_cli.native.calls.matrices import FLOOR
from plsa_cli.native.calls.row_blocks import RowBlocks
from plsa_cli.native.loader import Kernel, Pass, run_passes
from plsa_cli.native.target import width_for
from plsa_cli.runtime.arrays import Array
from plsa_cli.runtime.workspace import Workspace

# Each variance is shrunk toward the pooled variance, as if by this many more ratings. It is not derived.
VARIANCE_PRIOR = 3.0
# The least pooled variance. With ratings that are all alike, a density would otherwise grow without bound.
_LEAST_VARIANCE = 0.01
# A random p(z|u) is drawn from a Dirichlet with this parameter. Below 1, users start with distinct tastes.
_START_CONCENTRATION = 0.5
# Every new user gets this many steps, so that p(z|u) does not depend on the others in the batch.
_FOLDING_STEPS = 50
# Steps on p(z|u) alone when starting from a fit to other ratings, so that new users do not blur its items.
_SETTLING_STEPS = 3

# An estimate of the memory for the ratings by user and by item, and for the temporaries that make them.
_BYTES_PER_RATING = 48
# The means, the variances, the three density terms, the masses and p(w|z).
_N_ITEM_MATRICES = 7
# p(z|u) and its logarithm.
_N_USER_MATRICES = 2


class _Fit:
    """Standardised `ratings`, users x items, with a padded model of them, and the passes over its users.

    A rating's posterior is worked out from the logarithms of p(z|u) and from the density terms: the centre,
    curvature and peak of each log density, which is a parabola. So those two must be filled, by `logs_pass`
    and `densities_passes`, before a pass that renews the users or the items.
    """

    def __init__(self, ratings: CSR, config: FitConfig, workspace: Workspace) -> None:
        self._rule = config.rule
        self._threads = workspace.threads
        self._ratings = RowBlocks.of(ratings)
        width = width_for(config.n_topics)
        user_shape = (len(ratings), width)
        item_shape = (ratings.n_columns, width)
        self.p_z_given_u, self._user_logs = workspace.zeros((2, *user_shape), np.float32)
        self.means, self.variances = workspace.zeros((2, *item_shape), np.float32, hot=True)
        self.kernels = RatingsStep(
            n_topics=config.n_topics,
            n_threads=workspace.threads.count,
            user_logs=self._user_logs,
            density_terms=workspace.zeros((N_DENSITY_TERMS, *item_shape), np.float32, hot=True),
        )
        self._block_likelihoods = np.zeros(self._ratings.n_blocks)

    def densities_passes(self, beta: float) -> list[Pass]:
        filling = self.kernels.filling_density_terms(means=self.means, variances=self.variances, beta=beta)
        return over_rows(self.means, [filling])

    def logs_pass(self, beta: float) -> Pass:
        return self._ratings.pass_of(
            [self.kernels.filling_user_logs(p_z_given_u=self.p_z_given_u, beta=beta)]
        )

    def users_pass(self) -> Pass:
        """The pass that renews p(z|u)."""
        return self._ratings.pass_of([self._renewing_users(self.p_z_given_u)])

    def settle_users(self, n_steps: int) -> None:
        """Renew p(z|u) with the Gaussians frozen. Users are independent, so a block takes all its steps."""
        one_step = [*self.logs_pass(self._rule.beta).kernels, *self.users_pass().kernels]
        all_steps = self._ratings.pass_of(one_step * n_steps)
        run_passes([*self.densities_passes(self._rule.beta), all_steps], self._threads)

    def likelihood(self) -> float:
        """The log10 likelihood of the standardised ratings."""
        run_passes(self._measuring_passes, self._threads)
        return self.last_likelihood()

    def last_likelihood(self) -> float:
        """The log10 likelihood from before the last pass over the users, if that ran at a beta of 1."""
        return math.fsum(self._block_likelihoods) * math.log10(2)

    @cached_property
    def _measuring_passes(self) -> list[Pass]:
        """An untempered step on the users, of which only the likelihood is wanted.

        The new p(z|u) is written over the user's logarithms, which by then have been used.
        """
        discarding = self._ratings.pass_of([self._renewing_users(self._user_logs)])
        return [*self.densities_passes(beta=1), self.logs_pass(beta=1), discarding]

    def _renewing_users(self, out: Array) -> Kernel:
        return self.kernels.renewing_users(
            ratings=self._ratings,
            smoothing=self._rule.document_smoothing,
            p_z_given_u=out,
            block_likelihoods=self._block_likelihoods,
        )


class GaussianEngine:
    """An `Engine` that fits PLSA to ratings. All of it is held in memory."""

    def __init__(
        self, counts: Counts, config: FitConfig, workspace: Workspace, initial: InitialState | None = None
    ) -> None:
        _require_memory(counts, config.n_topics, workspace)
        self._config = config
        self._threads = workspace.threads
        self._scales = fit_scales(counts.rows)
        by_user = standardised(counts.rows, self._scales)
        self._ratings_per_user = by_user.lengths()
        # Standardising multiplies a density by the user's deviation. This is log10 of all those factors.
        self._log_jacobian = float(self._ratings_per_user @ np.log10(self._scales.user_deviations[:]))
        self._fit = _Fit(by_user, config, workspace)
        # Items x topics: the expected number of ratings.
        self._masses = workspace.zeros(self._fit.means.shape, np.float32)
        self._items_pass = self._pass_over_items(by_user)
        self._step_passes = [
            *self._fit.densities_passes(config.rule.beta),
            self._fit.logs_pass(config.rule.beta),
            self._items_pass,
            self._fit.users_pass(),
        ]
        # `initial` is an earlier fit. It has no ids if it was of these very ratings.
        if initial and initial.document_ids is None:
            self._resume(initial.state)
        else:
            self._start(initial, workspace)

    def step(self, iteration: int, measure: bool = False) -> float | None:
        """Run one iteration. With `measure`, return the likelihood from before it."""
        # An untempered step has the likelihood from before it as a by-product.
        step_measures = measure and self._config.rule.beta == 1
        separate_likelihood = self.likelihood() if measure and not step_measures else None
        run_passes(self._step_passes, self._threads)
        if step_measures:
            return self._fit.last_likelihood() - self._log_jacobian
        return separate_likelihood

    def likelihood(self) -> float:
        """The sum of log10 of each rating's density, on the scale that it was given on."""
        return self._fit.likelihood() - self._log_jacobian

    def state(self) -> State:
        """All that is needed to resume. Its p(w|z) is each item's share of a topic's expected ratings."""
        topics = slice(self._config.n_topics)
        masses = self._masses[:, topics]
        return State(
            p_z_given_d=self._fit.p_z_given_u[:, topics],
            p_w_given_z=masses / masses.sum(axis=0, dtype=float).astype(np.float32),
            gaussians=Gaussians(
                means=self._fit.means[:, topics],
                variances=self._fit.variances[:, topics],
                scales=self._scales,
            ),
        )

    def member(self, history: History) -> Member:
        """The model as it now is, as one member of an ensemble of fits."""
        state = self.state()
        return Member(
            config=self._config,
            p_z_given_d=state.p_z_given_d,
            p_w_given_z=state.p_w_given_z,
            p_z=topic_shares(state.p_z_given_d[:], self._ratings_per_user.astype(float)),
            history=history,
            gaussians=state.gaussians,
        )

    def _pass_over_items(self, by_user: CSR) -> Pass:
        """The pass that renews the masses and the Gaussians, from the standardised ratings `by_user`."""
        by_item = transposed(by_user)
        # Each is shrunk toward 0, as if by MEAN_PRIOR more ratings.
        item_means = by_user.column_sums() / (by_item.lengths() + MEAN_PRIOR)
        pooled_variance = float(np.mean((by_user.data[:] - item_means[by_user.indices[:]]) ** 2))
        priors = ItemPriors(
            means=item_means,
            mean_strength=self._config.rule.word_smoothing,
            variance=max(pooled_variance, _LEAST_VARIANCE),
            variance_strength=VARIANCE_PRIOR,
        )
        ratings = RowBlocks.of(by_item)
        renewing = self._fit.kernels.renewing_items(
            ratings=ratings,
            priors=priors,
            masses=self._masses,
            means=self._fit.means,
            variances=self._fit.variances,
        )
        return ratings.pass_of([renewing])

    def _resume(self, state: State) -> None:
        """Go on exactly from a `state` of the same ratings."""
        topics = slice(self._config.n_topics)
        gaussians = gaussians_of(state)
        self._fit.p_z_given_u[:, topics] = state.p_z_given_d[:]
        self._masses[:, topics] = state.p_w_given_z[:]
        self._fit.means[:, topics] = gaussians.means[:]
        self._fit.variances[:, topics] = gaussians.variances[:]

    def _start(self, initial: InitialState | None, workspace: Workspace) -> None:
        """Draw p(z|u), and estimate the Gaussians from it.

        The ids of `initial` give each user's and item's row in that earlier fit, or -1. An item that it has
        keeps its Gaussians, and a user its p(z|u) mixed with a little of an even one.
        """
        n_topics = self._config.n_topics
        fit = self._fit
        generator = np.random.default_rng([self._config.seed, DOCUMENT_STREAM])
        concentrations = np.full(n_topics, _START_CONCENTRATION)
        n_users = len(fit.p_z_given_u)
        fit.p_z_given_u[:, :n_topics] = np.maximum(generator.dirichlet(concentrations, n_users), FLOOR)
        if initial and initial.document_ids is not None:
            is_known = initial.document_ids >= 0
            earlier_users = initial.document_ids[is_known]
            fit.p_z_given_u[is_known] = carried_documents(initial.state.p_z_given_d, earlier_users, workspace)

        # The density terms are still 0, so a density is 1, and a rating's posterior is its user's p(z|u).
        run_passes([fit.logs_pass(beta=1), self._items_pass], self._threads)
        if initial and initial.word_ids is not None:
            is_known = initial.word_ids >= 0
            earlier_items = initial.word_ids[is_known]
            gaussians = gaussians_of(initial.state)
            fit.means[is_known, :n_topics] = gaussians.means[earlier_items]
            fit.variances[is_known, :n_topics] = gaussians.variances[earlier_items]
            fit.settle_users(_SETTLING_STEPS)


def fold_in_ratings(member: Member, rows: CSR, workspace: Workspace) -> Member:
    """`member` with the p(z|u) and scales of `rows`, new users x its items. An empty row gets p(z)."""
    n_topics = member.n_topics
    gaussians = gaussians_of(member)
    scales = for_users(gaussians.scales, rows)
    # Only the items that these users have rated get a column.
    rated_items, ratings = standardised(rows, scales).compacted()
    fit = _Fit(ratings, member.config, workspace)
    fit.p_z_given_u[:, :n_topics] = 1 / n_topics
    fit.means[:, :n_topics] = gaussians.means[rated_items]
    fit.variances[:, :n_topics] = gaussians.variances[rated_items]
    fit.settle_users(_FOLDING_STEPS)
    p_z_given_u = fit.p_z_given_u[:, :n_topics]
    p_z_given_u[rows.lengths() == 0] = member.p_z[:]
    return member._replace(p_z_given_d=p_z_given_u, gaussians=gaussians._replace(scales=scales))


def _require_memory(counts: Counts, n_topics: int, workspace: Workspace) -> None:
    """Refuse ratings that do not fit in the memory budget, with their model."""
    n_rows = _N_ITEM_MATRICES * counts.n_words + _N_USER_MATRICES * counts.n_documents
    matrix_bytes = n_rows * width_for(n_topics) * np.dtype(np.float32).itemsize
    what = f"{counted(counts.rows.nnz, 'rating')}, which --ratings keeps in memory,"
    workspace.require(_BYTES_PER_RATING * counts.rows.nnz + matrix_bytes, what, "ask for fewer topics")
