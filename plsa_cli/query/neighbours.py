"""The nearest neighbours of every one of many unit vectors: exactly, or to a recall that is measured.

A round splits the vectors in two again and again, as a random projection tree does, and compares each with
those that end up near it. Its cost is n log n, and each round finds more of the true neighbours.

The exact search starts with a few rounds, so that each vector has a score that a newcomer must beat. Then
it takes every pair once, for both its vectors, and skips those that the triangle inequality rules out.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np

from plsa_cli.errors import counted, logger
from plsa_cli.native.loader import kernels
from plsa_cli.native.target import CELL_VECTORS, CHUNK, LOCKS, vector_lanes
from plsa_cli.runtime.arrays import NO_KEY, Array, Ranking, blocks, ranking_of
from plsa_cli.runtime.workspace import Workspace

# In a round, a vector is compared with at least this many after it, and as many before it.
_WINDOW = 1024
# The exact search has a round for so many vectors, up to a few.
_VECTORS_PER_ROUND, _FIRST_ROUNDS = 16_000, 4
# A round takes about as long as this many windows of the exact search.
_ROUND_COST = 3
_SAMPLE = 1000
# The multiplications of one task, which takes a fraction of a second.
_TASK_PRODUCTS = 2e10


class _Lists:
    """The `k` best that each vector has met so far, of those that score `floor` or more."""

    def __init__(self, vectors: Array, k: int, floor: float, workspace: Workspace) -> None:
        self.keys = workspace.zeros((len(vectors), k), np.int64, hot=True)
        self.keys[:] = NO_KEY
        bars = np.full(len(vectors), min(max(floor, -1), 2), np.float32)
        self.arguments = vectors, vectors.shape[1], k, self.keys, bars, np.zeros(2 * LOCKS, np.int64)


class NeighbourSearch:
    """`vectors` are float32, of length 1 or 0, with no negative entry. No result depends on the threads."""

    def __init__(self, vectors: Array, k: int, floor: float, workspace: Workspace) -> None:
        self._vectors, self._floor, self._workspace = vectors, floor, workspace
        (self._n, self._width), self._cell = vectors.shape, CELL_VECTORS * vector_lanes()
        self._k = min(k, self._n)
        self._window, self._lists = max(_WINDOW, 16 * self._k), _Lists(vectors, self._k, floor, workspace)

    def rankings(self, recall: float | None) -> Iterator[Ranking]:
        if recall is None or not self._reach(recall):
            self._complete(advise=recall is None)
        for rows in blocks(self._n, self._k, 1 << 16):
            best = ranking_of(self._lists.keys[rows])
            yield best._replace(rows=best.rows + rows.start)

    def _reach(self, recall: float) -> bool:
        """Run rounds until a sample has `recall` of its true neighbours, unless exactness is cheaper."""
        most_rounds = self._n // (2 * _ROUND_COST * self._window) * (recall < 1)
        if most_rounds >= _FIRST_ROUNDS:
            sample = np.random.default_rng(0).choice(self._n, _SAMPLE, replace=False).astype(np.int32)
            true = self._exact_keys(sample) >> 32
            wanted = np.count_nonzero(true != NO_KEY >> 32, axis=1)
            # One that ties with the last true neighbour is as good as that.
            bars = np.maximum(true[:, -1:], (NO_KEY >> 32) + 1)
            for done in self._workspace.progress(self._rounds(most_rounds), "rounds"):
                found = np.count_nonzero(self._lists.keys[sample] >> 32 >= bars, axis=1)
                share = found.sum() / wanted.sum() if wanted.any() else 0
                error = np.linalg.norm(found - share * wanted) / max(wanted.sum(), 1)
                if share - error >= recall:
                    how = f"{counted(done, 'round')}, checked against the exact neighbours of {_SAMPLE:,}"
                    logger.info(f"recall {share:.3f} +- {2 * error:.3f} after {how}")
                    return True
        logger.info("recall 1: an exact search is as quick here")
        return False

    def _exact_keys(self, sample: Array) -> Array:
        lists = _Lists(self._vectors, self._k, self._floor, self._workspace)
        compare, others = kernels().compare_cells.bind(*lists.arguments), np.arange(self._n, dtype=np.int32)

        def run(part: slice) -> None:
            compare(sample[part], part.stop - part.start, others, self._n, 0, self._panels(1))

        list(self._workspace.threads.map(run, blocks(len(sample), size=self._cell)))
        return lists.keys[sample]

    def _rounds(self, n_rounds: int) -> Iterator[int]:
        """Yields the number that are done."""
        threads = self._workspace.threads
        step = max(int(_TASK_PRODUCTS / 16 / self._window / self._width) // self._cell, 1) * self._cell
        compare = kernels().compare_cells.bind(*self._lists.arguments)

        def run(order: Array, part: slice) -> None:
            rest = order[part.start :]
            compare(rest, part.stop - part.start, rest, len(rest), self._window, self._panels(1))

        for done, order in enumerate(threads.map(self._order, range(1, 1 + n_rounds), 12 * self._n), 1):
            list(threads.map(partial(run, order), blocks(self._n, size=step)))
            yield done

    def _complete(self, advise: bool) -> None:
        n, group, workspace = self._n, self._cell**2, self._workspace
        list(self._rounds(min(n // _VECTORS_PER_ROUND, _FIRST_ROUNDS)))
        compare = kernels().compare_within_reach.bind(*self._lists.arguments, self._order(0), n)
        step = max(int(_TASK_PRODUCTS / group / self._width), group)
        starts = np.arange(0, n, group)
        n_steps = -((starts - n) // step)
        # In a random order, the time of the first tasks tells that of the rest.
        tasks = np.random.default_rng(0).permutation(n_tasks := int(n_steps.sum()))
        ends = n_steps.cumsum()

        def run(task: int) -> None:
            start = starts[place := ends.searchsorted(task, "right")]
            first = start + (ends[place] - 1 - task) * step
            compare(start, first, min(first + step, n), self._panels(self._cell + 2, CHUNK))

        done = workspace.threads.map(run, tasks, 4 * (self._cell + 2) * self._cell * self._width)
        advice = "--recall 0.95 finds nearly all the neighbours far sooner" * advise
        for _ in workspace.watched(done, n_tasks, "the exact search", advice):
            pass

    def _order(self, seed: int) -> Array:
        order, scratch = np.empty(self._n, np.int32), np.empty(self._n + 256, np.int64)
        kernels().order_by_cell(
            self._vectors, self._width, self._n, seed << 32, order, scratch, self._panels(1)
        )
        return order

    def _panels(self, n: int, more_rows: int = 0) -> Array:
        return self._workspace.zeros((n * self._width + more_rows) * self._cell, np.float32, hot=True)
