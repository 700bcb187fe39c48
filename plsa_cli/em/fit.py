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

    def is_among_last(self, n: int) -> bool:
        return self.done > self.end - n


def fit(
    engine: Engine, plan: Plan, progress: Progress | None = None, snapshots: int = 0
) -> Iterator[Progress]:
    """Step `engine`, yielding after each iteration.

    A likelihood costs half an iteration, so the history has it only where it is needed: for the last
    `snapshots` iterations, for the stopping rule, and at powers of two for a curve.
    """
    progress = progress or Progress(0, plan.iterations)
    end, history = progress.end, progress.history
    for iteration in range(progress.done, plan.iterations):
        if iteration >= end:
            return
        engine.step(iteration)
        done = iteration + 1
        if plan.tolerance or done > end - max(snapshots, 1) or (snapshots and done.bit_count() == 1):
            history = [*history, (iteration, engine.likelihood())]
        if plan.tolerance and end == plan.iterations and _has_converged(history, plan.tolerance):
            end = min(end, done + max(_ITERATIONS_AFTER_CALM, snapshots))
        yield Progress(done, end, history)


def _has_converged(history: list[tuple[int, float]], tolerance: float) -> bool:
    """Whether the relative gain has been below `tolerance`, and falling, for five iterations.

    On the plateau where EM starts the gain is small too, but it is rising.
    """
    values = [likelihood for _, likelihood in history[-_CALM_ITERATIONS - 2 :]]
    gains = [abs(after - before) / max(abs(before), 1e-300) for before, after in pairwise(values)]
    calm = [gain < tolerance and gain <= max(last, _ROUNDING) for last, gain in pairwise(gains)]
    return len(calm) == _CALM_ITERATIONS and all(calm)
