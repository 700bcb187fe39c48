"""The main model as an `.npz` archive, written in pieces so that it may be larger than memory."""

import zipfile
from collections.abc import Iterable
from typing import IO, Any

import numpy as np

from plsa_cli.corpus.strings import Strings
from plsa_cli.model import Model
from plsa_cli.runtime.arrays import Array, LazyArray, blocks


def write_npz(model: Model, file: IO[bytes]) -> None:
    main, corpus = model.main, model.corpus
    with zipfile.ZipFile(file, "w") as archive:
        _add_array(archive, "p_z_given_d", main.p_z_given_d)
        _add_array(archive, "p_w_given_z", main.p_w_given_z, transposed=True)
        if main.gaussians:
            _add_array(archive, "means", main.gaussians.means, transposed=True)
            _add_array(archive, "variances", main.gaussians.variances, transposed=True)
            for name, vector in main.gaussians.scales._asdict().items():
                _add_array(archive, name, vector)
        _add_array(archive, "p_z", main.p_z)
        _add_strings(archive, "documents", corpus.documents, corpus.n_documents)
        _add_strings(archive, "words", corpus.words, corpus.n_words)


def _add_array(archive: zipfile.ZipFile, name: str, array: LazyArray, transposed: bool = False) -> None:
    """The transpose of a matrix is the same bytes in Fortran order."""
    pieces = (array[rows] for rows in blocks(len(array), int(np.prod(array.shape[1:]))))
    _add(archive, name, array.shape[::-1] if transposed else array.shape, array.dtype, transposed, pieces)


def _add_strings(archive: zipfile.ZipFile, name: str, strings: Strings, n: int) -> None:
    parts = list(blocks(n, size=1 << 14))
    longest = max(max(map(len, strings.tolist(part.start, part.stop))) for part in parts)
    dtype = np.dtype(f"<U{max(longest, 1)}")
    pieces = (np.array(strings.tolist(part.start, part.stop), dtype) for part in blocks(n, longest))
    _add(archive, name, (n,), dtype, False, pieces)


def _add(
    archive: zipfile.ZipFile,
    name: str,
    shape: tuple[int, ...],
    dtype: np.dtype[Any],
    fortran: bool,
    pieces: Iterable[Array],
) -> None:
    with archive.open(f"{name}.npy", "w", force_zip64=True) as entry:
        header = {"descr": np.lib.format.dtype_to_descr(dtype), "fortran_order": fortran, "shape": shape}
        np.lib.format.write_array_header_1_0(entry, header)
        for piece in pieces:
            entry.write(piece.tobytes())
