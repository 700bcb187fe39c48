import re
from contextlib import nullcontext
from pathlib import Path

import click

from plsa_cli.cli.commands.report import page_path
from plsa_cli.cli.options import (
    FILE,
    POSITIVE,
    common_options,
    output_options,
    seed_option,
    workspace_options,
)
from plsa_cli.cli.reading import reading_options
from plsa_cli.readers.options import ReadOptions


def _sizes(_ctx: click.Context, _param: click.Parameter, text: str) -> list[int]:
    sizes = text.replace(",", " ").split()
    if not sizes or not all(re.fullmatch("0*[1-9][0-9]{0,8}", size) for size in sizes):
        raise click.BadParameter(f"{text!r} is not a list of numbers from 1; write it like 20,50,100.")
    return sorted(set(map(int, sizes)))


@click.command()
@click.argument("corpus")
@click.option(
    "-k",
    "--topics",
    "sizes",
    default="10,20,50,100",
    callback=_sizes,
    metavar="N,N,...",
    help="Numbers of topics.  [default: 10,20,50,100]",
)
@click.option(
    "-n", "--iterations", type=POSITIVE, default=100, metavar="N", help="At most this many.  [default: 100]"
)
@click.option(
    "--report",
    type=FILE,
    callback=page_path,
    metavar="FILE.html",
    help="Also plot the rows, in one offline page.",
)
@seed_option()
@reading_options
@output_options
@workspace_options
@common_options
def sweep(
    corpus: str,
    sizes: list[int],
    iterations: int,
    report: Path | None,
    seed: int,
    reading: ReadOptions,
    as_json: bool,
    output: Path | None,
    threads: int,
    memory: float | None,
    scratch: Path | None,
    folder: Path,
) -> None:
    """Fit each number of topics on one split of CORPUS, and recommend one. No model is saved.

    Rows: topics, held-out perplexity, NPMI coherence, seconds, and `recommended` or `-`.

    \b
    Example:
      plsa sweep sample_data/corpus.txt -k 2,4,8 --report sweep.html
    """
    if report and report.resolve() == (output or Path("-")).resolve():
        raise click.UsageError("--report and the rows would go to the same place; give each its own file.")
    from plsa_cli.cli.output import Columns, open_rows
    from plsa_cli.cli.workspaces import open_workspace
    from plsa_cli.corpus.inverted import modelled
    from plsa_cli.em.engine import require_word_matrices
    from plsa_cli.model import Plan, Settings
    from plsa_cli.readers.load import load_corpus
    from plsa_cli.training import sweep as sweeping

    workspace = open_workspace(folder.parent, threads, memory, scratch)
    with open_rows(output, as_json) as rows, open_rows(report, False) if report else nullcontext() as page:
        counts = modelled(load_corpus(corpus, reading, workspace), workspace)
        require_word_matrices(counts.n_words, Plan(sizes[-1], 1), workspace)
        candidates = sweeping.sweep(counts, sizes, Settings(iterations=iterations, seed=seed), workspace)
        best = sweeping.recommended(candidates)
        marks = [size == best for size in sizes]
        columns: Columns = {
            "topics": sizes,
            "perplexity": [candidate.perplexity for candidate in candidates],
            "npmi": [candidate.npmi for candidate in candidates],
            "seconds": [candidate.seconds for candidate in candidates],
            "recommended": marks if as_json else ["recommended" if mark else "-" for mark in marks],
        }
        rows.write(columns)
        if page:
            from plsa_cli.report.sweep_page import sweep_page

            page.write_bytes(sweep_page(corpus, columns, best, sweeping.WORTHWHILE))
