"""Holding out part of a corpus: tokens of each document, pairs of each user, or a log's rows from a date on.

Except for the split at a date, every document or user keeps something to train on.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from plsa_cli.corpus.corpus import Corpus
from plsa_cli.corpus.csr import CSR
from plsa_cli.corpus.inverted import modelled
from plsa_cli.corpus.strings import Strings
from plsa_cli.corpus.vocabulary import Vocabulary, as_series
from plsa_cli.errors import PlsaError, UsageError, quoted
from plsa_cli.io.formats.java import write_java
from plsa_cli.io.load import load_corpus
from plsa_cli.io.logs import RecordedRows
from plsa_cli.io.source import name_of, suffix_of
from plsa_cli.io.table_writer import Frames, write_table
from plsa_cli.io.times import date_style_of, to_seconds
from plsa_cli.options import READ_OPTIONS, ReadOptions, at_most_one, subset, warn_unused
from plsa_cli.runtime.arrays import Array, offsets_of
from plsa_cli.runtime.libraries import pl
from plsa_cli.runtime.workspace import ArrayBuilder, Workspace
from plsa_cli.runtime.writing import open_output

# These set the draws of each kind of split apart from others that come from the same seed.
_TOKEN_STREAM = 2
_PAIR_STREAM = 3
# A weight is cut into this many tokens at most, so that their number is exact as a float and as an integer.
_MOST_TOKENS = 1 << 50
# A log is split this many non-zeros at a time.
_PART_NNZ = 1 << 18
# The options of `split` that have no effect on a log.
_FOR_COUNTS = ("weights", "min_df", "max_df", "max_words", "item_labels")
# What turns a year, as 2024, or a month, as 2024-03, into its first day, by the length of the text.
_TO_FIRST_DAY = {len("2024"): "-01-01", len("2024-03"): "-01"}


class Split(NamedTuple):
    """Two matrices with the shape of the one that was split, and which add up to it."""

    train: CSR
    held_out: CSR


class _SideBuilder:
    """Collects one side of a split of `whole`, a part of its rows at a time."""

    def __init__(self, whole: CSR, workspace: Workspace) -> None:
        self._n_columns = whole.n_columns
        self._lengths = np.zeros(len(whole), np.int64)
        self._columns = ArrayBuilder(workspace, np.int32)
        self._weights = ArrayBuilder(workspace, np.float32)

    def add(self, span: slice, part: CSR, is_kept: Array, weights: Array) -> None:
        """Add the rows `span`, which are `part`: the non-zeros that `is_kept` marks, with new `weights`."""
        self._lengths[span] = _count_by_row(is_kept, part)
        self._columns.append(part.indices[is_kept])
        self._weights.append(weights[is_kept])

    def finish(self) -> CSR:
        return CSR(offsets_of(self._lengths), self._columns.finish(), self._weights.finish(), self._n_columns)


def seed_of_split(seed: int, split_number: int) -> int:
    """The seed for one of several splits. The first has `seed` itself, and no --seed equals the others."""
    return seed + (split_number << 32)


def split_tokens(rows: CSR, share: float, seed: int, workspace: Workspace, token: float = 1.0) -> Split:
    """Divide each weight between the two sides: each `token` of it is held out with probability `share`."""
    generator = np.random.default_rng([seed, _TOKEN_STREAM])
    train = _SideBuilder(rows, workspace)
    held_out = _SideBuilder(rows, workspace)
    for span, part in rows.parts():
        held_weights = _held_weights(part, share, generator, token)
        kept_weights = part.data[:] - held_weights
        train.add(span, part, kept_weights > 0, kept_weights)
        held_out.add(span, part, held_weights > 0, held_weights)
    return Split(train=train.finish(), held_out=held_out.finish())


def split_pairs(rows: CSR, share: float, seed: int, workspace: Workspace) -> Split:
    """Give each non-zero whole to one side, so that `share` of each row's are held out."""
    generator = np.random.default_rng([seed, _PAIR_STREAM])
    train = _SideBuilder(rows, workspace)
    held_out = _SideBuilder(rows, workspace)
    for span, part in rows.parts():
        is_held = held_pairs(part, share, generator)
        train.add(span, part, ~is_held, part.data[:])
        held_out.add(span, part, is_held, part.data[:])
    return Split(train=train.finish(), held_out=held_out.finish())


def held_pairs(rows: CSR, share: float, generator: np.random.Generator) -> Array:
    """A mask of the non-zeros to hold out: `share` of each row's, at random, and never all of them."""
    return _first_of_each_row(rows, share, [generator.random(rows.nnz)], generator)


