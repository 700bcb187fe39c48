"""The one loop: it owns stopping and history, and leaves files, printing and signals to its caller."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise

from plsa_cli.em.engine import Engine
from plsa_cli.model import Plan

_CALM_ITERATIONS = 5
_ITERATIONS_AFTER_CALM = 10
# A relative change of the likelihood that float32 rounding alone can make.
_ROUNDING = 3e-8


@dataclass(frozen=True)
class Progress:
    """`done` iterations of `end` have run. With the engine's arrays, it is all that a fit needs to go on."""

    done: int
    end: int
    history: list[tuple[int, float]] = field(default_factory=list)
    # Whether the history still lacks the likelihood of the last iteration, which the next one will add.
    owes_likelihood: bool = False


def fit(
    engine: Engine, plan: Plan, progress: Progress | None = None, snapshots: int = 0
) -> Iterator[Progress]:
    """Step `engine`, yielding after each iteration.

    The history has a likelihood only where it is needed: for the last `snapshots` iterations, for the
    stopping rule, and at powers of two for a curve. Each but the final one arrives an iteration late, since
    a step of plain EM finds the likelihood of the matrices that it was given almost for nothing.
    """
    progress = progress or Progress(0, plan.iterations)
    done, end, history, owed = progress.done, progress.end, progress.history, progress.owes_likelihood
    while done < end:
        if (likelihood := engine.step(done, owed)) is not None:
            history = [*history, (done - 1, likelihood)]
        if plan.tolerance and end == plan.iterations and _has_converged(history, plan.tolerance):
            end = min(end, done + max(_ITERATIONS_AFTER_CALM, snapshots))
        done += 1
        owed = bool(plan.tolerance or done > end - snapshots or (snapshots and done.bit_count() == 1))
        if done == end:
            history, owed = [*history, (done - 1, engine.likelihood())], False
        yield Progress(done, end, history, owed)


def _has_converged(history: list[tuple[int, float]], tolerance: float) -> bool:
    """Whether the relative gain has been below `tolerance`, and falling, for five iterations.

    On the plateau where EM starts the gain is small too, but it is rising.
    """
    values = [likelihood for _, likelihood in history[-_CALM_ITERATIONS - 2 :]]
    gains = [abs(after - before) / max(abs(before), 1e-300) for before, after in pairwise(values)]
    calm = [gain < tolerance and gain <= max(last, _ROUNDING) for last, gain in pairwise(gains)]
    return len(calm) == _CALM_ITERATIONS and all(calm)
