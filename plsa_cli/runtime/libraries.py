"""Using polars, BLAS and scikit-learn without slowing a command that needs none, or changing the process.

Each is imported on first use. `pl` stands for the module polars until then.
"""

import ctypes
import importlib
import os
import sys
import threading
from contextlib import AbstractContextManager
from functools import cache
from typing import Any

from plsa_cli import TYPE_CHECKING
from plsa_cli.errors import PlsaError
from plsa_cli.runtime.process_state import ForkSafeLock, SharedSetting, variables_restored, warning_filter

# What polars, scikit-learn and threadpoolctl set for themselves while they are imported.
_SET_ON_IMPORT = "_RJEM_MALLOC_CONF", "KMP_DUPLICATE_LIB_OK", "KMP_INIT_AT_FORK"
# The start of polars' warning that the CPU lacks instructions which it was built for.
_OLD_CPU = "Missing required CPU features"
# Polars answers a trivial query in a millisecond. One that takes this many seconds has no thread to run on.
_POLARS_PATIENCE = 1.5
_importing = ForkSafeLock()


class NotPositiveDefiniteError(PlsaError):
    """LAPACK could not invert a matrix."""


def imported(name: str) -> Any:
    """Import a library, and remove the environment variables that it sets for itself while it loads."""
    if name in sys.modules:
        return importlib.import_module(name)
    # Polars gives this warning just before it loads code that would kill us with an illegal instruction.
    refusing_old_cpu = warning_filter("error", message=_OLD_CPU, category=RuntimeWarning)
    with _importing, variables_restored(*_SET_ON_IMPORT), refusing_old_cpu:
        try:
            return importlib.import_module(name)
        except RuntimeWarning as warning:
            remedy = f'`{sys.executable} -m pip install "polars[rtcompat]"`'
            raise PlsaError(f"this CPU is too old for the usual build of polars; run {remedy}") from warning


class _PolarsProbe:
    """Finds out whether polars can run here. It cannot in a child that was forked after it had started."""

    def __init__(self) -> None:
        self._pid: int | None = None
        self._answered = threading.Event()

    def answers(self) -> bool:
        """Whether polars has answered a trivial query in this process, or has yet to be imported.

        Only the first call waits for the answer. If it merely came late, a later call returns True.
        """
        with _importing:
            if self._pid != os.getpid():
                self._pid = os.getpid()
                self._answered = threading.Event()
                if "polars" in sys.modules:
                    threading.Thread(target=self._ask, daemon=True).start()
                    self._answered.wait(_POLARS_PATIENCE)
                else:
                    self._answered.set()
            return self._answered.is_set()

    def _ask(self) -> None:
        polars = importlib.import_module("polars")
        polars.LazyFrame({"number": [2, 1]}).sort("number").collect()
        self._answered.set()


polars_can_run = _PolarsProbe().answers


def require_polars() -> None:
    if not polars_can_run():
        cause = "this needs polars, which hangs in a process that was forked after it had been used"
        ways = "infer, tag and recommend(history=) answer lists without it; else use it only after the fork"
        raise PlsaError(f'{cause}; {ways}, or start the workers with multiprocessing\'s "spawn"')


class _LazyPolars:
    """Stands for the module polars. It imports that when an attribute is first read, and keeps each one."""

    def __getattr__(self, name: str) -> Any:
        require_polars()
        value = getattr(imported("polars"), name)
        setattr(self, name, value)
        return value


if TYPE_CHECKING:
    import polars as pl
else:
    pl = _LazyPolars()
    # A child must find out for itself whether polars can run.
    os.register_at_fork(after_in_child=vars(pl).clear)
__all__ = ["pl"]


def _blas_limit() -> AbstractContextManager[Any]:
    return _blas().limit(limits=1)


# `with one_blas_thread():` holds BLAS to one thread, so that rounding does not depend on the number of cores,
# and a busy machine stalls no query. Large products run in blocks on our own pool instead.
one_blas_thread = SharedSetting(_blas_limit)


def one_openmp_thread() -> AbstractContextManager[Any]:
    """Keep OpenMP, which scikit-learn uses, on the calling thread. In a forked child, more would hang."""
    return _openmp().limit(limits=1)


def invert_positive_definite(matrix: Any) -> None:
    """Overwrite the upper triangle of a C-ordered float32 matrix with that of its inverse."""
    assert matrix.dtype == "float32" and matrix.flags.c_contiguous
    size = ctypes.byref(ctypes.c_int(len(matrix)))
    status = ctypes.c_int()
    # A Cholesky factor, and the inverse from that. Fortran's lower triangle, "L", is the upper in C's order.
    for name in "spotrf", "spotri":
        _lapack_routine(name)(b"L", size, matrix.ctypes.data, size, ctypes.byref(status))
        if status.value:
            raise NotPositiveDefiniteError(f"LAPACK's {name} failed with status {status.value}")


def _lapack_routine(name: str) -> Any:
    """A LAPACK routine of five arguments, which releases the GIL, as those of `scipy.linalg.lapack` do not.

    scipy exports its address for Cython, in a capsule that opens only to the capsule's own name.
    """
    name_type = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)
    pointer_type = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    name_of = name_type(("PyCapsule_GetName", ctypes.pythonapi))
    pointer_in = pointer_type(("PyCapsule_GetPointer", ctypes.pythonapi))
    capsule = imported("scipy.linalg.cython_lapack").__pyx_capi__[name]
    return ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * 5)(pointer_in(capsule, name_of(capsule)))


@cache
def _blas() -> Any:
    """A controller of the loaded BLAS libraries. One that the environment limits need not be loaded first."""
    if os.environ.get("OPENBLAS_NUM_THREADS") != "1":
        # Only a library that is loaded can be limited, and scipy has a BLAS of its own.
        imported("scipy.linalg")
    return imported("threadpoolctl").ThreadpoolController().select(user_api="blas")


@cache
def _openmp() -> Any:
    imported("sklearn")
    return imported("threadpoolctl").ThreadpoolController().select(user_api="openmp")
