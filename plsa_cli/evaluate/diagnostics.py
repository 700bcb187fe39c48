"""What can be said of a model with no further data: its facts for `info`, and its faulty topics."""

import math
from typing import Any, NamedTuple

import numpy as np

from plsa_cli.errors import counted, plain
from plsa_cli.evaluate.coherence import diversity, npmi
from plsa_cli.model import Model
from plsa_cli.options import Settings, subset
from plsa_cli.query.topics import DUPLICATE, originals, top_words
from plsa_cli.runtime.arrays import Array

# The rows of `info`, whose values are strings and numbers.
Facts = dict[str, Any]

# How many of each topic's likeliest words its coherence is measured on, and the topics' diversity.
TOP_WORDS = 10
DIVERSITY_WORDS = 25
# A topic is almost empty below this fraction of an equal share.
_ALMOST_EMPTY = 0.02
# A topic is unstable below this. Topics fitted to noise reach about 0.15, and parts of one theme about this.
_LEAST_STABILITY = 0.3
# A word tells no topics apart if it is a top word of at least this many topics, and this share of them.
_MANY_TOPICS = 4
_MANY_TOPICS_SHARE = 0.25
# A finding names at most so many topics, or words, to stay readable.
_MOST_TOPICS_NAMED = 12
_MOST_WORDS_NAMED = 24
_ALL_WELL = "No topic is empty, a duplicate or collapsed."
_MEBIBYTE = 1 << 20


def describe(model: Model) -> Facts:
    """What the model is and how it was trained, as the rows of `info`."""
    return _corpus_facts(model) | _training_facts(model) | _auto_facts(model) | _reading_facts(model)


def _corpus_facts(model: Model) -> Facts:
    corpus = model.corpus
    facts: Facts = {"corpus": plain(model.provenance.corpus or "data from Python")}
    if model.provenance.more:
        facts["more_paths"] = len(model.provenance.more)
    return facts | {
        "kind": corpus.values.name or corpus.kind,
        "documents": corpus.n_documents,
        "words": corpus.n_words,
        "indexed_words": corpus.counts.n_words,
        "non_zeros": corpus.counts.rows.nnz,
        "total_weight": float(corpus.lengths[:].sum()),
    }


def _training_facts(model: Model) -> Facts:
    settings = model.settings
    rule = model.main.config.rule
    last_iteration, likelihood = model.main.history[-1]
    facts: Facts = {
        "topics": model.main.n_topics,
        "iterations": last_iteration + 1,
        "likelihood": likelihood,
        "seed": settings.seed,
    }
    facts |= subset(rule._asdict(), Settings._fields)
    if rule.mixes:
        facts["mixes"] = rule.mixes
    if settings.seed_words:
        facts["seeded_topics"] = len(settings.seed_words)
    return facts | {
        "tolerance": settings.tolerance,
        "auto": _shown(settings.auto),
        "members": len(model.members),
        "member_topics": " ".join(str(member.n_topics) for member in model.members),
        "start": "warm" if model.provenance.is_warm else "cold",
        "trained_by": f"plsa {model.provenance.version}",
    }


def _auto_facts(model: Model) -> Facts:
    """What `--auto` chose and why, and what it had to leave out."""
    choices = model.choices
    facts: Facts = {}
    if choices:
        facts |= {f"auto_{name}": reason for name, reason in choices.reasons.items()}
    if model.scoring.member_weights and not model.scoring.reranker:
        facts["auto_blend"] = "none: there is no room for item-to-item tables of so many items"
    if choices and choices.basis and choices.basis.wanted_memory:
        mebibytes = math.ceil(choices.basis.wanted_memory / _MEBIBYTE)
        facts["auto_memory"] = f"too little for the full model, which needs --memory {mebibytes}M"
    return facts


def _reading_facts(model: Model) -> Facts:
    corpus = model.corpus
    facts: Facts = {}
    if corpus.reading.languages:
        facts["language"] = " ".join(corpus.reading.languages)
    return facts | {f"read_{name}": _shown(value) for name, value in corpus.reading.given().items()}


def _shown(setting: object) -> object:
    """A setting as one short cell of a row."""
    if isinstance(setting, list | dict):
        return f"{len(setting)} entries"
    if isinstance(setting, bool):
        return "yes" if setting else "no"
    return plain(setting) if isinstance(setting, str) else setting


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
    # How well the other members reproduce each topic. None if there are no others.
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
    duplicate = np.flatnonzero(originals(affinities) != topics)
    # A model's only topic is the whole corpus, and that is no fault.
    collapsed = np.flatnonzero((affinities_to_corpus > DUPLICATE) & (main.n_topics > 1))
    common_words = []
    if corpus.kind != "log":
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
