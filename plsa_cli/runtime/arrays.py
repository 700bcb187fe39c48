"""Array types, and splitting arrays into blocks of even size, or into runs such as the rows of a CSR."""

import math
from collections.abc import Iterator
from typing import Any, Protocol

import numpy as np

Array = np.ndarray[Any, np.dtype[Any]]


class LazyArray(Protocol):
    """A numpy array, or one in a saved model's files. Indexing gives numpy data, and `array[:]` all of it.

    A stored array verifies the checksums of only the part that is indexed, so take no more than you need.
    """

    @property
    def shape(self) -> tuple[int, ...]: ...
    @property
    def dtype(self) -> np.dtype[Any]: ...
    def __len__(self) -> int: ...
    def __getitem__(self, key: Any, /) -> Any: ...


def blocks(n_rows: int, row_size: int = 1, size: int = 1 << 20) -> Iterator[slice]:
    """Cut `n_rows` rows of `row_size` elements into consecutive slices of about `size` elements."""
    rows_per_block = max(1, size // max(1, row_size))
    return (slice(first, min(first + rows_per_block, n_rows)) for first in range(0, n_rows, rows_per_block))


def are_below(ids: Array, n: int) -> bool:
    """Whether all the integers `ids` are from 0 to n - 1."""
    if not len(ids):
        return True
    # Read as unsigned, a negative number is huge, so one pass checks both ends.
    unsigned = ids.view(f"u{ids.itemsize}")
    return int(unsigned.max()) < n


def offsets_of(lengths: Array) -> Array:
    """Where each of consecutive runs of `lengths` starts, and where the last ends: [2, 3] gives [0, 2, 5]."""
    offsets = np.zeros(len(lengths) + 1, np.int64)
    lengths.cumsum(out=offsets[1:])
    return offsets


def even_bounds(offsets: Array, size: float) -> Array:
    """Group the runs that `offsets` delimits, so that the groups' total lengths are even and about `size`.

    Group g is the runs from bounds[g] up to bounds[g + 1], and has at least one.
    """
    n_runs = len(offsets) - 1
    n_groups = math.ceil((offsets[-1] - offsets[0]) / size)
    if n_groups <= 1:
        return np.array([0, n_runs] if n_runs else [0])
    ideal_cuts = np.linspace(offsets[0], offsets[-1], n_groups + 1)[1:-1]
    bounds = np.concatenate([[0], np.searchsorted(offsets, ideal_cuts), [n_runs]])
    # Several cuts may fall within one long run.
    is_distinct = np.diff(bounds, prepend=-1) > 0
    return bounds[is_distinct]


def spans(firsts: Array, lengths: Array) -> Array:
    """Concatenate `range(first, first + length)` for each pair: [5, 1] and [2, 3] give [5, 6, 1, 2, 3]."""
    offsets = offsets_of(lengths)
    return np.arange(offsets[-1]) + (firsts - offsets[:-1]).repeat(lengths)
