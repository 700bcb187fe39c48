"""What a reader of some file format hands to the builder of a corpus: batches of entries, and options.

A log is a record of events, in which users stand for documents and items for words.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from plsa_cli.corpus.redating import Redate
from plsa_cli.corpus.values import WEIGHTS, Weights
from plsa_cli.runtime.arrays import Array
from plsa_cli.runtime.libraries import pl

# An entry whose word or item is longer than this is invalid. No real word comes near it.
MAX_WORD_BYTES = 1 << 16


@dataclass(frozen=True)
class Batch:
    """Some entries of a corpus, each a word and its weight, as they are written in the file.

    A batch has one of two forms.

    - Whole documents: document i is the next lengths[i] entries. `names` and `lines` have a value for each
      document, and a document whose name is null is named by its position in the corpus.
    - Rows of a log: `lengths` is None, and `names` and `lines` have a value for each entry. Entries with the
      same name belong to one document, wherever they stand.
    """

    names: pl.Series
    words: pl.Series
    # Text or numbers, null where an entry has none. None gives every entry a weight of 1.
    weights: pl.Series | None
    # Turns one of `lines` into the file and line number that a message shows.
    place: Callable[[int], str]
    lines: Array
    lengths: Array | None = None
    # Each entry's line, if the entries of a document are not all on that document's line.
    entry_lines: Array | None = None
    # Each entry's time, in seconds since 1970.
    times: Array | None = None
    # For each entry, the title of its item.
    labels: pl.Series | None = None
    # In a log whose events are weighed by type, such as view or purchase: each entry's type in the column
    # "event" and, if the file gives weights too, in "quantity" its weight before the type's factor.
    typed: pl.DataFrame | None = None
    # Each document's title, and the start of its text.
    titles: pl.Series | None = None
    excerpts: pl.Series | None = None


# Parses one chunk of the input, on any thread.
Job = Callable[[], Batch]


class BuildOptions(NamedTuple):
    """How the builder turns batches into a corpus."""

    # What the reader found: "text", "log" or "counts".
    kind: str = "counts"
    # Whether the numbers are weights or ratings.
    values: Weights = WEIGHTS
    # What is applied to each weight, once repeats are added up: "raw" (nothing), "log", "root" or "binary".
    weighting: str = "raw"
    # Keep every document in its place, even one with no words, and prune nothing. This is set for input that
    # is to be folded into a trained model.
    keep_empty: bool = False
    # The topics use a word that is in this many documents at least, and at most. Each is a share or a count,
    # and None stands for the default.
    min_df: float | None = None
    max_df: float | None = None
    # The topics use only this many words, those that are in the most documents.
    max_words: int | None = None
    # For a matrix file: the number of rows that its header declares. They are named by their numbers, from 1.
    n_rows: int | None = None
    # Leave out of the topics the words that occur only in documents far longer than the rest, as a bot's is.
    distrusts_outsized: bool = False
    # For a log with times: a function that finds the rows with impossible dates, and mends those in place.
    redate: Redate | None = None

    @property
    def is_log(self) -> bool:
        return self.kind == "log"

    @property
    def has_events(self) -> bool:
        """Whether its rows are events, which add up, and not ratings or counts of words."""
        return self.is_log and self.values is WEIGHTS
