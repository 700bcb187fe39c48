"""The one thread pool of a command."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

import numpy as np

from plsa_cli.arrays import Array

T = TypeVar("T")
R = TypeVar("R")


class Threads:
    """Runs work that releases the GIL on at most `count` threads."""

    def __init__(self, count: int) -> None:
        self.count = count
        self._pool = ThreadPoolExecutor(count)

    def share(self, n_blocks: int, work: Callable[[Array], object]) -> None:
        """Call `work(queue)` on every thread. The kernel claims blocks from `queue` until none is left."""
        queue = np.array([0, n_blocks], np.int64)
        helpers = [self._pool.submit(work, queue) for _ in range(min(self.count, n_blocks) - 1)]
        work(queue)
        for helper in helpers:
            helper.result()

    def later(self, work: Callable[[], R]) -> Future[R]:
        """Start something that waits for the disk. `share` leaves one of the pool's threads free for it."""
        return self._pool.submit(work)

    def map(self, work: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
        """`map`, in order, holding only a few results at a time. `work` must not use this pool."""
        if self.count == 1:
            yield from map(work, items)
            return
        pending: deque[Future[R]] = deque()
        for item in items:
            pending.append(self._pool.submit(work, item))
            if len(pending) > self.count:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
