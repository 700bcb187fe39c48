"""What a pair's summed weight becomes before it is fitted."""

from collections.abc import Callable

import numpy as np

from plsa_cli.arrays import Array

WEIGHTINGS: dict[str, Callable[[Array], Array]] = {
    "raw": lambda weights: weights,
    "log": np.log1p,
    "root": np.sqrt,
    "binary": np.sign,
}
