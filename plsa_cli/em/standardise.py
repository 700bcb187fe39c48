"""Ratings on each user's own scale: less the user's mean, and over the user's deviation."""

from dataclasses import dataclass, fields

import numpy as np

from plsa_cli.arrays import Array, Rows
from plsa_cli.corpus.sparse import Sparse

# Ratings' worth of the overall value that a mean, and a variance, is shrunk toward.
MEAN_PRIOR, _VARIANCE_PRIOR = 3.0, 5.0
_ROUNDS = 5


@dataclass(frozen=True)
class Scales:
    """A user's mean allows for which items were rated, so that one who sees only the best is not lenient."""

    # Of all ratings: their mean, their deviation from their users' means, the lowest and the highest.
    overall: Rows
    item_offsets: Rows
    user_means: Rows
    user_deviations: Rows

    @classmethod
    def fitted(cls, ratings: Sparse) -> "Scales":
        users, items, values = ratings.cells()
        values = values.astype(np.float64)
        mean, offsets = values.mean(), np.zeros(ratings.n_columns)
        for _ in range(_ROUNDS):
            rest = values - mean - _shrunk(users, values - mean - offsets[items], len(ratings))[users]
            offsets = _shrunk(items, rest, ratings.n_columns)
        overall = np.array([mean, np.sqrt(np.mean(rest**2)) or 1, values.min(), values.max()])
        return cls(overall, offsets, np.zeros(0), np.zeros(0)).for_users(ratings)

    @classmethod
    def among(cls, arrays: dict[str, Rows]) -> "Scales":
        return cls(*(arrays[field.name] for field in fields(cls)))

    def for_users(self, ratings: Sparse) -> "Scales":
        """The same items, rated by other users."""
        users, items, values = ratings.cells()
        mean, deviation = self.overall[:2]
        values = values.astype(np.float64)
        means = mean + _shrunk(users, values - mean - self.item_offsets[items], len(ratings))
        excess = _shrunk(users, (values - means[users]) ** 2 - deviation**2, len(ratings), _VARIANCE_PRIOR)
        return Scales(self.overall, self.item_offsets, means, np.sqrt(deviation**2 + excess))

    def standardised(self, ratings: Sparse) -> Sparse:
        users, items, values = ratings.cells()
        standard = (values - self.user_means[users]) / self.user_deviations[users]
        return Sparse.of_cells(users, items, standard, (len(ratings), ratings.n_columns))

    def clipped(self, predictions: Array) -> Array:
        return np.clip(predictions, self.overall[2], self.overall[3])


def _shrunk(owners: Array, values: Array, n_owners: int, prior: float = MEAN_PRIOR) -> Array:
    """Each owner's mean value, with `prior` zeros among them."""
    return np.bincount(owners, values, n_owners) / (np.bincount(owners, minlength=n_owners) + prior)
