"""What can be said of a model with no further data: its facts, its coherence, and its faulty topics."""

from typing import Any, NamedTuple

import numpy as np

from plsa_cli.corpus.corpus import Counts
from plsa_cli.errors import counted, plain
from plsa_cli.model import Model
from plsa_cli.options import Settings, subset
from plsa_cli.query.topics import DUPLICATE, originals, top_words
from plsa_cli.runtime.arrays import Array

TOP_WORDS, DIVERSITY_WORDS = 10, 25
# A topic is empty below this fraction of an equal share.
_EMPTY = 0.02
_TOPICS_NAMED = 12
# Topics fitted to noise reach about 0.15, and arbitrary parts of one theme about this.
STABLE = 0.3
# A word leads many topics from this many, and this share of all.
_MANY_TOPICS, _MANY_SHARE = 4, 0.25
_ALL_WELL = "No topic is empty, a duplicate or collapsed."
# The fields of a Diagnosis that list faulty topics, from the mildest, and what such a topic is called.
_FAULTS = {"empty": "almost empty", "duplicate": "duplicate", "collapsed": "collapsed"}


def describe(model: Model) -> dict[str, Any]:
    """What the model is and how it was trained, as the rows of `info`."""
    corpus, main, rule = model.corpus, model.main, model.main.config.rule
    last_iteration, likelihood = main.history[-1]
    source, settings = model.provenance, model.settings
    facts: dict[str, Any] = {"corpus": plain(source.corpus or "data from Python")}
    facts |= {"more_paths": len(source.more)} if source.more else {}
    facts |= {"kind": corpus.values.name or corpus.kind, "documents": corpus.n_documents}
    facts |= {"words": corpus.n_words, "indexed_words": corpus.counts.n_words}
    facts |= {"non_zeros": corpus.counts.rows.nnz, "total_weight": float(corpus.lengths[:].sum())}
    facts |= {"topics": main.n_topics, "iterations": last_iteration + 1, "likelihood": likelihood}
    facts |= {"seed": settings.seed} | subset(rule._asdict(), Settings._fields)
    facts |= {"mixes": rule.mixes} if rule.mixes else {}
    facts |= {"seeded_topics": len(settings.seed_words)} if settings.seed_words else {}
    facts |= {"tolerance": settings.tolerance, "auto": _shown(settings.auto), "members": len(model.members)}
    facts |= {"member_topics": " ".join(str(member.n_topics) for member in model.members)}
    facts |= {"start": "warm" if source.is_warm else "cold", "trained_by": f"plsa {source.version}"}
    if model.choices:
        facts |= {f"auto_{name}": reason for name, reason in model.choices.reasons.items()}
    if model.scoring.member_weights and not model.scoring.reranker:
        facts["auto_blend"] = "none: there is no room for item-to-item tables of so many items"
    if model.choices and model.choices.basis and (wanted := model.choices.basis.wanted_memory):
        facts["auto_memory"] = f"too little for the full model, which needs --memory {-(-wanted >> 20)}M"
    facts |= {"language": " ".join(corpus.reading.languages)} if corpus.reading.languages else {}
    return facts | {f"read_{name}": _shown(value) for name, value in corpus.reading.given().items()}


def _shown(setting: Any) -> Any:
    if isinstance(setting, list | dict):
        return f"{len(setting)} entries"
    if isinstance(setting, bool):
        return "yes" if setting else "no"
    return plain(setting) if isinstance(setting, str) else setting


class Diagnosis(NamedTuple):
    """Each topic's coherence, the topics x topics affinities, and the topics that are at fault."""

    coherences: Array
    diversity: float
    affinities: Array
    # Topic numbers. A duplicate repeats an earlier topic; a collapsed one repeats the corpus as a whole.
    empty: Array
    duplicate: Array
    collapsed: Array
    # Words that are among the top ones of many topics, and so tell none apart.
    common_words: list[str]
    # For an ensemble.
    stabilities: Array | None

    def rows(self) -> list[tuple[str, float | str]]:
        faults = [(f"{kind}_topics", len(getattr(self, kind))) for kind in _FAULTS]
        findings = [("diagnosis", finding) for finding in self.findings()]
        measures = [("npmi", float(self.coherences.mean())), ("diversity", self.diversity), *faults]
        if self.stabilities is not None:
            measures += [
                ("stability", float(self.stabilities.mean())),
                ("unstable_topics", len(self.unstable)),
            ]
        return [*measures, *findings]

    @property
    def unstable(self) -> Array:
        """The topics, other than empty ones, that the rest of the ensemble does not reproduce."""
        own = np.ones(0) if self.stabilities is None else self.stabilities
        return np.setdiff1d(np.flatnonzero(own < STABLE), self.empty)

    def flaw(self, topic: int) -> str:
        """The worst fault of `topic`, or "" if it has none."""
        mildest = "unstable" if topic in self.unstable else ""
        return next(
            (name for kind, name in reversed(_FAULTS.items()) if topic in getattr(self, kind)), mildest
        )

    @property
    def has_findings(self) -> bool:
        return self.findings() != [_ALL_WELL]

    def findings(self) -> list[str]:
        """In plain words, each with what to do about it."""
        found = []
        if len(self.collapsed):
            found.append(
                f"{_named(self.collapsed)} collapsed: no different from the corpus as a whole. Train for "
                "more iterations, with a higher --beta or less smoothing, or use --auto."
            )
        if len(self.duplicate):
            first = originals(self.affinities)
            pairs = ", ".join(f"{z} repeats {first[z]}" for z in self.duplicate[:_TOPICS_NAMED])
            duplicates = counted(len(self.duplicate), "duplicate topic")
            found.append(f"{duplicates} ({pairs}). Fewer topics would do.")
        if len(self.empty):
            found.append(f"{_named(self.empty)} almost empty. Fewer topics would do.")
        if len(self.unstable):
            cause = "unstable: the other members do not reproduce them"
            found.append(f"{_named(self.unstable)} {cause}. Trust them less, or try fewer topics.")
        if words := self.common_words:
            found.append(
                f"Words that lead many topics: {' '.join(words)}. Put them in a file for --stopwords."
            )
        return found or [_ALL_WELL]


