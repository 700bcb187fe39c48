from pathlib import Path
from typing import Any

from plsa_cli.cli.options import (
    command,
    option,
    output_options,
    print_query,
    reason_options,
    seed_option,
    threads_option,
    top_option,
)


@command(
    option("--clusters N", "Run k-means.  [default: each one's strongest topic]"),
    option("--summary", "Describe each cluster instead of listing its members."),
    top_option("10 words in a summary"),
    seed_option,
    reason_options,
    output_options,
    threads_option,
)
def cluster(folder: Path, **options: Any) -> None:
    """Group documents or users by their topics.

    Rows: name, cluster. With --summary: cluster, size, top words, most central documents.

    \b
    Example:
      plsa train sample_data/english.jsonl --auto
      plsa cluster --clusters 6 --summary --labels
    """
    print_query("cluster", folder, options, words=", ", documents=", ", titles=" | ")
