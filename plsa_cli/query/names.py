"""The names that a person gives to topics, and keeping each on its subject while the model changes.

A name belongs to the words that its topic had when it was given, and not to the topic's number. Whenever
names are read, or carried to a new model, each is checked against its words. One that fits no topic is set
aside: it is kept without a topic, and returns if a later model has its subject again.

Topics that have the same name make one theme. The special name HIDDEN marks a topic as junk, which is in no
theme. The thresholds are heuristic.
"""

from collections import Counter
from typing import NamedTuple

import numpy as np

from plsa_cli.corpus.corpus import Corpus, Texts, comparable_words
from plsa_cli.errors import announce, counted, listed
from plsa_cli.model.trained import Model
from plsa_cli.query.names_file import HIDDEN, NAMES_FILE, NameRow, NamesFile, cleaned
from plsa_cli.query.topics import DISTINCTIVE, top_words
from plsa_cli.runtime.arrays import Array

# A topic's subject is known by this many words, and an unnamed topic is shown by this many.
_SUBJECT_WORDS = 20
_LABEL_WORDS = 3
# A word with under this fraction of its topic's top probability is all but absent from the topic.
_FAINT = 1e-3
# A name may move to another topic if the cosine of their words is this high.
_CLEAR_MATCH = 0.55
# It may stay on its own topic at this cosine. Real topics kept about 0.6 when half of their texts were new.
_STILL_A_MATCH = 0.45
# A match is in doubt if another, for the same name or the same topic, has this fraction of its cosine.
_RIVAL = 0.7
# Subjects may be alike from the start. A topic has taken in another if their cosine has risen by this much.
_GROWN_ALIKE = 0.15
# In a list of words, the one at position i from 0 weighs 1 / sqrt(i + this).
_POSITION_OFFSET = 2.0


class Themes(NamedTuple):
    """Topics with one name are one theme, which has the number of the first. A hidden topic is in none."""

    # The first topic of each theme, in rising order.
    topics: Array
    # Topics x themes, ones and zeros; or None if each topic is a theme.
    grouping: Array | None

    def places(self) -> list[int | None]:
        """For each topic, its theme's place among `topics`, or None if it is hidden."""
        if self.grouping is None:
            return list(range(len(self.topics)))
        return [int(row.argmax()) if row.any() else None for row in self.grouping]

    def shares(self, p_z_given_d: Array) -> Array:
        """Documents x themes: the sum of p(z|d) over each theme's topics."""
        return p_z_given_d if self.grouping is None else p_z_given_d @ self.grouping


