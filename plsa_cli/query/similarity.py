"""Which documents, users or words are most alike, which items are worth listing, and the rows of `similar`.

The things that are compared are called rows. They are the documents or the words that have topics. A corpus
keeps its others after those, so masks and scores over the whole corpus are cut short here. A ranking is
parallel arrays: a row, the id of one of its neighbours, and their score. The sizes are heuristic.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator
from functools import partial

import numpy as np

from plsa_cli import TYPE_CHECKING
from plsa_cli.corpus.corpus import Corpus, Log
from plsa_cli.corpus.strings import Strings
from plsa_cli.errors import logger
from plsa_cli.io.rows import Columns
from plsa_cli.model.trained import Model
from plsa_cli.query.batching import block_rows, ranked_in_blocks
from plsa_cli.query.vectors import TermVectors, TopicVectors
from plsa_cli.runtime.arrays import Array
from plsa_cli.runtime.ranking import Ranking, top_k

if TYPE_CHECKING:
    from plsa_cli.runtime.workspace import Workspace

# The topics' share of a score by topics and words. Words tell the closest apart, and topics find the rest.
TOPIC_SHARE = 0.4
# How many neighbours are listed by default: of a single row, as in the Java program that plsa replaces, and
# of every row.
_TOP_OF_ONE = 100
_TOP_OF_EACH = 10
# A score that misses the least one asked for by this much has missed it only by rounding.
_ROUNDING = 1e-6
# When only cosines by words from 0.5 up are wanted, most pairs need not be compared. This is a little less,
# since a floor has had _ROUNDING taken off.
_NEAR_DUPLICATE = 0.49
# By topics, compiled kernels search for the neighbours if there are more rows than this, and more than so
# many for each neighbour that is wanted. Otherwise numpy ranks all the scores.
_FEW_ROWS = 3000
_ROWS_PER_NEIGHBOUR = 100
# Narrow vectors gain from blocks of scores that stay in the cache, and wide ones from fewer passes over them.
_WIDEST_NARROW = 128
_NARROW_BLOCK_SCORES = 1 << 21
_WIDE_BLOCK_SCORES = 1 << 23
# The memory that one score takes while it is computed and ranked.
_TOPIC_SCORE_BYTES = 8
_TERM_SCORE_BYTES = 16
# An item is well known if it has a quarter of the median item's users. That bar stays within these limits.
_MEDIAN_TO_BAR = 4
_LOWEST_BAR = 2
_HIGHEST_BAR = 5

# Opens the workspace, which has the threads and the memory budget. A query for a single row never calls it,
# and so avoids its imports.
Opener = Callable[[], "Workspace"]


class SimilarityIndex:
    """Cosines between `n_rows` documents or words: by `topics`, by `terms`, or a weighted mean of both.

    `terms` are the documents' tf-idf vectors, so "by terms" is what the user calls "by words".
    """

    def __init__(self, n_rows: int, topics: TopicVectors | None, terms: TermVectors | None = None) -> None:
        self._n_rows = n_rows
        self._topics = topics
        self._terms = terms

    @classmethod
    def of_documents(cls, model: Model, by: str) -> SimilarityIndex:
        """`by` is "topics", "words" or "both"."""
        topics = None if by == "words" else TopicVectors.of_documents(model)
        terms = None if by == "topics" else TermVectors.tf_idf(model.corpus)
        return cls(model.corpus.n_documents, topics, terms)

    def keep(self, workspace: Workspace) -> SimilarityIndex:
        """Compute all the vectors now and keep them, for many queries. Otherwise each query computes them."""
        if self._topics is not None:
            self._topics.keep(workspace)
        if self._terms is not None:
            self._terms.keep(workspace)
        return self

    def rankings(
        self,
        row: int | None,
        top: int | None,
        open_workspace: Opener,
        least: float | None = None,
        chosen: Array | None = None,
        recall: float | None = None,
    ) -> Iterable[Ranking]:
        """The `top` neighbours of `row` or, if that is None, of every row.

        A neighbour must score `least` or more, and be in the mask `chosen`. With a `recall`, a search of
        every row by topics need find only that share of the neighbours.
        """
        floor = -np.inf if least is None else least - _ROUNDING
        if chosen is not None:
            chosen = chosen[: self._n_rows]
        rankings: Iterable[Ranking]
        if row is not None:
            rankings = [self._neighbours_of(row, top or _TOP_OF_ONE, chosen)]
        elif self._seeks_near_duplicates(floor, chosen):
            rankings = self._near_duplicates(top or _TOP_OF_EACH, open_workspace(), chosen, floor)
        else:
            rankings = self.all_neighbours(top or _TOP_OF_EACH, open_workspace(), chosen, floor, recall)
        return (ranking.where(ranking.scores >= floor) for ranking in rankings)

    def all_neighbours(
        self,
        k: int,
        workspace: Workspace,
        chosen: Array | None = None,
        floor: float = -1,
        recall: float | None = None,
    ) -> Iterator[Ranking]:
        """The `k` neighbours of each row of the mask `chosen`, among those rows, in blocks of rows.

        The search may leave out neighbours that score under `floor`, but need not. No cosine is under -1, so
        any floor from there down leaves out nothing. `recall` is as for `rankings`.
        """
        self.keep(workspace)
        ids = self._ids_in(chosen)
        is_large = len(ids) > max(_FEW_ROWS, _ROWS_PER_NEIGHBOUR * k)
        if self._topics and not self._terms and is_large:
            from plsa_cli.query.neighbours import NeighbourSearch

            # The vectors of just `ids`, as an array. The search's results are positions in that.
            vectors = self._topics.keep(workspace) if chosen is None else self._topics.of_rows(ids, workspace)
            rankings = NeighbourSearch(vectors, k, floor, workspace).rankings(recall)
            return (Ranking(rows=ids[best.rows], ids=ids[best.ids], scores=best.scores) for best in rankings)
        if recall is not None:
            reason = (
                "a search by words is always exact" if self._terms else "an exact search is as quick here"
            )
            logger.info(f"recall 1: {reason}")
        return self._ranked_from_all_scores(ids, k, workspace, chosen)

    def _neighbours_of(self, row: int, k: int, chosen: Array | None) -> Ranking:
        best = top_k(self._scores(np.array([row]), chosen), k)
        return Ranking(rows=best.rows + row, ids=best.ids, scores=best.scores)

    def _seeks_near_duplicates(self, floor: float, chosen: Array | None) -> bool:
        is_by_words_alone = self._topics is None
        has_rows = chosen is None or bool(chosen.any())
        return is_by_words_alone and floor >= _NEAR_DUPLICATE and has_rows

    def _near_duplicates(
        self, k: int, workspace: Workspace, chosen: Array | None, floor: float
    ) -> Iterator[Ranking]:
        from plsa_cli.query.duplicates import close_pairs

        assert self._terms is not None
        return close_pairs(self._terms, self._ids_in(chosen), floor, k, workspace)

    def _ranked_from_all_scores(
        self, ids: Array, k: int, workspace: Workspace, chosen: Array | None
    ) -> Iterator[Ranking]:
        """The `k` neighbours of each of `ids`, found by scoring a block of them against every row."""
        is_wide = self._topics is not None and self._topics.width > _WIDEST_NARROW
        n_scores = _WIDE_BLOCK_SCORES if is_wide else _NARROW_BLOCK_SCORES
        score_bytes = _TERM_SCORE_BYTES if self._terms else _TOPIC_SCORE_BYTES
        rows_per_block = block_rows(self._n_rows, n_scores, score_bytes, workspace.memory)
        block_bytes = rows_per_block * self._n_rows * score_bytes
        rankings = ranked_in_blocks(
            ids,
            partial(self._scores, chosen=chosen),
            k=k,
            rows_per_block=rows_per_block,
            map_blocks=partial(workspace.threads.map, task_bytes=block_bytes),
        )
        n_blocks = math.ceil(len(ids) / rows_per_block)
        advice = "--by topics with --recall 0.95 takes far less" if self._terms else ""
        rankings = workspace.watched(rankings, n_blocks, "the exact search", advice)
        return (Ranking(rows=ids[best.rows], ids=best.ids, scores=best.scores) for best in rankings)

    def _ids_in(self, chosen: Array | None) -> Array:
        return np.arange(self._n_rows) if chosen is None else np.flatnonzero(chosen)

    def _scores(self, ids: Array, chosen: Array | None) -> Array:
        """`ids` x all rows: their cosines, with -inf for a row itself and outside the mask `chosen`."""
        scores = self._cosines(ids)
        scores[np.arange(len(ids)), ids] = -np.inf
        return scores if chosen is None else np.where(chosen, scores, -np.inf)

    def _cosines(self, ids: Array) -> Array:
        """`ids` x all rows. By words alone, two documents with no word in common have -inf."""
        topics = self._topics
        terms = self._terms
        if terms is None:
            assert topics is not None
            return topics.dots(topics.take(ids))
        cosines = terms.scores(terms.vectors(ids))[:, : self._n_rows]
        if topics is None:
            cosines[cosines == 0] = -np.inf
        else:
            cosines *= 1 - TOPIC_SHARE
            cosines += topics.dots(topics.take(ids) * TOPIC_SHARE)
        return cosines


def well_known_items(corpus: Corpus) -> Array | None:
    """A mask of the items of a log that have enough users to be listed as similar. None for other corpora.

    The topics of an item that has very few users are only the topics of those users.
    """
    if not isinstance(corpus, Log):
        return None
    n_users = corpus.frequencies[: corpus.n_words]
    fewest_users = np.clip(np.median(n_users) // _MEDIAN_TO_BAR, _LOWEST_BAR, _HIGHEST_BAR)
    return n_users >= fewest_users


def neighbour_rows(ranking: Ranking, names: Strings, with_owners: bool) -> Columns:
    """The rows of `similar`: each has a neighbour's name and its score.

    If `with_owners`, a first column names the document or word that it is a neighbour of.
    """
    neighbours = names.take(ranking.ids)
    # Rounding may have taken a cosine above 1.
    scores = np.minimum(ranking.scores, 1).tolist()
    if with_owners:
        return {"name": names.take(ranking.rows), "neighbour": neighbours, "score": scores}
    return {"name": neighbours, "score": scores}
