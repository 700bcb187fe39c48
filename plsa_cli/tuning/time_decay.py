"""Choosing how fast a log's events lose their weight, by how well its last period is predicted.

That last period is held out, and its length is the horizon. A repeat is a held-out item that the user had
already taken before it.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from plsa_cli.corpus.corpus import Corpus
from plsa_cli.corpus.dating import DAY
from plsa_cli.em.session import Session
from plsa_cli.errors import logger
from plsa_cli.model.choices import TrialResult
from plsa_cli.model.scoring import CovisitationParams, TimeDecay
from plsa_cli.recommend.item_tables import covisitation_table
from plsa_cli.recommend.popularity_decay import popular_half_life
from plsa_cli.recommend.scorers import ItemScorer
from plsa_cli.recommend.weighted_events import WeightedEvents
from plsa_cli.tuning.folds import Fold, format_ndcg, future_fold
from plsa_cli.tuning.search import Search

# What is best for one period is often not for the next. So on a split in time, only this share of NDCG
# counts as a gain.
CLEAR_GAIN = 0.015
# The grid for the half-life of a user's interest, in horizons, and where it starts.
_HALF_LIVES = (24, 12, 6, 3, 1.5, 0.75, 0.35)
_STARTING_HALF_LIFE = 3
# If this share of the held-out pairs are repeats, the times are used even where nothing decays: they tell
# when a user will take an item again.
_LEAST_REPEAT_SHARE = 0.05
# The item-to-item table that half-lives are tried with. Its power is heuristic. It has no window of time
# within which two items must be taken, so it does not use the times.
_TRIAL_TABLE = CovisitationParams(target_power=0.45, window=0)


class TimeDecayChoice(NamedTuple):
    """How a log's times will be used, and the row of `info` that says why."""

    time_decay: TimeDecay
    reason: str
    # The split in time, with that decay applied. None if the times do not help to predict a user's items.
    fold: Fold | None = None


class _HalfLife(NamedTuple):
    """The one parameter of the search. 0 days means no decay."""

    days: float


def choose_time_decay(corpus: Corpus, session: Session) -> TimeDecayChoice:
    """Choose the half-lives of an item's popularity and of a user's interest, for a log with times."""
    log = WeightedEvents.of(corpus)
    popularity_life = popular_half_life(log)
    popularity_text = f"popularity {_half_life_text(popularity_life)}"
    fold = future_fold(corpus, log, popularity_life, session.settings.seed, session.workspace)
    if fold is None or fold.repeats is None:
        reason = f"{popularity_text}; too few users come back late in the log to learn more"
        return TimeDecayChoice(TimeDecay(popular_half_life=popularity_life), reason)

    interest_life = _interest_half_life(fold, session, popularity_decays=bool(popularity_life))
    # `held_out` has only the pairs that are new to their user, so the two are disjoint.
    repeat_share = fold.repeats.nnz / (fold.repeats.nnz + fold.held_out.nnz)
    if not interest_life and not popularity_life and repeat_share < _LEAST_REPEAT_SHARE:
        reason = "not used: the times do not help to predict the log's last period"
        return TimeDecayChoice(TimeDecay(half_life=interest_life, popular_half_life=popularity_life), reason)

    horizon = fold.item_popularity.horizon
    reason = (
        f"interest {_half_life_text(interest_life)}, {popularity_text}, "
        f"{repeat_share:.0%} of pairs are repeats: learned on the last {horizon / DAY:.3g} days"
    )
    logger.info(f"auto: time: {reason}")
    time_decay = TimeDecay(half_life=interest_life, popular_half_life=popularity_life, horizon=horizon)
    return TimeDecayChoice(time_decay, reason, fold.with_time_decay(interest_life))


def _interest_half_life(fold: Fold, session: Session, *, popularity_decays: bool) -> float:
    """The half-life of a user's interest in an item, in seconds, or 0 for no decay.

    The best half-life must beat having no decay by more than noise. If `popularity_decays`, it need only not
    lose by more than noise.
    """

    @cache
    def scorer() -> ItemScorer:
        """One table serves all trials, or a short half-life would win just by knowing what is popular."""
        return ItemScorer(covisitation_table(fold.log, _TRIAL_TABLE, session.workspace, session.pause))

    def measure(half_life: _HalfLife) -> TrialResult:
        decayed = fold.with_time_decay(half_life.days * DAY)
        # A table scores without topic models, so it needs no members.
        return TrialResult(decayed.ndcg(scorer(), members=[], workspace=session.workspace))

    def in_days(n_horizons: float) -> float:
        return round(n_horizons * fold.item_popularity.horizon / DAY, 3)

    search = Search("time", session, measure, format_ndcg, labels={"days": "half-life in days"})
    grid = [in_days(n_horizons) for n_horizons in _HALF_LIVES]
    # To leave the starting value, each step must gain twice what it must in other searches, a heuristic.
    best = search.climb(_HalfLife(in_days(_STARTING_HALF_LIFE)), "days", grid, gain=2 * CLEAR_GAIN)
    best_score = search.result(best).score
    score_without_decay = search.result(_HalfLife(0)).score

    # With few held-out pairs, chance alone moves NDCG by about this share.
    noise = max(CLEAR_GAIN, 1 / np.sqrt(fold.held_out.nnz + 1))
    # Where popularity changes, so does what goes with what. Decay then gets the benefit of the doubt.
    needed_ratio = 1 - noise if popularity_decays else 1 + noise
    return best.days * DAY if best_score > needed_ratio * score_without_decay else 0


def _half_life_text(half_life: float) -> str:
    return f"halves in {half_life / DAY:.3g} days" if half_life else "does not fade"