class Names(NamedTuple):
    """The names of one model's topics, and those that are `aside` because they fit none of them."""

    # For each topic: its name or "", and the words that it had when it was named, or none.
    names: list[str]
    named_words: list[list[str]]
    aside: list[NameRow]

    @classmethod
    def seeded(cls, model: Model) -> "Names":
        """The names before anybody gives one. Topics begun from seed words come first, and have names."""
        # `seed_words` has the words of each such topic by its name.
        names = list(model.settings.seed_words or ())
        names += [""] * (model.main.n_topics - len(names))
        return cls(names, [[] for _ in names], [])

    @classmethod
    def read(cls, model: Model, text: str | None, *, strict: bool = True) -> "Names":
        """From the text of a file of names, or None if there is no file.

        If `strict`, a row that starts with no topic's number may be an error. Otherwise its name goes to the
        topic that has its words, or is set aside.
        """
        if text is None:
            return cls.seeded(model)
        file = NamesFile.parse(text)
        has_same_numbers = file.lineage in (None, _lineage(model))
        if has_same_numbers and strict:
            file.require_topics_below(model.main.n_topics)
        return _placed(file.rows, model, has_same_numbers)

    @classmethod
    def of(cls, model: Model) -> "Names":
        """The model's names. Any that its file has on a topic, but that fit none, are announced.

        That happens if the model was retrained and the file not rewritten, as by another release of plsa.
        """
        names = cls.read(model, model.naming.text)
        names.announce_set_aside(model.naming.text)
        return names

    def carried(self, previous: Model, model: Model) -> "Names":
        """These names of the `previous` model, on the topics of `model` that have the same subjects."""
        rows = self._rows(previous)
        words = sorted({word for row in rows for word in row.words})
        spellings = dict(zip(words, _respelled(words, previous.corpus, model.corpus), strict=True))
        rows = [row._replace(words=[spellings[word] for word in row.words]) for row in rows]
        return _placed(rows, model, has_same_numbers=_lineage(previous) == _lineage(model))

    def merged(self, base: "Names", stored: "Names") -> "Names":
        """A three-way merge: the `stored` names, with the changes that led from `base` to these.

        All three are of one model. Where both sides have changed a topic's name, the stored one is set aside.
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
                aside.append(NameRow(topic=None, name=stored.names[topic], words=stored.named_words[topic]))
            names[topic] = name
            named_words[topic] = self.named_words[topic]
        return Names(names, named_words, aside)

    def renamed(self, topic: int, name: str) -> "Names":
        """With `name` on `topic`. A name that was set aside, and is now given again, is no longer aside."""
        names = list(self.names)
        named_words = list(self.named_words)
        names[topic] = cleaned(name)
        # It gets today's words when the names are written.
        named_words[topic] = []
        # Hiding one topic does not give back the hiding of another.
        aside = [row for row in self.aside if row.name == HIDDEN or row.name != names[topic]]
        return Names(names, named_words, aside)

    def text(self, model: Model) -> str:
        """The contents of the file of names."""
        return NamesFile(_lineage(model), self._rows(model)).text()

    def themes(self) -> Themes:
        """The topics grouped by name, in any letter case. A topic without a name is a theme by itself."""
        # A theme's key is its name, or its topic's number if it has none.
        keys = [name.casefold() or z for z, name in enumerate(self.names)]
        first_topics: dict[str | int, int] = {}
        first_of_each = [first_topics.setdefault(key, z) for z, key in enumerate(keys)]
        topics = np.array([z for key, z in first_topics.items() if key != HIDDEN], int)
        if len(topics) == len(first_of_each):
            return Themes(topics, None)
        return Themes(topics, np.equal.outer(first_of_each, topics).astype(np.float32))

    def labels(self, model: Model) -> list[str]:
        """The names, with its first words for a topic that has none."""
        first_words = _telling_words(model, _LABEL_WORDS)
        return [name or ", ".join(words) for name, words in zip(self.names, first_words, strict=True)]

    def announce_set_aside(self, earlier_text: str | None, place: str = NAMES_FILE) -> None:
        """Say which names are aside now and were not in the `earlier_text` of the file at `place`."""
        earlier_rows = NamesFile.parse(earlier_text or "").rows
        newly_aside = Counter(row.name for row in self.aside)
        newly_aside -= Counter(row.name for row in earlier_rows if row.topic is None)
        if names := list(newly_aside.elements()):
            cause = f"no topic clearly matches {counted(len(names), 'name')}: {listed(names)}"
            announce(f"{place}: {cause}; such a name is set aside, and `plsa name` gives it again")

    def _rows(self, model: Model) -> list[NameRow]:
        """A row for each topic, and then those that are aside. A topic without `named_words` has today's."""
        topics = zip(self.names, self.named_words, _telling_words(model), strict=True)
        rows = [NameRow(z, name, named or today) for z, (name, named, today) in enumerate(topics)]
        return rows + self.aside


