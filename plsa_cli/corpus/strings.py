"""A list of strings held as UTF-8 bytes, so that millions can be stored and mapped."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from plsa_cli.errors import plain
from plsa_cli.runtime.arrays import Array, LazyArray, blocks, offsets_of, spans

_LINE_FEED = 10
_SUGGESTION_POOL = 300


@dataclass(frozen=True)
class Strings:
    """String i is utf8[offsets[i] : offsets[i + 1] - 1]. A line feed follows each, and none holds one."""

    utf8: LazyArray
    offsets: LazyArray
    # The first id of each string, if `hashed` has made this. Without it, `find` scans the bytes.
    ids: dict[str, int] | None = field(default=None, repr=False)

    @classmethod
    def of(cls, strings: Iterable[str]) -> "Strings":
        return cls.from_lines(np.frombuffer("\n".join([*strings, ""]).encode(), np.uint8))

    @classmethod
    def from_lines(cls, utf8: Array) -> "Strings":
        ends = [np.flatnonzero(utf8[part] == _LINE_FEED) + (part.start + 1) for part in blocks(len(utf8))]
        return cls(utf8, np.concatenate([np.zeros(1, np.int64), *ends]))

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, i: int) -> str:
        return self.tolist(i, i + 1)[0]

    def tolist(self, first: int = 0, end: int | None = None) -> list[str]:
        end = len(self) if end is None else end
        return _split(self.utf8[self.offsets[first] : self.offsets[end]])

    def take(self, ids: Sequence[int] | Array) -> list[str]:
        return _split(self.bytes_of(np.asarray(ids, np.int64)))

    def bytes_of(self, ids: Array) -> Array:
        """The strings `ids`, each with its line feed."""
        firsts = self.offsets[ids]
        return self.utf8[spans(firsts, self.offsets[ids + 1] - firsts)]

    def part(self, first: int, end: int) -> "Strings":
        offsets = self.offsets[first : end + 1]
        return Strings(self.utf8[offsets[0] : offsets[-1]], offsets_of(np.diff(offsets)))

    def hashed(self) -> "Strings":
        """The same strings with a dictionary, for a process that will look up many, one at a time."""
        return replace(self, ids=dict(zip(self.tolist()[::-1], range(len(self))[::-1], strict=True)))

    def find(self, strings: Sequence[str]) -> Array:
        """The first id of each of `strings`, or -1."""
        if self.ids is not None:
            return np.array([self.ids.get(plain(string), -1) for string in strings], np.int64)
        if len(strings) <= 20:
            lines = b"\n" + self.utf8[:].tobytes()
            places = [lines.find(f"\n{plain(s)}\n".encode(errors="replace")) for s in strings]
            return np.array([p if p < 0 else lines.count(b"\n", 0, p) for p in places], np.int64)
        found = dict.fromkeys(strings, -1)
        for part in reversed(list(blocks(len(self), size=1 << 16))):
            numbered = zip(self.tolist(part.start, part.stop)[::-1], range(part.stop)[::-1], strict=False)
            found.update(pair for pair in numbered if pair[0] in found)
        return np.array([found[string] for string in strings], np.int64)

    def close_to(self, string: str, limit: int = 3) -> list[str]:
        """Up to `limit` of the strings that a user who typed `string` may have meant."""
        import difflib

        typed, utf8 = string.lower(), self.utf8[:]
        # difflib is too slow for a million names, so it sees those that share the most pairs of bytes.
        wanted = np.frombuffer(f"\n{typed}\n".encode(errors="replace"), np.uint8)
        is_wanted = np.zeros(1 << 16, np.int8)
        is_wanted[wanted[:-1].astype(np.uint16) << 8 | wanted[1:]] = 1
        lower = np.frombuffer(b"\n" + utf8.tobytes().lower(), np.uint8)
        hits = is_wanted[lower[:-1].astype(np.uint16) << 8 | lower[1:]]
        offsets = self.offsets[:]
        overlap = np.add.reduceat(hits, offsets[:-1], dtype=np.int32) / (np.diff(offsets) + len(wanted))
        pool = self.take(np.argsort(-overlap, kind="stable")[:_SUGGESTION_POOL])
        spelled = {name.lower(): name for name in reversed(pool)}
        extended = [name for name in spelled if name.startswith(typed + ".")]
        close = dict.fromkeys(extended + difflib.get_close_matches(typed, spelled, limit, 0.5))
        return [spelled[name] for name in close][:limit]


def _split(utf8: Array) -> list[str]:
    return utf8.tobytes().decode().split("\n")[:-1]
