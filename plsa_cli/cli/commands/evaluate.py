from pathlib import Path
from typing import Any

import click

from plsa_cli.cli.options import FILE, common_options, output_options, top_option, workspace_options
from plsa_cli.cli.reading import file_options
from plsa_cli.readers.options import ReadOptions


@click.command()
@click.option("--held-out", metavar="CORPUS", help="More words of the trained documents: perplexity.")
@click.option("--queries", type=FILE, metavar="FILE", help="`id<TAB>text` lines: with --qrels, retrieval.")
@click.option("--qrels", type=FILE, metavar="FILE", help="TREC relevance judgments for --queries.")
@click.option("--test", metavar="FILE", help="A log of held-out pairs: recommendation, or rating error.")
@top_option("20, for --test")
@file_options
@output_options
@workspace_options
@common_options
def evaluate(
    held_out: str | None,
    queries: Path | None,
    qrels: Path | None,
    test: str | None,
    top: int | None,
    reading: ReadOptions,
    as_json: bool,
    output: Path | None,
    threads: int,
    memory: float | None,
    scratch: Path | None,
    folder: Path,
) -> None:
    """Measure the model. With no option: coherence, diversity and diagnostics.

    Rows: metric, value. Baselines follow as further rows.

    \b
    Example:
      plsa split sample_data/corpus.txt train.txt held-out.txt
      plsa train train.txt 4 --auto
      plsa evaluate --held-out held-out.txt
      plsa evaluate
    """
    if (queries is None) != (qrels is None):
        raise click.UsageError("--queries and --qrels go together.")
    from plsa_cli.cli.output import open_rows
    from plsa_cli.cli.workspaces import open_workspace
    from plsa_cli.store.manifest import open_model

    model, workspace = open_model(folder), open_workspace(folder, threads, memory, scratch)
    if held_out and model.settings.ratings:
        raise click.UsageError("A --ratings model has no perplexity; use --test for its rating error.")
    results: list[tuple[str, Any]] = []
    with open_rows(output, as_json) as rows:
        if held_out:
            from plsa_cli.evaluate import held_out as perplexity
            from plsa_cli.readers.load import load_like

            results += perplexity.measure(
                model, load_like(held_out, reading, model.corpus, workspace), workspace
            ).items()
        if queries and qrels:
            from plsa_cli.evaluate import retrieval
            from plsa_cli.query.query_file import read_judgments, read_queries

            texts, judgments = (
                read_queries(queries, reading.encoding),
                read_judgments(qrels, reading.encoding),
            )
            results += retrieval.measure(model, texts, judgments, workspace.threads).items()
        if test:
            from plsa_cli.evaluate import recommendation
            from plsa_cli.readers.load import load_like

            pairs = load_like(test, reading, model.corpus, workspace, ratings=model.settings.ratings)
            results += recommendation.measure(model, pairs, top or 20, workspace).items()
        if not results:
            from plsa_cli.evaluate.diagnostics import diagnose

            results += diagnose(model).rows()
        rows.write_pairs("metric", results)
