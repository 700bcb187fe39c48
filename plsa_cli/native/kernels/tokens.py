"""Splitting text at spaces, and looking the tokens up in a hash table of those that were met lately.

A token is a stretch of text between spaces. One of up to TOKEN_KEY_BYTES, sixteen, is its own key: its bytes
in two int64, filled up with zeros. A slot of the table holds a key and the number that the caller gave that
token. A token can stand in one slot only, and replaces what was there.
"""

from typing import NamedTuple

from plsa_cli.native.jit import I32, I64, U8, inline, kernel
from plsa_cli.native.layouts import TOKEN_KEY_BYTES, TOKEN_SLOT_SIZE
from plsa_cli.native.simd import at, load_bytes

SPACE = ord(" ")
INT64_BYTES = 8
INT64_BITS = 64
UNKNOWN = -1

# The fields of a slot.
LOW = 0
HIGH = 1
NUMBER = 2

# The hash is the top bits of (low + high * HIGH_FACTOR) * SCATTER. The first factor keeps the halves from
# being interchangeable. The second is Fibonacci hashing's 2**64 / the golden ratio, less its sign bit.
HIGH_FACTOR = 31
SCATTER = 0x1E3779B97F4A7C15


class Key(NamedTuple):
    """A token's first eight bytes, and its next eight."""

    low: int
    high: int


@inline
def _first_bytes(text: U8, start: int, n_bytes: int) -> int:
    """Up to eight bytes from text[start] as an integer, with zeros for the rest. All eight are read."""
    # A shift by all 64 bits is undefined, so the mask is shifted twice by half as many.
    half_the_bits = 4 * n_bytes
    unwanted = -1 << half_the_bits << half_the_bits
    return load_bytes(text, start) & ~unwanted


@inline
def _key_of(text: U8, start: int, length: int) -> Key:
    n_low = min(length, INT64_BYTES)
    n_high = max(min(length, TOKEN_KEY_BYTES) - INT64_BYTES, 0)
    return Key(low=_first_bytes(text, start, n_low), high=_first_bytes(text, start + INT64_BYTES, n_high))


@inline
def _slot_of(key: Key, table: I64, slot_bits: int) -> I64:
    """The address of the slot for `key`, in a table of 2**slot_bits slots."""
    scattered = (key.low + key.high * HIGH_FACTOR) * SCATTER
    last_slot = (1 << slot_bits) - 1
    slot = (scattered >> (INT64_BITS - slot_bits)) & last_slot
    return at(table, TOKEN_SLOT_SIZE * slot)


@kernel
def find_tokens(
    text: U8, n_bytes: int, translation: U8, table: I64, slot_bits: int, edges: I32, numbers: I32
) -> int:
    """Replace each byte b of `text` with translation[b], split it at spaces, and count the tokens.

    Token i starts at edges[2 i] and ends at edges[2 i + 1]. numbers[i] is its number in `table`, or -1.

    Once translated, the text must have no NUL and end in a space, after which TOKEN_KEY_BYTES more may be
    read. No branch depends on the text, since none could be predicted.
    """
    n_edges = 0
    for p in range(n_bytes):
        byte = translation[text[p]]
        text[p] = byte
        # Each position is written as an edge, and kept if a token starts or ends there. Within a token, the
        # number of edges so far is odd.
        edges[n_edges] = p
        n_edges += (n_edges ^ (byte != SPACE)) & 1
    n_tokens = n_edges // 2
    for i in range(n_tokens):
        start = edges[2 * i]
        length = edges[2 * i + 1] - start
        key = _key_of(text, start, length)
        slot = _slot_of(key, table, slot_bits)
        is_known = (slot[LOW] == key.low) & (slot[HIGH] == key.high) & (length <= TOKEN_KEY_BYTES)
        numbers[i] = slot[NUMBER] if is_known else UNKNOWN
    return n_tokens


@kernel
def remember_tokens(
    text: U8, n_tokens: int, table: I64, slot_bits: int, starts: I32, lengths: I32, numbers: I32
) -> None:
    """Put tokens of `text` into `table` with their `numbers`, unless they are too long to be keys."""
    for i in range(n_tokens):
        if lengths[i] <= TOKEN_KEY_BYTES:
            key = _key_of(text, starts[i], lengths[i])
            slot = _slot_of(key, table, slot_bits)
            slot[LOW] = key.low
            slot[HIGH] = key.high
            slot[NUMBER] = numbers[i]
