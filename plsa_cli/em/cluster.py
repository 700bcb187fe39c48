"""A fit on a Dask cluster, from the client's side. It sends commands, and collects the matrices when asked.

`worker` describes what the workers hold and exchange.
"""

import math
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import pairwise, zip_longest
from typing import Any

import numpy as np

from plsa_cli.corpus.corpus import Counts
from plsa_cli.corpus.csr import CSR
from plsa_cli.em.dask_client import Connection, brief
from plsa_cli.em.runner import Matrices, WorkerLostError
from plsa_cli.em.step import Step
from plsa_cli.em.worker import Holder
from plsa_cli.errors import PlsaError, counted, logger
from plsa_cli.runtime.arrays import Array, blocks, even_bounds
from plsa_cli.runtime.workspace import Workspace

# A worker with fewer non-zeros than this would only add waiting.
_FEWEST_NNZ = 1 << 14
# The floats of p(z|d) in one message.
_MESSAGE_FLOATS = 1 << 21


class DaskCluster:
    """Keeps one corpus's documents on the workers from fit to fit. Its `runner` is a `RunnerFactory`."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        # The weights of the corpus that the workers now hold.
        self._placed: object = None
        # The `Holder` on each worker that is in use, by the worker's address, and the documents of each.
        self._actors: dict[str, Any] = {}
        self.documents: list[slice] = []

    def runner(
        self, counts: Counts, start: Matrices, n_topics: int, unit: float, _: Workspace
    ) -> "DaskRunner":
        if self._placed is not counts.rows.data:
            self._place(counts.rows)
            self._placed = counts.rows.data
        return DaskRunner(self, start, n_topics, unit)

    def call(self, method: str, *arguments: Any) -> list[Any]:
        """Call a method of every `Holder` at once, and wait for the results."""
        return self.call_each(method, [arguments] * len(self._actors))

    def call_each(self, method: str, arguments: Iterable[tuple[Any, ...] | None]) -> list[Any]:
        """As `call`, with each worker's own arguments. None leaves a worker out."""
        with self._watching():
            pairs = zip(self._actors.values(), arguments, strict=True)
            pending = [None if own is None else getattr(actor, method)(*own) for actor, own in pairs]
            return [None if future is None else self._awaited(future) for future in pending]

    def _place(self, rows: CSR) -> None:
        client, workers = self._connection.client, self._connection.checked_workers()
        bounds = even_bounds(rows.indptr[:], max(math.ceil(rows.nnz / len(workers)), _FEWEST_NNZ)).tolist()
        self.documents = [slice(first, end) for first, end in pairwise(bounds)]
        self._actors = dict.fromkeys(workers[: len(self.documents)])
        logger.info(f"sending the corpus to {counted(len(self._actors), 'worker')}")
        with self._watching():
            limits = self._connection.limits
            made = [
                client.submit(Holder, *limits, actor=True, workers=[own], pure=False) for own in self._actors
            ]
            self._actors = dict(zip(self._actors, map(self._awaited, made), strict=True))
            peers = [(address, actor.key) for address, actor in self._actors.items()]
            for number, (actor, own) in enumerate(zip(self._actors.values(), self.documents, strict=True)):
                self._send(rows.view(own.start, own.stop), actor, number, peers)
        self.call("connect")

    def _send(self, rows: CSR, actor: Any, number: int, peers: list[Any]) -> None:
        is_held, indptr = np.zeros(rows.n_columns, bool), rows.indptr[:] - rows.indptr[0]
        for _, part in rows.parts():
            is_held[part.indices[:]] = True
        places = np.cumsum(is_held, dtype=np.int32) - 1
        self._awaited(actor.expect(number, peers, np.flatnonzero(is_held), indptr))
        for where, part in rows.parts():
            self._awaited(actor.put_rows(int(indptr[where.start]), places[part.indices[:]], part.data[:]))

    def _awaited(self, future: Any) -> Any:
        while True:
            try:
                return future.result(timeout=2)
            except TimeoutError:
                if self._actors.keys() - self._connection.workers():
                    raise ConnectionError("the worker has left the cluster") from None

    @contextmanager
    def _watching(self) -> Iterator[None]:
        try:
            yield
        except (PlsaError, MemoryError):
            raise
        except Exception as error:
            self._placed = None
            self._connection.workers()  # raises if it is the scheduler that is lost
            raise WorkerLostError(f"lost a Dask worker ({brief(error)})") from error


