"""What sets the topics of a --ratings model apart: not what their users rate, but how."""

from dataclasses import dataclass

import numpy as np

from plsa_cli.arrays import Array
from plsa_cli.model import Model
from plsa_cli.query.topics import top_rows

_ITEMS = 5
# The number of ratings at which an item's difference is trusted by half.
_HALF_TRUST = 30


@dataclass(frozen=True)
class Tastes:
    # Item ids, topics x a few: those that a topic rates furthest above, and below, the other topics.
    above: Array
    below: Array
    # Items x topics, in the points that the ratings were given in.
    differences: Array

    @classmethod
    def of(cls, model: Model) -> "Tastes":
        main, corpus = model.main, model.corpus
        means, deviation = main.extras["means"][:], main.extras["overall"][1]
        differences = (means - (means @ main.p_z[:])[:, None]) * deviation
        raters = corpus.frequencies[: corpus.n_words]
        trust = raters / (raters + _HALF_TRUST)
        return cls(top_rows(differences, _ITEMS, trust), top_rows(-differences, _ITEMS, trust), differences)

    def of_topic(self, z: int, words: Array) -> dict[str, list[tuple[int, float]]]:
        """An item is a place in `words`. One that differs by nothing, or the other way, is left out."""
        return {
            key: [
                (int(np.searchsorted(words, item)), difference)
                for item in items[z]
                if sign * (difference := round(float(self.differences[item, z]), 2)) > 0
            ]
            for key, items, sign in (("above", self.above, 1), ("below", self.below, -1))
        }
