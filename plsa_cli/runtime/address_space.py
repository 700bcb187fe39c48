"""Living under `ulimit -v`, which counts what is reserved or mapped as well as the memory that is used."""

import errno
import os
import resource
import sys

from plsa_cli.errors import PlsaError

# What the libraries map and reserve beyond the memory that they use, and what each further thread does.
LIBRARIES, THREAD = 500 << 20, 64 << 20
# Kept free for small allocations, since a native library that is refused one ends the process.
_HEADROOM = 64 << 20
_M_ARENA_MAX = -8


def limit() -> int | None:
    """In bytes, or None if there is none. Linux then gives -1, and macOS the largest 64-bit number."""
    n_bytes = resource.getrlimit(resource.RLIMIT_AS)[0]
    return n_bytes if 0 < n_bytes < sys.maxsize else None


def economise() -> None:
    """Under a limit, stop the allocators from reserving tens of megabytes for each thread."""
    if limit():
        import ctypes

        os.environ["MALLOC_ARENA_MAX"] = "1"
        os.environ["_RJEM_MALLOC_CONF"] += ",retain:false,narenas:1"
        if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
            mallopt(_M_ARENA_MAX, 1)


def require(n_bytes: int) -> None:
    """Raise an error if `n_bytes` more would come too close to the limit."""
    if most := limit():
        import psutil

        if psutil.Process().memory_info().vms + n_bytes + _HEADROOM > most:
            raise exhausted()


def is_to_blame(failure: BaseException) -> bool:
    """Whether the limit explains `failure`: of an allocation, a mapping, a new thread or an import."""
    if isinstance(failure, OSError) and failure.errno:
        return bool(limit()) and failure.errno in (errno.ENOMEM, errno.EAGAIN)
    is_refusal = isinstance(failure, MemoryError | ImportError | RuntimeError | OSError)
    return bool(limit()) and (is_refusal or type(failure).__name__ == "PanicException")


def exhausted() -> PlsaError:
    cause = f"out of memory: `ulimit -v` allows {(limit() or 0) >> 20:,}M of address space"
    counted = f"which also counts about {LIBRARIES >> 20}M of libraries, and any scratch files"
    return PlsaError(f"{cause}, {counted}; raise or lift that limit, and set --memory instead")
