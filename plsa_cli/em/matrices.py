"""The padded float32 matrices that the kernels work on, and operations on them row by row.

An operation is a list of bound kernels. `apply` runs it now. A step instead adds it to a pass that visits
those rows anyway, while they are in the cache.
"""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from plsa_cli.native.loader import Kernel, Pass, kernels, run_passes
from plsa_cli.native.target import width_for
from plsa_cli.runtime.arrays import Array, LazyArray, blocks
from plsa_cli.runtime.machine import Threads
from plsa_cli.runtime.workspace import Workspace

# Below this, products of two probabilities are denormal and slow the late iterations.
FLOOR = 1e-15
_BLOCK_FLOATS = 1 << 14


def topic_row(values: Array | float, n_topics: int) -> Array:
    """One padded row, with `values` for its topics and zeros after them."""
    row = np.zeros(width_for(n_topics), np.float32)
    row[:n_topics] = values
    return row


def padded(matrix: LazyArray, workspace: Workspace, *, hot: bool = False) -> Array:
    """A copy of `matrix`, rows x topics, with each row padded for the kernels."""
    n_rows, n_topics = matrix.shape
    result = workspace.zeros((n_rows, width_for(n_topics)), np.float32, hot=hot)
    for rows in blocks(n_rows, n_topics):
        result[rows, :n_topics] = matrix[rows]
    return result


class Scaling:
    """matrix = max(matrix * factors + offsets, FLOOR), with a factor and an offset for each topic.

    The kernel reads `factors` and `offsets` when it runs, so they can be set again for each step.
    """

    def __init__(self, n_topics: int) -> None:
        factors, offsets, floors = (topic_row(value, n_topics) for value in (1, 0, FLOOR))
        self.factors, self.offsets = factors[:n_topics], offsets[:n_topics]
        self._kernel = kernels().scale_columns.bind(len(floors), factors, offsets, floors)

    def of(self, matrix: Array) -> list[Kernel]:
        return [self._kernel.bind(matrix)]


def tempering(matrix: Array, beta: float) -> list[Kernel]:
    """Raises `matrix` to the power `beta`, in place."""
    return [] if beta == 1 else [kernels().temper.bind(matrix, matrix.shape[1], beta)]


def extrapolation(current: Array, previous: Array, momentum: float, beta: float) -> list[Kernel]:
    """Overwrites `previous` with `current` extrapolated away from it in log space, and tempered."""
    return [kernels().extrapolate.bind(current, previous, current.shape[1], momentum, beta)]


def over_rows(matrix: Array, row_kernels: Sequence[Kernel]) -> list[Pass]:
    """A pass of `row_kernels` over all the rows of `matrix`, or none if there is nothing to do."""
    return [Pass(_even_bounds(*matrix.shape), row_kernels)] if row_kernels else []


def apply(matrix: Array, row_kernels: Sequence[Kernel], threads: Threads) -> None:
    run_passes(over_rows(matrix, row_kernels), threads)


@lru_cache(64)
def _even_bounds(n_rows: int, width: int) -> Array:
    return np.append(np.arange(0, n_rows, max(1, _BLOCK_FLOATS // width), dtype=np.int64), n_rows)
