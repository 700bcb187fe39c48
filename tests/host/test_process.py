"""The library in a process that is not its own: it leaves that as it was, and survives its limits."""

import csv
import os
import resource
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import plsa_cli
from plsa_cli.corpus.csr import CSR
from plsa_cli.query.products import sparse_product
from plsa_cli.runtime import address_space
from plsa_cli.runtime.libraries import NotPositiveDefiniteError, invert_positive_definite
from tests.helpers import SAMPLES, error, planted, plsa, sparse_of, write
from tests.io.test_containers import pdf

BUSY_NEIGHBOUR = """
import csv, itertools, os, sys, threading, time, warnings

before, limit = dict(os.environ), csv.field_size_limit()
names, is_done = [], threading.Event()

def set_variables():
    for number in itertools.count():
        names.append(f"NEIGHBOUR_{number}")
        os.environ[names[-1]] = "1"
        warnings.filterwarnings("ignore", names[-1])
        if is_done.wait(0.02):
            return

neighbour = threading.Thread(target=set_variables)
neighbour.start()
import plsa_cli as plsa
model = plsa.train(f"{sys.argv[1]}/shop.csv", 3, 3, auto=True, scheduler="local")
model.cluster(clusters=2)
is_done.set()
neighbour.join()
assert dict(os.environ) == before | dict.fromkeys(names, "1"), set(os.environ) ^ {*before, *names}
assert {message.pattern for _, message, *_ in warnings.filters if hasattr(message, "pattern")} >= set(names)
assert csv.field_size_limit() == limit
"""


def test_what_another_thread_sets_stays_and_nothing_else_changes():
    done = subprocess.run([sys.executable, "-c", BUSY_NEIGHBOUR, SAMPLES], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_a_long_field_is_read_under_the_hosts_small_limit():
    write("long.csv", 'id,text\na,"' + "apple pear " * 20_000 + '"\nb,"rocket\norbit"\n')
    assert csv.field_size_limit() < 200_000
    assert list(plsa_cli.train("long.csv", 2, 2).documents) == ["a", "b"]


def test_a_string_in_a_list_is_text_even_if_a_file_has_that_name():
    write("parcel", "password reset\n")
    model = plsa_cli.train(SAMPLES / "tickets.csv", 4, 20)
    assert [row.text for row in model.tag(["parcel"])] == ["parcel"]
    assert [row.text for row in model.tag([Path("parcel")])] == ["password reset"]
    assert list(plsa_cli.train(["parcel"], 1, 1).words) == ["parcel"]


def test_pdfs_are_read_from_several_threads():
    for number in range(30):
        write(f"papers/{number}.pdf", pdf(f"apple pear plum number {number}"))
    with ThreadPoolExecutor(6) as pool:
        models = list(pool.map(lambda _: plsa_cli.train("papers", 2, 1), range(24)))
    assert {len(model.documents) for model in models} == {30}


def test_a_matrix_that_lapack_cannot_invert_is_an_error():
    with pytest.raises(NotPositiveDefiniteError, match="spotrf"):
        invert_positive_definite(np.array([[1, 2], [2, 1]], np.float32))


@pytest.mark.parametrize(("reported", "expected"), [(-1, None), (2**63 - 1, None), (1 << 32, 1 << 32)])
def test_an_unlimited_address_space_is_no_limit(monkeypatch, reported, expected):
    monkeypatch.setattr(resource, "getrlimit", lambda _: (reported, reported))
    assert address_space.limit() == expected


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a device that is always full")
@pytest.mark.parametrize("suffix", [".parquet", ".xlsx", ".csv", ".jsonl"])
def test_a_full_disk_is_one_line(suffix):
    plsa("train", SAMPLES / "tickets.csv", 4, 2)
    output = Path("out" + suffix)
    output.symlink_to("/dev/full")
    for command in ["tag", SAMPLES / "tickets.csv"], ["similar", "--all", "--top", 100]:
        assert f"{output}: cannot be written (No space left" in error(*command, "-o", output)


@pytest.mark.parametrize("layout", ["csr", "csc", "coo"])
@pytest.mark.parametrize("index", [-5, 10**6])
def test_a_users_malformed_matrix_is_refused(layout, index):
    matrix = sparse.csr_array(planted(8)).asformat(layout)
    indices = matrix.coords[1] if layout == "coo" else matrix.indices
    indices[3] = index
    for fit in plsa_cli.train, plsa_cli.PLSA(2).fit:
        with pytest.raises(plsa_cli.UsageError, match="malformed"):
            fit(matrix)


@pytest.mark.parametrize(
    ("indptr", "indices"),
    [([0, 1, 2], [0, 2]), ([0, 1, 2], [-1, 0]), ([0, 2, 1], [0, 1]), ([0, 1, 3], [0, 1])],
)
def test_no_kernel_reads_a_malformed_matrix(indptr, indices):
    malformed = CSR(np.array(indptr), np.array(indices, np.int32), np.ones(2, np.float32), 2)
    with pytest.raises(plsa_cli.PlsaError, match="malformed"):
        sparse_product(sparse_of(np.eye(2)), malformed)


def test_a_frame_with_a_column_called_format_is_no_sparse_matrix():
    frame = pd.DataFrame({"format": [1, 0, 2], "other": [0, 3, 1]})
    assert plsa_cli.PLSA(2).fit(frame).components_.shape == (2, 2)
