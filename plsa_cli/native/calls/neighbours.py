"""Lists of each vector's nearest neighbours, and the comparisons that fill them.

The kernels take the vectors a cell at a time: `cell_size()` consecutive ids, each in a SIMD lane of its own.
An `order` is a permutation of the ids from `order_by_cell`, in which the vectors of a cell are close.
"""

import numpy as np

from plsa_cli.native.calls.arguments import require
from plsa_cli.native.calls.cells import cell_size
from plsa_cli.native.calls.ranking import ranking_of
from plsa_cli.native.layouts import CHUNK, LOCK_SIZE, LOCKS, NO_KEY
from plsa_cli.native.loader import kernel
from plsa_cli.runtime.arrays import Array, are_below
from plsa_cli.runtime.ranking import Ranking
from plsa_cli.runtime.workspace import Workspace

# A floor is clipped to these, so that it fits a float32. No cosine is under the one or reaches the other.
_LOWEST_FLOOR = -1
_HIGHEST_FLOOR = 2


class NeighbourLists:
    """For each vector, the `k` closest so far of those whose cosine with it is `floor` or more.

    `vectors` are float32 rows of length 1 or 0, with no negative entry. Ids are int32 numbers of those rows.
    Any number of threads may compare at once, and no result depends on their order.
    """

    def __init__(self, *, vectors: Array, k: int, floor: float, workspace: Workspace) -> None:
        self._n_vectors, self._width = vectors.shape
        require(k > 0 or not self._n_vectors, "lists with room for a neighbour")
        self._workspace = workspace
        # Each list has its neighbours best first, with a cosine and an id in each int64, and then NO_KEY.
        # `hot` says that it is read at random, so that it is among the last arrays to be put on disk.
        self._keys = workspace.zeros((self._n_vectors, k), np.int64, hot=True)
        self._keys[:] = NO_KEY
        floor = min(max(floor, _LOWEST_FLOOR), _HIGHEST_FLOOR)
        # The cosine that a newcomer to each list needs. The kernels raise it once the list is full.
        thresholds = np.full(self._n_vectors, floor, np.float32)
        locks = np.zeros((LOCKS, LOCK_SIZE), np.int64)
        self._compare_cells, self._compare_within_reach = (
            kernel(name).bind(
                vectors=vectors, width=self._width, k=k, keys=self._keys, thresholds=thresholds, locks=locks
            )
            for name in ("compare_cells", "compare_within_reach")
        )

    def compare_with(self, *, members: Array, others: Array) -> None:
        """Compare each of the ids `members` with each of `others`. Only the lists of `members` change."""
        self._require_ids(members)
        self._require_ids(others)
        self._compare_cells(
            members=members,
            n_members=len(members),
            others=others,
            n_others=len(others),
            # No window: every member meets all the others.
            window=0,
            panel=self._scratch(n_panels=1),
        )

    def compare_within_window(self, *, order: Array, members: slice, window: int) -> None:
        """Compare each cell of order[members] with the `window` vectors of `order` from the cell's start on.

        The lists of both sides change. `members` starts at a cell.
        """
        require(window > 0, "a window that is not empty")
        others = order[members.start : members.stop + window]
        self._require_ids(others)
        self._compare_cells(
            members=others,
            n_members=len(order[members]),
            others=others,
            n_others=len(others),
            window=window,
            panel=self._scratch(n_panels=1),
        )

    def compare_within_reach(self, *, order: Array, group_start: int, others: slice) -> None:
        """Compare a group of cells with order[others], skipping what the triangle inequality rules out.

        The group is the `cell_size() ** 2` vectors of `order` from `group_start`. A cell also skips the
        vectors that come before it in `order`, since their cells meet it. The lists of both sides change.
        """
        require(0 <= group_start <= others.start < others.stop <= len(order), "others from the group on")
        self._require_ids(order[group_start : group_start + cell_size() ** 2])
        self._require_ids(order[others])
        self._compare_within_reach(
            order=order,
            n_vectors=len(order),
            group_start=group_start,
            first=others.start,
            end=others.stop,
            # A panel for each cell, one for all their centres, and one for the centre being worked out.
            # The further rows are for the centres' cosines with CHUNK of the others at a time.
            scratch=self._scratch(n_panels=cell_size() + 2, n_more_rows=CHUNK),
        )

    def ranking(self, rows: slice | Array) -> Ranking:
        """The lists of `rows` as they stand. The ranking's rows count from 0, as positions in `rows`."""
        return ranking_of(self._keys[rows])

    def cosines(self, rows: slice | Array) -> Array:
        """The cosines in the lists of `rows`, as rows x k, best first. An empty place has -inf."""
        keys = self._keys[rows]
        cosines = np.full(keys.shape, -np.inf, np.float32)
        cosines[keys != NO_KEY] = ranking_of(keys).scores
        return cosines

    def _require_ids(self, ids: Array) -> None:
        require(are_below(ids, self._n_vectors), "ids that are rows of the vectors")

    def _scratch(self, n_panels: int, n_more_rows: int = 0) -> Array:
        """Zeroed rows of `cell_size()` floats. A panel, a cell's vectors transposed, takes `width` rows."""
        n_rows = n_panels * self._width + n_more_rows
        return self._workspace.zeros(n_rows * cell_size(), np.float32, hot=True)
