"""Changing a setting of the whole process for a while, without undoing what its other threads do.

The process may be that of a host: a program that uses plsa as a library.
"""

import os
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from typing import Any, Literal


class ForkSafeLock:
    """A reentrant lock that is free in a forked child, which lacks the thread that may have held it."""

    def __init__(self) -> None:
        self._renew()
        os.register_at_fork(after_in_child=self._renew)

    def __enter__(self) -> None:
        self._lock.acquire()

    def __exit__(self, *_failure: object) -> None:
        self._lock.release()

    def _renew(self) -> None:
        self._lock = threading.RLock()


class SharedSetting:
    """A context manager that threads share, entered as `with shared():`.

    The context that `setting` makes is entered when the first thread enters, and left when the last leaves.
    """

    def __init__(self, setting: Callable[[], AbstractContextManager[Any]]) -> None:
        self._setting = setting
        self._lock = ForkSafeLock()
        self._n_users = 0
        self._held = ExitStack()

    @contextmanager
    def __call__(self) -> Iterator[None]:
        with self._lock:
            if not self._n_users:
                self._held.enter_context(self._setting())
            self._n_users += 1
        try:
            yield
        finally:
            with self._lock:
                self._n_users -= 1
                if not self._n_users:
                    self._held.close()


@contextmanager
def variables_restored(*names: str) -> Iterator[None]:
    """Give the environment variables `names` their old values after the block. All others are left alone."""
    before = {name: os.environ.get(name) for name in names}
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value


@contextmanager
def warning_filter(action: Literal["error", "ignore"], **matching: Any) -> Iterator[None]:
    """`warnings.filterwarnings` for a block. `catch_warnings` would also drop other threads' new filters."""
    filters: Any = warnings.filters
    before = list(filters)
    warnings.filterwarnings(action, **matching)
    added = filters[0]
    try:
        yield
    finally:
        # A filter that was there already is the host's, or another thread's.
        if added in filters and added not in before:
            filters.remove(added)
