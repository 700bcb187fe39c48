"""Gaussian PLSA for explicit ratings (Hofmann 2004).

A standardised rating of item i by user u has the density sum(p(z|u) N(means[i, z], variances[i, z])).
Each of an item's means is shrunk toward the item's overall mean, as if by `word_smoothing` more ratings.
"""

import math
from collections.abc import Iterable

import numpy as np
from scipy import sparse

from plsa_cli.corpus.corpus import Counts
from plsa_cli.corpus.csr import CSR
from plsa_cli.em.fit import topic_shares
from plsa_cli.em.matrices import FLOOR
from plsa_cli.em.scales import MEAN_PRIOR, fit_scales, for_users, gaussians_of, standardised
from plsa_cli.em.start import InitialState, carried_documents
from plsa_cli.errors import counted
from plsa_cli.model import FitConfig, Gaussians, History, Member, State, UpdateRule
from plsa_cli.runtime.arrays import Array
from plsa_cli.runtime.workspace import Workspace

# Each variance is shrunk toward the pooled variance, as if by this many more ratings.
VARIANCE_PRIOR = 3.0
_LEAST_VARIANCE = 0.01
_FOLDING_STEPS, _SETTLING_STEPS = 50, 3
_BLOCK_FLOATS = 1 << 17
_BYTES_PER_RATING, _ITEM_MATRICES = 80, 24


class _Block:
    """The standardised ratings of a range of users, and sparse matrices that sum by user and by item."""

    def __init__(self, users: slice, ratings: CSR) -> None:
        self.users = users
        self.owners, self._items, self._values = ratings.coo()
        n, n_items = ratings.nnz, ratings.n_columns
        positions, ones = np.arange(n + 1, dtype=np.int32), np.ones(n, np.float32)
        self._by_user = sparse.csr_array((ones, positions[:-1], ratings.indptr[:]), (len(ratings), n))
        powers = np.stack([ones, self._values, self._values**2], axis=1).ravel()
        places = (self._items[:, None] + np.arange(3, dtype=np.int32) * n_items).ravel()
        self._by_item = sparse.csc_array((powers, places, 3 * positions), (3 * n_items, n))

    def joint(self, p_z_given_d: Array, terms: list[Array], beta: float) -> Array:
        """Ratings x topics: (p(z|u) N(rating))^beta, given the Gaussians' `_log_density_terms`."""
        means, curvatures, peaks = terms
        joint = means.take(self._items, axis=0)
        joint -= self._values[:, None]
        joint *= joint
        joint *= curvatures.take(self._items, axis=0)
        joint += peaks.take(self._items, axis=0)
        joint += np.log(p_z_given_d[self.users]).take(self.owners, axis=0)
        if beta != 1:
            joint *= np.float32(beta)
        # The bound keeps a wild rating from having no topic at all, and float32 from denormals.
        return np.exp(np.maximum(joint, -60, out=joint), out=joint)

    def renew(self, p_z_given_d: Array, terms: list[Array], rule: UpdateRule) -> Array:
        """Overwrite these users' p(z|u), and return the posteriors that it came from."""
        posteriors = self.joint(p_z_given_d, terms, rule.beta)
        posteriors /= np.einsum("ij->i", posteriors)[:, None]
        sums = np.maximum(self._by_user @ posteriors + np.float32(rule.document_smoothing), FLOOR)
        p_z_given_d[self.users] = sums / sums.sum(axis=1, keepdims=True)
        return posteriors

    def moments(self, posteriors: Array) -> Array:
        """3 x items x topics: the sums of posterior times 1, the rating and its square."""
        return (self._by_item @ posteriors).reshape(3, -1, posteriors.shape[1])


