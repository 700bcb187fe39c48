"""A trained model and an unfinished run, as plain typed data. `store.schema` says how they are stored."""

import math
import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from plsa_cli.corpus.corpus import Corpus
from plsa_cli.corpus.csr import CSR
from plsa_cli.corpus.dating import DAY
from plsa_cli.corpus.sketch import Sketch
from plsa_cli.corpus.strings import Strings
from plsa_cli.options import ReadOptions, Settings
from plsa_cli.runtime.arrays import LazyArray
from plsa_cli.runtime.ledger import Readers

DEFAULT_TOPICS = 50
# Pairs of an iteration's number, from 0, and the log-likelihood after it.
History = list[tuple[int, float]]


def supported_topics(nnz: int, n_documents: int, n_words: int) -> int:
    """The default number of topics, or fewer where there is too little data to tell that many apart."""
    most = min(DEFAULT_TOPICS, math.sqrt(nnz) / 3, n_documents / 2, n_words / 2)
    return max(round(most), min(2, n_documents, n_words))


class UpdateRule(NamedTuple):
    """The parameters of an EM step. The defaults are plain EM."""

    beta: float = 1.0
    # Weight added to each topic of each document, and to each word of each topic.
    document_smoothing: float = 0.0
    word_smoothing: float = 0.0
    # Extrapolate both matrices, and estimate p(w|z) from the p(z|d) of the same step.
    accelerated: bool = False
    # "sized" leaves p(z) untempered, which pulls a document toward the corpus's mix and not an even one.
    # "single" is the mixture of unigrams, which needs only `word_smoothing` and the weight of a `token`.
    mixes: str | None = None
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
    tolerance: float = 0.0
    # A key of WEIGHTINGS: the function that is applied to the corpus's weights for this fit.
    weighting: str = "raw"


class RatingScales(NamedTuple):
    """What puts each user's ratings on a common scale: (rating - user's mean) / user's deviation."""

    # Of all ratings: their mean, their deviation from their users' means, the lowest and the highest.
    overall: LazyArray
    item_offsets: LazyArray
    user_means: LazyArray
    user_deviations: LazyArray


class Gaussians(NamedTuple):
    """The part of a model of ratings that a model of counts lacks. Both matrices are items x topics."""

    means: LazyArray
    variances: LazyArray
    scales: RatingScales


class State(NamedTuple):
    """All that EM needs to go on exactly. The matrices are documents x topics and words x topics."""

    p_z_given_d: LazyArray
    p_w_given_z: LazyArray
    gaussians: Gaussians | None = None
    # The iterates before those, which acceleration extrapolates from.
    previous_p_z_given_d: LazyArray | None = None
    previous_p_w_given_z: LazyArray | None = None
    # What the next E-step multiplies each topic by, if not 1.
    topic_weights: LazyArray | None = None
    # Under a "sized" rule, the measured sizes that go into those weights.
    topic_sizes: LazyArray | None = None


class Member(NamedTuple):
    """One fitted model of an ensemble. The matrices are documents x topics and words x topics."""

    config: FitConfig
    p_z_given_d: LazyArray
    p_w_given_z: LazyArray
    p_z: LazyArray
    history: History
    gaussians: Gaussians | None = None
    # As in a State. Folding in uses them too.
    topic_weights: LazyArray | None = None
    # For the main member of an ensemble: how well the others reproduce each topic, from 0 to 1.
    stability: LazyArray | None = None

    @property
    def n_topics(self) -> int:
        return self.config.n_topics

    def state(self) -> State:
        return State(self.p_z_given_d, self.p_w_given_z, self.gaussians, topic_weights=self.topic_weights)


class TopicParams(NamedTuple):
    """What `auto` chooses for one member of an ensemble."""

    topics: int
    weights: str = "raw"
    beta: float = 1.0
    document_smoothing: float = 0.0
    word_smoothing: float = 0.0


