"""What the numbers in a corpus mean: weights that add up, or ratings. The two classes share an interface."""

from typing import Any

import numpy as np

from plsa_cli.corpus.csr import CSR
from plsa_cli.errors import PlsaError
from plsa_cli.runtime.arrays import Array

WEIGHTINGS: dict[str, Any] = {"raw": np.asarray, "log": np.log1p, "root": np.sqrt, "binary": np.sign}
# Values are held as float32, with room left for their sums.
SMALLEST_WEIGHT, LARGEST_WEIGHT = 1e-35, 1e35
# A sum this small beside its terms is what rounding left of purchases that were all returned.
CANCELLED = 1e-6


def token_size(rows: CSR) -> float:
    """The weight of one occurrence: the lower quartile of the weights, which for counts is usually 1."""
    weights = rows.data[:: max(1, len(rows.data) // 100_000)]
    return float(np.quantile(weights[weights > 0], 0.25, method="lower")) if weights.any() else 1.0


class Weights:
    """Counts, quantities or other weights. A pair of weight zero counts as seen, but is not fitted."""

    # Whether every row of the input must state a value, which makes the input a log.
    are_explicit = False
    # What a corpus of them is called, if not by its kind.
    name = ""

    def combined(self, groups: Array, values: Array) -> Array:
        """One value for each group of repeats, given each value's group from 0: their sum."""
        sums = np.bincount(groups, values)
        if (largest := sums.max(initial=0)) > 100 * LARGEST_WEIGHT:
            cause = f"the repeats of one word add up to {largest:g}, which is too large"
            raise PlsaError(f"{cause}; scale the weights")
        if values.min(initial=0) < 0:
            sums[sums < CANCELLED * np.bincount(groups, np.abs(values))] = 0
        return sums.astype(np.float32)

    def weighted(self, values: Array, weighting: str) -> Array:
        """What combined values become before they are fitted."""
        return WEIGHTINGS[weighting](np.maximum(values, 0))

    def is_observed(self, values: Array) -> Array:
        """A mask of the values that a model can learn from."""
        return values > 0

    def is_positive(self, rows: CSR) -> Array:
        """A mask of the non-zeros of `rows` that show that the user likes the item."""
        return rows.part(0, len(rows)).data[:] > 0


class Ratings(Weights):
    """Explicit ratings. Any sign is allowed, zero is a rating, and of repeats the later one stands."""

    are_explicit, name = True, "ratings"

    def combined(self, groups: Array, values: Array) -> Array:
        last = np.zeros(groups.max(initial=-1) + 1, np.intp)
        np.maximum.at(last, groups, np.arange(len(values)))
        return values[last]

    def weighted(self, values: Array, weighting: str) -> Array:
        return values

    def is_observed(self, values: Array) -> Array:
        return np.ones(len(values), bool)

    def is_positive(self, rows: CSR) -> Array:
        users, _, values = rows.coo()
        return values >= (rows.row_sums() / np.maximum(rows.lengths(), 1)).astype(np.float32)[users]


WEIGHTS, RATINGS = Weights(), Ratings()
