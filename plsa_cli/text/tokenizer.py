"""Split text into tokens, and give each token its spelling, which is shown, and its stem, which is counted.

To fold a text is to put it in NFKC and lower case, and to segment it is to put spaces between the words of a
script that writes none. A `CleaningStep` is a pattern and a change, which only texts that match it need.
Under `rules.is_tokenized` the user has already cut the text into words, which are not cut again or stemmed.
"""

import re
import threading
import unicodedata
from collections.abc import Callable, Sequence
from functools import cached_property, partial

import Stemmer

from plsa_cli.text import cleaning
from plsa_cli.text.addresses import is_address, revealed
from plsa_cli.text.cleaning import CleaningStep
from plsa_cli.text.folding import HAN, folded, has_han, only_letters, pattern, windows
from plsa_cli.text.languages import UNSPACED
from plsa_cli.text.rules import TextRules
from plsa_cli.text.segmenters import (
    KANA_OR_THAI,
    ChineseSegmenter,
    require_icu,
    simplified,
    spaced_by_icu,
    unwrapped,
)

# Takes words and the stems that the installed stemmer gives them, and returns the stems that a stored model
# knows them by. Those may differ if it was trained with another version of the stemmer.
Pinning = Callable[[list[str], list[str]], list[str]]

# A longer token is a hash or a run of code, and no word that a topic could have.
_LONGEST_TOPICAL = 40
# A long text is folded and segmented this many characters at a time, which bounds the memory that takes.
_WINDOW = 1 << 16

_SPACE = ord(" ")
_LAST_ASCII = 127
# Tables for `bytes.translate`, which leave bytes beyond ASCII alone. The first lowers letters, and blanks all
# but those, digits and apostrophes. The second, for tokenized text, blanks only control codes.
_ASCII_WORDS = bytes(
    code if code > _LAST_ASCII or chr(code).isalnum() or chr(code) == "'" else _SPACE for code in range(256)
).lower()
_ASCII_TOKENS = bytes(_SPACE if code < _SPACE or code == _LAST_ASCII else code for code in range(256))

_NOT_ASCII = r"[^\x00-\x7f]"
_WIDE_SPACES = re.compile(r"[\x80-\xa0\u1680\u2000-\u200b\u2028-\u202f\u205f\u2066-\u2069\u3000\ufeff]")
# What an apostrophe joins to a word: the l' of l'homme and the 's of it's.
_SHORT_CLITICS = r"^(?:[cdjlmnst]|qu)'(?=\w\w)|'(?:s|d|m|ll|re|ve)$"
# The longer ones of French and Italian, as in jusqu'ici and dell'arte, and those before a word of one letter.
_ELISIONS = (
    r"^(?:(?:jus|lors|puis|quoi)qu|(?:a|da|de|ne|su|que)ll|un|quest)'(?=\w)|^(?:[cdjlmnst]|qu)'(?=[aàeèy]$)"
)
# Turkish puts an apostrophe between a name and its endings.
_TURKISH_ENDINGS = "'.*"
# A word with one of these is an address, or a name such as c++, and has no stem but itself.
_UNSTEMMED_MARKS = frozenset("@./+#")
# ICU leaves the endings of Japanese verbs as pieces of one or two hiragana.
_VERB_ENDING = "[\u3041-\u309f]{1,2}"


