"""Writing files that appear whole or not at all, and that survive a power failure.

The bytes go to a partial file beside the target, which is renamed over the target once it is whole.
"""

import bz2
import errno
import glob
import gzip
import lzma
import os
import re
import shutil
import stat
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import IO, Any

from plsa_cli.errors import PlsaError
from plsa_cli.runtime.ledger import is_readable_by_all, ledger

# How a file system says that it lacks an operation.
UNSUPPORTED = errno.EINVAL, errno.ENOSYS, errno.ENOTSUP, errno.EOPNOTSUPP, errno.ENOLCK
# Both are below the libraries' defaults, which are much slower.
_GZIP_LEVEL = 4
_XZ_PRESET = 2
# Linux follows no more symbolic links in a row than this.
_MOST_LINKS = 40
# A partial file is called .NAME.PID.partial. NAME is cut to this length, since a name's limit is 255 bytes.
_NAME_CHARACTERS = 60
_PID_AND_SUFFIX = r"(?P<pid>[0-9]{1,9})\.partial"
_OWN_DESCRIPTORS = "/proc/self/fd"
_PERMISSION_BITS = stat.S_IRWXU | stat.S_IRWXG | stat.S_IRWXO
# The mode with which `open` makes a file, before the umask is applied.
_NEW_FILE_MODE = 0o666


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
    suffix = path.suffix.lower() if compress else ""
    with _open_path(path) as file, _compressing(file, suffix) as output:
        yield output


@contextmanager
def write_atomically(path: Path, *, inherits: bool = True) -> Iterator[IO[bytes]]:
    """Write a file that replaces `path` only once it is whole.

    If it `inherits`, it gets the old file's owner, group and permissions. Where we may not give it those, and
    a reader would lose access, the finished bytes are copied into the old file instead.
    """
    target = path.resolve()
    prefix = f".{target.name[:_NAME_CHARACTERS]}."
    partial = target.with_name(f"{prefix}{os.getpid()}.partial")
    _remove_abandoned(target.parent, prefix)
    try:
        with naming_write_errors(path), _open_partial(partial) as file:
            keeps_readers = True
            if inherits and target.exists():
                keeps_readers = _copy_attributes(target, file.fileno())
            yield file
            file.flush()
            if keeps_readers:
                _rename_over(file, partial, target)
            else:
                _copy_into(file, target)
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
        # A closed pipe and a lack of memory are no fault of the path.
        if error.errno in (errno.EPIPE, errno.ENOMEM):
            raise
        remedy = "check that the folder exists, its permissions and the free disk space"
        raise PlsaError(f"{path}: cannot be written ({error.strerror or error}); {remedy}") from error


@contextmanager
def _open_path(path: Path) -> Iterator[IO[bytes]]:
    """Open a regular file to be replaced atomically, and anything else to be written directly."""
    descriptor = _descriptor_named(path)
    if descriptor is not None:
        # Opening /dev/stdout by name would empty the log that it is appended to.
        with naming_write_errors(path), open(os.dup(descriptor), "wb") as file:
            yield file
    elif path.is_file() or not path.exists():
        # This refuses a path that is one of the running job's inputs.
        ledger().add_output(path)
        with write_atomically(path) as replacement:
            yield replacement
    else:
        with naming_write_errors(path), open(path, "wb") as device:
            yield device


def _descriptor_named(path: Path) -> int | None:
    """N, if `path` is /dev/fd/N or is a link that leads there, as /dev/stdout is."""
    for _ in range(_MOST_LINKS):
        if path.name.isdigit() and path.parent.resolve() == Path("/dev/fd").resolve():
            return int(path.name)
        if not path.is_symlink():
            break
        path = path.parent / path.readlink()
    return None


def _compressing(file: IO[bytes], suffix: str) -> AbstractContextManager[Any]:
    """Wrap `file` in the compressor that `suffix` names, if it names one."""
    if suffix == ".gz":
        # With no name or time in the header, the same contents give the same bytes.
        return gzip.GzipFile(filename="", mode="wb", compresslevel=_GZIP_LEVEL, fileobj=file, mtime=0)
    if suffix == ".bz2":
        return bz2.BZ2File(file, "wb")
    if suffix == ".xz":
        return lzma.LZMAFile(file, "wb", preset=_XZ_PRESET)
    return nullcontext(file)


