"""The steps that clear a text of what is not its words, each with a quick test of whether a text needs it.

Most texts need none. A corpus is tested in polars, and only the texts that match go through Python.
A run is a stretch of printable ASCII with no space in it.
"""

import re
from collections.abc import Callable
from typing import NamedTuple

from plsa_cli.text import addresses, artefacts, markup

# A printable character of ASCII other than the space.
_PRINTABLE = "[!-~]"
_RUN = re.compile(f"{_PRINTABLE}+")


class CleaningStep(NamedTuple):
    """A change to a text."""

    # The quick test: a pattern for Rust's regex, as polars runs it. `change` alters only texts that match.
    signs: str
    change: Callable[[str], str]
    # If true, `change` takes one run at a time and not the text, and `signs` matches the whole of such a run.
    is_by_run: bool = False

    def applied(self, text: str) -> str:
        if self.is_by_run:
            return _RUN.sub(lambda run: self.change(run[0]), text)
        return self.change(text)


# A tag that is no e-mail address, a comment or declaration, a tag with an attribute, or an entity.
MARKUP = CleaningStep(signs="</?[A-Za-z][^@>]*>|<[!?]|<[^>]*=|&[#A-Za-z]", change=markup.without_markup)

# What other programs have left in a text, in the order in which it is undone.
ARTEFACTS = [
    CleaningStep(signs=r"_x00|\x1b", change=artefacts.without_control_codes),
    CleaningStep(signs=r"""\\[nrtxu'"]|^b['"]""", change=artefacts.unescaped),
    CleaningStep(signs=artefacts.UUENCODED_LINE, change=artefacts.without_uuencoded),
    CleaningStep(
        signs=f"{_PRINTABLE}{{{artefacts.SHORTEST_ENCODED_RUN},}}",
        change=artefacts.blanked_if_encoded,
        is_by_run=True,
    ),
    # A hyphen at the end of a line, after what may be a letter: "@" is the last character before "A".
    CleaningStep(signs=r"[^\x00-@][-\u00ad\u2010][ \t]*\r?\n", change=artefacts.dehyphenated),
]

# This one removes nothing. It masks the punctuation in links, e-mail addresses and names such as c++, so that
# each stays one token.
ADDRESSES = CleaningStep(
    signs=f"{_PRINTABLE}*(?:{addresses.ADDRESS_SIGNS}){_PRINTABLE}*",
    change=addresses.with_addresses_whole,
    is_by_run=True,
)
