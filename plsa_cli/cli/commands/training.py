"""The commands that read a corpus as training does."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from contextlib import closing, nullcontext
from pathlib import Path
from typing import IO

import click

from plsa_cli import TYPE_CHECKING
from plsa_cli.cli.command import command
from plsa_cli.cli.opening import open_workspace
from plsa_cli.cli.outputs import OUTPUT, check_is_page
from plsa_cli.cli.printing import Output, with_output
from plsa_cli.cli.signals import Stopper
from plsa_cli.errors import UsageError
from plsa_cli.options.checks import POSITIVE
from plsa_cli.options.reading import Files
from plsa_cli.options.training import ConvertOptions, FolderTrainOptions, SplitOptions, SweepOptions

if TYPE_CHECKING:
    from plsa_cli.io.rows import Columns

# The options that the Java program, which plsa replaces, took by position after the corpus.
_POSITIONAL_NUMBERS = "topics", "iterations"


@command(FolderTrainOptions)
@click.argument("arguments", metavar="[CORPUS]... [TOPICS [ITERATIONS]]", nargs=-1)
def train(options: FolderTrainOptions, arguments: tuple[str, ...], folder: Path) -> None:
    """Fit a model to CORPUS and save it, with the snapshots doc_topic.N and topic_word.N.

    CORPUS is one or more files, folders or archives, or - for standard input (default: docs/user2vec). It
    may be in the Java format, raw text, a user-item log or another tool's corpus, and may be compressed.
    Numbers at the end are TOPICS and ITERATIONS, so write ./50 for a file of that name.

    \b
    Example:
      plsa train sample_data/corpus.txt 4 100
      plsa train sample_data/english.jsonl --auto -m english-model
    """
    # The `plsa` group has made it, to turn signals and the time limit into an orderly stop.
    stopper: Stopper = click.get_current_context().obj
    if options.time_limit:
        stopper.limit(options.time_limit)
    options = _with_arguments(options, arguments)
    from plsa_cli.store.lock import locked

    # The lock comes first, so that a second run is refused before it has spent any time on imports.
    with locked(folder):
        from plsa_cli.api.folder_training import train_in_folder
        from plsa_cli.cli.java_lines import JavaLines

        with closing(JavaLines()) as lines:
            train_in_folder(options, folder, lines, stopper, open_workspace)


def _with_arguments(options: FolderTrainOptions, arguments: tuple[str, ...]) -> FolderTrainOptions:
    """`options` with the corpus that `arguments` name, and with the numbers at their end."""
    corpus = Files(arguments)
    numbers: list[str] = []
    while len(corpus) > 1 and _is_meant_as_number(corpus[-1]):
        numbers.insert(0, corpus.pop())
    if len(numbers) > len(_POSITIONAL_NUMBERS):
        remedy = f"write ./{numbers[0]} if that is a file"
        raise UsageError(f"after TOPICS and ITERATIONS comes {numbers[2]}; {remedy}")
    for name, typed in zip(_POSITIONAL_NUMBERS, numbers, strict=False):
        number = POSITIVE.apply(name.upper(), typed)
        by_option = options.given().get(name, number)
        if by_option != number:
            raise UsageError(f"{name.upper()} is given as both {number} and {by_option}; give it once")
        options = options.replace(**{name: number})
    return options.replace(data=corpus or None)


def _is_meant_as_number(argument: str) -> bool:
    """Digits alone are always a number. So is the likes of -1 or 2.5, unless a file has that name."""
    if not re.fullmatch(r"[-+]?[0-9][0-9.,]*", argument):
        return False
    return argument.isdigit() or not os.path.exists(argument)


@command(SplitOptions)
@click.argument("files", metavar="FILE...", nargs=-1, required=True)
@click.argument("train", type=OUTPUT)
@click.argument("test", type=OUTPUT)
def split(options: SplitOptions, files: tuple[str, ...], train: Path, test: Path, folder: Path) -> None:
    """Divide each document or user of FILE between TRAIN and TEST.

    Text and counts are split by token and written in the Java format. A log is split by user-item pair
    and stays a log, in CSV. Every document or user keeps something in TRAIN, except with --at.

    \b
    Example:
      plsa split sample_data/corpus.txt train.txt held-out.txt
      plsa split sample_data/shop.csv train.csv test.csv --at 2025-04-20
    """
    outputs = {train.resolve(), test.resolve()}
    if len(outputs) == 1 or any(Path(file).resolve() in outputs for file in files):
        raise UsageError("FILE, TRAIN and TEST must be three different files")
    from plsa_cli.api.splitting import split_corpus

    split_corpus(options.replace(data=Files(files)), train, test, open_workspace(options, train.parent))


@command(SweepOptions)
@click.argument("corpus", metavar="CORPUS...", nargs=-1, required=True)
@click.option(
    "--report",
    metavar="FILE.html",
    type=OUTPUT,
    callback=check_is_page,
    help="Also plot the rows, in one offline page.",
)
@with_output
def sweep(
    options: SweepOptions, corpus: tuple[str, ...], report: Path | None, folder: Path, output: Output
) -> None:
    """Fit each number of topics on one split of CORPUS, and recommend one. No model is saved.

    Rows: topics, held-out perplexity, NPMI coherence, seconds, and `recommended` or `-`.

    \b
    Example:
      plsa sweep sample_data/corpus.txt -k 2,4,8 --report sweep.html
    """
    if report and report.resolve() == (output.path or Path("-")).resolve():
        raise UsageError("--report and the rows would go to the same place; give each its own file")
    from plsa_cli.api.sweeping import sweep_corpus
    from plsa_cli.runtime.writing import open_output

    def rows(page: IO[bytes] | None) -> Iterator[Columns]:
        """A generator, so that both outputs are open, and known to be writable, before the work starts."""
        result = sweep_corpus(options.replace(data=Files(corpus)), open_workspace(options, folder.parent))
        if page:
            page.write(result.page(corpus[0]))
        columns = result.columns
        if output.is_tab_separated:
            marks = ["recommended" if is_best else "-" for is_best in columns["recommended"]]
            columns = columns | {"recommended": marks}
        yield columns

    with open_output(report) if report else nullcontext() as page:
        output.write(rows(page))


@command(ConvertOptions)
@click.argument("corpus", metavar="CORPUS...", nargs=-1, required=True)
@click.argument("out", type=OUTPUT)
def convert(options: ConvertOptions, corpus: tuple[str, ...], out: Path, folder: Path) -> None:
    """Write CORPUS, read as `train` would read it, to OUT in the Java format.

    OUT holds the counts that the topics would be fitted to, and appears whole or not at all. It is
    compressed if it ends in .gz, .bz2 or .xz; `-` is standard output. A space inside a word becomes `_`.

    \b
    Example:
      plsa convert sample_data/english.jsonl english.txt
      plsa convert sample_data/shop.csv shop.txt.gz --weights log
    """
    from plsa_cli.api.converting import convert_corpus

    convert_corpus(options.replace(data=Files(corpus)), out, open_workspace(options, out.parent))
