"""The actor that lives on a Dask worker and holds its shards."""

from pathlib import Path
from typing import Any

import numpy as np
from distributed import get_worker

from plsa_cli.arrays import Array
from plsa_cli.corpus.corpus import Shard
from plsa_cli.corpus.sparse import Sparse
from plsa_cli.em.step import LocalSide
from plsa_cli.model import Rule
from plsa_cli.native.target import width_for
from plsa_cli.resources import usable_cores
from plsa_cli.workspace import Workspace


class Holder:
    """A `LocalSide` behind messages. The client may pad to another width, so matrices are copied in."""

    def __init__(self, memory: int | None, scratch: str | None) -> None:
        worker = get_worker()
        # Dask pauses a worker at 80% of its limit.
        memory = memory or int(0.75 * (worker.memory_manager.memory_limit or 0))
        threads = min(worker.state.nthreads, usable_cores())
        self._workspace = Workspace(memory, Path(scratch or worker.local_directory), threads)
        self._shards: list[Shard] = []

    def add_shard(self, rows: list[Array], index: list[Array]) -> None:
        """Each is its starts, columns and weights."""
        first = self._shards[-1].documents.stop if self._shards else 0
        n_documents, n_words = len(rows[0]) - 1, len(index[0]) - 1
        documents = slice(first, first + n_documents)
        self._shards.append(Shard(documents, self._kept(rows, n_words), self._kept(index, n_documents)))

    def begin(self, n_topics: int, n_matrices: int, unit: float) -> None:
        """Make room for a new fit."""
        self._n_topics, width = n_topics, width_for(n_topics)
        n_documents, n_words = self._shards[-1].documents.stop, self._shards[0].rows.n_columns
        self._words, self._sums = (
            self._workspace.zeros((n_words, width), np.float32, hot=True) for _ in range(2)
        )
        matrices = [self._workspace.zeros((n_documents, width), np.float32) for _ in range(n_matrices)]
        self._side = LocalSide(self._shards, matrices, n_topics, unit, self._workspace)

    def put_documents(self, shard: int, pieces: list[Array]) -> None:
        for matrix, piece in zip(self._side.matrices(), pieces, strict=True):
            matrix[self._shards[shard].documents, : self._n_topics] = piece[:, : self._n_topics]

    def documents(self, shard: int) -> list[Array]:
        return [matrix[self._shards[shard].documents] for matrix in self._side.matrices()]

    def step(self, words: Array, rule: Rule, momentum: float, wants_sums: bool, measure: bool) -> list[Any]:
        """The fields of a `StepResult`, and the word sums or None."""
        sums = self._sums if wants_sums else None
        return [*self._side.step(self._own(words), rule, momentum, sums, (), measure), sums]

    def likelihood(self, p_w_given_z: Array) -> float:
        return self._side.likelihood(self._own(p_w_given_z))

    def _kept(self, arrays: list[Array], n_columns: int) -> Sparse:
        starts, columns, weights = map(self._workspace.copy, arrays)
        return Sparse(starts, columns, weights, n_columns)

    def _own(self, words: Array) -> Array:
        width = min(words.shape[1], self._words.shape[1])
        self._words[:, :width] = words[:, :width]
        return self._words
