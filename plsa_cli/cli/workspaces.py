"""A command's workspace, from its options."""

import os
from pathlib import Path

from plsa_cli.cli.progress import with_progress
from plsa_cli.errors import PlsaError
from plsa_cli.workspace import Workspace


def open_workspace(beside: Path, threads: int, memory: float | None, scratch: Path | None) -> Workspace:
    """Scratch files go under `scratch`, else in the folder `beside` if it can be written."""
    if scratch is not None:
        scratch.mkdir(parents=True, exist_ok=True)
        if not os.access(scratch, os.W_OK):
            raise PlsaError(f"{scratch}: cannot be written; name another folder with --scratch")
    elif os.access(beside, os.W_OK):
        scratch = beside
    workspace = Workspace(int(memory) if memory else None, scratch, threads)
    workspace.watched = with_progress
    workspace.require(0, "the program and its libraries", "close other programs")
    return workspace
