"""Where a command's rows go, and in which form: the options --json and --output."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from functools import wraps
from pathlib import Path
from typing import Any, NamedTuple

import click

from plsa_cli import TYPE_CHECKING
from plsa_cli.cli.command import SectionOption
from plsa_cli.cli.outputs import OUTPUT

if TYPE_CHECKING:
    from plsa_cli.io.rows import Columns

_JSON = click.option(
    "--json",
    "as_json",
    cls=SectionOption,
    section="Output",
    is_flag=True,
    help="Write JSON Lines instead of tab-separated rows.",
)
_OUTPUT = click.option(
    "-o",
    "--output",
    "output_path",
    cls=SectionOption,
    section="Output",
    type=OUTPUT,
    metavar="FILE",
    help="Write to FILE, whole or not at all: by its suffix, as CSV, a workbook, Parquet or JSON Lines.",
)


class Output(NamedTuple):
    # None is standard output.
    path: Path | None
    as_json: bool

    @property
    def form(self) -> str:
        """The suffix of the format, or "rows" for tab-separated ones."""
        from plsa_cli.io.rows import form_of

        return form_of(self.path, self.as_json)

    @property
    def is_tab_separated(self) -> bool:
        return self.form == "rows"

    def write(self, blocks: Iterable[Columns], separators: Mapping[str, str] = {}) -> None:
        """In a tab-separated row a list becomes several fields, unless its column has a separator."""
        from plsa_cli.io.rows import write_rows

        write_rows(blocks, self.path, self.form, separators)


def with_output(function: Callable[..., None]) -> Callable[..., None]:
    """Give a command --json and --output, which its function receives as `output`."""

    @wraps(function)
    def call(output_path: Path | None, as_json: bool, **parameters: Any) -> None:
        function(output=Output(output_path, as_json), **parameters)

    return _JSON(_OUTPUT(call))
