"""`--auto` for a log: choose each signal and their blend by held-out NDCG, then make them from everything."""

from collections.abc import Callable
from dataclasses import asdict
from functools import cache, cached_property, partial
from typing import Any

import numpy as np

from plsa_cli.corpus.corpus import Counts
from plsa_cli.corpus.inverted import indexed, reweighted
from plsa_cli.corpus.sparse import Sparse
from plsa_cli.corpus.weighting import WEIGHTINGS
from plsa_cli.em.auto import Trial, supported_topics
from plsa_cli.em.engine import MultinomialEngine, Runner
from plsa_cli.errors import notes
from plsa_cli.model import Member
from plsa_cli.recommend.audience import Signal
from plsa_cli.recommend.blend import BLENDED, Ingredients
from plsa_cli.recommend.covisitation import DAY, Covisitation
from plsa_cli.recommend.interactions import affordable_width, taken_in
from plsa_cli.recommend.regression import Regression
from plsa_cli.recommend.tables import Table
from plsa_cli.recommend.topics import Topics
from plsa_cli.recommend.voting import Votes, overlapping_users
from plsa_cli.training.log_blend import examples_of, learned_blend
from plsa_cli.training.log_folds import HELD_OUT, folds_of
from plsa_cli.training.log_topics import (
    TopicSetting,
    choose_topics,
    fold_members,
    seeds_for,
    usual_setting,
    varied_settings,
)
from plsa_cli.training.outcome import Outcome
from plsa_cli.training.run import Run
from plsa_cli.training.trials import Trials, fitted_ensemble

# With fewer held-out interactions than this, a search would follow noise.
_FEWEST_HELD_OUT = 450
# A table that could keep fewer cells than this for each item is left out.
_NARROWEST = 10
_WINDOWS = 0, 365 * DAY, 30 * DAY, DAY, 3600
_TARGET_POWERS, _USER_POWERS = (0, 0.15, 0.3, 0.45, 0.6, 0.75), (0, 0.25, 0.5, 0.75, 1)
_PENALTIES, _DEGREE_PENALTIES = (3000, 1000, 300, 100, 30, 10, 3), (15, 6, 2.5, 1, 0.3)
_TRIAL_EFFORT, _BLEND_EFFORT = 0.15, 0.4


def train_auto_log(run: Run, counts: Counts, runner: Runner) -> Outcome:
    n_topics = run.settings.n_topics or run.remember("supported topics", lambda: supported_topics(counts))
    has_tables = affordable_width(_NARROWEST, counts.n_words, run.workspace) == _NARROWEST
    chosen = run.remember("log", lambda: _Search(run, n_topics, has_tables).choose())
    main, other = TopicSetting(**chosen["main"] | {"topics": n_topics}), TopicSetting(**chosen["other"])
    varied = run.remember("log members", lambda: varied_settings(run, other))
    plans = [TopicSetting(**setting).plan(run.settings) for setting in varied]
    if main.weights != "raw":
        counts = reweighted(counts, WEIGHTINGS[main.weights], run.workspace)
    members = fitted_ensemble(
        run, counts, main.plan(run.settings), plans, partial(MultinomialEngine, runner=runner)
    )

    # Where many topics are needed, a small main member would only blur the others.
    scoring = {"member_weights": [min(member.n_topics, other.topics) for member in members]}
    sizes = ", ".join(str(member.n_topics) for member in members)
    choices = chosen["reasons"] | {"ensemble": f"members of {sizes} topics, varied around those settings"}
    if has_tables and "blend" in chosen:
        return Outcome(members, choices, scoring | _tables(run, chosen, members) | {"blend": chosen["blend"]})
    return Outcome(members, choices | {"blend": "none: item-to-item tables do not fit in --memory"}, scoring)


def _tables(run: Run, chosen: dict[str, Any], members: list[Member]) -> dict[str, Sparse]:
    notes.info("auto: making the item-to-item tables")
    log, largest = taken_in(run.corpus, run.workspace), max(members, key=lambda member: member.n_topics)
    covisitation = Covisitation(**chosen["covisitation"]).table(log, run.workspace, run.pause)
    items = Regression(**chosen["items"]).table(log, largest, lambda: covisitation, run.workspace, run.pause)
    return {"covisitation": covisitation, "items": items}


