"""Choosing how a log's times are used, by how well its last period is predicted."""

from functools import cache
from typing import NamedTuple

import numpy as np

from plsa_cli.corpus.corpus import Corpus
from plsa_cli.corpus.dating import DAY
from plsa_cli.em.session import Session
from plsa_cli.errors import logger
from plsa_cli.model import CovisitationParams, Fading, TrialResult
from plsa_cli.recommend.interest import Log, popular_half_life
from plsa_cli.recommend.item_tables import covisitation_table
from plsa_cli.recommend.scorers import ItemScorer
from plsa_cli.tuning.folds import Fold, future_fold
from plsa_cli.tuning.search import Search

# What is best for one period is often not for the next, so there only this share of NDCG counts as a gain.
CLEAR_GAIN = 0.015
# Half-lives of a user's interest, in horizons.
_HALF_LIVES, _USUAL_LIFE = (24, 12, 6, 3, 1.5, 0.75, 0.35), 3
# Time tells what is taken again if this share of the held-out pairs are repeats.
_REPEATS = 0.05


class _Life(NamedTuple):
    """A half-life of interest. 0 is endless."""

    days: float


def chosen_fading(corpus: Corpus, session: Session) -> tuple[Fading, Fold | None, str]:
    """How to use the times, the split in time if they help to predict a user's next items, and why."""
    log = Log.of(corpus)
    fading = Fading(popular_half_life=popular_half_life(log))
    popular = f"popularity {_in_words(fading.popular_half_life)}"
    fold = future_fold(corpus, log, fading.popular_half_life, session.settings.seed, session.workspace)
    if fold is None or fold.repeats is None:
        return fading, None, f"{popular}; too few users come back late in the log to learn more"
    fading = fading._replace(half_life=_half_life(fold, bool(fading.popular_half_life), session))
    repeats, horizon = fold.repeats.nnz / (fold.repeats.nnz + fold.held_out.nnz), fold.demand.horizon
    if not any(fading) and repeats < _REPEATS:
        return fading, None, "not used: the times do not help to predict the log's last period"
    found = f"interest {_in_words(fading.half_life)}, {popular}, {repeats:.0%} of pairs are repeats"
    reason = f"{found}: learned on the last {horizon / DAY:.3g} days"
    logger.info(f"auto: time: {reason}")
    return fading._replace(horizon=horizon), fold.faded(fading.half_life), reason


def _half_life(fold: Fold, has_fashions: bool, session: Session) -> float:
    """That of a user's interest, in seconds, or 0 if it does not fade."""
    # One table serves all, or a short half-life would win just by knowing what is popular lately.
    params, workspace = CovisitationParams(target_power=0.45, window=0), session.workspace
    scorer = cache(lambda: ItemScorer(covisitation_table(fold.log, params, workspace, session.pause)))

    def measure(tried: _Life) -> TrialResult:
        return TrialResult(fold.faded(tried.days * DAY).ndcg(scorer(), [], workspace))

    search = Search("time", session, measure, "NDCG {:.4f}".format, labels={"days": "half-life in days"})
    days = {life: round(life * fold.demand.horizon / DAY, 3) for life in _HALF_LIVES}
    best = search.climb(_Life(days[_USUAL_LIFE]), "days", list(days.values()), gain=2 * CLEAR_GAIN)
    # On few users, chance alone moves NDCG by about this share.
    noise = max(CLEAR_GAIN, 1 / np.sqrt(fold.held_out.nnz + 1))
    # Where popularity changes, so does what goes with what, and it is endless interest that needs proof.
    bar = 1 - noise if has_fashions else 1 + noise
    return best.days * DAY if search.result(best).score > bar * search.result(_Life(0)).score else 0


def _in_words(half_life: float) -> str:
    return f"halves in {half_life / DAY:.3g} days" if half_life else "does not fade"
