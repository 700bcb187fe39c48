"""The commands that read a corpus as training does."""

import os
import re
from collections.abc import Iterator
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Any

import click

from plsa_cli.cli import options as shared
from plsa_cli.cli.options import command, open_workspace, option
from plsa_cli.cli.outputs import OUTPUT, of_kind
from plsa_cli.cli.signals import Stopper
from plsa_cli.errors import UsageError
from plsa_cli.options import POSITIVE, Files, check, warn_unused

_SIZES = "10,20,50,100"


@command(
    click.argument("arguments", metavar="[CORPUS]... [TOPICS [ITERATIONS]]", nargs=-1),
    option("-k --topics N", "Number of topics.  [default: 50]"),
    option("-n --iterations N", "Number of iterations.  [default: 100]"),
    option("--auto/--no-auto", "Fit the best model, with settings chosen on held-out data."),
    option("--ratings", "Fit Gaussian PLSA to a log of explicit ratings."),
    option("--seed-words FILE", "Lines of `Name: word word ...`, which guide the first topics."),
    option("--metadata COLUMN,...", "Store these columns of each document, for `topics --by` and --where."),
    shared.section(
        "Nightly and long runs",
        option("--warm-start", "Start from the stored model and its settings, if there is one."),
        option("--resume", "Continue an interrupted run, if there is one."),
        option("--time-limit DURATION", "Save a checkpoint and exit with 124 after this long."),
        option("--force", "Replace the model even if the corpus has shrunk or changed beyond recognition."),
        option("--scheduler ADDRESS", "Run on this Dask cluster, or on a temporary one: local."),
    ),
    shared.section(
        "The fit",
        shared.seed_option,
        option("--snapshots N", "Last iterations to write.  [default: 10]"),
        option("--tolerance T", "Stop early once the relative gain is below T."),
        option("--beta X", "Temper the E-step by this power, above 0 and up to 1.  [default: 1]"),
        option("--document-smoothing X", "Weight added to each topic of a document.  [default: 0]"),
        option("--word-smoothing X", "Weight added to each word of a topic.  [default: 0]"),
    ),
    shared.corpus_options,
)
def train(folder: Path, arguments: tuple[str, ...] = (), **options: Any) -> None:
    """Fit a model to CORPUS and save it, with the snapshots doc_topic.N and topic_word.N.

    CORPUS is one or more files, folders or archives, or - for standard input (default: docs/user2vec). It
    may be in the Java format, raw text, a user-item log or another tool's corpus, and may be compressed.
    Numbers at the end are TOPICS and ITERATIONS, so write ./50 for a file of that name.

    \b
    Example:
      plsa train sample_data/corpus.txt 4 100
      plsa train sample_data/english.jsonl --auto -m english-model
    """
    stopper: Stopper = click.get_current_context().obj
    if "time_limit" in options:
        stopper.limit(options["time_limit"])
    corpus, numbers = Files(arguments), list[str]()
    while (
        len(corpus) > 1
        and re.fullmatch(r"[-+]?[0-9][0-9.,]*", corpus[-1])
        and (corpus[-1].isdigit() or not os.path.exists(corpus[-1]))
    ):
        numbers.insert(0, corpus.pop())
    if len(numbers) > 2:
        raise UsageError(
            f"after TOPICS and ITERATIONS comes {numbers[2]}; write ./{numbers[0]} if that is a file"
        )
    for name, number in zip(("topics", "iterations"), numbers, strict=False):
        if options.setdefault(name, value := check(name.upper(), number, POSITIVE)) != value:
            raise UsageError(f"{name.upper()} is given as both {value} and {options[name]}; give it once")
    from plsa_cli.store.lock import locked

    with locked(folder):
        from plsa_cli.cli.run import train_in_folder

        train_in_folder(corpus, options, folder, stopper)