class CovisitationParams(NamedTuple):
    """table[i, j] = sum(degree(u)^-user_power) / degree(i)^source_power / degree(j)^target_power.

    The sum is over the users who took both: at some time within `window` seconds, if that is not 0.
    """

    user_power: float = 0.5
    source_power: float = 0.6
    target_power: float = 0.3
    window: float = 30 * DAY


class EaseParams(NamedTuple):
    """An item's ridge penalty is `penalty` + `degree_penalty` x its degree."""

    penalty: float = 100.0
    degree_penalty: float = 2.5


class RerankerParams(NamedTuple):
    """The scorers that are blended and, if they were learned, each feature's weight by its name."""

    scorers: list[str]
    weights: dict[str, float] | None = None
    # The means that the two features of a user are centred on.
    mean_activity: float = 0.0
    mean_mainstream: float = 0.0
    # For the items that a user already has, where the log's times show what is taken again.
    repeat_weights: dict[str, float] | None = None


class Fading(NamedTuple):
    """How a log's times are used, all in seconds. 0 means that they are not."""

    # Of a user's interest in an item, and of an item's popularity.
    half_life: float = 0.0
    popular_half_life: float = 0.0
    # The length of the log's last period, which the blend learned to predict.
    horizon: float = 0.0


class Interest(NamedTuple):
    """What a log's times, and the weights that the user gave, add to its pairs."""

    fading: Fading
    # The log's last moment, if it has times.
    now: float | None
    # For each item: the weights of its users added up, and the share of all users that it has lately had.
    degrees: LazyArray
    popularity: LazyArray
    # For each non-zero of the counts, the share of its weight that time has left.
    fades: LazyArray | None = None
    # Items x `recommend.interest.TRENDS`.
    trends: LazyArray | None = None


class Basis(NamedTuple):
    """What `auto`'s choices were made for, so that a warm start can tell when they no longer hold."""

    # The corpus's non-zeros (0 if not recorded), and its `supported_topics`.
    nnz: int
    supported: int
    # The cap on each trial's iterations.
    iterations: int
    # The memory that the full model needs, if less forced a smaller one.
    wanted_memory: int | None = None


class Choices(NamedTuple):
    """The result of `auto`'s search, which a warm start uses again."""

    main: TopicParams
    others: list[TopicParams]
    # At most; `Settings.iterations` may lower it.
    iterations: int
    # What was chosen and why, in words for `info`.
    reasons: dict[str, str]
    # For a log.
    covisitation: CovisitationParams | None = None
    ease: EaseParams | None = None
    reranker: RerankerParams | None = None
    # A member's weight in the ensemble is its number of topics, up to this many.
    usual_topics: int | None = None
    # For ratings: the weight of each term of a prediction, by its name.
    rating_terms: dict[str, float] | None = None
    # For text: the main member's `UpdateRule.mixes`.
    mixes: str | None = None
    basis: Basis | None = None
    # For a log with times.
    fading: Fading | None = None


class TrialResult(NamedTuple):
    """A trial's score (higher is better), the iterations it took, and its share of duplicate topics."""

    score: float
    iterations: int = 0
    duplicates: float = 0.0


class Trial(NamedTuple):
    search: str
    params: dict[str, float | str]
    result: TrialResult


class Scoring(NamedTuple):
    """What `recommend` and `predict` use beside the members. Each table is items x items."""

    member_weights: list[int] | None = None
    reranker: RerankerParams | None = None
    covisitation: CSR | None = None
    ease: CSR | None = None
    rating_terms: dict[str, float] | None = None
    corated: CSR | None = None
    agreeing: CSR | None = None
    # Co-visitation within one visit.
    together: CSR | None = None
    interest: Interest | None = None
    # For a large catalogue: all members' topics x the items, with each topic's likeliest.
    topic_items: CSR | None = None


