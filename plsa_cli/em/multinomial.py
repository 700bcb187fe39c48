"""Fitting PLSA to counts.

Plain EM maximises the likelihood, which is the sum of n(d, w) log p(w|d), where p(w|d) is the sum over z of
p(z|d) p(w|z). Smoothing adds a Dirichlet prior to that, and a beta below 1 tempers the E-step. Two features
also give each topic a weight in the E-step: seed words (`seeds.py`) and the feedback of topic sizes
(`sizes.py`). Those two are heuristics. With either, a fit maximises no stated objective.

A topic's size is its share of the corpus if each document had only one topic, which is measured after a few
of the iterations. The feedback weights a topic up by its size and by its total, which is its expected count
in the last step, so that tempering does not even the topics out.

n(d, w) is also called a weight, since it need not be whole. The word sums are each word's expected counts in
each topic. An accelerated rule extrapolates each matrix from its previous iterate, which is thus kept too.
The matrices are padded: zeros fill each row up to whole SIMD vectors. A `hot` one is read at random.
"""

import numpy as np

from plsa_cli.corpus.counts import Counts
from plsa_cli.em.fit import topic_shares
from plsa_cli.em.matrices import padded
from plsa_cli.em.runner import LocalRunner, Matrices, RunnerFactory
from plsa_cli.em.seeds import Seeds
from plsa_cli.em.sizes import MEASURED_ITERATIONS, SizeFeedback
from plsa_cli.em.start import InitialState, carried_documents, carried_words, random_documents, random_words
from plsa_cli.em.step import Step, momentum_at
from plsa_cli.errors import UsageError, counted
from plsa_cli.model.fit import FitConfig, History, Member, State
from plsa_cli.native.target import width_for
from plsa_cli.runtime.arrays import Array
from plsa_cli.runtime.workspace import Workspace

# Steps on p(z|d) alone when starting from a fit to another corpus, so that new documents do not blur topics.
_SETTLING_STEPS = 3
# More topics than documents are taken for a slip of the keyboard, but only above this number.
_ALWAYS_ALLOWED_TOPICS = 1000
# An allowance for the kernels' scratch, in rows of a word matrix.
_SCRATCH_ROWS = 64
# It keeps an empty topic's total from being a divisor, and its inverse fits in a float32.
_TINY_TOTAL = 1e-37


class MultinomialEngine:
    """The update rule of PLSA, as an `Engine`. A `Runner` holds the matrices, and does each step's work.

    `initial` is an earlier fit to start from. Its ids give the row there of each present document and word,
    or -1 for a new one. They are None if the corpus is the same, and the fit then goes on exactly.
    """

    def __init__(
        self,
        counts: Counts,
        config: FitConfig,
        workspace: Workspace,
        initial: InitialState | None = None,
        runner: RunnerFactory = LocalRunner,
        seeds: Seeds | None = None,
    ) -> None:
        require_word_matrices(counts.n_words, config, workspace)
        self._config = config
        self._seeds = seeds
        self._n_words = counts.n_words
        self._lengths = counts.rows.row_sums()
        # The word sums count the longest document's weight as 1, so that they stay within float32's range.
        self._unit = float(self._lengths.max())
        start = _starting_matrices(counts, config, workspace, initial, seeds)
        self._runner = runner(counts, start, config.n_topics, self._unit, workspace)

        earlier = initial.state if initial else None
        # What the next E-step multiplies each topic by. None is 1.
        self._topic_weights: Array | None = None
        self._size_feedback: SizeFeedback | None = None
        # The `model_kind` "sized" asks for the feedback of topic sizes. For plain PLSA it is None.
        if seeds or config.rule.model_kind:
            self._topic_weights = _starting_weights(earlier, config.n_topics)
        if config.rule.model_kind:
            self._start_size_feedback(earlier, counts.rows.nnz)
        if initial and initial.document_ids is not None:
            self._settle_documents()

    def step(self, iteration: int, measure: bool = False) -> float | None:
        """Run one iteration. With `measure`, return the likelihood from before it."""
        rule = self._config.rule
        # With no tempering, extrapolation or topic weights, a step finds p(w|d) and so the likelihood too.
        step_measures = measure and rule.sees_likelihood and self._topic_weights is None
        separate_likelihood = self.likelihood() if measure and not step_measures else None
        step = Step(rule, momentum=momentum_at(iteration), weights=self._topic_weights, measure=step_measures)
        topic_totals, step_likelihood = self._runner.step(step)

        seed_weights = self._guide_by_seeds(self._seeds, topic_totals) if self._seeds else None
        self._renew_words(topic_totals)
        self._topic_weights = seed_weights
        if self._size_feedback:
            if iteration in MEASURED_ITERATIONS:
                self._size_feedback.measure(self._runner)
            size_weights = self._size_feedback.weights(topic_totals)
            self._topic_weights = size_weights if seed_weights is None else seed_weights * size_weights
        return step_likelihood if step_measures else separate_likelihood

    def likelihood(self) -> float:
        """The sum of weight x log10 p(w|d)."""
        return self._runner.likelihood()

    def padded_matrices(self) -> tuple[Array, Array]:
        """p(z|d) and p(w|z), as the kernels take them."""
        matrices = self._runner.matrices()
        return matrices.documents[0], matrices.words[0]

    def state(self) -> State:
        n_topics = self._config.n_topics
        matrices = self._runner.matrices()
        documents = [matrix[:, :n_topics] for matrix in matrices.documents]
        words = [matrix[:, :n_topics] for matrix in matrices.words]
        is_accelerated = self._config.rule.accelerated
        return State(
            p_z_given_d=documents[0],
            p_w_given_z=words[0],
            previous_p_z_given_d=documents[1] if is_accelerated else None,
            previous_p_w_given_z=words[1] if is_accelerated else None,
            topic_weights=self._topic_weights,
            topic_sizes=self._size_feedback.sizes if self._size_feedback else None,
        )

    def member(self, history: History) -> Member:
        """The model as it now is, as one member of an ensemble of fits."""
        state = self.state()
        return Member(
            config=self._config,
            p_z_given_d=state.p_z_given_d,
            p_w_given_z=state.p_w_given_z,
            p_z=topic_shares(state.p_z_given_d[:], self._lengths),
            history=history,
            topic_weights=self._topic_weights,
        )

    def _start_size_feedback(self, earlier: State | None, nnz: int) -> None:
        """Begin with equal sizes, with those of an `earlier` state, or by measuring that state's topics."""
        if earlier is None:
            self._size_feedback = SizeFeedback(np.ones(self._config.n_topics), self._config, nnz)
        elif earlier.topic_sizes is not None:
            self._size_feedback = SizeFeedback(earlier.topic_sizes[:], self._config, nnz)
        else:
            mean_p_z_given_d = earlier.p_z_given_d[:].mean(axis=0, dtype=float)
            self._size_feedback = SizeFeedback(mean_p_z_given_d, self._config, nnz)
            self._size_feedback.measure(self._runner)
            # No step has given the model's own totals yet, so the measured sizes stand in for them.
            self._topic_weights = self._size_feedback.weights(self._size_feedback.sizes)

    def _settle_documents(self) -> None:
        """Fit p(z|d) alone to the p(w|z) that was carried over from another corpus, without tempering."""
        untempered = self._config.rule._replace(beta=1)
        for _ in range(_SETTLING_STEPS):
            self._runner.step(Step(untempered, sums_words=False))

    def _guide_by_seeds(self, seeds: Seeds, topic_totals: Array) -> Array:
        """Add the seeds' prior to their word sums and to `topic_totals`, and return the topics' weights.

        Only the seeds' own rows of the sums are fetched, since the sums may be on a cluster.
        """
        words, seed_rows = np.unique(seeds.words, return_inverse=True)
        sums = self._runner.sums_of(words)
        weights = seeds.guide(sums, topic_totals, seed_rows=seed_rows)
        self._runner.put_sums(words, sums)
        return weights

    def _renew_words(self, topic_totals: Array) -> None:
        """The M-step: p(w|z) = (word sums + smoothing) / (the topic's total + n_words * smoothing)."""
        smoothing = self._config.rule.word_smoothing / self._unit
        factors = 1 / np.maximum(topic_totals + smoothing * self._n_words, _TINY_TOTAL)
        self._runner.renew_words(factors, smoothing * factors)


