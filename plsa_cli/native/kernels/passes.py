"""The loop that every thread runs for `loader.run_passes`.

A program is an array of int64: a count of the threads that have joined, and then the passes. A pass has the
five fields below, and then its calls. A call is a kernel's address, its number of arguments, and those.
"""

from plsa_cli.native.jit import I64, inline, kernel
from plsa_cli.native.simd import as_pointer, at, atomic_add, atomic_load, call_kernel, sched_yield, usleep

CLAIMED, FINISHED, N_BLOCKS, CALLS_LENGTH, BOUNDS, CALLS = range(6)
# A thread that waits for the others' last blocks first yields its core this often, and then sleeps.
YIELDS, SLEEP_MICROSECONDS = 400, 50


@inline
def _run_block(fields: I64, thread: int, block: int) -> None:
    bounds, place = as_pointer(fields[BOUNDS]), CALLS
    while place < CALLS + fields[CALLS_LENGTH]:
        call_kernel(fields[place], at(fields, place + 2), thread, block, bounds[block], bounds[block + 1])
        place += 2 + fields[place + 1]


@kernel
def run_program(program: I64, n_passes: int) -> None:
    """Return once every pass is finished. A thread may join at any time, even after that."""
    thread, fields = atomic_add(program, 1), at(program, 1)
    for _ in range(n_passes):
        block = atomic_add(at(fields, CLAIMED), 1)
        while block < fields[N_BLOCKS]:
            _run_block(fields, thread, block)
            atomic_add(at(fields, FINISHED), 1)
            block = atomic_add(at(fields, CLAIMED), 1)
        waits = 0
        while atomic_load(at(fields, FINISHED)) < fields[N_BLOCKS]:
            if waits < YIELDS:
                sched_yield()
            else:
                usleep(SLEEP_MICROSECONDS)
            waits += 1
        fields = at(fields, CALLS + fields[CALLS_LENGTH])
