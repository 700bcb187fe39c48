"""The Java program's corpora: a file of `name word:weight ...` lines, or a folder of `word weight` files."""

from __future__ import annotations

import re
from collections.abc import Iterable
from functools import partial
from typing import IO

import numpy as np

from plsa_cli.corpus.batch import MAX_WORD_BYTES, Batch
from plsa_cli.corpus.csr import CSR
from plsa_cli.corpus.series import as_series
from plsa_cli.corpus.strings import Strings
from plsa_cli.corpus.vocabulary import TokenVocabulary
from plsa_cli.io.source import (
    NUMBER,
    CountInput,
    Document,
    Places,
    ReadContext,
    Source,
    fields_of,
    filled_lines,
)
from plsa_cli.native.calls.parsing import take_weights
from plsa_cli.runtime.arrays import offsets_of
from plsa_cli.runtime.libraries import pl
from plsa_cli.runtime.reading import Chunk

# A `word:weight` before the first tab. It shows that the name ended at a space instead.
ENTRY_IN_NAME = r" [^ ]*[^ ]:[-+]?\.?[0-9][0-9.eE+-]*( |$)"
_NUMBER_CHARACTERS = "0123456789.eE+-"
_FIELD = re.compile(r"[^ \t]+")
_ENTRY = re.compile(rf".+:{NUMBER}")
_BROKEN_ENTRY = re.compile(r"[^:]+:[^:/]*")
_DATE_AND_TIME = re.compile(r"(?<![0-9])[0-9]{1,4}[-/.]\w{1,3}[-/.][0-9]{1,4}[ T][0-9]{1,2}:[0-9][0-9:.+-]*")
_CLOCK = re.compile(r"[0-9]{1,2}(:[0-9]{1,2})+")
_WORD_AND_WEIGHT = re.compile(rf"\S++[ \t]++{NUMBER}")
_BLOCK_NNZ = 1 << 18


def is_java_file(sample: list[str]) -> bool:
    """Whether most lines are mostly `word:weight`, so that one broken line does not make a file text."""
    rows = [fields for line in sample[:200] if (fields := _after_name(_DATE_AND_TIME.sub("date", line)))]
    n_perfect = sum(all(_ENTRY.fullmatch(f) and not _CLOCK.fullmatch(f) for f in fields) for fields in rows)
    return bool(rows) and (4 * n_perfect >= len(rows) or 2 * sum(map(_mostly_entries, rows)) >= len(rows))


def is_java_folder(documents: list[Document]) -> bool:
    lines = [line for d in documents for text in d.text[:2000].split("\n")[:50] if (line := text.strip())]
    others = [line for line in lines if not _WORD_AND_WEIGHT.fullmatch(line)]
    short = sum(len(line) <= 40 and len(line.split()) <= 3 for line in others)
    # A few words may be a broken entry, while a sentence counts strongly for text.
    return len(lines) - len(others) >= max(1, short + 3 * (len(others) - short))


def read_java_file(source: Source, context: ReadContext) -> CountInput:
    words = TokenVocabulary(bytes.maketrans(b"\t\n", b"  "))
    jobs = (partial(_file_batch, chunk, context.place, words) for chunk in source.chunks())
    return CountInput("in the Java format", jobs, vocabulary=words)


def read_java_folder(groups: Iterable[list[Document]]) -> CountInput:
    return CountInput("as a folder in the Java format", (partial(_folder_batch, group) for group in groups))


def split_entries(entries: pl.Series) -> tuple[pl.Series, pl.Series]:
    """Split each `word:weight` at its last colon. The weight is null where there is no colon."""
    heads = entries.str.strip_chars_end(_NUMBER_CHARACTERS)
    if heads.str.ends_with(":").all():
        return heads.str.strip_suffix(":"), entries.str.strip_prefix(heads)
    parts = entries.str.extract_groups("(?s)^(.*):([^:]*)$").struct.unnest()
    return parts["1"].fill_null(entries), parts["2"]


def _after_name(line: str) -> list[str]:
    name, tab, rest = line.partition("\t")
    by_tab = tab and not re.search(ENTRY_IN_NAME, name[:200])
    return _FIELD.findall(rest) if by_tab else _FIELD.findall(line)[1:]


def _mostly_entries(fields: list[str]) -> bool:
    entries = [field for field in fields if _ENTRY.fullmatch(field)]
    if len(entries) == len(fields) or all(map(_BROKEN_ENTRY.fullmatch, fields)):
        return True
    # Beside plain words, 10:30 and 3:1 are more likely prose than entries.
    worded = sum(not _CLOCK.fullmatch(entry) for entry in entries)
    return 2 * worded >= len(fields) or 3 * len(entries) >= 2 * len(fields)


