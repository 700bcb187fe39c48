"""Dividing the rows of an event log as they were written: by pairs of a user and an item, or at a date.

A pair of positive weight is a purchase. One whose purchases were all sent back is a return, and has weight 0.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator

import numpy as np

from plsa_cli.corpus.corpus import Corpus
from plsa_cli.corpus.series import as_series
from plsa_cli.corpus.strings import Strings
from plsa_cli.corpus.vocabulary import Vocabulary
from plsa_cli.errors import PlsaError, UsageError, quoted
from plsa_cli.evaluate.splits import PAIR_STREAM, first_of_each_row
from plsa_cli.io.logs import RecordedRows
from plsa_cli.io.times import date_style_of, to_seconds
from plsa_cli.runtime.arrays import Array
from plsa_cli.runtime.libraries import pl
from plsa_cli.runtime.workspace import ArrayBuilder, Workspace

# A log is split this many non-zeros at a time.
_PART_NNZ = 1 << 18
# What turns a year, as 2024, or a month, as 2024-03, into its first day, by the length of the text.
_TO_FIRST_DAY = {len("2024"): "-01-01", len("2024-03"): "-01"}


def held_pair_keys(corpus: Corpus, share: float, seed: int, by_time: bool, workspace: Workspace) -> Array:
    """The pairs of a log to hold out: `share` of each user's, at random or, `by_time`, the latest.

    A pair's key is user x (the number of items) + item. The keys are sorted, and end with one that is larger
    than any pair's, so that a binary search always lands on a key.
    """
    rows = corpus.counts.rows
    keys = ArrayBuilder(workspace, np.int64)
    # The draws for the users follow those for all the pairs, so that the result does not depend on _PART_NNZ.
    # Together they are the one stream that splitting the whole log at once would use.
    pair_generator = np.random.default_rng([seed, PAIR_STREAM])
    user_generator = np.random.Generator(np.random.PCG64([seed, PAIR_STREAM]).advance(rows.nnz))
    for span, part in rows.parts(_PART_NNZ):
        sort_keys = [pair_generator.random(part.nnz)]
        if by_time and corpus.times is not None:
            times = corpus.times[rows.indptr[span.start] : rows.indptr[span.stop]]
            # The last key decides: the latest pairs come first, and those with no time last.
            sort_keys.append(-np.nan_to_num(times, nan=-np.inf))
        is_held = first_of_each_row(part, share, sort_keys, user_generator)
        users, items, weights = part.coo()
        _give_back_a_purchase(is_held, users, is_purchase=weights > 0)
        keys.append((users[is_held].astype(np.int64) + span.start) * rows.n_columns + items[is_held])
    keys.append(np.array([np.iinfo(np.int64).max]))
    return keys.finish()


def _give_back_a_purchase(is_held: Array, users: Array, is_purchase: Array) -> None:
    """Clear `is_held` for one purchase of each user who kept only returns, to keep them in the model."""
    has_none_left = np.bincount(users, is_purchase & ~is_held) == 0
    their_purchases = np.flatnonzero(has_none_left[users] & is_purchase)
    _, first_of_user = np.unique(users[their_purchases], return_index=True)
    is_held[their_purchases[first_of_user]] = False


def _id_finder(names: Strings) -> Callable[[pl.Series], Array]:
    """A function that gives the place in the distinct `names` of each string of a series, or -1."""
    vocabulary = Vocabulary()
    numbers = vocabulary.number(as_series(names))
    # The vocabulary gives a new string a higher number, which is clipped to the last entry here, a -1.
    id_of_number = np.full(len(vocabulary) + 1, -1)
    id_of_number[numbers] = np.arange(len(numbers))
    return lambda series: id_of_number.take(vocabulary.number(series), mode="clip")


def halves_by_pairs(corpus: Corpus, events: RecordedRows, held_keys: Array) -> list[Iterator[pl.DataFrame]]:
    """The rows to train on, and those of the pairs in `held_keys`, which is as `held_pair_keys` gives it.

    They are the rows that `corpus` was built from, so that returns and repeats stay as they were written.
    """
    find_users = _id_finder(corpus.documents)
    find_items = _id_finder(corpus.words)

    def frames_of_side(*, held_out: bool) -> Iterator[pl.DataFrame]:
        for frame in events.frames():
            users = find_users(frame["user"])
            items = find_items(frame["item"])
            keys = users * len(corpus.words) + items
            is_held = held_keys[held_keys.searchsorted(keys)] == keys
            is_in_corpus = (users >= 0) & (items >= 0)
            yield frame.filter((is_held == held_out) & is_in_corpus)

    return [frames_of_side(held_out=False), frames_of_side(held_out=True)]


def halves_in_time(events: RecordedRows, moment: float, name: str) -> list[Iterator[pl.DataFrame]]:
    """The rows before `moment`, with those that have no time, and the rest. Errors call the log `name`."""
    time = pl.col("timestamp")
    extremes = pl.concat(frame.select(time.min().append(time.max())) for frame in events.frames())
    first = extremes.min().item()
    last = extremes.max().item()
    if not first < moment <= last:
        fault = f"its rows are from {_time_text(first)} to {_time_text(last)}, so one part would be empty"
        raise PlsaError(f"{name}: {fault}; give --at a date between")
    is_later = (time >= moment).fill_null(False)
    earlier = (frame.filter(~is_later) for frame in events.frames())
    later = (frame.filter(is_later) for frame in events.frames())
    return [earlier, later]


def _time_text(moment: float) -> str:
    return str(np.datetime64(int(moment), "s")).replace("T", " ")


def moment_of_date(typed: str, date_order: str | None) -> float:
    """The value of --at in seconds: the start of a year, a month or a day, or any time as logs write it."""
    text = typed.strip()
    cells = pl.Series([text + _TO_FIRST_DAY.get(len(text), "")])
    style = date_order or date_style_of(cells, "")
    moment = to_seconds(cells, style)[0]
    if np.isnan(moment):
        cause = "could be day/month or month/day" if style == "unclear" else "is not a date"
        raise UsageError(f"--at {quoted(typed)} {cause}; write it as 2024-03-31, or as '2024-03-31 18:00'")
    return float(moment)
