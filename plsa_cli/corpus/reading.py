"""How a corpus was read: what the user asked for, and what the reader then learned from the input."""

from typing import NamedTuple

from plsa_cli.options.reading import ReadOptions
from plsa_cli.text.rules import TextRules


class FoundLayout(NamedTuple):
    """What a reader worked out about a file, for later input that is too short to show it."""

    # Of a corpus that numbers its words: the path of their list, and the number of the first.
    vocabulary: str | None = None
    index_base: int | None = None
    # If an option chose a column: the table's header, which is empty if it had none.
    header: list[str] | None = None


class Reading(NamedTuple):
    # What the user asked for, less --stemmer and the options that name word lists, whose outcome is in
    # `text_rules`.
    options: ReadOptions = ReadOptions()
    layout: FoundLayout = FoundLayout()
    # How raw text was cut into words: its stemmer, stop words and phrases. None for any other corpus.
    text_rules: TextRules | None = None

    @property
    def weighting(self) -> str:
        """What --weights made of each summed weight: "raw", "log" or "binary"."""
        return self.options.weighting

    @property
    def phrases(self) -> dict[str, str]:
        """The terms of several words: a key is their stems joined by spaces, and its value the spelling."""
        return {} if self.text_rules is None else self.text_rules.phrases or {}


# With no option given, and nothing learned.
PLAIN_READING = Reading()
