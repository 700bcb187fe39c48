"""Scores from an item-to-item table: each of a user's items adds its row."""

from collections.abc import Callable

import numpy as np

from plsa_cli.arrays import Array
from plsa_cli.corpus.sparse import Sparse
from plsa_cli.recommend.audience import Audience


class Table:
    """With np.maximum for `combine`, only the user's item that does most for another counts."""

    def __init__(self, table: Sparse, combine: np.ufunc = np.add) -> None:
        self._table, self._combine = table, combine

    def scores(self, audience: Audience, users: Array) -> Array:
        return spread(audience.taken(users), self._table.take, audience.n_items, self._combine)

    def shares(self, audience: Audience, user: Array, items: Array) -> Array:
        return dense_columns(self._table.take(audience.taken(user).columns[:]), items)


def spread(
    links: Sparse, take: Callable[[Array], Sparse], n_columns: int, combine: np.ufunc = np.add
) -> Array:
    """The dense product of `links` and the sparse matrix whose rows `take` gives."""
    product = np.zeros((len(links), n_columns), np.float32)
    for i, row in enumerate(product):
        sources, weights = links.row(i)
        reached = take(sources)
        combine.at(row, reached.columns[:], reached.weights[:] * np.repeat(weights, reached.lengths()))
    return product


def dense_columns(matrix: Sparse, wanted: Array) -> Array:
    """The distinct columns `wanted` of `matrix`."""
    rows, columns, weights = matrix.cells()
    places = np.full(matrix.n_columns, -1)
    places[wanted] = np.arange(len(wanted))
    dense = np.zeros((len(matrix), len(wanted) + 1))
    dense[rows, places[columns]] = weights
    return dense[:, :-1]
