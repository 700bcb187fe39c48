"""Which words the topics are fitted to."""

from dataclasses import dataclass

import numpy as np

from plsa_cli.arrays import Array

_MAX_WORDS = 200_000
_FEW_DOCUMENTS, _MANY_DOCUMENTS, _MANY_CELLS = 100, 500, 1_000_000


@dataclass(frozen=True)
class Pruning:
    """Limits on the documents that use a word, as a share or a count. None is the default."""

    min_df: float | None = None
    max_df: float | None = None
    max_words: int | None = None

    def kept(self, frequencies: Array, n_documents: int, topical: Array | None) -> Array:
        """A mask over words in order of falling frequency. Only text, which has `topical`, has defaults."""
        kept = frequencies > 0
        least, most, max_words = 1.0, float(n_documents), len(kept)
        if topical is not None:
            kept &= topical
            least, most = _default_limits(frequencies[kept], n_documents)
            max_words = _MAX_WORDS
        # Rounded, since 0.07 x 100 is a little over 7.
        if self.min_df is not None:
            least = round(self.min_df * n_documents, 6) if self.min_df < 1 else self.min_df
            most = most if least <= most else n_documents
        if self.max_df is not None:
            most = round(self.max_df * n_documents, 6) if self.max_df <= 1 else self.max_df
        kept &= (frequencies >= least) & (frequencies <= most)
        return kept & (np.cumsum(kept) <= (self.max_words or max_words))


def _default_limits(frequencies: Array, n_documents: int) -> tuple[float, float]:
    """A default that would take much of the corpus does not suit it, and is not applied."""
    n_cells = frequencies.sum()
    floors = [] if n_documents < _FEW_DOCUMENTS else [2] if n_cells < _MANY_CELLS else [5, 2]
    least = next((floor for floor in floors if frequencies[frequencies < floor].sum() <= n_cells / 4), 1)
    half = n_documents / 2
    trims_common = n_documents >= _MANY_DOCUMENTS and frequencies[frequencies > half].sum() <= n_cells / 5
    return least, half if trims_common else n_documents
