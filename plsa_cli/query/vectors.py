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
    def of_documents(cls, model: Model, rooted: bool = False) -> "Vectors":
        """On a plain model, unless `rooted`, the Java program's cosine."""
        mixes = [member.p_z_given_d.__getitem__ for member in model.members]
        return cls(model.corpus.n_documents, mixes, rooted or model.settings.auto)

    @classmethod
    def of_words(cls, model: Model) -> "Vectors":
        mixes = [lambda words, member=member: senses(member, words) for member in model.members]
        return cls(model.corpus.n_words, mixes, rooted=True)

    def take(self, rows: Array | slice) -> Array:
        return np.hstack([self._unit(mix(rows)) for mix in self._mixes])

    def whole(self, out: Array | None = None) -> Array:
        out = np.empty((self.n_rows, self.width), np.float32) if out is None else out
        for rows in blocks(self.n_rows, self.width, 1 << 17):
            out[rows] = self.take(rows)
        return out

    def dots(self, vectors: Array) -> Array:
        """Of each of `vectors`, made by `take`, with every row.

        One vector is worked in float64 and rounded, so that equal rows tie exactly wherever they stand.
        """
        vectors = vectors.astype(np.float64) if len(vectors) == 1 else vectors
        dots, first = np.zeros((len(vectors), self.n_rows), vectors.dtype), 0
        for mix in self._mixes:
            width = mix(slice(0, 1)).shape[1]
            for rows in blocks(self.n_rows, width, 1 << 16):
                dots[:, rows] += vectors[:, first : first + width] @ self._unit(mix(rows)).T
            first += width
        return dots.astype(np.float32, copy=False)

    def _unit(self, mixes: Array) -> Array:
        """A member's part of the vectors. The roots of a distribution already have length 1."""
        if self._rooted:
            return np.sqrt(mixes * np.float32(1 / len(self._mixes)), dtype=np.float32)
        norms = np.sqrt(np.einsum("ij,ij->i", mixes, mixes, dtype=np.float64) * len(self._mixes))
        return (mixes / np.where(norms > 0, norms, 1)[:, None]).astype(np.float32)
