"""What the kinds of `--auto` share: remembered trials of settings, and fitting an ensemble."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from typing import Any, Generic, TypeVar

from plsa_cli.corpus.corpus import Counts
from plsa_cli.em.auto import Trial, climb
from plsa_cli.em.fit import fit
from plsa_cli.errors import counted, notes
from plsa_cli.model import Member, Plan
from plsa_cli.training.run import MAIN, EngineMaker, Run

Setting = TypeVar("Setting")
# A step along a ladder must gain this share of the score, or it is taken for noise.
_LEAST_GAIN = 0.001


class Trials(Generic[Setting]):
    """`attempt` tries each setting once in a run, however often the run is interrupted."""

    def __init__(self, run: Run, subject: str, metric: str, measure: Callable[[Setting], Trial]) -> None:
        self._run, self._subject, self._metric, self._measure = run, subject, metric, measure
        self._tried: set[str] = set()

    def attempt(self, setting: Setting) -> Trial:
        key = f"{self._subject}: {described(setting)}"

        def find() -> dict[str, Any]:
            trial = self._measure(setting)
            notes.info(f"auto: {key}: {self._result(trial)}")
            return asdict(trial)

        self._tried.add(key)
        return Trial(**self._run.remember(key, find))

    def climbed(self, setting: Setting, name: str, ladder: Sequence[Any]) -> Setting:
        """`setting` with the best value of `name` that is reached along `ladder`, forward first."""
        start = getattr(setting, name)
        rungs = sorted({*ladder, start}, reverse=len(ladder) > 1 and ladder[0] > ladder[1])

        def handicapped(value: Any) -> Trial:
            trial, steps = (
                self.attempt(_with(setting, name, value)),
                abs(rungs.index(value) - rungs.index(start)),
            )
            return replace(trial, score=trial.score - _LEAST_GAIN * steps * abs(trial.score))

        best = climb(rungs, start, handicapped)
        return _with(setting, name, best)

    def best_of(self, setting: Setting, name: str, values: Sequence[Any]) -> Setting:
        """`setting` with the best of all `values` of `name`; the first, on a tie."""
        return max((_with(setting, name, value) for value in values), key=lambda one: self.attempt(one).score)

    def reason(self, setting: Setting) -> str:
        result = self._result(self.attempt(setting))
        return f"{described(setting)}: held-out {result}, chosen among {len(self._tried)} tried"

    def _result(self, trial: Trial) -> str:
        return f"{self._metric} {abs(trial.score):.4f}" + (" (collapsed)" if trial.collapsed else "")


def described(setting: Any) -> str:
    return ", ".join(f"{name.replace('_', ' ')} {value}" for name, value in asdict(setting).items())


def trial_members(
    run: Run, counts: Counts, plan: Plan, n_members: int, make_engine: EngineMaker
) -> list[Member]:
    """Fits of `plan` from different seeds, which no checkpoint keeps."""
    members = []
    for place in range(n_members):
        own = seeded(plan, place)
        engine = make_engine(counts, own, run.workspace, None)
        for _ in fit(engine, own):
            run.pause()
        members.append(engine.member([]))
    return members


def fitted_ensemble(
    run: Run, counts: Counts, main: Plan, others: list[Plan], make_engine: EngineMaker
) -> list[Member]:
    """The main member first, though it is fitted last."""
    members = fitted_others(run, counts, others, make_engine)
    return [fitted_main(run, counts, main, make_engine), *members]


def fitted_others(run: Run, counts: Counts, plans: list[Plan], make_engine: EngineMaker) -> list[Member]:
    members = []
    for place, plan in enumerate(plans, 1):
        notes.info(
            f"auto: fitting member {place} of {len(plans) + 1}, with {counted(plan.n_topics, 'topic')}"
        )
        members.append(run.fit_member(place, counts, seeded(plan, place), make_engine))
    return members


def fitted_main(run: Run, counts: Counts, plan: Plan, make_engine: EngineMaker) -> Member:
    notes.info(f"auto: fitting the main model, with {counted(plan.n_topics, 'topic')}")
    return run.fit_member(MAIN, counts, plan, make_engine)


def seeded(plan: Plan, place: int) -> Plan:
    return replace(plan, seed=plan.seed + (place << 32))


def _with(setting: Any, name: str, value: Any) -> Any:
    return replace(setting, **{name: value})
