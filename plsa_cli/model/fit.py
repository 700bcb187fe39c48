"""One fit of topics to counts or ratings: what decides it, how far it has got, and its result."""

import math
from typing import NamedTuple

from plsa_cli.runtime.arrays import LazyArray

DEFAULT_TOPICS = 50
# Pairs of an iteration's number, from 0, and the log-likelihood after it.
History = list[tuple[int, float]]

# A topic needs at least 2 documents and 2 words, and a corpus supports sqrt(non-zeros) / 3 topics at most.
# Both rules are heuristic.
_LEAST_PER_TOPIC = 2
_ROOT_NNZ_PER_TOPIC = 3
# The size of a --seed.
_SEED_BITS = 32


def supported_topics(nnz: int, n_documents: int, n_words: int) -> int:
    """The default number of topics, or fewer where there is too little data to tell that many apart."""
    shorter_side = min(n_documents, n_words)
    most = min(DEFAULT_TOPICS, math.sqrt(nnz) / _ROOT_NNZ_PER_TOPIC, shorter_side / _LEAST_PER_TOPIC)
    fewest = min(2, shorter_side)
    return max(round(most), fewest)


def derived_seed(seed: int, number: int) -> int:
    """The seed of one of several fits or splits. Number 0 has `seed`, and the rest lie above any --seed."""
    return seed + (number << _SEED_BITS)


class UpdateRule(NamedTuple):
    """The parameters of an EM step. The defaults are plain EM."""

    # The power that tempers the E-step.
    beta: float = 1.0
    # Weight added to each topic of each document, and to each word of each topic.
    document_smoothing: float = 0.0
    word_smoothing: float = 0.0
    # Extrapolate both matrices from their previous iterates, and estimate p(w|z) from the p(z|d) of the same
    # step.
    accelerated: bool = False
    # None is PLSA. "sized" leaves p(z) untempered, which pulls p(z|d) toward p(z) and not toward even shares.
    # "single" is the mixture of unigrams, in which a document has one topic.
    model_kind: str | None = None
    # For the mixture: the weight of one occurrence of a word.
    token: float | None = None

    @property
    def sees_likelihood(self) -> bool:
        """Whether a step divides by p(w|d) itself, so that the likelihood costs it only the logarithms."""
        return self.beta == 1 and not self.accelerated


class FitConfig(NamedTuple):
    """Everything that decides one fit, apart from the counts."""

    n_topics: int
    iterations: int
    seed: int = 0
    rule: UpdateRule = UpdateRule()
    # The fit stops early once an iteration's relative gain in likelihood is below this.
    tolerance: float = 0.0
    # A key of WEIGHTINGS: the function that is applied to the corpus's weights for this fit.
    weighting: str = "raw"


class Progress(NamedTuple):
    """`done` iterations of `end` have run."""

    done: int
    end: int
    history: History
    # Whether the history still lacks the likelihood of the last iteration, which the next one will add.
    owes_likelihood: bool = False


class RatingScales(NamedTuple):
    """What puts each user's ratings on a common scale: (rating - user's mean) / user's deviation."""

    # Of all ratings: their mean, their deviation from their users' means, the lowest and the highest.
    overall: LazyArray
    # How far above its users' means each item is rated.
    item_offsets: LazyArray
    user_means: LazyArray
    user_deviations: LazyArray


class Gaussians(NamedTuple):
    """How each topic rates each item, on the common scale. Both matrices are items x topics."""

    means: LazyArray
    variances: LazyArray
    scales: RatingScales


class State(NamedTuple):
    """All that EM needs to go on exactly. The matrices are documents x topics and words x topics."""

    p_z_given_d: LazyArray
    p_w_given_z: LazyArray
    # Only a fit to ratings has them.
    gaussians: Gaussians | None = None
    # The iterates before those, which acceleration extrapolates from.
    previous_p_z_given_d: LazyArray | None = None
    previous_p_w_given_z: LazyArray | None = None
    # What the next E-step multiplies each topic by, if not 1.
    topic_weights: LazyArray | None = None
    # Under a "sized" rule, the topics' measured shares, which go into those weights.
    topic_sizes: LazyArray | None = None


class Member(NamedTuple):
    """One fitted model of an ensemble. The matrices are documents x topics and words x topics."""

    config: FitConfig
    p_z_given_d: LazyArray
    p_w_given_z: LazyArray
    p_z: LazyArray
    history: History
    # Both as in a `State`. Folding in uses them too.
    gaussians: Gaussians | None = None
    topic_weights: LazyArray | None = None
    # For the main member of an ensemble: how well the others reproduce each topic, from 0 to 1.
    stability: LazyArray | None = None

    @property
    def n_topics(self) -> int:
        return self.config.n_topics

    def state(self) -> State:
        return State(self.p_z_given_d, self.p_w_given_z, self.gaussians, topic_weights=self.topic_weights)
