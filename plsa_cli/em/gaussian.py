"""Gaussian PLSA for explicit ratings (Hofmann 2004).

A standardised rating of item i by user u has the density sum(p(z|u) N(means[i, z], variances[i, z])).
The rule's word smoothing is how many ratings' worth of the item's own mean each topic's mean is shrunk by.
"""

import math

import numpy as np
from scipy import sparse

from plsa_cli.arrays import Array, Rows
from plsa_cli.corpus.corpus import Counts
from plsa_cli.corpus.sparse import Sparse
from plsa_cli.em.engine import topic_shares
from plsa_cli.em.matrices import FLOOR
from plsa_cli.em.standardise import MEAN_PRIOR, Scales
from plsa_cli.em.start import Earlier, carried_documents
from plsa_cli.errors import counted
from plsa_cli.model import Member, Plan, Rule
from plsa_cli.workspace import Workspace

# Ratings' worth of the pooled variance in each topic's variance.
VARIANCE_PRIOR = 3.0
_LEAST_VARIANCE = 0.01
_FOLDING_STEPS, _SETTLING_STEPS = 50, 3
_PART_FLOATS = 1 << 17
_BYTES_PER_RATING, _ITEM_MATRICES = 80, 24


class _Part:
    """Consecutive users' standardised ratings, and the sums over them as sparse products."""

    def __init__(self, users: slice, ratings: Sparse) -> None:
        self.users = users
        self.owners, self._items, self._values = ratings.cells()
        n, n_items = ratings.n_cells, ratings.n_columns
        cells, ones = np.arange(n + 1, dtype=np.int32), np.ones(n, np.float32)
        self._by_user = sparse.csr_array((ones, cells[:-1], ratings.starts[:]), (len(ratings), n))
        powers = np.stack([ones, self._values, self._values**2], axis=1).ravel()
        places = (self._items[:, None] + np.arange(3, dtype=np.int32) * n_items).ravel()
        self._by_item = sparse.csc_array((powers, places, 3 * cells), (3 * n_items, n))

    def joint(self, p_z_given_d: Array, shapes: list[Array], beta: float) -> Array:
        """(p(z|u) N(rating))^beta for each rating and topic, given the `_shapes` of the Gaussians."""
        means, curvatures, peaks = shapes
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

    def renew(self, p_z_given_d: Array, shapes: list[Array], rule: Rule) -> Array:
        """Overwrite these users' p(z|u), and return the posteriors that it came from."""
        posteriors = self.joint(p_z_given_d, shapes, rule.beta)
        posteriors /= np.einsum("ij->i", posteriors)[:, None]
        sums = np.maximum(self._by_user @ posteriors + np.float32(rule.document_smoothing), FLOOR)
        p_z_given_d[self.users] = sums / sums.sum(axis=1, keepdims=True)
        return posteriors

    def moments(self, posteriors: Array) -> Array:
        """3 x items x topics: the sums of posterior times 1, the rating and its square."""
        return (self._by_item @ posteriors).reshape(3, -1, posteriors.shape[1])


