"""Against real `dask scheduler` and `dask worker` processes on loopback."""

import os
import platform
import socket
import struct
import subprocess
import sys
import time
from pathlib import Path

import distributed
import numpy as np
import psutil
import pytest

from plsa_cli.corpus.inverted import with_index
from plsa_cli.em.cluster import DaskCluster
from plsa_cli.em.dask_client import connected
from plsa_cli.em.multinomial import MultinomialEngine
from plsa_cli.em.runner import LocalRunner
from plsa_cli.em.seeds import Seeds
from plsa_cli.errors import PlsaError
from plsa_cli.model import FitConfig, UpdateRule
from tests.benchmarks.inputs import write_corpus
from tests.helpers import (
    PLSA,
    error,
    planted,
    plsa,
    snapshot,
    snapshots_in,
    sparse_of,
    values,
    write,
    write_counts,
)
from tests.store import faults

DASK = [sys.executable, "-m", "dask"]


def unused_address():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return f"tcp://127.0.0.1:{probe.getsockname()[1]}"


class RealCluster:
    def __init__(self, *options):
        self.address, self.workers = unused_address(), []
        self.scheduler = self._start("scheduler", "--host", self.address, *options)

    def add_workers(self, *environments, more=("--no-nanny",)):
        for environment in environments:
            options = "--host", "127.0.0.1", "--nthreads", "1", *more, "--local-directory", "dask"
            self.workers.append(self._start("worker", self.address, *options, **environment))
        with distributed.Client(self.address, timeout=60) as client:
            client.wait_for_workers(sum(worker.poll() is None for worker in self.workers), timeout=60)

    def _start(self, *arguments, **environment):
        command = [*DASK, *arguments, "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        return subprocess.Popen(
            command, env=os.environ | environment, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        )


@pytest.fixture
def cluster(request):
    cluster = RealCluster(*getattr(request, "param", ()))
    yield cluster
    for process in (cluster.scheduler, *cluster.workers):
        for child in psutil.Process(process.pid).children() if process.poll() is None else ():
            child.kill()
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
    assert "to 2 workers" in stderr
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


def test_auto_and_warm_start_on_a_temporary_cluster_that_opens_no_port():
    train = ["train", str(write_counts("c.txt", planted())), "4", "20", "--auto"]
    run = subprocess.Popen(
        [*PLSA, *train, "--scheduler", "local"], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    )
    assert run.stdout.readline().startswith(b"train data")
    family = [psutil.Process(run.pid), *psutil.Process(run.pid).children(recursive=True)]
    listening = {c.laddr.ip for process in family for c in process.net_connections() if c.status == "LISTEN"}
    run.communicate()
    assert (run.returncode, listening) == (0, set())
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
with imported("plsa_cli.em.dask_client").connected("local", Workspace(threads=1)):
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


def tcp_bytes():
    """What this process's open connections have sent and received, by the kernel's count."""
    total = 0
    for connection in psutil.Process().net_connections("tcp"):
        with socket.socket(fileno=os.dup(connection.fd)) as own:
            total += sum(
                struct.unpack_from("2Q", own.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, 136), 120)
            )
    return total


def test_the_words_stay_on_the_workers_and_a_step_is_the_local_one(cluster, workspace):
    cluster.add_workers({}, {}, {"PLSA_VECTOR_LANES": "4"})
    generator, n_words, n_topics = np.random.default_rng(0), 6000, 50
    counts = with_index(sparse_of(generator.poisson(0.03, (1000, n_words))), workspace)
    seeds = Seeds(np.array([5, 9, 5]), np.array([0, 0, 1]), np.full(2, 1e-3), np.full(2, 0.01))
    rules = UpdateRule(), UpdateRule(0.8, 0.01, 0.01), UpdateRule(0.8, 0.01, 0.01, True, "sized", 1)
    with connected(cluster.address, workspace) as connection:
        runner = DaskCluster(connection).runner
        for rule, guide in zip(rules, (None, seeds, None), strict=True):
            there, here = (
                MultinomialEngine(counts, FitConfig(n_topics, 9, rule=rule), workspace, None, own, guide)
                for own in (runner, LocalRunner)
            )
            for i in range(5):
                assert there.step(i, True) == pytest.approx(here.step(i, True), rel=1e-6)
            before, own_before = connection.client.run(tcp_bytes), tcp_bytes()
            there.step(5), here.step(5)
            assert tcp_bytes() - own_before < 50_000
            moved = [after - before[worker] for worker, after in connection.client.run(tcp_bytes).items()]
            assert all(1 < own / (4 * n_words * n_topics) < 3 for own in moved)
            for found, expected in zip(there.state()[:2], here.state()[:2], strict=True):
                np.testing.assert_allclose(found, expected, rtol=2e-3, atol=1e-9)


@pytest.mark.parametrize("cluster", [("--idle-timeout", "4s")], indirect=True)
def test_a_scheduler_does_not_take_a_run_for_idleness(cluster, workspace):
    # An unfinished task holds the scheduler open until the worker has started.
    with distributed.Client(cluster.address, timeout=60) as client:
        waiting = client.submit(int)
        cluster.add_workers({})
        assert waiting.result() == 0
    with connected(cluster.address, workspace) as connection:
        time.sleep(6.5)
        assert connection.workers()


def test_a_worker_that_maps_files_stays_under_its_memory_limit(cluster):
    cluster.add_workers({}, more=("--memory-limit", "400MB"))
    corpus = write_corpus("c.txt", 600_000, 2, 2000)
    done = plsa("train", corpus, 128, 3, "--snapshots", 0, "--scheduler", cluster.address)
    assert "lost" not in done.stderr


def test_a_worker_on_another_python_is_named(cluster, workspace, monkeypatch):
    cluster.add_workers({})
    monkeypatch.setattr(platform, "python_version_tuple", lambda: ("3", "99", "0"))
    with (
        pytest.raises(PlsaError, match=r"runs Python 3\.\d+, and this is Python 3\.99"),
        connected(cluster.address, workspace),
    ):
        pass


def test_the_users_connect_timeout_stands():
    env = os.environ | {"DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT": "1s"}
    assert "after 1 s" in error("train", write("c.txt", "a x:1\n"), "--scheduler", unused_address(), env=env)


def test_an_unreachable_scheduler():
    address = unused_address()
    assert f"{address}: cannot reach" in error("train", write("c.txt", "a x:1\n"), "--scheduler", address)


def test_an_adaptive_cluster_with_no_worker_starts_one():
    private = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(n_workers=0, threads_per_worker=1, processes=False, **private) as cluster:
        cluster.adapt(minimum=0, maximum=1, interval="100ms")
        plsa("train", write_counts("c.txt", planted()), 4, 30, "--scheduler", cluster.scheduler_address)
    assert values("info")["iterations"] == "30"
