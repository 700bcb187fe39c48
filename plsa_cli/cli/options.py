"""Declaring commands and their options, and what every command does around its one call to the library.

An option has no type here. `plsa_cli.options` checks and converts the values, as it does for Python's calls.
"""

from __future__ import annotations

import logging
import os
import sys
from collections.abc import Callable, Iterable, Sequence
from functools import reduce
from pathlib import Path
from typing import Any

import click

from plsa_cli import TYPE_CHECKING
from plsa_cli.cli.outputs import OUTPUT, check_outputs
from plsa_cli.errors import PlsaError, logger, plain
from plsa_cli.options import CHOICES, FORMATS, WORKSPACE_OPTIONS, checked

if TYPE_CHECKING:
    from plsa_cli.api.topic_model import TopicModel
    from plsa_cli.runtime.workspace import Workspace

Decorator = Callable[[Any], Any]
FILE = click.Path(path_type=Path, readable=False)


class _Formatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return f"plsa: {plain(record.getMessage())}"


class _Command(click.Command):
    """Calls its function with only the options that were given, each as its proper type."""

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        sections: dict[str, list[tuple[str, str]]] = {"Options": []}
        for parameter in self.get_params(ctx):
            if isinstance(parameter, click.Option) and (record := parameter.get_help_record(ctx)):
                sections.setdefault(getattr(parameter, "section", "Options"), []).append(record)
        for title, records in sections.items():
            with formatter.section(title):
                formatter.write_dl(records)

    def invoke(self, ctx: click.Context) -> Any:
        handler = logging.StreamHandler(sys.stderr)
        handler.setFormatter(_Formatter())
        logging.raiseExceptions = False
        logger.handlers, logger.propagate = [handler], False
        logger.setLevel(logging.ERROR if ctx.params.pop("quiet") else logging.INFO)
        has_threads = "threads" in ctx.params
        ctx.params = checked({name: value for name, value in ctx.params.items() if value != ()})
        outputs = [ctx.params[p.name] for p in self.params if p.type is OUTPUT and p.name in ctx.params]
        check_outputs(self.name or "", outputs, ctx.params["folder"])
        if has_threads:
            from plsa_cli.runtime.machine import affordable_tasks, usable_cores

            n_threads = ctx.params.get("threads") or usable_cores()
            # Polars reads this when it is first imported.
            os.environ["POLARS_MAX_THREADS"] = str(min(n_threads, affordable_tasks(ctx.params.get("memory"))))
        return super().invoke(ctx)


def command(*parameters: Decorator) -> Decorator:
    """Declare a command with these arguments and options, and with --model and --quiet."""
    model = option("-m --model folder DIR", "The model folder.  [default: model]", default="model")
    quiet = option("-q --quiet", "Print no progress or notes.")
    return combined(click.command(cls=_Command), *parameters, model, quiet)


def option(spelling: str, text: str, choices: Sequence[str] = (), **settings: Any) -> Decorator:
    """`spelling` is as in the help: "-n --iterations N". With no value and no `choices` it is a switch."""
    *names, value = spelling.split()
    if choices:
        settings["shell_complete"] = lambda _ctx, _param, typed: [c for c in choices if c.startswith(typed)]
    if value.startswith("-"):
        if not choices:
            return click.option(*names, value, is_flag=True, default=None, help=text)
        names, value = [*names, value], f"[{'|'.join(choices)}]"
    settings.setdefault("type", FILE if value.startswith(("FILE", "DIR")) else None)
    return click.option(*names, metavar=value, help=text, **settings)


def combined(*decorators: Decorator) -> Decorator:
    return lambda function: reduce(lambda inner, decorator: decorator(inner), reversed(decorators), function)


def section(title: str, *options: Decorator) -> Decorator:
    """These options, under a heading of their own in the help."""

    def decorate(function: Any) -> Any:
        n_before = len(getattr(function, "__click_params__", ()))
        for parameter in combined(*options)(function).__click_params__[n_before:]:
            parameter.section = title
        return function

    return decorate


def top_option(default: str) -> Decorator:
    return option("--top N", f"Length of a ranking.  [default: {default}]")


