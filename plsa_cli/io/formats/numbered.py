"""Corpora that number their words: UCI, MatrixMarket, LDA-C, SVMlight, and a scipy matrix."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from plsa_cli.corpus.batch import Batch, Job
from plsa_cli.corpus.reading import FoundLayout
from plsa_cli.corpus.scipy_matrices import require_well_formed
from plsa_cli.errors import PlsaError, UsageError, logger, quoted
from plsa_cli.io.formats.java import split_entries
from plsa_cli.io.source import NUMBER, CountInput, ReadContext, Source, fields_of, filled_lines, unnamed
from plsa_cli.io.word_lists import read_vocabulary, vocabulary_beside
from plsa_cli.runtime.arrays import Array, even_bounds, offsets_of
from plsa_cli.runtime.libraries import pl
from plsa_cli.runtime.reading import Chunk

_SIZE = "[0-9]{1,18}"
_BANNER = re.compile(
    r"%%matrixmarket\s+matrix\s+coordinate\s+(real|double|(?:unsigned-)?integer|pattern)\s+(general|symmetric)"
)
# Stored in place of the vocabulary's path, if the vocabulary was a list in memory.
_LISTED = "a list"


class WordIds:
    """Looks words up by number in the corpus's vocabulary. Without a vocabulary, a word is its number."""

    def __init__(self, context: ReadContext) -> None:
        source = context.options.vocab or vocabulary_beside(context.path)
        earlier = context.trained.layout.vocabulary
        if source is None and earlier == _LISTED:
            raise UsageError("the model's words came from a list; give the same one with --vocab")
        source = earlier if source is None and os.path.isfile(earlier or "") else source
        self.context = context
        self.path = _LISTED if isinstance(source, list) else source
        self.words = None if source is None else read_vocabulary(source, context.options.encoding)
        if source is None:
            remedy = "name one with --vocab"
            logger.warning(f"{context.path}: no vocabulary was found, so words are numbers; {remedy}")

    def input_of(self, how: str, jobs: Iterable[Job], index_base: int | None = None) -> CountInput:
        place = self.path if self.path in (None, _LISTED) else os.path.abspath(self.path)
        how += f" with the vocabulary {self.path}" if self.path else ""
        return CountInput(how, jobs, layout=FoundLayout(vocabulary=place, index_base=index_base))

    def within(self, ids: Array, base: int) -> Array:
        """A mask of the `ids`, counted from `base`, that have a word."""
        return (ids >= base) & (self.words is None or ids - base < len(self.words))

    def range_text(self, base: int) -> str:
        if self.words is None:
            return f"a whole number from {base}"
        return f"one from {base} to {len(self.words) - 1 + base}, the words of {self.path}"

    def of(self, ids: Array, base: int) -> pl.Series:
        return pl.Series(ids) if self.words is None else self.words.gather(ids - base)


def whole_numbers(cells: pl.Series) -> Array:
    """`cells` as integers, with -1 for what is not one."""
    return cells.cast(pl.Int64, strict=False).fill_null(-1).to_numpy()


def read_matrix(matrix: Any, context: ReadContext) -> CountInput:
    """A scipy or numpy matrix, documents x words. Both are named by their numbers, from 0."""
    from scipy.sparse import csr_array

    require_well_formed(matrix)
    csr, ids = csr_array(matrix), WordIds(context)
    if ids.words is not None and (n_words := len(ids.words)) != csr.shape[1]:
        raise UsageError(f"--vocab has {n_words:,} words, expected one for each of {csr.shape[1]:,} columns")

    def batch(first: int, end: int) -> Batch:
        rows, part = np.arange(first, end), csr[first:end]
        words, weights = ids.of(part.indices, 0), pl.Series(part.data.astype(float))
        return Batch(pl.Series(rows), words, weights, context.place, rows, np.diff(part.indptr))

    jobs = (partial(batch, *bounds) for bounds in pairwise(even_bounds(csr.indptr, 1 << 18).tolist()))
    return ids.input_of("as counts", jobs)._replace(kind="log" if context.asks_for_log() else "counts")


class _Header(NamedTuple):
    """The sizes at the head of a UCI or MatrixMarket file. Its `document word count` lines number from 1."""

    n_documents: int
    n_words: int
    n_entries: int
    # The line of the sizes, and how many fields an entry has.
    line: int
    width: int
    # Whether an entry also stands for its mirror image.
    is_symmetric: bool = False


def is_uci(sample: list[str]) -> bool:
    sizes = len(sample) > 3 and all(re.fullmatch(_SIZE, line.strip()) for line in sample[:3])
    return sizes and any(len(line.split()) == 3 for line in sample[3:6])


