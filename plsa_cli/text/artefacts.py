"""Undoing what programs have done to a text: control codes, escapes, encoded data and line-end hyphens."""

import re
import string

# A control character as Excel writes it, such as _x000D_, or a terminal's code for a colour.
_CONTROL_CODE = re.compile(r"_x00[01][0-9A-Fa-f]_|\x1b\[[0-9;]*m")

_ESCAPE = re.compile(
    r"""\\ (?:
        x[0-9a-f]{2} (?: \\x[0-9a-f]{2} )*          # a run of bytes of UTF-8
      | u[0-9a-fA-F]{4} (?: \\u[0-9a-fA-F]{4} )*    # a run of units of UTF-16
      | [nrt'"]
    )""",
    re.VERBOSE,
)
_ENCODING_OF_ESCAPE = {"x": "utf-8", "u": "utf-16-be"}
_CHARACTER_OF_ESCAPE = {"n": "\n", "r": " ", "t": " ", "'": "'", '"': '"'}
# Bytes as Python prints them: b'...'.
_BYTES_LITERAL = re.compile(r"""b (?P<quote>['"]) (?P<contents>.*) (?P=quote) \s*""", re.DOTALL | re.VERBOSE)
_SIGN_OF_PATH_OR_TEX = r"\b[A-Z]:\\|[${]"

# A full line of uuencoded data: M, for 45 bytes, and the 60 characters that hold them.
UUENCODED_LINE = "M[ -`]{60}"
_UUENCODED = re.compile(UUENCODED_LINE)
# Prose in capitals can match that too, but has fewer than this many digits and symbols.
_FEWEST_UUENCODED_SYMBOLS = 20
_DELETING_PROSE = str.maketrans("", "", string.ascii_uppercase + " ,.")

# A shorter run of characters with no space is never taken for encoded data.
SHORTEST_ENCODED_RUN = 40
_STRETCH_OF_ONE_CLASS = r"[a-z]+|[A-Z]+|[0-9]+|[^A-Za-z0-9]+"
# A stretch is all small letters, all capitals, all digits or all symbols. Words, paths and addresses have
# long ones, and those of encoded data average under this length.
_ENCODED_STRETCH_LENGTH = 2.5

_LETTER = r"[^\W\d_]"
_LINE_END_HYPHEN = re.compile(
    rf"""[-\u00ad\u2010] (?<= {_LETTER}{{2}} . )     # a hyphen of any kind, after two letters
        [ \t]* \r?\n [ \t]*
        (?= (?P<next_letters> {_LETTER}{{2}} ) )
        (?! (?: and | or | und | oder ) \b )         # but not that of "pre- and post-war"
    """,
    re.VERBOSE,
)


def without_control_codes(text: str) -> str:
    return _CONTROL_CODE.sub(" ", text)


def unescaped(text: str) -> str:
    """Undo Python's and JSON's escapes, unless the backslashes seem to mean something else."""
    if "\\" not in text:
        return text
    if literal := _BYTES_LITERAL.fullmatch(text):
        text = literal["contents"]
    elif _has_literal_backslashes(text):
        return text
    return _ESCAPE.sub(_decoded_escape, text)


def without_uuencoded(text: str) -> str:
    """`text` with a space for each line of a uuencoded attachment."""

    def replacement(match: re.Match[str]) -> str:
        line = match[0]
        n_symbols = len(line.translate(_DELETING_PROSE))
        return " " if n_symbols >= _FEWEST_UUENCODED_SYMBOLS else line

    return _UUENCODED.sub(replacement, text)


def blanked_if_encoded(run: str) -> str:
    """A space if `run`, printable ASCII with no space, is encoded data such as base64. Otherwise the run."""
    # Letters and digits alone, such as a hash, stay one token, which can be searched for.
    if len(run) < SHORTEST_ENCODED_RUN or run.isalnum():
        return run
    # Uuencoded data has @ too, but no small letters.
    may_be_address = "://" in run or ("@" in run and not run.isupper())
    if may_be_address:
        return run
    n_stretches = len(re.findall(_STRETCH_OF_ONE_CLASS, run))
    return " " if len(run) < _ENCODED_STRETCH_LENGTH * n_stretches else run


def dehyphenated(text: str) -> str:
    """Join the halves of each word that was hyphenated at the end of a line."""

    def replacement(hyphen: re.Match[str]) -> str:
        # A capital and then a small letter start a word of their own, as in "anti-American".
        letters = hyphen["next_letters"]
        continues_word = letters.islower() or letters.isupper()
        return "" if continues_word else hyphen[0]

    return _LINE_END_HYPHEN.sub(replacement, text)


def _has_literal_backslashes(text: str) -> bool:
    """Whether some backslash is not an escape, or the text looks like a Windows path or like TeX.

    A doubled backslash counts as an escape here, although `unescaped` does not undo it: there its second half
    may still start another escape.
    """
    without_escapes = _ESCAPE.sub("", text.replace("\\\\", ""))
    return "\\" in without_escapes or re.search(_SIGN_OF_PATH_OR_TEX, text) is not None


def _decoded_escape(match: re.Match[str]) -> str:
    escape = match[0]
    letter = escape[1]
    if letter in _CHARACTER_OF_ESCAPE:
        return _CHARACTER_OF_ESCAPE[letter]
    hex_digits = escape.replace(f"\\{letter}", "")
    return bytes.fromhex(hex_digits).decode(_ENCODING_OF_ESCAPE[letter], "replace")
