"""The manual's `console` blocks: commands, each after `$ `, and the output that a terminal shows for them.

`python -m tests.transcripts` runs them, and rewrites each output that no longer matches.
"""

import contextlib
import math
import os
import pty
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.helpers import ROOT, SAMPLES, write

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
_BLOCK = re.compile(r"^```console\n.*?^```", re.MULTILINE | re.DOTALL)
_STEP = re.compile(r"^\$ (.*)\n((?:(?!\$ |```).*\n)*)", re.MULTILINE)
_NUMBER = re.compile(r"(-?\d+\.\d+(?:[eE][-+]?\d+)?)")


def install(path):
    write(path, f'#!/bin/sh\nexec {shlex.quote(sys.executable)} -m plsa_cli "$@"\n').chmod(0o755)


def set_up():
    """Give the present folder the samples and a `plsa` command, and return the environment that finds it."""
    install("bin/plsa")
    shutil.copytree(SAMPLES, "sample_data")
    return os.environ | {"PATH": f"{Path('bin').resolve()}:{os.environ['PATH']}"}


def steps(text):
    """Each command of a page, with the output that is shown for it."""
    return [step for block in _BLOCK.findall(text) for step in _STEP.findall(block)]


def output_of(command, env):
    """What it writes to stderr, and then to a terminal on stdout."""
    screen, terminal = pty.openpty()
    with tempfile.TemporaryFile() as errors, open(screen, "rb", buffering=0) as reader:
        process = subprocess.Popen(
            command, shell=True, env=env, stdin=subprocess.DEVNULL, stdout=terminal, stderr=errors
        )
        os.close(terminal)
        shown = b""
        # Linux reports the end of a terminal's output as an error.
        with contextlib.suppress(OSError):
            while more := reader.read(1 << 16):
                shown += more
        process.wait()
        errors.seek(0)
        status = f"[exit status {process.returncode}]\n" if process.returncode else ""
        return (errors.read() + shown).decode().replace("\r\n", "\n") + status


def matches(shown, found):
    """A line `...` stands for any lines. Spaces, bars and the last digits of a number differ between CPUs."""

    def from_line(expected, lines):
        if expected[:1] == ["..."]:
            return any(from_line(expected[1:], lines[n:]) for n in range(len(lines) + 1))
        return (
            bool(expected and lines)
            and _is_like(expected[0], lines[0])
            and from_line(expected[1:], lines[1:])
            if expected or lines
            else True
        )

    return from_line(shown.splitlines(), found.splitlines())


def _is_like(shown, found):
    one, other = (_NUMBER.split(re.sub(r"[\s█-▏]+", " ", line).strip()) for line in (shown, found))
    numbers = zip(map(float, one[1::2]), map(float, other[1::2]), strict=True)
    return one[::2] == other[::2] and all(
        math.isclose(*pair, rel_tol=0.03, abs_tol=0.005) for pair in numbers
    )


def refreshed(text):
    env = set_up()

    def step(match):
        found = output_of(match[1], env)
        lines = "".join(line.expandtabs().rstrip() + "\n" for line in found.splitlines())
        return match[0] if matches(match[2], found) else f"$ {match[1]}\n{lines}"

    return _BLOCK.sub(lambda block: _STEP.sub(step, block[0]), text)


if __name__ == "__main__":
    for page in PAGES:
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            page.write_text(refreshed(page.read_text(encoding="utf-8")), encoding="utf-8")
