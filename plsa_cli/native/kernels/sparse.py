"""Arranging, adding and multiplying the rows of sparse matrices."""

import numpy as np

from plsa_cli.native.jit import F32, I32, I64, U8, Single, inline, kernel
from plsa_cli.native.kernels.ranking import finish, key_of, offer, score_of
from plsa_cli.native.simd import at, prefetch

AHEAD = 16
ADD, LARGEST = 0, 1
LEFT_OUT = 2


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


@inline
def _combined(old: Single, term: Single, how: int) -> Single:
    return old + term if how == ADD else max(old, term) if how == LARGEST else term


@kernel
def dense_product(
    n_rows: int, a_indptr: I64, a_indices: I32, a_data: F32, b_indptr: I64, b_indices: I32, b_data: F32,
    how: int, n_columns: int, out: F32,
) -> None:  # fmt: skip
    """out = A B, where `out` begins as zeros. `how` is ADD, or keeps the LARGEST term, or else the last."""
    for i in range(n_rows):
        row = at(out, i * n_columns)
        for p in range(a_indptr[i], a_indptr[i + 1]):
            middle, factor = a_indices[p], a_data[p]
            for q in range(b_indptr[middle], b_indptr[middle + 1]):
                row[b_indices[q]] = _combined(row[b_indices[q]], factor * b_data[q], how)


@kernel
def sparse_product(
    n_rows: int, a_indptr: I64, a_indices: I32, a_data: F32, b_indptr: I64, b_indices: I32, b_data: F32,
    how: int, indptr: I64, indices: I32, data: F32, sums: F32, is_met: U8,
) -> None:  # fmt: skip
    """As `dense_product`, into a CSR with one place to spare. The last two are zeros, a row long."""
    count = 0
    for i in range(n_rows):
        for p in range(a_indptr[i], a_indptr[i + 1]):
            middle, factor = a_indices[p], a_data[p]
            later = b_indptr[a_indices[min(p + 1, a_indptr[n_rows] - 1)]]
            for line in range(0, 64, 16):
                prefetch((b_indices, b_data), later + line)
            for q in range(b_indptr[middle], b_indptr[middle + 1]):
                j = b_indices[q]
                sums[j] = _combined(sums[j], factor * b_data[q], how)
                indices[count] = j
                count += 1 - is_met[j]
                is_met[j] = 1
        for p in range(indptr[i], count):
            j = indices[p]
            data[p], sums[j], is_met[j] = sums[j], np.float32(0), 0
        indptr[i + 1] = count


@inline
def _mark(marks: U8, indices: I32, first: int, end: int, is_set: bool) -> None:
    for p in range(first, end):
        marks[indices[p]] = marks[indices[p]] & 1 | LEFT_OUT * is_set


@kernel
def best_in_rows(
    n_rows: int, indptr: I64, indices: I32, data: F32, gap_indptr: I64, gap_indices: I32,
    n_columns: int, marks: U8, k: int, keys: I64, pool: I64,
) -> None:  # fmt: skip
    """The `k` best of each row, its zeros included, without its gaps or the columns whose `marks` are 1."""
    for i in range(n_rows):
        count, bar = 0, np.float32(-np.inf)
        _mark(marks, gap_indices, gap_indptr[i], gap_indptr[i + 1], True)
        for p in range(indptr[i], indptr[i + 1]):
            if not data[p] < bar and not marks[indices[p]]:
                count = offer(pool, count, k, key_of(data[p], indices[p]))
                bar = score_of(pool[2 * k])
        if not bar > 0:
            _mark(marks, indices, indptr[i], indptr[i + 1], True)
            j = 0
            while j < n_columns and key_of(np.float32(0), j) > pool[2 * k]:
                if not marks[j]:
                    count = offer(pool, count, k, key_of(np.float32(0), j))
                j += 1
            _mark(marks, indices, indptr[i], indptr[i + 1], False)
        _mark(marks, gap_indices, gap_indptr[i], gap_indptr[i + 1], False)
        finish(pool, count, k, at(keys, i * k))


@kernel
def dots_at(
    n_rows: int, a_indptr: I64, a_indices: I32, a_data: F32, wanted_indptr: I64, wanted: I32, out: F32,
    row: F32, has_b: int, b_indptr: I64, b_indices: I32, b_data: F32,
) -> None:  # fmt: skip
    """Fill `out` with the values of A, or of A B', in the places of a CSR. `row` is a row of zeros."""
    for i in range(n_rows):
        for p in range(a_indptr[i], a_indptr[i + 1]):
            row[a_indices[p]] = a_data[p]
        for p in range(wanted_indptr[i], wanted_indptr[i + 1]):
            if has_b:
                dot = np.float32(0)
                for q in range(b_indptr[wanted[p]], b_indptr[wanted[p] + 1]):
                    dot += b_data[q] * row[b_indices[q]]
                out[p] = dot
            else:
                out[p] = row[wanted[p]]
        for p in range(a_indptr[i], a_indptr[i + 1]):
            row[a_indices[p]] = 0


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
    keys: I64,
    pool: I64,
    sums: F32,
    latest: I32,
    touched: I32,
) -> None:
    """Row i of `keys`: the `keep` largest positive values of (A B)[own[i]] * scales.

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
        count = 0
        for t in range(n_touched):
            j = touched[t]
            value, sums[j] = sums[j] * scales[j], np.float32(0)
            if value > 0 and j != own[i]:
                count = offer(pool, count, keep, key_of(value, j))
        finish(pool, count, keep, at(keys, i * keep))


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
    keys: I64,
    pool: I64,
) -> None:
    """For the unit rows `first` to `end`: the `keep` closest other rows whose cosine is `least` or more.

    A word's head has the rows with a length of `least` or more left from that word on, the longest first.
    `dense` has a zero for each word, and `met` for each row.
    """
    for i in range(first, end):
        count, rest = 0, 1.0001
        for p in range(indptr[i], indptr[i + 1]):
            dense[words[p]] = values[p]
        met[i] = i + 1
        for p in range(indptr[i], indptr[i + 1]):
            for q in range(head_indptr[words[p]], head_indptr[words[p] + 1]):
                # Nothing beats a full list of exact copies.
                if (
                    rest * head_rests[q] * head_rests[q] < least * least - 1e-4
                    or score_of(pool[2 * keep]) > 0.999999
                ):
                    break
                j = head_rows[q]
                if met[j] != i + 1:
                    met[j], start = i + 1, indptr[j]
                    score = _cosine_above(
                        dense, at(words, start), at(values, start), indptr[j + 1] - start, least
                    )
                    if score > 0:
                        count = offer(pool, count, keep, key_of(score, j))
            rest -= values[p] * values[p]
            if rest < least * least:
                break
        for p in range(indptr[i], indptr[i + 1]):
            dense[words[p]] = 0
        finish(pool, count, keep, at(keys, (i - first) * keep))
