"""The splits of a log that `auto` judges its choices on: the last weeks if it can, or else random pairs."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from plsa_cli.corpus.corpus import Corpus
from plsa_cli.corpus.csr import CSR
from plsa_cli.corpus.dating import DAY
from plsa_cli.corpus.events import Events, Timeline
from plsa_cli.corpus.values import WEIGHTINGS
from plsa_cli.evaluate.ranking import gains_of, ndcg
from plsa_cli.evaluate.splits import held_pairs
from plsa_cli.model import Fading, Member
from plsa_cli.query.products import Scores
from plsa_cli.recommend.interest import SHORTEST_SPAN, Log, interest_of
from plsa_cli.recommend.item_tables import Interactions, Pause, positive_interactions, sampled_users
from plsa_cli.recommend.recommender import Recommender
from plsa_cli.recommend.reranker import Demand
from plsa_cli.recommend.scorers import Scorer
from plsa_cli.recommend.users import UserBatch
from plsa_cli.runtime.arrays import Array, Ranking, concatenated
from plsa_cli.runtime.workspace import Workspace

TOP = 20
HELD_OUT_PAIRS = 0.2
_SEARCH_NNZ = 2_000_000
# A small log is split several times, up to this many non-zeros in all, so that choices do not follow noise.
_FOLDED_NNZ, _MOST_FOLDS = 250_000, 3
# How many users have items held out, over all folds.
_MOST_USERS, _FEWEST_USERS = 6000, 200
# Users x items that are scored to learn the blend, and in one trial.
_BLEND_SCORES, _TRIAL_SCORES = 250_000_000, 100_000_000
# The last period is this long, or long enough to hold so many known users and so many of their events.
_HORIZON, _ENOUGH_USERS, _ENOUGH_EVENTS = 21 * DAY, 500, 5000
# It has at most this share of the events.
_LATEST = 0.25
# Time is not used unless so many users come back in it, or else this share of all and at least the fewest.
_MANY_BACK, _SHARE_BACK, _FEWEST_BACK = 100, 0.15, 15


class Fold(NamedTuple):
    """One split of a log. `held_out` has the new items of each of `users`, and `log` has all that is left."""

    log: Interactions
    users: Array
    held_out: CSR
    # On the scale of the whole log.
    demand: Demand
    # For a split in time: the events before it, and what each of `users` took again after it.
    past: Log | None = None
    repeats: CSR | None = None

    def faded(self, half_life: float) -> "Fold":
        if not (self.past and self.log.timeline):
            return self
        return self._replace(log=replace(self.log, fades=self.past.fades(self.log.timeline, half_life)))

    def batch(self, members: list[Member]) -> UserBatch:
        log, past = self.log, self.past
        batch = UserBatch(log.rows, log.rows.n_columns, members, unit=log.unit, fades=log.fades)
        return batch._replace(log=(lambda: past) if past else None)

    def ndcg(self, scorer: Scorer, members: list[Member], workspace: Workspace) -> float:
        """The mean NDCG of `scorer` on the held-out items, of as many users as a trial can afford.

        The blend will know what is rising, so a scorer gets no credit for that.
        """
        n = min(len(self.users), max(_TRIAL_SCORES // self.log.rows.n_columns, _FEWEST_USERS))
        raised, held_out = _Raised(scorer, self.demand), self.held_out.part(0, n)
        ranker = scorer if self.demand.trends is None else raised
        rankings = Recommender(ranker, ranker).rank(self.batch(members), self.users[:n], TOP, workspace)
        total = ndcg(concatenated(list(rankings)), held_out, TOP).sum()
        return float(total / max(np.count_nonzero(held_out.lengths()), 1))


class _Raised(NamedTuple):
    scorer: Scorer
    demand: Demand

    @property
    def can_be_sparse(self) -> bool:
        return self.scorer.can_be_sparse

    def scores(self, batch: UserBatch, users: Array) -> Scores:
        return self.demand.raised(self.scorer.scores(batch, users))

    def contributions(self, batch: UserBatch, user: Array, items: Array) -> Array:
        return self.scorer.contributions(batch, user, items)


def random_folds(corpus: Corpus, seed: int, workspace: Workspace, pause: Pause) -> list[Fold]:
    log = positive_interactions(corpus, workspace, _SEARCH_NNZ)
    n_folds = int(np.clip(_FOLDED_NNZ // max(log.rows.nnz, 1), 1, _MOST_FOLDS))
    generator = np.random.default_rng([seed, 8])
    owners, total = log.rows.coo()[0], corpus.frequencies[: corpus.n_words].sum()
    folds = []
    for _ in range(n_folds):
        held = held_pairs(log.rows, HELD_OUT_PAIRS, generator)
        users = generator.permutation(np.unique(owners[held]))[: _most_users(corpus) // n_folds]
        held &= np.isin(owners, users)
        rest = log.where(~held)
        degrees = rest.item_degrees * np.float32(total / max(rest.rows.nnz, 1))
        held_out = log.rows.with_data(log.strengths).where(held).take(users)
        folds.append(Fold(rest, users, held_out, Demand(degrees)))
        pause()
    return folds


def future_fold(
    corpus: Corpus, whole: Log, popular_half_life: float, seed: int, workspace: Workspace
) -> Fold | None:
    """The log's last period against all before it, or None if too few known users come back in that.

    What is held out decides only which users are judged. Users, items and returns that come later are absent.
    """
    events = whole.events.take(sampled_users(corpus, workspace, _SEARCH_NNZ))
    scale = whole.events.rows.nnz / events.rows.nnz
    events = events.where(events.rows.indices[:] < whole.n_items)
    if (cut := _cut(events, whole.now)) is None:
        return None
    is_later = events.times[:] > cut
    before, after = events.where(~is_later), events.where(is_later)
    owners, items, weights = Timeline.of(before, cut).pairs.coo()
    users, items = np.unique(owners[weights > 0]), np.unique(items[weights > 0])
    before, after = (_only(part.take(users), items) for part in (before, after))
    # A pair that was all returned is left out, as it is from the tables and the topics.
    timeline = Timeline.of(before, cut)
    is_kept = timeline.pairs.data[:] > 0
    before, timeline = before.where(is_kept[before.pair_numbers()]), timeline.where(is_kept)
    past = whole._replace(events=before, n_items=len(items), now=cut)
    rows = timeline.pairs.with_data(WEIGHTINGS[past.pending](timeline.pairs.data[:]))

    gains = (later := Timeline.of(after, whole.now)).pairs.with_data(past.strengths(later))
    gains = gains.where(gains.data[:] > 0)
    back = np.flatnonzero(gains.lengths())
    if len(back) < min(_MANY_BACK, max(_SHARE_BACK * len(users), _FEWEST_BACK)):
        return None
    back = np.random.default_rng([seed, 8]).permutation(back)[: _most_users(corpus)]
    gains = gains.take(back)
    is_repeat = gains_of(Ranking(*gains.coo()), rows.take(back)) > 0
    fading = Fading(0, popular_half_life, whole.now - cut)
    demand = Demand.of(interest_of(past, fading, workspace, scale), corpus.frequencies)
    log = Interactions(rows, timeline, past.unit)
    return Fold(log, back, gains.where(~is_repeat), demand, past, gains.where(is_repeat))


def _cut(events: Events, now: float) -> float | None:
    """The moment after which events are held out, if the times allow one."""
    users, _, _, times = events.coo()
    known = times[np.isfinite(times)]
    if not len(known) or now - known.min() < SHORTEST_SPAN:
        return None
    earliest = float(np.quantile(known, 1 - _LATEST, method="lower"))
    # Where the last moment alone has more than that share, as the last of a few monthly exports does.
    earliest = min(earliest, float(known.max(where=known < now, initial=known.min())))
    firsts = np.full(len(events.rows), np.inf)
    np.minimum.at(firsts, users, np.nan_to_num(times, nan=-np.inf))
    cut = now - _HORIZON
    while cut > earliest:
        back = users[(times > cut) & (firsts[users] <= cut)]
        if len(back) >= _ENOUGH_EVENTS and len(np.unique(back)) >= _ENOUGH_USERS:
            return cut
        cut -= (now - cut) / 2
    return earliest


def _only(events: Events, items: Array) -> Events:
    """The events of the sorted `items`, which are numbered by their places there."""
    places = np.full(events.rows.n_columns, -1, np.int32)
    places[items] = np.arange(len(items))
    rows, times = events.where(places[events.rows.indices[:]] >= 0)
    return Events(CSR(rows.indptr, places[rows.indices[:]], rows.data, len(items)), times)


def _most_users(corpus: Corpus) -> int:
    return max(min(_MOST_USERS, _BLEND_SCORES // corpus.n_words), _FEWEST_USERS)
