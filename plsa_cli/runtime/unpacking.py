"""Unpacking gzip, bzip2 and xz as they are read, from a source that cannot seek."""

import bz2
import io
import lzma
import zlib
from collections.abc import Callable, Iterator
from typing import IO, Any

from isal import igzip
from isal.igzip_lib import IsalError

# The bytes that each format starts with.
_GZIP = b"\x1f\x8b"
_XZ = b"\xfd7zXZ\0"
# A text may well start with "BZh", so the level and the mark of the first block are included.
_BZIP2 = tuple(b"BZh%d1AY&SY" % level for level in range(1, 10))
PACKED_SIGNATURES = (_GZIP, _XZ, *_BZIP2)

# A few packed bytes can stand for gigabytes, so no more than this is unpacked at a time.
_MOST_UNPACKED_BYTES = 1 << 20

# Returns some more bytes each time that it is called, and none at the end.
_ByteSource = Callable[[], bytes]


def unpacking_reader(head: bytes, read_packed: _ByteSource) -> IO[bytes]:
    """A file of the unpacked bytes. The packed ones start with `head`, and `read_packed` gives the rest."""
    if head.startswith(_GZIP):
        return igzip.open(io.BufferedReader(_SourceFile(read_packed, head)))
    pieces = _unpacked_pieces(head, read_packed, is_xz=head.startswith(_XZ))
    return io.BufferedReader(_SourceFile(lambda: next(pieces, b"")))


def is_damage(error: Exception) -> bool:
    """Whether `error` is one that reading a truncated or damaged file, packed or not, can raise."""
    # These are known by their module, so that it need not be imported to read a plain file.
    if type(error).__module__ in ("zipfile", "tarfile"):
        return True
    return isinstance(error, EOFError | OSError | IsalError | lzma.LZMAError | zlib.error)


def _unpacked_pieces(packed: bytes, read_packed: _ByteSource, *, is_xz: bool) -> Iterator[bytes]:
    """Unpack xz or bzip2, which may hold several streams with zeros between them. No piece is empty.

    Python's own `LZMAFile` and `BZ2File` would stop, silently, at that padding or at a damaged later stream.
    """
    while packed:
        packed = packed.lstrip(b"\0")
        if not packed:
            packed = read_packed()
            continue
        decompressor = lzma.LZMADecompressor(lzma.FORMAT_XZ) if is_xz else bz2.BZ2Decompressor()
        while not decompressor.eof:
            if decompressor.needs_input and not packed:
                packed = read_packed()
                if not packed:
                    raise EOFError("the stream has no end")
            if piece := decompressor.decompress(packed, _MOST_UNPACKED_BYTES):
                yield piece
            # The decompressor keeps whatever it has not yet used.
            packed = b""
        packed = decompressor.unused_data or read_packed()


class _SourceFile(io.RawIOBase):
    """A file that holds `head`, and then all that `source` gives."""

    def __init__(self, source: _ByteSource, head: bytes = b"") -> None:
        self._source = source
        self._unread = memoryview(head)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if not self._unread:
            self._unread = memoryview(self._source())
        size = min(len(buffer), len(self._unread))
        buffer[:size] = self._unread[:size]
        self._unread = self._unread[size:]
        return size