class Tokenizer:
    """Tokenizes by `rules`, in two steps so that the costly one runs once for each distinct token.

    First a text is cleaned and spaced out, so that it splits at spaces. Then each distinct token gets its
    spelling and its stem. It may be used from any thread.
    """

    def __init__(self, rules: TextRules, pinning: Pinning | None = None) -> None:
        self.rules = rules
        # For `bytes.translate`: it turns what separates tokens into spaces.
        self.translation = _ASCII_TOKENS if rules.is_tokenized else _ASCII_WORDS
        # The rules of old models, which clean nothing but markup and know no traditional Chinese.
        self._is_version_1 = rules.version == 1
        self._clitics = _clitics_of(rules)
        self._chinese = ChineseSegmenter(rules.user_words or (), simplifies=not self._is_version_1)
        self._icu_letters = _letters_for_icu(rules)

        is_stemmed = not rules.is_tokenized and rules.stemmer not in (None, "none")
        # Each word is stemmed only once, so the stemmer gets a cache of size 0.
        self._stemmer = Stemmer.Stemmer(rules.stemmer, 0) if is_stemmed else None
        self._stemmer_lock = threading.Lock()
        self._pinning = pinning

    @cached_property
    def cleaning(self) -> list[CleaningStep]:
        """The steps that leave a text as a person would want to read it."""
        if self.rules.is_tokenized or self._is_version_1:
            return [cleaning.MARKUP]
        return [cleaning.MARKUP, *cleaning.ARTEFACTS]

    @cached_property
    def normalising(self) -> list[CleaningStep]:
        """The steps that then fold and segment it. After `translation`, its UTF-8 splits at spaces."""
        if self.rules.is_tokenized:
            return [CleaningStep(_NOT_ASCII, partial(_WIDE_SPACES.sub, " "))]
        if self._is_version_1:
            steps = [CleaningStep(_NOT_ASCII, partial(_by_windows, only_letters))]
        else:
            # ADDRESSES masks the punctuation within links and the like, which `_spelling` reveals again.
            steps = [CleaningStep(_NOT_ASCII, partial(_by_windows, _letters)), cleaning.ADDRESSES]
        if self.rules.has_turkish_case:
            # In Turkish, the small letter of I has no dot.
            steps.append(CleaningStep("I", lambda text: text.replace("I", "ı")))
        steps.append(CleaningStep(f"[{HAN}{KANA_OR_THAI}]", partial(_by_windows, self._segmented)))
        return steps

    def spaced(self, text: str) -> str:
        """One text after the steps of `cleaning` and `normalising`, but before `translation`."""
        for step in self.cleaning + self.normalising:
            text = step.applied(text)
        return text

    def spellings(self, tokens: Sequence[str]) -> list[str]:
        """Each token as it is shown, or "" if it is only punctuation."""
        return [token if token.isalnum() else self._spelling(token) for token in tokens]

    def plain_words(self, spellings: list[str]) -> list[str]:
        """Each spelling as a stop list has it: folded, and in simplified characters if it is Chinese."""
        words = list(map(folded, spellings)) if self.rules.is_tokenized else spellings
        if self._is_version_1 or "japanese" in (self.rules.languages or ()):
            return words
        lines = "\n".join(words)
        return simplified(lines).split("\n") if has_han(lines) else words

    def stems(self, words: list[str]) -> list[str]:
        """The stem of each of `plain_words`."""
        words = [word.casefold() for word in words]
        if self._stemmer is None:
            return words
        with self._stemmer_lock:
            stems = self._stemmer.stemWords(words)
        if self._pinning:
            stems = self._pinning(words, stems)
        return [
            stem if word.isalnum() or _UNSTEMMED_MARKS.isdisjoint(word) else word
            for word, stem in zip(words, stems, strict=True)
        ]

    def is_topical(self, spelling: str) -> bool:
        """Whether topics may use a word. Numbers, lone letters, addresses and the like are only indexed."""
        if self.rules.is_tokenized:
            return True
        if self._icu_letters and pattern(_VERB_ENDING).fullmatch(spelling):
            return False
        if len(spelling) == 1:
            # A letter without case, such as a Chinese character, can be a word by itself.
            return unicodedata.category(spelling) == "Lo"
        if len(spelling) > _LONGEST_TOPICAL:
            return False
        if spelling.isalnum():
            return not spelling.isdigit()
        return not is_address(spelling)

    def _segmented(self, text: str) -> str:
        """`text` with spaces between the words of scripts that write none."""
        if self._icu_letters and pattern(self._icu_letters).search(text):
            return spaced_by_icu(unwrapped(text))
        if not has_han(text):
            return text
        translated = unwrapped(text).encode().translate(self.translation).decode()
        return self._chinese.spaced(translated)

    def _spelling(self, token: str) -> str:
        """A token that has punctuation, without its clitics and with any masked punctuation restored."""
        if not any(map(str.isalnum, token)):
            return ""
        if self.rules.is_tokenized:
            return token
        if "'" in token:
            token = self._clitics.sub("", token.strip("'"))
        return revealed(token)


def _clitics_of(rules: TextRules) -> re.Pattern[str]:
    """The pattern of what is dropped from a word, with the apostrophe that joins it."""
    alternatives = [_SHORT_CLITICS]
    if rules.version > 1:
        alternatives.append(_ELISIONS)
        if rules.has_turkish_case:
            alternatives.append(_TURKISH_ENDINGS)
    return re.compile("|".join(alternatives))


def _letters_for_icu(rules: TextRules) -> str | None:
    """The pattern of a letter that only ICU can segment, if the corpus's languages have any."""
    languages = rules.languages or []
    unspaced = [name for name in languages if name in UNSPACED]
    if rules.is_tokenized or not unspaced:
        return None
    for name in unspaced:
        require_icu(name)
    if "japanese" in unspaced and "chinese" not in languages:
        # A Japanese title may well have no kana. `pattern` spells out HAN.
        return f"[{KANA_OR_THAI}HAN]"
    return f"[{KANA_OR_THAI}]"


def _by_windows(change: Callable[[str], str], text: str) -> str:
    return text if text.isascii() else "".join(map(change, windows(text, _WINDOW)))


def _letters(text: str) -> str:
    """Fold what is not ASCII, and blank its punctuation. İ becomes i, since Python lowers it to two codes."""
    return only_letters(text.replace("I\u0307", "i").replace("İ", "i"))
