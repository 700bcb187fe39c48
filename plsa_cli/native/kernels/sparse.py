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
def place_by_key(keys: I32, n: int, next_places: I64, values: I32, words_per_value: int, out: I32) -> None:
    """A stable counting sort of values of one or two words. next_places starts as each key's first place."""
    for p in range(n):
        # Waiting for the out's memory would take most of the time.
        prefetch((out,), next_places[keys[min(p + AHEAD, n - 1)]] * words_per_value)
        place = next_places[keys[p]]
        next_places[keys[p]] = place + 1
        out[place * words_per_value] = values[p * words_per_value]
        out[place * words_per_value + words_per_value - 1] = values[p * words_per_value + words_per_value - 1]


@kernel
def number_distinct(
    indptr: I64, n_rows: int, columns: I32, latest_numbers: I32, numbers: I32, row_ends: I64
) -> None:
    """Number the distinct (row, column) pairs from 0, in order of first appearance.

    Entry p gets numbers[p], and row i's numbers stop at row_ends[i]. `latest_numbers` has a -1 for every
    column.
    """
    count = 0
    for i in range(n_rows):
        first = count
        for p in range(indptr[i], indptr[i + 1]):
            if latest_numbers[columns[p]] < first:
                latest_numbers[columns[p]] = count
                count += 1
            numbers[p] = latest_numbers[columns[p]]
        row_ends[i] = count


@inline
def _combined(old: Single, term: Single, how: int) -> Single:
    return old + term if how == ADD else max(old, term) if how == LARGEST else term


@kernel
def dense_product(
    n_rows: int,
    left_indptr: I64,
    left_indices: I32,
    left_data: F32,
    right_indptr: I64,
    right_indices: I32,
    right_data: F32,
    combine: int,
    n_columns: int,
    out: F32,
) -> None:
    """out = A B, where `out` begins as zeros. `combine` is ADD, or keeps the LARGEST term, or else the
    last."""
    for i in range(n_rows):
        row = at(out, i * n_columns)
        for p in range(left_indptr[i], left_indptr[i + 1]):
            middle, factor = left_indices[p], left_data[p]
            for q in range(right_indptr[middle], right_indptr[middle + 1]):
                row[right_indices[q]] = _combined(row[right_indices[q]], factor * right_data[q], combine)


@kernel
def sparse_product(
    n_rows: int,
    left_indptr: I64,
    left_indices: I32,
    left_data: F32,
    right_indptr: I64,
    right_indices: I32,
    right_data: F32,
    combine: int,
    out_indptr: I64,
    out_indices: I32,
    out_data: F32,
    dense_row: F32,
    is_in_row: U8,
) -> None:
    """As `dense_product`, into a CSR with one place to spare. The last two are zeros, a row long."""
    count = 0
    for i in range(n_rows):
        for p in range(left_indptr[i], left_indptr[i + 1]):
            middle, factor = left_indices[p], left_data[p]
            later = right_indptr[left_indices[min(p + 1, left_indptr[n_rows] - 1)]]
            for line in range(0, 64, 16):
                prefetch((right_indices, right_data), later + line)
            for q in range(right_indptr[middle], right_indptr[middle + 1]):
                j = right_indices[q]
                dense_row[j] = _combined(dense_row[j], factor * right_data[q], combine)
                out_indices[count] = j
                count += 1 - is_in_row[j]
                is_in_row[j] = 1
        for p in range(out_indptr[i], count):
            j = out_indices[p]
            out_data[p], dense_row[j], is_in_row[j] = dense_row[j], np.float32(0), 0
        out_indptr[i + 1] = count


@inline
def _mark(marks: U8, indices: I32, first: int, end: int, is_set: bool) -> None:
    for p in range(first, end):
        marks[indices[p]] = marks[indices[p]] & 1 | LEFT_OUT * is_set


@kernel
def best_in_rows(
    n_rows: int,
    indptr: I64,
    indices: I32,
    scores: F32,
    left_out_indptr: I64,
    left_out_indices: I32,
    n_columns: int,
    marks: U8,
    k: int,
    keys: I64,
    pool: I64,
) -> None:
    """The `k` best of each row, its zeros included, without its gaps or the columns whose `marks` are 1."""
    for i in range(n_rows):
        count, bar = 0, np.float32(-np.inf)
        _mark(marks, left_out_indices, left_out_indptr[i], left_out_indptr[i + 1], True)
        for p in range(indptr[i], indptr[i + 1]):
            if not scores[p] < bar and not marks[indices[p]]:
                count = offer(pool, count, k, key_of(scores[p], indices[p]))
                bar = score_of(pool[2 * k])
        if not bar > 0:
            _mark(marks, indices, indptr[i], indptr[i + 1], True)
            j = 0
            while j < n_columns and key_of(np.float32(0), j) > pool[2 * k]:
                if not marks[j]:
                    count = offer(pool, count, k, key_of(np.float32(0), j))
                j += 1
            _mark(marks, indices, indptr[i], indptr[i + 1], False)
        _mark(marks, left_out_indices, left_out_indptr[i], left_out_indptr[i + 1], False)
        finish(pool, count, k, at(keys, i * k))


