"""The EM step.

For a row `a` of one matrix and that row's cells (j, n), the expected counts are
`a * sum(n * B[j] / dot(a, B[j]))`. Over the documents, with B = p(w|z), they give the new p(z|d);
over the inverted index, with B = p(z|d), the new p(w|z). The posterior is never stored.

Matrices are float32, `width` floats to a row, where `width` is a multiple of LANES and the padding is zero.
"""

from typing import Any

import numpy as np

from plsa_cli.native.jit import F32, F64, I32, I64, Single, inline, kernel
from plsa_cli.native.simd import (
    LANES,
    add,
    at,
    claim,
    forget_loads,
    four_ratios,
    four_sums,
    lane,
    load,
    maximum,
    multiply,
    multiply_add,
    prefetch,
    splat,
    stack,
    store,
)

AHEAD = 8  # cells between the one prefetched and the one in use
RUN = 512  # cells added in float32 before the sum moves to float64
LINE = 16  # floats in a cache line


@inline
def _four_dots(a: F32, b0: F32, b1: F32, b2: F32, b3: F32, width: int) -> Any:
    x = load(a, 0)
    d0, d1 = multiply(x, load(b0, 0)), multiply(x, load(b1, 0))
    d2, d3 = multiply(x, load(b2, 0)), multiply(x, load(b3, 0))
    for z in range(LANES, width, LANES):
        x = load(a, z)
        d0, d1 = multiply_add(x, load(b0, z), d0), multiply_add(x, load(b1, z), d1)
        d2, d3 = multiply_add(x, load(b2, z), d2), multiply_add(x, load(b3, z), d3)
    return four_sums(d0, d1, d2, d3)


@inline
def _four_rows(matrix: F32, columns: I32, p: int, width: int) -> Any:
    return (
        at(matrix, columns[p] * width),
        at(matrix, columns[p + 1] * width),
        at(matrix, columns[p + 2] * width),
        at(matrix, columns[p + 3] * width),
    )


@inline
def _dots_from(a: F32, other: F32, columns: I32, p: int, last_four: int, width: int) -> Any:
    """The rows of cells p to p + 3, which may run into the next row's cells, and their dots with `a`."""
    b0, b1, b2, b3 = _four_rows(other, columns, min(p + AHEAD, last_four), width)
    for z in range(0, width, LINE):
        prefetch(b0, z)
        prefetch(b1, z)
        prefetch(b2, z)
        prefetch(b3, z)
    rows = _four_rows(other, columns, p, width)
    return rows, _four_dots(a, rows[0], rows[1], rows[2], rows[3], width)


@inline
def _add_four(sums: F32, rows: Any, r: Any, width: int) -> None:
    b0, b1, b2, b3 = rows
    r0, r1, r2, r3 = splat(lane(r, 0)), splat(lane(r, 1)), splat(lane(r, 2)), splat(lane(r, 3))
    for z in range(0, width, LANES):
        total = multiply_add(r1, load(b1, z), multiply_add(r0, load(b0, z), load(sums, z)))
        store(sums, z, multiply_add(r3, load(b3, z), multiply_add(r2, load(b2, z), total)))


@inline
def _run_counts(width: int, sums: F32, run: Any) -> None:
    """counts = the expected counts of cells `p` to `end`, taken four at a time."""
    counts, a, other, columns, weights, p, end, last_four, scale = run
    for z in range(0, width, LANES):
        store(sums, z, splat(0.0))
    if p < end:
        q = min(p, last_four)
        rows, dots = _dots_from(a, other, columns, q, last_four, width)
        ratios = four_ratios(at(weights, q), p - q, end - q, scale, dots)
        p += 4
        while p < end:
            q = min(p, last_four)
            forget_loads()
            rows2, dots = _dots_from(a, other, columns, q, last_four, width)
            ratios2 = four_ratios(at(weights, q), p - q, end - q, scale, dots)
            _add_four(sums, rows, ratios, width)
            rows, ratios = rows2, ratios2
            p += 4
        forget_loads()
        _add_four(sums, rows, ratios, width)
    for z in range(0, width, LANES):
        store(counts, z, multiply(load(a, z), load(sums, z)))


