"""The compiled kernels: their cache, and other CPUs."""

import os
import platform
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from plsa_cli.corpus.strings import Strings
from plsa_cli.native import loader
from plsa_cli.threads import Threads
from plsa_cli.training.snapshots import doc_topic_text
from tests.helpers import PLSA, ROOT, SAMPLES, plsa, snapshots_in


def test_first_runs_at_once_compile_once_and_a_damaged_cache_is_rebuilt(tmp_path):
    env = {"NUMBA_CACHE_DIR": str(tmp_path / "cache"), "LC_ALL": "C"}
    train = ["train", str(SAMPLES / "corpus.txt"), "4", "5"]
    runs = [
        subprocess.Popen(
            [*PLSA, *train, "-m", f"m{i}"], env=env, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
        )
        for i in range(3)
    ]
    assert sum(b"compiling" in run.communicate()[1] for run in runs) == 1
    assert [run.returncode for run in runs] == [0, 0, 0]
    (cached,) = (tmp_path / "cache" / "plsa").glob("kernels-*")
    cached.write_bytes(cached.read_bytes()[:-100] + bytes(100))
    assert "compiling" in plsa(*train, env=env).stderr
    assert "compiling" not in plsa(*train, env=env).stderr
    assert snapshots_in("model") == snapshots_in("m0")


def test_a_cache_folder_that_others_can_write_is_not_used(tmp_path, monkeypatch):
    (tmp_path / "plsa").mkdir()
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    (tmp_path / "plsa").chmod(0o700)
    assert tmp_path / "plsa" in list(loader._cache_folders())
    (tmp_path / "plsa").chmod(0o777)
    assert tmp_path / "plsa" not in list(loader._cache_folders())


def step_tests(tmp_path, **variables):
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", "-k", "formulas or fewer"]
    env = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path), **variables}
    done = subprocess.run(
        [*command, str(Path(__file__).with_name("test_step.py"))], env=env, cwd=ROOT, capture_output=True
    )
    assert done.returncode == 0, done.stdout.decode()


@pytest.mark.skipif(platform.machine() != "x86_64", reason="names an x86 CPU")
def test_the_kernels_are_right_with_no_avx(tmp_path):
    step_tests(tmp_path, NUMBA_CPU_NAME="x86-64")


def test_the_kernels_are_right_with_the_other_vector_width(tmp_path):
    lanes = 8 if loader.vector_lanes() == 16 else 16
    step_tests(tmp_path, PLSA_VECTOR_LANES=str(lanes))


def test_numbers_are_written_to_eight_digits():
    rng = np.random.default_rng(0)
    edges = np.float32(10.0 ** -np.arange(38))
    special = np.concatenate([[0], edges, np.nextafter(edges, 0), np.nextafter(edges[1:], 1)])
    numbers = np.concatenate([special, 10 ** rng.uniform(-37, 0, 20_000), rng.random(20_000)]).astype(
        np.float32
    )
    text = b"".join(doc_topic_text(Strings.of(["名 a"]), numbers[None, :], Threads(1))).decode()
    name, *fields = text.removesuffix("\n").split("\t")
    assert name == "名 a"
    np.testing.assert_allclose(np.array(fields, float), numbers.astype(float), rtol=6e-8)
    assert all(field[0] != "0" for field in fields[1:])
