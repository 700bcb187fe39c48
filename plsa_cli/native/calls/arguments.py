"""What the functions that call kernels share: the types of sparse arguments, and checks."""

from typing import NamedTuple, Protocol

from plsa_cli.runtime.arrays import Array, are_below


class SparseRows(Protocol):
    """A matrix in compressed sparse rows, as `corpus.csr.CSR` is."""

    @property
    def n_columns(self) -> int: ...

    def __len__(self) -> int: ...

    def kernel_arrays(self) -> tuple[Array, Array, Array]:
        """`indptr`, `indices` and `data`. It raises if a row or column is out of bounds; no kernel checks."""


class CsrArrays(NamedTuple):
    """Row i has the int32 columns indices[indptr[i] : indptr[i + 1]], and their float32 values in `data`."""

    indptr: Array
    indices: Array
    data: Array

    @classmethod
    def of(cls, matrix: SparseRows) -> "CsrArrays":
        return cls(*matrix.kernel_arrays())

    def used_indices(self) -> Array:
        """The columns of all the rows. `indices` holds more if the rows are a view of a larger matrix."""
        return self.indices[self.indptr[0] : self.indptr[-1]]


def require(condition: object, expectation: str) -> None:
    """Raise unless `condition` holds. A failure is a bug in the caller, and never the user's mistake."""
    if not condition:
        raise ValueError(f"a kernel needs {expectation}")


def require_row_for_each_column(matrix: SparseRows, other: SparseRows) -> None:
    """Raise unless each column in which `matrix` has an entry is the number of a row of `other`."""
    if matrix.n_columns > len(other):
        columns = CsrArrays.of(matrix).used_indices()
        require(are_below(columns, len(other)), "a row of one matrix for each column of the other")
