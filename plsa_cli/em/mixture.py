"""The mixture of unigrams: PLSA in which a document has one topic, and p(z|d) is the chance of each.

A few words cannot tell a mix of topics, and fitting one lets every word go its own way. This model keeps a
short text's words together. Its E-step leaves the document's own counts out, which stops it overfitting.
"""

import math
from typing import NamedTuple

import numpy as np

from plsa_cli.corpus.balance import Balanced
from plsa_cli.corpus.corpus import Counts
from plsa_cli.corpus.csr import CSR
from plsa_cli.em.fit import topic_shares
from plsa_cli.em.matrices import FLOOR, padded, topic_row
from plsa_cli.em.seeds import Seeds
from plsa_cli.em.start import InitialState, carried_words, random_documents
from plsa_cli.em.step import ShardSteps, block_bounds
from plsa_cli.model import FitConfig, History, Member, State
from plsa_cli.native.loader import Pass, kernels, run_passes
from plsa_cli.runtime.arrays import Array, LazyArray, blocks
from plsa_cli.runtime.workspace import Workspace

# A longer document is as sure of its topic, and its scores might overflow.
_MOST_TOKENS = 1e4
_GAP = 32  # floats between two threads' scratch rows


class _Topics(NamedTuple):
    """What an E-step reads. See the kernel `topic_posteriors`."""

    sums: Array
    priors: Array
    totals: Array
    sizes: Array
    weights: Array


class Mixture:
    """Steps on padded p(z|d) of any number of topics. Counts are held in tokens, of weight `token` each."""

    def __init__(self, data: Balanced, token: float, workspace: Workspace, seeds: Seeds | None) -> None:
        self._shards, self._workspace, self.seeds = data.counts.shards(), workspace, seeds
        self.rows, self.lengths = data.counts.rows, data.counts.rows.row_sums()
        self.unit = max(token, float(self.lengths.max()) * 1e-12, 1e-37)
        self._tokens = _tokens_of(1 / (self.unit * data.factors), self.lengths)
        # A prior in proportion to a word's count would blur small topics, and an even one starve them.
        roots = np.sqrt(self.rows.column_sums() / self.unit) + 1e-3
        self.prior_shape = (roots / roots.mean()).astype(np.float32)

    def word_sums(self, mixes: Array) -> Array:
        """Words x topics: the expected counts."""
        sums = self._workspace.zeros((self.rows.n_columns, mixes.shape[1]), np.float32, hot=True)
        passes = []
        for documents, _, index in self._shards:
            add = kernels().add_mixes.bind(*index.kernel_arrays(), 1 / self.unit)
            passes.append(Pass(block_bounds(index), [add.bind(mixes.shape[1], mixes[documents], sums)]))
        run_passes(passes, self._workspace.threads)
        return sums

    def topics(self, mixes: Array, n_topics: int, smoothing: float) -> _Topics:
        """The M-step. `smoothing` is the mean of a word's prior, in tokens."""
        sums = self.word_sums(mixes)
        totals = sums.sum(axis=0, dtype=np.float64)[:n_topics]
        sizes, weights = totals.copy(), np.ones(n_topics)
        if self.seeds:
            room = self.seeds.room(totals)
            sizes[: len(room)], weights = np.maximum(sizes[: len(room)], room), self.seeds.guide(sums, totals)
        return _Topics(sums, self.prior_shape * np.float32(max(smoothing, 1e-6)), totals, sizes, weights)

    def run(self, mixes: Array, n_topics: int, smoothing: float, n_steps: int) -> float:
        """Update `mixes` in place. Returns the last step's mean log-probability of a token."""
        for _ in range(n_steps):
            topics = self.topics(mixes, n_topics, smoothing)
            logs = _posteriors(self.rows, self._tokens, 1 / self.unit, topics, mixes, self._workspace)
        total = (logs - math.log2(topics.sizes.sum())).sum()
        return float(total * math.log(2) / (self.lengths @ self._tokens))


