"""Exporting a model as an `.npz` archive, which `np.load` reads.

A model may be an ensemble of several fits. Only the first, which is called the main one, is exported.

`np.savez` needs each array whole. This writes them in blocks, so the model may be larger than memory.
"""

import math
from collections.abc import Iterable
from typing import IO
from zipfile import ZipFile

import numpy as np

from plsa_cli.corpus.strings import Strings
from plsa_cli.model.trained import Model
from plsa_cli.runtime.arrays import Array, LazyArray, blocks

# The strings that are decoded at a time, to find the longest.
_MEASURED_STRINGS = 1 << 14


def write_npz(model: Model, file: IO[bytes]) -> None:
    """Write the main model's arrays, and the names of the documents and the words that its topics cover.

    A matrix that the model holds as words x topics is exported as topics x words.
    """
    main = model.main
    corpus = model.corpus
    with ZipFile(file, "w") as archive:
        _add_array(archive, "p_z_given_d", main.p_z_given_d)
        _add_array(archive, "p_w_given_z", main.p_w_given_z, transposed=True)
        # Only a model of ratings has these: how each topic rates each item, and the ratings' scales.
        if main.gaussians:
            _add_array(archive, "means", main.gaussians.means, transposed=True)
            _add_array(archive, "variances", main.gaussians.variances, transposed=True)
            for name, vector in main.gaussians.scales._asdict().items():
                _add_array(archive, name, vector)
        _add_array(archive, "p_z", main.p_z)
        # A corpus lists first the documents and words that the topics cover, and counts only those.
        _add_strings(archive, "documents", corpus.documents, corpus.n_documents)
        _add_strings(archive, "words", corpus.words, corpus.n_words)


def _add_array(archive: ZipFile, name: str, array: LazyArray, transposed: bool = False) -> None:
    parts = (array[rows] for rows in blocks(len(array), row_size=math.prod(array.shape[1:])))
    # The transpose of a matrix is the same bytes in Fortran order.
    shape = array.shape[::-1] if transposed else array.shape
    _add_npy(archive, name, parts, dtype=array.dtype.str, shape=shape, fortran_order=transposed)


def _add_strings(archive: ZipFile, name: str, strings: Strings, n_strings: int) -> None:
    """Add the first `n_strings`, as an array of numpy's fixed-width strings."""
    width = 1
    for block in blocks(n_strings, size=_MEASURED_STRINGS):
        width = max(width, *map(len, strings.tolist(block.start, block.stop)))
    dtype = f"<U{width}"
    parts = (
        np.array(strings.tolist(block.start, block.stop), dtype)
        for block in blocks(n_strings, row_size=width)
    )
    _add_npy(archive, name, parts, dtype=dtype, shape=(n_strings,), fortran_order=False)


def _add_npy(
    archive: ZipFile,
    name: str,
    parts: Iterable[Array],
    *,
    dtype: str,
    shape: tuple[int, ...],
    fortran_order: bool,
) -> None:
    """Add the file `name`.npy, which is a header and then the bytes of `parts`."""
    header = {"descr": dtype, "fortran_order": fortran_order, "shape": shape}
    with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
        np.lib.format.write_array_header_1_0(member, header)
        member.writelines(part.tobytes() for part in parts)
