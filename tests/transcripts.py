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

README = ROOT / "README.md"
MANUAL = sorted((ROOT / "docs").glob("*.md"))
PAGES = [README, *MANUAL]
_BLOCK = re.compile(r"^```console\n.*?^```", re.MULTILINE | re.DOTALL)
# A command, and the lines that follow it up to the next command or the end of the block.
_STEP = re.compile(r"^\$ (?P<command>.*)\n(?P<output>(?:(?!\$ |```).*\n)*)", re.MULTILINE)
_NUMBER = re.compile(r"(-?\d+\.\d+(?:[eE][-+]?\d+)?)")
_SPACES_AND_BARS = re.compile(r"[\s█-▏]+")


def install(path):
    """Write an executable at `path` that runs `plsa` with this interpreter."""
    script = write(path, f'#!/bin/sh\nexec {shlex.quote(sys.executable)} -m plsa_cli "$@"\n')
    script.chmod(0o755)


def set_up():
    """Give the present folder the samples and a `plsa` command, and return the environment that finds it."""
    install("bin/plsa")
    shutil.copytree(SAMPLES, "sample_data")
    return os.environ | {"PATH": f"{Path('bin').resolve()}:{os.environ['PATH']}"}


def steps(text):
    """Each command of a page, with the output that is shown for it."""
    return [step for block in _BLOCK.findall(text) for step in _STEP.findall(block)]


def output_of(command, env):
    """What a shell command writes to stderr, then to a terminal on stdout, then its status if it fails."""
    screen, terminal = pty.openpty()
    with tempfile.TemporaryFile() as stderr_file:
        process = subprocess.Popen(
            command, shell=True, env=env, stdin=subprocess.DEVNULL, stdout=terminal, stderr=stderr_file
        )
        os.close(terminal)
        stdout = _read_and_close(screen)
        process.wait()
        stderr_file.seek(0)
        stderr = stderr_file.read()
    output = (stderr + stdout).decode().replace("\r\n", "\n")
    if process.returncode:
        output += f"[exit status {process.returncode}]\n"
    return output


def _read_and_close(screen):
    output = b""
    # Linux reports the end of a terminal's output as an error.
    with open(screen, "rb", buffering=0) as reader, contextlib.suppress(OSError):
        while chunk := reader.read(1 << 16):
            output += chunk
    return output


def matches(shown, actual):
    """Whether the output that a page shows stands for the actual one. A line `...` stands for any lines."""
    return _lines_match(shown.splitlines(), actual.splitlines())


def _lines_match(shown_lines, actual_lines):
    if not shown_lines:
        return not actual_lines
    first, *rest = shown_lines
    if first == "...":
        return any(_lines_match(rest, actual_lines[skipped:]) for skipped in range(len(actual_lines) + 1))
    if not actual_lines:
        return False
    return _line_matches(first, actual_lines[0]) and _lines_match(rest, actual_lines[1:])


def _line_matches(shown, actual):
    """Compare two lines but for spaces, bars and the last digits of numbers, which differ between CPUs."""
    shown_texts, shown_numbers = _texts_and_numbers(shown)
    actual_texts, actual_numbers = _texts_and_numbers(actual)
    if shown_texts != actual_texts:
        return False
    number_pairs = zip(shown_numbers, actual_numbers, strict=True)
    return all(math.isclose(*pair, rel_tol=0.03, abs_tol=0.005) for pair in number_pairs)


def _texts_and_numbers(line):
    """The texts around the decimal numbers of a line, and those numbers."""
    pieces = _NUMBER.split(_SPACES_AND_BARS.sub(" ", line).strip())
    texts = pieces[::2]
    numbers = [float(piece) for piece in pieces[1::2]]
    return texts, numbers


def refreshed(text):
    """The text of a page, with the actual output in place of each one that no longer matches."""
    env = set_up()

    def refreshed_step(step):
        actual = output_of(step["command"], env)
        if matches(step["output"], actual):
            return step.group()
        lines = [line.expandtabs().rstrip() + "\n" for line in actual.splitlines()]
        return f"$ {step['command']}\n" + "".join(lines)

    def refreshed_block(block):
        return _STEP.sub(refreshed_step, block.group())

    return _BLOCK.sub(refreshed_block, text)


if __name__ == "__main__":
    for page in PAGES:
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            page.write_text(refreshed(page.read_text(encoding="utf-8")), encoding="utf-8")
