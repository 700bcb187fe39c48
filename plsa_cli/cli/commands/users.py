"""The commands for the users of a log: recommending items to them, and predicting their ratings."""

from __future__ import annotations

from pathlib import Path

import click

from plsa_cli.cli.command import command
from plsa_cli.cli.opening import open_for_one_query
from plsa_cli.cli.printing import Output, with_output
from plsa_cli.options.queries import (
    PredictOptions,
    RecommendOptions,
)
from plsa_cli.options.workspace import MemoryOptions


@command(RecommendOptions)
@click.argument("users", metavar="[USER]...", nargs=-1)
@with_output
def recommend(options: RecommendOptions, folder: Path, output: Output) -> None:
    """Rank items for each USER, for --all users, or for the users of a --history file.

    Rows: user, item, score; for a --basket: item, score; for --all-items: item, related, score; for an
    --audience: user, score. Items that a user has seen are left out. --labels adds the item's title, and
    --explain the user's items that led to it. A ratings model ranks by predicted rating, shrunk toward the
    user's mean for items that few have rated.

    \b
    Example:
      plsa train sample_data/shop.csv --auto
      plsa recommend C1001 --labels --explain
      plsa recommend --basket CF-01,CF-07
      plsa recommend --audience CF-01 --top 20
      plsa recommend --all --top 5 -o recommendations.tsv
    """
    from plsa_cli.api.recommending import recommendation_rows

    output.write(recommendation_rows(open_for_one_query(folder, options), options))


@command(PredictOptions, omitting=MemoryOptions)
@click.argument("data", metavar="FILE")
@with_output
def predict(options: PredictOptions, folder: Path, output: Output) -> None:
    """Predict a rating for each user-item pair in FILE, from a model trained with --ratings.

    Rows: user, item, rating, in the order of FILE, which may be - for standard input. A rating stays
    within the scale of the training data. A pair with an unknown user or item gets a mean, and is counted on
    stderr.

    \b
    Example:
      plsa train sample_data/ratings.csv --ratings --auto
      plsa predict sample_data/ratings.csv -o predictions.tsv
    """
    from plsa_cli.api.predicting import prediction_rows

    output.write(prediction_rows(open_for_one_query(folder, options), options))
