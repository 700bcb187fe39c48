"""A sparse matrix as the EM kernels take it: validated, and cut into blocks of rows for the threads."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

from plsa_cli.native.loader import Kernel, Pass
from plsa_cli.runtime.arrays import Array, even_bounds

# The work in one block, counted in non-zeros.
_BLOCK_NNZ = 1 << 13
# The fixed cost of a row, counted likewise. Without it a block could hold any number of empty rows.
_NNZ_PER_ROW = 4


class SparseRows(Protocol):
    """A matrix in compressed sparse rows, such as a `corpus.csr.CSR`."""

    @property
    def n_columns(self) -> int: ...

    def kernel_arrays(self) -> tuple[Array, Array, Array]:
        """`indptr`, `indices` and `data`. It raises if a row or column is out of bounds; no kernel checks."""


class RowBlocks(NamedTuple):
    """The arrays of a valid CSR matrix. Block b is its rows bounds[b] to bounds[b + 1]."""

    indptr: Array
    indices: Array
    data: Array
    n_rows: int
    n_columns: int
    nnz: int
    bounds: Array

    @classmethod
    def of(cls, matrix: SparseRows, *, in_one_block: bool = False) -> "RowBlocks":
        """Cut `matrix` into blocks of about equal work.

        The blocks do not depend on the number of threads, so neither do sums that are taken block by block.
        """
        indptr, indices, data = matrix.kernel_arrays()
        n_rows = len(indptr) - 1
        if in_one_block:
            bounds = np.array([0, n_rows])
        else:
            work_before_row = indptr + _NNZ_PER_ROW * np.arange(n_rows + 1)
            # Consecutive rows are grouped, with about _BLOCK_NNZ of work and one row at least to a group.
            bounds = even_bounds(work_before_row, _BLOCK_NNZ)
        return cls(
            indptr=indptr,
            indices=indices,
            data=data,
            n_rows=n_rows,
            n_columns=matrix.n_columns,
            nnz=int(indptr[-1] - indptr[0]),
            bounds=bounds,
        )

    @property
    def n_blocks(self) -> int:
        return len(self.bounds) - 1

    def pass_of(self, kernels: Sequence[Kernel]) -> Pass:
        """A pass that runs `kernels`, in turn, on each block."""
        return Pass(self.bounds, kernels)
