"""Comparing cells of unit vectors with other vectors, to fill each vector's list of nearest neighbours.

`vectors` has a row of `width` floats for each vector, and an id is a row's number. A cell is up to CELL
vectors, its members, where CELL is the lanes of a few SIMD registers. They are transposed into a panel, width
x CELL, so that each has a lane, and the panel meets four other vectors at a time. A dot product adds its
terms in one order, so a cosine never depends on the threads or the cells.

A list holds keys. A key is a cosine and an id in one int64, and the closer neighbour has the larger key.
`key_of` makes one, and `score_of` reads its cosine, which is NaN in an empty place.

`simd.forget_loads` stands in the loops that the compiler must not unroll.
"""

from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from plsa_cli.native import simd
from plsa_cli.native.atomics import acquire, release
from plsa_cli.native.jit import F32, I32, I64, Single, inline, kernel
from plsa_cli.native.kernels.cells import CELL, dot, prefetch_row
from plsa_cli.native.kernels.ranking import key_of, score_of
from plsa_cli.native.layouts import CHUNK, LOCK_SIZE, LOCKS
from plsa_cli.native.simd import LANES, at, load, multiply_add, splat, store, zeros

ONE = np.float32(1)
FOUR_CELLS = 4 * CELL
# A threshold that no cosine reaches.
UNREACHABLE = np.float32(2)
# More than the rounding of a cosine. The bounds are this much too wide, so that they lose no neighbour.
SLACK = np.float32(3e-5)
# Keeps the centre of a cell of zero vectors from being divided by 0.
LEAST_SQUARED_NORM = np.float32(1e-30)
# While four vectors are compared, the four that come two turns later are prefetched.
PREFETCH_DISTANCE = 8


class Lists(NamedTuple):
    """The lists of neighbours, which all threads share."""

    k: int
    # Vectors x k: the keys of each vector's best so far, best first.
    keys: I64
    # The cosine that a newcomer to each list needs.
    thresholds: F32
    # LOCKS x LOCK_SIZE. List i is changed only under lock i % LOCKS.
    locks: I64


class Cell(NamedTuple):
    """The ids of up to CELL vectors, and room for their panel."""

    members: I32
    n_members: int
    panel: F32


class Angle(NamedTuple):
    cosine: Single
    sine: Single


class Extent(NamedTuple):
    """How far a cell extends from its centre, as the cosines of two angles."""

    # To its furthest member.
    radius: Single
    # To the furthest vector that could still enter the list of a member.
    reach: Single


@inline
def _cell_at(ids: I32, n_ids: int, start: int, panel: F32) -> Cell:
    """The cell that begins at ids[start]."""
    return Cell(members=at(ids, start), n_members=min(CELL, n_ids - start), panel=panel)


@inline
def _member_in_lane(cell: Cell, lane: int) -> int:
    """The id in `lane`. The last member also fills the lanes that are left over."""
    return cell.members[min(lane, cell.n_members - 1)]


@inline
def _fill_panel(cell: Cell, vectors: F32, width: int) -> None:
    for lane in range(CELL):
        simd.forget_loads()
        row = at(vectors, _member_in_lane(cell, lane) * width)
        for z in range(width):
            simd.forget_loads()
            cell.panel[z * CELL + lane] = row[z]


@inline
def _four_dots(panel: F32, vectors: F32, width: int, ids: I32, n_ids: int, dots: F32) -> None:
    """Set dots[j * CELL + lane] to the dot product of a lane of `panel` with vector ids[j], for j below 4.

    If there are fewer than four ids, the last stands for the missing ones.
    """
    rows = (
        at(vectors, ids[0] * width),
        at(vectors, ids[min(1, n_ids - 1)] * width),
        at(vectors, ids[min(2, n_ids - 1)] * width),
        at(vectors, ids[min(3, n_ids - 1)] * width),
    )
    for j in range(PREFETCH_DISTANCE, min(PREFETCH_DISTANCE + 4, n_ids)):
        prefetch_row(at(vectors, ids[j] * width), width)
    zero = zeros(LANES)
    # The compiler keeps these in registers.
    sums = simd.stack(panel, FOUR_CELLS)
    for v in range(0, FOUR_CELLS, LANES):
        store(sums, v, zero)
    for z in range(width):
        for j in range(4):
            factor = splat(rows[j][z], zero)
            for v in range(0, CELL, LANES):
                total = multiply_add(load(panel, z * CELL + v, zero), factor, load(sums, j * CELL + v, zero))
                store(sums, j * CELL + v, total)
    for v in range(0, FOUR_CELLS, LANES):
        store(dots, v, load(sums, v, zero))


