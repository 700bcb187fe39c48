"""A trained model and the settings that made it, as plain data."""

from dataclasses import dataclass, field
from typing import Any

from plsa_cli.arrays import Rows
from plsa_cli.corpus.corpus import Corpus

DEFAULT_TOPICS = 50


@dataclass(frozen=True)
class Rule:
    """The parameters of the update rule. The defaults are plain EM."""

    beta: float = 1.0
    # Weight added to each topic of each document, and to each word of each topic.
    document_smoothing: float = 0.0
    word_smoothing: float = 0.0
    # Extrapolate both matrices, and estimate p(w|z) from the p(z|d) of the same step.
    accelerated: bool = False

    @property
    def sees_likelihood(self) -> bool:
        """Whether a step divides by p(w|d) itself, so that the likelihood costs it only the logarithms."""
        return self.beta == 1 and not self.accelerated


@dataclass(frozen=True)
class Plan:
    """Everything that decides one fit, apart from the counts."""

    n_topics: int
    iterations: int
    seed: int = 0
    rule: Rule = Rule()
    tolerance: float = 0.0
    # How the corpus's weights are changed for this fit: a key of `corpus.weighting.WEIGHTINGS`.
    weighting: str = "raw"


@dataclass(frozen=True)
class Settings:
    """What the user asked `train` for. None leaves the choice to us."""

    n_topics: int | None = None
    iterations: int = 100
    seed: int = 0
    snapshots: int = 10
    tolerance: float = 0.0
    beta: float | None = None
    document_smoothing: float | None = None
    word_smoothing: float | None = None
    auto: bool = False
    ratings: bool = False

    def given_rule(self) -> dict[str, Any]:
        """The parameters of `Rule` that the user fixed."""
        names = "beta", "document_smoothing", "word_smoothing"
        return {name: value for name in names if (value := getattr(self, name)) is not None}


@dataclass(frozen=True)
class Member:
    """One fitted model. p_z_given_d is documents x topics and p_w_given_z is words x topics."""

    plan: Plan
    p_z_given_d: Rows
    p_w_given_z: Rows
    p_z: Rows
    # (iteration from 0, likelihood after it), for some iterations and always the last.
    history: list[tuple[int, float]]
    # Further arrays of another kind of model, by name.
    extras: dict[str, Rows] = field(default_factory=dict)

    @property
    def n_topics(self) -> int:
        return self.plan.n_topics


@dataclass(frozen=True)
class Model:
    """An ensemble over one corpus. Plain EM gives an ensemble of one."""

    corpus: Corpus
    members: list[Member]
    settings: Settings
    # Where the corpus was, how the run started, and the version that ran it.
    provenance: dict[str, str]
    # What `--auto` chose and why, in words for `info`.
    choices: dict[str, str] = field(default_factory=dict)
    # What queries need beside the members, such as a blend's weights: JSON values, arrays, and Sparse.
    scoring: dict[str, Any] = field(default_factory=dict)
    # The results of `--auto`'s trials, which a warm start uses again.
    findings: dict[str, Any] = field(default_factory=dict)

    @property
    def main(self) -> Member:
        """The member that snapshots, `topics`, `infer`, `export` and `report` show."""
        return self.members[0]
