"""A worker's part of a fit on a cluster: some documents, and a slice of the vocabulary.

A worker *holds* the words that occur in its documents, and *owns* a slice of all the words, whose p(w|z) it
keeps. Of M workers, number m owns the words m, m + M, m + 2 M, ... Words are in order of frequency, so the
slices are alike. A step has three phases:

1. `offer`: each owner prepares p(w|z) of its words.
2. `step`: each worker fetches its held words from their owners, updates p(z|d), and finds those words' sums.
3. `collect`: each owner fetches the sums of its words, and adds them in the order of the workers.

The client starts a phase when all have ended the one before, so a worker never waits for another.

A word's sums are its expected counts in each topic, which become p(w|z) once normalised. A weight is an entry
of the documents x words matrix. An accelerated fit extrapolates each matrix from its previous iterate.
A padded matrix has zeros that fill each row up to whole SIMD vectors, and a `hot` one is read at random.
"""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, TypeVar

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

Result = TypeVar("Result")

# Our budget is this share of a worker's memory limit, since Dask pauses a worker at 80% of it.
_BUDGET_SHARE = 0.75
# A little under the share of its memory limit at which Dask kills a worker.
_KILLED_AT = 0.85
_FLOAT_BYTES = 4


class Peer(NamedTuple):
    """How one worker reaches another's actor."""

    address: str
    actor_key: str


class Renewal(NamedTuple):
    """The new p(w|z) is the word sums, times each topic's factor and plus its offset."""

    factors: Array
    offsets: Array


@dataclass
class _Fit:
    """What a worker keeps for one fit. All the matrices are padded."""

    n_topics: int
    # p(w|z) and the sums of the owned words.
    owned: WordMatrices
    # Held words x topics: what their owners have offered, and their sums over this worker's documents.
    held_words: Array
    held_sums: Array
    # This worker's documents, in ranges called shards, with their p(z|d). It runs the EM step on them.
    shards: ShardSteps
    # Owned words x topics: what the other workers fetch in place of p(w|z).
    offered: Array = field(init=False)


