"""Kernels that work on a block of the rows of a dense matrix, and the log2 and exp2 that kernels use.

A matrix is float32 with `width` floats to a row: one for each topic, and zeros up to whole SIMD vectors. A
block is the rows `first_row` up to `end_row`.

`log2` and `exp2` are polynomials and bit operations, which the compiler can vectorise, unlike library calls.
"""

from typing import Any

import numpy as np

from plsa_cli.native.jit import F32, F64, Single, inline, kernel
from plsa_cli.native.simd import LANES, at, lanes_of, load, maximum, multiply_add, store, zeros

f32 = np.float32
i32 = np.int32

MANTISSA_BITS = 23
# The bits of the float32 sqrt(1/2).
ROOT_HALF_BITS = 0x3F3504F3
# 1.5 * 2**23. Adding it to a float32 leaves the nearest integer in the low bits of the sum.
ROUNDER = f32(12582912.0)
# log2((1 + t) / (1 - t)) is the sum of 2 t**k / (k ln 2) over odd k. These are its coefficients, and the
# last is a little larger than the series has it, which makes up for the terms that are left out.
LOG_T1 = f32(2.88539008)
LOG_T3 = f32(0.96179669)
LOG_T5 = f32(0.57707802)
LOG_T7 = f32(0.4215)
# 2**r is the sum of (r ln 2)**k / k!. These are its coefficients.
EXP_R1 = f32(0.69314718)
EXP_R2 = f32(0.24022651)
EXP_R3 = f32(0.05550411)
EXP_R4 = f32(0.00961813)
EXP_R5 = f32(0.00133336)
EXP_R6 = f32(0.00015404)
# log2 of the largest ratio to the previous iterate that is extrapolated, so that no entry runs away.
LARGEST_LEAP = f32(2.0)


@inline
def log2(x: Single) -> Single:
    """log2(x) = exponent + log2(mantissa), with the mantissa between sqrt(1/2) and sqrt(2)."""
    bits = f32(x).view(i32)
    # Less these bits, the exponent's field steps up at sqrt(1/2) times each power of two, and has no bias.
    exponent = i32(i32(bits - ROOT_HALF_BITS) >> MANTISSA_BITS)
    mantissa = i32(bits - (exponent << MANTISSA_BITS)).view(f32)
    # So mantissa = (1 + t) / (1 - t).
    t = (mantissa - f32(1)) / (mantissa + f32(1))
    t2 = t * t
    return f32(exponent) + t * (LOG_T1 + t2 * (LOG_T3 + t2 * (LOG_T5 + t2 * LOG_T7)))


@inline
def exp2(y: Single) -> Single:
    """2**y = 2**r * 2**round(y), where r is the remainder. The result must be a normal float32."""
    rounded_in_low_bits = y + ROUNDER
    r = y - (rounded_in_low_bits - ROUNDER)
    tail = EXP_R3 + r * (EXP_R4 + r * (EXP_R5 + r * EXP_R6))
    two_to_the_r = f32(1) + r * (EXP_R1 + r * (EXP_R2 + r * tail))
    # Adding to the bits of the exponent multiplies by a power of two.
    bits = f32(two_to_the_r).view(i32) + (f32(rounded_in_low_bits).view(i32) << MANTISSA_BITS)
    return i32(bits).view(f32)


@inline
def dot_with_log2(weights: F32, values: F32, n: int) -> float:
    """The sum of weights * log2(values) over `n` places, in float64. It overwrites `values`."""
    for i in range(n):
        values[i] = log2(values[i])
    # With two sums, an addition need not wait for the one before.
    even_sum = odd_sum = 0.0
    for i in range(0, n - 1, 2):
        even_sum += np.float64(values[i]) * weights[i]
        odd_sum += np.float64(values[i + 1]) * weights[i + 1]
    total = even_sum + odd_sum
    if n % 2:
        total += np.float64(values[n - 1]) * weights[n - 1]
    return total


@inline
def _scale_row(zero: Any, width: int, row: F32, factors: F32, offsets: F32, floors: F32) -> None:
    """`scale_columns` for one row, in vectors of as many lanes as `zero` has."""
    for z in range(0, width, lanes_of(zero)):
        scaled = multiply_add(load(row, z, zero), load(factors, z, zero), load(offsets, z, zero))
        store(row, z, maximum(scaled, load(floors, z, zero)))


@kernel
def scale_columns(
    first_row: int, end_row: int, width: int, factors: F32, offsets: F32, floors: F32, matrix: F32
) -> None:
    """matrix = max(matrix * factors + offsets, floors), where each of those three is one row."""
    for i in range(first_row, end_row):
        if width < LANES:
            _scale_row(zeros(4), width, at(matrix, i * width), factors, offsets, floors)
        else:
            _scale_row(zeros(LANES), width, at(matrix, i * width), factors, offsets, floors)


@kernel
def gather_totals(first_row: int, end_row: int, block_totals: F32, width: int, totals: F64) -> None:
    """Add rows of `block_totals` to `totals`, in order, and set them to zero. Run it as one block."""
    for i in range(first_row, end_row):
        row = at(block_totals, i * width)
        for z in range(width):
            totals[z] += row[z]
            row[z] = 0


@kernel
def copy_rows(first_row: int, end_row: int, matrix: F32, out: F32, width: int) -> None:
    """out = matrix."""
    for i in range(first_row * width, end_row * width):
        out[i] = matrix[i]


@kernel
def temper(first_row: int, end_row: int, matrix: F32, width: int, beta: Single) -> None:
    """matrix = matrix ** beta. Zeros stay zero."""
    values = at(matrix, first_row * width)
    for i in range((end_row - first_row) * width):
        values[i] = exp2(beta * log2(values[i])) if values[i] > 0 else f32(0)


@kernel
def extrapolate(
    first_row: int, end_row: int, current: F32, previous: F32, width: int, momentum: Single, beta: Single
) -> None:
    """previous = (current * clip(current / previous, 1/4, 4) ** momentum) ** beta. Zeros stay zero."""
    now = at(current, first_row * width)
    before = at(previous, first_row * width)
    for i in range((end_row - first_row) * width):
        log_now = log2(now[i])
        leap = log_now - log2(before[i])
        leap = leap if leap < LARGEST_LEAP else LARGEST_LEAP
        leap = leap if leap > -LARGEST_LEAP else -LARGEST_LEAP
        before[i] = exp2(beta * (log_now + momentum * leap)) if now[i] > 0 else f32(0)
