"""The cores and the memory that this process may use, and the threads that work within them."""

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
from typing import TypeVar

from plsa_cli.runtime import address_space

Item = TypeVar("Item")
Result = TypeVar("Result")

_MEGABYTE = 1 << 20
_GIGABYTE = 1 << 30
# The memory of the interpreter, the libraries and one task of the thread pool.
OVERHEAD = 200 * _MEGABYTE
# The memory that each further task is assumed to use, unless it says that it needs more.
_USUAL_TASK_BYTES = 32 * _MEGABYTE
# Threads and their tasks count at twice their size, which leaves half of the budget for the data.
_THREAD_COST_FACTOR = 2
# Linux's control groups, by which a container limits its processes.
_CGROUP_ROOT = Path("/sys/fs/cgroup")
_OWN_CGROUPS = Path("/proc/self/cgroup")
# Version 1 of control groups has a hierarchy for each controller. Version 2 has one, with no name.
_CGROUP_V2 = ""


def usable_cores() -> int:
    """The cores of the affinity mask, limited by a container's CPU quota and by `ulimit -v`."""
    limits = [_allowed_cores()]
    if address_limit := address_space.limit():
        spare_bytes = address_limit - address_space.LIBRARIES - OVERHEAD
        limits.append(max(spare_bytes // (_THREAD_COST_FACTOR * address_space.THREAD), 1))
    quotas = _cgroup_limits(_CGROUP_V2, "cpu.max")
    quotas += _cgroup_limits("cpu", "cpu.cfs_quota_us", "cpu.cfs_period_us")
    limits += [math.ceil(cpu_time / period) for cpu_time, period in quotas]
    return min(limits)


def usable_memory() -> int:
    """Physical memory in bytes, limited by a container's quota and by `ulimit -d`."""
    physical_bytes = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    data_limit, _ = resource.getrlimit(resource.RLIMIT_DATA)
    quotas = _cgroup_limits(_CGROUP_V2, "memory.max") + _cgroup_limits("memory", "memory.limit_in_bytes")
    limits = [physical_bytes, data_limit, *chain.from_iterable(quotas)]
    return min(limit for limit in limits if limit > 0)


def affordable_tasks(memory: float | None, task_bytes: int = 0) -> int:
    """How many tasks may run at once within `memory`. One that needs over 32 MB states its `task_bytes`."""
    memory = memory or usable_memory()
    if address_limit := address_space.limit():
        memory = min(memory, address_limit - address_space.LIBRARIES)
    task_cost = _THREAD_COST_FACTOR * max(task_bytes, _USUAL_TASK_BYTES)
    n_further_tasks = int(memory - OVERHEAD) // task_cost
    return 1 + max(n_further_tasks, 0)


def size_text(n_bytes: float) -> str:
    """A size as `--memory` takes it, rounded up: 1500M, or 12G."""
    if n_bytes < 10 * _GIGABYTE:
        return f"{math.ceil(n_bytes / _MEGABYTE)}M"
    return f"{math.ceil(n_bytes / _GIGABYTE)}G"


def _allowed_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def _cgroup_limits(controller: str, *file_names: str) -> list[list[int]]:
    """For each of our control groups that sets a limit in the named files, the numbers in those files."""
    limits = []
    for folder in _cgroup_folders(controller):
        files = [folder / name for name in file_names]
        if not all(os.access(file, os.R_OK) for file in files):
            continue
        fields = [field for file in files for field in file.read_text().split()]
        # No limit is written as "max" or as -1.
        if fields[0].isdigit():
            limits.append([int(field) for field in fields])
    return limits


def _cgroup_folders(controller: str) -> Iterator[Path]:
    """The folders of this process's control group and of its ancestors, whose limits apply to it too."""
    if not _OWN_CGROUPS.exists():
        return
    for line in _OWN_CGROUPS.read_text().splitlines():
        _, controllers, group = line.split(":", 2)
        if controller in controllers.split(","):
            for ancestor in (Path(group), *Path(group).parents):
                yield _CGROUP_ROOT / controller / ancestor.relative_to("/")


class Threads:
    """Runs work that releases the GIL on at most `count` threads. Several threads may use it at once.

    `map` runs fewer tasks at once where `memory` cannot hold one for each thread.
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

        The others are not waited for. So `call` itself must return only when all the work is done, and must
        do nothing if it starts after that.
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