class _Search:
    """Each stage is remembered, and what it needs of earlier stages is made again only if it has to run."""

    def __init__(self, run: Run, n_topics: int, has_tables: bool) -> None:
        self._run, self._has_tables = run, has_tables
        self._topics, self._covisitation = usual_setting(run, n_topics), Covisitation()
        self._folds = folds_of(run.corpus, run.settings.seed, run.workspace, run.pause)

    def choose(self) -> dict[str, Any]:
        """The settings of every signal, the blend, and the reasons, as JSON."""
        if sum(fold.held_out.n_cells for fold in self._folds) < _FEWEST_HELD_OUT:
            return self._usual()
        run = self._run
        chosen = choose_topics(run, self._folds, self._topics)
        self._topics, reasons = TopicSetting(**chosen["other"]), chosen["reasons"]
        n_users = sum(len(fold.users) for fold in self._folds)
        reasons["held_out"] = (
            f"{HELD_OUT:.0%} of the items of {n_users:,} users, counted over {len(self._folds)} split(s)"
        )
        if not self._has_tables:
            return chosen
        self._covisitation, reasons["covisitation"] = self._choose_covisitation()
        regression, reasons["items"] = self._choose_regression()
        blend = run.remember("blend", lambda: self._learn_blend(regression))
        left_out = "".join(f"; {name} earned nothing" for name in BLENDED if name not in blend["signals"])
        reasons["blend"] = f"{', '.join(blend['signals'])}: held-out NDCG {blend['ndcg']:.4f}{left_out}"
        return chosen | {
            "covisitation": asdict(self._covisitation),
            "items": asdict(regression),
            "blend": blend,
        }

    def _usual(self) -> dict[str, Any]:
        return {
            "main": asdict(self._topics),
            "other": asdict(self._topics),
            "covisitation": {},
            "items": {},
            "blend": {"signals": list(BLENDED)},
            "reasons": {"search": "none, since there is too little to hold out; usual settings are used"},
        }

    def _choose_covisitation(self) -> tuple[Covisitation, str]:
        trials = self._trials("covisitation", self._covisitation_table)
        times = self._folds[0].log.times
        span = 0 if times is None else np.nanmax(times, initial=0)
        best = trials.best_of(Covisitation(), "window", [window for window in _WINDOWS if window <= span])
        best = trials.climbed(
            trials.climbed(best, "target_power", _TARGET_POWERS), "user_power", _USER_POWERS
        )
        return best, trials.reason(best)

    def _choose_regression(self) -> tuple[Regression, str]:
        effort = _TRIAL_EFFORT / len(self._folds)
        trials = self._trials("items", partial(self._regression_table, effort=effort))
        best = trials.climbed(
            trials.climbed(Regression(), "penalty", _PENALTIES), "degree_penalty", _DEGREE_PENALTIES
        )
        return best, trials.reason(best)

    def _learn_blend(self, regression: Regression) -> dict[str, Any]:
        notes.info("auto: learning the blend")
        examples = []
        for place, fold in enumerate(self._folds):
            members = self._members(place)
            tables = {
                "items": self._regression_table(regression, place, _BLEND_EFFORT),
                "covisitation": self._chosen_covisitation(place),
            }
            voters = overlapping_users(indexed(fold.log.rows, self._run.workspace), fold.frequencies)
            signals: dict[str, Signal] = {
                "topics": Topics([1] * len(members)),
                "overlap": Votes(fold.audience([]), voters),
            }
            ingredients = Ingredients.of(list(BLENDED), signals.__getitem__, tables.__getitem__)
            for part in examples_of(fold, ingredients, members, self._run.workspace):
                examples.append(part)
                self._run.pause()
        return learned_blend(BLENDED, examples, self._run.workspace, self._run.pause)

    def _trials(self, subject: str, make_table: Callable[[Any, int], Sparse]) -> Trials:
        def measure(setting: Any) -> Trial:
            scores = [
                fold.ndcg(Table(make_table(setting, place)), [], self._run.workspace)
                for place, fold in enumerate(self._folds)
            ]
            return Trial(float(np.mean(scores)), 0, 0)

        return Trials(self._run, subject, "NDCG", measure)

    def _covisitation_table(self, setting: Covisitation, place: int) -> Sparse:
        return setting.table(self._folds[place].log, self._run.workspace, self._run.pause)

    def _regression_table(self, setting: Regression, place: int, effort: float) -> Sparse:
        run, covisitation = self._run, partial(self._chosen_covisitation, place)
        return setting.table(
            self._folds[place].log, self._members(place)[0], covisitation, run.workspace, run.pause, effort
        )

    @cached_property
    def _members(self) -> Callable[[int], list[Member]]:
        n_members = max(seeds_for(self._folds), 2)
        return cache(lambda place: fold_members(self._run, self._folds[place], self._topics, n_members))

    @cached_property
    def _chosen_covisitation(self) -> Callable[[int], Sparse]:
        return cache(partial(self._covisitation_table, self._covisitation))
