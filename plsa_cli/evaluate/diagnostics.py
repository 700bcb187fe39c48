"""What can be said of a model with no further data: how coherent its topics are, and which are faulty.

The topics are those of the main member: the one model of an ensemble that people read.
"""

from typing import NamedTuple

import numpy as np

from plsa_cli.corpus.corpus import Log
from plsa_cli.errors import counted
from plsa_cli.evaluate.coherence import diversity, npmi
from plsa_cli.model.trained import Model
from plsa_cli.query.topics import DUPLICATE, originals, top_words
from plsa_cli.runtime.arrays import Array

# How many of each topic's likeliest words its coherence is measured on, and the topics' diversity.
TOP_WORDS = 10
DIVERSITY_WORDS = 25
# A topic is almost empty below this fraction of an equal share.
_ALMOST_EMPTY = 0.02
# A topic is unstable below this stability. Topics fitted to noise reach about 0.15, and parts of one theme
# about this.
_LEAST_STABILITY = 0.3
# A word tells no topics apart if it is a top word of at least this many topics, and this share of them.
_MANY_TOPICS = 4
_MANY_TOPICS_SHARE = 0.25
# A finding names at most so many topics, or words, to stay readable.
_MOST_TOPICS_NAMED = 12
_MOST_WORDS_NAMED = 24
_ALL_WELL = "No topic is empty, a duplicate or collapsed."


class Diagnosis(NamedTuple):
    """Measures of the main member's topics, and the numbers of those that are at fault."""

    # Each topic's NPMI.
    coherences: Array
    diversity: float
    # Topics x topics: how alike they are, from 0 to 1.
    affinities: Array
    # The topics that have almost no weight, that repeat an earlier one, and that repeat the whole corpus.
    empty: Array
    duplicate: Array
    collapsed: Array
    # Words that are among the top ones of many topics, and so tell none apart.
    common_words: list[str]
    # How well the other members reproduce each topic: the share of the variance of its p(z|d) that they
    # explain. None if there are no others.
    stabilities: Array | None

    @property
    def unstable(self) -> Array:
        """The topics, other than empty ones, that the rest of the ensemble does not reproduce."""
        if self.stabilities is None:
            return np.zeros(0, int)
        return np.setdiff1d(np.flatnonzero(self.stabilities < _LEAST_STABILITY), self.empty)

    @property
    def has_findings(self) -> bool:
        return self.findings() != [_ALL_WELL]

    def rows(self) -> list[tuple[str, float | str]]:
        """The rows of `evaluate`."""
        rows: list[tuple[str, float | str]] = [
            ("npmi", float(self.coherences.mean())),
            ("diversity", self.diversity),
            ("empty_topics", len(self.empty)),
            ("duplicate_topics", len(self.duplicate)),
            ("collapsed_topics", len(self.collapsed)),
        ]
        if self.stabilities is not None:
            rows.append(("stability", float(self.stabilities.mean())))
            rows.append(("unstable_topics", len(self.unstable)))
        rows.extend(("diagnosis", finding) for finding in self.findings())
        return rows

    def flaw(self, topic: int) -> str:
        """The worst fault of `topic`, or "" if it has none."""
        if topic in self.collapsed:
            return "collapsed"
        if topic in self.duplicate:
            return "duplicate"
        if topic in self.empty:
            return "almost empty"
        if topic in self.unstable:
            return "unstable"
        return ""

    def findings(self) -> list[str]:
        """Each kind of fault in plain words, with what to do about it, or a line that says all is well."""
        findings = []
        if len(self.collapsed):
            findings.append(
                f"{_topics_are(self.collapsed)} collapsed: no different from the corpus as a whole. Train "
                "for more iterations, with a higher --beta or less smoothing, or use --auto."
            )
        if len(self.duplicate):
            original_of = originals(self.affinities)
            named = self.duplicate[:_MOST_TOPICS_NAMED]
            pairs = ", ".join(f"{topic} repeats {original_of[topic]}" for topic in named)
            duplicates = counted(len(self.duplicate), "duplicate topic")
            findings.append(f"{duplicates} ({pairs}). Fewer topics would do.")
        if len(self.empty):
            findings.append(f"{_topics_are(self.empty)} almost empty. Fewer topics would do.")
        if len(self.unstable):
            findings.append(
                f"{_topics_are(self.unstable)} unstable: the other members do not reproduce them. "
                "Trust them less, or try fewer topics."
            )
        if self.common_words:
            words = " ".join(self.common_words)
            findings.append(f"Words that lead many topics: {words}. Put them in a file for --stopwords.")
        return findings or [_ALL_WELL]


def diagnose(model: Model, affinities: Array, affinities_to_corpus: Array) -> Diagnosis:
    """Judge the main member, given how alike its topics are to each other and each to the whole corpus."""
    main = model.main
    corpus = model.corpus
    topics = np.arange(main.n_topics)
    words = top_words(main, DIVERSITY_WORDS)
    # A topic's original is the first that has an affinity above DUPLICATE with it, which may be itself.
    duplicate = np.flatnonzero(originals(affinities) != topics)
    # A model's only topic is the whole corpus, and that is no fault.
    collapsed = np.flatnonzero((affinities_to_corpus > DUPLICATE) & (main.n_topics > 1))
    common_words = []
    if not isinstance(corpus, Log):
        distinct = np.setdiff1d(topics, np.union1d(duplicate, collapsed))
        common_words = corpus.words.take(_common_words(words[distinct, :TOP_WORDS], corpus.n_words))
    return Diagnosis(
        coherences=npmi(corpus.counts, len(corpus.documents), words[:, :TOP_WORDS]),
        diversity=diversity(words),
        affinities=affinities,
        empty=np.flatnonzero(main.p_z[:] < _ALMOST_EMPTY / main.n_topics),
        duplicate=duplicate,
        collapsed=collapsed,
        common_words=common_words,
        stabilities=None if main.stability is None else main.stability[:],
    )


def _common_words(words_by_topic: Array, n_words: int) -> Array:
    """The words that are in many rows of `words_by_topic`, the commonest first."""
    if n_words < words_by_topic.size:
        # The vocabulary is too small to give each topic its own words.
        return np.zeros(0, int)
    words, n_topics = np.unique(words_by_topic, return_counts=True)
    is_common = n_topics >= max(_MANY_TOPICS, _MANY_TOPICS_SHARE * len(words_by_topic))
    commonest_first = np.argsort(-n_topics[is_common], kind="stable")
    return words[is_common][commonest_first][:_MOST_WORDS_NAMED]


def _topics_are(topics: Array) -> str:
    """The start of a sentence: "Topic 3 is", or "Topics 3, 5 are"."""
    numbers = ", ".join(map(str, topics[:_MOST_TOPICS_NAMED]))
    if len(topics) == 1:
        return f"Topic {numbers} is"
    if len(topics) > _MOST_TOPICS_NAMED:
        return f"Topics {numbers} and {len(topics) - _MOST_TOPICS_NAMED} more are"
    return f"Topics {numbers} are"
