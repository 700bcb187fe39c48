import logging

import pytest

from plsa_cli.errors import logger
from plsa_cli.runtime import reading


@pytest.fixture
def told(caplog, monkeypatch):
    """The messages that a user would see."""
    monkeypatch.setattr(logger, "propagate", True)
    caplog.set_level(logging.INFO, logger.name)
    return caplog


@pytest.fixture
def small_chunks(monkeypatch):
    """Read files in chunks so short that a small file has many."""
    monkeypatch.setattr(reading, "CHUNK_CHARACTERS", 301)
