"""Run the shards of each step on a Dask cluster. Only the word matrix and the word sums travel."""

import logging
import math
import time
import warnings
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import dask
import numpy as np
from distributed import Client, LocalCluster, get_worker

from plsa_cli import __version__
from plsa_cli.corpus.corpus import Shard
from plsa_cli.corpus.csr import CSR
from plsa_cli.em.matrices import apply
from plsa_cli.em.step import LocalRunner, Step, WorkerLostError
from plsa_cli.errors import PlsaError, counted, logger
from plsa_cli.model import UpdateRule
from plsa_cli.native.target import width_for
from plsa_cli.runtime.arrays import Array
from plsa_cli.runtime.libraries import environment_restored
from plsa_cli.runtime.machine import Threads, usable_cores
from plsa_cli.runtime.workspace import Workspace

CONNECT_SECONDS, WORKER_SECONDS = 5, 60
_MOST_LOCAL_WORKERS = 4
# A worker's memory budget and scratch folder, or None for what Dask gives it.
_Limits = tuple[int | None, str | None]


@contextmanager
def connected(address: str, workspace: Workspace) -> Iterator["DaskCluster"]:
    """The cluster at `address`, or a temporary one for "local". Dask's own configuration applies."""
    for name in ("distributed", "tornado", "asyncio"):
        logging.getLogger(name).handlers, logging.getLogger(name).propagate = [logging.NullHandler()], False
    warnings.filterwarnings("ignore", module="distributed")
    with ExitStack() as stack:
        # A dead worker must not be waited for.
        stack.enter_context(dask.config.set({"distributed.comm.timeouts.connect": f"{CONNECT_SECONDS}s"}))
        limits: _Limits = None, None
        try:
            target = address
            if address == "local":
                target, limits = _start_locally(workspace, stack)
            client = Client(target, timeout=CONNECT_SECONDS, direct_to_workers=True, set_as_default=True)
        except (OSError, ValueError, RuntimeError, TypeError) as error:
            fix = "check the address, such as tcp://host:8786, and that the scheduler is running"
            raise PlsaError(f"{address}: cannot reach a Dask scheduler ({_brief(error)}); {fix}") from error
        stack.callback(_close, client)
        cluster = DaskCluster(client, address, limits)
        cluster.checked_workers()
        yield cluster


# Dask sets the variables that are meant for its workers in this process.
@environment_restored()
def _start_locally(workspace: Workspace, stack: ExitStack) -> tuple[Any, _Limits]:
    """Start temporary workers, which share the threads, memory and scratch folder of `workspace` with it."""
    n_workers = min(workspace.threads.count, _MOST_LOCAL_WORKERS)
    workspace.threads.memory = workspace.memory = workspace.memory // (1 + n_workers)
    private: Any = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": logging.CRITICAL + 1}
    private["scheduler_kwargs"] = {"dashboard_address": "127.0.0.1:0"}
    n_threads = workspace.threads.count // n_workers
    # Dask would count mapped scratch files against a limit, so the workers keep to it themselves.
    cluster = LocalCluster(n_workers=n_workers, threads_per_worker=n_threads, memory_limit=0, **private)
    return stack.enter_context(cluster), (workspace.memory, str(workspace.scratch.resolve()))


def _close(client: Any) -> None:
    try:
        client.close(timeout=CONNECT_SECONDS)
    except (OSError, TimeoutError):
        logger.info("the Dask scheduler did not answer when the connection was closed")


