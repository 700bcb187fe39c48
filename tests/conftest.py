"""Fixtures for every test."""

import compileall

import pytest

from plsa_cli.native.loader import kernel
from plsa_cli.runtime.workspace import Workspace
from tests.helpers import ROOT


@pytest.fixture(scope="session", autouse=True)
def compiled_kernels():
    """Compile before any test, so that none sees the note of a first run, and no process repeats it."""
    compileall.compile_dir(ROOT / "plsa_cli", quiet=1)
    kernel("run_program")


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    """Run each test in an empty folder, so that it can write files under relative names."""
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def workspace(tmp_path):
    return Workspace(scratch=tmp_path, threads=2)
