"""Grouping close vectors into cells. The search for neighbours compares a whole cell at a time."""

import numpy as np

from plsa_cli.native.layouts import MOST_NESTED_SPLITS, REGISTERS_PER_CELL
from plsa_cli.native.loader import kernel
from plsa_cli.native.target import vector_lanes
from plsa_cli.runtime.arrays import Array

# The kernel splits ranges of the vectors in two, and seeds each split with the seed plus a number made from
# its range's ends. Shifted by this much, two seeds seldom give the same sum.
_SEED_SHIFT = 32


def cell_size() -> int:
    """The number of vectors in a cell, which is one for each lane of a few of this CPU's SIMD registers."""
    return REGISTERS_PER_CELL * vector_lanes()


def order_by_cell(*, vectors: Array, seed: int) -> Array:
    """An int32 permutation of the float32 rows `vectors`, in which each run of `cell_size()` are close.

    It is the order of the leaves of a random projection tree. Each `seed`, such as 0, 1 or 2, gives another.
    """
    n_vectors, width = vectors.shape
    order = np.empty(n_vectors, np.int32)
    kernel("order_by_cell")(
        vectors=vectors,
        width=width,
        n_vectors=n_vectors,
        seed=seed << _SEED_SHIFT,
        order=order,
        # Scratch: a sort key for each vector and a stack of open ranges, and the two centres of a split.
        keys=np.empty(n_vectors + MOST_NESTED_SPLITS, np.int64),
        centres=np.empty((2, width), np.float32),
    )
    return order
