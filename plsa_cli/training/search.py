"""Choose the update rule for text and counts, by perplexity on held-out tokens."""

import math
from collections.abc import Callable
from dataclasses import asdict, replace
from functools import partial
from statistics import fmean
from typing import Any

import numpy as np

from plsa_cli.corpus.corpus import Counts
from plsa_cli.corpus.inverted import joined
from plsa_cli.corpus.sparse import Sparse
from plsa_cli.em.auto import Trial, climb, refine_beta, run_trial, search_beta
from plsa_cli.errors import counted, notes
from plsa_cli.evaluate.perplexity import held_out_halves, perplexity, token_size, unigram_perplexity
from plsa_cli.model import Plan, Rule, Settings
from plsa_cli.workspace import Workspace

HELD_OUT = 0.1
SEARCH_CELLS = 3_000_000
_TRIAL_ITERATIONS = 60
# A trial ends when five iterations lower its perplexity by less than this share.
_LEVELLED = 0.005
# A small corpus is split several times, to hold out this many cells in all. Fewer than the least is noise.
_WANTED_CELLS, _MOST_SPLITS, _LEAST_CELLS = 1000, 5, 50
# In tokens. The search starts from the second rung of each.
_SMOOTHINGS = {"word_smoothing": (0.0015, 0.006, 0.025, 0.1), "document_smoothing": (0.001, 0.01, 0.1, 0.5)}
_START = Rule(0.85, _SMOOTHINGS["document_smoothing"][1], _SMOOTHINGS["word_smoothing"][1], accelerated=True)


class RuleSearch:
    """`remember` journals each trial and `pause` is called at every iteration, as `Run` has them."""

    def __init__(
        self,
        counts: Counts,
        n_topics: int,
        settings: Settings,
        workspace: Workspace,
        remember: Callable[[str, Callable[[], Any]], Any] = lambda _key, find: find(),
        pause: Callable[[], None] = lambda: None,
    ) -> None:
        self._workspace, self._remember, self._pause = workspace, remember, pause
        self._plan = Plan(n_topics, min(_TRIAL_ITERATIONS, settings.iterations), settings.seed)
        self._given = settings.given_rule()
        self._token = token_size(counts.rows)
        rows = sampled_rows(counts.rows, settings.seed, workspace)
        n_splits = min(math.ceil(_WANTED_CELLS / (HELD_OUT * rows.n_cells)), _MOST_SPLITS)
        splits = (
            held_out_halves(rows, HELD_OUT, settings.seed + (i << 32), workspace) for i in range(n_splits)
        )
        self._splits = [(train, held_out) for train, held_out in splits if held_out.n_cells]
        self._trials: dict[Rule, Trial] = {}

    def chosen(self) -> dict[str, Any]:
        """The rule, the number of iterations, and the reasons for them, as JSON."""
        if sum(held_out.n_cells for _, held_out in self._splits) < _LEAST_CELLS or self._plan.n_topics == 1:
            reasons = {
                "search": "none, since there is too little to hold out or to choose; usual settings are used"
            }
            return {
                "rule": asdict(self._in_weight(_START)),
                "iterations": _TRIAL_ITERATIONS,
                "reasons": reasons,
            }
        rule = _START if "beta" in self._given else search_beta(_START, self._attempt)
        for name, ladder in _SMOOTHINGS.items():
            if name not in self._given:
                best: Any = climb(ladder, getattr(rule, name), partial(self._attempt_with, rule, name))
                rule = replace(rule, **{name: best})
        rule = rule if "beta" in self._given else refine_beta(rule, self._attempt)
        iterations = self._attempt(rule).iterations * 4 // 3
        return {
            "rule": asdict(self._in_weight(rule)),
            "iterations": iterations,
            "reasons": self._reasons(rule),
        }

    def _attempt_with(self, rule: Rule, name: str, value: Any) -> Trial:
        return self._attempt(replace(rule, **{name: value}))

    def _attempt(self, rule: Rule) -> Trial:
        if rule not in self._trials:
            found = self._remember(
                f"trial of {_described(rule)}", lambda: asdict(self._try(self._in_weight(rule)))
            )
            self._trials[rule] = Trial(**found)
        return self._trials[rule]

    def _try(self, rule: Rule) -> Trial:
        plan = replace(self._plan, rule=rule)
        trials = [
            run_trial(
                train, plan, partial(_score, held_out), self._workspace, self._pause, least_gain=_LEVELLED
            )
            for train, held_out in self._splits
        ]
        mean = Trial(
            fmean(trial.score for trial in trials),
            round(fmean(trial.iterations for trial in trials)),
            fmean(trial.duplicates for trial in trials),
        )
        notes.info(f"auto: {_described(rule)}: {_result(mean)}")
        return mean

    def _in_weight(self, rule: Rule) -> Rule:
        """Smoothing in the corpus's own unit, and whatever the user fixed."""
        return replace(
            rule, **{name: getattr(rule, name) * self._token for name in _SMOOTHINGS} | self._given
        )

    def _reasons(self, rule: Rule) -> dict[str, str]:
        best = self._trials[rule]
        first_at = {other.beta: trial for other, trial in reversed(self._trials.items())}
        tried = "; ".join(f"{beta}, {_result(first_at[beta])}" for beta in sorted(first_at))
        unigram = fmean(
            unigram_perplexity(held_out, train.rows.column_totals()) for train, held_out in self._splits
        )
        return {
            "beta": "as asked"
            if "beta" in self._given
            else f"{rule.beta}: the best with distinct topics, of {tried}",
            "rule": f"{_described(self._in_weight(rule))}: the best of {counted(len(self._trials), 'trial')}",
            "stopping": f"perplexity levelled after {best.iterations} iterations; a third more are run",
            "held_out": f"{HELD_OUT:.0%} of the tokens: {_result(best)}; unigram {unigram:.1f}",
        }


def sampled_rows(rows: Sparse, seed: int, workspace: Workspace) -> Sparse:
    """All the rows or, of a large corpus, enough of them for a search."""
    if rows.n_cells <= SEARCH_CELLS:
        return rows
    n_rows = math.ceil(len(rows) * SEARCH_CELLS / rows.n_cells)
    chosen = np.sort(np.random.default_rng([seed, 4]).choice(len(rows), n_rows, replace=False))
    return joined(map(rows.take, np.array_split(chosen, 8)), rows.n_columns, workspace)


def _score(held_out: Sparse, p_z_given_d: Any, p_w_given_z: Any) -> float:
    return -math.log(perplexity(held_out, p_z_given_d, p_w_given_z))


def _described(rule: Rule) -> str:
    smoothing = f"document smoothing {rule.document_smoothing:g}, word smoothing {rule.word_smoothing:g}"
    return f"beta {rule.beta:g}, {smoothing}"


def _result(trial: Trial) -> str:
    return f"perplexity {math.exp(-trial.score):.1f}" + (" (collapsed)" if trial.collapsed else "")
