"""The ledger of the files that a job, such as one command, reads and replaces.

It keeps an output from replacing an input. It also notes who may read the inputs, so that a model of private
data can be made as private, and which input is being waited for, so that a stalled one can be named.
"""

import os
import stat
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import NamedTuple, TypeVar

from plsa_cli.errors import UsageError

Argument = TypeVar("Argument")
Result = TypeVar("Result")
# A file's device and inode, which a link or another spelling of its path does not change.
_FileId = tuple[int, int]

_current: ContextVar["Ledger | None"] = ContextVar("ledger", default=None)
# Inputs may be opened on several threads.
_readers_lock = threading.Lock()


class Readers(NamedTuple):
    """Who may read some files beside their owner: everybody, one `group`, or nobody."""

    is_public: bool = True
    group: int | None = None

    @classmethod
    def of(cls, file: int | Path, status: os.stat_result | None = None) -> "Readers":
        """The readers of one file, by its descriptor or path. Pass its `status` if that is at hand."""
        status = status or os.stat(file)
        if is_readable_by_all(status):
            return cls(is_public=True)
        # With an access control list, the group's bits are only a limit on the entries of that list.
        if _has_access_control_list(file) or not status.st_mode & stat.S_IRGRP:
            return cls(is_public=False)
        return cls(is_public=False, group=status.st_gid)

    def common(self, other: "Readers") -> "Readers":
        """Those who are among both these readers and the `other` ones."""
        if self.is_public:
            return other
        if other.is_public or other == self:
            return self
        return Readers(is_public=False)

    def restrict(self, file: int | Path) -> None:
        """Close a new file or folder to all but its owner and these readers.

        It is given their group if it can be. If not, or if they have none, its own group loses access too.
        """
        if self.is_public:
            return
        if self.group is not None:
            with suppress(OSError):
                os.chown(file, -1, self.group)
        status = os.stat(file)
        mode = stat.S_IMODE(status.st_mode) & ~stat.S_IRWXO
        if status.st_gid != self.group:
            mode &= ~stat.S_IRWXG
        # A file system that has no permissions, such as FAT, refuses.
        with suppress(PermissionError):
            os.chmod(file, mode)


class Wait(NamedTuple):
    """The input that is being opened or read, and since when, by `time.monotonic`."""

    name: str
    since: float


class Ledger:
    """One job's inputs and outputs. A file that is both raises a UsageError, whichever is added first."""

    def __init__(self) -> None:
        # Those who may read all the inputs so far.
        self.readers = Readers()
        self.waiting: Wait | None = None
        # What a message calls each file or folder that must not be replaced, such as "the input a.csv".
        self._protected: dict[_FileId, str] = {}
        self._outputs: dict[_FileId, Path] = {}

    def add_input(self, descriptor: int, name: str) -> None:
        """Note that an open file is read. Pipes and devices are ignored."""
        status = os.fstat(descriptor)
        if not stat.S_ISREG(status.st_mode):
            return
        file_id = _file_id(status)
        role = f"the input {name}"
        self._protected[file_id] = role
        with _readers_lock:
            self.readers = self.readers.common(Readers.of(descriptor, status))
        if file_id in self._outputs:
            raise _would_replace(self._outputs[file_id], role)

    def protect(self, path: str, role: str) -> None:
        """Refuse later outputs that would replace the file `path`, or a file in the folder `path`.

        `role` is what the error calls it.
        """
        with suppress(OSError):
            self._protected[_file_id(os.stat(path))] = role

    def add_output(self, path: Path) -> None:
        """Note that `path` will be written, and refuse if that would replace a protected file."""
        if not path.is_file():
            return
        self._outputs[_file_id(path.stat())] = path
        target = path.resolve()
        for file_or_folder in (target, *target.parents):
            if role := self._protected.get(_file_id(file_or_folder.stat())):
                raise _would_replace(path, role if file_or_folder == target else f"a file of {role}")
            # A hidden file, or a model's folder (which has a .plsa), is no part of an input folder around it.
            is_hidden = file_or_folder.name.startswith(".")
            if is_hidden or (file_or_folder / ".plsa").is_dir():
                break

    def waiting_for(self, name: str, call: Callable[[Argument], Result], argument: Argument) -> Result:
        """Return `call(argument)`, which reads or opens the input `name`. Meanwhile `waiting` is set."""
        self.waiting = Wait(name, time.monotonic())
        try:
            return call(argument)
        finally:
            self.waiting = None


def ledger() -> Ledger:
    """The ledger of the job in progress. Outside `keeping_ledger` it is a new one, which nobody looks at."""
    return _current.get() or Ledger()


@contextmanager
def keeping_ledger() -> Iterator[Ledger]:
    """Make all that the block reads and writes one job, or part of the job around it."""
    job_ledger = ledger()
    token = _current.set(job_ledger)
    try:
        yield job_ledger
    finally:
        _current.reset(token)


def is_readable_by_all(status: os.stat_result) -> bool:
    """Whether both the file's group and all others may read it."""
    return bool(status.st_mode & stat.S_IRGRP and status.st_mode & stat.S_IROTH)


def _has_access_control_list(file: int | Path) -> bool:
    try:
        return "system.posix_acl_access" in os.listxattr(file)
    except (AttributeError, OSError):
        # Only Linux has `listxattr`, and not on every file system.
        return False


def _file_id(status: os.stat_result) -> _FileId:
    return status.st_dev, status.st_ino


def _would_replace(path: Path, role: str) -> UsageError:
    return UsageError(f"{path}: writing it would replace {role}; name another file")
