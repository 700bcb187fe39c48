"""The commands about a model as a whole: its page, its facts, its matrices and its quality."""

from __future__ import annotations

from pathlib import Path

import click

from plsa_cli.cli.command import command
from plsa_cli.cli.opening import open_for_one_query
from plsa_cli.cli.outputs import OUTPUT, check_is_export, check_is_page
from plsa_cli.cli.printing import Output, with_output
from plsa_cli.options.declaration import Option, Options, switch
from plsa_cli.options.queries import (
    EvaluateOptions,
)
from plsa_cli.options.workspace import MemoryOptions, WorkspaceOptions


@command(WorkspaceOptions, omitting=MemoryOptions)
@click.argument("file", metavar="FILE.html", type=OUTPUT, callback=check_is_page)
def report(options: WorkspaceOptions, file: Path, folder: Path) -> None:
    """Write one page to explore the model: its topics, words and documents. It needs no network.

    A large corpus is sampled, to keep the page small enough to mail. FILE.html may be `-`, for stdout.

    \b
    Example:
      plsa train sample_data/english.jsonl 6
      plsa report report.html
    """
    from plsa_cli.report.pages import model_page
    from plsa_cli.runtime.writing import open_output

    opened = open_for_one_query(folder, options)
    with open_output(file) as page:
        page.write(model_page(opened.model, opened.workspace))


class InfoOptions(Options):
    check: Option[bool] = switch("Verify every checksum of the model and its snapshots.", default=False)


@command(InfoOptions)
@with_output
def info(options: InfoOptions, folder: Path, output: Output) -> None:
    """Say what the model is, how it was trained, and how far an unfinished run has got.

    Rows: key, value.

    \b
    Example:
      plsa train sample_data/corpus.txt 4
      plsa info --check
    """
    from plsa_cli.api.describing import describe_folder
    from plsa_cli.io.rows import key_value_rows

    output.write(key_value_rows("key", describe_folder(folder, verify=options.check).items()))


@command()
@click.argument("file", metavar="FILE.npz", type=OUTPUT, callback=check_is_export)
def export(options: Options, file: Path, folder: Path) -> None:
    """Write the main model as a NumPy archive that loads without pickle.

    It holds p_z_given_d (documents x topics), p_w_given_z (topics x words), p_z, documents and words.

    \b
    Example:
      plsa train sample_data/corpus.txt 4
      plsa export model.npz
    """
    from plsa_cli.runtime.writing import open_output
    from plsa_cli.store.export import write_npz
    from plsa_cli.store.manifest import open_model

    model = open_model(folder)
    with open_output(file) as archive:
        write_npz(model, archive)


@command(EvaluateOptions)
@with_output
def evaluate(options: EvaluateOptions, folder: Path, output: Output) -> None:
    """Measure the model. With no option: coherence, diversity and diagnostics.

    Rows: metric, value. Baselines follow as further rows.

    \b
    Higher is better:
      npmi                       -1 to 1; how well a topic's top words go together
      diversity                  0 to 1; the share of the top words that are distinct
      stability                  0 to 1; how well --auto's other members reproduce a topic
      nine_point_precision, map  0 to 1; with --queries
      ndcg, recall, precision    0 to 1; with --queries or --test
      coverage                   0 to 1; the share of the items that anybody is shown
    Lower is better:
      perplexity                 from 1; with --held-out, and to beat unigram_perplexity
      unseen_share               0 to 1; held-out words that the topics lack
      rmse, mae                  from 0, in the ratings' own points; with --test
      empty_topics, duplicate_topics, collapsed_topics, unstable_topics   from 0 to the number of topics

    \b
    Example:
      plsa split sample_data/corpus.txt train.txt held-out.txt
      plsa train train.txt 4 --auto
      plsa evaluate --held-out held-out.txt
      plsa evaluate
    """
    from plsa_cli.api.evaluating import evaluation_rows

    output.write(evaluation_rows(open_for_one_query(folder, options), options))
