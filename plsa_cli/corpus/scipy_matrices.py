"""Checking a user's scipy matrix, whose arrays anybody may have changed, before native code reads it."""

from typing import Any

from plsa_cli.errors import UsageError


def require_well_formed(matrix: Any) -> None:
    """Refuse a sparse matrix with an entry outside its shape. Anything else passes unchanged."""
    from scipy.sparse import issparse

    layout = matrix.format if issparse(matrix) else None
    # scipy checks a matrix as it is made, so a second one is made of the same arrays. `check_format` may also
    # change a matrix, which must not happen to the user's.
    try:
        if layout == "coo":
            type(matrix)((matrix.data, matrix.coords), shape=matrix.shape)
        elif layout in ("csr", "csc", "bsr"):
            twin = type(matrix)((matrix.data, matrix.indices, matrix.indptr), shape=matrix.shape)
            twin.check_format(full_check=True)
    except ValueError as error:
        raise UsageError(
            f"the sparse matrix is malformed ({error}); build it again from its entries"
        ) from error
