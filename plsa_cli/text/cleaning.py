"""What is in a text and is not its words: markup, escapes, encoded data, line-end hyphens and addresses."""

import html
import re
import string
from collections.abc import Callable
from functools import lru_cache, partial
from typing import NamedTuple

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
_CODES = re.compile(r"_x00[01][0-9A-Fa-f]_|\x1b\[[0-9;]*m")
_ESCAPE = re.compile(
    r"""\\(?:x[0-9a-f]{2}(?:\\x[0-9a-f]{2})*|u[0-9a-fA-F]{4}(?:\\u[0-9a-fA-F]{4})*|[nrt'"])"""
)
_BYTES_LITERAL = re.compile(r"""b(['"])(.*)\1\s*""", re.DOTALL)
_HYPHEN = re.compile(
    r"[-\u00ad\u2010](?<=[^\W\d_]{2}.)[ \t]*\r?\n[ \t]*(?=([^\W\d_]{2}))(?!(?:and|or|und|oder)\b)"
)
_UUENCODED = re.compile(r"M[ -`]{60}")
_NO_PROSE = str.maketrans("", "", string.ascii_uppercase + " ,.")
_RUN, _LONG_RUN = re.compile("[!-~]+"), 40

_DOMAINS = "com|org|net|edu|gov|mil|int|io|info|uucp|bitnet|(?:co|ac|org|gov|edu|com|oz)\\.[a-z]{2}"
_HOST = r"[a-z0-9-]++(?:\.[a-z0-9-]++)++"
# Words that hold punctuation. They are not addresses, so topics may use them.
_NAMES = r"(?:c|g|notepad)\+\+|[cfj]\#|(?:asp|vb|ado)?\.net"
_SPECIAL = re.compile(
    rf"""(?<![a-z0-9_])(?:
        (?<![.@-])(?P<name>{_NAMES})(?![a-z_]|\.[a-z0-9])
      | (?:(?:https?|ftp)://(?:www\.)?|www\.)(?P<host>{_HOST})(?P<path>[/:?\#][!#-&(-;=?-~]*+)?
      | (?<![.+%-])(?P<address>[a-z0-9_][a-z0-9_.+%-]*+@[a-z0-9-]++(?:\.[a-z0-9-]++)*+)
      | (?P<handle>@[a-z0-9_]{{2,30}}+)
      | (?<![.-])(?P<site>(?:[a-z0-9-]{{1,63}}+\.){{1,8}}?(?:{_DOMAINS})(?![a-z0-9-]|\.[a-z0-9]))
        (?P<rest>/[!#-&(-;=?-~]*+)?
    )""",
    re.VERBOSE | re.IGNORECASE | re.ASCII,
)
_LONGEST_ADDRESS = 4096
_NAME_ALONE = re.compile(_NAMES)
# Punctuation within such a token hides as a private character, so that the text is not split at it.
_HIDDEN = str.maketrans({character: chr(0xE000 + ord(character)) for character in string.punctuation})
_SHOWN = str.maketrans({hidden: chr(code) for code, hidden in _HIDDEN.items()})


class Step(NamedTuple):
    """A change to a text. It leaves alone one that `signs`, a pattern for Rust's regex, does not match."""

    signs: str
    change: Callable[[str], str]
    # Whether `change` takes a run of printable ASCII, and `signs` matches the whole of such a run.
    is_by_run: bool = False

    def applied(self, text: str) -> str:
        return _RUN.sub(lambda run: self.change(run[0]), text) if self.is_by_run else self.change(text)


def without_markup(text: str) -> str:
    """Remove HTML from text that may as well be plain, with code, `a < b` and <name@host> in it."""
    if "<" in text:
        text = _MARKUP.sub(" ", text)
    if "&" in text:
        text = _ENTITY.sub(lambda entity: html.unescape(entity[0]), text)
    return text


