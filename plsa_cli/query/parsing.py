"""From the texts of queries to counts of a corpus's words.

A corpus came either as raw text (`Texts`), which plsa tokenized and stemmed, or as counts of ready-made
words. One of text may also have phrases: runs of words that often occur together, each of which is one more
word of the vocabulary. The tokenizer is imported only where it is needed, which for counts is seldom.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from plsa_cli import TYPE_CHECKING
from plsa_cli.corpus.corpus import Corpus, Texts
from plsa_cli.corpus.csr import CSR
from plsa_cli.text.rules import TextRules

if TYPE_CHECKING:
    from plsa_cli.text.tokenizer import Tokenizer

# What each word of a phrase counts in a query, beside the phrase itself, which counts 1. It is heuristic.
_PHRASE_WORD_WEIGHT = 0.3
_PUNCTUATION = ".,;:!?\"'()"

# A word or phrase of a query: its key in the vocabulary, and its spelling. In a corpus of text the key is a
# stem; that of a phrase joins its stems with "_", and that of a negated word is "not " and the stem.
Term = tuple[str, str]


class QueryParser:
    """Cuts queries into words as the corpus was cut."""

    def __init__(self, corpus: Corpus) -> None:
        self._corpus = corpus

    def parse(self, texts: Sequence[str]) -> tuple[CSR, list[list[str]]]:
        """The counts of `texts` x all the words, and for each text the words that the corpus lacks."""
        terms_by_text = [self.terms(text) for text in texts]
        keys = sorted({key for terms in terms_by_text for key, _ in terms})
        word_of_key = self._known_words(keys)
        related_words = self._related_words(keys)

        weights_by_text = [_word_weights(terms, word_of_key, related_words) for terms in terms_by_text]
        known_keys = word_of_key.keys() | related_words.keys()
        unknown_by_text = [_unknown_words(terms, known_keys) for terms in terms_by_text]
        return _as_matrix(weights_by_text, self._corpus.counts.n_words), unknown_by_text

    def terms(self, text: str) -> Sequence[Term]:
        """The terms of `text`, in order. For a corpus that came as counts, it is split at spaces."""
        if not isinstance(self._corpus, Texts):
            return [(word, word) for typed in text.split() for word in self._segmented(typed)]
        from plsa_cli.text.terms import terms_of

        return terms_of(self._tokenizer, text, self._candidate_phrases(text))

    def _known_words(self, keys: list[str]) -> dict[str, int]:
        """The word's id for each of `keys` that the corpus has."""
        word_of_key = dict(zip(keys, self._corpus.word_keys.find(keys).tolist(), strict=True))
        if not isinstance(self._corpus, Texts):
            # Someone else tokenized this corpus, and will usually have lowered its case.
            missing = [key for key in keys if word_of_key[key] < 0]
            lowered = [key.lower().strip(_PUNCTUATION) for key in missing]
            word_of_key.update(zip(missing, self._corpus.words.find(lowered).tolist(), strict=True))
        return {key: word for key, word in word_of_key.items() if word >= 0}

    def _related_words(self, keys: list[str]) -> dict[str, list[tuple[int, float]]]:
        """The further words, with their weights, that some of `keys` stand for because of phrases.

        A phrase also finds the documents that have its words apart, and a word also finds those that have
        it only in a phrase.
        """
        # Each phrase's spelling, by its stems with spaces between them.
        phrases = self._corpus.reading.phrases
        if not phrases:
            return {}
        related_words = {}
        for key in keys:
            is_phrase = key.replace("_", " ") in phrases
            words = self._words_in_phrase(key) if is_phrase else self._phrases_with_word(key)
            if words:
                related_words[key] = words
        return related_words

    def _words_in_phrase(self, key: str) -> list[tuple[int, float]]:
        words = self._corpus.word_keys.find(key.split("_")).tolist()
        return [(word, _PHRASE_WORD_WEIGHT) for word in words if word >= 0]

    def _phrases_with_word(self, key: str) -> list[tuple[int, float]]:
        """The id and the weight of each phrase that holds the word `key`.

        The weight is the phrase's document frequency, divided by the highest among the word and its phrases.
        """
        frequencies = self._corpus.frequencies
        phrase_keys = [phrase.replace(" ", "_") for phrase in self._phrases_by_stem.get(key, ())]
        # The id is -1 for a key that the corpus lacks.
        word, *phrases = self._corpus.word_keys.find([key, *phrase_keys]).tolist()
        highest = max((frequencies[term] for term in (word, *phrases) if term >= 0), default=1)
        return [(phrase, frequencies[phrase] / highest) for phrase in phrases if phrase >= 0]

    def _candidate_phrases(self, text: str) -> dict[str, str]:
        """The corpus's phrases that share a stem with `text`: each one's spelling, by its spaced stems."""
        phrases = self._corpus.reading.phrases
        if not phrases:
            return {}
        from plsa_cli.text.terms import TermTable
        from plsa_cli.text.tokens import tokens_of

        distinct_tokens, _ = tokens_of(self._tokenizer, text)
        stems = TermTable(self._tokenizer, distinct_tokens).keys
        return {phrase: phrases[phrase] for stem in stems for phrase in self._phrases_by_stem.get(stem, ())}

    @cached_property
    def _phrases_by_stem(self) -> dict[str, list[str]]:
        """The corpus's phrases that hold each stem. Here a phrase is its stems, joined by spaces."""
        phrases_by_stem: dict[str, list[str]] = {}
        for phrase in self._corpus.reading.phrases:
            for stem in dict.fromkeys(phrase.split(" ")):
                phrases_by_stem.setdefault(stem, []).append(phrase)
        return phrases_by_stem

    def _segmented(self, typed: str) -> list[str]:
        """`typed` as one word, unless it is Chinese and no word of the corpus. Then it is cut into words."""
        if typed.isascii() or self._corpus.words.find([typed])[0] >= 0:
            return [typed]
        from plsa_cli.text.folding import has_han
        from plsa_cli.text.terms import terms_of

        if not has_han(typed):
            return [typed]
        return [word for _, word in terms_of(self._tokenizer, typed)]

    @cached_property
    def _tokenizer(self) -> Tokenizer:
        from plsa_cli.corpus.lexicon import pinning_of
        from plsa_cli.text.tokenizer import Tokenizer

        # A corpus of counts has no rules for text. It gets version 1, which does not simplify Chinese
        # characters, so that they stay as they were typed.
        rules = self._corpus.reading.text_rules or TextRules(title_weight=1, version=1)
        # The pinning keeps to the corpus's stems, if the stemmer has changed since it was read.
        return Tokenizer(rules, pinning_of(self._corpus))


