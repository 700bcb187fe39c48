"""What is in a text and is not its words: markup, escapes, encoded data, line-end hyphens and addresses."""

import html
import re
import string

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
_ESCAPE = re.compile(r"""(?:\\x[0-9a-f]{2})+|(?:\\u[0-9a-fA-F]{4})+|\\[nrt'"]""")
_BYTES_LITERAL = re.compile(r"""b(['"])(.*)\1\s*""", re.DOTALL)
_HYPHEN = re.compile(
    r"[-\u00ad\u2010](?<=[^\W\d_]{2}.)[ \t]*\r?\n[ \t]*(?=([^\W\d_]{2}))(?!(?:and|or|und|oder)\b)"
)
# A line of uuencoded data, and what may be base64 or the like.
_UUENCODED = re.compile(r"M[ -`]{60}")
_LONG_RUN = re.compile(r"(?<![!-~])[!-~]{40,}+")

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
# What every match of that has. The pattern itself is too slow to run over whole texts.
_SIGN = re.compile(
    rf"(?i)[@+#.:](?:(?<=@)\w|(?<=\w\+)\+|(?<=\b[cfj]#)|(?<=:)//|(?<=www\.)|(?<=\.)(?:{_DOMAINS})\b)"
)
_NAME_ALONE = re.compile(_NAMES)
# For Rust's regex, which is far quicker: what a text must have for each function below to change it.
MARKUP_SIGNS = "[<&]"
CODE_SIGNS = r"[\\\x1b]|_x00|[-\u00ad\u2010][ \t]*\r?\n|[!-~]{40}|M[ -`]{60}"
ADDRESS_SIGNS = rf"@|\+\+|[cfjCFJ]#|://|(?i-u:www\.|\.(?:{_DOMAINS})\b)"
# Punctuation within such a token hides as a private character, so that the text is not split at it.
_HIDDEN = str.maketrans({character: chr(0xE000 + ord(character)) for character in string.punctuation})
_SHOWN = str.maketrans({hidden: chr(code) for code, hidden in _HIDDEN.items()})


def without_markup(text: str) -> str:
    """Remove HTML from text that may as well be plain, with code, `a < b` and <name@host> in it."""
    if "<" in text:
        text = _MARKUP.sub(" ", text)
    if "&" in text:
        text = _ENTITY.sub(lambda entity: html.unescape(entity[0]), text)
    return text


def without_codes(text: str) -> str:
    """Undo escapes, drop encoded data, and join the words that were hyphenated at a line's end."""
    if "_x00" in text or "\x1b" in text:
        text = _CODES.sub(" ", text)
    if "\\" in text:
        text = _unescaped(text)
    text = _LONG_RUN.sub(_unless_encoded, _UUENCODED.sub(_unless_prose, text))
    if "\n" in text:
        text = _HYPHEN.sub(lambda found: "" if found[1].islower() or found[1].isupper() else found[0], text)
    return text


def with_addresses_whole(text: str) -> str:
    """Make one token of each link, address, handle, and name such as c++. `revealed` undoes that."""
    parts, done = list[str](), 0
    while sign := _SIGN.search(text, done):
        # Only the run of characters around the sign is looked at.
        first = max(text.rfind(" ", done, sign.start()), text.rfind("\n", done, sign.start()), done - 1) + 1
        end = min(
            (at for c in " \n" if (at := text.find(c, sign.start(), first + 4096)) >= 0), default=first + 4096
        )
        end = max(end, sign.end())
        parts += text[done:first], _SPECIAL.sub(_hidden, text[first:end])
        done = end
    return "".join([*parts, text[done:]])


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
    return " " if sum(not (c.isalpha() or c in " ,.") for c in found[0]) >= 20 else found[0]


def _unless_encoded(found: re.Match[str]) -> str:
    """One long token, such as a hash, can stay: it is too long for the topics, and can be searched for."""
    run = found[0]
    if run.isalnum() or "://" in run:
        return run
    # Words, paths and addresses have long runs of small letters. Encoded data changes class all the time.
    n_changes = len(re.findall(r"[a-z]+|[A-Z]+|[0-9]+|[^A-Za-z0-9]+", run))
    is_scrambled = 5 * n_changes > 2 * len(run)
    return " " if is_scrambled and ("@" not in run or run.isupper()) else run
