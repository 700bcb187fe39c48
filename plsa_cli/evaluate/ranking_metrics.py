"""Measures of a ranking against judgments. Each gives one value for each row, and higher is better."""

import numpy as np

from plsa_cli.arrays import Array
from plsa_cli.corpus.sparse import Sparse
from plsa_cli.ranking import Ranking, places


def gains_of(ranking: Ranking, judged: Sparse) -> Array:
    """The weight in `judged` of each ranked entry, or 0. The rows of the two correspond."""
    rows, ids, grades = judged.cells()
    if not len(grades):
        return np.zeros(len(ranking.ids))
    width = max(judged.n_columns, int(ranking.ids.max(initial=0)) + 1)
    keys = rows.astype(np.int64) * width + ids
    wanted = ranking.rows.astype(np.int64) * width + ranking.ids
    order = np.argsort(keys)
    found = order[np.minimum(np.searchsorted(keys, wanted, sorter=order), len(keys) - 1)]
    return np.where(keys[found] == wanted, grades[found], 0.0)


def ndcg(ranking: Ranking, judged: Sparse, k: int) -> Array:
    """The sum of grade / log2(rank + 1) over the top `k`, as a share of the most that it could be.

    `judged` has every relevant entry with its grade, also those that could never be ranked.
    """
    rows, _, grades = judged.cells()
    ideal = _discounted(rows, grades[np.lexsort((-grades, rows))], len(judged), k)
    reached = _discounted(ranking.rows, gains_of(ranking, judged), len(judged), k)
    return reached / np.where(ideal > 0, ideal, 1)


def precision(ranking: Ranking, judged: Sparse, k: int) -> Array:
    """The share of `k` places that hold a relevant entry."""
    return _hits(ranking, judged, k) / k


def recall(ranking: Ranking, judged: Sparse, k: int) -> Array:
    """The share of the relevant entries that are in the top `k`."""
    rows, _, grades = judged.cells()
    return _hits(ranking, judged, k) / np.maximum(np.bincount(rows, grades > 0, len(judged)), 1)


def _hits(ranking: Ranking, judged: Sparse, k: int) -> Array:
    is_hit = (gains_of(ranking, judged) > 0) & (places(ranking.rows) < k)
    return np.bincount(ranking.rows, is_hit, len(judged))


def _discounted(rows: Array, gains: Array, n_rows: int, k: int) -> Array:
    place = places(rows)
    return np.bincount(rows, np.where(place < k, gains / np.log2(place + 2), 0), n_rows)