class FitActor:
    """The Dask actor on a worker. `memory` and `scratch` are None for those that Dask gives the worker.

    Its coroutines run on the worker's event loop, so they answer peers while its other methods compute.
    Matrices travel without padding, which may differ from CPU to CPU. A list of them is the current iterate
    and, under acceleration, the previous one.
    """

    _fit: _Fit

    def __init__(self, memory: int | None, scratch: str | None) -> None:
        self._worker = get_worker()
        self._memory_limit = self._worker.memory_manager.memory_limit or 0
        self._workspace = Workspace(
            memory=memory or int(_BUDGET_SHARE * self._memory_limit),
            scratch=Path(scratch or self._worker.local_directory),
            threads=min(self._worker.state.nthreads, usable_cores()),
        )
        # Dask counts the pages of mapped scratch files toward the limit, so `release` is to drop them.
        self._workspace.releases_pages = bool(self._memory_limit)

    # Receiving a corpus

    def expect(self, number: int, peers: list[Peer], held_ids: Array, indptr: Array) -> None:
        """Become worker `number` of `peers`, and make room for documents with the row offsets `indptr`.

        `held_ids` has the sorted ids of their words. Here a word's column is its place among those.
        """
        self._number = number
        self._peers = peers
        self._held_ids = held_ids
        self._columns = self._workspace.zeros(indptr[-1], np.int32)
        self._weights = self._workspace.zeros(indptr[-1], np.float32)
        self._rows = CSR(np.array(indptr), self._columns, self._weights, len(held_ids))

        # For each worker, the columns of the held words that it owns.
        owners = held_ids % len(peers)
        bounds = offsets_of(np.bincount(owners, minlength=len(peers)))
        self._columns_by_owner = np.split(np.argsort(owners, kind="stable"), bounds[1:-1])

    def put_non_zeros(self, first: int, columns: Array, weights: Array) -> None:
        """Take some of the documents' non-zeros, starting with number `first`."""
        non_zeros = slice(first, first + len(columns))
        self._columns[non_zeros] = columns
        self._weights[non_zeros] = weights
        self._workspace.release()

    async def connect(self) -> None:
        """Once all have their documents, index ours, and learn which owned words each worker holds."""
        self._counts = await asyncio.to_thread(with_index, self._rows, self._workspace)
        self._owned_rows_by_holder = await self._ask_all("held_rows_for")

    # Starting a fit, and reading its matrices

    def begin(self, words: list[Array], unit: float) -> None:
        """Start a fit from p(w|z) of the owned `words`. `unit` is the weight that is 1 in the word sums."""
        # Free the last fit's matrices before making new ones.
        if hasattr(self, "_fit"):
            del self._fit
        n_owned, n_topics = words[0].shape
        self._require_memory(n_owned, n_topics, n_iterates=len(words))

        workspace = self._workspace
        width = width_for(n_topics)
        owned = WordMatrices([padded(matrix, workspace, hot=True) for matrix in words], n_topics, workspace)
        held_words, held_sums = workspace.zeros((2, len(self._held_ids), width), np.float32, hot=True)
        documents = [workspace.zeros((len(self._rows), width), np.float32) for _ in words]
        self._fit = _Fit(
            n_topics=n_topics,
            owned=owned,
            held_words=held_words,
            held_sums=held_sums,
            shards=ShardSteps(self._counts.shards(), documents, n_topics, unit, workspace),
        )

    def put_documents(self, rows: slice, parts: list[Array]) -> None:
        """Set p(z|d) of some `rows` of this worker's documents."""
        for matrix, part in zip(self._fit.shards.matrices(), parts, strict=True):
            self._unpadded(matrix)[rows] = part
        self._workspace.release()

    def documents(self, rows: slice) -> list[Array]:
        """p(z|d) of some `rows` of this worker's documents."""
        parts = [self._unpadded(matrix)[rows].copy() for matrix in self._fit.shards.matrices()]
        self._workspace.release()
        return parts

    def words(self) -> list[Array]:
        """p(w|z) of the owned words."""
        return [self._unpadded(matrix).copy() for matrix in self._fit.owned.current()]

    # The phases of a step

    def offer(self, renewal: Renewal | None, step: Step | None) -> None:
        """Apply any `renewal` to the owned words, and make their p(w|z) ready for the holders to fetch.

        For a `step` it is extrapolated, tempered and weighted as that asks. For None it is plain p(w|z).
        """
        fit = self._fit
        if renewal is not None:
            fit.owned.renew(renewal.factors, renewal.offsets)
        if step is None:
            fit.offered = fit.owned.current()[0]
        else:
            fit.offered, preparation = fit.owned.for_step(step)
            apply(fit.offered, preparation, self._workspace.threads)

    async def step(self, step: Step) -> tuple[Array, float | None]:
        """Update p(z|d), and find the held words' sums. Returns each topic's total, and any likelihood."""
        fit = self._fit
        return await self._with_held_words(
            lambda words: fit.shards.step(step, words, prepare=(), sums=fit.held_sums)
        )

    async def collect(self) -> None:
        """Add up the sums of the owned words from all the workers that hold them."""
        parts = await self._ask_all("sums_for")
        sums = self._unpadded(self._fit.owned.sums)

        def add_up() -> None:
            sums[:] = 0
            for rows, part in zip(self._owned_rows_by_holder, parts, strict=True):
                sums[rows] += part

        await asyncio.to_thread(add_up)

    def sums_of(self, rows: Array) -> Array:
        """The collected sums of some `rows` of the owned words."""
        return self._unpadded(self._fit.owned.sums)[rows]

    def put_sums(self, rows: Array, sums: Array) -> None:
        self._unpadded(self._fit.owned.sums)[rows] = sums

    # Measures of this worker's documents. Each follows an `offer` of plain p(w|z).

    async def likelihood(self) -> float:
        """The sum of weight x log10 p(w|d)."""
        return await self._with_held_words(self._fit.shards.likelihood)

    async def single_topic_totals(self, first: int, every: int, sizes: Array, token: float) -> Array:
        """Each topic's weight in the documents first, first + every, ... if each had only one topic.

        p(z) is taken in proportion to `sizes`, and `token` is the weight of one occurrence of a word.
        """
        return await self._with_held_words(
            lambda words: single_topic_totals(self._rows, first, every, words, sizes, token, self._workspace)
        )

    # What the workers ask of each other. The argument is the number of the one that asks.

    async def held_rows_for(self, owner: int) -> Array:
        """The rows, in the `owner`'s matrices, of its words that this worker holds."""
        word_ids = self._held_ids[self._columns_by_owner[owner]]
        return word_ids // len(self._peers)

    async def words_for(self, holder: int) -> Array:
        """What this worker offers for those of its words that `holder` holds."""
        return self._unpadded(self._fit.offered)[self._owned_rows_by_holder[holder]]

    async def sums_for(self, owner: int) -> Array:
        """This worker's sums for the words of `owner` that it holds."""
        return self._unpadded(self._fit.held_sums)[self._columns_by_owner[owner]]

    def _unpadded(self, matrix: Array) -> Array:
        return matrix[:, : self._fit.n_topics]

    def _require_memory(self, n_owned: int, n_topics: int, n_iterates: int) -> None:
        """Refuse a fit whose matrices of words would make Dask kill this worker."""
        n_held = len(self._held_ids)
        # A held word has its p(w|z), its sums, and a copy in transit. An owned one has its iterates and sums.
        n_rows = 3 * n_held + (n_iterates + 1) * n_owned
        least_limit = (OVERHEAD + _FLOAT_BYTES * width_for(n_topics) * n_rows) / _KILLED_AT
        if 0 < self._memory_limit < least_limit:
            size = f"{counted(n_held, 'word')} in {counted(n_topics, 'topic')}"
            remedy = f"start it with a --memory-limit of {size_text(least_limit)} at least"
            raise PlsaError(f"{self._worker.address}: the worker has too little memory for {size}; {remedy}")

    async def _with_held_words(self, work: Callable[[Array], Result]) -> Result:
        """Fetch what the owners offer for the held words, and call `work` with it on another thread."""
        parts = await self._ask_all("words_for")
        held_words = self._fit.held_words

        def run() -> Result:
            for columns in self._columns_by_owner:
                # Each part is freed as soon as it is copied.
                self._unpadded(held_words)[columns] = parts.pop(0)
            return work(held_words)

        return await asyncio.to_thread(run)

    async def _ask_all(self, method: str) -> list[Array]:
        """What each worker's `method` has for this one, in the order of the workers."""
        return await asyncio.gather(*(self._ask(peer, method) for peer in self._peers))

    async def _ask(self, peer: Peer, method: str) -> Array:
        if peer.address == self._worker.address:
            return await getattr(self, method)(self._number)
        # Dask's `Actor` would do this too, but it would open a client of its own on the worker.
        connection = self._worker.rpc(peer.address)
        reply = await connection.actor_execute(actor=peer.actor_key, function=method, args=[self._number])
        if reply["status"] != "OK":
            raise reply["exception"]
        return reply["result"]