@inline
def _insert(lists: Lists, owner: int, cosine: Single, neighbour: int) -> None:
    """Put `neighbour` into the list of `owner`, unless it is too far or is there already."""
    k = lists.k
    row = at(lists.keys, owner * k)
    key = key_of(cosine, neighbour)
    # Most candidates fail these tests, which need no lock, since a list only ever gets better.
    if cosine < lists.thresholds[owner] or key <= row[k - 1]:
        return
    for p in range(k):
        if row[p] == key:
            return
    lock = at(lists.locks, owner % LOCKS * LOCK_SIZE)
    acquire(lock)
    place = 0
    while place < k and row[place] > key:
        place += 1
    if place < k and row[place] != key:
        for p in range(k - 1, place, -1):
            simd.forget_loads()
            row[p] = row[p - 1]
        row[place] = key
        # While the list has an empty place, this is NaN and the threshold stays.
        worst_cosine = score_of(row[k - 1])
        if worst_cosine > lists.thresholds[owner]:
            lists.thresholds[owner] = worst_cosine
    release(lock)


@inline
def _lanes_that_reach(cosines: F32, lane_thresholds: F32, other_threshold: Single) -> int:
    """A bit for each of CELL `cosines` that reaches either its lane's threshold or `other_threshold`."""
    zero = zeros(LANES)
    in_every_lane = splat(other_threshold, zero)
    bits = 0
    for v in range(0, CELL, LANES):
        part = load(cosines, v, zero)
        bits |= (simd.reached(part, load(lane_thresholds, v, zero)) | simd.reached(part, in_every_lane)) << v
    return bits


@inline
def _compare(
    cell: Cell, vectors: F32, width: int, others: I32, n_others: int, lists: Lists, is_mutual: bool
) -> None:
    """Offer `others` to the lists of the cell's members and, if `is_mutual`, the members to their lists."""
    cosines = simd.stack(vectors, FOUR_CELLS)
    lane_thresholds = simd.stack(vectors, CELL)
    for lane in range(CELL):
        simd.forget_loads()
        lane_thresholds[lane] = lists.thresholds[_member_in_lane(cell, lane)]
    filled_lanes = (1 << cell.n_members) - 1
    for first in range(0, n_others, 4):
        _four_dots(cell.panel, vectors, width, at(others, first), n_others - first, cosines)
        for j in range(min(4, n_others - first)):
            simd.forget_loads()
            other = others[first + j]
            other_threshold = lists.thresholds[other] if is_mutual else UNREACHABLE
            hits = _lanes_that_reach(at(cosines, j * CELL), lane_thresholds, other_threshold) & filled_lanes
            while hits:
                # Take the lowest bit, and clear it.
                lane = trailing_zeros(hits)
                hits &= hits - 1
                cosine = min(cosines[j * CELL + lane], ONE)
                member = cell.members[lane]
                if member != other:
                    _insert(lists, member, cosine, other)
                    lane_thresholds[lane] = lists.thresholds[member]
                    if is_mutual:
                        _insert(lists, other, cosine, member)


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
    """Compare each cell of the ids `members` with all `others`. Only the members' lists change.

    With a `window` above 0, the members must be the first of the others. A cell then meets only that many
    others, from its own start on, and the lists of both sides change. `panel` is scratch, width x CELL.
    """
    lists = Lists(k=k, keys=keys, thresholds=thresholds, locks=locks)
    for start in range(0, n_members, CELL):
        cell = _cell_at(members, n_members, start, panel)
        first_met = start if window else 0
        n_met = min(window, n_others - start) if window else n_others
        _fill_panel(cell, vectors, width)
        _compare(cell, vectors, width, at(others, first_met), n_met, lists, is_mutual=window > 0)


@inline
def _widened_angle(cosine: Single) -> Angle:
    """The angle that has `cosine`, made a little wider, but no wider than a right angle."""
    cosine = max(min(cosine, ONE) - SLACK, np.float32(0))
    return Angle(cosine=cosine, sine=simd.sqrt(ONE - cosine * cosine))


