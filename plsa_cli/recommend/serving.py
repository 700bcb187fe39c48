"""From a signal to each user's ranking, a block of users at a time."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from plsa_cli.arrays import Array
from plsa_cli.corpus.corpus import Corpus
from plsa_cli.query.blocked import ranked
from plsa_cli.ranking import Ranking, top_of
from plsa_cli.recommend.audience import Audience, Signal
from plsa_cli.threads import Threads

_REASONS = 3
# An item is not named as a reason if it does less than this share of what the strongest does.
_WEAK = 0.2


@dataclass(frozen=True)
class Recommender:
    signal: Signal
    # For a user with no item to go by.
    fallback: Signal
    include_seen: bool = False
    # Items that are never ranked.
    barred: Array | None = None

    def rank(self, audience: Audience, users: Array, top: int, threads: Threads) -> Iterator[Ranking]:
        """The rows of each ranking are places in `users`."""
        return ranked(users, audience.n_items, lambda some: self._scores(audience, some), top, threads)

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
        if not self.include_seen:
            scores[audience.modelled(users).cells()[:2]] = -np.inf
        if self.barred is not None:
            scores[:, self.barred] = -np.inf
        return scores


def _reason(corpus: Corpus, taken: Array, shares: Array) -> str:
    if shares.max(initial=0) <= 0:
        return "popular"
    strongest = top_of(np.where(shares >= _WEAK * shares.max(), shares, -np.inf), _REASONS)
    return "because of " + "; ".join(corpus.shown_words(taken[strongest]))
