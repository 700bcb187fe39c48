"""The nearest neighbours of every one of many unit vectors: exactly, or to a recall that is measured.

A round orders the vectors by splitting them in two again and again, as a random projection tree does, and
compares each with a window of those that end up near it. Its cost is n log n, and each round finds more of
the true neighbours. Each vector has a list of its best so far, which every comparison updates in place. The
compiled kernels take a cell at a time: a few dozen vectors that are next to each other in the order.

The exact search starts with a few rounds, so that each vector has a score that a newcomer must beat. Then
it takes every pair once, for both its vectors, and skips those that the triangle inequality rules out.
"""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from plsa_cli.errors import counted, logger
from plsa_cli.native.calls.cells import cell_size, order_by_cell
from plsa_cli.native.calls.neighbours import NeighbourLists
from plsa_cli.runtime.arrays import Array, blocks
from plsa_cli.runtime.ranking import Ranking
from plsa_cli.runtime.workspace import Workspace

# In a round, a vector is compared with so many after it and as many before it, or with so many for each
# neighbour that is wanted if that is more.
_WINDOW = 1024
_WINDOW_PER_NEIGHBOUR = 16
# The exact search starts with a round for every so many vectors, up to a few. A search to a recall is tried
# only if it can afford those few.
_VECTORS_PER_ROUND = 16_000
_FIRST_ROUNDS = 4
# A comparison in a round takes about as long as this many in the exact search.
_ROUND_COST = 3
# The recall is measured on so many vectors, whose exact neighbours are found first.
_SAMPLE_SIZE = 1000
# The multiplications in one task of the exact search, which then takes a fraction of a second. A round is
# far less work, so its tasks are this many times smaller.
_TASK_PRODUCTS = 2e10
_ROUND_TASKS_PER_TASK = 16
# What ordering the vectors needs for each: its int32 place, and an int64 key.
_ORDER_BYTES_PER_VECTOR = 12
_FLOAT_BYTES = 4
_RESULTS_PER_BLOCK = 1 << 16


class _Recall(NamedTuple):
    """The share of a sample's true neighbours that have been found, and its standard error."""

    share: float
    error: float


