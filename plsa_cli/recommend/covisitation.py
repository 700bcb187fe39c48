"""The co-visitation table: how often two items go together, allowing for how common each is."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from plsa_cli.arrays import Array
from plsa_cli.corpus.sparse import Sparse
from plsa_cli.recommend.interactions import Interactions, affordable_width
from plsa_cli.recommend.products import strongest_products
from plsa_cli.workspace import Workspace

DAY = 86_400
WIDTH = 250


@dataclass(frozen=True)
class Covisitation:
    """table[i, j] = sum(degree(u)^-user_power) / degree(i)^source_power / degree(j)^target_power.

    The sum is over the users who took both, within `window` seconds if that is not 0 and the log has times.
    """

    user_power: float = 0.5
    source_power: float = 0.6
    target_power: float = 0.3
    window: float = 30 * DAY

    def table(
        self,
        log: Interactions,
        workspace: Workspace,
        pause: Callable[[], None] = lambda: None,
        wanted: Array | None = None,
    ) -> Sparse:
        """With `wanted`, only those items' rows are filled."""
        log = log.shortened()
        width = max(affordable_width(WIDTH, log.rows.n_columns, workspace), 1)
        rows, scales = log.by_user_degree(self.user_power), log.item_degrees**-self.target_power
        table = strongest_products(
            rows, scales, width, workspace.threads, pause, wanted, log.times, self.window
        )
        weights = table.weights[:] * np.repeat(log.item_degrees**-self.source_power, table.lengths())
        return Sparse(table.starts, table.columns, weights, table.n_columns)
