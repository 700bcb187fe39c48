"""Writing files that appear whole or not at all, and that survive a power failure."""

import bz2
import errno
import glob
import gzip
import lzma
import os
import re
import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import IO, Any

from plsa_cli.errors import PlsaError
from plsa_cli.runtime.ledger import ledger

# With no name or time in a gzip header, the same counts give the same bytes.
_COMPRESSORS: dict[str, Callable[[IO[bytes]], Any]] = {
    ".gz": lambda file: gzip.GzipFile("", "wb", 4, file, mtime=0),
    ".bz2": lambda file: bz2.BZ2File(file, "wb"),
    ".xz": lambda file: lzma.LZMAFile(file, "wb", preset=2),  # noqa: SIM115
}
# How a file system says that it lacks an operation.
UNSUPPORTED = errno.EINVAL, errno.ENOSYS, errno.ENOTSUP, errno.EOPNOTSUPP, errno.ENOLCK
_MOST_LINKS = 40


@contextmanager
def open_output(path: Path | None, *, compress: bool = False) -> Iterator[IO[bytes]]:
    """Open a command's result: stdout for None or `-`, and otherwise a file that is written atomically.

    With `compress`, a name that ends in .gz, .bz2 or .xz is compressed. Open it before long work, so that a
    path that cannot be written is found first. A device, a pipe or an open descriptor is written as it is.
    """
    if path is None or str(path) == "-":
        with naming_write_errors(Path("standard output")):
            yield sys.stdout.buffer
            sys.stdout.buffer.flush()
        return
    pack = _COMPRESSORS.get(path.suffix.lower() if compress else "", nullcontext)
    descriptor = _descriptor_named(path)
    if descriptor is None and (path.is_file() or not path.exists()):
        ledger().add_output(path)
        with write_atomically(path) as file, pack(file) as packed:
            yield packed
        return
    # Opening /dev/stdout by name would empty the log that it is appended to.
    with naming_write_errors(path):
        stream = open(path if descriptor is None else os.dup(descriptor), "wb")  # noqa: SIM115
        with stream, pack(stream) as packed:
            yield packed


@contextmanager
def write_atomically(path: Path, *, inherits: bool = True) -> Iterator[IO[bytes]]:
    """Write a file that replaces `path` only once it is whole. It `inherits` its owner and permissions."""
    target = path.resolve()
    prefix = f".{target.name[:60]}."
    partial = target.with_name(f"{prefix}{os.getpid()}.partial")
    _remove_abandoned(target.parent, prefix)
    try:
        with naming_write_errors(path), _nameless_file(target.parent) or open(partial, "w+b") as file:
            can_stand_in = not (inherits and target.exists()) or _take_attributes(file.fileno(), target)
            yield file
            file.flush()
            if not can_stand_in:
                _copy_into(file, target)
                return
            os.utime(file.fileno())
            _fsync(file.fileno())
            if isinstance(file.name, int):
                _link(file.fileno(), partial)
            os.replace(partial, target)
    finally:
        with suppress(OSError):
            partial.unlink()


@contextmanager
def write_durably(path: Path) -> Iterator[IO[bytes]]:
    """Write a file that is on the disk when the block ends."""
    with naming_write_errors(path), open(path, "wb") as file:
        yield file
        file.flush()
        _fsync(file.fileno())


def sync(*paths: Path) -> None:
    """Make each file's bytes, or the names in each folder, survive a power failure."""
    for path in paths:
        descriptor = os.open(path, os.O_RDONLY)
        try:
            _fsync(descriptor)
        finally:
            os.close(descriptor)


@contextmanager
def naming_write_errors(path: Path) -> Iterator[None]:
    """Turn a failure to write into a PlsaError that names `path`."""
    try:
        yield
    except OSError as error:
        if error.errno in (errno.EPIPE, errno.ENOMEM):
            raise
        remedy = "check that the folder exists, its permissions and the free disk space"
        raise PlsaError(f"{path}: cannot be written ({error.strerror or error}); {remedy}") from error


def _fsync(descriptor: int) -> None:
    """Some network and FUSE file systems cannot sync a folder, or anything. That is no reason to stop."""
    try:
        os.fsync(descriptor)
    except OSError as error:
        if error.errno not in UNSUPPORTED:
            raise


def _descriptor_named(path: Path) -> int | None:
    """N, if `path` is /dev/fd/N or leads there, as /dev/stdout does."""
    for _ in range(_MOST_LINKS):
        if path.name.isdigit() and path.parent.resolve() == Path("/dev/fd").resolve():
            return int(path.name)
        if not path.is_symlink():
            break
        path = path.parent / path.readlink()
    return None


def _nameless_file(folder: Path) -> IO[bytes] | None:
    """A file that the system removes however the process ends, where there are such and they can be named."""
    if hasattr(os, "O_TMPFILE") and os.path.isdir("/proc/self/fd"):
        with suppress(OSError):
            return open(os.open(folder, os.O_TMPFILE | os.O_RDWR, 0o666), "w+b")
    return None


def _link(descriptor: int, path: Path) -> None:
    # Only when it is given a folder does Python call `linkat`, which can follow the link in /proc.
    folder = os.open("/proc/self/fd", os.O_RDONLY)
    try:
        os.link(str(descriptor), path, src_dir_fd=folder)
    finally:
        os.close(folder)


def _remove_abandoned(folder: Path, prefix: str) -> None:
    """Remove the partial files, of one name, whose process was killed."""
    for path in folder.glob(glob.escape(prefix) + "*.partial"):
        if found := re.fullmatch(r"([0-9]{1,9})\.partial", path.name.removeprefix(prefix)):
            with suppress(OSError):
                if int(found[1]) == os.getpid() or not _is_running(int(found[1])):
                    path.unlink()


def _is_running(pid: int) -> bool:
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return False
    return True


def _take_attributes(descriptor: int, target: Path) -> bool:
    """Give a new file the attributes of `target`. Returns False if some reader would still be locked out."""
    old = target.stat()
    for owner, group in (-1, old.st_gid), (old.st_uid, -1):
        with suppress(OSError):
            os.fchown(descriptor, owner, group)
    with suppress(AttributeError, OSError):
        for name in os.listxattr(target):
            os.setxattr(descriptor, name, os.getxattr(target, name))
    with suppress(PermissionError):
        os.fchmod(descriptor, old.st_mode & 0o777)
    new = os.fstat(descriptor)
    return (new.st_uid, new.st_gid) == (old.st_uid, old.st_gid) or old.st_mode & 0o044 == 0o044


def _copy_into(file: IO[bytes], target: Path) -> None:
    """Overwrite `target` with the finished `file`, claiming the disk first so that it cannot fill halfway."""
    with open(target, "r+b") as old:
        if (size := file.seek(0, os.SEEK_END)) and hasattr(os, "posix_fallocate"):
            os.posix_fallocate(old.fileno(), 0, size)
        file.seek(0)
        shutil.copyfileobj(file, old)
        old.truncate()
        _fsync(old.fileno())
