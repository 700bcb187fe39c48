"""Coordinate search for settings: one parameter at a time moves along its grid while the score improves.

A set of parameters is a named tuple, and scoring one set is a trial. The session records every trial, so a
run that is resumed passes quickly through the part of the search that it had finished.

A trial of topics has collapsed if too many of them repeat another, as happens when beta is too low.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Generic, NamedTuple, TypeVar

from plsa_cli.em.session import Session
from plsa_cli.errors import logger
from plsa_cli.model.choices import TopicParams, Trial, TrialResult

Params = TypeVar("Params", bound=NamedTuple)

# The grid for tempered EM's beta: 0.5, 0.55 and so on to 1, which is plain EM.
BETA_STEP = 0.05
BETAS = tuple(round(0.5 + BETA_STEP * n_steps, 2) for n_steps in range(11))
# The row that `plsa info` shows for a corpus that allows no search.
NO_SEARCH = {"search": "none, since there is too little to hold out; usual settings are used"}
# A trial's topics have collapsed if more than this share of them repeat another.
_MOST_DUPLICATES = 0.1


@dataclass
class Search(Generic[Params]):
    """Looks for the parameters that `measure` scores highest. No trial runs twice, even after a resume."""

    # Messages show this name, and the session records the trials under it.
    name: str
    session: Session
    # Runs one trial.
    measure: Callable[[Params], TrialResult]
    format_score: Callable[[float], str]
    # A step along a grid must gain this share of the score, or it is taken for noise.
    least_gain: float = 0.001
    # The parameters that messages mention, and what they call each. By default, all by their own names.
    labels: Mapping[str, str] | None = None
    # The trials that this search has asked for, in order, whether it ran them or the session had them.
    tried: dict[Params, TrialResult] = field(default_factory=dict)

    def result(self, params: Params) -> TrialResult:
        """The result of the trial of `params`, which is run only if the session has no record of it."""
        result = self._recorded_result(params)
        if result is None:
            result = self._run_trial(params)
        self.tried[params] = result
        return result

    def climb(self, params: Params, name: str, grid: Sequence[float], gain: float | None = None) -> Params:
        """Move the parameter `name` along `grid`, from its present value, for as long as that helps.

        Each step must gain the share `gain` of the score, by default `least_gain`. The climb goes in the
        grid's order or, if the first step that way is no better, against it.
        """
        if gain is None:
            gain = self.least_gain
        start_value = getattr(params, name)
        is_descending = len(grid) > 1 and grid[0] > grid[1]
        values = sorted({*grid, start_value}, reverse=is_descending)
        start = values.index(start_value)

        def merit(place: int) -> tuple[float, float]:
            """A key to compare trials by. Any with distinct topics beats any that has collapsed."""
            result = self.result(_with_value(params, name, values[place]))
            if _has_collapsed(result):
                return -result.duplicates, 0
            n_steps = abs(place - start)
            return 0, result.score - gain * n_steps * abs(result.score)

        best = start
        for step in (1, -1):
            while 0 <= best + step < len(values) and merit(best + step) > merit(best):
                best += step
            if best != start:
                break
        return _with_value(params, name, values[best])

    def climb_each(self, params: Params, grids: Mapping[str, Sequence[float]]) -> Params:
        """Climb each parameter's grid in turn, except for the parameters that the user fixed."""
        fixed = self.session.settings.given_rule()
        for name, grid in grids.items():
            if name not in fixed:
                params = self.climb(params, name, grid)
        return params

    def best_of(self, params: Params, name: str, values: Sequence[float | str]) -> Params:
        """Try all `values` for the parameter `name`. The first stands unless another gains `least_gain`."""
        best, *rivals = (_with_value(params, name, value) for value in values)
        first_score = self.result(best).score
        score_to_beat = first_score + self.least_gain * abs(first_score)
        for rival in rivals:
            score = self.result(rival).score
            if score > score_to_beat:
                best = rival
                score_to_beat = score
        return best

    def best_beta(self: "Search[TopicParams]", params: TopicParams) -> TopicParams:
        """Raise beta until the topics do not collapse, or to 1, and climb BETAS from there."""
        for beta in [beta for beta in BETAS if beta >= params.beta]:
            params = params._replace(beta=beta)
            if not _has_collapsed(self.result(params)):
                break
        return self.climb(params, "beta", BETAS, gain=0)

    def result_text(self, result: TrialResult) -> str:
        """A trial's result for a message, as in "perplexity 812.4 (collapsed)"."""
        text = self.format_score(result.score)
        return f"{text} (collapsed)" if _has_collapsed(result) else text

    def params_text(self, params: Params) -> str:
        """Parameters for a message, as in "beta 0.85, word smoothing 0.006"."""
        labels = self.labels or {name: name.replace("_", " ") for name in params._fields}
        return ", ".join(f"{label} {_value_text(getattr(params, name))}" for name, label in labels.items())

    def reason(self, params: Params) -> str:
        """The row of `info` that says why `params` were chosen."""
        score = self.result_text(self.result(params))
        return f"{self.params_text(params)}: held-out {score}, chosen among {len(self.tried)} tried"

    def _recorded_result(self, params: Params) -> TrialResult | None:
        values = params._asdict()
        for trial in self.session.trials:
            if trial.search == self.name and trial.params == values:
                return trial.result
        return None

    def _run_trial(self, params: Params) -> TrialResult:
        result = self.measure(params)
        self.session.trials.append(Trial(search=self.name, params=params._asdict(), result=result))
        logger.info(f"auto: {self.name}: {self.params_text(params)}: {self.result_text(result)}")
        # The session may now save a checkpoint, and raises if the run must stop.
        self.session.pause(has_advanced=True)
        return result


def _has_collapsed(result: TrialResult) -> bool:
    return result.duplicates > _MOST_DUPLICATES


def _with_value(params: Params, name: str, value: float | str) -> Params:
    return params._replace(**{name: value})


def _value_text(value: float | str) -> str:
    return value if isinstance(value, str) else f"{value:.8g}"
