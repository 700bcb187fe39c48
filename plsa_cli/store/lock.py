"""One writer for a model folder. The lock is the kernel's, so a dead process cannot leave it behind."""

import fcntl
import json
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from plsa_cli.errors import LockedError, PlsaError
from plsa_cli.runtime.writing import UNSUPPORTED, naming_write_errors
from plsa_cli.store.manifest import PRIVATE

LOCK = "lock"


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Hold the lock of `folder`. Missing folders are made, and are removed again if they stay empty."""
    if folder.exists() and not folder.is_dir():
        raise PlsaError(f"{folder}: this is a file, not a folder; move it, or name a folder with --model")
    path = folder / PRIVATE / LOCK
    made = [parent for parent in path.parents if not parent.exists()]
    with naming_write_errors(folder):
        descriptor = _acquire(path)
    try:
        if not os.access(folder, os.W_OK):
            raise PlsaError(f"{folder}: cannot be written; check its permissions, or use --model")
        holder = {"pid": os.getpid(), "host": os.uname().nodename, "since": time.time()}
        with naming_write_errors(path):
            os.ftruncate(descriptor, 0)
            os.write(descriptor, json.dumps(holder).encode())
        yield
    finally:
        with suppress(OSError):
            path.unlink()
            for parent in made:
                parent.rmdir()
        os.close(descriptor)


def running_writer(folder: Path) -> str | None:
    """Who is training in `folder`. This does not try the lock, which could turn a real writer away."""
    holder = _holder(folder / PRIVATE / LOCK)
    if holder and holder["host"] == os.uname().nodename:
        import psutil

        try:
            process = psutil.Process(holder["pid"])
            if process.status() == psutil.STATUS_ZOMBIE or process.create_time() > holder["since"] + 5:
                return None
        except psutil.Error:
            return None
    return _described(holder) if holder else None


def _acquire(path: Path) -> int:
    while True:
        path.parent.mkdir(parents=True, exist_ok=True)
        descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o666)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            os.close(descriptor)
            holder = _holder(path)
            who = _described(holder) if holder else "a process that has just started"
            message = f"{path.parent.parent}: the model is locked by {who}; wait for that run, or stop it"
            raise LockedError(message) from None
        except OSError as error:
            os.close(descriptor)
            if error.errno not in UNSUPPORTED:
                raise
            cause = f"its file system has no locks (flock: {error.strerror}), so two runs could spoil it"
            remedy = "mount it with locking, or train with --model on a local disk and copy the folder"
            raise PlsaError(f"{path.parent.parent}: {cause}; {remedy}") from error
        # The last holder may have removed the file between our opening and locking it.
        with suppress(FileNotFoundError):
            if os.path.samestat(os.fstat(descriptor), path.stat()):
                return descriptor
        os.close(descriptor)


def _holder(path: Path) -> dict[str, Any] | None:
    try:
        return json.loads(path.read_bytes())
    except (OSError, ValueError):
        return None


def _described(holder: dict[str, Any]) -> str:
    since = time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(holder["since"]))
    return f"process {holder['pid']} on {holder['host']}, since {since}"
