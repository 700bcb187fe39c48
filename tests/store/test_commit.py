"""Old or new, never a mix."""

import itertools
import os
import random
import resource
import shutil
import signal
import subprocess
import time
from functools import partial
from pathlib import Path

import pytest

from plsa_cli.store.manifest import open_model
from tests.helpers import PLSA, error, planted, plsa, snapshots_in, write_counts
from tests.store import faults

# The two runs share the snapshot number 3, and each has one of its own.
OLD = ["train", "old.txt", 3, 4, "--snapshots", 2]
NEW = ["train", "new.txt", 5, 5, "--snapshots", 2]


def answers(folder):
    model = open_model(Path(folder), verify=True)
    return (
        model.corpus.documents.tolist(),
        model.main.p_z_given_d[:].tobytes(),
        model.main.p_w_given_z[:].tobytes(),
    )


@pytest.fixture(autouse=True)
def both_models(in_own_folder):
    write_counts("old.txt", planted(30, seed=1))
    write_counts("new.txt", planted(40, seed=2))
    assert faults.run([*OLD, "-m", "old"])[0] == faults.run([*NEW, "-m", "new"])[0] == 0


def restore_old():
    shutil.rmtree("model", ignore_errors=True)
    shutil.copytree("old", "model")


def whole_model():
    """Which model the folder holds. Fails if it, or any snapshot, is neither."""
    old, new, found = snapshots_in("old"), snapshots_in("new"), snapshots_in("model")
    assert all(data in (old.get(name), new.get(name)) for name, data in found.items())
    assert old.keys() & new.keys() <= found.keys()
    if answers("model") == answers("old"):
        assert found == old
        return "old"
    assert answers("model") == answers("new")
    return "new"


def assert_next_run_cleans_up(*options):
    assert faults.run([*NEW, *options])[0] == 0
    assert snapshots_in("model") == snapshots_in("new")
    assert sorted(name.split("-")[0] for name in os.listdir("model/.plsa")) == ["manifest.json", "model"]


def test_a_kill_at_every_step():
    outcomes = []
    for step in itertools.count(1):
        restore_old()
        if (status := faults.run(NEW, "kill", step)[0]) == 0:
            break
        assert status == -signal.SIGKILL
        outcomes.append(whole_model())
        # Even a run that fails on its corpus first finishes the renames.
        if outcomes[-1] == "new":
            assert faults.run(["train", "missing.txt"])[0] == 1
            assert snapshots_in("model") == snapshots_in("new")
        if step % 5 == 0:
            assert_next_run_cleans_up()
    assert outcomes == sorted(outcomes, reverse=True)
    assert min(outcomes.count("old"), outcomes.count("new")) > 10


def test_a_kill_at_random_moments_while_checkpoints_are_written():
    restore_old()
    began = time.monotonic()
    faults.run(NEW, checkpoint_seconds=0)
    duration, generator, n_killed = time.monotonic() - began, random.Random(0), 0
    for _ in range(25):
        restore_old()
        process, _stderr = faults.start(NEW, checkpoint_seconds=0)
        time.sleep(generator.uniform(0, duration))
        process.kill()
        process.join()
        n_killed += process.exitcode == -signal.SIGKILL
        whole_model()
        assert_next_run_cleans_up("--resume")
    assert n_killed


def test_a_full_disk_at_every_write():
    for write in itertools.count(1):
        restore_old()
        status, stderr = faults.run(NEW, "full", write)
        if status == 0:
            break
        assert status == 1
        assert "cannot be written" in stderr.splitlines()[-1]
        assert "Traceback" not in stderr
        assert whole_model() == "old"
        assert sorted(os.listdir("model/.plsa")) == sorted(os.listdir("old/.plsa"))
    # The lock, four snapshots, the arrays, the contents and the manifest.
    assert write > 8


def test_a_disk_that_fills_partway_through_the_arrays():
    (arrays,) = Path("new").rglob("arrays.bin")
    first, end = max(map(len, snapshots_in("new").values())), arrays.stat().st_size
    for limit in [*range(first, end, (end - first) // 12), end - 1]:
        restore_old()
        limited = partial(resource.setrlimit, resource.RLIMIT_FSIZE, (limit, limit))
        assert "arrays.bin: cannot be written" in error(*NEW, preexec_fn=limited)
        assert whole_model() == "old"
        assert sorted(os.listdir("model/.plsa")) == sorted(os.listdir("old/.plsa"))


def test_readers_keep_working_during_ten_retrains():
    restore_old()
    allowed = [answers("old"), answers("new")]
    rankings = [plsa("similar", "-m", folder).stdout for folder in ("old", "new")]
    held = open_model(Path("model"))
    for arguments in [NEW, OLD] * 5:
        reader = subprocess.Popen([*PLSA, "similar"], stdout=subprocess.PIPE, text=True)
        writer, _stderr = faults.start(arguments)
        while writer.is_alive():
            assert answers("model") in allowed
        assert writer.exitcode == 0
        assert reader.communicate()[0] in rankings
    assert held.main.p_z_given_d[:].tobytes() == allowed[0][1]
