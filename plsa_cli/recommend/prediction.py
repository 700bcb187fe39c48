"""A rating for any pair of names, known to the model or not."""

from dataclasses import dataclass

import numpy as np

from plsa_cli.arrays import Array, blocks
from plsa_cli.em.standardise import Scales
from plsa_cli.errors import counted, notes
from plsa_cli.model import Model
from plsa_cli.recommend.audience import Audience
from plsa_cli.recommend.ratings import Predictor
from plsa_cli.threads import Threads


@dataclass
class Unknowns:
    """How many pairs lacked a known user, a known item, or either."""

    users: int = 0
    items: int = 0
    pairs: int = 0

    def report(self, path: str) -> None:
        if self.pairs:
            notes.warning(
                f"{path}: {counted(self.pairs, 'pair')} got a mean: "
                f"{self.users:,} with an unknown user, {self.items:,} with an unknown item"
            )


def predicted(model: Model, users: Array, items: Array, threads: Threads, unknown: Unknowns) -> Array:
    """-1 is an unknown user or item. Such a pair gets the mean of the known one, or of all ratings."""
    users = np.where(users < model.corpus.n_documents, users, -1)
    items = np.where(items < model.corpus.n_words, items, -1)
    scales = Scales.among(model.main.extras)
    means = np.where(users >= 0, scales.user_means[np.maximum(users, 0)], scales.overall[0])
    ratings = scales.clipped(means + np.where(items >= 0, scales.item_offsets[np.maximum(items, 0)], 0))
    known = np.flatnonzero((users >= 0) & (items >= 0))
    unknown.users += int((users < 0).sum())
    unknown.items += int((items < 0).sum())
    unknown.pairs += len(users) - len(known)
    known = known[np.argsort(users[known], kind="stable")]
    predictor, audience = Predictor(model.corpus.frequencies, model.scoring), Audience.of(model)

    def fill(block: slice) -> None:
        pairs = known[block]
        ratings[pairs] = predictor.predict(audience, users[pairs], items[pairs])

    list(threads.map(fill, blocks(len(known), size=1 << 13)))
    return ratings
