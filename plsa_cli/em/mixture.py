"""The mixture of unigrams: PLSA in which a document has one topic, and p(z|d) is the chance of each.

A few words cannot tell a mix of topics, and fitting one lets every word go its own way. This model keeps a
short text's words together. Its E-step leaves the document's own counts out, which stops it overfitting.

A weight is an entry of the documents x words matrix, and a token is one occurrence of a word. Unlike in PLSA,
the posterior depends on how many tokens a weight stands for, so `token` gives the weight of one.

`seeds` are words that the user has given for the first topics. They add a prior, and give each topic a factor
in the E-step, its topic weight. A padded matrix has zeros that fill each row up to whole SIMD vectors.
"""

import math

import numpy as np

from plsa_cli.corpus.balance import Balanced
from plsa_cli.corpus.counts import Counts
from plsa_cli.corpus.csr import CSR
from plsa_cli.em.fit import topic_shares
from plsa_cli.em.matrices import padded
from plsa_cli.em.seeds import Seeds
from plsa_cli.em.start import InitialState, carried_words, random_documents
from plsa_cli.em.step import ShardSteps, postings_of
from plsa_cli.model.fit import FitConfig, History, Member, State
from plsa_cli.native.calls.matrices import FLOOR, topic_row
from plsa_cli.native.calls.mixture import MixtureTopics, adding_word_sums, topic_posteriors
from plsa_cli.native.calls.row_blocks import RowBlocks
from plsa_cli.native.loader import run_passes
from plsa_cli.runtime.arrays import Array, LazyArray, blocks
from plsa_cli.runtime.workspace import Workspace

# A document counts as this many tokens at most. More would make it no surer of its topic, and might overflow.
_MOST_TOKENS = 1e4
# Counts are kept in units of at least this share of the longest document, so that float32 can hold them.
_LEAST_UNIT_SHARE = 1e-12
# The range of a weight and of its inverse that a float32 can hold.
_SMALLEST_UNIT = 1e-37
_MOST_TOKENS_PER_WEIGHT = 1e38
# It keeps an empty document's length from being a divisor.
_TINY_LENGTH = 1e-300
# The prior is never 0, for a word that has no count or for a smoothing of 0, since its logarithm is taken.
_LEAST_PRIOR_SHAPE = 1e-3
_LEAST_SMOOTHING = 1e-6


