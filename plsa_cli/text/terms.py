"""From a sequence of tokens to terms: stop words go, phrases are joined, and negations add a term.

One implementation serves a corpus of millions of tokens and a query of three.
"""

import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np

from plsa_cli.runtime.arrays import Array, offsets_of, spans
from plsa_cli.text.tokenizer import Tokenizer

# The key of a negated term is this and then the term's own. No token has a space.
NEGATED = "not "
# A negation applies to the first word within this many tokens after it or, if its clause ends, before it.
_REACH = 3
# This many stop words show a document's language.
_EVIDENCE = 2


class Tokens(NamedTuple):
    """Some texts. Text i is tokens offsets[i] to offsets[i + 1], each a number in a TermTable."""

    numbers: Array
    # Whether punctuation, or the start of a text, comes before the token.
    starts_clause: Array
    offsets: Array

    @classmethod
    def of(cls, numbers: Array, firsts: Array, ends: Array, offsets: Array) -> "Tokens":
        """From each token's first and last byte. A mark and its space leave a gap of two."""
        starts_clause = np.ones(len(numbers) + 1, bool)
        starts_clause[1:-1] = firsts[1:] - ends[:-1] > 1
        starts_clause[offsets] = True
        return cls(numbers, starts_clause[:-1], offsets)


class TermTable:
    """What each of some distinct tokens is as a term.

    `keys` has the stems, and after them the phrases. Term t negated is the term len(keys) + t.
    """

    def __init__(self, tokenizer: Tokenizer, tokens: list[str]) -> None:
        reading = tokenizer.reading
        self.spellings = tokenizer.spellings(tokens)
        stems = tokenizer.stems(words := tokenizer.plain_words(self.spellings))
        self._ids = {stem: i for i, stem in enumerate(dict.fromkeys(stems))}
        self.stem_ids = np.fromiter(map(self._ids.__getitem__, stems), np.int32, len(stems))
        own_stops = tokenizer.stems(tokenizer.plain_words(reading.user_stop_list or []))
        self.is_word = ~(_among(words, reading.stop_list) | _among(stems, ["", *own_stops]))
        self._stop_in = np.array([_among(words, listed) for listed in (reading.stop_lists or {}).values()])
        self._is_negation = _among(words, reading.negations)
        # Each phrase's spelling, by its term.
        self.phrases: dict[int, str] = {}
        self._trie: list[tuple[Array, Array]] = []

    @property
    def keys(self) -> list[str]:
        return list(self._ids)

    def is_content(self) -> Array:
        """For each token, whether it is a word in every document."""
        return self.is_word & ~self._stop_in.any(axis=0) if len(self._stop_in) else self.is_word

    def add_phrases(self, phrases: Mapping[str, str]) -> None:
        """Each is its stems, with spaces between them, and its spelling. Call this once."""
        known = [stems for key in phrases if all(map(self._ids.__contains__, stems := key.split(" ")))]
        paths = [[self._ids[stem] for stem in stems] for stems in known]
        terms = [self._ids.setdefault("_".join(stems), len(self._ids)) for stems in known]
        self.phrases = {term: phrases[" ".join(stems)] for term, stems in zip(terms, known, strict=True)}
        # A level has its nodes' sorted keys, each made of the parent's place and a stem, and their terms.
        nodes = [path[0] for path in paths]
        for depth in range(1, max(map(len, paths), default=0)):
            keys = {i: nodes[i] << 32 | path[depth] for i, path in enumerate(paths) if len(path) > depth}
            places = {key: place for place, key in enumerate(sorted(set(keys.values())))}
            level_terms = np.full(len(places), -1, np.int32)
            for i, key in keys.items():
                nodes[i] = places[key]
                if len(paths[i]) == depth + 1:
                    level_terms[nodes[i]] = terms[i]
            self._trie.append((np.array(list(places)), level_terms))
        self._starts_phrase, self._goes_on = np.zeros((2, len(self._ids)), bool)
        self._starts_phrase[[path[0] for path in paths]] = self._goes_on[[path[1] for path in paths]] = True

    def terms(self, tokens: Tokens, *, is_query: bool = False) -> tuple[Array, Array]:
        """The position of each term's first token, in order, and the term."""
        numbers = tokens.numbers
        terms = np.where(self.is_word, self.stem_ids, -1).take(numbers)
        if len(self._stop_in):
            terms[self._stopped_by_language(tokens, is_query)] = -1
        if self._trie:
            firsts, lengths, found = self._phrases_in(tokens)
            terms[spans(firsts, lengths)] = -1
            terms[firsts] = found
        places = np.flatnonzero(terms >= 0)
        if not self._is_negation.any() or not len(negated := self._negated(tokens, terms)):
            return places, terms.take(places)
        at = places.searchsorted(negated)
        terms = np.insert(terms.take(places), at, terms[negated] + len(self._ids))
        return np.insert(places, at, negated), terms

    def _stopped_by_language(self, tokens: Tokens, is_query: bool) -> Array:
        """The positions of the stop words of each text's own language.

        A text that does not show its language loses those of all, unless it is a query.
        """
        places = np.flatnonzero(self._stop_in.any(axis=0).take(tokens.numbers))
        texts = tokens.offsets.searchsorted(places, "right") - 1
        stop_in = self._stop_in[:, tokens.numbers[places]]
        hits = np.array([np.bincount(texts, own, len(tokens.offsets)) for own in stop_in])
        is_shown, is_best = hits.max(axis=0)[texts] >= _EVIDENCE, (hits == hits.max(axis=0))[:, texts]
        return places[np.where(is_shown, (stop_in & is_best).any(axis=0), not is_query)]

    def _phrases_in(self, tokens: Tokens) -> tuple[Array, Array, Array]:
        """The first position, the length and the term of each. The leftmost wins, and then the longest."""
        stems = np.append(self.stem_ids.take(tokens.numbers), 0)
        joins = np.append(~tokens.starts_clause, False)
        firsts = np.flatnonzero(
            self._starts_phrase.take(stems[:-1]) & self._goes_on.take(stems[1:]) & joins[1:]
        )
        lengths, terms = np.zeros(len(firsts), np.int64), np.zeros(len(firsts), np.int32)
        alive, nodes = np.arange(len(firsts)), stems[firsts].astype(np.int64)
        for depth, (keys, level_terms) in enumerate(self._trie, 1):
            wanted = nodes << 32 | stems[firsts[alive] + depth]
            nodes = np.minimum(keys.searchsorted(wanted), len(keys) - 1)
            goes_on = (keys[nodes] == wanted) & joins[firsts[alive] + depth]
            alive, nodes = alive[goes_on], nodes[goes_on]
            ends = level_terms[nodes] >= 0
            lengths[alive[ends]], terms[alive[ends]] = depth + 1, level_terms[nodes[ends]]
        firsts, lengths, terms = firsts[lengths > 0], lengths[lengths > 0], terms[lengths > 0]
        kept, end = np.ones(len(firsts), bool), 0
        for i in np.flatnonzero(firsts[1:] < np.maximum.accumulate(firsts + lengths)[:-1]).tolist():
            end = firsts[i] + lengths[i] if kept[i] else end
            kept[i + 1] = firsts[i + 1] >= end
        return firsts[kept], lengths[kept], terms[kept]

    def _negated(self, tokens: Tokens, terms: Array) -> Array:
        """The positions of the terms that a negation applies to."""
        is_negation = self._is_negation.take(tokens.numbers)
        pending, found = np.flatnonzero(is_negation), []
        for step in 1, -1:
            places, ended = pending, []
            for _ in range(_REACH):
                border = places + (step > 0)
                goes_on = (border < len(terms)) & ~tokens.starts_clause.take(border, mode="clip")
                ended.append(pending[~goes_on])
                pending, places = pending[goes_on], places[goes_on] + step
                is_word = (terms[places] >= 0) & ~is_negation[places]
                found.append(places[is_word])
                pending, places = pending[~is_word], places[~is_word]
            pending = np.concatenate(ended)
        return np.unique(np.concatenate(found))


