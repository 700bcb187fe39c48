"""The one search for settings: coordinate search over a grid for each, with every trial remembered."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, NamedTuple, TypeVar

from plsa_cli import model
from plsa_cli.corpus.corpus import Counts
from plsa_cli.em.fit import EngineFactory
from plsa_cli.em.multinomial import word_matrix_bytes
from plsa_cli.em.session import Session, seeded
from plsa_cli.errors import counted, logger
from plsa_cli.model import FitConfig, Member, TopicParams, Trial, TrialResult, UpdateRule
from plsa_cli.options import Settings

Params = TypeVar("Params", bound=NamedTuple)
BETAS = tuple(round(0.5 + 0.05 * step, 2) for step in range(11))
NO_SEARCH = {"search": "none, since there is too little to hold out; usual settings are used"}
# Topics have collapsed when more than this share of them repeat another.
_COLLAPSED = 0.1


@dataclass
class Search(Generic[Params]):
    """Looks for the parameters that `measure` scores highest. No trial runs twice, even after a resume."""

    name: str
    session: Session
    measure: Callable[[Params], TrialResult]
    format_score: Callable[[float], str]
    # A step along a grid must gain this share of the score, or it is taken for noise.
    least_gain: float = 0.001
    # The parameters that messages mention, and what they call each. By default, all by their own names.
    labels: Mapping[str, str] | None = None
    tried: dict[Params, TrialResult] = field(default_factory=dict)

    def result(self, params: Params) -> TrialResult:
        """Run the trial of `params`, unless the session has its result."""
        trials, named = self.session.trials, params._asdict()
        found = next((trial.result for trial in trials if trial[:2] == (self.name, named)), None)
        if found is None:
            trials.append(Trial(self.name, named, found := self.measure(params)))
            logger.info(f"auto: {self.name}: {self.described(params)}: {self.in_words(found)}")
            self.session.pause(has_advanced=True)
        self.tried[params] = found
        return found

    def climb(self, params: Params, name: str, grid: Sequence[float], gain: float | None = None) -> Params:
        """Move the parameter `name` along `grid` while each step gains `gain`, by default `least_gain`.

        It moves in the grid's order or, if the first step that way is no better, against it.
        """
        start, gain = getattr(params, name), self.least_gain if gain is None else gain
        values = sorted({*grid, start}, reverse=len(grid) > 1 and grid[0] > grid[1])
        first = best = values.index(start)

        def rank(place: int) -> tuple[float, float]:
            """Distinct topics come before any score."""
            score, _, duplicates = self.result(_with(params, name, values[place]))
            discounted = score - gain * abs(place - first) * abs(score)
            return (-duplicates, 0) if duplicates > _COLLAPSED else (0, discounted)

        for step in (1, -1):
            while 0 <= best + step < len(values) and rank(best + step) > rank(best):
                best += step
            if best != first:
                break
        return _with(params, name, values[best])

    def climb_each(self, params: Params, grids: Mapping[str, Sequence[float]]) -> Params:
        """Climb each parameter's grid in turn, except those that the user fixed."""
        for name, grid in grids.items():
            params = params if name in self.session.settings.given_rule() else self.climb(params, name, grid)
        return params

    def best_of(self, params: Params, name: str, values: Sequence[Any]) -> Params:
        """Try all `values` for the parameter `name`. The first stands unless another gains `least_gain`."""
        first, *others = (_with(params, name, value) for value in values)
        bar = (score := self.result(first).score) + self.least_gain * abs(score)
        return max([first, *others], key=lambda one: bar if one is first else self.result(one).score)

    def best_beta(self: "Search[TopicParams]", params: TopicParams) -> TopicParams:
        """Raise beta until the topics do not collapse, and climb BETAS from there."""
        higher = [params._replace(beta=beta) for beta in BETAS if beta >= params.beta]
        sound = next((one for one in higher if self.result(one).duplicates <= _COLLAPSED), higher[-1])
        return self.climb(sound, "beta", BETAS, gain=0)

    def in_words(self, result: TrialResult) -> str:
        return self.format_score(result.score) + (" (collapsed)" if result.duplicates > _COLLAPSED else "")

    def described(self, params: Params) -> str:
        labels = self.labels or {name: name.replace("_", " ") for name in params._fields}
        values = {label: getattr(params, name) for name, label in labels.items()}
        return ", ".join(f"{label} {x:{'' if isinstance(x, str) else '.8g'}}" for label, x in values.items())

    def reason(self, params: Params) -> str:
        """The row of `info` for the chosen `params`."""
        score = self.in_words(self.result(params))
        return f"{self.described(params)}: held-out {score}, chosen among {len(self.tried)} tried"


def supported_topics(counts: Counts) -> int:
    return model.supported_topics(counts.rows.nnz, counts.n_documents, counts.n_words)


def config_of(params: TopicParams, n: int, settings: Settings, accelerated: bool = True) -> FitConfig:
    """A fit with `params` for `n` iterations, or as many as `settings` allow. Trials ignore its tolerance."""
    rule = UpdateRule(params.beta, params.document_smoothing, params.word_smoothing, accelerated)
    iterations = min(n, settings.iterations)
    return FitConfig(params.topics, iterations, settings.seed, rule, settings.tolerance, params.weights)


def can_hold(params: TopicParams, n_words: int, session: Session) -> bool:
    """Whether the words x topics matrices for `params` are within the budget. If not, that is noted."""
    return session.workspace.allows(member_bytes(params, n_words), "the ensemble lacks its largest members")


def member_bytes(params: TopicParams, n_words: int) -> int:
    return word_matrix_bytes(n_words, config_of(params, 1, Settings()))


def fit_others(session: Session, counts: Counts, fits: list[FitConfig], make: EngineFactory) -> list[Member]:
    """Fit all members but the main one, each from its own seed, and announce that the main one is next."""
    members = []
    for i, config in enumerate(fits, 1):
        logger.info(f"auto: fitting member {i} of {len(fits) + 1}, with {counted(config.n_topics, 'topic')}")
        members.append(session.fit_member(i, counts, seeded(config, i), make))
    logger.info("auto: fitting the main model")
    return members


def _with(params: Any, name: str, value: Any) -> Any:
    return params._replace(**{name: value})
