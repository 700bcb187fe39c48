"""Which sequence of fits a run's settings call for."""

from functools import partial

from plsa_cli.corpus.corpus import Counts
from plsa_cli.em.engine import MultinomialEngine, Runner
from plsa_cli.em.step import LocalSide
from plsa_cli.model import DEFAULT_TOPICS, Plan, Rule, Settings
from plsa_cli.training.auto import train_auto
from plsa_cli.training.outcome import Outcome
from plsa_cli.training.run import MAIN, Run


def follow(run: Run, counts: Counts, runner: Runner) -> Outcome:
    # These two load scipy, which a plain run has no use for.
    if run.settings.ratings:
        from plsa_cli.training.auto_ratings import train_ratings

        return train_ratings(run, counts, is_on_cluster=runner is not LocalSide)
    if run.settings.auto and run.corpus.kind == "log":
        from plsa_cli.training.auto_log import train_auto_log

        return train_auto_log(run, counts, runner)
    if run.settings.auto:
        return train_auto(run, counts, runner)
    make_engine = partial(MultinomialEngine, runner=runner)
    return Outcome([run.fit_member(MAIN, counts, plain_plan(run.settings), make_engine)])


def plain_plan(settings: Settings) -> Plan:
    rule = Rule(**settings.given_rule())
    return Plan(
        settings.n_topics or DEFAULT_TOPICS, settings.iterations, settings.seed, rule, settings.tolerance
    )