def tokens_of(tokenizer: Tokenizer, *texts: str) -> tuple[list[str], Tokens]:
    """The distinct tokens of a few texts, such as a query or a phrase, and the texts in their numbers."""
    spaced = [tokenizer.spaced(text.encode(errors="replace").decode()).encode() for text in texts]
    distinct: dict[bytes, int] = {}
    tokens = re.finditer(b"[^ ]+", b" ".join(spaced).translate(tokenizer.translation))
    columns = [(distinct.setdefault(token[0], len(distinct)), *token.span()) for token in tokens]
    numbers, firsts, ends = np.array(columns, int).reshape(-1, 3).T
    text_starts = offsets_of(np.array([len(text) + 1 for text in spaced], int))
    offsets = firsts.searchsorted(text_starts)
    return [token.decode() for token in distinct], Tokens.of(numbers, firsts, ends, offsets)


def terms_of(tokenizer: Tokenizer, text: str, phrases: Mapping[str, str] = {}) -> list[tuple[str, str]]:
    """The key and the spelling of each term of a query."""
    distinct, tokens = tokens_of(tokenizer, text)
    (table := TermTable(tokenizer, distinct)).add_phrases(phrases)
    keys, found = table.keys, []
    for place, term in zip(*table.terms(tokens, is_query=True), strict=True):
        prefix, term = NEGATED * (int(term) // len(keys)), int(term) % len(keys)
        found.append(
            (prefix + keys[term], prefix + table.phrases.get(term, table.spellings[tokens.numbers[place]]))
        )
    return found


def _among(words: list[str], listed: Iterable[str] | None) -> Array:
    return np.fromiter(map(set(listed or ()).__contains__, words), bool, len(words))
