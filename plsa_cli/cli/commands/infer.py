from pathlib import Path
from typing import Any

import click

from plsa_cli.cli.options import (
    command,
    file_options,
    open_for_one_query,
    option,
    output_options,
    workspace_options,
)


@command(
    click.argument("corpus"),
    option("--keep N", "Keep each document's N strongest topics, and renormalise."),
    file_options,
    output_options,
    workspace_options,
)
def infer(corpus: str, folder: Path, output: Path | None = None, json: bool = False, **options: Any) -> None:
    """Give the documents or users of CORPUS their topic vectors, without retraining.

    CORPUS may be in any form that `train` reads, and is tokenized as the training corpus was.

    Rows, as in doc_topic.N: name, p(z|d) for each topic.

    \b
    Example:
      plsa train sample_data/english.jsonl --auto
      plsa infer sample_data/english.jsonl --keep 2 -o vectors.tsv
    """
    from plsa_cli.io.rows import write_rows
    from plsa_cli.runtime.files import open_output
    from plsa_cli.runtime.machine import Threads, usable_cores
    from plsa_cli.store.snapshots import doc_topic_text

    threads = Threads(options.get("threads") or usable_cores())
    blocks = open_for_one_query(folder, options).infer_blocks(corpus, **options)
    if json:
        write_rows(
            ({"name": names.tolist(), "topics": rows.tolist()} for names, rows in blocks), output, json
        )
        return
    with open_output(output) as file:
        file.writelines(text for block in blocks for text in doc_topic_text(*block, threads))
