"""`--auto` for text and counts: search on held-out words, then fit an ensemble on everything."""

from dataclasses import replace
from functools import partial

from plsa_cli.corpus.corpus import Counts
from plsa_cli.corpus.inverted import reweighted
from plsa_cli.corpus.weighting import WEIGHTINGS
from plsa_cli.em.auto import supported_topics
from plsa_cli.em.engine import Engine, MultinomialEngine, Runner, word_matrix_bytes
from plsa_cli.em.merging import merged_start
from plsa_cli.em.start import Earlier
from plsa_cli.evaluate.perplexity import token_size
from plsa_cli.model import Member, Plan, Rule
from plsa_cli.training.outcome import Outcome
from plsa_cli.training.run import Run
from plsa_cli.training.search import RuleSearch
from plsa_cli.training.trials import fitted_main, fitted_others
from plsa_cli.workspace import Workspace

# The other members' sizes, as multiples of the size that the corpus supports.
_SIZES = 0.64, 1.28, 1.92, 2.56
# A corpus this small gets each size twice: its members cost little and differ more.
_SMALL_CELLS = 500_000


def train_auto(run: Run, counts: Counts, runner: Runner) -> Outcome:
    settings = run.settings
    supported = run.remember("supported topics", lambda: supported_topics(counts))
    n_topics = settings.n_topics or supported
    search = partial(RuleSearch, counts, n_topics, settings, run.workspace, run.remember, run.pause)
    chosen = run.remember("rule", lambda: search().chosen())
    plan = Plan(
        n_topics, min(chosen["iterations"], settings.iterations), settings.seed, Rule(**chosen["rule"])
    )
    sizes = run.remember("sizes", lambda: _sizes(counts, supported, plan, run.workspace))

    # One much-repeated word says less of a document than as many different ones. The main model, which
    # has to predict words, keeps the weights as they are.
    rooted = reweighted(counts, WEIGHTINGS["root"], run.workspace)
    on_roots = _on_roots(plan, token_size(counts.rows))
    plans = [replace(on_roots, n_topics=size) for size in sizes]
    others = fitted_others(run, rooted, plans, partial(MultinomialEngine, runner=runner))
    main = fitted_main(run, counts, plan, partial(_engine_from_larger, others, runner))

    why = "as asked" if settings.n_topics else "the default, or as many as a corpus of this size supports"
    ensemble = f"the main model and others of {', '.join(map(str, sizes))} topics" if sizes else "one model"
    choices = {"topics": f"{n_topics}: {why}", **chosen["reasons"], "ensemble": ensemble}
    return Outcome([main, *others], choices)


def _sizes(counts: Counts, supported: int, main: Plan, workspace: Workspace) -> list[int]:
    sizes = [max(2, round(supported * factor)) for factor in _SIZES]
    sizes *= 2 if counts.rows.n_cells < _SMALL_CELLS else 1
    return [
        size
        for size in sizes
        if workspace.can_hold(word_matrix_bytes(counts.n_words, replace(main, n_topics=size)))
    ]


def _on_roots(plan: Plan, token: float) -> Plan:
    """The same smoothing for each token, whose weight is now its root."""
    rule, factor = plan.rule, token**-0.5
    smoothed = replace(
        rule, document_smoothing=rule.document_smoothing * factor, word_smoothing=rule.word_smoothing * factor
    )
    return replace(plan, rule=smoothed, weighting="root")


def _engine_from_larger(
    others: list[Member],
    runner: Runner,
    counts: Counts,
    plan: Plan,
    workspace: Workspace,
    earlier: Earlier | None,
) -> Engine:
    larger = [member for member in others if member.n_topics > plan.n_topics]
    if earlier is None and larger:
        parent = min(larger, key=lambda member: abs(member.n_topics - 2.3 * plan.n_topics))
        earlier = merged_start(parent, counts.rows.row_totals(), plan.n_topics, workspace)
    return MultinomialEngine(counts, plan, workspace, earlier, runner)