class Provenance(NamedTuple):
    # The corpus's path as it was typed, or None for data in memory.
    corpus: str | None
    is_warm: bool
    version: str
    # The working directory that relative paths start from, or None if it is not known. The second is the
    # way there from the model folder, which finds it again when the two have been moved together.
    directory: str | None = None
    directory_from_model: str | None = None
    # The further paths of a corpus that was given as several.
    more: list[str] | None = None
    # The same for two models only if their topics are: one is a warm start from the other.
    lineage: str | None = None

    @property
    def paths(self) -> list[str]:
        """All the corpus's paths, as they must be spelled in the present working directory."""
        return [self.located(path) for path in [self.corpus, *(self.more or [])] if path is not None]

    def recorded(self, path: str) -> str:
        """The inverse of `located`."""
        if path == "-" or os.path.isabs(path) or self.directory in (None, os.getcwd()):
            return path
        return os.path.relpath(path, self.directory)

    def located(self, path: str) -> str:
        """A `path` that was typed for this model, as it must be spelled in the present working directory."""
        if path == "-" or os.path.isabs(path) or self.directory in (None, os.getcwd()):
            return path
        return os.path.relpath(os.path.join(self.directory or "", path))


class Recipe(NamedTuple):
    """How a model was made: all that training it again needs."""

    settings: Settings
    reading: ReadOptions
    provenance: Provenance

    def sources(self) -> list[tuple[str, str]]:
        """The files that training it again would read, each after what it is."""
        others = ("catalogue", self.reading.item_labels), ("vocabulary", self.reading.found_vocab)
        corpus = [("corpus", path) for path in self.provenance.paths]
        return corpus + [(role, self.provenance.located(path)) for role, path in others if path]


class Naming(NamedTuple):
    """The names of a model's topics, as the text of their file, which lies beside the stored model."""

    text: str | None = None
    # The folder that the names were last read from or saved to, and the text that it had then.
    folder: Path | None = None
    text_in_folder: str | None = None


class Model(NamedTuple):
    """An ensemble over one corpus. Plain EM gives an ensemble of one."""

    corpus: Corpus
    members: list[Member]
    settings: Settings
    provenance: Provenance
    scoring: Scoring = Scoring()
    choices: Choices | None = None
    trials: Sequence[Trial] = ()
    # Who may read the files that it was made from. The store's permissions record that.
    readers: Readers = Readers()
    naming: Naming = Naming()

    @property
    def recipe(self) -> Recipe:
        return Recipe(self.settings, self.corpus.reading, self.provenance)

    @property
    def main(self) -> Member:
        """The member that snapshots, `topics`, `infer`, `export` and `report` show."""
        return self.members[0]


class Progress(NamedTuple):
    """`done` iterations of `end` have run."""

    done: int
    end: int
    history: History
    # Whether the history still lacks the likelihood of the last iteration, which the next one will add.
    owes_likelihood: bool = False


class Axes(NamedTuple):
    """The documents and words of a fit, by which it can be carried over to another corpus."""

    # Equal only for the same counts and the same version of plsa.
    fingerprint: str
    documents: Strings
    words: Strings
    stems: Strings | None
    # A hash of each document's words, by which it is found again under another name.
    contents: LazyArray | None = None


class SavedFit(NamedTuple):
    """A member's fit as far as it got. A finished one has its `member`."""

    config: FitConfig
    progress: Progress
    state: State
    axes: Axes | None
    member: Member | None = None


class Checkpoint(NamedTuple):
    """An unfinished run. Only a run with the same first three fields can resume it."""

    settings: Settings
    reading: ReadOptions
    is_warm: bool
    fingerprint: str
    trials: list[Trial]
    choices: Choices | None
    # By the member's place in the ensemble. The main one is 0.
    fits: dict[int, SavedFit]
    # The checksum of each snapshot that is staged, by its name.
    snapshots: dict[str, str]
    sketch: Sketch | None = None
