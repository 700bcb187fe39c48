from pathlib import Path
from typing import Any

from plsa_cli.cli.options import (
    command,
    file_options,
    option,
    output_options,
    print_query,
    top_option,
    workspace_options,
)


@command(
    option("--held-out CORPUS", "More words of the trained documents: perplexity."),
    option("--queries FILE", "`id<TAB>text` lines: with --qrels, retrieval."),
    option("--qrels FILE", "TREC relevance judgments for --queries."),
    option("--test FILE", "A log of held-out pairs: recommendation, or rating error."),
    top_option("20, for --test"),
    file_options,
    output_options,
    workspace_options,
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