class Mixture:
    """The steps of the mixture on one corpus, for a padded p(z|d) of any number of topics.

    Expected counts are in multiples of `unit`, which is the weight of a token unless that is extreme.
    So is `smoothing`: word w has the Dirichlet prior smoothing * prior_shape[w], whose mean is `smoothing`.
    `data` has the counts, with row d scaled down by data.factors[d] so that no document outweighs the rest.
    """

    def __init__(self, data: Balanced, token: float, workspace: Workspace, seeds: Seeds | None) -> None:
        self.rows = data.counts.rows
        self._seeds = seeds
        self._workspace = workspace
        self._counts = RowBlocks.of(self.rows)
        self._postings_by_shard = [(shard.documents, postings_of(shard)) for shard in data.counts.shards()]
        self._lengths = self.rows.row_sums()
        self.unit = max(token, float(self._lengths.max()) * _LEAST_UNIT_SHARE, _SMALLEST_UNIT)
        # The factors are undone here, so that a document that was scaled down is still as sure of its topic.
        self._tokens_per_weight = _capped_tokens(1 / (self.unit * data.factors), self._lengths)
        # A prior in proportion to a word's count would blur small topics, and an even one starve them.
        roots = np.sqrt(self.rows.column_sums() / self.unit) + _LEAST_PRIOR_SHAPE
        self.prior_shape = (roots / roots.mean()).astype(np.float32)

    def word_sums(self, p_z_given_d: Array) -> Array:
        """The expected counts, words x topics. They are padded if `p_z_given_d` is."""
        # They are `hot`, or read at random. Each shard, a range of documents, adds its inverted index's part.
        sums = self._workspace.zeros((self.rows.n_columns, p_z_given_d.shape[1]), np.float32, hot=True)
        passes = [
            adding_word_sums(
                postings=postings, scale=1 / self.unit, p_z_given_d=p_z_given_d[documents], word_sums=sums
            )
            for documents, postings in self._postings_by_shard
        ]
        run_passes(passes, self._workspace.threads)
        return sums

    def topics(self, p_z_given_d: Array, n_topics: int, smoothing: float) -> MixtureTopics:
        """The M-step: the topics that `p_z_given_d` implies, as counts that are not yet normalised.

        p(w|z) is (sums[w, z] + priors[w]) / (totals[z] + sum(priors)), and p(z) is in proportion to `sizes`.
        Without seeds the sizes are the totals, and the topic weights are 1.
        """
        sums = self.word_sums(p_z_given_d)
        totals = sums.sum(axis=0, dtype=np.float64)[:n_topics]
        sizes = totals.copy()
        topic_weights = np.ones(n_topics)
        if self._seeds:
            seeded = slice(self._seeds.n_topics)
            # A seeded topic is granted a least size, so that it is not starved.
            sizes[seeded] = np.maximum(sizes[seeded], self._seeds.granted_sizes(totals))
            # This also adds the seeds' prior to `sums` and `totals`, in place.
            topic_weights = self._seeds.guide(sums, totals, seed_rows=self._seeds.words)
        priors = self.prior_shape * np.float32(max(smoothing, _LEAST_SMOOTHING))
        return MixtureTopics(sums=sums, priors=priors, totals=totals, sizes=sizes, weights=topic_weights)

    def run(self, p_z_given_d: Array, n_topics: int, smoothing: float, n_steps: int) -> float:
        """Update `p_z_given_d` in place. Returns the last step's mean log-probability of a token."""
        threads = self._workspace.threads
        log2_evidence = np.empty(len(self.rows))
        for _ in range(n_steps):
            topics = self.topics(p_z_given_d, n_topics, smoothing)
            e_step = topic_posteriors(
                counts=self._counts,
                tokens_per_weight=self._tokens_per_weight,
                topics=topics,
                leave_out_scale=1 / self.unit,
                p_z_given_d=p_z_given_d,
                log2_evidence=log2_evidence,
                n_threads=threads.count,
            )
            run_passes([e_step], threads)
        # A document's evidence is the sum over z of sizes[z] p(its words | z). Normalising makes those p(z).
        log2_likelihood = (log2_evidence - math.log2(topics.sizes.sum())).sum()
        n_tokens = self._lengths @ self._tokens_per_weight
        return float(log2_likelihood * math.log(2) / n_tokens)


class MixtureEngine:
    """An `Engine` for the mixture. Its whole state is p(z|d), and it runs in this process."""

    def __init__(
        self,
        data: Balanced,
        config: FitConfig,
        workspace: Workspace,
        initial: InitialState | None,
        seeds: Seeds | None,
    ) -> None:
        self._data = data
        self._config = config
        self._workspace = workspace
        self._is_seeded = seeds is not None
        self._mixture = Mixture(data, config.rule.token or 1, workspace, seeds)
        self._smoothing = config.rule.word_smoothing / self._mixture.unit
        self._p_z_given_d = _starting_p_z_given_d(data.counts, config, workspace, initial, seeds)

    def step(self, iteration: int, measure: bool = False) -> float | None:
        """Run one iteration, whose number is not used. With `measure`, return the likelihood before it."""
        likelihood = self.likelihood() if measure else None
        self._mixture.run(self._p_z_given_d, self._config.n_topics, self._smoothing, n_steps=1)
        return likelihood

    def likelihood(self) -> float:
        """PLSA's likelihood of the two matrices, the sum of weight x log10 p(w|d), as for any other model."""
        shards = self._data.counts.shards()
        steps = ShardSteps(
            shards, [self._p_z_given_d], self._config.n_topics, unit=1, workspace=self._workspace
        )
        p_w_given_z, _ = self._p_w_given_z_and_topic_weights()
        return steps.likelihood(p_w_given_z)

    def state(self) -> State:
        n_topics = self._config.n_topics
        p_w_given_z, topic_weights = self._p_w_given_z_and_topic_weights()
        return State(
            p_z_given_d=self._p_z_given_d[:, :n_topics],
            p_w_given_z=p_w_given_z[:, :n_topics],
            topic_weights=topic_weights if self._is_seeded else None,
        )

    def member(self, history: History) -> Member:
        """The model as it now is, as one member of an ensemble of fits."""
        state = self.state()
        return Member(
            config=self._config,
            p_z_given_d=state.p_z_given_d,
            p_w_given_z=state.p_w_given_z,
            p_z=topic_shares(state.p_z_given_d[:], self._data.lengths),
            history=history,
            topic_weights=state.topic_weights,
        )

    def _p_w_given_z_and_topic_weights(self) -> tuple[Array, Array]:
        """What the present p(z|d) implies: the M-step's counts, normalised to a padded p(w|z)."""
        n_topics = self._config.n_topics
        topics = self._mixture.topics(self._p_z_given_d, n_topics, self._smoothing)
        p_w_given_z = topics.sums
        p_w_given_z += topics.priors[:, None]
        p_w_given_z *= topic_row(1 / (topics.totals + topics.priors.sum(dtype=float)), n_topics)
        np.maximum(p_w_given_z, topic_row(FLOOR, n_topics), out=p_w_given_z)
        return p_w_given_z, topics.weights


