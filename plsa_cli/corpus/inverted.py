"""Building the inverted index of a sparse matrix.

A documents x words matrix is cut into shards, which are ranges of documents, and each is transposed alone.
A function that takes a `Workspace` keeps within its memory budget, however large the matrix is.
"""

from itertools import pairwise

import numpy as np

from plsa_cli.corpus.counts import Counts
from plsa_cli.corpus.csr import CSR
from plsa_cli.native.calls.grouping import count_keys, place_by_key
from plsa_cli.runtime.arrays import Array, even_bounds, offsets_of
from plsa_cli.runtime.threads import Threads
from plsa_cli.runtime.workspace import Workspace

# A shard is inverted in memory, so it usually has at most this many non-zeros.
SHARD_NNZ = 1 << 21
# EM goes through a shard word by word, and reads its documents' p(z|d) at random. It should have about this
# many documents at most, so that those fit in the processor's cache.
_SHARD_DOCUMENTS = 1 << 16
# Every shard has an offset for every word. Those stay a small part of it at this many non-zeros a word.
_LEAST_SHARD_NNZ_PER_WORD = 4


def sort_by_key(keys: Array, n_keys: int) -> tuple[Array, Array]:
    """The stable argsort of int32 `keys`, and the offset at which each key starts in it."""
    indptr = offsets_of(count_keys(keys=keys, n_keys=n_keys))
    order = place_by_key(keys=keys, indptr=indptr, values=np.arange(len(keys), dtype=np.int32))
    return order, indptr


def transposed(rows: CSR) -> CSR:
    """The transpose, in memory. Each of its rows is in order of column, even if those of `rows` are not."""
    indices = np.empty(rows.nnz, np.int32)
    data = np.empty(rows.nnz, np.float32)
    indptr = transpose_into(rows, indices, data, start=0, threads=None)
    return CSR(indptr, indices, data, n_columns=len(rows))


def transpose_into(matrix: CSR, indices: Array, data: Array, start: int, threads: Threads | None) -> Array:
    """Write the transpose of `matrix` into `indices` and `data` from position `start`, and return its indptr.

    With `threads`, the two arrays are written at the same time.
    """
    rows, columns, values = matrix.coo()
    # A stable counting sort by column, of the row numbers and of the values.
    indptr = start + offsets_of(count_keys(keys=columns, n_keys=matrix.n_columns))

    def sort_by_column(source_and_target: tuple[Array, Array]) -> None:
        source, target = source_and_target
        place_by_key(keys=columns, indptr=indptr, values=source, out=target)

    tasks = [(rows, indices), (values, data)]
    if threads is None:
        for task in tasks:
            sort_by_column(task)
    else:
        list(threads.map(sort_by_column, tasks))
    return indptr


def with_index(rows: CSR, workspace: Workspace, shard_nnz: int | None = None) -> Counts:
    """Split `rows` into shards of about `shard_nnz` non-zeros, and give each shard an inverted index.

    Row s * n_words + w of the index has the documents of shard s that have word w, numbered from 0 within it.
    The default size depends on the matrix alone, never on the threads or the memory, so that fits repeat.
    """
    n_words = rows.n_columns
    bounds = even_bounds(rows.indptr[:], shard_nnz or _default_shard_nnz(rows))
    n_shards = len(bounds) - 1
    indptr = workspace.zeros(n_shards * n_words + 1, np.int64)
    documents = workspace.zeros(rows.nnz, np.int32)
    weights = workspace.zeros(rows.nnz, np.float32)
    for shard, (first, end) in enumerate(workspace.releasing(pairwise(bounds))):
        # A shard's first offset is the last of the shard before it.
        shard_indptr = indptr[shard * n_words : (shard + 1) * n_words + 1]
        start = int(shard_indptr[0])
        shard_indptr[:] = transpose_into(rows.view(first, end), documents, weights, start, workspace.threads)
    most_documents = int(np.diff(bounds).max(initial=0))
    return Counts(rows=rows, bounds=bounds, inverted=CSR(indptr, documents, weights, most_documents))


def _default_shard_nnz(rows: CSR) -> int:
    nnz_that_fits_cache = _SHARD_DOCUMENTS * rows.nnz // max(len(rows), 1)
    wanted_nnz = min(SHARD_NNZ, nnz_that_fits_cache)
    # The last term matters only where there are fewer non-zeros than documents.
    return max(wanted_nnz, _LEAST_SHARD_NNZ_PER_WORD * rows.n_columns, _SHARD_DOCUMENTS)
