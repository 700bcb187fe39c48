"""Whom a command asks recommendations for."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import groupby

import numpy as np

from plsa_cli.arrays import Array, blocks
from plsa_cli.corpus.sparse import Sparse
from plsa_cli.corpus.strings import Strings, plain
from plsa_cli.errors import NAMES_LISTED, PlsaError, counted, listed, notes
from plsa_cli.model import Model
from plsa_cli.query.lookup import unknown_name
from plsa_cli.readers.options import ReadOptions
from plsa_cli.recommend.audience import Audience
from plsa_cli.workspace import Workspace


@dataclass(frozen=True)
class Request:
    """Some `users` of an audience, and the names of all of it."""

    audience: Audience
    names: Strings
    users: Array

    @classmethod
    def of_all(cls, audience: Audience, names: Strings) -> "Request":
        return cls(audience, names, np.arange(len(names)))

    def pieces(self) -> list["Request"]:
        return [replace(self, users=self.users[part]) for part in blocks(len(self.users), size=1 << 12)]


def from_history(model: Model, path: str, options: ReadOptions, workspace: Workspace) -> Request:
    """Every user of the log at `path`."""
    from plsa_cli.readers.load import load_like
    from plsa_cli.recommend.history import folded_audience

    events = load_like(path, options, model.corpus, workspace, ratings=model.settings.ratings)
    request = Request.of_all(folded_audience(model, events, workspace), events.documents)
    cold = [user for piece in request.pieces() for user in piece.users[piece.audience.is_cold(piece.users)]]
    if cold:
        corpus, names = model.corpus, events.documents.take(cold[:NAMES_LISTED])
        notes.warning(
            f"{path}: the popular {corpus.word_noun}s go to {counted(len(cold), corpus.document_noun)} "
            f"with none that the model knows: {listed(names, len(cold))}"
        )
    return request


def everybody(model: Model, history: Request | None) -> list[Request]:
    """The trained users, and after them those who have a history."""
    trained = Request.of_all(Audience.of(model), model.corpus.documents)
    if history is None or history.audience.trained_ids is None:
        return [trained]
    return [replace(trained, users=np.setdiff1d(trained.users, history.audience.trained_ids[:])), history]


def by_name(model: Model, history: Request | None, names: Sequence[str], fallback: bool) -> list[Request]:
    """In the order of `names`. With `fallback`, an unknown name is a user who has seen nothing."""
    sources = [*([history] if history else []), *everybody(model, None), strangers(model, names)]
    ids = np.array([*(source.names.find(names) for source in sources[:-1]), sources[-1].users])
    origins = (ids >= 0).argmax(axis=0).tolist()
    unknown = [name for name, origin in zip(names, origins, strict=True) if origin == len(sources) - 1]
    noun, popular = model.corpus.document_noun, f"the popular {model.corpus.word_noun}s"
    if unknown and not fallback:
        error = unknown_name(model.corpus.documents, unknown[0], noun)
        raise PlsaError(f"{error} (--fallback gives an unknown {noun} {popular})")
    if unknown:
        notes.info(f"{popular} go to {counted(len(unknown), f'unknown {noun}')}: {listed(unknown)}")
    runs = groupby(range(len(names)), origins.__getitem__)
    return [replace(sources[origin], users=ids[origin, list(places)]) for origin, places in runs]


def strangers(model: Model, names: Sequence[str]) -> Request:
    nothing = np.zeros(0, np.int32)
    rows = Sparse.of_cells(nothing, nothing, nothing, (len(names), model.corpus.counts.n_words))
    shown = (plain(name).encode(errors="replace").decode() for name in names)
    return Request.of_all(replace(Audience.of(model), rows=rows), Strings.of(shown))
