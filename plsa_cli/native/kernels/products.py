"""A product of two sparse matrices, of which only each row's largest cells are kept."""

import numpy as np

from plsa_cli.native.jit import F32, I32, I64, Single, inline, kernel
from plsa_cli.native.simd import at


@inline
def _replace_least(values: F32, columns: I32, size: int, value: Single, column: int) -> None:
    """`values` is a heap with its least at the root."""
    place = 0
    while 2 * place + 1 < size:
        child = 2 * place + 1
        child += values[min(child + 1, size - 1)] < values[child]
        if values[child] >= value:
            break
        values[place], columns[place] = values[child], columns[child]
        place = child
    values[place], columns[place] = value, column


@kernel
def strongest_products(
    n_rows: int,
    own: I32,
    a_starts: I64,
    a_columns: I32,
    a_weights: F32,
    a_times: F32,
    b_starts: I64,
    b_columns: I32,
    b_weights: F32,
    b_times: F32,
    window: Single,
    scales: F32,
    keep: int,
    columns: I32,
    values: F32,
    sums: F32,
    latest: I32,
    touched: I32,
) -> None:
    """Row i of `columns` and `values`, which start as zeros: the `keep` largest of (A B)[own[i]] * scales.

    Column own[i] is left out. With a `window` above 0, so is any term whose two times are further apart.
    The last three are scratch, one longer than a row of B: `sums` starts as zeros and `latest` as -1.
    """
    for i in range(n_rows):
        n_touched = 0
        for p in range(a_starts[own[i]], a_starts[own[i] + 1]):
            middle, weight = a_columns[p], a_weights[p]
            for q in range(b_starts[middle], b_starts[middle + 1]):
                if window > 0 and abs(a_times[p] - b_times[q]) > window:
                    continue
                j = b_columns[q]
                sums[j] += weight * b_weights[q]
                touched[n_touched] = j
                n_touched += latest[j] != i
                latest[j] = i
        heap = at(values, i * keep)
        for t in range(n_touched):
            j = touched[t]
            value, sums[j] = sums[j] * scales[j], np.float32(0)
            if value > heap[0] and j != own[i]:
                _replace_least(heap, at(columns, i * keep), keep, value, j)
