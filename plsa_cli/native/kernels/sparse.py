"""Arranging, adding and multiplying the rows of sparse matrices."""

import numpy as np

from plsa_cli.native.jit import F32, I32, I64, Single, inline, kernel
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
def number_distinct(indptr: I64, n_rows: int, columns: I32, latest: I32, numbers: I32, ends: I64) -> None:
    """Number the distinct (row, column) pairs from 0, in order of first appearance.

    Entry p gets numbers[p], and row i's numbers stop at ends[i]. `latest` has a -1 for every column.
    """
    count = 0
    for i in range(n_rows):
        first = count
        for p in range(indptr[i], indptr[i + 1]):
            if latest[columns[p]] < first:
                latest[columns[p]] = count
                count += 1
            numbers[p] = latest[columns[p]]
        ends[i] = count


@kernel
def add_weighted_rows(
    n_picks: int, targets: I64, picks: I32, factors: F32, indptr: I64, columns: I32, weights: F32, out: F32
) -> None:
    """For each pick p, add factors[p] times sparse row picks[p] to the dense row at out[targets[p]]."""
    for p in range(n_picks):
        row, factor = at(out, targets[p]), factors[p]
        for q in range(indptr[picks[p]], indptr[picks[p] + 1]):
            row[columns[q]] += factor * weights[q]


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


@inline
def _ever_meet(offsets: I64, ages: F32, a: int, b: int, window: Single) -> bool:
    """Whether runs `a` and `b` of falling `ages` have two that are within `window`, or one that is NaN."""
    p, q = offsets[a], offsets[b]
    while p < offsets[a + 1] and q < offsets[b + 1]:
        gap = ages[p] - ages[q]
        if not abs(gap) > window:
            return True
        p, q = p + (gap > 0), q + (gap < 0)
    return False


@kernel
def strongest_products(
    n_rows: int,
    own: I32,
    a_indptr: I64,
    a_indices: I32,
    a_places: I32,
    b_indptr: I64,
    b_indices: I32,
    b_data: F32,
    offsets: I64,
    ages: F32,
    window: Single,
    scales: F32,
    keep: int,
    columns: I32,
    values: F32,
    sums: F32,
    latest: I32,
    touched: I32,
) -> None:
    """Row i of `columns` and `values`, which begin as zeros: the `keep` largest of (A B)[own[i]] * scales.

    A is the transpose of B, and `a_places` has each of its non-zeros' place in B. Column own[i] is left out.
    With a `window` above 0, so is any term whose two non-zeros' runs of `ages` are always further apart.
    The last three are scratch, one longer than a row of B: `sums` starts as zeros and `latest` as -1.
    """
    for i in range(n_rows):
        n_touched = 0
        for p in range(a_indptr[own[i]], a_indptr[own[i] + 1]):
            middle, weight = a_indices[p], b_data[a_places[p]]
            for q in range(b_indptr[middle], b_indptr[middle + 1]):
                if window > 0 and not _ever_meet(offsets, ages, a_places[p], q, window):
                    continue
                j = b_indices[q]
                sums[j] += weight * b_data[q]
                touched[n_touched] = j
                n_touched += latest[j] != i
                latest[j] = i
        heap = at(values, i * keep)
        for t in range(n_touched):
            j = touched[t]
            value, sums[j] = sums[j] * scales[j], np.float32(0)
            if value > heap[0] and j != own[i]:
                _replace_least(heap, at(columns, i * keep), keep, value, j)


@inline
def _cosine_above(dense: F32, words: I32, values: F32, n: int, least: Single) -> Single:
    """The dot product of two unit vectors, or 0 as soon as the first lacks too much of the second."""
    dot, missing = np.float32(0), np.float32(0)
    for p in range(n):
        dot += values[p] * dense[words[p]]
        missing += values[p] * values[p] if dense[words[p]] == 0 else np.float32(0)
        if missing > 1.0001 - least * least:
            return np.float32(0)
    return dot if dot >= least else np.float32(0)


@kernel
def close_rows(
    indptr: I64,
    words: I32,
    values: F32,
    head_indptr: I64,
    head_rows: I32,
    head_rests: F32,
    least: Single,
    keep: int,
    first: int,
    end: int,
    dense: F32,
    met: I32,
    found: I32,
    scores: F32,
) -> None:
    """For the unit rows `first` to `end`: the `keep` closest other rows whose cosine is `least` or more.

    A word's head has the rows with a length of `least` or more left from that word on, the longest first.
    The last four begin as zeros: `dense` has a place for each word, and `met` for each row.
    """
    for i in range(first, end):
        heap, rest = at(scores, (i - first) * keep), 1.0001
        for p in range(indptr[i], indptr[i + 1]):
            dense[words[p]] = values[p]
        met[i] = i + 1
        for p in range(indptr[i], indptr[i + 1]):
            for q in range(head_indptr[words[p]], head_indptr[words[p] + 1]):
                # Nothing beats a full list of exact copies.
                if rest * head_rests[q] * head_rests[q] < least * least - 1e-4 or heap[0] > 0.999999:
                    break
                j = head_rows[q]
                if met[j] != i + 1:
                    met[j], start = i + 1, indptr[j]
                    score = _cosine_above(
                        dense, at(words, start), at(values, start), indptr[j + 1] - start, least
                    )
                    if score > heap[0]:
                        _replace_least(heap, at(found, (i - first) * keep), keep, score, j)
            rest -= values[p] * values[p]
            if rest < least * least:
                break
        for p in range(indptr[i], indptr[i + 1]):
            dense[words[p]] = 0
