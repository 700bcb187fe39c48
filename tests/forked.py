"""Run `plsa` in a real process that is forked from one which has done the imports, and so starts sooner."""

import multiprocessing
import os
import sys

CONTEXT = multiprocessing.get_context("forkserver")
CONTEXT.set_forkserver_preload(["tests.preloaded"])


def start(arguments, streams, folder=".", prepare=None):
    """`streams` are the paths of standard input, output and error. `prepare` is called in the process."""
    state = os.path.abspath(folder), dict(os.environ), umask()
    process = CONTEXT.Process(target=_main, args=(list(map(str, arguments)), streams, state, prepare))
    process.start()
    return process


def umask():
    os.umask(mask := os.umask(0))
    return mask


def _main(arguments, streams, state, prepare):
    from plsa_cli.cli.main import main

    folder, environment, mask = state
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    os.umask(mask)
    for descriptor, path in enumerate(streams):
        os.dup2(os.open(path, os.O_WRONLY if descriptor else os.O_RDONLY), descriptor)
    sys.stdin, sys.stdout, sys.stderr = (os.fdopen(n, "w" if n else "r", closefd=False) for n in range(3))
    if prepare:
        prepare()
    sys.argv = ["plsa", *arguments]
    main()
