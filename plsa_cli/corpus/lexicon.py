"""Giving a word the stem that it had in a stored corpus, whatever today's stemmer makes of it.

A model knows its words by their stems, so new text would miss some after an upgrade of the stemmer. A
`Pinning` is the function that corrects this: from words and their stems of today, it gives the stored stems.
"""

import Stemmer

from plsa_cli.corpus.corpus import Corpus, Texts
from plsa_cli.corpus.strings import Strings
from plsa_cli.text.rules import TextRules
from plsa_cli.text.tokenizer import Pinning, Tokenizer

# Where the stemmer's version was not recorded, so many of the commonest words show whether it has changed.
_PROBED_WORDS = 20_000


def pinning_of(corpus: Corpus) -> Pinning | None:
    """What turns today's stems into those of `corpus`, or None if it has none or they are the same."""
    rules = corpus.reading.text_rules
    if not isinstance(corpus, Texts) or rules is None:
        return None
    # Text that came already cut into words is not stemmed.
    if rules.is_tokenized or rules.stemmer_version == Stemmer.version():
        return None
    if rules.stemmer_version is None and _stems_as_today(corpus.words, corpus.stems, rules):
        return None
    # `corpus.words` has the commonest spelling of each stem, and `corpus.spellings` has the others.
    spellings = corpus.words.tolist()
    stems = corpus.stems.tolist()
    if corpus.spellings and corpus.spelling_stems:
        spellings += corpus.spellings.tolist()
        stems += corpus.spelling_stems.tolist()
    return _Lexicon(spellings, stems, rules).pinned


def _stems_as_today(words: Strings, stems: Strings, rules: TextRules) -> bool:
    """Whether today's stemmer gives the commonest `words` their stored `stems`."""
    n_probed = min(_PROBED_WORDS, len(words))
    tokenizer = Tokenizer(rules)
    return tokenizer.stems(tokenizer.plain_words(words.tolist(0, n_probed))) == stems.tolist(0, n_probed)


class _Lexicon:
    """The `spellings` of a stored corpus, commonest first, with the `stems` that they had."""

    def __init__(self, spellings: list[str], stems: list[str], rules: TextRules) -> None:
        tokenizer = Tokenizer(rules)
        # The form that the stemmer is given, which for Chinese is in simplified characters.
        words = tokenizer.plain_words(spellings)
        self._stored_stems = set(stems)
        self._by_word = {word.casefold(): stem for word, stem in zip(words, stems, strict=True)}
        # In reverse, so that the commonest spelling decides where several now share a stem.
        self._by_todays_stem = dict(zip(reversed(tokenizer.stems(words)), reversed(stems), strict=True))
        # A model of format 1 has no stemmer version, and only the commonest spelling of each stem. Snowball's
        # English now stems apart some words that it once joined, such as "international" and "internal".
        # Porter's algorithm, which never changes, still gives their old stem.
        is_old_english = rules.stemmer == "english" and rules.stemmer_version is None
        self._porter = Stemmer.Stemmer("porter") if is_old_english else None

    def pinned(self, words: list[str], todays_stems: list[str]) -> list[str]:
        return list(map(self._stem_of, words, todays_stems))

    def _stem_of(self, word: str, todays_stem: str) -> str:
        """The stored stem of the word itself, or else of one that is stemmed like it today.

        Failing both it is today's stem, unless the corpus lacks that and has Porter's.
        """
        if stored := self._by_word.get(word) or self._by_todays_stem.get(todays_stem):
            return stored
        if self._porter and todays_stem not in self._stored_stems:
            old_stem = self._porter.stemWord(word)
            if old_stem in self._stored_stems:
                return old_stem
        return todays_stem
