"""The files in a folder or an archive. An archive is read where it lies: nothing is unpacked to a path."""

import operator
import os
import re
import tempfile
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from contextvars import copy_context
from functools import partial
from itertools import compress
from pathlib import Path
from typing import IO, Any, NamedTuple

from plsa_cli.errors import PlsaError, counted, listed, logger
from plsa_cli.runtime.machine import size_text
from plsa_cli.runtime.reading import Stream, naming_damage, open_input
from plsa_cli.runtime.threads import Threads

ZIP = b"PK\3\4", b"PK\5\6"
# An archive may unpack to this many bytes or, if that is more, to this many times its own size.
ALWAYS_UNPACKED, MOST_RATIO = 256 << 20, 200
# gzip unpacks thirty times faster than a core parses. A file is unpacked ahead only up to this size.
_SLOW, _MOST_AHEAD = (".bz2", ".xz"), 1 << 30
# Hidden files, and what file managers, Office, Spark and Hadoop leave beside the data.
_PASSED_OVER = re.compile(
    r"\..*|~\$.*|__MACOSX|Thumbs\.db|desktop\.ini|.*_\$folder\$"
    r"|_(SUCCESS|temporary|logs|(common_|spark_)?metadata|(started|committed)_.*)",
    re.DOTALL,
)


class Member(NamedTuple):
    """A file, with its `path` for messages and its `name` below the folder or archive that holds it."""

    path: str
    name: str
    open: Callable[[], AbstractContextManager[Stream]]


def in_folder(folder: str) -> list[Member]:
    """The files below `folder`, in order of name. Models are no part of it."""
    names, prefix = sorted(_files_below(folder, "", frozenset())), os.path.join(folder, "")
    return [Member(path := prefix + name, name, partial(open_input, path)) for name in names]


def unpacked_ahead(members: Iterable[Member], n_threads: int, scratch: Path | None) -> Iterator[Member]:
    """`members`, while other threads unpack the next ones to scratch files, if that is slow."""
    members, is_over = list(members), threading.Event()
    slow = [one.path.endswith(_SLOW) and os.path.isfile(one.path) for one in members]
    if n_threads < 2 or sum(slow) < 2:
        yield from members
        return

    def unpacked(member: Member) -> Member:
        # Whatever goes wrong here is met again, and reported, when the file's turn comes.
        with suppress(PlsaError, OSError), member.open() as stream, ExitStack() as stack:
            copy, data = stack.enter_context(tempfile.TemporaryFile(dir=scratch)), stream.head
            if not is_tar(data) and not data.startswith(ZIP):
                while copy.write(data) and copy.tell() < _MOST_AHEAD and not is_over.is_set():
                    data = stream.read()
            if not data:
                copy.seek(0)
                stack.pop_all()
                return member._replace(open=partial(_reopened, copy, member.path))
        return member

    tasks = (partial(copy_context().run, unpacked, member) for member in compress(members, slow))
    ready = Threads(n_threads).map(operator.call, tasks)
    try:
        yield from (next(ready) if is_slow else member for member, is_slow in zip(members, slow, strict=True))
    finally:
        is_over.set()


@contextmanager
def _reopened(file: IO[bytes], path: str) -> Iterator[Stream]:
    with file:
        yield Stream(file, path)


def is_tar(head: bytes) -> bool:
    return head[257:265] in (b"ustar\00000", b"ustar  \0")


