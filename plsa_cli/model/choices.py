"""What `auto` tried, and what it chose. A warm start uses both again.

`auto` chooses the parameters of an ensemble of fits, its members, by trials on held-out data. A warm start is
a later training that begins from the stored model.
"""

from typing import NamedTuple

from plsa_cli.model.scoring import CovisitationParams, EaseParams, RerankerParams, TimeDecay


class TopicParams(NamedTuple):
    """What `auto` chooses for one member of an ensemble."""

    topics: int
    # The function that is applied to the counts first: a key of WEIGHTINGS, such as "raw", "log" or "root".
    weights: str = "raw"
    # The power that tempers the E-step, and the weight added to each cell of p(z|d) and of p(w|z).
    beta: float = 1.0
    document_smoothing: float = 0.0
    word_smoothing: float = 0.0


class TrialResult(NamedTuple):
    # On held-out data. Higher is better.
    score: float
    # The iterations that it took to reach that score.
    iterations: int = 0
    # The share of its topics that repeat another.
    duplicates: float = 0.0


class Trial(NamedTuple):
    # The name of the search that it belongs to, such as "text".
    search: str
    params: dict[str, float | str]
    result: TrialResult


class Basis(NamedTuple):
    """What the choices were made for, so that a warm start can tell when they no longer hold."""

    # The corpus's non-zeros, or 0 if they were not recorded.
    nnz: int
    # The number of topics that a corpus of its size has enough data for.
    supported: int
    # The cap on each trial's iterations.
    iterations: int
    # The memory that the full model needs, if less forced a smaller one.
    wanted_memory: int | None = None


class Choices(NamedTuple):
    # For the main member, and for each of the others.
    main: TopicParams
    others: list[TopicParams]
    # The most iterations that a member runs. --iterations may lower it.
    iterations: int
    # What was chosen and why, in words for `info`.
    reasons: dict[str, str]
    basis: Basis | None = None

    # For text, the main member's model: None is PLSA, "sized" leaves p(z) untempered, and "single" gives a
    # document one topic.
    model_kind: str | None = None

    # For a log of events: the parameters of two item-to-item tables, and of the blend of all scorers.
    covisitation: CovisitationParams | None = None
    ease: EaseParams | None = None
    reranker: RerankerParams | None = None
    # A member's weight in the ensemble is its number of topics, up to this many.
    usual_topics: int | None = None
    # If the log has times: how fast its events lose weight.
    time_decay: TimeDecay | None = None

    # For ratings: the weight of each term of a prediction, by its name.
    rating_terms: dict[str, float] | None = None
