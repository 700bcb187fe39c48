"""Rankings in the short form that the page reads: id, thousandths, id, thousandths, ..."""

from collections.abc import Callable
from itertools import pairwise

import numpy as np

from plsa_cli.arrays import Array, blocks
from plsa_cli.ranking import Ranking, joined_rankings, top_k

FAINTEST = 0.01


def packed(ranking: Ranking, n_rows: int) -> list[list[int]]:
    thousandths = np.rint(np.minimum(ranking.scores, 1).astype(float) * 1000).astype(np.int64)
    return by_row(np.repeat(ranking.rows, 2), np.column_stack([ranking.ids, thousandths]).ravel(), n_rows)


def by_row(rows: Array, values: Array, n_rows: int) -> list[list[int]]:
    flat, starts = values.tolist(), np.searchsorted(rows, np.arange(n_rows + 1)).tolist()
    return [flat[first:end] for first, end in pairwise(starts)]


def packed_mixes(mixes_of: Callable[[Array], Array], ids: Array, n_topics: int, most: int) -> list[list[int]]:
    """For each of `ids`, its strongest topic and the next ones down to `FAINTEST`."""
    found = []
    for block in blocks(len(ids), n_topics):
        mixes = mixes_of(ids[block])
        bars = np.minimum(mixes.max(axis=1, keepdims=True), FAINTEST)
        best = top_k(np.where(mixes >= bars, mixes, -np.inf), most)
        found.append(Ranking(best.rows + block.start, best.ids, best.scores))
    return packed(joined_rankings(found), len(ids))


def significant(values: Array) -> list[float]:
    return [float(f"{value:.4g}") for value in values.tolist()]
