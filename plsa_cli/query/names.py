"""The names that a person gives to topics, and keeping each on its theme while the model changes.

A name belongs to the words that its topic had when it was given, and not to the topic's number. Whenever
names are read, or carried to a new model, each is checked against its words. One that fits no topic is set
aside.
"""

from collections import Counter
from typing import NamedTuple

import numpy as np

from plsa_cli.corpus.corpus import Corpus
from plsa_cli.errors import announce, counted, listed
from plsa_cli.model import Model
from plsa_cli.query.names_file import HIDDEN, NAMES_FILE, NameRow, NamesFile, cleaned
from plsa_cli.query.topics import DISTINCTIVE, top_words
from plsa_cli.runtime.arrays import Array

# A theme is known by this many words, and an unnamed one is shown by this many.
_THEME_WORDS = 20
_LABEL_WORDS = 3
# A word with under this fraction of its topic's top probability is only there because every word is.
_FAINT = 1e-3
# A name may move to another topic if the cosine of their words is this high.
_CLEAR_MATCH = 0.55
# It may stay on its own topic at this cosine. Real themes kept about 0.6 when half of their texts were new.
_STILL_A_MATCH = 0.45
# A match is in doubt if another, for the same name or the same topic, has this fraction of its cosine.
_RIVAL = 0.7
# Themes may be alike from the start. A topic has taken in another if their cosine has risen by this much.
_GROWN_ALIKE = 0.15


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

    def shares(self, p_z_given_d: Array) -> Array:
        return p_z_given_d if self.grouping is None else p_z_given_d @ self.grouping


class Names(NamedTuple):
    """The names of one model's topics, and those that are `aside` because they fit none of them."""

    # For each topic: its name or "", and the words that it had when it was named, or none.
    names: list[str]
    named_words: list[list[str]]
    aside: list[NameRow]

    @classmethod
    def seeded(cls, model: Model) -> "Names":
        """The names that a model has before anybody gives one: those of its seeded themes."""
        names = list(model.settings.seed_words or ())
        names += [""] * (model.main.n_topics - len(names))
        return cls(names, [[] for _ in names], [])

    @classmethod
    def read(cls, model: Model, text: str | None, *, strict: bool = True) -> "Names":
        """From the text of a file of names. Unless `strict`, a row that makes no sense is set aside."""
        if text is None:
            return cls.seeded(model)
        file = NamesFile.parse(text)
        has_same_numbers = file.lineage in (None, _lineage(model))
        if has_same_numbers and strict:
            file.require_topics_below(model.main.n_topics)
        return _placed(file.rows, model, has_same_numbers)

    @classmethod
    def of(cls, model: Model) -> "Names":
        """The model's names. Any that a retrain by another release has left behind are announced."""
        names = cls.read(model, model.naming.text)
        names.announce_set_aside(model.naming.text)
        return names

    def carried(self, previous: Model, model: Model) -> "Names":
        """These names of the `previous` model, on the topics of `model` that are the same themes."""
        rows = self._rows(previous)
        words = sorted({word for row in rows for word in row.words})
        spellings = dict(zip(words, _respelled(words, previous.corpus, model.corpus), strict=True))
        rows = [row._replace(words=[spellings[word] for word in row.words]) for row in rows]
        return _placed(rows, model, _lineage(previous) == _lineage(model))

    def merged(self, base: "Names", stored: "Names") -> "Names":
        """The `stored` names, with the changes that led from `base` to these. All three are of one model.

        Where both sides have changed a topic's name, the stored one is set aside.
        """
        names = list(stored.names)
        named_words = list(stored.named_words)
        given_again = [row for row in base.aside if row not in self.aside]
        aside = [row for row in stored.aside if row not in given_again]
        aside += [row for row in self.aside if row not in aside + base.aside]
        for topic, name in enumerate(self.names):
            if name in (base.names[topic], stored.names[topic]):
                continue
            if stored.names[topic] not in ("", base.names[topic]):
                aside.append(NameRow(None, stored.names[topic], stored.named_words[topic]))
            names[topic] = name
            named_words[topic] = self.named_words[topic]
        return Names(names, named_words, aside)

    def renamed(self, topic: int, name: str) -> "Names":
        """With `name` on `topic`. A name that was set aside, and is now given again, is no longer aside."""
        names = list(self.names)
        named_words = list(self.named_words)
        names[topic] = cleaned(name)
        named_words[topic] = []
        aside = [row for row in self.aside if row.name == HIDDEN or row.name != names[topic]]
        return Names(names, named_words, aside)

    def text(self, model: Model) -> str:
        return NamesFile(_lineage(model), self._rows(model)).text()

    def themes(self) -> Themes:
        first_topics: dict[str | int, int] = {}
        owners = [first_topics.setdefault(name.casefold() or z, z) for z, name in enumerate(self.names)]
        topics = np.array([z for key, z in first_topics.items() if key != HIDDEN], int)
        if len(topics) == len(owners):
            return Themes(topics, None)
        return Themes(topics, np.equal.outer(owners, topics).astype(np.float32))

    def labels(self, model: Model) -> list[str]:
        """The names, with its first words for a topic that has none."""
        first_words = _telling_words(model, _LABEL_WORDS)
        return [name or ", ".join(words) for name, words in zip(self.names, first_words, strict=True)]

    def announce_set_aside(self, earlier_text: str | None, place: str = NAMES_FILE) -> None:
        """Say which names are aside now that were not in the `earlier_text` of the file."""
        n_aside = Counter(row.name for row in self.aside)
        n_aside -= Counter(row.name for row in NamesFile.parse(earlier_text or "").rows if row.topic is None)
        if names := list(n_aside.elements()):
            cause = f"no topic clearly matches {counted(len(names), 'name')}: {listed(names)}"
            announce(f"{place}: {cause}; such a name is set aside, and `plsa name` gives it again")

    def _rows(self, model: Model) -> list[NameRow]:
        """A row for each topic, and then those that are aside. An unnamed topic has today's words."""
        topics = zip(self.names, self.named_words, _telling_words(model), strict=True)
        rows = [NameRow(z, name, named or today) for z, (name, named, today) in enumerate(topics)]
        return rows + self.aside