def _open_partial(partial: Path) -> IO[bytes]:
    """Open a new file in the folder of `partial`.

    Where Linux allows, the file has no name yet, so that the system removes it however the process ends.
    """
    if hasattr(os, "O_TMPFILE") and os.path.isdir(_OWN_DESCRIPTORS):
        with suppress(OSError):
            descriptor = os.open(partial.parent, os.O_TMPFILE | os.O_RDWR, _NEW_FILE_MODE)
            return open(descriptor, "w+b")
    return open(partial, "w+b")


def _rename_over(file: IO[bytes], partial: Path, target: Path) -> None:
    """Put the finished `file`, which `_open_partial` has opened, in the place of `target`."""
    descriptor = file.fileno()
    os.utime(descriptor)
    _fsync(descriptor)
    # A file that was opened from a descriptor has that number as its `name`.
    is_nameless = isinstance(file.name, int)
    if is_nameless:
        _give_name(descriptor, partial)
    os.replace(partial, target)


def _give_name(descriptor: int, path: Path) -> None:
    """Link the open file, which has no name yet, at `path`."""
    # Only when it is given a folder does Python call `linkat`, which can follow the link in /proc.
    folder = os.open(_OWN_DESCRIPTORS, os.O_RDONLY)
    try:
        os.link(str(descriptor), path, src_dir_fd=folder)
    finally:
        os.close(folder)


def _copy_into(file: IO[bytes], target: Path) -> None:
    """Overwrite `target` with the finished `file`, claiming the disk first so that it cannot fill halfway."""
    with open(target, "r+b") as old_file:
        size = file.seek(0, os.SEEK_END)
        if size and hasattr(os, "posix_fallocate"):
            os.posix_fallocate(old_file.fileno(), 0, size)
        file.seek(0)
        shutil.copyfileobj(file, old_file)
        old_file.truncate()
        _fsync(old_file.fileno())


def _copy_attributes(source: Path, descriptor: int) -> bool:
    """Give a new file the owner, group, extended attributes and permissions of `source`, as far as we may.

    Returns whether all who can read `source` can now read the new file.
    """
    old = source.stat()
    # The group goes by itself, since a user who may not give a file away can often change its group.
    with suppress(OSError):
        os.fchown(descriptor, -1, old.st_gid)
    with suppress(OSError):
        os.fchown(descriptor, old.st_uid, -1)
    with suppress(AttributeError, OSError):
        for name in os.listxattr(source):
            os.setxattr(descriptor, name, os.getxattr(source, name))
    with suppress(PermissionError):
        os.fchmod(descriptor, old.st_mode & _PERMISSION_BITS)
    new = os.fstat(descriptor)
    has_same_owners = new.st_uid == old.st_uid and new.st_gid == old.st_gid
    return has_same_owners or is_readable_by_all(old)


def _remove_abandoned(folder: Path, prefix: str) -> None:
    """Remove the partial files that start with `prefix` and were left by a process that was killed."""
    for path in folder.glob(glob.escape(prefix) + "*.partial"):
        if match := re.fullmatch(_PID_AND_SUFFIX, path.name.removeprefix(prefix)):
            pid = int(match["pid"])
            with suppress(OSError):
                # A file with our own pid was left by an earlier process that had the same one.
                if pid == os.getpid() or not _is_running(pid):
                    path.unlink()


def _is_running(pid: int) -> bool:
    try:
        # Signal 0 is never delivered. It only checks that the process exists.
        os.kill(pid, 0)
    except ProcessLookupError:
        return False
    return True


def _fsync(descriptor: int) -> None:
    """Flush to the disk. Some network and FUSE file systems cannot, which is no reason to stop."""
    try:
        os.fsync(descriptor)
    except OSError as error:
        if error.errno not in UNSUPPORTED:
            raise