def check_topic_count(n_topics: int, n_documents: int) -> None:
    """Refuse a number of topics that can only be a slip of the keyboard."""
    most = max(_ALWAYS_ALLOWED_TOPICS, n_documents)
    if n_topics > most:
        problem = f"{n_topics:,} topics are too many for {counted(n_documents, 'document')}"
        raise UsageError(f"{problem}; ask for {most:,} at most")


def word_matrix_bytes(n_words: int, config: FitConfig) -> int:
    """The bytes of the word matrices. They are read at random, so unlike the rest they cannot go to disk."""
    # p(w|z) and the word sums, and under acceleration the previous p(w|z).
    n_matrices = 3 if config.rule.accelerated else 2
    row_bytes = width_for(config.n_topics) * np.dtype(np.float32).itemsize
    return (n_matrices * n_words + _SCRATCH_ROWS) * row_bytes


def require_word_matrices(n_words: int, config: FitConfig, workspace: Workspace) -> None:
    """Refuse a fit whose word matrices do not fit in the memory budget."""
    what = f"{counted(n_words, 'word')} in {counted(config.n_topics, 'topic')}"
    remedy = "ask for fewer topics, keep fewer words with --max-words"
    workspace.require(word_matrix_bytes(n_words, config), what, remedy)


def _starting_weights(earlier: State | None, n_topics: int) -> Array:
    if earlier is None or earlier.topic_weights is None:
        return np.ones(n_topics)
    return earlier.topic_weights[:]


def _starting_matrices(
    counts: Counts, config: FitConfig, workspace: Workspace, initial: InitialState | None, seeds: Seeds | None
) -> Matrices:
    """Random matrices, those of a fit that goes on, or those of another corpus carried over to `counts`."""
    # The state that the fit goes on from exactly, if any.
    resumed: State | None = None
    if initial is None:
        words = random_words(counts.n_words, config.n_topics, config.seed, workspace)
        documents = random_documents(counts.n_documents, config.n_topics, config.seed, workspace)
        if seeds:
            # In place: the documents that have a topic's seeds start in that topic.
            seeds.assign(counts.rows, documents)
    elif initial.document_ids is None or initial.word_ids is None:
        resumed = initial.state
        words = padded(resumed.p_w_given_z, workspace, hot=True)
        documents = padded(resumed.p_z_given_d, workspace)
    else:
        words = carried_words(initial.state.p_w_given_z, initial.word_ids, counts, config.seed, workspace)
        documents = carried_documents(initial.state.p_z_given_d, initial.document_ids, workspace)

    if not config.rule.accelerated:
        return Matrices(documents=[documents], words=[words])
    if resumed and resumed.previous_p_z_given_d is not None and resumed.previous_p_w_given_z is not None:
        previous_documents = padded(resumed.previous_p_z_given_d, workspace)
        previous_words = padded(resumed.previous_p_w_given_z, workspace, hot=True)
    else:
        previous_documents = workspace.copy(documents)
        previous_words = workspace.copy(words, hot=True)
    return Matrices(documents=[documents, previous_documents], words=[words, previous_words])
