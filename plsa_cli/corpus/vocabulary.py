"""Numbering strings while the input is still being read, and matching them between corpora."""

from __future__ import annotations

import threading

import numpy as np

from plsa_cli.corpus.corpus import Corpus
from plsa_cli.corpus.csr import CSR
from plsa_cli.corpus.inverted import stacked, transposed
from plsa_cli.corpus.strings import Strings
from plsa_cli.errors import CONTROL
from plsa_cli.native.loader import kernels
from plsa_cli.runtime.arrays import Array, blocks, spans
from plsa_cli.runtime.libraries import pl
from plsa_cli.runtime.workspace import ArrayBuilder, Workspace

_TABLE_LIMIT = 1 << 23
_BLOCK_STRINGS = 1 << 16
_SLOT_BITS, _WINDOW = 17, 1 << 19
# Ends the last token, and lets the kernel read a whole key there.
_PADDING = np.full(17, ord(" "), np.uint8)


class Vocabulary:
    """Gives each distinct string a number, from any thread. The numbers depend on timing: never show them."""

    def __init__(self) -> None:
        # Polars forgets the numbers once no series uses them.
        self._empty = pl.Series([], dtype=pl.Categorical(pl.Categories.random()))
        self._count = 0
        self._lock = threading.Lock()
        # The number of each small integer, plus one: a table is ten times quicker than hashing.
        self._of_integer = np.zeros(0, np.int32)

    def __len__(self) -> int:
        return self._count

    def number(self, strings: pl.Series) -> Array:
        """The int32 number of each string. An integer stands for its plain spelling."""
        if strings.dtype.is_integer():
            return self._number_integers(strings.to_numpy())
        numbers = strings.cast(self._empty.dtype).to_physical().to_numpy().view(np.int32)
        count = int(numbers.max(initial=-1)) + 1
        with self._lock:
            self._count = max(self._count, count)
        return numbers

    def categorical(self, numbers: Array) -> pl.Series:
        """The strings with these numbers, as a series that `number` need not look up again."""
        return pl.Series(numbers.astype(np.uint32)).cat.to(self._empty.dtype)

    def strings(self, first: int = 0, end: int | None = None) -> pl.Series:
        return self.categorical(np.arange(first, len(self) if end is None else end)).cast(pl.String)

    def spellings(self) -> tuple[pl.Series, Array] | None:
        """If the strings are stems: the spelling to show for each, and a mask of those fit for topics."""
        return None

    def _number_integers(self, values: Array) -> Array:
        largest = int(values.max(initial=0))
        if values.min(initial=0) < 0 or largest >= _TABLE_LIMIT:
            return self.number(pl.Series(values).cast(pl.String))
        with self._lock:
            if largest >= len(self._of_integer):
                size = min(2 * largest + 1, _TABLE_LIMIT)
                self._of_integer = np.pad(self._of_integer, (0, size - len(self._of_integer)))
            table = self._of_integer
        numbers = table.take(values)
        if len(places := np.flatnonzero(numbers == 0)):
            unmet = np.sort(values[places])
            new = unmet[np.append(True, unmet[1:] != unmet[:-1])]
            table[new] = self.number(pl.Series(new).cast(pl.String)) + 1
            numbers[places] = table.take(values[places])
        return numbers - 1


