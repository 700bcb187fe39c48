"""Vectors of floats and a few other instructions that numba does not offer, as portable LLVM IR.

LLVM maps a vector onto whatever registers the CPU has, so nothing here assumes an instruction set.
Where a function takes `like`, it works on vectors with as many lanes as that one.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

from plsa_cli.native.target import vector_lanes

LANES = vector_lanes()
_FLOAT, _INT, _LONG = ir.FloatType(), ir.IntType(32), ir.IntType(64)
sched_yield = types.ExternalFunction("sched_yield", types.int32())
usleep = types.ExternalFunction("usleep", types.int32(types.uint32))


class Vector(types.Type):
    def __init__(self, lanes: int) -> None:
        self.lanes = lanes
        super().__init__(f"Vector{lanes}")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        super().__init__(manager, vector, ir.VectorType(_FLOAT, vector.lanes))


def _emit(signature: Any, build: Callable[..., Any]) -> tuple[Any, Any]:
    return signature, lambda _context, builder, _signature, arguments: build(builder, *arguments)


def _address(builder: Any, pointer: Any, offset: Any, pointee: Any) -> Any:
    """The address of `pointer[offset]`, as a pointer to the IR type `pointee`."""
    return builder.bitcast(builder.gep(pointer, [offset]), pointee.as_pointer())


def _store(builder: Any, pointer: Any, offset: Any, value: Any, align: int) -> None:
    builder.store(value, _address(builder, pointer, offset, value.type), align=align)


def _shuffle(builder: Any, a: Any, b: Any, picks: Sequence[int]) -> Any:
    return builder.shuffle_vector(a, b, ir.Constant(ir.VectorType(_INT, len(picks)), list(picks)))


def _repeat(builder: Any, value: Any, lanes: int) -> Any:
    one = builder.insert_element(ir.Constant(ir.VectorType(value.type, 1), None), value, _INT(0))
    return _shuffle(builder, one, one, [0] * lanes)


def _halved(builder: Any, vector: Any, lanes: int) -> Any:
    """Add a vector's halves to each other until `lanes` are left."""
    while (n := vector.type.count) > lanes:
        halves = (_shuffle(builder, vector, vector, picks) for picks in (range(n // 2), range(n // 2, n)))
        vector = builder.fadd(*halves)
    return vector


def _call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), arguments)


@intrinsic
def at(_: Any, pointer: Any, offset: Any) -> Any:
    """The address of `pointer[offset]`."""
    return _emit(pointer(pointer, types.int64), lambda b, p, i: b.gep(p, [i]))


@intrinsic(prefer_literal=True)
def zeros(_: Any, lanes: Any) -> Any:
    """A vector of zeros. `lanes` must be a constant."""
    vector = ir.Constant(ir.VectorType(_FLOAT, lanes.literal_value), None)
    return _emit(Vector(lanes.literal_value)(lanes), lambda _b, _lanes: vector)


@intrinsic
def lanes_of(_: Any, vector: Any) -> Any:
    return _emit(types.int64(vector), lambda _b, _vector: _LONG(vector.lanes))


@intrinsic
def load(_: Any, pointer: Any, offset: Any, like: Any) -> Any:
    signature = like(pointer, types.int64, like)
    return _emit(signature, lambda b, p, i, v: b.load(_address(b, p, i, v.type), align=4))


@intrinsic
def store(_: Any, pointer: Any, offset: Any, vector: Any) -> Any:
    return _emit(types.none(pointer, types.int64, vector), partial(_store, align=4))


@intrinsic
def load_bytes(_: Any, pointer: Any, offset: Any) -> Any:
    """The eight bytes that `store_bytes` would have written."""
    signature = types.int64(pointer, types.int64)
    return _emit(signature, lambda builder, p, i: builder.load(_address(builder, p, i, _LONG), align=1))


@intrinsic
def store_bytes(_: Any, pointer: Any, offset: Any, value: Any) -> Any:
    """Write the eight bytes of an integer, the lowest first, as on every CPU that numba supports."""
    return _emit(types.none(pointer, types.int64, types.int64), partial(_store, align=1))


@intrinsic
def splat(_: Any, value: Any, like: Any) -> Any:
    """`value` in every lane."""
    return _emit(like(types.float32, like), lambda b, x, _like: _repeat(b, x, like.lanes))


def _by_lane(instruction: Callable[..., Any]) -> Any:
    return intrinsic(lambda _, a, b: _emit(a(a, b), instruction))


add, multiply, divide = map(_by_lane, [ir.IRBuilder.fadd, ir.IRBuilder.fmul, ir.IRBuilder.fdiv])


@intrinsic
def multiply_add(_: Any, a: Any, b: Any, c: Any) -> Any:
    name = f"llvm.fmuladd.v{a.lanes}f32"
    return _emit(a(a, b, c), lambda builder, x, y, z: _call(builder, name, x.type, x, y, z))


@intrinsic
def maximum(_: Any, a: Any, b: Any) -> Any:
    """The larger of each pair; `b` where `a` is NaN."""
    return _emit(a(a, b), lambda builder, x, y: builder.select(builder.fcmp_ordered(">", x, y), x, y))


@intrinsic
def reached(_: Any, a: Any, b: Any) -> Any:
    """An integer with a bit for each lane in which a >= b."""

    def build(builder: Any, x: Any, y: Any) -> Any:
        return builder.zext(builder.bitcast(builder.fcmp_ordered(">=", x, y), ir.IntType(a.lanes)), _LONG)

    return _emit(types.int64(a, b), build)


@intrinsic
def sqrt(_: Any, x: Any) -> Any:
    """As an instruction. Numba's own calls the C library."""
    return _emit(types.float32(types.float32), lambda b, value: _call(b, "llvm.sqrt.f32", _FLOAT, value))


@intrinsic
def lane(_: Any, vector: Any, index: Any) -> Any:
    return _emit(types.float32(vector, types.int64), lambda b, v, i: b.extract_element(v, i))


@intrinsic
def add_in_float64(_: Any, totals: Any, offset: Any, vector: Any, restart: Any) -> Any:
    """Add `vector` to the doubles at totals[offset], or to zeros if `restart`. Gives the sums as floats."""

    def build(b: Any, p: Any, i: Any, v: Any, is_first: Any) -> Any:
        doubles = ir.VectorType(ir.DoubleType(), vector.lanes)
        address = _address(b, p, i, doubles)
        before = b.select(is_first, ir.Constant(doubles, None), b.load(address, align=8))
        after = b.fadd(before, b.fpext(v, doubles))
        b.store(after, address, align=8)
        return b.fptrunc(after, v.type)

    return _emit(vector(totals, types.int64, vector, types.boolean), build)


@intrinsic
def sum_of(_: Any, vector: Any) -> Any:
    """The sum of a vector's lanes."""
    return _emit(types.float32(vector), lambda b, v: b.extract_element(_halved(b, v, 1), _INT(0)))


@intrinsic
def four_sums(_: Any, a: Any, b: Any, c: Any, d: Any) -> Any:
    """The sum of each of four vectors, as one vector of four."""

    def merge(builder: Any, x: Any, y: Any, picks: list[int]) -> Any:
        # The shuffles stay within each four lanes, which is the cheap kind on every CPU.
        n = x.type.count
        firsts = [first + pick % 4 + pick // 4 * n for first in range(0, n, 4) for pick in picks]
        seconds = [pick + 2 for pick in firsts]
        return builder.fadd(_shuffle(builder, x, y, firsts), _shuffle(builder, x, y, seconds))

    def build(builder: Any, w: Any, x: Any, y: Any, z: Any) -> Any:
        pairs = merge(builder, w, x, [0, 4, 1, 5]), merge(builder, y, z, [0, 4, 1, 5])
        return _halved(builder, merge(builder, *pairs, [0, 1, 4, 5]), 4)

    return _emit(Vector(4)(a, b, c, d), build)


@intrinsic
def first_lanes(_: Any, vector: Any, count: Any) -> Any:
    """`vector` with zeros after its first `count` lanes."""

    def build(b: Any, v: Any, n: Any) -> Any:
        places = ir.Constant(ir.VectorType(_INT, vector.lanes), list(range(vector.lanes)))
        wanted = b.icmp_signed("<", places, _repeat(b, b.trunc(n, _INT), vector.lanes))
        return b.select(wanted, v, ir.Constant(v.type, None))

    return _emit(vector(vector, types.int64), build)


@intrinsic
def forget_loads(_: Any) -> Any:
    """Make the compiler read memory again, rather than spill what it has read.

    It also keeps the loop around it from being unrolled. No instruction is emitted.
    """

    def build(b: Any) -> None:
        b.asm(ir.FunctionType(ir.VoidType(), []), "", "~{memory}", [], side_effect=True)

    return _emit(types.none(), build)


@intrinsic
def prefetch(_: Any, pointers: Any, offset: Any) -> Any:
    """Start to fetch the cache line at pointer[offset], for each of a tuple of pointers."""

    def build(b: Any, each: Any, i: Any) -> None:
        for p in cgutils.unpack_tuple(b, each):
            address = _address(b, p, i, ir.IntType(8))
            _call(b, "llvm.prefetch.p0", ir.VoidType(), address, _INT(0), _INT(3), _INT(1))

    return _emit(types.none(pointers, types.int64), build)


@intrinsic(prefer_literal=True)
def stack(_: Any, like: Any, size: Any) -> Any:
    """Room for a constant number of the values that the pointer `like` points to.

    It becomes registers if every offset into it is a constant.
    """

    def build(context: Any, b: Any, *_unused: Any) -> Any:
        value = context.get_data_type(like.dtype)
        with b.goto_entry_block():
            return b.bitcast(b.alloca(ir.ArrayType(value, size.literal_value)), value.as_pointer())

    return like(like, size), build


@intrinsic
def in_register(_: Any, pointer: Any) -> Any:
    """The same pointer, in one register. The compiler would otherwise keep a base and an offset in two."""
    same = pointer(pointer)
    return _emit(same, lambda b, p: b.asm(ir.FunctionType(p.type, [p.type]), "", "=r,0", [p], False))


@intrinsic
def atomic_add(_: Any, counter: Any, amount: Any) -> Any:
    """Add to counter[0], and give what it was. A thread that sees the sum sees this one's writes too."""
    return _emit(types.int64(counter, types.int64), lambda b, p, n: b.atomic_rmw("add", p, n, "acq_rel"))


@intrinsic
def atomic_load(_: Any, counter: Any) -> Any:
    return _emit(types.int64(counter), lambda b, p: b.load_atomic(p, "acquire", 8))


@intrinsic
def as_pointer(_: Any, address: Any) -> Any:
    return _emit(types.CPointer(types.int64)(types.int64), lambda b, i: b.inttoptr(i, _LONG.as_pointer()))


@intrinsic
def call_kernel(_: Any, address: Any, packed: Any, thread: Any, block: Any, first: Any, end: Any) -> Any:
    def build(b: Any, target: Any, *arguments: Any) -> None:
        entry_type = ir.FunctionType(cgutils.voidptr_t, [argument.type for argument in arguments])
        b.call(b.inttoptr(target, entry_type.as_pointer()), arguments)

    return _emit(types.none(types.int64, packed, *[types.int64] * 4), build)
