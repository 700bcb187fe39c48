"""Keeping the best of many scores. A key is an int64 that orders by score, and then by falling id.

`runtime.arrays.ranking_of` turns rows of keys back into ids and scores.
"""

from typing import Any

import numpy as np

from plsa_cli.native.jit import F32, I64, Single, inline, kernel

f32, i32 = np.float32, np.int32
LAST_ID, NO_KEY = 0x7FFFFFFF, -(1 << 63)


@inline
def _ordered(bits: Any) -> Any:
    """Makes the bits of floats order as the floats do. It is its own inverse."""
    return i32(bits ^ ((bits >> 31) & LAST_ID))


@inline
def key_of(score: Single, number: int) -> Any:
    return (np.int64(_ordered(f32(score + f32(0)).view(i32))) << 32) | (LAST_ID - number)


@inline
def score_of(key: int) -> Single:
    """NaN for NO_KEY."""
    return i32(_ordered(key >> 32)).view(f32)


@inline
def id_of(key: int) -> int:
    return LAST_ID - (key & LAST_ID)


@inline
def select(keys: I64, first: int, end: int, middle: int) -> None:
    """Arrange the distinct keys[first:end] so that those before `middle` are the largest."""
    while end - first > 1:
        a, b, c = keys[first], keys[(first + end) // 2], keys[end - 1]
        pivot, split = max(min(a, b), min(max(a, b), c)), first
        pivot -= pivot == max(a, b, c)
        for p in range(first, end):
            key = keys[p]
            keys[p], keys[split] = keys[split], key
            split += key > pivot
        if split == middle:
            return
        first, end = (split, end) if split < middle else (first, split)


@inline
def offer(pool: I64, count: int, k: int, key: int) -> int:
    """Add `key` to the `count` in `pool`, if it could be among the best `k`. Gives the new count.

    `pool` has room for 2 k + 1. The last is a key that the best all beat, and begins as NO_KEY.
    """
    pool[count] = key
    count += key > pool[2 * k]
    return count if count < 2 * k else _thinned(pool, count, k)


@inline
def _thinned(pool: I64, count: int, k: int) -> int:
    select(pool, 0, count, k)
    least = pool[0]
    for p in range(k):
        least = min(least, pool[p])
    pool[2 * k] = least
    return k


@inline
def finish(pool: I64, count: int, k: int, keys: I64) -> None:
    """Move the best `k` of `pool` to `keys`, and make it ready for the next row."""
    for p in range(_thinned(pool, count, k) if count > k else count):
        keys[p] = pool[p]
    pool[2 * k] = NO_KEY


@kernel
def unpack_keys(keys: I64, n_rows: int, k: int, rows: I64, ids: I64, scores: F32) -> None:
    """Write the row, id and score of every key, each row's best first. A row of `keys` is in rising order."""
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