def _held_weights(rows: CSR, share: float, generator: np.random.Generator, token: float) -> Array:
    """The weight that each non-zero gives up, when each of its tokens is held out with probability `share`.

    A token is `token` of weight. What a non-zero has beyond whole tokens is held out or kept as one.
    """
    weights = rows.data[:].astype(np.float64)
    n_tokens = np.minimum(weights // token, _MOST_TOKENS)
    held = generator.binomial(n_tokens.astype(np.int64), share) * token
    is_remainder_held = generator.random(len(weights)) < share
    held += np.where(is_remainder_held, weights - n_tokens * token, 0)
    held = held.astype(np.float32)

    # A row that would be left with nothing gets one of its non-zeros back, at random.
    indptr = rows.indptr[:]
    is_emptied = (_count_by_row(held < rows.data[:], rows) == 0) & (np.diff(indptr) > 0)
    given_back = generator.integers(indptr[:-1][is_emptied], indptr[1:][is_emptied])
    held[given_back] = 0
    return held


def _count_by_row(mask: Array, rows: CSR) -> Array:
    """How many of each row's non-zeros are set in `mask`."""
    return np.diff(offsets_of(mask)[rows.indptr[:]])


def _first_of_each_row(
    rows: CSR, share: float, sort_keys: list[Array], generator: np.random.Generator
) -> Array:
    """A mask of the first `share` of each row's non-zeros, but never all, by `np.lexsort` of the keys."""
    row_of_pair = rows.coo()[0]
    lengths = rows.lengths()
    order = np.lexsort((*sort_keys, row_of_pair))
    # Rounding up or down by chance keeps the share right among short rows.
    n_wanted = np.minimum(np.floor(lengths * share + generator.random(len(rows))), lengths - 1)
    rank_in_row = np.arange(len(row_of_pair)) - offsets_of(lengths)[row_of_pair]
    is_first = np.empty(len(row_of_pair), bool)
    is_first[order] = rank_in_row < n_wanted[row_of_pair]
    return is_first


def _held_keys(corpus: Corpus, share: float, seed: int, by_time: bool, workspace: Workspace) -> Array:
    """The pairs of a log to hold out: `share` of each user's, at random or, `by_time`, the latest.

    A pair's key is user x (the number of items) + item. The keys are sorted, and end with one that is larger
    than any pair's, so that a binary search always lands on a key.
    """
    rows = corpus.counts.rows
    keys = ArrayBuilder(workspace, np.int64)
    # The draws for the users follow those for all the pairs, so that the parts do not affect the result.
    pair_generator = np.random.default_rng([seed, _PAIR_STREAM])
    user_generator = np.random.Generator(np.random.PCG64([seed, _PAIR_STREAM]).advance(rows.nnz))
    for span, part in rows.parts(_PART_NNZ):
        sort_keys = [pair_generator.random(part.nnz)]
        if by_time and corpus.times is not None:
            times = corpus.times[rows.indptr[span.start] : rows.indptr[span.stop]]
            sort_keys.append(-np.nan_to_num(times, nan=-np.inf))
        is_held = _first_of_each_row(part, share, sort_keys, user_generator)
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


def _halves_of_log(corpus: Corpus, events: RecordedRows, held_keys: Array) -> list[Iterator[pl.DataFrame]]:
    """The rows to train on, and those of the pairs in `held_keys`, which is as `_held_keys` gives it.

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


def _halves_in_time(events: RecordedRows, moment: float, name: str) -> list[Iterator[pl.DataFrame]]:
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


def _moment(typed: str, date_order: str | None) -> float:
    """The value of --at in seconds: the start of a year, a month or a day, or any time as logs write it."""
    text = typed.strip()
    cells = pl.Series([text + _TO_FIRST_DAY.get(len(text), "")])
    style = date_order or date_style_of(cells, "")
    moment = to_seconds(cells, style)[0]
    if np.isnan(moment):
        cause = "could be day/month or month/day" if style == "unclear" else "is not a date"
        raise UsageError(f"--at {quoted(typed)} {cause}; write it as 2024-03-31, or as '2024-03-31 18:00'")
    return float(moment)


def split_corpus(data: Any, paths: tuple[Path, Path], options: dict[str, Any], workspace: Workspace) -> None:
    """Write the training and the held-out part of a corpus: a log as a log, others in the Java format."""
    reading = ReadOptions(**subset(options, READ_OPTIONS))
    fraction, by_time, seed = options.get("fraction"), "by_time" in options, options.get("seed", 0)
    for name in ("fraction", "by_time", "seed"):
        at_most_one(**subset(options, ("at", name)))
    moment = _moment(options["at"], reading.date_order) if "at" in options else None
    with open_output(paths[0], compress=True) as train, open_output(paths[1], compress=True) as test:
        corpus = load_corpus(data, reading, workspace, events=(events := RecordedRows(workspace)))
        if (by_time or moment is not None) and corpus.times is None:
            remedy = (
                f"name their column with --time-column, or leave out {'--by-time' if by_time else '--at'}"
            )
            raise UsageError(f"{name_of(data)} has no times; {remedy}")
        if corpus.kind == "log":
            warn_unused(subset(options, _FOR_COUNTS), "on a log, whose rows are written as they are")
            if moment is None:
                logs = _halves_of_log(
                    corpus, events, _held_keys(corpus, fraction or 0.2, seed, by_time, workspace)
                )
            else:
                logs = _halves_in_time(events, moment, name_of(data))
            for path, file, log in zip(paths, (train, test), logs, strict=True):
                form = suffix_of(str(path))
                write_table(
                    file,
                    Frames(log),
                    path,
                    form if form in (".tsv", ".parquet", ".xlsx", ".jsonl") else ".csv",
                )
        else:
            warn_unused(["passages"] * bool(reading.passages), "on `split`, which writes whole documents")
            halves = split_tokens(modelled(corpus, workspace).rows, fraction or 0.1, seed, workspace)
            for file, half in zip((train, test), halves, strict=True):
                write_java(file, corpus.documents, corpus.words.part(0, corpus.n_words), half)
        # Neither file is replaced unless both could be written.
        train.flush()
