"""Writing probabilities as text, each as fourteen bytes such as `<TAB>1.2345678E-03`.

Four characters at a time are held in an int32, with the first in its lowest byte. A number is three of
those: its head "1234", its tail "5678" and its exponent "E-03". To spell a number is to work those out.
"""

import numpy as np

from plsa_cli.native.jit import F32, I32, I64, U8, Int32, inline, kernel
from plsa_cli.native.layouts import BYTES_PER_NUMBER
from plsa_cli.native.simd import at, store_bytes

TAB = ord("\t")
LINE_FEED = ord("\n")
POINT = ord(".")
BYTE_BITS = 8
BYTE_MASK = 0xFF
# Adding four digits, one to a byte, to these gives their text.
FOUR_ZEROS = int.from_bytes(b"0000", "little")
EXPONENT_ZERO = int.from_bytes(b"E-00", "little")
# Where the tail starts in a number's text.
TAIL_OFFSET = len("\t1.234")

# From this on, a mantissa of eight digits would round to 10.
MANTISSA_LIMIT = 9.99999995
# Makes a whole number of a mantissa's eight digits.
MANTISSA_SCALE = 1e7

# Vector instructions cannot divide integers, so a product and a shift stand for each division:
# n // 100 == n * 5243 >> 19 for every n below 10,000, and n // 10 == n * 103 >> 10 for every n below 100.
HUNDREDTH = 5243
HUNDREDTH_SHIFT = 19
TENTH = 103
TENTH_SHIFT = 10
# The lowest four bits of each half of an int32, which are room for a digit.
DIGIT_IN_EACH_HALF = 0xF000F


@inline
def _shifted(mantissa: float, exponent: Int32, n_places: int, factor: float) -> tuple[float, Int32]:
    """Move the point right by `n_places`, if the mantissa then stays below 10. `factor` is 10**n_places."""
    if mantissa * factor < MANTISSA_LIMIT:
        return mantissa * factor, np.int32(exponent + n_places)
    return mantissa, exponent


@inline
def _normalised(value: float) -> tuple[float, Int32]:
    """The mantissa from 1 to 10 and the exponent for which value == mantissa * 10**-exponent.

    It is a binary search for the exponent, which for a float32 is below 64. Zero gives 0 and 63.
    """
    mantissa, exponent = _shifted(value, np.int32(0), 32, 1e32)
    mantissa, exponent = _shifted(mantissa, exponent, 16, 1e16)
    mantissa, exponent = _shifted(mantissa, exponent, 8, 1e8)
    mantissa, exponent = _shifted(mantissa, exponent, 4, 1e4)
    mantissa, exponent = _shifted(mantissa, exponent, 2, 1e2)
    return _shifted(mantissa, exponent, 1, 1e1)


@inline
def _four_digits(number: Int32) -> Int32:
    """The digits of a number below 10,000, one to a byte.

    Numba widens every result to int64. The casts narrow it again, so that twice as many fit a vector.
    """
    first_pair = np.int32(np.int32(number * HUNDREDTH) >> HUNDREDTH_SHIFT)
    second_pair = number - 100 * first_pair
    # With a pair of digits in each half of the integer, one product divides both by 10.
    pairs = np.int32(first_pair | (second_pair << 2 * BYTE_BITS))
    tens = np.int32((np.int32(pairs * TENTH) >> TENTH_SHIFT) & DIGIT_IN_EACH_HALF)
    units = pairs - 10 * tens
    return np.int32(tens | (units << BYTE_BITS))


@kernel
def spell_numbers(values: F32, n: int, heads: I32, tails: I32, exponents: I32) -> None:
    """Write the head, the tail and the exponent of each of `n` values from 0 to 1.

    The loop has no table, and no choice that needs a branch, so that the compiler vectorises it.
    """
    for i in range(n):
        mantissa, exponent = _normalised(np.float64(values[i]))
        eight_digits = np.int32(mantissa * MANTISSA_SCALE + 0.5)
        # This is eight_digits // 10,000. The half keeps the product's rounding from changing the result.
        head = np.int32((eight_digits + 0.5) * 1e-4)
        tail = np.int32(eight_digits - 10_000 * head)
        heads[i] = FOUR_ZEROS + _four_digits(head)
        tails[i] = FOUR_ZEROS + _four_digits(tail)
        # Zero is written as 0.0000000E-00. The exponent's digits are 00xx, so "E-" stays as it is.
        exponents[i] = EXPONENT_ZERO + _four_digits(exponent if eight_digits else np.int32(0))


@inline
def _write_number(out: U8, head: int, tail: int, exponent: int) -> None:
    """Write a number's fourteen bytes as two stores of eight, of which the second overlaps the first."""
    first_digit = head & BYTE_MASK
    next_digits = head >> BYTE_BITS
    opening = TAB | (first_digit << BYTE_BITS) | (POINT << 2 * BYTE_BITS) | (next_digits << 3 * BYTE_BITS)
    store_bytes(out, 0, opening)
    store_bytes(out, TAIL_OFFSET, tail | (exponent << 4 * BYTE_BITS))


@kernel
def format_rows(
    names: U8,
    name_offsets: I64,
    heads: I32,
    tails: I32,
    exponents: I32,
    n_rows: int,
    n_columns: int,
    text: U8,
) -> int:
    """Write to `text` a line for each name and its row of spelled numbers. Returns the number of bytes.

    Name i starts at names[name_offsets[i]], and is followed by one separator byte, which is not copied.
    """
    n_bytes = 0
    for i in range(n_rows):
        for p in range(name_offsets[i], name_offsets[i + 1] - 1):
            text[n_bytes] = names[p]
            n_bytes += 1
        for p in range(i * n_columns, (i + 1) * n_columns):
            _write_number(at(text, n_bytes), heads[p], tails[p], exponents[p])
            n_bytes += BYTES_PER_NUMBER
        text[n_bytes] = LINE_FEED
        n_bytes += 1
    return n_bytes
