"""Time whole processes, alternate two programs, and print rows of one table."""

import json
import os
import shlex
import subprocess
import sys
import tempfile
import threading
import time
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import psutil

ROOT = Path(__file__).parents[2]
WORK = Path(os.environ.get("BENCH_WORK", ROOT / ".bench"))
SAMPLES = ROOT / "sample_data"
PLSA = Path(sys.executable).with_name("plsa")
HEADER = "| Job | Input | plsa | Peak MB | Peer | Peer's figure | Ratio |\n|---|---|--:|--:|---|--:|--:|"
# What the present section has shown so far.
LINES = []


class MissingError(Exception):
    """A data set or a peer is not here, so the rest of its section is skipped."""


@dataclass(frozen=True)
class Measure:
    """One finished process: its time, its peak memory, and the start of its output."""

    seconds: float
    megabytes: float
    stdout: str

    @property
    def value(self):
        """What a `call` returned."""
        return json.loads(self.stdout.splitlines()[-1])

    @property
    def values(self):
        """The rows of a command that prints names and values."""
        return dict(line.split("\t", 1) for line in self.stdout.splitlines())


def data(name):
    """The path of a data set in the folder BENCH_DATA."""
    path = Path(os.environ.get("BENCH_DATA", "data")).resolve() / name
    if not path.exists():
        raise MissingError(f"{name} is not in the data folder")
    return path


def process(*command, anonymous=False):
    """Run `command`, and measure it.

    Peak memory is resident or, with `anonymous`, the anonymous memory of the process and its children.
    """
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as err:
        began = time.perf_counter()
        child = subprocess.Popen(list(map(str, command)), stdin=subprocess.DEVNULL, stdout=out, stderr=err)
        samples = [0]
        done = threading.Event()
        if anonymous:
            threading.Thread(target=_sample_memory, args=(child.pid, samples, done)).start()
        _, status, usage = os.wait4(child.pid, 0)
        seconds = time.perf_counter() - began
        done.set()
        out.seek(0)
        err.seek(0)
        if status:
            raise MissingError(f"{shlex.join(child.args)} failed: {err.read().strip().splitlines()[-1:]}")
        peak_bytes = max(samples) if anonymous else usage.ru_maxrss * 1024
        return Measure(seconds=seconds, megabytes=peak_bytes / 2**20, stdout=out.read(1 << 20))


def plsa(*arguments, **options):
    return process(PLSA, *arguments, **options)


def call(function, *arguments, python=sys.executable):
    """Run `module.function` of this package in a new process."""
    return process(python, "-m", "tests.benchmarks.child", function, json.dumps(arguments, default=str))


def numpy_import():
    return process(sys.executable, "-c", "import numpy")


def alternated(*programs, rounds=3, key=lambda measure: measure.seconds):
    """The median run of each program, by `key`. They take turns, so that a busy moment slows all alike."""
    by_round = [[program() for program in programs] for _ in range(rounds)]
    return [sorted(runs, key=key)[rounds // 2] for runs in zip(*by_round, strict=True)]


def beside_numpy(*arguments):
    """The last three arguments of `row`, for a command that is compared with a bare import of numpy."""
    ours, numpy_alone = alternated(partial(plsa, *arguments), numpy_import, rounds=7)
    return ours, "`import numpy`", numpy_alone


def row(job, source, ours, peer="", by_peer=None, *, unit="s", higher_is_better=False):
    """Show our figure beside the peer's. Each is a number or a Measure. A ratio above 1 favours plsa."""
    memory = ""
    if isinstance(ours, Measure):
        memory = f"{ours.megabytes:.0f}"
        ours = ours.seconds
    if isinstance(by_peer, Measure):
        by_peer = by_peer.seconds
    ratio = ""
    if by_peer is not None:
        ratio = f"{ours / by_peer if higher_is_better else by_peer / ours:.2f}"
    show(f"| {job} | {source} | {shown(ours, unit)} | {memory} | {peer} | {shown(by_peer, unit)} | {ratio} |")


def show(*lines):
    """Print `lines`, and keep them for the docs."""
    LINES.extend(lines)
    print(*lines, sep="\n", flush=True)


def score_row(job, source, ours, peer="", by_peer=None):
    """A `row` of scores, of which the higher is the better. They may be strings, as a command prints them."""
    peer_score = None if by_peer is None else float(by_peer)
    row(job, source, float(ours), peer, peer_score, unit="", higher_is_better=True)


def shown(value, unit="s"):
    """A figure as a cell: three significant digits and its unit, or four for a bare score."""
    if value is None:
        return ""
    if unit == "s" and value < 0.1:
        value *= 1000
        unit = "ms"
    n_digits = 3 if unit else 4
    number = f"{value:,.0f}" if value >= 100 else f"{value:#.{n_digits}g}"
    return f"{number} {unit}".strip()


def _sample_memory(pid, samples, done):
    """Until `done` is set, add to `samples` the anonymous bytes of a process and its children."""
    while not done.wait(0.02):
        try:
            parent = psutil.Process(pid)
            usages = [member.memory_info() for member in (parent, *parent.children(recursive=True))]
        except psutil.Error:
            continue
        samples.append(sum(usage.rss - usage.shared for usage in usages))