def _joined(text: str) -> str:
    """With the words whole that were hyphenated at a line's end."""
    return _HYPHEN.sub(lambda found: "" if found[1].islower() or found[1].isupper() else found[0], text)


@lru_cache(maxsize=1 << 14)
def _with_addresses_whole(run: str) -> str:
    """Make one token of each link, address, handle, and name such as c++. `revealed` undoes that."""
    return run if run.isalnum() or len(run) > _LONGEST_ADDRESS else _SPECIAL.sub(_hidden, run)


def revealed(token: str) -> str:
    return token.translate(_SHOWN)


def is_address(word: str) -> bool:
    """Whether a `revealed` token is a link, an address or a handle."""
    return any(mark in word for mark in "@./") and not _NAME_ALONE.fullmatch(word)


def _hidden(found: re.Match[str]) -> str:
    """A link or an e-mail address gives itself and its host."""
    word = found["name"] or found["address"] or found["handle"] or found["host"] or found["site"]
    path = (found["path"] or found["rest"] or "").rstrip(".,;:!?)]/")
    host = word.partition("@")[2] if found["address"] else word
    tokens = " ".join(dict.fromkeys([host if is_address(host) else word, word + path])).translate(_HIDDEN)
    return " " * (found.start() > 0) + tokens + " " * (found.end() < len(found.string))


def _unescaped(text: str) -> str:
    """Undo Python's and JSON's escapes, unless some backslash is none, as in a path or in TeX."""
    if "\\" not in text:
        return text
    literal = _BYTES_LITERAL.fullmatch(text)
    if not literal and (
        "\\" in _ESCAPE.sub("", text.replace("\\\\", "")) or re.search(r"\b[A-Z]:\\|[${]", text)
    ):
        return text

    def character(found: re.Match[str]) -> str:
        if (kind := found[0][1]) in "xu":
            data = bytes.fromhex(found[0].replace(f"\\{kind}", ""))
            return data.decode("utf-8" if kind == "x" else "utf-16-be", "replace")
        return {"n": "\n", "r": " ", "t": " "}.get(kind, kind)

    return _ESCAPE.sub(character, literal[2] if literal else text)


def _unless_prose(found: re.Match[str]) -> str:
    """A line in capitals is as long, but has few other characters."""
    return " " if len(found[0].translate(_NO_PROSE)) >= 20 else found[0]


def _unless_encoded(run: str) -> str:
    """One long token, such as a hash, can stay: it is too long for the topics, and can be searched for."""
    if len(run) < _LONG_RUN or run.isalnum() or "://" in run:
        return run
    # Words, paths and addresses have long runs of small letters. Encoded data changes class all the time.
    n_changes = len(re.findall(r"[a-z]+|[A-Z]+|[0-9]+|[^A-Za-z0-9]+", run))
    is_scrambled = 5 * n_changes > 2 * len(run)
    return " " if is_scrambled and ("@" not in run or run.isupper()) else run


MARKUP = Step("</?[A-Za-z][^@>]*>|<[!?]|<[^>]*=|&[#A-Za-z]", without_markup)
# Escapes, encoded data and line-end hyphens.
CODES = [
    Step(r"_x00|\x1b", partial(_CODES.sub, " ")),
    Step(r"""\\[nrtxu'"]|^b['"]""", _unescaped),
    Step("M[ -`]{60}", partial(_UUENCODED.sub, _unless_prose)),
    Step(f"[!-~]{{{_LONG_RUN},}}", _unless_encoded, is_by_run=True),
    Step(r"[^\x00-@][-\u00ad\u2010][ \t]*\r?\n", _joined),
]
_ADDRESS_SIGNS = rf"@|\+\+|[cfjCFJ]#|://|(?i-u:www\.|\.(?:{_DOMAINS}))"
ADDRESSES = Step(f"[!-~]*(?:{_ADDRESS_SIGNS})[!-~]*", _with_addresses_whole, is_by_run=True)
