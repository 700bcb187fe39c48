"""Kernels for the EM step of PLSA, and for its likelihood.

A sparse matrix of counts is modelled as A @ B.T, where A, the `row_factors`, has a row for each of its rows,
and B, the `column_factors`, has a row for each of its columns. Take a row `a` of A, and the non-zeros (j, n)
of that row of the counts. Its expected counts are

    a * sum(n * B[j] / dot(a, B[j]))

Over the documents, with B = p(w|z), they give the new p(z|d). Over the inverted index, with B = p(z|d), they
give the new p(w|z). The posterior is never stored.

Dense matrices are float32 with `width` floats to a row: the topics, and zeros up to whole SIMD vectors. Every
`zero` is a vector of zeros, whose number of lanes is the one that the function works with.

A kernel is called on one block of rows, `first_row` up to `end_row`, with the numbers of that `block` and of
its `thread`. It takes a row's non-zeros in runs of RUN at most. A run is summed in float32, and the runs in
float64. `simd.forget_loads` and `simd.in_register` change no value. They keep the compiler from holding more
in registers than fits there.
"""

from typing import Any, NamedTuple

import numpy as np

from plsa_cli.native import simd
from plsa_cli.native.em_layout import ANY_WIDTH, DOTS_GAP, RUN
from plsa_cli.native.jit import F32, F64, I32, I64, Single, inline, kernel, kernel_for_each
from plsa_cli.native.kernels.matrices import dot_with_log2
from plsa_cli.native.simd import (
    FLOATS_PER_CACHE_LINE,
    LANES,
    add,
    at,
    lanes_of,
    load,
    multiply,
    multiply_add,
    splat,
    store,
    zeros,
)
from plsa_cli.native.target import width_for

AVX512_LANES = 16
# The non-zeros between the one in use and the one whose row of B is prefetched.
AHEAD = 16
# The same for rows that are too wide for the registers, since more of those would crowd the cache.
AHEAD_WIDE = 8
# How far past its end the loop over a run reads: it prefetches, and it takes four non-zeros at a time.
OVERRUN = AHEAD + 4
PADDED_RUN = RUN + OVERRUN
# Up to this width, every width has a version of `half_step`, which keeps a row's sums in registers.
ALL_FIXED_UP_TO = max(64, 8 * LANES)
# With AVX-512 a row of 256 fits in registers too. It is a usual width in models of large user-item logs.
LARGEST_FIXED_WIDTH = 256 if LANES == AVX512_LANES else ALL_FIXED_UP_TO
FIXED_WIDTHS = sorted(
    {LARGEST_FIXED_WIDTH, *(width_for(n_topics) for n_topics in range(1, ALL_FIXED_UP_TO + 1))}
)
# With AVX-512, a fixed width from this one up takes one non-zero at a time. As measured, that wins on Zen 5
# at a width of 64, and four at a time wins on Zen 3 at any width.
ONE_AT_A_TIME_WIDTH = 48


class _Counts(NamedTuple):
    """A CSR matrix, which may be read up to place `data_end`, and what its `data` are multiplied by."""

    indptr: I64
    indices: I32
    data: F32
    data_end: int
    scales: F32


class _Model(NamedTuple):
    """A, B and their dot products. With `keep_dots`, entry p has dots[p]. Else each run starts at 0."""

    row_factors: F32
    column_factors: F32
    dots: F32
    keep_dots: int


class _Output(NamedTuple):
    """What becomes of a row's expected counts. `half_step` explains the fields."""

    matrix: F32
    normalise: int
    smoothing: Single
    topic_mask: F32
    floors: F32
    accumulate: int
    totals: F32


class _Scratch(NamedTuple):
    """A thread's room for one row's expected counts, for its float64 sums, and for a copy of one run."""

    expected: F32
    long_sums: F64
    indices: I32
    data: F32


class _Run(NamedTuple):
    """`n` consecutive non-zeros of the row `a`. `indices` and `data` may be read OVERRUN places further."""

    a: F32
    column_factors: F32
    indices: I32
    data: F32
    n: int
    scale: Single
    dots: F32


