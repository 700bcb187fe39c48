"""The Java program's snapshot files: writing ours, and reading a `doc_topic` file of either program.

Snapshot N is two text files. `doc_topic.N` has a line for each document: its name and its p(z|d), separated
by tabs. `topic_word.N` has a line for each topic: its likeliest words, each as `word:p` and a tab.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from itertools import compress
from pathlib import Path
from typing import NamedTuple

import numpy as np
import xxhash

from plsa_cli import TYPE_CHECKING
from plsa_cli.corpus.corpus import Corpus
from plsa_cli.corpus.strings import Strings
from plsa_cli.errors import PlsaError, counted, listed, logger, plain, quoted
from plsa_cli.native import layouts
from plsa_cli.native.calls.spelling import format_rows
from plsa_cli.runtime.arrays import Array, LazyArray, blocks, top_rows
from plsa_cli.runtime.libraries import pl
from plsa_cli.runtime.reading import Chunk, read_chunks
from plsa_cli.runtime.writing import naming_write_errors, sync

if TYPE_CHECKING:
    from plsa_cli.runtime.machine import Threads
    from plsa_cli.runtime.workspace import Workspace

# As many as the Java program writes.
_WORDS_PER_TOPIC = 100
# The room that a probability takes in a snapshot, with its tab.
BYTES_PER_NUMBER = layouts.BYTES_PER_NUMBER
# Larger matrices are written before EM goes on, since a copy would cost much memory and save little time.
_MOST_COPIED_BYTES = 64 << 20
# The probabilities that a thread formats at a time, which make about a megabyte of text.
_FORMATTED_NUMBERS = 1 << 16
# The bytes that are read at a time to copy a file.
_READ_BYTES = 1 << 20

# numpy reads short numbers quickly. For many of Java's 17 digits, even importing polars is quicker. So polars
# gets a chunk whose numbers take over this many characters each, if the chunk has over this many.
_LONG_NUMBER = 16
_LONG_CHUNK = 1 << 20
# NaN, or a number that is not negative and is far from overflowing float32.
_PROBABILITY = re.compile(r" *(nan|\+?(\d{1,9}\.?\d*|\.\d+)(e(-\d+|\+?0*\d))?) *", re.IGNORECASE)


class SnapshotWriter:
    """Writes snapshots into `folder`, which is private until the model is committed, while EM goes on.

    After `wait`, `files` has the checksum of each file by its name, in the order written. Leaving a `with`
    block waits for the writer's threads, so that the folder can then be removed.
    """

    def __init__(self, folder: Path, files: dict[str, str], workspace: Workspace) -> None:
        """`files` has the checksums of the files that a resumed run has written already, and is added to."""
        self.folder = folder
        self.files = files
        self._workspace = workspace
        # One thread writes, and the other waits for the disk.
        self._writer = ThreadPoolExecutor(1)
        self._syncer = ThreadPoolExecutor(1)
        self._pending_writes: list[Future[None]] = []
        self._pending_syncs: list[Future[None]] = []
        # The copies of p(z|d) and p(w|z) that the writing thread reads. Every snapshot uses the same two.
        self._copies: list[Array] = []
        with naming_write_errors(folder):
            folder.mkdir(exist_ok=True)

    def __enter__(self) -> SnapshotWriter:
        return self

    def __exit__(self, *_failure: object) -> None:
        self._writer.shutdown()
        self._syncer.shutdown(cancel_futures=True)

    def add(self, number: int, corpus: Corpus, p_z_given_d: LazyArray, p_w_given_z: LazyArray) -> None:
        """Write snapshot `number`. The caller may change the matrices as soon as this returns."""
        self._wait_for(self._pending_writes)
        matrices = [p_z_given_d[:], p_w_given_z[:]]
        if self._copy_if_cheap(matrices):
            task = self._writer.submit(self._write_snapshot, number, corpus, *self._copies)
            self._pending_writes.append(task)
        else:
            self._write_snapshot(number, corpus, *matrices)

    def repeat(self, number: int, as_number: int) -> None:
        """Write snapshot `number` again under another number."""
        self._wait_for(self._pending_writes)
        for kind in ("topic_word", "doc_topic"):
            with open(self.folder / f"{kind}.{number}", "rb") as original:
                parts = iter(partial(original.read, _READ_BYTES), b"")
                self._write_file(f"{kind}.{as_number}", parts)

    def wait(self) -> None:
        """Return once every file is on the disk."""
        self._wait_for(self._pending_writes)
        self._wait_for(self._pending_syncs)

    def _wait_for(self, tasks: list[Future[None]]) -> None:
        """Empty the list `tasks`, waiting for each, and raise the error of any that failed."""
        with naming_write_errors(self.folder):
            while tasks:
                tasks.pop().result()

    def _copy_if_cheap(self, matrices: list[Array]) -> bool:
        """Copy `matrices` into `_copies`, unless that would take too much memory. Returns whether it did."""
        if not self._copies:
            n_bytes = sum(matrix.nbytes for matrix in matrices)
            if n_bytes > _MOST_COPIED_BYTES or not self._workspace.has_room(n_bytes):
                return False
            self._copies = [self._workspace.zeros(matrix.shape, matrix.dtype) for matrix in matrices]
        for copy, matrix in zip(self._copies, matrices, strict=True):
            copy[:] = matrix
        return True

    def _write_snapshot(self, number: int, corpus: Corpus, p_z_given_d: Array, p_w_given_z: Array) -> None:
        threads = self._workspace.threads
        self._write_file(f"topic_word.{number}", topic_word_text(corpus.words, p_w_given_z))
        self._write_file(f"doc_topic.{number}", doc_topic_text(corpus.documents, p_z_given_d, threads))

    def _write_file(self, name: str, parts: Iterable[bytes | memoryview]) -> None:
        """Write a file and record its checksum, and leave it to the other thread to sync."""
        path = self.folder / name
        checksum = xxhash.xxh3_64()
        with naming_write_errors(path), open(path, "wb") as file:
            for part in parts:
                checksum.update(part)
                file.write(part)
        self.files[name] = checksum.hexdigest()
        self._pending_syncs.append(self._syncer.submit(sync, path, self.folder))


def doc_topic_text(names: Strings, p_z_given_d: LazyArray, threads: Threads) -> Iterator[memoryview]:
    """A line `name<TAB>p<TAB>p...` for each document, a block of lines at a time."""
    n_documents, n_topics = p_z_given_d.shape

    def lines_of(rows: slice) -> memoryview:
        return _lines(names.part(rows.start, rows.stop), p_z_given_d[rows]).data

    return threads.map(lines_of, blocks(n_documents, row_size=n_topics, size=_FORMATTED_NUMBERS))


def topic_word_text(words: Strings, p_w_given_z: LazyArray) -> Iterator[bytes]:
    """A line for each topic: its likeliest words, each as `word:p<TAB>`. The matrix is words x topics."""
    word_ids = top_rows(p_w_given_z, _WORDS_PER_TOPIC)
    n_topics, n_shown = word_ids.shape
    probabilities = p_w_given_z[word_ids, np.arange(n_topics)[:, None]]
    shown_words = Strings.from_lines(words.bytes_of(word_ids.ravel()))
    # Each word is first formatted as a line of its own, `word<TAB>p`.
    word_lines = _lines(shown_words, probabilities.reshape(-1, 1)).tobytes()
    entries = word_lines.replace(b"\t", b":").split(b"\n")
    for topic in range(n_topics):
        yield b"\t".join(entries[topic * n_shown : (topic + 1) * n_shown]) + b"\t\n"


def _lines(names: Strings, probabilities: Array) -> Array:
    """The bytes of a line for each name, which has the name and its row of `probabilities`, between tabs."""
    return format_rows(names_utf8=names.utf8[:], name_offsets=names.offsets[:], values=probabilities)


class _Rows(NamedTuple):
    """Lines of a `doc_topic` file: each one's name, and its numbers as a row of a matrix."""

    names: list[str]
    p_z_given_d: Array


