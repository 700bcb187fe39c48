"""Hold out part of each document or user. Each keeps something to train on."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from operator import methodcaller
from pathlib import Path
from typing import Any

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

_MOST_TOKENS = 1 << 50
_FOR_COUNTS = "weights", "min_df", "max_df", "max_words", "item_labels"
_Halves = list[tuple[Array, Array]]


def held_tokens(rows: CSR, share: float, generator: np.random.Generator, token: float) -> Array:
    """The weight that each non-zero gives up, when each of its tokens is held out with probability `share`.

    A token is `token` of weight. What a non-zero has beyond whole tokens is held out or kept as one.
    """
    weights = rows.data[:].astype(np.float64)
    tokens = np.minimum(weights // token, _MOST_TOKENS)
    held = generator.binomial(tokens.astype(np.int64), share) * token
    held += (weights - tokens * token) * (generator.random(len(weights)) < share)
    held, indptr = held.astype(np.float32), rows.indptr[:]
    bare = (np.diff(offsets_of(held < rows.data[:])[indptr]) == 0) & (np.diff(indptr) > 0)
    held[generator.integers(indptr[:-1][bare], indptr[1:][bare])] = 0
    return held


def held_pairs(rows: CSR, share: float, generator: np.random.Generator) -> Array:
    """A mask of the non-zeros to hold out: `share` of each row's, at random."""
    return _held_first(rows, share, [generator.random(rows.nnz)], generator)


def _held_first(rows: CSR, share: float, keys: list[Array], generator: np.random.Generator) -> Array:
    """A mask of the `share` of each row's non-zeros that `np.lexsort` of `keys` puts first."""
    owners, lengths = rows.coo()[0], rows.lengths()
    order = np.lexsort((*keys, owners))
    # Rounding up or down by chance keeps the share right among short rows.
    wanted = np.minimum(np.floor(lengths * share + generator.random(len(rows))), lengths - 1)
    held = np.empty(len(owners), bool)
    held[order] = np.arange(len(owners)) - offsets_of(lengths)[owners] < wanted[owners]
    return held


def split_tokens(rows: CSR, share: float, seed: int, workspace: Workspace, token: float = 1.0) -> list[CSR]:
    """Split each weight in two. Returns the training and the held-out matrix, both with every row."""
    generator = np.random.default_rng([seed, 2])

    def halves(part: CSR) -> _Halves:
        held = held_tokens(part, share, generator, token)
        return [(weights > 0, weights) for weights in (part.data[:] - held, held)]

    return _divided(rows, halves, workspace)


def split_pairs(rows: CSR, share: float, seed: int, workspace: Workspace) -> list[CSR]:
    """Give each non-zero to one side. Returns the training and the held-out matrix, both with every row."""
    generator = np.random.default_rng([seed, 3])

    def halves(part: CSR) -> _Halves:
        held = held_pairs(part, share, generator)
        return [(~held, part.data[:]), (held, part.data[:])]

    return _divided(rows, halves, workspace)


def _divided(rows: CSR, halves: Callable[[CSR], _Halves], workspace: Workspace) -> list[CSR]:
    """Two matrices. For a part of `rows`, `halves` gives each a mask of the non-zeros, and their values."""
    lengths = np.zeros((2, len(rows)), np.int64)
    builders = [(ArrayBuilder(workspace, np.int32), ArrayBuilder(workspace, np.float32)) for _ in range(2)]
    for where, part in rows.parts():
        for half, (kept, weights) in enumerate(halves(part)):
            lengths[half, where] = np.diff(offsets_of(kept)[part.indptr[:]])
            builders[half][0].append(part.indices[kept])
            builders[half][1].append(weights[kept])
    arrays = zip(map(offsets_of, lengths), builders, strict=True)
    return [CSR(indptr, ids.finish(), data.finish(), rows.n_columns) for indptr, (ids, data) in arrays]


def _held_keys(corpus: Corpus, share: float, seed: int, by_time: bool, workspace: Workspace) -> Array:
    """The pairs of a log to hold out, in order, each as user x (the number of items) + item."""
    rows, found = corpus.counts.rows, ArrayBuilder(workspace, np.int64)
    # The draws for the rows follow those for all the non-zeros, so that the parts do not affect the result.
    for_pairs, for_rows = np.random.default_rng([seed, 3]), np.random.default_rng([seed, 3])
    for_rows.bit_generator.advance(rows.nnz)  # type: ignore[attr-defined]
    for where, part in rows.parts(1 << 18):
        keys = [for_pairs.random(part.nnz)]
        if by_time and corpus.times is not None:
            times = corpus.times[rows.indptr[where.start] : rows.indptr[where.stop]]
            keys.append(-np.nan_to_num(times, nan=-np.inf))
        held, (users, items, weights) = _held_first(part, share, keys, for_rows), part.coo()
        # A user who was left with only returns gets a purchase back, so as to be in the trained model.
        bare = np.bincount(users, (weights > 0) & ~held) == 0
        spare = np.flatnonzero(bare[users] & (weights > 0))
        held[spare[np.unique(users[spare], return_index=True)[1]]] = False
        found.append((users[held].astype(np.int64) + where.start) * rows.n_columns + items[held])
    found.append(np.array([np.iinfo(np.int64).max]))
    return found.finish()


def _finder(strings: Strings) -> Callable[[pl.Series], Array]:
    """A function that gives the id in `strings`, which are distinct, of each of a series, or -1."""
    vocabulary = Vocabulary()
    numbers = vocabulary.number(as_series(strings))
    ids = np.full(len(vocabulary) + 1, -1)
    ids[numbers] = np.arange(len(numbers))
    return lambda series: ids.take(vocabulary.number(series), mode="clip")


def _halves_of_log(corpus: Corpus, events: RecordedRows, held: Array) -> list[Iterator[pl.DataFrame]]:
    """The rows that `corpus` was built from, so that returns and repeats stay as they were written."""
    find_users, find_items = _finder(corpus.documents), _finder(corpus.words)

    def half(is_held: bool) -> Iterator[pl.DataFrame]:
        for frame in events.frames():
            users, items = find_users(frame["user"]), find_items(frame["item"])
            keys = users * len(corpus.words) + items
            yield frame.filter(
                ((held[held.searchsorted(keys)] == keys) == is_held) & (users >= 0) & (items >= 0)
            )

    return [half(False), half(True)]


def _halves_in_time(events: RecordedRows, moment: float, name: str) -> list[Iterator[pl.DataFrame]]:
    """The rows before `moment`, with those that have no time, and the rest."""
    is_later = (pl.col("timestamp") >= moment).fill_null(False)
    times = pl.concat(
        frame.select(pl.col("timestamp").min().append(pl.col("timestamp").max())) for frame in events.frames()
    )
    first, last = times.min().item(), times.max().item()
    if not first < moment <= last:
        span = " to ".join(str(np.datetime64(int(time), "s")).replace("T", " ") for time in (first, last))
        raise PlsaError(
            f"{name}: its rows are from {span}, so one part would be empty; give --at a date between"
        )
    return [map(methodcaller("filter", side), events.frames()) for side in (~is_later, is_later)]


def _moment(typed: str, date_order: str | None) -> float:
    """The start of a year, a month or a day, or any time as a log may write it, in seconds."""
    cells = pl.Series([typed.strip() + {4: "-01-01", 7: "-01"}.get(len(typed.strip()), "")])
    style = date_order or date_style_of(cells, "")
    if np.isnan(moment := to_seconds(cells, style)[0]):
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
