"""Ordering vectors so that each cell, which is CELL consecutive ones, holds vectors that are close.

The order is that of the leaves of a random projection tree. A range of vectors is split in two by the plane
between the two centres that 2-means finds in it, and so is each part, until it is one cell.

A vector is a row of the data, and its id is its row's number. What is moved about is each one's key, an int64
that holds its id and a score, and orders as the score does. `key_of` makes one, and `id_of` reads the id.
"""

import numpy as np

from plsa_cli.native import simd
from plsa_cli.native.jit import F32, I32, I64, Single, inline, kernel
from plsa_cli.native.kernels.ranking import id_of, key_of, select
from plsa_cli.native.layouts import REGISTERS_PER_CELL
from plsa_cli.native.simd import FLOATS_PER_CACHE_LINE, LANES, at, load, multiply_add, zeros

# A cell has a vector for each lane of a few SIMD registers.
CELL = REGISTERS_PER_CELL * LANES
# The two means of a split are those of this many vectors at most, drawn at random.
MEANS_SAMPLE = 96
# Either side of a split gets an eighth of the cells at least, which keeps the tree shallow.
MOST_IMBALANCE = 8
# A range's seed is the tree's plus first * SEED_STRIDE + end, so that the ranges draw different samples.
SEED_STRIDE = 8191

# Knuth's linear congruential generator for MMIX. Only the upper 31 bits of its state are random enough.
RANDOM_MULTIPLIER = 6364136223846793005
RANDOM_INCREMENT = 1442695040888963407
RANDOM_SHIFT = 33
RANDOM_MASK = 0x7FFFFFFF

# A vector is prefetched this many vectors before it is read, and no more than its first eight cache lines.
PREFETCH_DISTANCE = 8
MOST_PREFETCHED_FLOATS = 8 * FLOATS_PER_CACHE_LINE


@inline
def dot(a: F32, b: F32, width: int) -> Single:
    """The dot product of two rows of `width` floats, which need not fill whole SIMD registers."""
    whole_registers_end = width - width % LANES
    sums = zeros(LANES)
    for z in range(0, whole_registers_end, LANES):
        sums = multiply_add(load(a, z, sums), load(b, z, sums), sums)
    total = simd.sum_of(sums)
    for z in range(whole_registers_end, width):
        # This emits no instruction. It keeps the compiler from unrolling the loop.
        simd.forget_loads()
        total += a[z] * b[z]
    return total


@inline
def prefetch_row(row: F32, width: int) -> None:
    """Start to fetch a row of `width` floats, which may begin anywhere in a cache line."""
    end = min(width + FLOATS_PER_CACHE_LINE - 1, MOST_PREFETCHED_FLOATS)
    for z in range(0, end, FLOATS_PER_CACHE_LINE):
        simd.forget_loads()
        simd.prefetch((row,), z)


@inline
def _add_to_mean(mean: F32, row: F32, width: int, n_rows: int) -> Single:
    """Update `mean` for `row`, which makes it the mean of `n_rows`. Returns its new squared length."""
    rate = np.float32(1) / np.float32(n_rows)
    for z in range(width):
        mean[z] += rate * (row[z] - mean[z])
    return dot(mean, mean, width)


@inline
def _find_plane(vectors: F32, width: int, keys: I64, n_keys: int, seed: int, centres: F32) -> float:
    """Find the plane halfway between two means of the vectors whose ids are in `keys`, by online 2-means.

    `centres` has room for two vectors, and is left with the plane's normal in the first. Returns the offset:
    x is nearer to the first mean if x . normal > offset.
    """
    mean_a = centres
    mean_b = at(centres, width)
    for z in range(2 * width):
        centres[z] = 0
    size_a = size_b = 0
    square_a = square_b = np.float32(0)
    state = seed
    for step in range(min(MEANS_SAMPLE, n_keys // 2)):
        state = state * RANDOM_MULTIPLIER + RANDOM_INCREMENT
        drawn = ((state >> RANDOM_SHIFT) & RANDOM_MASK) % n_keys
        row = at(vectors, id_of(keys[drawn]) * width)
        # This is |row - mean_b|^2 - |row - mean_a|^2.
        lead_of_a = 2 * (dot(row, mean_a, width) - dot(row, mean_b, width)) - square_a + square_b
        # The first two vectors start a mean each.
        if step == 0 or (step > 1 and lead_of_a > 0):
            size_a += 1
            square_a = _add_to_mean(mean_a, row, width, size_a)
        else:
            size_b += 1
            square_b = _add_to_mean(mean_b, row, width, size_b)
    for z in range(width):
        mean_a[z] -= mean_b[z]
    return float(square_a - square_b) / 2


@inline
def _split(vectors: F32, width: int, keys: I64, first: int, end: int, seed: int, centres: F32) -> int:
    """Arrange keys[first:end] into the two sides of a plane, and return where the second side starts.

    The plane is moved along its normal until the first side is whole cells, and neither is too small.
    """
    offset = _find_plane(vectors, width, at(keys, first), end - first, seed, centres)
    normal = centres
    n_above = 0
    for p in range(first, end):
        later_id = id_of(keys[min(p + PREFETCH_DISTANCE, end - 1)])
        prefetch_row(at(vectors, later_id * width), width)
        projection = dot(at(vectors, id_of(keys[p]) * width), normal, width)
        keys[p] = key_of(projection, id_of(keys[p]))
        n_above += projection > offset
    n_cells = (end - first + CELL - 1) // CELL
    n_cells_above = (n_above + CELL // 2) // CELL
    fewest_cells = max(n_cells // MOST_IMBALANCE, 1)
    middle = first + CELL * min(max(n_cells_above, fewest_cells), n_cells - fewest_cells)
    # This moves the keys with the largest projections to the places before `middle`, in no order.
    select(keys, first, end, middle)
    return middle


@kernel
def order_by_cell(
    vectors: F32, width: int, n_vectors: int, seed: int, order: I32, keys: I64, centres: F32
) -> None:
    """Fill `order` with the ids of `vectors`, which is n_vectors x width, so that each cell is of close ones.

    `keys` is scratch for a key of each vector, and after those for an integer for each level of the tree.
    `centres` is scratch for two vectors.
    """
    for i in range(n_vectors):
        keys[i] = key_of(np.float32(0), i)
    # The tree is walked depth first. All before `first` is done, and `ends` stacks the open ranges' ends.
    first = 0
    depth = 0
    ends = at(keys, n_vectors)
    ends[0] = n_vectors
    while depth >= 0:
        end = ends[depth]
        if end - first <= CELL:
            first = end
            depth -= 1
        else:
            range_seed = seed + first * SEED_STRIDE + end
            depth += 1
            ends[depth] = _split(vectors, width, keys, first, end, range_seed, centres)
    for i in range(n_vectors):
        order[i] = id_of(keys[i])
