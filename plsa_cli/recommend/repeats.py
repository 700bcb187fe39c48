"""Repeat features: what a user's past visits to an item say about whether they will take it again.

Time is measured in horizons. A horizon is the length of the period that the blend, the regression that weighs
these features, learned to predict. A visit is one occasion on which the user took the item.
"""

import numpy as np

from plsa_cli.recommend.weighted_events import WeightedEvents
from plsa_cli.runtime.arrays import Array

# A model stores the features' weights under these names. The "own" ones are how much of the item the user
# took, "wait" is the time since the last visit, and "due" compares that with the usual gap between visits.
REPEAT_FEATURES = [
    "own weeks",
    "own months",
    "own seasons",
    "own total",
    "wait",
    "wait^2",
    "repeated",
    "due",
    "due^2",
]

# The constants of the features are heuristic. Stored weights were learned with them, so they must stay.
# The half-lives of four sums of how much of the item the user took. 0 means no decay.
_HALF_LIVES = {"own weeks": 1 / 2, "own months": 3 / 2, "own seasons": 4, "own total": 0}
# Added to an amount, to a wait and to a gap between visits, so that a logarithm stays finite at 0.
_AMOUNT_OFFSET = 0.02
_WAIT_OFFSET = 0.05
_GAP_OFFSET = 0.15
# A visit that is older than this, or has no time, counts as this old.
_OLDEST_AGE = 100
# Whether an item is due is judged at the middle of the horizon that is predicted.
_MID_HORIZON = 0.5


def repeat_features(log: WeightedEvents, users: Array, horizon: float) -> Array:
    """Pairs x REPEAT_FEATURES, with a row for each item that each of `users` has seen, in order of user."""
    timeline = log.timeline(users)
    log_amounts = {
        name: np.log(log.amounts(timeline, half_life * horizon) + _AMOUNT_OFFSET)
        for name, half_life in _HALF_LIVES.items()
    }
    first_age = np.fmin(timeline.age_of_first() / horizon, _OLDEST_AGE)
    last_age = np.fmin(timeline.age_of_last() / horizon, _OLDEST_AGE)
    wait = np.log(last_age + _WAIT_OFFSET)

    n_gaps = timeline.n_visits() - 1
    is_repeated = n_gaps > 0
    usual_gap = (first_age - last_age) / np.maximum(n_gaps, 1)
    # How far the wait is beyond the usual gap between two visits. An item that was taken once has no gap.
    due = np.where(is_repeated, np.log((last_age + _MID_HORIZON) / (usual_gap + _GAP_OFFSET)), 0)

    columns = {
        **log_amounts,
        "wait": wait,
        "wait^2": wait**2,
        "repeated": is_repeated,
        "due": due,
        "due^2": due**2,
    }
    return np.column_stack([columns[name] for name in REPEAT_FEATURES]).astype(np.float32)
