"""Typed calls of the kernels that work on a dense matrix row by row, and the layout of such a matrix.

A matrix is float32, with a column for each topic. It is padded: zeros fill each row up to whole SIMD vectors.
The kernels that these functions return have their arguments bound, and are not yet run. They belong in a
`Pass`: a sweep over the rows, which the threads share a block at a time.
"""

import numpy as np

from plsa_cli.native.loader import Kernel, Pass, kernel
from plsa_cli.native.target import width_for
from plsa_cli.runtime.arrays import Array

# The least probability. Below it, products of two probabilities are denormal and slow the late iterations.
FLOOR = 1e-15


def topic_row(values: Array | float, n_topics: int) -> Array:
    """One padded row, with `values` for its topics and zeros after them."""
    row = np.zeros(width_for(n_topics), np.float32)
    row[:n_topics] = values
    return row


def check_shape(name: str, array: Array, *shape: int) -> None:
    """Refuse an array of another shape than a kernel will take it to have."""
    if array.shape != shape:
        raise ValueError(f"{name} must have the shape {shape}, and has {array.shape}")


def check_length(name: str, array: Array, least: int) -> None:
    """Refuse an array that is shorter than the part of it that a kernel will use."""
    if len(array) < least:
        raise ValueError(f"{name} must have a length of {least} at least, and has {len(array)}")


class Scaling:
    """matrix = max(matrix * factors + offsets, FLOOR), with a factor and an offset for each topic.

    The kernel reads `factors` and `offsets` when it runs, so they can be refilled in place for each step.
    """

    def __init__(self, n_topics: int) -> None:
        padded_factors = topic_row(1, n_topics)
        padded_offsets = topic_row(0, n_topics)
        self.factors = padded_factors[:n_topics]
        self.offsets = padded_offsets[:n_topics]
        self._width = len(padded_factors)
        self._kernel = kernel("scale_columns").bind(
            width=self._width,
            factors=padded_factors,
            offsets=padded_offsets,
            floors=topic_row(FLOOR, n_topics),
        )

    def of(self, matrix: Array) -> Kernel:
        """The kernel that scales `matrix` in place."""
        check_shape("matrix", matrix, len(matrix), self._width)
        return self._kernel.bind(matrix=matrix)


class Extrapolation:
    """Overwrites `previous` with a guess at the next iterate, raised to the power `beta`.

    previous = (current * clip(current / previous, 1/4, 4) ** momentum) ** beta
    """

    def __init__(self, *, current: Array, previous: Array, beta: float) -> None:
        check_shape("previous", previous, *current.shape)
        self._kernel = kernel("extrapolate").bind(
            current=current, previous=previous, width=current.shape[1], beta=beta
        )

    def with_momentum(self, momentum: float) -> Kernel:
        return self._kernel.bind(momentum=momentum)


def tempering(matrix: Array, *, beta: float) -> list[Kernel]:
    """The kernel that raises `matrix` to the power `beta` in place, or no kernel if `beta` is 1."""
    if beta == 1:
        return []
    return [kernel("temper").bind(matrix=matrix, width=matrix.shape[1], beta=beta)]


def copying(*, source: Array, target: Array) -> Kernel:
    """The kernel that copies the rows of `source` to `target`."""
    check_shape("target", target, *source.shape)
    return kernel("copy_rows").bind(matrix=source, out=target, width=source.shape[1])


def gathering_totals(*, block_totals: Array, totals: Array) -> Pass:
    """The pass that adds the rows of `block_totals` to the float64 `totals`, and sets those rows to zero.

    It has one block, so one thread adds the rows, in order, and the result does not depend on timing.
    """
    n_rows, width = block_totals.shape
    check_shape("totals", totals, width)
    gather = kernel("gather_totals").bind(block_totals=block_totals, width=width, totals=totals)
    return Pass(np.array([0, n_rows]), [gather])
