"""The EM step.

Take a row `a` of one matrix, and the non-zeros (j, n) of that row of the counts. Its expected counts are
`a * sum(n * B[j] / dot(a, B[j]))`. Over the documents, with B = p(w|z), they give the new p(z|d);
over the inverted index, with B = p(z|d), the new p(w|z). The posterior is never stored.

Matrices are float32 with `width` floats to a row, as `target.width_for` gives it, and the padding is zero.
Every `zero` is a vector of zeros, whose number of lanes is the one that the function works with.
"""

from typing import Any

import numpy as np

from plsa_cli.native import simd
from plsa_cli.native.jit import F32, F64, I32, I64, Single, inline, kernel, kernel_for_each
from plsa_cli.native.kernels.matrices import dot_with_log2
from plsa_cli.native.simd import LANES, add, at, lanes_of, load, multiply, multiply_add, splat, store, zeros
from plsa_cli.native.target import width_for

LINE = 16  # floats in a cache line
AHEAD = 16  # non-zeros between the one in use and the one whose row is prefetched
AHEAD_WIDE = 8  # the same for rows too wide for the registers, which would crowd the cache
RUN = 512  # non-zeros that are added in float32 before the sum moves to float64
OVERRUN = AHEAD + 4  # how far past its end the loop over a run reads
PADDED_RUN = RUN + OVERRUN
WIDEST = max(64, 8 * LANES)  # the widest row whose sums stay in registers
# With AVX-512 the sums of this size, which is usual in a large log's ensemble, fit in registers too.
LARGE = 256 if LANES == 16 else WIDEST
FIXED_WIDTHS = sorted({LARGE, *(width_for(n_topics) for n_topics in range(1, WIDEST + 1))})
ANY_WIDTH = 0


@inline
def _add_one_at_a_time(zero: Any, width: int, sums: F32, run: Any) -> None:
    """Add the term of each non-zero of `run` to `sums`, and write its dot product."""
    own, other, indices, data, n, scale, dots = run
    a = simd.stack(own, LARGE)
    for z in range(0, width, lanes_of(zero)):
        store(a, z, load(own, z, zero))
    for p in range(n):
        simd.forget_loads()
        b, later = at(other, indices[p] * width), at(other, indices[p + AHEAD] * width)
        products = splat(-0.0, zero)
        for z in range(0, width, lanes_of(zero)):
            simd.prefetch((later,), z)
            products = multiply_add(load(a, z, zero), load(b, z, zero), products)
        dot = simd.sum_of(products)
        ratio = splat(data[p] * scale / dot, zero)
        for z in range(0, width, lanes_of(zero)):
            store(sums, z, multiply_add(ratio, load(b, z, zero), load(sums, z, zero)))
        dots[p] = dot


@inline
def _four_rows(other: F32, indices: I32, p: int, width: int) -> Any:
    first, second = at(other, indices[p] * width), at(other, indices[p + 1] * width)
    return first, second, at(other, indices[p + 2] * width), at(other, indices[p + 3] * width)


@inline
def _four_dots(zero: Any, width: int, a: F32, rows: Any, later: Any) -> Any:
    """The dot products of `a` with four rows, while the rows `later` are prefetched."""
    # Adding to minus zero changes no number, so the compiler drops that addition and its register.
    d0 = d1 = d2 = d3 = splat(-0.0, zero)
    for z in range(0, width, lanes_of(zero)):
        if z % LINE == 0:
            simd.forget_loads()
            simd.prefetch(later, z)
        x = load(a, z, zero)
        d0, d1 = multiply_add(x, load(rows[0], z, zero), d0), multiply_add(x, load(rows[1], z, zero), d1)
        d2, d3 = multiply_add(x, load(rows[2], z, zero), d2), multiply_add(x, load(rows[3], z, zero), d3)
    return simd.four_sums(d0, d1, d2, d3)