class DaskCluster:
    """Keeps one corpus's shards on the workers from fit to fit. Its `runner` is a `RunnerFactory`."""

    def __init__(self, client: Any, address: str, limits: _Limits) -> None:
        self._client, self._address, self._limits = client, address, limits
        # The weights of the corpus that the workers now hold.
        self._placed: object = None
        # The `ShardHolder` on each worker that is in use, by the worker's address.
        self._actors: dict[str, Any] = {}
        # For each shard: its worker, its number on that worker, and its documents.
        self.places: list[tuple[str, int, slice]] = []

    def runner(
        self, shards: Sequence[Shard], matrices: list[Array], n_topics: int, unit: float, workspace: Workspace
    ) -> "DaskRunner":
        if self._placed is not shards[0].rows.data:
            with self._watching():
                self._place(shards)
            self._placed = shards[0].rows.data
        return DaskRunner(self, matrices, n_topics, unit, workspace.threads)

    def checked_workers(self) -> list[str]:
        """Wait for a worker, check that all run this version of plsa, and return their addresses."""

        def installed_version() -> str:
            try:
                return __import__("plsa_cli").__version__
            except ImportError:
                return "none"

        deadline = time.monotonic() + WORKER_SECONDS
        if not self._workers():
            logger.info(f"{self._address}: waiting up to {WORKER_SECONDS} s for a worker")
        while not (versions := self._ask(self._client.run, installed_version, on_error="ignore")):
            if time.monotonic() > deadline:
                remedy = f"start one with `dask worker {self._address}`"
                raise PlsaError(f"{self._address}: no worker can be reached; {remedy}")
            time.sleep(0.2)
        for worker, version in versions.items():
            if version != __version__:
                mismatch = f"the worker's version of plsa is {version}, and this is {__version__}"
                raise PlsaError(f"{worker}: {mismatch}; install the same version on every worker")
        return sorted(versions)

    def call(self, worker: str, method: str, *arguments: Any) -> Any:
        """Call a method of one worker's `ShardHolder`, and wait for the result."""
        with self._watching():
            return self._awaited(getattr(self._actors[worker], method)(*arguments))

    def call_all(self, method: str, *arguments: Any) -> Iterator[Any]:
        """Call a method of every `ShardHolder` at once, and yield the results in the order of the shards."""
        with self._watching():
            pending = [getattr(actor, method)(*arguments) for actor in self._actors.values()]
            while pending:
                yield self._awaited(pending.pop(0))

    def _place(self, shards: Sequence[Shard]) -> None:
        workers = self.checked_workers()[: len(shards)]
        logger.info(f"sending {counted(len(shards), 'shard')} to {counted(len(workers), 'worker')}")
        self._actors, self.places = dict.fromkeys(workers), []
        for worker, numbers in zip(workers, np.array_split(range(len(shards)), len(workers)), strict=True):
            made = self._client.submit(ShardHolder, *self._limits, actor=True, workers=[worker], pure=False)
            actor = self._actors[worker] = self._awaited(made)
            for number, shard in enumerate(shards[s] for s in numbers):
                self._awaited(actor.add_shard(*(m.part(0, len(m)) for m in (shard.rows, shard.inverted))))
                self.places.append((worker, number, shard.documents))

    def _awaited(self, future: Any) -> Any:
        while True:
            try:
                return future.result(timeout=2)
            except TimeoutError:
                if self._actors.keys() - self._workers():
                    raise ConnectionError("the worker has left the cluster") from None

    @contextmanager
    def _watching(self) -> Iterator[None]:
        try:
            yield
        except (PlsaError, MemoryError):
            raise
        except Exception as error:
            self._placed = None
            self._workers()  # raises if it is the scheduler that is lost
            raise WorkerLostError(f"lost a Dask worker ({_brief(error)})") from error

    def _workers(self) -> set[str]:
        return set(self._ask(self._client.nthreads))

    def _ask(self, question: Any, *arguments: Any, **options: Any) -> Any:
        try:
            return question(*arguments, **options)
        except Exception as error:
            fix = "once it is back, --resume continues from the last checkpoint"
            raise PlsaError(f"{self._address}: lost the Dask scheduler ({_brief(error)}); {fix}") from error


