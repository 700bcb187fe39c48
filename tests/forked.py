"""Run `plsa` in a real process that is forked from one which has done the imports, and so starts sooner."""

import multiprocessing
import os
import sys
from typing import NamedTuple

CONTEXT = multiprocessing.get_context("forkserver")
CONTEXT.set_forkserver_preload(["tests.preloaded"])


class _Inherited(NamedTuple):
    """What the process takes from the test. It would otherwise have that of the fork server."""

    folder: str
    environment: dict[str, str]
    umask: int


def start(arguments, streams, folder=".", prepare=None):
    """Start `plsa` with these arguments in `folder`, and return its process.

    `streams` are the paths of standard input, output and error. `prepare` is called in the new process,
    before the command runs.
    """
    arguments = [str(argument) for argument in arguments]
    inherited = _Inherited(folder=os.path.abspath(folder), environment=dict(os.environ), umask=umask())
    process = CONTEXT.Process(target=_main, args=(arguments, streams, inherited, prepare))
    process.start()
    return process


def umask():
    """This process's umask, which can be read only by setting it."""
    mask = os.umask(0)
    os.umask(mask)
    return mask


def _main(arguments, streams, inherited, prepare):
    from plsa_cli.cli.main import main

    os.chdir(inherited.folder)
    os.environ.clear()
    os.environ.update(inherited.environment)
    os.umask(inherited.umask)
    _redirect(*streams)
    if prepare:
        prepare()
    sys.argv = ["plsa", *arguments]
    main()


def _redirect(stdin_path, stdout_path, stderr_path):
    os.dup2(os.open(stdin_path, os.O_RDONLY), 0)
    os.dup2(os.open(stdout_path, os.O_WRONLY), 1)
    os.dup2(os.open(stderr_path, os.O_WRONLY), 2)
    sys.stdin = os.fdopen(0, "r", closefd=False)
    sys.stdout = os.fdopen(1, "w", closefd=False)
    sys.stderr = os.fdopen(2, "w", closefd=False)
