"""Array types, and the ways of cutting arrays that every layer needs."""

from collections.abc import Iterator
from typing import Any, Protocol

import numpy as np

Array = np.ndarray[Any, np.dtype[Any]]


class Rows(Protocol):
    """An array in memory or in the store. Index it to get numpy data; `rows[:]` is all of it.

    A stored array verifies only the part that is indexed, so take no more than you need.
    """

    @property
    def shape(self) -> tuple[int, ...]: ...
    @property
    def dtype(self) -> np.dtype[Any]: ...
    def __len__(self) -> int: ...
    def __getitem__(self, key: Any, /) -> Any: ...


def blocks(n_rows: int, row_size: int = 1, size: int = 1 << 20) -> Iterator[slice]:
    """Consecutive slices of `n_rows` rows, each of about `size` elements."""
    step = max(1, size // max(1, row_size))
    return (slice(first, min(first + step, n_rows)) for first in range(0, n_rows, step))


def starts_of(lengths: Array) -> Array:
    """Where each of consecutive runs starts, and where the last one ends."""
    starts = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=starts[1:])
    return starts


def cut_evenly(starts: Array, size: float) -> Array:
    """Boundaries that cut runs into groups of nearly equal total length, about `size` at most."""
    n_groups = max(1, int(np.ceil((starts[-1] - starts[0]) / size)))
    inner = np.searchsorted(starts, np.linspace(starts[0], starts[-1], n_groups + 1)[1:-1])
    bounds = np.concatenate([[0], inner, [len(starts) - 1]])
    return bounds[np.diff(bounds, prepend=-1) > 0]


def spans(firsts: Array, lengths: Array) -> Array:
    """`range(first, first + length)` for each pair, one after another."""
    starts = starts_of(lengths)
    return np.arange(starts[-1]) + np.repeat(firsts - starts[:-1], lengths)
