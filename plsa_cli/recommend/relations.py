"""Tables of related items, to correct predicted ratings. Row j has the items that a rating of j informs."""

from collections.abc import Callable

import numpy as np

from plsa_cli.corpus.inverted import inverted
from plsa_cli.corpus.sparse import Sparse
from plsa_cli.em.standardise import Scales
from plsa_cli.recommend.interactions import Interactions, affordable_width
from plsa_cli.recommend.products import strongest_products
from plsa_cli.recommend.ratings import surprises
from plsa_cli.workspace import Workspace

_WIDTH = 300


def relation_tables(ratings: Sparse, workspace: Workspace, pause: Callable[[], None]) -> dict[str, Sparse]:
    """Items that the same users rate, and items that surprise them the same way; none if there is no room."""
    width = affordable_width(_WIDTH, ratings.n_columns, workspace)
    if not width:
        return {}
    log = Interactions(ratings).shortened()

    def cosines(rows: Sparse, prior: float, power: int) -> Sparse:
        squares = np.bincount(rows.columns[:], rows.weights[:] ** 2, rows.n_columns)
        scales = ((squares + prior) ** -0.5).astype(np.float32)
        table = strongest_products(rows, scales, width, workspace.threads, pause)
        weights = (table.weights[:] * np.repeat(scales, table.lengths())) ** power
        return inverted(Sparse(table.starts, table.columns, weights, table.n_columns))

    surprised = log.weighted(surprises(log.rows, Scales.fitted(ratings), np.arange(len(ratings))))
    return {"corated": cosines(log.by_user_degree(0.5), 0.5, 2), "agreeing": cosines(surprised, 10, 1)}
