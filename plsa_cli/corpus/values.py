"""What the numbers in a corpus mean: weights that add up, or ratings.

The two classes hold no numbers. They are rules with one interface, whose only instances are WEIGHTS and
RATINGS. Repeats are the values of one pair: a document and a word or, in a log of events, a user and an item.
"""

from collections.abc import Callable

import numpy as np

from plsa_cli.corpus.csr import CSR
from plsa_cli.errors import PlsaError
from plsa_cli.runtime.arrays import Array

# The functions that may be applied to each weight before it is fitted, by the names that --weights takes.
WEIGHTINGS: dict[str, Callable[[Array], Array]] = {
    "raw": np.asarray,
    "log": np.log1p,
    "root": np.sqrt,
    "binary": np.sign,
}

# Values are held as float32, which reaches from about 1e-38 to 3e38. These limits leave room for arithmetic.
SMALLEST_WEIGHT = 1e-35
LARGEST_WEIGHT = 1e35
_LARGEST_SUM = 100 * LARGEST_WEIGHT
# A sum under this share of its terms' absolute values is what rounding left of purchases that were returned.
CANCELLED = 1e-6

# A token is one occurrence of a word. Its weight is taken to be this quantile of the weights, since most
# words occur once in a document.
_TOKEN_QUANTILE = 0.25
# It is found on an even sample of about this many.
_SAMPLED_WEIGHTS = 100_000


def token_size(rows: CSR) -> float:
    """The weight of one occurrence: the lower quartile of the weights, which for counts is usually 1."""
    stride = max(1, len(rows.data) // _SAMPLED_WEIGHTS)
    weights = rows.data[::stride]
    if not weights.any():
        return 1.0
    return float(np.quantile(weights[weights > 0], _TOKEN_QUANTILE, method="lower"))


class Weights:
    """Counts, quantities or other weights. An item of weight zero is not fitted, yet counts as seen."""

    # Whether every row of the input must state a value, which makes the input a log.
    are_explicit = False

    def combined(self, groups: Array, values: Array) -> Array:
        """One value for each group of repeats: their sum. `groups` has each value's group, from 0.

        A negative value is a returned purchase. A sum that returns have cancelled, or made negative, is 0.
        """
        sums = np.bincount(groups, values)
        largest = sums.max(initial=0)
        if largest > _LARGEST_SUM:
            cause = f"the repeats of one word add up to {largest:g}, which is too large"
            raise PlsaError(f"{cause}; scale the weights")
        has_returns = values.min(initial=0) < 0
        if has_returns:
            sums[sums < CANCELLED * np.bincount(groups, np.abs(values))] = 0
        return sums.astype(np.float32)

    def weighted(self, values: Array, weighting: str) -> Array:
        """What combined values become before they are fitted. A negative one counts as 0."""
        return WEIGHTINGS[weighting](np.maximum(values, 0))

    def is_observed(self, values: Array) -> Array:
        """A mask of the values that a model can learn from."""
        return values > 0

    def is_positive(self, rows: CSR) -> Array:
        """A mask of the non-zeros of `rows` that show that the user likes the item."""
        return rows.trimmed().data[:] > 0


class RatingValues(Weights):
    """Explicit ratings. Any sign is allowed, zero is a rating, and no weighting applies."""

    are_explicit = True

    def combined(self, groups: Array, values: Array) -> Array:
        """Of each group of repeats, the rating that was read last."""
        last_of_group = np.zeros(groups.max(initial=-1) + 1, np.intp)
        np.maximum.at(last_of_group, groups, np.arange(len(values)))
        return values[last_of_group]

    def weighted(self, values: Array, weighting: str) -> Array:
        return values

    def is_observed(self, values: Array) -> Array:
        return np.ones(len(values), bool)

    def is_positive(self, rows: CSR) -> Array:
        """A mask of the ratings that are at least their user's mean."""
        users, _, ratings = rows.coo()
        user_means = rows.row_sums() / np.maximum(rows.lengths(), 1)
        return ratings >= user_means.astype(np.float32)[users]


WEIGHTS = Weights()
RATINGS = RatingValues()
