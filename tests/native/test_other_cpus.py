"""The kernels and the command on CPUs unlike this one."""

import importlib.util
import os
import platform
import shutil
import subprocess
import sys

import pytest

from plsa_cli.native.target import vector_lanes
from tests.helpers import PLSA, ROOT, SAMPLES

on_x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="names an x86 CPU")


def assert_step_tests_pass(tmp_path, **variables):
    """Run the tests of the EM step on kernels that are compiled afresh with these environment variables."""
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", "tests/em/test_step.py"]
    env = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path), **variables}
    child = subprocess.run([*command, "-k", "not million"], env=env, cwd=ROOT, capture_output=True)
    assert child.returncode == 0, child.stdout.decode()


@on_x86
def test_the_kernels_are_right_with_no_avx_and_four_lanes(tmp_path):
    assert_step_tests_pass(tmp_path, NUMBA_CPU_NAME="x86-64", PLSA_VECTOR_LANES="4")


def test_the_kernels_are_right_with_the_other_wide_vector(tmp_path):
    assert_step_tests_pass(tmp_path, PLSA_VECTOR_LANES="8" if vector_lanes() == 16 else "16")


@on_x86
@pytest.mark.skipif(not shutil.which("qemu-x86_64"), reason="needs qemu-user")
@pytest.mark.skipif(
    importlib.util.find_spec("_polars_runtime_compat") is not None, reason="polars would work"
)
def test_a_cpu_without_avx2_is_told_what_to_install():
    command = ["qemu-x86_64", "-cpu", "Nehalem", *PLSA, "train", SAMPLES / "corpus.txt"]
    # This variable would make BLAS use the real CPU's instructions on the emulated one.
    env = {name: value for name, value in os.environ.items() if name != "OPENBLAS_CORETYPE"}
    child = subprocess.run(command, capture_output=True, text=True, env=env)
    assert child.returncode == 1
    assert 'pip install "polars[rtcompat]"' in child.stderr.splitlines()[-1]
