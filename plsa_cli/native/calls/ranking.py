"""Room for the best scores that a kernel finds, and reading them back.

A kernel packs a score and its id into one int64, a key. Only `kernels/ranking.py` knows how. Here it matters
only that the better of two keys is the larger, and that NO_KEY, the smallest, marks an empty place.
"""

import numpy as np

from plsa_cli.native.layouts import NO_KEY
from plsa_cli.native.loader import kernel
from plsa_cli.runtime.arrays import Array
from plsa_cli.runtime.ranking import Ranking


def empty_keys(n_rows: int, k: int) -> Array:
    """Room for the `k` best keys of each row."""
    return np.full((n_rows, k), NO_KEY, np.int64)


def empty_pool(k: int) -> Array:
    """The scratch in which a kernel gathers one row's candidates for its `k` best: 2 k, and a threshold."""
    return np.full(2 * k + 1, NO_KEY, np.int64)


def ranking_of(keys: Array) -> Ranking:
    """The ids and scores in `keys`, which is rows x k, with each row's keys in any order.

    The result is in order of row and then of falling score, with ties by rising id. It has no empty places.
    """
    n_rows, k = keys.shape
    n_filled = np.count_nonzero(keys != NO_KEY)
    rows = np.empty(n_filled, np.int64)
    ids = np.empty(n_filled, np.int64)
    scores = np.empty(n_filled, np.float32)
    # The kernel reads each sorted row from its end.
    kernel("unpack_keys")(keys=np.sort(keys, axis=1), n_rows=n_rows, k=k, rows=rows, ids=ids, scores=scores)
    return Ranking(rows=rows, ids=ids, scores=scores)
