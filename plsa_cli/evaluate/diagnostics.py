"""What can be said of a model with no further data."""

from dataclasses import dataclass

import numpy as np

from plsa_cli.arrays import Array, blocks
from plsa_cli.errors import counted
from plsa_cli.evaluate.coherence import DIVERSITY_WORDS, TOP_WORDS, diversity, npmi
from plsa_cli.likeness import DUPLICATE, affinities, originals
from plsa_cli.model import Member, Model
from plsa_cli.query.topics import top_words

# A topic is empty below this fraction of an equal share.
_EMPTY = 0.02
# A difference between mean ratings, in deviations, that makes another taste.
_TASTE = 0.1
_TOPICS_NAMED = 12


@dataclass(frozen=True)
class Diagnosis:
    coherences: Array
    diversity: float
    affinities: Array
    # Topic numbers. A duplicate repeats an earlier topic; a collapsed one repeats the corpus as a whole.
    empty: Array
    duplicate: Array
    collapsed: Array

    def rows(self) -> list[tuple[str, float | str]]:
        return [
            ("npmi", float(self.coherences.mean())),
            ("diversity", self.diversity),
            ("empty_topics", len(self.empty)),
            ("duplicate_topics", len(self.duplicate)),
            ("collapsed_topics", len(self.collapsed)),
            *(("diagnosis", finding) for finding in self.findings()),
        ]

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
            found.append(
                f"{counted(len(self.duplicate), 'duplicate topic')} ({pairs}). Fewer topics would do."
            )
        if len(self.empty):
            found.append(f"{_named(self.empty)} almost empty. Fewer topics would do.")
        return found or ["No topic is empty, a duplicate or collapsed."]


def diagnose(model: Model) -> Diagnosis:
    main, corpus = model.main, model.corpus
    words, affinity = top_words(main, DIVERSITY_WORDS), affinities(main.p_w_given_z)
    to_corpus = _affinity_to_corpus(main)
    if model.settings.ratings:
        alike, like_all = _alike_in_ratings(main)
        affinity, to_corpus = affinity * alike, to_corpus * like_all
    return Diagnosis(
        coherences=npmi(corpus.counts, len(corpus.documents), words[:, :TOP_WORDS]),
        diversity=diversity(words),
        affinities=affinity,
        empty=np.flatnonzero(main.p_z[:] < _EMPTY / main.n_topics),
        duplicate=np.flatnonzero(originals(affinity) != np.arange(main.n_topics)),
        collapsed=np.flatnonzero((to_corpus > DUPLICATE) & (main.n_topics > 1)),
    )


def _affinity_to_corpus(member: Member) -> Array:
    total = np.zeros(member.n_topics)
    for rows in blocks(*member.p_w_given_z.shape):
        part = member.p_w_given_z[rows]
        total += np.sqrt(part @ member.p_z[:].astype(np.float32)) @ np.sqrt(part)
    return total


def _alike_in_ratings(member: Member) -> tuple[Array, Array]:
    """Topics of ratings differ in how they rate, not in what. To each other, and to their mean."""
    p_z, means = member.p_z[:], member.extras["means"][:]
    offsets = (means - (means @ p_z)[:, None]) * np.sqrt(member.p_w_given_z[:] @ p_z)[:, None] / _TASTE
    products = offsets.T @ offsets
    squares = np.diag(products)
    return np.exp(2 * products - squares - squares[:, None]), np.exp(-squares)


def _named(topics: Array) -> str:
    numbers = ", ".join(map(str, topics[:_TOPICS_NAMED]))
    more = f" and {len(topics) - _TOPICS_NAMED} more" if len(topics) > _TOPICS_NAMED else ""
    return f"Topic {numbers} is" if len(topics) == 1 else f"Topics {numbers}{more} are"
