"""Vectors of floats and a few other instructions that numba does not offer, as portable LLVM IR.

LLVM maps a vector onto whatever registers the CPU has, so nothing here assumes an instruction set.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

from plsa_cli.native.loader import vector_lanes

LANES = vector_lanes()
STACK_FLOATS = 8 * LANES
_FLOAT, _INT = ir.FloatType(), ir.IntType(32)


class Vector(types.Type):
    def __init__(self, lanes: int) -> None:
        self.lanes = lanes
        super().__init__(f"Vector{lanes}")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        super().__init__(manager, vector, ir.VectorType(_FLOAT, vector.lanes))


_WIDE, _FOUR = Vector(LANES), Vector(4)


def _emit(signature: Any, build: Callable[..., Any]) -> tuple[Any, Any]:
    return signature, lambda _context, builder, _signature, arguments: build(builder, *arguments)


def _vector_at(builder: Any, pointer: Any, lanes: int) -> Any:
    return builder.bitcast(pointer, ir.VectorType(_FLOAT, lanes).as_pointer())


def _shuffle(builder: Any, a: Any, b: Any, picks: Any) -> Any:
    picks = list(picks)
    return builder.shuffle_vector(a, b, ir.Constant(ir.VectorType(_INT, len(picks)), picks))


def _repeat(builder: Any, value: Any, lanes: int) -> Any:
    one = builder.insert_element(ir.Constant(ir.VectorType(value.type, 1), None), value, _INT(0))
    return _shuffle(builder, one, one, [0] * lanes)


def _call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), arguments)


@intrinsic
def at(_: Any, pointer: Any, offset: Any) -> Any:
    """The address of `pointer[offset]`."""
    return _emit(pointer(pointer, types.int64), lambda b, p, i: b.gep(p, [i]))


@intrinsic
def load(_: Any, pointer: Any, offset: Any) -> Any:
    def build(b: Any, p: Any, i: Any) -> Any:
        return b.load(_vector_at(b, b.gep(p, [i]), LANES), align=4)

    return _emit(_WIDE(pointer, types.int64), build)


@intrinsic
def store(_: Any, pointer: Any, offset: Any, vector: Any) -> Any:
    def build(b: Any, p: Any, i: Any, v: Any) -> None:
        b.store(v, _vector_at(b, b.gep(p, [i]), LANES), align=4)

    return _emit(types.none(pointer, types.int64, vector), build)


@intrinsic
def splat(_: Any, value: Any) -> Any:
    return _emit(_WIDE(types.float32), lambda b, x: _repeat(b, x, LANES))


@intrinsic
def add(_: Any, a: Any, b: Any) -> Any:
    return _emit(a(a, b), lambda builder, x, y: builder.fadd(x, y))


@intrinsic
def multiply(_: Any, a: Any, b: Any) -> Any:
    return _emit(a(a, b), lambda builder, x, y: builder.fmul(x, y))


@intrinsic
def multiply_add(_: Any, a: Any, b: Any, c: Any) -> Any:
    name = f"llvm.fmuladd.v{a.lanes}f32"
    return _emit(a(a, b, c), lambda builder, x, y, z: _call(builder, name, x.type, x, y, z))


@intrinsic
def maximum(_: Any, a: Any, b: Any) -> Any:
    """The larger of each pair; `b` where `a` is NaN."""
    return _emit(a(a, b), lambda builder, x, y: builder.select(builder.fcmp_ordered(">", x, y), x, y))


@intrinsic
def lane(_: Any, vector: Any, index: Any) -> Any:
    return _emit(types.float32(vector, types.int64), lambda b, v, i: b.extract_element(v, i))


@intrinsic
def four_sums(_: Any, a: Any, b: Any, c: Any, d: Any) -> Any:
    """The sum of each of four vectors, as one vector of four."""

    def fold(builder: Any, v: Any) -> Any:
        while (n := v.type.count) > 4:
            low, high = range(n // 2), range(n // 2, n)
            v = builder.fadd(_shuffle(builder, v, v, low), _shuffle(builder, v, v, high))
        return v

    def merge(builder: Any, x: Any, y: Any, picks: list[int]) -> Any:
        others = [pick + 2 for pick in picks]
        return builder.fadd(_shuffle(builder, x, y, picks), _shuffle(builder, x, y, others))

    def build(builder: Any, *vectors: Any) -> Any:
        w, x, y, z = (fold(builder, v) for v in vectors)
        pairs = merge(builder, w, x, [0, 4, 1, 5]), merge(builder, y, z, [0, 4, 1, 5])
        return merge(builder, *pairs, [0, 1, 4, 5])

    return _emit(_FOUR(a, b, c, d), build)


@intrinsic
def four_ratios(_: Any, weights: Any, first: Any, end: Any, scale: Any, divisors: Any) -> Any:
    """`weights[t] * scale / divisors[t]` for t from 0 to 3, and zero unless `first <= t < end`."""

    def build(b: Any, p: Any, low: Any, high: Any, factor: Any, below: Any) -> Any:
        t = ir.Constant(ir.VectorType(_INT, 4), list(range(4)))
        low, high = (_repeat(b, b.trunc(bound, _INT), 4) for bound in (low, high))
        inside = b.and_(b.icmp_signed(">=", t, low), b.icmp_signed("<", t, high))
        above = b.select(inside, b.load(_vector_at(b, p, 4), align=4), ir.Constant(below.type, None))
        return b.fdiv(b.fmul(above, _repeat(b, factor, 4)), below)

    return _emit(_FOUR(weights, types.int64, types.int64, types.float32, divisors), build)


@intrinsic
def forget_loads(_: Any) -> Any:
    """Make the compiler read memory again, which is cheaper than spilling what it read to the stack.

    With 32 registers there is room to keep it. No instruction is emitted either way.
    """

    def build(b: Any) -> None:
        if LANES < 16:
            b.asm(ir.FunctionType(ir.VoidType(), []), "", "~{memory}", [], side_effect=True)

    return _emit(types.none(), build)


@intrinsic
def prefetch(_: Any, pointer: Any, offset: Any) -> Any:
    def build(b: Any, p: Any, i: Any) -> None:
        address = b.bitcast(b.gep(p, [i]), cgutils.voidptr_t)
        _call(b, "llvm.prefetch.p0", ir.VoidType(), address, _INT(0), _INT(3), _INT(1))

    return _emit(types.none(pointer, types.int64), build)


@intrinsic
def stack(_: Any) -> Any:
    """Room for STACK_FLOATS floats, which become registers where every offset into it is a constant."""

    def build(b: Any) -> Any:
        room = cgutils.alloca_once(b, ir.ArrayType(ir.VectorType(_FLOAT, LANES), STACK_FLOATS // LANES))
        return b.bitcast(room, _FLOAT.as_pointer())

    return _emit(types.CPointer(types.float32)(), build)


@intrinsic
def claim(_: Any, queue: Any) -> Any:
    """The next block of `queue` = (next, count) that no thread has taken, or -1."""

    def build(b: Any, p: Any) -> Any:
        long = ir.IntType(64)
        block = b.atomic_rmw("add", p, long(1), "monotonic")
        return b.select(b.icmp_signed("<", block, b.load(b.gep(p, [long(1)]))), block, long(-1))

    return _emit(types.int64(queue), build)


@intrinsic
def bits_of(_: Any, value: Any) -> Any:
    return _emit(types.int32(types.float32), lambda b, x: b.bitcast(x, _INT))


@intrinsic
def float_of(_: Any, bits: Any) -> Any:
    return _emit(types.float32(types.int32), lambda b, x: b.bitcast(x, _FLOAT))
