"""`plsa convert`."""

from pathlib import Path

import click

from plsa_cli.cli.options import FILE, common_options, workspace_options
from plsa_cli.cli.reading import reading_options
from plsa_cli.readers.options import ReadOptions


@click.command()
@click.argument("corpus")
@click.argument("out", type=FILE)
@reading_options
@workspace_options
@common_options
def convert(
    corpus: str,
    out: Path,
    reading: ReadOptions,
    threads: int,
    memory: float | None,
    scratch: Path | None,
    folder: Path,
) -> None:
    """Write CORPUS, read as `train` would read it, to OUT in the Java format.

    OUT holds the counts that the topics would be fitted to, and appears whole or not at all. It is
    compressed if it ends in .gz, .bz2 or .xz; `-` is standard output. A space inside a word becomes `_`.

    \b
    Example:
      plsa convert sample_data/english.jsonl english.txt
      plsa convert sample_data/shop.csv shop.txt.gz --weights log
    """
    from plsa_cli.cli.workspaces import open_workspace
    from plsa_cli.corpus.inverted import modelled
    from plsa_cli.readers.java_writer import open_output, write_java
    from plsa_cli.readers.load import load_corpus

    workspace = open_workspace(out.parent, threads, memory, scratch)
    with open_output(out) as file:
        read = load_corpus(corpus, reading, workspace)
        write_java(file, read.documents, read.words.part(0, read.n_words), modelled(read, workspace).rows)
