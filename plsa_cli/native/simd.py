"""Instructions for kernels: on SIMD vectors of float32, and on the memory that those come from.

LLVM maps a vector onto whatever registers the CPU has, so nothing here assumes an instruction set. Where a
function takes a vector `like`, it works with as many lanes as that one has, and ignores its values.

Each `@intrinsic` runs while a kernel is compiled, and gets its arguments' types. Its docstring says what the
kernel gets, and its `emit` writes the LLVM IR for that. `instruction` pairs that with the signature, which is
written `result_type(*argument_types)`. So `a(a, b)` takes the types of `a` and `b`, and returns that of `a`.
"""

from collections.abc import Callable, Sequence
from functools import partial

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.base import BaseContext
from numba.core.datamodel import DataModelManager
from numba.core.typing import Context
from numba.extending import intrinsic, models, register_model

from plsa_cli.native.intrinsics import (
    FLOAT32,
    FLOAT64,
    INT32,
    INT64,
    Instruction,
    address_of,
    call_llvm,
    instruction,
)
from plsa_cli.native.target import vector_lanes

# The floats in one of this CPU's SIMD registers: 4, 8 or 16.
LANES = vector_lanes()
FLOATS_PER_CACHE_LINE = 16

# The arguments of `llvm.prefetch` after the address: for a read, into every level of the cache, of data.
_PREFETCH_OPTIONS = (INT32(0), INT32(3), INT32(1))


class Vector(types.Type):
    """Numba's type for a SIMD vector of `lanes` float32."""

    def __init__(self, lanes: int) -> None:
        self.lanes = lanes
        super().__init__(f"Vector{lanes}")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    """Tells numba that a `Vector` is one of LLVM's."""

    def __init__(self, manager: DataModelManager, vector: Vector) -> None:
        super().__init__(manager, vector, ir.VectorType(FLOAT32, vector.lanes))


def _emit_store(
    builder: ir.IRBuilder, pointer: ir.Value, offset: ir.Value, value: ir.Value, align: int
) -> None:
    builder.store(value, address_of(builder, pointer, offset, value.type), align=align)


def _emit_shuffle(builder: ir.IRBuilder, a: ir.Value, b: ir.Value, picks: Sequence[int]) -> ir.Value:
    """A vector of the lanes `picks`, which count through `a` and then through `b`."""
    return builder.shuffle_vector(a, b, ir.Constant(ir.VectorType(INT32, len(picks)), list(picks)))


def _emit_repeat(builder: ir.IRBuilder, value: ir.Value, lanes: int) -> ir.Value:
    """A vector with `value` in each of its `lanes`."""
    single = builder.insert_element(ir.Constant(ir.VectorType(value.type, 1), None), value, INT32(0))
    return _emit_shuffle(builder, single, single, [0] * lanes)


