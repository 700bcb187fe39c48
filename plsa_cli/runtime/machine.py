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

from plsa_cli.runtime import address_space

# The interpreter, the libraries and one task of the pool.
OVERHEAD = 200 << 20
# What each further task counts as. It may use half of that, since the rest of the budget is for the data.
_TASK_BYTES = 64 << 20
_CGROUP_ROOT = Path("/sys/fs/cgroup")
_OWN_CGROUPS = Path("/proc/self/cgroup")
T = TypeVar("T")
R = TypeVar("R")


def usable_cores() -> int:
    """The cores of the affinity mask, limited by a container's CPU quota and by `ulimit -v`."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    if most := address_space.limit():
        cores = min(cores, max((most - address_space.LIBRARIES - OVERHEAD) // (2 * address_space.THREAD), 1))
    quotas = _cgroup_values("", "cpu.max") + _cgroup_values("cpu", "cpu.cfs_quota_us", "cpu.cfs_period_us")
    return min([cores, *(math.ceil(int(quota) / int(period)) for quota, period in quotas)])


def usable_memory() -> int:
    """Physical memory in bytes, limited by a container's quota and by `ulimit -d`."""
    limits = [os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")]
    groups = _cgroup_values("", "memory.max") + _cgroup_values("memory", "memory.limit_in_bytes")
    limits += [int(limit) for (limit,) in groups]
    limits.append(resource.getrlimit(resource.RLIMIT_DATA)[0])
    return min(limit for limit in limits if limit > 0)


def affordable_tasks(memory: float | None, task_bytes: int = 0) -> int:
    """How many tasks may run at once within `memory`. One that needs over 32 MB states its `task_bytes`."""
    memory = memory or usable_memory()
    if most := address_space.limit():
        memory = min(memory, most - address_space.LIBRARIES)
    return 1 + max(int(memory - OVERHEAD) // max(_TASK_BYTES, 2 * task_bytes), 0)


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
    """Runs work that releases the GIL on at most `count` threads. Several threads may use it at once.

    `map` runs fewer tasks at once where `memory` cannot hold one for each thread.
    """

    def __init__(self, count: int, memory: int | None = None) -> None:
        self.count, self.memory = count, memory
        # By size and by process id, since a forked child has none of its parent's threads.
        self._pools: dict[tuple[int, int], ThreadPoolExecutor] = {}
        self._helpers: list[tuple[Thread, SimpleQueue[Any]]] = []
        weakref.finalize(self, _dismiss, self._helpers)

    def map(self, work: Callable[[T], R], items: Iterable[T], task_bytes: int = 0) -> Iterator[R]:
        """`map`, in order, holding only a few results at a time. `work` must not use this pool."""
        n_tasks = min(self.count, affordable_tasks(self.memory, task_bytes)) if self.memory else self.count
        items = iter(items)
        first = list(islice(items, min(2, n_tasks)))
        if len(first) < 2:
            yield from map(work, chain(first, items))
            return
        pool = self._pools.setdefault((os.getpid(), n_tasks), ThreadPoolExecutor(n_tasks))
        pending = deque(pool.submit(work, first.pop(0)) for _ in range(2))
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) > n_tasks:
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
