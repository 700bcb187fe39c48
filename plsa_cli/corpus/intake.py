"""Check batches, number their strings, and hold their cells until all are read."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from plsa_cli.arrays import Array
from plsa_cli.corpus.batch import Batch
from plsa_cli.corpus.strings import CONTROL
from plsa_cli.errors import PlsaError, quoted
from plsa_cli.workspace import Spool, Workspace

# Weights are held as float32, with room left for their sums.
SMALLEST_WEIGHT, LARGEST_WEIGHT = 1e-35, 1e35
MAX_WORD_BYTES = 1 << 16


@dataclass(frozen=True)
class Rules:
    """How the builder treats what it is given."""

    kind: str = "counts"
    skip_invalid: bool = False
    # Values are ratings: any sign is allowed, zero is one, and of repeats the later stands.
    ratings: bool = False
    weighting: str = "raw"
    # Keep every document in its place, even one with no words, as folding in needs.
    keep_empty: bool = False


class Numbering:
    """Gives each distinct string a number. The numbers depend on thread timing, so never show them."""

    def __init__(self) -> None:
        self._categories = pl.Categories.random()
        # Polars forgets the numbers once no series uses them.
        self._empty = pl.Series([], dtype=pl.Categorical(self._categories))

    def number(self, strings: pl.Series) -> Array:
        numbers = strings.cast(pl.String).cast(self._empty.dtype).to_physical()
        return numbers.to_numpy().view(np.int32)

    def strings(self) -> pl.Series:
        """By number. A number that was never given out has an empty string."""
        return self._categories.to_series().fill_null("")


class Intake:
    """The cells of all batches so far, in the order read."""

    def __init__(self, rules: Rules, workspace: Workspace) -> None:
        self.rules = rules
        self.word_numbering, self.name_numbering = Numbering(), Numbering()
        self.words, self.weights = Spool(workspace, np.int32), Spool(workspace, np.float32)
        self.times = Spool(workspace, np.float64)
        # Documents that came whole, or else the document of each cell.
        self.names: list[pl.Series] = []
        self.lengths: list[Array] = []
        self.documents = Spool(workspace, np.int32)
        self.n_invalid = 0

    def add(self, batch: Batch) -> None:
        weights, valid = self._checked(batch)
        kept = slice(None) if valid is None else valid
        words = batch.words if valid is None else batch.words.filter(valid)
        self.words.append(self.word_numbering.number(words))
        self.weights.append(weights[kept])
        if batch.times is not None:
            self.times.append(batch.times[kept])
        if batch.lengths is None:
            names = batch.names if valid is None else batch.names.filter(valid)
            self.documents.append(self.name_numbering.number(names))
            return
        self.names.append(as_plain(batch.names))
        owners = None if valid is None else _owners(batch)[valid]
        self.lengths.append(batch.lengths if owners is None else np.bincount(owners, None, len(batch.names)))

    def _checked(self, batch: Batch) -> tuple[Array, Array | None]:
        """The weights as numbers and, unless all are, which cells are valid."""
        if batch.weights is None:
            weights = np.ones(len(batch.words))
        else:
            weights = batch.weights.cast(pl.Float64, strict=False).to_numpy()
        size = np.abs(weights) if self.rules.ratings or self.rules.kind == "log" else weights
        valid = (size <= LARGEST_WEIGHT) & ((size >= SMALLEST_WEIGHT) | (size == 0))
        if batch.words.dtype == pl.String:
            valid &= batch.words.str.len_bytes().is_between(1, MAX_WORD_BYTES).to_numpy()
        if valid.all():
            return weights, None
        if not self.rules.skip_invalid:
            cell = int(valid.argmin())
            cause = _cause(batch, cell, weights[cell])
            raise PlsaError(f"{_place(batch, cell)}: {cause}; fix the line or pass --skip-invalid")
        self.n_invalid += len(valid) - int(valid.sum())
        return weights, valid


def as_plain(strings: pl.Series) -> pl.Series:
    return strings.cast(pl.String).fill_null("").str.replace_all(CONTROL, " ")


def _owners(batch: Batch) -> Array:
    """For each cell, its entry in the batch's `names`, `lines` and `files`."""
    return np.repeat(np.arange(len(batch.names)), 1 if batch.lengths is None else batch.lengths)


def _place(batch: Batch, cell: int) -> str:
    owner = _owners(batch)[cell]
    file = batch.files if isinstance(batch.files, str) else batch.files[owner]
    return f"{file}:{batch.lines[owner] if batch.cell_lines is None else batch.cell_lines[cell]}"


def _cause(batch: Batch, cell: int, weight: float) -> str:
    word = str(batch.words[cell])
    written = None if batch.weights is None else batch.weights[cell]
    if len(word.encode()) > MAX_WORD_BYTES:
        return f"the word {quoted(word)} is longer than {MAX_WORD_BYTES:,} bytes"
    if not word:
        return "an entry has no word"
    if written in (None, ""):
        return f"the entry {quoted(word)} has no weight"
    if not np.isfinite(weight):
        expected = "a finite number"
    elif SMALLEST_WEIGHT <= -weight <= LARGEST_WEIGHT:
        expected = "one that is not negative"
    else:
        expected = f"0 or a number from {SMALLEST_WEIGHT:g} to {LARGEST_WEIGHT:g}"
    return f"the weight of {quoted(word)} is {quoted(str(written))}, expected {expected}"
