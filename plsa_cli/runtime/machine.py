"""The cores and the memory that this process may use, and its thread pool."""

import math
import os
import resource
import weakref
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import chain, islice
from pathlib import Path
from queue import SimpleQueue
from threading import Thread
from typing import Any, TypeVar

_CGROUP_ROOT = Path("/sys/fs/cgroup")
_OWN_CGROUPS = Path("/proc/self/cgroup")
T = TypeVar("T")
R = TypeVar("R")


def usable_cores() -> int:
    """The cores of the affinity mask, limited by a container's CPU quota."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    quotas = _cgroup_values("", "cpu.max") + _cgroup_values("cpu", "cpu.cfs_quota_us", "cpu.cfs_period_us")
    return min([cores, *(math.ceil(int(quota) / int(period)) for quota, period in quotas)])


def usable_memory() -> int:
    """Physical memory in bytes, limited by a container's quota and by `ulimit`."""
    limits = [os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")]
    groups = _cgroup_values("", "memory.max") + _cgroup_values("memory", "memory.limit_in_bytes")
    limits += [int(limit) for (limit,) in groups]
    limits += [resource.getrlimit(kind)[0] for kind in (resource.RLIMIT_AS, resource.RLIMIT_DATA)]
    return min(limit for limit in limits if limit > 0)


def size_text(n_bytes: float) -> str:
    """A size as `--memory` takes it, rounded up."""
    unit, suffix = (1 << 20, "M") if n_bytes < 10 << 30 else (1 << 30, "G")
    return f"{math.ceil(n_bytes / unit)}{suffix}"


def _cgroup_values(controller: str, *names: str) -> list[list[str]]:
    """The numbers in files `names` of our control group and each of its ancestors that sets a limit."""
    found = []
    for line in _OWN_CGROUPS.read_text().splitlines() if _OWN_CGROUPS.exists() else []:
        _, controllers, group = line.split(":", 2)
        if controller in controllers.split(","):
            for level in (Path(group), *Path(group).parents):
                files = [_CGROUP_ROOT / controller / level.relative_to("/") / name for name in names]
                if all(os.access(file, os.R_OK) for file in files):
                    found.append(" ".join(file.read_text() for file in files).split())
    return [values for values in found if values[0].isdigit()]


class Threads:
    """Runs work that releases the GIL on at most `count` threads. Several threads may use it at once."""

    def __init__(self, count: int) -> None:
        self.count = count
        # By process id, since a forked child has none of its parent's threads.
        self._pools: dict[int, ThreadPoolExecutor] = {}
        self._helpers: list[tuple[Thread, SimpleQueue[Any]]] = []
        weakref.finalize(self, _dismiss, self._helpers)

    def map(self, work: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
        """`map`, in order, holding only a few results at a time. `work` must not use this pool."""
        items = iter(items)
        first = list(islice(items, min(2, self.count)))
        if len(first) < 2:
            yield from map(work, chain(first, items))
            return
        pool = self._pools.setdefault(os.getpid(), ThreadPoolExecutor(self.count))
        pending = deque(pool.submit(work, first.pop(0)) for _ in range(2))
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) > self.count:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()

    def run_together(self, call: Callable[[], object], most: int) -> None:
        """Run `call` here, and offer it to other threads, so that up to `most` run it.

        They are not waited for: `call` itself must return only when the work is done, and do nothing if it
        starts after that. A helper costs a fraction of a `Future`, which counts when there are 63 of them.
        """
        n_helpers = max(min(self.count, most) - 1, 0)
        if self._helpers and not self._helpers[0][0].is_alive():
            self._helpers.clear()
        while len(self._helpers) < n_helpers:
            # Threads that wait on one queue wake each other in turn, so each has its own.
            inbox: SimpleQueue[Any] = SimpleQueue()
            (helper := Thread(target=_help, args=[inbox], daemon=True)).start()
            self._helpers.append((helper, inbox))
        for _, inbox in self._helpers[:n_helpers]:
            inbox.put(call)
        call()


def _help(inbox: SimpleQueue[Any]) -> None:
    while call := inbox.get():
        call()


def _dismiss(helpers: list[tuple[Thread, SimpleQueue[Any]]]) -> None:
    for _, inbox in helpers:
        inbox.put(None)
