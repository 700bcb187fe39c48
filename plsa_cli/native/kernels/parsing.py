"""Fast parsers for text that holds only plain numbers, such as 12 or 2.5. They give up at anything else.

A decimal is read as its digits without the point, and the power of ten that those are to be divided by.
"""

from typing import NamedTuple

from plsa_cli.native.jit import F64, I64, U8, inline, kernel

SPACE = ord(" ")
TAB = ord("\t")
LINE_FEED = ord("\n")
COLON = ord(":")
SEMICOLON = ord(";")
POINT = ord(".")
ZERO = ord("0")
NINE = ord("9")

# With this many digits at most, a decimal is an exact double over an exact power of ten, so one division
# rounds it correctly.
MOST_DIGITS = 15
# A whole number of this many digits either fits an int64 or overflows it to a negative one, which shows.
MOST_WHOLE_DIGITS = 19


class Decimal(NamedTuple):
    """The number digits / divisor, which is valid only if `is_plain`, and the text position after it."""

    is_plain: bool
    digits: int
    divisor: int
    end: int


@inline
def _is_digit(byte: int) -> bool:
    return ZERO <= byte <= NINE


@inline
def _take_decimal(text: U8, p: int) -> Decimal:
    """Read the decimal at text[p], and overwrite it with spaces. Its divisor is 0 if it has no point."""
    digits = 0
    n_digits = 0
    divisor = 0
    while _is_digit(text[p]) or (text[p] == POINT and not divisor):
        if text[p] == POINT:
            divisor = 1
        else:
            digits = 10 * digits + text[p] - ZERO
            n_digits += 1
            divisor *= 10
        text[p] = SPACE
        p += 1
    return Decimal(is_plain=0 < n_digits <= MOST_DIGITS, digits=digits, divisor=divisor, end=p)


@kernel
def take_weights(text: U8, n_bytes: int, max_word_bytes: int, weights: F64) -> int:
    """Read the weight of each `word:weight` field, and blank it and its colon. Returns how many there are.

    Returns -1 at the first field that is anything but a word, one colon and a plain decimal. The text must
    end in a line feed.
    """
    n_weights = 0
    p = 0
    while p < n_bytes:
        if text[p] > SPACE:
            word_start = p
            while text[p] > SPACE and text[p] != COLON:
                p += 1
            if text[p] != COLON or not 0 < p - word_start <= max_word_bytes:
                return -1
            text[p] = SPACE
            weight = _take_decimal(text, p + 1)
            if not weight.is_plain:
                return -1
            weights[n_weights] = weight.digits / weight.divisor if weight.divisor else weight.digits
            n_weights += 1
            p = weight.end
        if not (text[p] == SPACE or text[p] == TAB or text[p] == LINE_FEED):
            return -1
        p += 1
    return n_weights


@inline
def _read_decimal(text: U8, start: int, may_have_point: bool) -> Decimal:
    """Read the number at text[start], and leave the text as it is. Its divisor is 1 if it has no point.

    A fraction with too many digits is read only in part, so its `end` is at a digit, and the caller gives up.
    """
    digits = 0
    divisor = 1
    p = start
    while _is_digit(text[p]):
        digits = 10 * digits + text[p] - ZERO
        p += 1
    if text[p] == POINT and may_have_point:
        p += 1
        while _is_digit(text[p]) and p - start <= MOST_DIGITS:
            digits = 10 * digits + text[p] - ZERO
            divisor *= 10
            p += 1
        if divisor == 1:
            return Decimal(is_plain=False, digits=digits, divisor=divisor, end=p)
    is_plain = 0 < p - start <= MOST_WHOLE_DIGITS and digits >= 0
    return Decimal(is_plain=is_plain, digits=digits, divisor=divisor, end=p)


@kernel
def take_numbers(
    text: U8, n_rows: int, separator: int, n_columns: int, is_id: U8, ids: I64, values: F64
) -> int:
    """Read lines of plain numbers into `ids` where `is_id` is set for the column, or else into `values`.

    Both are n_columns x n_rows. Returns 1, or 0 at the first field that is anything else, or is an id whose
    text could not be had back from its number, such as 007 or 1.0.
    """
    # In a file with semicolons, a point may stand between thousands.
    has_decimal_points = separator != SEMICOLON
    p = 0
    for row in range(n_rows):
        for column in range(n_columns):
            number = _read_decimal(text, p, has_decimal_points and not is_id[column])
            terminator = separator if column + 1 < n_columns else LINE_FEED
            if not number.is_plain or text[number.end] != terminator:
                return 0
            if is_id[column]:
                has_leading_zero = text[p] == ZERO and number.end - p > 1
                if has_leading_zero:
                    return 0
                ids[column * n_rows + row] = number.digits
            else:
                values[column * n_rows + row] = number.digits / number.divisor
            p = number.end + 1
    return 1
