"""The steps that clear a text of what is not its words, each with a quick test of whether a text needs it.

Most texts need none. A corpus is tested in polars, and only the texts that match go through Python.
"""

import re
from collections.abc import Callable
from typing import NamedTuple

from plsa_cli.text import addresses, artefacts, markup
from plsa_cli.text.addresses import is_address as is_address
from plsa_cli.text.addresses import revealed as revealed

# A printable character of ASCII other than the space.
_PRINTABLE = "[!-~]"
_RUN = re.compile(f"{_PRINTABLE}+")


class Step(NamedTuple):
    """A change to a text."""

    # A pattern for Rust's regex. `change` alters no text that does not match it.
    signs: str
    change: Callable[[str], str]
    # If so, `change` takes one run of printable ASCII at a time, and `signs` matches the whole of such a run.
    is_by_run: bool = False

    def applied(self, text: str) -> str:
        if self.is_by_run:
            return _RUN.sub(lambda run: self.change(run[0]), text)
        return self.change(text)


# A tag that is no e-mail address, a comment or declaration, a tag with an attribute, or an entity.
MARKUP = Step(signs="</?[A-Za-z][^@>]*>|<[!?]|<[^>]*=|&[#A-Za-z]", change=markup.without_markup)

# What other programs have left in a text, in the order in which it is undone.
CODES = [
    Step(signs=r"_x00|\x1b", change=artefacts.without_control_codes),
    Step(signs=r"""\\[nrtxu'"]|^b['"]""", change=artefacts.unescaped),
    Step(signs=artefacts.UUENCODED_LINE, change=artefacts.without_uuencoded),
    Step(
        signs=f"{_PRINTABLE}{{{artefacts.SHORTEST_ENCODED_RUN},}}",
        change=artefacts.blanked_if_encoded,
        is_by_run=True,
    ),
    Step(signs=r"[^\x00-@][-\u00ad\u2010][ \t]*\r?\n", change=artefacts.dehyphenated),
]

ADDRESSES = Step(
    signs=f"{_PRINTABLE}*(?:{addresses.ADDRESS_SIGNS}){_PRINTABLE}*",
    change=addresses.with_addresses_whole,
    is_by_run=True,
)
