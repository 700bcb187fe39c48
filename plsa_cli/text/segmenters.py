"""Splitting the scripts that have no spaces into words: Chinese by jieba, and Japanese and Thai by ICU.

In the patterns here, HAN stands for the ranges of Chinese characters, which `pattern` fills in as it compiles
them. A folded text is one in NFKC and in lower case.
"""

import re
import threading
from collections.abc import Sequence
from functools import cache
from importlib.util import find_spec
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

from plsa_cli.errors import PlsaError
from plsa_cli.text.folding import pattern

# The ranges of Thai and of the Japanese syllabaries, to stand within the brackets of a pattern.
KANA_OR_THAI = "\u0e00-\u0e7f\u3041-\u30ff"
_ICU_RUN = f"[HAN{KANA_OR_THAI}々]+"
# NFKC takes the Thai vowel "am" apart, and ICU's dictionary has it whole.
_THAI_AM = "\u0e33"
_FOLDED_THAI_AM = "\u0e4d\u0e32"

# A run of Chinese characters, of bounded length. Letters and digits beside them go with them, as in a股.
_CHINESE_RUN = r"""(?x) (
    (?: (?<!\S) [a-z0-9]++ )?    # letters that follow a space
    [HAN]
    (?:
        [HAN]{1,200}+
      | [a-z0-9]++ (?![^\sHAN])  # letters that a space, the end or a Chinese character follows
    ){0,200}+
)"""
# The line feed comes first, since `re` finds that quickly.
_LINE_BREAK_WITHIN_CHINESE = r"\n(?<=[HAN]\n)(?=[HAN])"
# Unicode's block of the common Chinese characters.
_COMMON_HAN_CODES = range(0x4E00, 0xA000)
# A user's word is made as common as an everyday one, so that it wins over the words that overlap it.
_USER_WORD_FREQUENCY = 20_000


class ChineseSegmenter:
    """Segments with jieba's dictionary and the `user_words`. They are loaded on first use, from any thread.

    The dictionary is of simplified characters. If this `simplifies`, it serves for traditional ones too.
    """

    def __init__(self, user_words: Sequence[str], simplifies: bool) -> None:
        self._user_words = user_words
        self._simplifies = simplifies
        self._jieba: Any = None
        self._loading = threading.Lock()

    def spaced(self, text: str) -> str:
        """Put spaces between the Chinese words of `text`, which is folded and has no punctuation."""
        # The odd parts are the runs of Chinese, and the even ones are what lies between them.
        parts = pattern(_CHINESE_RUN).split(text)
        # One call for all the runs, since each call releases the GIL and waits to get it back.
        words = self._words_of("\n".join(parts[1::2]))
        parts[1::2] = " ".join(words).split("\n")
        return " ".join(parts)

    def _words_of(self, text: str) -> list[str]:
        """The words as they are written in `text`. A line feed is a word of its own."""
        dictionary_text = self._as_in_dictionary(text)
        words = self._loaded_jieba().cut(dictionary_text)
        if dictionary_text == text:
            return words
        # Simplifying keeps each character's position, so `text` is cut at the same places.
        bounds = accumulate(map(len, words), initial=0)
        return [text[start:end] for start, end in pairwise(bounds)]

    def _as_in_dictionary(self, text: str) -> str:
        return simplified(text) if self._simplifies else text

    def _loaded_jieba(self) -> Any:
        with self._loading:
            if self._jieba is None:
                import rjieba

                # The module's own dictionary is shared, so the user's words go into a copy.
                self._jieba = rjieba.Jieba() if self._user_words else rjieba
                for word in map(self._as_in_dictionary, self._user_words):
                    frequency = max(_USER_WORD_FREQUENCY, self._jieba.suggest_freq(word))
                    self._jieba.add_word(word, frequency, None)
            return self._jieba


def unwrapped(text: str) -> str:
    """Remove each single line break between two Chinese characters, since it may fall within a word."""
    return pattern(_LINE_BREAK_WITHIN_CHINESE).sub("", text.replace("\r\n", "\n"))


def simplified(text: str) -> str:
    """Replace each traditional Chinese character with its simplified one. All keep their positions."""
    simplification = _simplification()
    if not simplification.traditional_character.search(text):
        return text
    return text.translate(simplification.table)


def require_icu(language: str) -> None:
    """Raise an error if the optional segmenter, which `language` needs, is not installed."""
    if find_spec("icu4py") is None:
        remedy = 'install it with `pip install ".[languages]"` in a checkout of plsa'
        alternative = "put spaces between the words and pass --tokenized"
        raise PlsaError(f"{language.title()} needs a segmenter; {remedy}, or {alternative}")


def spaced_by_icu(text: str) -> str:
    """Put spaces between the Japanese and Thai words of a folded text."""
    from icu4py.breakers import WordBreaker

    def spaced_run(run: re.Match[str]) -> str:
        # ICU chooses its dictionary by the script, so this locale serves for Thai too.
        words = " ".join(WordBreaker(run[0], "ja"))
        return f" {words} "

    text = text.replace(_FOLDED_THAI_AM, _THAI_AM)
    text = pattern(_ICU_RUN).sub(spaced_run, text)
    return text.replace(_THAI_AM, _FOLDED_THAI_AM)


class _Simplification(NamedTuple):
    # For `str.translate`.
    table: dict[int, str]
    # Matches the characters that the table changes. Searching is quicker than translating.
    traditional_character: re.Pattern[str]


@cache
def _simplification() -> _Simplification:
    import opencc

    characters = [chr(code) for code in _COMMON_HAN_CODES]
    # Each stands on a line of its own, so that OpenCC converts characters and not phrases.
    converted = opencc.OpenCC("t2s").convert("\n".join(characters)).split("\n")
    table = {
        ord(traditional): simple
        for traditional, simple in zip(characters, converted, strict=True)
        if simple != traditional and len(simple) == 1
    }
    changed_characters = "".join(map(chr, table))
    return _Simplification(table=table, traditional_character=pattern(f"[{changed_characters}]"))
