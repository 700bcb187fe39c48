from pathlib import Path
from typing import Any

import click

from plsa_cli.cli.options import (
    FILE,
    command,
    open_workspace,
    option,
    reading_options,
    seed_option,
    workspace_options,
)
from plsa_cli.errors import UsageError
from plsa_cli.options import READ_OPTIONS, ReadOptions, subset


@command(
    click.argument("file"),
    click.argument("train", type=FILE),
    click.argument("test", type=FILE),
    option("--fraction X", "The share to hold out.  [default: 0.1, or 0.2 of a log]"),
    option("--by-time", "Hold out each user's latest items instead of random ones."),
    seed_option,
    reading_options,
    workspace_options,
)
def split(file: str, train: Path, test: Path, **options: Any) -> None:
    """Divide each document or user of FILE between TRAIN and TEST.

    Text and counts are split by token and written in the Java format. A log is split by user-item pair
    and stays a log, in CSV. Every document or user keeps something in TRAIN.

    \b
    Example:
      plsa split sample_data/corpus.txt train.txt held-out.txt
      plsa split sample_data/shop.csv train.csv test.csv --by-time
    """
    if len({Path(file).resolve(), train.resolve(), test.resolve()}) < 3:
        raise UsageError("FILE, TRAIN and TEST must be three different files")
    from plsa_cli.evaluate.splits import split_corpus

    reading, workspace = ReadOptions(**subset(options, READ_OPTIONS)), open_workspace(train.parent, options)
    split_corpus(file, (train, test), reading, workspace, **subset(options, ["fraction", "by_time", "seed"]))
