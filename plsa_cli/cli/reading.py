"""The options that say how a corpus is read, for every command that reads one."""

import functools
from collections.abc import Callable
from dataclasses import fields
from typing import Any

import click

from plsa_cli.cli.options import POSITIVE, Decorator, Number, combined, encoding_option
from plsa_cli.readers.options import FORMATS, ReadOptions


def _option(name: str, metavar: str | None, text: str, type: Any = None) -> Decorator:
    return click.option(name, metavar=metavar, type=type, help=text)


def _switch(name: str, text: str) -> Decorator:
    return click.option(name, is_flag=True, default=None, help=text)


_LIMIT = Number(min=0, min_open=True)
_FILE_OPTIONS = combined(
    _option(
        "--format",
        "NAME",
        f"One of {', '.join(FORMATS)}.  [default: by suffix and content]",
        click.Choice(FORMATS, case_sensitive=False),
    ),
    encoding_option,
    _switch("--skip-invalid", "Drop and count bad entries, lines and files instead of stopping."),
    _option("--vocab", "FILE", "The words of a corpus that numbers them.  [default: found beside it]"),
    _option(
        "--index-base",
        "0|1",
        "SVMlight's first word number.  [default: 1, or 0 if it occurs]",
        click.IntRange(0, 1),
    ),
    _option("--id-column", "COLUMN", "Documents' names. A column is a name, or a number from 1."),
    _option("--title-column", "COLUMN", "Documents' titles, or none."),
    _option("--text-column", "COLUMN", "Documents' text."),
    _option("--title", None, "Take a document's first line as its title.", click.Choice(["first-line"])),
    _option("--user-column", "COLUMN", "A log's users."),
    _option("--item-column", "COLUMN", "A log's items."),
    _option("--weight-column", "COLUMN", "A log's counts or ratings, or none."),
    _option("--time-column", "COLUMN", "A log's times, or none."),
    _option("--date-order", None, "How to read a date such as 01/02/2024.", click.Choice(["dmy", "mdy"])),
)
_CORPUS_OPTIONS = combined(
    _option("--title-weight", "X", "What a word in a title counts.  [default: 1.5]", Number(0, 1e6)),
    _option("--stopwords", "FILE", "More words to leave out, beside the built-in ones."),
    _switch("--no-builtin-stopwords", "Keep the English and Chinese stop words."),
    _option("--stemmer", "LANGUAGE", "A Snowball language, or none.  [default: english]"),
    _option("--user-dict", "FILE", "Chinese words to keep whole, one a line."),
    _switch("--tokenized", "The text is already cut: split it at spaces only."),
    _option(
        "--min-df", "N", "Topics use words in at least N documents, or that share if below 1.", Number(min=0)
    ),
    _option(
        "--max-df", "X", "Topics use words in at most this share of documents, or count if above 1.", _LIMIT
    ),
    _option("--max-words", "N", "Topics use at most N words.  [default: 200000 for text]", POSITIVE),
    _switch("--no-excerpts", "Store no titles or excerpts with the model."),
    _option(
        "--weights",
        None,
        "What a summed weight becomes.  [default: raw]",
        click.Choice(["raw", "log", "binary"]),
    ),
    _option("--item-labels", "FILE", "Rows of an item's id and its title."),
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
reading_options = _gathered(combined(_FILE_OPTIONS, _CORPUS_OPTIONS))
