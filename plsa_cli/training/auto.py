"""`--auto` for text and counts: search on held-out words, then fit an ensemble on everything."""

import math
from collections.abc import Callable
from dataclasses import asdict, replace
from functools import partial

import numpy as np

from plsa_cli.arrays import Array
from plsa_cli.corpus.corpus import Counts
from plsa_cli.corpus.inverted import joined
from plsa_cli.corpus.sparse import Sparse
from plsa_cli.em.auto import Trial, climb, refine_beta, run_trial, search_beta, supported_topics
from plsa_cli.em.engine import Engine, MultinomialEngine, Runner, word_matrix_bytes
from plsa_cli.em.merging import merged_start
from plsa_cli.em.start import Earlier
from plsa_cli.errors import counted, notes
from plsa_cli.evaluate.perplexity import held_out_halves, perplexity, token_size, unigram_perplexity
from plsa_cli.model import Member, Plan, Rule, Settings
from plsa_cli.training.outcome import Outcome
from plsa_cli.training.run import MAIN, Run
from plsa_cli.workspace import Workspace

HELD_OUT = 0.1
SEARCH_CELLS = 3_000_000
_TRIAL_ITERATIONS = 60
# A trial ends when five iterations lower its perplexity by less than this share.
_LEVELLED = 0.005
# With fewer held-out cells than this, a search would follow noise.
_FEWEST_HELD_OUT = 200
# In tokens. The search starts from the second rung of each.
_SMOOTHINGS = {"word_smoothing": (0.0015, 0.006, 0.025, 0.1), "document_smoothing": (0.001, 0.01, 0.1, 0.5)}
_START = Rule(0.85, _SMOOTHINGS["document_smoothing"][1], _SMOOTHINGS["word_smoothing"][1], accelerated=True)
# The other members' sizes, as multiples of the size that the corpus supports.
_SIZES = 0.64, 1.28, 1.92, 2.56
# A corpus this small gets each size twice: its members cost little and differ more.
_SMALL_CELLS = 500_000


def train_auto(run: Run, counts: Counts, runner: Runner) -> Outcome:
    settings = run.settings
    supported = run.remember("supported topics", lambda: supported_topics(counts))
    n_topics = settings.n_topics or supported
    chosen = run.remember(
        "rule", lambda: choose_rule(counts, n_topics, settings, run.workspace, run.remember, run.pause)
    )
    plan = Plan(
        n_topics, min(chosen["iterations"], settings.iterations), settings.seed, Rule(**chosen["rule"])
    )
    sizes = run.remember("sizes", lambda: _sizes(counts, supported, plan, run.workspace))

    others = []
    for place, size in enumerate(sizes, 1):
        notes.info(f"auto: fitting member {place} of {len(sizes) + 1}, with {counted(size, 'topic')}")
        own = replace(plan, n_topics=size, seed=plan.seed + (place << 32))
        others.append(run.fit_member(place, counts, own, partial(MultinomialEngine, runner=runner)))
    notes.info(f"auto: fitting the main model, with {counted(n_topics, 'topic')}")
    main = run.fit_member(MAIN, counts, plan, partial(_engine_from_larger, others, runner))

    why = "as asked" if settings.n_topics else "the default, or as many as a corpus of this size supports"
    ensemble = f"the main model and others of {', '.join(map(str, sizes))} topics" if sizes else "one model"
    choices = {"topics": f"{n_topics}: {why}", **chosen["reasons"], "ensemble": ensemble}
    return Outcome([main, *others], choices)


