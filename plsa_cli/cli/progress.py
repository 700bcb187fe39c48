"""Progress bars, which appear only on a terminal."""

import sys
from collections.abc import Iterable
from typing import TypeVar

from plsa_cli.cli.options import is_quiet

T = TypeVar("T")


def with_progress(items: Iterable[T], description: str, total: int | None = None) -> Iterable[T]:
    """`items`, with a bar on stderr once they have taken a second."""
    if is_quiet() or not sys.stderr.isatty():
        return items
    from tqdm import tqdm

    return tqdm(items, description, total, leave=False, delay=1)
