"""Pruned item-to-item products of a users x items matrix."""

from collections.abc import Callable, Iterable

import numpy as np

from plsa_cli.arrays import Array, blocks
from plsa_cli.corpus.inverted import sort_by_key
from plsa_cli.corpus.sparse import Sparse
from plsa_cli.native.loader import kernels
from plsa_cli.threads import Threads

_NO_TIMES = np.zeros(1, np.float32)


def strongest_products(
    rows: Sparse,
    scales: Array,
    keep: int,
    threads: Threads,
    pause: Callable[[], None] = lambda: None,
    wanted: Array | None = None,
    times: Array | None = None,
    window: float = 0.0,
) -> Sparse:
    """Row i: the `keep` largest positive values, over other items j, of sum(X[:, i] X[:, j]) scales[j].

    Only the `wanted` rows are filled. With `times` for the cells, a user counts for a pair only if they
    are within `window` seconds, or one of the two is unknown.
    """
    users, items, weights = rows.cells()
    n_items, keep = rows.n_columns, min(keep, rows.n_columns)
    order, starts = sort_by_key(items, n_items)
    by_item = starts, users[order], weights[order], _NO_TIMES if times is None else times[order]
    by_user = rows.starts[:], items, weights, _NO_TIMES if times is None else times
    window, scales = 0.0 if times is None else window, scales.astype(np.float32)
    wanted = np.arange(n_items, dtype=np.int32) if wanted is None else wanted.astype(np.int32)

    def fill(block: slice) -> tuple[Array, Array, Array]:
        own = wanted[block]
        columns, values = np.zeros((len(own), keep), np.int32), np.zeros((len(own), keep), np.float32)
        sums, latest = np.zeros(n_items + 1, np.float32), np.full(n_items + 1, -1, np.int32)
        scratch = sums, latest, np.empty_like(latest)
        kernels().strongest_products(
            len(own), own, *by_item, *by_user, window, scales, keep, columns, values, *scratch
        )
        kept = values > 0
        return np.repeat(own, kept.sum(axis=1)), columns[kept], values[kept]

    return table_of(threads.map(fill, blocks(len(wanted), size=512)), n_items, pause)


def table_of(pieces: Iterable[tuple[Array, Array, Array]], n_items: int, pause: Callable[[], None]) -> Sparse:
    """An items x items table from pieces of (source, target, value), with `pause` called between them."""
    found = [(np.zeros(0, np.int32), np.zeros(0, np.int32), np.zeros(0, np.float32))]
    for piece in pieces:
        found.append(piece)
        pause()
    sources, targets, values = map(np.concatenate, zip(*found, strict=True))
    found.clear()
    order, starts = sort_by_key(sources, n_items)
    return Sparse(starts, targets[order], values[order], n_items)