def _placed(rows: list[NameRow], model: Model, has_same_numbers: bool) -> Names:
    """Put each row's name on the topic that has its words, or else aside.

    If the rows number the topics as `model` does, a name stays on its number for as long as the words agree.
    """
    names = Names.seeded(model)
    seeded_names = set(names.names)
    cosines = _cosines([row.words for row in rows], _telling_words(model), model.corpus)
    stays = _staying(rows, cosines, model.corpus) if has_same_numbers else np.zeros(len(rows), bool)
    for row, is_staying in zip(rows, stays, strict=True):
        if is_staying and row.topic is not None:
            names.names[row.topic] = row.name
            names.named_words[row.topic] = row.words if row.name else []
    # The names that were in use choose before those that were aside.
    moving = [i for i, row in enumerate(rows) if row.name and not stays[i]]
    for i in sorted(moving, key=lambda i: rows[i].topic is None):
        row = rows[i]
        topic = _clear_match(i, rows, cosines)
        if topic is not None and names.names[topic] in ("", row.name):
            names.names[topic] = row.name
            names.named_words[topic] = row.words
        elif row.name not in seeded_names and row._replace(topic=None) not in names.aside:
            names.aside.append(row._replace(topic=None))
    return names


def _staying(rows: list[NameRow], cosines: Array, corpus: Corpus) -> Array:
    """A mask of the rows whose own topic is still their theme. `cosines` is rows x topics.

    A row with no words cannot be checked, and stays. A topic that has grown like another row's theme is
    a mix of two, so its own row does not stay either.
    """
    topics = np.array([-1 if row.topic is None else row.topic for row in rows], int)
    is_numbered = (topics >= 0) & (topics < cosines.shape[1])
    has_words = np.array([bool(row.words) for row in rows], bool)
    own_cosines = np.zeros(len(rows))
    own_cosines[is_numbered] = cosines[is_numbered, topics[is_numbered]]
    still_matches = own_cosines >= np.maximum(_STILL_A_MATCH, _RIVAL * cosines.max(axis=1))
    stays = is_numbered & (still_matches | ~has_words)
    row_cosines = _cosines([row.words for row in rows], [row.words for row in rows], corpus)
    row_names = np.array([row.name for row in rows], object)
    for i in np.flatnonzero(stays & has_words & (row_names != "")):
        to_its_topic = cosines[:, topics[i]]
        is_other_theme = (topics >= 0) & (row_names != row_names[i])
        has_grown_alike = to_its_topic >= row_cosines[:, i] + _GROWN_ALIKE
        is_rival = to_its_topic >= _RIVAL * own_cosines[i]
        stays[i] = not (is_other_theme & has_grown_alike & is_rival).any()
    return stays


