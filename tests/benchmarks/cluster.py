"""A cluster whose hosts are network namespaces, each behind a link of limited rate."""

import json
import os
import shutil
import statistics
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from tests.benchmarks.harness import WORK, MissingError, row
from tests.benchmarks.speed import made_up

RATE = "1gbit"
N_WORDS = 50_000
N_TOPICS = 50
SCHEDULER = "tcp://10.77.0.1:8786"
WORKER_OPTIONS = "--nthreads 1 --no-nanny --no-dashboard --memory-limit 2GB"


class Iteration(NamedTuple):
    """The time of one iteration, and its traffic on the client's and scheduler's link and a worker's."""

    seconds: float
    client_bytes: float
    busiest_worker_bytes: float


def _ip(line):
    return subprocess.run(["ip", *line.split()], check=True, capture_output=True).stdout


@contextmanager
def _network(n_hosts):
    """Yields a hub's namespace and the hosts'. Host i is 10.77.0.(i + 1), on the hub's port i."""
    names = [f"plsa{os.getpid()}-{i}" for i in range(n_hosts + 1)]
    hub, *hosts = names
    with ExitStack() as stack:
        for name in names:
            _ip(f"netns add {name}")
            stack.callback(_ip, f"netns delete {name}")
        _ip(f"-n {hub} link add name switch up type bridge")
        for i, host in enumerate(hosts):
            _ip(f"-n {hub} link add name port{i} up master switch type veth peer name wire netns {host}")
            for line in (f"address add 10.77.0.{i + 1}/24 dev wire", "link set wire up", "link set lo up"):
                _ip(f"-n {host} {line}")
            for name, link in (hub, f"port{i}"), (host, "wire"):
                _ip(
                    f"netns exec {name} tc qdisc add dev {link} root tbf rate {RATE} burst 256k latency 200ms"
                )
        yield hub, hosts


def _bytes(hub, n_hosts):
    """What has passed each host's link, both ways."""
    links = {link["ifname"]: link["stats64"] for link in json.loads(_ip(f"-n {hub} -s -j link"))}
    return [links[f"port{i}"]["rx"]["bytes"] + links[f"port{i}"]["tx"]["bytes"] for i in range(n_hosts)]


def median_iteration(python, corpus, n_workers, n_iterations=8):
    """Train on a new cluster, with the plsa that `python` has. The client and the scheduler share a host."""
    with _network(n_workers + 1) as (hub, hosts), ExitStack() as stack:

        def start(host, *arguments, stdout=subprocess.DEVNULL):
            command = ["ip", "netns", "exec", host, python, "-m", *map(str, arguments)]
            process = stack.enter_context(
                subprocess.Popen(command, cwd=WORK, stdout=stdout, stderr=subprocess.DEVNULL)
            )
            stack.callback(process.kill)
            return process

        start(hosts[0], "dask", "scheduler", "--host", "10.77.0.1", "--no-dashboard")
        for host in hosts[1:]:
            start(host, "dask", *f"worker {SCHEDULER} {WORKER_OPTIONS}".split())
        waiting = f"import distributed; distributed.Client({SCHEDULER!r}).wait_for_workers({n_workers}, 120)"
        subprocess.run(["ip", "netns", "exec", hosts[0], python, "-c", waiting], check=True)
        shutil.rmtree(WORK / "on-cluster", ignore_errors=True)
        options = f"--snapshots 0 -m on-cluster --scheduler {SCHEDULER}".split()
        training = start(
            hosts[0], "plsa_cli", "train", corpus, N_TOPICS, 1000, *options, stdout=subprocess.PIPE
        )
        # After each iteration: the clock, and the bytes so far on each host's link.
        readings = []
        for line in training.stdout:
            if line.startswith(b"iteration"):
                readings.append([time.perf_counter(), *_bytes(hub, len(hosts))])
            if len(readings) > n_iterations:
                break
    seconds, client_bytes, *worker_bytes = map(_median_increase, zip(*readings, strict=True))
    return Iteration(seconds, client_bytes, max(worker_bytes))


def _median_increase(counter):
    """The median passes over the first iteration, and one with a checkpoint."""
    return statistics.median(after - before for before, after in pairwise(counter))


def cluster():
    """With BENCH_RELEASE, the Python of an environment that has release 1.0.0, that is timed too."""
    if os.geteuid() or not shutil.which("tc"):
        raise MissingError("network namespaces need root and iproute2")
    corpus = made_up(170_000, 100, N_WORDS)
    release_python = os.environ.get("BENCH_RELEASE")
    word_matrix_bytes = 4 * N_WORDS * N_TOPICS
    for n_workers in (2, 4, 8, 16):
        source = f"{n_workers} workers"
        ours = median_iteration(sys.executable, corpus, n_workers)
        peer = ""
        peer_seconds = peer_megabytes = None
        if release_python and n_workers in (2, 8):
            released = median_iteration(str(Path(release_python).absolute()), corpus, n_workers, 5)
            peer = "release 1.0.0"
            peer_seconds = released.seconds
            peer_megabytes = released.client_bytes / 1e6
        row("one iteration", source, ours.seconds, peer, peer_seconds)
        row("through the client", source, ours.client_bytes / 1e6, peer, peer_megabytes, unit="MB")
        n_matrices = ours.busiest_worker_bytes / word_matrix_bytes
        row("a worker's traffic, in word matrices", source, n_matrices, unit="")