@inline
def _add_four_at_a_time(zero: Any, width: int, sums: F32, run: Any) -> None:
    """As `_add_one_at_a_time`, with one sum over the lanes and one division for four non-zeros."""
    a, other, indices, data, n, scale, dots = run
    ahead = AHEAD if width <= WIDEST else AHEAD_WIDE
    p = 0
    while p < n:
        rows, later = _four_rows(other, indices, p, width), _four_rows(other, indices, p + ahead, width)
        four = _four_dots(zero, width, a, rows, later[:2])
        store(dots, p, four)
        # The last four may reach into the next row, whose non-zeros then get no weight.
        weights = simd.first_lanes(load(data, p, four), n - p)
        ratios = simd.divide(multiply(weights, splat(scale, four)), four)
        r0, r1 = splat(simd.lane(ratios, 0), zero), splat(simd.lane(ratios, 1), zero)
        r2, r3 = splat(simd.lane(ratios, 2), zero), splat(simd.lane(ratios, 3), zero)
        later = _four_rows(other, indices, p + ahead, width)
        for z in range(0, width, lanes_of(zero)):
            if z % LINE == 0:
                simd.forget_loads()
                simd.prefetch(later[2:], z)
            total = multiply_add(r0, load(rows[0], z, zero), load(sums, z, zero))
            total = multiply_add(r1, load(rows[1], z, zero), total)
            total = multiply_add(r2, load(rows[2], z, zero), total)
            store(sums, z, multiply_add(r3, load(rows[3], z, zero), total))
        p += 4


@inline
def _padded(values: Any, first: int, end: int, nnz: int, spare: Any) -> Any:
    """values[first:end], followed by more that may be read. Near values[nnz], that takes a copy."""
    if end + OVERRUN <= nnz:
        return at(values, first)
    for p in range(end - first):
        spare[p] = values[first + p]
    for p in range(OVERRUN):
        spare[end - first + p] = 0
    return spare


@inline
def _expected_counts(zero: Any, width: int, counts: F32, row: Any, csr: Any, scratch: Any) -> None:
    """Write the expected counts of one row, with its weights times `scale`, and its dot products."""
    a, other, first, end, scale, dots, keep_dots = row
    indices, data, nnz = csr
    spare_indices, spare_data, long_sums = scratch
    p = first
    while True:
        stop = min(p + RUN, end)
        for z in range(0, width, lanes_of(zero)):
            store(counts, z, zero)
        own, columns = simd.in_register(a), _padded(indices, p, stop, nnz, spare_indices)
        weights = _padded(data, p, stop, nnz, spare_data)
        run = own, other, columns, weights, stop - p, scale, simd.in_register(at(dots, p * keep_dots))
        # Measured: one at a time wins on Zen 5 at a width of 64, and four at a time on Zen 3 at any width.
        if lanes_of(zero) == 16 and (48 <= width <= WIDEST or width == LARGE):
            _add_one_at_a_time(zero, width, counts, run)
        else:
            _add_four_at_a_time(zero, width, counts, run)
        if end - first > RUN:
            for z in range(0, width, lanes_of(zero)):
                store(counts, z, simd.add_in_float64(long_sums, z, load(counts, z, zero), p == first))
        p = stop
        if p == end:
            break
    for z in range(0, width, lanes_of(zero)):
        store(counts, z, multiply(load(a, z, zero), load(counts, z, zero)))


@inline
def _write_distribution(
    zero: Any, width: int, row: F32, counts: F32, prior: Single, mask: F32, floors: F32
) -> None:
    total = zero
    for z in range(0, width, lanes_of(zero)):
        smoothed = multiply_add(splat(prior, zero), load(mask, z, zero), load(counts, z, zero))
        store(counts, z, smoothed)
        total = add(total, smoothed)
    inverse = splat(np.float32(1) / simd.sum_of(total), zero)
    for z in range(0, width, lanes_of(zero)):
        store(row, z, simd.maximum(multiply(load(counts, z, zero), inverse), load(floors, z, zero)))


@inline
def _write_sums(zero: Any, width: int, row: F32, counts: F32, carry: int, totals: F32) -> None:
    for z in range(0, width, lanes_of(zero)):
        x = load(counts, z, zero)
        store(totals, z, add(load(totals, z, zero), x))
        store(row, z, add(load(row, z, zero), x) if carry else x)


