"""Finding the pieces of a text, with a table of those met lately.

The table has a key of two words and a number in each slot. A piece of up to sixteen bytes is its own key.
"""

from typing import Any

from plsa_cli.native.jit import F64, I32, I64, U8, inline, kernel
from plsa_cli.native.simd import at

SPACE, TAB, LINE_FEED, COLON, POINT, ZERO = b" \t\n:.0"
KEY_BYTES = 16
# Such a decimal is an exact double over an exact power of ten, so one division rounds it correctly.
MOST_DIGITS = 15
SCATTER = 0x1E3779B97F4A7C15


@inline
def _piece_at(text: U8, first: int, table: I64, slot_bits: int) -> Any:
    """Where the piece ends, its key, and its slot."""
    end, low, high = first, 0, 0
    while text[end] != SPACE:
        high = high << 8 | (low >> 56) & 255
        low = (low << 8) + text[end]
        end += 1
    slot = ((low + high * 31) * SCATTER >> 64 - slot_bits) & (1 << slot_bits) - 1
    return end, low, high, at(table, 3 * slot)


@kernel
def find_pieces(
    text: U8, n: int, translation: U8, table: I64, slot_bits: int, firsts: I32, ends: I32, numbers: I32
) -> int:
    """Translate `text` in place and count its pieces. One that is not in `table` gets the number -1.

    Once translated, the text must end in a space and have no NUL.
    """
    for p in range(n):
        text[p] = translation[text[p]]
    count = p = 0
    while p < n:
        if text[p] != SPACE:
            end, low, high, slot = _piece_at(text, p, table, slot_bits)
            firsts[count], ends[count] = p, end
            numbers[count] = slot[2] if (slot[0] == low) & (slot[1] == high) & (end - p <= KEY_BYTES) else -1
            count += 1
            p = end
        p += 1
    return count


@kernel
def remember_pieces(text: U8, n: int, table: I64, slot_bits: int, firsts: I32, numbers: I32) -> None:
    for i in range(n):
        end, low, high, slot = _piece_at(text, firsts[i], table, slot_bits)
        if end - firsts[i] <= KEY_BYTES:
            slot[0], slot[1], slot[2] = low, high, numbers[i]


@kernel
def take_weights(text: U8, n: int, longest_word: int, weights: F64) -> int:
    """Read the weight of each `word:weight` field, and blank it and its colon. Returns how many there are.

    Returns -1 at the first field that is anything but a word, one colon and a plain decimal such as 2.5.
    The text must end in a line feed.
    """
    count = p = 0
    while p < n:
        if text[p] > SPACE:
            first = p
            while text[p] > SPACE and text[p] != COLON:
                p += 1
            if text[p] != COLON or not 0 < p - first <= longest_word:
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
