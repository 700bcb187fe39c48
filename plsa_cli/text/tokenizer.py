"""Split text into tokens, and give each token its spelling and its stem.

A model stores the version of these rules, and is served by that version for ever. Version 1 has none of
`text/cleaning.py` but the removal of markup, and no traditional Chinese.
"""

import re
import threading
import unicodedata
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from operator import methodcaller
from typing import Any

import Stemmer

from plsa_cli.options import ReadOptions
from plsa_cli.text import cleaning
from plsa_cli.text.cleaning import Step
from plsa_cli.text.folding import HAN, folded, has_han, only_letters, pattern, windows
from plsa_cli.text.languages import UNSPACED
from plsa_cli.text.segmenters import (
    KANA_OR_THAI,
    ChineseSegmenter,
    require_icu,
    simplified,
    spaced_by_icu,
    unwrapped,
)

_LONGEST_TOPICAL = 40
# A long text is folded and segmented this many characters at a time, which bounds the memory that takes.
_WINDOW = 1 << 16
_ASCII_WORDS = bytes(c if c > 127 or chr(c).isalnum() or chr(c) == "'" else 32 for c in range(256)).lower()
_ASCII_TOKENS = bytes(32 if c < 32 or c == 127 else c for c in range(256))
_WIDE_SPACES = re.compile(r"[\x80-\xa0\u1680\u2000-\u200b\u2028-\u202f\u205f\u2066-\u2069\u3000\ufeff]")
_SHORT_CLITICS = r"^(?:[cdjlmnst]|qu)'(?=\w\w)|'(?:s|d|m|ll|re|ve)$"
_ELISIONS = (
    r"|^(?:(?:jus|lors|puis|quoi)qu|(?:a|da|de|ne|su|que)ll|un|quest)'(?=\w)|^(?:[cdjlmnst]|qu)'(?=[aàeèy]$)"
)
# Takes words and the stems that today's stemmer gives them, and returns the stems that a model knows them by.
Pinning = Callable[[list[str], list[str]], list[str]]
_WHOLE = frozenset("@./+#")
_NOT_ASCII = r"[^\x00-\x7f]"


class Tokenizer:
    """Tokenizes as `reading` says, in two steps so that the costly one runs once for each distinct token.

    It may be used from any thread.
    """

    def __init__(self, reading: ReadOptions, pinning: Pinning | None = None) -> None:
        self.reading, self._pinning = reading, pinning
        self._tokenized, self._is_first = bool(reading.tokenized), (reading.tokenizer or 1) == 1
        # For `bytes.translate`: it lowers ASCII letters, and turns what separates tokens into spaces.
        self.translation = _ASCII_TOKENS if self._tokenized else _ASCII_WORDS
        language = "none" if self._tokenized else reading.stemmer or "none"
        self._stemmer: Any = None if language == "none" else Stemmer.Stemmer(language, 0)
        self._stemming = threading.Lock()
        endings = "|'.*" if reading.turkish_case else ""
        self._clitics = re.compile(_SHORT_CLITICS + ("" if self._is_first else _ELISIONS + endings))
        self._chinese = ChineseSegmenter(reading.user_words or (), simplifies=not self._is_first)
        unspaced = [] if self._tokenized else [name for name in reading.languages or () if name in UNSPACED]
        # What only ICU can segment. In Japanese, a title may well have no kana.
        is_japanese = "japanese" in unspaced and "chinese" not in (reading.languages or ())
        self._for_icu = unspaced and f"[{KANA_OR_THAI}{'HAN' * is_japanese}]"
        for name in unspaced:
            require_icu(name)

    @cached_property
    def cleaning(self) -> list[Step]:
        """The steps that leave a text as a person would want to read it."""
        return [cleaning.MARKUP, *([] if self._tokenized or self._is_first else cleaning.CODES)]

    @cached_property
    def normalising(self) -> list[Step]:
        """The steps that then fold and segment it. After `translation`, its UTF-8 splits at spaces."""
        if self._tokenized:
            return [Step(_NOT_ASCII, partial(_WIDE_SPACES.sub, " "))]
        steps = [Step(_NOT_ASCII, partial(_by_windows, only_letters if self._is_first else _letters))]
        if not self._is_first:
            steps.append(cleaning.ADDRESSES)
        if self.reading.turkish_case:
            steps.append(Step("I", methodcaller("replace", "I", "ı")))
        return [*steps, Step(f"[{HAN}{KANA_OR_THAI}]", partial(_by_windows, self._segmented))]

    def spaced(self, text: str) -> str:
        """One text after all the steps."""
        for step in self.cleaning + self.normalising:
            text = step.applied(text)
        return text

    def spellings(self, tokens: Sequence[str]) -> list[str]:
        """Each token as it is shown, or "" if it is only punctuation."""
        return [token if token.isalnum() else self._spelling(token) for token in tokens]

    def plain_words(self, spellings: list[str]) -> list[str]:
        """Each spelling as a stop list has it."""
        words = list(map(folded, spellings)) if self._tokenized else spellings
        if (
            self._is_first
            or "japanese" in (self.reading.languages or ())
            or not has_han(text := "\n".join(words))
        ):
            return words
        return simplified(text).split("\n")

    def stems(self, words: list[str]) -> list[str]:
        """The stem of each of `plain_words`. An address, or a name such as c++, is its own."""
        words = [word.casefold() for word in words]
        if self._stemmer is None:
            return words
        with self._stemming:
            stems = self._stemmer.stemWords(words)
        stems = self._pinning(words, stems) if self._pinning else stems
        pairs = zip(words, stems, strict=True)
        return [stem if word.isalnum() or _WHOLE.isdisjoint(word) else word for word, stem in pairs]

    def is_topical(self, spelling: str) -> bool:
        """Whether topics may use a word. Numbers, lone letters, addresses and the like are only indexed."""
        if self._tokenized:
            return True
        if self._for_icu and pattern("[\u3041-\u309f]{1,2}").fullmatch(spelling):
            # ICU leaves the endings of Japanese verbs in such pieces.
            return False
        if len(spelling) == 1:
            return unicodedata.category(spelling) == "Lo"
        if spelling.isalnum():
            return len(spelling) <= _LONGEST_TOPICAL and not spelling.isdigit()
        return len(spelling) <= _LONGEST_TOPICAL and not cleaning.is_address(spelling)

    def _segmented(self, text: str) -> str:
        if self._for_icu and pattern(self._for_icu).search(text):
            return spaced_by_icu(unwrapped(text))
        if not has_han(text):
            return text
        return self._chinese.spaced(unwrapped(text).encode().translate(self.translation).decode())

    def _spelling(self, token: str) -> str:
        if not any(map(str.isalnum, token)):
            return ""
        if self._tokenized:
            return token
        return cleaning.revealed(self._clitics.sub("", token.strip("'")) if "'" in token else token)


def _by_windows(change: Callable[[str], str], text: str) -> str:
    return text if text.isascii() else "".join(map(change, windows(text, _WINDOW)))


def _letters(text: str) -> str:
    """Python would lower İ to two characters."""
    return only_letters(text.replace("I\u0307", "i").replace("İ", "i"))