@inline
def _add_one_at_a_time(zero: Any, width: int, sums: F32, run: _Run) -> None:
    """Add scale * n * B[j] / dot(a, B[j]) to `sums` for each non-zero (j, n) of `run`, and write the dot."""
    # A copy on the stack becomes registers.
    a = simd.stack(run.a, LARGEST_FIXED_WIDTH)
    for z in range(0, width, lanes_of(zero)):
        store(a, z, load(run.a, z, zero))
    for p in range(run.n):
        simd.forget_loads()
        b = at(run.column_factors, run.indices[p] * width)
        later_b = at(run.column_factors, run.indices[p + AHEAD] * width)
        # Adding to minus zero changes no number, so the compiler drops that addition.
        products = splat(-0.0, zero)
        for z in range(0, width, lanes_of(zero)):
            simd.prefetch((later_b,), z)
            products = multiply_add(load(a, z, zero), load(b, z, zero), products)
        dot = simd.sum_of(products)
        ratio = splat(run.data[p] * run.scale / dot, zero)
        for z in range(0, width, lanes_of(zero)):
            store(sums, z, multiply_add(ratio, load(b, z, zero), load(sums, z, zero)))
        run.dots[p] = dot


@inline
def _four_rows(matrix: F32, indices: I32, p: int, width: int) -> tuple[F32, F32, F32, F32]:
    """The addresses of the rows indices[p : p + 4] of `matrix`."""
    return (
        at(matrix, indices[p] * width),
        at(matrix, indices[p + 1] * width),
        at(matrix, indices[p + 2] * width),
        at(matrix, indices[p + 3] * width),
    )


@inline
def _four_dots(zero: Any, width: int, a: F32, rows: tuple[F32, ...], later_rows: tuple[F32, ...]) -> Any:
    """A vector of the dot products of `a` with four `rows`. Meanwhile `later_rows` are prefetched."""
    # Adding to minus zero changes no number, so the compiler drops that addition and its register.
    products_0 = products_1 = products_2 = products_3 = splat(-0.0, zero)
    for z in range(0, width, lanes_of(zero)):
        if z % FLOATS_PER_CACHE_LINE == 0:
            simd.forget_loads()
            simd.prefetch(later_rows, z)
        part_of_a = load(a, z, zero)
        products_0 = multiply_add(part_of_a, load(rows[0], z, zero), products_0)
        products_1 = multiply_add(part_of_a, load(rows[1], z, zero), products_1)
        products_2 = multiply_add(part_of_a, load(rows[2], z, zero), products_2)
        products_3 = multiply_add(part_of_a, load(rows[3], z, zero), products_3)
    return simd.four_sums(products_0, products_1, products_2, products_3)


@inline
def _add_four_at_a_time(zero: Any, width: int, sums: F32, run: _Run) -> None:
    """As `_add_one_at_a_time`, but four non-zeros share one sum over the lanes and one division.

    Of the four rows that lie ahead, two are prefetched during the dot products, and two during the sums.
    """
    ahead = AHEAD if width <= ALL_FIXED_UP_TO else AHEAD_WIDE
    p = 0
    while p < run.n:
        rows = _four_rows(run.column_factors, run.indices, p, width)
        later_rows = _four_rows(run.column_factors, run.indices, p + ahead, width)
        dots = _four_dots(zero, width, run.a, rows, later_rows[:2])
        store(run.dots, p, dots)
        # The last four may reach into the next row, whose non-zeros then get no weight.
        weights = simd.first_lanes(load(run.data, p, dots), run.n - p)
        ratios = simd.divide(multiply(weights, splat(run.scale, dots)), dots)
        ratio_0 = splat(simd.lane(ratios, 0), zero)
        ratio_1 = splat(simd.lane(ratios, 1), zero)
        ratio_2 = splat(simd.lane(ratios, 2), zero)
        ratio_3 = splat(simd.lane(ratios, 3), zero)
        # These addresses are worked out again, so that they need no registers in between.
        later_rows = _four_rows(run.column_factors, run.indices, p + ahead, width)
        for z in range(0, width, lanes_of(zero)):
            if z % FLOATS_PER_CACHE_LINE == 0:
                simd.forget_loads()
                simd.prefetch(later_rows[2:], z)
            total = multiply_add(ratio_0, load(rows[0], z, zero), load(sums, z, zero))
            total = multiply_add(ratio_1, load(rows[1], z, zero), total)
            total = multiply_add(ratio_2, load(rows[2], z, zero), total)
            total = multiply_add(ratio_3, load(rows[3], z, zero), total)
            store(sums, z, total)
        p += 4


@inline
def _with_overrun(values: Any, first: int, end: int, n_readable: int, spare: Any) -> Any:
    """The address of values[first:end], followed by OVERRUN more that may be read.

    Only `n_readable` values exist. Near their end, the result is a copy in `spare`, followed by zeros.
    """
    if end + OVERRUN <= n_readable:
        return at(values, first)
    for p in range(end - first):
        spare[p] = values[first + p]
    for p in range(OVERRUN):
        spare[end - first + p] = 0
    return spare


