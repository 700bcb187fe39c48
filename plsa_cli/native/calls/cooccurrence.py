"""For each item, the other items that the same users took most."""

from typing import NamedTuple

import numpy as np

from plsa_cli.native.calls.arguments import CsrArrays, SparseRows, require
from plsa_cli.native.calls.ranking import empty_keys, empty_pool, ranking_of
from plsa_cli.native.loader import kernel
from plsa_cli.runtime.arrays import Array
from plsa_cli.runtime.ranking import Ranking


class ItemIndex(NamedTuple):
    """The transpose of a users x items CSR. Item i has the entries indptr[i] to indptr[i + 1]."""

    indptr: Array
    # For each entry, as int32: its user, and its position among the non-zeros of the CSR.
    users: Array
    positions: Array


class TimeWindow(NamedTuple):
    """The visits, each one time that a user took an item. Two count as together within `seconds`."""

    seconds: float
    # Non-zero p of the CSR has the visits offsets[p] to offsets[p + 1], oldest first.
    offsets: Array
    # For each visit, as float32: the seconds from it until now, or NaN if that is unknown.
    ages: Array


# With 0 seconds the kernel reads neither array.
_NO_WINDOW = TimeWindow(seconds=0.0, offsets=np.zeros(1, np.int64), ages=np.zeros(1, np.float32))


def strongest_products(
    *,
    items: slice,
    by_user: SparseRows,
    by_item: ItemIndex,
    scales: Array,
    k: int,
    window: TimeWindow | None = None,
) -> Ranking:
    """For each item i of `items`, the `k` largest positive values of sum(X[:, i] * X[:, j]) * scales[j].

    X is `by_user`, j is not i, and `scales` is float32. With a `window` of more than 0 seconds, a user counts
    for a pair only if two of its visits to them are within the window, or one has no time. The ranking's
    row 0 is for `items.start`, and its ids are the items j, best first.
    """
    n_items = by_user.n_columns
    user_rows = CsrArrays.of(by_user)
    nnz = user_rows.indptr[-1]
    window = window or _NO_WINDOW
    require(0 <= items.start <= items.stop <= n_items, "items that are columns of the matrix")
    require(len(by_item.indptr) == n_items + 1 and len(scales) >= n_items, "an index and scales of all items")
    require(len(by_item.users) == len(by_item.positions) == nnz, "an index of all the non-zeros")
    require(window.seconds <= 0 or len(window.offsets) > nnz, "the visits of all the non-zeros")
    # The kernel fills these with each row's best, a score and an id to each int64.
    keys = empty_keys(items.stop - items.start, k)
    kernel("strongest_products")(
        n_rows=len(keys),
        items=np.arange(items.start, items.stop, dtype=np.int32),
        item_indptr=by_item.indptr,
        item_users=by_item.users,
        item_positions=by_item.positions,
        user_indptr=user_rows.indptr,
        user_items=user_rows.indices,
        weights=user_rows.data,
        visit_offsets=window.offsets,
        ages=window.ages,
        window=window.seconds,
        scales=scales,
        k=k,
        keys=keys,
        # The rest is scratch, for one row's candidates and for its sum with each item.
        pool=empty_pool(k),
        sums=np.zeros(n_items, np.float32),
        # The last row that added to each sum, and below, the items that the current row has added to.
        latest_rows=np.full(n_items, -1, np.int32),
        # The kernel writes each item before it knows whether that is new, so it needs a place to spare.
        touched=np.empty(n_items + 1, np.int32),
    )
    return ranking_of(keys)
