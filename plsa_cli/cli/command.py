"""How a command is declared, and what every command does before its one call to the library.

Click's options are derived from the fields of an options class. They have no type of their own, since that
class checks and converts their values, as it does for a call from Python.
"""

import importlib
import logging
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from plsa_cli.cli.outputs import OUTPUT, check_outputs
from plsa_cli.errors import logger, plain
from plsa_cli.options import checks
from plsa_cli.options.declaration import Option, Options
from plsa_cli.options.workspace import WorkspaceOptions

# As a path's type, this makes the shell complete the names of files.
PATH = click.Path(path_type=Path, readable=False)


class SectionOption(click.Option):
    """An option that stands under a heading in its command's help."""

    def __init__(self, *arguments: Any, section: str, **keywords: Any) -> None:
        super().__init__(*arguments, **keywords)
        self.section = section


def command(
    group: type[Options] = Options, *, omitting: type[Options] = Options
) -> Callable[[Callable[..., None]], click.Command]:
    """Make a command with the options of `group`, less those of `omitting`, and with --model and --quiet.

    The function is called with `options`, an instance of `group` that also holds any argument that is named
    as one of its fields; with `folder`, the model's; and with its further click parameters.
    """
    return click.command(cls=_Command, group=group, omitting=omitting)


class _Command(click.Command):
    def __init__(
        self, *, group: type[Options], omitting: type[Options], params: list[click.Parameter], **keywords: Any
    ) -> None:
        self._group = group
        fields = [field for name, field in group.fields.items() if name not in omitting.fields]
        # A field without help is an argument, which the command declares itself, or is only for Python.
        derived = [_click_option(field) for field in fields if field.declaration.help]
        model = click.Option(
            ["-m", "--model", "folder"],
            default="model",
            type=PATH,
            metavar="DIR",
            help="The model folder.  [default: model]",
        )
        quiet = click.Option(["-q", "--quiet"], is_flag=True, help="Print no progress or notes.")
        super().__init__(params=[*derived, *params, model, quiet], **keywords)

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        records_by_section: dict[str, list[tuple[str, str]]] = {Options.section: []}
        for parameter in self.get_params(ctx):
            record = parameter.get_help_record(ctx) if isinstance(parameter, click.Option) else None
            if record:
                section = parameter.section if isinstance(parameter, SectionOption) else Options.section
                records_by_section.setdefault(section, []).append(record)
        for section, records in records_by_section.items():
            with formatter.section(section):
                formatter.write_dl(records)

    def invoke(self, ctx: click.Context) -> Any:
        _log_to_stderr(is_quiet=ctx.params.pop("quiet"))
        # Click gives an empty tuple for a repeatable parameter that was left out.
        values = {name: ctx.params.pop(name) for name in self._group.fields if name in ctx.params}
        options = self._group(**{name: value for name, value in values.items() if value != ()})
        options.warn_of_unmet_needs()
        outputs = [ctx.params[parameter.name or ""] for parameter in self.params if parameter.type is OUTPUT]
        # Refuse an output that would replace a file of a model, or one that it was made from.
        check_outputs(self.name or "", filter(None, outputs), ctx.params["folder"])
        has_threads_option = "threads" in values
        if has_threads_option:
            _limit_polars(options.restricted_to(WorkspaceOptions))
        # Python 3.11 can take a third longer over numpy when it is imported from deep in the stack.
        importlib.import_module("numpy")
        ctx.params["options"] = options
        return super().invoke(ctx)


def _click_option(field: Option[Any]) -> click.Option:
    declaration = field.declaration
    choices = declaration.check.choices
    spelling = f"{field.flag}/{declaration.opposite}" if declaration.opposite else field.flag
    spellings = [spelling, *declaration.aliases, field.name]
    section = declaration.section or field.group.section
    if declaration.check is checks.SWITCH:
        return SectionOption(spellings, section=section, is_flag=True, default=None, help=declaration.help)

    def complete(_context: click.Context, _parameter: click.Parameter, typed: str) -> list[str]:
        return [choice for choice in choices if choice.startswith(typed)]

    return SectionOption(
        spellings,
        section=section,
        type=PATH if declaration.metavar.startswith(("FILE", "DIR")) else None,
        multiple=declaration.is_repeatable,
        metavar=declaration.metavar or f"[{'|'.join(choices)}]",
        help=declaration.help + _default_in_words(field.default),
        shell_complete=complete if choices else None,
    )


def _default_in_words(default: Any) -> str:
    if default is None:
        return ""
    values = default if isinstance(default, tuple) else [default]
    shown = ",".join(f"{value:g}" if isinstance(value, float) else str(value) for value in values)
    return f"  [default: {shown}]"


class _Formatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return f"plsa: {plain(record.getMessage())}"


def _log_to_stderr(*, is_quiet: bool) -> None:
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(_Formatter())
    # A closed stderr must not cost the run.
    logging.raiseExceptions = False
    logger.handlers = [handler]
    logger.propagate = False
    logger.setLevel(logging.ERROR if is_quiet else logging.INFO)


def _limit_polars(options: WorkspaceOptions) -> None:
    """Polars sizes its pool of threads by this variable, when it is first imported."""
    from plsa_cli.runtime.machine import affordable_tasks, usable_cores

    # No more than the memory budget has room for.
    n_threads = min(options.threads or usable_cores(), affordable_tasks(options.memory))
    os.environ["POLARS_MAX_THREADS"] = str(n_threads)
