"""The cores and the memory that this process may use."""

import math
import os
import resource
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

from plsa_cli.runtime import address_space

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
        # The libraries reserve LIBRARIES bytes of address space, and each thread THREAD more.
        spare_bytes = address_limit - address_space.LIBRARIES - OVERHEAD
        limits.append(max(spare_bytes // (_THREAD_COST_FACTOR * address_space.THREAD), 1))
    # In either version, a quota is the CPU time allowed in each period, and then the length of that period.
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
    """How many tasks of a thread pool may run at once within `memory` bytes, or within all that is usable.

    Each is taken to need `task_bytes`, or _USUAL_TASK_BYTES if that is more.
    """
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
