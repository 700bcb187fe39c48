"""Keeping whole the tokens that hold punctuation: links, e-mail addresses, handles, and names such as c++.

Their punctuation is hidden as private-use characters, at which the tokenizer does not split a text.
A run is a stretch of printable ASCII with no space in it.
"""

import re
import string
from functools import lru_cache

_TOP_DOMAINS = r"com|org|net|edu|gov|mil|int|io|info|uucp|bitnet|(?:co|ac|org|gov|edu|com|oz)\.[a-z]{2}"
# A quick test, in the syntax of Rust's regex, which polars runs. Every text with such a token matches it.
ADDRESS_SIGNS = rf"@|\+\+|[cfjCFJ]#|://|(?i-u:www\.|\.(?:{_TOP_DOMAINS}))"

# These count as ordinary words. An address can only be searched for, and is left out of the topics.
_NAMES_WITH_PUNCTUATION = r"(?:c|g|notepad)\+\+|[cfj]\#|(?:asp|vb|ado)?\.net"
_NAME_ALONE = re.compile(_NAMES_WITH_PUNCTUATION)
# One of the parts of a host's name, between its dots.
_LABEL = r"[a-z0-9-]++"
# Printable ASCII, less the quotes and angle brackets that may stand around a link.
_PATH_CHARACTER = r"[!#-&(-;=?-~]"
_TOKEN_WITH_PUNCTUATION = re.compile(
    rf"""(?<![a-z0-9_]) (?:
        # A name such as c++, unless it is part of a longer word or of an address.
        (?<![.@-]) (?P<name> {_NAMES_WITH_PUNCTUATION} ) (?! [a-z_] | \.[a-z0-9] )
        # A link that starts with its scheme or with www.
      | (?: (?:https?|ftp):// (?:www\.)? | www\. )
        (?P<host> {_LABEL} (?: \. {_LABEL} )++ )
        (?P<path> [/:?\#] {_PATH_CHARACTER}*+ )?
        # An e-mail address.
      | (?<![.+%-]) (?P<email> [a-z0-9_] [a-z0-9_.+%-]*+ @ {_LABEL} (?: \. {_LABEL} )*+ )
        # A user's handle.
      | (?P<handle> @ [a-z0-9_]{{2,30}}+ )
        # A bare link, which only its top domain tells from two sentences with no space between them.
      | (?<![.-])
        (?P<bare_host> (?: [a-z0-9-]{{1,63}}+ \. ){{1,8}}? (?:{_TOP_DOMAINS}) (?! [a-z0-9-] | \.[a-z0-9] ) )
        (?P<bare_path> / {_PATH_CHARACTER}*+ )?
    )""",
    re.VERBOSE | re.IGNORECASE | re.ASCII,
)
# At the end of a link, these belong to the sentence around it or add nothing.
_TRAILING_PUNCTUATION = ".,;:!?)]/"
# A longer run of characters is not searched for addresses.
_LONGEST_ADDRESS = 4096

_FIRST_PRIVATE_CODE = 0xE000
_HIDING = str.maketrans({mark: chr(_FIRST_PRIVATE_CODE + ord(mark)) for mark in string.punctuation})
_REVEALING = str.maketrans({hidden: chr(code) for code, hidden in _HIDING.items()})


@lru_cache(maxsize=1 << 14)
def with_addresses_whole(run: str) -> str:
    """Hide the punctuation in each address or name in `run`, and part it from the rest with spaces."""
    if run.isalnum() or len(run) > _LONGEST_ADDRESS:
        return run
    return _TOKEN_WITH_PUNCTUATION.sub(_hidden_tokens, run)


def revealed(token: str) -> str:
    """`token` with the punctuation that `with_addresses_whole` has hidden."""
    return token.translate(_REVEALING)


def is_address(word: str) -> bool:
    """Whether a `revealed` token is a link, an e-mail address or a handle."""
    return any(mark in word for mark in "@./") and not _NAME_ALONE.fullmatch(word)


def _hidden_tokens(match: re.Match[str]) -> str:
    """The text that replaces `match`: its tokens, with a space toward any text before or after them."""
    text = " ".join(_tokens_of(match)).translate(_HIDING)
    if match.start() > 0:
        text = " " + text
    if match.end() < len(match.string):
        text += " "
    return text


def _tokens_of(match: re.Match[str]) -> list[str]:
    """A link or an e-mail address gives its host and then itself, so that a search finds it by either."""
    if email := match["email"]:
        _, _, host = email.partition("@")
        return [host, email] if is_address(host) else [email]
    if host := match["host"] or match["bare_host"]:
        path = match["path"] or match["bare_path"] or ""
        path = path.rstrip(_TRAILING_PUNCTUATION)
        return [host, host + path] if path else [host]
    return [match["name"] or match["handle"]]
