"""A fit on a Dask cluster, from the client's side. It sends commands, and fetches the matrices when asked.

Each worker has a `FitActor`, with a run of the documents and a slice of the words: of M workers, number m
owns word w if w % M == m, and keeps it in row w // M. In a step the workers exchange words among themselves.

A weight is an entry of the documents x words matrix. The word sums are each word's expected counts in each
topic, which a step finds and which then become p(w|z). The client keeps each of p(z|d) and p(w|z) as a list
of iterates: the current one and, if EM is accelerated, the one before. Their rows are padded with zeros
beyond the topics, and travel without that padding.
"""

import math
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import pairwise, zip_longest
from typing import Any, NamedTuple

import numpy as np

from plsa_cli.corpus.counts import Counts
from plsa_cli.corpus.csr import CSR
from plsa_cli.em.dask_client import Connection, brief
from plsa_cli.em.runner import Matrices, WorkerLostError
from plsa_cli.em.step import Step
from plsa_cli.em.worker import FitActor, Peer, Renewal
from plsa_cli.errors import PlsaError, counted, logger
from plsa_cli.runtime.arrays import Array, blocks, even_bounds
from plsa_cli.runtime.workspace import Workspace

# A worker with fewer non-zeros than this would only add waiting.
_FEWEST_NNZ = 1 << 14
# p(z|d) travels in messages of this many floats, so that neither side needs a second copy of all of it.
_MESSAGE_FLOATS = 1 << 21
# How long to wait for an answer before checking that the workers are still there.
_POLL_SECONDS = 2


class DaskCluster:
    """Keeps one corpus's documents on the workers from fit to fit. `runner` makes what runs one fit there."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        # The array of weights of the corpus that the workers now have, by which it is recognised.
        self._placed_weights: object = None
        # For each worker that is in use: its address, Dask's proxy for its actor, and its documents.
        self._addresses: list[str] = []
        self._actors: list[Any] = []
        self.documents: list[slice] = []

    def runner(
        self, counts: Counts, start: Matrices, n_topics: int, unit: float, _: Workspace
    ) -> "DaskRunner":
        """Start a fit from `start`, first sending the corpus to the workers unless they have it.

        `unit` is the weight that counts as 1 in the word sums.
        """
        if self._placed_weights is not counts.rows.data:
            self._place(counts.rows)
            self._placed_weights = counts.rows.data
        return DaskRunner(self, start, n_topics, unit)

    def call(self, method: str, *arguments: object) -> list[Any]:
        """Call a method of every `FitActor` at once, and wait for the results."""
        return self.call_each(method, [arguments] * len(self._actors))

    def call_each(self, method: str, arguments_by_worker: Iterable[tuple[object, ...] | None]) -> list[Any]:
        """As `call`, with a tuple of arguments for each worker. None skips a worker, and is its result."""
        with self._reporting_losses():
            futures = [
                None if arguments is None else getattr(actor, method)(*arguments)
                for actor, arguments in zip(self._actors, arguments_by_worker, strict=True)
            ]
            return [None if future is None else self._awaited(future) for future in futures]

    def _place(self, rows: CSR) -> None:
        """Divide the documents among the workers, with about as many non-zeros for each, and send them."""
        workers = self._connection.checked_workers()
        nnz_per_worker = max(math.ceil(rows.nnz / len(workers)), _FEWEST_NNZ)
        bounds = even_bounds(rows.indptr[:], nnz_per_worker).tolist()
        self.documents = [slice(first, end) for first, end in pairwise(bounds)]
        self._addresses = workers[: len(self.documents)]
        logger.info(f"sending the corpus to {counted(len(self._addresses), 'worker')}")
        with self._reporting_losses():
            self._start_actors()
            peers = [
                Peer(address=address, actor_key=actor.key)
                for address, actor in zip(self._addresses, self._actors, strict=True)
            ]
            for number, documents in enumerate(self.documents):
                self._send_documents(rows.view(documents.start, documents.stop), number, peers)
        # Each worker indexes its documents, and learns which of the words that it owns each other one needs.
        self.call("connect")

    def _start_actors(self) -> None:
        # Dask frees the old actors once we drop them.
        self._actors = []
        client = self._connection.client
        limits = self._connection.limits
        futures = [
            client.submit(FitActor, limits.memory, limits.scratch, actor=True, workers=[address], pure=False)
            for address in self._addresses
        ]
        self._actors = [self._awaited(future) for future in futures]

    def _send_documents(self, rows: CSR, number: int, peers: list[Peer]) -> None:
        """Send `rows` to worker `number`, with a column for only each word that occurs in them."""
        actor = self._actors[number]
        is_held = np.zeros(rows.n_columns, bool)
        for _, part in rows.parts():
            is_held[part.indices[:]] = True
        column_of_word = np.cumsum(is_held, dtype=np.int32) - 1

        indptr = rows.indptr[:] - rows.indptr[0]
        # The worker first makes room for the rows, and then gets their non-zeros a part at a time.
        self._awaited(actor.expect(number, peers, np.flatnonzero(is_held), indptr))
        for part_rows, part in rows.parts():
            first_non_zero = int(indptr[part_rows.start])
            self._awaited(actor.put_non_zeros(first_non_zero, column_of_word[part.indices[:]], part.data[:]))

    def _awaited(self, future: Any) -> Any:
        """The result of a Dask future. One whose worker has gone might never have one, so watch for that."""
        while True:
            try:
                return future.result(timeout=_POLL_SECONDS)
            except TimeoutError:
                if not self._connection.workers().issuperset(self._addresses):
                    raise ConnectionError("the worker has left the cluster") from None

    @contextmanager
    def _reporting_losses(self) -> Iterator[None]:
        """Turn any failure of Dask's into a WorkerLostError, after which the corpus is placed anew."""
        try:
            yield
        except (PlsaError, MemoryError):
            raise
        except Exception as error:
            self._placed_weights = None
            # If it is the scheduler that is lost, this raises the error that says so.
            self._connection.workers()
            raise WorkerLostError(f"lost a Dask worker ({brief(error)})") from error