def _placed(rows: list[NameRow], model: Model, has_same_numbers: bool) -> Names:
    """Put each row's name on the topic that has its words, or else aside.

    `has_same_numbers` says that the rows number the topics as `model` does. A name then stays on its number
    for as long as the words agree. A seeded topic's name is never set aside, since the model supplies it.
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
    """A mask of the rows whose own topic still has their subject. `cosines` is rows x topics.

    A row with no words cannot be checked, and stays. A topic that has grown like another row's words is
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
        has_other_name = (topics >= 0) & (row_names != row_names[i])
        has_grown_alike = to_its_topic >= row_cosines[:, i] + _GROWN_ALIKE
        is_rival = to_its_topic >= _RIVAL * own_cosines[i]
        stays[i] = not (has_other_name & has_grown_alike & is_rival).any()
    return stays


def _clear_match(i: int, rows: list[NameRow], cosines: Array) -> int | None:
    """The topic that has the words of row `i`, unless another topic or another row in use comes close."""
    topic = int(cosines[i].argmax())
    is_rival_row = [row.topic is not None and row.name != rows[i].name for row in rows]
    rivals = np.concatenate([np.delete(cosines[i], topic), cosines[is_rival_row, topic]])
    is_clear = cosines[i, topic] >= _CLEAR_MATCH and rivals.max(initial=0) < _RIVAL * cosines[i, topic]
    return topic if is_clear else None


def _lineage(model: Model) -> str:
    """A mark that a model shares with its warm starts, which keep its topics' numbers. "0" if it has none."""
    return model.provenance.lineage or "0"


def _telling_words(model: Model, n: int = _SUBJECT_WORDS) -> list[list[str]]:
    """Each topic's `n` most distinctive words, best first, without those that it all but lacks."""
    words_by_topic = []
    for topic, ids in enumerate(top_words(model.main, n, DISTINCTIVE)):
        probabilities = model.main.p_w_given_z[ids, topic]
        words_by_topic.append(model.corpus.shown_words(ids[probabilities >= _FAINT * probabilities.max()]))
    return words_by_topic


def _respelled(words: list[str], previous: Corpus, corpus: Corpus) -> list[str]:
    """Words that `previous` showed, as `corpus` shows them. A title or a stem's spelling may change."""
    # `find` gives -1 for what is missing. An item is shown by its title, which is in `labels`.
    old_ids = previous.words.find(words)
    if previous.labels is not None:
        old_ids = np.where(old_ids >= 0, old_ids, previous.labels.find(words))
    # The keys are the words' stems if both corpora have them, and otherwise the words themselves.
    old_keys, new_keys = comparable_words(previous, corpus)
    new_ids = new_keys.find(old_keys.take(np.maximum(old_ids, 0)))
    is_known = (old_ids >= 0) & (new_ids >= 0)
    respelled = corpus.shown_words(np.maximum(new_ids, 0))
    return [new if known else old for old, new, known in zip(words, respelled, is_known, strict=True)]


def _cosines(old_lists: list[list[str]], new_lists: list[list[str]], corpus: Corpus) -> Array:
    """Old x new lists of words: their cosines, in which a word counts less the later it comes."""
    old_vectors = [_word_vector(words, corpus) for words in old_lists]
    cosines = np.zeros((len(old_lists), len(new_lists)))
    # For each word: the new lists that have it, and its weight in each.
    holders: dict[str, list[tuple[int, float]]] = {}
    for column, words in enumerate(new_lists):
        for word, weight in _word_vector(words, corpus).items():
            holders.setdefault(word, []).append((column, weight))
    for row, vector in zip(cosines, old_vectors, strict=True):
        for word, old_weight in vector.items():
            for column, new_weight in holders.get(word, ()):
                row[column] += old_weight * new_weight
    return cosines


def _word_vector(words: list[str], corpus: Corpus) -> dict[str, float]:
    """Each word's weight in a unit vector. A phrase a_b counts as its words: phrases come and go."""
    if isinstance(corpus, Texts):
        words = [part for word in words for part in word.split("_")]
    distinct = list(dict.fromkeys(words))
    weights = (np.arange(len(distinct)) + _POSITION_OFFSET) ** -0.5
    return dict(zip(distinct, (weights / np.linalg.norm(weights)).tolist(), strict=True))