def _clear_match(i: int, rows: list[NameRow], cosines: Array) -> int | None:
    """The topic that has the words of row `i`, unless another topic or another row in use comes close."""
    topic = int(cosines[i].argmax())
    is_rival_row = [row.topic is not None and row.name != rows[i].name for row in rows]
    rivals = np.concatenate([np.delete(cosines[i], topic), cosines[is_rival_row, topic]])
    is_clear = cosines[i, topic] >= _CLEAR_MATCH and rivals.max(initial=0) < _RIVAL * cosines[i, topic]
    return topic if is_clear else None


def _lineage(model: Model) -> str:
    return model.provenance.lineage or "0"


def _telling_words(model: Model, n: int = _THEME_WORDS) -> list[list[str]]:
    """Each topic's distinctive words, without those that it all but lacks."""
    words_by_topic = []
    for topic, ids in enumerate(top_words(model.main, n, DISTINCTIVE)):
        probabilities = model.main.p_w_given_z[ids, topic]
        words_by_topic.append(model.corpus.shown_words(ids[probabilities >= _FAINT * probabilities.max()]))
    return words_by_topic


def _respelled(words: list[str], previous: Corpus, corpus: Corpus) -> list[str]:
    """Words that `previous` showed, as `corpus` shows them. A title or a stem's spelling may change."""
    old_ids = previous.words.find(words)
    if previous.labels is not None:
        old_ids = np.where(old_ids >= 0, old_ids, previous.labels.find(words))
    if previous.stems and corpus.stems:
        new_ids = corpus.stems.find(previous.stems.take(np.maximum(old_ids, 0)))
    else:
        new_ids = corpus.words.find(previous.words.take(np.maximum(old_ids, 0)))
    is_known = (old_ids >= 0) & (new_ids >= 0)
    respelled = corpus.shown_words(np.maximum(new_ids, 0))
    return [new if known else old for old, new, known in zip(words, respelled, is_known, strict=True)]


def _cosines(old_lists: list[list[str]], new_lists: list[list[str]], corpus: Corpus) -> Array:
    """Old x new lists of words: their cosines, in which a word counts less the later it comes."""
    old_vectors = [_word_vector(words, corpus) for words in old_lists]
    cosines = np.zeros((len(old_lists), len(new_lists)))
    holders: dict[str, list[tuple[int, float]]] = {}
    for topic, words in enumerate(new_lists):
        for word, weight in _word_vector(words, corpus).items():
            holders.setdefault(word, []).append((topic, weight))
    for row, vector in zip(cosines, old_vectors, strict=True):
        for word, old_weight in vector.items():
            for topic, new_weight in holders.get(word, ()):
                row[topic] += old_weight * new_weight
    return cosines


def _word_vector(words: list[str], corpus: Corpus) -> dict[str, float]:
    """Each word's weight in a unit vector. A phrase stands for its words, since phrases come and go."""
    if corpus.kind == "text":
        words = [part for word in words for part in word.split("_")]
    distinct = list(dict.fromkeys(words))
    weights = (np.arange(len(distinct)) + 2.0) ** -0.5
    return dict(zip(distinct, (weights / np.linalg.norm(weights)).tolist(), strict=True))