class _DocumentBlock(NamedTuple):
    """As much of one worker's p(z|d) as one message holds."""

    # Numbered from the worker's first document.
    rows: slice
    # Those rows of each iterate in the client's matrices, without padding.
    views: list[Array]


class DaskRunner:
    """A `Runner` whose matrices stay on the workers until `matrices` asks for them.

    The `start` matrices are sent to the workers, and are overwritten with what is later fetched from them.
    """

    def __init__(self, cluster: DaskCluster, start: Matrices, n_topics: int, unit: float) -> None:
        self._cluster = cluster
        self._n_workers = len(cluster.documents)
        self._n_topics = n_topics
        self._matrices = start
        self._are_matrices_current = True
        self._pending_renewal: Renewal | None = None
        self._send_matrices(unit)

    def step(self, step: Step) -> tuple[Array, float | None]:
        """Update p(z|d), and find the word sums. Returns each topic's total, and any measured likelihood."""
        self._offer_words(step)
        self._are_matrices_current = False
        totals, likelihoods = zip(*self._cluster.call("step", step), strict=True)
        if step.sums_words:
            # Each word's owner adds up the sums that all the workers have found for it.
            self._cluster.call("collect")
        likelihood = math.fsum(likelihoods) if step.measure else None
        return np.sum(totals, axis=0), likelihood

    def sums_of(self, words: Array) -> Array:
        """A copy of the last step's sums for the sorted `words`."""
        rows = words // self._n_workers
        masks = self._masks_by_owner(words)
        parts = self._cluster.call_each("sums_of", [(rows[is_owned],) for is_owned in masks])
        sums = np.empty((len(words), self._n_topics), np.float32)
        for is_owned, part in zip(masks, parts, strict=True):
            sums[is_owned] = part
        return sums

    def put_sums(self, words: Array, sums: Array) -> None:
        """Write back what `sums_of` gave."""
        rows = words // self._n_workers
        masks = self._masks_by_owner(words)
        self._cluster.call_each("put_sums", [(rows[is_owned], sums[is_owned]) for is_owned in masks])

    def renew_words(self, factors: Array, offsets: Array) -> None:
        """p(w|z) becomes the sums, times each topic's factor and plus its offset.

        The workers learn of it with the next `_offer_words`, which saves a round trip.
        """
        self._pending_renewal = Renewal(factors=factors, offsets=offsets)

    def likelihood(self) -> float:
        """The sum of weight x log10 p(w|d)."""
        self._offer_words(None)
        return math.fsum(self._cluster.call("likelihood"))

    def single_topic_totals(self, every: int, sizes: Array, token: float) -> Array:
        """Each topic's total weight in documents 0, `every`, 2 * `every`, ... if each had only one topic.

        p(z) is taken in proportion to `sizes`, and `token` is the weight of one occurrence of a word.
        """
        self._offer_words(None)
        # Where the first of those documents lies among each worker's.
        firsts = [-documents.start % every for documents in self._cluster.documents]
        totals = self._cluster.call_each(
            "single_topic_totals", [(first, every, sizes, token) for first in firsts]
        )
        return np.sum(totals, axis=0)

    def matrices(self) -> Matrices:
        """The matrices as they now are. They are valid until the next step."""
        if not self._are_matrices_current:
            self._fetch_matrices()
            self._are_matrices_current = True
        return self._matrices

    def _offer_words(self, step: Step | None) -> None:
        """Have each owner apply any pending renewal, and make its rows of p(w|z) ready for others to fetch.

        For a `step` they are extrapolated, tempered and weighted as it asks. For None they are plain p(w|z).
        """
        renewal = self._pending_renewal
        self._pending_renewal = None
        self._cluster.call("offer", renewal, step)

    def _send_matrices(self, unit: float) -> None:
        owners = range(self._n_workers)
        self._cluster.call_each("begin", ((_copies(self._word_views(owner)), unit) for owner in owners))
        for round_blocks in self._rounds_of_blocks():
            arguments = (
                None if block is None else (block.rows, _copies(block.views)) for block in round_blocks
            )
            self._cluster.call_each("put_documents", arguments)

    def _fetch_matrices(self) -> None:
        self._offer_words(None)
        for owner, iterates in enumerate(self._cluster.call("words")):
            _overwrite(self._word_views(owner), iterates)
        for round_blocks in self._rounds_of_blocks():
            arguments = (None if block is None else (block.rows,) for block in round_blocks)
            replies = self._cluster.call_each("documents", arguments)
            for block, iterates in zip(round_blocks, replies, strict=True):
                if block is not None:
                    _overwrite(block.views, iterates)

    def _masks_by_owner(self, words: Array) -> list[Array]:
        """For each worker, a mask of the `words` that it owns."""
        owners = words % self._n_workers
        return [owners == owner for owner in range(self._n_workers)]

    def _word_views(self, owner: int) -> list[Array]:
        """The rows of one worker's words in each iterate of the client's p(w|z), without padding."""
        return [matrix[owner :: self._n_workers, : self._n_topics] for matrix in self._matrices.words]

    def _rounds_of_blocks(self) -> Iterator[tuple[_DocumentBlock | None, ...]]:
        """All of p(z|d), in rounds of one block for each worker. A worker that has no more gets None."""
        return zip_longest(*map(self._blocks_of, self._cluster.documents))

    def _blocks_of(self, documents: slice) -> Iterator[_DocumentBlock]:
        iterates = [matrix[documents, : self._n_topics] for matrix in self._matrices.documents]
        for rows in blocks(documents.stop - documents.start, self._n_topics, _MESSAGE_FLOATS):
            yield _DocumentBlock(rows=rows, views=[matrix[rows] for matrix in iterates])


def _copies(views: list[Array]) -> list[Array]:
    return [view.copy() for view in views]


def _overwrite(targets: list[Array], sources: list[Array]) -> None:
    for target, source in zip(targets, sources, strict=True):
        target[:] = source
