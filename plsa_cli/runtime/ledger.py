"""The files that a job reads and replaces: no file may be both, and what was private must stay so."""

import os
import stat
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from plsa_cli.errors import UsageError

T = TypeVar("T")
_current: ContextVar["Ledger | None"] = ContextVar("ledger", default=None)
# Inputs may be opened on several threads.
_narrowing = threading.Lock()


class Readers(NamedTuple):
    """Who may read some files beside their owner: everybody, one `group`, or nobody."""

    is_public: bool = True
    group: int | None = None

    @classmethod
    def of(cls, file: int | Path, found: os.stat_result | None = None) -> "Readers":
        found = found or os.stat(file)
        if found.st_mode & 0o044 == 0o044:
            return cls()
        # With an access control list, the group's bits are only a limit on the entries of that list.
        with suppress(AttributeError, OSError):
            if "system.posix_acl_access" in os.listxattr(file):
                return cls(False)
        return cls(False, found.st_gid if found.st_mode & stat.S_IRGRP else None)

    def common(self, other: "Readers") -> "Readers":
        """Those who may read both."""
        return other if self.is_public else self if other.is_public or other == self else Readers(False)

    def restrict(self, file: int | Path) -> None:
        """Take from a new file or folder every permission that these readers lack."""
        if self.is_public:
            return
        if self.group is not None:
            with suppress(OSError):
                os.chown(file, -1, self.group)
        found = os.stat(file)
        # A file system that has no permissions, such as FAT, refuses.
        with suppress(PermissionError):
            os.chmod(file, found.st_mode & (0o7770 if found.st_gid == self.group else 0o7700))


class Ledger:
    """Files are known by device and inode, so that a link or another spelling of a path changes nothing."""

    def __init__(self) -> None:
        self.readers = Readers()
        # What is being read, and since when.
        self.waiting: tuple[str, float] | None = None
        self._inputs: dict[tuple[int, int], str] = {}
        self._outputs: dict[tuple[int, int], Path] = {}

    def add_input(self, descriptor: int, name: str) -> None:
        if stat.S_ISREG((found := os.fstat(descriptor)).st_mode):
            self._inputs[key := _key(found)] = role = f"the input {name}"
            with _narrowing:
                self.readers = self.readers.common(Readers.of(descriptor, found))
            if key in self._outputs:
                raise _would_replace(self._outputs[key], role)

    def protect(self, path: str, role: str) -> None:
        """Refuse later outputs that would replace the file `path`, or a file in the folder `path`."""
        with suppress(OSError):
            self._inputs[_key(os.stat(path))] = role

    def add_output(self, path: Path) -> None:
        if not path.is_file():
            return
        self._outputs[_key(path.stat())] = path
        for place in (target := path.resolve(), *target.parents):
            if role := self._inputs.get(_key(place.stat())):
                raise _would_replace(path, role if place == target else f"a file of {role}")
            # Hidden files and models are no part of the corpus folder around them.
            if place.name.startswith(".") or (place / ".plsa").is_dir():
                break

    def waiting_for(self, name: str, call: Callable[..., T], argument: Any) -> T:
        """Make a `call` that reads or opens the input `name`, and so may stall."""
        self.waiting = name, time.monotonic()
        try:
            return call(argument)
        finally:
            self.waiting = None


def ledger() -> Ledger:
    """That of the job in progress or, outside `keeping_ledger`, one that nobody looks at."""
    return _current.get() or Ledger()


@contextmanager
def keeping_ledger() -> Iterator[Ledger]:
    """Make all that the block reads and writes one job, or part of the job around it."""
    token = _current.set(own := ledger())
    try:
        yield own
    finally:
        _current.reset(token)


def _key(found: os.stat_result) -> tuple[int, int]:
    return found.st_dev, found.st_ino


def _would_replace(path: Path, role: str) -> UsageError:
    return UsageError(f"{path}: writing it would replace {role}; name another file")
