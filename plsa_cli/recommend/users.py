"""Choosing the users that items are ranked for: trained ones, those of a history, baskets, and strangers.

A history is a log that is newer than the model, and a basket is a list of items with no user. Their users are
folded in: their p(z|d) is found with the topics held fixed. A corpus holds users as its `documents`, and
items as its `words`.
"""

from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np

from plsa_cli.corpus.corpus import Corpus
from plsa_cli.corpus.csr import CSR
from plsa_cli.corpus.dating import written_period
from plsa_cli.corpus.strings import Strings
from plsa_cli.errors import NAMES_LISTED, UnknownNameError, counted, listed, logger, plain
from plsa_cli.model.trained import Model
from plsa_cli.query.lookup import unknown_name
from plsa_cli.recommend.batch import BLOCK_USERS, UserBatch
from plsa_cli.recommend.new_events import EventColumns, FoldIn, NewEvents, batch_with_new_events
from plsa_cli.runtime.arrays import Array, blocks
from plsa_cli.runtime.workspace import Workspace


class SelectedUsers(NamedTuple):
    """Some users of a batch, in the order in which they are served."""

    batch: UserBatch
    # The names of all the batch's users, selected or not.
    names: Strings
    # The selected rows of the batch.
    users: Array

    @classmethod
    def of_all(cls, batch: UserBatch, names: Strings) -> "SelectedUsers":
        return cls(batch=batch, names=names, users=np.arange(len(names)))

    def of_users(self, users: Array) -> "SelectedUsers":
        """The rows `users` of the same batch."""
        return SelectedUsers(batch=self.batch, names=self.names, users=users)

    def parts(self) -> list["SelectedUsers"]:
        """The same users, in selections of at most BLOCK_USERS."""
        return [self.of_users(self.users[block]) for block in blocks(len(self.users), size=BLOCK_USERS)]


def from_history(model: Model, newer: Corpus, fold_in: FoldIn, workspace: Workspace) -> SelectedUsers:
    """The users of a `newer` log, folded in. A user whom the model knows also keeps their trained items.

    Items that the model lacks are dropped, and a warning names the users who are left with none.
    """
    trained_ids = model.corpus.documents.find(newer.documents.tolist())
    if not len(trained_ids):
        return SelectedUsers.of_all(UserBatch.of(model)._replace(trained_ids=trained_ids), newer.documents)
    model_item_of = model.corpus.words.find(newer.words.tolist())

    def known_events(block: slice) -> EventColumns:
        users, items, weights, times = newer.events_of(np.arange(block.start, block.stop))
        items = model_item_of[items]
        is_known = items >= 0
        return EventColumns(users[is_known], items[is_known], weights[is_known], times[is_known])

    # Reading the history has already mended any implausible dates, so its last time can be believed.
    latest = np.nan if newer.times is None else written_period([newer.times[:]]).end
    events = NewEvents(trained_ids=trained_ids, of_block=known_events, latest=latest)
    history = SelectedUsers.of_all(batch_with_new_events(model, events, fold_in, workspace), newer.documents)
    _warn_of_cold_users(history, model.corpus)
    return history


def from_basket(model: Model, items: Sequence[str], fold_in: FoldIn, workspace: Workspace) -> SelectedUsers:
    """One anonymous user, who has one of each of `items`. A warning names those that the model lacks."""
    item_ids = model.corpus.words.find(items)
    if unknown := [item for item, item_id in zip(items, item_ids, strict=True) if item_id < 0]:
        logger.warning(f"--basket: the model does not know {listed(unknown)}")
    known_ids = item_ids[item_ids >= 0]
    events = _events_of_new_users(n_users=1, users=np.zeros_like(known_ids), items=known_ids)
    return SelectedUsers.of_all(batch_with_new_events(model, events, fold_in, workspace), Strings.of([""]))