def _file_batch(chunk: Chunk, place: Places, words: TokenVocabulary) -> Batch:
    lines, numbers = filled_lines(chunk)
    names, rests = _names_and_rests(lines.str.strip_chars_start(" \t"))
    # Where every entry is as simple as `word:2.5`, no string need be made of any, which is four times faster.
    text = bytearray(rests.str.join("\n").item() + "\n", "utf-8")
    weights = take_weights(text=text, max_word_bytes=MAX_WORD_BYTES)
    if weights is not None and len(weights):
        firsts, _, ids = words.split(text)
        lengths = np.diff(np.searchsorted(firsts, offsets_of(rests.str.len_bytes().to_numpy() + 1)))
        return Batch(names, words.categorical(ids), pl.Series(weights), place, numbers, lengths)
    entries, lengths = fields_of(rests)
    return Batch(names, *split_entries(entries), place, numbers, lengths)


def _names_and_rests(lines: pl.Series) -> tuple[pl.Series, pl.Series]:
    """A name ends at the first tab, or at the first space if no tab follows or an entry comes first."""
    heads, tails = lines.str.splitn("\t", 2).struct.unnest()
    by_tab = tails.is_not_null() & ~heads.str.contains(ENTRY_IN_NAME)
    names = heads.str.strip_chars_end(" ")
    if by_tab.all():
        return names, tails
    firsts, rests = lines.str.splitn(" ", 2).struct.unnest()
    return names.zip_with(by_tab, firsts), tails.zip_with(by_tab, rests).fill_null("")


def _folder_batch(group: list[Document]) -> Batch:
    names, paths, texts, _ = map(list, zip(*group, strict=True))
    split = pl.Series(texts).str.replace_all("[\t\0]", " ").str.split("\n")
    frame = pl.DataFrame({"line": split}).with_row_index("owner").explode("line")
    frame, places = frame.with_row_index("number", 1), Places(paths[0])
    places.add_later(paths, lambda: split.list.len().to_list())
    frame = frame.filter(pl.col("line").str.contains(r"\S"))
    words, weights = frame["line"].str.strip_chars(" ").str.splitn(" ", 2).struct.unnest()
    lines, numbers = np.ones(len(group), np.int64), frame["number"].to_numpy()
    weights, lengths = weights.str.strip_chars_start(" "), np.bincount(frame["owner"], minlength=len(group))
    return Batch(pl.Series(names), words, weights, places, lines, lengths, entry_lines=numbers)


def write_java(file: IO[bytes], names: Strings, words: Strings, rows: CSR) -> None:
    """Write a line for each of `rows`, so that reading them gives the same counts.

    Zeros are left out, and a space in a word becomes `_`.
    """
    heads = "\t" + _without_spaces(as_series(words)) + ":"
    for where, part in rows.parts(_BLOCK_NNZ):
        owners, columns, weights = part.where(part.data[:] != 0).coo()
        entries = heads.gather(columns) + _spelled(weights)
        lines = "\n" + _readable(as_series(names.part(where.start, where.stop)))
        # A name's place is before its entries, and after those of the rows above.
        order = np.argsort(np.concatenate([np.arange(len(part)), owners]), kind="stable")
        empty = np.bincount(owners, minlength=len(part)) == 0
        fields = pl.concat([(lines + "\t").zip_with(pl.Series(empty), lines), entries]).gather(order)
        if len(fields):
            file.write((fields.str.join("").item()[1:] + "\n").encode())


def _spelled(weights: np.ndarray) -> pl.Series:
    """The fewest digits that read back as the same float32."""
    distinct, places = np.unique(weights, return_inverse=True)
    return pl.Series(distinct).cast(pl.String).str.strip_suffix(".0").gather(places)


def _without_spaces(words: pl.Series) -> pl.Series:
    """Where `a b` would become the word `a_b`, it gets a further `_` at its end."""
    spaced = words.str.contains(" ", literal=True)
    if not spaced.any():
        return words
    used, changed = set(words.filter(~spaced)), []
    for word in words.filter(spaced):
        word = word.replace(" ", "_")
        while word in used:
            word += "_"
        used.add(word)
        changed.append(word)
    return words.clone().scatter(spaced.arg_true(), changed)


def _readable(names: pl.Series) -> pl.Series:
    """A name keeps its spaces, unless a reader would take part of it for an entry or find nothing."""
    unreadable = names.str.contains(ENTRY_IN_NAME) | names.str.contains(r"^\s|\s$")
    return names.str.replace_all(r"\s", "_").zip_with(unreadable, names).replace("", "_")
