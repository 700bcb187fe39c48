"""A batch of users who have events that the model was not trained on, such as a history or a basket.

A history is a log that is newer than the model. A member is one topic model of the ensemble, and folding in
finds a user's p(z|d) under it with the topics held fixed. A pair's decay factor is the share of its weight
that time decay has left.

There are two weightings. The corpus's, from --weights, is applied when events are merged into pairs. A
member's, which `auto` may have chosen, is applied on top of that when it folds users in.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from plsa_cli.corpus.corpus import Corpus, Ratings
from plsa_cli.corpus.csr import CSR
from plsa_cli.corpus.dating import DAY
from plsa_cli.corpus.events import Events, first_of_pair
from plsa_cli.corpus.values import WEIGHTINGS, Weights
from plsa_cli.model.fit import Member
from plsa_cli.model.trained import Model
from plsa_cli.recommend.batch import BLOCK_USERS, UserBatch
from plsa_cli.recommend.weighted_events import WeightedEvents
from plsa_cli.runtime.arrays import Array, blocks
from plsa_cli.runtime.workspace import ArrayBuilder, Workspace

# Takes members and a matrix of users x items, and returns the members with the p(z|d) of those users.
FoldIn = Callable[[list[Member], CSR, Workspace], list[Member]]

# In a history a newer event counts more, even if the model's log did not show how much. This is heuristic.
_USUAL_HALF_LIFE = 60 * DAY


class EventColumns(NamedTuple):
    """The events of a block of users, as parallel arrays in any order."""

    # Positions in the block.
    users: Array
    items: Array
    weights: Array
    # NaN for an event with no time.
    times: Array


class NewEvents(NamedTuple):
    """What some users have done since the model was trained. Items are numbered as in the model."""

    # For each user, their row in the model, or -1 for a new user.
    trained_ids: Array
    # Returns the events of a slice of those users, so that a large history is read a block at a time.
    of_block: Callable[[slice], EventColumns]
    # The time of the last event, or NaN if none has a time.
    latest: float


def batch_with_new_events(
    model: Model, new: NewEvents, fold_in: FoldIn | None, workspace: Workspace
) -> UserBatch:
    """The users of `new`, each with their trained events and their new ones.

    Their topics are found by `fold_in`. Without it the batch has no members, and suits only the scorers that
    look items up in a table.
    """
    from plsa_cli.corpus.derived import stacked

    corpus = model.corpus
    log = _joined_log(model, new, workspace)
    events = log.events.rows
    blocks_of_pairs = (_as_pairs(block, corpus.values, log.pending_weighting) for _, block in events.parts())
    rows = stacked(blocks_of_pairs, events.n_columns, workspace)
    decay_factors = log.all_decay_factors(_half_life(model, new), workspace)
    return UserBatch(
        rows=rows,
        n_items=corpus.n_words,
        members=_folded_in(model, rows, decay_factors, fold_in, workspace) if fold_in else [],
        values=corpus.values,
        trained_ids=new.trained_ids,
        mean_weight=log.mean_weight,
        decay_factors=decay_factors,
        log=lambda: log,
    )


def _joined_log(model: Model, new: NewEvents, workspace: Workspace) -> WeightedEvents:
    """The trained and the new events of the users of `new`. It ends when the later of the two does."""
    from plsa_cli.corpus.derived import stacked

    corpus = model.corpus
    interest = model.scoring.interest
    trained_now = None if interest is None else interest.now
    now = float(np.fmax(new.latest, trained_now or 0))
    # The horizon, the period that training learned to predict, is 0 if times told it nothing of users.
    uses_times = interest is not None and bool(interest.time_decay.horizon)
    times = ArrayBuilder(workspace, np.float64)

    def join_block(block: slice) -> CSR:
        events = _joined_events(corpus, new.trained_ids[block], new.of_block(block), now, uses_times)
        times.append(events.times[:])
        return events.rows

    user_blocks = blocks(len(new.trained_ids), size=BLOCK_USERS)
    rows = stacked(map(join_block, user_blocks), corpus.counts.n_words, workspace)
    return WeightedEvents(
        events=Events(rows, times.finish()),
        n_items=corpus.n_words,
        now=now,
        pending_weighting=corpus.reading.weighting,
        mean_weight=corpus.given_mean_weight(),
    )


def _joined_events(
    corpus: Corpus, trained_ids: Array, new: EventColumns, now: float, uses_times: bool
) -> Events:
    """The `new` events of a block of users, together with those that they have in `corpus`.

    A new event with no time happens `now`. Unless the model `uses_times`, a user's trained events all happen
    a second before their first new one.
    """
    n_users = len(trained_ids)
    new_times = np.where(np.isnan(new.times), now, new.times)

    known_users = np.flatnonzero(trained_ids >= 0)
    trained = corpus.events_of(trained_ids[known_users])
    trained_users = known_users[trained.users]
    trained_times = trained.times
    if not uses_times:
        first_new_times = np.full(n_users, now)
        np.minimum.at(first_new_times, new.users, new_times)
        trained_times = first_new_times[trained_users] - 1

    joined = EventColumns(
        users=np.concatenate([trained_users, new.users]),
        items=np.concatenate([trained.items, new.items]),
        weights=np.concatenate([trained.weights, new.weights]),
        times=np.concatenate([trained_times, new_times]),
    )
    return Events.from_coo(joined, (n_users, corpus.counts.n_words))


def _as_pairs(events: CSR, values: Weights, weighting: str) -> CSR:
    """Merge the events of each user and item into one entry, and apply the corpus's `weighting` to it."""
    users, items, weights = events.coo()
    is_first = first_of_pair(users, items)
    pair_of_event = np.cumsum(is_first) - 1
    pair_weights = values.weighted(values.combined(pair_of_event, weights), weighting)
    return CSR.from_coo(users[is_first], items[is_first], pair_weights, (len(events), events.n_columns))


def _half_life(model: Model, new: NewEvents) -> float:
    """The half-life of a user's interest in seconds, or 0 for no decay. Ratings never decay."""
    if isinstance(model.corpus, Ratings):
        return 0
    interest = model.scoring.interest
    if interest is not None and interest.time_decay.half_life:
        return interest.time_decay.half_life
    return _USUAL_HALF_LIFE if np.isfinite(new.latest) else 0


def _folded_in(
    model: Model, rows: CSR, decay_factors: Array | None, fold_in: FoldIn, workspace: Workspace
) -> list[Member]:
    """The model's members, with the p(z|d) of the users of `rows`."""
    from plsa_cli.corpus.derived import narrowed

    members = model.members
    if decay_factors is not None:
        # Decay comes after the members' weighting. So that is applied here, and they are told to skip it.
        transform = WEIGHTINGS[model.main.config.weighting]
        rows = rows.with_data(transform(rows.data[:]) * decay_factors)
        members = [member._replace(config=member.config._replace(weighting="raw")) for member in members]
    # The items that have no topics are dropped.
    rows = narrowed(rows, model.corpus.n_words, workspace)
    return fold_in(members, rows, workspace)
