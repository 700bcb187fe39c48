"""Operations on a block of a matrix's rows. Logarithms and powers are polynomials, which vectorise."""

from typing import Any

import numpy as np

from plsa_cli.native.jit import F32, F64, Single, inline, kernel
from plsa_cli.native.simd import LANES, at, lanes_of, load, maximum, multiply_add, store, zeros

f32, i32 = np.float32, np.int32
ROOT_HALF_BITS = 0x3F3504F3
ROUNDER = 12582912.0  # 1.5 * 2**23: adding it leaves the nearest integer in the low bits
LARGEST_LEAP = 2.0  # log2 of the largest ratio to the previous iterate that is extrapolated


@inline
def log2(x: Single) -> Single:
    """x = m * 2**e with m near 1, and log(m) = 2 atanh((m - 1) / (m + 1))."""
    e = i32(i32(f32(x).view(i32) - ROOT_HALF_BITS) >> 23)
    m = i32(f32(x).view(i32) - (e << 23)).view(f32)
    t = (m - f32(1)) / (m + f32(1))
    u = t * t
    return f32(e) + t * (f32(2.88539008) + u * (f32(0.96179669) + u * (f32(0.57707802) + u * f32(0.4215))))


@inline
def exp2(y: Single) -> Single:
    """2**y = 2**round(y) * exp(r log 2), the second factor by its Taylor series."""
    shifted = y + f32(ROUNDER)
    r = y - (shifted - f32(ROUNDER))
    tail = f32(0.05550411) + r * (f32(0.00961813) + r * (f32(0.00133336) + r * f32(0.00015404)))
    near = f32(1) + r * (f32(0.69314718) + r * (f32(0.24022651) + r * tail))
    return i32(f32(near).view(i32) + (f32(shifted).view(i32) << 23)).view(f32)


@inline
def _scale_row(zero: Any, width: int, row: F32, factors: F32, offsets: F32, floors: F32) -> None:
    for z in range(0, width, lanes_of(zero)):
        scaled = multiply_add(load(row, z, zero), load(factors, z, zero), load(offsets, z, zero))
        store(row, z, maximum(scaled, load(floors, z, zero)))


@kernel
def scale_columns(
    first_row: int, end_row: int, width: int, factors: F32, offsets: F32, floors: F32, matrix: F32
) -> None:
    """matrix = max(matrix * factors + offsets, floors), each of those a row."""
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
    for i in range(first_row * width, end_row * width):
        out[i] = matrix[i]


@kernel
def temper(first_row: int, end_row: int, matrix: F32, width: int, beta: Single) -> None:
    """matrix = matrix ** beta, in place. Zeros stay zero."""
    x = at(matrix, first_row * width)
    for i in range((end_row - first_row) * width):
        x[i] = exp2(beta * log2(x[i])) if x[i] > 0 else f32(0)


@kernel
def extrapolate(
    first_row: int, end_row: int, current: F32, previous: F32, width: int, momentum: Single, beta: Single
) -> None:
    """previous = (current * clip(current / previous, 1/4, 4) ** momentum) ** beta. Zeros stay zero."""
    x, before = at(current, first_row * width), at(previous, first_row * width)
    for i in range((end_row - first_row) * width):
        now = log2(x[i])
        leap = now - log2(before[i])
        leap = leap if leap < f32(LARGEST_LEAP) else f32(LARGEST_LEAP)
        leap = leap if leap > f32(-LARGEST_LEAP) else f32(-LARGEST_LEAP)
        before[i] = exp2(beta * (now + momentum * leap)) if x[i] > 0 else f32(0)


@inline
def dot_with_log2(weights: F32, values: F32, n: int) -> float:
    """The sum of weights * log2(values). Overwrites `values`."""
    for i in range(n):
        values[i] = log2(values[i])
    even = odd = 0.0
    for i in range(0, n - 1, 2):
        even += np.float64(values[i]) * weights[i]
        odd += np.float64(values[i + 1]) * weights[i + 1]
    return even + odd + (np.float64(values[n - 1]) * weights[n - 1] if n % 2 else 0.0)
