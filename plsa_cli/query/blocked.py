"""Rank many rows against many columns without ever holding all their scores."""

from collections.abc import Callable, Iterator

import numpy as np

from plsa_cli.arrays import Array, blocks
from plsa_cli.ranking import Ranking, top_k
from plsa_cli.threads import Threads

_FEWEST_ROWS = 8


def ranked(
    ids: Array,
    n_columns: int,
    score: Callable[[Array], Array],
    k: int,
    threads: Threads,
    most_rows: int = 512,
    n_scores: int = 1 << 22,
) -> Iterator[Ranking]:
    """The top `k` for each of `ids`, a block at a time and in order. A ranking's rows are places in `ids`.

    `score(some_ids)` returns len(some_ids) x `n_columns`, with -inf for what must not be ranked.
    A block has about `n_scores` of them.
    """

    def rank(block: slice) -> Ranking:
        best = top_k(score(ids[block]), k)
        return Ranking(best.rows + block.start, best.ids, best.scores)

    size = int(np.clip(n_scores // max(n_columns, 1), _FEWEST_ROWS, most_rows))
    return threads.map(rank, blocks(len(ids), size=size))
