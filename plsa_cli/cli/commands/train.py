from pathlib import Path
from typing import Any

import click

from plsa_cli.cli.options import command, option, reading_options, seed_option, workspace_options
from plsa_cli.cli.signals import Stopper
from plsa_cli.errors import UsageError
from plsa_cli.options import POSITIVE, check


@command(
    click.argument("corpus", required=False),
    click.argument("topics_argument", metavar="[TOPICS]", required=False),
    click.argument("iterations_argument", metavar="[ITERATIONS]", required=False),
    option("-k --topics N", "Number of topics.  [default: 50]"),
    option("-n --iterations N", "Number of iterations.  [default: 100]"),
    option("--auto/--no-auto", "Choose the settings on held-out data, and fit an ensemble."),
    option("--ratings", "Fit Gaussian PLSA to a log of explicit ratings."),
    seed_option,
    option("--snapshots N", "Last iterations to write.  [default: 10]"),
    option("--tolerance T", "Stop early once the relative gain is below T."),
    option("--beta X", "Temper the E-step by this power, above 0 and up to 1.  [default: 1]"),
    option("--document-smoothing X", "Weight added to each topic of a document.  [default: 0]"),
    option("--word-smoothing X", "Weight added to each word of a topic.  [default: 0]"),
    option("--resume", "Continue an interrupted run, if there is one."),
    option("--warm-start", "Start from the stored model and its settings, if there is one."),
    option("--time-limit DURATION", "Save a checkpoint and exit with 124 after this long."),
    option("--scheduler ADDRESS", "Run on this Dask cluster, or on a temporary one: local."),
    reading_options,
    workspace_options,
)
def train(folder: Path, corpus: str | None = None, **options: Any) -> None:
    """Fit a model to CORPUS and save it, with the snapshots doc_topic.N and topic_word.N.

    CORPUS is a file, a folder, or - for standard input (default: docs/user2vec). It may be in the Java
    format, raw text, a user-item log or another tool's corpus, and may be compressed.

    \b
    Example:
      plsa train sample_data/corpus.txt 4 100
      plsa train sample_data/english.jsonl --auto -m english-model
    """
    stopper = Stopper(options.get("time_limit"))
    stopper.listen()
    for name in ("topics", "iterations"):
        if f"{name}_argument" in options:
            value = check(name.upper(), options[f"{name}_argument"], POSITIVE)
            if options.setdefault(name, value) != value:
                raise UsageError(f"{name.upper()} is given as both {value} and {options[name]}; give it once")
    from plsa_cli.store.lock import locked

    with locked(folder):
        from plsa_cli.cli.run import train_in_folder

        train_in_folder(corpus, options, folder, stopper)
