"""The options that say how a corpus is read, for every command that reads one."""

import codecs
import functools
from collections.abc import Callable
from dataclasses import fields
from typing import Any

import click

from plsa_cli.cli.options import Decorator, combined
from plsa_cli.readers.options import ReadOptions


def _known_encoding(_ctx: click.Context, _param: click.Parameter, name: str | None) -> str | None:
    try:
        return name and b"".decode(name) + codecs.lookup(name).name
    except LookupError:
        raise click.BadParameter(f"{name!r} is not an encoding; try utf-8, gb18030 or cp1252.") from None


encoding_option = click.option(
    "--encoding", callback=_known_encoding, metavar="NAME", help="The input's encoding.  [default: utf-8]"
)
_FILE_OPTIONS = combined(
    encoding_option,
    click.option(
        "--skip-invalid", is_flag=True, default=None, help="Drop and count bad entries instead of stopping."
    ),
)


def _gathered(options: Decorator) -> Decorator:
    """Add `options`, and hand them to the command as one `reading: ReadOptions`."""

    def apply(command: Callable[..., None]) -> Any:
        @functools.wraps(command)
        def gather(**given: Any) -> None:
            values = {
                field.name: given.pop(field.name) for field in fields(ReadOptions) if field.name in given
            }
            command(reading=ReadOptions(**values), **given)

        return options(gather)

    return apply


# For a command that reads new input for a trained model: only how the file is laid out.
file_options = _gathered(_FILE_OPTIONS)
# For a command that reads a corpus to train on: also how text is cut, pruned and weighted.
reading_options = _gathered(_FILE_OPTIONS)
