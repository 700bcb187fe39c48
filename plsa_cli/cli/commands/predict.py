from pathlib import Path
from typing import Any

import click

from plsa_cli.cli.options import (
    command,
    file_options,
    labels_option,
    output_options,
    print_query,
    threads_option,
)


@command(click.argument("data", metavar="FILE"), labels_option, output_options, file_options, threads_option)
def predict(folder: Path, **options: Any) -> None:
    """Predict a rating for each user-item pair in FILE, from a model trained with --ratings.

    Rows: user, item, rating, in the order of FILE, which may be - for standard input. A rating stays
    within the scale of the training data. A pair with an unknown user or item gets a mean, and is counted on
    stderr.

    \b
    Example:
      plsa train sample_data/ratings.csv --ratings --auto
      plsa predict sample_data/ratings.csv -o predictions.tsv
    """
    print_query("predict", folder, options)