def latest_doc_topic(folder: Path) -> Path | None:
    """The folder's `doc_topic.N` that was modified last or, of several such, the highest-numbered."""

    def recency(path: Path) -> tuple[int, int]:
        return path.stat().st_mtime_ns, int(path.suffix.removeprefix("."))

    paths = [path for path in folder.glob("doc_topic.*") if re.fullmatch(r"\.[0-9]+", path.suffix)]
    return max(paths, key=recency, default=None)


def read_doc_topic(path: Path, encoding: str | None = None) -> tuple[Strings, Array]:
    """The names, and p(z|d) as documents x topics. The Java program's rows of NaN are left out."""
    names: list[str] = []
    matrices: list[Array] = []
    n_topics = None
    for chunk in read_chunks(path, encoding):
        first_line = re.search(r"\S.*", chunk.text)
        if first_line is None:
            continue
        _, first_numbers = _name_and_numbers(first_line[0])
        if n_topics is None:
            n_topics = first_numbers.count("\t") + 1
        has_long_numbers = len(first_numbers) > _LONG_NUMBER * n_topics
        rows = _parse_chunk(chunk, n_topics, has_long_numbers)
        if rows is None:
            raise _first_error(path, chunk, n_topics)
        names += rows.names
        matrices.append(rows.p_z_given_d)
    if not names:
        raise PlsaError(f"{path}: the file is empty; name a doc_topic file")
    rows = _without_nan_rows(_Rows(names, np.concatenate(matrices)), path)
    return Strings.of(rows.names), rows.p_z_given_d


