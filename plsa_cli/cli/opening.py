"""Opening a workspace or a model for a command: with scratch files beside the model, and progress bars.

A workspace is the threads, the memory budget and the scratch folder that a job may use.
"""

from __future__ import annotations

import logging
import os
import sys
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import TypeVar

from plsa_cli import TYPE_CHECKING
from plsa_cli.errors import PlsaError, logger
from plsa_cli.options.workspace import WorkspaceOptions

if TYPE_CHECKING:
    from plsa_cli.api.open_model import OpenModel
    from plsa_cli.runtime.workspace import Workspace

T = TypeVar("T")
# A bar appears only once its steps have taken so long.
_BAR_DELAY_SECONDS = 1


def is_quiet() -> bool:
    return not logger.isEnabledFor(logging.INFO)


def open_workspace(options: WorkspaceOptions, beside: Path) -> Workspace:
    """Without --scratch, scratch files go to the folder `beside`, if that can be written."""
    from plsa_cli.runtime.workspace import Workspace

    _prepare_scratch(options)
    scratch = options.scratch or (beside if os.access(beside, os.W_OK) else None)
    return Workspace(memory=options.memory, scratch=scratch, threads=options.threads, progress=_with_bar)


def open_for_one_query(folder: Path, options: WorkspaceOptions) -> OpenModel:
    """The model in `folder`, which reads and verifies only what the query needs."""
    from plsa_cli.api.open_model import OpenModel
    from plsa_cli.store.manifest import open_model

    model = open_model(folder)
    _prepare_scratch(options)
    return OpenModel(model, options, is_serving=False, make_workspace=partial(open_workspace, beside=folder))


def _prepare_scratch(options: WorkspaceOptions) -> None:
    if options.scratch:
        os.makedirs(options.scratch, exist_ok=True)
        if not os.access(options.scratch, os.W_OK):
            raise PlsaError(f"{options.scratch}: cannot be written; name another folder with --scratch")


def _with_bar(steps: Iterable[T], description: str, total: int | None = None) -> Iterable[T]:
    if is_quiet() or not sys.stderr.isatty():
        return steps
    from tqdm import tqdm

    return tqdm(steps, description, total, leave=False, delay=_BAR_DELAY_SECONDS)
