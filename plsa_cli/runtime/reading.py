"""Reading users' files, a chunk at a time: as bytes, unpacked if they are compressed, and as text."""

import bz2
import codecs
import io
import lzma
import os
import sys
import tempfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import IO, Any

import numpy as np
from isal import igzip
from isal.igzip_lib import IsalError

from plsa_cli.errors import PlsaError
from plsa_cli.runtime.ledger import ledger

CHUNK_CHARACTERS = 1 << 20
MAX_LINE_CHARACTERS = 256 << 20
_BZIP2, _GZIP, _XZ = tuple(b"BZh%d1AY&SY" % level for level in range(1, 10)), b"\x1f\x8b", b"\xfd7zXZ\0"
_BYTE_ORDER_MARKS = {
    (codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE): "utf-32",
    (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE): "utf-16",
    (codecs.BOM_UTF8,): "utf-8",
}
_MARKS = b"\0\0", *(mark for marks in _BYTE_ORDER_MARKS for mark in marks)
# Bytes that text has no use for. Hive's separators, a terminal's codes and white space are not among them.
_NOT_TEXT = bytes([0, *range(4, 8), *range(14, 26)])
# Random bytes have twice this share of those.
_MOST_NOT_TEXT = 0.03


class NotTextError(PlsaError):
    """A file's bytes are not text in any encoding."""


class UndecodableError(PlsaError):
    """A file's bytes are not text in the encoding asked for."""


class Stream:
    """The bytes of an open file, unpacked if they are gzip, bzip2 or xz. `head` is the first chunk of them.

    Read it once, through `chunks` or `seekable`.
    """

    def __init__(self, file: IO[bytes], path: str) -> None:
        self.path, self._file, self._reader = path, file, file
        self.head = self.read()
        if self.head.startswith((_GZIP, _XZ, *_BZIP2)):
            self._reader = _unpacking(self.head, self.read_packed)
            self.head = self.read()

    @property
    def is_whole(self) -> bool:
        """Whether `head` is all of it."""
        return len(self.head) < CHUNK_CHARACTERS

    def read(self, line: int = 1) -> bytes:
        """The next chunk. Only the last is short. An error names `line`."""
        try:
            return ledger().waiting_for(self.path, self._reader.read, CHUNK_CHARACTERS)
        except Exception:
            with naming_damage(f"{self.path}:{line}"):
                raise

    def read_packed(self) -> bytes:
        return self._file.read(1 << 16)

    def packed_size(self) -> int:
        """The size of the file as it lies on the disk, or 0 for a pipe."""
        with suppress(OSError, AttributeError):
            return os.fstat(self._file.fileno()).st_size
        return 0

    @contextmanager
    def seekable(
        self, scratch: Path | None, check: Callable[[int], None] = lambda _: None
    ) -> Iterator[IO[bytes]]:
        """All the bytes, as a real file. If they must be copied to one, `check` sees their growing size."""
        if self._reader is self._file and type(self._file) is io.BufferedReader and os.path.isfile(self.path):
            # Some libraries read by the descriptor, which seeking a buffered file need not move.
            with open(self.path, "rb") as file:
                yield file
            return
        with tempfile.TemporaryFile(dir=scratch) as copy:
            data = self.head
            while copy.write(data):
                check(copy.tell())
                data = self.read()
            copy.seek(0)
            yield copy


@dataclass(frozen=True)
class Chunk:
    """About a megabyte of a file: whole lines, each ended by a line feed. Lines are numbered from 1."""

    text: str
    first_line: int

    @cached_property
    def n_lines(self) -> int:
        # Ten times quicker than `str.count` where lines are short.
        return int(np.count_nonzero(np.frombuffer(self.text.encode(), np.uint8) == ord("\n")))

    def lines(self) -> Iterator[tuple[int, str]]:
        return enumerate(self.text.split("\n")[:-1], self.first_line)


@contextmanager
def open_input(path: str | Path) -> Iterator[Stream]:
    """A file, a pipe, or `-` for standard input."""
    if (path := os.fspath(path)) == "-":
        if sys.stdin is None:
            raise PlsaError("-: there is no standard input; name a file")
        ledger().add_input(sys.stdin.fileno(), "on standard input")
        yield Stream(sys.stdin.buffer, path)
        return
    try:
        file = io.BufferedReader(ledger().waiting_for(path, io.FileIO, path))
    except OSError as error:
        raise PlsaError(f"{path}: cannot be read ({error.strerror}); check the path") from error
    with file:
        ledger().add_input(file.fileno(), path)
        yield Stream(file, path)


def read_chunks(path: str | Path, encoding: str | None = None) -> Iterator[Chunk]:
    with open_input(path) as stream:
        yield from decoded_chunks(stream, encoding)


def read_lines(path: str | Path, encoding: str | None = None) -> Iterator[tuple[int, str]]:
    """The numbered lines of a text file that are not blank."""
    return (pair for chunk in read_chunks(path, encoding) for pair in chunk.lines() if pair[1].strip())


