from pathlib import Path

import click

from plsa_cli.cli.options import POSITIVE, common_options, output_options, workspace_options
from plsa_cli.cli.reading import file_options
from plsa_cli.readers.options import ReadOptions


@click.command()
@click.argument("corpus")
@click.option(
    "--keep", type=POSITIVE, metavar="N", help="Keep each document's N strongest topics, and renormalise."
)
@file_options
@output_options
@workspace_options
@common_options
def infer(
    corpus: str,
    keep: int | None,
    reading: ReadOptions,
    as_json: bool,
    output: Path | None,
    threads: int,
    memory: float | None,
    scratch: Path | None,
    folder: Path,
) -> None:
    """Give the documents or users of CORPUS their topic vectors, without retraining.

    CORPUS may be in any form that `train` reads, and is cut as the training corpus was.

    Rows, as in doc_topic.N: name, p(z|d) for each topic.

    \b
    Example:
      plsa train sample_data/english.jsonl --auto
      plsa infer sample_data/english.jsonl --keep 2 -o vectors.tsv
    """
    from plsa_cli.cli.output import open_rows
    from plsa_cli.cli.progress import with_progress
    from plsa_cli.cli.workspaces import open_workspace
    from plsa_cli.readers.load import load_like
    from plsa_cli.store.manifest import open_model
    from plsa_cli.training.inference import inferred, strongest_only
    from plsa_cli.training.snapshots import doc_topic_text

    model, workspace = open_model(folder), open_workspace(folder, threads, memory, scratch)
    with open_rows(output, as_json) as rows:
        new = load_like(corpus, reading, model.corpus, workspace, ratings=model.settings.ratings)
        for names, vectors in with_progress(inferred(model, new, workspace), "blocks"):
            vectors = strongest_only(vectors, keep) if keep else vectors
            if as_json:
                rows.write({"name": names.tolist(), "topics": vectors.tolist()})
            else:
                for text in doc_topic_text(names, vectors, workspace.threads):
                    rows.write_bytes(text)
