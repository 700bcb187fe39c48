from collections.abc import Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import click

from plsa_cli.cli.commands.report import page_path
from plsa_cli.cli.options import (
    command,
    open_workspace,
    option,
    output_options,
    reading_options,
    seed_option,
    workspace_options,
)
from plsa_cli.errors import UsageError


@command(
    click.argument("corpus"),
    option(
        "-k --topics sizes N,N,...", "Numbers of topics.  [default: 10,20,50,100]", default="10,20,50,100"
    ),
    option("-n --iterations N", "At most this many.  [default: 100]"),
    option("--report FILE.html", "Also plot the rows, in one offline page.", callback=page_path),
    seed_option,
    reading_options,
    output_options,
    workspace_options,
)
def sweep(corpus: str, sizes: str, folder: Path, report: Path | None = None, **options: Any) -> None:
    """Fit each number of topics on one split of CORPUS, and recommend one. No model is saved.

    Rows: topics, held-out perplexity, NPMI coherence, seconds, and `recommended` or `-`.

    \b
    Example:
      plsa sweep sample_data/corpus.txt -k 2,4,8 --report sweep.html
    """
    output, as_json = options.get("output"), options.get("json", False)
    if report and report.resolve() == (output or Path("-")).resolve():
        raise UsageError("--report and the rows would go to the same place; give each its own file")
    from plsa_cli.api.training import sweep_columns
    from plsa_cli.io.rows import write_rows
    from plsa_cli.runtime.files import open_output

    def rows(page: Any) -> Iterator[dict[str, Any]]:
        columns = sweep_columns(corpus, sizes, options, open_workspace(folder.parent, options))
        if page:
            from plsa_cli.report.pages import sweep_page
            from plsa_cli.tuning.text import WORTHWHILE

            page.write(sweep_page(corpus, columns, WORTHWHILE))
        marks = ["recommended" if mark else "-" for mark in columns["recommended"]]
        yield columns if as_json else columns | {"recommended": marks}

    with open_output(report) if report else nullcontext() as page:
        write_rows(rows(page), output, as_json)