def decoded_chunks(stream: Stream, encoding: str | None) -> Iterator[Chunk]:
    """The text, with a line feed for every line end. A byte-order mark states the encoding."""
    path, data, encoding = stream.path, stream.head, encoding or "utf-8"
    if data.startswith(_MARKS):
        encoding = next(
            (name for marks, name in _BYTE_ORDER_MARKS.items() if data.startswith(marks)), encoding
        )
    is_wide = encoding.startswith(("utf-16", "utf-32"))
    decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(encoding)(), translate=True)
    line, unended, n_unended, n_sampled = 1, list[str](), 0, 1 << 16
    while True:
        # A small file is one chunk however it ends.
        last = len(data) < CHUNK_CHARACTERS
        sample = data[:n_sampled].decode(encoding, "replace").encode() if is_wide else data[:n_sampled]
        _require_text(sample, stream, line)
        try:
            text = decoder.decode(data, final=last)
        except UnicodeError as error:
            line += error.object.count(b"\n", 0, error.start) if isinstance(error, UnicodeDecodeError) else 0
            fix = "name the file's encoding with --encoding (such as gb18030, utf-16 or cp1252)"
            raise UndecodableError(f"{path}:{line}: the bytes are not {encoding.upper()}; {fix}") from error
        if last and (n_unended or text) and not text.endswith("\n"):
            text += "\n"
        if end := text.rfind("\n") + 1:
            whole = "".join([*unended, text[:end]])
            chunk = Chunk(whole.removeprefix("\ufeff") if line == 1 else whole, line)
            yield chunk
            line += 0 if last else chunk.n_lines
            unended, n_unended = [], 0
        unended.append(text[end:])
        n_unended += len(text) - end
        if n_unended > MAX_LINE_CHARACTERS:
            problem = f"{path}:{line}: the line is longer than {MAX_LINE_CHARACTERS:,} characters"
            raise PlsaError(f"{problem}; check that this is the right file, or break the line")
        if last:
            return
        data, n_sampled = stream.read(line), 1 << 12


@contextmanager
def naming_damage(place: str) -> Iterator[None]:
    """Turn a failure to read or unpack into a PlsaError that names `place`."""
    try:
        yield
    except Exception as error:
        is_damage = isinstance(error, EOFError | OSError | IsalError | lzma.LZMAError | zlib.error)
        if not is_damage and type(error).__module__ not in ("zipfile", "tarfile"):
            raise
        problem = f"the file is truncated or damaged here or further on ({error})"
        raise PlsaError(f"{place}: {problem}; fetch or pack it again") from error


def _require_text(sample: bytes, stream: Stream, line: int) -> None:
    # Some programs pad a text with zeros.
    sample = sample.rstrip(b"\0") if sample[:1] != b"\0" else sample
    if not (n_odd := len(sample) - len(sample.translate(None, _NOT_TEXT))):
        return
    if line == 1 and (name := _format_name(stream.head)):
        raise NotTextError(f"{stream.path}: this is not text but {name}; export its contents as CSV or text")
    if n_odd >= max(4, _MOST_NOT_TEXT * len(sample)):
        for wide, high, low in (
            ("utf-16-le", sample[1::2], sample[::2]),
            ("utf-16-be", sample[::2], sample[1::2]),
        ):
            if high.count(0) > 0.9 * len(high) and low.count(0) < 0.1 * len(low):
                raise UndecodableError(f"{stream.path}: every other byte is zero; pass `--encoding {wide}`")
        raise NotTextError(f"{stream.path}:{line}: these bytes are not text; export them as CSV or text")


def _format_name(head: bytes) -> str | None:
    import puremagic

    with suppress(puremagic.PureError, ValueError):
        for match in puremagic.magic_string(head):
            if (
                match.name
                and len(match.byte_match) >= 3
                and "text" not in match.mime_type
                and not match.byte_match.startswith(_MARKS)
            ):
                return f'of the kind "{match.name}"'
    return None


class _Pulled(io.RawIOBase):
    """A file whose bytes come from `pull`, which gives some more each time, and none at the end."""

    def __init__(self, first: bytes, pull: Callable[[], bytes]) -> None:
        self._pending, self._pull = memoryview(first), pull

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self._pending = self._pending or memoryview(self._pull())
        size = min(len(buffer), len(self._pending))
        buffer[:size], self._pending = self._pending[:size], self._pending[size:]
        return size


def _unpacking(head: bytes, read: Callable[[], bytes]) -> Any:
    if head.startswith(_GZIP):
        return igzip.open(io.BufferedReader(_Pulled(head, read)))
    make = partial(lzma.LZMADecompressor, lzma.FORMAT_XZ) if head.startswith(_XZ) else bz2.BZ2Decompressor
    return io.BufferedReader(_Pulled(b"", partial(next, _streams(head, read, make), b"")))


def _streams(data: bytes, read: Callable[[], bytes], make: Callable[[], Any]) -> Iterator[bytes]:
    """Unpack one stream after another. Python's own files stop, silently, at padding or a damaged stream."""
    while data:
        if not (data := data.lstrip(b"\0")):
            data = read()
            continue
        decompressor = make()
        while not decompressor.eof:
            if decompressor.needs_input and not (data := data or read()):
                raise EOFError("the stream has no end")
            if unpacked := decompressor.decompress(data, CHUNK_CHARACTERS):
                yield unpacked
            data = b""
        data = decompressor.unused_data or read()
