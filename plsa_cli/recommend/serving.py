"""From a signal to each user's ranking, a block of users at a time."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from plsa_cli.arrays import Array, blocks
from plsa_cli.corpus.corpus import Corpus
from plsa_cli.query.blocked import ranked
from plsa_cli.ranking import Ranking, joined_rankings, top_of
from plsa_cli.recommend.audience import Audience, Signal
from plsa_cli.recommend.shortlist import leading_items, shortlisted
from plsa_cli.recommend.topics import Topics
from plsa_cli.threads import Threads
from plsa_cli.workspace import OVERHEAD, Workspace

_SHORTLISTED_USERS = 256
# A blend holds several scores for each user and item.
_BYTES_PER_SCORE = 48
_REASONS = 3
# An item is not named as a reason if it does less than this share of what the strongest does.
_WEAK = 0.2


@dataclass(frozen=True)
class Recommender:
    signal: Signal
    # For a user with no item to go by.
    fallback: Signal
    include_seen: bool = False
    # For each item, whether it must not be ranked.
    is_barred: Array | None = None

    def rank(self, audience: Audience, users: Array, top: int, workspace: Workspace) -> Iterator[Ranking]:
        """The rows of each ranking are places in `users`."""
        topics, threads = self.signal, workspace.threads
        room = (workspace.memory - OVERHEAD) // (threads.count * audience.n_items * _BYTES_PER_SCORE)

        def rank_all_items(some: Array, pool: Threads) -> Iterator[Ranking]:
            scores = partial(self._scores, audience)
            return ranked(some, audience.n_items, scores, top, pool, most_rows=int(np.clip(room, 1, 512)))

        if not isinstance(topics, Topics) or (leaders := leading_items(audience, len(users), top)) is None:
            return rank_all_items(users, threads)

        def rank_block(block: slice) -> Ranking:
            some = users[block]
            if audience.is_cold(some).any():
                best = joined_rankings(list(rank_all_items(some, Threads(1))))
            else:
                best = shortlisted(topics, audience, some, leaders, top, self._mask(audience, some))
            return Ranking(best.rows + block.start, best.ids, best.scores)

        return threads.map(rank_block, blocks(len(users), size=_SHORTLISTED_USERS))

    def reasons(self, corpus: Corpus, audience: Audience, users: Array, ranking: Ranking) -> list[str]:
        """For each entry of `ranking`, the user's items that did most for it."""
        reasons = []
        places, firsts = np.unique(ranking.rows, return_index=True)
        for place, items in zip(places, np.split(ranking.ids, firsts[1:]), strict=False):
            user = users[place : place + 1]
            taken = audience.taken(user).columns[:]
            shares = (self.signal if len(taken) else self.fallback).shares(audience, user, items)
            shares[taken[:, None] == items] = 0
            reasons += [_reason(corpus, taken, column) for column in shares.T]
        return reasons

    def _scores(self, audience: Audience, users: Array) -> Array:
        is_cold = audience.is_cold(users)
        if not is_cold.any():
            scores = self.signal.scores(audience, users)
        else:
            scores = self.fallback.scores(audience, users)
            if not is_cold.all():
                scores[~is_cold] = self.signal.scores(audience, users[~is_cold])
        self._mask(audience, users)(scores, np.arange(audience.n_items))
        return scores

    def _mask(self, audience: Audience, users: Array) -> Callable[[Array, Array], None]:
        """A function that takes scores, users x items, and those items in order of id."""
        rows, seen, _ = audience.modelled(users[:0] if self.include_seen else users).cells()

        def mask(scores: Array, items: Array) -> None:
            columns = np.minimum(np.searchsorted(items, seen), len(items) - 1)
            is_there = items[columns] == seen
            scores[rows[is_there], columns[is_there]] = -np.inf
            if self.is_barred is not None:
                np.copyto(scores, -np.inf, where=self.is_barred[items])

        return mask


def _reason(corpus: Corpus, taken: Array, shares: Array) -> str:
    if shares.max(initial=0) <= 0:
        return "popular"
    strongest = top_of(np.where(shares >= _WEAK * shares.max(), shares, -np.inf), _REASONS)
    return "because of " + "; ".join(corpus.shown_words(taken[strongest]))