class DaskRunner:
    """A `ShardRunner` whose p(z|d) stays on the workers until `matrices` asks for it."""

    def __init__(
        self, cluster: DaskCluster, matrices: list[Array], n_topics: int, unit: float, threads: Threads
    ) -> None:
        self._cluster, self._matrices, self._n_topics, self._threads = cluster, matrices, n_topics, threads
        self._is_fetched = True
        list(cluster.call_all("begin", n_topics, len(matrices), unit))
        for worker, number, rows in cluster.places:
            cluster.call(worker, "put_documents", number, [matrix[rows] for matrix in matrices])

    def step(self, step: Step) -> tuple[Array, float | None]:
        apply(step.words, step.prepare, self._threads)
        self._is_fetched = False
        totals, likelihoods, sums = np.zeros(self._n_topics), [], step.sums
        request = step.words, [*step.rule], step.momentum, sums is not None, step.measure
        for i, (own_totals, own_likelihood, own_sums) in enumerate(self._cluster.call_all("step", *request)):
            totals += own_totals
            likelihoods.append(own_likelihood)
            if sums is not None and i:
                sums[:, : self._n_topics] += own_sums[:, : self._n_topics]
            elif sums is not None:
                sums[:, : self._n_topics] = own_sums[:, : self._n_topics]
        return totals, math.fsum(likelihoods) if step.measure else None

    def likelihood(self, p_w_given_z: Array) -> float:
        return math.fsum(self._cluster.call_all("likelihood", p_w_given_z))

    def matrices(self) -> list[Array]:
        for worker, number, rows in [] if self._is_fetched else self._cluster.places:
            _put_rows(self._matrices, rows, self._cluster.call(worker, "documents", number), self._n_topics)
        self._is_fetched = True
        return list(self._matrices)


def _put_rows(matrices: list[Array], rows: slice, parts: list[Array], n_topics: int) -> None:
    """Copy each part into `rows` of its matrix. The two may be padded to different widths."""
    for matrix, part in zip(matrices, parts, strict=True):
        matrix[rows, :n_topics] = part[:, :n_topics]


def _brief(error: BaseException) -> str:
    return " ".join(str(error).split())[:200] or type(error).__name__


class ShardHolder:
    """The actor on a worker: a `LocalRunner` for some shards. Its padding may differ from the client's."""

    def __init__(self, memory: int | None, scratch: str | None) -> None:
        worker = get_worker()
        # Dask pauses a worker at 80% of its limit.
        memory = memory or int(0.75 * (worker.memory_manager.memory_limit or 0))
        threads = min(worker.state.nthreads, usable_cores())
        self._workspace = Workspace(memory, Path(scratch or worker.local_directory), threads)
        self._shards: list[Shard] = []

    def add_shard(self, rows: CSR, inverted: CSR) -> None:
        first = self._shards[-1].documents.stop if self._shards else 0
        self._shards.append(Shard(slice(first, first + len(rows)), self._kept(rows), self._kept(inverted)))

    def begin(self, n_topics: int, n_matrices: int, unit: float) -> None:
        """Make room for a new fit."""
        self._n_topics, width = n_topics, width_for(n_topics)
        n_documents, n_words = self._shards[-1].documents.stop, self._shards[0].rows.n_columns
        self._words = self._workspace.zeros((n_words, width), np.float32, hot=True)
        self._sums = self._workspace.zeros((n_words, width), np.float32, hot=True)
        matrices = [self._workspace.zeros((n_documents, width), np.float32) for _ in range(n_matrices)]
        self._runner = LocalRunner(self._shards, matrices, n_topics, unit, self._workspace)

    def put_documents(self, shard: int, parts: list[Array]) -> None:
        _put_rows(self._runner.matrices(), self._shards[shard].documents, parts, self._n_topics)

    def documents(self, shard: int) -> list[Array]:
        return [matrix[self._shards[shard].documents] for matrix in self._runner.matrices()]

    def step(self, words: Array, rule: list[Any], momentum: float, summing: bool, measure: bool) -> list[Any]:
        """Returns the topics' totals, the likelihood if `measure`, and the word sums if `summing`."""
        sums = self._sums if summing else None
        step = Step(self._own(words), UpdateRule(*rule), momentum, sums, (), measure)
        return [*self._runner.step(step), sums]

    def likelihood(self, p_w_given_z: Array) -> float:
        return self._runner.likelihood(self._own(p_w_given_z))

    def _kept(self, csr: CSR) -> CSR:
        indptr, indices, data = (self._workspace.copy(a[:]) for a in (csr.indptr, csr.indices, csr.data))
        return CSR(indptr, indices, data, csr.n_columns)

    def _own(self, words: Array) -> Array:
        width = min(words.shape[1], self._words.shape[1])
        self._words[:, :width] = words[:, :width]
        return self._words
