"""Run `plsa` in a real process that is killed, or whose disk fills, at a chosen step."""

import multiprocessing
import os
import resource
import signal
import sys

_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(["plsa_cli.cli.run", "plsa_cli.cli.main", "tests.store.faults"])
_CHANGES = {"os.rename", "os.remove", "os.rmdir", "os.mkdir", "shutil.rmtree"}


def start(arguments, fault=None, at=0, checkpoint_seconds=None):
    """The process, and a pipe that gives its stderr."""
    reader, writer = _CONTEXT.Pipe(duplex=False)
    process = _CONTEXT.Process(
        target=_main, args=(os.getcwd(), arguments, fault, at, checkpoint_seconds, writer)
    )
    process.start()
    writer.close()
    return process, reader


def run(arguments, fault=None, at=0, checkpoint_seconds=None):
    """The exit status and stderr."""
    process, reader = start(arguments, fault, at, checkpoint_seconds)
    with open(reader.fileno(), "rb", closefd=False) as pipe:
        stderr = pipe.read().decode()
    process.join()
    return process.exitcode, stderr


def _main(folder, arguments, fault, at, checkpoint_seconds, stderr):
    from plsa_cli.cli import run
    from plsa_cli.cli.main import main
    from plsa_cli.native.loader import kernels

    os.chdir(folder)
    os.dup2(stderr.fileno(), 2)
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    sys.stdout, sys.stderr = os.fdopen(1, "w", closefd=False), os.fdopen(2, "w", closefd=False)
    kernels()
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
    sys.argv = ["plsa", *map(str, arguments)]
    main()
