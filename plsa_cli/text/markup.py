"""Remove HTML from text that may as well be plain, with code, `a < b` and <name@host> in it."""

import html
import re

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


def without_markup(text: str) -> str:
    if "<" in text:
        text = _MARKUP.sub(" ", text)
    if "&" in text:
        text = _ENTITY.sub(lambda entity: html.unescape(entity[0]), text)
    return text
