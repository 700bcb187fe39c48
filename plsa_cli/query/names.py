"""The names that a person gives to topics: their text, their themes, and following them to a new model.

The text has a row for each topic, with its name and its most telling words. Its first line says which topics
the numbers mean. If those are not the model's, the names are matched with its topics by the words.
"""

import re
from typing import NamedTuple

import numpy as np

from plsa_cli.errors import PlsaError, plain, quoted
from plsa_cli.model import Model
from plsa_cli.query.topics import DISTINCTIVE, top_words
from plsa_cli.runtime.arrays import Array

NAMES_FILE, HIDDEN, ASIDE = "names.tsv", "(hidden)", "-"
_HEADER = "# Names for topics {}. Edit the second column. Equal names merge, and (hidden) hides."
_WORDS, _LABEL_WORDS, _FAINT = 20, 3, 1e-3
# A name follows the topic that has this much of its words, unless another pairing has this fraction of that.
_CLEAR, _RIVAL = 0.55, 0.7


class Entry(NamedTuple):
    """A row of the text. A name that is set aside has no topic."""

    topic: int | None
    name: str
    words: list[str]


class Themes(NamedTuple):
    """Topics with one name are one theme, which has the number of the first. A hidden topic is in none."""

    topics: Array
    # Topics x themes, ones and zeros; or None if each topic is a theme.
    grouping: Array | None

    def places(self) -> list[int | None]:
        """For each topic, its theme's place among `topics`."""
        if self.grouping is None:
            return list(range(len(self.topics)))
        return [int(row.argmax()) if row.any() else None for row in self.grouping]

    def shares(self, mixes: Array) -> Array:
        return mixes if self.grouping is None else mixes @ self.grouping


class Names(NamedTuple):
    """Each topic's name, or "", and the names that fit no topic of this model."""

    names: list[str]
    aside: list[Entry]

    @classmethod
    def of(cls, model: Model, text: str | None, *, strict: bool = True) -> "Names":
        """Unless `strict`, a row that makes no sense is set aside instead of refused."""
        seeded = [*(model.settings.seed_words or ())]
        names = seeded + [""] * (model.main.n_topics - len(seeded))
        if text is None:
            return cls(names, [])
        found = re.match(r'"?# Names for topics (\w+)', text)
        is_own = not found or found[1] == _lineage(model)
        entries = _entries(text, len(names) if is_own else None, strict)
        if not is_own:
            return cls(names, []).joined(model, entries)
        for topic, name, _ in entries:
            names[topic or 0] = names[0] if topic is None else name
        return cls(names, [entry for entry in entries if entry.topic is None and entry.name])

    def joined(self, model: Model, entries: list[Entry]) -> "Names":
        """These names, with those of another model's `entries` on the unnamed topics that clearly match."""
        names, aside = list(self.names), list(self.aside)
        overlaps = _overlaps([entry.words for entry in entries], _telling_words(model))
        is_live = np.array([entry.topic is not None for entry in entries])
        for i, entry in sorted(enumerate(entries), key=lambda pair: pair[1].topic is None):
            topic, is_other = (
                int(overlaps[i].argmax()),
                np.array([other.name != entry.name for other in entries]),
            )
            rivals = np.append(np.delete(overlaps[i], topic), overlaps[is_live & is_other, topic])
            is_clear = overlaps[i, topic] >= _CLEAR and rivals.max(initial=0) < _RIVAL * overlaps[i, topic]
            if entry.name and is_clear and names[topic] in ("", entry.name):
                names[topic] = entry.name
            elif (
                entry.name
                and entry._replace(topic=None) not in aside
                and entry.name not in (model.settings.seed_words or ())
            ):
                aside.append(entry._replace(topic=None))
        return Names(names, aside)

    def entries(self, model: Model) -> list[Entry]:
        own = map(Entry, range(len(self.names)), self.names, _telling_words(model))
        return [*own, *self.aside]

    def text(self, model: Model) -> str:
        rows = (
            [ASIDE if topic is None else str(topic), name, *words]
            for topic, name, words in self.entries(model)
        )
        return "\n".join([_HEADER.format(_lineage(model)), *map("\t".join, rows), ""])

    def renamed(self, topic: int, name: str) -> "Names":
        names = [cleaned(name) if z == topic else own for z, own in enumerate(self.names)]
        return Names(
            names,
            [
                entry
                for entry in self.aside
                if entry.name == HIDDEN or entry.name not in names[topic : topic + 1]
            ],
        )

    def themes(self) -> Themes:
        firsts: dict[str | int, int] = {}
        owners = np.array([firsts.setdefault(name.casefold() or z, z) for z, name in enumerate(self.names)])
        topics = np.array([z for key, z in firsts.items() if key != HIDDEN], int)
        return Themes(
            topics, None if len(topics) == len(owners) else (owners[:, None] == topics).astype(np.float32)
        )

    def labels(self, model: Model) -> list[str]:
        """The names, with its first words for a topic that has none."""
        words = _telling_words(model, _LABEL_WORDS)
        return [name or ", ".join(own) for name, own in zip(self.names, words, strict=True)]


