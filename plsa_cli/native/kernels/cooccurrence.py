"""For each item, the other items that the same users took most.

X is a sparse matrix of users x items. An entry of it has a visit for each time that its user took its item,
and a visit's age is the time from then until now.

A result is a key: a score and an id in one int64, from `key_of`. `offer` gathers a row's candidates in the
scratch `pool`, and `finish` writes the best k of them, in no order, and empties the pool.
"""

import numpy as np

from plsa_cli.native.jit import F32, I32, I64, Single, inline, kernel
from plsa_cli.native.kernels.ranking import finish, key_of, offer
from plsa_cli.native.simd import at


@inline
def _are_within_window(visit_offsets: I64, ages: F32, entry: int, other_entry: int, window: Single) -> bool:
    """Whether a visit of `entry` is within `window` of one of `other_entry`. An age of NaN is near any.

    Each entry's visits are in order of falling age, so the walk always moves on from the older of two.
    """
    p = visit_offsets[entry]
    q = visit_offsets[other_entry]
    while p < visit_offsets[entry + 1] and q < visit_offsets[other_entry + 1]:
        gap = ages[p] - ages[q]
        if not abs(gap) > window:
            return True
        p += gap > 0
        q += gap < 0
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
    """Fill row i of `keys`, n_rows x k, with the largest positive values of (X.T @ X)[items[i]] * scales.

    The item itself is left out. X is users x items, as the CSR `user_indptr`, `user_items` and `weights`.
    `item_indptr` and `item_users` are its transpose, whose entries are at `item_positions` in X.

    Entry p of X has its visits' `ages` from visit_offsets[p] to visit_offsets[p + 1]. With a `window` above
    0, a user counts for two items only if it visited them within that time of each other.

    The last three are scratch, with a place for each item. `sums` starts as zeros. `latest_rows` has the last
    row that added to each sum, and starts as -1. `touched` lists a row's items, and has one place to spare.
    """
    for i in range(n_rows):
        n_touched = 0
        for p in range(item_indptr[items[i]], item_indptr[items[i] + 1]):
            user = item_users[p]
            weight = weights[item_positions[p]]
            for q in range(user_indptr[user], user_indptr[user + 1]):
                if window > 0 and not _are_within_window(visit_offsets, ages, item_positions[p], q, window):
                    continue
                j = user_items[q]
                sums[j] += weight * weights[q]
                # To spare a branch, the item is always written, and is kept only if it is new in this row.
                touched[n_touched] = j
                n_touched += latest_rows[j] != i
                latest_rows[j] = i
        n_candidates = 0
        for t in range(n_touched):
            j = touched[t]
            value = sums[j] * scales[j]
            sums[j] = np.float32(0)
            if value > 0 and j != items[i]:
                n_candidates = offer(pool, n_candidates, k, key_of(value, j))
        finish(pool, n_candidates, k, at(keys, i * k))
