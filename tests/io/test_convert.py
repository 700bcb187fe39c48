"""`plsa convert`, and the writer of the Java format behind it."""

import gzip
import io
from pathlib import Path

import numpy as np

from plsa_cli.corpus.csr import CSR
from plsa_cli.corpus.strings import Strings
from plsa_cli.io.formats.java import write_java
from tests.helpers import error, plsa, write
from tests.io.helpers import read
from tests.io.test_logs import SHOP


def test_awkward_names_words_and_weights_come_back():
    names = Strings.of(["two words", "looks like:1", "", "nothing here", "x:1"])
    words = Strings.of(["a b", "a_b", "c:2"])
    document_numbers = np.array([0, 0, 1, 2, 3, 4])
    word_numbers = np.array([0, 1, 2, 0, 0, 1])
    weights = np.array([0.1, 1e-30, 16777216, 1, 0, 3e30], np.float32)
    rows = CSR.from_coo(document_numbers, word_numbers, weights, (len(names), len(words)))
    file = io.BytesIO()
    write_java(file, names, words, rows)
    assert b"\nnothing here\t\n" in file.getvalue()
    assert read(file.getvalue()) == {
        "two words": {"a_b_": 0.1, "a_b": 1e-30},
        "looks_like:1": {"c:2": 16777216},
        "_": {"a_b_": 1},
        "x:1": {"a_b": 3e30},
    }


def test_from_a_pipe_to_standard_output():
    done = plsa("convert", "-", "-", input=SHOP)
    assert done.stdout == "17.0\t85A:8\n"
    assert done.stderr.startswith("plsa: read - as a log in CSV")


def test_writes_only_what_the_topics_use_and_compresses():
    write("lines", "red apples, 12 of them\ngreen apples\nplums\n")
    plsa("convert", "lines", "out.gz", "--min-df", 2)
    assert gzip.decompress(Path("out.gz").read_bytes()) == b"1\tapples:1\n2\tapples:1\n"


def test_a_failure_leaves_the_earlier_file():
    write("out", "earlier")
    write("bad", "d a:1\nd a:x\n")
    assert "bad:2: " in error("convert", "bad", "out")
    assert Path("out").read_text() == "earlier"
    assert "expected an encoding" in error("convert", "bad", "out", "--encoding", "hex", status=2)
