"""The baseline of a rating, which is the user's mean plus the item's offset, and the residuals from it.

An item's offset is how far above their own means its users rate it.
"""

from typing import NamedTuple

import numpy as np

from plsa_cli.corpus.csr import CSR
from plsa_cli.model.fit import RatingScales
from plsa_cli.runtime.arrays import Array


class Overall(NamedTuple):
    """The statistics of all the training ratings, which `RatingScales.overall` stores in this order."""

    mean: float
    # The standard deviation of the ratings from their users' means.
    deviation: float
    lowest: float
    highest: float

    @classmethod
    def of(cls, scales: RatingScales) -> "Overall":
        return cls(*scales.overall[:])


def baseline(scales: RatingScales, users: Array, items: Array) -> Array:
    """For each pair of users[i] and items[i], the user's mean plus the item's offset."""
    return scales.user_means[users] + scales.item_offsets[items]


def residuals(ratings: CSR, scales: RatingScales, users: Array) -> Array:
    """(rating - baseline) / overall deviation, for each non-zero of `ratings`, whose rows are `users`."""
    rows, items, values = ratings.coo()
    differences = values - baseline(scales, users[rows], items)
    return (differences / Overall.of(scales).deviation).astype(np.float32)