def is_matrix_market(sample: list[str]) -> bool:
    return sample[0].lower().startswith("%%matrixmarket")


def read_uci(source: Source, context: ReadContext) -> CountInput:
    lines = _filled(source)[:3]
    if len(lines) < 3 or not all(re.fullmatch(_SIZE, line) for _, line in lines):
        raise _bad_header(source, context, "three lines with the numbers of documents, words and entries")
    header = _Header._make([*(int(line) for _, line in lines), lines[2][0], 3, False])
    return _read_coordinates("as a UCI bag of words", source, header, context)


def read_matrix_market(source: Source, context: ReadContext) -> CountInput:
    if not (banner := _BANNER.fullmatch(source.sample[0].strip().lower())):
        expected = '"%%MatrixMarket matrix coordinate real general", or integer, pattern or symmetric'
        raise _bad_header(source, context, expected)
    number, sizes = next((pair for pair in _filled(source) if not pair[1].startswith("%")), (0, ""))
    if not re.fullmatch(rf"{_SIZE}\s+{_SIZE}\s+{_SIZE}", sizes):
        raise _bad_header(source, context, "a line with the numbers of documents, words and entries")
    header = _Header._make(
        [*map(int, sizes.split()), number, 2 if banner[1] == "pattern" else 3, banner[2] == "symmetric"]
    )
    return _read_coordinates("as MatrixMarket", source, header, context)


def _filled(source: Source) -> list[tuple[int, str]]:
    start = Chunk(source.head.text[: 1 << 17], source.head.first_line)
    return [(number, line.strip()) for number, line in start.lines() if line.strip()]


def _bad_header(source: Source, context: ReadContext, expected: str) -> PlsaError:
    place = f"{context.path}:{source.head.first_line}"
    return PlsaError(f"{place}: expected a header of {expected}; fix it, or choose another --format")


def _read_coordinates(how: str, source: Source, header: _Header, context: ReadContext) -> CountInput:
    ids = WordIds(context)
    n_words = header.n_words if ids.words is None else len(ids.words)
    if n_words == header.n_documents != header.n_words:
        cause = f"{context.path}:{header.line}: {ids.path} has a word for each row, not each column"
        raise PlsaError(f"{cause}; write the matrix with documents as rows, or name another --vocab")
    if n_words != header.n_words:
        logger.warning(f"{ids.path} has {n_words:,} words, and {context.path} declares {header.n_words:,}")
    if header.is_symmetric and header.n_documents != header.n_words:
        raise _bad_header(source, context, "a square matrix, since it is symmetric")
    return ids.input_of(how, _coordinate_jobs(source, header, ids))._replace(n_rows=header.n_documents)


def _coordinate_jobs(source: Source, header: _Header, ids: WordIds) -> Iterator[Job]:
    context, n_entries = ids.context, 0
    for chunk in source.chunks(header.line + 1):
        lines, numbers = filled_lines(chunk)
        entries = ~lines.str.starts_with("%").to_numpy()
        n_entries += int(entries.sum())
        yield partial(_coordinate_batch, lines.filter(entries), numbers[entries], header, ids)
    sizes = f"the header declares {header.n_entries:,} entries, and the file has {n_entries:,}"
    if n_entries < header.n_entries and not context.errors.skip_invalid:
        remedy = "fetch it again or pass --skip-invalid"
        raise PlsaError(f"{context.path}:{header.line}: {sizes}, so it is truncated; {remedy}")
    if n_entries != header.n_entries:
        logger.warning(f"{context.path}: {sizes}")


def _coordinate_batch(lines: pl.Series, numbers: Array, header: _Header, ids: WordIds) -> Batch:
    fields, lengths = fields_of(lines)
    firsts = offsets_of(lengths)[:-1]
    columns = [fields.gather(np.minimum(firsts + i, len(fields) - 1)) for i in range(header.width)]
    documents, words, n_documents = whole_numbers(columns[0]), whole_numbers(columns[1]), header.n_documents
    checks = {
        f"the line does not have {header.width} fields": lengths == header.width,
        f"the document is not one from 1 to {n_documents}": (documents >= 1) & (documents <= n_documents),
        f"the word is not one from 1 to {header.n_words}": (words >= 1) & (words <= header.n_words),
        f"the word is not {ids.range_text(1)}": ids.within(words, 1),
    }
    valid = np.logical_and.reduce(list(checks.values()))
    if not valid.all():
        at = valid.argmin()
        cause = next(cause for cause, passed in checks.items() if not passed[at])
        ids.context.reject(numbers[at], cause, int((~valid).sum()))
        documents, words, numbers = documents[valid], words[valid], numbers[valid]
    weights = columns[2].filter(valid) if header.width == 3 else None
    if header.is_symmetric:
        mirrored = np.flatnonzero((documents != words) & ids.within(documents, 1))
        documents, words = np.append(documents, words[mirrored]), np.append(words, documents[mirrored])
        numbers = np.append(numbers, numbers[mirrored])
        weights = None if weights is None else pl.concat([weights, weights.gather(mirrored)])
    return Batch(pl.Series(documents), ids.of(words, 1), weights, ids.context.place, numbers)


