"""The users that items are ranked for: trained ones, those of a newer log, baskets, and strangers."""

from collections.abc import Callable, Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np

from plsa_cli.corpus.corpus import Corpus
from plsa_cli.corpus.csr import CSR
from plsa_cli.corpus.strings import Strings
from plsa_cli.corpus.values import WEIGHTS, Weights
from plsa_cli.errors import NAMES_LISTED, UnknownNameError, counted, listed, logger, plain
from plsa_cli.model import Member, Model
from plsa_cli.query.lookup import unknown_name
from plsa_cli.runtime.arrays import Array, blocks
from plsa_cli.runtime.workspace import Workspace

# Takes members and new users x their items, and returns the members with those users in place of their own.
FoldIn = Callable[[list[Member], CSR, Workspace], list[Member]]


class UserBatch(NamedTuple):
    """Users and what they have seen, `rows`. In `members`, p(z|d) has a row for each of these users.

    Only the first `n_items` items can be recommended.
    """

    rows: CSR
    n_items: int
    members: list[Member]
    values: Weights = WEIGHTS
    # Each user's id in the model, or -1. None if these are the model's own users.
    trained_ids: Array | None = None

    @classmethod
    def of(cls, model: Model) -> "UserBatch":
        return cls(model.corpus.counts.rows, model.corpus.n_words, model.members, model.corpus.values)

    def seen(self, users: Array) -> CSR:
        """`users` x the items that can be recommended, with the weights or ratings."""
        return self.rows.take(users).first_columns(self.n_items)

    def positives(self, users: Array) -> CSR:
        """As `seen`, with a 1 for each item that the user likes, and nothing for the others."""
        rows = self.seen(users)
        return rows.where(self.values.is_positive(rows)).binary()

    def is_cold(self, users: Array) -> Array:
        """A mask of the `users` who have no positive to go by."""
        return self.positives(users).lengths() == 0

    def model_ids(self, users: Array) -> Array:
        return users if self.trained_ids is None else self.trained_ids[users]


class Selection(NamedTuple):
    """Some `users` of a batch, and the names of the whole batch."""

    batch: UserBatch
    names: Strings
    users: Array

    @classmethod
    def of_all(cls, batch: UserBatch, names: Strings) -> "Selection":
        return cls(batch, names, np.arange(len(names)))

    def parts(self) -> list["Selection"]:
        return [self._replace(users=self.users[part]) for part in blocks(len(self.users), size=1 << 12)]


def from_history(model: Model, events: Corpus, fold_in: FoldIn, workspace: Workspace) -> Selection:
    """The users of a newer log, folded in. A user whom the model knows also keeps their trained items."""
    from plsa_cli.corpus.inverted import stacked
    from plsa_cli.corpus.vocabulary import in_vocabulary_of, match_names

    corpus = model.corpus
    ids = match_names(events.documents, corpus.documents)
    if not len(ids):
        return Selection.of_all(UserBatch.of(model)._replace(trained_ids=ids), events.documents)
    newer = in_vocabulary_of(events, corpus, corpus.counts.n_words, workspace)
    parts = (_with_trained(corpus, ids[b], newer.part(b.start, b.stop)) for b in blocks(len(ids), size=4096))
    rows, n_items = stacked(parts, newer.n_columns, workspace), corpus.n_words
    modelled = stacked((part.first_columns(n_items) for _, part in rows.parts()), n_items, workspace)
    members = fold_in(model.members, modelled, workspace)
    selection = Selection.of_all(UserBatch(rows, n_items, members, corpus.values, ids), events.documents)
    if cold := [user for batch, _, users in selection.parts() for user in users[batch.is_cold(users)]]:
        who = f"{counted(len(cold), corpus.document_noun)} of --history with none that the model knows"
        names = listed(events.documents.take(cold[:NAMES_LISTED]), len(cold))
        logger.warning(f"the popular {corpus.word_noun}s go to {who}: {names}")
    return selection


def from_basket(model: Model, items: Sequence[str], fold_in: FoldIn, workspace: Workspace) -> Selection:
    """One anonymous user, who has one of each of `items`. A warning names those that the model lacks."""
    corpus, ids = model.corpus, model.corpus.words.find(items)
    if unknown := [item for item, found in zip(items, ids, strict=True) if found < 0]:
        logger.warning(f"--basket: the model does not know {listed(unknown)}")
    ids, counts = np.unique(ids[ids >= 0], return_counts=True)
    weights = corpus.values.weighted(counts.astype(np.float32), corpus.reading.weights or "raw")
    row = CSR.from_coo(0 * ids, ids, weights, (1, corpus.counts.n_words))
    members = fold_in(model.members, row.first_columns(corpus.n_words), workspace)
    batch = UserBatch(row, corpus.n_words, members, corpus.values, np.array([-1]))
    return Selection.of_all(batch, Strings.of([""]))


def everybody(model: Model, history: Selection | None) -> list[Selection]:
    """The trained users who have no newer events, and after them the users of `history`."""
    trained = Selection.of_all(UserBatch.of(model), model.corpus.documents)
    if history is None:
        return [trained]
    unchanged = np.setdiff1d(trained.users, history.batch.model_ids(history.users))
    return [trained._replace(users=unchanged), history]


def by_name(model: Model, history: Selection | None, names: Sequence[str], fallback: bool) -> list[Selection]:
    """The users `names`, in that order. With `fallback`, an unknown name is a user who has seen nothing."""
    trained = Selection(UserBatch.of(model), model.corpus.documents, np.zeros(0, int))
    sources = [*([history] if history else []), trained, strangers(model, names)]
    ids = np.array([*(source.names.find(names) for source in sources[:-1]), sources[-1].users])
    origins = (ids >= 0).argmax(axis=0).tolist()
    unknown = [name for name, origin in zip(names, origins, strict=True) if origin == len(sources) - 1]
    noun, popular = model.corpus.document_noun, f"the popular {model.corpus.word_noun}s"
    if unknown and not fallback:
        error = unknown_name(model.corpus.documents, unknown[0], noun)
        raise UnknownNameError(f"{error} (--fallback gives an unknown {noun} {popular})")
    if unknown:
        logger.info(f"{popular} go to {counted(len(unknown), f'unknown {noun}')}: {listed(unknown)}")
    runs = groupby(range(len(names)), origins.__getitem__)
    return [sources[origin]._replace(users=ids[origin, list(places)]) for origin, places in runs]


def strangers(model: Model, names: Sequence[str]) -> Selection:
    """Users who have seen nothing."""
    nothing = np.zeros(0, np.int32)
    rows = CSR.from_coo(nothing, nothing, nothing, (len(names), model.corpus.counts.n_words))
    shown = (plain(name).encode(errors="replace").decode() for name in names)
    return Selection.of_all(UserBatch.of(model)._replace(rows=rows), Strings.of(shown))


def _with_trained(corpus: Corpus, ids: Array, newer: CSR) -> CSR:
    """`newer`, with each row merged into the row of `corpus` that `ids` names for it, if any."""
    known, width = np.flatnonzero(ids >= 0), newer.n_columns
    owners, items, values = corpus.counts.rows.take(ids[known]).coo()
    owners, items, values = map(np.concatenate, zip((known[owners], items, values), newer.coo(), strict=True))
    keys, groups = np.unique(owners.astype(np.int64) * width + items, return_inverse=True)
    merged = corpus.values.updated(groups, values, corpus.reading.weights or "raw")
    return CSR.from_coo(keys // width, keys % width, merged, (len(ids), width))
