from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import click

from plsa_cli.cli.options import (
    FILE,
    command,
    encoding_option,
    open_workspace,
    option,
    output_options,
    print_query,
    reason_options,
    top_option,
    workspace_options,
)
from plsa_cli.errors import UsageError, logger
from plsa_cli.options import MATCH_BY, subset


@command(
    click.argument("file", metavar="[DOC_TOPIC_FILE]", type=FILE, required=False),
    option("--to NAME", "Compare with this document or user.  [default: the first]"),
    option("--all", "Give the neighbours of every document or user."),
    option("--word WORD", "Give the words or items that are related to this one."),
    option("--by", "[default: topics]", MATCH_BY),
    top_option("100, or 10 with --all"),
    reason_options,
    encoding_option,
    output_options,
    workspace_options,
)
def similar(folder: Path, file: Path | None = None, encoding: str | None = None, **options: Any) -> None:
    """Rank documents or users by their cosine with the first, or with --to NAME.

    Reads the stored model, or DOC_TOPIC_FILE, or else the Java program's latest snapshot in the model folder.

    Rows: name, score. With --all: name, neighbour, score.

    \b
    Example:
      plsa train sample_data/english.jsonl --auto
      plsa similar --top 5 --labels
      plsa similar --all --by both -o neighbours.tsv
      plsa similar --word orchard --top 5
    """
    from plsa_cli.store.manifest import read_manifest

    if file is None and read_manifest(folder) is None:
        from plsa_cli.store.snapshots import latest_doc_topic

        if file := latest_doc_topic(folder):
            logger.info(f"reading {file}")
    if file is None:
        print_query("similar", folder, options)
    else:
        _in_snapshot(file, encoding, partial(open_workspace, folder, options), **options)


def _in_snapshot(file: Path, encoding: str | None, workspace: Callable[[], Any], **options: Any) -> None:
    from plsa_cli.io.rows import write_rows
    from plsa_cli.query.similarity import snapshot_rows
    from plsa_cli.store.snapshots import read_doc_topic

    if options.keys() & {"word", "labels", "explain"} or options.get("by", "topics") != "topics":
        raise UsageError(
            f"{file} holds only topic vectors; --word, --by, --labels and --explain need `plsa train`"
        )
    rows = snapshot_rows(*read_doc_topic(file, encoding), workspace, **subset(options, ["to", "all", "top"]))
    write_rows(rows, options.get("output"), options.get("json", False))
