"""`.npy` files with a checksum for each block, so that a reader verifies just what it reads."""

import io
import math
import mmap
import os
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import xxhash

from plsa_cli.arrays import Array, Rows, blocks, spans
from plsa_cli.errors import PlsaError
from plsa_cli.files import naming_write_errors

BLOCK = 1 << 19
_DIGITS = 16


class DamagedError(PlsaError):
    def __init__(self, path: Path, cause: str) -> None:
        super().__init__(f"{path}: the model is damaged ({cause}); restore it from a backup, or train again")
        self.path = path


def write_npy_header(file: Any, shape: tuple[int, ...], dtype: np.dtype[Any], fortran: bool = False) -> None:
    header = {"descr": np.lib.format.dtype_to_descr(dtype), "fortran_order": fortran, "shape": shape}
    np.lib.format.write_array_header_1_0(file, header)


def write_checked(path: Path, array: Rows) -> dict[str, Any]:
    """Write `array`, and return what `CheckedArray` needs to open it. The caller syncs the file."""
    header = io.BytesIO()
    write_npy_header(header, array.shape, array.dtype)
    digests, digest, size = [], xxhash.xxh3_64(), 0
    parts = blocks(len(array), math.prod(array.shape[1:]))
    pieces = (np.ascontiguousarray(array[rows]).data for rows in parts)
    with naming_write_errors(path), open(path, "wb") as file:
        for piece in chain([header.getbuffer()], pieces):
            file.write(data := piece.cast("B"))
            while data:
                if size and not size % BLOCK:
                    digests.append(digest.hexdigest())
                    digest.reset()
                head, data = data[: BLOCK - size % BLOCK], data[BLOCK - size % BLOCK :]
                digest.update(head)
                size += len(head)
        digests.append(digest.hexdigest())
    return {"dtype": array.dtype.str, "shape": array.shape, "size": size, "checksums": "".join(digests)}


class CheckedArray:
    """A mapped array that verifies each block the first time that an index reaches it."""

    def __init__(self, path: Path, entry: dict[str, Any]) -> None:
        self._path, self._checksums = path, entry["checksums"]
        self.shape, self.dtype = tuple(entry["shape"]), np.dtype(entry["dtype"])
        with open(path, "rb") as file:
            if os.fstat(file.fileno()).st_size != entry["size"]:
                raise DamagedError(path, "the file has the wrong size")
            self._bytes = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
        self._row_bytes = math.prod(self.shape[1:]) * self.dtype.itemsize
        self._offset = entry["size"] - len(self) * self._row_bytes
        self._array = np.frombuffer(self._bytes[self._offset :], self.dtype).reshape(self.shape)
        self._unverified = np.ones(len(self._checksums) // _DIGITS, bool)

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, key: Any) -> Any:
        if self._unverified.any():
            self._verify(self._blocks_of(key[0] if isinstance(key, tuple) else key))
        return self._array[key]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self[:], dtype, copy=copy)

    def verify(self) -> None:
        self._verify(np.arange(len(self._unverified)))

    def _blocks_of(self, rows: Any) -> Array:
        if isinstance(rows, slice):
            first, end, step = rows.indices(len(self))
            firsts, ends = np.array([[first], [max(first, end)]] if step > 0 else [[0], [len(self)]])
        else:
            rows = np.ravel(rows)
            if len(rows) > 50 * len(self._unverified) or rows.dtype == bool:
                return np.arange(len(self._unverified))
            firsts = rows.astype(np.int64) % max(len(self), 1)
            ends = firsts + 1
        low = (self._offset + firsts * self._row_bytes - 1) // BLOCK
        high = (self._offset + ends * self._row_bytes - 1) // BLOCK
        return spans(low, high - low + 1)

    def _verify(self, wanted: Array) -> None:
        for block in set(wanted[self._unverified[wanted]].tolist()):
            digest = xxhash.xxh3_64_hexdigest(self._bytes[block * BLOCK : (block + 1) * BLOCK])
            if digest != self._checksums[block * _DIGITS : (block + 1) * _DIGITS]:
                raise DamagedError(self._path, "a checksum does not match")
            self._unverified[block] = False
