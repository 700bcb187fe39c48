"""Hold out part of each document or user. Every document keeps something to train on."""

from collections.abc import Callable

import numpy as np

from plsa_cli.arrays import Array, starts_of
from plsa_cli.corpus.sparse import Sparse
from plsa_cli.workspace import Spool, Workspace

_MOST_TOKENS = 1 << 50


def held_tokens(rows: Sparse, share: float, generator: np.random.Generator, token: float) -> Array:
    """The weight that each cell gives up. What it has beyond whole tokens goes one way as a piece."""
    weights = rows.weights[:].astype(np.float64)
    tokens = np.minimum(weights // token, _MOST_TOKENS)
    held = generator.binomial(tokens.astype(np.int64), share) * token
    held += (weights - tokens * token) * (generator.random(len(weights)) < share)
    held, starts = held.astype(np.float32), rows.starts[:]
    bare = (np.diff(starts_of(held < rows.weights[:])[starts]) == 0) & (np.diff(starts) > 0)
    held[generator.integers(starts[:-1][bare], starts[1:][bare])] = 0
    return held


def held_pairs(
    rows: Sparse, share: float, generator: np.random.Generator, times: Array | None = None
) -> Array:
    """Which cells to hold out: `share` of each row's, chosen at random or, with `times`, the latest."""
    owners, lengths = rows.cells()[0], rows.lengths()
    keys = [generator.random(len(owners))] + ([] if times is None else [-np.nan_to_num(times, nan=-np.inf)])
    order = np.lexsort((*keys, owners))
    # Rounding up or down by chance keeps the share right among short rows.
    wanted = np.minimum(np.floor(lengths * share + generator.random(len(rows))), lengths - 1)
    held = np.empty(len(owners), bool)
    held[order] = np.arange(len(owners)) - starts_of(lengths)[owners] < wanted[owners]
    return held


def split_tokens(
    rows: Sparse, share: float, seed: int, workspace: Workspace, token: float = 1.0
) -> list[Sparse]:
    """The training and the held-out half, each with every row."""
    generator = np.random.default_rng([seed, 2])

    def halves(part: Sparse, _cells: slice) -> list[tuple[Array, Array]]:
        held = held_tokens(part, share, generator, token)
        return [(weights > 0, weights) for weights in (part.weights[:] - held, held)]

    return _divided(rows, halves, workspace)


def split_pairs(
    rows: Sparse, share: float, seed: int, workspace: Workspace, times: Array | None = None
) -> list[Sparse]:
    """The training and the held-out half, with no cell in both."""
    generator = np.random.default_rng([seed, 3])

    def halves(part: Sparse, cells: slice) -> list[tuple[Array, Array]]:
        held = held_pairs(part, share, generator, None if times is None else times[cells])
        return [(~held, part.weights[:]), (held, part.weights[:])]

    return _divided(rows, halves, workspace)


def _divided(
    rows: Sparse, halves: Callable[[Sparse, slice], list[tuple[Array, Array]]], workspace: Workspace
) -> list[Sparse]:
    lengths = np.zeros((2, len(rows)), np.int64)
    spools = [(Spool(workspace, np.int32), Spool(workspace, np.float32)) for _ in range(2)]
    for where, part in rows.parts():
        cells = slice(rows.starts[where.start], rows.starts[where.stop])
        for half, (kept, weights) in enumerate(halves(part, cells)):
            lengths[half, where] = np.diff(starts_of(kept)[part.starts[:]])
            spools[half][0].append(part.columns[kept])
            spools[half][1].append(weights[kept])
    return [
        Sparse(starts_of(lengths[half]), columns.finish(), weights.finish(), rows.n_columns)
        for half, (columns, weights) in enumerate(spools)
    ]
