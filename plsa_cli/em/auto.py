"""Choosing an update rule by trial fits, scored on held-out data by a function that is handed in."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from plsa_cli.arrays import Array
from plsa_cli.corpus.corpus import Counts
from plsa_cli.em.engine import MultinomialEngine
from plsa_cli.em.fit import fit
from plsa_cli.likeness import duplicate_share
from plsa_cli.model import DEFAULT_TOPICS, Plan, Rule
from plsa_cli.workspace import Workspace

# Takes the padded p(z|d) and p(w|z). Higher is better.
Score = Callable[[Array, Array], float]

BETAS = tuple(round(0.5 + 0.05 * step, 2) for step in range(11))
# Topics have collapsed when more than this share of them repeat another.
_COLLAPSED = 0.1
# A low temperature leaves the starting plateau slowly, so no trial is given up before this.
_FEWEST_ITERATIONS = 20


@dataclass(frozen=True)
class Trial:
    """A fit's best score, after how many iterations it came, and the share of duplicate topics at its end."""

    score: float
    iterations: int
    duplicates: float

    @property
    def collapsed(self) -> bool:
        return self.duplicates > _COLLAPSED

    def beats(self, other: "Trial") -> bool:
        """Distinct topics come before any score."""
        if self.collapsed or other.collapsed:
            return self.duplicates < other.duplicates
        return self.score > other.score


def run_trial(
    counts: Counts,
    plan: Plan,
    score: Score,
    workspace: Workspace,
    pause: Callable[[], None],
    *,
    every: int = 5,
    least_gain: float = 0.0,
) -> Trial:
    """Fit until `every` iterations raise the score by less than `least_gain`, or the plan ends."""
    engine = MultinomialEngine(counts, plan, workspace)
    best, best_at = -math.inf, 0
    for progress in fit(engine, plan):
        pause()
        if progress.done % every and progress.done < progress.end:
            continue
        now = score(*engine.current())
        has_levelled = now < best + least_gain and progress.done >= _FEWEST_ITERATIONS
        if now > best:
            best, best_at = now, progress.done
        if has_levelled:
            break
    return Trial(best, best_at or plan.iterations, duplicate_share(engine.arrays()["p_w_given_z"]))


def climb(ladder: Sequence[Any], start: Any, attempt: Callable[[Any], Trial]) -> Any:
    """Walk up `ladder` from `start` while trials get better or, if the first step does not, down it.

    `attempt` should remember its results, since a value may be asked for again.
    """
    first = best = ladder.index(start)
    for direction in (1, -1):
        while 0 <= best + direction < len(ladder) and attempt(ladder[best + direction]).beats(
            attempt(ladder[best])
        ):
            best += direction
        if best != first:
            break
    return ladder[best]


def search_beta(rule: Rule, attempt: Callable[[Rule], Trial], start: float = 0.85) -> Rule:
    """The best temperature on a coarse ladder, leaving any at which the topics collapse."""
    warmer = (beta for beta in BETAS if beta >= start and not attempt(replace(rule, beta=beta)).collapsed)
    beta = climb(BETAS, next(warmer, 1.0), lambda beta: attempt(replace(rule, beta=beta)))
    return replace(rule, beta=beta)


def refine_beta(rule: Rule, attempt: Callable[[Rule], Trial]) -> Rule:
    """Try half a rung either way."""
    ladder = [beta for step in (-0.025, 0, 0.025) if (beta := round(rule.beta + step, 3)) <= 1]
    return replace(rule, beta=climb(ladder, rule.beta, lambda beta: attempt(replace(rule, beta=beta))))


def supported_topics(counts: Counts) -> int:
    """The default number of topics, or fewer where there is too little data to tell that many apart."""
    most = min(DEFAULT_TOPICS, math.sqrt(counts.rows.n_cells) / 3, counts.n_documents / 2, counts.n_words / 2)
    return max(round(most), min(2, counts.n_documents, counts.n_words))
