"""The nearest neighbours of unit vectors. `query.neighbours` explains the method.

A cell is CELL consecutive vectors of `order`. Packed as a panel, width x CELL, it meets four other vectors at
a time. A dot product adds its terms in one order, so a score never depends on the threads or the cells.

The lists are shared by all threads. Row i of `keys` has vector i's best `k` so far, best first, and bars[i]
is the score that a newcomer needs.
"""

from typing import Any

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from plsa_cli.native import simd
from plsa_cli.native.jit import F32, I32, I64, Single, inline, kernel
from plsa_cli.native.kernels.ranking import id_of, key_of, score_of, select
from plsa_cli.native.simd import LANES, at, load, multiply_add, splat, store, zeros
from plsa_cli.native.target import CELL_VECTORS, CHUNK, LOCKS

f32 = np.float32
CELL = CELL_VECTORS * LANES
FOUR_CELLS = 4 * CELL
MEANS_STEPS = 96  # vectors that move the two centres of a split
SLACK = 3e-5  # more than the rounding of a cosine


@inline
def _dot(a: F32, b: F32, width: int) -> Single:
    total, whole = zeros(LANES), width - width % LANES
    for z in range(0, whole, LANES):
        total = multiply_add(load(a, z, total), load(b, z, total), total)
    dot = simd.sum_of(total)
    for z in range(whole, width):
        simd.forget_loads()
        dot += a[z] * b[z]
    return dot


@inline
def _fetch(row: F32, width: int) -> None:
    for z in range(0, min(width + 15, 128), 16):
        simd.forget_loads()
        simd.prefetch((row,), z)


