"""Where the main member starts: the themes that larger members agree on, at their true sizes.

A member is one topic model of an ensemble, and the main member is the one whose topics people read. A theme
is a cluster of documents from which one of its topics starts. A theme's size is its share of the corpus.

EM from a random start splits large themes and loses small ones, while a larger member has found them all. So
that member's topics are taken as soft clusters of the documents. Their number is halved by merging, again and
again, with a few steps of the mixture of unigrams in between.

Clusters are held as p(z|d), documents x clusters. A padded one has extra columns of zeros, which the kernels
need. The seeded topics, for which the user gave seed words, are always the first.
"""

import math

import numpy as np

from plsa_cli.corpus.balance import Balanced
from plsa_cli.corpus.derived import sampled
from plsa_cli.corpus.inverted import with_index
from plsa_cli.em import merging
from plsa_cli.em.matrices import padded
from plsa_cli.em.mixture import Mixture
from plsa_cli.em.session import Session
from plsa_cli.em.start import InitialState
from plsa_cli.model.fit import Member, State
from plsa_cli.runtime.arrays import Array
from plsa_cli.runtime.workspace import Workspace

# The mean of a word's prior in the mixture, in tokens: occurrences of a word.
MIXTURE_SMOOTHING = 0.15
# More steps between merges would fit the clusters to noise, and then they could not be told from themes.
_MIXTURE_STEPS = 4
# A cluster is nearly empty below this fraction of an equal share.
_NEARLY_EMPTY = 0.04
# A member is of use with this many times the main one's topics, and best with about this many times.
LEAST_SIZE_RATIO = 1.2
_BEST_SIZE_RATIO = 3

# Themes are found on a sample of at most this many non-zeros, and this many documents x clusters,
_SAMPLE_NNZ = 1_500_000
_SAMPLE_FLOATS = 4_000_000
# unless that leaves fewer documents than this for each theme.
_DOCUMENTS_PER_THEME = 20
# Sets the draw of that sample apart from others that come from the same seed.
_RANDOM_STREAM = 9
# Clusters are compared by this many of the commonest words.
_COMPARED_WORDS = 2000

# Below this many non-zeros one member's themes vary by chance, so several members are asked.
_SMALL_NNZ = 500_000
_MOST_MEMBERS = 4
# Their themes are joined into this many times the wanted number, so that the last merge has some to spare.
_SPARE_FACTOR = 1.25


def larger_members(members: list[Member], n_topics: int) -> list[Member]:
    """The members that are large enough to find `n_topics` themes from, the best suited first."""
    larger = [member for member in members if member.n_topics >= LEAST_SIZE_RATIO * n_topics]
    return sorted(larger, key=lambda member: abs(math.log(member.n_topics / n_topics / _BEST_SIZE_RATIO)))


