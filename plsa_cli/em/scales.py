"""Standardising ratings: (rating - the user's mean) / the user's standard deviation."""

import numpy as np

from plsa_cli.corpus.csr import CSR
from plsa_cli.model import Gaussians, Member, RatingScales, State
from plsa_cli.runtime.arrays import Array

# A mean, and a variance, is shrunk toward the overall one as if by this many more ratings.
MEAN_PRIOR, _VARIANCE_PRIOR = 3.0, 5.0
_ROUNDS = 5


def fit_scales(ratings: CSR) -> RatingScales:
    """Estimate the items' offsets and the users' means in turn, from users x items.

    A user's mean thus allows for which items were rated: rating only good items does not look lenient.
    """
    users, items, values = ratings.coo()
    values = values.astype(np.float64)
    mean, offsets = values.mean(), np.zeros(ratings.n_columns)
    for _ in range(_ROUNDS):
        rest = values - mean - _shrunk(users, values - mean - offsets[items], len(ratings))[users]
        offsets = _shrunk(items, rest, ratings.n_columns)
    overall = np.array([mean, np.sqrt(np.mean(rest**2)) or 1, values.min(), values.max()])
    return for_users(RatingScales(overall, offsets, np.zeros(0), np.zeros(0)), ratings)


def for_users(scales: RatingScales, ratings: CSR) -> RatingScales:
    """The scales for the same items, as rated by other users."""
    users, items, values = ratings.coo()
    mean, deviation = scales.overall[:2]
    values = values.astype(np.float64)
    means = mean + _shrunk(users, values - mean - scales.item_offsets[items], len(ratings))
    excess = _shrunk(users, (values - means[users]) ** 2 - deviation**2, len(ratings), _VARIANCE_PRIOR)
    return scales._replace(user_means=means, user_deviations=np.sqrt(deviation**2 + excess))


def standardised(ratings: CSR, scales: RatingScales) -> CSR:
    users, items, values = ratings.coo()
    standard = (values - scales.user_means[users]) / scales.user_deviations[users]
    return CSR.from_coo(users, items, standard, (len(ratings), ratings.n_columns))


def gaussians_of(fitted: Member | State) -> Gaussians:
    assert fitted.gaussians is not None, "this is a model of counts"
    return fitted.gaussians


def _shrunk(owners: Array, values: Array, n_owners: int, prior: float = MEAN_PRIOR) -> Array:
    """The mean of each owner's values, shrunk toward 0 as if it had `prior` more that are 0."""
    return np.bincount(owners, values, n_owners) / (np.bincount(owners, minlength=n_owners) + prior)
