"""`--ratings`, and `--auto` for it: tune Gaussian PLSA by held-out error, and weigh what corrects it."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from plsa_cli.arrays import Array
from plsa_cli.corpus.corpus import Counts
from plsa_cli.corpus.inverted import indexed
from plsa_cli.corpus.sparse import Sparse
from plsa_cli.em.auto import Trial, supported_topics
from plsa_cli.em.gaussian import GaussianEngine
from plsa_cli.em.standardise import Scales
from plsa_cli.errors import notes
from plsa_cli.evaluate.split import split_pairs
from plsa_cli.model import DEFAULT_TOPICS, Plan, Rule, Settings
from plsa_cli.recommend.audience import Audience
from plsa_cli.recommend.interactions import cells_in
from plsa_cli.recommend.ratings import Predictor, baseline
from plsa_cli.recommend.relations import relation_tables
from plsa_cli.resources import usable_memory
from plsa_cli.training.outcome import Outcome
from plsa_cli.training.run import MAIN, Run
from plsa_cli.training.trials import Trials, fitted_ensemble, trial_members

HELD_OUT = 0.12
_SEARCH_CELLS, _FEWEST_HELD_OUT = 1_000_000, 200
# A trial fits several members where that is cheap, since an ensemble needs less smoothing than one model.
_TRIAL_CELLS, _MOST_SEEDS = 250_000, 3
# A small log is split several times, so that choices do not follow noise.
_FOLDED_CELLS, _MOST_FOLDS = 120_000, 3
_ENSEMBLE_CELLS, _MEMBERS = 4_000_000, (4, 16)
_ITERATIONS = 80
_LADDERS = {
    "mean_smoothing": (0.4, 1.0, 2.5, 5.0, 12.0, 30.0),
    "topics": (2, 4, 8, 16, 32),
    "document_smoothing": (0.03, 0.125, 0.3, 1.0),
}
# Held-out ratings' worth of the belief that the ensemble is right as it is.
_RIDGE = 10.0


@dataclass(frozen=True)
class RatingSetting:
    topics: int
    document_smoothing: float
    mean_smoothing: float = 5.0

    @classmethod
    def usual(cls, n_topics: int, settings: Settings) -> "RatingSetting":
        """Without these priors a topic would fit an item's few raters exactly."""
        given = settings.document_smoothing
        return cls(n_topics, min(0.3, 1 / n_topics) if given is None else given)

    def plan(self, settings: Settings) -> Plan:
        rule = Rule(settings.beta or 1.0, self.document_smoothing, self.mean_smoothing)
        if settings.auto:
            return Plan(self.topics, min(_ITERATIONS, settings.iterations), settings.seed, rule)
        return Plan(self.topics, settings.iterations, settings.seed, rule, settings.tolerance)


def train_ratings(run: Run, counts: Counts, is_on_cluster: bool) -> Outcome:
    settings = run.settings
    if is_on_cluster or run.workspace.memory != usable_memory():
        notes.info("--ratings trains in memory and on this machine: it uses neither the disk nor a cluster")
    if settings.auto:
        return _train_auto(run, counts)
    plan = RatingSetting.usual(settings.n_topics or DEFAULT_TOPICS, settings).plan(settings)
    return Outcome([run.fit_member(MAIN, counts, plan, GaussianEngine)])


def _train_auto(run: Run, counts: Counts) -> Outcome:
    settings = run.settings
    chosen = run.remember("ratings", lambda: _choose(run, min(8, supported_topics(counts))))
    other = RatingSetting(**chosen["setting"])
    n_topics = settings.n_topics or other.topics
    main = other if n_topics == other.topics else RatingSetting.usual(n_topics, settings)
    plans = [other.plan(settings)] * chosen["members"]
    members = fitted_ensemble(run, counts, main.plan(settings), plans, GaussianEngine)
    why = "as asked" if settings.n_topics else "as many as these ratings support"
    choices = {"topics": f"{n_topics}: {why}", **chosen["reasons"]}
    choices["ensemble"] = f"the main model and {len(plans)} others of {other.topics} topics"
    if "terms" not in chosen:
        return Outcome(members, choices)
    tables = relation_tables(counts.rows, run.workspace, run.pause)
    return Outcome(members, choices, {"terms": chosen["terms"], **tables})


