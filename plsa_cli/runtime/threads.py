"""The threads that a job works with, as many as its cores and its memory allow."""

import os
import weakref
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import chain, islice
from queue import SimpleQueue
from threading import Thread
from typing import TypeVar

from plsa_cli.runtime.machine import affordable_tasks

Item = TypeVar("Item")
Result = TypeVar("Result")


class Threads:
    """Runs work that releases the GIL on at most `count` threads. Several threads may use it at once.

    `map` runs fewer tasks at once where `memory`, a budget in bytes, cannot hold one for each thread.
    """

    def __init__(self, count: int, memory: int | None = None) -> None:
        self.count = count
        self.memory = memory
        # By process id and by size. A forked child has none of its parent's threads, so it needs new pools.
        self._pools: dict[tuple[int, int], ThreadPoolExecutor] = {}
        self._helpers: list[_Helper] = []
        weakref.finalize(self, _dismiss, self._helpers)

    def map(
        self, work: Callable[[Item], Result], items: Iterable[Item], task_bytes: int = 0
    ) -> Iterator[Result]:
        """Yield `work(item)` for each item, in order, holding only a few results at a time.

        `task_bytes` is the memory that one call needs. `work` must not use these threads itself.
        """
        n_tasks = self.count
        if self.memory:
            n_tasks = min(n_tasks, affordable_tasks(self.memory, task_bytes))
        items = iter(items)
        # A single item, or a single thread, is not worth a pool.
        first_items = list(islice(items, min(2, n_tasks)))
        if len(first_items) < 2:
            yield from map(work, chain(first_items, items))
            return
        pool = self._pools.setdefault((os.getpid(), n_tasks), ThreadPoolExecutor(n_tasks))
        pending = deque(pool.submit(work, item) for item in first_items)
        del first_items
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) > n_tasks:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()

    def run_together(self, call: Callable[[], object], most: int) -> None:
        """Run `call` on this thread, and offer it to others, so that up to `most` threads run it at once.

        The others are not waited for. So the calls must share the work out among themselves, and each must
        return only when all of it is done, and do nothing if it starts after that.
        """
        n_helpers = max(min(self.count, most) - 1, 0)
        # In a forked child, the parent's helpers are dead.
        if self._helpers and not self._helpers[0].thread.is_alive():
            self._helpers.clear()
        while len(self._helpers) < n_helpers:
            self._helpers.append(_Helper())
        for helper in self._helpers[:n_helpers]:
            helper.inbox.put(call)
        call()


class _Helper:
    """A thread that makes the calls that are put in its inbox, until it finds None there.

    A call costs a fraction of a pool's `Future`, which counts when each step of EM wakes dozens of threads.
    """

    def __init__(self) -> None:
        # Threads that wait on one queue wake each other in turn, so each has its own.
        self.inbox: SimpleQueue[Callable[[], object] | None] = SimpleQueue()
        self.thread = Thread(target=self._serve, daemon=True)
        self.thread.start()

    def _serve(self) -> None:
        while call := self.inbox.get():
            call()


def _dismiss(helpers: list[_Helper]) -> None:
    for helper in helpers:
        helper.inbox.put(None)
