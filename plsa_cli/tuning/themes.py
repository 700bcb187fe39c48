"""Where the main model starts: the themes that larger members agree on, at their true sizes.

EM from a random start splits large themes and loses small ones. A larger member has found them all. Its
topics become clusters of documents, which are merged by halves, with a few steps of the mixture in between.
"""

import math

import numpy as np

from plsa_cli.corpus.balance import Balanced
from plsa_cli.corpus.inverted import sampled, with_index
from plsa_cli.em import merging
from plsa_cli.em.matrices import padded
from plsa_cli.em.mixture import Mixture
from plsa_cli.em.session import Session
from plsa_cli.em.start import InitialState
from plsa_cli.model import Member, State
from plsa_cli.runtime.arrays import Array

# The mean of a word's prior, in tokens.
SMOOTHING = 0.15
# More steps would fit the clusters to noise, and then they could not be told from themes.
_STEPS = 4
# A cluster is dead below this fraction of an equal share.
_DEAD = 0.04
# A member must have this many times the topics to be of use, and is best with about this many.
LEAST_EXCESS, _BEST_EXCESS = 1.2, 3
# Themes are found on a sample of this many non-zeros, and documents x topics, and merged by this many words.
_SAMPLE_NNZ, _SAMPLE_FLOATS, _COMPARED_WORDS = 1_500_000, 4_000_000, 2000
# Below this many non-zeros one member's themes vary by chance, so several members are asked.
_SMALL_NNZ, _MOST_MEMBERS = 500_000, 4


def larger_members(members: list[Member], n_topics: int) -> list[Member]:
    """Those that themes can be found from, the best first."""
    larger = [member for member in members if member.n_topics >= LEAST_EXCESS * n_topics]
    return sorted(larger, key=lambda member: abs(math.log(member.n_topics / n_topics / _BEST_EXCESS)))


class ThemeFinder:
    """`mixes` is the padded p(z|d) of a sample of the documents. Seeded topics come first."""

    def __init__(
        self, data: Balanced, parents: list[Member], n_topics: int, token: float, session: Session
    ) -> None:
        self._session, self._workspace, self._seeds = session, session.workspace, session.seeds
        self.n_topics, self._n_seeded = n_topics, len(self._seeds.rates) if self._seeds else 0
        rows, self._n_documents = data.counts.rows, data.counts.n_documents
        n_sampled = min(_SAMPLE_FLOATS // parents[0].n_topics, math.ceil(len(rows) * _SAMPLE_NNZ / rows.nnz))
        self._sample = np.arange(len(rows))
        if (n_sampled := max(n_sampled, 20 * n_topics)) < len(rows):
            generator = np.random.default_rng([session.settings.seed, 9])
            self._sample = np.sort(generator.choice(len(rows), n_sampled, replace=False))
            rows = sampled(rows, self._sample, self._workspace)
            data = Balanced(with_index(rows, self._workspace), *(own[self._sample] for own in data[1:]))
        self.mixture = Mixture(data, token, self._workspace, self._seeds)
        found = [
            self._merged(self._clusters_of(one))
            for one in parents[: _MOST_MEMBERS if rows.nnz < _SMALL_NNZ else 1]
        ]
        self.mixes = self._merged(self._agreed(found)) if len(found) > 1 else found[0]

    def start(self) -> InitialState:
        """As if from a fit to the sample, so that the other documents are placed as new ones are."""
        sums, priors, totals, _, weights = self.mixture.topics(self.mixes, self.n_topics, SMOOTHING)
        words = (sums[:, : self.n_topics] + priors[:, None]) / (totals + priors.sum()).astype(np.float32)
        ids = np.full(self._n_documents, -1)
        ids[self._sample] = np.arange(len(self._sample))
        state = State(self.mixes[:, : self.n_topics], words, topic_weights=weights if self._seeds else None)
        return InitialState(state, ids, np.arange(len(words)))

    def _clusters_of(self, member: Member) -> Array:
        mixes = np.pad(member.p_z_given_d[self._sample], ((0, 0), (self._n_seeded, 0)))
        if self._seeds:
            self._seeds.assign(self.mixture.rows, mixes)
        return mixes

    def _agreed(self, found: list[Array]) -> Array:
        """The topics of several results, joined where they hold the same documents. Some are to spare."""
        seeded = sum(mixes[:, : self._n_seeded] for mixes in found)
        free = np.hstack([mixes[:, self._n_seeded : self.n_topics] for mixes in found])
        if n_free := math.ceil(1.25 * (self.n_topics - self._n_seeded)):
            free = _grouped(free, merging.by_overlap(free, n_free))
        return np.hstack([seeded, free]) / np.float32(len(found))

    def _merged(self, mixes: Array) -> Array:
        while True:
            n_topics, mixes = mixes.shape[1], padded(mixes, self._workspace, hot=True)
            self.mixture.run(mixes, n_topics, SMOOTHING, _STEPS)
            self._session.pause()
            if self._seeds:
                mixes[:, :n_topics] = mixes[
                    :, self._seeds.claimed(self.mixture.word_sums(mixes)[:, :n_topics])
                ]
            if n_topics <= self.n_topics:
                return mixes
            n_wanted = max(self.n_topics, n_topics // 2)
            mixes = self._alive(mixes[:, :n_topics])
            mixes = _grouped(mixes, self._groups(mixes, n_wanted))

    def _alive(self, mixes: Array) -> Array:
        """Without the clusters that have all but died. Merging would keep them, at a live one's cost."""
        sizes = mixes.sum(axis=0, dtype=float)
        sizes[: self._n_seeded] = np.inf
        n_alive = max(self.n_topics, int((sizes > _DEAD * len(mixes) / self.n_topics).sum()))
        mixes = mixes[:, np.sort(np.argsort(-sizes, kind="stable")[:n_alive])]
        return mixes / mixes.sum(axis=1, keepdims=True)

    def _groups(self, mixes: Array, n_groups: int) -> Array:
        seeds, n_seeded = self._seeds, self._n_seeded
        sums = self.mixture.word_sums(np.ascontiguousarray(mixes))
        words = np.argsort(-self.mixture.prior_shape, kind="stable")[:_COMPARED_WORDS]
        words = np.union1d(words, seeds.words) if seeds else words
        counts, priors = np.ascontiguousarray(sums[words].T), SMOOTHING * self.mixture.prior_shape[words]
        compared = float(counts.sum(dtype=float) / sums.sum(dtype=float))
        sizes = counts.sum(axis=1) * np.float32(len(mixes) / counts.sum(dtype=float))

        def may_join(topic: int, others: Array) -> Array:
            """A seeded topic joins no other, and only a free one in which its seeds have their due share."""
            firsts, lasts = np.minimum(topic, others), np.maximum(topic, others)
            allowed = firsts >= n_seeded
            for i in np.flatnonzero(~allowed & (lasts >= n_seeded)).tolist():
                assert seeds
                own, free = words.searchsorted(seeds.words[seeds.topics == firsts[i]]), counts[lasts[i]]
                pooled = free + counts[firsts[i]]
                allowed[i] = compared * pooled[own].sum() >= seeds.least_shares[firsts[i]] * pooled.sum()
            return allowed

        return merging.by_evidence(counts, sizes, priors, n_groups, may_join)


def _grouped(mixes: Array, groups: Array) -> Array:
    return mixes @ np.eye(groups.max() + 1, dtype=np.float32)[groups]
