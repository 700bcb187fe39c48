"""Reading users' files as text, and writing files that appear whole or not at all."""

import bz2
import codecs
import gzip
import io
import lzma
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import IO, Any

import numpy as np
from isal import igzip
from isal.igzip_lib import IsalError

from plsa_cli.errors import PlsaError

CHUNK_CHARACTERS = 1 << 20
MAX_LINE_CHARACTERS = 256 << 20
_DECOMPRESSORS: dict[tuple[bytes, ...], Callable[[Any], Any]] = {
    (b"\x1f\x8b",): igzip.open,
    tuple(b"BZh%d1AY&SY" % level for level in range(1, 10)): bz2.open,
    (b"\xfd7zXZ\0",): lzma.open,
}
# With no name or time in a gzip header, the same counts give the same bytes.
_COMPRESSORS: dict[str, Callable[[IO[bytes]], Any]] = {
    ".gz": lambda file: gzip.GzipFile("", "wb", 4, file, mtime=0),
    ".bz2": lambda file: bz2.BZ2File(file, "wb"),
    ".xz": lambda file: lzma.LZMAFile(file, "wb", preset=2),  # noqa: SIM115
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
            raw: Any = sys.stdin.buffer if str(path) == "-" else stack.enter_context(open(path, "rb"))
            head = raw.peek(10)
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
            with naming_damage(f"{path}:{line}"):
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


@contextmanager
def write_durably(path: Path, name: Path | None = None) -> Iterator[IO[bytes]]:
    """Write a file that is on the disk when the block ends. An error calls it `name`, or else `path`."""
    with naming_write_errors(name or path), open(path, "wb") as file:
        yield file
        file.flush()
        os.fsync(file.fileno())


@contextmanager
def write_atomically(path: Path) -> Iterator[IO[bytes]]:
    """Write a file that replaces `path` only once it is whole. A device or a pipe is written as it is."""
    if path.exists() and not path.is_file():
        with naming_write_errors(path), open(path, "wb") as file:
            yield file
        return
    target = path.resolve()
    partial = target.with_name(f".{target.name[:100]}.{os.getpid()}.partial")
    try:
        with write_durably(partial, path) as file:
            if target.exists():
                os.fchmod(file.fileno(), target.stat().st_mode & 0o777)
            yield file
        with naming_write_errors(path):
            os.replace(partial, target)
    finally:
        if partial.exists():
            partial.unlink()


def sync(*paths: Path) -> None:
    """Make each file's bytes, or the names in each folder, survive a power failure."""
    for path in paths:
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


@contextmanager
def naming_write_errors(path: Path) -> Iterator[None]:
    """Turn a failure to write into a PlsaError that names `path`."""
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        remedy = "check that the folder exists, its permissions and the free disk space"
        raise PlsaError(f"{path}: cannot be written ({error.strerror or error}); {remedy}") from error


@contextmanager
def open_output(path: Path | None, *, compress: bool = False) -> Iterator[IO[bytes]]:
    """Open a command's result: stdout for None or `-`, and otherwise a file that is written atomically.

    With `compress`, a name that ends in .gz, .bz2 or .xz is compressed. Open it before long work, so that a
    path that cannot be written is found first.
    """
    if path is None or str(path) == "-":
        with naming_write_errors(Path("standard output")):
            yield sys.stdout.buffer
            sys.stdout.buffer.flush()
        return
    pack = _COMPRESSORS.get(path.suffix.lower() if compress else "", nullcontext)
    with write_atomically(path) as file, pack(file) as packed:
        yield packed
