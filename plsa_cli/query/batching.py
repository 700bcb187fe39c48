"""Rank many rows a block at a time, so that all their scores are never held at once."""

from collections.abc import Callable, Iterator

from plsa_cli.runtime.arrays import Array, blocks
from plsa_cli.runtime.ranking import Ranking, top_k

# The sizes are heuristic. Unless the caller says otherwise, a block aims at so many float64 scores.
_USUAL_SCORES = 1 << 22
# A block has so many rows at least, if the memory allows, and so many at most.
_FEWEST_ROWS = 8
_MOST_ROWS = 512
# A block may always take this many bytes, or this share of the memory budget if that is more.
_BLOCK_BYTES = 64 << 20
_BLOCK_SHARE = 1 / 8

# The built-in `map`, or that of a pool of threads. Either gives its results in order.
Map = Callable[..., Iterator[Ranking]]


def block_rows(width: int, n_scores: int = _USUAL_SCORES, score_bytes: int = 8, memory: int = 0) -> int:
    """How many rows of `width` scores to rank at a time: about `n_scores` scores, each of `score_bytes`.

    The rounding of a matrix product depends on its shape. So that results repeat, the number of threads
    has no say here. The budget of `memory` bytes has one only if the block would exceed _BLOCK_BYTES.
    """
    width = max(width, 1)
    n_wanted = min(max(n_scores // width, _FEWEST_ROWS), _MOST_ROWS)
    allowed_bytes = int(max(_BLOCK_BYTES, memory * _BLOCK_SHARE))
    n_affordable = allowed_bytes // (width * score_bytes)
    return max(min(n_wanted, n_affordable), 1)


def ranked_in_blocks(
    ids: Array, scores_of: Callable[[Array], Array], *, k: int, rows_per_block: int, map_blocks: Map
) -> Iterator[Ranking]:
    """The `k` best columns for each of `ids`, as a ranking for each block of them.

    `scores_of` takes a block of the ids and returns a row of scores for each, with -inf for a column that
    must not be ranked. A ranking is parallel arrays, in order of row and then of falling score. Its `rows`
    are positions in the whole of `ids`, and its `ids` are the columns.
    """

    def rank(block: slice) -> Ranking:
        best = top_k(scores_of(ids[block]), k)
        return Ranking(rows=best.rows + block.start, ids=best.ids, scores=best.scores)

    return map_blocks(rank, blocks(len(ids), size=rows_per_block))
