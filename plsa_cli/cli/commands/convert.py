from pathlib import Path
from typing import Any

import click

from plsa_cli.cli.options import FILE, command, open_workspace, reading_options, workspace_options


@command(click.argument("corpus"), click.argument("out", type=FILE), reading_options, workspace_options)
def convert(corpus: str, out: Path, **options: Any) -> None:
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
    from plsa_cli.runtime.files import open_output

    workspace = open_workspace(out.parent, options)
    with open_output(out, compress=True) as file:
        read, counts = TrainingJob(corpus, options, None).read(workspace)
        write_java(file, read.documents, read.words.part(0, read.n_words), counts.rows)