def _without_nan_rows(rows: _Rows, path: Path) -> _Rows:
    has_nan = np.asarray(np.isnan(rows.p_z_given_d).any(axis=1))
    if not has_nan.any():
        return rows
    if has_nan.all():
        raise PlsaError(f"{path}: every row is NaN; train again with `plsa train`")
    skipped = list(compress(rows.names, has_nan))
    logger.warning(f"{path}: skipped {counted(len(skipped), 'row')} of NaN: {listed(skipped)}")
    return _Rows(list(compress(rows.names, ~has_nan)), rows.p_z_given_d[~has_nan])


def _name_and_numbers(line: str) -> tuple[str, str]:
    """A line's name, and its numbers with tabs between them. A line that has no tab is split at spaces."""
    name, tab, numbers = line.rstrip().partition("\t")
    if tab:
        return name, numbers
    name, *fields = line.split()
    return name, "\t".join(fields)


def _parse_chunk(chunk: Chunk, n_topics: int, has_long_numbers: bool) -> _Rows | None:
    """None unless each line that is not blank has a name and `n_topics` probabilities."""
    rows = None
    if has_long_numbers and len(chunk.text) > _LONG_CHUNK:
        rows = _parse_with_polars(chunk, n_topics)
    if rows is None:
        rows = _parse_with_numpy(chunk)
    if rows is None:
        return None
    matrix = rows.p_z_given_d
    if matrix.shape[1] != n_topics or np.isinf(matrix).any() or (matrix < 0).any():
        return None
    return rows


def _parse_with_numpy(chunk: Chunk) -> _Rows | None:
    """None unless each line that is not blank has a name and as many numbers as the others."""
    lines = (line for line in chunk.text.split("\n") if line and not line.isspace())
    names, numbers = zip(*map(_name_and_numbers, lines), strict=True)
    if not all(numbers):
        return None
    try:
        matrix = np.loadtxt(numbers, np.float32, delimiter="\t", comments=None, ndmin=2)
    except ValueError:
        return None
    return _Rows(list(map(plain, names)), matrix)


def _parse_with_polars(chunk: Chunk, n_topics: int) -> _Rows | None:
    """None unless every line is exactly as the Java program writes it."""
    schema = {"name": pl.String} | {str(topic): pl.Float32 for topic in range(n_topics)}
    try:
        frame = pl.read_csv(
            chunk.text.encode(), has_header=False, separator="\t", quote_char=None, schema=schema
        )
    except pl.exceptions.PolarsError:
        return None
    if any(column.has_nulls() for column in frame.get_columns()):
        return None
    names, *topics = frame.get_columns()
    matrix = np.column_stack([topic.to_numpy() for topic in topics])
    return _Rows(list(map(plain, names.to_list())), matrix)


def _first_error(path: Path, chunk: Chunk, n_topics: int) -> PlsaError:
    """The error that names the first faulty line of a chunk which could not be parsed."""
    remedy = "name a doc_topic file, whose lines are a name and its probabilities, separated by tabs"
    for line_number, line in chunk.lines():
        if not line.strip():
            continue
        place = f"{path}:{line_number}"
        _, numbers = _name_and_numbers(line)
        if not numbers:
            return PlsaError(f"{place}: the line has no tab and numbers; {remedy}")
        fields = numbers.split("\t")
        for field in fields:
            if not _PROBABILITY.fullmatch(field):
                return PlsaError(f"{place}: {quoted(field)} is not a probability; {remedy}")
        if len(fields) != n_topics:
            widths = f"{counted(len(fields), 'number')}, and the first has {n_topics}"
            return PlsaError(f"{place}: the line has {widths}; the file may be truncated, so write it again")
    return PlsaError(f"{path}:{chunk.first_line}: the lines from here on cannot be read; {remedy}")
