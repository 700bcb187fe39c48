"""Rank many rows against many columns without ever holding all their scores."""

from collections.abc import Callable, Iterator

import numpy as np

from plsa_cli.arrays import Array, blocks
from plsa_cli.ranking import Ranking, top_k
from plsa_cli.threads import Threads

_BLOCK_SCORES = 1 << 21
_FEWEST_ROWS = 8


def ranked(
    ids: Array,
    n_columns: int,
    score: Callable[[Array], Array],
    k: int,
    threads: Threads,
    most_rows: int = 512,
) -> Iterator[Ranking]:
    """The top `k` for each of `ids`, a block at a time and in order. A ranking's rows are places in `ids`.

    `score(some_ids)` returns len(some_ids) x `n_columns`, with -inf for what must not be ranked.
    """

    def rank(block: slice) -> Ranking:
        best = top_k(score(ids[block]), k)
        return Ranking(best.rows + block.start, best.ids, best.scores)

    size = int(np.clip(_BLOCK_SCORES // max(n_columns, 1), _FEWEST_ROWS, most_rows))
    return threads.map(rank, blocks(len(ids), size=size))