class NeighbourSearch:
    """Finds each vector's `k` nearest others, of those whose cosine with it is `floor` or more.

    `vectors` are float32 rows of length 1 or 0, with no negative entry. No result depends on the threads.
    """

    def __init__(self, vectors: Array, k: int, floor: float, workspace: Workspace) -> None:
        self._vectors = vectors
        self._n_vectors, self._width = vectors.shape
        self._k = min(k, self._n_vectors)
        self._floor = floor
        self._workspace = workspace
        self._window = max(_WINDOW, _WINDOW_PER_NEIGHBOUR * self._k)
        self._lists = self._empty_lists()

    def rankings(self, recall: float | None) -> Iterator[Ranking]:
        """The neighbours, in blocks of vectors: all of them, or at least about the share `recall`.

        Both the `rows` and the `ids` of a ranking are numbers of the vectors.
        """
        if recall is None:
            self._search_exactly(advice="--recall 0.95 finds nearly all the neighbours far sooner")
        elif not self._search_to_recall(recall):
            logger.info("recall 1: an exact search is as quick here")
            self._search_exactly(advice="")
        for rows in blocks(self._n_vectors, self._k, _RESULTS_PER_BLOCK):
            best = self._lists.ranking(rows)
            yield Ranking(rows=best.rows + rows.start, ids=best.ids, scores=best.scores)

    def _empty_lists(self) -> NeighbourLists:
        return NeighbourLists(vectors=self._vectors, k=self._k, floor=self._floor, workspace=self._workspace)

    def _search_to_recall(self, wanted_recall: float) -> bool:
        """Run rounds until a sample has `wanted_recall`, and say whether it does.

        It gives up when the rounds have cost as much as an exact search. That makes n / 2 comparisons for
        each vector, where a round makes a window of them.
        """
        most_rounds = self._n_vectors // (2 * _ROUND_COST * self._window)
        if wanted_recall >= 1 or most_rounds < _FIRST_ROUNDS:
            return False
        generator = np.random.default_rng(0)
        sample = generator.choice(self._n_vectors, _SAMPLE_SIZE, replace=False).astype(np.int32)
        true_cosines = self._exact_cosines(sample)
        for n_rounds in self._workspace.progress(self._run_rounds(most_rounds), "rounds"):
            recall = _measured_recall(self._lists.cosines(sample), true_cosines)
            # A margin of one standard error is enough to stop. The log shows two, a 95% interval.
            if recall.share - recall.error >= wanted_recall:
                estimate = f"recall {recall.share:.3f} +- {2 * recall.error:.3f}"
                check = f"checked against the exact neighbours of {_SAMPLE_SIZE:,}"
                logger.info(f"{estimate} after {counted(n_rounds, 'round')}, {check}")
                return True
        return False

    def _exact_cosines(self, sample: Array) -> Array:
        """`sample` x k: the cosines of those vectors' true neighbours, best first, and then -inf."""
        lists = self._empty_lists()
        all_ids = np.arange(self._n_vectors, dtype=np.int32)

        def compare(cell: slice) -> None:
            lists.compare_with(members=sample[cell], others=all_ids)

        list(self._workspace.threads.map(compare, blocks(len(sample), size=cell_size())))
        return lists.cosines(sample)

    def _run_rounds(self, n_rounds: int) -> Iterator[int]:
        """Run up to `n_rounds` rounds, each when it is asked for. After each, yield how many are done."""
        threads = self._workspace.threads
        affordable_vectors = int(_TASK_PRODUCTS / _ROUND_TASKS_PER_TASK / self._window / self._width)
        vectors_per_task = max(affordable_vectors // cell_size(), 1) * cell_size()

        def compare(order: Array, members: slice) -> None:
            self._lists.compare_within_window(order=order, members=members, window=self._window)

        # Seed 0 is that of the exact search.
        seeds = range(1, n_rounds + 1)
        orders = threads.map(self._order, seeds, task_bytes=_ORDER_BYTES_PER_VECTOR * self._n_vectors)
        for n_done, order in enumerate(orders, start=1):
            list(threads.map(partial(compare, order), blocks(self._n_vectors, size=vectors_per_task)))
            yield n_done

    def _search_exactly(self, advice: str) -> None:
        """Complete the lists. If that will take long, a warning says so and gives the `advice`."""
        workspace = self._workspace
        list(self._run_rounds(min(self._n_vectors // _VECTORS_PER_ROUND, _FIRST_ROUNDS)))
        order = self._order(seed=0)
        tasks = _ExactTasks(self._n_vectors, self._width)

        def compare(task: int) -> None:
            group_start, others = tasks.locate(task)
            # Pairs that cannot beat the lists as they stand are out of reach, and are skipped.
            self._lists.compare_within_reach(order=order, group_start=group_start, others=others)

        # In a random order, the time of the first tasks tells that of the rest.
        shuffled = np.random.default_rng(0).permutation(len(tasks))
        # A task copies the vectors of its group's cells, and has two more cells of scratch.
        task_bytes = (cell_size() + 2) * cell_size() * self._width * _FLOAT_BYTES
        finished = workspace.threads.map(compare, shuffled, task_bytes=task_bytes)
        for _ in workspace.watched(finished, len(tasks), "the exact search", advice):
            pass

    def _order(self, seed: int) -> Array:
        """The vectors' numbers, in the order of the leaves of the random projection tree of `seed`."""
        return order_by_cell(vectors=self._vectors, seed=seed)


class _ExactTasks:
    """The exact search, cut into numbered tasks of about equal work.

    The ordered vectors are cut into groups, of as many cells as a cell has vectors. A group must meet every
    vector from its own start on. Each of its tasks takes one stretch of those.
    """

    def __init__(self, n_vectors: int, width: int) -> None:
        group_size = cell_size() ** 2
        self._n_vectors = n_vectors
        self._stretch = max(int(_TASK_PRODUCTS / group_size / width), group_size)
        self._group_starts = np.arange(0, n_vectors, group_size)
        tasks_per_group = np.ceil((n_vectors - self._group_starts) / self._stretch).astype(np.int64)
        self._n_tasks = int(tasks_per_group.sum())
        self._last_task_of_group = tasks_per_group.cumsum() - 1

    def __len__(self) -> int:
        return self._n_tasks

    def locate(self, task: int) -> tuple[int, slice]:
        """Where in the order the group of `task` starts, and the stretch of the order that it meets."""
        group = self._last_task_of_group.searchsorted(task)
        group_start = int(self._group_starts[group])
        # A group's tasks take its stretches backwards: its last task has the first stretch.
        n_stretches_before = int(self._last_task_of_group[group] - task)
        first = group_start + n_stretches_before * self._stretch
        return group_start, slice(first, min(first + self._stretch, self._n_vectors))


def _measured_recall(cosines: Array, true_cosines: Array) -> _Recall:
    """Compare a sample's lists with its true ones. Both are sample x k, best first, with -inf where empty.

    A neighbour that ties with the last true one is as good as that.
    """
    n_true = np.count_nonzero(np.isfinite(true_cosines), axis=1)
    is_hit = np.isfinite(cosines) & (cosines >= true_cosines[:, -1:])
    n_hits = np.count_nonzero(is_hit, axis=1)
    total_true = max(n_true.sum(), 1)
    share = n_hits.sum() / total_true
    # The standard error of a ratio of two sums over the sample.
    error = np.linalg.norm(n_hits - share * n_true) / total_true
    return _Recall(share=float(share), error=float(error))
