"""LDA-C and SVMlight: a document a line, as a count or a label and then `number:weight` entries."""

import re
from functools import partial

import numpy as np
import polars as pl

from plsa_cli.arrays import Array, starts_of
from plsa_cli.corpus.batch import Batch
from plsa_cli.errors import quoted
from plsa_cli.files import Chunk
from plsa_cli.readers.java import split_entries
from plsa_cli.readers.request import Cells, Request
from plsa_cli.readers.source import NUMBER, Source, fields_of, filled_lines
from plsa_cli.readers.word_ids import WordIds, whole_numbers


def format_of(sample: list[str]) -> str | None:
    """Which of the two the lines could be. Either is also valid in the Java format."""
    rows = [line.partition("#")[0].split() for line in sample[:50] if not line.startswith("#")]
    if not rows or not all(re.fullmatch(f"{NUMBER}(,{NUMBER})*", row[0]) for row in rows):
        return None
    if not all(re.match("([0-9]+|qid):", entry) for row in rows for entry in row[1:]):
        return None
    # A long line is cut short in the sample.
    counted = sum(
        row[0] == str(len(row) - 1) or (len(row) > 100 and float(row[0]) > 100)
        for row in rows
        if "," not in row[0]
    )
    return "lda-c" if 2 * counted > len(rows) else "svmlight"


def read_lda_c(source: Source, request: Request) -> Cells:
    ids = WordIds(request)
    return ids.cells("as LDA-C", (partial(_lda_c, chunk, ids, request) for chunk in source.chunks()))


def read_svmlight(source: Source, request: Request) -> Cells:
    ids, base = WordIds(request), request.options.index_base
    if base is None:
        # The format counts from 1, and scikit-learn writes it from 0.
        has_zero = re.search(r"(?m)^[^#\n]*?[ \t]0:", source.head.text)
        base = 0 if has_zero else request.earlier.get("found_index_base", 1)
    jobs = (partial(_svmlight, chunk, ids, base, request) for chunk in source.chunks())
    return ids.cells(f"as SVMlight (words numbered from {base})", jobs, found_index_base=base)


def _lda_c(chunk: Chunk, ids: WordIds, request: Request) -> Batch:
    lines, numbers = filled_lines(chunk)
    heads, entries, lengths = _split(lines)
    if (wrong := whole_numbers(heads) != lengths).any():
        at = int(wrong.argmax())
        cause = f"the line begins with {quoted(heads[at])}, expected its number of entries, {lengths[at]}"
        request.faults.reject(f"{request.path}:{numbers[at]}", cause, int(wrong.sum()))
        entries, lengths = entries.filter(np.repeat(~wrong, lengths)), lengths * ~wrong
    return _batch(entries, lengths, numbers, ids, 0, request)


def _svmlight(chunk: Chunk, ids: WordIds, base: int, request: Request) -> Batch:
    lines, numbers = filled_lines(chunk)
    if "#" in chunk.text or "qid:" in chunk.text:
        lines = lines.str.replace("#.*", "").str.replace(r"[ \t]qid:[0-9]+", "")
        filled = lines.str.contains(r"\S").to_numpy()
        lines, numbers = lines.filter(filled), numbers[filled]
    # A document with several labels may also have none.
    _, entries, lengths = _split(lines.str.replace(r"^[ \t]*([0-9]+:)", "0 ${1}"))
    return _batch(entries, lengths, numbers, ids, base, request)


def _split(lines: pl.Series) -> tuple[pl.Series, pl.Series, Array]:
    """Each line's first field, all the other fields, and how many of those each line has."""
    fields, lengths = fields_of(lines)
    is_head = np.zeros(len(fields), bool)
    is_head[starts_of(lengths)[:-1]] = True
    return fields.filter(is_head), fields.filter(~is_head), lengths - 1


def _batch(
    entries: pl.Series, lengths: Array, lines: Array, ids: WordIds, base: int, request: Request
) -> Batch:
    written, weights = split_entries(entries)
    words = whole_numbers(written)
    if not (valid := ids.within(words, base if ids.words is not None else 0)).all():
        owners, at = np.repeat(np.arange(len(lines)), lengths), int(valid.argmin())
        cause = f"the word is {quoted(written[at])}, expected {ids.range_text(base)}"
        cause += " (if they are numbered from 0, pass --index-base 0)" if words[at] == 0 else ""
        request.faults.reject(f"{request.path}:{lines[owners[at]]}", cause, int((~valid).sum()), kind="entry")
        words, weights, lengths = (
            words[valid],
            weights.filter(valid),
            np.bincount(owners[valid], None, len(lines)),
        )
    names = pl.Series(dtype=pl.String).extend_constant(None, len(lines))
    return Batch(names, ids.of(words, base), weights, request.path, lines, lengths)
