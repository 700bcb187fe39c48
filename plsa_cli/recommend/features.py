"""The features of a pair of a user and an item that the blend's regression weighs, and their names.

The blend combines several scorers. Its inputs are their scores, and a regression on these features ranks a
user's items. A repeat is an item that the user already has, and may take again.

A model stores each weight under its feature's name, so a name must never get another meaning. The features
come in groups. Each group has a function for its names and, next to it, one for its values in the same order.
"""

from collections.abc import Sequence
from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np

from plsa_cli.recommend.interest import RISE, TRENDS
from plsa_cli.recommend.repeats import REPEAT_FEATURES
from plsa_cli.runtime.arrays import Array

# Added to an input, so that the logarithm of 0 is finite. It is heuristic, and stored weights depend on it.
_INPUT_OFFSET = 0.03

# The weights where nothing was learned, which are heuristic too. The inputs share the first evenly for an
# unseen item, and the second for a repeat. A feature that is not named here gets no weight.
_INPUTS_WEIGHT = 3
_INPUTS_WEIGHT_FOR_REPEATS = 1
# "own seasons" is how much of the item the user took, under a slow time decay. Only repeats have it, and the
# "constant", which starts them as unlikely.
_OTHER_WEIGHTS = {"rise": 1.0, "own seasons": 1.0, "constant": -4.0}


class PairFacts(NamedTuple):
    """What is known of some pairs of a user and an item. Every array has a row for each pair."""

    # Pairs x inputs: the scores that the blended scorers give the pair, on a common scale.
    inputs: Array
    # The logarithm of the item's degree, which is its weighted number of users.
    popularity: Array
    # Pairs x 2, the user's two traits: their activity, which is the logarithm of their number of items, and
    # their mainstream, which is the mean popularity of those items.
    traits: Array
    # Pairs x TRENDS: how the item's popularity is changing. None if the log's times are not used. One of them
    # is the "rise", which is above 0 if more of the item's users are recent than is usual.
    trends: Array | None = None
    # Pairs x REPEAT_FEATURES: how much of the item the user took, and when. None unless there are trends and
    # these pairs are repeats.
    repeats: Array | None = None

    def take(self, pairs: Array | slice) -> "PairFacts":
        return PairFacts(
            inputs=self.inputs[pairs],
            popularity=self.popularity[pairs],
            traits=self.traits[pairs],
            trends=None if self.trends is None else self.trends[pairs],
            repeats=None if self.repeats is None else self.repeats[pairs],
        )

    def features(self, user_means: Array) -> Array:
        """Pairs x features, in the order of `feature_names`. `user_means` centres activity and mainstream."""
        # Until the end a feature is a row, since numpy is quick along long rows.
        inputs = self.inputs.T
        traits = (self.traits - user_means).T
        softened = _softened(inputs)
        linear = [*softened, self.popularity]
        main = [*linear, *_curved_values(inputs, self.popularity)]
        if self.trends is None:
            others = _product_values(linear, main, traits, self.popularity)
        else:
            # With times, the weights are learned on the log's last few weeks. That is too little to learn the
            # products from: on later days they did worse than none.
            others = _trend_values(self.trends, softened, traits)
            if self.repeats is not None:
                others += _repeat_values(self.repeats, traits)
        return np.array([*main, *others], np.float32).T


def feature_names(inputs: Sequence[str], trends: bool = False, repeats: bool = False) -> list[str]:
    """The names of the columns of `PairFacts.features`, given those of the `inputs`.

    `trends` says whether the pairs have trends, and `repeats` whether they also have repeat features.
    """
    linear = [*inputs, "popularity"]
    main = [*linear, *_curved_names(inputs)]
    if not trends:
        others = _product_names(linear, main)
    else:
        others = _trend_names()
        if repeats:
            others += _repeat_names()
    return [*main, *others]


def even_weights(inputs: Sequence[str], trends: bool = False, repeats: bool = False) -> Array:
    """A weight for each of `feature_names` where nothing was learned: all inputs count the same."""
    total = _INPUTS_WEIGHT_FOR_REPEATS if repeats else _INPUTS_WEIGHT
    weights = dict.fromkeys(inputs, total / len(inputs)) | _OTHER_WEIGHTS
    return np.array([weights.get(name, 0.0) for name in feature_names(inputs, trends, repeats)])


def _softened(inputs: Array) -> Array:
    """asinh(2 x), which is linear near 0 and logarithmic beyond about 1/2. The factor 2 is heuristic.

    It is written out because numpy does not vectorise its own asinh.
    """
    return np.log(2 * inputs + np.sqrt(4 * inputs**2 + 1))


def _curved_names(inputs: Sequence[str]) -> list[str]:
    return [*(f"log {name}" for name in inputs), "popularity^2"]


def _curved_values(inputs: Array, popularity: Array) -> list[Array]:
    """A second function of each input and of popularity, so that the regression can fit a curve to each."""
    return [*np.log(np.maximum(inputs, 0) + _INPUT_OFFSET), popularity**2]


def _product_names(linear: list[str], main: list[str]) -> list[str]:
    return [
        *(f"{feature} * {trait}" for trait in ("activity", "mainstream") for feature in main),
        *(f"{linear[i]} * {linear[j]}" for i, j in _crossed(len(linear))),
        "rarity",
        *(f"rarity * {feature}" for feature in linear),
    ]


def _product_values(linear: list[Array], main: list[Array], traits: Array, popularity: Array) -> list[Array]:
    """Products by which an input's weight can depend on the user, the other inputs and the item's rarity."""
    rarity = 1 / (1 + np.exp(popularity))
    return [
        *(feature * trait for trait in np.ascontiguousarray(traits) for feature in main),
        *(linear[i] * linear[j] for i, j in _crossed(len(linear))),
        rarity,
        *(rarity * feature for feature in linear),
    ]


def _crossed(n_linear: int) -> list[tuple[int, int]]:
    """Each two linear features, and each with itself. The last, popularity, already has its square."""
    return list(combinations_with_replacement(range(n_linear), 2))[:-1]


def _trend_names() -> list[str]:
    return [*TRENDS, "rise * activity", "rise * inputs"]


def _trend_values(trends: Array, softened_inputs: Array, traits: Array) -> list[Array]:
    rise = trends[:, RISE]
    activity, _ = traits
    return [*trends.T, rise * activity, rise * softened_inputs.mean(axis=0)]


def _repeat_names() -> list[str]:
    return [*REPEAT_FEATURES, "activity", "mainstream", "constant"]


def _repeat_values(repeats: Array, traits: Array) -> list[Array]:
    activity, mainstream = traits
    return [*repeats.T, activity, mainstream, np.ones_like(activity)]
