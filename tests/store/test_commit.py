"""However a retrain ends, the folder holds the old model or the new one, never a mix of the two."""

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


def contents_of(folder):
    """What tells one model from another, read with every checksum verified."""
    model = open_model(Path(folder), verify=True)
    return (
        model.corpus.documents.tolist(),
        model.main.p_z_given_d[:].tobytes(),
        model.main.p_w_given_z[:].tobytes(),
    )


def status_of(arguments, fault=None, at=0):
    status, _stderr = faults.run(arguments, fault, at)
    return status


def stored_names(folder):
    return sorted(os.listdir(f"{folder}/.plsa"))


@pytest.fixture(autouse=True)
def both_models(in_own_folder):
    write_counts("old.txt", planted(30, seed=1))
    write_counts("new.txt", planted(40, seed=2))
    assert status_of([*OLD, "-m", "old"]) == 0
    assert status_of([*NEW, "-m", "new"]) == 0


def restore_old():
    shutil.rmtree("model", ignore_errors=True)
    shutil.copytree("old", "model")


def whole_model():
    """Which model the folder holds. Fails if it, or any snapshot, is neither."""
    old = snapshots_in("old")
    new = snapshots_in("new")
    present = snapshots_in("model")
    assert all(data in (old.get(name), new.get(name)) for name, data in present.items())
    assert old.keys() & new.keys() <= present.keys()
    if contents_of("model") == contents_of("old"):
        assert present == old
        return "old"
    assert contents_of("model") == contents_of("new")
    return "new"


def assert_next_run_cleans_up(*options):
    assert status_of([*NEW, *options]) == 0
    assert snapshots_in("model") == snapshots_in("new")
    names_without_numbers = [name.split("-")[0] for name in stored_names("model")]
    assert names_without_numbers == ["manifest.json", "model"]


def test_a_kill_at_every_step():
    outcomes = []
    for step in itertools.count(1):
        restore_old()
        status = status_of(NEW, "kill", step)
        if status == 0:
            break
        assert status == -signal.SIGKILL
        outcomes.append(whole_model())
        # Even a run that fails on its corpus first finishes the renames.
        if outcomes[-1] == "new":
            assert status_of(["train", "missing.txt"]) == 1
            assert snapshots_in("model") == snapshots_in("new")
        if step % 5 == 0:
            assert_next_run_cleans_up()
    # Every "old" comes before every "new".
    assert outcomes == sorted(outcomes, reverse=True)
    assert min(outcomes.count("old"), outcomes.count("new")) > 10


def test_a_kill_at_random_moments_while_checkpoints_are_written():
    restore_old()
    began = time.monotonic()
    faults.run(NEW, checkpoint_seconds=0)
    duration = time.monotonic() - began
    generator = random.Random(0)
    n_killed = 0
    for _ in range(25):
        restore_old()
        process, _stderr = faults.start(NEW, checkpoint_seconds=0)
        time.sleep(generator.uniform(0, duration))
        process.kill()
        process.join()
        if process.exitcode == -signal.SIGKILL:
            n_killed += 1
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
        assert stored_names("model") == stored_names("old")
    # The lock, four snapshots, the arrays, the contents and the manifest.
    assert write > 8


def test_a_disk_that_fills_partway_through_the_arrays():
    (arrays,) = Path("new").rglob("arrays.bin")
    # Every limit has room for each snapshot, and none for the arrays.
    snapshot_size = max(map(len, snapshots_in("new").values()))
    arrays_size = arrays.stat().st_size
    step = (arrays_size - snapshot_size) // 12
    for limit in [*range(snapshot_size, arrays_size, step), arrays_size - 1]:
        restore_old()
        limited = partial(resource.setrlimit, resource.RLIMIT_FSIZE, (limit, limit))
        assert "arrays.bin: cannot be written" in error(*NEW, preexec_fn=limited)
        assert whole_model() == "old"
        assert stored_names("model") == stored_names("old")


def test_readers_keep_working_during_ten_retrains():
    restore_old()
    allowed = [contents_of("old"), contents_of("new")]
    rankings = [plsa("similar", "-m", folder).stdout for folder in ("old", "new")]
    opened_before = open_model(Path("model"))
    for arguments in [NEW, OLD] * 5:
        reader = subprocess.Popen([*PLSA, "similar"], stdout=subprocess.PIPE, text=True)
        writer, _stderr = faults.start(arguments)
        while writer.is_alive():
            assert contents_of("model") in allowed
        assert writer.exitcode == 0
        ranking, _ = reader.communicate()
        assert ranking in rankings
    _, old_p_z_given_d, _ = contents_of("old")
    assert opened_before.main.p_z_given_d[:].tobytes() == old_p_z_given_d
