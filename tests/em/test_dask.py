"""Fits on a cluster, against real `dask scheduler` and `dask worker` processes on loopback."""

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
from plsa_cli.model.fit import FitConfig, UpdateRule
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
CHECKPOINT = Path("model/.plsa/checkpoint.json")
# In Linux's `struct tcp_info`, the bytes sent and the bytes received are two 64-bit counters from here.
TCP_COUNTERS_OFFSET = 120
TCP_COUNTERS = struct.Struct("2Q")


def unused_address():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        _, port = probe.getsockname()
        return f"tcp://127.0.0.1:{port}"


def is_running(process):
    return process.poll() is None


def start_dask(*arguments, environment=None):
    return subprocess.Popen(
        [*DASK, *arguments, "--no-dashboard", "--dashboard-address", "127.0.0.1:0"],
        env=os.environ | (environment or {}),
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )


class RealCluster:
    """A scheduler and its workers, each a process that a test may kill."""

    def __init__(self, *scheduler_options):
        self.address = unused_address()
        self.scheduler = start_dask("scheduler", "--host", self.address, *scheduler_options)
        self.workers = []

    def add_workers(self, count=1, *, environment=None, options=("--no-nanny",)):
        """Start workers of one thread, and wait until the scheduler has them."""
        arguments = [self.address, "--host", "127.0.0.1", "--nthreads", "1", "--local-directory", "dask"]
        for _ in range(count):
            self.workers.append(start_dask("worker", *arguments, *options, environment=environment))
        with distributed.Client(self.address, timeout=60) as client:
            client.wait_for_workers(sum(map(is_running, self.workers)), timeout=60)

    def kill(self):
        for process in (self.scheduler, *self.workers):
            if is_running(process):
                for child in psutil.Process(process.pid).children():
                    child.kill()
            process.kill()
            process.wait()


@pytest.fixture
def cluster(request):
    """A cluster with no workers yet. An indirect parameter gives the scheduler's options."""
    cluster = RealCluster(*getattr(request, "param", ()))
    yield cluster
    cluster.kill()


def likelihood_of(folder):
    return float(values("info", "-m", folder)["likelihood"])


def assert_same_model(folder, expected_folder):
    """The two models have the same likelihood and final p(z|d), but for rounding."""
    assert likelihood_of(folder) == pytest.approx(likelihood_of(expected_folder), rel=1e-5)
    names = [name for name in snapshots_in(expected_folder) if name.startswith("doc_topic.")]
    final = max(names, key=lambda name: int(name.removeprefix("doc_topic.")))
    _, p_z_given_d = snapshot(Path(folder, final))
    _, expected = snapshot(Path(expected_folder, final))
    np.testing.assert_allclose(p_z_given_d, expected, atol=1e-3)


def test_a_worker_killed_mid_run_costs_only_time(cluster, large_corpus, large_model):
    cluster.add_workers(2)
    command = [*PLSA, "train", large_corpus, "8", "20", "--snapshots", "1", "--scheduler", cluster.address]
    run = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
    lines = []
    for line in run.stdout:
        lines.append(line)
        if line == "iteration 2\n":
            cluster.workers[0].kill()
    _, stderr = run.communicate()
    assert run.returncode == 0, stderr
    assert "to 2 workers" in stderr
    assert "lost a Dask worker" in stderr
    assert [line for line in lines if line.startswith("iteration")] == [f"iteration {i}\n" for i in range(20)]
    assert_same_model("model", large_model)


def wait_for_checkpoint(process):
    while not CHECKPOINT.exists():
        assert process.is_alive()
        process.join(0.01)


def test_losses_go_back_to_the_last_checkpoint(cluster):
    cluster.add_workers()
    train = ["train", write_counts("c.txt", planted()), 4, 2000]
    run, stderr = faults.start([*train, "--scheduler", cluster.address], checkpoint_seconds=0)
    wait_for_checkpoint(run)

    # Replace the worker, and wait until the run has sent the corpus again and has saved more work.
    cluster.workers[0].kill()
    cluster.workers[0].wait()
    saved = CHECKPOINT.read_bytes()
    cluster.add_workers()
    said = b""
    while said.count(b"sending") < 2:
        said += os.read(stderr.fileno(), 4096)
    while CHECKPOINT.read_bytes() == saved:
        run.join(0.01)

    # Lose the whole cluster.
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


def listening_addresses(pid):
    """The IP addresses on which a process or its descendants listen."""
    parent = psutil.Process(pid)
    processes = [parent, *parent.children(recursive=True)]
    connections = [connection for process in processes for connection in process.net_connections()]
    return {connection.laddr.ip for connection in connections if connection.status == "LISTEN"}