def diagnose(model: Model, affinity: Array, to_corpus: Array) -> Diagnosis:
    """Judge the main model, given how alike its topics are to each other and each to the whole corpus."""
    main, corpus = model.main, model.corpus
    words = top_words(main, DIVERSITY_WORDS)
    coherences = npmi(corpus.counts, len(corpus.documents), words[:, :TOP_WORDS])
    empty = np.flatnonzero(main.p_z[:] < _EMPTY / main.n_topics)
    duplicate = np.flatnonzero(originals(affinity) != np.arange(main.n_topics))
    collapsed = np.flatnonzero((to_corpus > DUPLICATE) & (main.n_topics > 1))
    distinct = np.setdiff1d(np.arange(main.n_topics), np.union1d(duplicate, collapsed))
    common = (
        []
        if corpus.kind == "log"
        else corpus.words.take(_common(words[distinct, :TOP_WORDS], corpus.n_words))
    )
    stabilities = None if main.stability is None else main.stability[:]
    return Diagnosis(coherences, diversity(words), affinity, empty, duplicate, collapsed, common, stabilities)


def _common(top_words: Array, n_words: int) -> Array:
    """The words that lead many topics, the commonest first. In a small vocabulary, all would."""
    ids, counts = np.unique(top_words, return_counts=True)
    is_common = (counts >= max(_MANY_TOPICS, _MANY_SHARE * len(top_words))) & (n_words >= top_words.size)
    return ids[is_common][np.argsort(-counts[is_common], kind="stable")][: 2 * _TOPICS_NAMED]


def _named(topics: Array) -> str:
    numbers = ", ".join(map(str, topics[:_TOPICS_NAMED]))
    more = f" and {len(topics) - _TOPICS_NAMED} more" if len(topics) > _TOPICS_NAMED else ""
    return f"Topic {numbers} is" if len(topics) == 1 else f"Topics {numbers}{more} are"


def npmi(counts: Counts, n_documents: int, top_words: Array) -> Array:
    """For each row of `top_words`, the mean over its pairs of log(p(a,b) / p(a)p(b)) / -log p(a,b).

    The probabilities are shares of documents. A pair that never meets scores -1, and one that is in
    every document 1. A topic of one word scores 0.
    """
    n_topics, n = top_words.shape
    if n < 2:
        return np.zeros(n_topics)
    words, places = np.unique(top_words, return_inverse=True)
    sets = np.array([_document_bits(counts, word) for word in words])
    a, b = np.triu_indices(n, 1)
    scores = np.empty(n_topics)
    for z, bits in enumerate(sets[topic] for topic in places.reshape(n_topics, n)):
        alone = np.bitwise_count(bits).sum(axis=1) / n_documents
        both = np.bitwise_count(bits[a] & bits[b]).sum(axis=1) / n_documents
        with np.errstate(divide="ignore", invalid="ignore"):
            pairs = np.log(both / (alone[a] * alone[b])) / -np.log(both)
        scores[z] = np.select([both == 0, both >= 1], [-1, 1], pairs).mean()
    return scores


def diversity(top_words: Array) -> float:
    """The share of the topics' top words that are distinct."""
    return len(np.unique(top_words)) / top_words.size


def _document_bits(counts: Counts, word: int) -> Array:
    """A bit for each document, set where it has `word`."""
    holds = np.zeros(-(-counts.n_documents // 64) * 64, bool)
    holds[counts.postings(np.array([word])).indices[:]] = True
    return np.packbits(holds).view(np.uint64)
