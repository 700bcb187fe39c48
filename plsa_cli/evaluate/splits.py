"""Hold out part of each document or user. Each keeps something to train on."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from plsa_cli.corpus.corpus import Corpus
from plsa_cli.corpus.csr import CSR
from plsa_cli.corpus.inverted import modelled
from plsa_cli.corpus.vocabulary import as_series
from plsa_cli.errors import UsageError
from plsa_cli.io.formats.java import write_java
from plsa_cli.io.load import load_corpus
from plsa_cli.io.logs import Events, write_log
from plsa_cli.options import READ_OPTIONS, ReadOptions, subset
from plsa_cli.runtime.arrays import Array, offsets_of
from plsa_cli.runtime.files import open_output
from plsa_cli.runtime.libraries import pl
from plsa_cli.runtime.workspace import ArrayBuilder, Workspace

_MOST_TOKENS = 1 << 50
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


def held_pairs(rows: CSR, share: float, generator: np.random.Generator, times: Array | None = None) -> Array:
    """A mask of the non-zeros to hold out: `share` of each row's, at random or, with `times`, the latest."""
    owners, lengths = rows.coo()[0], rows.lengths()
    keys = [generator.random(len(owners))] + ([] if times is None else [-np.nan_to_num(times, nan=-np.inf)])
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


def _split_log(corpus: Corpus, events: Events, share: float, seed: int, by_time: bool) -> list[pl.DataFrame]:
    """Split the rows that `corpus` was built from, so that returns and repeats stay as they were written."""
    times = corpus.times[:] if by_time and corpus.times is not None else None
    held = held_pairs(corpus.counts.rows, share, np.random.default_rng([seed, 3]), times)
    users, items, weights = corpus.counts.rows.coo()
    # A user who was left with only returns gets a purchase back, so as to be in the trained model.
    bare = np.bincount(users, (weights > 0) & ~held) == 0
    spare = np.flatnonzero(bare[users] & (weights > 0))
    held[spare[np.unique(users[spare], return_index=True)[1]]] = False
    user, item = as_series(corpus.documents).gather(users), as_series(corpus.words).gather(items)
    pairs = pl.DataFrame({"user": user, "item": item, "held": held})
    marked = events.frame().join(pairs, on=["user", "item"], maintain_order="left")
    return [marked.filter(pl.col("held") == side).drop("held") for side in (False, True)]


def split_corpus(data: Any, paths: tuple[Path, Path], options: dict[str, Any], workspace: Workspace) -> None:
    """Write the training and the held-out part of a corpus: a log as a log, others in the Java format."""
    reading = ReadOptions(**subset(options, READ_OPTIONS))
    fraction, by_time, seed = options.get("fraction"), "by_time" in options, options.get("seed", 0)
    with open_output(paths[0], compress=True) as train, open_output(paths[1], compress=True) as test:
        corpus = load_corpus(data, reading, workspace, events=(events := Events()))
        if by_time and corpus.times is None:
            remedy = "name their column with --time-column, or leave out --by-time"
            raise UsageError(f"{data} has no times; {remedy}")
        if corpus.kind == "log":
            logs = _split_log(corpus, events, fraction or 0.2, seed, by_time)
            for path, file, log in zip(paths, (train, test), logs, strict=True):
                write_log(file, log, path)
        else:
            halves = split_tokens(modelled(corpus, workspace).rows, fraction or 0.1, seed, workspace)
            for file, half in zip((train, test), halves, strict=True):
                write_java(file, corpus.documents, corpus.words.part(0, corpus.n_words), half)
        # Neither file is replaced unless both could be written.
        train.flush()