@inline
def _run_counts_at_width(width: int, run: Any) -> None:
    """A constant width lets the compiler unroll the loops and hold the sums in registers."""
    if width == LANES:
        _run_counts(LANES, stack(), run)
    elif width == 2 * LANES:
        _run_counts(2 * LANES, stack(), run)
    elif width == 3 * LANES:
        _run_counts(3 * LANES, stack(), run)
    elif width == 4 * LANES:
        _run_counts(4 * LANES, stack(), run)
    elif width == 6 * LANES:
        _run_counts(6 * LANES, stack(), run)
    elif width == 7 * LANES:
        _run_counts(7 * LANES, stack(), run)
    elif width == 8 * LANES:
        _run_counts(8 * LANES, stack(), run)
    else:
        _run_counts(width, run[0], run)


@inline
def _write_normalised(row: F32, counts: F32, prior: Single, mask: F32, floor: Single, width: int) -> None:
    total = splat(0.0)
    for z in range(0, width, LANES):
        smoothed = multiply_add(splat(prior), load(mask, z), load(counts, z))
        store(counts, z, smoothed)
        total = add(total, smoothed)
    inverse = splat(np.float32(1) / lane(four_sums(total, total, total, total), 0))
    for z in range(0, width, LANES):
        store(row, z, maximum(multiply(load(counts, z), inverse), multiply(splat(floor), load(mask, z))))


@inline
def _write_sums(row: F32, counts: F32, carry: int, totals: F32, width: int) -> None:
    for z in range(0, width, LANES):
        x = load(counts, z)
        store(totals, z, add(load(totals, z), x))
        store(row, z, add(load(row, z), x) if carry else x)


@kernel
def expected_counts(
    queue: I64,
    bounds: I64,
    starts: I64,
    columns: I32,
    weights: F32,
    n_cells: int,
    own: F32,
    other: F32,
    out: F32,
    width: int,
    normalise: int,
    scales: F32,
    smoothing: Single,
    mask: F32,
    floor: Single,
    carry: int,
    totals: F32,
    counts: F32,
    exact: F64,
) -> None:
    """One half of an EM step, for the blocks of rows that this thread claims.

    With `normalise`, row i of `out` (which may be `own`) is its counts at scales[i], plus `smoothing`,
    as a distribution. Without, it is its counts at scales[0], added to what was there if `carry`, and
    row b of `totals` gains block b's column sums. `counts` and `exact` are one row of scratch each.
    `columns` and `weights` have `n_cells` entries, four or more.
    """
    while True:
        block = claim(queue)
        if block < 0:
            return
        for i in range(bounds[block], bounds[block + 1]):
            first, end = starts[i], starts[i + 1]
            if first == end and carry:
                continue
            scale, p = scales[i * normalise], first
            while True:
                stop = min(p + RUN, end)
                run = (counts, at(own, i * width), other, columns, weights, p, stop, n_cells - 4, scale)
                _run_counts_at_width(width, run)
                if end - first > RUN:
                    for z in range(width):
                        exact[z] = counts[z] + (exact[z] if p > first else 0.0)
                        counts[z] = exact[z]
                p = stop
                if p == end:
                    break
            if normalise:
                _write_normalised(at(out, i * width), counts, smoothing * scale, mask, floor, width)
            else:
                _write_sums(at(out, i * width), counts, carry, at(totals, block * width), width)


@kernel
def cell_dots(
    starts: I64, n_rows: int, columns: I32, n_cells: int, own: F32, other: F32, width: int, dots: F32
) -> None:
    """dots[p - starts[0]] = dot(own[i], other[columns[p]]) for each cell p of each row i.

    `dots` needs three spare places at its end.
    """
    for i in range(n_rows):
        for p in range(starts[i], starts[i + 1], 4):
            q = min(p, n_cells - 4)
            four = _dots_from(at(own, i * width), other, columns, q, n_cells - 4, width)[1]
            out = at(dots, q - starts[0])
            if q == p:
                out[0], out[1], out[2], out[3] = lane(four, 0), lane(four, 1), lane(four, 2), lane(four, 3)
            else:
                for t in range(p - q, 4):
                    out[t] = lane(four, t)


@kernel
def scale_columns(
    queue: I64, bounds: I64, matrix: F32, width: int, factors: F32, offsets: F32, floors: F32
) -> None:
    """matrix = max(matrix * factors + offsets, floors), each of those a row."""
    while True:
        block = claim(queue)
        if block < 0:
            return
        for i in range(bounds[block], bounds[block + 1]):
            row = at(matrix, i * width)
            for z in range(0, width, LANES):
                scaled = multiply_add(load(row, z), load(factors, z), load(offsets, z))
                store(row, z, maximum(scaled, load(floors, z)))
