"""Large arrays within a memory budget: in memory while they fit, else in mapped scratch files."""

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
from plsa_cli.runtime.machine import OVERHEAD, Threads, size_text, usable_cores, usable_memory

# The shares of the rest of the budget beyond which an ordinary array, and a hot one, go to disk.
_BULK_SHARE, _HOT_SHARE = 0.3, 0.8
# A small array never goes to disk, and a negligible one is not even counted.
_SMALL, _NEGLIGIBLE = 1 << 20, 1 << 14
_CACHE_LINE = 64
_TIGHT = 1 << 30
# The pace of a job is judged after its first seconds, and reported if it will take long.
_FIRST_SECONDS, _LONG_SECONDS = 5, 300
T = TypeVar("T")


class Workspace:
    """The memory budget, scratch folder and threads that a job works with.

    Scratch files have no name, so the system removes them however the process ends.
    """

    def __init__(
        self,
        memory: float | None = None,
        scratch: str | Path | None = None,
        threads: int | None = None,
        progress: Callable[..., Iterable[Any]] = lambda steps, *_: steps,
    ):
        self.memory = int(memory or usable_memory())
        self.scratch = Path(scratch or tempfile.gettempdir())
        self.threads = Threads(threads or usable_cores(), self.memory)
        self.spilled = False
        # Set where a supervisor counts mapped pages as memory in use. See `release`.
        self.releases_pages = False
        self._mappings = weakref.WeakSet[mmap.mmap]()
        # Wraps an iterable as tqdm does: `progress(steps, description, total)`. The command shows a bar.
        self.progress = progress
        self._held = 0
        # What was made smaller for lack of memory, and the budget that each would have needed.
        self.shortfalls: dict[str, int] = {}
        if (most := address_space.limit()) and most < address_space.LIBRARIES + OVERHEAD:
            raise address_space.exhausted()
        self.require(0, "the program and its libraries", "close other programs")

    def watched(self, steps: Iterable[T], total: int, what: str, advice: str = "") -> Iterator[T]:
        """As `progress`. If the steps will take long, the log says how long, and then how far they are."""
        began, tenths = time.monotonic(), None
        for done, step in enumerate(self.progress(steps, what, total), 1):
            elapsed = time.monotonic() - began
            if tenths is None and elapsed > _FIRST_SECONDS and elapsed * total / done > _LONG_SECONDS:
                minutes = counted(math.ceil(elapsed * total / done / 60), "minute")
                logger.warning("; ".join(filter(None, [f"{what} will take about {minutes}", advice])))
                tenths = 0
            if tenths is not None and tenths < (tenths := 10 * done // total) < 10:
                logger.info(f"{what}: {tenths}0% done")
            yield step

    def zeros(self, shape: int | tuple[int, ...], dtype: DTypeLike, *, hot: bool = False) -> Array:
        """A zeroed array, aligned to a cache line, and mapped from a scratch file if the budget is spent.

        A `hot` array is read at random, so it may use more of the budget before it goes to disk.
        """
        n_bytes = math.prod(np.atleast_1d(shape).tolist()) * np.dtype(dtype).itemsize
        if n_bytes > _SMALL:
            self._make_room(n_bytes)
        if n_bytes > _SMALL and not self.has_room(n_bytes, hot=hot):
            require_disk(self.scratch, n_bytes, "the scratch files")
            with self.scratch_errors(), self.scratch_file() as file:
                # Claim the disk now: a mapped page that finds the disk full kills the process.
                if hasattr(os, "posix_fallocate"):
                    os.posix_fallocate(file.fileno(), 0, n_bytes)
                else:
                    file.truncate(n_bytes)
                return self.mapped(file, dtype).reshape(shape)
        raw = np.zeros(n_bytes + _CACHE_LINE, np.uint8)
        if n_bytes > _NEGLIGIBLE:
            self.hold(n_bytes)
            weakref.finalize(raw, self.hold, -n_bytes)
        first = -raw.ctypes.data % _CACHE_LINE
        return raw[first : first + n_bytes].view(dtype).reshape(shape)

    def copy(self, source: Array, *, hot: bool = False) -> Array:
        target = self.zeros(source.shape, source.dtype, hot=hot)
        for rows in blocks(len(source), math.prod(source.shape[1:])):
            target[rows] = source[rows]
        return target

    def has_room(self, n_bytes: int, *, hot: bool = False) -> bool:
        """Whether `n_bytes` more fit in the budget, beside what is held now."""
        return self._held + n_bytes <= (self.memory - OVERHEAD) * (_HOT_SHARE if hot else _BULK_SHARE)

    def allows(self, n_bytes: int, otherwise: str) -> bool:
        """Whether `n_bytes` would fit if nothing else were held. If not, `otherwise` becomes a shortfall."""
        if (need := budget_for(n_bytes)) > self.memory:
            self.shortfalls[otherwise] = max(need, self.shortfalls.get(otherwise, 0))
        return need <= self.memory

    def warn_of_shortfalls(self) -> int | None:
        """Say what a lack of memory has cost since the last call, and return the budget that avoids it."""
        shortfalls, self.shortfalls = self.shortfalls, {}
        if need := max(shortfalls.values(), default=None):
            cause = (
                f"with {size_text(self.memory)} of memory the model is smaller: {', and '.join(shortfalls)}"
            )
            logger.warning(f"{cause}; the full one needs --memory {size_text(need)}")
        return need

    def require(self, n_bytes: int, what: str, remedy: str) -> None:
        """Refuse a job whose `n_bytes` must be in memory and cannot be."""
        if (need := budget_for(n_bytes)) > self.memory:
            problem = f"{what} need {size_text(need)} of memory, and {size_text(self.memory)} may be used"
            raise PlsaError(f"{problem}; {remedy}, or allow more with --memory")

    def mapped(self, file: IO[bytes], dtype: DTypeLike) -> Array:
        mapping = mmap.mmap(file.fileno(), 0)
        if self.releases_pages:
            self._mappings.add(mapping)
        return np.frombuffer(mapping, dtype)

    def release(self) -> None:
        """With `releases_pages`, take the scratch files out of the resident size. They stay cached."""
        for mapping in list(self._mappings):
            mapping.madvise(mmap.MADV_DONTNEED)

    def releasing(self, parts: Iterable[T]) -> Iterator[T]:
        """Yield `parts`, and `release` after the work on each."""
        for part in parts:
            yield part
            self.release()

    def scratch_file(self) -> IO[bytes]:
        self.spilled = True
        return tempfile.TemporaryFile(dir=self.scratch)

    @contextmanager
    def scratch_errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            if error.errno == errno.ENOMEM:
                raise
            problem = f"{self.scratch}: cannot write scratch files ({error.strerror})"
            raise PlsaError(f"{problem}; free some space, or name another folder with --scratch") from error

    def _make_room(self, n_bytes: int) -> None:
        """Under a tight budget, first return to the system what glibc has kept of arrays that were freed."""
        if (
            self.memory < _TIGHT
            and n_bytes > 4 * _SMALL
            and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None))
        ):
            trim(0)
        address_space.require(n_bytes)

    def hold(self, n_bytes: int) -> None:
        """Count memory as taken or, if negative, as given back."""
        self._held += n_bytes


