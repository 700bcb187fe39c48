"""The splits of a log on which `--auto` judges its choices.

A log with times is split once, into its last weeks and all before them. Any other has random pairs of a user
and an item held out. Both work on a sample of the users if the log is large.

A judged user is one whose held-out items must be predicted. A held-out item's gain, its grade in NDCG, is 1
or, if weights are used, its weight over the mean one. A trial scores one set of parameters. The blend is the
regression that combines the scorers.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from plsa_cli.corpus.corpus import Corpus
from plsa_cli.corpus.csr import CSR
from plsa_cli.corpus.dating import DAY
from plsa_cli.corpus.events import Events
from plsa_cli.corpus.timeline import Timeline
from plsa_cli.corpus.values import WEIGHTINGS
from plsa_cli.evaluate.ranking import grades_of, ndcg
from plsa_cli.evaluate.splits import held_pairs
from plsa_cli.model.fit import Member
from plsa_cli.model.scoring import TimeDecay
from plsa_cli.query.products import Scores
from plsa_cli.recommend.batch import UserBatch
from plsa_cli.recommend.candidates import ItemPopularity
from plsa_cli.recommend.interactions import Interactions, positive_interactions, sampled_users
from plsa_cli.recommend.interest import interest_of
from plsa_cli.recommend.item_tables import Pause
from plsa_cli.recommend.popularity_decay import SHORTEST_SPAN
from plsa_cli.recommend.recommender import Recommender
from plsa_cli.recommend.scorers import Scorer
from plsa_cli.recommend.weighted_events import WeightedEvents
from plsa_cli.runtime.arrays import Array
from plsa_cli.runtime.ranking import concatenated
from plsa_cli.runtime.workspace import Workspace

# Choices are judged by NDCG on lists of this length.
TOP = 20
# The share of a judged user's items that a random fold holds out.
HELD_OUT_SHARE = 0.2
# Sets the random draws of this module apart from others that come from the same seed.
_RANDOM_STREAM = 8

# A log with more non-zeros than this is sampled, to bound the cost of a trial.
_SEARCH_NNZ = 2_000_000
# A small log is split several times, up to this many non-zeros in all, so that choices do not follow noise.
_NNZ_OF_ALL_FOLDS = 250_000
_MOST_FOLDS = 3

# How many users are judged, over all folds. Between these two, the size of the catalogue decides.
_MOST_USERS = 6000
_FEWEST_USERS = 200
# The users x items that may be scored to learn the blend, and in one trial.
_BLEND_SCORES = 250_000_000
_TRIAL_SCORES = 100_000_000

# The held-out period is this long, unless it must be longer to have enough known users and their events.
_USUAL_HORIZON = 21 * DAY
_ENOUGH_USERS = 500
_ENOUGH_EVENTS = 5000
# It has at most this share of the events, so that most are left to learn from.
_MOST_HELD_OUT_EVENTS = 0.25
# A split in time needs so many users who come back in that period,
_MANY_BACK = 100
# or else this share of all users, and at least so many.
_SHARE_BACK = 0.15
_FEWEST_BACK = 15


class Fold(NamedTuple):
    """One split of a log into what is trained on and what must be predicted."""

    # Users x items: all that is left to train on.
    log: Interactions
    # The users who are judged, in random order, as rows of `log`.
    users: Array
    # A row for each of `users`: the held-out items that are new to that user, with their gains.
    held_out: CSR
    # The items' popularity and, for a split in time, how it is changing. Counts are scaled up from the sample
    # to the whole log.
    item_popularity: ItemPopularity
    # Only for a split in time: the events before it, and the items that each of `users` took again after it.
    past: WeightedEvents | None = None
    repeats: CSR | None = None

    def with_time_decay(self, half_life: float) -> "Fold":
        """This fold with time decay on its training pairs. A random fold is returned as it is."""
        if self.past is None or self.log.timeline is None:
            return self
        decay_factors = self.past.decay_factors(self.log.timeline, half_life)
        return self._replace(log=replace(self.log, decay_factors=decay_factors))

    def batch(self, members: list[Member]) -> UserBatch:
        """All the fold's users as a scorer takes them, with `members`: topic models fitted to the fold."""
        past = self.past
        return UserBatch(
            rows=self.log.rows,
            n_items=self.log.rows.n_columns,
            members=members,
            mean_weight=self.log.mean_weight,
            decay_factors=self.log.decay_factors,
            log=None if past is None else lambda: past,
        )

    def ndcg(self, scorer: Scorer, members: list[Member], workspace: Workspace) -> float:
        """The mean NDCG of `scorer` on the held-out items, over as many users as a trial can afford.

        The blend will know which items are rising. So that no scorer wins by knowing it too, all are told.
        """
        n_affordable = max(_TRIAL_SCORES // self.log.rows.n_columns, _FEWEST_USERS)
        n_users = min(len(self.users), n_affordable)
        held_out = self.held_out.part(0, n_users)
        if self.item_popularity.trends is not None:
            scorer = _TrendScorer(scorer, self.item_popularity)
        recommender = Recommender(scorer, fallback=scorer)
        rankings = recommender.rank(self.batch(members), self.users[:n_users], TOP, workspace)
        total = ndcg(concatenated(list(rankings)), held_out, TOP).sum()
        n_judged = np.count_nonzero(held_out.lengths())
        return float(total / max(n_judged, 1))


class _TrendScorer(NamedTuple):
    """A scorer that multiplies another's scores by how fast each item's popularity is rising."""

    scorer: Scorer
    item_popularity: ItemPopularity

    @property
    def can_be_sparse(self) -> bool:
        return self.scorer.can_be_sparse

    def scores(self, batch: UserBatch, users: Array) -> Scores:
        return self.item_popularity.scaled_by_rise(self.scorer.scores(batch, users))

    def contributions(self, batch: UserBatch, user: Array, items: Array) -> Array:
        return self.scorer.contributions(batch, user, items)


def format_ndcg(score: float) -> str:
    return f"NDCG {score:.4f}"


def random_folds(corpus: Corpus, seed: int, workspace: Workspace, pause: Pause) -> list[Fold]:
    """Folds that each hold out a random share of some users' items: one, or several of a small log."""
    log = positive_interactions(corpus, workspace, _SEARCH_NNZ)
    n_folds = int(np.clip(_NNZ_OF_ALL_FOLDS // max(log.rows.nnz, 1), 1, _MOST_FOLDS))
    users_per_fold = _most_judged_users(corpus) // n_folds
    generator = np.random.default_rng([seed, _RANDOM_STREAM])
    user_of_pair, _, _ = log.rows.coo()
    n_pairs_in_corpus = corpus.frequencies[: corpus.n_words].sum()
    folds = []
    for _ in range(n_folds):
        is_held = held_pairs(log.rows, HELD_OUT_SHARE, generator)
        users = generator.permutation(np.unique(user_of_pair[is_held]))[:users_per_fold]
        is_held &= np.isin(user_of_pair, users)
        training = log.where(~is_held)
        degrees = training.item_degrees * np.float32(n_pairs_in_corpus / max(training.rows.nnz, 1))
        held_out = log.rows.with_data(log.strengths).where(is_held).take(users)
        folds.append(
            Fold(log=training, users=users, held_out=held_out, item_popularity=ItemPopularity(degrees))
        )
        pause()
    return folds


def future_fold(
    corpus: Corpus, whole: WeightedEvents, popular_half_life: float, seed: int, workspace: Workspace
) -> Fold | None:
    """The fold that holds out the last period of the `whole` log, or None if too few users come back in it.

    The held-out period decides only which users are judged. The training side knows nothing of the users,
    items and returns that come later. `popular_half_life` is the seconds in which an item's popularity
    halves, or 0.
    """
    events = whole.events.take(sampled_users(corpus, workspace, _SEARCH_NNZ))
    scale_to_whole = whole.events.rows.nnz / events.rows.nnz
    events = events.where(events.rows.indices[:] < whole.n_items)
    cut = _start_of_last_period(events, whole.now)
    if cut is None:
        return None
    before, after = _split_at(events, cut)
    before, timeline = _without_returned_pairs(before, cut)
    past = whole._replace(events=before, n_items=before.rows.n_columns, now=cut)
    training_rows = timeline.pairs.with_data(WEIGHTINGS[past.pending_weighting](timeline.pairs.data[:]))

    later = Timeline.of(after, whole.now)
    gains = later.pairs.with_data(past.strengths(later))
    gains = gains.where(gains.data[:] > 0)
    coming_back = np.flatnonzero(gains.lengths())
    if not _enough_come_back(len(coming_back), n_users=len(before.rows)):
        return None
    generator = np.random.default_rng([seed, _RANDOM_STREAM])
    users = generator.permutation(coming_back)[: _most_judged_users(corpus)]
    gains = gains.take(users)
    rows, items, _ = gains.coo()
    is_repeat = grades_of(rows, items, training_rows.take(users)) > 0

    time_decay = TimeDecay(half_life=0, popular_half_life=popular_half_life, horizon=whole.now - cut)
    interest = interest_of(past, time_decay, workspace, scale_to_whole)
    return Fold(
        log=Interactions(rows=training_rows, timeline=timeline, mean_weight=past.mean_weight),
        users=users,
        held_out=gains.where(~is_repeat),
        item_popularity=ItemPopularity.of(interest, corpus.frequencies),
        past=past,
        repeats=gains.where(is_repeat),
    )


def _start_of_last_period(events: Events, now: float) -> float | None:
    """The moment after which events are held out, or None if the log spans too short a time.

    The period has its usual length at first, and grows by half until enough known users come back in it.
    """
    users, _, _, times = events.coo()
    known_times = times[np.isfinite(times)]
    if not len(known_times) or now - known_times.min() < SHORTEST_SPAN:
        return None
    earliest_cut = _earliest_cut(known_times, now)
    first_times = np.full(len(events.rows), np.inf)
    np.minimum.at(first_times, users, np.nan_to_num(times, nan=-np.inf))
    cut = now - _USUAL_HORIZON
    while cut > earliest_cut:
        user_of_event = users[(times > cut) & (first_times[users] <= cut)]
        if len(user_of_event) >= _ENOUGH_EVENTS and len(np.unique(user_of_event)) >= _ENOUGH_USERS:
            return cut
        cut -= (now - cut) / 2
    return earliest_cut


def _earliest_cut(times: Array, now: float) -> float:
    """The moment after which the largest allowed share of `times` lies.

    The last moment alone may have more than that share, as the last of a few monthly exports does. It is
    then held out whole.
    """
    at_share = float(np.quantile(times, 1 - _MOST_HELD_OUT_EVENTS, method="lower"))
    last_before_now = float(times.max(where=times < now, initial=times.min()))
    return min(at_share, last_before_now)


def _split_at(events: Events, cut: float) -> tuple[Events, Events]:
    """The events up to `cut`, and those after it.

    Both have only the users and the items that had a positive weight by then, numbered again from 0.
    """
    is_later = events.times[:] > cut
    before = events.where(~is_later)
    after = events.where(is_later)
    users, items, weights = Timeline.of(before, cut).pairs.coo()
    known_users = np.unique(users[weights > 0])
    known_items = np.unique(items[weights > 0])
    return _restricted(before, known_users, known_items), _restricted(after, known_users, known_items)


def _restricted(events: Events, users: Array, items: Array) -> Events:
    """The events of `users` and the sorted `items`, which are numbered by their places in those arrays."""
    events = events.take(users)
    new_ids = np.full(events.rows.n_columns, -1, np.int32)
    new_ids[items] = np.arange(len(items))
    kept = events.where(new_ids[events.rows.indices[:]] >= 0)
    rows = CSR(kept.rows.indptr, new_ids[kept.rows.indices[:]], kept.rows.data, len(items))
    return Events(rows=rows, times=kept.times)


def _without_returned_pairs(events: Events, now: float) -> tuple[Events, Timeline]:
    """The events and their timeline, less the pairs whose purchases were all sent back."""
    timeline = Timeline.of(events, now)
    is_kept = timeline.pairs.data[:] > 0
    return events.where(is_kept[events.pair_numbers()]), timeline.where(is_kept)


def _enough_come_back(n_back: int, n_users: int) -> bool:
    return n_back >= _MANY_BACK or n_back >= max(_SHARE_BACK * n_users, _FEWEST_BACK)


def _most_judged_users(corpus: Corpus) -> int:
    """As many as can be scored against the whole catalogue to learn the blend, within the two bounds."""
    n_affordable = _BLEND_SCORES // corpus.n_words
    return max(min(_MOST_USERS, n_affordable), _FEWEST_USERS)
