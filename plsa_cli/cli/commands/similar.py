from pathlib import Path
from typing import TYPE_CHECKING

import click

from plsa_cli.cli.options import (
    FILE,
    common_options,
    encoding_option,
    explain_option,
    labels_option,
    output_options,
    top_option,
    workspace_options,
)
from plsa_cli.errors import notes

if TYPE_CHECKING:
    from plsa_cli.query.subjects import Subjects


@click.command()
@click.argument("doc_topic_file", type=FILE, required=False)
@click.option("--to", metavar="NAME", help="Compare with this document or user.  [default: the first]")
@click.option("--all", "every", is_flag=True, help="Give the neighbours of every document or user.")
@click.option("--word", metavar="WORD", help="Give the words or items that are related to this one.")
@click.option(
    "--by", type=click.Choice(["topics", "words", "both"]), default="topics", help="[default: topics]"
)
@top_option("100, or 10 with --all")
@labels_option
@explain_option
@encoding_option
@output_options
@workspace_options
@common_options
def similar(
    doc_topic_file: Path | None,
    to: str | None,
    every: bool,
    word: str | None,
    by: str,
    top: int | None,
    labels: bool,
    explain: bool,
    encoding: str | None,
    as_json: bool,
    output: Path | None,
    threads: int,
    memory: float | None,
    scratch: Path | None,
    folder: Path,
) -> None:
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
    if (to is not None) + every + (word is not None) > 1:
        raise click.UsageError("Give only one of --to, --all and --word.")
    if word is not None and by != "topics":
        raise click.UsageError("--word compares by topics only; leave out --by.")
    import numpy as np

    from plsa_cli.cli.output import Columns, open_rows
    from plsa_cli.cli.progress import with_progress

    needs_model = word is not None or by != "topics" or labels or explain
    subjects = _subjects(folder, doc_topic_file, encoding, None if word is not None else by, needs_model)
    with open_rows(output, as_json) as rows:
        if every:
            from plsa_cli.cli.workspaces import open_workspace

            workspace = open_workspace(folder, threads, memory, scratch)
            rankings = with_progress(subjects.likeness.all_neighbours(top or 10, workspace), "blocks")
        else:
            name = to if word is None else word
            one = 0 if name is None else subjects.id_of(name)
            rankings = [subjects.likeness.neighbours(one, top or 100)]
        for ranking in rankings:
            owners = ranking.rows if every else np.full(len(ranking.ids), one)
            columns: Columns = {"name": subjects.names.take(owners)} if every else {}
            columns["neighbour" if every else "name"] = subjects.names.take(ranking.ids)
            columns["score"] = np.minimum(ranking.scores, 1).tolist()
            if labels:
                columns["title"] = subjects.titles(ranking.ids)
            if explain:
                columns["reason"] = list(map(subjects.reason, owners, ranking.ids))
            rows.write(columns)


def _subjects(
    folder: Path, file: Path | None, encoding: str | None, by: str | None, needs_model: bool
) -> "Subjects":
    """Documents compared `by` something or, if that is None, words."""
    from plsa_cli.query.subjects import documents_of, rows_of, words_of
    from plsa_cli.store.java_snapshot import latest_doc_topic, read_doc_topic
    from plsa_cli.store.manifest import NoModelError, open_model

    if file is None:
        try:
            model = open_model(folder)
            return words_of(model) if by is None else documents_of(model, by)
        except NoModelError:
            if (file := latest_doc_topic(folder)) is None:
                raise
            notes.info(f"reading {file}")
    if needs_model:
        raise click.UsageError(
            f"{file} holds only topic vectors; --word, --by, --labels and --explain need `plsa train`."
        )
    return rows_of(*read_doc_topic(file, encoding))