def _choose(run: Run, n_topics: int) -> dict[str, Any]:
    """The members' setting and number, the weights of the terms, and the reasons, as JSON."""
    ratings = cells_in(
        run.corpus, lambda part: np.ones(part.n_cells, bool), run.workspace, _SEARCH_CELLS
    ).rows
    setting = RatingSetting.usual(n_topics, run.settings)
    n_folds = int(np.clip(_FOLDED_CELLS // max(ratings.n_cells, 1), 1, _MOST_FOLDS))
    folds = [_Fold(run, ratings, number) for number in range(n_folds)]
    n_members = int(np.clip(_ENSEMBLE_CELLS // run.corpus.counts.rows.n_cells, *_MEMBERS)) - 1
    if sum(fold.held_out.n_cells for fold in folds) < _FEWEST_HELD_OUT:
        reasons = {"search": "none, since there is too little to hold out; usual settings are used"}
        return {"setting": asdict(setting), "members": n_members, "reasons": reasons}

    n_seeds = int(np.clip(_TRIAL_CELLS // (n_folds * ratings.n_cells), 1, _MOST_SEEDS))

    def measure(one: RatingSetting) -> Trial:
        # The blend will scale the ensemble, so a setting is not blamed for overshooting.
        found = (fold.terms(one, n_seeds, has_tables=False) for fold in folds)
        return Trial(-_weighed([({"topics": terms["topics"]}, wanted) for terms, wanted in found])[1], 0, 0)

    trials = Trials(run, "ratings", "RMSE", measure)
    for name, ladder in _LADDERS.items():
        if getattr(run.settings, name, None) is None:
            setting = trials.climbed(setting, name, ladder)

    notes.info("auto: weighing the ensemble against related items")
    terms, error = _weighed([fold.terms(setting, n_seeds + 2, has_tables=True) for fold in folds])
    weights = ", ".join(f"{name.replace('_', ' ')} {weight:.2g}" for name, weight in terms.items())
    reasons = {"members": trials.reason(setting), "blend": f"{weights}: held-out RMSE {error:.4f}"}
    return {"setting": asdict(setting), "members": n_members, "terms": terms, "reasons": reasons}


class _Fold:
    def __init__(self, run: Run, ratings: Sparse, number: int) -> None:
        self._run = run
        self._rest, self.held_out = split_pairs(
            ratings, HELD_OUT, run.settings.seed + (number << 32), run.workspace
        )

    def terms(
        self, setting: RatingSetting, n_members: int, has_tables: bool
    ) -> tuple[dict[str, Array], Array]:
        """The terms of each held-out rating, and how far the rating is from the baseline."""
        run, rest = self._run, self._rest
        counts = indexed(rest, run.workspace)
        members = trial_members(run, counts, setting.plan(run.settings), n_members, GaussianEngine)
        tables = relation_tables(rest, run.workspace, run.pause) if has_tables else {}
        frequencies = np.bincount(rest.columns[:], minlength=rest.n_columns)
        # A pair with an item that nobody else rated gets a mean, not these terms.
        users, items, values = self.held_out.where(frequencies[self.held_out.columns[:]] > 0).cells()
        terms = Predictor(frequencies, tables).terms(
            Audience(rest, rest.n_columns, members, True), users, items
        )
        return terms, values - baseline(Scales.among(members[0].extras), users, items)


def _weighed(folds: list[tuple[dict[str, Array], Array]]) -> tuple[dict[str, float], float]:
    """The terms' least-squares weights, and the error that they leave."""
    names = list(folds[0][0])
    terms = np.vstack([np.column_stack(list(terms.values())) for terms, _ in folds], dtype=float)
    wanted, usual = np.concatenate([wanted for _, wanted in folds]), np.array(names) == "topics"
    gram, n = terms.T @ terms, max(len(wanted), 1)
    ridge = np.diag(_RIDGE * np.diag(gram) / n + 1e-30)
    weights = usual + np.linalg.solve(gram + ridge, terms.T @ (wanted - terms @ usual))
    return dict(zip(names, weights.tolist(), strict=True)), float(
        np.sqrt(np.sum((terms @ weights - wanted) ** 2) / n)
    )