class GaussianEngine:
    """PLSA on ratings. It works in memory."""

    def __init__(
        self, counts: Counts, plan: Plan, workspace: Workspace, earlier: Earlier | None = None
    ) -> None:
        _require_memory(counts, plan, workspace)
        self._plan, self._threads = plan, workspace.threads
        self._scales = Scales.fitted(counts.rows)
        standard = self._scales.standardised(counts.rows)
        self._lengths, self._parts = standard.lengths(), _parts(standard, plan.n_topics)
        _, items, values = standard.cells()
        totals = standard.column_totals()
        self._item_means = totals / (np.bincount(items, minlength=counts.n_words) + MEAN_PRIOR)
        self._pooled = max(float(np.mean((values - self._item_means[items]) ** 2)), _LEAST_VARIANCE)
        self._start(earlier, workspace)

    def step(self, iteration: int, measure: bool = False) -> float | None:
        likelihood = self.likelihood() if measure else None
        shapes = _shapes(self._means, self._variances)

        def moments(part: _Part) -> Array:
            return part.moments(part.renew(self._p_z_given_d, shapes, self._plan.rule))

        self._estimate_items(sum(self._threads.map(moments, self._parts), np.zeros(1)))
        return likelihood

    def likelihood(self) -> float:
        """The sum of log10 of each rating's density, on the scale that it was given on."""
        shapes = _shapes(self._means, self._variances)

        def of_part(part: _Part) -> float:
            return float(np.log10(part.joint(self._p_z_given_d, shapes, 1).sum(axis=1, dtype=float)).sum())

        stretch = self._lengths @ np.log10(self._scales.user_deviations[:])
        return math.fsum(self._threads.map(of_part, self._parts)) - float(stretch)

    def arrays(self) -> dict[str, Rows]:
        return {"p_z_given_d": self._p_z_given_d, "p_w_given_z": self._p_w_given_z, **self._extras()}

    def member(self, history: list[tuple[int, float]]) -> Member:
        p_z = topic_shares(self._p_z_given_d, self._lengths.astype(float))
        return Member(self._plan, self._p_z_given_d, self._p_w_given_z, p_z, history, self._extras())

    def _extras(self) -> dict[str, Rows]:
        return {"means": self._means, "variances": self._variances, **vars(self._scales)}

    def _start(self, earlier: Earlier | None, workspace: Workspace) -> None:
        n_topics = self._plan.n_topics
        if earlier and earlier.documents is None:
            self._p_z_given_d, self._p_w_given_z, self._means, self._variances = (
                np.array(earlier.arrays[name][:])
                for name in ("p_z_given_d", "p_w_given_z", "means", "variances")
            )
            return
        generator = np.random.default_rng([self._plan.seed, 0])
        mixes = generator.dirichlet(np.full(n_topics, 0.5), len(self._lengths))
        self._p_z_given_d = np.maximum(mixes, FLOOR).astype(np.float32)
        if earlier and earlier.documents is not None:
            known = earlier.documents >= 0
            carried = carried_documents(earlier.arrays["p_z_given_d"], earlier.documents[known], workspace)
            self._p_z_given_d[known] = carried[:, :n_topics]
        moments = (part.moments(self._p_z_given_d[part.users][part.owners]) for part in self._parts)
        self._estimate_items(sum(moments, np.zeros(1)))
        if earlier and earlier.words is not None:
            known = earlier.words >= 0
            self._means[known] = earlier.arrays["means"][earlier.words[known]]
            self._variances[known] = earlier.arrays["variances"][earlier.words[known]]
            shapes = _shapes(self._means, self._variances)
            for part in self._parts * _SETTLING_STEPS:
                part.renew(self._p_z_given_d, shapes, self._plan.rule)

    def _estimate_items(self, moments: Array) -> None:
        mass, first, second = moments
        prior = self._plan.rule.word_smoothing
        means = (first + prior * self._item_means[:, None]) / np.maximum(mass + prior, FLOOR)
        squares = np.maximum(second - means * (2 * first - means * mass), 0)
        variances = (squares + VARIANCE_PRIOR * self._pooled) / (mass + VARIANCE_PRIOR)
        self._means, self._variances = means.astype(np.float32), variances.astype(np.float32)
        mass = np.maximum(mass, FLOOR)
        self._p_w_given_z = (mass / mass.sum(axis=0)).astype(np.float32)


def fold_in_ratings(member: Member, rows: Sparse, workspace: Workspace) -> Array:
    """p(z|u) for new users' ratings of the member's items. A user with none gets p(z)."""
    standard = Scales.among(member.extras).for_users(rows).standardised(rows)
    p_z_given_d = np.full((len(rows), member.n_topics), 1 / member.n_topics, np.float32)
    shapes = _shapes(member.extras["means"][:], member.extras["variances"][:])

    def fold(part: _Part) -> None:
        for _ in range(_FOLDING_STEPS):
            part.renew(p_z_given_d, shapes, member.plan.rule)

    list(workspace.threads.map(fold, _parts(standard, member.n_topics)))
    p_z_given_d[rows.lengths() == 0] = member.p_z[:]
    return p_z_given_d


def _parts(standard: Sparse, n_topics: int) -> list[_Part]:
    # Each part yields sums for every item, which must not outweigh its ratings.
    size = max(_PART_FLOATS // n_topics, 2 * standard.n_columns)
    return [_Part(users, part) for users, part in standard.parts(size)]


def _shapes(means: Array, variances: Array) -> list[Array]:
    """log N(x) = peak + curvature * (x - mean)^2."""
    return [means, -0.5 / variances, -0.5 * np.log(np.float32(2 * math.pi) * variances)]


def _require_memory(counts: Counts, plan: Plan, workspace: Workspace) -> None:
    n_floats = plan.n_topics * (_ITEM_MATRICES * counts.n_words + 4 * counts.n_documents)
    workspace.require(
        _BYTES_PER_RATING * counts.rows.n_cells + 4 * n_floats,
        f"{counted(counts.rows.n_cells, 'rating')}, which --ratings keeps in memory,",
        "ask for fewer topics",
    )
