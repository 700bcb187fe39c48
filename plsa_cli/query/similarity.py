"""Which documents, users or words are most alike, and ranking many rows without holding all their scores."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

import numpy as np

from plsa_cli import TYPE_CHECKING
from plsa_cli.corpus.corpus import Corpus
from plsa_cli.corpus.strings import Strings
from plsa_cli.errors import logger
from plsa_cli.io.rows import Columns
from plsa_cli.model import Model
from plsa_cli.options import at_most_one
from plsa_cli.query.lookup import id_of
from plsa_cli.query.vectors import TermVectors, TopicVectors
from plsa_cli.runtime.arrays import Array, Ranking, blocks, top_k

if TYPE_CHECKING:
    from plsa_cli.runtime.workspace import Workspace

# The topics' share of a score by topics and words. Words tell the closest apart; topics find the rest.
TOPIC_SHARE = 0.4
# From this cosine by words, most pairs need not be compared. A score may miss its limit by rounding.
_CLOSE, _ROUNDING = 0.49, 1e-6
_FEWEST_USERS = 2, 5
# The kernels find neighbours among more rows than this, unless a large share of all pairs is wanted.
_FEW, _SCORES_PER_RESULT = 3000, 100
_FEWEST_ROWS, _MOST_ROWS = 8, 512
# A block may always take this much, or this share of the memory.
_BLOCK_BYTES, _BLOCK_SHARE = 64 << 20, 1 / 8
# Gives the workspace, which a query for one answer never needs.
Opener = Callable[[], "Workspace"]
# `map`, or that of a pool of threads.
Map = Callable[..., Iterator[Ranking]]
Score = Callable[[Array], Array]


class SimilarityIndex:
    """Cosines between `n` documents or words: by `topics`, by `terms`, or by a mix if it has both."""

    def __init__(self, n: int, topics: TopicVectors | None, terms: TermVectors | None = None) -> None:
        self._n, self._topics, self._terms = n, topics, terms

    @classmethod
    def of_documents(cls, model: Model, by: str) -> SimilarityIndex:
        topics = None if by == "words" else TopicVectors.of_documents(model)
        terms = None if by == "topics" else TermVectors.tf_idf(model.corpus)
        return cls(model.corpus.n_documents, topics, terms)

    def keep(self, workspace: Workspace) -> SimilarityIndex:
        """Compute all the vectors now, for many queries."""
        for vectors in filter(None, [self._topics, self._terms]):
            vectors.keep(workspace)
        return self

    def rankings(
        self,
        one: int | None,
        top: int | None,
        space: Opener,
        least: float | None = None,
        chosen: Array | None = None,
        recall: float | None = None,
    ) -> Iterable[Ranking]:
        """The `top` neighbours of `one` (by default 100) or, if it is None, of all (by default 10 each).

        Only scores from `least` count, and only the rows of the mask `chosen`. With a `recall`, topics
        need find only that share of all rows' neighbours.
        """
        floor, chosen = (
            -np.inf if least is None else least - _ROUNDING,
            None if chosen is None else chosen[: self._n],
        )
        if one is not None:
            best = top_k(self._scores(np.array([one]), chosen), top or 100)
            found: Iterable[Ranking] = [best._replace(rows=best.rows + one)]
        elif self._topics is None and self._terms and floor >= _CLOSE and (chosen is None or chosen.any()):
            from plsa_cli.query.duplicates import close_pairs

            ids = np.arange(self._n) if chosen is None else np.flatnonzero(chosen)
            found = close_pairs(self._terms, ids, floor, top or 10, space())
        else:
            found = self.all_neighbours(top or 10, space(), chosen, floor, recall)
        return (Ranking(*(part[ranking.scores >= floor] for part in ranking)) for ranking in found)

    def all_neighbours(
        self,
        k: int,
        workspace: Workspace,
        chosen: Array | None = None,
        floor: float = -1,
        recall: float | None = None,
    ) -> Iterator[Ranking]:
        self.keep(workspace)
        ids = np.arange(self._n) if chosen is None else np.flatnonzero(chosen)
        if self._topics and not self._terms and len(ids) > max(_FEW, _SCORES_PER_RESULT * k):
            from plsa_cli.query.neighbours import NeighbourSearch

            vectors = self._topics.keep(workspace) if chosen is None else self._topics.of_rows(ids, workspace)
            rankings = NeighbourSearch(vectors, k, floor, workspace).rankings(recall)
            return (Ranking(ids[rows], ids[found], scores) for rows, found, scores in rankings)
        if recall is not None:
            why = "a search by words is always exact" if self._terms else "an exact search is as quick here"
            logger.info(f"recall 1: {why}")
        # Narrow vectors gain from blocks that stay in the cache, and wide ones from fewer passes over them.
        is_wide = self._topics is not None and self._topics.width > 128
        n_scores, score_bytes = 1 << (23 if is_wide else 21), 16 if self._terms else 8
        rows = block_rows(self._n, n_scores, score_bytes, workspace.memory)
        each = partial(workspace.threads.map, task_bytes=rows * self._n * score_bytes)
        rankings = ranked(ids, rows, partial(self._scores, chosen=chosen), k, each)
        advice = "--by topics with --recall 0.95 takes far less" * bool(self._terms)
        rankings = workspace.watched(rankings, -(-len(ids) // rows), "the exact search", advice)
        return (ranking._replace(rows=ids[ranking.rows]) for ranking in rankings)

    def _scores(self, ids: Array, chosen: Array | None) -> Array:
        topics, terms = self._topics, self._terms
        if terms is None:
            assert topics is not None
            scores = topics.dots(topics.take(ids))
        else:
            scores = terms.scores(terms.vectors(ids))[:, : self._n]
            if topics is None:
                scores[scores == 0] = -np.inf
            else:
                scores *= 1 - TOPIC_SHARE
                scores += topics.dots(topics.take(ids) * TOPIC_SHARE)
        scores[np.arange(len(ids)), ids] = -np.inf
        return scores if chosen is None else np.where(chosen, scores, -np.inf)


def well_known_items(corpus: Corpus) -> Array | None:
    """In a log, a mask of the items that enough users have for their topics to be more than those users'."""
    if corpus.kind != "log":
        return None
    frequencies = corpus.frequencies[: corpus.n_words]
    return frequencies >= np.clip(np.median(frequencies) // 4, *_FEWEST_USERS)


def neighbour_rows(ranking: Ranking, names: Strings, with_owners: bool) -> Columns:
    """The rows of `similar`: a name and a score or, `with_owners`, a name, its neighbour and a score."""
    found, scores = names.take(ranking.ids), np.minimum(ranking.scores, 1).tolist()
    owners = {"name": names.take(ranking.rows), "neighbour": found} if with_owners else {"name": found}
    return {**owners, "score": scores}


def snapshot_rows(names: Strings, mixes: Array, opener: Opener, options: dict[str, Any]) -> Iterator[Columns]:
    """The rows of `similar` for a `doc_topic` file. It has no model, so few of the options apply."""
    to, all, top = options.get("to"), options.get("all", False), options.get("top")
    at_most_one(to=to, all=all or None)
    index = SimilarityIndex(len(names), TopicVectors.of_matrix(mixes))
    one = None if all else 0 if to is None else id_of(names, to, "document")
    return (
        neighbour_rows(ranking, names, all)
        for ranking in index.rankings(one, top, opener, options.get("min_score"), None, options.get("recall"))
    )


def block_rows(width: int, n_scores: int = 1 << 22, score_bytes: int = 8, memory: int = 0) -> int:
    """How many rows of `width` scores to rank at a time: about `n_scores`, each taking `score_bytes`.

    Rounding depends on a block's shape. So the threads never decide it, and `memory` only for large blocks.
    """
    width = max(width, 1)
    affordable = int(max(_BLOCK_BYTES, memory * _BLOCK_SHARE)) // (width * score_bytes)
    return max(min(max(n_scores // width, _FEWEST_ROWS), _MOST_ROWS, affordable), 1)


def ranked(ids: Array, n_rows: int, score: Score, k: int, each: Map) -> Iterator[Ranking]:
    """The top `k` columns for each of `ids`, `n_rows` at a time. A ranking's rows are positions in `ids`.

    `score(some_ids)` returns a row for each, with -inf for what must not be ranked. `each` maps a function
    over the blocks, in order.
    """

    def rank(block: slice) -> Ranking:
        best = top_k(score(ids[block]), k)
        return best._replace(rows=best.rows + block.start)

    return each(rank, blocks(len(ids), size=n_rows))
