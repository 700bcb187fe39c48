"""Options and argument types that mean the same in every command."""

import codecs
import logging
import math
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from plsa_cli.errors import notes
from plsa_cli.resources import bound_library_threads, usable_cores

Decorator = Callable[[Any], Any]


class _Quantity(click.ParamType):
    """A positive number with an optional unit."""

    def __init__(self, name: str, units: dict[str, int], suffix: str, example: str) -> None:
        self.name, self._units, self._example = name, units, example
        self._pattern = rf"(\d+\.?\d*|\.\d+)\s*([{''.join(units)}]?){suffix}"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> float:
        found = re.fullmatch(self._pattern, str(value).strip().lower())
        if not found or not float(found[1]):
            self.fail(f"{value!r} is not a {self.name}; write it like {self._example}.", param, ctx)
        return float(found[1]) * self._units.get(found[2], 1)


class Number(click.FloatRange):
    """A range that NaN and infinity are outside of."""

    name = "number"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> float:
        number = super().convert(value, param, ctx)
        if not math.isfinite(number):
            self.fail(f"{value!r} is not a finite number.", param, ctx)
        return number


SIZE = _Quantity("size", {"k": 1 << 10, "m": 1 << 20, "g": 1 << 30, "t": 1 << 40}, "(?:i?b)?", "600M or 2G")
DURATION = _Quantity("duration", {"s": 1, "m": 60, "h": 3600, "d": 86400}, "", "90s, 50m or 2h")
POSITIVE = click.IntRange(min=1)
FILE = click.Path(path_type=Path, readable=False)


def combined(*decorators: Decorator) -> Decorator:
    def apply(function: Any) -> Any:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return apply


def _set_threads(_ctx: click.Context, _param: click.Parameter, threads: int | None) -> int:
    threads = threads or usable_cores()
    bound_library_threads(threads)
    return threads


def _set_quiet(_ctx: click.Context, _param: click.Parameter, quiet: bool) -> None:
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(logging.Formatter("plsa: %(message)s"))
    logging.raiseExceptions = False
    notes.handlers, notes.propagate = [handler], False
    notes.setLevel(logging.ERROR if quiet else logging.INFO)


def is_quiet() -> bool:
    return not notes.isEnabledFor(logging.INFO)


model_option = click.option(
    "-m",
    "--model",
    "folder",
    type=FILE,
    default="model",
    metavar="DIR",
    help="The model folder.  [default: model]",
)
quiet_option = click.option(
    "-q", "--quiet", is_flag=True, expose_value=False, callback=_set_quiet, help="Print no progress or notes."
)
# Every command has these two.
common_options = combined(model_option, quiet_option)
threads_option = click.option(
    "--threads",
    type=POSITIVE,
    callback=_set_threads,
    metavar="N",
    help="Threads in any one pool.  [default: all cores]",
)
# What a Workspace is made from; `cli.workspaces.open_workspace` takes them.
workspace_options = combined(
    threads_option,
    click.option(
        "--memory", type=SIZE, help="Use the disk beyond this much.  [default: all that may be used]"
    ),
    click.option(
        "--scratch", type=FILE, metavar="DIR", help="Folder for scratch files.  [default: by the model]"
    ),
)
output_options = combined(
    click.option("--json", "as_json", is_flag=True, help="Write JSON Lines instead of tab-separated rows."),
    click.option("-o", "--output", type=FILE, metavar="FILE", help="Write to FILE, whole or not at all."),
)
labels_option = click.option("--labels", is_flag=True, help="Add a title column.")
explain_option = click.option("--explain", is_flag=True, help="Add a column with the reason for each row.")


def seed_option(default: int | None = 0) -> Decorator:
    seeds = click.IntRange(0, 2**32 - 1)
    return click.option("--seed", type=seeds, default=default, metavar="N", help="Random seed.  [default: 0]")


def top_option(shown_default: str) -> Decorator:
    return click.option(
        "--top", type=POSITIVE, metavar="N", help=f"Length of a ranking.  [default: {shown_default}]"
    )


def _known_encoding(_ctx: click.Context, _param: click.Parameter, name: str | None) -> str | None:
    try:
        if name is None:
            return None
        "".encode(name)
        # Codecs for escapes and host names are not for files, and can yield what no text may hold.
        if not re.search("escape|utf-7|idna|punycode|undefined", found := codecs.lookup(name).name):
            return found
    except (LookupError, UnicodeError):
        pass
    raise click.BadParameter(f"{name!r} is not an encoding for files; try utf-8, gb18030 or cp1252.")


encoding_option = click.option(
    "--encoding", callback=_known_encoding, metavar="NAME", help="The input's encoding.  [default: utf-8]"
)