corpus_argument = click.argument("corpus", metavar="CORPUS...", nargs=-1, required=True)
seed_option = option("--seed N", "Random seed.  [default: 0]")
encoding_option = option("--encoding NAME", "The input's encoding.  [default: utf-8]")
labels_option = option("--labels", "Add a title column.")
reason_options = combined(labels_option, option("--explain", "Add a column with the reason for each row."))
where_option = option(
    "--where CONDITION", "Only those with party=Whig, 'year>=1950' or the like. Repeatable.", multiple=True
)
threads_option = option("--threads N", "Threads in any one pool.  [default: all cores]")
workspace_options = section(
    "Cores and memory",
    threads_option,
    option("--memory SIZE", "Use the disk beyond this much.  [default: all that may be used]"),
    option("--scratch DIR", "Folder for scratch files.  [default: by the model]"),
)
output_options = section(
    "Output",
    option("--json", "Write JSON Lines instead of tab-separated rows."),
    option(
        "-o --output FILE",
        "Write to FILE, whole or not at all: by its suffix, as CSV, a workbook, Parquet or JSON Lines.",
        type=OUTPUT,
    ),
)
input_options = section(
    "Reading a file",
    option("--format NAME", f"One of {', '.join(FORMATS)}.  [default: by suffix and content]", FORMATS),
    encoding_option,
    option("--skip-invalid/--no-skip-invalid", "Drop and count bad entries, lines and files, or stop."),
    option("--sheet NAME", "A workbook's sheet.  [default: all, if they have the same columns]"),
)
log_options = section(
    "Columns of a log (each a name, or a number from 1)",
    option("--user-column COLUMN", "The users."),
    option("--item-column COLUMN", "The items."),
    option("--weight-column COLUMN", "The counts or ratings, or none."),
    option("--time-column COLUMN", "The times, or none."),
    option("--event-column COLUMN", "The types of event, or none if all are alike."),
    option("--event-weights TYPE=X,...", "What each type is worth. Others are left out."),
    option("--item-separator TEXT", "What stands between several items in one cell, or none."),
    option("--date-order", "How to read a date such as 01/02/2024.", CHOICES["date_order"]),
    option("--trust-dates/--no-trust-dates", "Take no row for misdated, however far it is from the rest."),
)
# For a command that reads new input for a trained model: only how the file is laid out.
file_options = combined(
    input_options,
    section(
        "Columns of documents (each a name, or a number from 1)",
        option("--id-column COLUMN", "The documents' names."),
        option("--title-column COLUMN", "Their titles, or none."),
        option("--text-column COLUMN", "Their text. Give it again to join several.", multiple=True),
        option("--title", "Take a document's first line as its title.", CHOICES["title"]),
    ),
    log_options,
    section(
        "Other tools' corpora",
        option("--vocab FILE", "The words of a corpus that numbers them.  [default: found beside it]"),
        option("--index-base 0|1", "SVMlight's first word number.  [default: 1, or 0 if it occurs]"),
    ),
)
# For a command that reads a corpus to train on: also how it is tokenized, pruned and weighted.
reading_options = combined(
    file_options,
    section(
        "From text to words",
        option(
            "--language NAME,...", "Decides stop words, stems and segmentation.  [default: the corpus's own]"
        ),
        option("--stopwords FILE", "More words to leave out, beside the built-in ones."),
        option("--no-builtin-stopwords/--builtin-stopwords", "Keep the language's own stop words."),
        option("--phrases auto|FILE", "Make terms of several words: learned, or listed one a line."),
        option("--passages N", "Fit the topics on passages of about N words, or 0 for whole documents."),
        option("--stemmer LANGUAGE", "A Snowball language, or none.  [default: by --language]"),
        option("--user-dict FILE", "Chinese words to keep whole, one a line."),
        option("--tokenized/--no-tokenized", "The text is already tokenized: split it at spaces only."),
        option("--tokenizer 1|2", "The version of the rules that split text into words.  [default: 2]"),
    ),
    section(
        "What counts, and what is stored",
        option("--min-df N", "Topics use words in at least N documents, or that share if below 1."),
        option("--max-df X", "Topics use words in at most this share of documents, or count if above 1."),
        option("--max-words N", "Topics use at most N words.  [default: 200000 for text]"),
        option("--weights", "What a summed weight becomes.  [default: raw]", CHOICES["weights"]),
        option("--title-weight X", "What a word in a title counts.  [default: 1.5]"),
        option("--item-labels FILE", "Rows of an item's id and its title."),
        option("--no-excerpts/--excerpts", "Store no titles or excerpts with the model."),
    ),
)
corpus_options = combined(reading_options, workspace_options)


def is_quiet() -> bool:
    return not logger.isEnabledFor(logging.INFO)


def open_workspace(beside: Path, options: dict[str, Any]) -> Workspace:
    from plsa_cli.runtime.workspace import Workspace

    return Workspace(**_workspace_arguments(beside, options))


def open_for_one_query(folder: Path, options: dict[str, Any]) -> TopicModel:
    """The model in `folder`, which reads and verifies only what the query needs."""
    from plsa_cli.api.topic_model import TopicModel
    from plsa_cli.store.manifest import open_model

    return TopicModel(open_model(folder), _workspace_arguments(folder, options), is_serving=False)


def print_query(name: str, folder: Path, options: dict[str, Any], show: Any = None, **joints: str) -> None:
    """Write the rows of the query `name`. For tab-separated ones, `show` may rewrite each block,
    and `joints` join a field's list."""
    from plsa_cli.io.rows import form_of, write_rows

    model = open_for_one_query(folder, options)
    output, as_json = options.pop("output", None), options.pop("json", False)
    form = "rows" if options.pop("trec", False) else form_of(output, as_json)
    blocks = model.stream(name, **options)
    write_rows(map(show, blocks) if show and form == "rows" else blocks, output, form, joints)


def _workspace_arguments(beside: Path, options: dict[str, Any]) -> dict[str, Any]:
    """Take a Workspace's arguments out of `options`. Scratch files default to the folder `beside`."""
    arguments = {name: options.pop(name) for name in WORKSPACE_OPTIONS if name in options}
    if scratch := arguments.get("scratch"):
        os.makedirs(scratch, exist_ok=True)
        if not os.access(scratch, os.W_OK):
            raise PlsaError(f"{scratch}: cannot be written; name another folder with --scratch")
    return {"scratch": beside if os.access(beside, os.W_OK) else None, "progress": _with_bar} | arguments


def _with_bar(items: Iterable[Any], description: str, total: int | None = None) -> Iterable[Any]:
    """`items`, with a bar on a terminal once they have taken a second."""
    if is_quiet() or not sys.stderr.isatty():
        return items
    from tqdm import tqdm

    return tqdm(items, description, total, leave=False, delay=1)
