"""Cut documents in bulk: the pieces are numbered, and Python sees each distinct one once."""

import threading
from collections.abc import Callable
from typing import Any

import numpy as np
import polars as pl

from plsa_cli.arrays import Array, starts_of
from plsa_cli.corpus.arrange import Table, merged
from plsa_cli.corpus.batch import Batch
from plsa_cli.corpus.faults import Faults
from plsa_cli.corpus.intake import MAX_WORD_BYTES, too_long
from plsa_cli.corpus.numbering import Spellings, Vocabulary
from plsa_cli.readers.pieces import Pieces
from plsa_cli.readers.request import Texts
from plsa_cli.text.cutter import Cutter
from plsa_cli.text.markup import without_markup

EXCERPT_CHARACTERS = 200
TITLE_CHARACTERS = 300
_DROPPED, _TOO_LONG = -1, -2


class Lexicon(Vocabulary):
    """Numbers stems, and counts how each is spelled."""

    def __init__(self, reading: dict[str, Any], faults: Faults) -> None:
        super().__init__()
        self._reading, self._faults = reading, faults
        self._cutter = Cutter(reading)
        self._pieces = Pieces(self._cutter.table)
        # For each piece: its stem's number, its spelling and how often it was met.
        self._stems = np.zeros(0, np.int32)
        self._spellings: list[pl.Series] = []
        self._counts = np.zeros(0, np.int64)
        self._learning = threading.Lock()

    def batch(self, job: Callable[[], Texts]) -> Batch:
        texts = job()
        bodies = list(map(without_markup, texts.bodies.to_list()))
        titles = (
            [""] * len(bodies) if texts.titles is None else list(map(without_markup, texts.titles.to_list()))
        )
        # Row 2i is the title of document i, and row 2i + 1 its body.
        starts, stems = self._cut([text for pair in zip(titles, bodies, strict=True) for text in pair], texts)
        weights = np.tile(np.array([self._reading["title_weight"], 1], np.float32), len(bodies))
        cells = Table(starts[::2].copy(), [stems, np.repeat(weights, np.diff(starts))])
        cells = merged(cells, len(self))
        shown = not self._reading.get("no_excerpts")
        return Batch(
            names=texts.names,
            words=self.coded(cells.fields[0]),
            weights=pl.Series(cells.fields[1]),
            files=texts.files,
            lines=texts.lines,
            lengths=np.diff(cells.starts),
            titles=_shortened(titles, TITLE_CHARACTERS) if shown else None,
            excerpts=_shortened(bodies, EXCERPT_CHARACTERS) if shown else None,
        )

    def spellings(self) -> Spellings:
        """A stem is shown as its commonest spelling: of equals, the shortest and then the first."""
        spellings = pl.concat([pl.Series(dtype=pl.String), *self._spellings])
        frame = pl.DataFrame({"stem": self._stems, "word": spellings, "count": self._counts})
        totals = frame.filter(pl.col("stem") >= 0).group_by("stem", "word").agg(pl.col("count").sum())
        best = totals.sort("stem", -pl.col("count"), pl.col("word").str.len_bytes(), "word")
        words = best.filter(pl.col("stem").is_first_distinct())["word"]
        return Spellings(words, np.fromiter(map(self._cutter.is_topical, words), bool, len(words)))

    def _cut(self, rows: list[str], texts: Texts) -> tuple[Array, Array]:
        """Where each row starts, and the stem of each of its words."""
        spaced = list(map(self._cutter.prepared, rows))
        firsts, numbers = self._pieces.split(b" ".join(spaced))
        starts = np.searchsorted(firsts, starts_of(np.fromiter(map(len, spaced), np.int64, len(rows)) + 1))
        stems = self._learned(np.bincount(numbers)).take(numbers)
        if len(stems) and stems.min() == _TOO_LONG:
            faulty = np.flatnonzero(stems == _TOO_LONG)
            owner = (np.searchsorted(starts, faulty[0], "right") - 1) // 2
            file = texts.files if isinstance(texts.files, str) else texts.files[owner]
            cause = too_long(self._pieces.coded(numbers[faulty[:1]]).item())
            self._faults.reject(f"{file}:{texts.lines[owner]}", cause, len(faulty), kind="entry")
        kept = np.flatnonzero(stems >= 0)
        return np.searchsorted(kept, starts), stems.take(kept)

    def _learned(self, counts: Array) -> Array:
        """Add `counts`, by piece, and return the stem of every piece so far."""
        with self._learning:
            if len(counts) > len(self._stems):
                self._learn(self._pieces.coded(np.arange(len(self._stems), len(counts))).cast(pl.String))
            self._counts[: len(counts)] += counts
            return self._stems

    def _learn(self, pieces: pl.Series) -> None:
        fitting = (pieces.str.len_bytes() <= MAX_WORD_BYTES).to_numpy()
        terms = list(map(self._cutter.term, pieces.filter(fitting).to_list()))
        found = np.flatnonzero(fitting)[np.fromiter(map(bool, terms), bool, len(terms))]
        stems = np.where(fitting, _DROPPED, _TOO_LONG).astype(np.int32)
        stems[found] = self.number(pl.Series([term[0] for term in terms if term], dtype=pl.String))
        spellings = pl.Series([term[1] for term in terms if term], dtype=pl.String)
        self._spellings.append(pieces.clone().scatter(found, spellings))
        self._stems = np.concatenate([self._stems, stems])
        self._counts = np.pad(self._counts, (0, len(pieces)))


def _shortened(texts: list[str], limit: int) -> pl.Series:
    starts = pl.Series([text.lstrip()[: 2 * limit] for text in texts], dtype=pl.String)
    tidy = starts.str.replace_all(r"[\t\n\r]", " ").str.replace_all("  +", " ").str.strip_chars_end()
    return tidy.zip_with(tidy.str.len_chars() <= limit, tidy.str.head(limit - 1) + "…")
