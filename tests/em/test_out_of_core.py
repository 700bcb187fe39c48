"""Training within a memory budget: arrays on disk, a container's limits, and how many tasks run at once."""

import os
import re
import threading
import time
from pathlib import Path

import numpy as np
import pytest

from plsa_cli.errors import PlsaError
from plsa_cli.runtime import machine
from plsa_cli.runtime.machine import OVERHEAD
from plsa_cli.runtime.threads import Threads
from plsa_cli.runtime.workspace import ArrayBuilder, Workspace
from tests.helpers import error, plsa, snapshots_in, values

MB = 1 << 20


def test_on_disk_gives_the_bytes_that_memory_gives(large_corpus, large_model):
    done = plsa("train", large_corpus, 8, 20, "--snapshots", 1, "--memory", "230M", "--scratch", "scratch")
    assert "on disk" in done.stderr
    assert snapshots_in("model") == snapshots_in(large_model)
    assert values("info", "--check")["check"] == "ok"
    assert os.listdir("scratch") == []


def test_a_word_matrix_that_cannot_fit_is_refused_with_its_size(large_corpus):
    assert re.search("need 24[89]M", error("train", large_corpus, 1000, "--memory", "230M"))


def test_arrays_move_to_disk_past_the_budget_and_back_when_freed(tmp_path):
    workspace = Workspace(memory=OVERHEAD + 20 * MB, scratch=tmp_path, threads=1)
    # The budget has room for one array of this length, and not for two.
    length = 1 << 20
    freed = workspace.zeros(length, np.float32)
    assert freed.ctypes.data % 64 == 0
    del freed
    kept = workspace.zeros(length, np.float32)
    assert not workspace.spilled

    builder = ArrayBuilder(workspace, np.int32)
    for part in np.split(np.arange(4 * length), 16):
        builder.append(part)
    np.testing.assert_array_equal(builder.finish(), np.arange(4 * length))
    assert workspace.spilled
    assert not kept.any()
    with pytest.raises(PlsaError, match="of disk"):
        workspace.zeros(1 << 50, np.uint8)


@pytest.mark.parametrize(
    ("groups", "files"),
    [
        ("0::/a/b", {"a/memory.max": str(300 * MB), "a/b/memory.max": "max", "a/b/cpu.max": "50000 100000"}),
        (
            "4:memory:/hidden\n3:cpu,cpuacct:/",
            {
                "memory/memory.limit_in_bytes": str(300 * MB),
                "cpu/cpu.cfs_quota_us": "100000",
                "cpu/cpu.cfs_period_us": "100000",
            },
        ),
    ],
    ids=["cgroup v2", "cgroup v1"],
)
def test_a_containers_limits_are_followed(groups, files, monkeypatch):
    for name, text in {**files, "cgroup": groups}.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text + "\n")
    monkeypatch.setattr(machine, "_CGROUP_ROOT", Path())
    monkeypatch.setattr(machine, "_OWN_CGROUPS", Path("cgroup"))
    assert machine.usable_memory() == 300 * MB
    assert machine.usable_cores() == 1


@pytest.mark.parametrize(
    ("memory", "task_bytes", "most_threads"), [(OVERHEAD, 0, 1), (300 * MB, 0, 2), (1024 * MB, 200 * MB, 3)]
)
def test_memory_limits_how_many_tasks_run_at_once(memory, task_bytes, most_threads):
    def thread_of(_task):
        time.sleep(0.01)
        return threading.get_ident()

    threads_used = set(Threads(16, memory).map(thread_of, range(20), task_bytes))
    assert len(threads_used) <= most_threads