class GaussianEngine:
    """Fits PLSA to ratings. All of it is held in memory."""

    def __init__(
        self, counts: Counts, config: FitConfig, workspace: Workspace, initial: InitialState | None = None
    ) -> None:
        n_floats = config.n_topics * (_ITEM_MATRICES * counts.n_words + 4 * counts.n_documents)
        what = f"{counted(counts.rows.nnz, 'rating')}, which --ratings keeps in memory,"
        workspace.require(_BYTES_PER_RATING * counts.rows.nnz + 4 * n_floats, what, "ask for fewer topics")
        self._config, self._threads = config, workspace.threads
        self._scales = fit_scales(counts.rows)
        standard = standardised(counts.rows, self._scales)
        self._lengths, self._blocks = standard.lengths(), _blocks(standard, config.n_topics)
        _, items, values = standard.coo()
        n_ratings = np.bincount(items, minlength=counts.n_words)
        self._item_means = standard.column_sums() / (n_ratings + MEAN_PRIOR)
        self._pooled = max(float(np.mean((values - self._item_means[items]) ** 2)), _LEAST_VARIANCE)
        self._start(initial, workspace)

    def step(self, iteration: int, measure: bool = False) -> float | None:
        likelihood = self.likelihood() if measure else None
        terms = _log_density_terms(self._means, self._variances)
        users, rule = self._p_z_given_d, self._config.rule
        moments = self._threads.map(lambda b: b.moments(b.renew(users, terms, rule)), self._blocks)
        self._estimate_items(moments)
        return likelihood

    def likelihood(self) -> float:
        """The sum of log10 of each rating's density, on the scale that it was given on."""
        terms = _log_density_terms(self._means, self._variances)

        def of_block(block: _Block) -> float:
            return float(np.log10(block.joint(self._p_z_given_d, terms, 1).sum(axis=1, dtype=float)).sum())

        stretch = self._lengths @ np.log10(self._scales.user_deviations[:])
        return math.fsum(self._threads.map(of_block, self._blocks)) - float(stretch)

    def state(self) -> State:
        gaussians = Gaussians(self._means, self._variances, self._scales)
        return State(self._p_z_given_d, self._p_w_given_z, gaussians)

    def member(self, history: History) -> Member:
        p_z = topic_shares(self._p_z_given_d, self._lengths.astype(float))
        p_z_given_d, p_w_given_z, gaussians, *_ = self.state()
        return Member(self._config, p_z_given_d, p_w_given_z, p_z, history, gaussians)

    def _start(self, initial: InitialState | None, workspace: Workspace) -> None:
        n_topics = self._config.n_topics
        if initial and initial.document_ids is None:
            self._p_z_given_d, self._p_w_given_z = (np.array(m[:]) for m in initial.state[:2])
            self._means, self._variances = (np.array(m[:]) for m in gaussians_of(initial.state)[:2])
            return
        generator = np.random.default_rng([self._config.seed, 0])
        mixes = generator.dirichlet(np.full(n_topics, 0.5), len(self._lengths))
        self._p_z_given_d = np.maximum(mixes, FLOOR).astype(np.float32)
        if initial and initial.document_ids is not None:
            known = initial.document_ids >= 0
            carried = carried_documents(initial.state.p_z_given_d, initial.document_ids[known], workspace)
            self._p_z_given_d[known] = carried[:, :n_topics]
        self._estimate_items(b.moments(self._p_z_given_d[b.users][b.owners]) for b in self._blocks)
        if initial and initial.word_ids is not None:
            known = initial.word_ids >= 0
            self._means[known] = gaussians_of(initial.state).means[initial.word_ids[known]]
            self._variances[known] = gaussians_of(initial.state).variances[initial.word_ids[known]]
            terms = _log_density_terms(self._means, self._variances)
            for block in self._blocks * _SETTLING_STEPS:
                block.renew(self._p_z_given_d, terms, self._config.rule)

    def _estimate_items(self, moments: Iterable[Array]) -> None:
        """The M-step for the Gaussians and p(i|z), from each block's `moments`."""
        mass, first, second = sum(moments, np.zeros(1))
        prior = self._config.rule.word_smoothing
        means = (first + prior * self._item_means[:, None]) / np.maximum(mass + prior, FLOOR)
        squares = np.maximum(second - means * (2 * first - means * mass), 0)
        variances = (squares + VARIANCE_PRIOR * self._pooled) / (mass + VARIANCE_PRIOR)
        self._means, self._variances = means.astype(np.float32), variances.astype(np.float32)
        mass = np.maximum(mass, FLOOR)
        self._p_w_given_z = (mass / mass.sum(axis=0)).astype(np.float32)


def fold_in_ratings(member: Member, rows: CSR, workspace: Workspace) -> Member:
    """`member` with the p(z|u) and scales of `rows`, new users x its items. An empty row gets p(z)."""
    gaussians = gaussians_of(member)
    scales = for_users(gaussians.scales, rows)
    p_z_given_d = np.full((len(rows), member.n_topics), 1 / member.n_topics, np.float32)
    terms = _log_density_terms(gaussians.means[:], gaussians.variances[:])

    def fold(block: _Block) -> None:
        for _ in range(_FOLDING_STEPS):
            block.renew(p_z_given_d, terms, member.config.rule)

    list(workspace.threads.map(fold, _blocks(standardised(rows, scales), member.n_topics)))
    p_z_given_d[rows.lengths() == 0] = member.p_z[:]
    return member._replace(p_z_given_d=p_z_given_d, gaussians=gaussians._replace(scales=scales))


def _blocks(standard: CSR, n_topics: int) -> list[_Block]:
    # Each block yields sums for every item, which must not outweigh its ratings.
    size = max(_BLOCK_FLOATS // n_topics, 2 * standard.n_columns)
    return [_Block(users, block) for users, block in standard.parts(size)]


def _log_density_terms(means: Array, variances: Array) -> list[Array]:
    """The means, curvatures and peaks, items x topics, in log N(x) = peak + curvature * (x - mean)^2."""
    return [means, -0.5 / variances, -0.5 * np.log(np.float32(2 * math.pi) * variances)]
