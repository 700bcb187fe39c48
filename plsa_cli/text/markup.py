"""Removing HTML from a text that may instead be plain, with code, `a < b` and <name@host> in it."""

import html
import re

_HTML_ELEMENTS = (
    "a|abbr|address|article|aside|audio|b|big|blockquote|body|br|button|caption|center|cite|code|col|dd|del|"
    "details|div|dl|dt|em|figcaption|figure|font|footer|form|h[1-6]|head|header|hr|html|i|iframe|img|input|"
    "ins|kbd|label|li|link|main|mark|meta|nav|noscript|ol|option|p|pre|q|s|script|section|select|small|span|"
    "strike|strong|style|sub|summary|sup|table|tbody|td|textarea|tfoot|th|thead|title|tr|tt|u|ul|video|wbr"
)
_TAG_NAME = r"[a-z][\w:-]*+"
_ATTRIBUTE_NAME = r"[\w:.@-]++"
_ATTRIBUTE_VALUE = r"""(?: "[^"<]*+" | '[^'<]*+' | [^\s<>"']++ )"""
_ATTRIBUTE = rf"{_ATTRIBUTE_NAME} (?: \s*+ = \s*+ {_ATTRIBUTE_VALUE} )?+"
_ATTRIBUTES = rf"(?: \s++ {_ATTRIBUTE} )*+ \s*+ /?"
# What follows a tag's name, up to its first equals sign. Prose such as "<a few words>" has none.
_UP_TO_EQUALS = r"\s [^<>=]*+ ="

# No branch reads past the next place where it could start again, which keeps the time linear.
_MARKUP = re.compile(
    rf"""< (?:
        # Any closing tag, or any tag that closes itself.
        (?: / {_TAG_NAME} \s*+ | {_TAG_NAME} \s*+ / )
        # A script or a style sheet, with its contents.
      | (?P<element> script | style ) \b [^<>]*+ >
        (?: [^<]++ | < (?! /? (?P=element) ) )*+
        </ (?P=element) \s*+
        # An element of HTML, bare or with attributes.
      | (?: {_HTML_ELEMENTS} ) (?: \s*+ | (?= {_UP_TO_EQUALS} ) {_ATTRIBUTES} )
        # Any other tag, if its first value is quoted.
      | {_TAG_NAME} (?= {_UP_TO_EQUALS} ["'] ) {_ATTRIBUTES}
        # A comment.
      | !-- (?: [^<-]++ | <(?!!--) | -(?!->) )*+ --
        # A declaration.
      | (?: !doctype | \?xml ) [^<>]*+
    ) >""",
    re.IGNORECASE | re.VERBOSE,
)
_ENTITY = re.compile(
    r"""& (?:
        \# [0-9]{1,7}                 # decimal
      | \# [xX] [0-9a-fA-F]{1,6}      # hexadecimal
      | [a-zA-Z] [a-zA-Z0-9]{1,31}    # named
    ) ;""",
    re.VERBOSE,
)


def without_markup(text: str) -> str:
    """`text` with a space for each tag, comment or script, and with entities such as &amp; decoded."""
    if "<" in text:
        text = _MARKUP.sub(" ", text)
    if "&" in text:
        # Given the whole text, `unescape` would also decode the "&copy" in a link's "?a=1&copy=2".
        text = _ENTITY.sub(lambda entity: html.unescape(entity[0]), text)
    return text
