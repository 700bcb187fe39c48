"""Writing snapshots: the model at an iteration of EM, in the form of the Java program that plsa replaces.

That of iteration N is two text files. `doc_topic.N` has a line for each document: its name and its p(z|d),
separated by tabs. `topic_word.N` has a line for each topic: its likeliest words, each as `word:p` and a tab.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import xxhash

from plsa_cli import TYPE_CHECKING
from plsa_cli.corpus.corpus import Corpus
from plsa_cli.corpus.strings import Strings
from plsa_cli.native.calls.spelling import format_rows
from plsa_cli.runtime.arrays import Array, LazyArray, blocks
from plsa_cli.runtime.ranking import top_rows
from plsa_cli.runtime.writing import naming_write_errors, sync

if TYPE_CHECKING:
    from plsa_cli.runtime.threads import Threads
    from plsa_cli.runtime.workspace import Workspace

# As many as the Java program writes.
_WORDS_PER_TOPIC = 100
# Larger matrices are written before EM goes on, since a copy would cost much memory and save little time.
_MOST_COPIED_BYTES = 64 << 20
# The probabilities that a thread formats at a time, which make about a megabyte of text.
_FORMATTED_NUMBERS = 1 << 16
# The bytes that are read at a time to copy a file.
_READ_BYTES = 1 << 20


class SnapshotWriter:
    """Writes snapshots into `folder` while EM goes on. They wait there until the finished model is stored.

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
        """Copy snapshot `number`. A run that ends early does so for the last iteration that was asked for."""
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
    # Topics x words shown, as `word_ids` is.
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