@inline
def _write_expected_counts(
    zero: Any, width: int, row: int, scale: Single, counts: _Counts, model: _Model, scratch: _Scratch
) -> None:
    """Write a * sum(scale * n * B[j] / dot(a, B[j])) for one row to `scratch.expected`, a run at a time."""
    a = at(model.row_factors, row * width)
    first = counts.indptr[row]
    end = counts.indptr[row + 1]
    sums = scratch.expected
    run_first = first
    while True:
        run_end = min(run_first + RUN, end)
        for z in range(0, width, lanes_of(zero)):
            store(sums, z, zero)
        run = _Run(
            a=simd.in_register(a),
            column_factors=model.column_factors,
            indices=_with_overrun(counts.indices, run_first, run_end, counts.data_end, scratch.indices),
            data=_with_overrun(counts.data, run_first, run_end, counts.data_end, scratch.data),
            n=run_end - run_first,
            scale=scale,
            # The product picks an offset of 0 without a branch.
            dots=simd.in_register(at(model.dots, run_first * model.keep_dots)),
        )
        if lanes_of(zero) == AVX512_LANES and (
            ONE_AT_A_TIME_WIDTH <= width <= ALL_FIXED_UP_TO or width == LARGEST_FIXED_WIDTH
        ):
            _add_one_at_a_time(zero, width, sums, run)
        else:
            _add_four_at_a_time(zero, width, sums, run)
        if end - first > RUN:
            # The first run starts the float64 sums afresh. After the last, `sums` has the whole row's.
            for z in range(0, width, lanes_of(zero)):
                so_far = simd.add_in_float64(scratch.long_sums, z, load(sums, z, zero), run_first == first)
                store(sums, z, so_far)
        run_first = run_end
        if run_first == end:
            break
    for z in range(0, width, lanes_of(zero)):
        store(scratch.expected, z, multiply(load(a, z, zero), load(sums, z, zero)))


@inline
def _write_distribution(
    zero: Any, width: int, out_row: F32, expected: F32, prior: Single, output: _Output
) -> None:
    """out_row = expected + prior, normalised, and at least the floors. It overwrites `expected`."""
    total = zero
    for z in range(0, width, lanes_of(zero)):
        smoothed = multiply_add(splat(prior, zero), load(output.topic_mask, z, zero), load(expected, z, zero))
        store(expected, z, smoothed)
        total = add(total, smoothed)
    inverse = splat(np.float32(1) / simd.sum_of(total), zero)
    for z in range(0, width, lanes_of(zero)):
        probabilities = multiply(load(expected, z, zero), inverse)
        store(out_row, z, simd.maximum(probabilities, load(output.floors, z, zero)))


@inline
def _write_sums(zero: Any, width: int, out_row: F32, expected: F32, output: _Output) -> None:
    """Write `expected` to `out_row`, or add it if the output accumulates. Add it to the totals too."""
    for z in range(0, width, lanes_of(zero)):
        sums = load(expected, z, zero)
        store(output.totals, z, add(load(output.totals, z, zero), sums))
        if output.accumulate:
            sums = add(load(out_row, z, zero), sums)
        store(out_row, z, sums)


@inline
def _update_rows(
    zero: Any,
    width: int,
    first_row: int,
    end_row: int,
    counts: _Counts,
    model: _Model,
    output: _Output,
    scratch: _Scratch,
) -> None:
    """The loop of `half_step`, once the width of a vector is settled."""
    for i in range(first_row, end_row):
        is_empty = counts.indptr[i] == counts.indptr[i + 1]
        if is_empty and output.accumulate:
            continue
        # The product picks scales[i] or scales[0] without a branch.
        scale = counts.scales[i * output.normalise]
        _write_expected_counts(zero, width, i, scale, counts, model, scratch)
        if output.normalise:
            prior = output.smoothing * scale
            _write_distribution(zero, width, at(output.matrix, i * width), scratch.expected, prior, output)
        else:
            _write_sums(zero, width, at(output.matrix, i * width), scratch.expected, output)


@inline
def _block_dots(dots: F32, indptr: I64, block: int) -> F32:
    """Where a block's dot products go, to be indexed as `data` is.

    They are written four at a time, so DOTS_GAP places after each block take what spills over its end.
    """
    return at(dots, DOTS_GAP * block - indptr[0])


