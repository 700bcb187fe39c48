"""Large arrays within a memory budget: in memory while they fit, and otherwise in mapped scratch files.

A budget is in bytes, and includes OVERHEAD, which the interpreter and the libraries take. A `Workspace` also
carries a job's threads and its progress bar, so that one argument gives a function all that it works with.
"""

import ctypes
import errno
import math
import mmap
import os
import shutil
import tempfile
import time
import weakref
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, TypeVar

import numpy as np
from numpy.typing import DTypeLike

from plsa_cli.errors import PlsaError, counted, logger
from plsa_cli.runtime import address_space
from plsa_cli.runtime.arrays import Array, blocks
from plsa_cli.runtime.machine import OVERHEAD, size_text, usable_cores, usable_memory
from plsa_cli.runtime.threads import Threads

T = TypeVar("T")

# An array goes to disk if the arrays in memory would otherwise pass this share of the budget less OVERHEAD.
_BULK_SHARE = 0.3
# The same for a hot array: one that is read at random, and so would be slow on disk.
_HOT_SHARE = 0.8
# An array of up to this many bytes never goes to disk.
_SMALL = 1 << 20
# One of up to this many is not even counted against the budget.
_NEGLIGIBLE = 1 << 14
# Under a budget below this, the memory that glibc keeps of freed arrays is too much to ignore.
_TIGHT_BUDGET = 1 << 30
_CACHE_LINE = 64

# The pace of a job is judged once it has run for this long.
_FIRST_SECONDS = 5
# The log tells of a job that will take longer than this.
_LONG_SECONDS = 300


def _without_bar(steps: Iterable[T], *_description_and_total: object) -> Iterable[T]:
    return steps


