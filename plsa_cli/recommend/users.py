"""The users that items are ranked for: trained ones, those of a newer log, baskets, and strangers."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial
from itertools import groupby
from typing import NamedTuple

import numpy as np

from plsa_cli.corpus.corpus import Corpus
from plsa_cli.corpus.csr import CSR
from plsa_cli.corpus.dating import DAY, written_period
from plsa_cli.corpus.events import Events, first_of_pair
from plsa_cli.corpus.strings import Strings
from plsa_cli.corpus.values import WEIGHTINGS, WEIGHTS, Weights
from plsa_cli.errors import NAMES_LISTED, UnknownNameError, counted, listed, logger, plain
from plsa_cli.model import Fading, Member, Model
from plsa_cli.query.lookup import unknown_name
from plsa_cli.recommend.interest import Log
from plsa_cli.runtime.arrays import Array, LazyArray, blocks
from plsa_cli.runtime.workspace import ArrayBuilder, Workspace

# Takes members and new users x their items, and returns the members with those users in place of their own.
FoldIn = Callable[[list[Member], CSR, Workspace], list[Member]]

# So many users are worked on at a time, and so many are scored by one thread if their scores are sparse.
PART, SPARSE_USERS = 1 << 12, 128
# From this many items, most have no score from a table, and sparse scores are the quicker.
LARGE_CATALOGUE = 10_000
# In a history, a newer event counts more even if the model's own log did not show how much.
_USUAL_HALF_LIFE = 60 * DAY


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
    # The mean weight, if weights count, and for each non-zero of `rows` the share that time has left.
    unit: float | None = None
    fades: LazyArray | None = None
    # Gives these users' events.
    log: Callable[[], Log] | None = None
    # The items that each of these users must not be given.
    barred: Sequence[CSR] = ()
    # Whether so many users are being scored that the kernels pay, and whether scorers give a CSR.
    is_bulk: bool = False
    is_sparse: bool = False

    @classmethod
    def of(cls, model: Model) -> "UserBatch":
        corpus, interest = model.corpus, model.scoring.interest
        batch = cls(
            corpus.counts.rows, corpus.n_words, model.members, corpus.values, unit=corpus.given_unit()
        )
        log = cache(partial(Log.of, corpus, interest and interest.now))
        return batch._replace(fades=interest and interest.fades, log=log)

    def for_scoring(self, n_users: int, can_be_sparse: bool) -> "UserBatch":
        is_bulk = n_users > 8 and n_users * max(self.n_items, 2000) > 1 << 20
        return self._replace(
            is_bulk=is_bulk, is_sparse=is_bulk and can_be_sparse and self.n_items >= LARGE_CATALOGUE
        )

    def seen(self, users: Array) -> CSR:
        """`users` x the items that can be recommended, with the weights or ratings."""
        return self.rows.take(users).first_columns(self.n_items)

    def positives(self, users: Array) -> CSR:
        """As `seen`, with only the items that the user likes, and how much each counts. That is usually 1."""
        rows = self.seen(users)
        strengths = rows.data[:] / np.float32(self.unit) if self.unit else np.ones(rows.nnz, np.float32)
        if self.fades is not None:
            strengths *= replace(self.rows, data=self.fades).take(users).first_columns(self.n_items).data[:]
        return rows.with_data(strengths).where(self.values.is_positive(rows))

    def left_out(self, users: Array, include_seen: bool) -> tuple[Array, Array]:
        """The pairs, of a place in `users` and an item, that must not be ranked."""
        lists = [self.seen(users[:0] if include_seen else users), *(own.take(users) for own in self.barred)]
        rows, items, _ = map(np.concatenate, zip(*(own.coo() for own in lists), strict=True))
        return rows, items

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
        return [self._replace(users=self.users[part]) for part in blocks(len(self.users), size=PART)]


def from_history(model: Model, newer: Corpus, fold_in: FoldIn, workspace: Workspace) -> Selection:
    """The users of a `newer` log, folded in. A user whom the model knows also keeps their trained items."""
    corpus = model.corpus
    ids = corpus.documents.find(newer.documents.tolist())
    if not len(ids):
        return Selection.of_all(UserBatch.of(model)._replace(trained_ids=ids), newer.documents)
    known = corpus.words.find(newer.words.tolist())
    # Reading the history has already mended its misdated rows.
    now = written_period([newer.times[:]]).end if newer.times is not None else np.nan

    def events_of(part: slice) -> list[Array]:
        places, items, weights, times = newer.events_of(np.arange(part.start, part.stop))
        return [own[known[items] >= 0] for own in (places, known[items], weights, times)]

    selection = Selection.of_all(_folded(model, ids, events_of, now, fold_in, workspace), newer.documents)
    if cold := [user for batch, _, users in selection.parts() for user in users[batch.is_cold(users)]]:
        who = f"{counted(len(cold), corpus.document_noun)} of --history with none that the model knows"
        names = listed(newer.documents.take(cold[:NAMES_LISTED]), len(cold))
        logger.warning(f"the popular {corpus.word_noun}s go to {who}: {names}")
    return selection


def from_basket(model: Model, items: Sequence[str], fold_in: FoldIn, workspace: Workspace) -> Selection:
    """One anonymous user, who has one of each of `items`. A warning names those that the model lacks."""
    ids = model.corpus.words.find(items)
    if unknown := [item for item, found in zip(items, ids, strict=True) if found < 0]:
        logger.warning(f"--basket: the model does not know {listed(unknown)}")
    batch = _strangers_with(model, 0 * ids[ids >= 0], ids[ids >= 0], 1, fold_in, workspace)
    return Selection.of_all(batch, Strings.of([""]))


def from_items(model: Model, items: Array, fold_in: FoldIn | None, workspace: Workspace) -> Selection:
    """For each of `items`, PART at most, a user of that name who has only that item."""
    batch = _strangers_with(model, np.arange(len(items)), items, len(items), fold_in, workspace)
    return Selection.of_all(batch, Strings.of(model.corpus.words.take(items)))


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


def _strangers_with(
    model: Model, users: Array, items: Array, n_users: int, fold_in: FoldIn | None, workspace: Workspace
) -> UserBatch:
    events = [users, items, np.ones(len(items), np.float32), np.full(len(items), np.nan)]
    return _folded(model, np.full(n_users, -1), lambda _: events, np.nan, fold_in, workspace)


def _folded(
    model: Model,
    ids: Array,
    events_of: Callable[[slice], list[Array]],
    latest: float,
    fold_in: FoldIn | None,
    workspace: Workspace,
) -> UserBatch:
    """A batch of the model's users `ids`, or of new ones for -1, who have had more events up to `latest`.

    `events_of` gives those for a part of `ids`, as `Corpus.events_of` does.
    """
    from plsa_cli.corpus.inverted import narrowed, stacked

    corpus, values, interest = model.corpus, model.corpus.values, model.scoring.interest
    fading, weighting = interest.fading if interest else Fading(), corpus.reading.weights or "raw"
    now, times = float(np.fmax(latest, (interest and interest.now) or 0)), ArrayBuilder(workspace, np.float64)

    def joined(part: slice) -> CSR:
        known, newer = np.flatnonzero(ids[part] >= 0), events_of(part)
        trained = corpus.events_of(ids[part][known])
        trained[0], newer[3] = known[trained[0]], np.where(np.isnan(newer[3]), now, newer[3])
        if not fading.horizon:
            # The model's own times were not used, so its events just come before all of these.
            firsts = np.full(part.stop - part.start, now)
            np.minimum.at(firsts, newer[0], newer[3])
            trained[3] = firsts[trained[0]] - 1
        fields = map(np.concatenate, zip(trained, newer, strict=True))
        events = Events.from_coo(fields, (part.stop - part.start, corpus.counts.n_words))
        times.append(events.times[:])
        return events.rows

    def combined(events: CSR) -> CSR:
        users, items, weights = events.coo()
        is_first = first_of_pair(users, items)
        weights = values.weighted(values.combined(np.cumsum(is_first) - 1, weights), weighting)
        return CSR.from_coo(users[is_first], items[is_first], weights, (len(events), events.n_columns))

    events = stacked(map(joined, blocks(len(ids), size=PART)), corpus.counts.n_words, workspace)
    rows = fitted = stacked((combined(part) for _, part in events.parts()), events.n_columns, workspace)
    log = Log(Events(events, times.finish()), corpus.n_words, now, weighting, corpus.given_unit())
    half_life = fading.half_life or _USUAL_HALF_LIFE * bool(np.isfinite(latest))
    fades, members = log.all_fades(half_life * (not values.are_explicit), workspace), model.members
    if fades is not None:
        fitted = rows.with_data(WEIGHTINGS[model.main.config.weighting](rows.data[:]) * fades)
        members = [member._replace(config=member.config._replace(weighting="raw")) for member in members]
    fitted = narrowed(fitted, corpus.n_words, workspace)
    members = fold_in(members, fitted, workspace) if fold_in else []
    return UserBatch(rows, corpus.n_words, members, values, ids, log.unit, fades, lambda: log)
