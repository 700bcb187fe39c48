"""The compact forms in which a model's page holds its numbers.

A `Ranking` is parallel arrays of rows, ids and scores, in order of row and then of falling score. On the
page, each row's ranking is a flat list: an id, its score in thousandths, the next id, its score, and so on.
"""

from collections.abc import Callable
from itertools import pairwise

import numpy as np

from plsa_cli.runtime.arrays import Array, blocks
from plsa_cli.runtime.ranking import Ranking, top_k

# A topic that has less of a word or a document than this is not shown with it.
FAINTEST = 0.01
# A word or a document shows so many of its topics at most.
_MOST_TOPICS = 8

# An object of the page's JSON.
Table = dict[str, object]


def encoded(ranking: Ranking, n_rows: int) -> list[list[int]]:
    """Each of the `n_rows` rows of `ranking` as a flat list of ids and thousandths."""
    thousandths = np.rint(np.minimum(ranking.scores, 1).astype(float) * 1000).astype(np.int64)
    interleaved = np.column_stack([ranking.ids, thousandths]).ravel()
    return lists_by_row(np.repeat(ranking.rows, 2), interleaved, n_rows)


def lists_by_row(rows: Array, values: Array, n_rows: int) -> list[list[int]]:
    """A list of `values` for each of `n_rows` rows. `rows` has each value's row, and is sorted."""
    all_values = values.tolist()
    row_starts = np.searchsorted(rows, np.arange(n_rows + 1)).tolist()
    return [all_values[first:end] for first, end in pairwise(row_starts)]


def encoded_topics(distributions_of: Callable[[Array], Array], ids: Array, n_topics: int) -> list[list[int]]:
    """For each of `ids`, a ranking of its strongest topic, however faint, and the next ones down to FAINTEST.

    `distributions_of` takes some of the ids, and returns their p(z|d) or p(z|w) as ids x topics.
    """
    rankings = []
    for block in blocks(len(ids), n_topics):
        distributions = distributions_of(ids[block])
        thresholds = np.minimum(distributions.max(axis=1, keepdims=True), FAINTEST)
        shown = top_k(np.where(distributions >= thresholds, distributions, -np.inf), _MOST_TOPICS)
        rankings += encoded(shown, len(distributions))
    return rankings


def to_four_digits(values: Array) -> list[float]:
    return [float(f"{value:.4g}") for value in values.tolist()]
