"""The Java program's snapshot files, staged until the model that they belong to is committed."""

import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import xxhash

from plsa_cli.arrays import Array, Rows, blocks
from plsa_cli.corpus.corpus import Corpus
from plsa_cli.corpus.strings import Strings
from plsa_cli.files import naming_write_errors, sync_folder, write_durably
from plsa_cli.native.loader import kernels
from plsa_cli.query.topics import top_rows
from plsa_cli.threads import Threads

WORDS_PER_TOPIC = 100
BYTES_PER_NUMBER = 14
_TENS = 10.0 ** np.arange(60)
_TRIPLES = np.frombuffer(b"".join(b"%03d" % i for i in range(1000)), np.uint8)


class Staging:
    """A private folder of snapshots. `files` has the checksum of each, in the order written."""

    def __init__(self, folder: Path, files: dict[str, str]) -> None:
        self.folder, self.files = folder, files
        with naming_write_errors(folder):
            folder.mkdir(exist_ok=True)

    def add(self, number: int, corpus: Corpus, arrays: dict[str, Rows], threads: Threads) -> None:
        self._write(f"topic_word.{number}", topic_word_text(corpus.words, arrays["p_w_given_z"]))
        self._write(f"doc_topic.{number}", doc_topic_text(corpus.documents, arrays["p_z_given_d"], threads))

    def repeat(self, number: int, as_number: int) -> None:
        for kind in ("topic_word", "doc_topic"):
            source, copy = f"{kind}.{number}", f"{kind}.{as_number}"
            with open(self.folder / source, "rb") as original, write_durably(self.folder / copy) as file:
                shutil.copyfileobj(original, file)
            self.files[copy] = self.files[source]

    def _write(self, name: str, pieces: Iterable[bytes | memoryview]) -> None:
        digest = xxhash.xxh3_64()
        with write_durably(self.folder / name) as file:
            for piece in pieces:
                digest.update(piece)
                file.write(piece)
            sync_folder(self.folder)
        self.files[name] = digest.hexdigest()


def doc_topic_text(names: Strings, p_z_given_d: Rows, threads: Threads) -> Iterator[memoryview]:
    """`name<TAB>p<TAB>p...` lines, in pieces."""

    def piece(rows: slice) -> memoryview:
        return _formatted(names.part(rows.start, rows.stop), p_z_given_d[rows]).data

    return threads.map(piece, blocks(*p_z_given_d.shape, 1 << 16))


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
