"""The padded float32 matrices that the kernels work on, and operations on a whole one."""

import numpy as np

from plsa_cli.arrays import Array, Rows, blocks
from plsa_cli.native.loader import kernels, vector_lanes
from plsa_cli.threads import Threads
from plsa_cli.workspace import Workspace

# Below this, products of two probabilities are denormal and slow the late iterations.
FLOOR = 1e-15
_BLOCK_FLOATS = 1 << 16


def width_for(n_topics: int) -> int:
    """Topics padded to whole vectors."""
    return -(-n_topics // vector_lanes()) * vector_lanes()


def topic_row(values: Array | float, n_topics: int) -> Array:
    """One padded row."""
    row = np.zeros(width_for(n_topics), np.float32)
    row[:n_topics] = values
    return row


def padded(matrix: Rows, workspace: Workspace, *, hot: bool = False) -> Array:
    n_rows, n_topics = matrix.shape
    result = workspace.zeros((n_rows, width_for(n_topics)), np.float32, hot=hot)
    for rows in blocks(n_rows, n_topics):
        result[rows, :n_topics] = matrix[rows]
    return result


def scale_columns(matrix: Array, factors: Array, offsets: Array | float, threads: Threads) -> None:
    """matrix = max(matrix * factors + offsets, FLOOR) in the columns of the topics, in place."""
    n_rows, width = matrix.shape
    bounds = _bounds(n_rows, max(1, _BLOCK_FLOATS // width))
    rows = [topic_row(values, len(factors)) for values in (factors, offsets, FLOOR)]
    threads.share(len(bounds) - 1, lambda queue: kernels().scale_columns(queue, bounds, matrix, width, *rows))


def temper(matrix: Array, beta: float, threads: Threads) -> None:
    """Raise `matrix` to the power `beta`, in place."""
    if beta != 1:
        bounds = _bounds(matrix.size, _BLOCK_FLOATS)
        threads.share(len(bounds) - 1, lambda queue: kernels().temper(queue, bounds, matrix, beta))


def extrapolate(current: Array, previous: Array, momentum: float, beta: float, threads: Threads) -> None:
    """Overwrite `previous` with `current` carried on in log space, and tempered."""
    bounds = _bounds(current.size, _BLOCK_FLOATS)
    threads.share(
        len(bounds) - 1, lambda queue: kernels().extrapolate(queue, bounds, current, previous, momentum, beta)
    )


def _bounds(n: int, step: int) -> Array:
    return np.append(np.arange(0, n, step, dtype=np.int64), n)