class DaskRunner:
    """A `Runner` whose matrices stay on the workers until `matrices` asks for them."""

    def __init__(self, cluster: DaskCluster, start: Matrices, n_topics: int, unit: float) -> None:
        self._cluster, self._n_workers, self._n_topics = cluster, len(cluster.documents), n_topics
        self._matrices, self._is_fetched = start, True
        # The factors and offsets of `renew_words`, which go with the next command.
        self._renewal: list[Array] | None = None
        slices = (self._slice_of(m) for m in range(self._n_workers))
        cluster.call_each("begin", (([own.copy() for own in words], unit) for words in slices))
        for parts in self._document_parts():
            cluster.call_each(
                "put_documents", (part and (part[0].start, [own.copy() for own in part[1]]) for part in parts)
            )

    def step(self, step: Step) -> tuple[Array, float | None]:
        self._offer(step)
        self._is_fetched = False
        totals, likelihoods = zip(*self._cluster.call("step", step), strict=True)
        if step.sums_words:
            self._cluster.call("collect")
        return np.sum(totals, axis=0), math.fsum(likelihoods) if step.measure else None

    def sums_of(self, words: Array) -> Array:
        sums, owned = np.empty((len(words), self._n_topics), np.float32), self._owned(words)
        parts = self._cluster.call_each("sums_of", ((words[own] // self._n_workers,) for own in owned))
        for own, part in zip(owned, parts, strict=True):
            sums[own] = part
        return sums

    def put_sums(self, words: Array, sums: Array) -> None:
        self._cluster.call_each(
            "put_sums", ((words[own] // self._n_workers, sums[own]) for own in self._owned(words))
        )

    def renew_words(self, factors: Array, offsets: Array) -> None:
        self._renewal = [factors, offsets]

    def likelihood(self) -> float:
        self._offer(None)
        return math.fsum(self._cluster.call("likelihood"))

    def single_topic_totals(self, every: int, sizes: Array, token: float) -> Array:
        self._offer(None)
        arguments = ((-own.start % every, every, sizes, token) for own in self._cluster.documents)
        return np.sum(self._cluster.call_each("single_topic_totals", arguments), axis=0)

    def matrices(self) -> Matrices:
        if not self._is_fetched:
            self._offer(None)
            for m, found in enumerate(self._cluster.call("words")):
                _copy(found, self._slice_of(m))
            for parts in self._document_parts():
                asked = (part and (part[0].start, part[0].stop) for part in parts)
                for part, found in zip(parts, self._cluster.call_each("documents", asked), strict=True):
                    _copy(found or [], part[1] if part else [])
            self._is_fetched = True
        return self._matrices

    def _offer(self, step: Step | None) -> None:
        renewal, self._renewal = self._renewal, None
        self._cluster.call("offer", renewal, step)

    def _owned(self, words: Array) -> list[Array]:
        return [words % self._n_workers == m for m in range(self._n_workers)]

    def _slice_of(self, m: int) -> list[Array]:
        """Views of worker m's own words."""
        return [matrix[m :: self._n_workers, : self._n_topics] for matrix in self._matrices.words]

    def _document_parts(self) -> Iterator[tuple[tuple[slice, list[Array]] | None, ...]]:
        """Rounds with, for each worker that has more, some of its rows and our views of those."""

        def parts_of(own: slice) -> Iterator[tuple[slice, list[Array]]]:
            for rows in blocks(own.stop - own.start, self._n_topics, _MESSAGE_FLOATS):
                yield rows, [matrix[own][rows, : self._n_topics] for matrix in self._matrices.documents]

        return zip_longest(*map(parts_of, self._cluster.documents))


def _copy(sources: list[Array], targets: list[Array]) -> None:
    for source, target in zip(sources, targets, strict=True):
        target[:] = source
