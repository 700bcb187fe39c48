from pathlib import Path
from typing import Any

import click

from plsa_cli.cli.options import (
    command,
    encoding_option,
    option,
    output_options,
    print_query,
    reason_options,
    threads_option,
    top_option,
)
from plsa_cli.errors import UsageError
from plsa_cli.options import MATCH_BY


@command(
    click.argument("words", metavar="[TEXT]...", nargs=-1),
    option("--queries FILE", "A batch of `id<TAB>text` lines, or a table of them."),
    option("--by", "[default: both]", MATCH_BY),
    option("--trec", "Write a TREC run file."),
    top_option("10, or 1000 with --trec"),
    reason_options,
    encoding_option,
    output_options,
    threads_option,
)
def search(folder: Path, words: tuple[str, ...] | None = None, trec: bool = False, **options: Any) -> None:
    """Rank documents for TEXT, by its meaning and its words.

    Rows: name, score. With --queries: id, name, score.

    \b
    Example:
      plsa train sample_data/english.jsonl --auto
      plsa search "ripe apples" --labels --explain
    """
    from plsa_cli.io.rows import as_trec

    if trec and options.keys() & {"json", "labels", "explain"}:
        raise UsageError("a TREC run file has no room for --json, --labels or --explain")
    defaults = {"text": words and " ".join(words), "top": 1000 if trec else None}
    print_query("search", folder, defaults | options, as_trec if trec else None)
