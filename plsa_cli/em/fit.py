"""The EM loop. It owns stopping and the history, and leaves files, printing and signals to its caller."""

from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import Protocol

import numpy as np

from plsa_cli.corpus.corpus import Counts
from plsa_cli.em.start import InitialState
from plsa_cli.model import FitConfig, History, Member, Progress, State
from plsa_cli.runtime.arrays import Array, blocks
from plsa_cli.runtime.workspace import Workspace

_CALM_ITERATIONS = 5
_ITERATIONS_AFTER_CALM = 10
# A relative change of the likelihood that float32 rounding alone can make.
_ROUNDING = 3e-8


class Engine(Protocol):
    """A fit in progress, of either model. The arrays that it returns are valid until the next step."""

    def step(self, iteration: int, measure: bool = False) -> float | None:
        """Run one iteration. With `measure`, return the likelihood from before it."""

    def likelihood(self) -> float: ...
    def state(self) -> State: ...
    def member(self, history: History) -> Member: ...


EngineFactory = Callable[[Counts, FitConfig, Workspace, InitialState | None], Engine]


def fit(
    engine: Engine, config: FitConfig, progress: Progress | None = None, snapshots: int = 0
) -> Iterator[Progress]:
    """Step `engine`, yielding after each iteration.

    The likelihood is computed only where it is needed: for the stopping rule, for the last `snapshots`
    iterations, and at powers of two for plotting. Except for the last one, it enters the history one
    iteration late, because a step of plain EM gets the likelihood of its input as a by-product.
    """
    progress = progress or Progress(0, config.iterations, [])
    done, end, history, owed = progress
    while done < end:
        if (likelihood := engine.step(done, owed)) is not None:
            history = [*history, (done - 1, likelihood)]
        if config.tolerance and end == config.iterations and _has_converged(history, config.tolerance):
            end = min(end, done + max(_ITERATIONS_AFTER_CALM, snapshots))
        done += 1
        owed = bool(config.tolerance or done > end - snapshots or (snapshots and done.bit_count() == 1))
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


def topic_shares(p_z_given_d: Array, lengths: Array) -> Array:
    """p(z): the mean of the documents' mixes, each weighted by its entry in `lengths`."""
    shares = np.zeros(p_z_given_d.shape[1])
    for rows in blocks(len(lengths), len(shares), 1 << 18):
        shares += np.einsum("d,dz->z", lengths[rows], p_z_given_d[rows])
    return shares / shares.sum()
