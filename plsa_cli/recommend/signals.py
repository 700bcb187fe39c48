"""A model's signals by name. What `--auto` did not store is computed here, with the usual settings."""

import numpy as np

from plsa_cli.arrays import Array
from plsa_cli.corpus.sparse import Sparse
from plsa_cli.model import Model
from plsa_cli.recommend.audience import Audience, Signal
from plsa_cli.recommend.blend import BLENDED, Blend, Ingredients
from plsa_cli.recommend.ratings import Predictor
from plsa_cli.recommend.tables import Table
from plsa_cli.recommend.topics import Topics
from plsa_cli.recommend.voting import Votes, cluster_mates, nearest_users, overlapping_users
from plsa_cli.workspace import Workspace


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
        self._tables: dict[str, Sparse] = {}

    def named(self, name: str) -> Signal:
        model, scoring = self._model, self._model.scoring
        match name:
            case "topics" | "blend" if model.settings.ratings:
                return Predictor(model.corpus.frequencies, scoring if name == "blend" else {})
            case "topics":
                return Topics(scoring.get("member_weights", [1] * len(model.members)))
            case "blend":
                learned = scoring.get("blend", {"signals": BLENDED})
                ingredients = Ingredients.of(learned["signals"], self.named, self._table)
                return Blend(ingredients, model.corpus.frequencies, learned if "weights" in learned else None)
            case "covisitation" | "items":
                return Table(self._table(name))
            case "popularity":
                return Popularity(model)
            case "overlap":
                return Votes(
                    Audience.of(model), overlapping_users(model.corpus.counts, model.corpus.frequencies)
                )
        return Votes(
            Audience.of(model),
            (cluster_mates if name == "minhash" else nearest_users)(model, self._workspace),
        )

    def _table(self, name: str) -> Sparse:
        if name not in self._tables:
            self._tables[name] = (
                self._model.scoring[name] if name in self._model.scoring else self._made(name)
            )
        return self._tables[name]

    def _made(self, name: str) -> Sparse:
        from plsa_cli.recommend.covisitation import Covisitation
        from plsa_cli.recommend.interactions import taken_in

        model, workspace = self._model, self._workspace
        log = taken_in(model.corpus, workspace, has_ratings=model.settings.ratings)
        if name == "covisitation":
            return Covisitation().table(log, workspace)
        from plsa_cli.recommend.regression import Regression

        return Regression().table(log, model.main, lambda: self._table("covisitation"), workspace)
