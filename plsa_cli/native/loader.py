"""Link the compiled kernels into this process with llvmlite, and run them, alone or on all the threads.

`kernel(name)` gives a kernel, which takes its arguments by the names of its parameters in `native/kernels/`.
Only the typed functions of `native/calls/` should ask for one.

A kernel that works on a block of rows is run as part of a `Pass`, which supplies its thread's number and its
block. Those have no slot, and are never bound.
"""

import ctypes
import json
import struct
from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

from plsa_cli.native.target import host
from plsa_cli.runtime.arrays import Array
from plsa_cli.runtime.process_state import ForkSafeLock
from plsa_cli.runtime.threads import Threads

Argument = Array | int | float | np.number

# Machine code takes each argument in a slot of eight bytes: an int64, a float64 or an array's address.
_SLOT_BYTES = 8
_pack_integer = struct.Struct("q").pack
_pack_float = struct.Struct("d").pack
_RESULT_TYPES = {"int64": ctypes.c_int64, "float64": ctypes.c_double, "none": None}
_loading = ForkSafeLock()


class _Parameter(NamedTuple):
    """The number of a parameter's slot, and the function that checks an argument and packs it for that."""

    slot: int
    pack: Callable[[Any], bytes]


class Kernel(NamedTuple):
    """A compiled function and the arguments that are bound to it so far. A call frees the GIL."""

    name: str
    # How a call of it starts in `_program_of`: the address of the machine code, and its number of arguments.
    call_header: bytes
    # Takes all the slots, joined.
    function: Callable[[bytes], Any]
    unbound: dict[str, _Parameter]
    # One for each parameter, in order. That of an unbound one is empty.
    slots: list[bytes]
    # Keeps alive the arrays whose addresses are in `slots`: the last `bind`'s arguments, and this field as it
    # was before that.
    kept_alive: tuple[object, ...] = ()

    def bind(self, /, **arguments: Argument) -> "Kernel":
        """A copy with `arguments` bound too. Each array must be contiguous and have its parameter's dtype."""
        unbound = self.unbound.copy()
        slots = self.slots.copy()
        for name, value in arguments.items():
            try:
                slot, pack = unbound.pop(name)
            except KeyError:
                raise TypeError(f"{self.name} has no parameter {name!r}, or it is bound already") from None
            slots[slot] = pack(value)
        return Kernel(
            self.name, self.call_header, self.function, unbound, slots, (arguments, self.kept_alive)
        )

    def packed(self) -> bytes:
        """The arguments as the machine code reads them. Every parameter must be bound."""
        if self.unbound:
            raise TypeError(f"{self.name} has no argument for {', '.join(self.unbound)}")
        return b"".join(self.slots)

    def __call__(self, /, **arguments: Argument) -> Any:
        """Run the kernel on this thread, with `arguments` for the parameters that are still unbound."""
        complete = self.bind(**arguments)
        return self.function(complete.packed())


class Pass(NamedTuple):
    """One sweep over rows. Block b is rows bounds[b] to bounds[b + 1], and `kernels` run on it in turn."""

    bounds: Array
    kernels: Sequence[Kernel]


def kernel(name: str) -> Kernel:
    """The kernel `name` of `native/kernels/`, with nothing bound. The first call loads them all."""
    with _loading:
        return _load()[name]


def has_kernel(name: str) -> bool:
    """Whether `name` was compiled. `jit.kernel_for_each` compiles a kernel for some values only."""
    with _loading:
        return name in _load()


def run_passes(passes: Sequence[Pass], threads: Threads) -> None:
    """Run each pass to its end before the next, with the threads sharing its blocks.

    The threads stay in native code from the first pass to the last.
    """
    program = _program_of(passes)
    run = kernel("run_program").bind(program=program, n_passes=len(passes))
    packed = run.packed()
    most_blocks = max([len(sweep.bounds) - 1 for sweep in passes], default=0)
    # Each thread, this one too, runs the same call, which claims blocks and returns once all are finished.
    threads.run_together(lambda: run.function(packed), most_blocks)


def _program_of(passes: Sequence[Pass]) -> Array:
    """The passes as the array of int64 that the kernel `run_program` follows, with all its counters at 0.

    It has a count of the threads, and then each pass: two counts of blocks, the number of blocks, the length
    of its calls, the address of its bounds, and the calls. A call is a `call_header` and the arguments.
    """
    n_threads_joined = n_blocks_claimed = n_blocks_finished = 0
    parts = [_pack_integer(n_threads_joined)]
    for sweep in passes:
        calls = b"".join([bound.call_header + bound.packed() for bound in sweep.kernels])
        n_blocks = len(sweep.bounds) - 1
        fields = struct.pack("4q", n_blocks_claimed, n_blocks_finished, n_blocks, len(calls) // _SLOT_BYTES)
        parts += [fields, _pack_array(np.int64, sweep.bounds), calls]
    return np.frombuffer(bytearray().join(parts), np.int64)


@cache
def _load() -> dict[str, Kernel]:
    """Link the cached machine code, which is compiled first if there is none."""
    from llvmlite import binding as llvm

    from plsa_cli.native.cache import machine_code

    # The first line is JSON, with each kernel's symbol and types by its name.
    signatures, _, object_file = machine_code().partition(b"\n")
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), host().machine())
    engine.add_object_file(llvm.ObjectFileRef.from_data(object_file))
    engine.finalize_object()
    library = {}
    for name, signature in json.loads(signatures).items():
        address = engine.get_function_address(signature["symbol"])
        library[name] = _unbound_kernel(name, address, signature["result_type"], signature["parameter_types"])
    # The code is never freed, since a thread may still be on its way out of it when Python exits.
    engine.detach()
    return library


def _unbound_kernel(name: str, address: int, result_type: str, parameter_types: dict[str, str]) -> Kernel:
    function = ctypes.CFUNCTYPE(_RESULT_TYPES[result_type], ctypes.c_char_p)(address)
    parameters = {
        parameter: _Parameter(slot, _packer_for(type_name))
        for slot, (parameter, type_name) in enumerate(parameter_types.items())
    }
    call_header = struct.pack("2q", address, len(parameters))
    return Kernel(name, call_header, function, unbound=parameters, slots=[b""] * len(parameters))


def _packer_for(type_name: str) -> Callable[[Any], bytes]:
    """The function that packs an argument of one of numba's types, such as "int64" or "float32*"."""
    if type_name.endswith("*"):
        return partial(_pack_array, np.dtype(type_name.removesuffix("*")))
    return _pack_integer if type_name == "int64" else _pack_float


def _pack_array(dtype: Any, array: Array) -> bytes:
    """The address of `array`, unless a kernel that expects `dtype` would misread it."""
    if array.dtype != dtype or not array.flags.c_contiguous:
        raise TypeError(f"expected contiguous {dtype}, got {array.dtype} with strides {array.strides}")
    return _pack_integer(array.ctypes.data)
