"""Against real `dask scheduler` and `dask worker` processes on loopback."""

import os
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import psutil
import pytest

from tests.helpers import PLSA, error, planted, plsa, snapshot, snapshots_in, values, write, write_counts
from tests.store import faults

distributed = pytest.importorskip("distributed")
DASK = [sys.executable, "-m", "dask"]


def unused_address():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return f"tcp://127.0.0.1:{probe.getsockname()[1]}"


class RealCluster:
    def __init__(self):
        self.address, self.workers = unused_address(), []
        self.scheduler = self._start("scheduler", "--host", self.address)

    def add_workers(self, *environments):
        for environment in environments:
            options = "--host", "127.0.0.1", "--nthreads", "1", "--no-nanny", "--local-directory", "dask"
            self.workers.append(self._start("worker", self.address, *options, **environment))
        with distributed.Client(self.address, timeout=60) as client:
            client.wait_for_workers(sum(worker.poll() is None for worker in self.workers), timeout=60)

    def _start(self, *arguments, **environment):
        command = [*DASK, *arguments, "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        return subprocess.Popen(
            command, env=os.environ | environment, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        )


@pytest.fixture
def cluster():
    cluster = RealCluster()
    yield cluster
    for process in (cluster.scheduler, *cluster.workers):
        process.kill()
        process.wait()


def assert_same_model(folder, other):
    one, two = (values("info", "-m", name) for name in (folder, other))
    assert float(one["likelihood"]) == pytest.approx(float(two["likelihood"]), rel=1e-5)
    final = max(snapshots_in(other), key=lambda name: (name.startswith("doc"), len(name), name))
    np.testing.assert_allclose(snapshot(Path(folder, final))[1], snapshot(Path(other, final))[1], atol=1e-3)


def test_a_worker_killed_mid_run_costs_only_time(cluster, large_corpus, large_model):
    cluster.add_workers({}, {})
    command = [*PLSA, "train", large_corpus, "8", "20", "--snapshots", "1", "--scheduler", cluster.address]
    run = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
    lines = []
    for line in run.stdout:
        lines.append(line)
        if line == "iteration 2\n":
            cluster.workers[0].kill()
    stderr = run.communicate()[1]
    assert run.returncode == 0, stderr
    assert "2 shards to 2 workers" in stderr
    assert "lost a Dask worker" in stderr
    assert [line for line in lines if line.startswith("iteration")] == [f"iteration {i}\n" for i in range(20)]
    assert_same_model("model", large_model)


def wait_for_checkpoint(process):
    while not Path("model/.plsa/checkpoint.json").exists():
        assert process.is_alive()
        process.join(0.01)


def test_losses_go_back_to_the_last_checkpoint(cluster):
    cluster.add_workers({})
    train = ["train", write_counts("c.txt", planted()), 4, 2000]
    run, stderr = faults.start([*train, "--scheduler", cluster.address], checkpoint_seconds=0)
    wait_for_checkpoint(run)
    cluster.workers[0].kill()
    cluster.workers[0].wait()
    saved = Path("model/.plsa/checkpoint.json").read_bytes()
    cluster.add_workers({})
    said = b""
    while said.count(b"sending") < 2:
        said += os.read(stderr.fileno(), 4096)
    while Path("model/.plsa/checkpoint.json").read_bytes() == saved:
        run.join(0.01)
    cluster.scheduler.kill()
    cluster.workers[1].kill()
    run.join()
    said += os.read(stderr.fileno(), 1 << 16)
    assert run.exitcode == 1
    assert b"going back to iteration 0" not in said
    assert b"lost the Dask scheduler" in said.splitlines()[-1]
    assert "resuming" in plsa(*train, "--resume").stderr
    plsa(*train, "-m", "unbroken")
    assert snapshots_in("model") == snapshots_in("unbroken")


def test_auto_and_warm_start_on_a_temporary_cluster_that_stays_on_loopback():
    train = ["train", str(write_counts("c.txt", planted())), "4", "20", "--auto"]
    run = subprocess.Popen(
        [*PLSA, *train, "--scheduler", "local"], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    )
    assert run.stdout.readline().startswith(b"train data")
    family = [psutil.Process(run.pid), *psutil.Process(run.pid).children(recursive=True)]
    listening = {c.laddr.ip for process in family for c in process.net_connections() if c.status == "LISTEN"}
    run.communicate()
    assert (run.returncode, listening) == (0, {"127.0.0.1"})
    plsa(*train, "-m", "here")
    assert_same_model("model", "here")
    done = plsa("train", "--warm-start", "--scheduler", "local", "--quiet")
    assert done.stderr == ""
    plsa("train", "--warm-start", "-m", "here")
    assert_same_model("model", "here")


def test_a_temporary_cluster_leaves_the_environment_alone():
    script = """
import os
from plsa_cli.runtime.libraries import imported
from plsa_cli.runtime.workspace import Workspace

before = dict(os.environ)
with imported("plsa_cli.em.cluster").connected("local", Workspace(threads=1)):
    pass
assert dict(os.environ) == before, os.environ.keys() - before.keys()
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_a_worker_with_another_version_is_refused(cluster):
    write("other/plsa_cli/__init__.py", "__version__ = '0.1'\n")
    cluster.add_workers({"PYTHONPATH": str(Path("other").resolve())})
    assert "version of plsa is 0.1" in error(
        "train", write("c.txt", "a x:1\n"), "--scheduler", cluster.address
    )


def test_an_unreachable_scheduler():
    address = unused_address()
    assert f"{address}: cannot reach" in error("train", write("c.txt", "a x:1\n"), "--scheduler", address)
