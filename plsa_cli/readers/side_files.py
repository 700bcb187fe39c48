"""Word lists and catalogues, which often come from elsewhere than their corpus and in another encoding."""

import os
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

from plsa_cli.files import UndecodableError, read_lines

T = TypeVar("T")


def read_side_file(read: Callable[[str | None], T], path: str, encoding: str | None) -> T:
    """`read` as UTF-8 or, failing that, in the corpus's `encoding`. A pipe allows only the second try."""
    if encoding is not None and os.path.isfile(path):
        with suppress(UndecodableError):
            return read(None)
    return read(encoding)


def side_lines(path: str, encoding: str | None) -> list[tuple[int, str]]:
    return read_side_file(lambda tried: list(read_lines(path, tried)), path, encoding)
