"""Split text into tokens, with Chinese segmented into words, and reduce each token to its stem."""

import html
import re
import threading
import unicodedata
from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from typing import Any

import Stemmer

from plsa_cli.options import ReadOptions

_LONGEST_TOPICAL = 40
# A long text is folded and segmented this many characters at a time, which bounds the memory that takes.
_WINDOW, _MARKS_WINDOW = 1 << 16, 1 << 9
_BREAK = re.compile("[ ,，。]")
_ASCII_WORDS = bytes(c if c > 127 or chr(c).isalnum() or chr(c) == "'" else 32 for c in range(256)).lower()
_ASCII_TOKENS = bytes(32 if c < 32 or c == 127 else c for c in range(256))
# NFKC would glue "tm" to the word before it, and make a space and an accent of what stands for an apostrophe.
_FOLDING_BADLY = str.maketrans("™℠´", "  '")
_WIDE_SPACES = re.compile(r"[\x80-\xa0\u1680\u2000-\u200b\u2028-\u202f\u205f\u2066-\u2069\u3000\ufeff]")
_CLITICS = re.compile(r"^(?:[cdjlmnst]|qu)'(?=\w\w)|'(?:s|d|m|ll|re|ve)$")
_ELEMENTS = (
    "a|abbr|address|article|aside|audio|b|big|blockquote|body|br|button|caption|center|cite|code|col|dd|del|"
    "details|div|dl|dt|em|figcaption|figure|font|footer|form|h[1-6]|head|header|hr|html|i|iframe|img|input|"
    "ins|kbd|label|li|link|main|mark|meta|nav|noscript|ol|option|p|pre|q|s|script|section|select|small|span|"
    "strike|strong|style|sub|summary|sup|table|tbody|td|textarea|tfoot|th|thead|title|tr|tt|u|ul|video|wbr"
)
_NAME = r"[a-z][\w:-]*+"
_ATTRIBUTES = r"""(?:\s++[\w:.@-]++(?:\s*+=\s*+(?:"[^"<]*+"|'[^'<]*+'|[^\s<>"']++))?+)*+\s*+/?"""
# No branch reads past the next place where it could start again, which keeps the time linear.
_MARKUP = re.compile(
    rf"""<(?:
        (?:/{_NAME}\s*+|{_NAME}\s*+/)
      | (script|style)\b[^<>]*+>(?:[^<]++|<(?!/?\1))*+</\1\s*+
      | (?:{_ELEMENTS})(?:\s*+|(?=\s[^<>=]*+=){_ATTRIBUTES})
      | {_NAME}(?=\s[^<>=]*+=["']){_ATTRIBUTES}
      | !--(?:[^<-]++|<(?!!--)|-(?!->))*+--
      | (?:!doctype|\?xml)[^<>]*+
    )>""",
    re.IGNORECASE | re.VERBOSE,
)
_ENTITY = re.compile(r"&(?:#[0-9]{1,7}|#[xX][0-9a-fA-F]{1,6}|[a-zA-Z][a-zA-Z0-9]{1,31});")
_HAN = "\u3007\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U000323af"
# As common as an everyday word, so that it wins over the words that overlap it.
_USER_FREQUENCY = 20_000


class Tokenizer:
    """Tokenizes as `reading` says, in two steps so that the costly one runs once for each distinct token.

    `normalised` and `terms` may be called from any thread, and `term` from one at a time.
    """

    def __init__(self, reading: ReadOptions) -> None:
        self._tokenized = bool(reading.tokenized)
        # For `bytes.translate`: it lowers ASCII letters, and turns what separates tokens into spaces.
        self.translation = _ASCII_TOKENS if self._tokenized else _ASCII_WORDS
        language = "none" if self._tokenized else reading.stemmer
        self._stem = str if language == "none" else Stemmer.Stemmer(language, 0).stemWord
        self._stop_list = frozenset(reading.stop_list or ())
        self._stop_stems = {self._stem(word.casefold()) for word in reading.user_stop_list or ()}
        self._segmenter = Segmenter(reading.user_words or ())
        self._stemming = threading.Lock()

    def terms(self, text: str) -> list[tuple[str, str]]:
        """The stem and the spelling of each word of one text, such as a query. Stop words are left out."""
        tokens = self.normalised(without_markup(text)).translate(self.translation).split()
        with self._stemming:
            return [term for token in tokens if (term := self.term(token.decode()))]

    def normalised(self, text: str) -> bytes:
        """Fold `text` and segment its Chinese. After `translation`, the UTF-8 result splits at spaces."""
        if self._tokenized:
            return _WIDE_SPACES.sub(" ", text).encode(errors="replace")
        if text.isascii():
            return text.encode()
        return b"".join(map(self._normalised_window, _windows(text, _WINDOW)))

    def _normalised_window(self, text: str) -> bytes:
        text = _unicode_normalised("NFC", unusual_runs().sub(lambda run: _letters(run[0]), text))
        if not has_han(text):
            return text.encode()
        return self._segmenter.spaced(unwrapped(text).encode().translate(self.translation).decode()).encode()

    def term(self, token: str) -> tuple[str, str] | None:
        """The stem and the spelling of a token, or None for a stop word or punctuation."""
        if not token.isalnum():
            if not any(map(str.isalnum, token)):
                return None
            if "'" in token and not self._tokenized:
                token = _CLITICS.sub("", token.strip("'"))
        word = folded(token) if self._tokenized else token
        if word in self._stop_list:
            return None
        stem = self._stem(word.casefold())
        return (stem, token) if stem and stem not in self._stop_stems else None

    def is_topical(self, spelling: str) -> bool:
        """Whether topics may use a word. Numbers, lone letters and encoded data are only indexed."""
        if self._tokenized:
            return True
        if len(spelling) == 1:
            return unicodedata.category(spelling) == "Lo"
        return len(spelling) <= _LONGEST_TOPICAL and not spelling.isdigit()


def without_markup(text: str) -> str:
    """Remove HTML from text that may as well be plain, with code, `a < b` and <name@host> in it."""
    if "<" in text:
        text = _MARKUP.sub(" ", text)
    if "&" in text:
        text = _ENTITY.sub(lambda entity: html.unescape(entity[0]), text)
    return text


def folded(text: str) -> str:
    return _unicode_normalised("NFKC", text).lower().replace("’", "'")


def _unicode_normalised(form: Any, text: str) -> str:
    """In windows, since ordering a run of combining marks takes time as the square of its length."""
    if len(text) <= _MARKS_WINDOW:
        return unicodedata.normalize(form, text)
    return "".join([unicodedata.normalize(form, window) for window in _windows(text, _MARKS_WINDOW)])


def _windows(text: str, size: int) -> Iterator[str]:
    """`text` in parts of `size` to twice that, each ended by a space or a stop wherever there is one."""
    start = 0
    while start < len(text):
        found = _BREAK.search(text, start + size, start + 2 * size)
        yield text[start : (start := found.end() if found else start + 2 * size)]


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
