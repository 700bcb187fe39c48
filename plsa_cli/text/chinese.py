"""Put spaces between Chinese words."""

import re
import threading
from collections.abc import Sequence
from functools import cache
from typing import Any

_HAN = "\u3007\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U000323af"
# As common as an everyday word, so that it wins over the words that overlap it.
_USER_FREQUENCY = 20_000


@cache
def _pattern(source: str) -> re.Pattern[str]:
    """Compiled on first use: classes this wide take milliseconds, which an English query need not pay."""
    return re.compile(source.replace("HAN", _HAN))


def unusual_runs() -> re.Pattern[str]:
    """What is neither ASCII nor everyday Han, and so may need folding."""
    unusual = "[^\0-\x7f\u4e00-\u9fff]"
    # `re` skips ahead quickly only to a pattern that starts with a plain class.
    return _pattern(unusual + unusual + "{0,199}")


def has_han(text: str) -> bool:
    # The first pattern is several times quicker, and settles most Western text.
    return bool(_pattern("[\u3007-\U000323af]").search(text)) and _pattern("[HAN]").search(text) is not None


def unwrapped(text: str) -> str:
    """Without the single line breaks that stand between two Han characters."""
    return _pattern(r"\n(?<=[HAN]\n)(?=[HAN])").sub("", text.replace("\r\n", "\n"))


class Segmenter:
    """Jieba's dictionary and the user's words, loaded when the first Han character is met."""

    def __init__(self, user_words: Sequence[str]) -> None:
        self._user_words = user_words
        self._jieba: Any = None
        self._loading = threading.Lock()

    def spaced(self, text: str) -> str:
        """`text` is folded and has no punctuation. Letters beside Han go with it, for words like a股."""
        runs = r"((?:(?<!\S)[a-z0-9]++)?[HAN](?:[HAN]{1,200}+|[a-z0-9]++(?![^\sHAN])){0,200}+)"
        parts = _pattern(runs).split(text)
        # One call for all the runs, since each call lets go of the interpreter and waits to get it back.
        parts[1::2] = " ".join(self._loaded().cut("\n".join(parts[1::2]))).split("\n")
        return " ".join(parts)

    def _loaded(self) -> Any:
        with self._loading:
            if self._jieba is None:
                import rjieba

                # The module's own dictionary is shared, so the user's words go into a copy.
                self._jieba = rjieba.Jieba() if self._user_words else rjieba
                for word in self._user_words:
                    self._jieba.add_word(word, max(_USER_FREQUENCY, self._jieba.suggest_freq(word)), None)
            return self._jieba