def cleaned(name: str) -> str:
    name = " ".join(plain(name).split())
    return HIDDEN if name.casefold() == HIDDEN else name


def _lineage(model: Model) -> str:
    return model.provenance.lineage or "0"


def _telling_words(model: Model, n: int = _WORDS) -> list[list[str]]:
    """Each topic's distinctive words, without those that it all but lacks."""
    ids = top_words(model.main, n, DISTINCTIVE)
    weights = model.main.p_w_given_z[ids.ravel(), np.repeat(np.arange(len(ids)), ids.shape[1])].reshape(
        ids.shape
    )
    kept = weights >= _FAINT * weights.max(axis=1, keepdims=True)
    return [model.corpus.shown_words(own[is_kept]) for own, is_kept in zip(ids, kept, strict=True)]


def _entries(text: str, n_topics: int | None, strict: bool) -> list[Entry]:
    entries = []
    for number, line in enumerate(text.splitlines(), 1):
        if not line.strip() or line.lstrip(' "').startswith("#"):
            continue
        # An editor may have put a space for the tab, and a spreadsheet quotes around a cell.
        cells = line.split("\t") if "\t" in line else line.split(None, 1)
        cells = [
            re.sub(r'^"(.*)"$', lambda found: found[1].replace('""', '"'), cell.strip()) for cell in cells
        ]
        first, name, *words = [*cells, ""][: max(len(cells), 2)]
        topic = int(first) if re.fullmatch("[0-9]{1,9}", first) and int(first) < (n_topics or 10**9) else None
        if topic is None and first != ASIDE and first.lower() != "topic" and strict and n_topics:
            remedy = f"start the line with a number up to {n_topics - 1}, and a tab"
            raise PlsaError(f"{NAMES_FILE}:{number}: {quoted(first)} is not a topic; {remedy}")
        if first.lower() != "topic":
            entries.append(Entry(topic, cleaned(name), [word for word in words if word]))
    return entries


def _overlaps(old: list[list[str]], new: list[list[str]]) -> Array:
    """The cosine of each pair of word lists, in which a word counts less the later it comes."""
    columns = {
        word: i
        for i, word in enumerate({word for words in old for word in words} & {w for ws in new for w in ws})
    }

    def vectors(lists: list[list[str]]) -> Array:
        matrix = np.zeros((len(lists), len(columns)), np.float32)
        for row, words in zip(matrix, lists, strict=True):
            weights = (np.arange(len(words)) + 2.0) ** -0.5
            for word, weight in zip(words, weights / np.linalg.norm(weights), strict=True):
                if word in columns:
                    row[columns[word]] = weight
        return matrix

    return vectors(old) @ vectors(new).T
