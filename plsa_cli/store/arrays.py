"""Arrays in a file, with a checksum for each block, so that a reader verifies just what it reads."""

import math
import mmap
import os
from pathlib import Path
from typing import IO, Any

import numpy as np
import xxhash

from plsa_cli.errors import PlsaError
from plsa_cli.runtime.arrays import Array, LazyArray, blocks, spans

BLOCK = 1 << 19
_DIGITS, _ALIGNMENT = 16, 64


class DamagedError(PlsaError):
    def __init__(self, path: Path, cause: str) -> None:
        super().__init__(f"{path}: the model is damaged ({cause}); restore it from a backup, or train again")
        self.path = path


def append_array(file: IO[bytes], array: LazyArray) -> dict[str, Any]:
    """Append `array` to `file` in C order, and return the entry by which `CheckedArray` finds it."""
    file.write(bytes(-file.tell() % _ALIGNMENT))
    offset, digests, digest, size = file.tell(), [], xxhash.xxh3_64(), 0
    for rows in blocks(len(array), math.prod(array.shape[1:])):
        file.write(data := np.ascontiguousarray(array[rows]).data.cast("B"))
        while data:
            if size and not size % BLOCK:
                digests.append(digest.hexdigest())
                digest.reset()
            head, data = data[: BLOCK - size % BLOCK], data[BLOCK - size % BLOCK :]
            digest.update(head)
            size += len(head)
    entry = {"dtype": array.dtype.str, "shape": array.shape, "offset": offset, "size": size}
    return entry | {"checksums": "".join([*digests, digest.hexdigest()])}


def mapped(path: Path, size: int) -> memoryview:
    """A file's bytes, which stay readable after it is removed. Only a large file holds a descriptor open."""
    with open(path, "rb") as file:
        if os.fstat(file.fileno()).st_size != size:
            raise DamagedError(path, "the file has the wrong size")
        data = file.read() if size < BLOCK else mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    return memoryview(data)


class CheckedArray:
    """A mapped array that verifies each block the first time that an index reaches it."""

    def __init__(self, path: Path, file: memoryview, entry: dict[str, Any]) -> None:
        """`file` has the bytes of `path`. In format 1, an entry's bytes begin with a `.npy` header."""
        self._path, self._checksums = path, entry["checksums"]
        self.shape, self.dtype = tuple(entry["shape"]), np.dtype(entry["dtype"])
        self._bytes = file[entry["offset"] : entry["offset"] + entry["size"]]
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

    def verified(self) -> Array:
        """Verify all of it now, and return it as a read-only numpy array."""
        self._verify(np.arange(len(self._unverified)))
        return self._array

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
        low = np.maximum(self._offset + firsts * self._row_bytes - 1, 0) // BLOCK
        high = np.maximum(self._offset + ends * self._row_bytes - 1, 0) // BLOCK
        return spans(low, high - low + 1)

    def _verify(self, wanted: Array) -> None:
        for block in set(wanted[self._unverified[wanted]].tolist()):
            digest = xxhash.xxh3_64_hexdigest(self._bytes[block * BLOCK : (block + 1) * BLOCK])
            if digest != self._checksums[block * _DIGITS : (block + 1) * _DIGITS]:
                raise DamagedError(self._path, "a checksum does not match")
            self._unverified[block] = False
