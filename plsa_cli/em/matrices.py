"""Making the padded float32 matrices that the kernels work on, and running kernels over their rows.

An operation on a matrix is a list of bound kernels from `native/calls/matrices.py`. `apply` runs it now.
A step instead adds it to a pass that visits those rows anyway, while they are in the cache.
"""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from plsa_cli.native.loader import Kernel, Pass, run_passes
from plsa_cli.native.target import width_for
from plsa_cli.runtime.arrays import Array, LazyArray, blocks
from plsa_cli.runtime.threads import Threads
from plsa_cli.runtime.workspace import Workspace

# A block of 64 KB stays in the cache while several kernels go over it.
_BLOCK_FLOATS = 1 << 14


def padded_zeros(n_rows: int, n_topics: int, workspace: Workspace, *, hot: bool = False) -> Array:
    """Zeros with room for `n_topics` in a row of whole SIMD vectors. A `hot` matrix is read at random."""
    return workspace.zeros((n_rows, width_for(n_topics)), np.float32, hot=hot)


def padded(matrix: LazyArray, workspace: Workspace, *, hot: bool = False) -> Array:
    """A copy of `matrix`, rows x topics, in `padded_zeros`."""
    n_rows, n_topics = matrix.shape
    result = padded_zeros(n_rows, n_topics, workspace, hot=hot)
    for rows in blocks(n_rows, n_topics):
        result[rows, :n_topics] = matrix[rows]
    return result


def over_rows(matrix: Array, row_kernels: Sequence[Kernel]) -> list[Pass]:
    """A pass of `row_kernels` over all the rows of `matrix`, or no pass if there is no kernel."""
    if not row_kernels:
        return []
    return [Pass(_block_bounds(*matrix.shape), row_kernels)]


def apply(matrix: Array, row_kernels: Sequence[Kernel], threads: Threads) -> None:
    """Run `row_kernels` over all the rows of `matrix`."""
    run_passes(over_rows(matrix, row_kernels), threads)


@lru_cache(64)
def _block_bounds(n_rows: int, width: int) -> Array:
    """The first row of each block, and then `n_rows`. Every step asks for the same few, so they are kept."""
    rows_per_block = max(1, _BLOCK_FLOATS // width)
    return np.append(np.arange(0, n_rows, rows_per_block, dtype=np.int64), n_rows)
