"""Tools for writing intrinsics, which give kernels instructions that numba does not offer.

The last two functions are intrinsics themselves. With them a kernel follows an address that it has as an
integer, to an array or to another kernel.

A function with numba's `@intrinsic` runs while a kernel is compiled. It gets a typing context and the types
of its arguments, not their values. It returns a signature, written `result_type(*argument_types)`, and a
function that emits the LLVM IR. A kernel calls it with the values alone.
"""

from collections.abc import Callable

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing import Context, Signature
from numba.extending import intrinsic

Instruction = tuple[Signature, Callable[..., ir.Value]]

FLOAT32 = ir.FloatType()
FLOAT64 = ir.DoubleType()
INT32 = ir.IntType(32)
INT64 = ir.IntType(64)


def instruction(signature: Signature, emit: Callable[..., ir.Value]) -> Instruction:
    """What an intrinsic returns. `emit` gets LLVM's builder and the arguments, and returns the result."""
    return signature, lambda _context, builder, _signature, arguments: emit(builder, *arguments)


def address_of(builder: ir.IRBuilder, pointer: ir.Value, offset: ir.Value, pointee: ir.Type) -> ir.Value:
    """Emit the address of pointer[offset], as a pointer to the type `pointee`."""
    return builder.bitcast(builder.gep(pointer, [offset]), pointee.as_pointer())


def call_llvm(builder: ir.IRBuilder, name: str, result_type: ir.Type, *arguments: ir.Value) -> ir.Value:
    """Emit a call of one of LLVM's own functions, such as `llvm.sqrt.f32`."""
    function_type = ir.FunctionType(result_type, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, function_type, name), arguments)


@intrinsic
def as_pointer(_: Context, address: types.Type) -> Instruction:
    """An integer `address` as a pointer to int64."""

    def emit(builder: ir.IRBuilder, address: ir.Value) -> ir.Value:
        return builder.inttoptr(address, INT64.as_pointer())

    return instruction(types.CPointer(types.int64)(types.int64), emit)


@intrinsic
def call_kernel(
    _: Context,
    address: types.Type,
    packed: types.Type,
    thread: types.Type,
    block: types.Type,
    first_row: types.Type,
    end_row: types.Type,
) -> Instruction:
    """Call the kernel at the integer `address` on one block of rows, and drop its result.

    Every kernel is compiled with the C signature f(packed, thread, block, first_row, end_row). `packed`
    points to the values of its other parameters, in eight bytes each.
    """

    def emit(builder: ir.IRBuilder, address: ir.Value, *arguments: ir.Value) -> None:
        entry_type = ir.FunctionType(cgutils.voidptr_t, [argument.type for argument in arguments])
        builder.call(builder.inttoptr(address, entry_type.as_pointer()), arguments)

    integer = types.int64
    return instruction(types.none(integer, packed, integer, integer, integer, integer), emit)
