"""The loop that every thread runs for `loader.run_passes`.

A pass is a sweep over rows, in blocks that the threads share, and makes the same calls of kernels on each
block. All its blocks are finished before the next pass starts.

A program is an array of int64: the number of threads that have joined, and then the passes. A pass is the
five fields below, and then its calls. A call is a kernel's address, its number of arguments, and those.
"""

from plsa_cli.native.atomics import atomic_add, atomic_load, sched_yield, usleep
from plsa_cli.native.intrinsics import as_pointer, call_kernel
from plsa_cli.native.jit import I64, inline, kernel
from plsa_cli.native.simd import at

# The fields of a pass. The first two count blocks, and all the threads add to them.
N_CLAIMED = 0
N_FINISHED = 1
N_BLOCKS = 2
# The number of int64 that the calls take.
CALLS_LENGTH = 3
# The address of the blocks' bounds: block b is rows bounds[b] to bounds[b + 1].
BOUNDS = 4
FIRST_CALL = 5

# The fields of a call.
ADDRESS = 0
N_ARGUMENTS = 1
FIRST_ARGUMENT = 2

# A thread that waits for the others' last blocks first yields its core this often, so that a short wait ends
# promptly. After that it sleeps between looks, so that a long wait costs little.
MOST_YIELDS = 400
SLEEP_MICROSECONDS = 50


@inline
def _run_block(fields: I64, thread: int, block: int) -> None:
    """Make each call of the pass `fields` on one block of rows."""
    bounds = as_pointer(fields[BOUNDS])
    offset = FIRST_CALL
    while offset < FIRST_CALL + fields[CALLS_LENGTH]:
        call = at(fields, offset)
        call_kernel(call[ADDRESS], at(call, FIRST_ARGUMENT), thread, block, bounds[block], bounds[block + 1])
        offset += FIRST_ARGUMENT + call[N_ARGUMENTS]


@inline
def _run_unclaimed_blocks(fields: I64, thread: int) -> None:
    """Claim and run one block of the pass after another, until some thread has claimed each."""
    block = atomic_add(at(fields, N_CLAIMED), 1)
    while block < fields[N_BLOCKS]:
        _run_block(fields, thread, block)
        atomic_add(at(fields, N_FINISHED), 1)
        block = atomic_add(at(fields, N_CLAIMED), 1)


@inline
def _wait_until_finished(fields: I64) -> None:
    n_waits = 0
    while atomic_load(at(fields, N_FINISHED)) < fields[N_BLOCKS]:
        if n_waits < MOST_YIELDS:
            sched_yield()
        else:
            usleep(SLEEP_MICROSECONDS)
        n_waits += 1


@kernel
def run_program(program: I64, n_passes: int) -> None:
    """Help with each pass in turn, and return once all are finished. A thread may join even after that."""
    # `atomic_add` returns the count from before, so the threads are numbered from 0 as they join.
    thread = atomic_add(program, 1)
    fields = at(program, 1)
    for _ in range(n_passes):
        _run_unclaimed_blocks(fields, thread)
        _wait_until_finished(fields)
        fields = at(fields, FIRST_CALL + fields[CALLS_LENGTH])
