"""Connecting to a Dask cluster, or starting a private one, and checking that its workers can serve."""

import logging
import platform
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from types import SimpleNamespace
from typing import Any

import dask
from distributed import Client, Scheduler, SpecCluster, Worker

from plsa_cli import __version__
from plsa_cli.errors import PlsaError, logger
from plsa_cli.runtime.machine import OVERHEAD
from plsa_cli.runtime.process_state import variables_restored, warning_filter
from plsa_cli.runtime.workspace import Workspace

CONNECT_SECONDS, WORKER_SECONDS = 5, 60
_MOST_LOCAL_WORKERS = 4
_KEEP_ALIVE_SECONDS = 0.5
_TIMEOUT = "distributed.comm.timeouts.connect"
# A worker's memory budget and scratch folder, or None for what Dask gives it.
Limits = tuple[int | None, str | None]


class Connection:
    def __init__(self, client: Any, address: str, limits: Limits) -> None:
        self.client, self.address, self.limits = client, address, limits

    def workers(self) -> set[str]:
        return set(self._ask(self.client.nthreads))

    def checked_workers(self) -> list[str]:
        """Wait for a worker, check that all run this Python and this plsa, and return their addresses."""
        deadline = time.monotonic() + WORKER_SECONDS
        if not self.workers():
            logger.info(f"{self.address}: waiting up to {WORKER_SECONDS} s for a worker")
        while not (versions := self._versions()):
            if time.monotonic() > deadline:
                remedy = f"start one with `dask worker {self.address}`"
                raise PlsaError(f"{self.address}: no worker can be reached; {remedy}")
            time.sleep(0.2)
        for worker, version in versions.items():
            if version != __version__:
                theirs = "none" if isinstance(version, BaseException) else version
                mismatch = f"the worker's version of plsa is {theirs}, and this is {__version__}"
                raise PlsaError(f"{worker}: {mismatch}; install the same version on every worker")
        return sorted(versions)

    def _versions(self) -> dict[str, Any]:
        """Each worker's version of plsa, or its error. Sending code would crash another Python."""
        ours = ".".join(platform.python_version_tuple()[:2])
        replies = self._ask(
            self.client.sync, self.client.scheduler.broadcast, msg={"op": "versions"}, on_error="ignore"
        )
        for worker, reply in replies.items():
            if (theirs := ".".join(reply["host"]["python"].split(".")[:2])) != ours:
                mismatch = f"the worker runs Python {theirs}, and this is Python {ours}"
                raise PlsaError(f"{worker}: {mismatch}; Dask needs the same minor version on every machine")
        asked = "__import__('plsa_cli').__version__"
        found = (
            self._ask(self.client.run, eval, asked, workers=list(replies), on_error="return")
            if replies
            else {}
        )
        return {worker: reply for worker, reply in found.items() if not isinstance(reply, OSError)}

    def _ask(self, question: Any, *arguments: Any, **options: Any) -> Any:
        try:
            return question(*arguments, **options)
        except Exception as error:
            fix = "once it is back, --resume continues from the last checkpoint"
            raise PlsaError(f"{self.address}: lost the Dask scheduler ({brief(error)}); {fix}") from error


@contextmanager
def connected(address: str, workspace: Workspace) -> Iterator[Connection]:
    """The cluster at `address`, or a temporary one for "local". Dask's own configuration applies."""
    with ExitStack() as stack:
        stack.enter_context(_quiet_dask())
        # By default Dask waits half a minute for an address that does not answer.
        is_default = dask.config.get(_TIMEOUT) == dask.config.get(
            _TIMEOUT, None, dask.config.merge(*dask.config.defaults)
        )
        if is_default and dask.config.get(_TIMEOUT, None, dask.config.collect()) is None:
            stack.enter_context(dask.config.set({_TIMEOUT: f"{CONNECT_SECONDS}s"}))
        try:
            target, limits = (
                _start_locally(workspace, stack) if address == "local" else (address, (None, None))
            )
            client = Client(target, direct_to_workers=True, set_as_default=True)
        except (OSError, ValueError, RuntimeError, TypeError) as error:
            fix = "check the address, such as tcp://host:8786, and that the scheduler is running"
            raise PlsaError(f"{address}: cannot reach a Dask scheduler ({brief(error)}); {fix}") from error
        stack.callback(_close, client)
        stack.enter_context(_kept_alive(client))
        connection = Connection(client, address, limits)
        connection.checked_workers()
        yield connection


def brief(error: BaseException) -> str:
    return " ".join(str(error).split())[:200] or type(error).__name__


@contextmanager
def _quiet_dask() -> Iterator[None]:
    """Dask logs a traceback for each lost connection, which we report in a line."""
    loggers = [logging.getLogger(name) for name in ("distributed", "tornado", "asyncio")]
    before = [(own.handlers, own.propagate) for own in loggers]
    for own in loggers:
        own.handlers, own.propagate = [logging.NullHandler()], False
    try:
        with warning_filter("ignore", module="distributed"):
            yield
    finally:
        for own, saved in zip(loggers, before, strict=True):
            own.handlers, own.propagate = saved


@contextmanager
def _kept_alive(client: Any) -> Iterator[None]:
    """Send trivial tasks, without which an adaptive cluster would start no worker.

    Parsing and calls to actors are no tasks either, so an --idle-timeout would end the run.
    """
    is_done = threading.Event()

    def run() -> None:
        # A lost scheduler is reported by the next call that needs it.
        with suppress(Exception):
            while not is_done.wait(_KEEP_ALIVE_SECONDS):
                _held = client.submit(int, pure=False)

    (thread := threading.Thread(target=run, daemon=True)).start()
    try:
        yield
    finally:
        is_done.set()
        thread.join(CONNECT_SECONDS)


class _WithoutHttp:
    """Dask opens a port for HTTP even with no dashboard."""

    def start_http_server(self, *_arguments: Any, **_options: Any) -> None:
        self.http_application = SimpleNamespace(applications=[])


class _PrivateScheduler(_WithoutHttp, Scheduler):
    pass


class _PrivateWorker(_WithoutHttp, Worker):
    pass


def _start_locally(workspace: Workspace, stack: ExitStack) -> tuple[Any, Limits]:
    """Start workers in this process, with no port. They share the threads and memory of `workspace`."""
    n_workers = min(workspace.threads.count, _MOST_LOCAL_WORKERS)
    # The interpreter and its libraries count in each budget, and are there only once.
    share = (workspace.memory - OVERHEAD) // (1 + n_workers) + OVERHEAD
    workspace.threads.memory = workspace.memory = share
    private = {"protocol": "inproc://", "dashboard": False}
    options = private | {"nthreads": workspace.threads.count // n_workers, "memory_limit": 0}
    workers = {number: {"cls": _PrivateWorker, "options": options} for number in range(n_workers)}
    # Dask sets the variables that are meant for its workers in this process.
    with variables_restored(
        "DASK_SCHEDULER_ADDRESS", *dask.config.get("distributed.nanny.pre-spawn-environ")
    ):
        cluster = SpecCluster(workers, {"cls": _PrivateScheduler, "options": private})
    return stack.enter_context(cluster), (share, str(workspace.scratch.resolve()))


def _close(client: Any) -> None:
    try:
        client.close(timeout=CONNECT_SECONDS)
    except (OSError, TimeoutError):
        logger.info("the Dask scheduler did not answer when the connection was closed")