@inline
def _half_step(
    zero: Any, width: int, counts: F32, rows: Any, matrices: Any, finish: Any, csr: Any, scratch: Any
) -> None:
    first_row, end_row, indptr, scales, dots, keep_dots = rows
    own, other, out = matrices
    normalise, smoothing, mask, floors, carry, totals = finish
    for i in range(first_row, end_row):
        if indptr[i] == indptr[i + 1] and carry:
            continue
        scale = scales[i * normalise]
        row = at(own, i * width), other, indptr[i], indptr[i + 1], scale, dots, keep_dots
        _expected_counts(zero, width, counts, row, csr, scratch)
        if normalise:
            _write_distribution(zero, width, at(out, i * width), counts, smoothing * scale, mask, floors)
        else:
            _write_sums(zero, width, at(out, i * width), counts, carry, totals)


@inline
def _block_dots(dots: F32, indptr: I64, block: int) -> F32:
    """Where a block's dot products go, to be indexed as `data` is. Blocks lie three places apart."""
    return at(dots, 3 * block - indptr[0])


@kernel_for_each("fixed_width", [ANY_WIDTH, *FIXED_WIDTHS])
def half_step(
    fixed_width: int,
    thread: int,
    block: int,
    first_row: int,
    end_row: int,
    width: int,
    floats: F32,
    doubles: F64,
    stride: int,
    mask: F32,
    floors: F32,
    indptr: I64,
    indices: I32,
    data: F32,
    nnz: int,
    scales: F32,
    normalise: int,
    carry: int,
    totals: F32,
    own: F32,
    other: F32,
    out: F32,
    smoothing: Single,
    keep_dots: int,
    dots: F32,
) -> None:
    """One half of an EM step, on a block of the rows of the CSR matrix whose last non-zero is at nnz - 1.

    With `normalise`, row i of `out` (which may be `own`) becomes a distribution: its expected counts at
    scales[i], plus `smoothing` where `mask` is 1, and `floors` at least. Without, it becomes its expected
    counts at scales[0], added to what was there if `carry`, and row `block` of `totals` gains their sum.

    With `keep_dots`, `dots` is filled as by `row_dots`. `floats` and `doubles` are scratch: a row of
    `stride` for each thread, which is width + RUN + 4 at least.
    """
    mine = at(floats, thread * stride)
    counts = simd.stack(own, LARGE) if fixed_width else mine
    dots = _block_dots(dots, indptr, block) if keep_dots else at(mine, width)
    rest = (
        (first_row, end_row, indptr, scales, dots, keep_dots),
        (own, other, out),
        (normalise, smoothing, mask, floors, carry, at(totals, block * width)),
        (indices, data, nnz),
        (simd.stack(indices, PADDED_RUN), simd.stack(data, PADDED_RUN), at(doubles, thread * stride)),
    )
    if fixed_width == 4:
        _half_step(zeros(4), 4, counts, *rest)
    elif fixed_width == 8:
        _half_step(zeros(8), 8, counts, *rest)
    else:
        _half_step(zeros(LANES), fixed_width or width, counts, *rest)


@inline
def _run_dots(zero: Any, width: int, a: F32, other: F32, indices: I32, n: int, dots: F32) -> None:
    for p in range(0, n, 4):
        rows, later = _four_rows(other, indices, p, width), _four_rows(other, indices, p + AHEAD_WIDE, width)
        store(dots, p, _four_dots(zero, width, a, rows, later))


@kernel
def row_dots(
    block: int, first_row: int, end_row: int, indptr: I64, indices: I32, a: F32, b: F32, width: int, dots: F32
) -> None:
    """Write dot(a[i], b[j]) for each non-zero (i, j), in order. Three spare places end a block."""
    spare, dots = simd.stack(indices, PADDED_RUN), _block_dots(dots, indptr, block)
    for i in range(first_row, end_row):
        for p in range(indptr[i], indptr[i + 1], RUN):
            stop = min(p + RUN, indptr[i + 1])
            row, columns = at(a, i * width), _padded(indices, p, stop, indptr[end_row], spare)
            run = row, b, columns, stop - p, at(dots, p)
            if width < LANES:
                _run_dots(zeros(4), width, *run)
            else:
                _run_dots(zeros(LANES), width, *run)


@kernel
def log2_likelihood(
    block: int, first_row: int, end_row: int, indptr: I64, data: F32, dots: F32, sums: F64
) -> None:
    """sums[block] = the sum of data * log2(dots), with `dots` from `row_dots`. Overwrites `dots`."""
    first, end = indptr[first_row], indptr[end_row]
    sums[block] = dot_with_log2(at(data, first), at(_block_dots(dots, indptr, block), first), end - first)
