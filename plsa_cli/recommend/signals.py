"""A model's signals by name. What `--auto` did not store is computed here, with the usual settings."""

from functools import cached_property

import numpy as np

from plsa_cli.arrays import Array
from plsa_cli.corpus.sparse import Sparse
from plsa_cli.model import Model
from plsa_cli.recommend.audience import Audience, Signal
from plsa_cli.recommend.blend import Blend
from plsa_cli.recommend.ratings import Predictor
from plsa_cli.recommend.tables import Table
from plsa_cli.recommend.topics import Topics
from plsa_cli.workspace import Workspace

# The other two cost more for each user the more users there are.
BLENDED = "topics", "covisitation", "items"


def default_signal(model: Model) -> str:
    return "blend" if model.scoring.keys() & {"blend", "terms"} else "topics"


class Popularity:
    """The share of the users who took the item."""

    def __init__(self, model: Model) -> None:
        self._corpus = model.corpus

    def scores(self, audience: Audience, users: Array) -> Array:
        shares = self._corpus.frequencies[: audience.n_items] / len(self._corpus.documents)
        return np.tile(shares.astype(np.float32), (len(users), 1))

    def shares(self, audience: Audience, user: Array, items: Array) -> Array:
        return np.zeros((audience.taken(user).n_cells, len(items)))


class Signals:
    """Each is made when first asked for, which must not be on a thread of the workspace's pool."""

    def __init__(self, model: Model, workspace: Workspace) -> None:
        self._model, self._workspace = model, workspace

    def named(self, name: str) -> Signal:
        model, scoring = self._model, self._model.scoring
        match name:
            case "topics" | "blend" if model.settings.ratings:
                return Predictor(model.corpus.frequencies, scoring if name == "blend" else {})
            case "topics":
                return Topics(scoring.get("member_weights", [1] * len(model.members)))
            case "blend":
                learned = scoring.get("blend", {"signals": BLENDED})
                signals = [self.named(part) for part in learned["signals"]]
                return Blend(signals, model.corpus.frequencies, learned if "weights" in learned else None)
            case "covisitation":
                return Table(self._covisitation)
            case "items":
                return Table(self._regression)
            case "popularity":
                return Popularity(model)
        from plsa_cli.recommend.voting import Votes, cluster_mates, nearest_users

        return Votes(model, (cluster_mates if name == "minhash" else nearest_users)(model, self._workspace))

    @cached_property
    def _covisitation(self) -> Sparse:
        if "covisitation" in self._model.scoring:
            return self._model.scoring["covisitation"]
        from plsa_cli.recommend.covisitation import Covisitation
        from plsa_cli.recommend.interactions import taken_in

        log = taken_in(self._model.corpus, self._workspace, has_ratings=self._model.settings.ratings)
        return Covisitation().table(log, self._workspace)

    @cached_property
    def _regression(self) -> Sparse:
        if "items" in self._model.scoring:
            return self._model.scoring["items"]
        from plsa_cli.recommend.interactions import taken_in
        from plsa_cli.recommend.regression import Regression

        log = taken_in(self._model.corpus, self._workspace, has_ratings=self._model.settings.ratings)
        return Regression().table(log, self._model.main, lambda: self._covisitation, self._workspace)
