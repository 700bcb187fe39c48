"""Logarithms and powers of whole arrays, by polynomials that the compiler vectorises."""

import numpy as np

from plsa_cli.native.jit import F32, I64, Single, inline, kernel
from plsa_cli.native.simd import at, bits_of, claim, float_of

f32, i32 = np.float32, np.int32
ROOT_HALF_BITS = 0x3F3504F3
ROUNDER = 12582912.0  # 1.5 * 2**23: adding it leaves the nearest integer in the low bits
LARGEST_LEAP = 2.0  # log2 of the largest ratio to the previous iterate that is extrapolated


@inline
def _log2(x: Single) -> Single:
    """x = m * 2**e with m near 1, and log(m) = 2 atanh((m - 1) / (m + 1))."""
    e = i32(i32(bits_of(x) - ROOT_HALF_BITS) >> 23)
    m = float_of(i32(bits_of(x) - (e << 23)))
    t = (m - f32(1)) / (m + f32(1))
    u = t * t
    return f32(e) + t * (f32(2.88539008) + u * (f32(0.96179669) + u * (f32(0.57707802) + u * f32(0.4215))))


@inline
def _exp2(y: Single) -> Single:
    """2**y = 2**round(y) * exp(r log 2), the second factor by its Taylor series."""
    shifted = y + f32(ROUNDER)
    r = y - (shifted - f32(ROUNDER))
    tail = f32(0.05550411) + r * (f32(0.00961813) + r * (f32(0.00133336) + r * f32(0.00015404)))
    near = f32(1) + r * (f32(0.69314718) + r * (f32(0.24022651) + r * tail))
    return float_of(i32(bits_of(near) + (bits_of(shifted) << 23)))


@kernel
def temper(queue: I64, bounds: I64, matrix: F32, beta: Single) -> None:
    """matrix = matrix ** beta, in place. Zeros stay zero. `bounds` counts floats."""
    while True:
        block = claim(queue)
        if block < 0:
            return
        x = at(matrix, bounds[block])
        for i in range(bounds[block + 1] - bounds[block]):
            x[i] = _exp2(beta * _log2(x[i])) if x[i] > 0 else f32(0)


@kernel
def extrapolate(queue: I64, bounds: I64, current: F32, previous: F32, momentum: Single, beta: Single) -> None:
    """previous = (current * clip(current / previous, 1/4, 4) ** momentum) ** beta. Zeros stay zero."""
    while True:
        block = claim(queue)
        if block < 0:
            return
        x, before = at(current, bounds[block]), at(previous, bounds[block])
        for i in range(bounds[block + 1] - bounds[block]):
            now = _log2(x[i])
            leap = now - _log2(before[i])
            leap = leap if leap < f32(LARGEST_LEAP) else f32(LARGEST_LEAP)
            leap = leap if leap > f32(-LARGEST_LEAP) else f32(-LARGEST_LEAP)
            before[i] = _exp2(beta * (now + momentum * leap)) if x[i] > 0 else f32(0)


@kernel
def weighted_log2_sum(values: F32, weights: F32, n: int) -> float:
    """The sum of weights * log2(values). Overwrites `values`."""
    for i in range(n):
        values[i] = _log2(values[i])
    even = odd = 0.0
    for i in range(0, n - 1, 2):
        even += np.float64(values[i]) * weights[i]
        odd += np.float64(values[i + 1]) * weights[i + 1]
    return even + odd + (np.float64(values[n - 1]) * weights[n - 1] if n % 2 else 0.0)