def choose_rule(
    counts: Counts,
    n_topics: int,
    settings: Settings,
    workspace: Workspace,
    remember: Callable[[str, Callable[[], dict]], dict],
    pause: Callable[[], None],
) -> dict:
    """The rule, the number of iterations, and the reasons for them, as JSON."""
    token = token_size(counts.rows)
    given = {name: value for name in ("beta", *_SMOOTHINGS) if (value := getattr(settings, name)) is not None}
    train, held_out = held_out_halves(
        sampled_rows(counts.rows, settings.seed, workspace), HELD_OUT, settings.seed, workspace
    )

    def in_weight(rule: Rule) -> Rule:
        return replace(rule, **{name: getattr(rule, name) * token for name in _SMOOTHINGS} | given)

    if held_out.n_cells < _FEWEST_HELD_OUT or n_topics == 1:
        reasons = {
            "search": "none, since there is too little to hold out or to choose; usual settings are used"
        }
        return {"rule": asdict(in_weight(_START)), "iterations": _TRIAL_ITERATIONS, "reasons": reasons}

    def score(p_z_given_d: Array, p_w_given_z: Array) -> float:
        return -math.log(perplexity(held_out, p_z_given_d, p_w_given_z, workspace.threads))

    def try_rule(rule: Rule) -> dict:
        plan = Plan(n_topics, min(_TRIAL_ITERATIONS, settings.iterations), settings.seed, in_weight(rule))
        trial = run_trial(train, plan, score, workspace, pause, least_gain=_LEVELLED)
        notes.info(f"auto: {_described(plan.rule)}: {_result(trial)}")
        return asdict(trial)

    trials: dict[Rule, Trial] = {}

    def attempt(rule: Rule) -> Trial:
        trials[rule] = Trial(**remember(f"trial {_described(rule)}", lambda: try_rule(rule)))
        return trials[rule]

    rule = _search(given, attempt)
    best = attempt(rule)
    by_beta = sorted({other.beta: trial for other, trial in reversed(trials.items())}.items())
    reasons = {
        "beta": "as asked" if "beta" in given else f"{rule.beta}: the best with distinct topics, among "
        + "; ".join(f"{beta}, {_result(trial)}" for beta, trial in by_beta),
        "smoothing": f"{_described(in_weight(rule))}: the best of {counted(len(trials), 'trial')}",
        "stopping": f"the held-out perplexity stopped falling after {best.iterations} iterations; a third more are run",
        "held_out": f"{HELD_OUT:.0%} of the tokens: {_result(best)}, "
        f"against {unigram_perplexity(held_out, train.rows.column_totals()):.1f} for word frequencies alone",
    }  # fmt: skip
    return {"rule": asdict(in_weight(rule)), "iterations": best.iterations * 4 // 3, "reasons": reasons}


def sampled_rows(rows: Sparse, seed: int, workspace: Workspace) -> Sparse:
    """All the rows or, of a large corpus, enough of them for a search."""
    if rows.n_cells <= SEARCH_CELLS:
        return rows
    generator = np.random.default_rng([seed, 4])
    chosen = np.sort(
        generator.choice(len(rows), math.ceil(len(rows) * SEARCH_CELLS / rows.n_cells), replace=False)
    )
    return joined(map(rows.take, np.array_split(chosen, 8)), rows.n_columns, workspace)


def _search(given: dict[str, float], attempt: Callable[[Rule], Trial]) -> Rule:
    rule = _START if "beta" in given else search_beta(_START, attempt)
    for name, ladder in _SMOOTHINGS.items():
        if name not in given:
            attempt_value = partial(_attempt_with, attempt, rule, name)
            rule = replace(rule, **{name: climb(ladder, getattr(rule, name), attempt_value)})
    return rule if "beta" in given else refine_beta(rule, attempt)


def _attempt_with(attempt: Callable[[Rule], Trial], rule: Rule, name: str, value: object) -> Trial:
    return attempt(replace(rule, **{name: value}))


def _sizes(counts: Counts, supported: int, main: Plan, workspace: Workspace) -> list[int]:
    sizes = [max(2, round(supported * factor)) for factor in _SIZES]
    sizes *= 2 if counts.rows.n_cells < _SMALL_CELLS else 1
    return [
        size
        for size in sizes
        if workspace.can_hold(word_matrix_bytes(counts.n_words, replace(main, n_topics=size)))
    ]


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


def _described(rule: Rule) -> str:
    return f"beta {rule.beta:g}, document smoothing {rule.document_smoothing:g}, word smoothing {rule.word_smoothing:g}"


def _result(trial: Trial) -> str:
    return f"perplexity {math.exp(-trial.score):.1f}" + (" (collapsed)" if trial.collapsed else "")