@contextmanager
def in_tar(stream: Stream, scratch: Path | None) -> Iterator[list[Member]]:
    """A compressed or piped archive is first copied to a scratch file, to be read in order of name."""
    import tarfile

    check = partial(check_unpacked_size, stream.path, stream.packed_size() or None)
    with stream.seekable(scratch, check) as file:
        with naming_damage(stream.path):
            entries = (archive := tarfile.open(fileobj=file, mode="r:")).getmembers()  # noqa: SIM115
            # The library takes a damaged or missing header for the end, which is two blocks of zeros.
            file.seek(archive.offset)
            if len(rest := file.read(1 << 20)) < tarfile.BLOCKSIZE or rest.strip(b"\0"):
                raise EOFError("a member's header is missing")
        check_unpacked_size(stream.path, stream.packed_size() or file.tell(), sum(e.size for e in entries))
        _mention_links(stream.path, [entry.name for entry in entries if entry.issym() or entry.islnk()])
        files = [(entry.name, partial(archive.extractfile, entry)) for entry in entries if entry.isfile()]
        yield _members(stream.path, files)


def open_zip(file: IO[bytes], path: str) -> Any:
    """A zip archive, which may also be a workbook or a document, if it is whole and within the limit."""
    import zipfile

    with naming_damage(path):
        try:
            entries = (archive := zipfile.ZipFile(file)).infolist()
        except (NotImplementedError, ValueError) as error:
            raise OSError(error) from error
    # No member can unpack to more than it declares.
    check_unpacked_size(path, os.fstat(file.fileno()).st_size, sum(entry.file_size for entry in entries))
    if any(entry.flag_bits & 0x61 or entry.compress_type not in (0, 8, 12, 14) for entry in entries):
        raise PlsaError(f"{path}: the archive has a password or an unusual compression; unpack it first")
    return archive


def in_zip(archive: Any, path: str) -> list[Member]:
    entries = [entry for entry in archive.infolist() if not entry.is_dir()]
    links = [entry.filename for entry in entries if entry.external_attr >> 28 == 0xA]
    _mention_links(path, links)
    files = [(e.filename, partial(archive.open, e)) for e in entries if e.filename not in links]
    return _members(path, files)


def check_unpacked_size(path: str, packed: int | None, unpacked: int) -> None:
    """`packed` is None for a pipe, which gets the allowance of a file of 50 MB."""
    if unpacked > (most := max(ALWAYS_UNPACKED, MOST_RATIO * (packed or 50 << 20))):
        cause = f"it unpacks to over {size_text(most)}, the limit for an archive of its size"
        raise PlsaError(f"{path}: {cause}; if it is what you expect, unpack it first")


def _files_below(folder: str, prefix: str, ancestors: frozenset[str]) -> Iterator[str]:
    ancestors |= {os.path.realpath(folder)}
    try:
        entries = list(os.scandir(folder))
    except OSError as error:
        raise PlsaError(f"{folder}: cannot be read ({error.strerror}); check its permissions") from error
    for entry in entries:
        if _PASSED_OVER.fullmatch(entry.name):
            continue
        if entry.is_dir():
            real = os.path.realpath(entry.path)
            if real not in ancestors and not os.path.isdir(os.path.join(entry.path, ".plsa")):
                yield from _files_below(entry.path, f"{prefix}{entry.name}/", ancestors)
        elif entry.is_file() or not os.path.exists(entry.path):
            yield prefix + entry.name


def _members(path: str, files: Sequence[tuple[str, Callable[[], Any]]]) -> list[Member]:
    """Of two entries with one name, the later stands, as it would once they were unpacked."""
    members = {}
    for written, opener in files:
        parts = [part for part in written.replace("\\", "/").split("/") if part not in ("", ".", "..")]
        if parts and not any(map(_PASSED_OVER.fullmatch, parts)):
            place = f"{path}/{(name := '/'.join(parts))}"
            members[name] = Member(place, name, partial(_opened, opener, place))
    return [members[name] for name in sorted(members)]


@contextmanager
def _opened(opener: Callable[[], IO[bytes]], path: str) -> Iterator[Stream]:
    with naming_damage(path):
        file = opener()
    with file:
        yield Stream(file, path)


def _mention_links(path: str, names: list[str]) -> None:
    if names:
        logger.warning(f"{path}: passed over {counted(len(names), 'link')}: {listed(names)}")
