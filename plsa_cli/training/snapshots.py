"""The Java program's snapshot files, staged until the model that they belong to is committed."""

from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import xxhash

from plsa_cli.arrays import Array, Rows, blocks
from plsa_cli.corpus.corpus import Corpus
from plsa_cli.corpus.strings import Strings
from plsa_cli.files import naming_write_errors, sync
from plsa_cli.native.loader import kernels
from plsa_cli.query.topics import top_rows
from plsa_cli.threads import Threads
from plsa_cli.workspace import Workspace

WORDS_PER_TOPIC = 100
BYTES_PER_NUMBER = 14
_KINDS = "topic_word", "doc_topic"
# Larger matrices are written before EM goes on, since a copy would cost much memory and save little time.
_MOST_COPIED = 64 << 20


class Staging:
    """A private folder of snapshots, which a thread of its own writes while EM goes on.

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

    def __enter__(self) -> "Staging":
        return self

    def __exit__(self, *_failure: object) -> None:
        self._writer.shutdown()
        self._syncer.shutdown(cancel_futures=True)

    def add(self, number: int, corpus: Corpus, p_z_given_d: Rows, p_w_given_z: Rows) -> None:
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
        self._write(
            f"doc_topic.{number}", doc_topic_text(corpus.documents, p_z_given_d, self._workspace.threads)
        )

    def _write(self, name: str, pieces: Iterable[bytes | memoryview]) -> None:
        digest = xxhash.xxh3_64()
        with naming_write_errors(self.folder / name), open(self.folder / name, "wb") as file:
            for piece in pieces:
                digest.update(piece)
                file.write(piece)
        self.files[name] = digest.hexdigest()
        self._syncing.append(self._syncer.submit(sync, self.folder / name, self.folder))


def doc_topic_text(names: Strings, p_z_given_d: Rows, threads: Threads) -> Iterator[memoryview]:
    """`name<TAB>p<TAB>p...` lines, in pieces."""

    def piece(rows: slice) -> memoryview:
        return _formatted(names.part(rows.start, rows.stop), p_z_given_d[rows]).data

    return threads.map(piece, blocks(len(p_z_given_d), p_z_given_d.shape[1], 1 << 16))


def topic_word_text(words: Strings, p_w_given_z: Rows) -> Iterator[bytes]:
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
    end = kernels().format_rows(names.utf8, names.starts, *spelled, *values.shape, text)
    return text[:end]