@kernel
def dots_at(
    n_rows: int,
    left_indptr: I64,
    left_indices: I32,
    left_data: F32,
    wanted_indptr: I64,
    wanted_indices: I32,
    out: F32,
    dense_row: F32,
    has_right: int,
    right_indptr: I64,
    right_indices: I32,
    right_data: F32,
) -> None:
    """Fill `out` with the values of A, or of A B', in the places of a CSR. `dense_row` is a dense_row of
    zeros."""
    for i in range(n_rows):
        for p in range(left_indptr[i], left_indptr[i + 1]):
            dense_row[left_indices[p]] = left_data[p]
        for p in range(wanted_indptr[i], wanted_indptr[i + 1]):
            if has_right:
                dot = np.float32(0)
                for q in range(right_indptr[wanted_indices[p]], right_indptr[wanted_indices[p] + 1]):
                    dot += right_data[q] * dense_row[right_indices[q]]
                out[p] = dot
            else:
                out[p] = dense_row[wanted_indices[p]]
        for p in range(left_indptr[i], left_indptr[i + 1]):
            dense_row[left_indices[p]] = 0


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
    items: I32,
    item_indptr: I64,
    item_users: I32,
    item_positions: I32,
    user_indptr: I64,
    user_items: I32,
    weights: F32,
    visit_offsets: I64,
    ages: F32,
    window: Single,
    scales: F32,
    k: int,
    keys: I64,
    pool: I64,
    sums: F32,
    latest_rows: I32,
    touched: I32,
) -> None:
    """Row i of `keys`: the `k` largest positive values of (A B)[items[i]] * scales.

    A is the transpose of B, and `item_positions` has each of its non-zeros' place in B. Column items[i]
    is left out.
    With a `window` above 0, so is any term whose two non-zeros' runs of `ages` are always further apart.
    The last three are scratch, one longer than a row of B: `sums` starts as zeros and `latest_rows` as -1.
    """
    for i in range(n_rows):
        n_touched = 0
        for p in range(item_indptr[items[i]], item_indptr[items[i] + 1]):
            middle, weight = item_users[p], weights[item_positions[p]]
            for q in range(user_indptr[middle], user_indptr[middle + 1]):
                if window > 0 and not _ever_meet(visit_offsets, ages, item_positions[p], q, window):
                    continue
                j = user_items[q]
                sums[j] += weight * weights[q]
                touched[n_touched] = j
                n_touched += latest_rows[j] != i
                latest_rows[j] = i
        count = 0
        for t in range(n_touched):
            j = touched[t]
            value, sums[j] = sums[j] * scales[j], np.float32(0)
            if value > 0 and j != items[i]:
                count = offer(pool, count, k, key_of(value, j))
        finish(pool, count, k, at(keys, i * k))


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
    prefix_indptr: I64,
    prefix_rows: I32,
    prefix_norms: F32,
    least_cosine: Single,
    k: int,
    first: int,
    end: int,
    dense_row: F32,
    compared_with: I32,
    keys: I64,
    pool: I64,
) -> None:
    """For the unit rows `first` to `end`: the `k` closest other rows whose cosine is `least_cosine` or more.

    A word's head has the rows with a length of `least_cosine` or more left from that word on, the
    longest first.
    `dense_row` has a zero for each word, and `compared_with` for each row.
    """
    for i in range(first, end):
        count, rest = 0, 1.0001
        for p in range(indptr[i], indptr[i + 1]):
            dense_row[words[p]] = values[p]
        compared_with[i] = i + 1
        for p in range(indptr[i], indptr[i + 1]):
            for q in range(prefix_indptr[words[p]], prefix_indptr[words[p] + 1]):
                # Nothing beats a full list of exact copies.
                if (
                    rest * prefix_norms[q] * prefix_norms[q] < least_cosine * least_cosine - 1e-4
                    or score_of(pool[2 * k]) > 0.999999
                ):
                    break
                j = prefix_rows[q]
                if compared_with[j] != i + 1:
                    compared_with[j], start = i + 1, indptr[j]
                    score = _cosine_above(
                        dense_row, at(words, start), at(values, start), indptr[j + 1] - start, least_cosine
                    )
                    if score > 0:
                        count = offer(pool, count, k, key_of(score, j))
            rest -= values[p] * values[p]
            if rest < least_cosine * least_cosine:
                break
        for p in range(indptr[i], indptr[i + 1]):
            dense_row[words[p]] = 0
        finish(pool, count, k, at(keys, (i - first) * k))