def new_document_posteriors(
    rows: CSR,
    *,
    p_w_given_z: Array,
    p_z: Array,
    topic_weights: LazyArray | None,
    token: float,
    workspace: Workspace,
) -> Array:
    """The padded p(z|d) of `rows`, documents x words, which had no part in the padded `p_w_given_z`.

    It is in proportion to p(z) times the product over a document's tokens of topic_weights[z] p(w|z).
    """
    ones = np.ones(len(p_z))
    p_z_given_d = workspace.zeros((len(rows), p_w_given_z.shape[1]), np.float32)
    # The kernel takes counts. p(w|z) serves as counts that total 1, with the least probability as the prior.
    topics = MixtureTopics(
        sums=p_w_given_z,
        priors=np.full(rows.n_columns, FLOOR, np.float32),
        totals=ones,
        sizes=p_z,
        weights=ones if topic_weights is None else topic_weights[:],
    )
    e_step = topic_posteriors(
        counts=RowBlocks.of(rows),
        tokens_per_weight=_capped_tokens(1 / token, rows.row_sums()),
        topics=topics,
        leave_out_scale=0,
        p_z_given_d=p_z_given_d,
        log2_evidence=np.empty(len(rows)),
        n_threads=workspace.threads.count,
    )
    run_passes([e_step], workspace.threads)
    return p_z_given_d


def _capped_tokens(tokens_per_weight: Array | float, lengths: Array) -> Array:
    """`tokens_per_weight` for each document, as float32, and less where that gives it too many tokens."""
    most = np.minimum(_MOST_TOKENS / np.maximum(lengths, _TINY_LENGTH), _MOST_TOKENS_PER_WEIGHT)
    return np.minimum(tokens_per_weight, most).astype(np.float32)


def _starting_p_z_given_d(
    counts: Counts, config: FitConfig, workspace: Workspace, initial: InitialState | None, seeds: Seeds | None
) -> Array:
    """A random p(z|d), that of a fit that goes on, or that of another corpus carried over to `counts`.

    `initial` is the earlier fit, if any. Its ids give the row there of each present word and document, or -1
    for a new one. They are None if the corpus is the same.
    """
    if initial is None:
        p_z_given_d = random_documents(counts.n_documents, config.n_topics, config.seed, workspace)
        if seeds:
            # In place: the documents that have a topic's seeds start in that topic.
            seeds.assign(counts.rows, p_z_given_d)
        return p_z_given_d
    earlier = initial.state
    if initial.word_ids is None:
        return padded(earlier.p_z_given_d, workspace)
    p_z_given_d = new_document_posteriors(
        counts.rows,
        p_w_given_z=carried_words(earlier.p_w_given_z, initial.word_ids, counts, config.seed, workspace),
        p_z=topic_shares(earlier.p_z_given_d[:], np.ones(len(earlier.p_z_given_d))),
        topic_weights=earlier.topic_weights,
        token=config.rule.token or 1,
        workspace=workspace,
    )
    if initial.document_ids is not None:
        # A known document has voted for its topic in that p(w|z), so its own p(z|d) is the fairer start.
        for rows in blocks(*p_z_given_d.shape):
            known = np.flatnonzero(initial.document_ids[rows] >= 0) + rows.start
            p_z_given_d[known, : config.n_topics] = earlier.p_z_given_d[initial.document_ids[known]]
    return p_z_given_d
