"""Choosing the topics of a log by held-out NDCG: weights, temperature, smoothing and sizes."""

from dataclasses import asdict, dataclass, replace
from itertools import cycle, islice
from typing import Any

import numpy as np

from plsa_cli.corpus.inverted import indexed
from plsa_cli.corpus.weighting import WEIGHTINGS
from plsa_cli.em.auto import BETAS, Trial, search_beta
from plsa_cli.em.engine import MultinomialEngine, word_matrix_bytes
from plsa_cli.likeness import duplicate_share
from plsa_cli.model import Member, Plan, Rule, Settings
from plsa_cli.recommend.topics import Topics
from plsa_cli.training.log_folds import Fold
from plsa_cli.training.run import Run
from plsa_cli.training.trials import Trials, trial_members

_TRIAL_ITERATIONS, _ITERATIONS = 30, 40
_SIZES = 4, 8, 16, 32, 128, 256, 512
_WORD_SMOOTHINGS = 0.0015, 0.006, 0.025
# An ensemble does best a little warmer than one model, so a trial fits several where that is cheap.
_TRIAL_CELLS, _MOST_SEEDS = 500_000, 3
# One query reads items x the ensemble's topics, and each iteration of training cells x topics.
_QUERY_FLOATS, _TRAINING_FLOATS = 32_000_000, 2_000_000_000
_MOST_MEMBERS = 16
# Members that differ in more than their seeds err differently. Each row has a factor for the size, a step
# for beta, and factors for the document and the word smoothing.
_VARIATIONS = (
    (1, 0, 1, 1),
    (1, -0.025, 0.3, 0.5),
    (1, 0.05, 1, 2),
    (2, 0.025, 0.3, 1),
    (0.5, 0.025, 5, 0.5),
    (1.5, 0, 0.3, 1),
    (1, 0.1, 1, 4),
    (2.5, 0.05, 1, 2),
)


@dataclass(frozen=True)
class TopicSetting:
    topics: int
    weights: str = "raw"
    beta: float = 0.8
    document_smoothing: float = 0.004
    word_smoothing: float = 0.006

    def plan(self, settings: Settings, iterations: int = _ITERATIONS) -> Plan:
        rule = Rule(self.beta, self.document_smoothing, self.word_smoothing, accelerated=True)
        return Plan(
            self.topics, min(iterations, settings.iterations), settings.seed, rule, weighting=self.weights
        )


def usual_setting(run: Run, n_topics: int) -> TopicSetting:
    weights = "raw" if "weights" in run.corpus.reading or _has_unit_weights(run) else "binary"
    return TopicSetting(n_topics, weights, **run.settings.given_rule())


def fold_members(run: Run, fold: Fold, setting: TopicSetting, n_members: int) -> list[Member]:
    counts = indexed(fold.log.weighted(WEIGHTINGS[setting.weights](fold.log.rows.weights[:])), run.workspace)
    return trial_members(
        run, counts, setting.plan(run.settings, _TRIAL_ITERATIONS), n_members, MultinomialEngine
    )


def seeds_for(folds: list[Fold]) -> int:
    return int(np.clip(_TRIAL_CELLS // sum(fold.log.rows.n_cells for fold in folds), 1, _MOST_SEEDS))


def choose_topics(run: Run, folds: list[Fold], main: TopicSetting) -> dict[str, Any]:
    """The settings of the main member and of the others, and the reasons, as JSON."""

    def measure(setting: TopicSetting) -> Trial:
        scores, duplicates = [], []
        for fold in folds:
            members = fold_members(run, fold, setting, seeds_for(folds))
            scores.append(fold.ndcg(Topics([1] * len(members)), members, run.workspace))
            # Only the main member is read by people, so only its topics need be distinct.
            duplicates.append(duplicate_share(members[0].p_w_given_z) if setting.topics == main.topics else 0)
        return Trial(float(np.mean(scores)), members[0].plan.iterations, float(np.mean(duplicates)))

    trials, given = Trials(run, "topics", "NDCG", measure), run.settings.given_rule()
    if main.weights != "raw":
        main = trials.best_of(main, "weights", ["binary", "log", "raw"])
    if "beta" not in given:
        rule = search_beta(Rule(), lambda rule: trials.attempt(replace(main, beta=rule.beta)), main.beta)
        main = replace(main, beta=rule.beta)
    # The main member keeps a setting that was tried at its own size, where it is known not to collapse.
    other = trials.climbed(main, "topics", _sizes(run, main))
    if "beta" not in given:
        other = trials.climbed(other, "beta", BETAS[::-1] if other.topics > main.topics else BETAS)
    # Smoothing matters little to a log that is large enough to make trials costly.
    if "word_smoothing" not in given and seeds_for(folds) > 1:
        other = trials.climbed(other, "word_smoothing", _WORD_SMOOTHINGS)
    main = other if other.topics == main.topics else main
    reasons = {"main": trials.reason(main), "others": trials.reason(other)}
    return {"main": asdict(main), "other": asdict(other), "reasons": reasons}


def varied_settings(run: Run, chosen: TopicSetting) -> list[dict[str, Any]]:
    """Settings around the chosen one, as JSON, for as many members as training and a query can afford."""
    settings, width = [], 0
    for size, step, document_factor, word_factor in islice(cycle(_VARIATIONS), _MOST_MEMBERS):
        varied = TopicSetting(
            max(round(chosen.topics * size), 1),
            chosen.weights,
            min(chosen.beta + step, 1),
            chosen.document_smoothing * document_factor,
            chosen.word_smoothing * word_factor,
        )
        if width + varied.topics <= _widest(run) and _fits(run, varied):
            settings.append(asdict(varied) | run.settings.given_rule())
            width += varied.topics
    return settings


def _has_unit_weights(run: Run) -> bool:
    return all(np.isin(part.weights[:], (0, 1)).all() for _, part in run.corpus.counts.rows.parts())


def _widest(run: Run) -> int:
    corpus = run.corpus
    return max(min(_QUERY_FLOATS // corpus.n_words, _TRAINING_FLOATS // corpus.counts.rows.n_cells), 128)


def _fits(run: Run, setting: TopicSetting) -> bool:
    return run.workspace.can_hold(word_matrix_bytes(run.corpus.n_words, setting.plan(run.settings)))


def _sizes(run: Run, main: TopicSetting) -> list[int]:
    most = min(_widest(run), run.corpus.n_documents, run.corpus.n_words) / 2
    distinct = (size for size in _SIZES if not 0.7 < size / main.topics < 1.4)
    return [size for size in distinct if size <= most and _fits(run, replace(main, topics=size))]
