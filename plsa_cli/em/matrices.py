"""Making the padded float32 matrices that the kernels work on, and running kernels over their rows.

A matrix has a column for each topic, and is padded: zeros fill each row up to whole SIMD vectors. A `Kernel`
is a native function with its arguments bound, which works on a block of rows. A `Pass` cuts the rows into
blocks, which the threads share, and runs its kernels in turn on each.

`apply` runs kernels at once. `over_rows` only makes the pass, for a caller that runs several in one go.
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
    """Padded zeros, `n_rows` x `n_topics`, which are mapped from a scratch file if memory is short.

    A `hot` matrix is one that will be read at random, so it may take more memory before it goes to disk.
    """
    return workspace.zeros((n_rows, width_for(n_topics)), np.float32, hot=hot)


def padded(matrix: LazyArray, workspace: Workspace, *, hot: bool = False) -> Array:
    """A padded copy of `matrix`, rows x topics. `hot` is as for `padded_zeros`."""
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
    """The first row of each block, and then `n_rows`. Cached, since each EM step asks for the same few."""
    rows_per_block = max(1, _BLOCK_FLOATS // width)
    return np.append(np.arange(0, n_rows, rows_per_block, dtype=np.int64), n_rows)
