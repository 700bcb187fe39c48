"""Writing probabilities as text, which otherwise takes longer than training."""

from plsa_cli.native.jit import F32, F64, I64, U8, kernel
from plsa_cli.native.simd import at, bits_of

TAB, LINE_FEED, POINT, LETTER_E, MINUS = b"\t\n.E-"
LOG10_OF_2 = 1233 / 4096


@kernel
def format_rows(
    names: U8, name_starts: I64, values: F32, n_rows: int, n_columns: int, tens: F64, triples: U8, text: U8
) -> int:
    """Write `name<TAB>d.dddddddE-dd...` lines for values from 0 to 1, and return their length.

    Each name is followed by one separator byte. tens[e] is 10**e; `triples` spells 000 to 999.
    """
    end = 0
    for i in range(n_rows):
        for p in range(name_starts[i], name_starts[i + 1] - 1):
            text[end] = names[p]
            end += 1
        for z in range(n_columns):
            x = values[i * n_columns + z]
            e = max(int((126 - (bits_of(x) >> 23)) * LOG10_OF_2), 0)
            e += x * tens[e + 7] < 9999999.5
            e += x * tens[e + 7] < 9999999.5
            digits = int(x * tens[e + 7] + 0.5)
            high, middle = digits // 1000000, digits // 1000
            lead = at(triples, 3 * high)
            body = at(triples, 3 * (middle - 1000 * high))
            tail = at(triples, 3 * (digits - 1000 * middle))
            power = at(triples, 3 * e if digits else 0)
            out = at(text, end)
            out[0], out[1], out[2], out[3] = TAB, lead[1], POINT, lead[2]
            out[4], out[5], out[6] = body[0], body[1], body[2]
            out[7], out[8], out[9] = tail[0], tail[1], tail[2]
            out[10], out[11], out[12], out[13] = LETTER_E, MINUS, power[1], power[2]
            end += 14
        text[end] = LINE_FEED
        end += 1
    return end
