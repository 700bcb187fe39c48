"""How kernels are declared, and every compiler option.

A kernel takes scalars and pointers to contiguous arrays. It does not allocate, raise or check bounds.
"""

import inspect
from collections.abc import Callable
from typing import Annotated, Any, TypeVar

import numba
from numba import types

Function = TypeVar("Function", bound=Callable[..., Any])

U8 = Annotated[Any, types.CPointer(types.uint8)]
I32 = Annotated[Any, types.CPointer(types.int32)]
I64 = Annotated[Any, types.CPointer(types.int64)]
F32 = Annotated[Any, types.CPointer(types.float32)]
F64 = Annotated[Any, types.CPointer(types.float64)]
Single = Annotated[Any, types.float32]

KERNELS: dict[str, tuple[Any, Any]] = {}
_OPTIONS = {"error_model": "numpy", "fastmath": {"contract"}, "forceinline": True, "_nrt": False}
_PLAIN = {int: types.int64, float: types.float64, None: types.none}


def kernel(function: Function) -> Function:
    """An entry point that `loader.kernels()` offers. Its annotations are its C signature."""
    declared = inspect.signature(function)
    arguments = [_numba_type(parameter.annotation) for parameter in declared.parameters.values()]
    signature = _numba_type(declared.return_annotation)(*arguments)
    KERNELS[function.__name__] = numba.cfunc(signature, **_OPTIONS)(function), signature
    return function


def inline(function: Function) -> Function:
    """A piece of a kernel, compiled into each of its callers."""
    return numba.njit(no_cpython_wrapper=True, no_cfunc_wrapper=True, **_OPTIONS)(function)


def _numba_type(annotation: Any) -> Any:
    return _PLAIN[annotation] if annotation in _PLAIN else annotation.__metadata__[0]
