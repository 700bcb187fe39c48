"""The Java program's snapshot files: writing ours, and reading a `doc_topic` file of either program."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import xxhash

from plsa_cli import TYPE_CHECKING
from plsa_cli.corpus.corpus import Corpus
from plsa_cli.corpus.strings import Strings
from plsa_cli.errors import PlsaError, counted, listed, logger, plain, quoted
from plsa_cli.native.loader import kernels
from plsa_cli.runtime.arrays import Array, LazyArray, blocks, top_rows
from plsa_cli.runtime.libraries import pl
from plsa_cli.runtime.reading import Chunk, read_chunks
from plsa_cli.runtime.writing import naming_write_errors, sync

if TYPE_CHECKING:
    from plsa_cli.runtime.machine import Threads
    from plsa_cli.runtime.workspace import Workspace

WORDS_PER_TOPIC = 100
BYTES_PER_NUMBER = 14
_KINDS = "topic_word", "doc_topic"
# Larger matrices are written before EM goes on, since a copy would cost much memory and save little time.
_MOST_COPIED = 64 << 20
# numpy reads short numbers quickly. For a lot of Java's 17 digits, importing polars is quicker.
_LONG_NUMBER, _LONG_CHUNK = 16, 1 << 20


class SnapshotWriter:
    """Writes snapshots into a private folder, on a thread of its own, until the model is committed.

    After `wait`, `files` has the checksum of each, in the order written. Leaving a `with` block waits for
    that thread, so that the folder can then be removed.
    """

    def __init__(self, folder: Path, files: dict[str, str], workspace: Workspace) -> None:
        self.folder, self.files, self._workspace = folder, files, workspace
        # One thread writes, and the other waits for the disk.
        self._writer, self._syncer = ThreadPoolExecutor(1), ThreadPoolExecutor(1)
        self._writing: list[Future[None]] = []
        self._syncing: list[Future[None]] = []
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
        self._finish(self._writing)
        matrices = [p_z_given_d[:], p_w_given_z[:]]
        n_bytes = sum(matrix.nbytes for matrix in matrices)
        if not self._copies and n_bytes <= _MOST_COPIED and self._workspace.has_room(n_bytes):
            self._copies = [self._workspace.zeros(matrix.shape, matrix.dtype) for matrix in matrices]
        if not self._copies:
            self._write_snapshot(number, corpus, *matrices)
            return
        for copy, matrix in zip(self._copies, matrices, strict=True):
            copy[:] = matrix
        self._writing.append(self._writer.submit(self._write_snapshot, number, corpus, *self._copies))

    def repeat(self, number: int, as_number: int) -> None:
        """Write snapshot `number` again under another number."""
        self._finish(self._writing)
        for kind in _KINDS:
            with open(self.folder / f"{kind}.{number}", "rb") as original:
                self._write(f"{kind}.{as_number}", iter(partial(original.read, 1 << 20), b""))

    def wait(self) -> None:
        """Return once every file is on the disk."""
        self._finish(self._writing)
        self._finish(self._syncing)

    def _finish(self, tasks: list[Future[None]]) -> None:
        with naming_write_errors(self.folder):
            while tasks:
                tasks.pop().result()

    def _write_snapshot(self, number: int, corpus: Corpus, p_z_given_d: Array, p_w_given_z: Array) -> None:
        self._write(f"topic_word.{number}", topic_word_text(corpus.words, p_w_given_z))
        threads = self._workspace.threads
        self._write(f"doc_topic.{number}", doc_topic_text(corpus.documents, p_z_given_d, threads))

    def _write(self, name: str, parts: Iterable[bytes | memoryview]) -> None:
        digest = xxhash.xxh3_64()
        with naming_write_errors(self.folder / name), open(self.folder / name, "wb") as file:
            for part in parts:
                digest.update(part)
                file.write(part)
        self.files[name] = digest.hexdigest()
        self._syncing.append(self._syncer.submit(sync, self.folder / name, self.folder))


def doc_topic_text(names: Strings, p_z_given_d: LazyArray, threads: Threads) -> Iterator[memoryview]:
    """`name<TAB>p<TAB>p...` lines, a block of rows at a time."""

    def lines(rows: slice) -> memoryview:
        return _formatted(names.part(rows.start, rows.stop), p_z_given_d[rows]).data

    return threads.map(lines, blocks(len(p_z_given_d), p_z_given_d.shape[1], 1 << 16))


def topic_word_text(words: Strings, p_w_given_z: LazyArray) -> Iterator[bytes]:
    """A line for each topic: its top words as `word:p<TAB>`."""
    ids = top_rows(p_w_given_z, WORDS_PER_TOPIC)
    values = p_w_given_z[ids, np.arange(len(ids))[:, None]]
    names = Strings.from_lines(words.bytes_of(ids.ravel()))
    entries = _formatted(names, values.reshape(-1, 1)).tobytes().replace(b"\t", b":").split(b"\n")
    for topic in blocks(ids.size, size=ids.shape[1]):
        yield b"\t".join(entries[topic]) + b"\t\n"


def _formatted(names: Strings, values: Array) -> Array:
    values = np.ascontiguousarray(values, np.float32)
    text = np.empty(len(names.utf8) + values.size * BYTES_PER_NUMBER, np.uint8)
    spelled = np.empty((3, values.size), np.int32)
    kernels().spell_numbers(values, values.size, *spelled)
    end = kernels().format_rows(names.utf8, names.offsets, *spelled, *values.shape, text)
    return text[:end]


def latest_doc_topic(folder: Path) -> Path | None:
    """The folder's `doc_topic.N` that was modified last or, of several such, the highest-numbered."""
    found = [path for path in folder.glob("doc_topic.*") if re.fullmatch(r"\.[0-9]+", path.suffix)]
    return max(found, key=lambda path: (path.stat().st_mtime_ns, int(path.suffix[1:])), default=None)


