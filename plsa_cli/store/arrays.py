"""Arrays in a file, with a checksum for each block, so that a reader verifies just what it reads."""

import math
import mmap
import os
from collections.abc import Sequence
from pathlib import Path
from typing import IO, Any, TypedDict

import numpy as np
import xxhash

from plsa_cli.errors import PlsaError
from plsa_cli.runtime.arrays import Array, LazyArray, blocks, spans

# These three are part of the stored format. Each block of this many bytes of an array has a checksum.
BLOCK = 1 << 19
# A checksum is a 64-bit XXH3, in hexadecimal digits.
_CHECKSUM_DIGITS = 16
# An array starts at a multiple of this many bytes, which is a cache line.
_ALIGNMENT = 64

# An array of row numbers with over this many for each block will hardly miss a block, so all are verified.
_ROWS_THAT_REACH_A_BLOCK = 50


class DamagedError(PlsaError):
    """The file `path` of a model is not as it was written."""

    def __init__(self, path: Path, cause: str) -> None:
        super().__init__(f"{path}: the model is damaged ({cause}); restore it from a backup, or train again")
        self.path = path


class ArrayEntry(TypedDict):
    """Where an array is in its file, and what it must hold. This is stored as JSON."""

    dtype: str
    shape: Sequence[int]
    # In bytes.
    offset: int
    size: int
    # The checksums of all its blocks, joined into one string.
    checksums: str


def append_array(file: IO[bytes], array: LazyArray) -> ArrayEntry:
    """Append `array` to `file` in C order, and return the entry by which `CheckedArray` finds it."""
    n_padding = -file.tell() % _ALIGNMENT
    file.write(bytes(n_padding))
    offset = file.tell()
    checksums = _BlockChecksums()
    for rows in blocks(len(array), row_size=math.prod(array.shape[1:])):
        data = np.ascontiguousarray(array[rows]).data.cast("B")
        file.write(data)
        checksums.update(data)
    return ArrayEntry(
        dtype=array.dtype.str,
        shape=array.shape,
        offset=offset,
        size=checksums.n_bytes,
        checksums=checksums.joined(),
    )


class _BlockChecksums:
    """The checksum of each BLOCK of a stream of bytes that comes in pieces of any size.

    The last block may be short, and an empty stream has one empty block.
    """

    def __init__(self) -> None:
        self.n_bytes = 0
        self._of_full_blocks: list[str] = []
        self._last_block = xxhash.xxh3_64()

    def update(self, data: memoryview) -> None:
        while data:
            n_in_last_block = self.n_bytes - len(self._of_full_blocks) * BLOCK
            if n_in_last_block == BLOCK:
                self._of_full_blocks.append(self._last_block.hexdigest())
                self._last_block.reset()
                n_in_last_block = 0
            fitting = data[: BLOCK - n_in_last_block]
            self._last_block.update(fitting)
            self.n_bytes += len(fitting)
            data = data[len(fitting) :]

    def joined(self) -> str:
        return "".join(self._of_full_blocks) + self._last_block.hexdigest()


def mapped(path: Path, size: int) -> memoryview:
    """The bytes of a file that must have this `size`. They stay readable after the file is removed.

    A large file is mapped. A small one is read, since a mapping holds a descriptor open, and a model in the
    old format 1 has a file for each array.
    """
    with open(path, "rb") as file:
        if os.fstat(file.fileno()).st_size != size:
            raise DamagedError(path, "the file has the wrong size")
        if size < BLOCK:
            return memoryview(file.read())
        return memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))


class CheckedArray:
    """A read-only array in a mapped file, which verifies each block the first time that an index reaches it.

    It is a `LazyArray`: indexing it gives numpy data, or raises DamagedError.
    """

    def __init__(self, path: Path, file: memoryview, entry: ArrayEntry) -> None:
        """`file` has all the bytes of `path`, and `entry` says where the array is among them."""
        self.shape = tuple(entry["shape"])
        self.dtype = np.dtype(entry["dtype"])
        self._path = path
        self._checksums = entry["checksums"]
        self._bytes = file[entry["offset"] : entry["offset"] + entry["size"]]
        self._row_bytes = math.prod(self.shape[1:]) * self.dtype.itemsize
        # In format 1 the bytes begin with a `.npy` header, which the checksums cover too.
        self._header_bytes = entry["size"] - len(self) * self._row_bytes
        self._array = np.frombuffer(self._bytes[self._header_bytes :], self.dtype).reshape(self.shape)
        self._n_blocks = len(self._checksums) // _CHECKSUM_DIGITS
        self._is_unverified = np.ones(self._n_blocks, bool)

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, key: Any) -> Any:
        if self._is_unverified.any():
            rows = key[0] if isinstance(key, tuple) else key
            self._verify(self._blocks_of(rows))
        return self._array[key]

    def __array__(self, dtype: np.dtype[Any] | None = None, copy: bool | None = None) -> Array:
        return np.array(self[:], dtype, copy=copy)

    def verified(self) -> Array:
        """Verify all of it now, and return it as a read-only numpy array."""
        self._verify(np.arange(self._n_blocks))
        return self._array

    def _blocks_of(self, rows: slice | int | Array) -> Array:
        """Block numbers that cover `rows`, which is an index of the first axis. They may repeat."""
        if isinstance(rows, slice):
            first, end, step = rows.indices(len(self))
            if step < 0:
                return np.arange(self._n_blocks)
            return self._blocks_between(np.array([first]), np.array([max(first, end)]))
        numbers = np.ravel(rows)
        if numbers.dtype == bool or len(numbers) > _ROWS_THAT_REACH_A_BLOCK * self._n_blocks:
            return np.arange(self._n_blocks)
        # A negative number counts from the end.
        firsts = numbers.astype(np.int64) % max(len(self), 1)
        return self._blocks_between(firsts, firsts + 1)

    def _blocks_between(self, firsts: Array, ends: Array) -> Array:
        """Block numbers that cover the rows from firsts[i] up to but not including ends[i], for each i."""
        # Starting a byte early keeps an empty range at the very end within the last block.
        first_blocks = self._block_of_byte_before(firsts)
        last_blocks = self._block_of_byte_before(ends)
        # All the numbers from each first block to its last, in one array.
        return spans(first_blocks, last_blocks - first_blocks + 1)

    def _block_of_byte_before(self, rows: Array) -> Array:
        return np.maximum(self._header_bytes + rows * self._row_bytes - 1, 0) // BLOCK

    def _verify(self, block_numbers: Array) -> None:
        unverified = block_numbers[self._is_unverified[block_numbers]]
        for block in set(unverified.tolist()):
            checksum = xxhash.xxh3_64_hexdigest(self._bytes[block * BLOCK : (block + 1) * BLOCK])
            expected = self._checksums[block * _CHECKSUM_DIGITS : (block + 1) * _CHECKSUM_DIGITS]
            if checksum != expected:
                raise DamagedError(self._path, "a checksum does not match")
            self._is_unverified[block] = False
