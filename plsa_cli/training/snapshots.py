"""The Java program's snapshot files, staged until the model that they belong to is committed."""

from collections.abc import Iterable, Iterator
from concurrent.futures import Future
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

WORDS_PER_TOPIC = 100
BYTES_PER_NUMBER = 14
_KINDS = "topic_word", "doc_topic"
_TENS = 10.0 ** np.arange(60)
_TRIPLES = np.frombuffer(b"".join(b"%03d" % i for i in range(1000)), np.uint8)


class Staging:
    """A private folder of snapshots. `files` has the checksum of each, in the order written."""

    def __init__(self, folder: Path, files: dict[str, str], threads: Threads) -> None:
        self.folder, self.files, self._threads = folder, files, threads
        self._syncs: list[Future[None]] = []
        with naming_write_errors(folder):
            folder.mkdir(exist_ok=True)

    def add(self, number: int, corpus: Corpus, arrays: dict[str, Rows]) -> None:
        self._write(f"topic_word.{number}", topic_word_text(corpus.words, arrays["p_w_given_z"]))
        self._write(
            f"doc_topic.{number}", doc_topic_text(corpus.documents, arrays["p_z_given_d"], self._threads)
        )
        # The disk catches up during the next iteration.
        paths = [self.folder / f"{kind}.{number}" for kind in _KINDS]
        self._syncs.append(self._threads.later(lambda: sync(*paths, self.folder)))

    def repeat(self, number: int, as_number: int) -> None:
        for kind in _KINDS:
            with open(self.folder / f"{kind}.{number}", "rb") as original:
                self._write(f"{kind}.{as_number}", iter(partial(original.read, 1 << 20), b""))
            self._syncs.append(
                self._threads.later(partial(sync, self.folder / f"{kind}.{as_number}", self.folder))
            )

    def wait(self) -> None:
        """Return once every file is on the disk."""
        with naming_write_errors(self.folder):
            while self._syncs:
                self._syncs.pop().result()

    def _write(self, name: str, pieces: Iterable[bytes | memoryview]) -> None:
        digest = xxhash.xxh3_64()
        with naming_write_errors(self.folder / name), open(self.folder / name, "wb") as file:
            for piece in pieces:
                digest.update(piece)
                file.write(piece)
        self.files[name] = digest.hexdigest()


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
    end = kernels().format_rows(names.utf8, names.starts, values, *values.shape, _TENS, _TRIPLES, text)
    return text[:end]