@command(
    click.argument("files", metavar="FILE...", nargs=-1, required=True),
    click.argument("train", type=OUTPUT),
    click.argument("test", type=OUTPUT),
    option("--fraction X", "The share to hold out.  [default: 0.1, or 0.2 of a log]"),
    option("--by-time", "Hold out each user's latest items instead of random ones."),
    option("--at DATE", "Hold out a log's rows from this date on, as 2024-03-31."),
    shared.seed_option,
    shared.corpus_options,
)
def split(files: tuple[str, ...], train: Path, test: Path, **options: Any) -> None:
    """Divide each document or user of FILE between TRAIN and TEST.

    Text and counts are split by token and written in the Java format. A log is split by user-item pair
    and stays a log, in CSV. Every document or user keeps something in TRAIN, except with --at.

    \b
    Example:
      plsa split sample_data/corpus.txt train.txt held-out.txt
      plsa split sample_data/shop.csv train.csv test.csv --at 2025-04-20
    """
    if train.resolve() == test.resolve() or {train.resolve(), test.resolve()} & {
        Path(f).resolve() for f in files
    }:
        raise UsageError("FILE, TRAIN and TEST must be three different files")
    from plsa_cli.evaluate.splits import split_corpus

    split_corpus(Files(files), (train, test), options, open_workspace(train.parent, options))


@command(
    shared.corpus_argument,
    option("-k --topics sizes N,N,...", f"Numbers of topics.  [default: {_SIZES}]", default=_SIZES),
    option("-n --iterations N", "At most this many.  [default: 100]"),
    option(
        "--report FILE.html",
        "Also plot the rows, in one offline page.",
        type=OUTPUT,
        callback=partial(of_kind, "report"),
    ),
    shared.seed_option,
    shared.reading_options,
    shared.output_options,
    shared.workspace_options,
)
def sweep(
    corpus: tuple[str, ...], sizes: str, folder: Path, report: Path | None = None, **options: Any
) -> None:
    """Fit each number of topics on one split of CORPUS, and recommend one. No model is saved.

    Rows: topics, held-out perplexity, NPMI coherence, seconds, and `recommended` or `-`.

    \b
    Example:
      plsa sweep sample_data/corpus.txt -k 2,4,8 --report sweep.html
    """
    from plsa_cli.io.rows import form_of, write_rows

    output = options.get("output")
    form = form_of(output, options.get("json", False))
    if report and report.resolve() == (output or Path("-")).resolve():
        raise UsageError("--report and the rows would go to the same place; give each its own file")
    from plsa_cli.api.training import sweep_columns
    from plsa_cli.runtime.writing import open_output

    def rows(page: Any) -> Iterator[dict[str, Any]]:
        columns, noun = sweep_columns(Files(corpus), sizes, options, open_workspace(folder.parent, options))
        if page:
            from plsa_cli.report.pages import sweep_page
            from plsa_cli.tuning.text import WORTHWHILE

            page.write(sweep_page(corpus[0], columns, WORTHWHILE, noun))
        marks = ["recommended" if mark else "-" for mark in columns["recommended"]]
        yield columns if form != "rows" else columns | {"recommended": marks}

    with open_output(report) if report else nullcontext() as page:
        write_rows(rows(page), output, form)


@command(shared.corpus_argument, click.argument("out", type=OUTPUT), shared.corpus_options)
def convert(corpus: tuple[str, ...], out: Path, **options: Any) -> None:
    """Write CORPUS, read as `train` would read it, to OUT in the Java format.

    OUT holds the counts that the topics would be fitted to, and appears whole or not at all. It is
    compressed if it ends in .gz, .bz2 or .xz; `-` is standard output. A space inside a word becomes `_`.

    \b
    Example:
      plsa convert sample_data/english.jsonl english.txt
      plsa convert sample_data/shop.csv shop.txt.gz --weights log
    """
    from plsa_cli.api.training import TrainingJob
    from plsa_cli.io.formats.java import write_java
    from plsa_cli.runtime.writing import open_output

    workspace = open_workspace(out.parent, options)
    warn_unused(["passages"] * bool(options.pop("passages", 0)), "on `convert`, which writes whole documents")
    with open_output(out, compress=True) as file:
        read, counts = TrainingJob(Files(corpus), options, None).read(workspace)
        write_java(file, read.documents, read.words.part(0, read.n_words), counts.rows)