class Workspace:
    """The memory budget, scratch folder, threads and progress bar that a job works with.

    Scratch files have no name, so the system removes them however the process ends.
    `progress(steps, description, total)` wraps an iterable as tqdm does. Only the command shows a bar.
    """

    def __init__(
        self,
        memory: float | None = None,
        scratch: str | Path | None = None,
        threads: int | None = None,
        progress: Callable[..., Iterable[Any]] = _without_bar,
    ) -> None:
        self.memory = int(memory or usable_memory())
        self.scratch = Path(scratch or tempfile.gettempdir())
        self.threads = Threads(threads or usable_cores(), self.memory)
        self.progress = progress
        # Whether anything has gone to a scratch file.
        self.spilled = False
        # Set this where a supervisor, such as Dask's, counts mapped pages as memory in use. See `release`.
        self.releases_pages = False
        # Each way in which the model was made smaller for lack of memory, and the budget that avoids it.
        self.shortfalls: dict[str, int] = {}
        self._mappings = weakref.WeakSet[mmap.mmap]()
        self._held_bytes = 0

        address_limit = address_space.limit()
        if address_limit and address_limit < address_space.LIBRARIES + OVERHEAD:
            raise address_space.exhausted()
        # This refuses a budget below OVERHEAD.
        self.require(0, "the program and its libraries", "close other programs")

    # Arrays

    def zeros(self, shape: int | tuple[int, ...], dtype: DTypeLike, *, hot: bool = False) -> Array:
        """A zeroed array, aligned to a cache line, and mapped from a scratch file if the budget is spent.

        A `hot` array is read at random, so it may use more of the budget before it goes to disk.
        """
        n_elements = math.prod(np.atleast_1d(shape).tolist())
        n_bytes = n_elements * np.dtype(dtype).itemsize
        if n_bytes > _SMALL:
            self._trim_heap_for(n_bytes)
            # `ulimit -v` counts an array even if it is on disk.
            address_space.require(n_bytes)
            if not self.has_room(n_bytes, hot=hot):
                return self._zeros_on_disk(n_bytes, dtype).reshape(shape)
        return self._zeros_in_memory(n_bytes, dtype).reshape(shape)

    def copy(self, source: Array, *, hot: bool = False) -> Array:
        """A copy of `source`, in an array that `zeros` makes."""
        target = self.zeros(source.shape, source.dtype, hot=hot)
        row_size = math.prod(source.shape[1:])
        for rows in blocks(len(source), row_size):
            target[rows] = source[rows]
        return target

    def _zeros_in_memory(self, n_bytes: int, dtype: DTypeLike) -> Array:
        unaligned = np.zeros(n_bytes + _CACHE_LINE, np.uint8)
        if n_bytes > _NEGLIGIBLE:
            self.hold(n_bytes)
            weakref.finalize(unaligned, self.hold, -n_bytes)
        first = -unaligned.ctypes.data % _CACHE_LINE
        return unaligned[first : first + n_bytes].view(dtype)

    def _zeros_on_disk(self, n_bytes: int, dtype: DTypeLike) -> Array:
        require_disk(self.scratch, n_bytes, "the scratch files")
        with self.scratch_errors(), self.scratch_file() as file:
            # Claim the disk now: a mapped page that finds the disk full kills the process.
            if hasattr(os, "posix_fallocate"):
                os.posix_fallocate(file.fileno(), 0, n_bytes)
            else:
                file.truncate(n_bytes)
            return self.mapped(file, dtype)

    def _trim_heap_for(self, n_bytes: int) -> None:
        """Before a large array is made under a tight budget, have glibc give back the memory it has kept."""
        is_large = n_bytes > 4 * _SMALL
        if not (is_large and self.memory < _TIGHT_BUDGET):
            return
        if malloc_trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
            malloc_trim(0)

    # The budget

    def hold(self, n_bytes: int) -> None:
        """Count memory as taken or, if `n_bytes` is negative, as given back."""
        self._held_bytes += n_bytes

    def has_room(self, n_bytes: int, *, hot: bool = False) -> bool:
        """Whether `n_bytes` more fit in the budget, beside what is held now."""
        share = _HOT_SHARE if hot else _BULK_SHARE
        return self._held_bytes + n_bytes <= (self.memory - OVERHEAD) * share

    def require(self, n_bytes: int, what: str, remedy: str) -> None:
        """Refuse a job whose `n_bytes` must be in memory and cannot be, even if nothing else were held.

        In the error, `what` names them, in the plural, and `remedy` says how to need fewer.
        """
        needed = budget_for(n_bytes)
        if needed > self.memory:
            problem = f"{what} need {size_text(needed)} of memory, and {size_text(self.memory)} may be used"
            raise PlsaError(f"{problem}; {remedy}, or allow more with --memory")

    def allows(self, n_bytes: int, otherwise: str) -> bool:
        """Whether `n_bytes`, for an optional part of a model, would fit if nothing else were held.

        `otherwise` says what the model loses if they do not. It is then noted in `shortfalls`.
        """
        needed = budget_for(n_bytes)
        if needed <= self.memory:
            return True
        self.shortfalls[otherwise] = max(needed, self.shortfalls.get(otherwise, 0))
        return False

    def warn_of_shortfalls(self) -> int | None:
        """Say what a lack of memory has cost since the last call, and return the budget that avoids it."""
        if not self.shortfalls:
            return None
        losses = ", and ".join(self.shortfalls)
        needed = max(self.shortfalls.values())
        self.shortfalls = {}
        problem = f"with {size_text(self.memory)} of memory the model is smaller: {losses}"
        logger.warning(f"{problem}; the full one needs --memory {size_text(needed)}")
        return needed

    # Scratch files

    def scratch_file(self) -> IO[bytes]:
        self.spilled = True
        return tempfile.TemporaryFile(dir=self.scratch)

    @contextmanager
    def scratch_errors(self) -> Iterator[None]:
        """Turn a failure to write a scratch file into a PlsaError that names the folder."""
        try:
            yield
        except OSError as error:
            if error.errno == errno.ENOMEM:
                raise
            problem = f"{self.scratch}: cannot write scratch files ({error.strerror})"
            raise PlsaError(f"{problem}; free some space, or name another folder with --scratch") from error

    def mapped(self, file: IO[bytes], dtype: DTypeLike) -> Array:
        """The whole of a scratch file as a writable vector, which stays valid after the file is closed."""
        mapping = mmap.mmap(file.fileno(), 0)
        if self.releases_pages:
            self._mappings.add(mapping)
        return np.frombuffer(mapping, dtype)

    def release(self) -> None:
        """If `releases_pages`, take the mapped files out of the resident size. They stay cached."""
        for mapping in list(self._mappings):
            mapping.madvise(mmap.MADV_DONTNEED)

    def releasing(self, parts: Iterable[T]) -> Iterator[T]:
        """Yield `parts`, and call `release` after the work on each."""
        for part in parts:
            yield part
            self.release()

    # Progress

    def watched(self, steps: Iterable[T], total: int, what: str, advice: str = "") -> Iterator[T]:
        """Yield the `total` steps of the job `what` through `progress`.

        If they will take long, the log says how long, with any `advice`, and then reports each tenth.
        """
        start_time = time.monotonic()
        is_long = False
        tenths_reported = 0
        for n_done, step in enumerate(self.progress(steps, what, total), 1):
            elapsed = time.monotonic() - start_time
            expected_seconds = elapsed * total / n_done
            if not is_long and elapsed > _FIRST_SECONDS and expected_seconds > _LONG_SECONDS:
                is_long = True
                _warn_of_duration(what, expected_seconds, advice)
            if is_long:
                tenths = 10 * n_done // total
                if tenths_reported < tenths < 10:
                    logger.info(f"{what}: {10 * tenths}% done")
                    tenths_reported = tenths
            yield step


