"""The one thread pool of a command."""

import weakref
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from queue import SimpleQueue
from threading import Thread
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")


class Threads:
    """Runs work that releases the GIL on at most `count` threads."""

    def __init__(self, count: int) -> None:
        self.count = count
        self._pool = ThreadPoolExecutor(count)
        self._calls: SimpleQueue[Callable[[], object] | None] = SimpleQueue()
        self._helpers: list[Thread] = []
        weakref.finalize(self, self._calls.put, None)

    def run_together(self, call: Callable[[], object], most: int) -> None:
        """Run `call` here, and offer it to other threads, so that up to `most` run it.

        They are not waited for: `call` itself must return only when the work is done, and do nothing if it
        starts after that. A helper costs a fraction of a `Future`, which counts when there are 63 of them.
        """
        n_helpers = min(self.count, most) - 1
        while len(self._helpers) < n_helpers:
            self._helpers.append(helper := Thread(target=_help, args=[self._calls], daemon=True))
            helper.start()
        for _ in range(n_helpers):
            self._calls.put(call)
        call()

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


def _help(calls: SimpleQueue[Callable[[], object] | None]) -> None:
    """Run calls until a None arrives, and pass that on to the next helper."""
    while call := calls.get():
        call()
    calls.put(None)
