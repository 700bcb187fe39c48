"""Run `plsa` in a real process that is killed, or whose disk fills, at a chosen step."""

import os
import resource
import signal
import sys
import tempfile
from functools import partial

from tests import forked

_CHANGES = {"os.rename", "os.link", "os.remove", "os.rmdir", "os.mkdir", "shutil.rmtree"}


def start(arguments, fault=None, at=0, checkpoint_seconds=None):
    """The process, and its stderr. That is a pipe, since a full disk must not touch it."""
    with tempfile.TemporaryDirectory() as folder:
        os.mkfifo(pipe := f"{folder}/stderr")
        prepare = partial(_prepare, fault, at, checkpoint_seconds)
        process = forked.start(arguments, [os.devnull, os.devnull, pipe], prepare=prepare)
        return process, open(pipe, encoding="utf-8")


def run(arguments, fault=None, at=0, checkpoint_seconds=None):
    """The exit status and stderr."""
    process, pipe = start(arguments, fault, at, checkpoint_seconds)
    with pipe:
        stderr = pipe.read()
    process.join()
    return process.exitcode, stderr


def _prepare(fault, at, checkpoint_seconds):
    from plsa_cli.cli import run

    if checkpoint_seconds is not None:
        run.CHECKPOINT_SECONDS, run.CHECKPOINT_SHARE = checkpoint_seconds, 1e9
    seen = 0

    def count(event, details):
        nonlocal seen
        is_write = event == "open" and details[2] & (os.O_WRONLY | os.O_RDWR)
        if is_write or (fault == "kill" and event in _CHANGES):
            seen += 1
            if seen == at and fault == "kill":
                os.kill(os.getpid(), signal.SIGKILL)
            elif seen == at:
                resource.setrlimit(resource.RLIMIT_FSIZE, (10, 10))

    if fault:
        sys.addaudithook(count)
