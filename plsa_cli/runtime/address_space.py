"""Running under `ulimit -v`, which counts what is reserved or mapped as well as the memory that is used."""

import errno
import os
import resource
import sys

from plsa_cli.errors import PlsaError

# The bytes that the libraries, such as numpy and polars, map and reserve beyond the memory that they use.
LIBRARIES = 500 << 20
# The bytes that each further thread reserves.
THREAD = 64 << 20
# Kept free for small allocations, since a native library that is refused one ends the process.
_HEADROOM = 64 << 20
# The number of the parameter of glibc's `mallopt` that limits how many arenas it makes.
_M_ARENA_MAX = -8


def limit() -> int | None:
    """The limit in bytes, or None if there is none."""
    soft_limit, _ = resource.getrlimit(resource.RLIMIT_AS)
    # For no limit Linux gives -1, and macOS the largest 64-bit number.
    return soft_limit if 0 < soft_limit < sys.maxsize else None


def economise() -> None:
    """Under a limit, stop the allocators from reserving tens of megabytes for each thread."""
    if not limit():
        return
    import ctypes

    # Child processes read the first variable. The jemalloc in polars reads the second, which the command's
    # `main` has set by now.
    os.environ["MALLOC_ARENA_MAX"] = "1"
    os.environ["_RJEM_MALLOC_CONF"] += ",retain:false,narenas:1"
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(_M_ARENA_MAX, 1)


def require(n_bytes: int) -> None:
    """Raise an error if `n_bytes` more would come too close to the limit."""
    allowed_bytes = limit()
    if not allowed_bytes:
        return
    import psutil

    used_bytes = psutil.Process().memory_info().vms
    if used_bytes + n_bytes + _HEADROOM > allowed_bytes:
        raise exhausted()


def is_to_blame(failure: BaseException) -> bool:
    """Whether there is a limit, and `failure` is how a refused allocation, mapping, thread or import ends."""
    if not limit():
        return False
    if isinstance(failure, OSError) and failure.errno:
        return failure.errno in (errno.ENOMEM, errno.EAGAIN)
    is_rust_panic = type(failure).__name__ == "PanicException"
    return is_rust_panic or isinstance(failure, MemoryError | ImportError | RuntimeError | OSError)


def exhausted() -> PlsaError:
    """The error which says that the limit has been reached."""
    allowed_megabytes = (limit() or 0) >> 20
    library_megabytes = LIBRARIES >> 20
    return PlsaError(
        f"out of memory: `ulimit -v` allows {allowed_megabytes:,}M of address space, "
        f"which also counts about {library_megabytes}M of libraries, and any scratch files; "
        "raise or lift that limit, and set --memory instead"
    )
