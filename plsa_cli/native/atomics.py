"""What kernels on several threads need to work together: atomic counters, a lock, and ways to wait.

An `@intrinsic` runs while a kernel is compiled, and gets its arguments' types. Its docstring says what the
kernel gets, and its `emit` writes the LLVM IR for that. A `counter` is a pointer to an int64.
"""

from llvmlite import ir
from numba import types
from numba.core.typing import Context
from numba.extending import intrinsic

from plsa_cli.native.intrinsics import Instruction, instruction
from plsa_cli.native.jit import I64, inline
from plsa_cli.native.simd import at

# The C library's two ways to wait, for any kernel: give up the core for a turn, or sleep for microseconds.
sched_yield = types.ExternalFunction("sched_yield", types.int32())
usleep = types.ExternalFunction("usleep", types.int32(types.uint32))

# A ticket lock is two int64, which start as zeros. `at(lock, i)` is the address of lock[i].
_NEXT_TICKET = 0
_TICKET_BEING_SERVED = 1


@intrinsic
def atomic_add(_: Context, counter: types.Type, amount: types.Type) -> Instruction:
    """Add to counter[0], and return what it was. A thread that sees the sum sees this one's writes too."""

    def emit(builder: ir.IRBuilder, counter: ir.Value, amount: ir.Value) -> ir.Value:
        return builder.atomic_rmw("add", counter, amount, "acq_rel")

    return instruction(types.int64(counter, types.int64), emit)


@intrinsic
def atomic_load(_: Context, counter: types.Type) -> Instruction:
    """counter[0]. This thread then also sees what others wrote before they added to it."""

    def emit(builder: ir.IRBuilder, counter: ir.Value) -> ir.Value:
        return builder.load_atomic(counter, "acquire", align=8)

    return instruction(types.int64(counter), emit)


@inline
def acquire(lock: I64) -> None:
    """Take a ticket, and wait for its turn."""
    ticket = atomic_add(at(lock, _NEXT_TICKET), 1)
    while atomic_load(at(lock, _TICKET_BEING_SERVED)) != ticket:
        sched_yield()


@inline
def release(lock: I64) -> None:
    atomic_add(at(lock, _TICKET_BEING_SERVED), 1)
