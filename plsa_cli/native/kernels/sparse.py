"""Arranging and adding the rows of sparse matrices."""

from plsa_cli.native.jit import F32, I32, I64, kernel
from plsa_cli.native.simd import at, prefetch

AHEAD = 16


@kernel
def count_keys(keys: I32, n: int, counts: I64) -> None:
    for p in range(n):
        counts[keys[p]] += 1


@kernel
def place_by_key(keys: I32, n: int, next_place: I64, source: I32, size: int, target: I32) -> None:
    """A stable counting sort of values of one or two words. next_place starts as each key's first place."""
    for p in range(n):
        # Waiting for the target's memory would take most of the time.
        prefetch((target,), next_place[keys[min(p + AHEAD, n - 1)]] * size)
        place = next_place[keys[p]]
        next_place[keys[p]] = place + 1
        target[place * size] = source[p * size]
        target[place * size + size - 1] = source[p * size + size - 1]


@kernel
def number_distinct(starts: I64, n_rows: int, columns: I32, latest: I32, numbers: I32, ends: I64) -> None:
    """Number the distinct (row, column) pairs from 0, in order of first appearance.

    Cell p gets numbers[p], and row i's numbers stop at ends[i]. `latest` has a -1 for every column.
    """
    count = 0
    for i in range(n_rows):
        first = count
        for p in range(starts[i], starts[i + 1]):
            if latest[columns[p]] < first:
                latest[columns[p]] = count
                count += 1
            numbers[p] = latest[columns[p]]
        ends[i] = count


@kernel
def add_weighted_rows(
    n_picks: int, targets: I64, picks: I32, factors: F32, starts: I64, columns: I32, weights: F32, out: F32
) -> None:
    """For each pick p, add factors[p] times sparse row picks[p] to the dense row at out[targets[p]]."""
    for p in range(n_picks):
        row, factor = at(out, targets[p]), factors[p]
        for q in range(starts[picks[p]], starts[picks[p] + 1]):
            row[columns[q]] += factor * weights[q]
