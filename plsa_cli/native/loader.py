"""Link the compiled kernels into this process with llvmlite, and run them, alone or on all the threads."""

import ctypes
import json
import operator
import struct
from collections.abc import Callable, Sequence
from functools import cache, partial
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from plsa_cli.native.target import host
from plsa_cli.runtime.arrays import Array
from plsa_cli.runtime.machine import Threads
from plsa_cli.runtime.process_state import ForkSafeLock

_RESULTS = {"int64": ctypes.c_int64, "float64": ctypes.c_double, "none": None}
_INTEGER, _FLOAT, _CALL = (struct.Struct(layout).pack for layout in ("q", "d", "2q"))
_loading = ForkSafeLock()


class Kernel(NamedTuple):
    """A compiled function and the arguments bound to it so far, which it takes packed in eight bytes each.

    Binding checks each array's dtype and contiguity. A call frees the GIL.
    """

    address: int
    function: Callable[[bytes], Any]
    # One for each parameter that is not bound yet.
    packers: Sequence[Callable[[Any], bytes]]
    packed: bytes = b""
    # Keeps alive the arrays whose addresses are in `packed`.
    arguments: tuple[Any, ...] = ()

    def bind(self, *arguments: Any) -> "Kernel":
        """The kernel with its next arguments bound, as `functools.partial` would."""
        address, function, packers, packed, bound = self
        assert len(arguments) <= len(packers)
        packed += b"".join(map(operator.call, packers, arguments))
        return Kernel(address, function, packers[len(arguments) :], packed, bound + arguments)

    def __call__(self, *arguments: Any) -> Any:
        bound = self.bind(*arguments)
        assert not bound.packers
        return self.function(bound.packed)


class Pass(NamedTuple):
    """One sweep over rows. Block b is rows bounds[b] to bounds[b + 1], and `kernels` run on it in turn."""

    bounds: Array
    kernels: Sequence[Kernel]


def run_passes(passes: Sequence[Pass], threads: Threads) -> None:
    """Run each pass to its end before the next, with the threads sharing its blocks.

    The threads stay in native code from the first pass to the last. `kernels/passes.py` has the layout.
    """
    parts = [_INTEGER(0)]
    for bounds, bound in passes:
        assert not any(map(operator.attrgetter("packers"), bound))
        calls = b"".join([_CALL(k.address, len(k.arguments)) + k.packed for k in bound])
        parts += struct.pack("4q", 0, 0, len(bounds) - 1, len(calls) // 8), _pointer(np.int64, bounds), calls
    program = np.frombuffer(bytearray().join(parts), np.int64)
    run = kernels().run_program.bind(program, len(passes))
    most = max([len(bounds) - 1 for bounds, _ in passes], default=0)
    threads.run_together(lambda: run.function(run.packed), most)


def kernels() -> Any:
    """Every kernel of `native/kernels/`, as an attribute with its name."""
    with _loading:
        return _load()


@cache
def _load() -> SimpleNamespace:
    from llvmlite import binding as llvm

    from plsa_cli.native.cache import machine_code

    signatures, _, code = machine_code().partition(b"\n")
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), host().machine())
    engine.add_object_file(llvm.ObjectFileRef.from_data(code))
    engine.finalize_object()
    library = SimpleNamespace()
    for name, (symbol, result, *parameters) in json.loads(signatures).items():
        address = engine.get_function_address(symbol)
        function = ctypes.CFUNCTYPE(_RESULTS[result], ctypes.c_char_p)(address)
        setattr(library, name, Kernel(address, function, [*map(_packer, parameters)]))
    # The code is never freed, since a thread may still be on its way out of it when Python exits.
    engine.detach()
    return library


def _packer(type_name: str) -> Callable[[Any], bytes]:
    if type_name.endswith("*"):
        return partial(_pointer, np.dtype(type_name[:-1]))
    return _INTEGER if type_name == "int64" else _FLOAT


def _pointer(dtype: Any, array: Array) -> bytes:
    if array.dtype != dtype or not array.flags.c_contiguous:
        raise TypeError(f"expected contiguous {dtype}, got {array.dtype} with strides {array.strides}")
    return _INTEGER(array.ctypes.data)
