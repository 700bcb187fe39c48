"""Unicode text in one spelling: NFKC, lower case, and only letters, digits and their marks."""

import re
import unicodedata
from collections.abc import Iterator
from functools import cache, lru_cache
from typing import Any

HAN = "\u3007\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U000323af"
# NFKC would glue "tm" to the word before it, and make a space and an accent of what stands for an apostrophe.
_FOLDING_BADLY = str.maketrans("™℠´", "  '")
_MARKS_WINDOW = 1 << 9
_BREAK = re.compile("[ ，。]")


def folded(text: str) -> str:
    return _normalised("NFKC", text).lower().replace("’", "'")


def only_letters(text: str) -> str:
    """Fold what is not ASCII, and turn its punctuation into spaces. ASCII is left as it is."""
    unusual = "[^\0-\x7f\u4e00-\u9fff]"
    # `re` skips ahead quickly only to a pattern that starts with a plain class.
    return _normalised("NFC", pattern(unusual + unusual + "{0,199}").sub(lambda run: _letters(run[0]), text))


def windows(text: str, size: int) -> Iterator[str]:
    """`text` in parts of `size` to twice that, each ended by a space or a stop wherever there is one."""
    start = 0
    while start < len(text):
        found = _BREAK.search(text, start + size, start + 2 * size)
        yield text[start : (start := found.end() if found else start + 2 * size)]


def has_han(text: str) -> bool:
    # The first pattern is several times quicker, and settles most Western text.
    return bool(pattern("[\u3007-\U000323af]").search(text)) and pattern("[HAN]").search(text) is not None


@cache
def pattern(source: str) -> re.Pattern[str]:
    """Compiled on first use: classes this wide take milliseconds, which an English query need not pay."""
    return re.compile(source.replace("HAN", HAN))


def _normalised(form: Any, text: str) -> str:
    """In windows, since ordering a run of combining marks takes time as the square of its length."""
    if len(text) <= _MARKS_WINDOW:
        return unicodedata.normalize(form, text)
    return "".join([unicodedata.normalize(form, window) for window in windows(text, _MARKS_WINDOW)])


@lru_cache(maxsize=1 << 16)
def _letters(run: str) -> str:
    # Two spaces end a clause, as a comma and its space do.
    return "".join(map(_letter, folded(run.translate(_FOLDING_BADLY)).replace(",", ", ").replace("。", ". ")))


@lru_cache(maxsize=1 << 16)
def _letter(character: str) -> str:
    """Accents and vowel signs stay in their word, invisible characters vanish, and the rest end it."""
    category = unicodedata.category(character)
    if (category == "Cf" and character != "\u200b") or "\ufe00" <= character <= "\ufe0f":
        return ""
    return character if character.isalnum() or character == "'" or category in ("Mn", "Mc") else " "
