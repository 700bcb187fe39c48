"""UCI bag of words and MatrixMarket: a header of sizes, then `document word count`, numbered from 1."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl

from plsa_cli.arrays import starts_of
from plsa_cli.corpus.batch import Batch, Job
from plsa_cli.errors import PlsaError, notes
from plsa_cli.files import Chunk
from plsa_cli.readers.request import Cells, Request
from plsa_cli.readers.source import Source, fields_of, filled_lines
from plsa_cli.readers.word_ids import WordIds, whole_numbers

_SIZE = "[0-9]{1,18}"
_BANNER = re.compile(r"%%matrixmarket\s+matrix\s+coordinate\s+(real|double|integer|pattern)\s+general")


@dataclass(frozen=True)
class _Header:
    n_documents: int
    n_words: int
    n_entries: int
    # The line of the sizes, and how many fields an entry has.
    line: int
    width: int = 3


def is_uci(sample: list[str]) -> bool:
    sizes = len(sample) > 3 and all(re.fullmatch(_SIZE, line.strip()) for line in sample[:3])
    return sizes and any(len(line.split()) == 3 for line in sample[3:6])


def is_matrix_market(sample: list[str]) -> bool:
    return sample[0].lower().startswith("%%matrixmarket")


def read_uci(source: Source, request: Request) -> Cells:
    lines = _filled(source)[:3]
    if len(lines) < 3 or not all(re.fullmatch(_SIZE, line) for _, line in lines):
        raise _bad_header(source, request, "three lines with the numbers of documents, words and entries")
    n_documents, n_words, n_entries = (int(line) for _, line in lines)
    return _read(
        "as a UCI bag of words", source, _Header(n_documents, n_words, n_entries, lines[2][0]), request
    )


def read_matrix_market(source: Source, request: Request) -> Cells:
    if not (banner := _BANNER.fullmatch(source.sample[0].strip().lower())):
        raise _bad_header(
            source, request, '"%%MatrixMarket matrix coordinate real general", or integer or pattern'
        )
    number, sizes = next((pair for pair in _filled(source) if not pair[1].startswith("%")), (0, ""))
    if not re.fullmatch(rf"{_SIZE}\s+{_SIZE}\s+{_SIZE}", sizes):
        raise _bad_header(source, request, "a line with the numbers of documents, words and entries")
    n_documents, n_words, n_entries = map(int, sizes.split())
    header = _Header(n_documents, n_words, n_entries, number, 2 if banner[1] == "pattern" else 3)
    return _read("as MatrixMarket", source, header, request)


def _filled(source: Source) -> list[tuple[int, str]]:
    start = Chunk(source.head.text[: 1 << 17], source.head.first_line)
    return [(number, line.strip()) for number, line in start.lines() if line.strip()]


def _bad_header(source: Source, request: Request, expected: str) -> PlsaError:
    place = f"{request.path}:{source.head.first_line}"
    return PlsaError(f"{place}: expected a header of {expected}; fix it, or choose another --format")


def _read(how: str, source: Source, header: _Header, request: Request) -> Cells:
    ids = WordIds(request)
    n_words = header.n_words if ids.words is None else len(ids.words)
    if n_words == header.n_documents != header.n_words:
        raise PlsaError(
            f"{request.path}:{header.line}: {ids.path} has a word for each row, not each column; "
            "write the matrix with documents as rows, or name another --vocab"
        )
    if n_words != header.n_words:
        notes.warning(f"{ids.path} has {n_words:,} words, and {request.path} declares {header.n_words:,}")
    return ids.cells(how, _jobs(source, header, ids, request))


def _jobs(source: Source, header: _Header, ids: WordIds, request: Request) -> Iterator[Job]:
    n_entries = 0
    for chunk in source.chunks(header.line + 1):
        lines, numbers = filled_lines(chunk)
        entries = ~lines.str.starts_with("%").to_numpy()
        n_entries += int(entries.sum())
        yield partial(_batch, lines.filter(entries), numbers[entries], header, ids, request)
    sizes = f"the header declares {header.n_entries:,} entries, and the file has {n_entries:,}"
    if n_entries < header.n_entries and not request.faults.skip_invalid:
        raise PlsaError(
            f"{request.path}:{header.line}: {sizes}, so it is truncated; "
            "fetch it again or pass --skip-invalid"
        )
    if n_entries != header.n_entries:
        notes.warning(f"{request.path}: {sizes}")


def _batch(lines: pl.Series, numbers: np.ndarray, header: _Header, ids: WordIds, request: Request) -> Batch:
    fields, lengths = fields_of(lines)
    firsts = starts_of(lengths)[:-1]

    def column(offset: int) -> pl.Series:
        return fields.gather(np.minimum(firsts + offset, len(fields) - 1))

    documents, words = whole_numbers(column(0)), whole_numbers(column(1))
    n_documents = header.n_documents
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
        request.faults.reject(f"{request.path}:{numbers[at]}", cause, int((~valid).sum()))
    weights = column(2).filter(valid) if header.width == 3 else None
    return Batch(pl.Series(documents[valid]), ids.of(words[valid], 1), weights, request.path, numbers[valid])
