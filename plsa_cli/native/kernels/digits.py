"""Writing probabilities as text, which otherwise takes longer than training.

A number is fourteen bytes, such as `<TAB>1.2345678E-03`. Several bytes at a time are held in an integer,
the first of them lowest.
"""

from typing import Any

import numpy as np

from plsa_cli.native.jit import F32, I32, I64, U8, inline, kernel
from plsa_cli.native.simd import at, store_bytes

i32 = np.int32
TAB, LINE_FEED, POINT = b"\t\n."
FOUR_ZEROS, EXPONENT_ZERO = (int.from_bytes(text, "little") for text in (b"0000", b"E-00"))


@inline
def _shifted(x: float, exponent: Any, places: int, factor: float) -> Any:
    """Move the point by `places`, if x then still rounds to less than 10. `factor` is 10**places."""
    fits = x * factor < 9.99999995
    return x * factor if fits else x, i32(exponent + places * fits)


@inline
def _four_digits(number: Any) -> Any:
    """The digits of a number below 10,000, one to a byte."""
    hundreds = i32(i32(number * 5243) >> 19)
    pairs = i32(hundreds | (number - 100 * hundreds) << 16)
    tens = i32(i32(pairs * 103) >> 10 & 0xF000F)
    return i32(tens | (pairs - 10 * tens) << 8)


@kernel
def spell_numbers(values: F32, n: int, heads: I32, tails: I32, exponents: I32) -> None:
    """For values from 0 to 1: the first four digits, the next four, and the exponent, as text.

    The loop has no branch and no table, so that the compiler vectorises it.
    """
    for i in range(n):
        x, e = _shifted(np.float64(values[i]), i32(0), 32, 1e32)
        x, e = _shifted(x, e, 16, 1e16)
        x, e = _shifted(x, e, 8, 1e8)
        x, e = _shifted(x, e, 4, 1e4)
        x, e = _shifted(x, e, 2, 1e2)
        x, e = _shifted(x, e, 1, 1e1)
        digits = i32(x * 1e7 + 0.5)
        head = i32((digits + 0.5) * 1e-4)
        heads[i] = FOUR_ZEROS + _four_digits(head)
        tails[i] = FOUR_ZEROS + _four_digits(i32(digits - 10000 * head))
        exponents[i] = EXPONENT_ZERO + _four_digits(e if digits else i32(0))


@kernel
def format_rows(
    names: U8, name_starts: I64, heads: I32, tails: I32, exponents: I32, n_rows: int, n_columns: int, text: U8
) -> int:
    """Write a line for each name and its row of spelled numbers, and return their length.

    Each name is followed by one separator byte.
    """
    end = 0
    for i in range(n_rows):
        for p in range(name_starts[i], name_starts[i + 1] - 1):
            text[end] = names[p]
            end += 1
        for p in range(i * n_columns, (i + 1) * n_columns):
            out, head, tail, exponent = at(text, end), heads[p], tails[p], exponents[p]
            store_bytes(out, 0, TAB | (head & 255) << 8 | POINT << 16 | head >> 8 << 24)
            store_bytes(out, 6, tail | exponent << 32)
            end += 14
        text[end] = LINE_FEED
        end += 1
    return end
