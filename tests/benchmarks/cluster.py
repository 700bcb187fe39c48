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

from tests.benchmarks.harness import WORK, MissingError, row
from tests.benchmarks.speed import made_up

RATE, N_WORDS, N_TOPICS = "1gbit", 50_000, 50
SCHEDULER = "tcp://10.77.0.1:8786"


def _ip(line):
    return subprocess.run(["ip", *line.split()], check=True, capture_output=True).stdout


@contextmanager
def _network(n_hosts):
    """Yields a hub's namespace and the hosts'. Host i is 10.77.0.(i + 1), on the hub's port i."""
    hub, *hosts = names = [f"plsa{os.getpid()}-{i}" for i in range(n_hosts + 1)]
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


def iterations(python, corpus, n_workers, n_iterations=8):
    """One iteration's seconds, its bytes at the client and the scheduler, and at the busiest worker."""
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
            start(
                host,
                "dask",
                "worker",
                SCHEDULER,
                "--nthreads",
                1,
                "--no-nanny",
                "--no-dashboard",
                "--memory-limit",
                "2GB",
            )
        waiting = f"import distributed; distributed.Client({SCHEDULER!r}).wait_for_workers({n_workers}, 120)"
        subprocess.run(["ip", "netns", "exec", hosts[0], python, "-c", waiting], check=True)
        shutil.rmtree(WORK / "on-cluster", ignore_errors=True)
        train = (
            "train",
            corpus,
            N_TOPICS,
            1000,
            "--snapshots",
            0,
            "-m",
            "on-cluster",
            "--scheduler",
            SCHEDULER,
        )
        marks = []
        for line in start(hosts[0], "plsa_cli", *train, stdout=subprocess.PIPE).stdout:
            if line.startswith(b"iteration"):
                marks.append([time.perf_counter(), *_bytes(hub, len(hosts))])
            if len(marks) > n_iterations:
                break
    # The median passes over the first iteration, and one with a checkpoint.
    seconds, client, *workers = (
        statistics.median(b - a for a, b in pairwise(own)) for own in zip(*marks, strict=True)
    )
    return seconds, client, max(workers)


def cluster():
    """With BENCH_RELEASE, the Python of an environment that has release 1.0.0, that is timed too."""
    if os.geteuid() or not shutil.which("tc"):
        raise MissingError("network namespaces need root and iproute2")
    corpus, release = made_up(170_000, 100, N_WORDS), os.environ.get("BENCH_RELEASE")
    for n in (2, 4, 8, 16):
        seconds, client, worker = iterations(sys.executable, corpus, n)
        theirs = (
            iterations(str(Path(release).absolute()), corpus, n, 5) if release and n in (2, 8) else [None] * 2
        )
        source, peer = f"{n} workers", "release 1.0.0" if theirs[0] else ""
        row("one iteration", source, seconds, peer, theirs[0])
        row("through the client", source, client / 1e6, peer, theirs[1] and theirs[1] / 1e6, unit="MB")
        row("a worker's traffic, in word matrices", source, worker / (4 * N_WORDS * N_TOPICS), unit="")