class MixtureEngine:
    """An `Engine` whose whole state is p(z|d). It runs in this process."""

    def __init__(
        self,
        data: Balanced,
        config: FitConfig,
        workspace: Workspace,
        initial: InitialState | None,
        seeds: Seeds | None,
    ) -> None:
        self._config, self._workspace, self._counts, self._lengths = (
            config,
            workspace,
            data.counts,
            data.lengths,
        )
        self._mixture = Mixture(data, config.rule.token or 1, workspace, seeds)
        self._smoothing = config.rule.word_smoothing / self._mixture.unit
        self._mixes = _starting_mixes(data.counts, config, workspace, initial, seeds)

    def step(self, iteration: int, measure: bool = False) -> float | None:
        likelihood = self.likelihood() if measure else None
        self._mixture.run(self._mixes, self._config.n_topics, self._smoothing, 1)
        return likelihood

    def likelihood(self) -> float:
        shards = ShardSteps(self._counts.shards(), [self._mixes], self._config.n_topics, 1, self._workspace)
        return shards.likelihood(self._words()[0])

    def state(self) -> State:
        (words, weights), n_topics = self._words(), self._config.n_topics
        own_weights = weights if self._mixture.seeds else None
        return State(self._mixes[:, :n_topics], words[:, :n_topics], topic_weights=own_weights)

    def member(self, history: History) -> Member:
        state = self.state()
        p_z = topic_shares(state.p_z_given_d[:], self._lengths)
        return Member(
            self._config, state.p_z_given_d, state.p_w_given_z, p_z, history, None, state.topic_weights
        )

    def _words(self) -> tuple[Array, Array]:
        """The padded p(w|z), and the topics' weights."""
        n_topics = self._config.n_topics
        words, priors, totals, _, weights = self._mixture.topics(self._mixes, n_topics, self._smoothing)
        words += priors[:, None]
        words *= topic_row(1 / (totals + priors.sum(dtype=float)), n_topics)
        return np.maximum(words, topic_row(FLOOR, n_topics), out=words), weights


def posteriors(
    rows: CSR, p_w_given_z: Array, p_z: Array, weights: LazyArray | None, token: float, workspace: Workspace
) -> Array:
    """The padded p(z|d) of documents that had no part in the padded `p_w_given_z`."""
    ones, mixes = np.ones(len(p_z)), workspace.zeros((len(rows), p_w_given_z.shape[1]), np.float32)
    priors = np.full(rows.n_columns, FLOOR, np.float32)
    topics = _Topics(p_w_given_z, priors, ones, p_z, ones if weights is None else weights[:])
    _posteriors(rows, _tokens_of(1 / token, rows.row_sums()), 0, topics, mixes, workspace)
    return mixes


def _tokens_of(tokens: Array | float, lengths: Array) -> Array:
    return np.minimum(tokens, np.minimum(_MOST_TOKENS / np.maximum(lengths, 1e-300), 1e38)).astype(np.float32)


def _posteriors(
    rows: CSR, tokens: Array, own: float, topics: _Topics, mixes: Array, workspace: Workspace
) -> Array:
    n_topics, width, logs = len(topics.sizes), mixes.shape[1], np.empty(len(rows))
    by_topic = (topic_row(row, n_topics) for row in (topics.totals, topics.sizes, np.log2(topics.weights)))
    scratch = np.empty((workspace.threads.count, width + _GAP), np.float32)
    kernel = kernels().topic_posteriors.bind(*rows.kernel_arrays(), tokens, own)
    kernel = kernel.bind(
        topics.sums, topics.priors, topics.priors.sum(dtype=float), *by_topic, n_topics, width
    )
    run_passes(
        [Pass(block_bounds(rows), [kernel.bind(scratch, width + _GAP, mixes, logs)])], workspace.threads
    )
    return logs


def _starting_mixes(
    counts: Counts, config: FitConfig, workspace: Workspace, initial: InitialState | None, seeds: Seeds | None
) -> Array:
    if initial is None:
        mixes = random_documents(counts.n_documents, config.n_topics, config.seed, workspace)
        if seeds:
            seeds.assign(counts.rows, mixes)
        return mixes
    state = initial.state
    if initial.word_ids is None:
        return padded(state.p_z_given_d, workspace)
    words = carried_words(state.p_w_given_z, initial.word_ids, counts, config.seed, workspace)
    p_z = topic_shares(state.p_z_given_d[:], np.ones(len(state.p_z_given_d)))
    mixes = posteriors(counts.rows, words, p_z, state.topic_weights, config.rule.token or 1, workspace)
    if initial.document_ids is not None:
        # A known document has voted for its topic in those words, so its own p(z|d) is the fairer start.
        for rows in blocks(*mixes.shape):
            known = np.flatnonzero(initial.document_ids[rows] >= 0) + rows.start
            mixes[known, : config.n_topics] = state.p_z_given_d[initial.document_ids[known]]
    return mixes