def _emit_fold(builder: ir.IRBuilder, vector: ir.Value, lanes: int) -> ir.Value:
    """Add a vector's halves to each other until `lanes` are left."""
    while vector.type.count > lanes:
        n = vector.type.count
        lower = _emit_shuffle(builder, vector, vector, range(n // 2))
        upper = _emit_shuffle(builder, vector, vector, range(n // 2, n))
        vector = builder.fadd(lower, upper)
    return vector


# Making vectors, and moving them to and from memory.


@intrinsic(prefer_literal=True)
def zeros(_: Context, lanes: types.IntegerLiteral) -> Instruction:
    """A vector of zeros. `lanes` must be a constant."""
    vector = ir.Constant(ir.VectorType(FLOAT32, lanes.literal_value), None)
    return instruction(Vector(lanes.literal_value)(lanes), lambda _builder, _lanes: vector)


@intrinsic
def splat(_: Context, value: types.Type, like: Vector) -> Instruction:
    """`value` in every lane."""

    def emit(builder: ir.IRBuilder, value: ir.Value, _like: ir.Value) -> ir.Value:
        return _emit_repeat(builder, value, like.lanes)

    return instruction(like(types.float32, like), emit)


@intrinsic
def load(_: Context, pointer: types.Type, offset: types.Type, like: Vector) -> Instruction:
    """The floats from pointer[offset] on. They need be aligned only as a float is."""

    def emit(builder: ir.IRBuilder, pointer: ir.Value, offset: ir.Value, like: ir.Value) -> ir.Value:
        return builder.load(address_of(builder, pointer, offset, like.type), align=4)

    return instruction(like(pointer, types.int64, like), emit)


@intrinsic
def store(_: Context, pointer: types.Type, offset: types.Type, vector: Vector) -> Instruction:
    """Write `vector` from pointer[offset] on."""
    return instruction(types.none(pointer, types.int64, vector), partial(_emit_store, align=4))


@intrinsic
def lanes_of(_: Context, vector: Vector) -> Instruction:
    """The number of lanes, as a constant."""
    return instruction(types.int64(vector), lambda _builder, _vector: INT64(vector.lanes))


@intrinsic
def lane(_: Context, vector: Vector, index: types.Type) -> Instruction:
    """vector[index]."""
    return instruction(types.float32(vector, types.int64), ir.IRBuilder.extract_element)


@intrinsic
def first_lanes(_: Context, vector: Vector, count: types.Type) -> Instruction:
    """`vector` with zeros after its first `count` lanes."""
    lanes = vector.lanes

    def emit(builder: ir.IRBuilder, vector: ir.Value, count: ir.Value) -> ir.Value:
        indices = ir.Constant(ir.VectorType(INT32, lanes), list(range(lanes)))
        counts = _emit_repeat(builder, builder.trunc(count, INT32), lanes)
        is_kept = builder.icmp_signed("<", indices, counts)
        return builder.select(is_kept, vector, ir.Constant(vector.type, None))

    return instruction(vector(vector, types.int64), emit)


# Arithmetic.


def _lane_by_lane(emit: Callable[..., ir.Value]) -> Callable[..., Vector]:
    """An intrinsic that applies one of LLVM's binary operations to two vectors."""
    return intrinsic(lambda _, a, b: instruction(a(a, b), emit))


add = _lane_by_lane(ir.IRBuilder.fadd)
multiply = _lane_by_lane(ir.IRBuilder.fmul)
divide = _lane_by_lane(ir.IRBuilder.fdiv)


@intrinsic
def multiply_add(_: Context, a: Vector, b: Vector, c: Vector) -> Instruction:
    """a * b + c, as one instruction with one rounding where the CPU has that."""
    name = f"llvm.fmuladd.v{a.lanes}f32"

    def emit(builder: ir.IRBuilder, a: ir.Value, b: ir.Value, c: ir.Value) -> ir.Value:
        return call_llvm(builder, name, a.type, a, b, c)

    return instruction(a(a, b, c), emit)


@intrinsic
def maximum(_: Context, a: Vector, b: Vector) -> Instruction:
    """The larger of each pair of lanes, and `b` where `a` is NaN."""

    def emit(builder: ir.IRBuilder, a: ir.Value, b: ir.Value) -> ir.Value:
        return builder.select(builder.fcmp_ordered(">", a, b), a, b)

    return instruction(a(a, b), emit)


@intrinsic
def reached(_: Context, a: Vector, b: Vector) -> Instruction:
    """An integer with a bit for each lane in which a >= b. Lane 0 has the lowest."""
    bits_type = ir.IntType(a.lanes)

    def emit(builder: ir.IRBuilder, a: ir.Value, b: ir.Value) -> ir.Value:
        bits = builder.bitcast(builder.fcmp_ordered(">=", a, b), bits_type)
        return builder.zext(bits, INT64)

    return instruction(types.int64(a, b), emit)


@intrinsic
def sqrt(_: Context, x: types.Type) -> Instruction:
    """The square root of one float32, as an instruction. Numba's own calls the C library."""

    def emit(builder: ir.IRBuilder, x: ir.Value) -> ir.Value:
        return call_llvm(builder, "llvm.sqrt.f32", FLOAT32, x)

    return instruction(types.float32(types.float32), emit)


@intrinsic
def add_in_float64(
    _: Context, totals: types.Type, offset: types.Type, vector: Vector, restart: types.Type
) -> Instruction:
    """Add `vector` to the float64 from totals[offset] on, or replace them with it if `restart` is true.

    Returns the new totals as a vector of float32.
    """
    doubles_type = ir.VectorType(FLOAT64, vector.lanes)

    def emit(
        builder: ir.IRBuilder, totals: ir.Value, offset: ir.Value, vector: ir.Value, restart: ir.Value
    ) -> ir.Value:
        address = address_of(builder, totals, offset, doubles_type)
        before = builder.select(restart, ir.Constant(doubles_type, None), builder.load(address, align=8))
        after = builder.fadd(before, builder.fpext(vector, doubles_type))
        builder.store(after, address, align=8)
        return builder.fptrunc(after, vector.type)

    return instruction(vector(totals, types.int64, vector, types.boolean), emit)


@intrinsic
def sum_of(_: Context, vector: Vector) -> Instruction:
    """The sum of a vector's lanes."""

    def emit(builder: ir.IRBuilder, vector: ir.Value) -> ir.Value:
        return builder.extract_element(_emit_fold(builder, vector, 1), INT32(0))

    return instruction(types.float32(vector), emit)


def _emit_pair_sums(builder: ir.IRBuilder, x: ir.Value, y: ir.Value, pattern: Sequence[int]) -> ir.Value:
    """In each four lanes, four sums of a lane and the lane two further on.

    `pattern` names the first lane of each sum: 0 or 1 of `x`, or 4 or 5 for lane 0 or 1 of `y`. Its shuffles
    stay within each four lanes, which is the cheap kind on every CPU.
    """
    lanes = x.type.count
    pattern_in_both = [pick if pick < 4 else pick - 4 + lanes for pick in pattern]
    firsts = [start + pick for start in range(0, lanes, 4) for pick in pattern_in_both]
    seconds = [pick + 2 for pick in firsts]
    return builder.fadd(_emit_shuffle(builder, x, y, firsts), _emit_shuffle(builder, x, y, seconds))


@intrinsic
def four_sums(_: Context, a: Vector, b: Vector, c: Vector, d: Vector) -> Instruction:
    """The sum of each of four vectors, as one vector of four."""

    def emit(builder: ir.IRBuilder, a: ir.Value, b: ir.Value, c: ir.Value, d: ir.Value) -> ir.Value:
        # Each four lanes of a result hold partial sums of the vectors that its name lists.
        abab = _emit_pair_sums(builder, a, b, [0, 4, 1, 5])
        cdcd = _emit_pair_sums(builder, c, d, [0, 4, 1, 5])
        abcd = _emit_pair_sums(builder, abab, cdcd, [0, 1, 4, 5])
        return _emit_fold(builder, abcd, 4)

    return instruction(Vector(4)(a, b, c, d), emit)


# Pointers and memory.


@intrinsic
def at(_: Context, pointer: types.Type, offset: types.Type) -> Instruction:
    """The address of pointer[offset]."""

    def emit(builder: ir.IRBuilder, pointer: ir.Value, offset: ir.Value) -> ir.Value:
        return builder.gep(pointer, [offset])

    return instruction(pointer(pointer, types.int64), emit)


@intrinsic
def load_bytes(_: Context, pointer: types.Type, offset: types.Type) -> Instruction:
    """The eight bytes from pointer[offset] on as an integer, with the first of them lowest."""

    def emit(builder: ir.IRBuilder, pointer: ir.Value, offset: ir.Value) -> ir.Value:
        return builder.load(address_of(builder, pointer, offset, INT64), align=1)

    return instruction(types.int64(pointer, types.int64), emit)


@intrinsic
def store_bytes(_: Context, pointer: types.Type, offset: types.Type, value: types.Type) -> Instruction:
    """Write the eight bytes of an integer, the lowest first, as on every CPU that numba supports."""
    return instruction(types.none(pointer, types.int64, types.int64), partial(_emit_store, align=1))


@intrinsic
def prefetch(_: Context, pointers: types.Type, offset: types.Type) -> Instruction:
    """Start to fetch the cache line at pointer[offset], for each of a tuple of pointers."""

    def emit(builder: ir.IRBuilder, pointers: ir.Value, offset: ir.Value) -> None:
        for pointer in cgutils.unpack_tuple(builder, pointers):
            address = address_of(builder, pointer, offset, ir.IntType(8))
            call_llvm(builder, "llvm.prefetch.p0", ir.VoidType(), address, *_PREFETCH_OPTIONS)

    return instruction(types.none(pointers, types.int64), emit)


@intrinsic(prefer_literal=True)
def stack(_: Context, like: types.CPointer, size: types.IntegerLiteral) -> Instruction:
    """Room on the stack for a constant number of values, of the type that the pointer `like` points to.

    It becomes registers if every offset into it is a constant.
    """

    def emit(context: BaseContext, builder: ir.IRBuilder, *_unused: object) -> ir.Value:
        value_type = context.get_data_type(like.dtype)
        with builder.goto_entry_block():
            room = builder.alloca(ir.ArrayType(value_type, size.literal_value))
            return builder.bitcast(room, value_type.as_pointer())

    # This `emit` needs numba's context, which `instruction` would not pass on.
    return like(like, size), emit


@intrinsic
def forget_loads(_: Context) -> Instruction:
    """Make the compiler read memory again after this, rather than save what it has read on the stack.

    It also keeps the loop around it from being unrolled. No instruction is emitted.
    """

    def emit(builder: ir.IRBuilder) -> None:
        # Empty assembly that claims to change all memory.
        builder.asm(ir.FunctionType(ir.VoidType(), []), "", "~{memory}", [], side_effect=True)

    return instruction(types.none(), emit)


@intrinsic
def in_register(_: Context, pointer: types.Type) -> Instruction:
    """The same pointer, in one register. The compiler would otherwise keep a base and an offset in two."""

    def emit(builder: ir.IRBuilder, pointer: ir.Value) -> ir.Value:
        # Empty assembly that claims to change the register, so the compiler forgets how it was worked out.
        function_type = ir.FunctionType(pointer.type, [pointer.type])
        return builder.asm(function_type, "", "=r,0", [pointer], side_effect=False)

    return instruction(pointer(pointer), emit)
