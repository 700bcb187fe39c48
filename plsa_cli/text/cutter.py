"""Cut text into terms, in two steps so that the costly one runs once for each distinct piece."""

import re
import unicodedata
from functools import lru_cache
from typing import Any

import Stemmer

from plsa_cli.text.chinese import Segmenter, has_han, unusual_runs, unwrapped
from plsa_cli.text.markup import without_markup

_LONGEST_TOPICAL = 40
_ASCII_WORDS = bytes(c if c > 127 or chr(c).isalnum() or chr(c) == "'" else 32 for c in range(256)).lower()
_ASCII_TOKENS = bytes(32 if c < 32 or c == 127 else c for c in range(256))
# NFKC would glue "tm" to the word before it, and make a space and an accent of what stands for an apostrophe.
_FOLDING_BADLY = str.maketrans("™℠´", "  '")
_WIDE_SPACES = re.compile(r"[\x80-\xa0\u1680\u2000-\u200b\u2028\u2029\u202f\u205f\u3000\ufeff]")
_CLITICS = re.compile(r"^(?:[cdjlmnst]|qu)'(?=\w\w)|'(?:s|d|m|ll|re|ve)$")


def query_terms(text: str, reading: dict[str, Any]) -> list[tuple[str, str]]:
    """The stem and spelling of each word of a query, cut as the corpus with this `reading` was."""
    if "stop_list" not in reading:
        return [(word, word) for word in text.split()]
    cutter = Cutter(reading)
    pieces = cutter.prepared(without_markup(text)).translate(cutter.table).split()
    return [term for piece in pieces if (term := cutter.term(piece.decode()))]


def folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).lower().replace("’", "'")


class Cutter:
    """`prepared` may be called from any thread, `term` from one at a time."""

    def __init__(self, reading: dict[str, Any]) -> None:
        self._tokenized = bool(reading.get("tokenized"))
        self.table = _ASCII_TOKENS if self._tokenized else _ASCII_WORDS
        language = "none" if self._tokenized else reading["stemmer"]
        self._stem = str if language == "none" else Stemmer.Stemmer(language, 0).stemWord
        self._stop_list = frozenset(reading["stop_list"])
        self._stop_stems = {self._stem(word.casefold()) for word in reading.get("user_stop_list", ())}
        self._segmenter = Segmenter(reading.get("user_words", ()))

    def prepared(self, text: str) -> bytes:
        """Text with no markup, as UTF-8. Once `table` has translated it, only spaces stand between pieces."""
        if self._tokenized:
            return _WIDE_SPACES.sub(" ", text).encode(errors="replace")
        if text.isascii():
            return text.encode()
        text = unicodedata.normalize("NFC", unusual_runs().sub(lambda run: _letters(run[0]), text))
        if not has_han(text):
            return text.encode()
        return self._segmenter.spaced(unwrapped(text).encode().translate(self.table).decode()).encode()

    def term(self, piece: str) -> tuple[str, str] | None:
        """The stem and spelling of a piece, or None for a stop word or punctuation."""
        if not piece.isalnum():
            if not any(map(str.isalnum, piece)):
                return None
            if "'" in piece and not self._tokenized:
                piece = _CLITICS.sub("", piece.strip("'"))
        word = folded(piece) if self._tokenized else piece
        if word in self._stop_list:
            return None
        stem = self._stem(word.casefold())
        return (stem, piece) if stem and stem not in self._stop_stems else None

    def is_topical(self, spelling: str) -> bool:
        """Numbers, lone letters and encoded data are worth searching for, and only blur a topic."""
        if self._tokenized:
            return True
        if len(spelling) == 1:
            return unicodedata.category(spelling) == "Lo"
        return len(spelling) <= _LONGEST_TOPICAL and not spelling.isdigit()


@lru_cache(maxsize=1 << 16)
def _letters(run: str) -> str:
    return "".join(map(_letter, folded(run.translate(_FOLDING_BADLY))))


@lru_cache(maxsize=1 << 16)
def _letter(character: str) -> str:
    """Accents and vowel signs stay in their word, invisible characters vanish, and the rest end it."""
    category = unicodedata.category(character)
    if (category == "Cf" and character != "\u200b") or "\ufe00" <= character <= "\ufe0f":
        return ""
    return character if character.isalnum() or character == "'" or category in ("Mn", "Mc") else " "
