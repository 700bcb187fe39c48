"""What sets the topics of a --ratings model apart: not what their users rate, but how."""

from dataclasses import dataclass

import numpy as np

from plsa_cli.arrays import Array
from plsa_cli.model import Model
from plsa_cli.query.topics import top_rows
from plsa_cli.report.packing import significant

_ITEMS, _LEAST_DIFFERENCE = 6, 0.005
# The number of ratings at which an item's difference is trusted by half.
_HALF_TRUST = 30


@dataclass(frozen=True)
class Tastes:
    # For each topic, the items that it rates furthest above, and below, the mean over the topics.
    above: list[Array]
    below: list[Array]
    # Items x topics, in the points that the ratings were given in.
    differences: Array
    # Topics x topics: 1 where two differ from the mean in the same way, and 0 where in opposite ways.
    agreements: Array

    @classmethod
    def of(cls, model: Model) -> "Tastes":
        main, corpus = model.main, model.corpus
        means, deviation = main.extras["means"][:], main.extras["overall"][1]
        differences = (means - (means @ main.p_z[:])[:, None]) * deviation
        raters = corpus.frequencies[: corpus.n_words]
        trust = raters / (raters + _HALF_TRUST)
        trusted = differences * trust[:, None]
        directions = trusted / np.maximum(np.linalg.norm(trusted, axis=0), _LEAST_DIFFERENCE)
        above, below = _furthest(differences, trust), _furthest(-differences, trust)
        return cls(above, below, differences, (1 + directions.T @ directions) / 2)

    def of_topic(self, z: int, words: Array) -> dict[str, list[tuple[int, float]]]:
        """Items, as places in `words`, with their differences."""
        return {
            key: list(
                zip(np.searchsorted(words, ids).tolist(), significant(self.differences[ids, z]), strict=True)
            )
            for key, ids in (("above", self.above[z]), ("below", self.below[z]))
        }


def _furthest(differences: Array, trust: Array) -> list[Array]:
    found = []
    for ids, column in zip(top_rows(differences, _ITEMS, trust), differences.T, strict=True):
        ids = ids[column[ids] >= _LEAST_DIFFERENCE]
        found.append(ids[np.argsort(-column[ids], kind="stable")])
    return found