def test_auto_and_warm_start_on_a_temporary_cluster_that_opens_no_port():
    train = ["train", str(write_counts("c.txt", planted())), "4", "20", "--auto"]
    run = subprocess.Popen(
        [*PLSA, *train, "--scheduler", "local"], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    )
    assert run.stdout.readline().startswith(b"train data")
    listening = listening_addresses(run.pid)
    run.communicate()
    assert run.returncode == 0
    assert listening == set()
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
    cluster.add_workers(environment={"PYTHONPATH": str(Path("other").resolve())})
    message = error("train", write("c.txt", "a x:1\n"), "--scheduler", cluster.address)
    assert "version of plsa is 0.1" in message


def tcp_bytes():
    """What this process's open connections have sent and received, by the kernel's count."""
    total = 0
    info_size = TCP_COUNTERS_OFFSET + TCP_COUNTERS.size
    for connection in psutil.Process().net_connections("tcp"):
        with socket.socket(fileno=os.dup(connection.fd)) as duplicate:
            info = duplicate.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, info_size)
        sent, received = TCP_COUNTERS.unpack_from(info, TCP_COUNTERS_OFFSET)
        total += sent + received
    return total


def traffic_of_step(engine, iteration, client):
    """Take one step. Returns the bytes that the client moved, and a list of those that each worker moved."""
    workers_before = client.run(tcp_bytes)
    client_before = tcp_bytes()
    engine.step(iteration)
    client_bytes = tcp_bytes() - client_before
    workers_after = client.run(tcp_bytes)
    return client_bytes, [workers_after[worker] - workers_before[worker] for worker in workers_after]


def test_the_words_stay_on_the_workers_and_a_step_is_the_local_one(cluster, workspace):
    cluster.add_workers(2)
    # This worker pads its matrices to another width.
    cluster.add_workers(environment={"PLSA_VECTOR_LANES": "4"})
    n_words = 6000
    n_topics = 50
    word_matrix_bytes = 4 * n_words * n_topics
    dense_counts = np.random.default_rng(0).poisson(0.03, (1000, n_words))
    counts = with_index(sparse_of(dense_counts), workspace)
    seeds = Seeds(
        words=np.array([5, 9, 5]),
        topics=np.array([0, 0, 1]),
        corpus_shares=np.full(2, 1e-3),
        least_shares=np.full(2, 0.01),
    )
    plain = UpdateRule()
    smoothed = UpdateRule(beta=0.8, document_smoothing=0.01, word_smoothing=0.01)
    accelerated_and_sized = UpdateRule(
        beta=0.8, document_smoothing=0.01, word_smoothing=0.01, accelerated=True, model_kind="sized", token=1
    )

    with connected(cluster.address, workspace) as connection:
        dask_runner = DaskCluster(connection).runner
        for rule, rule_seeds in (plain, None), (smoothed, seeds), (accelerated_and_sized, None):
            config = FitConfig(n_topics, 9, rule=rule)
            remote = MultinomialEngine(counts, config, workspace, None, dask_runner, rule_seeds)
            local = MultinomialEngine(counts, config, workspace, None, LocalRunner, rule_seeds)
            for iteration in range(5):
                assert remote.step(iteration, True) == pytest.approx(local.step(iteration, True), rel=1e-6)

            client_bytes, bytes_by_worker = traffic_of_step(remote, 5, connection.client)
            local.step(5)
            assert client_bytes < 50_000
            assert all(1 < n_bytes / word_matrix_bytes < 3 for n_bytes in bytes_by_worker)

            remote_state = remote.state()
            local_state = local.state()
            tolerance = {"rtol": 2e-3, "atol": 1e-9}
            np.testing.assert_allclose(remote_state.p_z_given_d, local_state.p_z_given_d, **tolerance)
            np.testing.assert_allclose(remote_state.p_w_given_z, local_state.p_w_given_z, **tolerance)


@pytest.mark.parametrize("cluster", [("--idle-timeout", "4s")], indirect=True)
def test_a_scheduler_does_not_take_a_run_for_idleness(cluster, workspace):
    # An unfinished task holds the scheduler open until the worker has started.
    with distributed.Client(cluster.address, timeout=60) as client:
        waiting = client.submit(int)
        cluster.add_workers()
        assert waiting.result() == 0
    with connected(cluster.address, workspace) as connection:
        time.sleep(6.5)
        assert connection.workers()


def test_a_worker_that_maps_files_stays_under_its_memory_limit(cluster):
    cluster.add_workers(options=("--memory-limit", "400MB"))
    corpus = write_corpus("c.txt", 600_000, 2, 2000)
    done = plsa("train", corpus, 128, 3, "--snapshots", 0, "--scheduler", cluster.address)
    assert "lost" not in done.stderr


def test_a_worker_on_another_python_is_named(cluster, workspace, monkeypatch):
    cluster.add_workers()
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
