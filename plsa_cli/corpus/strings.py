"""A list of strings held as UTF-8 bytes, so that millions can be stored and mapped."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from plsa_cli.errors import plain
from plsa_cli.runtime.arrays import Array, LazyArray, blocks, offsets_of, spans

_LINE_FEED = ord("\n")
# Up to this many strings are found by a search of the bytes for each. For more, all are decoded once.
_MOST_SEARCHES = 20
# The strings that are decoded at a time, since a Python string takes several times the room of its bytes.
_DECODED_STRINGS = 1 << 16
# difflib is too slow for a million names, so it sees only this many: those that share most pairs of bytes.
_SUGGESTION_POOL = 300
# It suggests those that have this similarity, from 0 to 1.
_LEAST_SIMILARITY = 0.5
_N_BYTE_PAIRS = 256 * 256


@dataclass(frozen=True)
class Strings:
    """String i is utf8[offsets[i] : offsets[i + 1] - 1]. A line feed follows each, and none holds one.

    A string's position in the list is called its id. A range from `first` to `end` excludes `end`. The arrays
    may be mapped from a stored model, and give numpy data when they are indexed.
    """

    utf8: LazyArray
    offsets: LazyArray
    # The first id of each string, if `hashed` has made this. Without it, `find` scans the bytes.
    ids: dict[str, int] | None = field(default=None, repr=False)

    @classmethod
    def of(cls, strings: Iterable[str]) -> "Strings":
        lines = "\n".join([*strings, ""])
        return cls.from_lines(np.frombuffer(lines.encode(), np.uint8))

    @classmethod
    def from_lines(cls, utf8: Array) -> "Strings":
        """From bytes in which a line feed follows each string."""
        offsets = [np.zeros(1, np.int64)]
        for block in blocks(len(utf8)):
            offsets.append(np.flatnonzero(utf8[block] == _LINE_FEED) + (block.start + 1))
        return cls(utf8, np.concatenate(offsets))

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, i: int) -> str:
        return self.tolist(i, i + 1)[0]

    def tolist(self, first: int = 0, end: int | None = None) -> list[str]:
        """The strings from `first` to `end`, decoded."""
        if end is None:
            end = len(self)
        return _decoded_lines(self.utf8[self.offsets[first] : self.offsets[end]])

    def take(self, ids: Sequence[int] | Array) -> list[str]:
        """The strings `ids`, decoded."""
        return _decoded_lines(self.bytes_of(np.asarray(ids, np.int64)))

    def bytes_of(self, ids: Array) -> Array:
        """The bytes of the strings `ids`, each with its line feed."""
        firsts = self.offsets[ids]
        return self.utf8[spans(firsts, self.offsets[ids + 1] - firsts)]

    def part(self, first: int, end: int) -> "Strings":
        """The strings from `first` to `end`, as a list of their own that shares these bytes."""
        offsets = self.offsets[first : end + 1]
        return Strings(self.utf8[offsets[0] : offsets[-1]], offsets_of(np.diff(offsets)))

    def hashed(self) -> "Strings":
        """The same strings with a dictionary, for a process that will look up many, one at a time."""
        return replace(self, ids=dict(self._backwards_with_ids(0, len(self))))

    def find(self, strings: Sequence[str]) -> Array:
        """The first id of each of `strings`, or -1.

        A control character in one is first made a space, by `plain`, as it was in the names of a corpus.
        """
        if self.ids is not None:
            ids = [self.ids.get(plain(string), -1) for string in strings]
        elif len(strings) <= _MOST_SEARCHES:
            ids = self._find_in_bytes(strings)
        else:
            ids = self._find_by_decoding(strings)
        return np.array(ids, np.int64)

    def _find_in_bytes(self, strings: Sequence[str]) -> list[int]:
        lines = b"\n" + self.utf8[:].tobytes()
        ids = []
        for string in strings:
            position = lines.find(f"\n{plain(string)}\n".encode(errors="replace"))
            ids.append(-1 if position < 0 else lines.count(b"\n", 0, position))
        return ids

    def _find_by_decoding(self, strings: Sequence[str]) -> list[int]:
        strings = list(map(plain, strings))
        id_of = dict.fromkeys(strings, -1)
        for block in reversed(list(blocks(len(self), size=_DECODED_STRINGS))):
            for string, string_id in self._backwards_with_ids(block.start, block.stop):
                if string in id_of:
                    id_of[string] = string_id
        return [id_of[string] for string in strings]

    def _backwards_with_ids(self, first: int, end: int) -> Iterable[tuple[str, int]]:
        """The strings from `first` to `end` and their ids, last first, so that a dict keeps the lowest id."""
        return zip(reversed(self.tolist(first, end)), reversed(range(first, end)), strict=True)

    def close_to(self, string: str, limit: int = 3) -> list[str]:
        """Up to `limit` of the strings that a user who typed `string` may have meant, in any letter case.

        Those that only add an extension to it, as "report.pdf" does to "report", come first.
        """
        import difflib

        typed = string.lower()
        pool = self.take(np.argsort(-self._byte_pair_overlaps(typed), kind="stable")[:_SUGGESTION_POOL])
        # Of strings that differ only in case, the one that is earliest in the pool is kept.
        spelling_of = {name.lower(): name for name in reversed(pool)}
        with_extension = [name for name in spelling_of if name.startswith(typed + ".")]
        similar = difflib.get_close_matches(typed, spelling_of, limit, _LEAST_SIMILARITY)
        suggestions = dict.fromkeys(with_extension + similar)
        return [spelling_of[name] for name in suggestions][:limit]

    def _byte_pair_overlaps(self, typed: str) -> Array:
        """A rough similarity of each string, with its ASCII letters in lower case, to `typed`.

        It is the number of its pairs of adjacent bytes that `typed` has too, over the sum of the two lengths.
        """
        typed_line = f"\n{typed}\n".encode(errors="replace")
        is_typed_pair = np.zeros(_N_BYTE_PAIRS, np.int8)
        is_typed_pair[_byte_pairs(typed_line)] = 1
        is_shared = is_typed_pair[_byte_pairs(b"\n" + self.utf8[:].tobytes().lower())]
        offsets = self.offsets[:]
        n_shared = np.add.reduceat(is_shared, offsets[:-1], dtype=np.int32)
        return n_shared / (np.diff(offsets) + len(typed_line))


def _byte_pairs(text: bytes) -> Array:
    """Each two adjacent bytes of `text`, as one 16-bit number."""
    octets = np.frombuffer(text, np.uint8)
    return octets[:-1].astype(np.uint16) << 8 | octets[1:]


def _decoded_lines(utf8: Array) -> list[str]:
    return utf8.tobytes().decode().split("\n")[:-1]
