"""The main model as an `.npz` archive, written in blocks so that it may be larger than memory."""

from collections.abc import Iterable
from typing import IO, Any
from zipfile import ZipFile

import numpy as np

from plsa_cli.corpus.strings import Strings
from plsa_cli.model import Model
from plsa_cli.runtime.arrays import Array, LazyArray, blocks


def write_npz(model: Model, file: IO[bytes]) -> None:
    main, corpus = model.main, model.corpus
    with ZipFile(file, "w") as archive:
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


def _add_array(archive: ZipFile, name: str, array: LazyArray, transposed: bool = False) -> None:
    """The transpose of a matrix is the same bytes in Fortran order."""
    shape = array.shape[::-1] if transposed else array.shape
    header = {"descr": array.dtype.str, "fortran_order": transposed, "shape": shape}
    _add(archive, name, header, (array[rows] for rows in blocks(len(array), int(np.prod(array.shape[1:])))))


def _add_strings(archive: ZipFile, name: str, strings: Strings, n: int) -> None:
    longest = max(max(map(len, strings.tolist(part.start, part.stop))) for part in blocks(n, size=1 << 14))
    dtype = f"<U{max(longest, 1)}"
    parts = (np.array(strings.tolist(part.start, part.stop), dtype) for part in blocks(n, longest))
    _add(archive, name, {"descr": dtype, "fortran_order": False, "shape": (n,)}, parts)


def _add(archive: ZipFile, name: str, header: dict[str, Any], parts: Iterable[Array]) -> None:
    with archive.open(f"{name}.npy", "w", force_zip64=True) as entry:
        np.lib.format.write_array_header_1_0(entry, header)
        entry.writelines(part.tobytes() for part in parts)
