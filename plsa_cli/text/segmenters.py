"""Splitting the scripts that have no spaces into words: Chinese by jieba, and Japanese and Thai by ICU."""

import threading
from collections.abc import Sequence
from functools import cache
from importlib.util import find_spec
from itertools import accumulate, pairwise
from typing import Any

from plsa_cli.errors import PlsaError
from plsa_cli.text.folding import pattern

# As common as an everyday word, so that it wins over the words that overlap it.
_USER_FREQUENCY = 20_000
KANA_OR_THAI = "\u0e00-\u0e7f\u3041-\u30ff"


class ChineseSegmenter:
    """Jieba's dictionary and the user's words, loaded when the first Han character is met."""

    def __init__(self, user_words: Sequence[str], simplifies: bool) -> None:
        """The dictionary is of simplified characters. If this `simplifies`, it serves for both kinds."""
        self._user_words, self._simplifies = user_words, simplifies
        self._jieba: Any = None
        self._loading = threading.Lock()

    def spaced(self, text: str) -> str:
        """`text` is folded and has no punctuation. Letters beside Han go with it, for words like a股."""
        runs = r"((?:(?<!\S)[a-z0-9]++)?[HAN](?:[HAN]{1,200}+|[a-z0-9]++(?![^\sHAN])){0,200}+)"
        parts = pattern(runs).split(text)
        # One call for all the runs, since each call lets go of the interpreter and waits to get it back.
        written = "\n".join(parts[1::2])
        words = self._loaded().cut(simple := simplified(written) if self._simplifies else written)
        if simple != written:
            words = [written[first:end] for first, end in pairwise(accumulate(map(len, words), initial=0))]
        parts[1::2] = " ".join(words).split("\n")
        return " ".join(parts)

    def _loaded(self) -> Any:
        with self._loading:
            if self._jieba is None:
                import rjieba

                # The module's own dictionary is shared, so the user's words go into a copy.
                self._jieba = rjieba.Jieba() if self._user_words else rjieba
                for word in map(simplified, self._user_words) if self._simplifies else self._user_words:
                    self._jieba.add_word(word, max(_USER_FREQUENCY, self._jieba.suggest_freq(word)), None)
            return self._jieba


def unwrapped(text: str) -> str:
    """Without the single line breaks that stand between two Han characters."""
    return pattern(r"\n(?<=[HAN]\n)(?=[HAN])").sub("", text.replace("\r\n", "\n"))


def simplified(text: str) -> str:
    """Character by character, so that every position stays where it is."""
    table, traditional = _simplifying()
    return text.translate(table) if traditional.search(text) else text


def require_icu(language: str) -> None:
    if find_spec("icu4py") is None:
        remedy = 'install it with `pip install ".[languages]"` in a checkout of plsa'
        other = "put spaces between the words and pass --tokenized"
        raise PlsaError(f"{language.title()} needs a segmenter; {remedy}, or {other}")


def spaced_by_icu(text: str) -> str:
    from icu4py.breakers import WordBreaker

    # Folding takes a Thai vowel apart, and ICU's dictionary has it whole.
    text = text.replace("\u0e4d\u0e32", "\u0e33")
    spaced = pattern(f"[HAN{KANA_OR_THAI}々]+").sub(
        lambda run: f" {' '.join(WordBreaker(run[0], 'ja'))} ", text
    )
    return spaced.replace("\u0e33", "\u0e4d\u0e32")


@cache
def _simplifying() -> tuple[dict[int, str], Any]:
    import opencc

    characters = [chr(code) for code in range(0x4E00, 0xA000)]
    converted = opencc.OpenCC("t2s").convert("\n".join(characters)).split("\n")
    pairs = [
        (old, new) for old, new in zip(characters, converted, strict=True) if new != old and len(new) == 1
    ]
    return {ord(old): new for old, new in pairs}, pattern(f"[{''.join(old for old, _ in pairs)}]")
