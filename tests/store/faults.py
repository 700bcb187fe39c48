"""Run `plsa` in a real process that is killed, or whose disk fills, at a chosen step.

With the fault "kill", the process is killed just before its change to the file system number `at`. With
"full", no file can grow from the time that it opens one for writing for the `at`-th time.
"""

import os
import resource
import signal
import sys
import tempfile
from functools import partial

from tests import forked

# Python's audit events that change the file system, apart from opening a file for writing.
_CHANGING_EVENTS = {"os.rename", "os.link", "os.remove", "os.rmdir", "os.mkdir", "shutil.rmtree"}
# The most that a file may hold once the disk is "full".
_FULL_DISK_BYTES = 10


def start(arguments, fault=None, at=0, checkpoint_seconds=None):
    """The process, and its stderr. That is a pipe, since a full disk must not touch it."""
    with tempfile.TemporaryDirectory() as folder:
        stderr_path = f"{folder}/stderr"
        os.mkfifo(stderr_path)
        prepare = partial(_prepare_child, fault, at, checkpoint_seconds)
        process = forked.start(arguments, [os.devnull, os.devnull, stderr_path], prepare=prepare)
        return process, open(stderr_path, encoding="utf-8")


def run(arguments, fault=None, at=0, checkpoint_seconds=None):
    """The exit status and stderr."""
    process, pipe = start(arguments, fault, at, checkpoint_seconds)
    with pipe:
        stderr = pipe.read()
    process.join()
    return process.exitcode, stderr


def _prepare_child(fault, at, checkpoint_seconds):
    if checkpoint_seconds is not None:
        _save_checkpoints_every(checkpoint_seconds)
    if fault:
        _arm(fault, at)


def _save_checkpoints_every(seconds):
    from plsa_cli.api import checkpoints

    checkpoints.CHECKPOINT_SECONDS = seconds
    # However long they take to write.
    checkpoints.CHECKPOINT_SHARE = 1e9


def _arm(fault, at):
    n_steps = 0

    def count_step(event, details):
        nonlocal n_steps
        is_step = _opens_for_writing(event, details) or (fault == "kill" and event in _CHANGING_EVENTS)
        if not is_step:
            return
        n_steps += 1
        if n_steps != at:
            return
        if fault == "kill":
            os.kill(os.getpid(), signal.SIGKILL)
        else:
            resource.setrlimit(resource.RLIMIT_FSIZE, (_FULL_DISK_BYTES, _FULL_DISK_BYTES))

    sys.addaudithook(count_step)


def _opens_for_writing(event, details):
    if event != "open":
        return False
    _path, _mode, flags = details
    return bool(flags & (os.O_WRONLY | os.O_RDWR))
