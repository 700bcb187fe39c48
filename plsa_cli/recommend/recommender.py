"""Each user's ranking of the items by a scorer, a block of users at a time, and the reasons for it.

A user's positives are the items that they have seen and like.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from plsa_cli.corpus.corpus import Corpus
from plsa_cli.corpus.csr import CSR
from plsa_cli.query.batching import block_rows
from plsa_cli.query.products import as_dense, best_in
from plsa_cli.recommend.batch import SPARSE_USERS, UserBatch
from plsa_cli.recommend.scorers import ItemScorer, PopularityScorer, Scorer, TopicScorer
from plsa_cli.recommend.shortlist import Wanted, best_by_popularity, best_by_topics, leading_items
from plsa_cli.runtime.arrays import Array, blocks
from plsa_cli.runtime.ranking import Ranking, best_of, concatenated, top_of
from plsa_cli.runtime.workspace import Workspace

# The memory for each user and item: with one score, and with the several that a blend of scorers or a
# predicted rating is made of.
_SIMPLE_SCORE_BYTES = 12
_COMPOUND_SCORE_BYTES = 48
# A reason names at most so many of the user's items, so that it stays short.
_MOST_REASONS = 3
# It names no item that adds less than this share of what the strongest does.
_LEAST_REASON_SHARE = 0.2


class Recommender(NamedTuple):
    """Ranks items by `scorer`, leaving out those that a user has seen and those that are barred."""

    scorer: Scorer
    # Scores for the cold users, who have no positive to go by.
    fallback: Scorer
    include_seen: bool = False
    # For each item, whether it must not be ranked.
    is_barred: Array | None = None
    # New items x known items: the similarities by which a new item takes its score from known ones. A row
    # adds up to 1, with the most similar item first, or is empty. New items are numbered after the known.
    new_item_similarities: CSR | None = None

    def rank(self, batch: UserBatch, users: Array, top: int, workspace: Workspace) -> Iterator[Ranking]:
        """The `top` items of each of `users`, by blocks. A ranking's rows are positions in `users`."""
        n_new_items = 0 if self.new_item_similarities is None else len(self.new_item_similarities)
        batch = batch.for_scoring(len(users), can_be_sparse=self.scorer.can_be_sparse and not n_new_items)
        # The items that lead some topic. With them, ranking by topics need not score most of the others.
        leaders = None
        if isinstance(self.scorer, TopicScorer) and not n_new_items:
            leaders = leading_items(batch, len(users), top)

        def rank_block(block: slice) -> Ranking:
            is_cold = batch.is_cold(users[block])
            rankings = []
            for scorer, is_served in (self.scorer, ~is_cold), (self.fallback, is_cold):
                positions = block.start + np.flatnonzero(is_served)
                if len(positions):
                    best = self._best(scorer, batch, users[positions], top, leaders)
                    rankings.append(Ranking(rows=positions[best.rows], ids=best.ids, scores=best.scores))
            return rankings[0] if len(rankings) == 1 else best_of(concatenated(rankings), top)

        if batch.is_sparse or leaders is not None:
            return workspace.threads.map(rank_block, blocks(len(users), size=SPARSE_USERS))
        # Every item gets a score, so the memory sets the size of a block.
        is_simple = isinstance(self.scorer, TopicScorer | ItemScorer)
        score_bytes = _SIMPLE_SCORE_BYTES if is_simple else _COMPOUND_SCORE_BYTES
        n_items = batch.n_items + n_new_items
        block_size = block_rows(n_items, score_bytes=score_bytes, memory=workspace.memory)
        block_bytes = block_size * n_items * score_bytes
        return workspace.threads.map(rank_block, blocks(len(users), size=block_size), block_bytes)

    def reasons(self, corpus: Corpus, batch: UserBatch, users: Array, ranking: Ranking) -> list[str]:
        """For each entry of `ranking`, a phrase that names the user's items that added most to its score."""
        reasons = []
        positions, starts = np.unique(ranking.rows, return_index=True)
        # An empty ranking has no position, and is still split into one empty list.
        for position, items in zip(positions, np.split(ranking.ids, starts[1:]), strict=False):
            user = users[position : position + 1]
            positives = batch.positives(user).indices[:]
            scorer = self.scorer if len(positives) else self.fallback
            contributions = self._contributions(scorer, batch, user, items)
            # No item is a reason for itself.
            contributions[positives[:, None] == items] = 0
            reasons += [_reason(corpus, positives, of_item) for of_item in contributions.T]
        return reasons

    def _best(
        self, scorer: Scorer, batch: UserBatch, users: Array, top: int, leaders: Array | None
    ) -> Ranking:
        """The `top` items of `users`. `leaders` is a shortlist for ranking by topics, if one saves time."""
        left_out = batch.left_out(users, self.include_seen)
        if self.new_item_similarities:
            scores = as_dense(scorer.scores(batch, users))
            scores = np.hstack([scores, _scores_of_new_items(scores, self.new_item_similarities)])
            return best_in(scores, top, left_out, self.is_barred)
        wanted = Wanted(users=users, top=top, left_out=left_out, is_barred=self.is_barred)
        if isinstance(scorer, TopicScorer) and leaders is not None:
            return best_by_topics(scorer, batch, wanted, leaders)
        if isinstance(scorer, PopularityScorer):
            return best_by_popularity(scorer, batch, wanted)
        return best_in(scorer.scores(batch, users), top, left_out, self.is_barred)

    def _contributions(self, scorer: Scorer, batch: UserBatch, user: Array, items: Array) -> Array:
        """The user's positives x `items`. A new item has the column of the known one that is most similar."""
        similarities = self.new_item_similarities
        if not similarities:
            return scorer.contributions(batch, user, items)
        # The appended 0 keeps an empty last row within bounds. An item with an empty row is never ranked.
        most_similar = np.append(similarities.indices[:], 0)[similarities.indptr[:-1]]
        stand_in_of = np.append(np.arange(batch.n_items), most_similar)
        stand_ins, columns = np.unique(stand_in_of[items], return_inverse=True)
        return scorer.contributions(batch, user, stand_ins)[:, columns]


def _scores_of_new_items(known_scores: Array, similarities: CSR) -> Array:
    """Users x new items: `known_scores` @ `similarities`.T, with -inf for an item that is like no other."""
    scores = np.full((len(known_scores), len(similarities)), -np.inf, np.float32)
    scored_items = np.flatnonzero(similarities.lengths())
    if len(scored_items):
        terms = known_scores[:, similarities.indices[:]] * similarities.data[:]
        scores[:, scored_items] = np.add.reduceat(terms, similarities.indptr[scored_items], axis=1)
    return scores


def _reason(corpus: Corpus, positives: Array, contributions: Array) -> str:
    """Name the `positives` with the largest `contributions` to one item, or say "popular" if none has any."""
    if contributions.max(initial=0) <= 0:
        return "popular"
    is_strong = contributions >= _LEAST_REASON_SHARE * contributions.max()
    strongest = top_of(np.where(is_strong, contributions, -np.inf), _MOST_REASONS)
    return "because of " + "; ".join(corpus.shown_words(positives[strongest]))
