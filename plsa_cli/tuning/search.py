"""The one search for settings: coordinate search over a grid for each, with every trial remembered."""

import math
from collections.abc import Callable, Sequence
from typing import Any, Generic, TypeVar

from plsa_cli.corpus.corpus import Counts
from plsa_cli.em.fit import EngineFactory
from plsa_cli.em.multinomial import word_matrix_bytes
from plsa_cli.em.session import Session, seeded
from plsa_cli.errors import counted, logger
from plsa_cli.model import (
    DEFAULT_TOPICS,
    CovisitationParams,
    EaseParams,
    FitConfig,
    Member,
    TopicParams,
    Trial,
    TrialResult,
    UpdateRule,
)
from plsa_cli.options import Settings

# Any of the named tuples of parameters in `model`.
Params = TypeVar("Params", TopicParams, CovisitationParams, EaseParams)
BETAS = tuple(round(0.5 + 0.05 * step, 2) for step in range(11))
NO_SEARCH = {"search": "none, since there is too little to hold out; usual settings are used"}
# Topics have collapsed when more than this share of them repeat another.
_COLLAPSED = 0.1


class Search(Generic[Params]):
    """Looks for the parameters that `measure` scores highest. A session tries each only once, even if resumed.

    `shown` puts a score into words. A step along a grid must gain `least_gain` of the score, or it is noise.
    """

    def __init__(
        self,
        name: str,
        session: Session,
        measure: Callable[[Params], TrialResult],
        shown: Callable[[float], str],
        least_gain: float = 0.001,
    ) -> None:
        self._name, self._session, self._shown, self._least_gain = name, session, shown, least_gain
        self._measure: Callable[[Params], TrialResult] = measure
        self.tried: dict[Params, TrialResult] = {}

    def result(self, params: Params) -> TrialResult:
        trials, named = self._session.trials, params._asdict()
        found = next((trial.result for trial in trials if trial[:2] == (self._name, named)), None)
        if found is None:
            trials.append(Trial(self._name, named, found := self._measure(params)))
            logger.info(f"auto: {self._name}: {described(params)}: {self.in_words(found)}")
            self._session.pause(has_advanced=True)
        self.tried[params] = found
        return found

    def climb(
        self, params: Params, name: str, grid: Sequence[float], least_gain: float | None = None
    ) -> Params:
        """Walk along `grid` from the present value of `name` while trials get better.

        The walk goes forward or, if the first step forward is no better, backward.
        """
        start, gain = getattr(params, name), self._least_gain if least_gain is None else least_gain
        values = sorted({*grid, start}, reverse=len(grid) > 1 and grid[0] > grid[1])
        first = best = values.index(start)

        def rank(place: int) -> tuple[float, float]:
            """Distinct topics come before any score."""
            score, _, duplicates = self.result(_with(params, name, values[place]))
            return (
                (-duplicates, 0)
                if duplicates > _COLLAPSED
                else (0, score - gain * abs(place - first) * abs(score))
            )

        for step in (1, -1):
            while 0 <= best + step < len(values) and rank(best + step) > rank(best):
                best += step
            if best != first:
                break
        return _with(params, name, values[best])

    def best_of(self, params: Params, name: str, values: Sequence[Any]) -> Params:
        """Try all `values` for `name`. The first wins a tie."""
        return max((_with(params, name, value) for value in values), key=lambda one: self.result(one).score)

    def best_beta(self, params: Params, start: float) -> Params:
        """Climb BETAS from the first, at or above `start`, at which the topics do not collapse."""
        warmer = (_with(params, "beta", beta) for beta in BETAS if beta >= start)
        sound = next(
            (one for one in warmer if self.result(one).duplicates <= _COLLAPSED), _with(params, "beta", 1.0)
        )
        return self.climb(sound, "beta", BETAS, least_gain=0)

    def in_words(self, result: TrialResult) -> str:
        return self._shown(result.score) + (" (collapsed)" if result.duplicates > _COLLAPSED else "")

    def reason(self, params: Params) -> str:
        return f"{described(params)}: held-out {self.in_words(self.result(params))}, chosen among {len(self.tried)} tried"


def described(params: Any) -> str:
    values = {
        name: value if isinstance(value, str) else f"{value:.8g}" for name, value in params._asdict().items()
    }
    return ", ".join(f"{name.replace('_', ' ')} {value}" for name, value in values.items())


def supported_topics(counts: Counts) -> int:
    """The default number of topics, or fewer where there is too little data to tell that many apart."""
    most = min(DEFAULT_TOPICS, math.sqrt(counts.rows.nnz) / 3, counts.n_documents / 2, counts.n_words / 2)
    return max(round(most), min(2, counts.n_documents, counts.n_words))


def config_of(
    params: TopicParams, iterations: int, settings: Settings, accelerated: bool = True
) -> FitConfig:
    """A fit with `params`, for `iterations` or as many as `settings` allow."""
    rule = UpdateRule(params.beta, params.document_smoothing, params.word_smoothing, accelerated)
    return FitConfig(
        params.topics, min(iterations, settings.iterations), settings.seed, rule, weighting=params.weights
    )


def fits_in_memory(params: TopicParams, n_words: int, session: Session) -> bool:
    return session.workspace.can_hold(word_matrix_bytes(n_words, config_of(params, 1, session.settings)))


def fit_others(
    session: Session, counts: Counts, configs: list[FitConfig], make_engine: EngineFactory
) -> list[Member]:
    """Fit the members after the main one, each from its own seed, and announce that the main one is next."""
    members = []
    for place, config in enumerate(configs, 1):
        logger.info(
            f"auto: fitting member {place} of {len(configs) + 1}, with {counted(config.n_topics, 'topic')}"
        )
        members.append(session.fit_member(place, counts, seeded(config, place), make_engine))
    logger.info("auto: fitting the main model")
    return members


def _with(params: Any, name: str, value: Any) -> Any:
    return params._replace(**{name: value})