@kernel_for_each("fixed_width", [ANY_WIDTH, *FIXED_WIDTHS])
def half_step(
    fixed_width: int,
    thread: int,
    block: int,
    first_row: int,
    end_row: int,
    width: int,
    float_scratch: F32,
    double_scratch: F64,
    scratch_stride: int,
    topic_mask: F32,
    floors: F32,
    indptr: I64,
    indices: I32,
    data: F32,
    data_end: int,
    scales: F32,
    normalise: int,
    accumulate: int,
    block_totals: F32,
    row_factors: F32,
    column_factors: F32,
    out: F32,
    smoothing: Single,
    keep_dots: int,
    dots: F32,
) -> None:
    """One half of an EM step, on a block of the rows of a CSR matrix whose non-zeros end at `data_end`.

    With `normalise`, row i of `out` becomes a distribution: its expected counts, plus `smoothing` where
    `topic_mask` is 1, normalised, and `floors` at least. The row's `data` and `smoothing` are both multiplied
    by scales[i], which cancels, to keep them within float32's range. `out` may be `row_factors`.

    Without `normalise`, row i of `out` becomes its expected counts times scales[0], which with `accumulate`
    are added to what was there. Row `block` of `block_totals` gains their sum over the block.

    With `keep_dots`, `dots` is filled as by `row_dots`. The three flags are 0 or 1. Each thread has a row of
    `scratch_stride` in both scratch arrays, which must be width + RUN + 4 at least.

    It is compiled once for each `fixed_width`, which is then a constant that equals `width`, or ANY_WIDTH, 0.
    """
    thread_floats = at(float_scratch, thread * scratch_stride)
    # On the stack, a row of fixed width becomes registers.
    expected = simd.stack(row_factors, LARGEST_FIXED_WIDTH) if fixed_width else thread_floats
    block_dots = _block_dots(dots, indptr, block) if keep_dots else at(thread_floats, width)
    counts = _Counts(indptr=indptr, indices=indices, data=data, data_end=data_end, scales=scales)
    model = _Model(
        row_factors=row_factors, column_factors=column_factors, dots=block_dots, keep_dots=keep_dots
    )
    output = _Output(
        matrix=out,
        normalise=normalise,
        smoothing=smoothing,
        topic_mask=topic_mask,
        floors=floors,
        accumulate=accumulate,
        totals=at(block_totals, block * width),
    )
    scratch = _Scratch(
        expected=expected,
        indices=simd.stack(indices, PADDED_RUN),
        data=simd.stack(data, PADDED_RUN),
        long_sums=at(double_scratch, thread * scratch_stride),
    )
    if fixed_width == 4:
        _update_rows(zeros(4), 4, first_row, end_row, counts, model, output, scratch)
    elif fixed_width == 8:
        _update_rows(zeros(8), 8, first_row, end_row, counts, model, output, scratch)
    else:
        row_width = width if fixed_width == ANY_WIDTH else fixed_width
        _update_rows(zeros(LANES), row_width, first_row, end_row, counts, model, output, scratch)


@inline
def _write_dots(zero: Any, width: int, a: F32, column_factors: F32, indices: I32, n: int, dots: F32) -> None:
    """dots[p] = dot(a, column_factors[indices[p]]) for p below `n`, which is rounded up to whole fours."""
    for p in range(0, n, 4):
        rows = _four_rows(column_factors, indices, p, width)
        later_rows = _four_rows(column_factors, indices, p + AHEAD_WIDE, width)
        store(dots, p, _four_dots(zero, width, a, rows, later_rows))


@kernel
def row_dots(
    block: int,
    first_row: int,
    end_row: int,
    indptr: I64,
    indices: I32,
    row_factors: F32,
    column_factors: F32,
    width: int,
    dots: F32,
) -> None:
    """Write dot(A[i], B[j]) for each non-zero (i, j) to `dots`, in order, with a gap after each block."""
    spare_indices = simd.stack(indices, PADDED_RUN)
    block_dots = _block_dots(dots, indptr, block)
    for i in range(first_row, end_row):
        for first in range(indptr[i], indptr[i + 1], RUN):
            end = min(first + RUN, indptr[i + 1])
            a = at(row_factors, i * width)
            columns = _with_overrun(indices, first, end, indptr[end_row], spare_indices)
            run_dots = at(block_dots, first)
            if width < LANES:
                _write_dots(zeros(4), width, a, column_factors, columns, end - first, run_dots)
            else:
                _write_dots(zeros(LANES), width, a, column_factors, columns, end - first, run_dots)


@kernel
def log2_likelihood(
    block: int, first_row: int, end_row: int, indptr: I64, data: F32, dots: F32, block_likelihoods: F64
) -> None:
    """block_likelihoods[block] = sum(data * log2(dots)), with `dots` from `row_dots`. It overwrites those."""
    first = indptr[first_row]
    end = indptr[end_row]
    block_dots = _block_dots(dots, indptr, block)
    block_likelihoods[block] = dot_with_log2(at(data, first), at(block_dots, first), end - first)
