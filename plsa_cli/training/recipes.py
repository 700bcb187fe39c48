"""Which sequence of fits a run's settings call for."""

from functools import partial

from plsa_cli.corpus.corpus import Counts
from plsa_cli.em.engine import MultinomialEngine, Runner
from plsa_cli.model import DEFAULT_TOPICS, Plan, Rule, Settings
from plsa_cli.training.auto import train_auto
from plsa_cli.training.outcome import Outcome
from plsa_cli.training.run import MAIN, Run


def follow(run: Run, counts: Counts, runner: Runner) -> Outcome:
    if run.settings.auto:
        return train_auto(run, counts, runner)
    make_engine = partial(MultinomialEngine, runner=runner)
    return Outcome([run.fit_member(MAIN, counts, plain_plan(run.settings), make_engine)])


def plain_plan(settings: Settings) -> Plan:
    rule = Rule(settings.beta or 1.0, settings.document_smoothing or 0.0, settings.word_smoothing or 0.0)
    return Plan(
        settings.n_topics or DEFAULT_TOPICS, settings.iterations, settings.seed, rule, settings.tolerance
    )
