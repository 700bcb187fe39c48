"""From a sequence of tokens to terms: stop words go, phrases are joined, and negations add a term.

A term is what a model counts: a stem, a phrase, or one of those negated. Its key is the string that names it,
such as "card", "credit_card" or "not card". The same code serves a corpus and a query of three tokens.

A token's spelling is how it is shown. `Tokens` holds some texts as one array: at each position, the number
of the token there, which is its place in a list of the distinct tokens.
"""

from collections.abc import Iterable, Mapping

import numpy as np

from plsa_cli.runtime.arrays import Array, spans
from plsa_cli.text.negation import negated_positions
from plsa_cli.text.phrase_trie import PhraseTrie
from plsa_cli.text.tokenizer import Tokenizer
from plsa_cli.text.tokens import Tokens, tokens_of

# The key of a negated term is this and then the term's own. No token has a space, so none is mistaken for it.
NEGATED = "not "
_NO_TERM = -1
# A text shows which language it is in if it has this many of that language's stop words.
_FEWEST_TELLING_STOP_WORDS = 2


class TermTable:
    """What each of some `distinct_tokens` is as a term.

    Terms are numbered by their place in `keys`, which has the stems and after them the phrases. Term t
    negated is the term len(keys) + t. `spellings`, `stem_ids` and `is_word` have an entry for each distinct
    token. `is_word` is false for bare punctuation, and for a stop word that is dropped from every text.
    """

    def __init__(self, tokenizer: Tokenizer, distinct_tokens: list[str]) -> None:
        rules = tokenizer.rules
        self.spellings = tokenizer.spellings(distinct_tokens)
        # The spellings in the form that stop lists have, such as lower case.
        words = tokenizer.plain_words(self.spellings)
        stems = tokenizer.stems(words)
        self._term_of_key = {stem: term for term, stem in enumerate(dict.fromkeys(stems))}
        self.stem_ids = np.fromiter(map(self._term_of_key.__getitem__, stems), np.int32, len(stems))

        # A user's stop word drops every word with its stem. Bare punctuation has the stem "".
        dropped_stems = ["", *tokenizer.stems(tokenizer.plain_words(rules.user_stop_list or []))]
        self.is_word = ~(_are_among(words, rules.stop_list) | _are_among(stems, dropped_stems))
        # Languages x tokens: the stop words of only one language's texts. Empty unless a corpus mixes them.
        stop_lists = (rules.stop_lists or {}).values()
        self._is_stop_word_in = np.array([_are_among(words, stop_list) for stop_list in stop_lists])
        self._is_negation = _are_among(words, rules.negations)

        # Each phrase's spelling, by its term.
        self.phrases: dict[int, str] = {}
        self._trie: PhraseTrie | None = None

    @property
    def keys(self) -> list[str]:
        return list(self._term_of_key)

    def is_content(self) -> Array:
        """For each distinct token, whether it is a word in the texts of every language."""
        if not len(self._is_stop_word_in):
            return self.is_word
        return self.is_word & ~self._is_stop_word_in.any(axis=0)

    def add_phrases(self, phrases: Mapping[str, str]) -> None:
        """Make a term of each phrase whose stems all occur in the tokens. Call this once.

        `phrases` maps the stems of a phrase, with spaces between them, to its spelling.
        """
        term_of_key = self._term_of_key
        stems_of_phrases = (phrase.split(" ") for phrase in phrases)
        possible = [stems for stems in stems_of_phrases if all(map(term_of_key.__contains__, stems))]
        term_of_phrase = {}
        for stems in possible:
            term = term_of_key.setdefault("_".join(stems), len(term_of_key))
            self.phrases[term] = phrases[" ".join(stems)]
            stem_ids = tuple(term_of_key[stem] for stem in stems)
            term_of_phrase[stem_ids] = term
        if term_of_phrase:
            self._trie = PhraseTrie(term_of_phrase, n_stems=len(term_of_key))

    def terms(self, tokens: Tokens, *, is_query: bool = False) -> tuple[Array, Array]:
        """The terms of some texts, in order: the position of each one's first token, and its number.

        A term that is negated comes twice at its position: first negated, and then as it is.
        `is_query` matters only if languages are mixed: see `_stopped_by_language`.
        """
        term_at = self._term_at_each_position(tokens, is_query)
        positions = np.flatnonzero(term_at != _NO_TERM)
        negated = self._negated_positions(tokens, term_at)
        if not len(negated):
            return positions, term_at.take(positions)
        insert_before = positions.searchsorted(negated)
        negated_terms = term_at[negated] + len(self._term_of_key)
        terms = np.insert(term_at.take(positions), insert_before, negated_terms)
        del term_at
        return np.insert(positions, insert_before, negated), terms

    def _term_at_each_position(self, tokens: Tokens, is_query: bool) -> Array:
        """The term that starts at each token. It is _NO_TERM at a stop word, and within a phrase."""
        term_at = np.where(self.is_word, self.stem_ids, _NO_TERM).take(tokens.numbers)
        if len(self._is_stop_word_in):
            term_at[self._stopped_by_language(tokens, is_query)] = _NO_TERM
        if self._trie is not None:
            matches = self._trie.find(tokens, self.stem_ids)
            # A phrase clears all its positions, and then takes the first.
            term_at[spans(matches.firsts, matches.lengths)] = _NO_TERM
            term_at[matches.firsts] = matches.terms
        return term_at

    def _stopped_by_language(self, tokens: Tokens, is_query: bool) -> Array:
        """The positions of the stop words of each text's own language: that of which it has the most.

        A text that has too few to show its language loses those of every language, or none if it is a query.
        """
        # The positions of the stop words of any language, and the text that each is in.
        positions = np.flatnonzero(self._is_stop_word_in.any(axis=0).take(tokens.numbers))
        texts = tokens.offsets.searchsorted(positions, "right") - 1
        # Languages x those positions.
        is_stop_word = self._is_stop_word_in[:, tokens.numbers[positions]]
        # Languages x texts.
        counts = np.array([np.bincount(texts, row, len(tokens.offsets)) for row in is_stop_word])
        highest_counts = counts.max(axis=0)
        is_language_of_text = counts == highest_counts

        shows_language = highest_counts[texts] >= _FEWEST_TELLING_STOP_WORDS
        is_stopped_there = (is_stop_word & is_language_of_text[:, texts]).any(axis=0)
        return positions[np.where(shows_language, is_stopped_there, not is_query)]

    def _negated_positions(self, tokens: Tokens, term_at: Array) -> Array:
        if not self._is_negation.any():
            return np.zeros(0, np.int64)
        return negated_positions(self._is_negation.take(tokens.numbers), term_at, tokens.starts_clause)


def terms_of(tokenizer: Tokenizer, text: str, phrases: Mapping[str, str] = {}) -> list[tuple[str, str]]:
    """The key and the spelling of each term of a query. `phrases` is as for `TermTable.add_phrases`."""
    distinct_tokens, tokens = tokens_of(tokenizer, text)
    table = TermTable(tokenizer, distinct_tokens)
    table.add_phrases(phrases)
    keys = table.keys
    positions, terms = table.terms(tokens, is_query=True)

    keys_and_spellings = []
    for position, term in zip(positions.tolist(), terms.tolist(), strict=True):
        prefix = ""
        if term >= len(keys):
            prefix = NEGATED
            term -= len(keys)
        token_spelling = table.spellings[tokens.numbers[position]]
        spelling = table.phrases.get(term, token_spelling)
        keys_and_spellings.append((prefix + keys[term], prefix + spelling))
    return keys_and_spellings


def _are_among(words: list[str], listed: Iterable[str] | None) -> Array:
    """A mask of the `words` that are `listed`."""
    is_listed = set(listed or ()).__contains__
    return np.fromiter(map(is_listed, words), bool, len(words))