def read_doc_topic(path: Path, encoding: str | None = None) -> tuple[Strings, Array]:
    """The names, and p(z|d) as documents x topics. The Java program's rows of NaN are left out."""
    names: list[str] = []
    parts: list[Array] = []
    for chunk in read_chunks(path, encoding):
        if first_line := re.search(r"\S.*", chunk.text):
            numbers = _name_and_numbers(first_line[0])[1]
            width = parts[0].shape[1] if parts else numbers.count("\t") + 1
            is_long = len(numbers) > _LONG_NUMBER * width and len(chunk.text) > _LONG_CHUNK
            found = (_by_polars(chunk, width) if is_long else None) or _by_numpy(chunk)
            if not found or found[1].shape[1] != width or np.isinf(found[1]).any() or (found[1] < 0).any():
                raise _first_error(width, path, chunk)
            names += found[0]
            parts.append(found[1])
    if not names:
        raise PlsaError(f"{path}: the file is empty; name a doc_topic file")
    vectors = np.concatenate(parts)
    if (empty := np.isnan(vectors).any(axis=1)).any():
        skipped = [name for name, is_empty in zip(names, empty, strict=True) if is_empty]
        if empty.all():
            raise PlsaError(f"{path}: every row is NaN; train again with `plsa train`")
        logger.warning(f"{path}: skipped {counted(len(skipped), 'row')} of NaN: {listed(skipped)}")
        names, vectors = [names[i] for i in np.flatnonzero(~empty)], vectors[~empty]
    return Strings.of(names), vectors


def _name_and_numbers(line: str) -> tuple[str, str]:
    name, tab, numbers = line.rstrip().partition("\t")
    if tab:
        return name, numbers
    name, *fields = line.split()
    return name, "\t".join(fields)


def _by_numpy(chunk: Chunk) -> tuple[list[str], Array] | None:
    rows = (_name_and_numbers(line) for line in chunk.text.split("\n") if line and not line.isspace())
    names, numbers = zip(*rows, strict=True)
    if not all(numbers):
        return None
    try:
        matrix = np.loadtxt(numbers, np.float32, delimiter="\t", comments=None, ndmin=2)
    except ValueError:
        return None
    return list(map(plain, names)), matrix


def _by_polars(chunk: Chunk, width: int) -> tuple[list[str], Array] | None:
    """None unless every line is exactly as the Java program writes it."""
    data, schema = chunk.text.encode(), {"name": pl.String} | {str(z): pl.Float32 for z in range(width)}
    try:
        frame = pl.read_csv(data, has_header=False, separator="\t", quote_char=None, schema=schema)
    except pl.exceptions.PolarsError:
        return None
    names, *columns = frame.get_columns()
    if any(column.has_nulls() for column in (names, *columns)):
        return None
    return list(map(plain, names.to_list())), np.column_stack([column.to_numpy() for column in columns])


def _first_error(width: int, path: Path, chunk: Chunk) -> PlsaError:
    remedy = "name a doc_topic file, whose lines are a name and its probabilities, separated by tabs"
    for number, line in chunk.lines():
        if not line.strip():
            continue
        place, fields = f"{path}:{number}", _name_and_numbers(line)[1].split("\t")
        if fields == [""]:
            return PlsaError(f"{place}: the line has no tab and numbers; {remedy}")
        for field in fields:
            if not re.fullmatch(r"(?i) *(nan|\+?(\d{1,9}\.?\d*|\.\d+)(e(-\d+|\+?0*\d))?) *", field):
                return PlsaError(f"{place}: {quoted(field)} is not a probability; {remedy}")
        if len(fields) != width:
            found = f"{counted(len(fields), 'number')}, and the first has {width}"
            return PlsaError(f"{place}: the line has {found}; the file may be truncated, so write it again")
    return PlsaError(f"{path}:{chunk.first_line}: the lines from here on cannot be read; {remedy}")