def from_items(model: Model, items: Array, fold_in: FoldIn | None, workspace: Workspace) -> SelectedUsers:
    """For each of `items`, BLOCK_USERS at most, a user of that name who has only that item."""
    events = _events_of_new_users(n_users=len(items), users=np.arange(len(items)), items=items)
    batch = batch_with_new_events(model, events, fold_in, workspace)
    return SelectedUsers.of_all(batch, Strings.of(model.corpus.words.take(items)))


def all_users(model: Model, history: SelectedUsers | None) -> list[SelectedUsers]:
    """The trained users who have no newer events, and after them the users of `history`."""
    trained = SelectedUsers.of_all(UserBatch.of(model), model.corpus.documents)
    if history is None:
        return [trained]
    unchanged = np.setdiff1d(trained.users, history.batch.trained_ids_of(history.users))
    return [trained.of_users(unchanged), history]


def by_name(
    model: Model, history: SelectedUsers | None, names: Sequence[str], fallback: bool
) -> list[SelectedUsers]:
    """The users `names`, in that order. Each is looked for in `history`, and then in the model.

    An unknown name is an error or, with `fallback`, a user who has seen nothing. Consecutive users who come
    from the same batch share a selection.
    """
    trained = SelectedUsers(batch=UserBatch.of(model), names=model.corpus.documents, users=np.zeros(0, int))
    known_sources = [trained] if history is None else [history, trained]
    unknown_source = unknown_users(model, names)
    sources = [*known_sources, unknown_source]

    # Sources x names: each name's row in each source, or -1. The last source has every name.
    rows = np.array([*(source.names.find(names) for source in known_sources), unknown_source.users])
    source_of_name = (rows >= 0).argmax(axis=0).tolist()
    unknown = [name for name, i in zip(names, source_of_name, strict=True) if sources[i] is unknown_source]
    if unknown:
        _report_unknown_users(unknown, model.corpus, fallback)

    runs = groupby(range(len(names)), key=lambda position: source_of_name[position])
    return [sources[i].of_users(rows[i, list(positions)]) for i, positions in runs]


def unknown_users(model: Model, names: Sequence[str]) -> SelectedUsers:
    """Users of these `names` who have seen nothing."""
    nothing = np.zeros(0, np.int32)
    rows = CSR.from_coo(nothing, nothing, nothing, (len(names), model.corpus.counts.n_words))
    # A name from the command line may hold bytes that are not UTF-8, which could not be written out.
    printable_names = (plain(name).encode(errors="replace").decode() for name in names)
    return SelectedUsers.of_all(UserBatch.of(model)._replace(rows=rows), Strings.of(printable_names))


def _events_of_new_users(n_users: int, users: Array, items: Array) -> NewEvents:
    """users[i] takes items[i] once, at no known time. All are one block, of BLOCK_USERS at most."""
    events = EventColumns(
        users=users, items=items, weights=np.ones(len(items), np.float32), times=np.full(len(items), np.nan)
    )
    return NewEvents(trained_ids=np.full(n_users, -1), of_block=lambda _: events, latest=np.nan)


def _warn_of_cold_users(history: SelectedUsers, corpus: Corpus) -> None:
    """Name the users who like no item that the model knows, and so get the popular ones."""
    cold = [user for part in history.parts() for user in part.users[part.batch.is_cold(part.users)]]
    if cold:
        who = f"{counted(len(cold), corpus.document_noun)} of --history with none that the model knows"
        names = listed(history.names.take(cold[:NAMES_LISTED]), len(cold))
        logger.warning(f"the popular {corpus.word_noun}s go to {who}: {names}")


def _report_unknown_users(names: list[str], corpus: Corpus, fallback: bool) -> None:
    """Say that these users get the popular items or, without `fallback`, raise an error for the first."""
    noun = corpus.document_noun
    popular_items = f"the popular {corpus.word_noun}s"
    if not fallback:
        error = unknown_name(corpus.documents, names[0], noun)
        raise UnknownNameError(f"{error} (--fallback gives an unknown {noun} {popular_items})")
    logger.info(f"{popular_items} go to {counted(len(names), f'unknown {noun}')}: {listed(names)}")
