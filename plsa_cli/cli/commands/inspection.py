"""The commands that describe, measure or export a whole model."""

from pathlib import Path
from typing import Any

import click

from plsa_cli.cli import options as shared
from plsa_cli.cli.options import FILE, command, open_for_one_query, option, page_path, print_query


@command(click.argument("file", metavar="FILE.html", type=FILE, callback=page_path), shared.threads_option)
def report(file: Path, folder: Path, **options: Any) -> None:
    """Write one page to explore the model: its topics, words and documents. It needs no network.

    A large corpus is sampled, to keep the page small enough to mail. FILE.html may be `-`, for stdout.

    \b
    Example:
      plsa train sample_data/english.jsonl 6
      plsa report report.html
    """
    from plsa_cli.runtime.files import open_output

    model = open_for_one_query(folder, options)
    with open_output(file) as page:
        page.write(model.report().encode())


@command(option("--check", "Verify every checksum of the model and its snapshots."), shared.output_options)
def info(folder: Path, check: bool = False, output: Path | None = None, json: bool = False) -> None:
    """Say what the model is, how it was trained, and how far an unfinished run has got.

    Rows: key, value.

    \b
    Example:
      plsa train sample_data/corpus.txt 4
      plsa info --check
    """
    from plsa_cli.evaluate.diagnostics import describe
    from plsa_cli.io.rows import key_value_rows, write_rows
    from plsa_cli.store.manifest import MODEL, no_model, read_stored
    from plsa_cli.store.writer import unfinished_run, verify_snapshots

    facts = {}
    if found := read_stored(folder, MODEL, verify=check):
        manifest, model = found
        facts = describe(model) | {"saved": manifest["saved"], "format_version": manifest["format_version"]}
        if check:
            verify_snapshots(folder, manifest)
            facts["check"] = "ok"
    if not (facts := facts | unfinished_run(folder, verify=check)):
        raise no_model(folder)
    write_rows(key_value_rows("key", facts.items()), output, json)


@command(click.argument("file", metavar="FILE.npz", type=FILE))
def export(file: Path, folder: Path) -> None:
    """Write the main model as a NumPy archive that loads without pickle.

    It holds p_z_given_d (documents x topics), p_w_given_z (topics x words), p_z, documents and words.

    \b
    Example:
      plsa train sample_data/corpus.txt 4
      plsa export model.npz
    """
    from plsa_cli.runtime.files import write_atomically
    from plsa_cli.store.export import write_npz
    from plsa_cli.store.manifest import open_model

    model = open_model(folder)
    with write_atomically(file) as stream:
        write_npz(model, stream)


@command(
    option("--held-out CORPUS", "More words of the trained documents: perplexity."),
    option("--queries FILE", "`id<TAB>text` lines: with --qrels, retrieval."),
    option("--qrels FILE", "TREC relevance judgments for --queries."),
    option("--test FILE", "A log of held-out pairs: recommendation, or rating error."),
    shared.top_option("20, for --test"),
    shared.file_options,
    shared.output_options,
    shared.workspace_options,
)
def evaluate(folder: Path, **options: Any) -> None:
    """Measure the model. With no option: coherence, diversity and diagnostics.

    Rows: metric, value. Baselines follow as further rows.

    \b
    Example:
      plsa split sample_data/corpus.txt train.txt held-out.txt
      plsa train train.txt 4 --auto
      plsa evaluate --held-out held-out.txt
      plsa evaluate
    """
    print_query("evaluate", folder, options)
