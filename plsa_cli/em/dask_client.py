"""Connecting to a Dask cluster, and checking that its workers run this Python and this plsa."""

import logging
import platform
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import dask
from distributed import Client

from plsa_cli import __version__
from plsa_cli.em.local_cluster import WorkerLimits, start_local_cluster
from plsa_cli.errors import PlsaError, logger
from plsa_cli.runtime.process_state import warning_filter
from plsa_cli.runtime.workspace import Workspace

# How long to wait for the scheduler. Dask's default is half a minute, even for an address that is mistyped.
_CONNECT_SECONDS = 5
_CONNECT_TIMEOUT_KEY = "distributed.comm.timeouts.connect"
# How long to wait for a first worker, which a cluster may have yet to start, and how often to look.
_WORKER_SECONDS = 60
_WORKER_POLL_SECONDS = 0.2
# How often the scheduler is given a task, so that it does not think itself idle.
_KEEP_ALIVE_SECONDS = 0.5
# One of Dask's messages is cut to this length within ours.
_BRIEF_CHARACTERS = 200


class Connection:
    """A Dask `client`, the `address` that messages call its cluster by, and the `limits` of each worker.

    The limits are a memory budget and a scratch folder. By default they are what Dask gives the worker.
    """

    def __init__(self, client: Any, address: str, limits: WorkerLimits) -> None:
        self.client = client
        self.address = address
        self.limits = limits

    def workers(self) -> set[str]:
        """The addresses of the workers that the scheduler has now."""
        with self._reporting_lost_scheduler():
            return set(self.client.nthreads())

    def checked_workers(self) -> list[str]:
        """Wait for a worker, check that all run this Python and this plsa, and return their addresses."""
        versions = self._awaited_versions()
        for worker, version in versions.items():
            if version != __version__:
                mismatch = f"the worker's version of plsa is {version}, and this is {__version__}"
                raise PlsaError(f"{worker}: {mismatch}; install the same version on every worker")
        return sorted(versions)

    def _awaited_versions(self) -> dict[str, str]:
        """Each worker's version of plsa, as soon as there is a worker that answers."""
        deadline = time.monotonic() + _WORKER_SECONDS
        if not self.workers():
            logger.info(f"{self.address}: waiting up to {_WORKER_SECONDS} s for a worker")
        while True:
            # Python is checked first, since code that is sent to another version would crash it.
            workers = self._workers_with_our_python()
            if versions := self._plsa_versions(workers):
                return versions
            if time.monotonic() > deadline:
                remedy = f"start one with `dask worker {self.address}`"
                raise PlsaError(f"{self.address}: no worker can be reached; {remedy}")
            time.sleep(_WORKER_POLL_SECONDS)

    def _workers_with_our_python(self) -> list[str]:
        """The workers that answer. It is an error if one runs another minor version of Python."""
        our_python = ".".join(platform.python_version_tuple()[:2])
        with self._reporting_lost_scheduler():
            broadcast = self.client.scheduler.broadcast
            replies = self.client.sync(broadcast, msg={"op": "versions"}, on_error="ignore")
        for worker, reply in replies.items():
            its_python = ".".join(reply["host"]["python"].split(".")[:2])
            if its_python != our_python:
                mismatch = f"the worker runs Python {its_python}, and this is Python {our_python}"
                raise PlsaError(f"{worker}: {mismatch}; Dask needs the same minor version on every machine")
        return list(replies)

    def _plsa_versions(self, workers: list[str]) -> dict[str, str]:
        """The version of plsa on each of the `workers` that can be reached, or "none" if it has no plsa."""
        if not workers:
            return {}
        # A function of ours would travel by name, and a worker with another plsa might not have it.
        expression = "__import__('plsa_cli').__version__"
        with self._reporting_lost_scheduler():
            replies = self.client.run(eval, expression, workers=workers, on_error="return")
        return {
            worker: "none" if isinstance(reply, BaseException) else reply
            for worker, reply in replies.items()
            if not isinstance(reply, OSError)
        }

    @contextmanager
    def _reporting_lost_scheduler(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            remedy = "once it is back, --resume continues from the last checkpoint"
            raise PlsaError(f"{self.address}: lost the Dask scheduler ({brief(error)}); {remedy}") from error


@contextmanager
def connected(address: str, workspace: Workspace) -> Iterator[Connection]:
    """The cluster at `address`, or a temporary one for "local". Dask's own configuration applies."""
    with ExitStack() as stack:
        stack.enter_context(_quiet_dask())
        if not _is_timeout_configured():
            stack.enter_context(dask.config.set({_CONNECT_TIMEOUT_KEY: f"{_CONNECT_SECONDS}s"}))
        connection = _connect(address, workspace, stack)
        stack.callback(_close, connection.client)
        stack.enter_context(_kept_alive(connection.client))
        connection.checked_workers()
        yield connection


def brief(error: BaseException) -> str:
    """The start of the message of `error` on one line, or its type if it has no message."""
    message = " ".join(str(error).split())
    return message[:_BRIEF_CHARACTERS] or type(error).__name__


def _is_timeout_configured() -> bool:
    """Whether the user has set Dask's timeout for connecting: in code, in a file or in the environment."""
    defaults = dask.config.merge(*dask.config.defaults)
    if dask.config.get(_CONNECT_TIMEOUT_KEY) != dask.config.get(_CONNECT_TIMEOUT_KEY, None, config=defaults):
        return True
    # A file or a variable may have set it to the default's own value.
    return dask.config.get(_CONNECT_TIMEOUT_KEY, None, config=dask.config.collect()) is not None


def _connect(address: str, workspace: Workspace, stack: ExitStack) -> Connection:
    """Connect to `address`. For "local", first start a cluster in this process, which `stack` will close.

    That cluster's workers share the threads and memory of `workspace`, whose own budget is lowered.
    """
    try:
        if address == "local":
            cluster, limits = start_local_cluster(workspace)
            scheduler = stack.enter_context(cluster)
        else:
            scheduler = address
            limits = WorkerLimits()
        client = Client(scheduler, direct_to_workers=True, set_as_default=True)
    except (OSError, ValueError, RuntimeError, TypeError) as error:
        remedy = "check the address, such as tcp://host:8786, and that the scheduler is running"
        raise PlsaError(f"{address}: cannot reach a Dask scheduler ({brief(error)}); {remedy}") from error
    return Connection(client, address, limits)


def _close(client: Any) -> None:
    try:
        client.close(timeout=_CONNECT_SECONDS)
    except (OSError, TimeoutError):
        logger.info("the Dask scheduler did not answer when the connection was closed")


@contextmanager
def _quiet_dask() -> Iterator[None]:
    """Silence Dask's logs and warnings. Its traceback for a lost connection would bury our own error."""
    with (
        _silenced("distributed"),
        _silenced("tornado"),
        _silenced("asyncio"),
        warning_filter("ignore", module="distributed"),
    ):
        yield


@contextmanager
def _silenced(logger_name: str) -> Iterator[None]:
    library_logger = logging.getLogger(logger_name)
    handlers = library_logger.handlers
    propagate = library_logger.propagate
    library_logger.handlers = [logging.NullHandler()]
    library_logger.propagate = False
    try:
        yield
    finally:
        library_logger.handlers = handlers
        library_logger.propagate = propagate


@contextmanager
def _kept_alive(client: Any) -> Iterator[None]:
    """Keep sending the scheduler trivial tasks, since it sees no other work of ours.

    The input is parsed on the client, and calls to actors go straight to the workers. Without these tasks an
    adaptive cluster would start no worker, and a scheduler with an --idle-timeout would end the run.
    """
    is_done = threading.Event()

    def send_tasks() -> None:
        # A lost scheduler is reported by the next call that needs it.
        with suppress(Exception):
            while not is_done.wait(_KEEP_ALIVE_SECONDS):
                # Dask cancels a task whose future is dropped, so each is kept until the next is sent.
                _latest_future = client.submit(int, pure=False)

    thread = threading.Thread(target=send_tasks, daemon=True)
    thread.start()
    try:
        yield
    finally:
        is_done.set()
        thread.join(_CONNECT_SECONDS)
