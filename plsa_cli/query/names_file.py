"""The text of `names.tsv`, which a person may edit: a row for each topic, with its name and its words."""

import re
from typing import NamedTuple

from plsa_cli.errors import PlsaError, plain, quoted

NAMES_FILE = "names.tsv"
# The name that hides a topic, and what stands for the topic of a name that is set aside.
HIDDEN = "(hidden)"
ASIDE = "-"
_HEADER = "# Names for topics {}. Edit the second column. Equal names merge, and (hidden) hides."
_LINEAGE = re.compile(r'"?# Names for topics (\w+)')


class NameRow(NamedTuple):
    """A name, or "", and the words of its theme. One that is set aside has no topic."""

    topic: int | None
    name: str
    words: list[str]


class NamesFile(NamedTuple):
    # Which models' topics the numbers mean, as `Provenance.lineage`. None if the first line is missing.
    lineage: str | None
    rows: list[NameRow]
    # The first cell of each row as it was typed, by the number of its line.
    first_cells: tuple[tuple[int, str], ...] = ()

    @classmethod
    def parse(cls, text: str) -> "NamesFile":
        """A row that does not start with a number is taken for one that is set aside."""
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
        """Refuse a row that starts with no topic's number. One that has words can be placed by those."""
        for row, (number, first) in zip(self.rows, self.first_cells, strict=True):
            is_placed = first == ASIDE if row.topic is None else row.topic < n_topics or bool(row.words)
            if not is_placed:
                remedy = f"start the line with a number up to {n_topics - 1}, and a tab"
                raise PlsaError(f"{NAMES_FILE}:{number}: {quoted(first)} is not a topic; {remedy}")

    def text(self) -> str:
        lines = [_HEADER.format(self.lineage)]
        for topic, name, words in self.rows:
            lines.append("\t".join([ASIDE if topic is None else str(topic), name, *words]))
        return "\n".join(lines) + "\n"


def cleaned(name: str) -> str:
    name = " ".join(plain(name).split())
    return HIDDEN if name.casefold() == HIDDEN else name


def _cells(line: str) -> list[str]:
    """An editor may have put a space for the tab, and a spreadsheet quotes around a cell."""
    cells = line.split("\t") if "\t" in line else line.split(None, 1)
    return [_unquoted(cell.strip()) for cell in cells]


def _unquoted(cell: str) -> str:
    is_quoted = len(cell) > 1 and cell[0] == cell[-1] == '"'
    return cell[1:-1].replace('""', '"') if is_quoted else cell


def _topic_number(cell: str) -> int | None:
    return int(cell) if re.fullmatch("[0-9]{1,9}", cell) else None
