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
from pathlib import Path

import psutil

ROOT = Path(__file__).parents[2]
WORK = Path(os.environ.get("BENCH_WORK", ROOT / ".bench"))
SAMPLES = ROOT / "sample_data"
PLSA = Path(sys.executable).with_name("plsa")
HEADER = "| Job | Input | plsa | Peak MB | Peer | Peer's figure | Ratio |\n|---|---|--:|--:|---|--:|--:|"
LINES = []


class MissingError(Exception):
    """A data set or a peer is not here, so the rest of its section is skipped."""


@dataclass(frozen=True)
class Measure:
    seconds: float
    megabytes: float
    stdout: str

    @property
    def value(self):
        """What a `call` returned."""
        return json.loads(self.stdout.splitlines()[-1])

    @property
    def values(self):
        return dict(line.split("\t", 1) for line in self.stdout.splitlines())


def data(name):
    path = Path(os.environ.get("BENCH_DATA", "data")).resolve() / name
    if not path.exists():
        raise MissingError(f"{name} is not in the data folder")
    return path


def process(*command, anonymous=False):
    """Peak memory is resident or, with `anonymous`, the anonymous memory of the process and its children."""
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as err:
        began = time.perf_counter()
        child = subprocess.Popen(list(map(str, command)), stdin=subprocess.DEVNULL, stdout=out, stderr=err)
        samples, done = [0], threading.Event()
        if anonymous:
            threading.Thread(target=_sample, args=(child.pid, samples, done)).start()
        _, status, usage = os.wait4(child.pid, 0)
        seconds = time.perf_counter() - began
        done.set()
        out.seek(0), err.seek(0)
        if status:
            raise MissingError(f"{shlex.join(child.args)} failed: {err.read().strip().splitlines()[-1:]}")
        return Measure(
            seconds, (max(samples) if anonymous else usage.ru_maxrss << 10) / 2**20, out.read(1 << 20)
        )


def plsa(*arguments, **options):
    return process(PLSA, *arguments, **options)


def call(function, *arguments, python=sys.executable):
    """Run `module.function` of this package in a new process."""
    return process(python, "-m", "tests.benchmarks.child", function, json.dumps(arguments, default=str))


def numpy_import():
    return process(sys.executable, "-c", "import numpy")


def alternated(*programs, rounds=3, key=lambda measure: measure.seconds):
    """The median run of each program, which take turns."""
    runs = [[program() for program in programs] for _ in range(rounds)]
    return [sorted(own, key=key)[len(own) // 2] for own in zip(*runs, strict=True)]


def row(job, source, ours, peer="", theirs=None, *, unit="s", megabytes=None, higher_is_better=False):
    """The ratio is above 1 where plsa is the better."""
    if isinstance(ours, Measure):
        ours, megabytes = ours.seconds, ours.megabytes
    theirs = theirs.seconds if isinstance(theirs, Measure) else theirs
    ratio = "" if theirs is None else f"{ours / theirs if higher_is_better else theirs / ours:.2f}"
    memory = "" if megabytes is None else f"{megabytes:.0f}"
    show(f"| {job} | {source} | {shown(ours, unit)} | {memory} | {peer} | {shown(theirs, unit)} | {ratio} |")


def show(*lines):
    """Print `lines`, and keep them for the docs."""
    LINES.extend(lines)
    print(*lines, sep="\n", flush=True)


def score_row(job, source, ours, peer="", theirs=None):
    row(job, source, float(ours), peer, theirs and float(theirs), unit="", higher_is_better=True)


def shown(value, unit="s"):
    if value is None:
        return ""
    if unit == "s" and value < 0.1:
        value, unit = value * 1000, "ms"
    digits = f"{value:,.0f}" if value >= 100 else f"{value:#.{4 if not unit else 3}g}"
    return f"{digits} {unit}".strip()


def _sample(pid, samples, done):
    while not done.wait(0.02):
        try:
            family = [psutil.Process(pid), *psutil.Process(pid).children(recursive=True)]
            samples.append(
                sum(info.rss - info.shared for info in (member.memory_info() for member in family))
            )
        except psutil.Error:
            continue
