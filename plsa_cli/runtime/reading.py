"""Reading users' files, a chunk at a time: as bytes, unpacked if they are compressed, and as text.

Each file is entered in the ledger: the running job's record of its inputs, which keeps an output from
replacing one. `ledger().waiting_for(name, call, argument)` returns `call(argument)`, and meanwhile notes the
name, so that an input that stalls can be reported.
"""

import io
import os
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import IO

import numpy as np

from plsa_cli.errors import PlsaError
from plsa_cli.runtime.decoding import TextDecoder
from plsa_cli.runtime.ledger import ledger
from plsa_cli.runtime.unpacking import PACKED_SIGNATURES, is_damage, unpacking_reader

# How much is read and parsed at a time. Here it counts bytes. Readers of decoded text count characters by it.
CHUNK_CHARACTERS = 1 << 20
# A line is held whole in memory, so a file with no line ends must be refused at some point.
MAX_LINE_CHARACTERS = 256 << 20
# How much of a compressed file is given to the decompressor at a time.
_PACKED_CHUNK_BYTES = 1 << 16
_BYTE_ORDER_MARK = "\ufeff"


class Stream:
    """The bytes of an open file, unpacked if they are gzip, bzip2 or xz.

    `head` is the first chunk. The rest can be read once, through either `read` or `seekable`.
    """

    def __init__(self, file: IO[bytes], path: str) -> None:
        self.path = path
        self._file = file
        self._unpacked = file
        self.head = self.read()
        if self.head.startswith(PACKED_SIGNATURES):
            self._unpacked = unpacking_reader(self.head, self._read_packed)
            self.head = self.read()

    @property
    def is_whole(self) -> bool:
        """Whether `head` holds all the bytes."""
        return len(self.head) < CHUNK_CHARACTERS

    def read(self, line: int = 1) -> bytes:
        """The next chunk. Only the last is short. If the file is damaged, the error names `line`."""
        try:
            return ledger().waiting_for(self.path, self._unpacked.read, CHUNK_CHARACTERS)
        except Exception:
            # This context is entered only after a failure, so that many small files do not each pay for it.
            with naming_damage(f"{self.path}:{line}"):
                raise

    def packed_size(self) -> int:
        """The size of the file as it lies on the disk, or 0 for a pipe or a member of an archive."""
        try:
            return os.fstat(self._file.fileno()).st_size
        except (OSError, AttributeError):
            return 0

    @contextmanager
    def seekable(
        self, scratch: Path | None, check: Callable[[int], None] = lambda _: None
    ) -> Iterator[IO[bytes]]:
        """All the bytes as a real file, for a library that must seek.

        Unless they lie on the disk as they are, they are copied to a temporary file in `scratch`. `check` is
        then called with the copy's size as it grows, and may raise an error.
        """
        if self._is_plain_file():
            # Opened anew, since some libraries read by the descriptor, which a buffered seek may not move.
            with open(self.path, "rb") as file:
                yield file
            return
        with tempfile.TemporaryFile(dir=scratch) as copy:
            data = self.head
            while data:
                copy.write(data)
                check(copy.tell())
                data = self.read()
            copy.seek(0)
            yield copy

    def _is_plain_file(self) -> bool:
        """Whether `path` holds these very bytes: they are not compressed, piped, or in an archive."""
        is_packed = self._unpacked is not self._file
        # A member of a tar archive is read through a subclass of BufferedReader.
        return not is_packed and type(self._file) is io.BufferedReader and os.path.isfile(self.path)

    def _read_packed(self) -> bytes:
        return self._file.read(_PACKED_CHUNK_BYTES)


@dataclass(frozen=True)
class Chunk:
    """About a megabyte of a file: whole lines, each ended by a line feed. Lines are numbered from 1."""

    text: str
    first_line: int

    @cached_property
    def n_lines(self) -> int:
        # Ten times quicker than `str.count` where lines are short.
        codes = np.frombuffer(self.text.encode(), np.uint8)
        return int(np.count_nonzero(codes == ord("\n")))

    def lines(self) -> Iterator[tuple[int, str]]:
        """Each line's number, and its text without the line feed."""
        return enumerate(self.text.split("\n")[:-1], self.first_line)


@contextmanager
def open_input(path: str | Path) -> Iterator[Stream]:
    """Open a file, a pipe, or `-` for standard input, and enter it in the job's ledger of inputs."""
    path = os.fspath(path)
    if path == "-":
        if sys.stdin is None:
            raise PlsaError("-: there is no standard input; name a file")
        ledger().add_input(sys.stdin.fileno(), "on standard input")
        yield Stream(sys.stdin.buffer, path)
        return
    try:
        # Opening a named pipe waits until something writes to it.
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
    """The number and the text of each line of a file that is not blank."""
    for chunk in read_chunks(path, encoding):
        for number, line in chunk.lines():
            if line.strip():
                yield number, line


def decoded_chunks(stream: Stream, encoding: str | None) -> Iterator[Chunk]:
    """The text of `stream` in chunks of whole lines, with a line feed for every kind of line end.

    A byte-order mark overrides `encoding`, which is UTF-8 by default. Bytes that are not text are refused.
    """
    decoder = TextDecoder(stream.path, stream.head, encoding)
    buffer = _LineBuffer()
    data = stream.head
    line = 1
    while True:
        is_last = len(data) < CHUNK_CHARACTERS
        text = decoder.decode(data, line, is_last=is_last)
        if text := buffer.whole_lines(text, is_last=is_last):
            if line == 1:
                text = text.removeprefix(_BYTE_ORDER_MARK)
            chunk = Chunk(text, line)
            yield chunk
            if not is_last:
                line += chunk.n_lines
        if is_last:
            return
        if buffer.n_characters > MAX_LINE_CHARACTERS:
            problem = f"{stream.path}:{line}: the line is longer than {MAX_LINE_CHARACTERS:,} characters"
            raise PlsaError(f"{problem}; check that this is the right file, or break the line")
        data = stream.read(line)


class _LineBuffer:
    """Holds back the start of a line until its end has been read."""

    def __init__(self) -> None:
        self._pieces: list[str] = []
        self.n_characters = 0

    def whole_lines(self, text: str, *, is_last: bool) -> str:
        """Take the next `text` of a file, and return the lines that are now whole. There may be none."""
        if is_last and (self.n_characters or text) and not text.endswith("\n"):
            text += "\n"
        end = text.rfind("\n") + 1
        if not end:
            self._pieces.append(text)
            self.n_characters += len(text)
            return ""
        lines = "".join([*self._pieces, text[:end]])
        self._pieces = [text[end:]]
        self.n_characters = len(text) - end
        return lines


@contextmanager
def naming_damage(place: str) -> Iterator[None]:
    """Turn a failure to read or unpack into a PlsaError that names `place`."""
    try:
        yield
    except Exception as error:
        if not is_damage(error):
            raise
        problem = f"the file is truncated or damaged here or further on ({error})"
        raise PlsaError(f"{place}: {problem}; fetch or pack it again") from error
