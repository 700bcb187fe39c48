"""How many cores and how much memory this process may use."""

import math
import os
import resource
from pathlib import Path

_CGROUP_ROOT = Path("/sys/fs/cgroup")
_OWN_CGROUPS = Path("/proc/self/cgroup")


def usable_cores() -> int:
    """The cores of the affinity mask, cut to a container's CPU quota."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    quotas = _cgroup_values("", "cpu.max") + _cgroup_values("cpu", "cpu.cfs_quota_us", "cpu.cfs_period_us")
    return min([cores, *(math.ceil(int(quota) / int(period)) for quota, period in quotas)])


def usable_memory() -> int:
    """Physical memory in bytes, cut to a container's limit and to `ulimit`."""
    limits = [os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")]
    groups = _cgroup_values("", "memory.max") + _cgroup_values("memory", "memory.limit_in_bytes")
    limits += [int(limit) for (limit,) in groups]
    limits += [resource.getrlimit(kind)[0] for kind in (resource.RLIMIT_AS, resource.RLIMIT_DATA)]
    return min(limit for limit in limits if limit > 0)


def bound_library_threads(threads: int) -> None:
    """Size the pool of polars, which reads this when it is first imported."""
    os.environ["POLARS_MAX_THREADS"] = str(threads)


def size_text(n_bytes: float) -> str:
    """A size as `--memory` takes it, rounded up."""
    if n_bytes < 10 << 30:
        return f"{math.ceil(n_bytes / (1 << 20))}M"
    return f"{math.ceil(n_bytes / (1 << 30))}G"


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
