"""A worker's part of a fit on a cluster: some documents, and a slice of the vocabulary.

Of M workers, number m owns the words m, m + M, m + 2 M, ... Words are in order of frequency, so the slices
are alike. In a step each worker fetches from their owners the words that its documents have. Then each owner
fetches the sums of its words, and adds them in the order of the workers. The client starts each of those
phases when all have ended the one before, so a worker never waits for another.
"""

import asyncio
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from distributed import get_worker

from plsa_cli.corpus.csr import CSR
from plsa_cli.corpus.inverted import with_index
from plsa_cli.em.matrices import apply, padded
from plsa_cli.em.runner import WordMatrices, single_topic_totals
from plsa_cli.em.step import ShardSteps, Step
from plsa_cli.errors import PlsaError, counted
from plsa_cli.native.target import width_for
from plsa_cli.runtime.arrays import Array, offsets_of
from plsa_cli.runtime.machine import OVERHEAD, size_text, usable_cores
from plsa_cli.runtime.workspace import Workspace

# A worker's address, and the key of its actor.
Peer = tuple[str, str]
# A little under the share of its memory limit at which Dask kills a worker.
_KILLED_AT = 0.85


class Holder:
    """The Dask actor on a worker. Matrices travel without padding, which may differ from CPU to CPU.

    Its coroutines run on the worker's event loop, so they answer peers while its other methods compute.
    """

    def __init__(self, memory: int | None, scratch: str | None) -> None:
        self._worker = worker = get_worker()
        # Dask pauses a worker at 80% of its limit, and counts mapped pages toward that.
        limit, threads = worker.memory_manager.memory_limit or 0, min(worker.state.nthreads, usable_cores())
        self._workspace = Workspace(
            memory or int(0.75 * limit), Path(scratch or worker.local_directory), threads
        )
        self._limit, self._workspace.releases_pages = limit, bool(limit)

    def expect(self, number: int, peers: list[Peer], words: Array, indptr: Array) -> None:
        """Make room for documents with `indptr` that have only the sorted `words`."""
        self._number, self._peers, self._ids = number, peers, words
        indices, data = (self._workspace.zeros(indptr[-1], dtype) for dtype in (np.int32, np.float32))
        self._rows = CSR(np.array(indptr), indices, data, len(words))
        # For each owner: the places, among this worker's words, of those that it owns.
        owners = words % len(peers)
        self._by_owner = np.split(
            np.argsort(owners, kind="stable"), offsets_of(np.bincount(owners, minlength=len(peers)))[1:-1]
        )

    def put_rows(self, first: int, places: Array, weights: Array) -> None:
        """The non-zeros from number `first`, with their places among this worker's words."""
        self._rows.indices[:][first : first + len(places)] = places
        self._rows.data[:][first : first + len(places)] = weights
        self._workspace.release()

    async def connect(self) -> None:
        """Index the documents, and learn which of this worker's own words each of the others has."""
        self._counts = await asyncio.to_thread(with_index, self._rows, self._workspace)
        self._by_holder = await self._from_all("held_of")

    def begin(self, words: list[Array], unit: float) -> None:
        """Start a fit from p(w|z) of this worker's own words."""
        self._n_topics = n_topics = words[0].shape[1]
        workspace, width, n_words = self._workspace, width_for(n_topics), len(self._ids)
        for name in ("_own", "_shards", "_words", "_sums", "_offered"):
            vars(self).pop(name, None)
        need = OVERHEAD + 4 * width * (3 * n_words + (len(words) + 1) * len(words[0]))
        if 0 < self._limit < need / _KILLED_AT:
            what = f"{counted(n_words, 'word')} in {counted(n_topics, 'topic')}"
            remedy = f"start it with a --memory-limit of {size_text(need / _KILLED_AT)} at least"
            raise PlsaError(f"{self._worker.address}: the worker has too little memory for {what}; {remedy}")
        self._own = WordMatrices(
            [padded(matrix, workspace, hot=True) for matrix in words], n_topics, workspace
        )
        self._words, self._sums = workspace.zeros((2, n_words, width), np.float32, hot=True)
        documents = [workspace.zeros((len(self._rows), width), np.float32) for _ in words]
        self._shards = ShardSteps(self._counts.shards(), documents, n_topics, unit, workspace)

    def put_documents(self, first: int, parts: list[Array]) -> None:
        for matrix, part in zip(self._shards.matrices(), parts, strict=True):
            matrix[first : first + len(part), : self._n_topics] = part
        self._workspace.release()

    def documents(self, first: int, end: int) -> list[Array]:
        parts = [matrix[first:end, : self._n_topics].copy() for matrix in self._shards.matrices()]
        self._workspace.release()
        return parts

    def words(self) -> list[Array]:
        return [matrix[:, : self._n_topics].copy() for matrix in self._own.current()]

    def offer(self, renewal: list[Array] | None, step: Step | None) -> None:
        """Renew this worker's own words if that is due, and offer them: for `step`, or as they are."""
        if renewal:
            self._own.renew(*renewal)
        self._offered, prepare = self._own.for_step(step) if step else (self._own.current()[0], [])
        apply(self._offered, prepare, self._workspace.threads)

    async def step(self, step: Step) -> list[Any]:
        return [*await self._with_words(lambda: self._shards.step(step, self._words, (), self._sums))]

    async def likelihood(self) -> float:
        return await self._with_words(lambda: self._shards.likelihood(self._words))

    async def single_topic_totals(self, first: int, every: int, sizes: Array, token: float) -> Array:
        arguments = self._rows, first, every, self._words, sizes, token, self._workspace
        return await self._with_words(lambda: single_topic_totals(*arguments))

    async def collect(self) -> None:
        """Add up the sums of this worker's own words."""
        parts, sums = await self._from_all("sums_for"), self._own.sums[:, : self._n_topics]

        def add_up() -> None:
            sums[:] = 0
            for places, part in zip(self._by_holder, parts, strict=True):
                sums[places] += part

        await asyncio.to_thread(add_up)

    def sums_of(self, places: Array) -> Array:
        return self._own.sums[places, : self._n_topics]

    def put_sums(self, places: Array, sums: Array) -> None:
        self._own.sums[places, : self._n_topics] = sums

    async def held_of(self, owner: int) -> Array:
        return self._ids[self._by_owner[owner]] // len(self._peers)

    async def words_for(self, holder: int) -> Array:
        return self._offered[self._by_holder[holder], : self._n_topics]

    async def sums_for(self, owner: int) -> Array:
        return self._sums[self._by_owner[owner], : self._n_topics]

    async def _with_words(self, work: Callable[[], Any]) -> Any:
        """Fetch the words that the owners offer, and then do `work` on another thread."""
        parts = await self._from_all("words_for")

        def run() -> Any:
            for places in self._by_owner:
                self._words[places, : self._n_topics] = parts.pop(0)
            return work()

        return await asyncio.to_thread(run)

    async def _from_all(self, method: str) -> list[Array]:
        """What each worker's `method` has for this one, in the order of the workers."""

        async def ask(address: str, key: str) -> Array:
            if address == self._worker.address:
                return await getattr(self, method)(self._number)
            # An `Actor` would do this too, but it would open a client of its own on the worker.
            reply = await self._worker.rpc(address).actor_execute(
                actor=key, function=method, args=[self._number]
            )
            if reply["status"] != "OK":
                raise reply["exception"]
            return reply["result"]

        return await asyncio.gather(*(ask(*peer) for peer in self._peers))
