"""The temporary Dask cluster of `--scheduler local`. It runs in this process, and opens no port."""

from types import SimpleNamespace
from typing import Any, NamedTuple

import dask
from distributed import Scheduler, SpecCluster, Worker

from plsa_cli.runtime.machine import OVERHEAD
from plsa_cli.runtime.process_state import variables_restored
from plsa_cli.runtime.workspace import Workspace

# With more threads than this, each worker gets several.
_MOST_WORKERS = 4


class WorkerLimits(NamedTuple):
    """A worker's memory budget and scratch folder. None stands for what Dask gives the worker."""

    memory: int | None = None
    scratch: str | None = None


class _WithoutHttp:
    """Dask opens a port for HTTP even with no dashboard. This takes the place of that server."""

    def start_http_server(self, *_arguments: Any, **_options: Any) -> None:
        self.http_application = SimpleNamespace(applications=[])


class _PrivateScheduler(_WithoutHttp, Scheduler):
    pass


class _PrivateWorker(_WithoutHttp, Worker):
    pass


def start_local_cluster(workspace: Workspace) -> tuple[SpecCluster, WorkerLimits]:
    """Start workers that divide the threads of `workspace`. The caller must close the cluster.

    The memory is divided too, among the workers and the client, so the budget of `workspace` is lowered.
    """
    n_workers = min(workspace.threads.count, _MOST_WORKERS)
    # Every budget includes OVERHEAD, for the interpreter and its libraries, but the process has those once.
    budget = (workspace.memory - OVERHEAD) // (1 + n_workers) + OVERHEAD
    workspace.memory = budget
    workspace.threads.memory = budget

    in_process = {"protocol": "inproc://", "dashboard": False}
    worker_options = in_process | {"nthreads": workspace.threads.count // n_workers, "memory_limit": 0}
    workers = {number: {"cls": _PrivateWorker, "options": worker_options} for number in range(n_workers)}
    scheduler = {"cls": _PrivateScheduler, "options": in_process}
    # Dask sets environment variables for its workers. Here that is our own process, so they are put back.
    worker_variables = dask.config.get("distributed.nanny.pre-spawn-environ")
    with variables_restored("DASK_SCHEDULER_ADDRESS", *worker_variables):
        cluster = SpecCluster(workers, scheduler)
    return cluster, WorkerLimits(memory=budget, scratch=str(workspace.scratch.resolve()))
