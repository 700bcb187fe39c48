"""The commands that compare documents: with each other, with a query, and in clusters.

The Java program is the one that plsa replaces. Its snapshots `doc_topic.N` are text files of each document's
p(z|d) after iteration N.
"""

from __future__ import annotations

from functools import partial
from pathlib import Path

import click

from plsa_cli.cli.command import PATH, command
from plsa_cli.cli.opening import open_for_one_query, open_workspace
from plsa_cli.cli.printing import Output, with_output
from plsa_cli.errors import UsageError, logger
from plsa_cli.options.declaration import Option, like, switch, warn_unused
from plsa_cli.options.queries import (
    ClusterOptions,
    SearchOptions,
    SimilarOptions,
)
from plsa_cli.options.reading import InputOptions
from plsa_cli.options.workspace import MemoryOptions

# How many documents a TREC run has for each query, as that conference asks.
_TREC_TOP = 1000


class SimilarCommandOptions(SimilarOptions):
    # Of a DOC_TOPIC_FILE, which only the command reads.
    encoding: Option[str | None] = like(InputOptions.encoding, default=None)


@command(SimilarCommandOptions)
@click.argument("file", metavar="[DOC_TOPIC_FILE]", type=PATH, required=False)
@with_output
def similar(options: SimilarCommandOptions, file: Path | None, folder: Path, output: Output) -> None:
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
    from plsa_cli.api.similar import similar_rows, snapshot_rows

    file = file or _snapshot_without_model(folder)
    if file:
        output.write(snapshot_rows(file, options.encoding, options, partial(open_workspace, options, folder)))
        return
    if options.encoding:
        warn_unused(["encoding"], "without a DOC_TOPIC_FILE")
    output.write(similar_rows(open_for_one_query(folder, options), options))


def _snapshot_without_model(folder: Path) -> Path | None:
    """The latest `doc_topic` file of a folder that has no stored model, as the Java program leaves it."""
    from plsa_cli.store.manifest import read_manifest

    if read_manifest(folder) is not None:
        return None
    from plsa_cli.store.doc_topic_reader import latest_doc_topic

    file = latest_doc_topic(folder)
    if file:
        logger.info(f"reading {file}")
    return file


class SearchCommandOptions(SearchOptions):
    trec: Option[bool] = switch(
        f"Write a TREC run file. It makes the default of --top {_TREC_TOP}.", default=False
    )


@command(SearchCommandOptions, omitting=MemoryOptions)
@click.argument("words", metavar="[TEXT]...", nargs=-1)
@with_output
def search(options: SearchCommandOptions, words: tuple[str, ...], folder: Path, output: Output) -> None:
    """Rank documents for TEXT, by its meaning and its words.

    Rows: name, score. With --queries: id, name, score.

    \b
    Example:
      plsa train sample_data/english.jsonl --auto
      plsa search "ripe apples" --labels --explain
    """
    from plsa_cli.api.searching import search_rows
    from plsa_cli.io.rows import as_trec, write_rows

    if words:
        options = options.replace(text=" ".join(words))
    if not options.trec:
        output.write(search_rows(open_for_one_query(folder, options), options))
        return
    if output.as_json or options.labels or options.explain:
        raise UsageError("a TREC run file has no room for --json, --labels or --explain")
    options = options.falling_back_on(SearchCommandOptions(top=_TREC_TOP))
    blocks = search_rows(open_for_one_query(folder, options), options)
    write_rows(map(as_trec, blocks), output.path, "rows")


@command(ClusterOptions, omitting=MemoryOptions)
@with_output
def cluster(options: ClusterOptions, folder: Path, output: Output) -> None:
    """Group documents or users by their topics.

    Rows: name, cluster. With --summary: cluster, size, top words, most central documents. A log with
    times adds, last, the median days since a user's last event.

    \b
    Example:
      plsa train sample_data/english.jsonl --auto
      plsa cluster --clusters 6 --summary --labels
    """
    from plsa_cli.api.clustering import cluster_rows

    blocks = cluster_rows(open_for_one_query(folder, options), options)
    output.write(blocks, separators={"words": ", ", "documents": ", ", "titles": " | "})
