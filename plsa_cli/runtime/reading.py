"""Reading users' files as text, a chunk at a time."""

import bz2
import codecs
import io
import lzma
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import IO, Any

import numpy as np
from isal import igzip
from isal.igzip_lib import IsalError

from plsa_cli.errors import PlsaError
from plsa_cli.runtime.ledger import ledger

CHUNK_CHARACTERS = 1 << 20
MAX_LINE_CHARACTERS = 256 << 20
_DECOMPRESSORS: dict[tuple[bytes, ...], Callable[[Any], Any]] = {
    (b"\x1f\x8b",): igzip.open,
    tuple(b"BZh%d1AY&SY" % level for level in range(1, 10)): bz2.open,
    (b"\xfd7zXZ\0",): lzma.open,
}


class UndecodableError(PlsaError):
    """A file's bytes are not text in the encoding asked for."""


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
def open_input(path: str | Path) -> Iterator[IO[bytes]]:
    """The bytes of a file, a pipe or `-`, unpacked if they are gzip, bzip2 or xz."""
    with ExitStack() as stack:
        try:
            if str(path) == "-" and sys.stdin is None:
                raise PlsaError("-: there is no standard input; name a file")
            with ledger().waiting_for(name := "standard input" if str(path) == "-" else str(path)):
                raw: Any = sys.stdin.buffer if str(path) == "-" else stack.enter_context(open(path, "rb"))
                head = raw.peek(10)
            ledger().add_input(raw.fileno(), name)
        except OSError as error:
            raise PlsaError(f"{path}: cannot be read ({error.strerror}); check the path") from error
        unpack = next((unpack for magic, unpack in _DECOMPRESSORS.items() if head.startswith(magic)), None)
        yield stack.enter_context(unpack(raw)) if unpack else raw


def read_chunks(path: str | Path, encoding: str | None = None) -> Iterator[Chunk]:
    """Decode a file a chunk at a time, with no byte-order mark and a line feed for every line end."""
    with open_input(path) as stream:
        yield from decoded_chunks(stream, path, encoding)


def decoded_chunks(stream: IO[bytes], path: str | Path, encoding: str | None) -> Iterator[Chunk]:
    encoding = encoding or "utf-8"
    decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(encoding)(), translate=True)
    line, unended, n_unended = 1, list[str](), 0
    while True:
        try:
            with naming_damage(f"{path}:{line}"), ledger().waiting_for(str(path)):
                data = stream.read(CHUNK_CHARACTERS)
            # A short read is the last, and a small file is then one chunk however it ends.
            last = len(data) < CHUNK_CHARACTERS
            text = decoder.decode(data, final=last)
        except UnicodeError as error:
            line += error.object.count(b"\n", 0, error.start) if isinstance(error, UnicodeDecodeError) else 0
            fix = "name the file's encoding with --encoding (such as gb18030, utf-16 or cp1252)"
            raise UndecodableError(f"{path}:{line}: the bytes are not {encoding.upper()}; {fix}") from error
        if last and (n_unended or text) and not text.endswith("\n"):
            text += "\n"
        end = text.rfind("\n") + 1
        if end:
            whole = "".join([*unended, text[:end]])
            chunk = Chunk(whole.removeprefix("\ufeff") if line == 1 else whole, line)
            yield chunk
            line += chunk.n_lines
            unended, n_unended = [], 0
        unended.append(text[end:])
        n_unended += len(text) - end
        if n_unended > MAX_LINE_CHARACTERS:
            problem = f"{path}:{line}: the line is longer than {MAX_LINE_CHARACTERS:,} characters"
            raise PlsaError(f"{problem}; check that this is the right file, or break the line")
        if last:
            return


@contextmanager
def naming_damage(place: str) -> Iterator[None]:
    """Turn a failure to read or decompress into a PlsaError that names `place`."""
    try:
        yield
    except (EOFError, OSError, IsalError, lzma.LZMAError) as error:  # type: ignore[misc]
        problem = f"the file is truncated or damaged here or further on ({error})"
        raise PlsaError(f"{place}: {problem}; fetch or pack it again") from error


def read_lines(path: str | Path, encoding: str | None = None) -> Iterator[tuple[int, str]]:
    """The numbered lines of a text file that are not blank."""
    return (pair for chunk in read_chunks(path, encoding) for pair in chunk.lines() if pair[1].strip())
