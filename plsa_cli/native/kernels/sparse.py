"""Arranging cells into rows."""

from plsa_cli.native.jit import I32, I64, kernel


@kernel
def place_by_key(keys: I32, n_keys: int, next_place: I64, order: I32) -> None:
    """A stable counting sort: order[place] = position, where next_place[key] is each key's first place."""
    for position in range(n_keys):
        key = keys[position]
        order[next_place[key]] = position
        next_place[key] += 1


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