@inline
def _two_means(vectors: F32, width: int, keys: I64, n: int, seed: int, centres: F32) -> Single:
    """Leave in `centres` the normal of a plane between two means of the vectors `keys`. Gives its offset."""
    one, other, sizes = centres, at(centres, width), (0, 0)
    for z in range(2 * width):
        centres[z] = 0
    squares = f32(0), f32(0)
    for step in range(min(MEANS_STEPS, n // 2)):
        seed = seed * 6364136223846793005 + 1442695040888963407
        row = at(vectors, id_of(keys[(seed >> 33 & 0x7FFFFFFF) % n]) * width)
        gap = 2 * (_dot(row, one, width) - _dot(row, other, width)) - squares[0] + squares[1]
        is_one = step == 0 or (step > 1 and gap > 0)
        sizes = sizes[0] + is_one, sizes[1] + (not is_one)
        centre, rate = one if is_one else other, f32(1) / f32(sizes[0] if is_one else sizes[1])
        for z in range(width):
            centre[z] += rate * (row[z] - centre[z])
        square = _dot(centre, centre, width)
        squares = (square, squares[1]) if is_one else (squares[0], square)
    for z in range(width):
        one[z] -= other[z]
    return (squares[0] - squares[1]) / 2


@kernel
def order_by_cell(
    vectors: F32, width: int, n_vectors: int, seed: int, order: I32, keys: I64, centres: F32
) -> None:
    """Fill `order` so that each cell is of close vectors, by splitting them in two again and again.

    `keys` has room for n_vectors + 256, and `centres` for two vectors.
    """
    for i in range(n_vectors):
        keys[i] = key_of(f32(0), i)
    ends, depth, first = at(keys, n_vectors), 0, 0
    ends[0] = n_vectors
    while depth >= 0:
        end = ends[depth]
        if end - first <= CELL:
            first, depth = end, depth - 1
            continue
        offset = _two_means(vectors, width, at(keys, first), end - first, seed + first * 8191 + end, centres)
        n_cells, ahead = (end - first + CELL - 1) // CELL, 0
        for p in range(first, end):
            _fetch(at(vectors, id_of(keys[min(p + 8, end - 1)]) * width), width)
            side = _dot(at(vectors, id_of(keys[p]) * width), centres, width)
            keys[p] = key_of(side, id_of(keys[p]))
            ahead += side > offset
        fewest = max(n_cells // 8, 1)
        middle = first + CELL * min(max((ahead + CELL // 2) // CELL, fewest), n_cells - fewest)
        select(keys, first, end, middle)
        depth += 1
        ends[depth] = middle
    for i in range(n_vectors):
        order[i] = id_of(keys[i])


@inline
def _pack(panel: F32, vectors: F32, width: int, members: I32, n: int) -> None:
    for lane in range(CELL):
        simd.forget_loads()
        row = at(vectors, members[min(lane, n - 1)] * width)
        for z in range(width):
            simd.forget_loads()
            panel[z * CELL + lane] = row[z]


@inline
def _four_dots(panel: F32, vectors: F32, width: int, ids: I32, left: int, dots: F32) -> None:
    """dots[j * CELL + lane], for the next four of the `left` ids. The last stands for missing ones."""
    zero, sums = zeros(LANES), simd.stack(panel, FOUR_CELLS)
    a, b = at(vectors, ids[0] * width), at(vectors, ids[min(1, left - 1)] * width)
    c, d = at(vectors, ids[min(2, left - 1)] * width), at(vectors, ids[min(3, left - 1)] * width)
    for j in range(8, min(12, left)):
        _fetch(at(vectors, ids[j] * width), width)
    for v in range(0, FOUR_CELLS, LANES):
        store(sums, v, zero)
    for z in range(width):
        for j in range(4):
            factor = splat((a, b, c, d)[j][z], zero)
            for v in range(0, CELL, LANES):
                total = multiply_add(load(panel, z * CELL + v, zero), factor, load(sums, j * CELL + v, zero))
                store(sums, j * CELL + v, total)
    for v in range(0, FOUR_CELLS, LANES):
        store(dots, v, load(sums, v, zero))


@inline
def _insert(lists: Any, owner: int, score: Single, other: int) -> None:
    k, keys, bars, locks = lists
    row, key = at(keys, owner * k), key_of(score, other)
    if score < bars[owner] or key <= row[k - 1]:
        return
    place = 0
    for p in range(k):
        if row[p] == key:
            return
    lock = at(locks, owner % LOCKS * 2)
    ticket = simd.atomic_add(lock, 1)
    while simd.atomic_load(at(lock, 1)) != ticket:
        simd.sched_yield()
    while place < k and row[place] > key:
        place += 1
    if place < k and row[place] != key:
        for p in range(k - 1, place, -1):
            simd.forget_loads()
            row[p] = row[p - 1]
        row[place] = key
        # An empty place reads as NaN.
        if score_of(row[k - 1]) > bars[owner]:
            bars[owner] = score_of(row[k - 1])
    simd.atomic_add(at(lock, 1), 1)


@inline
def _compare(cell: Any, vectors: F32, width: int, others: I32, n_others: int, lists: Any, both: int) -> None:
    """Offer each of `others` to the lists of the cell's members and, with `both`, the members to theirs."""
    panel, members, n_members = cell
    zero, bars, dots, own = zeros(LANES), lists[2], simd.stack(panel, FOUR_CELLS), simd.stack(panel, CELL)
    for lane in range(CELL):
        simd.forget_loads()
        own[lane] = bars[members[min(lane, n_members - 1)]]
    for first in range(0, n_others, 4):
        _four_dots(panel, vectors, width, at(others, first), n_others - first, dots)
        for j in range(min(4, n_others - first)):
            simd.forget_loads()
            other, hits = others[first + j], 0
            bar = splat(bars[other] if both else f32(2), zero)
            for v in range(0, CELL, LANES):
                dot = load(dots, j * CELL + v, zero)
                hits |= (simd.reached(dot, load(own, v, zero)) | simd.reached(dot, bar)) << v
            hits &= (1 << n_members) - 1
            while hits:
                lane = trailing_zeros(hits)
                hits &= hits - 1
                score, member = min(dots[j * CELL + lane], f32(1)), members[lane]
                if member != other:
                    _insert(lists, member, score, other)
                    own[lane] = bars[member]
                    if both:
                        _insert(lists, other, score, member)


@kernel
def compare_cells(
    vectors: F32,
    width: int,
    k: int,
    keys: I64,
    thresholds: F32,
    locks: I64,
    members: I32,
    n_members: int,
    others: I32,
    n_others: int,
    window: int,
    panel: F32,
) -> None:
    """Each cell of `members` meets all `others`, for its own lists.

    With a `window`, the members are the first of the others, and a cell meets that many, from its own start.
    """
    for start in range(0, n_members, CELL):
        cell, lists = (panel, at(members, start), min(CELL, n_members - start)), (k, keys, thresholds, locks)
        first, count = (start, min(window, n_others - start)) if window else (0, n_others)
        _pack(panel, vectors, width, cell[1], cell[2])
        _compare(cell, vectors, width, at(others, first), count, lists, window > 0)


@inline
def _angle(cosine: Single) -> Any:
    """The cosine and the sine of an angle that is a little wider, and a right one at most."""
    cosine = max(min(cosine, f32(1)) - f32(SLACK), f32(0))
    return cosine, simd.sqrt(f32(1) - cosine * cosine)


@inline
def _cosine_of_sum(a: Any, b: Any) -> Single:
    return a[0] * b[0] - a[1] * b[1] - f32(SLACK)


@inline
def _find_centre(cell: Any, vectors: F32, width: int, bars: F32, centre: F32) -> Any:
    """Gives the cell's radius, and the least cosine with `centre` that any member's neighbour can have."""
    panel, members, n_members = cell
    for z in range(width):
        centre[z] = 0
        for lane in range(n_members):
            centre[z] += panel[z * CELL + lane]
    scale = f32(1) / simd.sqrt(max(_dot(centre, centre, width), f32(1e-30)))
    for z in range(width):
        centre[z] *= scale
    radius = reach = f32(1)
    for lane in range(n_members):
        cosine = _dot(at(vectors, members[lane] * width), centre, width)
        radius = min(radius, cosine)
        reach = min(reach, _cosine_of_sum(_angle(cosine), _angle(bars[members[lane]])))
    return radius, reach


@kernel
def compare_within_reach(
    vectors: F32,
    width: int,
    k: int,
    keys: I64,
    thresholds: F32,
    locks: I64,
    order: I32,
    n_vectors: int,
    group_start: int,
    first: int,
    end: int,
    scratch: F32,
) -> None:
    """The CELL cells from order[group_start] meet those of order[first:end] that do not come before them.

    A cell skips a vector that is too far from its centre for either to enter the other's list. `scratch` has
    room for CELL + 2, and after those for CHUNK x CELL floats.
    """
    size, n_cells = width * CELL, min(CELL, (min(n_vectors, end) - group_start + CELL - 1) // CELL)
    centres, centre = at(scratch, CELL * size), at(scratch, (CELL + 1) * size)
    radii, reaches = simd.stack(thresholds, CELL), simd.stack(thresholds, CELL)
    cosines, sines, others = (
        simd.stack(thresholds, CHUNK),
        simd.stack(thresholds, CHUNK),
        simd.stack(order, CHUNK),
    )
    closeness = at(scratch, (CELL + 2) * size)
    for c in range(n_cells):
        cell = (
            at(scratch, c * size),
            at(order, group_start + c * CELL),
            min(CELL, n_vectors - group_start - c * CELL),
        )
        _pack(cell[0], vectors, width, cell[1], cell[2])
        radii[c], reaches[c] = _find_centre(cell, vectors, width, thresholds, centre)
        for z in range(width):
            centres[z * CELL + c] = centre[z]
    for chunk in range(first, end, CHUNK):
        ids, count = at(order, chunk), min(CHUNK, end - chunk)
        for p in range(0, count, 4):
            _four_dots(centres, vectors, width, at(ids, p), count - p, at(closeness, p * CELL))
        for p in range(count):
            cosines[p], sines[p] = _angle(thresholds[ids[p]])
        for c in range(n_cells):
            radius, n_others = _angle(radii[c]), 0
            for p in range(max(group_start + c * CELL - chunk, 0), count):
                others[n_others] = ids[p]
                needed = min(reaches[c], _cosine_of_sum(radius, (cosines[p], sines[p])))
                n_others += closeness[p * CELL + c] >= needed
            cell = (
                at(scratch, c * size),
                at(order, group_start + c * CELL),
                min(CELL, n_vectors - group_start - c * CELL),
            )
            _compare(cell, vectors, width, others, n_others, (k, keys, thresholds, locks), True)