def format_of(sample: list[str]) -> str | None:
    """Return "lda-c" or "svmlight" if the lines fit that format. Both are also valid in the Java format."""
    rows = [line.partition("#")[0].split() for line in sample[:50] if not line.startswith("#")]
    if not rows or not all(re.fullmatch(f"{NUMBER}(,{NUMBER})*", row[0]) for row in rows):
        return None
    if not all(re.match("([0-9]+|qid):", entry) for row in rows for entry in row[1:]):
        return None
    # A long line is cut short in the sample.
    heads = [(row[0], len(row) - 1) for row in rows if "," not in row[0]]
    counted = sum(head == str(n) or (n >= 100 and float(head) > 100) for head, n in heads)
    return "lda-c" if 2 * counted > len(rows) else "svmlight"


def read_lda_c(source: Source, context: ReadContext) -> CountInput:
    ids = WordIds(context)
    return ids.input_of("as LDA-C", (partial(_lda_c, chunk, ids) for chunk in source.chunks()))


def read_svmlight(source: Source, context: ReadContext) -> CountInput:
    ids, base = WordIds(context), context.options.index_base
    if base is None:
        # The format counts from 1, and scikit-learn writes it from 0.
        has_zero = re.search(r"(?m)^[^#\n]*?[ \t]0:", source.head.text)
        stated = re.search(r"(?m)^# Column indices are (zero|one)-based", source.head.text[:2000])
        base = (
            int(stated[1] == "one")
            if stated
            else 0
            if has_zero or context.trained.layout.index_base == 0
            else 1
        )
    jobs = (partial(_svmlight, chunk, ids, base) for chunk in source.chunks())
    return ids.input_of(f"as SVMlight (words numbered from {base})", jobs, base)


def _lda_c(chunk: Chunk, ids: WordIds) -> Batch:
    lines, numbers = filled_lines(chunk)
    heads, entries, lengths = _split(lines)
    if (wrong := whole_numbers(heads) != lengths).any():
        at = int(wrong.argmax())
        cause = f"the line begins with {quoted(heads[at])}, expected its number of entries, {lengths[at]}"
        ids.context.reject(numbers[at], cause, int(wrong.sum()))
        entries, lengths = entries.filter(np.repeat(~wrong, lengths)), lengths * ~wrong
    return _entry_batch(entries, lengths, numbers, ids, 0)


def _svmlight(chunk: Chunk, ids: WordIds, base: int) -> Batch:
    lines, numbers = filled_lines(chunk)
    if "#" in chunk.text or "qid:" in chunk.text:
        lines = lines.str.replace("#.*", "").str.replace(r"[ \t]qid:-?[0-9]+", "")
        filled = lines.str.contains(r"\S").to_numpy()
        lines, numbers = lines.filter(filled), numbers[filled]
    # A document with several labels may also have none.
    _, entries, lengths = _split(lines.str.replace(r"^[ \t]*([0-9]+:)", "0 ${1}"))
    return _entry_batch(entries, lengths, numbers, ids, base)


def _split(lines: pl.Series) -> tuple[pl.Series, pl.Series, Array]:
    """Each line's first field, all the other fields, and how many of those each line has."""
    fields, lengths = fields_of(lines)
    is_head = np.zeros(len(fields), bool)
    is_head[offsets_of(lengths)[:-1]] = True
    return fields.filter(is_head), fields.filter(~is_head), lengths - 1


def _entry_batch(entries: pl.Series, lengths: Array, lines: Array, ids: WordIds, base: int) -> Batch:
    written, weights = split_entries(entries)
    words = whole_numbers(written)
    if not (valid := ids.within(words, base if ids.words is not None else 0)).all():
        owners, at = np.repeat(np.arange(len(lines)), lengths), int(valid.argmin())
        cause = f"the word is {quoted(written[at])}, expected {ids.range_text(base)}"
        cause += " (if they are numbered from 0, pass --index-base 0)" if words[at] == 0 else ""
        ids.context.reject(lines[owners[at]], cause, int((~valid).sum()), kind="entry")
        words, weights = words[valid], weights.filter(valid)
        lengths = np.bincount(owners[valid], minlength=len(lines))
    return Batch(unnamed(len(lines)), ids.of(words, base), weights, ids.context.place, lines, lengths)
