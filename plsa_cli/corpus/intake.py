"""Check batches, number their strings, and hold their cells until all are read."""

from dataclasses import dataclass, field

import numpy as np
import polars as pl

from plsa_cli.arrays import Array
from plsa_cli.corpus.batch import Batch, Job
from plsa_cli.corpus.faults import Faults
from plsa_cli.corpus.numbering import Numbering, Vocabulary
from plsa_cli.corpus.packing import StringSpool, as_plain
from plsa_cli.corpus.pruning import Pruning
from plsa_cli.errors import quoted
from plsa_cli.workspace import Spool, Workspace

# Weights are held as float32, with room left for their sums.
SMALLEST_WEIGHT, LARGEST_WEIGHT = 1e-35, 1e35
MAX_WORD_BYTES = 1 << 16


@dataclass(frozen=True)
class Rules:
    """How the builder treats what it is given."""

    kind: str = "counts"
    # Values are ratings: any sign is allowed, zero is one, and of repeats the later stands.
    ratings: bool = False
    weighting: str = "raw"
    # Keep every document in its place, even one with no words, and prune nothing, as folding in needs.
    keep_empty: bool = False
    pruning: Pruning = field(default_factory=Pruning)


@dataclass(frozen=True)
class Cells:
    """A batch's valid cells, as numbers."""

    words: Array
    weights: Array
    times: Array | None
    # The length of each document or, in a log, the document of each cell.
    documents: Array
    # Names, titles and excerpts, where the documents came whole.
    strings: dict[str, pl.Series]
    labels: pl.DataFrame | None


class Intake:
    """The cells of all batches so far, in the order read."""

    def __init__(self, rules: Rules, vocabulary: Vocabulary, faults: Faults, workspace: Workspace) -> None:
        self._rules, self._faults = rules, faults
        self.vocabulary, self.name_numbering = vocabulary, Numbering()
        self.words, self.weights = Spool(workspace, np.int32), Spool(workspace, np.float32)
        self.times, self.documents = Spool(workspace, np.float64), Spool(workspace, np.int32)
        self.strings = {role: StringSpool(workspace) for role in ("names", "titles", "excerpts")}
        self.name_hashes = Spool(workspace, np.uint64)
        # Each word's first label.
        self.labels: list[pl.DataFrame] = []
        self._labelled = np.zeros(0, bool)

    def prepare(self, job: Job) -> Cells:
        """The part of the work that may run on any thread, in any order."""
        batch = job()
        weights, valid = self._checked(batch)

        def kept(cells: pl.Series) -> pl.Series:
            return cells if valid is None else cells.filter(valid)

        words, strings, labels = self.vocabulary.number(kept(batch.words)), {}, None
        if batch.lengths is None:
            documents = self.name_numbering.number(kept(batch.names))
        else:
            n_documents = len(batch.names)
            documents = (
                batch.lengths if valid is None else np.bincount(_owners(batch)[valid], None, n_documents)
            )
            strings = {
                role: s if role == "names" else as_plain(s)
                for role in self.strings
                if (s := getattr(batch, role)) is not None
            }
        if batch.labels is not None:
            labels = pl.DataFrame({"word": words, "label": kept(batch.labels)})
            labels = labels.filter(pl.col("label") != "").unique("word", keep="first")
        cells = slice(None) if valid is None else valid
        times = None if batch.times is None else batch.times[cells]
        return Cells(words, weights[cells].astype(np.float32), times, documents, strings, labels)

    def add(self, cells: Cells) -> None:
        self.words.append(cells.words)
        self.weights.append(cells.weights)
        self.documents.append(cells.documents)
        if cells.times is not None:
            self.times.append(cells.times)
        if cells.labels is not None:
            self._add_labels(cells.labels)
        for role, strings in cells.strings.items():
            if role == "names":
                strings = as_plain(self._named(strings))
                self.name_hashes.append(strings.hash().to_numpy())
            self.strings[role].append(strings)

    def _named(self, names: pl.Series) -> pl.Series:
        if not names.has_nulls():
            return names
        positions = pl.Series(np.arange(len(names)) + len(self.strings["names"]) + 1).cast(pl.String)
        return names.cast(pl.String).zip_with(names.is_not_null(), positions)

    def _add_labels(self, labels: pl.DataFrame) -> None:
        self._labelled = np.pad(self._labelled, (0, len(self.vocabulary) - len(self._labelled)))
        words = labels["word"].to_numpy()
        self.labels.append(labels.filter(~self._labelled[words]).with_columns(label=pl.col("label") + ""))
        self._labelled[words] = True

    def _checked(self, batch: Batch) -> tuple[Array, Array | None]:
        """The weights as numbers and, unless all are, which cells are valid."""
        if batch.weights is None:
            weights = np.ones(len(batch.words), np.float32)
        elif batch.weights.dtype == pl.String:
            weights = batch.weights.cast(pl.Float64, strict=False).to_numpy()
        else:
            weights = batch.weights.to_numpy()
        if len(weights) and weights.min() >= SMALLEST_WEIGHT and weights.max() <= LARGEST_WEIGHT:
            valid = np.ones(len(weights), bool)
        else:
            size = np.abs(weights) if self._rules.ratings or self._rules.kind == "log" else weights
            valid = (size <= LARGEST_WEIGHT) & ((size >= SMALLEST_WEIGHT) | (size == 0))
        if batch.words.dtype == pl.String:
            valid &= batch.words.str.len_bytes().fill_null(0).is_between(1, MAX_WORD_BYTES).to_numpy()
        if valid.all():
            return weights, None
        cell = int(valid.argmin())
        cause = _cause(batch, cell, weights[cell], "item" if self._rules.kind == "log" else "word")
        self._faults.reject(_place(batch, cell), cause, len(valid) - int(valid.sum()), kind="entry")
        return weights, valid


def too_long(word: str) -> str:
    return f"the word {quoted(word)} is longer than {MAX_WORD_BYTES:,} bytes"


def _owners(batch: Batch) -> Array:
    """For each cell, its entry in the batch's `names`, `lines` and `files`."""
    return np.repeat(np.arange(len(batch.names)), 1 if batch.lengths is None else batch.lengths)


def _place(batch: Batch, cell: int) -> str:
    owner = _owners(batch)[cell]
    file = batch.files if isinstance(batch.files, str) else batch.files[owner]
    return f"{file}:{batch.lines[owner] if batch.cell_lines is None else batch.cell_lines[cell]}"


def _cause(batch: Batch, cell: int, weight: float, noun: str) -> str:
    word = batch.words.slice(cell, 1).cast(pl.String).fill_null("").item()
    written = None if batch.weights is None else batch.weights[cell]
    if len(word.encode()) > MAX_WORD_BYTES:
        return too_long(word)
    if not word:
        return f"an entry has no {noun}"
    if written in (None, ""):
        return f"the entry {quoted(word)} has no weight"
    if not np.isfinite(weight):
        expected = "a finite number"
    elif SMALLEST_WEIGHT <= -weight <= LARGEST_WEIGHT:
        expected = "one that is not negative"
    else:
        expected = f"0 or a number from {SMALLEST_WEIGHT:g} to {LARGEST_WEIGHT:g}"
    return f"the weight of {quoted(word)} is {quoted(str(written))}, expected {expected}"
