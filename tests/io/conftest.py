import logging

import pytest

from plsa_cli import files
from plsa_cli.errors import notes


@pytest.fixture
def told(caplog, monkeypatch):
    """The notes that a user would see."""
    monkeypatch.setattr(notes, "propagate", True)
    caplog.set_level(logging.INFO, notes.name)
    return caplog


@pytest.fixture
def small_chunks(monkeypatch):
    monkeypatch.setattr(files, "CHUNK_CHARACTERS", 301)
