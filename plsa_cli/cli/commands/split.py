from pathlib import Path

import click

from plsa_cli.cli.options import FILE, Number, common_options, seed_option, workspace_options
from plsa_cli.cli.reading import reading_options
from plsa_cli.readers.options import ReadOptions


@click.command()
@click.argument("file")
@click.argument("train", type=FILE)
@click.argument("test", type=FILE)
@click.option(
    "--fraction",
    type=Number(0, 1, min_open=True, max_open=True),
    help="The share to hold out.  [default: 0.1, or 0.2 of a log]",
)
@click.option("--by-time", is_flag=True, help="Hold out each user's latest items instead of random ones.")
@seed_option()
@reading_options
@workspace_options
@common_options
def split(
    file: str,
    train: Path,
    test: Path,
    fraction: float | None,
    by_time: bool,
    seed: int,
    reading: ReadOptions,
    threads: int,
    memory: float | None,
    scratch: Path | None,
    folder: Path,
) -> None:
    """Divide each document or user of FILE between TRAIN and TEST.

    Text and counts are split by token and written in the Java format. A log is split by user-item pair
    and stays a log, in CSV. Every document or user keeps something in TRAIN.

    \b
    Example:
      plsa split sample_data/corpus.txt train.txt held-out.txt
      plsa split sample_data/shop.csv train.csv test.csv --by-time
    """
    if len({Path(file).resolve(), train.resolve(), test.resolve()}) < 3:
        raise click.UsageError("FILE, TRAIN and TEST must be three different files.")
    from plsa_cli.cli.workspaces import open_workspace
    from plsa_cli.corpus.inverted import modelled
    from plsa_cli.evaluate.split import split_tokens
    from plsa_cli.evaluate.split_log import split_events, write_log
    from plsa_cli.readers.events import Events
    from plsa_cli.readers.java_writer import open_output, write_java
    from plsa_cli.readers.load import load_corpus

    workspace = open_workspace(train.parent, threads, memory, scratch)
    with open_output(train) as train_file, open_output(test) as test_file:
        events = Events()
        corpus = load_corpus(file, reading, workspace, events=events)
        if by_time and corpus.times is None:
            raise click.UsageError(
                f"{file} has no times; name their column with --time-column, or leave out --by-time."
            )
        if corpus.kind == "log":
            logs = split_events(corpus, events.frame(), fraction or 0.2, seed, by_time)
            for path, stream, log in zip((train, test), (train_file, test_file), logs, strict=True):
                write_log(stream, log, path)
        else:
            halves = split_tokens(modelled(corpus, workspace).rows, fraction or 0.1, seed, workspace)
            for stream, half in zip((train_file, test_file), halves, strict=True):
                write_java(stream, corpus.documents, corpus.words.part(0, corpus.n_words), half)
        # Neither file is replaced unless both could be written.
        train_file.flush()
