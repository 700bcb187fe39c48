"""The text of `names.tsv`, which a person may edit: a row for each topic, with its name and its words.

    # Names for topics 3f9a0c1d5e7b2468. Edit the second column. ...
    0 <tab> Late delivery <tab> parcel <tab> late <tab> ...
    - <tab> Refunds <tab> refund <tab> money <tab> ...

The words are those that the topic had when it was named, and by them the name finds its topic again after a
retrain. A name that fits no topic is set aside: it stays in the file with "-" for a number, and may return.
"""

import re
from typing import NamedTuple

from plsa_cli.errors import PlsaError, plain, quoted

NAMES_FILE = "names.tsv"
# The name that hides a topic, and what is written for the topic of a name that is set aside.
HIDDEN = "(hidden)"
ASIDE = "-"
_HEADER = "# Names for topics {}. Edit the second column. Equal names merge, and (hidden) hides."
# A spreadsheet may have put the first line in quotes.
_LINEAGE = re.compile(r'"?# Names for topics (\w+)')


class NameRow(NamedTuple):
    """A topic's number, its name or "", and its words. A name that is set aside has None for a topic."""

    topic: int | None
    name: str
    words: list[str]


class NamesFile(NamedTuple):
    # The mark on the first line, or None if that is missing. It says whose topics the numbers mean: a model
    # shares its mark with those that were trained on from it, and so number their topics as it does.
    lineage: str | None
    rows: list[NameRow]
    # For messages about each of `rows`: the number of its line, and its first cell as it was typed.
    first_cells: tuple[tuple[int, str], ...] = ()

    @classmethod
    def parse(cls, text: str) -> "NamesFile":
        """Read any text, refusing nothing. A row that does not start with a number counts as set aside.

        Blank lines, comments and a heading that starts with the cell "topic" are skipped. A row may lack its
        words, or its name too.
        """
        rows = []
        first_cells = []
        for number, line in enumerate(text.splitlines(), 1):
            if not line.strip() or line.lstrip(' "').startswith("#"):
                continue
            first, name, *words = [*_cells(line), ""]
            is_header = first.lower() == "topic"
            if not is_header:
                rows.append(NameRow(_topic_number(first), cleaned(name), list(filter(None, words))))
                first_cells.append((number, first))
        lineage = _LINEAGE.match(text)
        return cls(lineage[1] if lineage else None, rows, tuple(first_cells))

    def require_topics_below(self, n_topics: int) -> None:
        """Refuse a row that starts with neither a number nor ASIDE, or with a number of `n_topics` or more.

        Too high a number passes if the row has words, since those can find it a topic.
        """
        for row, (number, first) in zip(self.rows, self.first_cells, strict=True):
            is_valid = (first == ASIDE) if row.topic is None else (row.topic < n_topics or bool(row.words))
            if not is_valid:
                remedy = f"start the line with a number up to {n_topics - 1}, and a tab"
                raise PlsaError(f"{NAMES_FILE}:{number}: {quoted(first)} is not a topic; {remedy}")

    def text(self) -> str:
        """The file's contents. Only a file whose `lineage` is known is ever written."""
        lines = [_HEADER.format(self.lineage)]
        for topic, name, words in self.rows:
            lines.append("\t".join([ASIDE if topic is None else str(topic), name, *words]))
        return "\n".join(lines) + "\n"


def cleaned(name: str) -> str:
    """`name` with no control characters or extra spaces. HIDDEN in any letter case becomes HIDDEN."""
    name = " ".join(plain(name).split())
    return HIDDEN if name.casefold() == HIDDEN else name


def _cells(line: str) -> list[str]:
    """The cells of a line, less a spreadsheet's quotes. A line with no tab is a number, a space, a name."""
    cells = line.split("\t") if "\t" in line else line.split(None, 1)
    return [_unquoted(cell.strip()) for cell in cells]


def _unquoted(cell: str) -> str:
    is_quoted = len(cell) > 1 and cell[0] == cell[-1] == '"'
    return cell[1:-1].replace('""', '"') if is_quoted else cell


def _topic_number(cell: str) -> int | None:
    return int(cell) if re.fullmatch("[0-9]{1,9}", cell) else None
