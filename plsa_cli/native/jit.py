"""How kernels are declared.

A kernel takes scalars and pointers to contiguous arrays. It does not allocate, raise or check bounds.
Numba only translates it to LLVM IR; `compiler` inlines and optimises it.

A `loader.Pass` is a sweep over rows, whose blocks the threads share. A kernel that is part of one works on
one block, the rows first_row up to end_row. It may have any of the parameters `thread`, `block`, `first_row`
and `end_row`, which the pass supplies and the caller leaves out. The first two are numbers from 0.
"""

from collections.abc import Callable, Sequence
from typing import Annotated, Any, NamedTuple, TypeVar

import numba
from numba import types
from numba.core.ccallback import CFunc

Function = TypeVar("Function", bound=Callable[..., Any])

# A kernel's parameters are annotated with these pointers, or with `int`, `float` or `Single`.
U8 = Annotated[Any, types.CPointer(types.uint8)]
I32 = Annotated[Any, types.CPointer(types.int32)]
I64 = Annotated[Any, types.CPointer(types.int64)]
F32 = Annotated[Any, types.CPointer(types.float32)]
F64 = Annotated[Any, types.CPointer(types.float64)]
# One float32.
Single = Annotated[Any, types.float32]
# One int32. Only an `@inline` helper may take it, since a kernel's integers are passed as int64.
Int32 = Annotated[Any, types.int32]

_PYTHON_TYPES = {int: types.int64, float: types.float64, None: types.none}
_NUMBA_OPTIONS = {
    # A division by zero gives inf or NaN, and does not raise.
    "error_model": "numpy",
    # A product and a sum may be fused. Nothing is reordered, and NaN keeps its meaning.
    "fastmath": {"contract"},
    # Without numba's runtime, which the process that loads the kernels does not have.
    "_nrt": False,
}


class Declaration(NamedTuple):
    """A kernel as numba has translated it. Types have numba's names, such as "int64" or "float32*"."""

    cfunc: CFunc
    result_type: str
    # By the parameters' names, in their order.
    parameter_types: dict[str, str]
    # The name of each function that is compiled from it, and the parameters that are constants there.
    entry_points: dict[str, dict[str, int]]


# Every kernel in the modules that have been imported.
KERNELS: list[Declaration] = []


def kernel(function: Function) -> Function:
    """Declare a kernel, which `loader.kernel` finds by its name. Its annotations are its C signature."""
    _declare(function, entry_points={function.__name__: {}})
    return function


def kernel_for_each(parameter: str, values: Sequence[int]) -> Callable[[Function], Function]:
    """Declare a kernel that is compiled once for each value of `parameter`, under the name `NAME_VALUE`.

    Callers leave that parameter out.
    """

    def declare(function: Function) -> Function:
        entry_points = {f"{function.__name__}_{value}": {parameter: value} for value in values}
        _declare(function, entry_points)
        return function

    return declare


def inline(function: Function) -> Function:
    """Declare a helper for kernels, which is compiled into each of its callers. Numba infers its types."""
    return numba.njit(no_cpython_wrapper=True, no_cfunc_wrapper=True, **_NUMBA_OPTIONS)(function)


def _declare(function: Callable[..., Any], entry_points: dict[str, dict[str, int]]) -> None:
    """Have numba translate `function`, and add it to KERNELS."""
    parameter_types = {name: _numba_type(hint) for name, hint in function.__annotations__.items()}
    result_type = parameter_types.pop("return")
    signature = result_type(*parameter_types.values())
    declaration = Declaration(
        cfunc=numba.cfunc(signature, **_NUMBA_OPTIONS)(function),
        result_type=str(result_type),
        parameter_types={name: str(numba_type) for name, numba_type in parameter_types.items()},
        entry_points=entry_points,
    )
    KERNELS.append(declaration)


def _numba_type(annotation: Any) -> types.Type:
    """The type that a kernel's annotation stands for. An alias such as F32 carries it as its metadata."""
    if annotation in _PYTHON_TYPES:
        return _PYTHON_TYPES[annotation]
    (numba_type,) = annotation.__metadata__
    return numba_type