def _word_weights(
    terms: Sequence[Term], word_of_key: dict[str, int], related_words: dict[str, list[tuple[int, float]]]
) -> dict[int, float]:
    """The weight of each word in one query: how often it was typed, plus what related terms give it."""
    weights: dict[int, float] = defaultdict(float)
    for key, _ in terms:
        if key in word_of_key:
            weights[word_of_key[key]] += 1
    for key, _ in terms:
        for word, weight in related_words.get(key, ()):
            weights[word] += weight
    return weights


def _unknown_words(terms: Sequence[Term], known_keys: set[str]) -> list[str]:
    """The distinct terms that find nothing, as typed. A negation that no document has is not worth naming."""
    unknown = []
    for key, typed in dict.fromkeys(terms):
        is_negation = " " in key
        if key not in known_keys and not is_negation:
            unknown.append(typed)
    return unknown


def _as_matrix(weights_by_text: list[dict[int, float]], n_words: int) -> CSR:
    """Texts x words, with each text's words in order of id."""
    rows = []
    words = []
    weights = []
    for row, weight_of_word in enumerate(weights_by_text):
        for word in sorted(weight_of_word):
            rows.append(row)
            words.append(word)
            weights.append(weight_of_word[word])
    shape = (len(weights_by_text), n_words)
    return CSR.from_coo(np.array(rows, int), np.array(words, int), np.array(weights, float), shape)