class ArrayBuilder:
    """Builds a vector whose length is not known in advance. It moves to disk if it outgrows the budget."""

    def __init__(self, workspace: Workspace, dtype: DTypeLike) -> None:
        self._workspace = workspace
        self._dtype = np.dtype(dtype)
        # The system grows a large bytearray without copying it.
        self._in_memory = bytearray()
        self._file: IO[bytes] | None = None
        self._length = 0

    def __len__(self) -> int:
        return self._length

    def append(self, values: Array) -> None:
        data = np.ascontiguousarray(values, self._dtype).data
        self._length += len(values)
        is_small = self._length * self._dtype.itemsize <= _SMALL
        if not is_small:
            address_space.require(data.nbytes)
        if self._file is None and (is_small or self._workspace.has_room(data.nbytes)):
            self._workspace.hold(data.nbytes)
            self._in_memory += data
        else:
            self._append_to_file(data)

    def finish(self) -> Array:
        """Return all that was appended, as one writable array. Nothing may be appended afterwards."""
        if self._file is not None:
            with self._file as file:
                return self._workspace.mapped(file, self._dtype)
        vector = np.frombuffer(self._in_memory, self._dtype)
        # The vector now owns the bytes, and the budget gets them back when it is freed.
        self._in_memory = bytearray()
        weakref.finalize(vector, self._workspace.hold, -vector.nbytes)
        return vector

    def _append_to_file(self, data: memoryview) -> None:
        """Move whatever is still in memory to the scratch file, and write `data` after it."""
        with self._workspace.scratch_errors():
            if self._file is None:
                self._file = self._workspace.scratch_file()
            self._file.writelines([self._in_memory, data])
            self._file.flush()
        self._workspace.hold(-len(self._in_memory))
        self._in_memory.clear()


def budget_for(n_bytes: int) -> int:
    """The least budget under which a hot array of `n_bytes` stays in memory."""
    return OVERHEAD + math.ceil(n_bytes / _HOT_SHARE)


def require_disk(folder: Path, n_bytes: int, what: str) -> None:
    """Raise an error unless `folder` has room for `n_bytes`. `what` names them, in the plural."""
    free_bytes = shutil.disk_usage(folder).free
    if n_bytes > free_bytes:
        problem = f"{what} need {size_text(n_bytes)} of disk, and {size_text(free_bytes)} is free"
        raise PlsaError(f"{folder}: {problem}; free some space, or choose another folder")


def _warn_of_duration(what: str, seconds: float, advice: str) -> None:
    minutes = counted(math.ceil(seconds / 60), "minute")
    forecast = f"{what} will take about {minutes}"
    logger.warning(f"{forecast}; {advice}" if advice else forecast)
