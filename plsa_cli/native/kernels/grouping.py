"""Counting, sorting and numbering small integers, such as the columns of a sparse matrix."""

from plsa_cli.native.jit import I32, I64, inline, kernel
from plsa_cli.native.simd import prefetch

# The sort prefetches a value's place in the output this many values before it writes there.
PREFETCH_DISTANCE = 16


@kernel
def count_keys(keys: I32, n: int, counts: I64) -> None:
    """Add to counts[k] the number of the `n` keys that are k."""
    for p in range(n):
        counts[keys[p]] += 1


@inline
def _copy_value(source: I32, position: int, target: I32, place: int, ints_per_value: int) -> None:
    """Copy a value of one or two int32. Copying the first and the last needs neither loop nor branch."""
    target[place * ints_per_value] = source[position * ints_per_value]
    target[place * ints_per_value + ints_per_value - 1] = source[
        position * ints_per_value + ints_per_value - 1
    ]


@kernel
def place_by_key(keys: I32, n: int, next_places: I64, values: I32, ints_per_value: int, out: I32) -> None:
    """A stable counting sort of `n` values into `out`. Each value is one or two int32.

    next_places[k] starts as the first place in `out` for the values with key k, and is overwritten.
    """
    for p in range(n):
        # Waiting for the output's memory would take most of the time.
        later_key = keys[min(p + PREFETCH_DISTANCE, n - 1)]
        prefetch((out,), next_places[later_key] * ints_per_value)
        place = next_places[keys[p]]
        next_places[keys[p]] = place + 1
        _copy_value(values, p, out, place, ints_per_value)


@kernel
def number_distinct(
    indptr: I64, n_rows: int, columns: I32, latest_numbers: I32, numbers: I32, row_ends: I64
) -> None:
    """Number the distinct (row, column) pairs of a CSR from 0, in order of first appearance.

    Entry p gets numbers[p], and row i's numbers stop at row_ends[i]. `numbers` may be `columns` itself.
    `latest_numbers` starts as -1 for every column, and is left with the number that each was last given.
    """
    n_pairs = 0
    for i in range(n_rows):
        first_of_row = n_pairs
        for p in range(indptr[i], indptr[i + 1]):
            if latest_numbers[columns[p]] < first_of_row:
                latest_numbers[columns[p]] = n_pairs
                n_pairs += 1
            numbers[p] = latest_numbers[columns[p]]
        row_ends[i] = n_pairs