class TokenVocabulary(Vocabulary):
    """Splits text at spaces and numbers the tokens, without making a string of most of them.

    Each thread keeps a hash table of the tokens that it met last. `translation` maps each byte first, as in
    `bytes.translate`.
    """

    def __init__(self, translation: bytes) -> None:
        super().__init__()
        self._translation = np.frombuffer(translation, np.uint8)
        self._recent = threading.local()
        # With one writer at a time, every number below one that was given out can be looked up.
        self._writing = threading.Lock()

    def split(self, text: bytes | bytearray) -> tuple[Array, Array, Array]:
        """Where in the bytes of `text` each token starts and ends, and its number."""
        parts, start = [(np.zeros((0, 2), np.int32), np.zeros(0, np.int32))], 0
        while start < len(text):
            end = text.find(b" ", start + _WINDOW) + 1 or len(text)
            edges, numbers = self._split_window(memoryview(text)[start:end])
            parts.append((edges + start, numbers))
            start = end
        edges, numbers = map(np.concatenate, zip(*parts, strict=True))
        return edges[:, 0], edges[:, 1], numbers

    def _split_window(self, text: memoryview) -> tuple[Array, Array]:
        if not hasattr(self._recent, "table"):
            self._recent.table = np.zeros(3 << _SLOT_BITS, np.int64)
        utf8, table = (
            np.concatenate([np.frombuffer(text, np.uint8), _PADDING]),
            (self._recent.table, _SLOT_BITS),
        )
        edges, numbers = np.empty((len(utf8) // 2, 2), np.int32), np.empty(len(utf8) // 2, np.int32)
        n_tokens = kernels().find_tokens(utf8, len(text) + 1, self._translation, *table, edges, numbers)
        if len(missed := np.flatnonzero(numbers[:n_tokens] < 0)):
            firsts, lengths = edges[missed, 0], edges[missed, 1] - edges[missed, 0]
            spaced = utf8.take(spans(firsts, lengths + 1))
            strings = pl.Series([spaced[:-1].tobytes().decode()]).str.split(" ").explode()
            with self._writing:
                numbers[missed] = self.number(strings)
            kernels().remember_tokens(utf8, len(missed), *table, firsts, lengths, numbers[missed])
        return edges[:n_tokens], numbers[:n_tokens]


def without_controls(strings: pl.Series) -> pl.Series:
    """`strings` as text, with nulls empty and a space for each control character."""
    strings = strings.cast(pl.String).fill_null("")
    return strings.str.replace_all(CONTROL, " ") if strings.str.contains(CONTROL).any() else strings


class StringsBuilder:
    """Builds `Strings` from polars series, within the memory budget."""

    def __init__(self, workspace: Workspace) -> None:
        self._utf8 = ArrayBuilder(workspace, np.uint8)
        self._length = 0

    def __len__(self) -> int:
        return self._length

    def append(self, strings: pl.Series) -> None:
        self._length += len(strings)
        for part in blocks(len(strings), size=_BLOCK_STRINGS):
            lines = strings[part].str.join("\n").item() + "\n"
            self._utf8.append(np.frombuffer(lines.encode(), np.uint8))

    def finish(self) -> Strings:
        return Strings.from_lines(self._utf8.finish())


def to_strings(strings: pl.Series, workspace: Workspace) -> Strings:
    builder = StringsBuilder(workspace)
    builder.append(strings)
    return builder.finish()


def reordered(strings: Strings, ids: Array, workspace: Workspace) -> Strings:
    if np.array_equal(ids, np.arange(len(strings))):
        return strings
    utf8 = ArrayBuilder(workspace, np.uint8)
    for part in blocks(len(ids), size=1 << 12):
        utf8.append(strings.bytes_of(ids[part]))
    return Strings.from_lines(utf8.finish())


def as_series(strings: Strings) -> pl.Series:
    parts = blocks(len(strings), size=_BLOCK_STRINGS)
    series = [pl.Series(strings.tolist(part.start, part.stop), dtype=pl.String) for part in parts]
    return pl.concat(series or [pl.Series(np.empty(0, str))])


def match_names(names: Strings, known: Strings, last_again: bool = False) -> Array:
    """The id in `known` of each of `names`, or -1. A name's n-th repeat is matched with its n-th there.

    With `last_again`, one that has no n-th gets the name's last.
    """
    new, old = (as_series(strings).to_frame("name").with_row_index() for strings in (names, known))
    keys = ["name"]
    if old["name"].is_duplicated().any():
        turn = pl.int_range(pl.len()).over("name").alias("turn")
        new, old, keys = new.with_columns(turn), old.with_columns(turn), ["name", "turn"]
    met = new.join(old, on=keys, how="left", maintain_order="left")
    ids = (
        pl.col("index_right").forward_fill().over("name")
        if last_again and len(keys) > 1
        else pl.col("index_right")
    )
    return met.select(ids.cast(pl.Int64).fill_null(-1)).to_series().to_numpy()


def in_vocabulary_of(corpus: Corpus, known: Corpus, n_words: int, workspace: Workspace) -> CSR:
    """The rows of `corpus`, over the first `n_words` words of `known`. Other words are left out.

    Words match by stem if both have stems. Each row is sorted by its new ids, so other rows cannot affect it.
    """
    if corpus.stems is not None and known.stems is not None:
        ids = known.stems.find(corpus.stems.tolist())
    else:
        ids = known.words.find(corpus.words.tolist())

    def moved(part: CSR) -> CSR:
        words = ids[part.indices[:]].astype(np.int32)
        unsorted = CSR(part.indptr, words, part.data, n_words).where((words >= 0) & (words < n_words))
        return transposed(transposed(unsorted))

    return stacked((moved(part) for _, part in corpus.counts.rows.parts()), n_words, workspace)
