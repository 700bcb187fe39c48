"""Documents and words as unit vectors over the topics of the whole ensemble."""

from collections.abc import Callable, Sequence

import numpy as np

from plsa_cli.arrays import Array, Rows, blocks
from plsa_cli.model import Model
from plsa_cli.query.topics import senses


class Vectors:
    """The dot product of two is the mean, over the members, of the cosine of their topic mixes.

    With `rooted` the mixes are square-rooted first, which lets the weaker topics count.
    """

    def __init__(self, n_rows: int, mixes: Sequence[Callable[[Array | slice], Array]], rooted: bool) -> None:
        self.n_rows, self._mixes, self._rooted = n_rows, mixes, rooted
        self.width = sum(mix(slice(0, 1)).shape[1] for mix in mixes)

    @classmethod
    def of_matrix(cls, p_z_given_d: Rows) -> "Vectors":
        return cls(len(p_z_given_d), [p_z_given_d.__getitem__], rooted=False)

    @classmethod
    def of_documents(cls, model: Model) -> "Vectors":
        """On a plain model, the Java program's cosine."""
        mixes = [member.p_z_given_d.__getitem__ for member in model.members]
        return cls(model.corpus.n_documents, mixes, rooted=model.settings.auto)

    @classmethod
    def of_words(cls, model: Model) -> "Vectors":
        mixes = [lambda words, member=member: senses(member, words) for member in model.members]
        return cls(model.corpus.n_words, mixes, rooted=True)

    def take(self, rows: Array | slice, dtype: type = np.float32) -> Array:
        parts = []
        for mix in self._mixes:
            part = np.sqrt(mix(rows), dtype=dtype) if self._rooted else mix(rows).astype(dtype)
            norms = np.sqrt(np.einsum("ij,ij->i", part, part) * len(self._mixes))
            part /= np.where(norms > 0, norms, 1)[:, None]
            parts.append(part)
        return parts[0] if len(parts) == 1 else np.hstack(parts)

    def whole(self, out: Array | None = None) -> Array:
        out = np.empty((self.n_rows, self.width), np.float32) if out is None else out
        for rows in blocks(self.n_rows, self.width, 1 << 17):
            out[rows] = self.take(rows)
        return out

    def cosines(self, row: int) -> Array:
        """Of one row with every row. Worked in float64 and rounded, so that equal rows tie exactly."""
        cosines = np.zeros(self.n_rows)
        for mix in self._mixes:
            query = self._raw(mix(slice(row, row + 1)))[0]
            query /= np.linalg.norm(query) or 1
            for rows in blocks(self.n_rows, len(query), 1 << 16):
                part = self._raw(mix(rows))
                cosines[rows] += part @ query / np.maximum(np.sqrt(np.einsum("ij,ij->i", part, part)), 1e-300)
        return (cosines / len(self._mixes)).astype(np.float32)

    def _raw(self, mixes: Array) -> Array:
        return (np.sqrt(mixes) if self._rooted else mixes).astype(np.float64)
