"""Reading and writing text: finding tokens, parsing numbers, and spelling probabilities.

Tokens are looked up in a hash table of those met lately. Each slot has a key of two words and the token's
number, and a token of up to sixteen bytes is its own key.

A probability is written as fourteen bytes, such as `<TAB>1.2345678E-03`. Several bytes at a time are held in
an integer, the first of them lowest.
"""

from typing import Any

import numpy as np

from plsa_cli.native.jit import F32, F64, I32, I64, U8, inline, kernel
from plsa_cli.native.simd import at, load_bytes, store_bytes

SPACE, TAB, LINE_FEED, COLON, SEMICOLON, POINT, ZERO = b" \t\n:;.0"
KEY_BYTES = 16
# Such a decimal is an exact double over an exact power of ten, so one division rounds it correctly.
MOST_DIGITS = 15
SCATTER = 0x1E3779B97F4A7C15
FOUR_ZEROS, EXPONENT_ZERO = (int.from_bytes(text, "little") for text in (b"0000", b"E-00"))
i32 = np.int32


@inline
def _key_of(text: U8, first: int, length: int, table: I64, slot_bits: int) -> Any:
    """A token's key, and its slot. Two shifts of up to 32 bits make the mask of up to eight bytes."""
    n_low, n_high = 4 * min(length, 8), 4 * max(min(length, KEY_BYTES) - 8, 0)
    low = load_bytes(text, first) & ~(-1 << n_low << n_low)
    high = load_bytes(text, first + 8) & ~(-1 << n_high << n_high)
    slot = ((low + high * 31) * SCATTER >> 64 - slot_bits) & (1 << slot_bits) - 1
    return low, high, at(table, 3 * slot)


@kernel
def find_tokens(
    text: U8, n_bytes: int, translation: U8, table: I64, slot_bits: int, edges: I32, numbers: I32
) -> int:
    """Translate `text` in place and count its tokens. One that is not in `table` gets the number -1.

    `edges` gets where each starts and ends. Once translated, the text must have no NUL and end in a space,
    after which KEY_BYTES more may be read. No branch depends on the text, since none could be predicted.
    """
    n_edges = 0
    for p in range(n_bytes):
        text[p] = byte = translation[text[p]]
        edges[n_edges] = p
        n_edges += (n_edges ^ (byte != SPACE)) & 1
    for i in range(n_edges // 2):
        length = edges[2 * i + 1] - edges[2 * i]
        low, high, slot = _key_of(text, edges[2 * i], length, table, slot_bits)
        numbers[i] = slot[2] if (slot[0] == low) & (slot[1] == high) & (length <= KEY_BYTES) else -1
    return n_edges // 2


@kernel
def remember_tokens(
    text: U8, n_tokens: int, table: I64, slot_bits: int, starts: I32, lengths: I32, numbers: I32
) -> None:
    for i in range(n_tokens):
        low, high, slot = _key_of(text, starts[i], lengths[i], table, slot_bits)
        if lengths[i] <= KEY_BYTES:
            slot[0], slot[1], slot[2] = low, high, numbers[i]


@kernel
def take_weights(text: U8, n_bytes: int, max_word_bytes: int, weights: F64) -> int:
    """Read the weight of each `word:weight` field, and blank it and its colon. Returns how many there are.

    Returns -1 at the first field that is anything but a word, one colon and a plain decimal such as 2.5.
    The text must end in a line feed.
    """
    count = p = 0
    while p < n_bytes:
        if text[p] > SPACE:
            first = p
            while text[p] > SPACE and text[p] != COLON:
                p += 1
            if text[p] != COLON or not 0 < p - first <= max_word_bytes:
                return -1
            text[p] = SPACE
            p += 1
            whole, n_digits, divisor = 0, 0, 0
            while ZERO <= text[p] <= ZERO + 9 or (text[p] == POINT and not divisor):
                if text[p] == POINT:
                    divisor = 1
                else:
                    whole, n_digits, divisor = 10 * whole + text[p] - ZERO, n_digits + 1, 10 * divisor
                text[p] = SPACE
                p += 1
            if not 0 < n_digits <= MOST_DIGITS:
                return -1
            weights[count] = whole / divisor if divisor else whole
            count += 1
        if not (text[p] == SPACE or text[p] == TAB or text[p] == LINE_FEED):
            return -1
        p += 1
    return count


@kernel
def take_numbers(
    text: U8, n_rows: int, separator: int, n_columns: int, is_id: U8, ids: I64, values: F64
) -> int:
    """Read `n_rows` lines of `n_columns` plain numbers into `ids` or `values`, which are both columns x rows.

    Returns 0 at the first field that is anything else, or that is an id spelled as 007 or 1.0 is.
    """
    p = 0
    for row in range(n_rows):
        for column in range(n_columns):
            first, whole, divisor = p, 0, 1
            while ZERO <= text[p] <= ZERO + 9:
                whole = 10 * whole + text[p] - ZERO
                p += 1
            if text[p] == POINT and not is_id[column] and separator != SEMICOLON:
                p += 1
                while ZERO <= text[p] <= ZERO + 9 and p - first <= MOST_DIGITS:
                    whole, divisor = 10 * whole + text[p] - ZERO, 10 * divisor
                    p += 1
                if divisor == 1:
                    return 0
            if (
                text[p] != (separator if column + 1 < n_columns else LINE_FEED)
                or not 0 < p - first < 20
                or whole < 0
            ):
                return 0
            if not is_id[column]:
                values[column * n_rows + row] = whole / divisor
            elif text[first] != ZERO or p - first == 1:
                ids[column * n_rows + row] = whole
            else:
                return 0
            p += 1
    return 1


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
    names: U8,
    name_offsets: I64,
    heads: I32,
    tails: I32,
    exponents: I32,
    n_rows: int,
    n_columns: int,
    text: U8,
) -> int:
    """Write a line for each name and its row of spelled numbers, and return their length.

    Each name is followed by one separator byte.
    """
    end = 0
    for i in range(n_rows):
        for p in range(name_offsets[i], name_offsets[i + 1] - 1):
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
