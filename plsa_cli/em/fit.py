"""The EM loop. It owns stopping and the history, and leaves files, printing and signals to its caller.

The history is a list of pairs: an iteration's number, from 0, and the log10 likelihood after it. A snapshot
is a copy of the model that the caller writes after each of the last few iterations.
"""

from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import Protocol

import numpy as np

from plsa_cli.corpus.counts import Counts
from plsa_cli.em.start import InitialState
from plsa_cli.model.fit import FitConfig, History, Member, Progress, State
from plsa_cli.runtime.arrays import Array, blocks
from plsa_cli.runtime.workspace import Workspace

# A fit has converged once this many iterations in a row have gained little. One alone may be chance.
_CALM_ITERATIONS = 5
# It then runs at least this many more, which is the default number of snapshots, so that all are written.
_ITERATIONS_AFTER_CALM = 10
# A relative change of the likelihood that float32 rounding alone can make.
_ROUNDING = 3e-8
# It keeps a likelihood of 0 from being a divisor.
_TINY_LIKELIHOOD = 1e-300
# p(z|d) is read this many floats at a time, since each block is copied to float64.
_BLOCK_FLOATS = 1 << 18


class Engine(Protocol):
    """A fit in progress, of any model. The arrays that it returns are valid until the next step."""

    def step(self, iteration: int, measure: bool = False) -> float | None:
        """Run one iteration. With `measure`, return the likelihood from before it."""

    def likelihood(self) -> float:
        """The log10 likelihood of the data under the model as it now is."""

    def state(self) -> State:
        """All that another engine needs to go on from here exactly."""

    def member(self, history: History) -> Member:
        """The model as it now is, with its `history`, as one member of an ensemble of fits."""


# The last argument is the earlier fit to start from, or None for a random start.
EngineFactory = Callable[[Counts, FitConfig, Workspace, InitialState | None], Engine]


def fit(
    engine: Engine, config: FitConfig, progress: Progress | None = None, snapshots: int = 0
) -> Iterator[Progress]:
    """Step `engine`, from the start or from `progress`, and yield after each iteration.

    The last `snapshots` iterations are those that the caller will write. An iteration's likelihood enters the
    history one iteration late, because a step of plain EM gets the likelihood of its input as a by-product.
    Until then `owes_likelihood` is true. Only that of the last iteration is asked for by itself.
    """
    progress = progress or Progress(done=0, end=config.iterations, history=[])
    done = progress.done
    end = progress.end
    history = progress.history
    owes_likelihood = progress.owes_likelihood
    while done < end:
        previous_likelihood = engine.step(done, measure=owes_likelihood)
        if previous_likelihood is not None:
            history = [*history, (done - 1, previous_likelihood)]
        # Once the end has been brought forward, it stays there.
        may_stop_early = config.tolerance and end == config.iterations
        if may_stop_early and _has_converged(history, config.tolerance):
            end = min(end, done + max(_ITERATIONS_AFTER_CALM, snapshots))
        done += 1
        if done == end:
            history = [*history, (done - 1, engine.likelihood())]
            owes_likelihood = False
        else:
            owes_likelihood = _needs_likelihood(done, end, config.tolerance, snapshots)
        yield Progress(done=done, end=end, history=history, owes_likelihood=owes_likelihood)


def _needs_likelihood(done: int, end: int, tolerance: float, snapshots: int) -> bool:
    """Whether the likelihood after `done` iterations is wanted: to stop by, for a snapshot, or for a plot.

    The plot of a fit that has snapshots gets a point at each power of two.
    """
    if tolerance:
        return True
    is_snapshot = done > end - snapshots
    is_power_of_two = done.bit_count() == 1
    return is_snapshot or (snapshots > 0 and is_power_of_two)


def _has_converged(history: History, tolerance: float) -> bool:
    """Whether the relative gain has been below `tolerance`, and not rising, for the last few iterations.

    On the plateau where EM starts the gain is small too, but it is rising.
    """
    # Each gain is compared with the one before it, so n comparisons take n + 2 likelihoods.
    likelihoods = [likelihood for _, likelihood in history[-(_CALM_ITERATIONS + 2) :]]
    gains = [
        abs(after - before) / max(abs(before), _TINY_LIKELIHOOD) for before, after in pairwise(likelihoods)
    ]
    is_calm = [gain < tolerance and gain <= max(earlier, _ROUNDING) for earlier, gain in pairwise(gains)]
    return len(is_calm) == _CALM_ITERATIONS and all(is_calm)


def topic_shares(p_z_given_d: Array, lengths: Array) -> Array:
    """p(z): the mean of the rows of p(z|d), each weighted by its document's length."""
    shares = np.zeros(p_z_given_d.shape[1])
    for rows in blocks(len(lengths), len(shares), _BLOCK_FLOATS):
        shares += np.einsum("d,dz->z", lengths[rows], p_z_given_d[rows])
    return shares / shares.sum()
