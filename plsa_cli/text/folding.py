"""Folding Unicode text to one spelling: NFKC, lower case, and only letters, digits and their marks."""

import re
import unicodedata
from collections.abc import Iterator
from functools import cache, lru_cache
from typing import Literal

# The ranges of Chinese characters, to stand within the brackets of a pattern.
HAN = "\u3007\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U000323af"
# One range that includes them all. It is several times quicker to search for.
_HAN_OR_BETWEEN = "[\u3007-\U000323af]"

# Any character that folding may change: all but ASCII and the common Chinese ones.
_FOLDABLE = "[^\0-\x7f\u4e00-\u9fff]"
# Up to 200 of those. The first stands alone, since `re` skips ahead quickly only to a plain class.
_FOLDABLE_RUN = _FOLDABLE + _FOLDABLE + "{0,199}"
# NFKC would glue "tm" to the word before it, and make a space and an accent of what stands for an apostrophe.
_BEFORE_FOLDING = str.maketrans({"™": " ", "℠": " ", "´": "'"})

# Ordering a run of combining marks takes time as the square of its length, so this much is done at a time.
_NORMALISING_WINDOW = 1 << 9
_WINDOW_END = re.compile("[ ，。]")
_ZERO_WIDTH_SPACE = "\u200b"


def folded(text: str) -> str:
    """`text` in NFKC and in lower case, with straight apostrophes."""
    return _normalised("NFKC", text).lower().replace("’", "'")


def only_letters(text: str) -> str:
    """Fold what is not ASCII, and turn its punctuation into spaces. ASCII is left as it is."""
    text = pattern(_FOLDABLE_RUN).sub(lambda run: _letters_of_run(run[0]), text)
    # An accent at the start of a run has yet to be joined to the ASCII letter before it.
    return _normalised("NFC", text)


def windows(text: str, size: int) -> Iterator[str]:
    """Cut `text` into parts of `size` to 2 * `size` characters, but for a shorter last one.

    A cut falls after a space, or a Chinese comma or stop, if there is one within reach.
    """
    start = 0
    while start < len(text):
        latest_end = start + 2 * size
        separator = _WINDOW_END.search(text, start + size, latest_end)
        end = separator.end() if separator else latest_end
        yield text[start:end]
        start = end


def has_han(text: str) -> bool:
    """Whether `text` has a Chinese character. The first, quicker search settles most Western text."""
    return bool(pattern(_HAN_OR_BETWEEN).search(text) and pattern("[HAN]").search(text))


@cache
def pattern(source: str) -> re.Pattern[str]:
    """Compile a pattern on its first use. In `source`, the letters HAN stand for the ranges of `HAN`.

    Classes this wide take milliseconds to compile, which an English query need not pay.
    """
    return re.compile(source.replace("HAN", HAN))


def _normalised(form: Literal["NFC", "NFKC"], text: str) -> str:
    if len(text) <= _NORMALISING_WINDOW:
        return unicodedata.normalize(form, text)
    return "".join([unicodedata.normalize(form, window) for window in windows(text, _NORMALISING_WINDOW)])


@lru_cache(maxsize=1 << 16)
def _letters_of_run(run: str) -> str:
    text = folded(run.translate(_BEFORE_FOLDING))
    # The tokenizer ends a clause at a gap of two spaces, which a punctuation mark and the space after it
    # become. Chinese has no space after its comma (by now an ASCII one) and its stop, so add one.
    text = text.replace(",", ", ").replace("。", ". ")
    return "".join(map(_letter_or_space, text))


@lru_cache(maxsize=1 << 16)
def _letter_or_space(character: str) -> str:
    """The character itself if it is part of a word, nothing if it is invisible, and otherwise a space."""
    category = unicodedata.category(character)
    is_formatting = category == "Cf" and character != _ZERO_WIDTH_SPACE
    is_variation_selector = "\ufe00" <= character <= "\ufe0f"
    if is_formatting or is_variation_selector:
        return ""
    is_accent_or_vowel_sign = category in ("Mn", "Mc")
    if character.isalnum() or character == "'" or is_accent_or_vowel_sign:
        return character
    return " "
