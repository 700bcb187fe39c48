"""Letting only one process at a time write to a model folder.

The lock is an `flock` on a file, which the system releases when a process dies. What the file says is only
for messages: who holds the lock, and since when.
"""

import fcntl
import json
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypedDict

from plsa_cli.errors import LockedError, PlsaError
from plsa_cli.runtime.writing import UNSUPPORTED, naming_write_errors
from plsa_cli.store.manifest import PRIVATE

# It lies in PRIVATE, the hidden folder within a model folder.
_LOCK_FILE = "lock"
# As for any new file, the umask decides who may read and write it.
_FILE_MODE = 0o666
# The system knows only roughly when a process started. One that started over this many seconds after the lock
# was taken is not the holder, but has been given the same id since.
_START_TIME_TOLERANCE = 5


class _Holder(TypedDict):
    """What the lock file says, as JSON."""

    pid: int
    host: str
    # In seconds since 1970.
    since: float


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Hold the lock of `folder`, or raise LockedError at once if another process has it.

    Missing folders are made, and are removed again if they stay empty.
    """
    if folder.exists() and not folder.is_dir():
        raise PlsaError(f"{folder}: this is a file, not a folder; move it, or name a folder with --model")
    path = _lock_path(folder)
    new_folders = [parent for parent in path.parents if not parent.exists()]
    with naming_write_errors(folder):
        descriptor = _acquire(folder)
    try:
        if not os.access(folder, os.W_OK):
            raise PlsaError(f"{folder}: cannot be written; check its permissions, or use --model")
        holder = _Holder(pid=os.getpid(), host=os.uname().nodename, since=time.time())
        with naming_write_errors(path):
            os.ftruncate(descriptor, 0)
            os.write(descriptor, json.dumps(holder).encode())
        yield
    finally:
        with suppress(OSError):
            path.unlink()
            # The innermost comes first, and the first that is not empty ends the loop.
            for new_folder in new_folders:
                new_folder.rmdir()
        os.close(descriptor)


def running_writer(folder: Path) -> str | None:
    """Who is training in `folder`, in words, or None if nobody is.

    It only reads the lock file, since taking the lock even for a moment could turn a real writer away. A
    holder on another host cannot be checked, and is taken to be running.
    """
    holder = _read_holder(folder)
    if not holder:
        return None
    if holder["host"] == os.uname().nodename and not _is_running(holder):
        return None
    return _described(holder)


def _is_running(holder: _Holder) -> bool:
    import psutil

    try:
        process = psutil.Process(holder["pid"])
        if process.status() == psutil.STATUS_ZOMBIE:
            return False
        return process.create_time() <= holder["since"] + _START_TIME_TOLERANCE
    except psutil.Error:
        return False


def _acquire(folder: Path) -> int:
    """Lock the folder's lock file, making it if need be, and return its descriptor."""
    path = _lock_path(folder)
    while True:
        path.parent.mkdir(parents=True, exist_ok=True)
        descriptor = os.open(path, os.O_RDWR | os.O_CREAT, _FILE_MODE)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            os.close(descriptor)
            raise _locked_error(folder) from None
        except OSError as error:
            os.close(descriptor)
            if error.errno not in UNSUPPORTED:
                raise
            cause = f"its file system has no locks (flock: {error.strerror}), so two runs could spoil it"
            remedy = "mount it with locking, or train with --model on a local disk and copy the folder"
            raise PlsaError(f"{folder}: {cause}; {remedy}") from error
        # The last holder may have removed the file between our opening and locking it. Then we try again.
        with suppress(FileNotFoundError):
            if os.path.samestat(os.fstat(descriptor), path.stat()):
                return descriptor
        os.close(descriptor)


def _locked_error(folder: Path) -> LockedError:
    holder = _read_holder(folder)
    who = _described(holder) if holder else "a process that has just started"
    return LockedError(f"{folder}: the model is locked by {who}; wait for that run, or stop it")


def _lock_path(folder: Path) -> Path:
    return folder / PRIVATE / _LOCK_FILE


def _read_holder(folder: Path) -> _Holder | None:
    """None if there is no lock file, or if its holder has not yet written to it."""
    try:
        return json.loads(_lock_path(folder).read_bytes())
    except (OSError, ValueError):
        return None


def _described(holder: _Holder) -> str:
    since = time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(holder["since"]))
    return f"process {holder['pid']} on {holder['host']}, since {since}"
