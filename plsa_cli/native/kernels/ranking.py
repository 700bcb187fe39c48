"""Keeping the best of many scores.

A key is an int64 that holds a float32 score in its upper half and an id in its lower half. Keys order as
their scores do, and of two with one score, that with the lower id is the larger. No other file knows this.

A pool gathers one row's best k keys. It has room for 2 k candidates, and after them a threshold that every
new candidate must beat. Each time it fills up, the worse half goes and the threshold rises. The
threshold starts as NO_KEY, the smallest int64, which also marks an empty place in a row of keys.
"""

import numpy as np

from plsa_cli.native.jit import F32, I64, Int32, Single, inline, kernel
from plsa_cli.native.layouts import NO_KEY

HALF_BITS = 32
# All the bits of an int32 or a float32 but its sign.
MAGNITUDE = 0x7FFFFFFF
SIGN_BIT = 31
LARGEST_ID = MAGNITUDE


@inline
def _ordered(bits: Int32) -> Int32:
    """Flip the magnitude of a negative float, so that bits order as their floats do. It undoes itself."""
    all_ones_if_negative = bits >> SIGN_BIT
    return np.int32(bits ^ (all_ones_if_negative & MAGNITUDE))


@inline
def key_of(score: Single, number: int) -> int:
    """The key of the id `number` with `score`."""
    # Adding 0 turns -0 into 0, so that the two tie.
    bits = np.float32(score + np.float32(0)).view(np.int32)
    upper_half = _ordered(bits) << HALF_BITS
    return upper_half | (LARGEST_ID - number)


@inline
def score_of(key: int) -> Single:
    """The score in `key`. That of NO_KEY is NaN, so that every comparison with it is false."""
    return np.int32(_ordered(key >> HALF_BITS)).view(np.float32)


@inline
def id_of(key: int) -> int:
    return LARGEST_ID - (key & LARGEST_ID)


@inline
def _pivot_of(a: int, b: int, c: int) -> int:
    """The median of three keys, lowered if need be so that one of them is above it and one is not."""
    median = max(min(a, b), min(max(a, b), c))
    # In a range of two keys, one is taken twice.
    is_largest = median == max(a, b, c)
    return median - is_largest


@inline
def select(keys: I64, first: int, end: int, middle: int) -> None:
    """Arrange the distinct keys[first:end] so that those before `middle` are the largest: a quickselect."""
    while end - first > 1:
        pivot = _pivot_of(keys[first], keys[(first + end) // 2], keys[end - 1])
        split = first
        # Every key is swapped, and `split` moves past the large ones. A branch here could not be predicted.
        for p in range(first, end):
            key = keys[p]
            keys[p] = keys[split]
            keys[split] = key
            split += key > pivot
        if split == middle:
            return
        if split < middle:
            first = split
        else:
            end = split


@inline
def threshold_of(pool: I64, k: int) -> int:
    """The key that a candidate must beat to enter `pool`. It is NO_KEY until the pool has first been full."""
    return pool[2 * k]


@inline
def _keep_best(pool: I64, n_candidates: int, k: int) -> None:
    """Move the best `k` candidates to the front of `pool`, and make the worst of them its threshold."""
    select(pool, 0, n_candidates, k)
    worst = pool[0]
    for p in range(k):
        worst = min(worst, pool[p])
    pool[2 * k] = worst


@inline
def offer(pool: I64, n_candidates: int, k: int, key: int) -> int:
    """Add `key` to the candidates in `pool`, if it could be among the best `k`. Returns their new number."""
    pool[n_candidates] = key
    n_candidates += key > threshold_of(pool, k)
    if n_candidates < 2 * k:
        return n_candidates
    _keep_best(pool, n_candidates, k)
    return k


@inline
def finish(pool: I64, n_candidates: int, k: int, keys: I64) -> None:
    """Copy the best `k` candidates of `pool` to `keys`, in no order, and make it ready for the next row.

    If there are fewer, the other places of `keys` are left as they were.
    """
    if n_candidates > k:
        _keep_best(pool, n_candidates, k)
        n_candidates = k
    for p in range(n_candidates):
        keys[p] = pool[p]
    pool[2 * k] = NO_KEY


@kernel
def unpack_keys(keys: I64, n_rows: int, k: int, rows: I64, ids: I64, scores: F32) -> None:
    """Write the row, id and score of every key but NO_KEY, with each row's best first.

    `keys` is n_rows x k, and each of its rows is in rising order.
    """
    n_written = 0
    for i in range(n_rows):
        for p in range(k - 1, -1, -1):
            key = keys[i * k + p]
            if key == NO_KEY:
                break
            rows[n_written] = i
            ids[n_written] = id_of(key)
            scores[n_written] = score_of(key)
            n_written += 1