@inline
def _cosine_of_sum(a: Angle, b: Angle) -> Single:
    """A little less than cos(a + b)."""
    return a.cosine * b.cosine - a.sine * b.sine - SLACK


@inline
def _find_centre(cell: Cell, width: int, centre: F32) -> None:
    """Set `centre` to the unit vector in the direction of the mean of the cell's panel."""
    for z in range(width):
        centre[z] = 0
        for lane in range(cell.n_members):
            centre[z] += cell.panel[z * CELL + lane]
    scale = ONE / simd.sqrt(max(dot(centre, centre, width), LEAST_SQUARED_NORM))
    for z in range(width):
        centre[z] *= scale


@inline
def _extent_of(cell: Cell, vectors: F32, width: int, thresholds: F32, centre: F32) -> Extent:
    """The cell's extent around `centre`. The widest angle has the least cosine, so both are minima."""
    radius = ONE
    reach = ONE
    for lane in range(cell.n_members):
        cosine = dot(at(vectors, cell.members[lane] * width), centre, width)
        radius = min(radius, cosine)
        to_member = _widened_angle(cosine)
        member_to_newcomer = _widened_angle(thresholds[cell.members[lane]])
        reach = min(reach, _cosine_of_sum(to_member, member_to_newcomer))
    return Extent(radius=radius, reach=reach)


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
    """Compare the group of CELL cells from order[group_start] with order[first:end], for both sides' lists.

    `order` has all the ids, and each CELL consecutive ones are a cell. The group has CELL cells, so that
    their centres fill one panel. A cell skips the vectors that come before it in `order`. By the triangle
    inequality for angles, it also skips a vector that is too far from its centre to enter a member's list or
    to take a member into its own.

    The others are taken CHUNK at a time. `scratch` has room for CELL + 2 panels, and CHUNK x CELL floats.
    """
    lists = Lists(k=k, keys=keys, thresholds=thresholds, locks=locks)
    panel_size = width * CELL
    panels = scratch
    panel_of_centres = at(scratch, CELL * panel_size)
    centre = at(scratch, (CELL + 1) * panel_size)
    # CHUNK x CELL: the cosine of each vector of a chunk with each cell's centre.
    to_centres = at(scratch, (CELL + 2) * panel_size)

    # Prepare each cell's panel, centre and extent.
    n_cells = min(CELL, (min(n_vectors, end) - group_start + CELL - 1) // CELL)
    radii = simd.stack(vectors, CELL)
    reaches = simd.stack(vectors, CELL)
    for c in range(n_cells):
        cell = _cell_at(order, n_vectors, group_start + c * CELL, at(panels, c * panel_size))
        _fill_panel(cell, vectors, width)
        _find_centre(cell, width, centre)
        radii[c], reaches[c] = _extent_of(cell, vectors, width, thresholds, centre)
        for z in range(width):
            panel_of_centres[z * CELL + c] = centre[z]

    threshold_cosines = simd.stack(vectors, CHUNK)
    threshold_sines = simd.stack(vectors, CHUNK)
    within_reach = simd.stack(order, CHUNK)
    for chunk_start in range(first, end, CHUNK):
        # For a chunk of the others, find each one's cosine with every centre, and the angle of its threshold.
        ids = at(order, chunk_start)
        n_ids = min(CHUNK, end - chunk_start)
        for p in range(0, n_ids, 4):
            _four_dots(panel_of_centres, vectors, width, at(ids, p), n_ids - p, at(to_centres, p * CELL))
        for p in range(n_ids):
            threshold_cosines[p], threshold_sines[p] = _widened_angle(thresholds[ids[p]])

        # Each cell meets those of the chunk that could enter a member's list, or take a member into theirs.
        for c in range(n_cells):
            cell_start = group_start + c * CELL
            radius = _widened_angle(radii[c])
            n_within_reach = 0
            for p in range(max(cell_start - chunk_start, 0), n_ids):
                # To spare a branch, the id is always written, and is kept only if it is within reach.
                within_reach[n_within_reach] = ids[p]
                threshold = Angle(cosine=threshold_cosines[p], sine=threshold_sines[p])
                least_cosine = min(reaches[c], _cosine_of_sum(radius, threshold))
                n_within_reach += to_centres[p * CELL + c] >= least_cosine
            cell = _cell_at(order, n_vectors, cell_start, at(panels, c * panel_size))
            _compare(cell, vectors, width, within_reach, n_within_reach, lists, is_mutual=True)
