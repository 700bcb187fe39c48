"""Using polars, BLAS and scikit-learn without slowing a command that needs none, or changing the process."""

import ctypes
import importlib
import os
import sys
import threading
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any

from plsa_cli import TYPE_CHECKING
from plsa_cli.errors import PlsaError

_OLD_CPU = "Missing required CPU features"
_lock = threading.RLock()
_n_limited, _limits = 0, ExitStack()


@contextmanager
def environment_restored() -> Iterator[None]:
    before = dict(os.environ)
    try:
        yield
    finally:
        for variable in os.environ.keys() - before.keys():
            del os.environ[variable]
        os.environ.update(before.items() - os.environ.items())


def imported(name: str) -> Any:
    """Import a library, and remove the environment variables that it sets for itself while it loads."""
    with _lock, environment_restored(), warnings.catch_warnings():
        # Polars gives this warning just before it loads code that would kill us with an illegal instruction.
        warnings.filterwarnings("error", _OLD_CPU, RuntimeWarning)
        try:
            return importlib.import_module(name)
        except RuntimeWarning as warning:
            remedy = f'`{sys.executable} -m pip install "polars[rtcompat]"`'
            raise PlsaError(f"this CPU is too old for the usual build of polars; run {remedy}") from warning


class _LazyPolars:
    def __getattr__(self, name: str) -> Any:
        setattr(self, name, value := getattr(imported("polars"), name))
        return value


if TYPE_CHECKING:
    import polars as pl
else:
    pl = _LazyPolars()
__all__ = ["environment_restored", "imported", "invert_positive_definite", "one_blas_thread", "pl"]


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Hold BLAS to one thread, so that rounding is the same on any machine, and a busy one stalls no query.

    Large products run in blocks on our own pool instead. The limit is lifted when the last user leaves.
    """
    global _n_limited
    with _lock:
        if not _n_limited:
            _limits.enter_context(_blas().limit(limits=1))
        _n_limited += 1
    try:
        yield
    finally:
        with _lock:
            _n_limited -= 1
            if not _n_limited:
                _limits.close()


def invert_positive_definite(matrix: Any) -> None:
    """Overwrite the upper triangle of a C-ordered float32 matrix with that of its inverse.

    `scipy.linalg.lapack` holds the GIL, so this calls the same routines through scipy's table for Cython.
    """
    assert matrix.dtype == "float32" and matrix.flags.c_contiguous
    size, status, api = ctypes.byref(ctypes.c_int(len(matrix))), ctypes.c_int(), ctypes.pythonapi
    name_of = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(("PyCapsule_GetName", api))
    open_capsule = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
        ("PyCapsule_GetPointer", api)
    )
    for name in ("spotrf", "spotri"):
        capsule = imported("scipy.linalg.cython_lapack").__pyx_capi__[name]
        routine = ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * 5)(open_capsule(capsule, name_of(capsule)))
        routine(b"L", size, matrix.ctypes.data, size, ctypes.byref(status))


@cache
def _blas() -> Any:
    if os.environ.get("OPENBLAS_NUM_THREADS") != "1":
        # Only a library that is loaded can be limited, and scipy has a BLAS of its own.
        imported("scipy.linalg")
    return imported("threadpoolctl").ThreadpoolController().select(user_api="blas")
