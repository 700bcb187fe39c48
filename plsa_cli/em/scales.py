"""Standardising ratings: (rating - the user's mean) / the user's standard deviation.

Those means and deviations are the scales. A fitted model keeps them with its Gaussians: see `gaussians_of`.
"""

import numpy as np

from plsa_cli.corpus.csr import CSR
from plsa_cli.model.fit import Gaussians, Member, RatingScales, State
from plsa_cli.runtime.arrays import Array

# A mean of few ratings is noisy, so it is shrunk toward the overall one as if by this many more ratings.
MEAN_PRIOR = 3.0
# The same for a user's variance. Neither number is derived.
_VARIANCE_PRIOR = 5.0
# The users' offsets and the items' depend on each other, so they are estimated in turn this many times.
_ROUNDS = 5


def fit_scales(ratings: CSR) -> RatingScales:
    """Fit rating = overall mean + the user's offset + the item's offset to `ratings`, users x items.

    A user's mean thus allows for which items were rated: rating only good items does not look lenient.
    """
    users, items, values = ratings.coo()
    values = values.astype(np.float64)
    mean = values.mean()
    item_offsets = np.zeros(ratings.n_columns)
    for _ in range(_ROUNDS):
        user_offsets = _shrunk_means(users, values - mean - item_offsets[items], len(ratings), MEAN_PRIOR)
        above_user_mean = values - mean - user_offsets[users]
        item_offsets = _shrunk_means(items, above_user_mean, ratings.n_columns, MEAN_PRIOR)
    # Ratings that are all alike have no deviation to divide by.
    deviation = np.sqrt(np.mean(above_user_mean**2)) or 1
    # The users' own scales are left empty here, and `for_users` fills them in.
    without_users = RatingScales(
        overall=np.array([mean, deviation, values.min(), values.max()]),
        item_offsets=item_offsets,
        user_means=np.zeros(0),
        user_deviations=np.zeros(0),
    )
    return for_users(without_users, ratings)


def for_users(scales: RatingScales, ratings: CSR) -> RatingScales:
    """`scales` with the means and deviations of the users of `ratings`, who rate the same items."""
    users, items, values = ratings.coo()
    values = values.astype(np.float64)
    n_users = len(ratings)
    mean, deviation, _lowest, _highest = scales.overall[:]
    user_means = mean + _shrunk_means(users, values - mean - scales.item_offsets[items], n_users, MEAN_PRIOR)
    variance = deviation**2
    excess_squares = (values - user_means[users]) ** 2 - variance
    user_variances = variance + _shrunk_means(users, excess_squares, n_users, _VARIANCE_PRIOR)
    return scales._replace(user_means=user_means, user_deviations=np.sqrt(user_variances))


def standardised(ratings: CSR, scales: RatingScales) -> CSR:
    """`ratings`, users x items, in each user's standard deviations from that user's mean."""
    users, items, values = ratings.coo()
    standard = (values - scales.user_means[users]) / scales.user_deviations[users]
    return CSR.from_coo(users, items, standard, (len(ratings), ratings.n_columns))


def gaussians_of(fitted: Member | State) -> Gaussians:
    """Of a fit that is known to be to ratings: each item's Gaussians, with the `scales` that they are on."""
    assert fitted.gaussians is not None, "this is a model of counts"
    return fitted.gaussians


def _shrunk_means(groups: Array, values: Array, n_groups: int, prior: float) -> Array:
    """The mean of the `values` in each group, shrunk toward 0 as if it had `prior` more that are 0."""
    return np.bincount(groups, values, n_groups) / (np.bincount(groups, minlength=n_groups) + prior)