class ThemeFinder:
    """Finds `n_topics` themes when it is made, from `sources` as `larger_members` gives them.

    `p_z_given_d` is the result, padded, for a sample of the documents. `mixture` runs on that sample. `data`
    is the corpus with its outsized documents scaled down, and `token` the weight of one occurrence.
    """

    def __init__(
        self, data: Balanced, sources: list[Member], n_topics: int, token: float, session: Session
    ) -> None:
        self._session = session
        self._seeds = session.seeds
        self._n_topics = n_topics
        self._n_seeded = self._seeds.n_topics if self._seeds else 0
        self._n_documents = data.counts.n_documents
        self._sample = _sampled_documents(data, sources[0].n_topics, n_topics, session.settings.seed)
        if len(self._sample) < self._n_documents:
            data = _of_documents(data, self._sample, session.workspace)
        self.mixture = Mixture(data, token, session.workspace, self._seeds)

        n_asked = _MOST_MEMBERS if data.counts.rows.nnz < _SMALL_NNZ else 1
        by_member = [self._merged_to_themes(self._clusters_of(member)) for member in sources[:n_asked]]
        if len(by_member) == 1:
            self.p_z_given_d = by_member[0]
        else:
            self.p_z_given_d = self._merged_to_themes(self._consensus(by_member))

    def initial_state(self) -> InitialState:
        """The themes as an earlier fit to the sample, so that other documents are placed as new ones are."""
        n_topics = self._n_topics
        # The M-step: `sums` has the expected counts, words x topics, and `totals` their sum for each topic.
        topics = self.mixture.topics(self.p_z_given_d, n_topics, MIXTURE_SMOOTHING)
        smoothed_totals = (topics.totals + topics.priors.sum()).astype(np.float32)
        p_w_given_z = (topics.sums[:, :n_topics] + topics.priors[:, None]) / smoothed_totals
        state = State(
            p_z_given_d=self.p_z_given_d[:, :n_topics],
            p_w_given_z=p_w_given_z,
            topic_weights=topics.weights if self._seeds else None,
        )
        place_in_sample = np.full(self._n_documents, -1)
        place_in_sample[self._sample] = np.arange(len(self._sample))
        return InitialState(state, document_ids=place_in_sample, word_ids=np.arange(len(p_w_given_z)))

    def _clusters_of(self, member: Member) -> Array:
        """A cluster for each seeded topic, followed by one for each topic of `member`."""
        p_z_given_d = np.pad(member.p_z_given_d[self._sample], ((0, 0), (self._n_seeded, 0)))
        if self._seeds:
            # In place, this gives the seeded clusters the documents that have their seed words.
            self._seeds.assign(self.mixture.rows, p_z_given_d)
        return p_z_given_d

    def _consensus(self, by_member: list[Array]) -> Array:
        """Clusters from the themes of several members, joined where they hold the same documents."""
        seeded = sum(themes[:, : self._n_seeded] for themes in by_member)
        unseeded = np.hstack([themes[:, self._n_seeded : self._n_topics] for themes in by_member])
        n_groups = math.ceil(_SPARE_FACTOR * (self._n_topics - self._n_seeded))
        if n_groups:
            unseeded = _summed_by_group(unseeded, merging.by_overlap(unseeded, n_groups))
        return np.hstack([seeded, unseeded]) / np.float32(len(by_member))

    def _merged_to_themes(self, p_z_given_d: Array) -> Array:
        """Refine and halve the clusters in turn, down to the wanted number. The result is padded."""
        while True:
            n_clusters = p_z_given_d.shape[1]
            p_z_given_d = padded(p_z_given_d, self._session.workspace, hot=True)
            self._refine(p_z_given_d, n_clusters)
            if n_clusters <= self._n_topics:
                return p_z_given_d
            p_z_given_d = self._without_empty(p_z_given_d[:, :n_clusters])
            groups = self._groups(p_z_given_d, n_groups=max(self._n_topics, n_clusters // 2))
            p_z_given_d = _summed_by_group(p_z_given_d, groups)

    def _refine(self, p_z_given_d: Array, n_clusters: int) -> None:
        """Run the mixture in place, and swap into each seeded place the cluster that best suits its seeds."""
        self.mixture.run(p_z_given_d, n_clusters, MIXTURE_SMOOTHING, _MIXTURE_STEPS)
        self._session.pause()
        if self._seeds:
            order = self._seeds.claiming_order(self.mixture.word_sums(p_z_given_d)[:, :n_clusters])
            p_z_given_d[:, :n_clusters] = p_z_given_d[:, order]

    def _without_empty(self, p_z_given_d: Array) -> Array:
        """Drop nearly empty clusters before merging, but keep the seeded ones and enough for the themes.

        Otherwise they would survive the merge, and two real clusters would be merged in their place.
        """
        sizes = p_z_given_d.sum(axis=0, dtype=float)
        sizes[: self._n_seeded] = np.inf
        least_size = _NEARLY_EMPTY * len(p_z_given_d) / self._n_topics
        n_kept = max(self._n_topics, int((sizes > least_size).sum()))
        largest_first = np.argsort(-sizes, kind="stable")
        kept = p_z_given_d[:, np.sort(largest_first[:n_kept])]
        return kept / kept.sum(axis=1, keepdims=True)

    def _groups(self, p_z_given_d: Array, n_groups: int) -> Array:
        """The group of each cluster, after merging those whose words are likeliest to come from one topic."""
        word_sums = self.mixture.word_sums(np.ascontiguousarray(p_z_given_d))
        # A word's prior grows with its count, so these are the commonest.
        words = np.argsort(-self.mixture.prior_shape, kind="stable")[:_COMPARED_WORDS]
        if self._seeds:
            words = np.union1d(words, self._seeds.words)
        # Clusters x compared words. Merging updates it in place, so `may_join` sees the groups so far.
        counts = np.ascontiguousarray(word_sums[words].T)
        priors = MIXTURE_SMOOTHING * self.mixture.prior_shape[words]
        compared_share = float(counts.sum(dtype=float) / word_sums.sum(dtype=float))
        sizes_in_documents = counts.sum(axis=1) * np.float32(len(p_z_given_d) / counts.sum(dtype=float))

        def seeds_keep_their_share(seeded: int, unseeded: int) -> bool:
            """Whether the seed words would still have their least allowed share, were the two joined."""
            seeds = self._seeds
            assert seeds is not None
            seed_columns = words.searchsorted(seeds.words[seeds.topics == seeded])
            pooled = counts[unseeded] + counts[seeded]
            return compared_share * pooled[seed_columns].sum() >= seeds.least_shares[seeded] * pooled.sum()

        def may_join(cluster: int, others: Array) -> Array:
            """Two seeded clusters never join, and one joins an unseeded one only if that suits its seeds."""
            lower = np.minimum(cluster, others)
            higher = np.maximum(cluster, others)
            is_allowed = lower >= self._n_seeded
            has_one_seeded = ~is_allowed & (higher >= self._n_seeded)
            for pair in np.flatnonzero(has_one_seeded).tolist():
                is_allowed[pair] = seeds_keep_their_share(lower[pair], higher[pair])
            return is_allowed

        return merging.by_evidence(counts, sizes_in_documents, priors, n_groups, may_join)


def _sampled_documents(data: Balanced, n_clusters: int, n_themes: int, seed: int) -> Array:
    """The sorted documents to find the themes on. In a small corpus that is all of them."""
    rows = data.counts.rows
    n_affordable = min(_SAMPLE_FLOATS // n_clusters, math.ceil(len(rows) * _SAMPLE_NNZ / rows.nnz))
    n_sampled = max(n_affordable, _DOCUMENTS_PER_THEME * n_themes)
    if n_sampled >= len(rows):
        return np.arange(len(rows))
    generator = np.random.default_rng([seed, _RANDOM_STREAM])
    return np.sort(generator.choice(len(rows), n_sampled, replace=False))


def _of_documents(data: Balanced, documents: Array, workspace: Workspace) -> Balanced:
    rows = sampled(data.counts.rows, documents, workspace)
    return Balanced(
        counts=with_index(rows, workspace), factors=data.factors[documents], lengths=data.lengths[documents]
    )


def _summed_by_group(p_z_given_d: Array, groups: Array) -> Array:
    """Documents x groups: the sum of each group's columns. `groups` has the group of each column."""
    membership = np.eye(groups.max() + 1, dtype=np.float32)[groups]
    return p_z_given_d @ membership
