"""How kernels are declared.

A kernel takes scalars and pointers to contiguous arrays. It does not allocate, raise or check bounds.
Numba only translates it to LLVM IR; `compiler` inlines and optimises it.

A kernel that is part of a `loader.Pass` works on one block of rows. It may have any of the parameters
`thread`, `block`, `first_row` and `end_row`, which the pass supplies and the caller leaves out.
"""

from collections.abc import Callable, Sequence
from typing import Annotated, Any, NamedTuple, TypeVar

import numba
from numba import types

Function = TypeVar("Function", bound=Callable[..., Any])

U8 = Annotated[Any, types.CPointer(types.uint8)]
I32 = Annotated[Any, types.CPointer(types.int32)]
I64 = Annotated[Any, types.CPointer(types.int64)]
F32 = Annotated[Any, types.CPointer(types.float32)]
F64 = Annotated[Any, types.CPointer(types.float64)]
Single = Annotated[Any, types.float32]


class Declaration(NamedTuple):
    cfunc: Any
    result: str
    # The type of each parameter by its name, such as {"indptr": "int64*"}.
    parameters: dict[str, str]
    # Each entry point's name, and the parameters that it fixes.
    entries: dict[str, dict[str, int]]


KERNELS: list[Declaration] = []
_OPTIONS = {"error_model": "numpy", "fastmath": {"contract"}, "_nrt": False}
_PLAIN = {int: types.int64, float: types.float64, None: types.none}


def kernel(function: Function) -> Function:
    """An entry point that `loader.kernels()` offers. Its annotations are its C signature."""
    return _declare(function, {function.__name__: {}})


def kernel_for_each(parameter: str, values: Sequence[int]) -> Callable[[Function], Function]:
    """A kernel that is compiled once for each value of `parameter`, as `NAME_VALUE`. Callers leave it out."""
    return lambda function: _declare(function, {f"{function.__name__}_{n}": {parameter: n} for n in values})


def inline(function: Function) -> Function:
    """A helper for kernels, compiled into each of its callers."""
    return numba.njit(no_cpython_wrapper=True, no_cfunc_wrapper=True, **_OPTIONS)(function)


def _declare(function: Function, entries: dict[str, dict[str, int]]) -> Function:
    hints = function.__annotations__
    types_by_name = {name: _PLAIN.get(hint) or hint.__metadata__[0] for name, hint in hints.items()}
    result = types_by_name.pop("return")
    cfunc = numba.cfunc(result(*types_by_name.values()), **_OPTIONS)(function)
    parameters = {name: str(numba_type) for name, numba_type in types_by_name.items()}
    KERNELS.append(Declaration(cfunc, str(result), parameters, entries))
    return function