class ArrayBuilder:
    """Builds a vector whose length is not known in advance, in memory or in a scratch file."""

    def __init__(self, workspace: Workspace, dtype: DTypeLike) -> None:
        self._workspace = workspace
        self._dtype = np.dtype(dtype)
        # The system grows a large bytearray without copying it.
        self._bytes = bytearray()
        self._file: IO[bytes] | None = None
        self._length = 0

    def __len__(self) -> int:
        return self._length

    def append(self, values: Array) -> None:
        data = np.ascontiguousarray(values, self._dtype).data
        self._length += len(values)
        if not (is_small := self._length * self._dtype.itemsize <= _SMALL):
            address_space.require(data.nbytes)
        if self._file is None and (is_small or self._workspace.has_room(data.nbytes)):
            self._workspace.hold(data.nbytes)
            self._bytes += data
            return
        with self._workspace.scratch_errors():
            self._file = self._file or self._workspace.scratch_file()
            self._file.writelines([self._bytes, data])
            self._file.flush()
        self._workspace.hold(-len(self._bytes))
        self._bytes.clear()

    def finish(self) -> Array:
        """Return all that was appended, as one writable array. Nothing may be appended afterwards."""
        if self._file is not None:
            with self._file as file:
                return self._workspace.mapped(file, self._dtype)
        whole, self._bytes = np.frombuffer(self._bytes, self._dtype), bytearray()
        weakref.finalize(whole, self._workspace.hold, -whole.nbytes)
        return whole


def budget_for(n_bytes: int) -> int:
    """The least budget in which `n_bytes` can be in memory."""
    return OVERHEAD + math.ceil(n_bytes / _HOT_SHARE)


def require_disk(folder: Path, n_bytes: int, what: str) -> None:
    free = shutil.disk_usage(folder).free
    if n_bytes > free:
        problem = f"{what} need {size_text(n_bytes)} of disk, and {size_text(free)} is free"
        raise PlsaError(f"{folder}: {problem}; free some space, or choose another folder")
